"""A seeded random walk that cools, for integers, permutations and mixtures."""

import math

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.solvers.problem import Point, Problem
from sheetsolve.solvers.tolerances import ON_A_LIMIT
from sheetsolve.solvers.trials import Trials, magnitudes

_MOST_REMEMBERED = 20_000_000  # numbers, in all the points
# What choosing a move costs, in nominal seconds.
_MOVE = 2e-5
# A random number below each of these picks that kind of move. Above them all it picks a plain step,
# or for an order a rotation.
_SWAPS, _TRANSFERS, _JUMPS = 0.2, 0.6, 0.7
_REVERSALS, _EXCHANGES = 0.45, 0.7
_NARROW = 1e3  # one move may cross a range that is no wider
# As shares of a typical move's effect: the last temperature, and the highest price of a breach.
_LAST_HEAT, _DEAREST = 0.004, 1e12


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
        if kind < _REVERSALS:
            x[part] = x[part[::-1]]
        elif kind < _EXCHANGES:
            x[part[[0, -1]]] = x[part[[-1, 0]]]
        else:
            x[part] = np.roll(x[part], self.random.choice([-2, -1, 1, 2]))
        return x

    def _any_of(self, variables: Ints) -> int:
        return int(variables[self.random.integers(variables.size)])

    def _step(self, i: int, size: float) -> float:
        """Up or down, from a thousandth of the size to twice it."""
        step = size * 10 ** self.random.uniform(-3, 0.3)
        if self.problem.integer[i]:
            step = max(round(step), 1)
        return step if self.random.random() < 0.5 else -step

    def _swap(self, x: Floats, i: int, j: int, used: Ints) -> None:
        x[i], x[j] = x[j], x[i]
        if self.random.random() < 0.5:
            # In a table of assignments, a second swap as far apart keeps the other totals too.
            k = self._any_of(used) if used.size else i
            partner = k + j - i
            if 0 <= partner < len(x):
                x[k], x[partner] = x[partner], x[k]

    def _moved(self, x: Floats, size: Floats) -> Floats:
        problem, random, x = self.problem, self.random, x.copy()
        if random.integers(self.count) >= len(self.loose):
            return self._reordered(x, self.groups[random.integers(len(self.groups))])
        i, j = self.loose[random.integers(len(self.loose), size=2)]
        lower, upper, kind = problem.lower, problem.upper, random.random()
        used = self.loose[x[self.loose] > lower[self.loose]]
        if kind < _TRANSFERS and used.size:
            i = self._any_of(used)
        step = self._step(i, size[i])
        if kind < _SWAPS:
            self._swap(x, i, j, used)
        elif kind < _TRANSFERS:
            # Moving an amount from one variable to another keeps a total as it is.
            amount = min(abs(step), x[i] - lower[i], upper[j] - x[j])
            x[i] -= amount
            x[j] += amount
        elif kind < _JUMPS and np.isfinite(upper[i] - lower[i]):
            margin = 0.5 if problem.integer[i] else 0.0  # so that the ends are as likely
            x[i] = random.uniform(lower[i] - margin, upper[i] + margin)
        elif problem.integer[i] and not lower[i] <= x[i] + step <= upper[i]:
            x[i] -= step
        else:
            x[i] += step
        return np.clip(np.where(problem.integer, np.round(x) + 0.0, x), lower, upper)

    def _keeps_linear(self, x: Floats) -> bool:
        if self._linear is None:
            return True
        rows = self._linear.matrix @ x
        lower, upper = self._linear.row_lower, self._linear.row_upper
        slack = ON_A_LIMIT * (1 + np.abs(rows))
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
            if len(self._seen) * len(x) > _MOST_REMEMBERED:
                self._seen.clear()
            self._seen[key] = self.trials.at(x)
        return self._seen[key]

    def _sizes(self, point: Point) -> Floats:
        """Of a long move in each variable."""
        lower, upper = self.problem.lower, self.problem.upper
        size, span = magnitudes(point.x, lower, upper), upper - lower
        if np.isfinite(span).all():
            size = np.where(span < _NARROW, span, size)
        return np.minimum(span, size)

    def _sampled(self, point: Point, size: Floats, screened: bool) -> tuple[float, float]:
        """A typical move's effect, and a price at which a typical breach costs twice that."""
        near = [p for _ in range(20) if (p := self._neighbour(point, size, screened))]
        changes = [
            abs(p.objective - point.objective) for p in near if p.objective != point.objective
        ]
        typical = float(np.median(changes)) if changes else abs(point.objective) or 1.0
        breaches = [abs(p.excess.sum() - point.excess.sum()) for p in near if not p.feasible]
        if not breaches:
            return typical, typical
        return typical, 2 * typical / (float(np.median(breaches)) or 1.0)

    def run(self, point: Point, steps: int, heat: float) -> Point:
        """`heat` is the first temperature, as a share of a typical move's effect."""
        best, size, screened = point, self._sizes(point), self._keeps_linear(point.x)
        typical, price = self._sampled(point, size, screened)
        for step in range(steps):
            self.trials.check()
            temperature = typical * heat * (_LAST_HEAT / heat) ** (step / steps)
            # Broken constraints cost more for as long as they stay broken.
            if point.feasible:
                price *= 0.999
            elif price < _DEAREST * typical:
                price *= 1.002
            found = self._neighbour(point, size, screened)
            if found is None:
                continue
            breach = found.excess.sum() - point.excess.sum()
            rise = found.objective - point.objective + price * breach
            if rise <= -temperature * math.log(1 - self.random.random()):
                point = found
            if found.beats(best):
                best = found
        return best
