"""Random values for a fit's coefficients, at the sizes that its data suggest.

A coefficient that is taken from x is likely to lie among the values of x, one that divides x to be
of x's size, and one that multiplies it to be of the reciprocal size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from sheetsolve.arrays import Bools, Floats

_MOST_VALUES = 200  # that stand for a column
_POSITIVE = 0.75  # of the draws, where nothing shows the sign
_FROM_ITS_ROLE = 0.7  # of the draws, for a coefficient that meets some data


class Role(Enum):
    PLACE = auto()  # among the column's values
    SIZE = auto()  # from its spacing to beyond its greatest value
    RATE = auto()  # the reciprocal of a size
    WIDTH = auto()  # from its spacing to its range
    STEEPNESS = auto()  # the reciprocal of a width
    PLAIN = auto()  # near 1, as a power is


@dataclass(frozen=True)
class Column:
    values: Floats  # distinct, and in order
    spacing: float

    @classmethod
    def of(cls, numbers: Floats) -> "Column | None":
        """None if they are all alike."""
        ordered = np.sort(numbers[np.isfinite(numbers)])
        gaps = np.diff(ordered)
        if not (gaps > 0).any():
            return None
        values, gaps = ordered[np.append(True, gaps > 0)], np.sort(gaps[gaps > 0])
        kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_VALUES)).astype(np.int64)
        return cls(values[kept], max(gaps[len(gaps) // 4], np.ptp(values) / 10_000))

    def __neg__(self) -> "Column":
        return Column(-self.values[::-1], self.spacing)


@dataclass(frozen=True)
class Meeting:
    """A coefficient, times a constant factor, meets some data in a formula."""

    role: Role
    column: Column
    factor: float = 1.0


def _between(low: float, high: float, evenly: Floats) -> Floats:
    """Evenly on a logarithmic scale."""
    spread: Floats = np.exp(np.log(low) + evenly * (np.log(high) - np.log(low)))
    return spread


class Scales:
    def __init__(
        self,
        meetings: Sequence[Sequence[Meeting]],
        columns: Sequence[Column],
        shares: Bools,
        start: Floats,
    ) -> None:
        """`meetings` are those of each coefficient, and `columns` all the data.

        The `shares` are coefficients that the formulas take from 1.
        """
        self._meetings, self.shares, self._start = meetings, shares, start
        roles = Role.PLACE, Role.SIZE, Role.SIZE, Role.RATE, Role.RATE
        self._any = [Meeting(role, column) for column in columns for role in roles]

    def points(
        self, random: "np.random.Generator", count: int, lower: Floats, upper: Floats
    ) -> Floats:
        """With a row for each."""
        columns = []
        for i, (low, high) in enumerate(zip(lower.tolist(), upper.tolist())):
            values = self._of_one(i, random, count)
            # A value beyond a bound takes the other sign, or else any place between the bounds.
            values = np.where((values < low) | (values > high), -values, values)
            if (outside := (values < low) | (values > high)).any():
                end, inwards = (low, 1.0) if np.isfinite(low) else (high, -1.0)
                inside = end + inwards * np.abs(values)
                if np.isfinite(high - low):
                    inside = random.uniform(low, high, count)
                values = np.where(outside, inside, values)
            columns.append(np.clip(np.nan_to_num(values), low, high))
        return np.array(columns).T

    def _of_one(self, i: int, random: "np.random.Generator", count: int) -> Floats:
        own, start = self._meetings[i], self._start[i]
        signs = np.where(random.random(count) < _POSITIVE, 1.0, -1.0)
        evenly, chance = random.random((2, count))
        # With nothing to go by: near 1, any size at all, or near the user's own value.
        values: Floats = signs * np.select(
            [chance < 0.5, chance < 0.75],
            [_between(0.05, 10, evenly), _between(1e-5, 1e5, evenly)],
            (start or 0.1) * _between(0.1, 10, evenly),
        )
        for meetings, part in ((self._any, 0.5), (own, _FROM_ITS_ROLE)):
            if not meetings:
                continue
            which = np.floor(random.random(count) / part * len(meetings))
            for k in map(int, set(which[which < len(meetings)].tolist())):
                chosen = which == k
                values[chosen] = _drawn(meetings[k], evenly[chosen], signs[chosen])
        return np.where(self.shares[i] & (random.random(count) < 0.5), evenly, values)


def _drawn(meeting: Meeting, evenly: Floats, signs: Floats) -> Floats:
    role, values, spacing = meeting.role, meeting.column.values, meeting.column.spacing
    sizes, span = np.abs(values[values != 0]), float(np.ptp(values))
    if role is Role.PLACE:
        ends = np.concatenate([[values[0] - span / 4], values, [values[-1] + span / 4]])
        # A tenth of the draws fall outside the data.
        knots = np.concatenate([[0.0], np.linspace(0.05, 0.95, len(values)), [1.0]])
        places: Floats = np.interp(evenly, knots, ends) / meeting.factor
        return places
    low, high = spacing / 3, 2 * span
    if role in (Role.SIZE, Role.RATE):
        low, high = min(spacing, sizes.min()) / 3, 10 * max(span, sizes.max())
    found = _between(0.1, 10, evenly) if role is Role.PLAIN else _between(low, high, evenly)
    found = 1 / found if role in (Role.RATE, Role.STEEPNESS) else found
    return signs * found / abs(meeting.factor)
