"""Choosing a local method for continuous variables, and starting it from more than one place."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import constrained, descent, least_squares
from sheetsolve.solvers.problem import Outcome, Problem, Shape, Stop
from sheetsolve.solvers.trials import Trials, scattered

# Further starts are tried only while they take this little, in nominal seconds.
_SPARE_WORK = 0.5
_WORK_WITH_SEVERAL_MINIMA = 3.0
_WORK_WHEN_STALLED = 15.0
_MOST_STARTS = 40


def better(new: Outcome, old: Outcome, floor: float = 0.0) -> Outcome:
    """A tie goes to the one known to be a minimum, else to the earlier."""
    if new.point is None or old.point is None:
        return old if new.point is None else new
    margin = 1e-7 * abs(old.point.objective) + floor
    if new.point.beats(old.point, margin):
        return new
    settles = new.stop is Stop.FINISHED and old.stop is Stop.NO_PROGRESS
    return new if settles and not old.point.beats(new.point, 10 * margin) else old


def descend(trials: Trials, problem: Problem, start: Floats, brief: bool = False) -> Outcome:
    """From one start, with a second method if the first stalls, unless it is to be `brief`."""
    smooth = problem.shape is Shape.SMOOTH
    if problem.constrained:
        free = (problem.lower < problem.upper).sum()
        if free > (constrained.SQP_LIMIT if smooth else constrained.SQP_LIMIT // 3):
            trials.method = constrained.LAGRANGIAN
            return constrained.solve_sparse(trials, problem, start, 40 if smooth else 8)
        trials.method = constrained.SQP
        first = constrained.solve_dense(trials, problem, start, 6 if smooth else 2)
        if first.stop is not Stop.NO_PROGRESS or first.point is None or brief or not smooth:
            return first
        second = constrained.solve_sparse(trials, problem, first.point.x, 8)
        if second.point and second.stop is Stop.NO_PROGRESS:
            second = better(constrained.solve_dense(trials, problem, second.point.x, 2), second)
        return better(second, first)
    if problem.residuals is None:
        trials.method = descent.METHOD
        return descent.solve(trials, problem, start, smooth=smooth)
    trials.method = least_squares.NONLINEAR
    if brief:
        return least_squares.solve_nonlinear(trials, problem, problem.residuals, start, steps=60)
    outcome = least_squares.solve_nonlinear(trials, problem, problem.residuals, start)
    if outcome.stop is Stop.NO_PROGRESS:
        other = least_squares.solve_nonlinear(trials, problem, problem.residuals, start, False)
        outcome = better(other, outcome)
    if outcome.stop is Stop.NO_PROGRESS and outcome.point:
        outcome = better(descent.solve(trials, problem, outcome.point.x, smooth=smooth), outcome)
    return outcome


def _is_exact_fit(problem: Problem, x: Floats, first: Floats | None) -> bool:
    """Whether the `first` residuals are all but gone. Another start could win only by rounding."""
    if problem.residuals is None or first is None:
        return False
    left = problem.residuals.values(x)
    return left is not None and bool(left @ left <= 1e-18 * (first @ first))


def from_many_starts(trials: Trials, problem: Problem, start: Floats) -> Outcome:
    """The user's start, then seeded ones until several in a row lead to the same answer."""
    began = trials.work
    opening = trials.at(start, slopes=True)
    first = problem.residuals.values(start) if problem.residuals and opening else None
    best = descend(trials, problem, start)
    cost = trials.work - began
    exact = bool(best.point and _is_exact_fit(problem, best.point.x, first))
    floor = 1e-18 * abs(opening.objective) if opening else 0.0
    agreed, wanted, fruitless, spare = 0, 4, 0, _SPARE_WORK
    for attempt in range(_MOST_STARTS):
        settled = best.stop is Stop.FINISHED
        if best.stop is Stop.DIVERGING or (settled and (exact or not problem.has_objective)):
            break
        budget = spare if settled else _WORK_WHEN_STALLED
        unmoved = not attempt and best.point and np.array_equal(best.point.x, start)
        if (
            agreed >= wanted
            or fruitless >= 14
            or (trials.work - began + cost > budget and not unmoved)
        ):
            break
        around = best.point.x if best.point and (attempt % 2 or not start.any()) else start
        spread = (0.1, 1.0, 1.0, 3.0, 1.0, 10.0)[attempt % 6]
        found = descend(trials, problem, scattered(trials, problem, around, spread), settled)
        if (
            settled
            and found.stop is Stop.NO_PROGRESS
            and found.point
            and found.point.beats(best.point)
        ):
            found = better(descend(trials, problem, found.point.x), found)
        if found.point is None:
            continue
        earlier, best = best, better(found, best, floor)
        same = (
            earlier.point
            and found.point.feasible
            and not any(
                a.beats(b, 1e-6 * abs(b.objective) + floor)
                for a, b in ((found.point, earlier.point), (earlier.point, found.point))
            )
        )
        gained = 1e-6 * abs(opening.objective - found.point.objective) if opening else 0.0
        nearer = (
            earlier.point is None or found.point.excess.sum() < 0.99 * earlier.point.excess.sum()
        )
        progress = found.point.beats(earlier.point, gained) if found.point.feasible else nearer
        fruitless = 0 if progress else fruitless + 1 + (found.stop is not Stop.FINISHED)
        if same:
            agreed += 1
        elif found.stop is Stop.FINISHED:
            wanted, spare = 10, _WORK_WITH_SEVERAL_MINIMA
            agreed *= best is earlier
    return best
