"""Running the graph's passes, whose kernels need to know the workbook."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import Values
from sheetsolve.functions.calls import Elsewhere, interval_of
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Graph

if TYPE_CHECKING:
    from sheetsolve.graph.values import ManyPoints

# In nominal seconds: to plan a stage, to run it, and for each element at each point.
_TO_PLAN, _A_STAGE, _AN_ELEMENT = 6e-5, 1.5e-5, 4e-9
_CALL = 8  # times as much as a rule
_MOST_RANGED = 2000  # stages, which take a fifth of a second


def _fixed(stages: int, calls: int) -> float:
    """What a batch of points takes, however few they are."""
    return (5 + stages + _CALL * calls) * _A_STAGE


def to_prepare(graph: Graph) -> float:
    """Roughly the seconds that it takes to plan for many points, and to try a few batches."""
    from sheetsolve.graph.schedule import length

    stages, calls = length(graph)
    return stages * _TO_PLAN + 4 * _fixed(stages, calls)


@dataclass(frozen=True)
class AtOnce:
    """A cone's outputs at many points. It holds for as long as the cone does."""

    store: Store
    plan: "ManyPoints"

    @classmethod
    def of(
        cls,
        store: Store,
        graph: Graph,
        outputs: Values,
        count: int,
        singly: float,
        uses: int = 1,
        most_rows: int = 0,
    ) -> "AtOnce | None":
        """None if the graph is opaque, or so many points are quicker at `singly` seconds each.

        The cost of planning is spread over so many `uses`. With `most_rows`, a longer sum is only
        estimated, from that many of its items.
        """
        from sheetsolve.graph import schedule, values

        stages, calls = schedule.length(graph)
        if not graph.complete or stages * _TO_PLAN / uses + _fixed(stages, calls) > count * singly:
            return None
        try:
            found = cls(store, values.ManyPoints(graph, outputs, most_rows))
        except schedule.Opaque:
            return None
        return found if found.effort(count) < count * singly else None

    def effort(self, count: int) -> float:
        """Roughly the seconds that so many points take."""
        plan, batches = self.plan, -(-count // self.plan.width)
        fixed = _fixed(plan.stages, plan.calls)
        return batches * fixed + count * (plan.elements + _CALL * plan.called) * _AN_ELEMENT

    def at(self, points: Values) -> tuple[Values, Bools]:
        """Each has a row for each point. Also says which points must be calculated singly."""
        with Elsewhere(self.store), np.errstate(all="ignore"):
            return self.plan.at(points)


def ranges(
    store: Store, graph: Graph, values: Values, lower: Floats, upper: Floats, quick: bool = False
) -> Interval:
    """All that some of a graph's values can be, while its variables stay within their bounds.

    If it is to be `quick`, a long recurrence can be anything.
    """
    from sheetsolve.graph.ranges import Ranges
    from sheetsolve.graph.schedule import length

    if not graph.complete or (quick and length(graph)[0] > _MOST_RANGED):
        return Interval.anything().moved(lambda lane: np.full(values.shape, lane))
    with Elsewhere(store), np.errstate(all="ignore"):
        return Ranges(graph, lower, upper, interval_of).of(values)
