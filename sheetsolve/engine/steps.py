"""The units of a schedule. Running a schedule again recalculates its cells with no planning."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW, Area
from sheetsolve.cells.book import Iteration
from sheetsolve.cells.interruptions import Gap, Pending, Split
from sheetsolve.cells.values import (
    BLANK,
    NUM,
    NUMBER,
    PENDING,
    SPILL,
    UNCOMPUTABLE,
    Values,
    flushed,
)
from sheetsolve.engine.blocks import Arrays, Block, Formulas
from sheetsolve.engine.evaluator import Evaluator
from sheetsolve.engine.gaps import Gaps
from sheetsolve.functions.runner import padded
from sheetsolve.functions.site import influence, switched
from sheetsolve.graph.nodes import Form, Graph
from sheetsolve.limits import LARGEST_AREA

ALL = slice(None)
_LAST_DIGITS = 1e-14
_CLEARLY = 1.000001  # a change must be this many times another to differ by more than rounding
_NOISE = 1e-3  # of the workbook's Maximum Change


@dataclass
class Session:
    """What the steps of one calculator share."""

    formulas: Formulas
    gaps: Gaps
    fill_table: Callable[[Block], Values]
    seed: int
    graph: Graph | None = None
    keep_constants: bool = False
    resized: Arrays = field(default_factory=dict)  # spills whose results no longer fit
    check: Callable[[], None] | None = None  # may end a long calculation by raising
    # For each circle, what it last read and the values that it settled on.
    circles: dict[bytes, tuple[object, Values]] = field(default_factory=dict)

    @contextmanager
    def untraced(self) -> Iterator[None]:
        store = self.formulas.store
        saved = self.graph, store.nodes, self.keep_constants
        self.graph, store.nodes, self.keep_constants = None, None, False
        try:
            yield
        finally:
            self.graph, store.nodes, self.keep_constants = saved


def _any_variable(session: Session) -> Values:
    store = session.formulas.store
    return influence(Values(store.numbers, None, store.nodes))


class Runnable(Protocol):
    outputs: Ints

    @property
    def steps(self) -> list["Step"]: ...

    def run(self) -> None: ...


class Step:
    """Some cells of one block, none of which reads another."""

    def __init__(self, session: Session, block: Block, cells: Ints | slice = ALL) -> None:
        self.session = session
        self.block = block
        self.cells = cells
        self.outputs = block.outputs[cells]
        self.evaluator = Evaluator(session.formulas, block, cells)

    @property
    def steps(self) -> list["Step"]:
        return [self]

    def parts(self, split: Split) -> list["Step"]:
        cells = np.arange(len(self.block))[self.cells]
        return [Step(self.session, self.block, cells[part]) for part in split.parts(len(cells))]

    def evaluate(self) -> Values:
        """The cells' values, to broadcast over `outputs`."""
        session, evaluator, graph = self.session, self.evaluator, self.session.graph
        evaluator.graph, evaluator.seed = graph, session.seed
        if graph:
            mark, graph.slots = graph.mark(), self.outputs[:, 0, 0]
        try:
            with evaluator:
                values = self._table() if self.block.table else evaluator.result()
                if session.keep_constants:
                    evaluator.keep_constants()
                if self.block.spills:
                    values = self._spill(values)
        except (Pending, Split, Gap):
            if graph:
                graph.rewind(mark)
            raise
        tags = values.tags
        if tags is not None:
            # A formula that only points at an empty cell shows 0.
            tags = np.where(tags == BLANK, np.uint8(0), tags)
        values = Values(flushed(values.numbers), tags, values.nodes)
        return padded(values, *self.outputs.shape[1:])

    def run(self) -> None:
        try:
            self.session.formulas.store.write(self.outputs, self.evaluate())
        except Gap as gap:
            if self.session.graph:
                self.session.graph.complete = False
            self.session.gaps.give_up(self.block, self.cells, gap.reason)

    def _table(self) -> Values:
        with self.session.untraced():
            values = self.session.fill_table(self.block)
        # A trial may take a branch that the sheet does not, and so read any variable.
        return switched(values, _any_variable(self.session), form=Form.UNKNOWN)

    def _spill(self, values: Values) -> Values:
        """Ask for a new area where the result's size has changed."""
        _, height, width = values.shape
        if (height, width) == self.outputs.shape[1:]:
            return values
        if len(self.outputs) > 1:
            raise Split
        if height * width > LARGEST_AREA:
            raise Gap(f"spills into {height * width:,} cells, past the limit of {LARGEST_AREA:,}")
        formulas, sheet = self.session.formulas, self.block.sheet
        top, left = int(self.evaluator.rows[0]), int(self.evaluator.columns[0])
        area = Area(top, left, top + height - 1, left + width - 1)
        others = np.setdiff1d(formulas.store.index.within(sheet, *area), self.outputs)
        taken = (formulas.store.tags[others] != BLANK) | (formulas.owners[others] >= 0)
        book = formulas.store.book
        tables = (table.area for table in book.tables.values() if table.sheet == sheet)
        barred = height * width > 1 and any(map(area.meets, (*book.sheets[sheet].merged, *tables)))
        if taken.any() or barred or area.bottom > LAST_ROW or area.right > LAST_COLUMN:
            area = Area(top, left, top, left)
            values = switched(Values.error(SPILL), influence(values))
        array = formulas.arrays[sheet, top, left]
        if area != array.area:
            self.session.resized[sheet, top, left] = replace(array, area=area)
        return values


