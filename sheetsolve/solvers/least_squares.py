"""Sums of squares with at most bounds on the variables."""

from contextlib import suppress
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import lasso
from sheetsolve.solvers.evidence import ConvexSum
from sheetsolve.solvers.linear_fit import Factors, column_lengths, least_squares
from sheetsolve.solvers.problem import Lasso, Outcome, Problem, Residuals, Stop
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE, LEAST_PROGRESS, NO_MOVE
from sheetsolve.solvers.trials import Trials, unblocked

LINEAR = "linear least squares"
PENALISED = "linear least squares with an L1 penalty"
NONLINEAR = "nonlinear least squares"
_RESIDUAL_NOISE = 1e-14  # of the terms in the estimates
# The residuals are at right angles to the slopes if the cosine is below this: for all of them
# together, and for each by itself. The sum can then fall by only the square of that share.
_LEVEL, _LEVEL_EACH = 1e-5, 1e-7
_JUST_INSIDE = 1e-8  # of a variable's size: how far SciPy may stay from a bound that holds it
# Where an evaluation takes so many nominal seconds, a fit is polished to eight digits, not eleven.
_COSTLY, _NO_COSTLY_MOVE = 0.02, 1e-8
_MOST_POLISHING = 100  # steps. With large residuals each gains only a little.


def solve_linear(trials: Trials, problem: Problem, residuals: Residuals) -> Outcome:
    # Taken at zero, the constant terms are exact: nothing has to cancel.
    trials.method, zero = LINEAR, np.zeros(len(problem.start))
    constants = residuals.values(zero)
    if constants is None:
        return Outcome(Stop.NO_PROGRESS, None, LINEAR)
    design, lower, upper = residuals.jacobian(zero), problem.lower, problem.upper
    x, _ = least_squares(design, -constants, problem.start)
    stop = Stop.FINISHED
    if ((x < lower) | (x > upper)).any():
        x, stop = _within_bounds(design, -constants, problem)
    return Outcome(stop, trials.regardless(x), LINEAR, ConvexSum(Lasso(design, -constants, zero)))


def solve_lasso(trials: Trials, penalised: Lasso) -> Outcome:
    trials.method, x = PENALISED, lasso.solve(penalised)
    point = None if x is None else trials.regardless(x, slopes=True)
    return Outcome(Stop.FINISHED, point, PENALISED, ConvexSum(penalised))


def _within_bounds(design: Floats, target: Floats, problem: Problem) -> tuple[Floats, Stop]:
    from scipy.optimize import lsq_linear

    lower, upper = problem.lower, problem.upper
    x, free = np.clip(problem.start, lower, upper), lower < upper
    if not free.any():
        return x, Stop.FINISHED
    rest = target - design[:, ~free] @ x[~free]
    unit = np.linalg.norm(rest) or 1.0
    lengths = np.linalg.norm(design[:, free], axis=0) / unit
    lengths[lengths == 0] = 1.0
    bounds = lower[free] * lengths, upper[free] * lengths
    scaled = design[:, free] / (lengths * unit)
    fit = lsq_linear(scaled, rest / unit, bounds, "bvls", tol=1e-14, max_iter=100 + 10 * len(x))
    x[free] = np.select(
        [fit.active_mask < 0, fit.active_mask > 0], [lower[free], upper[free]], x[free]
    )
    free[free] = fit.active_mask == 0
    if free.any():
        x[free], _ = least_squares(design[:, free], target - design[:, ~free] @ x[~free], x[free])
        if ((x < lower) | (x > upper)).any():
            x[free] = (fit.x / lengths)[fit.active_mask == 0]
    return np.clip(x, lower, upper), Stop.FINISHED if fit.success else Stop.NO_PROGRESS


