"""The limits that hold a point, their prices, and the ways in which it can move along them."""

from functools import cached_property
from typing import Any

import numpy as np

from sheetsolve.arrays import Bools, Floats, Sparse
from sheetsolve.solvers.problem import Point, Problem, Terms
from sheetsolve.solvers.tolerances import FORMULA_NOISE, ON_A_LIMIT, REGULARISING, TINY
from sheetsolve.solvers.trials import Trials

# Up to this many variables, the multipliers come from a dense method that copes with degeneracy.
_DENSE = 400
_WEAK = 1e-9  # of the curved terms in a slope: less holds nothing against a limit
_STEEPEST_PRESSING = 1e6  # times the other slopes
_DEPENDENT = 1e-11  # a smaller pivot of the scaled rows means that one repeats others
_KEPT = 1e-10  # the excess at which a row counts as restored


class LeastChange:
    """The shortest steps that change some rows by given amounts."""

    def __init__(self, normals: Sparse) -> None:
        self.height, self.width = normals.shape
        self._normals = normals

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse import block_array, eye_array
        from scipy.sparse.linalg import splu

        corner = -REGULARISING * eye_array(self.height)
        blocks = [[eye_array(self.width), self._normals.T], [self._normals, corner]]
        return splu(block_array(blocks, format="csc"))

    def solve(self, near: Floats, changes: Floats | float) -> tuple[Floats, Floats]:
        """The step nearest to a given one, and the multiples of the rows taken from that."""
        if not self.height or not self.width:
            return near, np.zeros(self.height)
        found = self._factors.solve(np.append(near, changes + np.zeros(self.height)))
        return found[: self.width], found[self.width :]


class Contact:
    """The limits that a point is on. Slopes are in units of `scale`, and prices in the sheet's."""

    def __init__(self, problem: Problem, point: Point, scale: Floats) -> None:
        self.problem, self.point, self.scale = problem, point, scale
        x, rows, functions = point.x, point.rows, problem.functions
        self.gradient = functions.gradient(x) * scale
        self.at_lower = x - problem.lower <= ON_A_LIMIT * scale
        self.at_upper = problem.upper - x <= ON_A_LIMIT * scale
        self.lengths = np.ones(len(rows))
        self.normals = None
        if problem.constrained:
            from scipy.sparse import diags_array

            slopes = functions.jacobian(x) @ diags_array(scale)
            self.lengths = np.sqrt(slopes.power(2) @ (problem.lower < problem.upper))
            self.lengths[self.lengths == 0] = 1.0
            self.normals = (diags_array(1 / self.lengths) @ slopes).tocsr()
        self.on_floor = rows - problem.row_lower <= ON_A_LIMIT * self.lengths
        self.on_ceiling = problem.row_upper - rows <= ON_A_LIMIT * self.lengths
        self.binding = self.on_floor | self.on_ceiling

    def _pressed(self, slopes: Floats, least: Floats | float) -> Bools:
        pinned: Bools = self.problem.lower == self.problem.upper
        return pinned | (self.at_lower & (slopes > least)) | (self.at_upper & (slopes < -least))

    def dense_prices(self) -> Floats:
        """The objective's slope in each row's limit, by non-negative least squares."""
        if self.normals is None or not self.binding.any():
            return np.zeros(len(self.lengths))
        from scipy.optimize import nnls

        low, high = np.flatnonzero(self.on_floor), np.flatnonzero(self.on_ceiling)
        rows, signs = np.append(low, high), np.repeat([1.0, -1.0], [len(low), len(high)])
        identity = np.eye(len(self.scale))
        normals = self.normals[rows].toarray() * signs[:, None]
        columns = np.vstack([normals, identity[self.at_lower], -identity[self.at_upper]]).T
        # A penalty's slope that only presses on a bound would round the others away.
        pressed, sizes = self._pressed(self.gradient, 0.0), np.abs(self.gradient)
        cap = _STEEPEST_PRESSING * sizes[~pressed].max(initial=0.0) or np.inf
        gradient = np.where(pressed, np.clip(self.gradient, -cap, cap), self.gradient)
        unit, weights = np.abs(gradient).max() or 1.0, np.zeros(len(self.lengths))
        try:
            found, _ = nnls(columns, gradient / unit, maxiter=30 * columns.shape[1] + 100)
        except (RuntimeError, ValueError):
            return weights
        np.add.at(weights, rows, found[: len(rows)] * signs * unit)
        return weights / self.lengths

    def _sparse_prices(self, hint: Floats | None) -> Floats:
        """By least squares, letting go of each limit whose price has the wrong sign."""
        assert self.normals is not None
        equal = self.on_floor & self.on_ceiling
        rows = self.binding.copy()
        if hint is not None:
            rows &= equal | (hint != 0)
        held, weights = self.at_lower | self.at_upper, np.zeros(len(rows))
        for _ in range(20):
            chosen = np.flatnonzero(rows)
            weights[:] = 0.0
            normals = self.normals[chosen][:, np.flatnonzero(~held)]
            weights[chosen] = LeastChange(normals).solve(self.gradient[~held], 0.0)[1]
            wrong = ~equal & np.where(self.on_floor, weights < 0, weights > 0)
            slopes = self.gradient - weights @ self.normals
            loose = held & self._pressed(-slopes, _WEAK * np.abs(self.gradient))
            loose &= self.problem.lower < self.problem.upper
            weights[wrong] = 0.0
            if not (wrong.any() or loose.any()):
                break
            rows, held = rows & ~wrong, held & ~loose
        return weights / self.lengths

    def unexplained(self) -> float:
        """The steepest slope that no limit holds. At a minimum it is 0."""
        slopes = self.gradient
        if self.normals is not None:
            slopes = slopes - (self.dense_prices() * self.lengths) @ self.normals
        return float(np.abs(slopes[~self._pressed(slopes, 0.0)]).max(initial=0.0))


