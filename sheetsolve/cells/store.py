"""Every occupied cell of a workbook in one flat array, found by a sorted key.

A cell's position in the array is its slot. Nothing is allocated by a sheet's dimensions: all
missing cells share slot 0, which is blank.
"""

from typing import overload

import numpy as np

from sheetsolve.arrays import Bools, Ints, distinct
from sheetsolve.cells.address import LAST_COLUMN, Address, column_letters, quoted
from sheetsolve.cells.book import Book
from sheetsolve.cells.interruptions import Gap, Pending, Split
from sheetsolve.cells.runs import runs
from sheetsolve.cells.values import BLANK, PENDING, UNCOMPUTABLE, Scalar, Values

_COLUMN = 1 << 21
_SHEET = 1 << 36
_END = np.iinfo(np.int64).max


@overload
def key(sheet: int, row: int, column: int) -> int: ...
@overload
def key(sheet: int, row: Ints, column: int | Ints) -> Ints: ...
@overload
def key(sheet: Ints, row: int | Ints, column: int | Ints) -> Ints: ...
@overload
def key(sheet: int | Ints, row: int | Ints, column: int | Ints) -> int | Ints: ...
def key(sheet: int | Ints, row: int | Ints, column: int | Ints) -> int | Ints:
    """Sorts cells by sheet, then column, then row."""
    return sheet * _SHEET + column * _COLUMN + row


@overload
def places(keys: int) -> tuple[int, int, int]: ...
@overload
def places(keys: Ints) -> tuple[Ints, Ints, Ints]: ...
def places(keys: int | Ints) -> tuple[int | Ints, int | Ints, int | Ints]:
    """The sheets, rows and columns that some keys stand for."""
    return keys // _SHEET, keys % _COLUMN, keys % _SHEET // _COLUMN


class Index:
    """A set of cells in key order, so that part of a column is a run of positions."""

    def __init__(self, keys: Ints, slots: Ints) -> None:
        order = np.argsort(keys, kind="stable")
        self.keys = np.append(keys[order], _END)
        self.slots = np.append(slots[order], 0)
        columns = self.keys // _COLUMN
        last = np.flatnonzero(columns[1:] != columns[:-1])
        self._columns = columns[last] * _COLUMN
        self._last_rows = self.keys[last] % _COLUMN

    def find(self, keys: Ints) -> Ints:
        at = self.keys.searchsorted(keys)
        slots: Ints = self.slots[at] * (self.keys[at] == keys)
        return slots

    @overload
    def _between(self, sheet: int, left: int, right: int) -> tuple[np.intp, np.intp]: ...
    @overload
    def _between(self, sheet: int, left: Ints, right: Ints) -> tuple[Ints, Ints]: ...
    def _between(
        self, sheet: int, left: int | Ints, right: int | Ints
    ) -> tuple[np.intp | Ints, np.intp | Ints]:
        first = self._columns.searchsorted(key(sheet, 0, left))
        return first, self._columns.searchsorted(key(sheet, 1, right))

    def spans(
        self, sheet: int, top: int | Ints, left: int | Ints, bottom: int | Ints, right: int | Ints
    ) -> tuple[Ints, Ints, Ints]:
        """Rectangles as runs of positions: each run's rectangle, its start and its stop."""
        top, left, bottom, right = np.broadcast_arrays(*np.atleast_1d(top, left, bottom, right))
        columns, which = runs(*self._between(sheet, left, right))
        base = self._columns[columns]
        starts = self.keys.searchsorted(base + top[which])
        return which, starts, self.keys.searchsorted(base + bottom[which], "right")

    def within(self, sheet: int, top: int, left: int, bottom: int, right: int) -> Ints:
        """The slots inside one rectangle, column by column."""
        if left == right:
            base = key(sheet, 0, left)
            start, stop = self.keys.searchsorted([base + top, base + bottom + 1])
            return self.slots[start:stop]
        first, last = self._between(sheet, left, right)
        base = self._columns[first:last]
        starts, stops = self.keys.searchsorted([base + top, base + bottom + 1])
        return self.slots[runs(starts, stops)[0]]

    def extent(self, sheet: int, left: int, right: int) -> tuple[int, int]:
        """The last row and the last column in use among some columns."""
        first, last = self._between(sheet, left, right)
        if first == last:
            return 0, 0
        column = self._columns[last - 1] % _SHEET // _COLUMN
        return int(self._last_rows[first:last].max()), int(column)


