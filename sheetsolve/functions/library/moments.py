"""Variances, covariances and their kin.

Each takes two passes, as the sum of squares less the square of the sum cancels. They are built
from the declared operators, so a variance is proved quadratic and is seen to be a sum of squares.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools
from sheetsolve.cells.values import DIV0, NA, NUM, ONE, ZERO, Values, select
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import first_error, tally
from sheetsolve.functions.library.elementary import absolute, exp, ln, sqrt
from sheetsolve.functions.library.operators import add, divide, multiply, power, subtract
from sheetsolve.functions.library.totals import Source, pairs, sample, square
from sheetsolve.functions.site import Range
from sheetsolve.functions.windows import total


@dataclass(frozen=True)
class Centred:
    """A sample as deviations from its mean, which are 0 for the items that do not count."""

    count: Values
    mean: Values
    deviations: Values

    @classmethod
    def of(cls, values: Values, present: Bools) -> "Centred":
        count = tally(present, values)
        mean = divide(total(values), count)
        deviations = subtract(values, mean[..., None])
        if not present.all():
            deviations = select(present, deviations, ZERO).after(mean[..., None])
        return cls(count, mean, deviations)

    @property
    def squares(self) -> Values:
        return total(square(self.deviations))

    def variance(self, lost: int) -> Values:
        """`lost` degrees of freedom: 1 for a sample, 0 for a population."""
        return divide(self.squares, subtract(self.count, lost))

    def standard_sum(self, exponent: int, lost: int) -> Values:
        spread = sqrt(self.variance(lost))
        return total(power(divide(self.deviations, spread[..., None]), exponent))

    def products(self, other: "Centred") -> Values:
        return total(multiply(self.deviations, other.deviations))


def _declare(
    names: str, statistic: Callable[[Centred], Values], texts_count: bool = False, empty: int = DIV0
) -> None:
    @function(names, "areas+")
    def of_sample(*sources: Source) -> Values:
        values, present = sample(*sources, texts_count=texts_count)
        nothing = ZERO.failing(~present.any(axis=-1), empty)
        return statistic(Centred.of(values, present)).after(first_error(values), nothing)


def _skew(x: Centred) -> Values:
    n = x.count
    return divide(multiply(x.standard_sum(3, 1), n), multiply(subtract(n, 1), subtract(n, 2)))


def _population_skew(x: Centred) -> Values:
    return divide(x.standard_sum(3, 0), x.count).failing(x.count.numbers < 3, DIV0)


def _kurtosis(x: Centred) -> Values:
    n, freedom = x.count, subtract(x.count, 1)
    fourth = divide(multiply(x.standard_sum(4, 1), multiply(n, add(n, 1))), freedom)
    excess = subtract(fourth, multiply(3, square(freedom)))
    return divide(excess, multiply(subtract(n, 2), subtract(n, 3)))


def _declare_spread(old: str, new: str, lost: int) -> None:
    for name, finish in (("VAR", lambda variance: variance), ("STDEV", sqrt)):

        def spread(x: Centred, finish: Callable[[Values], Values] = finish) -> Values:
            return finish(x.variance(lost))

        _declare(f"{name}{old} {name}{new}", spread)
        _declare(f"{name}{old}A", spread, texts_count=True)


_declare_spread("", ".S", 1)
_declare_spread("P", ".P", 0)
_declare("DEVSQ", lambda x: x.squares, empty=NUM)
_declare("AVEDEV", lambda x: divide(total(absolute(x.deviations)), x.count), empty=NUM)
_declare("SKEW", _skew)
_declare("SKEW.P", _population_skew)
_declare("KURT", _kurtosis)


def _declare_mean(
    name: str, there: Callable[[Values], Values], back: Callable[[Values], Values], empty: int
) -> None:
    """The average of positive numbers on another scale."""

    @function(name, "areas+")
    def mean(*sources: Source) -> Values:
        values, present = sample(*sources)
        positive = select(present, values.failing(values.numbers <= 0, NUM), ONE)
        average = divide(total(select(present, there(positive), ZERO)), tally(present, values))
        return back(average).after(first_error(values), ZERO.failing(~present.any(axis=-1), empty))


_declare_mean("GEOMEAN", ln, exp, NUM)
_declare_mean("HARMEAN", lambda x: divide(1, x), lambda x: divide(1, x), NA)


@function("STANDARDIZE", "number number number", pointwise=True)
def standardize(x: Values, mean: Values, spread: Values) -> Values:
    return divide(subtract(x, mean), spread.failing(spread.numbers <= 0, NUM))


def _of_pairs(
    first: Range, second: Range, statistic: Callable[[Centred, Centred], Values]
) -> Values:
    found = pairs(first, second)
    if found is None:
        return Values.error(NA)
    y, x, present = found
    result = statistic(Centred.of(y, present), Centred.of(x, present))
    return result.after(first_error(y), first_error(x))


def _declare_paired(names: str, statistic: Callable[[Centred, Centred], Values]) -> None:
    function(names, "array array")(lambda first, second: _of_pairs(first, second, statistic))


def _correlation(y: Centred, x: Centred) -> Values:
    r = divide(y.products(x), multiply(sqrt(y.squares), sqrt(x.squares)))
    # Rounding can carry it just past 1, where SQRT(1 - r^2) would fail.
    return Values(np.clip(r.numbers, -1.0, 1.0), r.tags, r.nodes)


def _slope(y: Centred, x: Centred) -> Values:
    return divide(y.products(x), x.squares)


def _line_at(place: Values, y: Centred, x: Centred) -> Values:
    return add(y.mean, multiply(_slope(y, x), subtract(place, x.mean)))


def _standard_error(y: Centred, x: Centred) -> Values:
    residuals = subtract(y.deviations, multiply(_slope(y, x)[..., None], x.deviations))
    return sqrt(divide(total(square(residuals)), subtract(y.count, 2)))


_declare_paired("COVARIANCE.P COVAR", lambda y, x: divide(y.products(x), y.count))
_declare_paired("COVARIANCE.S", lambda y, x: divide(y.products(x), subtract(y.count, 1)))
_declare_paired("CORREL PEARSON", _correlation)
_declare_paired("RSQ", lambda y, x: square(_correlation(y, x)))
_declare_paired("SLOPE", _slope)
_declare_paired("INTERCEPT", lambda y, x: _line_at(ZERO, y, x))
_declare_paired("STEYX", _standard_error)


@function("FORECAST FORECAST.LINEAR", "number array array")
def forecast(place: Values, known_y: Range, known_x: Range) -> Values:
    return _of_pairs(known_y, known_x, lambda y, x: _line_at(place, y, x))
