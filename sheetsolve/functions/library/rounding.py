"""Rounding, whole parts and remainders."""

import operator
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import DIV0, LOGICAL, NUM, VALUE, Values
from sheetsolve.functions.coercion import as_number
from sheetsolve.functions.declare import elementwise, first_only, function
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form, one

# Read from text, as NumPy's powers need not be correctly rounded.
_TENS = np.array([float(f"1e{power}") for power in range(309)])
# Excel's MOD gives #NUM! from this quotient on.
_LARGEST_QUOTIENT = 1_125_900_000_000
_TWO = "number number"


def snapped(x: Floats) -> Floats:
    """Excel rounds a number as it reads to 15 digits, so 267.49999999999997 is a half."""
    nearest = np.rint(2 * x) / 2
    gap, size = np.abs(x - nearest), np.abs(x)
    near = (gap <= 5e-15 * size) & (gap > 0) & (size < 1e14)
    if not near.any():
        return x
    return np.where(near & (gap < 5e-15 * 10 ** np.floor(np.log10(size))), nearest, x)


def _as_shown(x: Any) -> float:
    return float(f"{x:.15g}")


_Size = TypeVar("_Size", float, Floats)


class _ToWhole(Protocol):
    """Takes a size to a whole number, in an array or alone."""

    def __call__(self, size: _Size) -> _Size: ...


def _nearest(size: _Size) -> _Size:
    return (whole := size // 1) + (size - whole >= 0.5)


def _up(size: _Size) -> _Size:
    return -(-size // 1)


def _down(size: _Size) -> _Size:
    return size // 1


def _declare_to_digits(name: str, line: str, whole: _ToWhole) -> None:
    def quick(x: Any, digits: Any) -> Any:
        scale = 10.0 ** (digits // 1)
        size = whole(_as_shown(abs(x) * scale))
        return (size if x >= 0 else 0.0 - size) / scale

    @elementwise(name, line, form=Form.STEPPED, quick=quick, turns=(), mended=first_only)
    def to_digits(x: Floats, digits: Floats) -> Floats:
        scale = _TENS[np.minimum(np.abs(digits), 308).astype(np.int64)]
        size = np.where(digits < 0, np.abs(x) / scale, np.abs(x) * scale)
        rounded = whole(snapped(size))
        rounded = np.where(digits < 0, rounded * scale, rounded / scale)
        return np.where(size < 2.0**53, np.copysign(rounded, x) + 0.0, x)


_declare_to_digits("ROUND", "number integer", _nearest)
_declare_to_digits("ROUNDUP", "number integer", _up)
_declare_to_digits("ROUNDDOWN", "number integer", _down)
_declare_to_digits("TRUNC", "number integer=0", _down)


@elementwise("INT", form=Form.STEPPED, turns=(), quick=lambda x: np.float64(_as_shown(x) // 1))
def floor(x: Floats) -> Floats:
    return np.floor(snapped(x))


def _divisor_slope(result: Floats, x: Floats, y: Floats) -> Floats:
    return -(x // y)


def _up_to_divisor(found: Interval, _: Interval, divisor: Interval) -> Interval:
    return Interval.between(np.minimum(divisor.low, 0), np.maximum(divisor.high, 0), found.error)


@elementwise(
    "MOD",
    _TWO,
    form=Form.STEPPED,
    partials=[one, _divisor_slope],
    errors={DIV0: lambda x, y: y == 0, NUM: lambda x, y: np.abs(x / y) >= _LARGEST_QUOTIENT},
    quick=operator.mod,
    turns=(0,),
    mended=_up_to_divisor,
)
def remainder(x: Floats, y: Floats) -> Floats:
    return x % y


@elementwise("QUOTIENT", _TWO, form=Form.STEPPED, errors={DIV0: lambda x, y: y == 0}, turns=(0,))
def quotient(x: Floats, y: Floats) -> Floats:
    return np.trunc(x / y) + 0.0


@elementwise("EVEN", form=Form.STEPPED, turns=())
def even(x: Floats) -> Floats:
    return np.copysign(2 * _up(snapped(np.abs(x)) / 2), x)


@elementwise("ODD", form=Form.STEPPED, turns=())
def odd(x: Floats) -> Floats:
    return np.where(x < 0, -1, 1) * (_up(snapped(np.abs(x))) // 2 * 2 + 1)


def _declare_parity(name: str, left: int) -> None:
    @function(name, "key", pointwise=True)
    def parity(given: Values) -> Values:
        x = as_number(given).failing(given.kinds == LOGICAL, VALUE)
        return Values.logical(_down(snapped(np.abs(x.numbers))) % 2 == left).after(x)


_declare_parity("ISEVEN", 0)
_declare_parity("ISODD", 1)


def _multiple(x: Floats, step: Floats, whole: Callable[[Floats], Floats]) -> Floats:
    count = whole(x / step)
    # 3 * 0.1 is not the number nearest to 0.3, but 3 / 10 is.
    parts = 1 / step
    result = np.where(parts == np.rint(parts), count / parts, count * step)
    return np.where((step == 0) | (x == 0), 0.0, result) + 0.0


def _declare_multiple(
    names: str, line: str, kernel: Callable[..., Floats], errors: dict[int, Any] | None = None
) -> None:
    """Between its jumps the result is a fixed number of steps, so it has a slope in the step."""
    partials = [None, lambda r, x, step, *_: r / step]
    elementwise(
        names,
        line,
        form=Form.STEPPED,
        partials=partials,
        errors=errors,
        turns=(0,),
        mended=first_only,
    )(kernel)


def _declare_directed(name: str, aliases: str, direction: np.ufunc) -> None:
    def whole(count: Floats) -> Floats:
        rounded: Floats = direction(snapped(count))
        return rounded

    def mirrored(x: Floats, step: Floats, mode: Floats | float = 0.0) -> Floats:
        return _multiple(x, np.where((x < 0) & (mode != 0), -1, 1) * np.abs(step), whole)

    errors = {NUM: lambda x, step: (x > 0) & (step < 0)}
    if name == "FLOOR":
        errors[DIV0] = lambda x, step: (x != 0) & (step == 0)
    _declare_multiple(name, _TWO, lambda x, step: _multiple(x, step, whole), errors)
    _declare_multiple(f"{name}.MATH", "number number~1 number=0", mirrored)
    _declare_multiple(f"{name}.PRECISE {aliases}", "number number~1", mirrored)


_declare_directed("CEILING", "ISO.CEILING", np.ceil)
_declare_directed("FLOOR", "", np.floor)
# Excel takes this quotient as it is: MROUND(6.05, 0.1) is 6 and MROUND(7.05, 0.1) is 7.1.
_declare_multiple(
    "MROUND",
    _TWO,
    lambda x, step: _multiple(x, step, _nearest),
    {NUM: lambda x, step: np.sign(x) * np.sign(step) < 0},
)
