"""A search that lets HiGHS keep the linear constraints, with secants standing in for the rest.

Random moves almost never keep several equalities at once. A linear programme always does.
"""

from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers.highs import Highs, Word
from sheetsolve.solvers.problem import Point, Problem, Programme
from sheetsolve.solvers.tolerances import HIGHS_NOISE
from sheetsolve.solvers.trials import Trials, magnitudes

_PRICE_OF_A_BREACH = 100  # times the dearest cost, so that a row is broken only if it must be
_WORK_WITH_INTEGERS, _WORK_WITHOUT = 0.02, 0.003  # of one programme, in nominal seconds


def _secants(trials: Trials, problem: Problem, point: Point) -> Floats:
    """Of the objective and each row: down to a variable's floor, or up from there.

    Across such a distance a fixed charge shows as a cost for each unit.
    """
    x, lower, upper = point.x, problem.lower, problem.upper
    size = magnitudes(x, lower, upper)
    ends = np.where(x > lower, np.maximum(lower, x - size), np.minimum(upper, x + size))
    ends = np.where(problem.integer, np.where(ends < x, np.floor(ends), np.ceil(ends)), ends)
    slopes = np.zeros((1 + len(point.rows), len(x)))
    for i in np.flatnonzero(ends != x):
        moved = x.copy()
        moved[i] = ends[i]
        if found := trials.at(moved):
            change = np.append(found.objective - point.objective, found.rows - point.rows)
            slopes[:, i] = change / (ends[i] - x[i])
    return slopes


def _programme(
    problem: Problem, linear: Programme, point: Point, slopes: Floats, cost: Floats
) -> Programme:
    """Each row that is not linear joins as its secant, which may be broken at a price."""
    from scipy.sparse import block_array, csr_array, eye_array

    count = len(point.rows)
    rest = np.flatnonzero(np.isinf(linear.row_lower[:count]) & np.isinf(linear.row_upper[:count]))
    normals = slopes[1 + rest]
    shift = normals @ point.x - point.rows[rest]
    helpers = len(linear.cost) - len(cost)
    give = eye_array(len(rest))
    wide = csr_array(np.pad(normals, ((0, 0), (0, helpers))))
    matrix = block_array([[linear.matrix, None, None], [wide, give, -give]])
    price = (
        _PRICE_OF_A_BREACH
        * (np.abs(cost).max() or 1.0)
        / np.maximum(np.abs(normals).max(axis=1, initial=0.0), HIGHS_NOISE)
    )
    return replace(
        linear,
        cost=np.concatenate([cost, np.zeros(helpers), price, price]),
        matrix=csr_array(matrix),
        row_lower=np.append(linear.row_lower, problem.row_lower[rest] + shift),
        row_upper=np.append(linear.row_upper, problem.row_upper[rest] + shift),
        lower=np.append(linear.lower, np.zeros(2 * len(rest))),
        upper=np.append(linear.upper, np.full(2 * len(rest), np.inf)),
        integer=np.append(linear.integer, np.zeros(2 * len(rest), bool)),
    )


def improve(
    trials: Trials, problem: Problem, linear: Programme, point: Point, noise: float
) -> Point:
    """Follow the secants from a point until they lead back. `noise` blurs the first costs."""
    best, visited = point, {point.x.tobytes()}
    for _ in range(8):
        slopes = _secants(trials, problem, point)
        cost = slopes[0] + noise * (np.std(slopes[0]) or 1.0) * trials.random.normal(
            size=len(point.x)
        )
        programme = _programme(problem, linear, point, slopes, cost)
        reach = 10 * magnitudes(point.x, problem.lower, problem.upper).max()
        for lower, upper in (
            (problem.lower, problem.upper),
            (
                np.maximum(problem.lower, point.x - reach),
                np.minimum(problem.upper, point.x + reach),
            ),
        ):
            highs = Highs(programme.within(lower, upper))
            highs.set(mip_rel_gap=1e-6, mip_max_nodes=200)
            trials.work += _WORK_WITH_INTEGERS if problem.has_integers else _WORK_WITHOUT
            if highs.run(trials) is not Word.UNBOUNDED:
                break
        if (z := highs.columns) is None:
            break
        x = np.where(problem.integer, np.round(z[: len(cost)]), z[: len(cost)]) + 0.0
        found = trials.at(np.clip(x, problem.lower, problem.upper))
        if found is None or found.x.tobytes() in visited:
            break
        visited.add(found.x.tobytes())
        point, best, noise = found, found if found.beats(best) else best, 0.0
    return best