class Store:
    def __init__(self, book: Book) -> None:
        self.book = book
        sheets = book.sheets
        keys = np.concatenate([[-1], *(key(i, s.rows, s.columns) for i, s in enumerate(sheets))])
        order = np.argsort(keys, kind="stable")
        self.keys = keys[order]
        self.numbers = np.concatenate([[0.0], *(s.numbers for s in sheets)])[order]
        self.tags = np.concatenate([[BLANK], *(s.tags for s in sheets)]).astype(np.uint8)[order]
        self.nodes: Ints | None = None  # set only while a graph is recording
        self._reindex()

    def _reindex(self) -> None:
        self.index = Index(self.keys[1:], np.arange(1, len(self.keys)))

    def __len__(self) -> int:
        return len(self.keys)

    def occupy(self, keys: Ints) -> Ints:
        """The slots of these cells, adding blank ones for those that have none."""
        missing = distinct(keys[self.index.find(keys) == 0])
        if missing.size:
            self._append(missing)
            self._reindex()
        return self.index.find(keys)

    def set_aside(self, sheet: int, count: int) -> Ints:
        """New slots past a sheet's last column, where no formula can name them."""
        self._append(np.full(count, key(sheet, 1, LAST_COLUMN + 1)))
        return np.arange(len(self) - count, len(self))

    def is_aside(self, slots: int | Ints) -> Bools:
        return self.places(slots)[2] > LAST_COLUMN

    def _append(self, keys: Ints) -> None:
        self.keys = np.append(self.keys, keys)
        self.numbers = np.append(self.numbers, np.zeros(keys.size))
        self.tags = np.append(self.tags, np.full(keys.size, BLANK, np.uint8))

    def read(self, slots: Ints, per_cell: bool = False) -> Values:
        """The values in some slots. With `per_cell`, the first axis runs over a block's cells."""
        tags = self.tags[slots]
        highest = tags.max(initial=0)
        if highest == PENDING:
            raise Pending(slots[tags == PENDING])
        if highest == UNCOMPUTABLE:
            hit = (tags == UNCOMPUTABLE).reshape(len(slots), -1).any(axis=1)
            raise Split(hit) if per_cell and not hit.all() else Gap(None)
        nodes = None if self.nodes is None else self.nodes[slots]
        if nodes is not None and not nodes.any():
            nodes = None
        return Values(self.numbers[slots], tags if highest else None, nodes)

    def write(self, slots: Ints, values: Values) -> None:
        self.numbers[slots] = values.numbers
        self.tags[slots] = 0 if values.tags is None else values.tags
        if self.nodes is not None:
            self.nodes[slots] = 0 if values.nodes is None else values.nodes

    def value(self, slot: int) -> Scalar:
        return self.book.texts.decode(float(self.numbers[slot]), int(self.tags[slot]))

    def places(self, slots: int | Ints) -> tuple[Ints, Ints, Ints]:
        """The sheets, rows and columns of some slots. For one slot, each has no axis."""
        return places(self.keys[slots])

    def address(self, slot: int) -> Address:
        sheet, row, column = map(int, self.places(slot))
        return Address(self.book.sheets[sheet].name, row, column)

    def addresses(self, slots: Ints) -> list[str]:
        """As text, for many cells."""
        titles = [quoted(sheet.name) for sheet in self.book.sheets]
        places = zip(*(lane.tolist() for lane in self.places(slots)))
        return [f"{titles[sheet]}!{column_letters(column)}{row}" for sheet, row, column in places]

    def reading_order(self, slots: Ints) -> Ints:
        """The slots sheet by sheet, row by row."""
        sheets, rows, columns = self.places(slots)
        return slots[np.lexsort((columns, rows, sheets))]