class _Fit:
    """The residuals as functions of the variables that are not fixed."""

    def __init__(self, trials: Trials, problem: Problem, residuals: Residuals, x: Floats) -> None:
        self.trials, self.residuals = trials, residuals
        self.free = problem.lower < problem.upper
        self.lower, self.upper = problem.lower[self.free], problem.upper[self.free]
        self.base = x
        self.rejected = np.full(1, np.nan)

    def whole(self, z: Floats) -> Floats:
        x = self.base.copy()
        x[self.free] = z
        return x

    def values(self, z: Floats) -> Floats:
        """NaN where the sheet gives an error, on which SciPy shortens its step."""
        x = self.whole(z)
        found = self.residuals.values(x) if self.trials.at(x, slopes=True) else None
        if found is None or not np.isfinite(found @ found):
            return self.rejected
        self.rejected = np.full(len(found), np.nan)
        return found

    def jacobian(self, z: Floats) -> Floats:
        return self.residuals.jacobian(self.whole(z))[:, self.free]

    def polished(self, z: Floats) -> tuple[Floats, bool]:
        """Gauss-Newton steps, which stay accurate after the sum itself has stopped changing.

        They need no Hessian, so they keep digits that `survey`'s differences would lose. Also says
        whether the residuals are at right angles to every way of moving.
        """
        values, previous = self.values(z), np.inf
        no_move = NO_MOVE if self.trials.functions.effort < _COSTLY else _NO_COSTLY_MOVE
        for _ in range(_MOST_POLISHING):
            way = GaussNewton(values, self.jacobian(z), z, self.lower, self.upper)
            if way.gain >= previous or (np.abs(way.step) <= no_move * np.abs(z)).all():
                break
            candidate = np.clip(z + way.step, self.lower, self.upper)
            found = self.values(candidate)
            if (
                not np.linalg.norm(found)
                <= np.linalg.norm(values) * (1 + ALGEBRA_NOISE) + way.rounding
            ):
                break
            z, values, previous = candidate, found, way.gain
        return z, way.level


class GaussNewton:
    """The step that the residuals' slopes suggest, and how much shorter it would make them."""

    def __init__(
        self, values: Floats, slopes: Floats, z: Floats, lower: Floats, upper: Floats
    ) -> None:
        pull, length = slopes.T @ values, np.linalg.norm(values)
        moving = unblocked(pull, z, lower, upper)
        self.step, self.gain, self.level = np.zeros(len(z)), 0.0, True
        self.rounding = rounding = _RESIDUAL_NOISE * np.linalg.norm(np.abs(slopes) @ np.abs(z))
        self.exact = bool(length <= rounding)
        if not moving.any():
            return
        factors = Factors.of(slopes[:, moving], -values)
        self.step[moving], self.gain = factors.solution, float(np.linalg.norm(factors.projected))
        # With redundant coefficients, the test on each one's own slope is the one that is sound.
        each = np.abs(pull) <= (_LEVEL_EACH * length + rounding) * column_lengths(slopes)
        redundant = len(factors.undetermined) and each[moving].all()
        self.level = bool(self.gain <= _LEVEL * length + rounding or redundant)


def polish(trials: Trials, problem: Problem, residuals: Residuals, start: Floats) -> Outcome:
    """From a start that is already near a minimum."""
    fit = _Fit(trials, problem, residuals, start)
    z, level = start[fit.free], False
    if not np.isnan(fit.values(z)).any():
        with suppress(np.linalg.LinAlgError):
            z, level = fit.polished(z)
    stop = Stop.FINISHED if level else Stop.NO_PROGRESS
    return Outcome(stop, trials.at(fit.whole(z), slopes=True), NONLINEAR)


def solve_nonlinear(
    trials: Trials,
    problem: Problem,
    residuals: Residuals,
    start: Floats,
    scaled: bool = True,
    brief: bool = False,
) -> Outcome:
    """`scaled` measures a step by its effect on the residuals, else by the variables' sizes.

    A `brief` run only shows which minimum a start leads to.
    """
    from scipy.optimize import least_squares as trust_region

    fit = _Fit(trials, problem, residuals, start)
    z = start[fit.free]
    if not z.size or np.isnan(fit.values(z)).any():
        return Outcome(Stop.NO_PROGRESS, trials.at(start), NONLINEAR)
    x_scale: Any = "jac" if scaled else np.where(z == 0, 1.0, np.abs(z))
    try:
        with np.errstate(all="ignore"):
            found = trust_region(
                fit.values,
                z,
                fit.jacobian,
                (fit.lower, fit.upper),
                x_scale=x_scale,
                ftol=1e-8 if brief else 1e-11,
                xtol=1e-12,
                gtol=None,
                max_nfev=60 if brief else 1500,
            )
            z = found.x
            # The method keeps strictly inside the bounds.
            near = _JUST_INSIDE * np.maximum(np.abs(z), np.abs(start[fit.free]))
            onto = np.select(
                [z - fit.lower <= near, fit.upper - z <= near], [fit.lower, fit.upper], z
            )
            if (onto != z).any() and np.sum(fit.values(onto) ** 2) <= 2 * found.cost * (
                1 + LEAST_PROGRESS
            ):
                z = onto
            z, stationary = (z, found.success) if brief else fit.polished(z)
    except (ValueError, np.linalg.LinAlgError):
        # SciPy refuses a start that, once nudged off its bound, gives an error value.
        return Outcome(Stop.NO_PROGRESS, trials.at(start), NONLINEAR)
    stop = Stop.FINISHED if stationary else Stop.NO_PROGRESS
    return Outcome(stop, trials.at(fit.whole(z), slopes=True), NONLINEAR)
