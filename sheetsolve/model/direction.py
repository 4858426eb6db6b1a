"""Whether a total of errors, or a likelihood, is better when it is lower or when it is higher.

The sign of its value says nothing: a log-likelihood is positive where the densities are above 1.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.engine.cone import Cone
from sheetsolve.graph.misses import FEWEST_ROWS, drops_sign
from sheetsolve.graph.nodes import Form, Operation
from sheetsolve.graph.squares import Core
from sheetsolve.model.model import Goal
from sheetsolve.model.sheet_functions import Trace
from sheetsolve.model.surroundings import Surroundings

_SIZES = 1.1 * 10.0 ** np.arange(-9, 9.1, 0.5)
_TRIALS = np.append(_SIZES, -_SIZES)  # the values that each coefficient takes
_ROUNDS = 3
_MOST_TRIED, _FEWEST_TRIED = 12, 2  # coefficients
_WORK = 0.5  # nominal seconds
_ROUNDING = 1e-7
_MOST_SIZES = 20  # operations that drop a sign
_DISTRIBUTION = r"DIST|GAMMALN|POISSON|WEIBULL|FACT"
_LIKELIHOOD = r"(?i)likelihood|log.?l(ik|oss|\b)|\b(-?2|n)?ll\b|\bln ?l\b|deviance|entropy"


def _nodes(operations: list[Operation]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *(o.nodes.ravel() for o in operations)])


def _goal(effects: Floats, where_positive: Goal) -> Goal | None:
    if (effects > 0).any() == (effects < 0).any():
        return None
    other = Goal.MINIMIZE if where_positive is Goal.MAXIMIZE else Goal.MAXIMIZE
    return where_positive if (effects > 0).any() else other


class Reading(NamedTuple):
    errors: Ints  # nodes; a constant that reaches none of them is no coefficient
    goal: Goal | None
    key: bytes = b""  # equal for all the multiples of one likelihood


class Total:
    """One that is no sum of squares, traced from some constants. `live` lie behind it."""

    def __init__(
        self,
        calculator: Calculator,
        constants: Ints,
        slot: int,
        trace: Trace,
        live: list[Operation],
    ) -> None:
        self._calculator, self._constants, self._slot, self._trace = (
            calculator,
            constants,
            slot,
            trace,
        )
        self._live, self._upstream = live, trace.structure.upstream
        self._sizes = [o for o in live if drops_sign(o)]
        self._within = self._upstream(_nodes(self._sizes))
        # Those that are not merely part of an estimate whose miss is squared.
        self._logarithms = [
            o for o in live if o.rule.logarithm and not self._within[o.first : o.stop].all()
        ]
        # Functions and powers, as against sums, products and choices.
        curved = (Form.SMOOTH, Form.POWER, Form.UNKNOWN)
        self._curves = _nodes([o for o in live if o.rule.form in curved or o in self._sizes])

    def reading(self, misses: Ints, blocks: Iterable[Block]) -> Reading | None:
        """None if it is neither a total of errors nor a likelihood."""
        if self._logarithms and (goal := self._goal_of_chances()):
            return self._likelihood(goal)
        named, inside = self._is_called_a_likelihood(blocks), self._reaching(self._curves)
        if (misses := misses[self._within[misses]]).size:
            goal, scales = self._goal_of_sizes(misses), inside & ~self._reaching(misses)
            # A likelihood has a best spread, but a robust loss only gains by widening its scale.
            tried = self._goal_by_trial(scales) if scales.any() else None
            if tried and goal in (None, tried):
                return self._likelihood(tried)
            if not self._logarithms or (goal and not named):
                return Reading(misses, goal)
        if not self._logarithms and (goal := self._goal_of_counts()):
            return self._likelihood(goal)
        if not (self._logarithms or (named and self._curves.size)):
            return None
        # With weights that are inputs, a sum of logarithms may as well be a profit.
        goal = self._goal_by_trial(inside) if named or inside.all() else None
        return self._likelihood(goal) if goal or named else None

    def _reaching(self, nodes: Ints) -> Bools:
        """Which of the constants do."""
        return self._upstream(nodes, choices=False)[1 : len(self._constants) + 1]

    def _is_called_a_likelihood(self, blocks: Iterable[Block]) -> bool:
        """By its label, or by the functions of a distribution."""
        calls = {call for block in blocks for call in block.calls}
        if calls & {"LN", "LOG", "LOG10"} and re.search(_DISTRIBUTION, " ".join(calls)):
            return True
        return bool(
            re.search(_LIKELIHOOD, Surroundings.of(self._calculator.store, self._slot).name)
        )

    @cached_property
    def _effects(self) -> Floats:
        return self._trace.slopes.backward(self._trace.nodes)

    def _goal_of_sizes(self, misses: Ints) -> Goal | None:
        """The total must move one way with every miss that has lost its sign."""
        behind = {o: self._upstream(_nodes([o])) for o in self._sizes[-_MOST_SIZES:]}
        sizes = [o for o, nodes in behind.items() if nodes[misses].any()]
        # A peak's estimate has a square of its own, within that of the miss.
        outer = [o for o in sizes if not any(behind[p][o.first] for p in sizes if p is not o)]
        return _goal(self._effects[_nodes(outer)], Goal.MINIMIZE)

    def _goal_of_chances(self) -> Goal | None:
        """Where it adds up nothing but logarithms of probabilities, those are to be high."""
        core = Core.of(self._trace.structure, int(self._trace.nodes[0]), 1.0)
        rules = [bend.operation.rule for bend in core.bends]
        if core.has_linear_terms or not all(r.logarithm or r.chooses for r in rules):
            return None
        chances = [o.arguments[0].numbers for o in self._logarithms]
        if sum(c.size for c in chances) < FEWEST_ROWS or any((abs(c) > 1).any() for c in chances):
            return None
        return _goal(self._effects[_nodes(self._logarithms)], Goal.MAXIMIZE)

    def _goal_of_counts(self) -> Goal | None:
        """Poisson's likelihood has no logarithm when it is written as count*z-EXP(z)."""
        products = [o.arguments for o in self._live if o.rule.form is Form.PRODUCT]
        factors = [
            z.numbers
            for counts, z in (*products, *(pair[::-1] for pair in products))
            if counts.nodes is None and np.ptp(counts.numbers) > 0
            if np.array_equal(counts.numbers, np.abs(counts.numbers.round()))
        ]
        means = [
            o
            for o in self._live
            if o.rule.form is Form.SMOOTH and o.stop - o.first >= FEWEST_ROWS
            if any(np.array_equal(z.ravel(), o.arguments[0].numbers.ravel()) for z in factors)
            if np.allclose(np.exp(o.arguments[0].numbers), o.result.numbers)
        ]
        return _goal(self._effects[_nodes(means)], Goal.MINIMIZE)

    def _goal_by_trial(self, moved: Bools) -> Goal | None:
        """A likelihood has a summit along its coefficients, and falls away without limit."""
        graph = self._trace.graph
        with self._calculator.trying(self._constants, np.array([self._slot])) as cone:
            affordable = int(_WORK / (len(_TRIALS) * cone.effort(graph)))
            some = np.flatnonzero(moved)[: min(_MOST_TRIED, max(affordable, _FEWEST_TRIED))]
            high, low = (_summits(cone, self._trace, some, sign) for sign in (1.0, -1.0))
        return Goal.MAXIMIZE if high > 2 * low else Goal.MINIMIZE if low > 2 * high else None

    def _likelihood(self, goal: Goal | None) -> Reading:
        effects = np.abs(self._effects[self._curves])
        terms = self._trace.numbers[self._curves] * effects / (effects.max(initial=0) or 1.0)
        return Reading(self._curves, goal, np.sort(terms).astype(np.float32).tobytes())


