"""The cells behind a fit: its observations, its estimates, and the data that they come from."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints, distinct
from sheetsolve.cells.address import Address
from sheetsolve.cells.store import Store, key, places
from sheetsolve.cells.values import BLANK, NUMBER, TEXT
from sheetsolve.fitting.observations import FitRows
from sheetsolve.fitting.reading import MOST_SPELLINGS, cells_read
from sheetsolve.model.compilation import Compiled

_MOST_SETS = 40
_MOST_COLUMNS = 2000
# What a sheet may do to an observation before it takes the estimate from it.
_TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "": np.positive,
    "LN": np.log,
    "LOG10": np.log10,
    "SQRT": np.sqrt,
}


@dataclass
class DataSet:
    """The rows whose observations share a column. Each list holds slots, one for each row."""

    rows: Ints
    inputs: list[Ints] = field(default_factory=list)  # which no coefficient changes
    steps: list[Ints] = field(default_factory=list)  # the formulas from those to the estimates
    # The cells that several rows read alike, such as the coefficients: the rows and the slot.
    settings: list[tuple[Ints, int]] = field(default_factory=list)
    recurrent: bool = False  # an estimate is made from another row's


@dataclass(frozen=True)
class FitCells:
    """Slots, one for each row, where the sheet has such a column."""

    store: Store
    observed_keys: Ints | None  # an empty cell has no slot to tell its place
    transform: str  # the function of the observations that is fitted, if any
    fitted: Ints | None
    down: bool  # whether the rows run down the sheet
    sets: list[DataSet]
    inputs: list[Ints]

    @property
    def observed(self) -> Ints | None:
        return None if self.observed_keys is None else self.store.index.find(self.observed_keys)

    @property
    def predictors(self) -> list[Ints]:
        return [slots for slots in self.inputs if is_numeric(self.store, slots)]

    @property
    def recurrent(self) -> bool:
        return any(one.recurrent for one in self.sets)

    def addresses(self, rows: Ints) -> list[str | None]:
        """Of some rows' observations."""
        if self.observed_keys is None:
            return [None] * len(rows)
        found = zip(*(lane.tolist() for lane in places(self.observed_keys[rows])))
        sheets = self.store.book.sheets
        return [str(Address(sheets[sheet].name, row, column)) for sheet, row, column in found]


def is_numeric(store: Store, slots: Ints) -> bool:
    tags = store.tags[slots]
    return bool(((tags == NUMBER) | (tags == BLANK)).all())


def _varies(store: Store, slots: Ints) -> bool:
    return bool(np.ptp(store.numbers[slots]) > 0 and store.tags[slots].max() <= max(TEXT, BLANK))


def lines(keys: Ints, down: bool) -> Ints:
    """A number for the column of each cell, or for its row if the data run across."""
    sheets, rows, columns = places(keys)
    return key(sheets, 0, columns) if down else key(sheets, rows, 0)


def rows_back(cells: FitCells, slots: Ints, rows: Ints | None = None) -> int:
    """How far the data that some rows read lie before those rows' own: 1 for last month's."""
    store, axis = cells.store, 1 if cells.down else 2
    if not (known := np.flatnonzero(slots)).size:
        return 0
    ends, step = known[[0, -1]], key(0, 1, 0) if cells.down else key(0, 0, 1)
    keys, own = store.keys[slots[ends]], ends if rows is None else rows[ends]
    # The row's own place is its observation's, or else the latest that it reads of this column.
    marks = [] if cells.observed_keys is None else [cells.observed_keys[own]]
    read = (store.keys[one[own]] for one in cells.inputs)
    alike = [one for one in read if lines(one, cells.down)[0] == lines(keys, cells.down)[0]]
    for mark in [*marks, *sorted(alike, key=lambda one: -int(one[0]))[:1]]:
        first, last = (places(mark)[axis] - places(keys)[axis]).tolist()
        in_step = first == last and abs(first) < len(slots)
        # A table that merely starts higher up has nothing beside the last observation.
        beside = store.tags[store.index.find(keys + first * step)] == NUMBER
        if in_step and beside.all() and places(mark[0])[0] == places(keys[0])[0]:
            return int(first)
    return 0


def _gives_weights(values: Floats, weights: Floats) -> bool:
    """A column may hold the weights, or the variances or deviations that give them."""
    forms = [values, 1 / values, values**-2.0] if values.all() else []
    return any(np.allclose(form / form[0], weights / weights[0]) for form in forms)


def _alike(values: Floats, wanted: Floats) -> bool:
    return np.allclose(values, wanted, rtol=1e-9, atol=1e-12 * np.abs(wanted).max())


