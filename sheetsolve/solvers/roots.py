"""Many equations of one unknown each, solved together to the last digit.

Each row walks outwards from its start, on whichever side is nearer to zero, until it meets a lead:
a change of sign, the edge of an error value, or a turn. The lead is narrowed to neighbouring
floats, and is a root only if the function really closes in on zero there. If it is a pole or a
jump, the walk goes on.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints, Sparse
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE, AS_ZERO, EPSILON, LEAST_SIZE, NO_MOVE, VAST

# From each row's unknown to its residual, which is NaN where the sheet gives no number.
Function = Callable[[Floats], Floats]

_FARTHEST = 1e22  # times the start's size
_MOST_LEADS = 40
_MOST_NARROWINGS = 160
# Not a half, so that round numbers, where formulas divide by zero, are seldom hit.
_SPLIT = 0.4871
_FIRST_STRIDE = 0.0097  # of the start's size, and not round for the same reason
_DECADES = 3  # strides grow faster once they are so many powers of ten past the start's size and 1
_GOLDEN = 0.381966
# A turn is followed until its ends differ from its middle by less than this share. A peak may hide
# a pole that is far narrower than any dip.
_LEVEL_DIP, _LEVEL_PEAK = 1e-2, 1e-9
_UNDERFLOWING = 1e-200  # residuals this small on both sides are a curve's tail, as of EXP(-x)
_BESIDE_ZERO = 1e-290  # an unknown this small got there only by closing in on 0
_AROUND = 1e-3  # of the unknown's size
# A root's residual is at most this share of the residual 0.1% away. Formulas that can jump, and
# curves that only touch zero, get less of the benefit of the doubt.
_CONTINUOUS, _STEPPED, _TOUCHING = 1e-3, 1e-8, 1e-9


@dataclass(frozen=True)
class Roots:
    x: Floats  # NaN where none was found
    allowed: Floats  # the residual that rounding explains
    leaps: Floats  # where the function passed zero without reaching it, or NaN


def _ordinal(x: Floats) -> Ints:
    """Integers that count the floats."""
    return np.abs(x).view(np.int64) * np.where(x < 0, -1, 1)


def _halfway(a: Floats, b: Floats) -> Floats:
    """With as many floats on either side, so that 64 halvings settle any interval."""
    i, j = _ordinal(a), _ordinal(b)
    middle = (i >> 1) + (j >> 1) + (i & j & 1)
    halfway: Floats = np.copysign(np.abs(middle).view(np.float64), middle)
    return halfway


def _interpolated(newest: Floats, other: Floats, oldest: Floats) -> Floats:
    """Chandrupatla's step, as a share of the way from one end to the other; NaN if unsafe."""
    (x1, f1), (x2, f2), (x3, f3) = newest, other, oldest
    xi, phi = (x1 - x2) / (x3 - x2), (f1 - f2) / (f3 - f2)
    share = f1 / (f1 - f2) * f3 / (f3 - f2)
    share += (x3 - x1) / (x2 - x1) * f1 / (f3 - f1) * f2 / (f3 - f2)
    safe = (phi * phi < xi) & ((1 - phi) ** 2 < 1 - xi) & (f1 * f2 < 0)
    return np.where(safe, share, np.nan)