def _along(cone: Cone, first: Trace, start: Floats, moved: int) -> Floats:
    """The total as one coefficient takes each of the trial values. Errors and lost rows are NaN."""
    points = np.tile(start, (len(_TRIALS), 1))
    points[:, moved] = _TRIALS
    found, left = cone.at_once(Values(points))
    totals: Floats = found.numbers_or_nan()[:, 0]
    for i in np.flatnonzero(left).tolist():
        one = cone.evaluate(points[i])
        totals[i] = one.numbers_or_nan()[0]
    if first.may_lose_rows:
        totals[[Trace(*cone.trace(point), first).has_other_rows for point in points]] = np.nan
    return totals


def _has_summit(totals: Floats) -> bool:
    known = totals[~np.isnan(totals)]
    return known.size > 2 and known.max() - max(known[0], known[-1]) > _ROUNDING * abs(known.max())


def _runs_away(totals: Floats) -> bool:
    """Whether it is still growing in proportion at the largest size, or the smallest."""
    return any(end > 3 * abs(before) > 0 for end, before in (totals[[-1, -3]], totals[[0, 2]]))


def _summits(cone: Cone, first: Trace, coefficients: Ints, sign: float) -> int:
    """How many are met while climbing along each coefficient in turn; 0 if there is no end."""
    point, summits = first.graph.point.copy(), 0
    for _ in range(_ROUNDS):
        for moved in coefficients.tolist():
            totals = sign * _along(cone, first, point, moved)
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
