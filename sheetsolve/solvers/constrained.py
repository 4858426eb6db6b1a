"""Smooth minimisation under constraints."""

import warnings
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.solvers.descent import DIVERGED, minimise
from sheetsolve.solvers.problem import Outcome, Point, Problem, Stop
from sheetsolve.solvers.tangent import Contact
from sheetsolve.solvers.tolerances import (
    FORMULA_NOISE,
    LEAST_PROGRESS,
    NO_MOVE,
    ON_A_LIMIT,
    SAME_MINIMUM,
    TINY,
)
from sheetsolve.solvers.trials import Trials, magnitudes, unblocked

SQP = "sequential quadratic programming (SLSQP)"
LAGRANGIAN = "augmented Lagrangian (L-BFGS-B)"
# SLSQP is dense: its time grows with the cube of the number of variables.
SQP_LIMIT = 400
# In choosing units. A variable's is at least this share of the usual one.
_SMALLEST_UNIT = 1e-2
_UNSEEN = 1e-6  # of the largest effect on the objective: less suggests that a unit is too small
_FLATTEST = 1e-4  # of the objective: a slope below this, or above the next, makes a poor unit
_STEEPEST = 1e50
# A method has finished when the slope that its prices leave over is this share of the objective's.
_SQP_SLOPE, _LAGRANGIAN_SLOPE = 2e-6, 1e-5
_NEARLY_MET = 1e-8  # the most that a row may then be broken by
_ERROR_RISE = 1e3  # in scaled units, far more than any step gains
_DEPENDENT = 1e-10  # a smaller pivot of the scaled rows means that one repeats others
_STIFFEST = 1e11  # a stiffer penalty would round the objective away


@dataclass(frozen=True)
class Scales:
    """Units in which the variables, and the slopes of the objective and each row, are near 1."""

    x: Floats
    objective: float
    rows: Floats

    @classmethod
    def at(cls, problem: Problem, point: Point) -> "Scales":
        slopes = abs(problem.functions.jacobian(point.x))
        x = magnitudes(point.x, problem.lower, problem.upper)
        if not point.x.any() and problem.constrained:
            # From all zeros, how far the constraints lie is the only hint of the units.
            limits = np.where(np.isfinite(problem.row_upper), problem.row_upper, problem.row_lower)
            reach = slopes @ np.ones(len(x))
            far = np.abs(limits - point.rows)[reach > 0] / reach[reach > 0]
            if (far := far[(far > 0) & np.isfinite(far)]).size:
                x = np.minimum(
                    np.median(far),
                    np.where(problem.upper > problem.lower, problem.upper - problem.lower, 1.0),
                )
        x = np.maximum(
            x,
            _SMALLEST_UNIT
            * np.minimum(np.median(x), np.maximum(problem.upper - problem.lower, TINY)),
        )
        gradient, span = problem.functions.gradient(point.x), problem.upper - problem.lower
        effects = np.abs(gradient) * x
        # A variable still near 0 may be in a far larger unit than the others.
        unseen = (np.abs(point.x) < _UNSEEN * span) & (span < 1 / _UNSEEN**2) & (effects > 0)
        unseen &= effects < _UNSEEN * effects.max()
        even = effects.max() / np.where(unseen, effects, np.inf) * x
        x = np.maximum(x, np.minimum(span, even) / 100)
        rows = np.sqrt(slopes.power(2) @ x**2)
        rows = np.where((rows > 0) & (rows < _STEEPEST), rows, np.maximum(np.abs(point.rows), 1.0))
        objective = float(np.abs(gradient * x).max())
        if not _FLATTEST * abs(point.objective) < objective < _STEEPEST:
            objective = abs(point.objective) or 1.0
        return cls(x, objective, rows)


def _snapped(trials: Trials, problem: Problem, x: Floats, scale: Floats) -> Point | None:
    """Rounding leaves 1e-17 where a variable rests on a bound of 0."""
    lower, upper = problem.lower, problem.upper
    x = np.clip(x, lower, upper)
    near = NO_MOVE * scale
    onto = np.select([x - lower <= near, upper - x <= near], [lower, upper], x)
    return trials.at(onto, slopes=True) or trials.at(x, slopes=True)


