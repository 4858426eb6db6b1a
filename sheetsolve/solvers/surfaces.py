"""A fit's objective around many points at once, with a row for each point in every array."""

from abc import ABC, abstractmethod

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.problem import Bulk, Problem
from sheetsolve.solvers.tolerances import TINY
from sheetsolve.solvers.trials import Trials

# A linear coefficient's column is measured at this size, so that the data cannot round it away.
_HUGE = 2.0**100
_NOTHING_NEW = 1e-9  # of a column's length: what is left once the earlier ones are taken out
_NUDGE, _WIDE_NUDGE = 1e-7, 1e-4  # of a coefficient's size: for slopes, and for curvatures
_TO_PROJECT = 2e-8  # nominal seconds for each residual


class Surface(ABC):
    def __init__(
        self, trials: Trials, problem: Problem, bulk: Bulk, linear: Bools | bool = False
    ) -> None:
        self.trials, self.bulk, self._constrained = trials, bulk, problem.constrained
        self.lower, self.upper = problem.lower, problem.upper
        self.linear = np.flatnonzero(linear)
        self.searched = np.flatnonzero((problem.lower < problem.upper) & np.logical_not(linear))

    def _at(self, points: Floats) -> Floats:
        """The points may be on several axes."""
        self.trials.check()
        flat = points.reshape(-1, points.shape[-1])
        self.trials.evaluations += len(flat)
        self.trials.work += self.effort(len(flat))
        return self.bulk.at(flat).reshape(*points.shape[:-1], -1)

    def is_feasible(self, x: Floats) -> bool:
        """The search itself keeps only the bounds."""
        point = self.trials.at(x) if self._constrained else None
        return not self._constrained or bool(point and point.feasible)

    def effort(self, count: int) -> float:
        return self.bulk.effort(count) + _TO_PROJECT * count * self.bulk.width

    def _nudged(self, points: Floats, ways: Floats, nudges: Floats) -> Floats:
        """Each point, moved along each of some ways by its own nudges."""
        moved = np.repeat(points[:, None], len(ways), axis=1)
        moved[:, :, self.searched] += ways * nudges[:, None]
        return moved

    @property
    @abstractmethod
    def to_slope(self) -> int:
        """How many evaluations `slopes` takes for each point."""

    @abstractmethod
    def valued(self, points: Floats) -> tuple[Floats, Floats]:
        """The points with the best linear coefficients, and the objective or else infinity."""

    @abstractmethod
    def slopes(self, points: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian in the searched coefficients, which have these sizes."""


def _orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    """QR factors by Gram-Schmidt, with the columns as rows. One that adds nothing becomes 0."""
    count, width, _ = columns.shape
    basis, triangle = np.zeros_like(columns), np.zeros((count, width, width))
    for j in range(width):
        # Scaled, as the squares of a column such as year^60 would overflow.
        unit = np.abs(columns[:, j]).max(axis=1) + TINY
        column = columns[:, j] / unit[:, None]
        before = np.sqrt(np.einsum("kn,kn->k", column, column))
        for i in range(j):
            triangle[:, i, j] = shares = np.einsum("kn,kn->k", basis[:, i], column)
            column = column - shares[:, None] * basis[:, i]
        length = np.sqrt(np.einsum("kn,kn->k", column, column))
        triangle[:, j, j] = length = np.where(length > _NOTHING_NEW * before, length, np.inf)
        basis[:, j] = column / length[:, None]
        triangle[:, :, j] *= unit[:, None]
    return basis, triangle


def _solved(columns: Floats, target: Floats) -> Floats:
    basis, triangle = _orthonormal(columns)
    solution: Floats = np.einsum("kjn,kn->kj", basis, target)
    for j in reversed(range(columns.shape[1])):
        solution[:, j] -= (triangle[:, j, j + 1 :] * solution[:, j + 1 :]).sum(axis=1)
        solution[:, j] /= triangle[:, j, j]
    return solution


class SumOfSquares(Surface):
    """The coefficients that enter linearly are solved for at every point (variable projection)."""

    @property
    def to_slope(self) -> int:
        return 2 + len(self.searched) + len(self.linear)

    def _units(self, points: Floats) -> Floats:
        """Each point with no linear coefficient, and then with each by itself."""
        units = np.repeat(points[:, None], len(self.linear) + 1, axis=1)
        units[:, :, self.linear] = _HUGE * np.eye(len(self.linear) + 1)[:, 1:]
        return units

    def valued(self, points: Floats) -> tuple[Floats, Floats]:
        found, points = self._at(self._units(points)), points.copy()
        residuals, columns = found[:, 0], (found[:, 1:] - found[:, :1]) / _HUGE
        if self.linear.size:
            points[:, self.linear] = solution = self._within_bounds(columns, -residuals)
            residuals = residuals + np.einsum("kj,kjn->kn", solution, columns)
        sums = np.einsum("kn,kn->k", residuals, residuals)
        return points, np.where(np.isnan(sums), np.inf, sums)

    def _within_bounds(self, columns: Floats, target: Floats) -> Floats:
        """One that passes its bound is held there, and the others are solved for again."""
        lower, upper = self.lower[self.linear], self.upper[self.linear]
        solution = _solved(columns, target)
        held = np.zeros(solution.shape, bool)
        while (beyond := (solution < lower) | (solution > upper)).any():
            held, solution = held | beyond, np.clip(solution, lower, upper)
            again = np.flatnonzero(beyond.any(axis=1))
            own, fixed = columns[again], solution[again] * held[again]
            rest = target[again] - np.einsum("kj,kjn->kn", fixed, own)
            free = _solved(own * ~held[again, :, None], rest)
            solution[again] = np.where(held[again], fixed, free)
        return solution

    def slopes(self, points: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        count, nudges = len(self.searched), _NUDGE * sizes
        moved = self._nudged(points, np.eye(count + 1)[:, 1:], nudges)
        found = self._at(np.concatenate([moved, self._units(points)], axis=1))
        here, nudged, bare, units = np.split(found, [1, count + 1, count + 2], axis=1)
        slopes = np.nan_to_num((nudged - here) / nudges[:, :, None], posinf=0.0, neginf=0.0)
        if self.linear.size:
            # Kaufman's approximation: leave out what the linear coefficients would take up.
            values = points[:, self.linear]
            free = (self.lower[self.linear] < values) & (values < self.upper[self.linear])
            basis, _ = _orthonormal((units - bare) / _HUGE * free[:, :, None])
            slopes = slopes - slopes @ basis.swapaxes(1, 2) @ basis
        return 2 * (slopes @ here.swapaxes(1, 2))[:, :, 0], 2 * slopes @ slopes.swapaxes(1, 2)


class AnyTotal(Surface):
    """Such as a likelihood."""

    @property
    def to_slope(self) -> int:
        count = len(self.searched)
        return 1 + count + count * count

    def valued(self, points: Floats) -> tuple[Floats, Floats]:
        totals = self._at(points)[:, 0]
        return points, np.where(np.isnan(totals), np.inf, totals)

    def slopes(self, points: Floats, sizes: Floats) -> tuple[Floats, Floats]:
        count, nudges = len(self.searched), _WIDE_NUDGE * sizes
        each, (i, j) = np.eye(count), np.triu_indices(count, 1)
        ways = np.vstack([each, each[i] + each[j]])
        found = self._at(self._nudged(points, np.vstack([0 * each[0], ways, -ways]), nudges))[
            ..., 0
        ]
        above, below = np.hsplit(found[:, 1:] - found[:, :1], 2)
        bends = above + below
        hessian = bends[:, :count, None] * each
        hessian[:, i, j] = hessian[:, j, i] = (bends[:, count:] - bends[:, i] - bends[:, j]) / 2
        gradient = (above - below)[:, :count] / (2 * nudges)
        return gradient, hessian / nudges[:, :, None] / nudges[:, None, :]
