"""A workbook's values, kept up to date as its inputs change."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.book import Book
from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import BLANK, EMPTY, FIRST_ERROR, PENDING, Values, flushed
from sheetsolve.engine import data_tables
from sheetsolve.engine.blocks import Block, Formulas, typed_block
from sheetsolve.engine.cone import Cone, affected, calculating
from sheetsolve.engine.evaluator import Evaluator
from sheetsolve.engine.gaps import Gaps
from sheetsolve.engine.planner import Planner
from sheetsolve.engine.steps import ALL, Session
from sheetsolve.errors import SheetsolveError
from sheetsolve.formula.syntax import Call, Name, Node, walk
from sheetsolve.functions.runner import sound
from sheetsolve.functions.site import Operand
from sheetsolve.limits import LARGEST_AREA, MOST_CELLS

_MOST_RESPILLS = 50


class Calculator:
    """No cached value is trusted: every formula starts out pending.

    Without `by_shape`, a block holds only true copies of one formula.
    """

    def __init__(self, book: Book, seed: int = 0, by_shape: bool = True) -> None:
        self.book = book
        self.store = Store(book)
        self.formulas = Formulas(self.store, by_shape)
        self.gaps = Gaps(self.formulas)
        self.session = Session(self.formulas, self.gaps, self._fill_table, seed)
        self._changed: set[int] = set()
        self._cone_for = lru_cache(8)(self._cone)
        self._linked = True
        self._restart()

    def _fill_table(self, block: Block) -> Values:
        return data_tables.fill(self.session, block)

    def _cone(self, inputs: frozenset[int]) -> Cone:
        return Cone(self.session, np.array(list(inputs)))

    def _forget_values(self) -> None:
        self.store.tags[self.formulas.owners >= 0] = PENDING
        self.gaps.reasons.clear()
        self.session.circles.clear()
        self._fresh = True

    def _restart(self) -> None:
        self._forget_values()
        self._cone_for.cache_clear()

    def occupy(self, keys: Ints) -> Ints:
        """The slots of some cells, which need not have had any."""
        size = len(self.store)
        slots = self.store.occupy(keys)
        self.formulas.make_room()
        self._linked &= len(self.store) == size
        return slots

    def _link(self) -> None:
        if not self._linked:
            self.formulas.link()
            self._cone_for.cache_clear()
            self._linked = True

    def set(self, slots: Ints, values: Values) -> None:
        """Change cells that hold no formula. The work is done by the next `calculate`."""
        filling = ((self.store.tags[slots] == BLANK) != (values.kinds == BLANK)).any()
        if filling and any(block.spills for block in self.formulas.blocks):
            self._restart()  # it may block a spill, or free one
        self.store.write(slots, Values(flushed(values.numbers), values.tags))
        self.gaps.edited = True
        self._changed.update(slots.tolist())

    def enter(self, slot: int, text: str) -> None:
        """Put a formula in an empty cell."""
        sheet, row, column = map(int, self.store.places(slot))
        self.enter_block(typed_block(text, sheet, row, column, np.full((1, 1, 1), slot), False))

    def enter_block(self, block: Block) -> None:
        self.formulas.enter(block)
        self._linked = False
        self._restart()

    def aside(self, content: Values | str, sheet: int, shape: tuple[int, ...] = (1, 1)) -> Ints:
        """Cells off the sheet, for a constant or for an array formula as if typed in A1."""
        slots = self.store.set_aside(sheet, math.prod(shape))
        self.formulas.make_room()
        if isinstance(content, str):
            self.enter_block(typed_block(content, sheet, 1, 1, slots.reshape(1, *shape), True))
        else:
            self.store.write(slots, content)
        return slots

    def meaning(self, root: Node, sheet: int) -> Operand:
        """What a reference or a formula gives, as an array formula in A1."""
        corner = np.ones(1, np.int64)
        block = Block(sheet, None, root, corner, corner, np.zeros((1, 1, 1), np.int64), True)
        if any(isinstance(node, Call | Name) for node in walk(root)):
            self.calculate()
        with calculating(), Evaluator(self.formulas, block, ALL) as evaluator:
            try:
                found = evaluator.operand(root, evaluator.top, True)
            except (Gap, RecursionError) as gap:
                reason = getattr(gap, "reason", None) or "reads a cell that cannot be computed"
                raise SheetsolveError(
                    f"the formula given {reason}. Write it another way."
                ) from None
        return sound(found) if isinstance(found, Reference) else found

    def calculate(self, afresh: bool = False) -> None:
        if afresh:
            self._forget_values()
        if self._changed or self._fresh:
            self._link()
        if self._changed and not self._fresh:
            self._cone_for(frozenset(self._changed)).recalculate()
        self._changed.clear()
        for _ in range(_MOST_RESPILLS):
            if self._fresh:
                with calculating():
                    Planner(self.session).settle(self.formulas.blocks)
            self._fresh = False
            if not self.session.resized:
                return
            self._respill()
        raise SheetsolveError("the spilled ranges never settle on a size. Fix their sizes.")

    def _respill(self) -> None:
        resized = self.session.resized
        growth = sum(array.area.height * array.area.width for array in resized.values())
        if growth > LARGEST_AREA or len(self.store) + growth > MOST_CELLS:
            raise SheetsolveError(
                f"its formulas spill into more than the limit of {LARGEST_AREA:,} new cells. Make "
                "them smaller."
            )
        for (sheet, *_), array in resized.items():
            old = self.formulas.arrays[sheet, array.area.top, array.area.left].area
            self.store.write(self.store.index.within(sheet, *old), EMPTY.reshape(1))
        # Two spills may have asked for the same cells; the later one must then ask again.
        granted: list[tuple[int, Area]] = []
        for place, array in resized.items():
            if not any(sheet == place[0] and area.meets(array.area) for sheet, area in granted):
                granted.append((place[0], array.area))
                self.formulas.arrays[place] = array
        resized.clear()
        self.formulas.place_arrays()
        self._restart()

    def affected(
        self, inputs: Ints, volatile: frozenset[str] = frozenset(), strays: bool = True
    ) -> Ints:
        self.calculate()
        self._link()
        return affected(self.formulas, inputs, volatile, strays)

    @contextmanager
    def trying(self, inputs: Ints, outputs: Ints) -> Iterator[Cone]:
        """For trying many points. Afterwards every cell is as it was."""
        self.calculate()
        self._link()
        cone = Cone(self.session, inputs, outputs)
        self.gaps.trust_cache = False
        try:
            with cone.undone():
                yield cone
        finally:
            self.gaps.trust_cache = True

    def origin(self, slot: int) -> int:
        """The cell where the error or the gap in a cell starts."""
        tags, seen = self.store.tags, {slot}
        while tags[slot] >= FIRST_ERROR and slot not in self.gaps.reasons:
            named = self.formulas.named_by(slot)
            earlier = [s for s in named[tags[named] == tags[slot]].tolist()[:9] if s not in seen]
            if not earlier:
                break
            seen.add(slot := earlier[0])
        return slot
