"""For each node, all that it can be while the variables stay within their bounds."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form, Graph, nodes_of
from sheetsolve.graph.schedule import Schedule, Stage


class Ranges:
    """An opaque node can be anything. `constant` gives the interval of values that do not vary."""

    def __init__(
        self, graph: Graph, lower: Floats, upper: Floats, constant: Callable[[Values], Interval]
    ) -> None:
        self._constant = constant
        self._nodes = Interval.anything().moved(lambda lane: np.full(graph.size, lane))
        self._write(np.arange(1, graph.variables + 1), Interval.between(lower, upper))
        for stage in Schedule(graph).stages:
            self._write(stage.nodes, self._of_stage(stage))

    def of(self, values: Values) -> Interval:
        nodes = nodes_of(values)
        return self._nodes.moved(lambda lane: lane[nodes]).unless(
            nodes == 0, self._constant(values)
        )

    def _write(self, nodes: Ints, found: Interval) -> None:
        for lane, content in zip(self._nodes.lanes, found.lanes):
            lane[nodes] = content

    def _of_stage(self, stage: Stage) -> Interval:
        inputs, rule = list(map(self.of, stage.inputs)), stage.rule
        if stage.call:
            return stage.call.bounds(inputs)
        if rule is None:
            return inputs[0]
        found = rule.bounds(*inputs)
        if rule.form is Form.PRODUCT:
            left, right = map(nodes_of, stage.inputs)
            square = Interval.between(np.maximum(found.low, 0.0), found.high, found.error)
            return found.unless((left == right) & (left > 0), square)
        return found