class _RootSearch:
    """A point is an array of two lanes: the unknowns, and the residuals there."""

    def __init__(self, function: Function, start: Floats, low: float, high: float) -> None:
        self._function, self._ends, count = function, np.array([low, high]), len(start)
        self.start = np.clip(start, low, high)
        self.size = np.where(self.start == 0, min(1.0, high - low), np.abs(self.start))
        self.origin = self.at(np.arange(count), self.start)
        # For each row's two sides: the walk's last point, the one before, and its next stride.
        self._last = np.stack([self.origin] * 2, axis=-1)
        self._before = np.full((2, count, 2), np.nan)
        self._stride = _FIRST_STRIDE * self.size[:, None] * [-1.0, 1.0]
        self._longest = (high - low) / 63

    def at(self, rows: Ints, x: Floats) -> Floats:
        whole = self.start.copy()
        whole[rows] = x = np.clip(x, *self._ends)
        return np.array([x, self._function(whole)[rows] if len(rows) else x])

    def _sides(self, rows: Ints) -> tuple[Ints, Ints]:
        """The rows that can still walk, and the side that each takes."""
        x, f = self._last[:, rows]
        gone = np.abs(x - self.start[rows, None])
        promise = np.where(gone == 0, -1.0, np.minimum(np.nan_to_num(np.abs(f), nan=VAST), VAST))
        ended = (x == self._ends) | (gone > _FARTHEST * np.maximum(self.size[rows, None], 1.0))
        promise[ended] = np.inf
        sides = np.where(
            promise[:, 0] == promise[:, 1], gone[:, 1] <= gone[:, 0], promise[:, 1] < promise[:, 0]
        )
        going = ~ended.all(axis=1)
        return rows[going], sides[going].astype(np.intp)

    def _step(self, rows: Ints, sides: Ints) -> Floats:
        """The walk's latest three points."""
        before, last = self._before[:, rows, sides], self._last[:, rows, sides]
        stride = self._stride[rows, sides]
        new = self.at(rows, last[0] + np.clip(stride, -self._longest, self._longest))
        length = np.abs(stride)
        ordinary = (length < 10**_DECADES * self.size[rows]) | (np.abs(np.log10(length)) < _DECADES)
        self._stride[rows, sides] = np.clip(stride * np.where(ordinary, 2.0, 8.0), -VAST, VAST)
        self._before[:, rows, sides], self._last[:, rows, sides] = last, new
        first = np.isnan(self._before[0, rows, 1 - sides])
        self._before[:, rows[first], 1 - sides[first]] = new[:, first]
        return np.array([before, last, new])

    def leads(self, rows: Ints) -> tuple[Ints, Floats, Floats]:
        """The rows that meet a lead, and its two ends. The first end has a value."""
        count = len(self.start)
        found, turns = np.full((2, 2, count), np.nan), np.full((3, 2, count), np.nan)
        taken = np.zeros(count, np.intp)
        while (walk := self._sides(rows))[0].size:
            rows, taken[walk[0]] = walk
            before, last, new = points = self._step(*walk)
            valued = ~np.isnan(last[1])
            met = (np.sign(last[1]) != np.sign(new[1])) & (valued | ~np.isnan(new[1]))
            found[..., rows[met]] = np.where(valued, [last, new], [new, last])[..., met]
            earlier, later = before[1] / last[1], new[1] / last[1]
            dip, peak = (earlier > 1) & (later >= 1), (earlier > 0) & (earlier < 1) & (later < 1)
            turning = ~met & (dip | peak)
            turns[..., rows[turning]] = points[..., turning]
            rows = rows[~met & ~turning]
        rows = np.flatnonzero(~np.isnan(turns[1, 0]))
        near, extreme = turns[0][:, rows], self._extreme(rows, *turns[..., rows])
        across = extreme[1] / near[1] <= 0
        found[..., rows] = np.where(across, near, extreme), extreme
        # Zero is crossed a second time beyond that point, so the walk resumes from it.
        self._last[:, rows[across], taken[rows[across]]] = extreme[:, across]
        rows = np.flatnonzero(~np.isnan(found[0, 0]))
        return rows, found[0][:, rows], found[1][:, rows]

    def _extreme(self, rows: Ints, a: Floats, middle: Floats, b: Floats) -> Floats:
        """Follow a turn by golden sections, to its tip or to a point across zero.

        A dip may hide two roots, and a peak a pole with a root beside it.
        """
        dip, sign = a[1] / middle[1] > 1, np.sign(middle[1])
        for _ in range(80):
            bent = np.abs(np.array([a[1], b[1]]) / middle[1] - 1).max(axis=0)
            apart = np.abs(b[0] - a[0]) > 4 * EPSILON * np.abs(middle[0])
            i = np.flatnonzero(
                (bent > np.where(dip, _LEVEL_DIP, _LEVEL_PEAK)) & apart & (middle[1] * sign > 0)
            )
            if not i.size:
                break
            here = middle[:, i]
            towards_b = np.abs(b[0, i] - here[0]) > np.abs(a[0, i] - here[0])
            wide, narrow = np.where(towards_b, [b[:, i], a[:, i]], [a[:, i], b[:, i]])
            new = self.at(rows[i], here[0] + _GOLDEN * (wide[0] - here[0]))
            ratio = new[1] / here[1]
            further = (ratio <= 0) | np.where(dip[i], ratio < 1, ratio > 1)
            a[:, i], middle[:, i], b[:, i] = np.where(
                further, [here, new, wide], [narrow, here, new]
            )
        return middle

    def narrowed(self, rows: Ints, inner: Floats, outer: Floats) -> tuple[Floats, Floats, Bools]:
        """Close in on where the residual stops having the sign that it has at `inner`.

        Gives the better end, the other, and whether the opposite sign was seen.
        """
        inner, outer = inner.copy(), outer.copy()
        i, sign = np.arange(len(rows)), np.sign(inner[1])
        crossing = np.sign(outer[1]) == -sign
        newest, other, oldest = inner.copy(), outer.copy(), np.full_like(inner, np.nan)
        for round_ in range(_MOST_NARROWINGS):
            middle = _halfway(newest[0], other[0])
            hit = (newest[1] == 0) & (other[1] * oldest[1] < 0)
            going = (middle != newest[0]) & (middle != other[0]) & ~hit
            if not going.all():
                inner[:, i], outer[:, i] = newest, other
                i, middle = i[going], middle[going]
                newest, other, oldest = newest[:, going], other[:, going], oldest[:, going]
            if not i.size:
                break
            way = other[0] - newest[0]
            share = _interpolated(newest, other, oldest)
            # A step of at least a few floats lands beyond the root, and so closes the far end.
            least = np.minimum(2 * EPSILON * np.abs(newest[0] / way), 0.5)
            x = newest[0] + way * np.clip(share, least, 1 - least)
            plain = newest[0] + _SPLIT * way if round_ < 16 else middle
            x = np.where(np.isnan(share) | (round_ > 30 and round_ % 2 == 0), plain, x)
            new = self.at(rows[i], np.where((x == newest[0]) | (x == other[0]), middle, x))
            crossing[i] |= np.sign(new[1]) == -sign[i]
            same = (np.sign(new[1]) == sign[i]) == (np.sign(newest[1]) == sign[i])
            oldest, other = np.where(same, [newest, other], [other, newest])
            newest = new
        nearer = ~(np.abs(outer[1]) < np.abs(inner[1])) & ~np.isnan(inner[1])
        return (
            np.where(nearer, inner, outer),
            np.where(nearer, outer, inner),
            crossing & (sign != 0),
        )

    def _around(self, rows: Ints, x: Floats) -> Floats:
        """The size of the residual 0.1% to either side. It is NaN past the bracket."""
        reach = _AROUND * np.maximum(np.abs(x), LEAST_SIZE * np.minimum(self.size[rows], 1.0))
        found = []
        for moved in (x - reach, x + reach):
            there, f = self.at(rows, moved)
            found.append(np.where(there == moved, np.abs(f), np.nan))
        return np.array(found)

    def is_root(
        self,
        rows: Ints,
        best: Floats,
        beside: Floats,
        stepped: Bools,
        rounding: Floats,
        crossing: Bools,
    ) -> Bools:
        """Of a narrowed lead. `crossing` says that it had a value of each sign."""
        sides = self._around(rows, best[0])
        share = np.where(best[0] == beside[0], _TOUCHING, np.where(stepped, _STEPPED, _CONTINUOUS))
        small = np.abs(best[1]) <= np.fmax(share * np.fmin(*sides), rounding * crossing)
        # A curve that only tends to zero gets there by a step of rounding, and is flat all around.
        start = np.fmin(np.abs(self.origin[1, rows]), 1.0)
        flat = np.where(
            stepped, np.fmax(100 * rounding, ALGEBRA_NOISE * start), 100 * np.abs(beside[1])
        )
        sloping = ~(np.fmax(*sides) <= np.fmax(flat, _UNDERFLOWING))
        # Nor is the limit at a zero that gives an error value, as of x*LN(x), a root.
        limit = (np.abs(best[0]) < _BESIDE_ZERO) & (best[0] != 0) & np.isnan(beside[1])
        real: Bools = small & (crossing | sloping) & ~limit
        return real

    def neatest(self, rows: Ints, best: Floats) -> Floats:
        """Prefer 2 to 2.0000000000000004, where the sheet finds it as good."""
        exponent = np.floor(np.log10(np.abs(best[0])))
        for digits in (15, 12, 7, 4):
            unit = 10.0 ** (digits - 1 - exponent)
            x = np.round(best[0] * unit) / unit
            if digits == 4:
                x = np.where(np.abs(best[0]) < AS_ZERO * self.size[rows], 0.0, x)
            i = np.flatnonzero(np.isfinite(x) & (x != best[0]))
            new = self.at(rows[i], x[i])
            best[:, i] = np.where(np.abs(new[1]) <= np.abs(best[1, i]), new, best[:, i])
        return best


