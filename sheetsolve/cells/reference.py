"""A reference as a value: one rectangle for each cell of a block."""

from typing import TypeAlias

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.runs import union
from sheetsolve.cells.store import Store, key
from sheetsolve.cells.values import Values
from sheetsolve.limits import LARGEST_ARRAY

# A block whose temporaries would hold more elements than this is evaluated in parts.
COMFORTABLE = 4_000_000

# A row or column number, or a count of rows or columns: an int where all the cells of a block
# share it, else an array with one for each cell.
Edge: TypeAlias = int | Ints


def allow(cells: int, elements: int) -> None:
    """Guard the memory that an array of so many elements for each of so many cells would take."""
    if elements > LARGEST_ARRAY:
        raise Gap(f"needs an array of {elements:,} values, past the limit of {LARGEST_ARRAY:,}")
    if cells > 1 and cells * elements > COMFORTABLE:
        raise Split


def compact(edge: Edge | Floats | Bools) -> Edge:
    """A plain int where all the cells agree."""
    if isinstance(edge, int):
        return edge
    flat = np.ravel(edge).astype(np.int64, copy=False)
    return int(flat[0]) if (flat == flat[0]).all() else flat


class Reference:
    """Rectangles on one sheet, given by their four edges.

    `faults` holds the error tag of each cell whose reference failed, as INDEX's can.
    `steering` holds what the address was computed from, where that depends on the variables.
    """

    __slots__ = ("_slots", "bottom", "faults", "left", "right", "sheet", "steering", "store", "top")

    def __init__(
        self, store: Store, sheet: int, top: Edge, left: Edge, bottom: Edge, right: Edge
    ) -> None:
        self.store = store
        self.sheet = sheet
        self.top = compact(top)
        self.left = compact(left)
        self.bottom = self.top if bottom is top else compact(bottom)
        self.right = self.left if right is left else compact(right)
        self.faults: Ints | None = None
        self.steering: tuple[Values, ...] = ()
        self._slots: Ints | None = None

    @property
    def edges(self) -> tuple[Edge, Edge, Edge, Edge]:
        return self.top, self.left, self.bottom, self.right

    @property
    def count(self) -> int:
        """How many rectangles there are: 1 if the cells share one."""
        for edge in self.edges:
            if not isinstance(edge, int):
                return len(edge)
        return 1

    @property
    def height(self) -> Edge:
        return 1 if self.bottom is self.top else compact(self.bottom - self.top + 1)

    @property
    def width(self) -> Edge:
        return 1 if self.right is self.left else compact(self.right - self.left + 1)

    @property
    def is_cell(self) -> bool:
        height, width = self.height, self.width
        return isinstance(height, int) and isinstance(width, int) and height == width == 1

    @property
    def size(self) -> tuple[int, int]:
        """The height and the width, which the cells must share."""
        height, width = self.height, self.width
        if isinstance(height, int) and isinstance(width, int):
            return height, width
        raise Split(np.asarray(height * (1 << 15) + width))

    @property
    def bounds(self) -> Area:
        """The smallest rectangle that holds them all."""
        top, left, bottom, right = self.edges
        return Area(
            top if isinstance(top, int) else int(top.min()),
            left if isinstance(left, int) else int(left.min()),
            bottom if isinstance(bottom, int) else int(bottom.max()),
            right if isinstance(right, int) else int(right.max()),
        )

    def at(self, top: Edge, left: Edge, bottom: Edge, right: Edge) -> "Reference":
        """Other rectangles on the same sheet."""
        return Reference(self.store, self.sheet, top, left, bottom, right)

    def __getitem__(self, cells: Ints | slice) -> "Reference":
        """The rectangles of some of the block's cells."""
        return self.at(*(edge if isinstance(edge, int) else edge[cells] for edge in self.edges))

    @property
    def keys(self) -> Ints:
        """Of shape (count, width, height), as searching is far quicker for ascending keys."""
        height, width = self.size
        corners: Ints = np.array(key(self.sheet, self.top, self.left)).reshape(-1, 1, 1)
        if height * width == 1:
            return corners
        allow(len(corners), height * width)
        return corners + key(0, np.arange(height), np.arange(width)[:, None])

    @property
    def slots(self) -> Ints:
        """Of shape (count, height, width)."""
        if self._slots is None:
            self._slots = self.store.index.find(self.keys).transpose(0, 2, 1)
        return self._slots

    def values(self) -> Values:
        return self.store.read(self.slots, per_cell=True)

    def occupied(self) -> Ints:
        """The slots in use within the bounds, column by column."""
        return self.store.index.within(self.sheet, *self.bounds)

    def covered(self) -> Ints:
        """The slots in use within any of the rectangles."""
        if self.count == 1:
            return self.occupied()
        index = self.store.index
        _, starts, stops = index.spans(self.sheet, *self.edges)
        return index.slots[union(starts, stops)]

    def used_size(self) -> tuple[int, int]:
        """The height and width of the bounds without their empty rows and columns at the end."""
        top, left, bottom, right = self.bounds
        last_row, last_column = self.store.index.extent(self.sheet, left, right)
        return max(min(bottom, last_row) - top + 1, 1), max(last_column - left + 1, 1)
