"""Trying the back ends in turn. The first whose evidence holds ends it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sheetsolve.solvers import claims
from sheetsolve.solvers.back_ends import BACK_ENDS
from sheetsolve.solvers.claims import Claim
from sheetsolve.solvers.problem import Limits, Outcome, Point, Problem, Shape, Stop
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE, DATA_NOISE, EXACTLY_MET, SAME_MINIMUM
from sheetsolve.solvers.trials import Halt, Trials, magnitudes

Method = Literal["auto", "simplex", "grg", "evolutionary"]

_SAME_PLACE = 1e-3  # of each variable's size
_GAIN_FROM_TOLERANCE = 1e-5  # of the objective: the most that a start may owe to breaking a row
_STEPS_BACK = 0.3, 0.2, 0.1, 0.05  # from the brink of an error, as shares of the way from the start
_PRICE_OF_SAFETY = 1e-8  # of what the search gained: the most that such a step may give up


@dataclass(frozen=True)
class Verdict:
    """The outcome's point keeps the bounds and integer conditions, but may break a row."""

    claim: Claim | None
    outcome: Outcome


@np.errstate(all="ignore")  # a wild trial point may overflow, and is then simply rejected
def solve(problem: Problem, method: Method, limits: Limits) -> Verdict:
    if method == "grg":
        problem = replace(problem, programme=None, residuals=None)
    problem = replace(problem, start=np.clip(problem.start, problem.lower, problem.upper))
    trials = Trials(problem, limits)
    start = trials.regardless(problem.start, slopes=True) if trials.has_room else None
    start = start if trials.allowed(problem.start) else None
    claim, best = None, Outcome(Stop.NO_PROGRESS, None, "")
    try:
        with trials.checking():
            problem = _with_known_shape(problem)
            for outcome in _attempts(trials, problem, method):
                if claim := claims.supported(trials, problem, outcome):
                    best = outcome
                    break
                if outcome.point and not trials.allowed(outcome.point.x):
                    outcome = replace(outcome, point=None)
                if not (best.point and best.point.beats(outcome.point)):
                    best = outcome
    except Halt as halt:
        best = Outcome(halt.stop, trials.best, trials.method)
        claim = claims.supported(trials, problem, best)
    if claim in (Claim.OPTIMAL, Claim.LOCAL_OPTIMUM):
        claim, best = _beside_the_start(trials, problem, claim, best, start)
    elif claim is None:
        best = replace(best, point=_best_found(trials, problem, best.point, start))
    return Verdict(claims.granted(problem, claim), best)


def _with_known_shape(problem: Problem) -> Problem:
    """A variable that has no slope at the start is taken to act in steps."""
    if problem.shape is not Shape.UNKNOWN:
        return problem
    functions, weights = problem.functions, np.ones(len(problem.row_lower))
    sloped = (
        functions.evaluate(problem.start) and functions.gradient(problem.start, 1.0, weights).all()
    )
    return replace(problem, shape=Shape.KINKED if sloped else Shape.STEPPED)


def _beside_the_start(
    trials: Trials, problem: Problem, claim: Claim, outcome: Outcome, start: Point | None
) -> tuple[Claim | None, Outcome]:
    point = outcome.point
    assert point
    if start is None or not start.feasible or start is point:
        return claim, outcome
    margin, kept = ALGEBRA_NOISE * abs(point.objective), replace(outcome, point=start)
    exact = start.excess.max(initial=0.0) <= EXACTLY_MET
    if claim is Claim.OPTIMAL:
        # Where a linear model has several optima, the one that the sheet already holds stays.
        linear = problem.programme is not None and problem.programme.hessian is None
        as_good = not point.beats(start, margin) if linear else start.beats(point, margin)
        stays = exact and as_good and claims.supported(trials, problem, kept)
        return claim, kept if stays else outcome
    # A start on the same optimum may be a little lower by using the tolerance on constraints.
    size = magnitudes(point.x, problem.lower, problem.upper)
    same = (np.abs(start.x - point.x) <= _SAME_PLACE * size).all() or not exact
    share = _GAIN_FROM_TOLERANCE if same else DATA_NOISE
    if not start.beats(point, share * abs(point.objective)):
        return claim, outcome
    return None, Outcome(Stop.NO_PROGRESS, start, outcome.method)


def _best_found(
    trials: Trials, problem: Problem, point: Point | None, start: Point | None
) -> Point | None:
    if trials.best and trials.best.beats(point, SAME_MINIMUM * abs(trials.best.objective)):
        point = trials.best
    if start and point and start.feasible and point.beats(start) and not problem.has_integers:
        point = _clear_of_errors(trials, problem, start, point)
    return start if start and start.beats(point) else point


def _clear_of_errors(trials: Trials, problem: Problem, start: Point, point: Point) -> Point:
    """Step back from the brink of an error value, if that costs next to nothing.

    A search can end where LN(1-p) is only just finite, and another program may round it over.
    """
    way = point.x - start.x
    if trials.seconds_left <= 0:
        return point
    if trials.regardless(np.clip(point.x + _STEPS_BACK[-1] * way, problem.lower, problem.upper)):
        return point
    for share in _STEPS_BACK:
        safer = trials.regardless(point.x - share * way)
        if safer and not point.beats(safer, _PRICE_OF_SAFETY * (start.objective - point.objective)):
            return safer
    return point


def _attempts(trials: Trials, problem: Problem, method: Method) -> Iterator[Outcome]:
    """Each is made only if the evidence of those before it did not hold."""
    if not trials.has_room:
        yield Outcome(Stop.NO_PROGRESS, None, "comparing the bounds")
        return
    for back_end in BACK_ENDS:
        if method in back_end.methods and back_end.takes(problem):
            yield from back_end.run(trials, problem)
            if back_end.last:
                return