def _sqp_pass(
    trials: Trials, problem: Problem, point: Point, scales: Scales, steps: int
) -> Point | None:
    from scipy.optimize import Bounds, minimize

    functions, lower, upper = problem.functions, problem.lower, problem.upper
    equal = problem.row_lower == problem.row_upper
    pinned = np.flatnonzero(equal)
    if len(pinned) > 1:
        pinned = pinned[_independent(problem, point, pinned, scales)]
    low, high = (
        np.flatnonzero(~equal & np.isfinite(e)) for e in (problem.row_lower, problem.row_upper)
    )
    rows = np.concatenate([pinned, low, high])
    limits = np.concatenate(
        [problem.row_lower[pinned], problem.row_lower[low], problem.row_upper[high]]
    )
    factors = np.repeat([1.0, -1.0], [len(pinned) + len(low), len(high)]) / scales.rows[rows]
    seen: dict[bytes, Point | None] = {}
    valid = [point]

    def at(z: Floats) -> Point:
        if (key := z.tobytes()) not in seen:
            seen.clear()
            seen[key] = trials.at(np.clip(z * scales.x, lower, upper), slopes=True)
        valid[0] = seen[key] or valid[0]
        return valid[0]

    def objective(z: Floats) -> float:
        # An error value counts as a steep rise, so the line search backs away from it.
        value = (at(z).objective - point.objective) / scales.objective
        return value if seen[z.tobytes()] else value + _ERROR_RISE * (1 + abs(value))

    def normals(z: Floats, part: slice) -> Floats:
        slopes: Floats = functions.jacobian(at(z).x)[rows[part]].toarray()
        slopes *= scales.x
        slopes *= factors[part, None]
        return slopes

    parts = {"eq": slice(0, len(pinned)), "ineq": slice(len(pinned), len(rows))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of steps that it clips to the bounds
        found = minimize(
            objective,
            point.x / scales.x,
            jac=lambda z: functions.gradient(at(z).x) * scales.x / scales.objective,
            method="SLSQP",
            bounds=Bounds(lower / scales.x, upper / scales.x),
            constraints=[
                {
                    "type": kind,
                    "fun": lambda z, part: ((at(z).rows[rows] - limits) * factors)[part],
                    "jac": normals,
                    "args": (part,),
                }
                for kind, part in parts.items()
                if part.stop > part.start
            ],
            options={"maxiter": steps, "ftol": 1e-13},
        )
    return _snapped(trials, problem, found.x * scales.x, scales.x) or valid[0]


def _independent(problem: Problem, point: Point, rows: Ints, scales: Scales) -> Ints:
    """SLSQP fails on an equality that the others imply, as one of a transport model's is."""
    from scipy.linalg import qr

    normals = (
        problem.functions.jacobian(point.x)[rows].toarray() * scales.x / scales.rows[rows, None]
    )
    triangle, order = qr((normals * (problem.lower < problem.upper)).T, mode="r", pivoting=True)
    return np.sort(order[: int((np.abs(triangle.diagonal()) > _DEPENDENT).sum())])


def solve_dense(trials: Trials, problem: Problem, start: Floats, passes: int = 6) -> Outcome:
    """Each pass starts afresh in units that suit the point reached."""
    best = point = trials.at(start, slopes=True)
    if best is None or point is None or not (problem.lower < problem.upper).any():
        return Outcome(Stop.NO_PROGRESS, best, SQP)
    scales = first = Scales.at(problem, point)
    for attempt in range(passes):
        earlier, point = point, _sqp_pass(trials, problem, point, scales, 100 + 3 * len(start))
        if point is None:
            break
        if point.feasible and np.abs(point.x).max() > DIVERGED**0.5 * first.x.max():
            return Outcome(Stop.DIVERGING, point, SQP)
        scales = Scales.at(problem, point)
        if point.excess.max(initial=0.0) <= _NEARLY_MET:
            allowed = _SQP_SLOPE * max(scales.objective, abs(point.objective))
            # At a minimum of 0, only the first slope and the last gain give a size.
            gain = abs(best.objective - point.objective)
            allowed += min(LEAST_PROGRESS * first.objective, SAME_MINIMUM * gain)
            if Contact(problem, point, scales.x).unexplained() <= allowed:
                return Outcome(Stop.FINISHED, point, SQP)
        if point.beats(best):
            best = point
        elif attempt and not point.beats(earlier):
            break
    return Outcome(Stop.NO_PROGRESS, best, SQP)


def _onto_limits(
    trials: Trials, problem: Problem, point: Point, prices: Floats, scales: Scales
) -> Point:
    """The least step that puts the rows with a price on their limits. Penalties only come near."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import lsmr

    active = np.flatnonzero(prices)
    if not active.size:
        return point
    limits = np.where(prices > 0, problem.row_upper, problem.row_lower)
    units = scales.x * ((problem.lower < point.x) & (point.x < problem.upper))
    normals = problem.functions.jacobian(point.x)[active] @ diags_array(units)
    gaps = ((limits - point.rows) / scales.rows)[active]
    step = lsmr(
        diags_array(1 / scales.rows[active]) @ normals, gaps, atol=1e-10, btol=1e-10, maxiter=2000
    )[0]
    found = trials.at(np.clip(point.x + step * units, problem.lower, problem.upper), slopes=True)
    return found if found and found.excess.max() < point.excess.max() else point


def solve_sparse(trials: Trials, problem: Problem, start: Floats, rounds: int = 40) -> Outcome:
    """The method of multipliers. Each step needs one gradient, however many rows there are."""
    point = trials.at(start, slopes=True)
    if point is None:
        return Outcome(Stop.NO_PROGRESS, None, LAGRANGIAN)
    lower, upper, scales = problem.lower, problem.upper, Scales.at(problem, point)
    prices = np.zeros(len(point.rows))  # in the sheet's units, so that rescaling keeps them
    stiffness, previous, best = 10.0, np.inf, point

    def pushed(rows: Floats) -> tuple[Floats, Floats]:
        springs = stiffness * scales.objective / scales.rows**2
        shifted = rows + prices / springs
        return springs * (shifted - np.clip(shifted, problem.row_lower, problem.row_upper)), springs

    def merit(x: Floats) -> tuple[float, Floats] | None:
        if (found := trials.at(x, slopes=True)) is None:
            return None
        forces, springs = pushed(found.rows)
        energy = float(((forces - prices) * (forces + prices) / springs).sum()) / 2
        return found.objective - base + energy, problem.functions.gradient(x, 1.0, forces)

    for attempt in range(rounds):
        base = point.objective
        x = minimise(merit, point.x, lower, upper, scales.x, steps=1000, ftol=FORMULA_NOISE)
        point = trials.at(x, slopes=True) or point
        forces, springs = pushed(point.rows)
        change = float(np.abs((forces - prices) / springs / scales.rows).max(initial=0.0))
        prices = forces
        gradient = problem.functions.gradient(point.x, 1.0, prices)
        slope = np.abs(gradient * scales.x * unblocked(gradient, point.x, lower, upper)).max()
        if change <= ON_A_LIMIT and slope <= _LAGRANGIAN_SLOPE * scales.objective:
            exact = _onto_limits(trials, problem, point, prices, scales)
            if exact.feasible:
                return Outcome(Stop.FINISHED, exact, LAGRANGIAN, prices=prices)
        best = point if point.beats(best) else best
        if attempt < 2:
            scales = Scales.at(problem, point)
        elif change > max(0.25 * previous, ON_A_LIMIT) or (
            change <= ON_A_LIMIT and not point.feasible
        ):
            stiffness *= 5
        if stiffness > _STIFFEST or np.abs(point.x).max() > DIVERGED:
            break
        previous = change
    return Outcome(Stop.NO_PROGRESS, best, LAGRANGIAN)
