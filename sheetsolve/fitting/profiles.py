"""Profile intervals: the values of a coefficient at which the others can still fit well enough.

With one coefficient held, the rest are fitted again. The height there is the root of the rise in
the SSE, scaled so that an interval ends at height 1. This is the F test that R's confint uses for
nls. In a linear model the height is a straight line, and the plain interval is exact.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers.linear_fit import Factors, column_lengths
from sheetsolve.solvers.trials import unblocked

# A plain end misleads if it is out by this share of its distance from the estimate.
_MATERIAL = 0.2
_SOUND = 0.05  # a height this near to 1 at the plain end shows that it is not
_ARRIVED = 2e-3  # of the height
_SETTLED = 2e-4  # of the rise that ends the interval: what refitting may leave ungained
_MOST_STEPS, _MOST_REFITS = 40, 12
_DAMPINGS = np.array([0.0, 1.0, 5.0, 30.0])  # times the curvature of the flattest way
_A_STEP = 1e-4  # nominal seconds, besides the sheet's calculation

_Found = TypeVar("_Found")
# It yields the points at which it needs the residuals, and is sent those.
_Asking = Generator[Floats, Floats, _Found]


@dataclass(frozen=True)
class Valley:
    """A sum of squares about its least point."""

    residuals: Callable[[Floats], Floats]  # a row for each point, with NaN where there is none
    effort: Callable[[int], float]  # nominal seconds, for so many points
    x: Floats
    lower: Floats
    upper: Floats
    slopes: Floats  # of the residuals at x
    sse: float
    rise: float  # in the SSE, at the end of an interval


@dataclass(frozen=True)
class _Station:
    """A point of a profile."""

    x: Floats
    height: float
    climb: float  # the height's slope to the coefficient that is held
    tangent: Floats  # how all the coefficients move with that one
    lengths: Floats  # of the residuals' slopes


def _used(earlier: _Station, last: _Station) -> float:
    """The rise between two points, as a multiple of what is then left below the limit."""
    return (last.height**2 - earlier.height**2) / (1 - last.height**2 + _SETTLED)


def _both_ways(x: Floats, steps: Floats) -> Floats:
    """A valley may be straight in the coefficients, or in their logarithms."""
    points = np.vstack([x + steps, x * np.exp(steps / x)])
    return np.where(np.isfinite(points), points, x)


class _End:
    """The search for one end of one interval."""

    def __init__(self, valley: Valley, held: int, plain: Floats) -> None:
        """`plain` leads from the least point to the end of the plain interval."""
        self.valley, self.held, self.reach = valley, held, float(plain[held])
        lengths = column_lengths(valley.slopes)
        self.first = _Station(valley.x, 0.0, 1 / self.reach, plain / self.reach, lengths)
        self.others = np.arange(len(valley.x)) != held
        self.bound = float((valley.upper if self.reach > 0 else valley.lower)[held])

    def _guesses(self, near: _Station, value: float) -> Floats:
        old = near.x[self.held]
        moves = np.array([0.0, value - old, old * np.log(value / old), old * (1 - old / value)])
        guesses = _both_ways(near.x, np.outer(moves, near.tangent))[1:]
        guesses[:, self.held] = value
        return guesses

    def _surveyed(self, x: Floats, lengths: Floats) -> _Asking[tuple[Floats, Floats]]:
        """The residuals and their slopes, by differences that are small beside the scatter."""
        sizes = np.where(x == 0, np.abs(self.valley.x), np.abs(x))
        steps = np.clip(1e-5 * math.sqrt(self.valley.rise) / lengths, 1e-11 * sizes, 1e-5 * sizes)
        moved = x + np.diag(steps)
        found = yield np.vstack([x, moved])
        return found[0], (found[1:] - found[0]).T / (moved.diagonal() - x)

    def _best(self, points: Floats) -> _Asking[tuple[Floats, float]]:
        points = np.clip(points, self.valley.lower, self.valley.upper)
        sums = np.sum((yield points) ** 2, axis=1)
        sums[np.isnan(sums)] = math.inf
        return points[sums.argmin()], float(sums.min())

    def _refitted(self, near: _Station, value: float) -> _Asking[_Station | None]:
        """By Gauss-Newton steps, each the best of several dampings. None if they do not settle."""
        valley, lengths = self.valley, near.lengths
        x, sse = yield from self._best(self._guesses(near, value))
        if math.isinf(sse):
            return _Station(x, math.inf, 0.0, near.tangent, lengths)
        for left_to_do in reversed(range(_MOST_REFITS)):
            misses, slopes = yield from self._surveyed(x, lengths)
            lengths = np.sqrt(np.sum(slopes**2, axis=0))
            if not np.isfinite(lengths).all():
                break
            moving = self.others & (lengths > 0)
            moving &= unblocked(misses @ slopes, x, valley.lower, valley.upper)
            left, singular, right = np.linalg.svd(slopes[:, moving] / lengths[moving], False)
            kept = singular > 1e-7
            left, singular, right = left[:, kept], singular[kept], right[kept] / lengths[moving]
            pull, slight = misses @ left, _SETTLED * max(valley.rise, sse - valley.sse)
            gain = pull @ pull
            if not left_to_do and sse < valley.sse + 0.9 * valley.rise:
                gain = 0.0  # unsettled, but well inside the interval already
            if gain > slight:
                dampings = np.append(_DAMPINGS * singular[-1] ** 2, [singular[-1], 10.0])[:, None]
                steps = np.zeros((len(dampings), len(x)))
                steps[:, moving] = -(pull * singular / (singular**2 + dampings)) @ right
                better, least = yield from self._best(_both_ways(x, steps))
                # At a kink, or along a valley with no end, no step gains what the slopes promise.
                if (gain := max(sse - least, 0.0)) > slight:
                    x, sse = better, least
                    continue
            tangent = 1.0 * ~self.others
            tangent[moving] = -(slopes[:, self.held] @ left / singular) @ right
            height = math.sqrt(max(sse - gain - valley.sse, 0.0) / valley.rise)
            climb = misses @ (slopes @ tangent) / (valley.rise * max(height, 1e-3))
            return _Station(x, height, float(climb), tangent, lengths)
        return None

    def _onward(self, inner: _Station) -> float:
        """Newton's step, but not far past what is known, and in the logarithm on the way to 0."""
        origin, value = self.valley.x[self.held], inner.x[self.held]
        gone, climb = (value - origin) / self.reach, inner.climb * self.reach
        longest = max(1.0, (2 if gone < 3 else 9) * gone)
        # A profile that flattens would take many steps that each fall short.
        stretch = 1.0 if gone < 3 else 1.5
        step = stretch * (1 - inner.height) / climb if climb > 0 else longest
        wanted = value + self.reach * min(step, longest)
        if value * origin > 0 and -30 < wanted / value < 0.5:
            wanted = value * math.exp(max(wanted / value - 1, -3))
        return float(min(wanted, self.bound) if self.reach > 0 else max(wanted, self.bound))

    def _between(self, inner: _Station, outer: _Station) -> float:
        ends = sorted(float(one.x[self.held]) for one in (inner, outer))
        for one in sorted((inner, outer), key=lambda one: abs(one.height - 1)):
            wanted = one.x[self.held] + (1 - one.height) / one.climb if one.climb else math.nan
            if ends[0] < wanted < ends[1] and abs(one.height - 1) < 0.5:
                return float(wanted)
        if ends[0] * ends[1] > 0:
            return math.copysign(math.sqrt(ends[0] * ends[1]), ends[0])
        return sum(ends) / 2

    def search(self) -> _Asking[float]:
        """Infinite if the profile levels out below the limit, and NaN if it cannot be followed."""
        held, origin, inner = self.held, self.valley.x[self.held], self.first
        passed, outer, value = [inner], None, self._onward(inner)
        for _ in range(_MOST_STEPS):
            known = [inner, outer] if outer and outer.height < 2 else [inner]
            near = min(known, key=lambda one: abs(one.x[held] - value))
            if (found := (yield from self._refitted(near, value))) is None:
                value = (value + near.x[held]) / 2
                continue
            if abs(found.height - 1) < _ARRIVED and found.climb * self.reach > 0:
                last = (1 - found.height) / found.climb
                if abs(last) < 0.02 * abs(value - origin):
                    return float(
                        np.clip(value + last, self.valley.lower[held], self.valley.upper[held])
                    )
            if found.height > 1:
                outer = found
            elif value == self.bound:
                return value
            else:
                passed.append(inner := found)
                if self._is_level(passed):
                    return math.copysign(math.inf, self.reach)
            if outer is None:
                value = self._onward(inner)
                continue
            gap = abs((outer.x[held] - inner.x[held]) / (inner.x[held] - origin))
            if gap < 1e-3 and math.isinf(outer.height):
                return (yield from self._at_errors(inner))
            if gap < 0.1 and outer is not found and 1.2 < outer.height < math.inf:
                # Its refit started far away, and may have missed the valley.
                value, outer = float(outer.x[held]), None
            else:
                value = self._between(inner, outer)
        return math.nan

    def _at_errors(self, last: _Station) -> _Asking[float]:
        """The sheet gives error values from here. Far out on a level, that is only an overflow."""
        origin, value = self.valley.x[self.held], float(last.x[self.held])
        if abs(value) < 3 * abs(origin):
            return value
        earlier = yield from self._refitted(last, origin + 0.8 * (value - origin))
        return self.bound if earlier and abs(_used(earlier, last)) < 0.005 else value

    def _is_level(self, passed: list[_Station]) -> bool:
        """Whether the profile has stopped rising, far from the estimate."""
        origin, last = self.valley.x[self.held], passed[-1]
        gone = np.array([(one.x[self.held] - origin) / self.reach for one in passed])
        earlier = passed[np.flatnonzero(gone <= 0.4 * gone[-1])[-1]]
        used = _used(earlier, last)
        far = gone[-1] > 5 or abs(last.x[self.held]) > 10 * abs(origin)
        return bool(far and used < (0.02 if gone[-1] > 100 else 0.005) and math.isinf(self.bound))


