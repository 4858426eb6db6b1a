"""Branch and bound, for integer models that HiGHS cannot take or cannot be trusted on."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers import local, scaling
from sheetsolve.solvers.continuous import Continuous
from sheetsolve.solvers.evidence import CheckedTree
from sheetsolve.solvers.highs import Highs, Word
from sheetsolve.solvers.problem import Outcome, Point, Problem, Programme, Stop
from sheetsolve.solvers.programmes import gap, level, with_integers_held
from sheetsolve.solvers.tightening import with_least_multipliers
from sheetsolve.solvers.tolerances import LEAST_PROGRESS
from sheetsolve.solvers.trials import Trials, scattered

METHOD = "branch and bound"
# In nominal seconds.
_MOST_WORK = 20.0
_A_PROGRAMME = 2e-3
_WHOLE = 1e-6  # a value this near to a whole number is worth rounding


@dataclass(frozen=True)
class _Branch:
    lower: Floats
    upper: Floats
    start: Floats
    bound: float = -np.inf

    def split(self, i: int) -> tuple["_Branch", "_Branch"]:
        """The half that is nearer to the start comes first."""
        below, above = self.upper.copy(), self.lower.copy()
        below[i] = np.clip(np.floor(self.start[i]), self.lower[i], self.upper[i] - 1)
        above[i] = below[i] + 1
        down, up = replace(self, upper=below), replace(self, lower=above)
        return (down, up) if self.start[i] - below[i] < 0.5 else (up, down)


# Gives a branch its relaxation's point and bound, and says which variable to split, if any.
Visit = Callable[[_Branch], tuple[_Branch, int | None]]


def _search(
    trials: Trials, root: _Branch, visit: Visit, cutoff: Callable[[], float], work: float
) -> float:
    """Dive for a whole solution, then take the best open branch. Gives the least bound left."""
    serial, deadline, least = count(), trials.work + work, np.inf
    waiting = [(root.bound, next(serial), root)]
    while waiting and trials.work < deadline:
        branch = heapq.heappop(waiting)[2]
        while branch.bound < cutoff() and trials.work < deadline:
            branch, i = visit(branch)
            trials.method = METHOD
            if i is None or branch.bound >= cutoff():
                break
            branch, other = branch.split(i)
            heapq.heappush(waiting, (other.bound, next(serial), other))
        least = min(least, branch.bound)
    return min([least, *(bound for bound, _, _ in waiting)])


def _fractions(branch: _Branch, integer: Bools) -> Floats:
    """How far each variable is from whole; -1 where it cannot be split."""
    loose = integer & (branch.lower < branch.upper)
    return np.where(loose, np.abs(branch.start - np.round(branch.start)), -1.0)


def solve_programme(trials: Trials, problem: Problem, programme: Programme) -> Outcome:
    """Every branch is closed by checked prices or a checked contradiction."""
    trials.method, count = METHOD, len(problem.start)
    tighter = with_least_multipliers(programme, scaling.units(programme), np.inf)
    relaxation = Continuous(trials, tighter)
    best: Point | None = None
    columns, cutoff = None, np.inf

    def keep(z: Floats) -> tuple[Point | None, float]:
        nonlocal best, columns, cutoff
        point, found = with_integers_held(trials, problem, z)
        if point and point.feasible and point.beats(best):
            assert found.columns is not None
            best, columns = point, found.columns
            cutoff = level(problem, best) - gap(programme, columns, relaxation.units) / 2
        return point, found.bound

    def visit(branch: _Branch) -> tuple[_Branch, int | None]:
        trials.check()
        trials.work += _A_PROGRAMME
        found = relaxation.solve_within(branch.lower, branch.upper)
        if found.contradiction or found.ray or found.columns is None:
            return replace(branch, bound=np.inf if found.contradiction else branch.bound), None
        branch = replace(branch, start=found.columns[:count], bound=max(found.bound, branch.bound))
        fractions = _fractions(branch, problem.integer)
        if branch.bound >= cutoff or fractions.max() > _WHOLE:
            return branch, int(fractions.argmax())
        point, bound = keep(found.columns)
        if fractions.max() >= 0:
            return branch, int(fractions.argmax())
        if problem.integer.all() and point:
            bound = level(problem, point) if point.feasible else np.inf
        return replace(branch, bound=max(bound, branch.bound)), None

    if (known := trials.best) and known.feasible:
        edges = (np.where(problem.integer, known.x, e) for e in (problem.lower, problem.upper))
        if (z := relaxation.solve_within(*edges).columns) is not None:
            keep(z)
    work = _MOST_WORK if programme.hessian is None else np.inf
    root = _Branch(tighter.lower[:count], tighter.upper[:count], problem.start, programme.floor)
    bound = _search(trials, root, visit, lambda: cutoff, work)
    return Outcome(Stop.FINISHED, best, METHOD, CheckedTree(bound, relaxation.units, columns))


def solve_smooth(trials: Trials, problem: Problem) -> Outcome:
    """A local minimum is no true bound, so a branch may be cut off wrongly. It proves nothing."""
    linear = problem.linear_part and Highs(problem.linear_part.relaxed())
    best = trials.best if trials.found_feasible else None

    def relax(branch: _Branch) -> Point | None:
        if linear:
            linear.bound(branch.lower, branch.upper)
            trials.work += _A_PROGRAMME / 2
            if linear.run(trials) is Word.INFEASIBLE:
                return None
        inner = replace(problem, lower=branch.lower, upper=branch.upper)
        x = np.clip(branch.start, branch.lower, branch.upper)
        point = local.descend(trials, inner, x).point
        return point or local.descend(trials, inner, scattered(trials, inner, x, 1.0)).point

    def visit(branch: _Branch) -> tuple[_Branch, int | None]:
        nonlocal best
        if (point := relax(branch)) is None or not point.feasible:
            return branch, None
        branch = replace(branch, start=point.x, bound=point.objective)
        fractions = _fractions(branch, problem.integer)
        if fractions.max() <= _WHOLE:
            whole = trials.at(np.where(problem.integer, np.round(point.x) + 0.0, point.x))
            if whole and whole.feasible:
                best = whole if whole.beats(best) else best
                return branch, None
        return branch, int(fractions.argmax()) if fractions.max() > 0 else None

    def cutoff() -> float:
        return best.objective - LEAST_PROGRESS * abs(best.objective) if best else np.inf

    relaxed = local.from_many_starts(trials, problem, problem.start).point
    root = _Branch(problem.lower, problem.upper, relaxed.x if relaxed else problem.start)
    _search(trials, root, visit, cutoff, _MOST_WORK)
    return Outcome(Stop.NO_PROGRESS, best, METHOD)
