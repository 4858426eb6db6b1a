"""Iterative refinement of a linear programme, after Gleixner, Steffy and Wolter.

HiGHS cannot see a cost of 2 beside one of 1e13, nor a broken limit of 1e-9. So what is still wrong
is worked out exactly, magnified, and given to HiGHS as a programme of its own.
"""

import math

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.solvers.duality import Balance, exact_sums
from sheetsolve.solvers.evidence import Prices
from sheetsolve.solvers.highs import LARGEST_COST, Highs, Word
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.scaling import Units, power_of_two
from sheetsolve.solvers.tolerances import HIGHS_NOISE
from sheetsolve.solvers.trials import Trials

_ROUNDS = 12
# A magnified limit further off than this is left out, and met again in the next round if need be.
_FAR = 1e12


def with_slacks(programme: Programme, units: Units, rows: Ints) -> tuple[Programme, Units]:
    """With a column for the value of each of some rows, so that a row's price can be a cost."""
    from scipy.sparse import eye_array, hstack

    slacks = -eye_array(len(units.rows), format="csc")[:, rows]
    floors, ceilings = programme.row_lower.copy(), programme.row_upper.copy()
    floors[rows] = ceilings[rows] = 0.0
    widened = Programme(
        np.append(programme.cost, np.zeros(len(rows))),
        programme.offset,
        hstack([programme.matrix, slacks], format="csr"),
        floors,
        ceilings,
        np.append(programme.lower, programme.row_lower[rows]),
        np.append(programme.upper, programme.row_upper[rows]),
        np.append(programme.integer, np.zeros(len(rows), bool)),
    )
    return widened, Units(units.rows, np.append(units.columns, units.rows[rows]))


def refined(trials: Trials, programme: Programme, prices: Prices, first: Highs) -> Prices:
    """The most nearly settled prices and columns reached. `first` has a basis to start from."""
    every = np.arange(len(programme.row_lower))
    widened, units = with_slacks(programme, first.units, every)
    highs = Highs(widened, units)
    if (basis := first.solver.getBasis()).valid:
        basis.col_status = [*basis.col_status, *basis.row_status]
        basis.row_status = [highs.api.HighsBasisStatus.kLower] * len(every)
        highs.solver.setBasis(basis)
    best, nothing = prices, np.zeros(len(every))
    for _ in range(_ROUNDS):
        balance = Balance(programme, prices)
        if not balance.wrong.any():
            best = prices
        if balance.settled:
            break
        # The prices of rows with slack stay in, for this round to take them out.
        reduced = exact_sums(programme.cost, -programme.matrix.T, prices.layers)
        cost = np.append(reduced, list(map(math.fsum, zip(*prices.layers)))) * units.columns
        z, zoom = np.append(balance.columns, balance.rows), 1.0
        if balance.broken.any():
            zoom = power_of_two((balance.broken / units.rows).max())
        lower, upper = ((edge - z) / zoom for edge in (widened.lower, widened.upper))
        room = np.where(cost > 0, -lower, upper) / units.columns
        # What HiGHS can see of the room decides which costs have the wrong sign.
        seen = np.abs(cost) * (room > HIGHS_NOISE)
        worst = max(seen.max(), (balance.wrong * first.units.columns).max())
        highs.cost_unit = power_of_two(worst or np.abs(cost).max() / LARGEST_COST or 1.0)
        # Capping a cost that holds its column on a bound changes nothing while it stays there.
        cap = LARGEST_COST * highs.cost_unit
        highs.price(np.clip(cost, -cap, cap) / units.columns)
        far = _FAR * units.columns if zoom < 1 else np.inf
        highs.bound(np.where(lower < -far, -np.inf, lower), np.where(upper > far, np.inf, upper))
        left_over = -exact_sums(-balance.rows, programme.matrix, [balance.columns]) / zoom
        highs.limit(*[left_over if zoom < 1 else nothing] * 2)
        if highs.run(trials) is not Word.OPTIMAL or (step := highs.columns) is None:
            break
        count = len(programme.cost)
        moved = balance.columns + zoom * step[:count]
        # A long way from a bound, the step to it does not land on it exactly.
        for edge, way in ((programme.lower, lower), (programme.upper, upper)):
            moved = np.where(step[:count] == way[:count], edge, moved)
        prices = Prices(moved, (*prices.layers, highs.prices), prices.units)
    return best
