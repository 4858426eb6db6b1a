"""DSUM and its kin: a total over the records of a table that meet a table of criteria."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.values import BLANK, EMPTY, NUM, TEXT, VALUE, Scalar, Values, concatenate
from sheetsolve.functions import runner
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.criteria import Criterion
from sheetsolve.functions.library.text import as_written
from sheetsolve.functions.signature import Kind
from sheetsolve.functions.site import Operand, Range, influence, read, texts
from sheetsolve.functions.table import find
from sheetsolve.functions.windows import clipped

_TOTALS = "SUM AVERAGE COUNT COUNTA MAX MIN PRODUCT STDEV STDEVP VAR VARP"


def _labels(table: Values) -> list[str]:
    return [as_written(label).lower() for label in table[0].decode(texts())]


def _criterion(given: Values) -> Criterion:
    """Unlike COUNTIF's, a bare text selects whatever begins with it."""
    criterion = Criterion.of(given)
    text = given.decode(texts())[0]
    is_word = criterion.operands.kinds[0] == TEXT and criterion.test in ("=", "like")
    if isinstance(text, str) and is_word and not text.startswith("="):
        return Criterion.of(Values.encode([text + "*"], texts()))
    return criterion


def _selected(table: Values, criteria: Values) -> tuple[Bools, list[Values]]:
    """The records that meet every test of some row, and the columns that were tested."""
    labels, records = _labels(table), table[1:]
    everywhere = np.arange(records.shape[0])[None]
    filled = (criteria.kinds != BLANK) & (
        (criteria.kinds != TEXT) | (criteria.numbers != texts().add(""))
    )
    wanted = _labels(criteria)
    selected, tested = np.full(records.shape[0], not filled[1:].any(axis=1).all()), {}
    for row in np.flatnonzero(filled[1:].any(axis=1)) + 1:
        passed = np.ones(records.shape[0], bool)
        for place in np.flatnonzero(filled[row]):
            if not wanted[place] or wanted[place] not in labels:
                raise Gap("has a database criterion that is a formula, or is for no known field")
            tested[place] = records[:, labels.index(wanted[place])]
            passed &= _criterion(criteria[row, place, None]).selects(tested[place], everywhere)[0]
        selected |= passed
    return selected, list(tested.values())


def _field_place(labels: list[str], field: Scalar) -> int | None:
    if isinstance(field, str):
        return labels.index(field.lower()) if field.lower() in labels else None
    number = int(field) if isinstance(field, float | bool) else 0
    return number - 1 if 1 <= number <= len(labels) else None


def _declare(name: str, finish: Callable[[Values], Operand]) -> None:
    @function(name, "range key? range")
    def over_records(database: Range, field: Values | None, given: Range | None) -> Operand:
        if given is None:
            return Values.error(VALUE)
        counts_records, field = field is None and name.startswith("DCOUNT"), field or EMPTY
        table, criteria = clipped(database)[0], read(given)
        if (count := max(array.shape[0] for array in (table, field, criteria))) > 1:
            raise Split(np.arange(count))
        table, criteria, spelled = table[0], criteria[0], field.decode(texts())[0]
        place = _field_place(_labels(table), spelled)
        if min(table.shape[0], criteria.shape[0]) < 2 or (place is None and not counts_records):
            return Values.error(VALUE).after(table[None, :1, :1], criteria[None, :1, :1])
        selected, tested = _selected(table, criteria)
        entries = Values(np.ones(len(selected))) if place is None else table[1:, place]
        result = finish(entries[selected].reshape(1, -1, 1))
        return runner.steered(result, influence(table[0], criteria, *tested))


def _total(name: str) -> Callable[[Values], Operand]:
    def finish(entries: Values) -> Operand:
        total = find(name)
        assert total
        # With blanks beside it, a lone entry is read as part of a range rather than coerced.
        column = concatenate([entries, EMPTY, EMPTY], axis=1)
        return runner.call(total, [Kind.AREAS], [column])

    return finish


def _only(entries: Values) -> Values:
    entries = entries[entries.kinds != BLANK]
    count = entries.shape[0]
    return entries.reshape(1, 1, 1) if count == 1 else Values.error(NUM if count else VALUE)


_declare("DGET", _only)
for _name in _TOTALS.split():
    _declare("D" + _name, _total(_name))
