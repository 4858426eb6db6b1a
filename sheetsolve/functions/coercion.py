"""Values converted to what an argument wants. What cannot be converted becomes #VALUE!."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import FIRST_ERROR, LOGICAL, NUMBER, TEXT, VALUE, Values
from sheetsolve.functions.site import Conversion, here, switched, texts
from sheetsolve.functions.spelling import number_text, text_number
from sheetsolve.graph.intervals import Interval


def for_each_text(positions: Floats, convert: Callable[[str], float | None]) -> Floats:
    """Convert each distinct text once. None gives NaN."""
    distinct, back = np.unique(positions.astype(np.int64), return_inverse=True)
    strings = texts().strings
    return np.array([convert(strings[i]) for i in distinct.tolist()], np.float64)[back]


def spelled_number(text: str) -> float | None:
    return text_number(text, here().book.date1904)


def _parsed(values: Values, convert: Callable[[str], float | None]) -> Values:
    if values.tags is None:
        return values
    result = Values(values.numbers, values.errors, values.nodes)
    is_text = values.tags == TEXT
    if not is_text.any():
        return result
    numbers = values.numbers.copy()
    numbers[is_text] = for_each_text(numbers[is_text], convert)
    return Values(numbers, result.tags, values.nodes).failing(np.isnan(numbers), VALUE)


as_number = Conversion(
    convert=lambda values: _parsed(values, spelled_number), converted=Interval.as_number
)


def as_integer(values: Values) -> Values:
    values = as_number(values)
    return switched(Values(np.trunc(values.numbers), values.tags), values)


def as_logical(values: Values) -> Values:
    """As the numbers 0 and 1."""
    values = _parsed(values, lambda text: {"true": 1.0, "false": 0.0}.get(text.lower()))
    return switched(Values((values.numbers != 0).astype(np.float64), values.tags), values)


def as_text(values: Values) -> Values:
    """An error keeps its tag, and points at the empty text so that it is safe to look up."""
    kinds, pool = values.kinds, texts()
    if (kinds == TEXT).all():
        return values
    positions = np.where(kinds == TEXT, values.numbers, pool.add(""))
    distinct, back = np.unique(values.numbers[kinds == NUMBER], return_inverse=True)
    spelled = [pool.add(number_text(number)) for number in distinct.tolist()]
    positions[kinds == NUMBER] = np.array(spelled, np.float64)[back]
    truths = values.numbers[kinds == LOGICAL]
    positions[kinds == LOGICAL] = np.where(truths, pool.add("TRUE"), pool.add("FALSE"))
    return Values(positions, np.where(kinds >= FIRST_ERROR, kinds, np.uint8(TEXT)), values.nodes)
