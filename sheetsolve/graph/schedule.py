"""The graph as a list of stages, each of which needs only those before it.

A recurrence is unrolled level by level. The passes that find values and ranges both follow this.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.runs import grouped
from sheetsolve.cells.values import Values
from sheetsolve.graph.nodes import Form, Graph, Loop, Operation, RecordedCall, Rule, nodes_of

# Ranges that grow from cell to cell cost rows times rows, so a long run of them is opaque.
_MOST_SIZES = 1000
_GOLDEN = 0.6180339887


@dataclass(frozen=True)
class Stage:
    """With a call or a rule, it computes some nodes. With neither, it copies its one input."""

    nodes: Ints
    inputs: list[Values]
    rule: Rule | None = None
    call: RecordedCall | None = None
    times: float = 1.0  # a sum of only some of the items is multiplied by this

    def __getitem__(self, rows: Ints) -> "Stage":
        """Some of the first axis."""
        inputs = [given[rows] if given.shape[0] > 1 else given for given in self.inputs]
        return Stage(self.nodes[rows], inputs, self.rule, self.call and self.call[rows], self.times)

    def flattened(self) -> "Stage":
        """With each element of a rule's result on the first axis."""
        if self.rule is None:
            return self
        if self.rule.reduces:
            inputs = [self.inputs[0].reshape(self.nodes.size, -1)]
        else:
            inputs = [
                given.reshape(1)
                if given.numbers.size == 1
                else given.broadcast(*self.nodes.shape).reshape(-1)
                for given in self.inputs
            ]
        return replace(self, nodes=self.nodes.ravel(), inputs=inputs)


def some_of(count: int, most: int) -> Ints:
    """About so many positions. They are uneven, or a wave would look like a slower one."""
    if count <= 1.5 * most:
        return np.arange(count)
    steps = np.arange(most)
    positions: Ints = ((steps + steps**2 * _GOLDEN % 1) * count / most).astype(np.int64)
    return positions


def _thinned(stage: Stage, needed: Bools, most: int) -> Stage:
    """Only what is needed of it, and of a long sum only some items."""
    stage = stage.flattened() if len(stage.nodes) == 1 else stage
    wanted = needed[stage.nodes].reshape(len(stage.nodes), -1).any(axis=1)
    stage = stage if wanted.all() else stage[np.flatnonzero(wanted)]
    rule, count = stage.rule, stage.inputs[0].shape[-1]
    if rule and rule.reduces and rule.form is Form.LINEAR and count > most:
        some = some_of(count, most)
        return replace(stage, inputs=[stage.inputs[0][..., some]], times=count / len(some))
    return stage


class Opaque(Exception):
    """Something that the outputs need can be computed only by the evaluator."""


def _of_call(call: RecordedCall, nodes: Ints) -> Iterator[Stage]:
    try:
        yield Stage(nodes, call.inputs(), call=call)
    except Split as split:
        if len(parts := split.parts(len(nodes))) > _MOST_SIZES:
            raise Gap(None) from None
        for cells in parts:
            yield from _of_call(call[cells], nodes[cells])


def _stages(operation: Operation) -> list[Stage] | None:
    """None if it is opaque."""
    if (call := operation.call) is None:
        stage = Stage(operation.nodes, list(operation.arguments), operation.rule)
        return [stage] if operation.holds else None
    try:
        return list(_of_call(call, operation.nodes))
    except Gap:
        return None


def _latest(ready: Ints, stage: Stage) -> Ints:
    """For each row of a stage, the last of its inputs to be ready."""
    latest: Ints = np.full(len(stage.nodes), -1)
    for given in stage.inputs:
        rows = ready[nodes_of(given)].reshape(given.shape[0], -1).max(axis=1, initial=-1)
        latest = np.maximum(latest, rows)
    return latest


def _unrolled(loop: Loop, stages: list[Stage], size: int) -> list[Stage] | None:
    """None if a cell reads one of its own level or above, as through OFFSET."""
    cells = Stage(loop.first + np.arange(len(loop.levels)), [loop.fed])
    ready = np.full(size, -1)  # the level of cells after which each node can be computed
    ready[cells.nodes] = loop.levels
    timed = [(cells, loop.levels)]
    for stage in map(Stage.flattened, stages):
        timed.append((stage, latest := _latest(ready, stage)))
        ready[stage.nodes.reshape(len(latest), -1)] = latest[:, None]
    if (ready[loop.fed_by] >= loop.levels).any():
        return None
    parts = []
    for position, (stage, levels) in enumerate(timed):
        for rows in grouped(levels):
            parts.append((int(levels[rows[0]]), position, stage[rows]))
    return [stage for _, _, stage in sorted(parts, key=lambda part: part[:2])]


def length(graph: Graph) -> tuple[int, int]:
    """Roughly how many stages there would be, and how many of those would be calls."""
    stages = calls = 0
    for entry in graph.entries:
        operations, times = [entry] if isinstance(entry, Operation) else entry.operations, 1
        if isinstance(entry, Loop):
            times = len(np.unique(entry.levels[entry.blocks == entry.blocks[-1]]))
        stages += times * sum(o.holds or o.call is not None for o in operations)
        calls += times * sum(o.call is not None for o in operations)
    return stages, calls


class Schedule:
    """For ranges, every node is wanted and an opaque one is left out. For values, it is fatal.

    With `most_rows`, longer sums are estimated from that many items, and the rest is not computed.
    """

    def __init__(self, graph: Graph, outputs: Ints | None = None, most_rows: int = 0) -> None:
        self._size, self._for_ranges, self._most_rows = graph.size, outputs is None, most_rows
        self._needed: Bools = np.full(graph.size, self._for_ranges)
        if outputs is not None:
            self._needed[outputs] = True
        backwards = [self._of_entry(entry) for entry in reversed(graph.entries)]
        self.stages = [stage for stages in reversed(backwards) for stage in stages]

    def _opaque(self) -> list[Stage]:
        if not self._for_ranges:
            raise Opaque
        return []

    def _of_entry(self, entry: Operation | Loop) -> list[Stage]:
        if isinstance(entry, Operation):
            return self._of_operation(entry)
        self._needed[entry.fed_by] = True
        backwards = [self._of_operation(operation) for operation in reversed(entry.operations)]
        stages = [stage for stages in reversed(backwards) for stage in stages]
        return _unrolled(entry, stages, self._size) or self._opaque()

    def _of_operation(self, operation: Operation) -> list[Stage]:
        # A call is run even if nothing reads its result, since the size of that may be read.
        always = operation.call and not self._most_rows
        if not (always or self._needed[operation.first : operation.stop].any()):
            return []
        if (stages := _stages(operation)) is None:
            return self._opaque()
        if self._most_rows:
            wanted = (stage for stage in stages if self._needed[stage.nodes].any())
            stages = [_thinned(stage, self._needed, self._most_rows) for stage in wanted]
        read = [nodes_of(given) for stage in stages for given in stage.inputs]
        if any(nodes.max(initial=0) >= operation.first for nodes in read):
            return self._opaque()  # its table holds a cell that was calculated later
        for nodes in read:
            self._needed[nodes] = True
        return stages
