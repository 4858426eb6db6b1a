"""Linear least squares to the last digit that the data allow."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE, NO_MOVE, TINY

# A coefficient with less part than this in every undetermined direction is only rounded by them.
_NO_PART = 1e-7


def triangle_of(matrix: Floats) -> Floats:
    """The R of its QR factors. NumPy's stubs say that this mode gives Q too."""
    return cast(Floats, np.linalg.qr(matrix, mode="r"))


@np.errstate(all="ignore")
def column_lengths(matrix: Floats) -> Floats:
    """Also where the squares would overflow or vanish, as those of year^60 do."""
    lengths: Floats = np.linalg.norm(matrix, axis=0)
    if (extreme := ~((lengths > 1e-140) & (lengths < 1e140))).any():
        lengths[extreme] = np.hypot.reduce(matrix[:, extreme], axis=0, initial=0.0)
    return lengths


@dataclass(frozen=True)
class Factors:
    """The singular values and right vectors of a design whose columns were scaled to length 1."""

    scales: Floats
    singular: Floats
    vectors: Floats  # one row for each singular value
    undetermined: Floats  # one row for each direction that the data say nothing about
    projected: Floats  # the target in the left vectors, if one was given

    @classmethod
    def of(cls, design: Floats, target: Floats | None = None) -> "Factors":
        count = design.shape[1]
        lengths = column_lengths(design)
        # Powers of two, so that scaling rounds nothing.
        scales = np.exp2(np.round(np.log2(np.where(lengths > 0, lengths, 1.0))))
        last = np.zeros(len(design)) if target is None else target
        triangle = triangle_of(np.column_stack([design / scales, last]))[:count]
        left, singular, right = np.linalg.svd(triangle[:, :count])
        rank = int((singular > ALGEBRA_NOISE * singular[0]).sum())
        projected = left[:, :rank].T @ triangle[:, count]
        return cls(scales, singular[:rank], right[:rank], right[rank:], projected)

    @property
    def rank(self) -> int:
        return len(self.singular)

    @property
    def identified(self) -> Bools:
        """Which coefficients the data determine."""
        shares: Floats = np.abs(self.undetermined).max(axis=0, initial=0.0)
        return shares < _NO_PART

    @property
    def root(self) -> Floats:
        """R such that R'R is the inverse of X'X."""
        return self.vectors / self.singular[:, None] / self.scales

    @property
    def solution(self) -> Floats:
        return self.projected @ self.root


def _halves(x: Floats) -> tuple[Floats, Floats]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def exact_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """A product and its rounding error (Dekker)."""
    (a_high, a_low), (b_high, b_low), rounded = _halves(a), _halves(b), a * b
    return rounded, a_high * b_high - rounded + a_high * b_low + a_low * b_high + a_low * b_low


def exact_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """A sum and its rounding error (Knuth)."""
    rounded = a + b
    part = rounded - a
    return rounded, (a - (rounded - part)) + (b - part)


def _slope(columns: Floats, target: Floats, solution: Floats) -> Floats:
    """X'(y - Xb) in twice the working precision."""
    high, low = target, np.zeros(len(target))
    for column, coefficient in zip(columns, solution):
        term, error = exact_product(column, -coefficient)
        high, lost = exact_sum(high, term)
        low = low + (lost + error)
    high, low = exact_sum(high, low)
    slope = []
    for column in columns:
        terms, errors = exact_product(column, high)
        # Cut at one binary place, the leading parts add up exactly.
        bound = np.exp2(np.ceil(np.log2(np.abs(terms).max() * len(terms) + TINY)) + 1)
        leading = (terms + bound) - bound
        slope.append(leading.sum() + ((terms - leading) + errors + column * low).sum())
    return np.array(slope)


def least_squares(design: Floats, target: Floats, start: Floats) -> tuple[Floats, Factors]:
    """What the data leave undetermined stays as near to the start as it can."""
    factors = Factors.of(design, target)
    free = factors.undetermined
    solution = factors.solution + (free @ (start * factors.scales)) @ free / factors.scales
    columns, root = np.ascontiguousarray(design.T), factors.root
    # Refinement regains the digits that a large residual or a near collinearity costs.
    for _ in range(4):
        with np.errstate(over="ignore", invalid="ignore"):
            correction = (root @ _slope(columns, target, solution)) @ root
        if not np.isfinite(correction).all():
            break
        solution = solution + correction
        if (np.abs(correction) <= NO_MOVE * np.abs(solution)).all():
            break
    return solution, factors
