"""A seeded random walk that cools, for integers, permutations and mixtures."""

import math

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.solvers.problem import Point, Problem
from sheetsolve.solvers.trials import Trials, magnitudes

_MOST_REMEMBERED = 200_000
# What choosing a move costs, in nominal seconds.
_MOVE = 2e-5


class Annealer:
    def __init__(self, trials: Trials, problem: Problem) -> None:
        self.trials, self.problem, self.random = trials, problem, trials.random
        loose = problem.lower < problem.upper
        for group in problem.permutations:
            loose[group] = False
        self.loose = np.flatnonzero(loose)
        self.groups = [group for group in problem.permutations if len(group) > 1]
        self.count = len(self.loose) + sum(map(len, self.groups))
        self._seen: dict[bytes, Point | None] = {}
        linear = problem.linear_part
        self._linear = linear if linear and linear.matrix.shape[1] == len(loose) else None

    def _reordered(self, x: Floats, group: Ints) -> Floats:
        i, j = sorted(self.random.choice(len(group), 2, replace=False))
        part, kind = group[i : j + 1], self.random.random()
        if kind < 0.45:
            x[part] = x[part[::-1]]
        elif kind < 0.7:
            x[part[[0, -1]]] = x[part[[-1, 0]]]
        else:
            x[part] = np.roll(x[part], self.random.choice([-2, -1, 1, 2]))
        return x

    def _moved(self, x: Floats, size: Floats) -> Floats:
        problem, random, x = self.problem, self.random, x.copy()
        if random.integers(self.count) >= len(self.loose):
            return self._reordered(x, self.groups[random.integers(len(self.groups))])
        i, j = self.loose[random.integers(len(self.loose), size=2)]
        lower, upper, kind = problem.lower, problem.upper, random.random()
        used = self.loose[x[self.loose] > lower[self.loose]]
        if kind < 0.6 and used.size:
            # Moving an amount from one variable to another keeps a total as it is.
            i = used[random.integers(used.size)]
        step = size[i] * 10 ** random.uniform(-3, 0.3) * (1 if random.random() < 0.5 else -1)
        if problem.integer[i]:
            step = math.copysign(max(round(abs(step)), 1), step)
        if kind < 0.2:
            x[i], x[j] = x[j], x[i]
            if random.random() < 0.5 and 0 <= (
                k := used[random.integers(used.size)] if used.size else i
            ) + j - i < len(x):
                x[k], x[k + j - i] = x[k + j - i], x[k]
        elif kind < 0.6:
            step = min(abs(step), x[i] - lower[i], upper[j] - x[j])
            x[i] -= step
            x[j] += step
        elif kind < 0.7 and np.isfinite(upper[i] - lower[i]):
            x[i] = random.uniform(
                lower[i] - 0.5 * problem.integer[i], upper[i] + 0.5 * problem.integer[i]
            )
        else:
            x[i] += step if lower[i] <= x[i] + step <= upper[i] or not problem.integer[i] else -step
        return np.clip(np.where(problem.integer, np.round(x) + 0.0, x), lower, upper)

    def _keeps_linear(self, x: Floats) -> bool:
        if self._linear is None:
            return True
        rows, slack = self._linear.matrix @ x, 1e-7
        lower, upper = self._linear.row_lower, self._linear.row_upper
        slack *= 1 + np.abs(rows)
        return bool(((rows >= lower - slack) & (rows <= upper + slack)).all())

    def _neighbour(self, point: Point, size: Floats, screened: bool) -> Point | None:
        """A move that breaks a linear constraint is turned down without calculating the sheet."""
        for _ in range(20):
            self.trials.work += _MOVE
            x = self._moved(point.x, size)
            if not np.array_equal(x, point.x) and (not screened or self._keeps_linear(x)):
                break
        if not self.trials.allowed(x):
            return None
        if (key := x.tobytes()) not in self._seen:
            if len(self._seen) * len(x) > 100 * _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[key] = self.trials.at(x)
        return self._seen[key]

    def run(self, point: Point, steps: int, heat: float) -> Point:
        """`heat` is the first temperature, as a share of a typical move's effect."""
        problem, best = self.problem, point
        span = problem.upper - problem.lower
        size = np.minimum(
            span,
            np.maximum(
                magnitudes(point.x, problem.lower, problem.upper),
                span * (span < 1e3) if np.isfinite(span).all() else 0,
            ),
        )
        screened = self._keeps_linear(point.x)
        near = [p for _ in range(20) if (p := self._neighbour(point, size, screened))]
        changes = [
            abs(p.objective - point.objective) for p in near if p.objective != point.objective
        ]
        typical = float(np.median(changes)) if changes else abs(point.objective) or 1.0
        breaches = [abs(p.excess.sum() - point.excess.sum()) for p in near if not p.feasible]
        price = 2 * typical / (float(np.median(breaches)) or 1.0) if breaches else typical
        for step in range(steps):
            self.trials.check()
            temperature = typical * heat * (0.004 / heat) ** (step / steps)
            # Broken constraints cost more for as long as they stay broken.
            price *= 0.999 if point.feasible else 1.002 if price < 1e12 * typical else 1.0
            found = self._neighbour(point, size, screened)
            if found is None:
                continue
            rise = (
                found.objective
                - point.objective
                + price * (found.excess.sum() - point.excess.sum())
            )
            if rise <= -temperature * math.log(1 - self.random.random()):
                point = found
            best = found if found.beats(best) else best
        return best
