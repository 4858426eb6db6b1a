"""Smooth minimisation within bounds: quasi-Newton, then Newton's method to finish and to judge."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.problem import Outcome, Point, Problem, Shape, Stop
from sheetsolve.solvers.trials import Trials, magnitudes, unblocked

METHOD = "quasi-Newton (L-BFGS-B)"
# Above this many variables a Hessian costs too many gradients.
_NEWTON_LIMIT = 60
DIVERGED = 1e30

Merit = Callable[[Floats], tuple[float, Floats] | None]


def minimise(
    merit: Merit,
    x: Floats,
    lower: Floats,
    upper: Floats,
    scale: Floats,
    steps: int,
    ftol: float = 1e-13,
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
    for _ in range(8):
        earlier = point
        steps = 200 + 20 * len(start) if newton or not smooth else 20_000
        x = minimise(
            merit, point.x, lower, upper, scale, steps, 1e-10 if newton or not smooth else 1e-15
        )
        point = trials.at(x, slopes=True) or point
        if np.abs(point.x).max() > DIVERGED * scale.max() or point.objective < -1e200:
            return Outcome(Stop.DIVERGING, point, METHOD)
        scale = np.maximum(magnitudes(point.x, lower, upper), 1e-3 * scale)
        if newton and (smooth or _is_smooth_near(trials, problem, point, scale)):
            point, stationary = _newton(trials, problem, point, scale)
            stationary = stationary and (smooth or _is_smooth_near(trials, problem, point, scale))
        else:
            gradient = functions.gradient(point.x)
            slope = np.abs(gradient * scale * unblocked(gradient, point.x, lower, upper)).max()
            stationary = smooth and slope <= 1e-6 * abs(point.objective) + 1e-11 * steepest
        if stationary:
            return Outcome(Stop.FINISHED, point, METHOD)
        if not point.beats(earlier, 1e-9 * abs(point.objective)):
            break
    size = magnitudes(start, lower, upper).max()
    return Outcome(
        Stop.DIVERGING if np.abs(point.x).max() > 1e12 * size else Stop.NO_PROGRESS, point, METHOD
    )


def _is_smooth_near(trials: Trials, problem: Problem, point: Point, scale: Floats) -> bool:
    """Whether the slope changes steadily along a line through the point. At a kink it jumps."""
    way = (
        scale
        * trials.random.uniform(0.5, 1, len(scale))
        * trials.random.choice([-1, 1], len(scale))
    )
    way *= (problem.lower < point.x - 1e-4 * scale) & (point.x + 1e-4 * scale < problem.upper)
    slopes = []
    for step in (-1e-4, -1e-6, 1e-6, 1e-4):
        if not trials.at(x := point.x + step * way, slopes=True):
            return False
        slopes.append(problem.functions.gradient(x) @ way)
    far, near = (slopes[3] - slopes[0]) / 1e-4, (slopes[2] - slopes[1]) / 1e-6
    return bool(far > 0 and abs(near - far) < 0.2 * far)


def _hessian(
    trials: Trials, problem: Problem, x: Floats, gradient: Floats, scale: Floats, free: Bools
) -> Floats | None:
    """By differences of the exact gradient, in scaled variables."""
    columns = []
    for i in np.flatnonzero(free):
        for step in (1e-6, -1e-6):
            near = x.copy()
            near[i] += step * scale[i]
            if problem.lower[i] <= near[i] <= problem.upper[i] and trials.at(near, slopes=True):
                columns.append(((problem.functions.gradient(near) - gradient) * scale)[free] / step)
                break
        else:
            return None
    hessian = np.array(columns)
    return (hessian + hessian.T) / 2 if np.isfinite(hessian).all() else None


def _newton(trials: Trials, problem: Problem, point: Point, scale: Floats) -> tuple[Point, bool]:
    """Also says whether the point is a minimum: a further step would gain nothing."""
    lower, upper = problem.lower, problem.upper
    for _ in range(25):
        gradient = problem.functions.gradient(point.x)
        free = unblocked(gradient, point.x, lower, upper)
        if not free.any():
            return point, True
        hessian = _hessian(trials, problem, point.x, gradient, scale, free)
        if hessian is None:
            return point, False
        # Equalising the diagonal keeps a weakly curved variable from looking flat.
        units = np.sqrt(np.abs(hessian.diagonal()))
        units[units == 0] = units.max() or 1.0
        curvatures, axes = np.linalg.eigh(hessian / units / units[:, None])
        slopes = axes.T @ ((gradient * scale)[free] / units)
        moves = -slopes / np.maximum(np.abs(curvatures), 1e-9)
        gain = float(-moves @ slopes)
        step = np.zeros(len(scale))
        step[free] = axes @ moves / units
        small = gain <= 1e-11 * abs(point.objective) or np.abs(step).max() <= 1e-10
        if small and curvatures[0] < -1e-4:
            # A saddle: leave it along the way that curves down.
            step[free] = axes[:, 0] / units / np.abs(axes[:, 0] / units).max()
            better = _along(trials, problem, point, step * scale) or _along(
                trials, problem, point, -step * scale
            )
            if not better:
                return point, True
        elif small:
            last = trials.at(np.clip(point.x + step * scale, lower, upper))
            keep = last and last.objective <= point.objective + 1e-15 * abs(point.objective)
            return (last if last and keep else point), True
        elif not (better := _along(trials, problem, point, step * scale)):
            return point, gain <= 1e-8 * abs(point.objective) or np.abs(step).max() <= 1e-7
        point = better
    return point, False


def _along(trials: Trials, problem: Problem, point: Point, step: Floats) -> Point | None:
    for halvings in range(30):
        x = np.clip(point.x + step / 2**halvings, problem.lower, problem.upper)
        found = trials.at(x, slopes=True)
        if found and found.objective < point.objective:
            return found
    return None
