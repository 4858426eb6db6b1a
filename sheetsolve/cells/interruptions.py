"""The three ways in which a block's evaluation stops short. The engine handles each."""

from typing import TypeAlias

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.runs import grouped

# A label for each cell of a block. Cells with equal labels belong together.
Groups: TypeAlias = Ints | Floats | Bools


class Pending(Exception):
    """These cells must be calculated first."""

    def __init__(self, slots: Ints) -> None:
        self.slots = slots


class Split(Exception):
    """The block's cells cannot be evaluated together: only those of one group, or half at once."""

    def __init__(self, groups: Groups | None = None) -> None:
        self.groups = groups

    def parts(self, count: int) -> list[Ints]:
        """Of so many cells, the positions of those that may go together."""
        assert count > 1, "one cell cannot be split"
        groups = self.groups
        if groups is None or len(groups) != count or (groups == groups[0]).all():
            return np.array_split(np.arange(count), 2)
        return grouped(groups)


class Gap(Exception):
    """We cannot compute this. It is our gap, not an error value, so no formula may catch it.

    `reason` completes "the cell ...". It is None where the gap is inherited from a precedent.
    """

    def __init__(self, reason: str | None) -> None:
        self.reason = reason
