"""What a fit's formulas show of where its best coefficients lie, and quick ways to try many."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import NUMBER, Values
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
                found = np.where(values.kinds == NUMBER, values.numbers, np.nan)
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
            if self._functions.evaluate(x, slopes=True) is None:
                return None
            trace = self._functions.trace(x)
            own = self._miss_nodes(trace)[0]
            return trace.numbers[own[some]] if len(own) == len(nodes) else None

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

    @cached_property
    def _about_the_mean(self) -> float:
        """The observations' sum of squares. It is infinite if the misses do not show them."""
        if (squares := self._squares) is None:
            return np.inf
        observed, signs = (lane[squares.residuals] for lane in observations(self._first.structure))
        if not (signs.all() and np.ptp(observed) > 0):
            return np.inf
        weights = squares.weights
        return float(weights @ (observed - weights @ observed / weights.sum()) ** 2)

    def idle_in_collapse(self, x: Floats) -> Bools:
        """If the fit is no better than the mean: the coefficients with no effect of their own."""
        functions, idle = self._functions, np.zeros(len(x), bool)
        residuals = functions.residuals(x) if self._squares else None
        if residuals is None:
            return idle
        if (left := residuals @ residuals) < (1 - _AS_THE_MEAN) * self._about_the_mean:
            return idle
        slopes = np.nan_to_num(functions.residual_jacobian(x), posinf=0.0, neginf=0.0)
        lengths = np.abs(slopes).max(axis=0)
        idle |= self._free & (lengths * np.maximum(np.abs(x), 1.0) <= _NO_EFFECT * np.sqrt(left))
        if (rest := self._free & ~idle).any():
            _, strengths, ways = np.linalg.svd(slopes[:, rest] / lengths[rest], full_matrices=False)
            idle[rest] = (np.abs(ways[strengths <= _NO_EFFECT * strengths[0]]) > 0.01).any(axis=0)
        return idle
