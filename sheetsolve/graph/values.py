"""The outputs at many points at once. Every array gains a last axis, which runs over the points."""

from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.values import BLANK, NUMBER, Values, concatenate, flushed
from sheetsolve.graph.nodes import Graph, Loop, Rule, nodes_of
from sheetsolve.graph.schedule import Schedule, Stage

# A stage's fixed cost is lost among so many elements, and all the nodes' may take this many.
_ELEMENTS_A_STAGE, _MOST_ELEMENTS = 20_000, 12_000_000
# NumPy adds fewer numbers than this in turn, and more in an order that depends on their layout.
_ADDED_IN_TURN = 8


class _Kept:
    """Where some nodes are kept: a slice if they are in a run, which spares a copy."""

    def __init__(self, nodes: Ints) -> None:
        self.shape, flat = nodes.shape, nodes.ravel()
        self.rows: Ints | slice = flat
        if flat.size and flat[0] > 0 and (flat.size == 1 or (np.diff(flat) == 1).all()):
            self.rows = slice(int(flat[0]), int(flat[-1]) + 1)


class _Input:
    def __init__(self, given: Values) -> None:
        nodes = nodes_of(given)
        self.given = given.bare[..., None]
        self.place = _Kept(nodes) if nodes.any() else None
        self.constants = None if nodes.all() else nodes == 0


class _Batch:
    """Every node's values at some points."""

    def __init__(self, size: int, count: int) -> None:
        self.count = count
        self._numbers, self._tags = np.empty((size, count)), np.empty((size, count), np.uint8)
        self._tagged = np.zeros(size, bool)  # the other rows of the tags are never written

    def read(self, source: _Input) -> Values:
        given, place, constants = source.given, source.place, source.constants
        if place is None:
            return given
        shape = (*place.shape, self.count)
        numbers, tags = self._numbers[place.rows].reshape(shape), None
        if (tagged := self._tagged[place.rows]).any():
            tags = (self._tags[place.rows] * tagged[:, None]).reshape(shape)
        if constants is not None:
            numbers[constants] = given.numbers[constants]
            if given.tags is not None and given.tags[constants].any():
                tags = np.zeros(shape, np.uint8) if tags is None else tags
                tags[constants] = given.tags[constants]
        return Values(numbers, tags)

    def write(self, place: _Kept, values: Values) -> None:
        values = values.broadcast(*place.shape, self.count).reshape(-1, self.count)
        self._numbers[place.rows] = values.numbers
        self._tagged[place.rows] = tagged = values.tags is not None and values.tags.any()
        if tagged:
            self._tags[place.rows] = values.kinds


def _applied(rule: Rule, inputs: list[Values]) -> Values:
    if not rule.reduces:
        return rule.values(*inputs)
    items = inputs[0].moved(lambda lane: lane.swapaxes(-1, -2))
    return rule.values(
        items if items.shape[-1] < _ADDED_IN_TURN else items.moved(np.ascontiguousarray)
    )


class _Task:
    def __init__(self, stage: Stage, in_cells: Bools) -> None:
        self.stage, self.place = stage, _Kept(stage.nodes)
        self.inputs = list(map(_Input, stage.inputs))
        self.in_cells = in_cells[stage.nodes][..., None] if in_cells[stage.nodes].any() else None

    def run(self, batch: _Batch, failed: Bools) -> None:
        stage, inputs = self.stage, list(map(batch.read, self.inputs))
        if stage.call:
            result, missed = stage.call.values(inputs, (*self.place.shape, batch.count))
            failed |= missed
        else:
            result = _applied(stage.rule, inputs) if stage.rule else inputs[0]
        if stage.times != 1:
            result = Values(result.numbers * stage.times, result.tags)
        if self.in_cells is not None:
            result = result.broadcast(*self.place.shape, batch.count)
            tags = result.tags
            if tags is not None:
                # A formula that only points at an empty cell shows 0.
                tags = np.where(self.in_cells & (tags == BLANK), np.uint8(NUMBER), tags)
            result = Values(flushed(result.numbers), tags)
        batch.write(self.place, result)


def _width(stage: Stage) -> int:
    """The elements of its largest array, for one point. A call's cells share no input."""
    cells = len(stage.nodes)
    sizes = (
        given.numbers[0].size * cells if stage.call else given.numbers.size
        for given in stage.inputs
    )
    return int(max([stage.nodes.size, *sizes]))


def _renumbered(values: Values, places: Ints) -> Values:
    return Values(values.numbers, values.tags, places[nodes_of(values)])


def _places(graph: Graph, stages: list[Stage]) -> tuple[Ints, Ints]:
    """The nodes that are computed, in that order, and each node's place among them."""
    kept = np.concatenate([np.arange(graph.variables + 1), *(s.nodes.ravel() for s in stages)])
    places = np.zeros(graph.size, np.int64)
    places[kept] = np.arange(len(kept))
    return kept, places


class ManyPoints:
    """Raises `Opaque` if the graph alone cannot give the outputs. See Schedule for `most_rows`."""

    def __init__(self, graph: Graph, outputs: Values, most_rows: int = 0) -> None:
        stages = Schedule(graph, nodes_of(outputs), most_rows).stages
        in_cells = np.zeros(graph.size, bool)
        in_cells[graph.cells] = True
        for loop in (entry for entry in graph.entries if isinstance(entry, Loop)):
            in_cells[loop.fed_by] = True
        if most_rows:
            kept, places = _places(graph, stages)
            in_cells, outputs = in_cells[kept], _renumbered(outputs, places)
            stages = [
                replace(s, nodes=places[s.nodes], inputs=[_renumbered(i, places) for i in s.inputs])
                for s in stages
            ]
        self._tasks = [_Task(stage, in_cells) for stage in stages]
        self._size, self._outputs = len(in_cells), _Input(outputs)
        self._variables = _Kept(np.arange(1, graph.variables + 1))
        widths = list(map(_width, stages))
        self.stages, self.calls = len(stages), sum(stage.call is not None for stage in stages)
        # That are worked on for each point, and that are so in calls.
        self.elements = graph.variables + sum(widths)
        self.called = sum(width for stage, width in zip(stages, widths) if stage.call)
        most = _MOST_ELEMENTS // max([self._size, *widths])
        self.width = max(min(_ELEMENTS_A_STAGE * (self.stages + 1) // self.elements, most), 1)

    def at(self, points: Values) -> tuple[Values, Bools]:
        """Each has a row for each point. Also says which points the evaluator must do instead."""
        count = points.shape[0]
        batch = _Batch(self._size, min(self.width, count))
        failed, results = (points.kinds == BLANK).any(axis=1), []
        for start in range(0, count, self.width):
            some = points[start : start + self.width]
            if some.shape[0] != batch.count:
                batch = _Batch(self._size, some.shape[0])
            batch.write(
                self._variables, Values(flushed(some.numbers), some.tags).moved(np.transpose)
            )
            for task in self._tasks:
                task.run(batch, failed[start : start + self.width])
            outputs = batch.read(self._outputs).broadcast(self._outputs.given.shape[0], batch.count)
            results.append(outputs.moved(lambda lane: lane.T.copy()))
        return concatenate(results), failed
