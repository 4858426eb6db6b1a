"""Calculating pending cells on demand, and noting the steps so that they can be run again."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.interruptions import Pending, Split
from sheetsolve.cells.values import PENDING
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.order import CellGraph, in_order
from sheetsolve.engine.recurrence import Recurrence, Unguessable
from sheetsolve.engine.steps import ALL, Cycle, Runnable, Session, Step

# A step costs about as much as guessing this many cells of a recurrence.
_CELLS_A_STEP = 150
_MOST_REMEMBERED = 200

Members = list[tuple[Block, Ints]]


class Planner:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.formulas = session.formulas
        self.store = session.formulas.store
        self.schedule: list[Runnable] = []

    def settle(self, blocks: Sequence[Block]) -> list[Runnable]:
        """Calculate the pending cells of these blocks, and of those that they need."""
        in_order(blocks, self._needs, self._attempt)
        return self.schedule

    def _pending(self, block: Block) -> Ints:
        return np.flatnonzero(self.store.tags[block.slots] == PENDING)

    def _needs(self, block: Block) -> list[Block]:
        return block.precedents if self._pending(block).size else []

    def _attempt(self, blocks: list[Block], cyclic: bool) -> list[Block]:
        blocks = sorted(blocks, key=lambda block: block.slots[0]) if cyclic else blocks
        members = [(block, cells) for block in blocks if (cells := self._pending(block)).size]
        try:
            if members and cyclic:
                self._untangle(members)
            elif members:
                block, cells = members[0]
                self._perform(
                    [Step(self.session, block, ALL if len(cells) == len(block) else cells)]
                )
        except Pending as pending:
            return self.formulas.blocks_of(pending.slots)
        return []

    def _perform(self, steps: list[Step]) -> None:
        stack = steps[::-1]
        while stack:
            step = stack.pop()
            try:
                step.run()
            except Split as split:
                stack += step.parts(split)[::-1]
            else:
                self.schedule.append(step)

    def _untangle(self, members: Members) -> None:
        """Blocks that read each other: order their cells."""
        known, key = (
            self.formulas.levels,
            tuple((block, cells.tobytes()) for block, cells in members),
        )
        if (levels := known.get(key)) is None:
            graph = CellGraph(self.store, members)
            levels = np.split(graph.levels(), graph.firsts[1:-1])
            if len(known) < _MOST_REMEMBERED:
                known[key] = levels
        ordered = [
            (block, cells[level >= 0], level[level >= 0])
            for (block, cells), level in zip(members, levels)
            if level.max() >= 0
        ]
        try:
            if ordered:
                self._by_level(ordered)
        except Pending:
            pass  # an address known only from values leads to a later cell
        self._one_at_a_time([block for block, _ in members])

    def _by_level(self, ordered: list[tuple[Block, Ints, Ints]]) -> None:
        owners = np.repeat(np.arange(len(ordered)), [len(cells) for _, cells, _ in ordered])
        cells, levels = (np.concatenate([member[i] for member in ordered]) for i in (1, 2))
        order = np.lexsort((owners, levels))
        breaks = np.flatnonzero(np.diff(levels[order] * len(ordered) + owners[order])) + 1

        @cache
        def plain_steps() -> list[Step]:
            parts = np.split(order, breaks)
            return [Step(self.session, ordered[owners[p[0]]][0], cells[p]) for p in parts]

        if len(breaks) > 4 * len(ordered) and len(cells) < _CELLS_A_STEP * len(breaks):
            ranks = np.split(
                np.argsort(owners[order], kind="stable"), np.cumsum(np.bincount(owners))[:-1]
            )
            steps = [Step(self.session, m[0], cells[order[r]]) for m, r in zip(ordered, ranks)]
            recurrence = Recurrence(
                steps, ranks, levels[order], lambda: Planner(self.session)._perform(plain_steps())
            )
            try:
                recurrence.run()
            except Unguessable:
                pass
            else:
                self.schedule.append(recurrence)
                return
        self._perform(plain_steps())

    def _one_at_a_time(self, blocks: list[Block]) -> None:
        """Follow what each cell really reads. A branch not taken then makes no cycle."""
        formulas, ours = self.formulas, set(blocks)

        def step(slot: int) -> Step:
            block = formulas.blocks[formulas.owners[slot]]
            return Step(self.session, block, formulas.positions[slot : slot + 1])

        def attempt(slots: list[int], cyclic: bool) -> list[int]:
            if self.store.tags[slots[0]] != PENDING:
                return []
            ordered = self.store.reading_order(np.array(slots)).tolist()
            runnable = Cycle(list(map(step, ordered))) if cyclic else step(slots[0])
            try:
                runnable.run()
            except Pending as pending:
                if not ours.issuperset(formulas.blocks_of(pending.slots)):
                    raise
                return [int(step(slot).outputs.flat[0]) for slot in pending.slots.tolist()]
            self.schedule.append(runnable)
            return []

        waiting = np.concatenate([block.slots[self._pending(block)] for block in blocks])
        in_order(self.store.reading_order(waiting).tolist(), lambda _: (), attempt)
