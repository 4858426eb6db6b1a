"""Factorials, selections, common divisors and power series."""

import math
from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import BLANK, LOGICAL, NUM, VALUE, Values
from sheetsolve.functions.coercion import as_number
from sheetsolve.functions.declare import elementwise, function
from sheetsolve.functions.library.arguments import first_error, flat
from sheetsolve.functions.library.operators import add, multiply, power
from sheetsolve.functions.library.totals import Source, items, side_by_side
from sheetsolve.functions.site import Range
from sheetsolve.functions.windows import clipped, total
from sheetsolve.graph.nodes import Form

_EXACT = 2.0**53
_TWO = "number number"


def _declare_factorial(name: str, stride: int, first: int, last: int) -> None:
    products = (math.prod(range(n, 0, -stride)) for n in range(last + 1))
    table = np.array([*map(float, products), np.inf])

    @elementwise(name, form=Form.STEPPED, errors={NUM: lambda n: n < first})
    def factorial(n: Floats) -> Floats:
        return table[np.clip(n, 0, last + 1).astype(np.int64)]


_declare_factorial("FACT", 1, 0, 170)
_declare_factorial("FACTDOUBLE", 2, -1, 300)


def _exactly(count: Callable[[int, int], int], n: Floats, k: Floats) -> Floats:
    """In Python's integers, as a quotient of gamma functions is wrong in its last digits."""

    def ways(n: float, k: float) -> float:
        # The count is at least (n / k)^k and at least 2^k, so these would overflow anyway.
        if not 0 <= k <= n < math.inf or (k and k * math.log2(max(n / k, 2)) > 1024):
            return math.nan
        found = count(int(n), int(k))
        return float(found) if found.bit_length() < 1024 else math.nan

    counts: Floats = np.vectorize(ways, otypes=[np.float64])(n, k)
    return counts


def _choose(n: Floats, k: Floats) -> Floats:
    return _exactly(math.comb, n, np.minimum(k, n - k))


def _declare_selection(name: str, kernel: Callable[[Floats, Floats], Floats]) -> None:
    @elementwise(name, _TWO, form=Form.STEPPED, errors={NUM: lambda n, k: (n < 0) | (k < 0)})
    def selections(n: Floats, k: Floats) -> Floats:
        return kernel(np.trunc(n), np.trunc(k))


_declare_selection("COMBIN", _choose)
_declare_selection("COMBINA", lambda n, k: np.where(k == 0, 1.0, _choose(n + k - 1, k)))
_declare_selection("PERMUT", lambda n, k: _exactly(math.perm, n, k))
_declare_selection("PERMUTATIONA", np.power)


def _declare_of_whole_numbers(name: str, kernel: Callable[[Floats, Bools], Floats]) -> None:
    @function(name, "table+", form=Form.STEPPED)
    def of_whole_numbers(*sources: Source) -> Values:
        given = side_by_side([w.padded(strip) for strip, w in items(*sources, typed=False)])
        values = as_number(given).failing(given.kinds == LOGICAL, VALUE)
        values = values.failing((values.numbers < 0) | (values.numbers >= _EXACT), NUM)
        numbers = kernel(np.trunc(values.numbers), given.kinds != BLANK).reshape(-1, 1, 1)
        return Values(numbers).failing(~np.isfinite(numbers), NUM).after(first_error(values))


def _least_multiple(numbers: Floats, present: Bools) -> Floats:
    numbers = np.where(present, numbers, 1.0)
    # In pairs and in floats, so that an overflow is seen rather than wrapped round.
    while numbers.shape[1] > 1:
        numbers = np.pad(numbers, ((0, 0), (0, numbers.shape[1] % 2)), constant_values=1.0)
        left, right = numbers[:, 0::2], numbers[:, 1::2]
        divisor = np.maximum(np.gcd(left.astype(np.int64), right.astype(np.int64)), 1)
        numbers = np.minimum(left / divisor * right, _EXACT)
    return np.where(numbers < _EXACT, numbers, np.nan)


_declare_of_whole_numbers("GCD", lambda n, _: np.gcd.reduce(n.astype(np.int64), axis=1) * 1.0)
_declare_of_whole_numbers("LCM", _least_multiple)
_declare_of_whole_numbers("MULTINOMIAL", lambda n, _: _choose(n.cumsum(axis=1), n).prod(axis=1))


@function("SERIESSUM", "number number number array")
def series_sum(x: Values, first: Values, step: Values, source: Range) -> Values:
    coefficients = as_number(flat(clipped(source)[0]))
    length = coefficients.shape[-1]
    allow(max(v.shape[0] for v in (x, first, step, coefficients)), length)
    places = Values(np.arange(length, dtype=np.float64))
    exponents = add(first[..., None], multiply(step[..., None], places))
    return total(multiply(coefficients, power(x[..., None], exponents)))