def _together(valley: Valley, searches: list[_Asking[float]], budget: float) -> list[float]:
    """The sheet is calculated once for a step of them all. NaN for those that the budget ends."""
    ends = [math.nan] * len(searches)
    asked = {i: next(search) for i, search in enumerate(searches)}
    while asked:
        points = np.vstack(list(asked.values()))
        budget -= valley.effort(len(points)) + _A_STEP * len(asked)
        if budget < 0:
            break
        found, at = valley.residuals(points), 0
        for i, own in list(asked.items()):
            at += len(own)
            try:
                asked[i] = searches[i].send(found[at - len(own) : at])
            except StopIteration as done:
                ends[i] = done.value
                del asked[i]
    return ends


def _doubts(valley: Valley, root: Floats, plain: Floats) -> Floats:
    """How far the height is from 1 at the plain ends, once the others have made a linear step."""
    found = valley.residuals(valley.x + np.vstack([-plain, plain]))
    basis = valley.slopes @ root.T
    own = np.tile(root / column_lengths(root), 2).T
    parts = found @ basis
    sums = np.sum(found**2, axis=1) - np.sum(parts**2, axis=1) + np.sum(parts * own, axis=1) ** 2
    heights = np.sqrt((sums - valley.sse) / valley.rise).reshape(2, -1)
    doubts: Floats = np.nan_to_num(np.abs(heights - 1).max(axis=0), nan=np.inf)
    return doubts


def misleading(valley: Valley, budget: float) -> dict[int, tuple[float, float]]:
    """The profile intervals that differ from the plain ones. An end that is NaN was not found."""
    root = Factors.of(valley.slopes).root
    plain = (root / column_lengths(root)).T @ root * math.sqrt(valley.rise)
    with np.errstate(all="ignore"):
        doubts = _doubts(valley, root, plain)
        suspects = np.flatnonzero(doubts > _SOUND).tolist()
        searches = [_End(valley, i, side * plain[i]).search() for i in suspects for side in (-1, 1)]
        ends = np.reshape(_together(valley, searches, budget), (-1, 2))
    found = {}
    for i, (low, high) in zip(suspects, ends.tolist()):
        shares = np.abs(np.array([low, high]) - valley.x[i]) / plain[i, i]
        if np.where(np.isnan(shares), doubts[i], np.abs(shares - 1)).max() > _MATERIAL:
            found[i] = low, high
    return found
