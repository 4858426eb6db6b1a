"""The cells between some inputs and some outputs, recalculated many times."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.interruptions import Pending, Split
from sheetsolve.cells.values import BLANK, PENDING, UNCOMPUTABLE, Values, flushed
from sheetsolve.engine.at_once import AtOnce
from sheetsolve.engine.blocks import Block, Formulas
from sheetsolve.engine.order import CellGraph, in_order
from sheetsolve.engine.planner import Planner
from sheetsolve.engine.recurrence import Unguessable
from sheetsolve.engine.steps import Runnable, Session, Step
from sheetsolve.formula.depth import room_to_recurse
from sheetsolve.graph.nodes import Graph, Loop

# In nominal seconds, for one point.
_A_POINT, _A_STEP, _AN_OPERATION, _A_NODE, _A_LOOPED_NODE = 5e-5, 3e-5, 2e-5, 5e-9, 2e-7
_FEWEST_POINTS = 8  # that are worth a graph


@contextmanager
def calculating() -> Iterator[None]:
    """Overflow and the like become error values, so NumPy need not warn of them."""
    with room_to_recurse, np.errstate(all="ignore"):
        yield


def affected(
    formulas: Formulas, inputs: Ints, volatile: frozenset[str], strays: bool = True
) -> Ints:
    """The formula cells that may change with the inputs.

    Like Excel, it includes the `strays`: the cells that read what they do not name, as OFFSET does.
    """
    dirty = np.zeros(len(formulas.store), bool)
    dirty[inputs] = True

    def hit(block: Block) -> Bools:
        if (strays and block.strays) or not volatile.isdisjoint(block.calls):
            return np.ones(len(block), bool)
        if any(dirty[slots].any() for slots in block.reads):
            return block.reading(dirty.__getitem__)
        return np.zeros(len(block), bool)

    def mark(blocks: list[Block], cyclic: bool) -> list[Block]:
        hits = [hit(block) for block in blocks]
        if cyclic and (together := np.concatenate(hits)).any() and not together.all():
            graph = CellGraph(formulas.store, [(block, np.arange(len(block))) for block in blocks])
            hits = np.split(graph.downstream(together), graph.firsts[1:-1])
        for block, cells in zip(blocks, hits):
            dirty[block.outputs[cells]] = True
        return []

    in_order(formulas.blocks, lambda block: block.precedents, mark)
    dirty[inputs] = False
    return np.flatnonzero(dirty)


class Cone:
    """Every other cell must be up to date. Affected cells that no output needs are left pending."""

    def __init__(
        self,
        session: Session,
        inputs: Ints,
        outputs: Ints | None = None,
        volatile: frozenset[str] = frozenset(),
    ) -> None:
        self.session = session
        self.store = session.formulas.store
        self.inputs = inputs
        self.affected = self._reset = affected(session.formulas, inputs, volatile)
        self.outputs = self.affected if outputs is None else outputs
        self.schedule: list[Runnable] | None = None

    @property
    def steps(self) -> list[Step]:
        """What is recalculated, in order."""
        return [step for entry in self.schedule or () for step in entry.steps]

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Put back whatever is tried inside."""
        session, touched = self.session, np.append(self.inputs, self.affected)
        values = Values(self.store.numbers[touched], self.store.tags[touched])
        saved = session.seed, dict(session.gaps.reasons), dict(session.resized)
        try:
            yield
        finally:
            self.store.write(touched, values)
            session.seed, session.gaps.reasons, session.resized = saved

    def recalculate(self) -> None:
        """Bring the outputs up to date with the inputs in the store."""
        graph = self.session.graph
        mark = graph.mark() if graph else None
        self.session.gaps.forget(self._reset)
        with calculating():
            if self.schedule is not None and self._replay(self.schedule):
                return
            if graph and mark:
                graph.rewind(mark)
            self.store.tags[self._reset] = PENDING
            blocks = self.session.formulas.blocks_of(self.outputs)
            self.schedule = Planner(self.session).settle(blocks)

    def _replay(self, schedule: list[Runnable]) -> bool:
        self.store.tags[self._reset] = PENDING
        try:
            for step in schedule:
                step.run()
        except (Pending, Split, Unguessable):
            return False  # these values lead elsewhere than the ones it was planned for
        return not (self.store.tags[self.outputs] == PENDING).any()

    def evaluate(self, point: Floats) -> Values:
        """The outputs at a point. They may be errors, or UNCOMPUTABLE."""
        return self._at(Values(point))

    def _at(self, point: Values) -> Values:
        store, resized = self.store, self.session.resized
        store.write(self.inputs, Values(flushed(point.numbers), point.tags, point.nodes))
        resized.clear()
        self.recalculate()
        if resized:
            # The cells that a spill covers are fixed for as long as the cone is in use.
            return Values.error(UNCOMPUTABLE).reshape(1).broadcast(len(self.outputs))
        nodes = None if store.nodes is None else store.nodes[self.outputs]
        return Values(store.numbers[self.outputs], store.tags[self.outputs], nodes)

    def trace(self, point: Floats, first: bool = False) -> tuple[Values, Graph]:
        """The outputs with their nodes in a new graph.

        The `first` trace shows what the variables do not reach, and that is not done again.
        """
        return self.trace_values(Values(point), first, mixed=False)

    def at_once(self, points: Values) -> tuple[Values, Bools]:
        """The outputs at many points, with a row for each, and which of those are still to do.

        That is all of them if the graph is opaque, or if one after another would be quicker.
        """
        count, usable = points.shape[0], np.flatnonzero((points.kinds != BLANK).all(axis=1))
        if len(usable) >= _FEWEST_POINTS:
            outputs, graph = self.trace_values(points[usable[0]], False, bool(points.kinds.any()))
            if many := AtOnce.of(self.store, graph, outputs, count, self.effort(graph)):
                return many.at(points)
        return Values(np.zeros((count, len(self.outputs)))), np.ones(count, bool)

    def effort(self, graph: Graph) -> float:
        """Roughly the seconds that one point takes."""
        looped = sum(entry.stop - entry.first for entry in graph.entries if isinstance(entry, Loop))
        steps, operations = len(self.schedule or ()), sum(1 for _ in graph.operations())
        fixed = _A_POINT + _A_STEP * steps + _AN_OPERATION * operations
        return fixed + _A_NODE * graph.size + _A_LOOPED_NODE * looped

    def trace_values(self, point: Values, first: bool, mixed: bool) -> tuple[Values, Graph]:
        """As `trace`. The point is `mixed` if it may hold other things than numbers."""
        session, store = self.session, self.store
        graph = session.graph = Graph(point.numbers, len(store))
        if mixed:
            graph.mix(1)
        session.keep_constants = first
        nodes = store.nodes = graph.cells
        try:
            values = self._at(Values(point.numbers, point.tags, np.arange(1, graph.variables + 1)))
        finally:
            session.graph, session.keep_constants, store.nodes = None, False, None
        graph.complete &= UNCOMPUTABLE not in values.kinds
        if first and self.schedule is not None and UNCOMPUTABLE not in store.tags[self._reset]:
            self.schedule = [step for step in self.schedule if nodes[step.outputs].any()]
            live = store.tags == PENDING
            for step in self.schedule:
                live[step.outputs] = True
            self._reset = self._reset[live[self._reset]]
        return values, graph
