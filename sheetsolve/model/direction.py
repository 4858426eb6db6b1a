"""Whether a total of errors, or a likelihood, is better when it is lower or when it is higher.

The sign of its value says nothing: a log-likelihood is positive where the densities are above 1.
"""

from functools import cached_property

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import NUMBER, Values
from sheetsolve.engine.cone import Cone
from sheetsolve.graph.misses import FEWEST_ROWS, drops_sign
from sheetsolve.graph.nodes import Form, Graph, Operation
from sheetsolve.graph.squares import Core
from sheetsolve.model.model import Goal
from sheetsolve.model.sheet_functions import Trace

_SIZES = 1.1 * 10.0 ** np.arange(-9, 9.1, 0.5)
_TRIALS = np.append(_SIZES, -_SIZES)  # the values that each coefficient takes
_ROUNDS = 3
_MOST_TRIED, _FEWEST_TRIED = 12, 2  # coefficients
_WORK = 0.5  # nominal seconds
_ROUNDING = 1e-7


def _nodes(operations: list[Operation]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(o.nodes.ravel() for o in operations)])


def _goal(effects: Floats, where_positive: Goal) -> Goal | None:
    if (effects > 0).any() == (effects < 0).any():
        return None
    other = Goal.MINIMIZE if where_positive is Goal.MAXIMIZE else Goal.MAXIMIZE
    return where_positive if (effects > 0).any() else other


class Total:
    """One that is no sum of squares. `live` are the operations behind it."""

    def __init__(self, trace: Trace, live: list[Operation]) -> None:
        self._trace, self._live = trace, live
        self._sizes = [o for o in live if drops_sign(o)]
        self._within = trace.structure.upstream(_nodes(self._sizes))
        # Those that are not merely part of an estimate whose miss is squared.
        self.logarithms = [
            o for o in live if o.rule.logarithm and not self._within[o.first : o.stop].all()
        ]

    @cached_property
    def _effects(self) -> Floats:
        return self._trace.slopes.backward(self._trace.nodes)

    @cached_property
    def curves(self) -> Ints:
        """The nodes of functions and powers, as against sums, products and choices."""
        curved = (Form.SMOOTH, Form.POWER, Form.UNKNOWN)
        return _nodes([o for o in self._live if o.rule.form in curved or o in self._sizes])

    def drops_signs(self, misses: Ints) -> bool:
        return bool(misses.size and self._sizes)

    def goal_of_sizes(self) -> Goal | None:
        """The total must move one way with every miss that has lost its sign."""
        rows = [o for o in self._sizes if o.stop - o.first >= FEWEST_ROWS] or self._sizes
        inner = self._trace.structure.upstream(
            np.concatenate(
                [a.nodes.ravel() for o in rows for a in o.arguments if a.nodes is not None]
            )
        )
        nodes = _nodes(rows)
        return _goal(self._effects[nodes[~inner[nodes]]], Goal.MINIMIZE)

    def goal_of_chances(self) -> Goal | None:
        """Where it adds up nothing but logarithms of probabilities, those are to be high."""
        core = Core.of(self._trace.structure, int(self._trace.nodes[0]), 1.0)
        rules = [bend.operation.rule for bend in core.bends]
        if core.has_linear_terms or not all(r.logarithm or r.chooses for r in rules):
            return None
        chances = [o.arguments[0].numbers for o in self.logarithms]
        if sum(c.size for c in chances) < FEWEST_ROWS or any((abs(c) > 1).any() for c in chances):
            return None
        return _goal(self._effects[_nodes(self.logarithms)], Goal.MAXIMIZE)

    def key(self) -> bytes:
        """The same for every multiple of a likelihood, such as its mean and -2 times it."""
        effects = np.abs(self._effects[self.curves])
        terms = self._trace.numbers[self.curves] * effects / (effects.max(initial=0) or 1.0)
        return np.sort(terms).astype(np.float32).tobytes()


def _along(cone: Cone, start: Floats, moved: int) -> Floats:
    """The total as one coefficient takes each of the trial values. Errors are NaN."""
    points = np.tile(start, (len(_TRIALS), 1))
    points[:, moved] = _TRIALS
    found, left = cone.at_once(Values(points))
    totals: Floats = np.where(found.kinds == NUMBER, found.numbers, np.nan)[:, 0]
    for i in np.flatnonzero(left).tolist():
        one = cone.evaluate(points[i])
        totals[i] = one.numbers[0] if one.kinds[0] == NUMBER else np.nan
    return totals


def _has_summit(totals: Floats) -> bool:
    known = totals[~np.isnan(totals)]
    return known.size > 2 and known.max() - max(known[0], known[-1]) > _ROUNDING * abs(known.max())


def _runs_away(totals: Floats) -> bool:
    """Whether it is still growing in proportion at the largest size, or the smallest."""
    return any(end > 3 * abs(before) > 0 for end, before in (totals[[-1, -3]], totals[[0, 2]]))


def _summits(cone: Cone, start: Floats, count: int, sign: float) -> int:
    """How many are met while climbing along each coefficient in turn; 0 if there is no end."""
    point, summits = start.copy(), 0
    for _ in range(_ROUNDS):
        for moved in range(count):
            totals = sign * _along(cone, point, moved)
            if any(map(_runs_away, np.split(totals, 2))):
                return 0
            summits += sum(map(_has_summit, np.split(totals, 2)))
            # A variance that turned negative would pin the others against error values.
            totals[_TRIALS * point[moved] < 0] = np.nan
            if not np.isnan(totals).all():
                point[moved] = _TRIALS[np.nanargmax(totals)]
        if summits:
            break
    return summits


def goal_by_trial(cone: Cone, graph: Graph) -> Goal | None:
    """A likelihood has a summit along its coefficients, and falls away without limit.

    None if the formulas give neither that nor its negative.
    """
    affordable = int(_WORK / (len(_TRIALS) * cone.effort(graph)))
    count = min(graph.variables, _MOST_TRIED, max(affordable, _FEWEST_TRIED))
    high, low = (_summits(cone, graph.point, count, sign) for sign in (1.0, -1.0))
    return Goal.MAXIMIZE if high > 2 * low else Goal.MINIMIZE if low > 2 * high else None
