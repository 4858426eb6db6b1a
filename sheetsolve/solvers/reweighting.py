"""A fit to absolute errors, or to another loss with kinks, by reweighted least squares.

Slopes alone stall at the kinks, where such a fit always ends: it passes through some of its rows.
"""

import numpy as np

from sheetsolve.solvers.linear_fit import Factors
from sheetsolve.solvers.problem import Clues, Point, Problem
from sheetsolve.solvers.trials import Trials, unblocked

_MOST_STEPS, _MOST_WORK = 200, 1.0  # the latter in nominal seconds
_LEAST_MISS = 1e-10  # of the mean miss: a row that is met is weighted as if it missed by this
_LONGER, _SHORTER = 2.0 ** np.arange(12), 0.25 ** np.arange(1, 6)  # multiples of a step


def _step(trials: Trials, problem: Problem, clues: Clues, point: Point) -> Point:
    x, best = point.x, point
    misses, slopes, pulls = clues.losses(x)
    moving = unblocked(pulls @ slopes, x, problem.lower, problem.upper)
    if not (moving.any() and misses.any() and np.isfinite(slopes).all()):
        return point
    # A miss of exactly 0 shows no pull, so it takes the greatest.
    strengths = np.where(misses == 0, np.abs(pulls).max(), np.abs(pulls))
    roots = np.sqrt(strengths / np.maximum(np.abs(misses), _LEAST_MISS * np.abs(misses).mean()))
    step = np.zeros(len(x))
    step[moving] = Factors.of(slopes[:, moving] * roots[:, None], -misses * roots).solution

    def tried(multiple: float) -> Point | None:
        found = trials.at(np.clip(x + multiple * step, problem.lower, problem.upper))
        return found if found and found.beats(best) else None

    for multiple in _LONGER:
        if (found := tried(multiple)) is None:
            break
        best = found
    return best if best is not point else next(filter(None, map(tried, _SHORTER)), point)


def improved(trials: Trials, problem: Problem, clues: Clues, point: Point) -> Point:
    until = trials.work + _MOST_WORK
    for _ in range(_MOST_STEPS):
        earlier, point = point, _step(trials, problem, clues, point)
        if point is earlier or trials.work > until:
            break
    return point
