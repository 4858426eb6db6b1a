"""Smooth minimisation within bounds: quasi-Newton, then Newton's method to finish and to judge."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import claims
from sheetsolve.solvers.problem import Outcome, Point, Problem, Shape, Stop
from sheetsolve.solvers.tolerances import FORMULA_NOISE, LEAST_PROGRESS, LEAST_SIZE
from sheetsolve.solvers.trials import Trials, magnitudes, unblocked

METHOD = "quasi-Newton (L-BFGS-B)"
NEWTON = "Newton's method"
# Above this many variables a Hessian costs too many gradients.
_NEWTON_LIMIT = 60
_ROUGHLY = 1e-10  # the gain at which to stop, where Newton's method or a search will finish
# A variable has run away at so many times its size, or at the second if it stalls there.
DIVERGED, _DRIFTED = 1e30, 1e12
_BOTTOMLESS = 1e200  # an objective so far below 0 is about to overflow
# With no Hessian, a slope is level at this share of the objective, or of the first slope.
_LEVEL, _LEVEL_AT_ZERO = 1e-6, 1e-11
# In a smooth part, the curvatures over these shares of a variable's size agree to the third share.
_FAR, _NEAR, _STEADY = 1e-4, 1e-6, 0.2

Merit = Callable[[Floats], tuple[float, Floats] | None]


def minimise(
    merit: Merit,
    x: Floats,
    lower: Floats,
    upper: Floats,
    scale: Floats,
    steps: int,
    ftol: float,
) -> Floats:
    """One run of L-BFGS-B. Gives the best point that it tried."""
    from scipy.optimize import Bounds, minimize

    first = merit(x)
    if first is None or not (lower < upper).any():
        return x
    unit = float(np.abs(first[1] * scale).max()) or 1.0
    (lowest, slopes), best = first, x

    def scaled(z: Floats) -> tuple[float, Floats]:
        nonlocal best, lowest, slopes
        trial = np.clip(z * scale, lower, upper)
        found = first if np.array_equal(trial, x) else merit(trial)
        if found is None or not np.isfinite(found[1]).all():
            # A rejected step: report a rise that mirrors the fall expected, so the search halves.
            return float(lowest + abs(slopes @ (trial - best))) / unit, -slopes * scale / unit
        if found[0] < lowest:
            (lowest, slopes), best = found, trial
        return found[0] / unit, found[1] * scale / unit

    minimize(
        scaled,
        x / scale,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lower / scale, upper / scale),
        options={
            "maxfun": steps,
            "maxiter": steps,
            "ftol": ftol,
            "gtol": 1e-12,
            "maxcor": 20,
            "maxls": 40,
        },
    )
    return best


def solve(trials: Trials, problem: Problem, start: Floats) -> Outcome:
    """If it is not smooth, a point is called stationary only where it is seen to be so nearby."""
    lower, upper, functions = problem.lower, problem.upper, problem.functions
    smooth = problem.shape is Shape.SMOOTH

    def merit(x: Floats) -> tuple[float, Floats] | None:
        point = trials.at(x, slopes=True)
        return (point.objective, functions.gradient(x)) if point else None

    point = first = trials.at(start, slopes=True)
    if point is None or first is None:
        return Outcome(Stop.NO_PROGRESS, None, METHOD)
    newton = len(start) <= _NEWTON_LIMIT
    scale = magnitudes(start, lower, upper)
    steepest = np.abs(functions.gradient(start) * scale).max()
    steps, ftol = 200 + 20 * len(start), _ROUGHLY
    if smooth and not newton:
        steps, ftol = 20_000, FORMULA_NOISE
    for _ in range(8):
        earlier = point
        x = minimise(merit, point.x, lower, upper, scale, steps, ftol)
        point = trials.at(x, slopes=True) or point
        if np.abs(point.x).max() > DIVERGED * scale.max() or point.objective < -_BOTTOMLESS:
            return Outcome(Stop.DIVERGING, point, METHOD)
        scale = np.maximum(magnitudes(point.x, lower, upper), LEAST_SIZE * scale)
        if newton and (smooth or _is_smooth_near(trials, problem, point, scale)):
            point, stationary = _finished(trials, problem, point)
            stationary = stationary and (smooth or _is_smooth_near(trials, problem, point, scale))
        else:
            gradient = functions.gradient(point.x)
            slope = np.abs(gradient * scale * unblocked(gradient, point.x, lower, upper)).max()
            allowed = _LEVEL * abs(point.objective) + _LEVEL_AT_ZERO * steepest
            stationary = smooth and slope <= allowed
        if stationary:
            return Outcome(Stop.FINISHED, point, METHOD)
        if not point.beats(earlier, LEAST_PROGRESS * abs(point.objective)):
            break
    size = magnitudes(start, lower, upper).max()
    stop = Stop.DIVERGING if np.abs(point.x).max() > _DRIFTED * size else Stop.NO_PROGRESS
    return Outcome(stop, point, METHOD)


def _is_smooth_near(trials: Trials, problem: Problem, point: Point, scale: Floats) -> bool:
    """Whether the slope changes steadily along a line through the point. At a kink it jumps."""
    way = scale * trials.random.uniform(0.5, 1, len(scale))
    way *= trials.random.choice([-1, 1], len(scale))
    way *= (problem.lower < point.x - _FAR * scale) & (point.x + _FAR * scale < problem.upper)
    slopes = []
    for step in (-_FAR, -_NEAR, _NEAR, _FAR):
        if not trials.at(x := point.x + step * way, slopes=True):
            return False
        slopes.append(problem.functions.gradient(x) @ way)
    far, near = (slopes[3] - slopes[0]) / _FAR, (slopes[2] - slopes[1]) / _NEAR
    return bool(far > 0 and abs(near - far) < _STEADY * far)


def polish(trials: Trials, problem: Problem, start: Floats) -> Outcome:
    """A smooth model, from a start that is already near a minimum."""
    point, stationary = trials.at(start, slopes=True), False
    if point:
        point, stationary = _finished(trials, problem, point)
    return Outcome(Stop.FINISHED if stationary else Stop.NO_PROGRESS, point, NEWTON)


def _finished(trials: Trials, problem: Problem, point: Point) -> tuple[Point, bool]:
    """By Newton's method. Also says whether the point reached is a minimum."""
    from sheetsolve.solvers.survey import survey

    if (found := survey(trials, problem, point, brief=True)) is None:
        return point, False
    return found.better or found.point, claims.is_local_minimum(found)
