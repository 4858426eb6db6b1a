"""Many small, smooth, independent minimisations, all at once, by a damped Newton's method.

Gradients are exact. As no row reads another's variables, moving one variable in every row gives a
column of every row's Hessian. `survey` and SciPy take one problem at a time, and so would calculate
the sheet for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.evidence import RowSurveys
from sheetsolve.solvers.tolerances import DATA_NOISE, NEAR_THE_BOTTOM, TIE, TINY, VANISHED

_MOST_STEPS = 60
_NUDGE = 1e-7  # of a variable's size, for a difference of slopes
_SPREADS = (0.1, 1.0, 1.0, 3.0, 10.0)
# Differences cannot tell a smaller curvature from none, on a Hessian with a unit diagonal.
_LEAST_CURVATURE = 1e-6
_LEAST_TYPICAL = 1e-2  # of the start's size, for a variable that comes near 0
_SETTLED = 1e-10  # the distance to the bottom at which a row is finished, as a share of its size
# Damping is added to each curvature. A failed step raises it, and a row gives up at the most.
_FIRST_DAMPING, _LEAST_DAMPING, _DAMPING_AFTER_FAILURE, _MOST_DAMPING = 0.1, 1e-12, 1e-3, 1e9
_STEADY = 0.01  # the share by which two nudges may disagree about a variable's scale


@dataclass(frozen=True)
class Problems:
    """Each array has a row for each problem."""

    # Gives the objectives (NaN where there is none), the gradients, and where the constraints hold.
    function: Callable[[Floats], tuple[Floats, Floats, Bools]]
    start: Floats
    lower: Floats
    upper: Floats
    quadratic: bool

    @property
    def size(self) -> Floats:
        return np.where(self.start == 0, 1.0, np.abs(self.start))

    def typical(self, x: Floats) -> Floats:
        return np.maximum(np.abs(x), _LEAST_TYPICAL * self.size)


def _hessians(
    problems: Problems, x: Floats, gradients: Floats, nudge: float = _NUDGE
) -> tuple[Floats, Floats]:
    """With a unit diagonal, and the scale that gives it. All zero where they cannot be found."""
    nudges = problems.typical(x) * (1.0 if problems.quadratic else nudge)
    nudges = np.where(x + nudges > problems.upper, -nudges, nudges)
    columns = []
    for unit, length in zip(np.eye(x.shape[1]), nudges.T):
        values, moved, _ = problems.function(x + unit * nudges)
        columns.append((moved - gradients) / np.where(np.isnan(values), np.nan, length)[:, None])
    found = np.stack(columns, axis=1)
    scale = np.sqrt(np.abs(found.diagonal(axis1=1, axis2=2)))
    scale = np.where(scale > 0, scale, 1.0)
    found = (found + found.mT) / 2 / scale[:, :, None] / scale[:, None, :]
    return np.where(np.isfinite(found).all(axis=(1, 2), keepdims=True), found, 0.0), scale


def _step(
    problems: Problems, x: Floats, gradients: Floats, damping: Floats
) -> tuple[Floats, RowSurveys]:
    whole, scale = _hessians(problems, x, gradients)
    held = np.where(gradients > 0, x == problems.lower, (x == problems.upper) & (gradients < 0))
    free = np.where(held[:, :, None] | held[:, None, :], np.eye(x.shape[1]), whole)
    curvatures, axes = np.linalg.eigh(free)
    slopes = np.einsum("rva,rv->ra", axes, np.where(held, 0.0, gradients / scale))
    # A quadratic's minimum is to be proven the only one, so it must curve upwards everywhere.
    least = np.asarray(np.linalg.eigvalsh(whole) if problems.quadratic else curvatures, float)[:, 0]
    extent = np.linalg.norm(problems.typical(x) * scale * ~held, axis=1) + TINY
    distance = np.linalg.norm(slopes / curvatures, axis=1) / extent
    surveys = RowSurveys(least, distance, problems.quadratic)
    distance = np.where(least > _LEAST_CURVATURE, distance, np.inf)
    bends = (
        np.abs(curvatures)
        + np.where(distance < NEAR_THE_BOTTOM, 0.0, damping + _LEAST_DAMPING)[:, None]
    )
    return np.where(held, 0.0, -np.einsum("rva,ra->rv", axes, slopes / bends) / scale), surveys


def _descend(problems: Problems, start: Floats) -> tuple[Floats, Floats, Bools]:
    """Each row's last point, its objective if it is feasible, and whether it is a minimum."""
    x = np.clip(start, problems.lower, problems.upper)
    values, gradients, feasible = problems.function(x)
    going, settled = ~np.isnan(values), np.zeros(len(x), bool)
    damping = np.full(len(x), 0.0 if problems.quadratic else _FIRST_DAMPING)
    for _ in range(_MOST_STEPS):
        if not going.any():
            break
        step, surveys = _step(problems, x, gradients, damping)
        distance = np.where(surveys.curvatures > _LEAST_CURVATURE, surveys.distances, np.inf)
        step = np.where(going[:, None] & np.isfinite(step), step, 0.0)
        trial = np.clip(x + step, problems.lower, problems.upper)
        new_values, new_gradients, new_feasible = problems.function(trial)
        # Very near a minimum, the objective's gain is lost in its rounding.
        near = (distance < NEAR_THE_BOTTOM) & ~np.isnan(new_values)
        better = going & ((new_values < values) | near)
        x, gradients = np.where(better[:, None], [trial, new_gradients], [x, gradients])
        values = np.where(better, new_values, values)
        feasible = np.where(better, new_feasible, feasible)
        damping = np.where(better, damping / 5, np.maximum(damping * 6, _DAMPING_AFTER_FAILURE))
        settled |= better & (distance < _SETTLED)
        going &= ~settled & (damping < _MOST_DAMPING)
    return x, np.where(feasible & ~np.isnan(values), values, np.inf), settled & feasible


def minimise(problems: Problems, seed: int) -> Floats:
    """Each row's minimum, from its start and from seeded ones, as a single solve tries.

    It is NaN unless the best feasible point reached is a strict minimum within the bounds alone.
    """
    random, start = np.random.default_rng(abs(seed)), problems.start
    with np.errstate(all="ignore"):
        opening, _, allowed = problems.function(start)
        best, lowest, settled = _descend(problems, start)
        for attempt, spread in enumerate(() if problems.quadratic else _SPREADS):
            around = best if attempt % 2 else start
            reach = spread * np.maximum(np.abs(around), 0.1 * problems.size)
            scattered = around + reach * random.uniform(-1, 1, start.shape)
            x, values, minimum = _descend(problems, scattered)
            margin = TIE * np.abs(values) + VANISHED * np.abs(opening)
            taken = (values + margin < lowest) | (minimum & ~settled & (values - margin <= lowest))
            best = np.where(taken[:, None], x, best)
            lowest, settled = np.where(taken, values, lowest), np.where(taken, minimum, settled)
        worse = allowed & (lowest > opening + DATA_NOISE * np.abs(opening))
    return np.where((settled & ~worse & ~np.isnan(opening))[:, None], best, np.nan)


def survey(problems: Problems, x: Floats) -> RowSurveys:
    with np.errstate(all="ignore"):
        gradients = problems.function(x)[1]
        surveys = _step(problems, x, gradients, np.zeros(len(x)))[1]
        usual, finer = (_hessians(problems, x, gradients, n)[1] for n in (_NUDGE, _NUDGE / 100))
        return replace(surveys, steady=np.abs(finer / usual - 1).max(axis=1) < _STEADY)
