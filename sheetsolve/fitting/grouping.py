"""What a fit is to be drawn against, and which of its rows lie on one curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.store import key
from sheetsolve.cells.values import NUMBER, TEXT
from sheetsolve.fitting import words
from sheetsolve.fitting.columns import FitCells, is_numeric, sources
from sheetsolve.fitting.words import plain_figure
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels

MOST_GROUPS = 8
_FEWEST_IN_GROUP = 3
_FIRST_LOOK = 200  # rows, which mostly show that a column has too many values to be a group


class Group(NamedTuple):
    name: str
    rows: Ints


class Grouping(NamedTuple):
    along: Ints | None  # the slots of x, if the estimates are made from one
    groups: Sequence[Group]
    own_coefficients: bool = False  # the groups' formulas name different ones


def neighbours(cells: FitCells, slots: Ints) -> list[Ints]:
    """The columns to the left of one, in the same rows, with the leftmost of their table first."""
    store, found = cells.store, list[Ints]()
    step = key(0, 0, 1) if cells.down else key(0, 1, 0)
    place = int(store.places(slots[0])[2 if cells.down else 1])
    for back in range(1, min(place, 30)):
        column = store.index.find(store.keys[slots] - back * step)
        if column.any():
            found.append(column)
        elif found:
            break
    return found[::-1]


class _Grouper:
    def __init__(self, compiled: Compiled, cells: FitCells, labels: Labels) -> None:
        self.cells, self.store, self.labels = cells, cells.store, labels
        self.count = sum(len(one.rows) for one in cells.sets)
        self.variables = set(compiled.model.variables.slots.tolist())

    def levels(self, slots: Ints) -> int:
        values = self.store.numbers[slots]
        few = len(set(values[:_FIRST_LOOK].tolist()))
        return few if few > MOST_GROUPS else len(np.unique(values))

    def by_settings(self) -> list[Ints]:
        """A number for each row, which differs where the rows read different fixed cells."""
        marks = np.zeros((2, self.count), np.int64)
        for i, one in enumerate(self.cells.sets):
            marks[0, one.rows] = i
            parts = {rows.tobytes(): rows for rows, _ in one.settings if len(rows) < len(one.rows)}
            for rows in list(parts.values())[: 4 * MOST_GROUPS]:
                own = {s for others, s in one.settings if rows[0] in others} & self.variables
                marks[1, rows] = hash(frozenset(own))
            if not marks[1, one.rows].all():  # a row whose formula is like no other's
                marks[1, one.rows] = 0
        return list(marks)

    def read_by(self, row: int) -> set[int]:
        return {slot for one in self.cells.sets for rows, slot in one.settings if row in rows}

    def _level(self, slot: int, heading: str) -> str:
        value = self.store.value(slot)
        if isinstance(value, float):
            return f"{heading} = " * bool(heading) + plain_figure(value, 4)
        return str(value or "")

    def _names(self, members: list[Ints], columns: list[Ints]) -> list[list[str]]:
        """Ways to name the groups, from the most telling."""
        cells, labels, firsts = self.cells, self.labels, [int(rows[0]) for rows in members]
        observed, read = cells.observed, list(map(self.read_by, firsts))
        if observed is not None and len(cells.sets) == 1 and not columns:
            texts = (one for one in neighbours(cells, observed) if self.store.tags[one[0]] == TEXT)
            columns = [one for one in texts if all(self.levels(one[rows]) == 1 for rows in members)]
        options = [
            [self._level(slots[row], words.column_name(cells, labels, slots)) for row in firsts]
            for slots in sorted(columns, key=lambda slots: self.store.tags[slots[0]] != TEXT)
        ]
        combined = [[", ".join(parts) for parts in zip(*options)]] if options else []
        own = [list(slots - set.intersection(*read) - self.variables) for slots in read]
        if all(len(slots) == 1 and self.store.tags[slots[0]] == NUMBER for slots in own):
            label = labels.heading(np.array(own).ravel())
            options.append([self._level(slot, label) for (slot,) in own])
        headings = [] if observed is None else [[labels.heading(observed[r]) for r in members]]
        return [*options, *combined, *headings]

    def groups(self, marks: list[Ints], columns: list[Ints]) -> list[Group] | None:
        which = np.zeros(self.count, np.int64)
        for lane in (*marks, *(self.store.numbers[slots] for slots in columns)):
            if np.ptp(lane) > 0:
                which = which * self.count + np.unique(lane, return_inverse=True)[1]
                which = np.unique(which, return_inverse=True)[1]
        if which.max() == 0:
            return [Group("Data", np.arange(self.count))]
        if which.max() >= MOST_GROUPS or np.bincount(which).min() < _FEWEST_IN_GROUP:
            return None
        members: list[Ints] = [np.flatnonzero(which == i) for i in range(which.max() + 1)]
        if any(np.ptp(lane) for lane in marks):
            members.sort(key=lambda rows: int(rows[0]))
        telling = (n for n in self._names(members, columns) if all(n) and len(set(n)) == len(n))
        names = next(telling, [f"Set {i + 1}" for i in range(len(members))])
        return list(map(Group, names, members))


def grouping(
    compiled: Compiled, cells: FitCells, labels: Labels, linear: bool, along: Ints | None
) -> Grouping:
    """`along` is x, if whoever built the sheet says which it is."""
    grouper, store = _Grouper(compiled, cells, labels), cells.store
    whole = [Group("Data", np.arange(grouper.count))]
    if along is not None:
        return Grouping(along, whole)
    marks, others = grouper.by_settings(), list[Ints]()
    inputs = cells.inputs if len(cells.inputs) < 2 else sources(compiled, cells, lags=True)
    if not cells.recurrent and (numeric := [one for one in inputs if is_numeric(store, one)]):
        along = max(numeric, key=grouper.levels)
        others = [slots for slots in inputs if slots is not along]
        # In a linear fit, a number with several values is a predictor like any other.
        most = [2 if linear and is_numeric(store, slots) else MOST_GROUPS for slots in others]
        if any(grouper.levels(slots) > limit for slots, limit in zip(others, most)):
            along, others = None, []
    groups = grouper.groups(marks, others)
    if groups is None:
        return Grouping(None, whole)
    coefficients = {frozenset(grouper.read_by(one.rows[0]) & grouper.variables) for one in groups}
    return Grouping(along, groups, len(coefficients) > 1)
