"""The only place that grants a claim. It checks a back end's evidence in the sheet's own units."""

from enum import Enum, auto
from functools import cache

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import duality, programmes, scaling
from sheetsolve.solvers.duality import Balance
from sheetsolve.solvers.evidence import (
    CheckedTree,
    Contradiction,
    ConvexSum,
    Enumeration,
    HighsTree,
    Prices,
    Ray,
    RowSurveys,
    Survey,
)
from sheetsolve.solvers.lasso import is_minimum
from sheetsolve.solvers.problem import Outcome, Point, Problem, Programme
from sheetsolve.solvers.scaling import Units
from sheetsolve.solvers.tolerances import EPSILON, FLAT, NEAR_THE_BOTTOM, UNMEASURED
from sheetsolve.solvers.trials import Trials

# HiGHS's search among integers is believed only where its tolerances are far finer than the model:
# coefficients within this ratio, integers up to this size, and costs this many times what it sees.
_WIDEST_SPREAD = 2e7
_LARGEST_INTEGER = 1e9
_VISIBLE = 1e3
# The most that the sheet's own rounding may add to a proven objective, as a share of it.
_MOST_SHEET_ERROR = 1e-6
_SHOWN_FALL = 1e-6  # of the objective, by the first step along a ray
_ALONG_A_RAY = np.array([1.0, 1e3, 1e6])  # multiples of that step
_GAP_AT_ZERO = 1e-12  # as a share of the least cost
# A way of moving is level if its slope is only rounding, as a share of its terms; or if the bottom
# is near; or if it is flat and the slope is this small.
_ROUNDED_SLOPE, _SLOPE_WHERE_FLAT = 1e-11, 1e-7


class Claim(Enum):
    OPTIMAL = auto()
    LOCAL_OPTIMUM = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()


def supported(trials: Trials, problem: Problem, outcome: Outcome) -> Claim | None:
    """What the evidence shows of the sheet as it now calculates."""
    point = outcome.point if outcome.point and trials.allowed(outcome.point.x) else None
    if point is None or not point.feasible:
        ruled_out = not trials.found_feasible and _rules_out_all(problem, outcome)
        return Claim.INFEASIBLE if ruled_out else None
    if not problem.has_objective:
        return Claim.OPTIMAL
    programme, holds = problem.programme, False
    match outcome.evidence:
        case Prices() as prices if programme and not programme.integer.any():
            balance = Balance(programme, prices)
            holds = not balance.wrong.any() and _meets(
                trials, problem, point, balance.bound, balance.columns, prices.units
            )
        case CheckedTree() as tree if programme and tree.columns is not None:
            holds = _meets(trials, problem, point, tree.bound, tree.columns, tree.units)
        case HighsTree() as tree if programme and tree.columns is not None:
            holds = _is_fine_enough(programme, tree) and _meets(
                trials, problem, point, tree.bound, tree.columns, tree.units
            )
        case Enumeration(uncomputed):
            holds = not uncomputed and not (trials.best and trials.best.beats(point))
        case ConvexSum(lasso):
            holds = is_minimum(lasso, point.x, problem.lower, problem.upper)
        case Ray() as ray if programme:
            endless = duality.is_ray(programme, ray) and _improves(problem, point, ray)
            return Claim.UNBOUNDED if endless else None
        case Survey() as survey if survey.point is point and not problem.has_integers:
            return Claim.LOCAL_OPTIMUM if is_local_minimum(survey) else None
    return Claim.OPTIMAL if holds else None


def granted(problem: Problem, claim: Claim | None) -> Claim | None:
    """What holds for one draw of random numbers need not hold for the next."""
    return None if problem.random else claim


def for_rows(surveys: RowSurveys) -> list[Claim | None]:
    """Each of many independent rows. A quadratic that curves upwards has only the one minimum."""
    claim = Claim.OPTIMAL if surveys.quadratic else Claim.LOCAL_OPTIMUM
    minimum = (surveys.curvatures > FLAT / 100) & (surveys.distances <= NEAR_THE_BOTTOM / 100)
    minimum &= surveys.steady
    return [claim if holds else None for holds in minimum.tolist()]


