"""Choosing a local method for continuous variables, and starting it from more than one place."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import constrained, descent, least_squares
from sheetsolve.solvers.problem import Outcome, Point, Problem, Residuals, Shape, Stop
from sheetsolve.solvers.tolerances import SAME_MINIMUM, TIE, VANISHED
from sheetsolve.solvers.trials import Trials, scattered

# Further starts are tried only while they take this little, in nominal seconds.
_SPARE_WORK = 0.5
_WORK_WITH_SEVERAL_MINIMA = 3.0
_WORK_WHEN_STALLED = 15.0
_MOST_STARTS = 40
# Two starts in three are the best of many, if those cost no more than so many single evaluations.
# The third is left to chance, as the deepest hollow need not have the lowest slopes.
_MOST_SCREENED, _SCREENING = 256, 8
_AGREEING, _AGREEING_WITH_SEVERAL_MINIMA = 4, 10  # starts that must lead to the best minimum
_MOST_FRUITLESS = 14  # starts in a row. One that stalls counts twice.
_NEARER = 0.99  # of the least breach so far: progress, while no point is feasible
_SPREADS = 0.1, 1.0, 1.0, 3.0, 1.0, 10.0  # of each variable's size


def better(new: Outcome, old: Outcome, floor: float = 0.0) -> Outcome:
    """A tie goes to the one known to be a minimum, else to the earlier."""
    if new.point is None or old.point is None:
        return old if new.point is None else new
    margin = TIE * abs(old.point.objective) + floor
    if new.point.beats(old.point, margin):
        return new
    settles = new.stop is Stop.FINISHED and old.stop is Stop.NO_PROGRESS
    return new if settles and not old.point.beats(new.point, 10 * margin) else old


def descend(trials: Trials, problem: Problem, start: Floats, brief: bool = False) -> Outcome:
    """From one start, with a second method if the first stalls, unless it is to be `brief`."""
    if problem.constrained:
        return _under_constraints(trials, problem, start, brief)
    if problem.residuals:
        return _fit(trials, problem, problem.residuals, start, brief)
    trials.method = descent.METHOD
    return descent.solve(trials, problem, start)


def _under_constraints(trials: Trials, problem: Problem, start: Floats, brief: bool) -> Outcome:
    """Slopes mislead at kinks, so a model with any gets less effort."""
    smooth = problem.shape is Shape.SMOOTH
    free = (problem.lower < problem.upper).sum()
    if free > (constrained.SQP_LIMIT if smooth else constrained.SQP_LIMIT // 3):
        trials.method = constrained.LAGRANGIAN
        return constrained.solve_sparse(trials, problem, start, rounds=40 if smooth else 8)
    trials.method = constrained.SQP
    first = constrained.solve_dense(trials, problem, start, passes=6 if smooth else 2)
    if first.stop is not Stop.NO_PROGRESS or first.point is None or brief or not smooth:
        return first
    second = constrained.solve_sparse(trials, problem, first.point.x, rounds=8)
    if second.point and second.stop is Stop.NO_PROGRESS:
        second = better(constrained.solve_dense(trials, problem, second.point.x, passes=2), second)
    return better(second, first)


def _fit(
    trials: Trials, problem: Problem, residuals: Residuals, start: Floats, brief: bool
) -> Outcome:
    trials.method = least_squares.NONLINEAR
    if brief:
        return least_squares.solve_nonlinear(trials, problem, residuals, start, brief=True)
    outcome = least_squares.solve_nonlinear(trials, problem, residuals, start)
    if outcome.stop is Stop.NO_PROGRESS:
        other = least_squares.solve_nonlinear(trials, problem, residuals, start, scaled=False)
        outcome = better(other, outcome)
    if outcome.stop is Stop.NO_PROGRESS and outcome.point:
        outcome = better(descent.solve(trials, problem, outcome.point.x), outcome)
    return outcome


def _is_exact_fit(problem: Problem, x: Floats, first: Floats | None) -> bool:
    """Whether the `first` residuals are all but gone. Another start could win only by rounding."""
    if problem.residuals is None or first is None:
        return False
    left = problem.residuals.values(x)
    return left is not None and bool(left @ left <= VANISHED * (first @ first))


def is_same_minimum(found: Point, earlier: Point | None, floor: float) -> bool:
    def clearly_beats(one: Point, other: Point) -> bool:
        return one.beats(other, SAME_MINIMUM * abs(other.objective) + floor)

    if earlier is None or not found.feasible:
        return False
    return not clearly_beats(found, earlier) and not clearly_beats(earlier, found)


def _is_progress(found: Point, earlier: Point | None, opening: Point | None) -> bool:
    if found.feasible:
        gained = abs(opening.objective - found.objective) if opening else 0.0
        return found.beats(earlier, SAME_MINIMUM * gained)
    return earlier is None or bool(found.excess.sum() < _NEARER * earlier.excess.sum())


def _from_another_start(
    trials: Trials, problem: Problem, start: Floats, best: Outcome, attempt: int
) -> Outcome:
    """Near the user's start and the best point by turns. Once a minimum is known it is brief."""
    around = best.point.x if best.point and (attempt % 2 or not start.any()) else start
    spread, brief = _SPREADS[attempt % len(_SPREADS)], best.stop is Stop.FINISHED
    count = trials.affordable(_MOST_SCREENED, _SCREENING) if attempt % 3 else 1
    starts = scattered(trials, problem, around, spread, count)
    chosen = trials.among(starts).argmin() if count > _SCREENING else 0
    found = descend(trials, problem, starts[chosen], brief)
    if not (brief and found.point and best.point):
        return found
    if problem.residuals and not problem.constrained:
        if found.point.beats(best.point, TIE * abs(best.point.objective)):
            return descend(trials, problem, found.point.x)
    elif found.stop is Stop.NO_PROGRESS and found.point.beats(best.point):
        return better(descend(trials, problem, found.point.x), found)
    return found