class Cycle:
    """Cells that truly depend on themselves, one step each, in reading order."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.session = steps[0].session
        self.outputs = np.concatenate([step.outputs.ravel() for step in steps])
        self._has_run = False

    def run(self) -> None:
        store, gaps = self.session.formulas.store, self.session.gaps
        iteration, replayed, self._has_run = store.book.iteration, self._has_run, True
        members = [(step.block, step.cells) for step in self.steps]
        try:
            if iteration and self._settle(iteration):
                if self.session.graph:
                    self._trace()
            elif replayed:
                # Other values may take other branches, so these cells may be a cycle no longer.
                raise Pending(self.outputs)
            elif iteration:
                gaps.give_up_iterating(members, iteration.count)
            else:
                gaps.give_up_cycle(members)
        except Pending:
            store.tags[self.outputs] = PENDING
            raise

    def _settle(self, iteration: Iteration) -> bool:
        """Whether the values converge. A circle whose inputs are as they last were is not run."""
        session, store = self.session, self.session.formulas.store
        if any(step.block.strays for step in self.steps):
            return self._iterate(iteration)
        named = [r[step.cells].covered() for step in self.steps for r in step.block.reaches]
        read = np.setdiff1d(np.concatenate(named), self.outputs)
        given = (
            session.seed,
            read.tobytes(),
            store.numbers[read].tobytes(),
            store.tags[read].tobytes(),
        )
        earlier, values = session.circles.get(name := self.outputs.tobytes(), (None, None))
        if values is not None and earlier == given:
            store.write(self.outputs, values)
            return True
        if not self._iterate(iteration):
            return False
        if UNCOMPUTABLE not in (tags := store.tags[self.outputs]):
            session.circles[name] = given, Values(store.numbers[self.outputs], tags)
        return True

    def _iterate(self, iteration: Iteration) -> bool:
        """Excel stops at the first small change. Going on until only rounding is left gives the
        value that its repeated recalculations settle on.
        """
        session, store = self.session, self.session.formulas.store
        store.write(self.outputs, session.gaps.cached(self.outputs))
        changes, largest, growing = [np.inf], 0.0, False
        with session.untraced():
            # A round after the last may show that the last had arrived.
            for done in range(1, iteration.count + 2):
                if session.check:
                    session.check()
                before, kinds = store.numbers[self.outputs], store.tags[self.outputs]
                for step in self.steps:
                    step.run()
                now, tags = store.numbers[self.outputs], store.tags[self.outputs]
                if growing and ((kinds == NUMBER) & (tags == NUM)).any():
                    return False  # it overflowed, and the error would pass for a steady value
                moves, steady = np.abs(now - before), (tags == kinds).all()
                changes.append(change := moves.max())
                growing, largest = done > 1 and change > _CLEARLY * largest, max(largest, change)
                stalled = change >= changes[-2] and (moves <= _LAST_DIGITS * np.abs(now)).all()
                if steady and (change == 0 or stalled):
                    return True
                if steady and done >= max(iteration.count, 2) and change < iteration.change:
                    # A counter with a small step changes little too, but its change never falls.
                    falling = _CLEARLY * change < max(changes[max(done // 2, 1) : -1])
                    if falling or (change < _NOISE * iteration.change and not growing):
                        return True
        return False

    def _trace(self) -> None:
        """The iteration has no exact slope; record only that it depends on what it reads."""
        store, evaluator = self.session.formulas.store, self.steps[0].evaluator
        assert store.nodes is not None
        evaluator.graph = self.session.graph
        with evaluator:
            reads = influence(*(r[step.cells] for step in self.steps for r in step.block.reaches))
            if any(step.block.strays for step in self.steps):
                reads = _any_variable(self.session)
            settled = Values(store.numbers[self.outputs].reshape(-1, 1, 1))
            nodes = switched(settled, reads, form=Form.UNKNOWN).nodes
        store.nodes[self.outputs] = 0 if nodes is None else nodes.ravel()
