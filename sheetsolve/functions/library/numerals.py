"""Digits and bits."""

import operator
import string
from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.functions.declare import each, elementwise
from sheetsolve.functions.library.checks import require
from sheetsolve.graph.nodes import Form

DIGITS = string.digits + string.ascii_uppercase


@each("BASE", "integer integer integer=0")
def base(number: int, radix: int, length: int) -> str:
    require(0 <= number <= 2**53 and 2 <= radix <= len(DIGITS) and 0 <= length <= 255)
    return np.base_repr(number, radix).zfill(length)


def _fits(number: Floats) -> Bools:
    is_whole: Bools = number % 1 == 0
    return (number >= 0) & (number < 2**48) & is_whole


def _declare_bitwise(name: str, combine: Callable[[Ints, Ints], Ints]) -> None:
    @elementwise(name, "number number", form=Form.STEPPED)
    def bitwise(x: Floats, y: Floats) -> Floats:
        bits = combine(np.asarray(x).astype(np.int64), np.asarray(y).astype(np.int64))
        return np.where(_fits(x) & _fits(y), bits, np.nan)


def _declare_shift(name: str, direction: int) -> None:
    @elementwise(name, "number integer", form=Form.STEPPED)
    def shifted(x: Floats, places: Floats) -> Floats:
        result = np.floor(x * np.exp2(direction * places))
        return np.where(_fits(x) & _fits(result) & (abs(places) <= 53), result, np.nan)


_declare_bitwise("BITAND", operator.and_)
_declare_bitwise("BITOR", operator.or_)
_declare_bitwise("BITXOR", operator.xor)
_declare_shift("BITLSHIFT", 1)
_declare_shift("BITRSHIFT", -1)
elementwise("DELTA", "number number=0", form=Form.STEPPED)(lambda x, y: 1.0 * (x == y))
