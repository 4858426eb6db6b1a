"""Which of a fit's rows share a formula, and how to say where each such piece holds."""

from collections.abc import Iterator, Sequence

import numpy as np

from sheetsolve.arrays import Floats, Ints, distinct
from sheetsolve.engine.blocks import Formulas
from sheetsolve.fitting.columns import FitCells
from sheetsolve.fitting.grouping import MOST_GROUPS, Group
from sheetsolve.fitting.observations import FitRows
from sheetsolve.fitting.reading import MOST_SPELLINGS, cells_read
from sheetsolve.fitting.words import are_dates, plain_figure
from sheetsolve.formula.syntax import Literal, walk
from sheetsolve.formula.tokens import Varying
from sheetsolve.model.compilation import Compiled

MOST_PIECES = MOST_GROUPS


def _marks(formulas: Formulas, slots: Ints) -> Iterator[tuple[Ints, Ints | Floats]]:
    """Some of the cells, and numbers that are alike where their formulas are copies."""
    owners, own_keys = formulas.owners[slots], formulas.store.keys[slots]
    yield np.arange(len(slots)), owners
    # One block may hold formulas that differ in their references and their numbers.
    for which, keys in cells_read(formulas, slots):
        if len(keys) == len(which):
            yield which, min(keys, keys - own_keys[which], key=lambda one: len(distinct(one)))
    for owner in distinct(owners[owners >= 0])[:MOST_SPELLINGS].tolist():
        which = np.flatnonzero(owners == owner)
        for node in walk(formulas.blocks[owner].root):
            if isinstance(node, Literal) and isinstance(node.value, Varying):
                yield which, node.value.values[formulas.positions[slots[which]]]


def alike_rows(compiled: Compiled, rows: FitRows, cells: FitCells) -> list[Ints]:
    """In the sheet's order. There are none if the formulas are too many to spell."""
    found: list[Ints] = []
    for one in cells.sets:
        kinds: Ints = np.zeros(len(one.rows), np.int64)
        columns = one.steps
        if cells.fitted is None:
            kinds, columns = rows.homes.operations[one.rows], [rows.homes.slots[one.rows], *columns]
        elif cells.recurrent or not columns:
            columns = [cells.fitted[one.rows]]
        for slots in columns:
            for which, marks in _marks(compiled.calculator.formulas, slots):
                if np.ptp(marks):
                    kinds = distinct(kinds).searchsorted(kinds) * (len(kinds) + 1)
                    kinds[which] += distinct(marks).searchsorted(marks)
        if len(found) + len(each := distinct(kinds)) > MOST_SPELLINGS:
            return []
        found += [one.rows[kinds == kind] for kind in each]
    if cells.recurrent:  # a recurrence's first value is where it starts from, and no rule
        firsts = {int(one.rows[0]) for one in cells.sets}
        found = [own for own in found if len(own) > 1 or int(own[0]) not in firsts]
    return sorted(found, key=lambda own: int(own[0]))


def where(
    cells: FitCells, groups: Sequence[Group], along: str | None, x: Floats | None, rows: Ints
) -> str | None:
    """Follows a piece's formula. None if its rows are scattered."""
    if x is not None and not are_dates(along or "", x):
        low, high = float(x[rows].min()), float(x[rows].max())
        if np.count_nonzero((low <= x) & (x <= high)) == len(rows):
            ends = dict.fromkeys(plain_figure(end, 7) for end in (low, high))
            return f", where {along} is {' to '.join(ends)}"
    whole = [one for one in groups if np.isin(one.rows[cells.recurrent :], rows).all()]
    if whole and np.isin(rows, np.concatenate([one.rows for one in whole])).all():
        return f", for {' and '.join(one.name for one in whole)}"
    first, last = cells.addresses(rows[[0, -1]])
    for one in cells.sets:
        if first and last and np.array_equal(one.rows[one.rows >= rows[0]][: len(rows)], rows):
            ends = dict.fromkeys(cell.rpartition("!")[2] for cell in (first, last))
            return f", for {':'.join(ends)}"
    return None
