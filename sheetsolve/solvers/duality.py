"""The arithmetic that shows what a programme's prices and rays are worth, in the sheet's units.

Each test is against the size of the terms in one column or row, so no scaling can hide a fault.
"""

import math
from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Bools, Floats, Sparse
from sheetsolve.solvers import scaling
from sheetsolve.solvers.evidence import Contradiction, Prices, Ray
from sheetsolve.solvers.linear_fit import exact_product
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.tolerances import DATA_NOISE, EPSILON, HIGHS_NOISE

# In a quadratic, a slope that is left over costs only about its square.
_SLOPE_LEFT_OVER = 1e-9
# Where huge prices cancel, a reduced cost must also be this small beside the smallest cost.
_UNSEEN = 1e-7


def exact_sums(constants: Floats, matrix: Sparse, vectors: Sequence[Floats]) -> Floats:
    """The constants plus the matrix times each vector, rounded only once."""
    matrix = matrix.tocsr()
    pieces = [part for v in vectors for part in exact_product(matrix.data, v[matrix.indices])]
    flat, ends = np.column_stack(pieces).ravel().tolist(), (matrix.indptr * len(pieces)).tolist()
    runs = zip(constants.tolist(), ends, ends[1:])
    return np.array([math.fsum([first, *flat[start:stop]]) for first, start, stop in runs])


class Balance:
    """How some prices balance the costs at a point, and the bound that follows."""

    def __init__(self, programme: Programme, prices: Prices) -> None:
        self.programme, self.units = programme, prices.units
        self.columns = z = np.clip(prices.columns, programme.lower, programme.upper)
        matrix, self._sizes = programme.matrix, abs(programme.matrix)
        self._noticeable = scaling.noticeable(programme, self.units, z)
        self.rows, self.row_terms = matrix @ z, self._sizes @ np.abs(z)
        offered = np.sum(prices.layers, axis=0)
        limits = np.where(offered > 0, programme.row_lower, programme.row_upper)
        near = HIGHS_NOISE * self.row_terms + self._dust
        # A row with slack has no price.
        binding = (np.sign(offered) * (self.rows - limits) <= near) & np.isfinite(limits)
        self.layers = [layer * (binding & (offered != 0)) for layer in prices.layers]
        self.prices = offered * binding
        self.reduced, self._allowed = self._reduced_costs()
        self._slack = np.where(self.prices != 0, self.rows - np.nan_to_num(limits), 0.0)
        dear = np.abs(self.prices) * self.row_terms * EPSILON > DATA_NOISE * programme.size(z)
        if dear.any():
            self._slack[dear] = exact_sums(-limits[dear], matrix[np.flatnonzero(dear)], [z])

    @property
    def _dust(self) -> Floats:
        """What rounding leaves in a row whose terms should all be 0."""
        return DATA_NOISE * np.minimum(self.units.rows, 1.0)

    def _reduced_costs(self) -> tuple[Floats, Floats]:
        """With the size up to which each counts as 0."""
        programme, z = self.programme, self.columns
        slopes, own, share = programme.cost, np.abs(programme.cost), DATA_NOISE
        curved = np.zeros(len(z))
        if programme.hessian is not None:
            slopes, curved = slopes + programme.hessian @ z, abs(programme.hessian) @ np.abs(z)
            share = _SLOPE_LEFT_OVER
        priced = np.abs(self.prices) @ self._sizes
        least = self._noticeable / self.units.columns
        least = np.minimum(least, own[own > 0].min(initial=np.inf))
        allowed = np.minimum(
            share * (own + curved + priced + least),
            share * own + 50 * EPSILON * curved + _UNSEEN * least,
        )
        reduced = slopes - self.prices @ programme.matrix
        error = 10 * EPSILON * np.abs(self.layers).sum(axis=0) @ self._sizes
        if (doubtful := np.flatnonzero(error > allowed)).size:
            columns = programme.matrix.T.tocsr()[doubtful]
            reduced[doubtful] = exact_sums(slopes[doubtful], -columns, self.layers)
        return reduced, allowed

    def _gains(self) -> tuple[Floats, Bools]:
        """What moving each column could gain at these prices, and whether that is a real move."""
        programme, z, pull = self.programme, self.columns, np.abs(self.reduced)
        room = np.where(self.reduced > 0, z - programme.lower, programme.upper - z)
        room = np.where(pull > self._allowed, room, 0.0)
        gains, moves = pull * room, room > HIGHS_NOISE * np.abs(z)
        if programme.hessian is not None:
            # A column that curves by itself gains no more than at the bottom of its parabola.
            diagonal = programme.hessian.diagonal()
            alone = (diagonal > 0) & (abs(programme.hessian).sum(axis=1) == diagonal)
            gains[alone] = np.minimum(gains[alone], pull[alone] ** 2 / diagonal[alone] / 2)
        return gains, moves & (gains > DATA_NOISE * self._noticeable)

    @property
    def wrong(self) -> Floats:
        """The size of each reduced cost that has the wrong sign."""
        return np.abs(self.reduced) * self._gains()[1]

    @property
    def bound(self) -> float:
        """No point that meets the constraints has a lower objective."""
        gap = self._gains()[0].sum() + self.prices @ self._slack
        return self.programme.value(self.columns) - float(gap)

    @property
    def broken(self) -> Floats:
        """By how much each row is broken, where that is more than rounding."""
        programme = self.programme
        shortfall = np.maximum(programme.row_lower - self.rows, self.rows - programme.row_upper)
        return np.where(shortfall > DATA_NOISE * self.row_terms + self._dust, shortfall, 0.0)

    @property
    def settled(self) -> bool:
        return not (self.wrong.any() or self.broken.any())


def is_contradiction(programme: Programme, evidence: Contradiction) -> bool:
    """Farkas's test: these multiples of the rows ask for more than the bounds can give."""
    weights = evidence.weights
    limits = np.where(weights > 0, programme.row_lower, programme.row_upper)
    used = (weights != 0) & np.isfinite(limits)
    weights = weights * used
    pulls, terms = weights @ programme.matrix, np.abs(weights) @ abs(programme.matrix)
    live = np.abs(pulls) > DATA_NOISE * terms
    ends = np.where(pulls > 0, programme.upper, programme.lower)
    parts = np.append(weights[used] * limits[used], -pulls[live] * ends[live])
    return bool(parts.sum() > 10 * EPSILON * np.abs(parts).sum())


def is_ray(programme: Programme, evidence: Ray) -> bool:
    """Whether no limit, however far off, and no curvature stands in its way."""
    way = evidence.direction

    def leaves(
        moves: Floats, terms: Floats | float, lower: Floats | float, upper: Floats | float
    ) -> bool:
        limits = np.where(moves > 0, upper, lower)
        return bool((np.isfinite(limits) & (np.abs(moves) > DATA_NOISE * terms)).any())

    matrix, hessian = programme.matrix, programme.hessian
    return not (
        programme.cost @ way >= -DATA_NOISE * np.abs(programme.cost) @ np.abs(way)
        or leaves(way, 0.0, programme.lower, programme.upper)
        or leaves(matrix @ way, abs(matrix) @ np.abs(way), programme.row_lower, programme.row_upper)
        or (hessian is not None and leaves(hessian @ way, abs(hessian) @ np.abs(way), 0.0, 0.0))
    )
