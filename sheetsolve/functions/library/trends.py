"""LINEST, LOGEST, TREND and GROWTH.

The fit is modified Gram-Schmidt, built from the declared operators. So it runs for a whole block
at once, every statistic has exact slopes, and the coefficients are proved linear in y.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import NA, NUM, ONE, REF, ZERO, Values, concatenate, select
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed, first_error, only_numbers, unless
from sheetsolve.functions.library.elementary import exp, ln, sqrt
from sheetsolve.functions.library.matrices import product, transposed
from sheetsolve.functions.library.operators import add, divide, multiply, subtract
from sheetsolve.functions.library.totals import side_by_side, square
from sheetsolve.functions.runner import padded
from sheetsolve.functions.site import Range
from sheetsolve.functions.windows import total

# A predictor is dropped when those before it leave less than this share of its length.
_COLLINEAR = 1e-12
_MOST_PREDICTORS = 500

Scale = Callable[[Values], Values]


def _stacked(rows: list[Values]) -> Values:
    cells = max(row.shape[0] for row in rows)
    return concatenate([row.broadcast(cells, *row.shape[1:]) for row in rows], axis=1)


def _sums(rows: Values) -> Values:
    return total(rows[:, :, None])


@dataclass(frozen=True)
class _Trend:
    """The rows of coefficients and of variances start with the constant's."""

    coefficients: Values
    variances: Values  # for a residual variance of 1
    explained: Values
    unexplained: Values
    predictors: Values  # how many were kept, not counting the constant


def _fit(y: Values, x: Values, constant: bool) -> _Trend:
    """Observations run along the rows: y has one row, and x one for each predictor.

    Each row carries, after its observations, its own make-up in terms of the predictors. When they
    have all been swept out of y, that leaves the residuals and then the coefficients, negated.
    """
    count, terms = y.shape[2], x.shape[1] + 1
    if terms > _MOST_PREDICTORS + 1:
        raise Gap(f"fits more than {_MOST_PREDICTORS} predictors")
    in_graph = 1 if x.nodes is None and y.nodes is None else terms
    allow(max(x.shape[0], y.shape[0]), (terms + 1) * (count + terms) * in_graph)
    rows = _stacked([Values(np.full((1, 1, count), float(constant))), x, y])
    floors = _COLLINEAR**2 * np.square(rows.numbers).sum(axis=2, keepdims=True)
    rows = side_by_side([rows, Values(np.eye(terms + 1, terms)[None])])
    variances = explained = predictors = ZERO
    for term in range(terms):
        pivot, rows = rows[:, :1], rows[:, 1:]
        length = _sums(square(pivot[..., :count]))
        kept = (length.numbers > floors[:, term : term + 1]) | (length.kinds > 0)
        length = select(kept, length, ONE)
        pivot = select(kept, pivot, ZERO)
        overlaps = _sums(multiply(rows[..., :count], pivot[..., :count]))
        shares = divide(overlaps, length)
        rows = subtract(rows, multiply(shares, pivot))
        variances = add(variances, divide(square(pivot[..., count:]), length))
        if term:
            explained = add(explained, multiply(shares[:, -1:], overlaps[:, -1:]))
            predictors = add(predictors, Values(kept.astype(np.float64)))
    unexplained = _sums(square(rows[..., :count]))
    return _Trend(subtract(0, rows[..., count:]), variances, explained, unexplained, predictors)


def _statistics(fit: _Trend, count: int, constant: bool) -> list[Values]:
    """The four rows under the coefficients."""
    freedom = subtract(count - constant, fit.predictors)
    free = freedom.numbers > 0
    unexplained = select(free, fit.unexplained, ZERO)
    variance = divide(unexplained, select(free, freedom, ONE))
    errors = sqrt(multiply(fit.variances, variance))
    errors = errors.failing((np.arange(errors.shape[2]) == 0) & (not constant), NA)
    whole = add(fit.explained, unexplained)
    r_squared = select(whole.numbers == 0, ONE, divide(fit.explained, whole)).after(whole)
    against = multiply(fit.predictors, variance)
    f = divide(fit.explained, against.failing(against.numbers == 0, NUM))
    pairs = [[r_squared, sqrt(variance)], [f, freedom], [fit.explained, unexplained]]
    return [errors[..., ::-1], *(padded(side_by_side(p), 1, errors.shape[2]) for p in pairs)]


@dataclass(frozen=True)
class Known:
    """The observations, and the way in which the sheet lays the predictors out."""

    y: Values
    x: Values  # as on the sheet
    layout: str | None  # "one" predictor, several "columns" or "rows", or None if x does not fit y
    faults: tuple[Values, ...]

    @classmethod
    def read(cls, known_y: Range, known_x: Range | None, scale: Scale) -> "Known":
        y, y_fault = only_numbers(known_y)
        _, height, width = y.shape
        counting = Values(np.arange(1.0, height * width + 1).reshape(1, height, width))
        x, x_fault = only_numbers(known_x or counting)
        layout = None
        if x.shape[1:] == (height, width):
            layout = "one"
        elif width == 1 and x.shape[1] == height:
            layout = "columns"
        elif height == 1 and x.shape[2] == width:
            layout = "rows"
        y = scale(y.reshape(y.shape[0], 1, -1))
        faults = (y_fault, x_fault, first_error(y))
        return cls(Values(y.numbers, None, y.nodes), x, layout, faults)

    def in_rows(self, x: Values) -> Values:
        """With a row for each predictor."""
        if self.layout == "one":
            return x.reshape(x.shape[0], 1, -1)
        return transposed(x) if self.layout == "columns" else x


def _declare(estimates: str, predictions: str, there: Scale, back: Scale) -> None:
    @function(estimates, "array array? logical~TRUE logical=FALSE")
    def estimate(known_y: Range, known_x: Range | None, const: Values, stats: Values) -> Values:
        known, constant = Known.read(known_y, known_x, there), bool(agreed(const.numbers))
        if known.layout is None:
            return Values.error(REF).after(*known.faults)
        fit = _fit(known.y, known.in_rows(known.x), constant)
        rows = [back(fit.coefficients[..., ::-1])]
        if agreed(stats.numbers):
            rows += _statistics(fit, known.y.shape[2], constant)
        return unless(_stacked(rows), *known.faults)

    @function(predictions, "array array? array? logical~TRUE")
    def predict(
        known_y: Range, known_x: Range | None, new_x: Range | None, const: Values
    ) -> Values:
        known = Known.read(known_y, known_x, there)
        new, fault = only_numbers(new_x or known.x)
        old_rows, new_rows = known.in_rows(known.x), known.in_rows(new)
        if known.layout is None or old_rows.shape[1] != new_rows.shape[1]:
            return Values.error(REF).after(*known.faults, fault)
        coefficients = _fit(known.y, old_rows, bool(agreed(const.numbers))).coefficients
        result = back(add(coefficients[..., :1], product(coefficients[..., 1:], new_rows)))
        if known.layout == "one":
            result = result.reshape(-1, *new.shape[1:])
        elif known.layout == "columns":
            result = transposed(result)
        return unless(result, *known.faults, fault, first_error(coefficients))


_declare("LINEST", "TREND", lambda y: y, lambda y: y)
_declare("LOGEST", "GROWTH", ln, exp)