def find(
    function: Function,
    start: Floats,
    targets: Floats,
    stepped: Bools,
    between: tuple[float, float] = (-np.inf, np.inf),
) -> Roots:
    """No row's residual may depend on another's unknown. A row with a NaN target is left out."""
    with np.errstate(all="ignore"):
        search = _RootSearch(function, start, *between)
        rounding = 4 * EPSILON * np.abs(targets)
        roots = np.where(search.origin[1] == 0, search.start, np.nan)
        allowed, leaps = rounding.copy(), np.full(len(start), np.nan)
        rows: Ints = np.flatnonzero(np.isnan(roots) & ~np.isnan(targets))
        for _ in range(_MOST_LEADS):
            rows, inner, outer = search.leads(rows)
            if not rows.size:
                break
            best, beside, crossing = search.narrowed(rows, inner, outer)
            real = search.is_root(rows, best, beside, stepped[rows], rounding[rows], crossing)
            done = rows[real]
            roots[done], residuals = search.neatest(done, best[:, real])
            allowed[done] = np.maximum(4 * np.abs(residuals), rounding[done])
            leaping = ~real & crossing & np.isnan(leaps[rows])
            leaps[rows[leaping]] = best[0, leaping]
            rows = rows[~real]
    return Roots(roots + 0.0, allowed, leaps)


def find_together(
    function: Function,
    jacobian: Callable[[Floats], Sparse],
    start: Floats,
    between: tuple[float, float],
) -> Roots | None:
    """Newton's method for equations that share their unknowns. None unless it solves them all.

    SciPy's root finders take no sparse slopes and no bounds, and cannot step back from an error.
    """
    from scipy.sparse.linalg import splu

    x = np.clip(start, *between)
    f = function(x)
    with np.errstate(all="ignore"):
        for _ in range(60):
            if np.isnan(f).any():
                return None
            slopes = jacobian(x)
            try:
                step = splu(slopes.tocsc()).solve(-f)
            except RuntimeError:  # singular
                return None
            for share in 0.5 ** np.arange(30):
                trial = np.clip(x + share * step, *between)
                if np.linalg.norm(found := function(trial)) < np.linalg.norm(f):
                    x, f = trial, found
                    break
            else:
                allowed = NO_MOVE * (
                    abs(slopes) @ np.maximum(np.abs(x), LEAST_SIZE * np.abs(start))
                )
                return Roots(x, allowed, x * np.nan) if (np.abs(f) <= allowed).all() else None
    return None