class Tangent(Contact):
    """The ways along the limits that really hold the point. Steps are in units of `scale`."""

    def __init__(self, problem: Problem, point: Point, scale: Floats, hint: Floats | None) -> None:
        """`hint` is a back end's prices, which say which rows to try first in a large model."""
        super().__init__(problem, point, scale)
        x, functions = point.x, problem.functions
        large = len(x) > _DENSE and self.binding.any()
        self.prices = self._sparse_prices(hint) if large else self.dense_prices()
        terms = functions.terms(x, -self.prices)
        self.terms = Terms(terms.value, terms.slopes * scale, terms.curved * scale)
        weak = _WEAK * self.terms.curved + FORMULA_NOISE * self.terms.slopes
        self.slopes = functions.gradient(x, 1.0, -self.prices) * scale
        self.held = self._pressed(self.slopes, weak)
        self.working = self.on_floor & self.on_ceiling
        if self.prices.any():
            from scipy.sparse import diags_array

            assert self.normals is not None
            shares = abs(self.normals) @ diags_array(~self.held / (weak + TINY))
            largest = shares.max(axis=1).toarray().ravel()
            self.working |= np.abs(self.prices) * self.lengths * largest > 1
        self.free = np.flatnonzero(~self.held)

    @cached_property
    def _least_change(self) -> LeastChange:
        from scipy.sparse import csr_array

        if self.normals is None:
            return LeastChange(csr_array((0, len(self.free))))
        return LeastChange(self.normals[np.flatnonzero(self.working)][:, self.free])

    def along(self, way: Floats) -> Floats:
        """The nearest way that keeps the limits that hold the point."""
        found = np.zeros(len(way))
        found[self.free] = way[self.free]
        if self.working.any():
            found[self.free] = self._least_change.solve(way[self.free], 0.0)[0]
        return found

    def basis(self) -> Floats:
        """Of those ways, one in each row. Each moves one variable, and others only as it must."""
        ways = np.eye(len(self.scale))[self.free]
        if self.normals is None or not self.working.any() or not self.free.size:
            return ways
        from scipy.linalg import qr, solve_triangular

        normals = self.normals[np.flatnonzero(self.working)].toarray()[:, self.free]
        triangle, order = qr(normals, mode="r", pivoting=True)
        rank = int((np.abs(triangle.diagonal()) > _DEPENDENT).sum())
        follow = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
        basis: Floats = ways[order[rank:]] - follow.T @ ways[order[:rank]]
        return basis

    def room(self, step: Floats) -> float:
        """What share of a step reaches the nearest limit that the point is not yet on."""
        problem, point = self.problem, self.point
        moves, values = step * self.scale, point.x
        lower = np.where(self.at_lower, -np.inf, problem.lower)
        upper = np.where(self.at_upper, np.inf, problem.upper)
        if self.normals is not None:
            moves = np.append(moves, self.normals @ step * self.lengths)
            values = np.append(values, point.rows)
            lower = np.append(lower, np.where(self.on_floor, -np.inf, problem.row_lower))
            upper = np.append(upper, np.where(self.on_ceiling, np.inf, problem.row_upper))
        return float((np.where(moves > 0, upper - values, values - lower) / np.abs(moves)).min())

    def moved(self, trials: Trials, step: Floats) -> Point | None:
        """The point after a step, put back on the limits that hold it and within all others."""
        problem = self.problem
        x = np.clip(self.point.x + step * self.scale, problem.lower, problem.upper)
        x = np.where(self.held, np.where(self.at_lower, problem.lower, problem.upper), x)
        if not problem.constrained:
            return trials.at(x)
        from scipy.sparse import diags_array

        kept, previous = self.working.copy(), np.inf
        for _ in range(8):
            if (point := trials.at(x, slopes=True)) is None:
                return None
            wanted = np.clip(point.rows, problem.row_lower, problem.row_upper)
            limits = np.where(self.on_floor, problem.row_lower, problem.row_upper)
            changes = (np.where(self.working, limits, wanted) - point.rows) / self.lengths
            kept |= changes != 0
            worst = np.abs(changes).max()
            if worst <= FORMULA_NOISE or worst > previous / 2:
                break
            free = ~self.held & (problem.lower < x) & (x < problem.upper)
            rows, previous = np.flatnonzero(kept), worst
            normals = problem.functions.jacobian(x)[rows] @ diags_array(self.scale * free)
            least = LeastChange(diags_array(1 / self.lengths[rows]) @ normals)
            x = x + least.solve(np.zeros(len(x)), changes[rows])[0] * self.scale * free
            x = np.clip(x, problem.lower, problem.upper)
        return (
            point if point and point.excess.max() <= max(_KEPT, self.point.excess.max()) else None
        )

    def gain(self, other: Point) -> float:
        """How much lower another point is, apart from what it gains by breaking a row more."""
        here = self.point
        return float(here.objective - other.objective - self.prices @ (here.rows - other.rows))