class _Search:
    def __init__(self, compiled: Compiled, rows: FitRows) -> None:
        self.formulas, self.store = compiled.calculator.formulas, compiled.calculator.store
        self.rows = rows
        self.moving: Bools = np.zeros(len(self.store), bool)
        self.moving[compiled.cone.affected] = True

    def _beside_misses(self, which: Ints) -> list[tuple[Ints, Ints]]:
        """The cells that are read where the estimates are taken from the observations."""
        homes, found = self.rows.homes, list[tuple[Ints, Ints]]()
        operations = np.flatnonzero(np.bincount(homes.operations[which]))
        for operation in operations.tolist() if len(operations) <= MOST_SPELLINGS else ():
            own = np.flatnonzero(homes.operations[which] == operation)
            slots, elements, sizes, _ = (lane[which[own]] for lane in homes)
            read = cells_read(self.formulas, slots, elements, int(sizes[0]))
            found += [(own[rows], keys) for rows, keys in read]
        return found

    def sides(self) -> tuple[Ints | None, str, Ints | None]:
        """The observations' keys, what is done to them, and the estimates' slots."""
        rows, store, estimates = self.rows, self.store, self.rows.fitted
        observed, fitted = np.zeros((2, len(estimates)), np.int64)
        read = [
            (own, keys, store.index.find(keys))
            for own, keys in self._beside_misses(np.arange(len(estimates)))
            if len(keys) == len(own)
        ]
        for own, _, slots in read:
            if self.moving[slots].any() and _alike(store.numbers[slots], estimates[own]):
                fitted[own] = slots
        for name, transform in _TRANSFORMS.items():
            for own, keys, slots in reversed(read):
                with np.errstate(all="ignore"):
                    values = transform(store.numbers[slots])
                if not self.moving[slots].any() and _alike(values, rows.observed[own]):
                    observed[own] = keys
            if observed.all():
                return observed, name, fitted if fitted.all() else None
        return None, "", fitted if fitted.all() else None

    def follow(
        self, rows: Ints, fitted: Ints | None, observed: Ints | None, anchor: Ints, down: bool
    ) -> DataSet:
        """From the estimates of one data set back to its data. `anchor` has a key for each row."""
        store, found = self.store, DataSet(rows)
        seen = set() if observed is None else {int(observed[rows[-1]])}
        followed: set[int] = set()
        if fitted is None:
            waiting = self._beside_misses(rows)
        else:
            waiting = [(np.arange(len(rows)), store.keys[fitted[rows]])]
        for own, keys in waiting:
            if len(own) < 2 or len(seen) > _MOST_COLUMNS:
                continue
            if len(own) < len(rows) and np.ptp(offsets := keys - anchor[rows[own]]) == 0:
                # Where some rows spell the formula otherwise, their data still lie in line.
                own, keys = np.arange(len(rows)), anchor[rows] + offsets[0]
            slots = store.index.find(keys)
            if np.ptp(keys) == 0:
                found.settings.append((rows[own], int(slots[0])))
            elif self.formulas.owners[slots].max() < 0 and _repeats(keys):
                found.settings += [(rows[own[slots == s]], s) for s in set(slots.tolist())]
            elif len(own) == len(rows) and (last := int(keys[-1])) not in seen:
                seen.add(last)
                if not self.moving[slots].any():
                    found.inputs.append(slots)
                elif (line := int(lines(keys[-1:], down)[0])) in followed:
                    found.recurrent = True
                else:
                    followed.add(line)
                    found.steps.append(slots)
                    waiting += cells_read(self.formulas, slots)
        return found

    def is_input(self, slots: Ints, of_estimates: bool) -> bool:
        rows, values = self.rows, self.store.numbers[slots]
        weighs = rows.weighted and not of_estimates and _gives_weights(values, rows.weights)
        return _varies(self.store, slots) and not weighs


def _repeats(keys: Ints) -> bool:
    """Whether a few cells serve all the rows, as when each group has its own coefficients."""
    return bool(np.count_nonzero(np.diff(keys)) < min(len(keys) / 2, _MOST_SETS))


def fit_cells(compiled: Compiled, rows: FitRows) -> FitCells:
    """The workbook must hold the solution."""
    search, store, count = _Search(compiled, rows), compiled.calculator.store, len(rows.observed)
    observed, transform, fitted = search.sides()
    anchor = store.keys[rows.homes.slots] if observed is None else observed
    columns = distinct(by_column := lines(anchor, True))
    down = len(columns) < 3 or len(columns) <= len(np.unique(lines(anchor, False)))
    own = by_column if down else lines(anchor, False)
    members = [np.flatnonzero(own == line) for line in distinct(own)[: _MOST_SETS + 1]]
    if len(members) > _MOST_SETS or min(map(len, members)) < 2:
        members = [np.arange(count)]
    sets = [search.follow(one, fitted, observed, anchor, down) for one in members]
    inputs: list[Ints] = []
    if len({len(one.inputs) for one in sets}) == 1:
        for parts in zip(*(one.inputs for one in sets)):
            slots = np.empty(count, np.int64)
            slots[np.concatenate(members)] = np.concatenate(parts)
            if search.is_input(slots, fitted is not None):
                inputs.append(slots)
    return FitCells(store, observed, transform, fitted, down, sets, inputs)


def sources(compiled: Compiled, cells: FitCells, lags: bool = False) -> list[Ints]:
    """The inputs, with each helper column replaced by the columns that it is made from.

    With `lags`, a column counts again for each other row of it that an estimate reads.
    """
    formulas, store = compiled.calculator.formulas, cells.store
    waiting, seen, found = list(cells.inputs), dict[int, int](), []
    for slots in waiting:
        if (line := int(lines(store.keys[slots[-1:]], cells.down)[0])) in seen:
            found += [slots] * (lags and seen[line] != int(slots[-1]))
            continue
        seen[line] = int(slots[-1])
        whole = (keys for _, keys in cells_read(formulas, slots) if len(keys) == len(slots))
        others = (keys for keys in whole if lines(keys[-1:], cells.down)[0] != line)
        behind = [own for own in map(store.index.find, others) if _varies(store, own)]
        waiting += behind
        found += [slots] * (not behind)
    return found
