"""From a programme's columns to a point of the sheet, and back to the programme's objective."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import scaling
from sheetsolve.solvers.continuous import CheckedRun, Continuous
from sheetsolve.solvers.problem import Outcome, Point, Problem, Programme, Stop
from sheetsolve.solvers.scaling import Units
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE
from sheetsolve.solvers.trials import Trials

LINEAR = "linear programming (HiGHS)"
QUADRATIC = "quadratic programming (HiGHS)"
# A proof's gap, as a share of the objective's terms. Where those cancel, it is a share of what is
# left, but cannot be less than their rounding.
_GAP, _GAP_OF_VALUE = 1e-9, 1e-7
_MOST_NUDGED = 8
_NUDGES = np.outer(2.0 ** np.arange(8, -1, -1), [1, -1]).ravel()  # in units of the last digit


def level(problem: Problem, point: Point) -> float:
    """The sheet's own value of what the programme minimises."""
    assert problem.programme
    functions = problem.functions
    return (
        functions.core(point.x) if problem.programme.inner else point.objective + functions.constant
    )


def gap(programme: Programme, z: Floats, units: Units) -> float:
    """How far above a bound the objective at z may be, and still meet it."""
    size, constant = programme.size(z), abs(programme.offset)
    least = scaling.noticeable(programme, units, z)
    least *= _GAP if programme.hessian is None else ALGEBRA_NOISE
    share = min(_GAP * size, _GAP_OF_VALUE * abs(programme.value(z)), programme.step / 2 or np.inf)
    return share + ALGEBRA_NOISE * size + 4 * float(np.spacing(constant)) + least


def _nudged(trials: Trials, problem: Problem, point: Point, bound: float, near: float) -> Point:
    """1E+13*ABS(total-need) is 0.3 if the total is out in its last digit, so try the next ones."""
    inside = (problem.lower < point.x) & (point.x < problem.upper) & ~problem.integer
    error = abs(level(problem, point) - bound)
    if not error > near:
        return point
    for i in np.tile(np.flatnonzero(inside)[:_MOST_NUDGED], 2):
        for step in np.spacing(point.x[i]) * _NUDGES:
            x = point.x.copy()
            x[i] += step
            found = problem.functions.evaluate(x) if trials.allowed(x) else None
            if found and found.feasible and abs(level(problem, found) - bound) < error:
                point, error = found, abs(level(problem, found) - bound)
            if error <= near or trials.reason_to_stop():
                return point
    return point


def point_of(trials: Trials, problem: Problem, found: CheckedRun) -> Point | None:
    if (z := found.columns) is None or problem.programme is None:
        return None
    x = z[: len(problem.start)]
    x = np.where(problem.integer, np.round(x), x)
    point = trials.regardless(np.clip(x, problem.lower, problem.upper) + 0.0)
    if point and point.feasible and found.prices and not found.contradiction:
        near = gap(problem.programme, z, found.prices.units)
        return _nudged(trials, problem, point, found.bound, near)
    return point


def with_integers_held(
    trials: Trials, problem: Problem, z: Floats
) -> tuple[Point | None, CheckedRun]:
    """A binary of 1e-7 times a big multiplier lets flow through, so solve again with them whole."""
    programme = problem.programme
    assert programme
    whole = programme.integer
    z = np.where(whole, np.clip(np.round(z), programme.lower, programme.upper), z)
    if problem.integer.all():
        return point_of(trials, problem, found := CheckedRun(columns=z)), found
    # The integers' terms move to the limits. A row of nothing else is left to the sheet to judge.
    moving = abs(programme.matrix) @ ~whole > 0
    taken = programme.matrix @ (z * whole)
    held = replace(
        programme.within(
            *(np.where(whole, z, edge) for edge in (programme.lower, programme.upper))
        ),
        matrix=programme.matrix.multiply(~whole).tocsr(),
        row_lower=np.where(moving, programme.row_lower - taken, -np.inf),
        row_upper=np.where(moving, programme.row_upper - taken, np.inf),
    )
    found = Continuous(trials, held).solve()
    return None if found.contradiction else point_of(trials, problem, found), found


def solve(trials: Trials, problem: Problem) -> Iterator[Outcome]:
    """A programme with no integers."""
    programme, basis = problem.programme, [] if problem.basis is None else problem.basis
    assert programme
    method = trials.method = LINEAR if programme.hessian is None else QUADRATIC
    continuous = Continuous(trials, programme, *basis)
    found = continuous.solve()
    basis[:] = [continuous.highs.solver.getBasis()]
    point = point_of(trials, problem, found)
    for evidence in (found.prices, found.ray, found.contradiction):
        if evidence:
            yield Outcome(Stop.FINISHED, point, method, evidence)
    yield Outcome(Stop.NO_PROGRESS, point, method)
