"""Units for a programme in which HiGHS's absolute tolerances mean something."""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.tolerances import DATA_NOISE

# A linear programme whose numbers are all in this range is left as it is.
_COMFORTABLE = 1e-4, 1e7
# People type a huge limit for no limit, and a huge multiplier for "as much as you like". Neither
# says how large a variable is. A limit is huge if it is this many times the smaller ones.
_HUGE = 1e7
_NO_SIZE = 1e19  # a number beyond this, or below its inverse, stands for infinity or 0
_LITTLE_SAY = 1e-3  # the weight of an integer's large multiplier in choosing the units
# The largest cost must reach this. HiGHS ends a search among integers within 1e-6 of the bound.
_ENOUGH_WITH_INTEGERS, _ENOUGH_WITHOUT = 1e3, 0.1
_ROUNDS = 20


@dataclass(frozen=True)
class Units:
    """Powers of two, so that scaling rounds nothing."""

    rows: Floats
    columns: Floats

    @classmethod
    def plain(cls, programme: Programme) -> "Units":
        return cls(np.ones(len(programme.row_lower)), np.ones(len(programme.cost)))


def power_of_two(number: float) -> float:
    return float(np.exp2(np.round(np.log2(number))))


def _typical(logs: Floats, say: Floats, groups: Floats, count: int) -> Floats:
    totals = np.bincount(groups, say, count)
    return np.bincount(groups, logs * say, count) / np.where(totals > 0, totals, 1.0)


def units(programme: Programme, huge_limits: bool = False) -> Units:
    """An integer keeps its unit. `huge_limits` says that those are really reached."""
    entries, integer = programme.matrix.tocoo(), programme.integer
    height, width = entries.shape
    limits = np.abs(
        np.concatenate([programme.row_lower, programme.row_upper, programme.lower, programme.upper])
    )
    # A row's limits count as one more column, and a column's bounds as one more row.
    rows = np.concatenate([entries.row, *[np.arange(height)] * 2, np.full(2 * width, height)])
    columns = np.concatenate([entries.col, np.full(2 * height, width), *[np.arange(width)] * 2])
    sizes = np.append(np.abs(entries.data), limits)
    real = (sizes > 1 / _NO_SIZE) & np.isfinite(sizes)
    is_limit = (rows == height) | (columns == width)
    if not huge_limits and (real & is_limit).any():
        usual = np.quantile(sizes[real & is_limit], 0.25, method="lower")
        real &= ~is_limit | (sizes < min(_HUGE * max(usual, 1.0), _NO_SIZE))
    rows, columns, logs = rows[real], columns[real], np.log2(sizes[real])
    curved, even, pull = _curvature(programme)
    low, high = np.log2(_COMFORTABLE)
    if not curved.size and ((low <= logs) & (logs <= high)).all():
        return Units.plain(programme)
    logs[rows == height] *= -1
    say = np.where(np.append(integer, False)[columns] & (logs > high / 2), _LITTLE_SAY, 1.0)
    row_units, column_units = np.zeros(height + 1), np.zeros(width + 1)
    for _ in range(_ROUNDS):
        if curved.size:
            # Equal curvature in every column, at the size that the limits or the pull suggest.
            size = np.mean(column_units[curved] - even) if is_limit[real].any() else np.inf
            column_units[curved] = even + np.nan_to_num(min(size, pull), posinf=0.0)
            column_units[:-1] *= ~integer
        row_units[:-1] = _typical(logs + column_units[columns], say, rows, height + 1)[:-1]
        final = column_units.copy()
        column_units[:-1] = _typical(row_units[rows] - logs, say, columns, width + 1)[:-1]
        column_units[:-1] *= ~integer
        alone = np.bincount(columns, minlength=width + 1) == 0
        column_units[alone] = final[alone]
    column_units = final if curved.size else column_units
    return Units(np.exp2(np.round(row_units[:-1])), np.exp2(np.round(column_units[:-1])))


def _curvature(programme: Programme) -> tuple[Ints, Floats, float]:
    """The curved columns, then as logarithms: units that even them, and the minimum's size."""
    if programme.hessian is None:
        return np.empty(0, np.int64), np.empty(0), np.inf
    diagonal = programme.hessian.diagonal()
    curved = np.flatnonzero(diagonal > 0)
    roots = np.sqrt(diagonal[curved])
    pull = np.abs(programme.cost[curved] / roots).max()
    return curved, -np.log2(roots), float(np.log2(pull)) if pull else np.inf


def cheapest(programme: Programme, units: Units) -> float:
    """The least that one unit of a column adds to the objective, if any adds anything."""
    if programme.step:
        return programme.step
    costs = np.abs(programme.cost) * units.columns
    if programme.hessian is not None:
        costs = np.append(costs, programme.hessian.diagonal() * units.columns**2)
    return float(costs[costs > 0].min()) if costs.any() else 0.0


def noticeable(programme: Programme, units: Units, z: Floats) -> float:
    """A small change in the objective near z. Large units must not make it a large one."""
    in_the_sheet = max(cheapest(programme, Units.plain(programme)), programme.size(z))
    return min(cheapest(programme, units), in_the_sheet)


def cost_unit(programme: Programme, units: Units, reach: float) -> float:
    """One in which the small costs show, unless the largest would then be above the `reach`."""
    if programme.hessian is not None:
        return power_of_two((programme.hessian.diagonal() * units.columns**2).max() / 128)
    largest = (np.abs(programme.cost) * units.columns).max(initial=0.0)
    if largest == 0:
        return 1.0
    least = cheapest(programme, units)
    low, high = _COMFORTABLE
    enough = _ENOUGH_WITH_INTEGERS if programme.integer.any() else _ENOUGH_WITHOUT
    if least >= low and enough <= largest <= min(high, reach):
        return 1.0
    return power_of_two(max(min(largest / 4096, least * 100), largest / reach))


def spread(programme: Programme, units: Units) -> float:
    """The greatest ratio of two coefficients in a row, the larger being an integer's.

    HiGHS takes a number within 1e-6 of a whole one as whole, which such a ratio multiplies.
    """
    entries = programme.matrix.tocoo()
    sizes, height = np.abs(entries.data) * units.columns[entries.col], entries.shape[0]
    top, least = np.zeros(height), np.full(height, np.inf)
    whole = programme.integer[entries.col]
    np.maximum.at(top, entries.row[whole], sizes[whole])
    # What is left of 0.1+0.2-0.3 is no coefficient.
    real = (np.abs(entries.data) > DATA_NOISE) | (sizes > DATA_NOISE * top[entries.row])
    np.minimum.at(least, entries.row[real], sizes[real])
    limited = np.isfinite(programme.row_lower) | np.isfinite(programme.row_upper)
    return float((top / least)[limited].max(initial=1.0))
