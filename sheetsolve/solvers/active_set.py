"""Finishing a convex quadratic programme from a point near its minimum.

HiGHS's answer holds only to its tolerances, and it may fail beside a heavy penalty. Here the
conditions for a minimum are solved as equations, for the limits that are reached.
"""

from functools import partial

import numpy as np

from sheetsolve.arrays import Floats, Sparse
from sheetsolve.solvers.duality import Balance, exact_sums
from sheetsolve.solvers.evidence import Prices
from sheetsolve.solvers.linear_fit import exact_sum
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.scaling import cheapest
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE, HIGHS_NOISE, REGULARISING
from sheetsolve.solvers.trials import Trials

_LARGE = 1000  # equations, past which a factorisation may outlast the time limit
_MOST_CHANGES, _MOST_REFINED, _MOST_CORRECTED = 100, 4, 12


def _solved(system: Sparse, right: Floats, count: int, units: Floats) -> Floats:
    """The first `count` unknowns are columns, and the rest prices."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    for _ in range(6):
        largest = abs(diags_array(units) @ system @ diags_array(units)).max(axis=1).toarray()
        units = units / np.sqrt(np.where(largest > 0, largest, 1.0).ravel())
    even = diags_array(units) @ system @ diags_array(units)
    signs = np.where(np.arange(len(right)) < count, 1.0, -1.0)
    factors = splu((even + diags_array(REGULARISING * signs)).tocsc())
    found = np.zeros(len(right))
    for _ in range(_MOST_CORRECTED):
        found += factors.solve(right * units - even @ found)
    return found * units


def finished(trials: Trials, programme: Programme, prices: Prices) -> Prices:
    """Each change reaches one more limit, or leaves the one whose price is most wrong."""
    from scipy.sparse import block_array

    matrix, hessian, count = programme.matrix, programme.hessian, len(programme.cost)
    assert hessian is not None
    z = np.clip(prices.columns, programme.lower, programme.upper)
    # The columns and then the rows, each held on its lower limit (-1), its upper (1) or free.
    lower = np.append(programme.lower, programme.row_lower)
    upper = np.append(programme.upper, programme.row_upper)
    units, values = np.append(prices.units.columns, prices.units.rows), np.append(z, matrix @ z)
    sizes = abs(matrix)
    near = HIGHS_NOISE * np.append(np.abs(z), sizes @ np.abs(z)) + ALGEBRA_NOISE * np.minimum(
        units, 1.0
    )
    held = np.select([values - lower <= near, upper - values <= near], [-1, 1])
    y = np.zeros((2, len(programme.row_lower)))  # a huge price needs a second layer of digits
    idle, root = 0, np.sqrt(cheapest(programme, prices.units))  # of a unit for the objective

    def reduced() -> Floats:
        return exact_sums(programme.cost + hessian @ z, -matrix.T, list(y))

    for _ in range(_MOST_CHANGES):
        trials.check()
        limits = np.where(held < 0, lower, upper)
        z = np.where(held[:count], limits[:count], z)
        free, rows = np.flatnonzero(held[:count] == 0), np.flatnonzero(held[count:])
        step, y = np.zeros(count), y * (held[count:] != 0)
        if free.size:
            normals = matrix[rows][:, free]
            system = block_array([[hessian[free][:, free], normals.T], [normals, None]])
            pulls = -reduced()[free]
            right = np.append(pulls, limits[count:][rows] - (matrix @ z)[rows])
            scale = np.append(units[free] / root, root / units[count:][rows])
            try:
                task = partial(_solved, system.tocsr(), right, len(free), scale)
                found = trials.wait_for(task) if len(right) > _LARGE else task()
            except RuntimeError:  # singular after all
                break
            step[free] = found[: len(free)]
            y[:, rows] = exact_sum(y[0, rows], y[1, rows] - found[len(free) :])
        values, moves = np.append(z, matrix @ z), np.append(step, matrix @ step)
        room = np.maximum(np.where(moves > 0, upper - values, values - lower), 0.0)
        reach = np.abs(z) + np.abs(step)
        passes = np.abs(moves) > room + ALGEBRA_NOISE * np.append(reach, sizes @ reach)
        shares = np.where((held == 0) & passes, room / np.abs(moves), 1.0)
        z = z + shares.min() * step
        if shares.min() < 1:
            held[shares.argmin()] = np.sign(moves[shares.argmin()])
            continue
        if not np.isfinite(z).all():
            break
        if Balance(programme, candidate := Prices(z, tuple(y), prices.units)).settled:
            return candidate
        slopes = np.append(reduced(), y[0])
        wrong = slopes * held * units * (lower < upper)
        if wrong.max() > 0:
            held[wrong.argmax()] = 0
        elif (idle := idle + 1) > _MOST_REFINED:
            break
    return prices
