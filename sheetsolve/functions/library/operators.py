"""Arithmetic, comparison and concatenation."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import DIV0, NUM, ErrorValue, Values
from sheetsolve.functions.declare import each, elementwise, function
from sheetsolve.functions.ordering import compared, difference
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form, one

LONGEST_TEXT = 32_767
# A formula's last + or - gives exactly 0 when all but the last three bits of a number cancel.
_CANCELLED = 2.0**-50


def _minus_one(*_: Floats) -> float:
    return -1.0


_TWO = "number number"
add = elementwise("+", _TWO, form=Form.LINEAR, partials=[one, one], turns=())(operator.add)
subtract = elementwise("-", _TWO, form=Form.LINEAR, partials=[one, _minus_one], turns=())(
    operator.sub
)
negate = elementwise("negate", form=Form.LINEAR, partials=[_minus_one], turns=())(operator.neg)
multiply = elementwise(
    "*", _TWO, form=Form.PRODUCT, partials=[lambda r, x, y: y, lambda r, x, y: x], turns=()
)(operator.mul)
divide = elementwise(
    "/",
    _TWO,
    form=Form.QUOTIENT,
    partials=[lambda r, x, y: 1 / y, lambda r, x, y: -r / y],
    errors={DIV0: lambda x, y: y == 0},
    quick=lambda x, y: x / y if y else math.nan,
    turns=(0,),
)(operator.truediv)


def _declare_last(symbol: str, combine: Callable[[Any, Any], Any], slope: Any) -> None:
    squared = _CANCELLED**2  # quicker than abs, for one cell at a time

    @elementwise(
        "last" + symbol,
        _TWO,
        form=Form.LINEAR,
        partials=[one, slope],
        turns=(),
        quick=lambda x, y: 0.0 if (r := combine(x, y)) * r < squared * x * x else r,
    )
    def last(x: Floats, y: Floats) -> Floats:
        result = combine(x, y)
        return np.where(np.abs(result) < _CANCELLED * np.abs(x), 0.0, result)


_declare_last("+", operator.add, one)
_declare_last("-", operator.sub, _minus_one)


@elementwise("%", form=Form.LINEAR, partials=[lambda r, x: 0.01], turns=())
def percent(x: Floats) -> Floats:
    return x / 100


def _plain_power(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        return math.nan


def _of_negative_base(found: Interval, base: Interval, exponent: Interval) -> Interval:
    """Its powers change sign from one whole exponent to the next."""
    wild = (base.low < 0) & exponent.varies
    return found.unless(wild, Interval.between(-np.inf, np.inf, error=True))


@elementwise(
    "^ POWER",
    _TWO,
    form=Form.POWER,
    partials=[
        lambda r, x, y: y * np.where(x < 0, r / x, x ** (y - 1)),
        lambda r, x, y: r * np.log(x),
    ],
    errors={DIV0: lambda x, y: (x == 0) & (y < 0), NUM: lambda x, y: (x == 0) & (y == 0)},
    quick=_plain_power,
    turns=(0,),
    mended=_of_negative_base,
    rises=lambda exponent: 0 < exponent < 1,
)
def power(x: Floats, y: Floats) -> Floats:
    result = x * x if y.size == 1 and y.item() == 2 else x**y
    if (y < 0).any():
        result = np.where((y < 0) & (y == np.round(y)), 1 / x**-y, result)  # so 10^-5 is 1E-05
    if np.isnan(result).any():
        # Excel takes odd roots of negative numbers: (-8)^(1/3) is -2.
        odd_root = (x < 0) & (np.abs(1 / y % 2 - 1) < 1e-12)
        result = np.where(odd_root, -(np.abs(x) ** y), result)
    return result


def _declare_comparison(symbol: str, test: Callable[[Any, Any], Any]) -> None:
    def bounds(left: Interval, right: Interval) -> Interval:
        ends = np.broadcast_arrays(left.low, right.high, left.high, right.low)
        least, most = difference(*ends[:2]), difference(*ends[2:])
        outcomes = np.array([test(gap, 0) for gap in (least, np.clip(0.0, least, most), most)])
        other = left.other | right.other
        must, may = outcomes.all(axis=0) & ~other, outcomes.any(axis=0) | other
        return Interval.truth(left.error | right.error, must, may)

    def quick(x: float, y: float) -> float:
        return 1.0 if test(x, y) else 0.0

    @function(symbol, "key key", pointwise=True, quick=quick, bounds=bounds)
    def comparison(left: Values, right: Values) -> Values:
        return Values.logical(test(compared(left, right, equality=symbol in ("=", "<>")), 0))


COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
for _symbol, _test in COMPARISONS.items():
    _declare_comparison(_symbol, _test)


@each("& CONCATENATE", "text+")
def concatenate(*parts: str) -> str | ErrorValue:
    return "".join(parts) if sum(map(len, parts)) <= LONGEST_TEXT else ErrorValue.VALUE
