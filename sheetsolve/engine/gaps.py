"""Cells that we cannot compute: add-ins, macros, links, and cycles that give no value.

Such a cell keeps the value cached in the file only while all that it reads is as the file had it.
"""

from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import BLANK, NUMBER, PENDING, UNCOMPUTABLE, Values
from sheetsolve.engine.blocks import Block, Formulas

UNSETTLED = "is in a circular reference that does not converge"


class Gaps:
    def __init__(self, formulas: Formulas) -> None:
        self.formulas = formulas
        # One more blank at the end stands for the cells added since.
        self._numbers = np.append(formulas.store.numbers, 0.0)
        self._tags = np.append(formulas.store.tags, np.uint8(BLANK))
        self.reasons: dict[int, str] = {}  # by slot, for the cells where a gap starts
        self.trust_cache = True
        self.unsettled_in_trial: tuple[int, str] | None = None  # the first such cell, and why
        self.edited = False

    def cached(self, slots: Ints) -> Values:
        """As the file had them."""
        return Values(self._numbers.take(slots, mode="clip"), self._tags.take(slots, mode="clip"))

    def changed(self, slots: Ints, tolerance: float | Floats = 1e-12) -> Bools:
        """Which differ from the file by more than rounding."""
        store, cached = self.formulas.store, self.cached(slots)
        tags = store.tags[slots]
        moved = np.abs(store.numbers[slots] - cached.numbers) > tolerance * np.abs(cached.numbers)
        differing: Bools = ((tags != cached.tags) | moved) & (tags != PENDING)
        return differing

    def _may_keep(self, block: Block, cells: Ints | slice) -> Bools:
        cached = self.cached(block.slots[cells])
        keep: Bools = (cached.kinds != BLANK) & self.trust_cache
        if self.formulas.store.book.placeholders:
            keep &= (cached.tags != NUMBER) | (cached.numbers != 0)
        if self.edited and block.strays:
            keep[:] = False
        return keep & ~block.reading(self.changed)[cells] if keep.any() else keep

    def _settle(
        self, block: Block, cells: Ints | slice, keep: bool | Bools, reason: str | None
    ) -> None:
        outputs = block.outputs[cells]
        cached = self.cached(outputs)
        tags = np.where(np.reshape(keep, (-1, 1, 1)), cached.kinds, UNCOMPUTABLE)
        self.formulas.store.write(outputs, Values(cached.numbers, tags))
        if reason:
            self.reasons.update(dict.fromkeys(block.slots[cells].tolist(), reason))

    def give_up(self, block: Block, cells: Ints | slice, reason: str | None) -> None:
        self._settle(block, cells, reason is not None and self._may_keep(block, cells), reason)

    def give_up_cycle(self, members: Sequence[tuple[Block, Ints | slice]]) -> None:
        reason = "is in a circular reference: " + self._path(members)
        keep = all(self._may_keep(block, cells).all() for block, cells in members)
        for block, cells in members:
            self._settle(block, cells, keep, reason)

    def give_up_iterating(self, members: Sequence[tuple[Block, Ints | slice]], count: int) -> None:
        """The file's values are never kept: the iteration began with them, and moved away."""
        iterations = "iteration" if count == 1 else "iterations"
        reason = f"{UNSETTLED} in {count:,} {iterations}: {self._path(members)}"
        for block, cells in members:
            self._settle(block, cells, False, reason)
        if not self.trust_cache and not self.unsettled_in_trial:
            block, cells = members[0]
            self.unsettled_in_trial = int(block.slots[cells][0]), reason

    def _path(self, cycle: Sequence[tuple[Block, Ints | slice]]) -> str:
        """One way round, from each cell to one that it reads."""
        slots = [int(block.slots[cells][0]) for block, cells in cycle]
        members, path = set(slots), {slots[0]: 0}
        while True:
            named = self.formulas.named_by(next(reversed(path))).tolist()
            following = next((slot for slot in named if slot in members), slots[0])
            if following in path:
                break
            path[following] = len(path)
        way = [*list(path)[path[following] :], following]
        names = [str(self.formulas.store.address(slot)) for slot in way]
        return " → ".join(names if len(names) <= 8 else [*names[:6], "…", names[-1]])

    def forget(self, slots: Ints) -> None:
        for slot in slots.tolist() if self.reasons else ():
            self.reasons.pop(slot, None)
