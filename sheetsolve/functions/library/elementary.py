"""Roots, logarithms and trigonometry."""

import math
from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import DIV0, NUM, Values
from sheetsolve.functions.declare import Elementwise, elementwise, function
from sheetsolve.graph.nodes import Form

# Past this Excel gives #NUM! rather than a sine with no correct digit.
_WIDEST_ANGLE = 2.0**27


def _smooth(
    name: str, kernel: Callable[[Floats], Floats], slope: Callable[[Floats, Floats], Floats]
) -> Elementwise:
    periodic = name in ("SIN", "COS", "TAN", "COT", "SEC", "CSC")
    errors = {NUM: lambda x: np.abs(x) >= _WIDEST_ANGLE} if periodic else {}
    if name in ("COT", "CSC", "COTH", "CSCH"):
        errors[DIV0] = lambda x: x == 0
    return elementwise(name, form=Form.SMOOTH, partials=[slope], errors=errors)(kernel)


exp = _smooth("EXP", np.exp, lambda r, x: r)
ln = _smooth("LN", np.log, lambda r, x: 1 / x)
sqrt = _smooth("SQRT", np.sqrt, lambda r, x: 0.5 / r)
_smooth("LOG10", np.log10, lambda r, x: 1 / (x * math.log(10)))
_smooth("SQRTPI", lambda x: np.sqrt(x * math.pi), lambda r, x: 0.5 * math.pi / r)
_smooth("SIN", np.sin, lambda r, x: np.cos(x))
_smooth("COS", np.cos, lambda r, x: -np.sin(x))
_smooth("TAN", np.tan, lambda r, x: 1 + r * r)
_smooth("COT", lambda x: 1 / np.tan(x), lambda r, x: -1 - r * r)
_smooth("SEC", lambda x: 1 / np.cos(x), lambda r, x: r * np.tan(x))
_smooth("CSC", lambda x: 1 / np.sin(x), lambda r, x: -r / np.tan(x))
_smooth("ASIN", np.arcsin, lambda r, x: 1 / np.sqrt(1 - x * x))
_smooth("ACOS", np.arccos, lambda r, x: -1 / np.sqrt(1 - x * x))
_smooth("ATAN", np.arctan, lambda r, x: 1 / (1 + x * x))
_smooth("ACOT", lambda x: np.arctan2(1.0, x), lambda r, x: -1 / (1 + x * x))
_smooth("SINH", np.sinh, lambda r, x: np.cosh(x))
_smooth("COSH", np.cosh, lambda r, x: np.sinh(x))
_smooth("TANH FISHERINV", np.tanh, lambda r, x: 1 / np.cosh(x) ** 2)
_smooth("COTH", lambda x: 1 / np.tanh(x), lambda r, x: -1 / np.sinh(x) ** 2)
_smooth("SECH", lambda x: 1 / np.cosh(x), lambda r, x: -r * np.tanh(x))
_smooth("CSCH", lambda x: 1 / np.sinh(x), lambda r, x: -r / np.tanh(x))
_smooth("ASINH", np.arcsinh, lambda r, x: 1 / np.hypot(x, 1))
_smooth("ACOSH", np.arccosh, lambda r, x: 1 / np.sqrt(x * x - 1))
_smooth("ATANH FISHER", np.arctanh, lambda r, x: 1 / (1 - x * x))
_smooth("ACOTH", lambda x: np.arctanh(1 / x), lambda r, x: 1 / (1 - x * x))

absolute = elementwise("ABS", form=Form.KINKED, partials=[lambda r, x: np.sign(x)])(abs)
elementwise("SIGN", form=Form.STEPPED)(np.sign)
elementwise("DEGREES", form=Form.LINEAR, partials=[lambda r, x: 180 / math.pi])(np.degrees)
elementwise("RADIANS", form=Form.LINEAR, partials=[lambda r, x: math.pi / 180])(np.radians)


@elementwise(
    "LOG",
    "number number=10",
    form=Form.SMOOTH,
    partials=[lambda r, x, b: 1 / (x * np.log(b)), lambda r, x, b: -r / (b * np.log(b))],
    errors={NUM: lambda x, b: (x <= 0) | (b <= 0), DIV0: lambda x, b: b == 1},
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
