"""All that some values can be, while the variables stay within their bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from sheetsolve.arrays import Bools, Floats

_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True)
class Interval:
    """Lanes that broadcast together. A logical counts as 0 or 1, and a blank as 0.

    A text counts as the number that it spells, or else as 0.
    """

    low: Floats
    high: Floats
    error: Bools  # it may be an error value
    text: Bools  # it may be a text or a blank
    other: Bools  # it may be a text, a logical or a blank

    @classmethod
    def between(
        cls, low: Floats | float, high: Floats | float, error: Bools | bool = False
    ) -> "Interval":
        no = np.array(False)
        return cls(np.asarray(low, float), np.asarray(high, float), np.asarray(error), no, no)

    @classmethod
    def anything(cls) -> "Interval":
        yes = np.array(True)
        return cls(np.array(-np.inf), np.array(np.inf), yes, yes, yes)

    @classmethod
    def truth(
        cls, error: Bools | bool, must: Bools | bool = False, may: Bools | bool = True
    ) -> "Interval":
        """A logical that must be TRUE, or that may be."""
        low, high = np.asarray(must, float), np.asarray(may, float)
        return cls(low, high, np.asarray(error), np.array(False), np.array(True))

    @property
    def lanes(self) -> tuple[Floats, Floats, Bools, Bools, Bools]:
        return self.low, self.high, self.error, self.text, self.other

    @property
    def varies(self) -> Bools:
        return self.low < self.high

    def moved(self, move: Callable[[Any], Any]) -> "Interval":
        return Interval(*map(move, np.broadcast_arrays(*self.lanes)))

    def unless(self, condition: Bools, instead: "Interval") -> "Interval":
        lanes: list[Any] = [np.where(condition, *pair) for pair in zip(instead.lanes, self.lanes)]
        return Interval(*lanes)

    def failing(self, error: Bools | bool) -> "Interval":
        return Interval(self.low, self.high, self.error | error, self.text, self.other)

    def __or__(self, other: "Interval") -> "Interval":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        flags = self.error | other.error, self.text | other.text, self.other | other.other
        return Interval(low, high, *flags)

    def any_one(self) -> "Interval":
        """For each cell, any element of its array."""
        low, *others = np.broadcast_arrays(*self.lanes)
        most = [lane.max(axis=(1, 2), keepdims=True) for lane in others]
        return Interval(low.min(axis=(1, 2), keepdims=True), *most)

    def as_number(self) -> "Interval":
        return Interval.between(self.low, self.high, self.error | self.text)

    def or_filler(self, filler: float) -> "Interval":
        """With a filler in place of what is no number."""
        numbers = Interval.between(self.low, self.high, self.error)
        return numbers.unless(self.other, numbers | Interval.between(filler, filler))


def _candidates(argument: Interval, turns: Sequence[float]) -> Floats:
    """Its ends, and the numbers at and on either side of each turn, along a new first axis."""
    ends = [np.clip(end, -_LARGEST, _LARGEST) for end in (argument.low, argument.high)]
    if not argument.varies.any():
        return ends[0][None]
    near = [np.nextafter(turn, way) for turn in turns for way in (-np.inf, turn, np.inf)]
    return np.stack(np.broadcast_arrays(*ends, *(np.clip(x, ends[0], ends[1]) for x in near)))


def at_corners(
    kernel: Callable[..., Floats],
    errors: Sequence[Callable[..., Bools]],
    arguments: Sequence[Interval],
    turns: Sequence[float],
    overflows: bool,
) -> Interval:
    """Of a function that, between the turns, only rises or only falls with each argument.

    Unless it `overflows`, an argument with no limit is taken to be never so large as to cause that.
    """
    shape = np.broadcast_shapes(*(lane.shape for a in arguments for lane in a.lanes))
    axes, corners = tuple(range(len(arguments))), []
    for axis, argument in enumerate(arguments):
        found = _candidates(argument.moved(lambda lane: np.broadcast_to(lane, shape)), turns)
        corners.append(np.expand_dims(found, axes[:axis] + axes[axis + 1 :]))
    results = kernel(*corners) + np.zeros(np.broadcast_shapes(*(c.shape for c in corners)))
    endless = reduce(np.logical_or, [np.abs(corner) == _LARGEST for corner in corners])
    failed = np.isnan(results) | (np.isinf(results) & (overflows | ~endless))
    for test in errors:
        failed |= test(*corners)
    if not overflows:
        results = np.where(endless & (np.abs(results) > _LARGEST**0.5), results * np.inf, results)
    low, high = np.fmin.reduce(results, axes), np.fmax.reduce(results, axes)
    error = reduce(np.logical_or, [argument.error for argument in arguments], failed.any(axes))
    # One that can only be an error has no ends.
    return Interval.between(
        np.where(np.isnan(low), 0, low), np.where(np.isnan(high), 0, high), error
    )
