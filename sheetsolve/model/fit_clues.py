"""What a fit's formulas show of where its best coefficients lie, and quick ways to try many."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.engine.at_once import AtOnce, to_prepare
from sheetsolve.graph.nodes import Form
from sheetsolve.graph.schedule import some_of
from sheetsolve.graph.squares import Squares, observations
from sheetsolve.graph.structure import Structure
from sheetsolve.model.data_scales import scales_of
from sheetsolve.model.sheet_functions import SheetFunctions, Trace
from sheetsolve.solvers.problem import Bulk
from sheetsolve.solvers.scales import Scales

_SAMPLE, _USES = 300, 4  # a search tries at least so many points, so many times
_TO_TRACE = 2  # times as much as to evaluate
_SLOW = 1.5  # nominal seconds to prepare for many points. Past that they are tried singly.
_AS_THE_MEAN = 1e-4  # of the squares about the mean: a fit that explains less is no better
_OTHER_POINTS = 40
_NO_EFFECT = 1e-7  # of the residuals' length, or of the strongest way of moving


class FitClues:
    def __init__(
        self, functions: SheetFunctions, first: Trace, squares: Squares | None, free: Bools
    ) -> None:
        self._functions, self._first, self._squares, self._free = functions, first, squares, free

    def _miss_nodes(self, trace: Trace) -> tuple[Ints, Floats]:
        """With the roots of their weights."""
        if self._squares and (squares := self._functions.squares(trace)):
            return squares.residuals, np.sqrt(squares.weights)
        return trace.rows.misses, np.ones(len(trace.rows.misses))

    @cached_property
    def scales(self) -> Scales:
        return scales_of(self._first.graph, self._first.graph.point)

    @cached_property
    def linear(self) -> Bools:
        """Coefficients that the misses are linear in, all together."""
        graph, nodes = self._first.graph, self._miss_nodes(self._first)[0]
        linear = np.zeros(graph.variables, bool)
        for i in np.flatnonzero(self._free).tolist():
            linear[i] = True
            linear[i] = Structure(graph, held=~linear).form(nodes) <= Form.LINEAR
        return linear

    @cached_property
    def to_prepare(self) -> float:
        return to_prepare(self._first.graph)

    def _bulk(
        self, nodes: Ints, most: int, singly: Callable[[Floats], Floats | None]
    ) -> tuple[Callable[[Floats], Floats], Callable[[int], float]]:
        functions, first = self._functions, self._first
        effort, outputs = _TO_TRACE * functions.effort, Values(first.numbers[nodes], None, nodes)
        many = None
        if self.to_prepare < _SLOW:
            store = functions.cone.store
            many = AtOnce.of(store, first.graph, outputs, _SAMPLE, effort, _USES, most)

        def at(points: Floats) -> Floats:
            found, left = np.full((len(points), len(nodes)), np.nan), np.ones(len(points), bool)
            if many:
                values, left = many.at(Values(points))
                found = values.numbers_or_nan()
            for i in np.flatnonzero(left & np.isfinite(points).all(axis=1)).tolist():
                if functions.check:
                    functions.check()
                one = singly(points[i])
                found[i] = np.nan if one is None else one
            return found

        return at, many.effort if many else lambda count: count * effort

    def misses(self, most: int) -> Bulk | None:
        nodes, roots = self._miss_nodes(self._first)
        if len(nodes) <= self._free.sum():
            return None
        some = some_of(len(nodes), most)

        def singly(x: Floats) -> Floats | None:
            return None if (misses := self._misses_at(x)) is None else misses[some]

        at, effort = self._bulk(nodes[some], most, singly)
        return Bulk(
            lambda points: at(points) * roots[some], effort, len(some), len(some) < len(nodes)
        )

    def total(self, most: int) -> Bulk:
        first, functions = self._first, self._functions
        rows = max(first.rows.logarithms, first.rows.misses, key=len)
        # A guard would hide these rows' error values from the total.
        watched = rows[some_of(len(rows), most)] if first.may_lose_rows else rows[:0]

        def singly(x: Floats) -> Floats | None:
            if (point := functions.evaluate(x)) is None:
                return None
            total = functions.layout.sign * (point.objective + functions.constant)
            return np.append(total, np.zeros(len(watched)))

        at, effort = self._bulk(np.append(first.nodes[0], watched), most, singly)

        def totals(points: Floats) -> Floats:
            found = at(points)
            failed = np.isnan(found).any(axis=1, keepdims=True)
            return np.where(failed, np.nan, functions.layout.sign * found[:, :1])

        smooth = first.structure.forms[first.nodes[0]] <= Form.SMOOTH
        thinned = len(some_of(len(rows), most)) < len(rows)
        return Bulk(totals, effort, 1, thinned, bool(smooth and not self._squares))

    def losses(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        trace = self._functions.trace(x)
        nodes = trace.rows.misses
        pulls = trace.slopes.backward(int(trace.nodes[0]), self._functions.layout.sign)[nodes]
        return trace.numbers[nodes], trace.slopes.jacobian(nodes), pulls

    def _explains_nothing(self, misses: Floats) -> bool:
        """Whether they are no smaller than the mean's, or all alike as from estimates of 0."""
        roots = self._miss_nodes(self._first)[1]
        observed, signs = self._observations
        if not (signs.all() and np.ptp(observed) > 0):
            return bool(np.ptp(misses) <= _NO_EFFECT * abs(misses[0]) > 0)
        weights = roots**2
        spread = weights @ (observed - weights @ observed / weights.sum()) ** 2
        return not weights @ misses**2 < (1 - _AS_THE_MEAN) * spread

    @cached_property
    def _observations(self) -> list[Floats]:
        nodes = self._miss_nodes(self._first)[0]
        return [lane[nodes] for lane in observations(self._first.structure)]

    def _idle(self, x: Floats) -> tuple[Bools, int]:
        """The coefficients with no effect of their own, and how many ways of moving have one."""
        trace = self._functions.trace(x)
        nodes = self._miss_nodes(trace)[0]
        slopes = np.nan_to_num(trace.slopes.jacobian(nodes), posinf=0.0, neginf=0.0)
        lengths, left = np.abs(slopes).max(axis=0), np.abs(trace.numbers[nodes]).max()
        idle: Bools = self._free & (lengths * np.maximum(np.abs(x), 1.0) <= _NO_EFFECT * left)
        if not (rest := self._free & ~idle).any():
            return idle, 0
        _, strengths, ways = np.linalg.svd(slopes[:, rest] / lengths[rest], full_matrices=False)
        weak = strengths <= _NO_EFFECT * strengths[0]
        idle[rest] = (np.abs(ways[weak]) > 0.01).any(axis=0)
        return idle, int((~weak).sum())

    def _misses_at(self, x: Floats) -> Floats | None:
        """None unless they are those of the first point's rows."""
        count = len(self._miss_nodes(self._first)[0])
        if not count or self._functions.evaluate(x, slopes=True) is None:
            return None
        trace = self._functions.trace(x)
        nodes = self._miss_nodes(trace)[0]
        return trace.numbers[nodes] if len(nodes) == count else None

    @np.errstate(all="ignore")
    def idle_in_collapse(self, x: Floats) -> Bools:
        """If the fit is no better than the mean: the coefficients that have lost their effect."""
        none, misses = np.zeros(len(x), bool), self._misses_at(x)
        if misses is None or not self._explains_nothing(misses) or not self._functions.exact:
            return none
        idle, rank = self._idle(x)
        if not idle.any():
            return none
        # Variables that trade off at every point, as two factors do, have lost nothing.
        unlimited = np.full(len(x), np.inf)
        others = self.scales.points(np.random.default_rng(0), _OTHER_POINTS, -unlimited, unlimited)
        usable = (o for o in np.where(self._free, others, x) if self._misses_at(o) is not None)
        return idle if any(self._idle(other)[1] > rank for other in usable) else none
