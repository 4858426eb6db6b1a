"""Random numbers. A cell draws the same ones at every evaluation, so a solve has a fixed target."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import CALC, NUM, VALUE, Values
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed
from sheetsolve.functions.library.operators import add, multiply, subtract
from sheetsolve.functions.site import here, switched
from sheetsolve.graph.nodes import Form


def _uniform(height: int, width: int) -> Floats:
    allow(len(here().rows), height * width)
    return here().random(height * width).reshape(-1, height, width)


def _whole_between(uniform: Floats, low: Floats, high: Floats) -> Values:
    first = np.ceil(low)
    drawn = first + np.floor(uniform * np.maximum(np.floor(high) - first + 1, 1))
    return Values(drawn).failing((low > high) | ~np.isfinite(drawn), NUM)


@function("RAND", "")
def rand() -> Values:
    return Values(_uniform(*here().area))


@function("RANDBETWEEN", "number number", form=Form.STEPPED, pointwise=True)
def rand_between(low: Values, high: Values) -> Values:
    _, height, width = np.broadcast_shapes(low.shape, high.shape)
    return _whole_between(_uniform(height, width), low.numbers, high.numbers)


@function("RANDARRAY", "integer~1 integer~1 number~0 number~1 logical~FALSE", pointwise=True)
def rand_array(*arguments: Values) -> Values:
    rows, columns, low, high, whole = (argument[:, :1, :1] for argument in arguments)
    height, width = agreed(rows.numbers), agreed(columns.numbers)
    if min(height, width) < 1:
        return Values.error(VALUE if min(height, width) < 0 else CALC)
    if agreed(low.numbers > high.numbers):
        return switched(Values.error(VALUE), low, high)
    uniform = _uniform(height, width)
    if agreed(whole.numbers):
        return switched(_whole_between(uniform, low.numbers, high.numbers), low, high)
    return add(low, multiply(Values(uniform), subtract(high, low)))
