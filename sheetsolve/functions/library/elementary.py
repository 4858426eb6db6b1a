"""Roots, logarithms and trigonometry."""

import math
from collections.abc import Callable
from typing import Unpack

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.values import DIV0, NUM, Values
from sheetsolve.functions.declare import Curve, Elementwise, elementwise, function
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form

# Past this Excel gives #NUM! rather than a sine with no correct digit.
_WIDEST_ANGLE = 2.0**27


def _smooth(
    name: str,
    kernel: Callable[[Floats], Floats],
    slope: Callable[[Floats, Floats], Floats],
    **curve: Unpack[Curve],
) -> Elementwise:
    periodic = name in ("SIN", "COS", "TAN", "COT", "SEC", "CSC")
    errors = {NUM: lambda x: np.abs(x) >= _WIDEST_ANGLE} if periodic else {}
    if name in ("COT", "CSC", "COTH", "CSCH"):
        errors[DIV0] = lambda x: x == 0
    return elementwise(name, form=Form.SMOOTH, partials=[slope], errors=errors, **curve)(kernel)


def _wave(crest: float) -> Curve:
    def mended(found: Interval, angle: Interval) -> Interval:
        def passes(phase: float) -> Bools:
            first, last = ((end - phase) / math.tau for end in (angle.low, angle.high))
            return np.floor(last + 1e-7) >= np.ceil(first - 1e-7)

        low, high = (
            np.where(passes(crest + math.pi), -1, found.low),
            np.where(passes(crest), 1, found.high),
        )
        return Interval.between(low, high, found.error)

    return {"turns": (), "mended": mended}


_ROOT: Curve = {"turns": (0,), "rises": lambda: True}
_LOGARITHM: Curve = {**_ROOT, "logarithm": True}


exp = _smooth("EXP", np.exp, lambda r, x: r, turns=())
ln = _smooth("LN", np.log, lambda r, x: 1 / x, **_LOGARITHM)
sqrt = _smooth("SQRT", np.sqrt, lambda r, x: 0.5 / r, **_ROOT)
_smooth("LOG10", np.log10, lambda r, x: 1 / (x * math.log(10)), **_LOGARITHM)
_smooth("SQRTPI", lambda x: np.sqrt(x * math.pi), lambda r, x: 0.5 * math.pi / r, **_ROOT)
_smooth("SIN", np.sin, lambda r, x: np.cos(x), **_wave(math.pi / 2))
_smooth("COS", np.cos, lambda r, x: -np.sin(x), **_wave(0.0))
_smooth("TAN", np.tan, lambda r, x: 1 + r * r)
_smooth("COT", lambda x: 1 / np.tan(x), lambda r, x: -1 - r * r)
_smooth("SEC", lambda x: 1 / np.cos(x), lambda r, x: r * np.tan(x))
_smooth("CSC", lambda x: 1 / np.sin(x), lambda r, x: -r / np.tan(x))
_smooth("ASIN", np.arcsin, lambda r, x: 1 / np.sqrt(1 - x * x), turns=(-1, 1))
_smooth("ACOS", np.arccos, lambda r, x: -1 / np.sqrt(1 - x * x), turns=(-1, 1))
_smooth("ATAN", np.arctan, lambda r, x: 1 / (1 + x * x), turns=())
_smooth("ACOT", lambda x: np.arctan2(1.0, x), lambda r, x: -1 / (1 + x * x), turns=())
_smooth("SINH", np.sinh, lambda r, x: np.cosh(x), turns=())
_smooth("COSH", np.cosh, lambda r, x: np.sinh(x), turns=(0,))
_smooth("TANH FISHERINV", np.tanh, lambda r, x: 1 / np.cosh(x) ** 2, turns=())
_smooth("COTH", lambda x: 1 / np.tanh(x), lambda r, x: -1 / np.sinh(x) ** 2, turns=(0,))
_smooth("SECH", lambda x: 1 / np.cosh(x), lambda r, x: -r * np.tanh(x), turns=(0,))
_smooth("CSCH", lambda x: 1 / np.sinh(x), lambda r, x: -r / np.tanh(x), turns=(0,))
_smooth("ASINH", np.arcsinh, lambda r, x: 1 / np.hypot(x, 1), turns=())
_smooth("ACOSH", np.arccosh, lambda r, x: 1 / np.sqrt(x * x - 1), turns=(1,))
_smooth("ATANH FISHER", np.arctanh, lambda r, x: 1 / (1 - x * x), turns=(-1, 1))
_smooth("ACOTH", lambda x: np.arctanh(1 / x), lambda r, x: 1 / (1 - x * x), turns=(-1, 0, 1))

absolute = elementwise(
    "ABS", form=Form.KINKED, partials=[lambda r, x: np.sign(x)], pieces=1, turns=(0,)
)(abs)
elementwise("SIGN", form=Form.STEPPED, turns=())(np.sign)
elementwise("DEGREES", form=Form.LINEAR, partials=[lambda r, x: 180 / math.pi], turns=())(
    np.degrees
)
elementwise("RADIANS", form=Form.LINEAR, partials=[lambda r, x: math.pi / 180], turns=())(
    np.radians
)


@elementwise(
    "LOG",
    "number number=10",
    form=Form.SMOOTH,
    partials=[lambda r, x, b: 1 / (x * np.log(b)), lambda r, x, b: -r / (b * np.log(b))],
    errors={NUM: lambda x, b: (x <= 0) | (b <= 0), DIV0: lambda x, b: b == 1},
    turns=(0, 1),
    rises=lambda base: base > 1,
    logarithm=True,
)
def log(x: Floats, base: Floats) -> Floats:
    return np.where(base == 10, np.log10(x), np.log(x) / np.log(base))


@elementwise(
    "ATAN2",
    "number number",
    form=Form.SMOOTH,
    partials=[lambda r, x, y: -y / (x * x + y * y), lambda r, x, y: x / (x * x + y * y)],
    errors={DIV0: lambda x, y: (x == 0) & (y == 0)},
)
def atan2(x: Floats, y: Floats) -> Floats:
    return np.arctan2(y + 0.0, x)


@function("PI", "")
def pi() -> Values:
    return Values.single(math.pi)