def _rules_out_all(problem: Problem, outcome: Outcome) -> bool:
    if (problem.lower > problem.upper).any():
        return True
    match outcome.evidence:
        case Contradiction() as contradiction if problem.linear_part:
            return duality.is_contradiction(problem.linear_part, contradiction)
        case CheckedTree() as tree:
            return tree.bound == np.inf
        case HighsTree() as tree:
            return tree.bound == np.inf and tree.spread <= _WIDEST_SPREAD
        case Enumeration(uncomputed):
            return not uncomputed
    return False


def _meets(
    trials: Trials, problem: Problem, point: Point, bound: float, z: Floats, units: Units
) -> bool:
    """Whether the sheet's value at the point is the bound, and no point that was tried is below."""
    assert problem.programme
    programme, level = problem.programme, programmes.level(problem, point)
    gap, size = programmes.gap(programme, z, units), programme.size(z)
    small = scaling.noticeable(programme, units, z)
    most = _MOST_SHEET_ERROR * (min(size, abs(level)) + small)

    @cache
    def rounding() -> float:
        """Of the sheet's own arithmetic. It costs a trace, so it is found only if needed."""
        terms = problem.functions.terms(point.x, np.zeros(len(point.rows))).value
        return 0.0 if programme.inner else 10 * EPSILON * terms

    # ConvexSum that were multiplied out have terms far larger than any in the sheet. The bound is
    # then known too roughly to prove anything.
    if programme.hessian is not None:
        doubt, plain = max(EPSILON * size, level - bound), Units.plain(programme)
        allowed = _MOST_SHEET_ERROR * abs(level)
        allowed += _GAP_AT_ZERO * min(small, scaling.cheapest(programme, plain))
        if doubt > allowed and doubt > allowed + rounding():
            return False
    # A point may gain by using the tolerance on constraints, so only an exact one can refute.
    best, lowest = trials.best, level
    if best and best is not point and not best.excess.any():
        lowest = min(level, programmes.level(problem, best))
    reached = level - bound <= gap or level - bound <= gap + min(rounding(), most)
    unrefuted = bound - lowest <= gap + most or bound - lowest <= most + rounding()
    return bool(reached and unrefuted)


def _is_fine_enough(programme: Programme, tree: HighsTree) -> bool:
    assert tree.columns is not None
    gap = programmes.gap(programme, tree.columns, tree.units)
    least = min(
        scaling.cheapest(programme, units) for units in (tree.units, Units.plain(programme))
    )
    return bool(
        tree.spread <= _WIDEST_SPREAD
        and np.abs(tree.columns[programme.integer]).max() <= _LARGEST_INTEGER
        and tree.resolution <= max(gap, least / _VISIBLE)
    )


def _improves(problem: Problem, point: Point, ray: Ray) -> bool:
    """Whether the sheet itself stays feasible and keeps falling, far along the ray."""
    assert problem.programme
    way = ray.direction[: len(point.x)]
    if not way.any():
        return False
    fall = -np.float64(problem.programme.cost @ ray.direction)
    reach = max(_SHOWN_FALL * abs(programmes.level(problem, point)) / fall, 1.0)
    values = [point.objective]
    for length in reach * _ALONG_A_RAY:
        found = problem.functions.evaluate(point.x + length * way)
        if found is None or not found.feasible:
            return False
        values.append(found.objective)
    return bool((np.diff(values) < 0).all())


def is_local_minimum(survey: Survey) -> bool:
    slopes, curvatures = survey.slopes, survey.curvatures
    level = (
        (slopes <= _ROUNDED_SLOPE)
        | ((curvatures > UNMEASURED) & (survey.distances <= NEAR_THE_BOTTOM))
        | ((curvatures < FLAT) & (slopes <= _SLOPE_WHERE_FLAT))
    )
    return bool((survey.level or level.all()) and survey.better is None)
