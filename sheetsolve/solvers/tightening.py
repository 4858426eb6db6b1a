"""An integer programme restated so that HiGHS's tolerances cannot change its answer."""

from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Floats, Sparse
from sheetsolve.solvers.duality import exact_sums
from sheetsolve.solvers.evidence import Prices
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.refinement import with_slacks
from sheetsolve.solvers.scaling import Units
from sheetsolve.solvers.tolerances import EPSILON

_ROUNDS = 10
_WORTH_CUTTING = 100  # times what is needed
_SAFETY = 1e-9  # an implied bound is loosened by this share, for rounding
_LARGEST_KEPT = 1e6  # a larger implied bound would only be one more huge number


def _most(matrix: Sparse, lower: Floats, upper: Floats) -> Floats:
    """The greatest value of each entry's term."""
    most: Floats = matrix.data * np.where(matrix.data > 0, upper[matrix.col], lower[matrix.col])
    return most


def _implied_bounds(programme: Programme, ceiling: float) -> tuple[Floats, Floats]:
    """That the rows put on each column, among points whose objective is within the ceiling."""
    from scipy.sparse import csr_array, vstack

    # Every limit as a floor.
    matrix = vstack([programme.matrix, -programme.matrix, csr_array(-programme.cost[None])]).tocoo()
    floors = np.concatenate(
        [programme.row_lower, -programme.row_upper, [programme.offset - ceiling]]
    )
    lower, upper = programme.lower.copy(), programme.upper.copy()
    rows, rising = matrix.row, matrix.data > 0
    for _ in range(_ROUNDS):
        most = _most(matrix, lower, upper)
        endless = np.isinf(most)
        most[endless] = 0.0
        total, size, open_ends = (
            np.bincount(rows, lane, len(floors))[rows] for lane in (most, np.abs(most), endless)
        )
        margin = 100 * EPSILON * (size + np.abs(floors[rows]))
        needed = floors[rows] - (total - most) - margin
        found = (needed - _SAFETY * np.abs(needed)) / matrix.data
        known = (open_ends == endless) & np.isfinite(found)
        before = lower.copy(), upper.copy()
        np.maximum.at(lower, matrix.col[known & rising], found[known & rising])
        np.minimum.at(upper, matrix.col[known & ~rising], found[known & ~rising])
        lower = np.where(programme.integer, np.ceil(lower), lower)
        upper = np.where(programme.integer, np.floor(upper), upper)
        if np.array_equal(before, (lower, upper)) or (lower > upper).any():
            break
    return lower, upper


def with_least_multipliers(programme: Programme, units: Units, ceiling: float) -> Programme:
    """x <= 1e12*y becomes x <= 90*y where x cannot pass 90, or could only above the ceiling."""
    from scipy.sparse import csr_array

    lower, upper = _implied_bounds(programme, ceiling)
    if (lower > upper).any():
        return programme
    floor, top = (
        np.where(programme.integer & (np.abs(implied) <= _LARGEST_KEPT), implied, own)
        for own, implied in ((programme.lower, lower), (programme.upper, upper))
    )
    floors, ceilings = programme.row_lower, programme.row_upper
    one_sided = np.isfinite(floors) != np.isfinite(ceilings)
    signs, limits = np.where(np.isfinite(ceilings), 1.0, -1.0), np.minimum(ceilings, -floors)
    matrix = programme.matrix.tocoo(copy=True)
    rows, columns = matrix.row, matrix.col
    matrix.data *= signs[rows]
    most = _most(matrix, lower, upper)
    total, size = (np.bincount(rows, lane, len(limits)) for lane in (most, np.abs(most)))
    # One step of an integer never needs to give more room than the row can be broken by.
    least = np.full(len(limits), np.inf)
    np.minimum.at(least, rows, np.abs(matrix.data) * units.columns[columns])
    enough = np.maximum((total - limits) * 1.01 + 100 * EPSILON * size, least)[rows]
    ends = np.where(matrix.data > 0, top[columns], floor[columns])
    cut = one_sided[rows] & programme.integer[columns] & (matrix.data * ends == most)
    cut &= np.abs(matrix.data) > _WORTH_CUTTING * enough
    smaller = np.where(cut, np.sign(matrix.data) * enough, matrix.data)
    ends = np.where(cut, ends, 0.0)
    limits = limits - np.bincount(rows, matrix.data * ends, len(limits))
    limits = limits + np.bincount(rows, smaller * ends, len(limits))
    return replace(
        programme,
        matrix=csr_array((smaller * signs[rows], (rows, columns)), shape=matrix.shape),
        row_lower=np.where(one_sided & (signs < 0), -limits, floors),
        row_upper=np.where(one_sided & (signs > 0), limits, ceilings),
        lower=floor,
        upper=top,
    )


def with_capped_costs(
    programme: Programme, units: Units, relaxed: Prices, bound: float, cap: float
) -> tuple[Programme, Units]:
    """A relaxation with no cost above the cap, given the optimum with no integers and its `bound`.

    With the huge prices of that optimum taken out, each huge cost holds a column on a bound. A
    smaller one can only lower the objective, and changes nothing if the column stays there.
    """
    prices = np.sum(relaxed.layers, axis=0)
    limits = np.where(prices > 0, programme.row_lower, programme.row_upper)
    prices = np.where((np.abs(prices) * units.rows > cap) & np.isfinite(limits), prices, 0.0)
    # An equality's price only moves the offset.
    loose = np.flatnonzero((prices != 0) & (programme.row_lower < programme.row_upper))
    widened, units = with_slacks(programme, units, loose)
    cost = np.append(exact_sums(programme.cost, -programme.matrix.T, [prices]), prices[loose])
    z = np.append(np.clip(relaxed.columns, programme.lower, programme.upper), limits[loose])
    held = z == np.where(cost > 0, widened.lower, widened.upper)
    cost = np.where(held, np.clip(cost * units.columns, -cap, cap) / units.columns, cost)
    return replace(widened, cost=cost, offset=bound - float(cost @ z)), units