def from_many_starts(trials: Trials, problem: Problem, start: Floats) -> Outcome:
    """The user's start, then seeded ones until several in a row lead to the same answer."""
    began = trials.work
    opening = trials.at(start, slopes=True)
    first = problem.residuals.values(start) if problem.residuals and opening else None
    best = descend(trials, problem, start)
    cost = trials.work - began
    exact = bool(best.point and _is_exact_fit(problem, best.point.x, first))
    floor = VANISHED * abs(opening.objective) if opening else 0.0
    agreed, fruitless, wanted, spare = 0, 0, _AGREEING, _SPARE_WORK
    for attempt in range(_MOST_STARTS):
        settled = best.stop is Stop.FINISHED
        if best.stop is Stop.DIVERGING or (settled and (exact or not problem.has_objective)):
            break
        if agreed >= wanted or fruitless >= _MOST_FRUITLESS:
            break
        # A start that led nowhere may be a saddle or a plateau, so one more is always tried.
        unmoved = attempt == 0 and best.point and np.array_equal(best.point.x, start)
        if trials.work - began + cost > (spare if settled else _WORK_WHEN_STALLED) and not unmoved:
            break
        found = _from_another_start(trials, problem, start, best, attempt)
        if found.point is None:
            continue
        earlier, best = best, better(found, best, floor)
        if _is_progress(found.point, earlier.point, opening):
            fruitless = 0
        else:
            fruitless += 1 if found.stop is Stop.FINISHED else 2
        if is_same_minimum(found.point, earlier.point, floor):
            agreed += 1
        elif found.stop is Stop.FINISHED:
            wanted, spare = _AGREEING_WITH_SEVERAL_MINIMA, _WORK_WITH_SEVERAL_MINIMA
            if best is not earlier:
                agreed = 0
    return best
