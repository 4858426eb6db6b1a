"""Descent as it is taught: nudge each variable by 1% for as long as the objective improves."""

from typing import NamedTuple

import numpy as np

from sheetsolve.solvers.problem import Limits, Outcome, Point, Problem, Stop
from sheetsolve.solvers.trials import Halt, Trials

METHOD = "descent by nudges of 1% and less"

# Steps of 1% stall well short of the optimum, so the walk goes on with finer ones.
_SHARES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_MOST_WORK = 20.0  # in the nominal seconds of Functions.effort


class Move(NamedTuple):
    point: Point
    share: float  # 0 at the start


class _Walk:
    def __init__(self, trials: Trials, problem: Problem, start: Point) -> None:
        self.trials, self.problem = trials, problem
        self.path = [Move(start, 0.0)]
        # A share of the value itself could never leave zero, or cross it.
        self._least = 0.1 * np.where(start.x == 0, 1.0, np.abs(start.x))

    def _nudge(self, i: int, share: float) -> bool:
        if self.trials.work > _MOST_WORK:
            raise Halt(Stop.NO_PROGRESS)
        here = self.path[-1].point
        x = here.x.copy()
        x[i] += share * max(abs(x[i]), self._least[i])
        there = self.trials.at(np.clip(x, self.problem.lower, self.problem.upper))
        if there is None or not there.beats(here):
            return False
        self.path.append(Move(there, abs(share)))
        return True

    def sweep(self, share: float) -> bool:
        """Whether any variable moved."""
        steps = len(self.path)
        for i in range(len(self.problem.start)):
            signed = share if self._nudge(i, share) else -share
            while self._nudge(i, signed):
                pass
        return len(self.path) > steps


def solve(problem: Problem, limits: Limits) -> tuple[Outcome, list[Move]]:
    """With every step taken. It proves nothing, so its point is only the best found."""
    trials = Trials(problem, limits)
    start = trials.regardless(np.clip(problem.start, problem.lower, problem.upper))
    if start is None or not trials.allowed(start.x):
        return Outcome(Stop.NO_PROGRESS, None, METHOD), []
    walk, stop = _Walk(trials, problem, start), Stop.NO_PROGRESS
    try:
        for share in _SHARES:
            while walk.sweep(share):
                pass
    except Halt as halt:
        stop = halt.stop
    return Outcome(stop, walk.path[-1].point, METHOD), walk.path
