"""Ranges that differ from cell to cell, at a cost that does not multiply rows by rows.

A running total, a moving average and a lookup table are all windows on one strip of values. The
strip is read once, and each cell knows where its window starts and stops.
"""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.reference import Edge, Reference, allow, compact
from sheetsolve.cells.runs import tree_cover, union
from sheetsolve.cells.values import EMPTY, NUM, Values, concatenate
from sheetsolve.functions.site import Range, read, traced
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form, Rule, one

# A range with more cells than this is cut down to its part in use.
_LARGE = 2048
# Windows with this few elements in all are quicker laid side by side than through a tree.
_FEW = 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduction(Rule):
    """Combines the last axis of numbers. The first error there is the result."""

    everywhere = True

    reduces: bool = True
    ufunc: np.ufunc
    identity: float

    def __call__(self, values: Values) -> Values:
        return traced(self, self.values(values), (values,))

    def values(self, *arguments: Values) -> Values:
        (values,) = arguments
        result = Values(self.ufunc.reduce(values.numbers, axis=-1, initial=self.identity))
        if self.form is Form.LINEAR:
            result = result.failing(~np.isfinite(result.numbers), NUM)
        if (errors := values.errors) is not None:
            first = np.take_along_axis(errors, (errors > 0).argmax(-1)[..., None], -1)[..., 0]
            result = result.after(Values(result.numbers, first))
        return result

    def bounds(self, *arguments: Interval) -> Interval:
        (items,) = arguments
        low, high = (
            self.ufunc.reduce(end, axis=-1, initial=self.identity)
            for end in (items.low, items.high)
        )
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        return Interval.between(low, high, np.asarray(items.error.any(axis=-1)))


def _winner(result: Floats, items: Floats) -> Bools:
    ties = items == result[..., None]
    first: Bools = ties & (ties.cumsum(axis=-1) == 1)
    return first


def _extreme(name: str, ufunc: np.ufunc, pieces: int) -> Reduction:
    identity = -pieces * np.inf
    return Reduction(
        name=name,
        form=Form.KINKED,
        partials=(_winner,),
        pieces=pieces,
        ufunc=ufunc,
        identity=identity,
    )


total = Reduction(name="SUM", form=Form.LINEAR, partials=(one,), ufunc=np.add, identity=0.0)
largest, smallest = _extreme("MAX", np.maximum, 1), _extreme("MIN", np.minimum, -1)


def _with_filler(strip: Values, filler: Values) -> Values:
    """The strip with one more element, which index -1 picks."""
    return concatenate([strip, filler.reshape(1)])


class Windows:
    """For each cell, or once for all, the elements of a strip from a start to before a stop."""

    def __init__(self, starts: int | Ints, stops: int | Ints, tiled: bool = False) -> None:
        self.starts, self.stops = np.broadcast_arrays(*np.atleast_1d(starts, stops))
        self.lengths = self.stops - self.starts
        self.tiled = tiled  # equal windows, end to end

    @classmethod
    def tiling(cls, count: int, length: int) -> "Windows":
        starts = np.arange(count) * length
        return cls(starts, starts + length, tiled=True)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def positions(self) -> Ints:
        """Of shape (cells, the longest window), with -1 past a window's end."""
        longest = max(int(self.lengths.max()), 1)
        allow(len(self), longest)
        steps = np.arange(longest)
        return np.where(steps < self.lengths[:, None], self.starts[:, None] + steps, -1)

    def padded(self, strip: Values, filler: Values = EMPTY) -> Values:
        """One row for each cell."""
        if self.tiled and strip.shape[0]:
            return strip.reshape(len(self), -1)
        return _with_filler(strip, filler)[self.positions]

    def fold(self, strip: Values, reduction: Reduction) -> Values:
        """Each window reduced, with shape (cells, 1, 1).

        Long windows are covered by a few nodes of a tree of partial results. Differences of
        running totals would be quicker, but lose small values that follow a large one.
        """
        identity = Values.single(reduction.identity)
        if self.tiled or len(self) * self.lengths.max() <= 16 * len(self) + strip.shape[0] + _FEW:
            return reduction(self.padded(strip, identity)).reshape(-1, 1, 1)
        rising, falling = tree_cover(self.starts, self.stops, strip.shape[0])
        cover = np.stack([nodes for nodes in rising + falling[::-1] if nodes.max() >= 0], axis=1)
        levels = [strip]
        for _ in rising[1:]:
            pairs = levels[-1].shape[0] // 2
            levels.append(reduction(levels[-1][: 2 * pairs].reshape(pairs, 2)))
        return reduction(_with_filler(concatenate(levels), identity)[cover]).reshape(-1, 1, 1)

    def count(self, flags: Bools) -> Floats:
        """How many flags are set in each window, with shape (cells, 1, 1)."""
        running = np.concatenate([[0], np.cumsum(flags)])
        counts: Ints = running[self.stops] - running[self.starts]
        return counts.astype(np.float64).reshape(-1, 1, 1)


@dataclass(frozen=True)
class Strips:
    """Ranges of one size, element for element under the same windows."""

    values: list[Values]
    windows: Windows
    size: int | Ints  # the true number of cells; those beyond a window's stop are blank


def size(source: Range) -> tuple[Edge, Edge]:
    """The height and the width, each an int or one for each cell."""
    if isinstance(source, Values):
        return source.shape[1], source.shape[2]
    return source.height, source.width


def same_size(*sources: Range) -> bool:
    """Whether they are, for all the cells. The block is split if that differs between them."""
    height, width = size(sources[0])
    same = np.ones(1, bool)
    for other_height, other_width in map(size, sources[1:]):
        same = same & (height == other_height) & (width == other_width)
    if same.any() and not same.all():
        raise Split(same)
    return bool(same[0])


def _used_size(references: list[Reference]) -> tuple[int, int]:
    heights, widths = zip(*(reference.used_size() for reference in references))
    return max(heights), max(widths)


def clipped(*sources: Range) -> list[Values]:
    """The values of some ranges, with whole columns or rows all cut to the same used length.

    Only for functions to which blanks at the end make no difference.
    """
    references = [source for source in sources if isinstance(source, Reference)]
    sizes = [reference.size for reference in references]
    if not any(max(pair) >= 16_384 for pair in sizes):
        return [read(source) for source in sources]
    used_height, used_width = _used_size(references)
    for source in sources:
        if isinstance(source, Values):
            used_height, used_width = map(max, (used_height, used_width), source.shape[1:])

    def cut(reference: Reference) -> Reference:
        height, width = reference.size
        height = min(height, used_height) if height >= 16_384 else height
        width = min(width, used_width) if width >= 16_384 else width
        if (height, width) == reference.size:
            return reference  # which remembers its slots
        top, left = reference.top, reference.left
        return reference.at(top, left, top + height - 1, left + width - 1)

    return [cut(s).values() if isinstance(s, Reference) else s for s in sources]


def strips(*sources: Range) -> Strips:
    """The sources must have the same size."""
    references = [source for source in sources if isinstance(source, Reference)]
    if len(references) == len(sources) and (found := _shared_strips(references)):
        return found
    arrays = [read(source) for source in sources]
    count, height, width = np.broadcast_shapes(*(array.shape for array in arrays))
    allow(count, height * width)
    flat = [array.broadcast(count, height, width).reshape(-1) for array in arrays]
    return Strips(flat, Windows.tiling(count, height * width), height * width)


def _shared_strips(references: list[Reference]) -> Strips | None:
    """The bounds of each reference as its strip, if the windows are unbroken runs of that."""
    first = references[0]
    true_size = first.height * first.width
    if isinstance(true_size, int) and true_size <= (_LARGE if first.count == 1 else 16):
        return None
    for other in references[1:]:
        if not all(isinstance(compact(a - b), int) for a, b in zip(first.edges, other.edges)):
            return None
    box = first.bounds
    height, width = _used_size(references)
    top, bottom = (np.minimum(edge - box.top, height) for edge in (first.top, first.bottom + 1))
    left, right = (np.minimum(edge - box.left, width) for edge in (first.left, first.right + 1))
    by_rows = np.all(((left == 0) & (right == width)) | (bottom - top <= 1))
    if by_rows:
        windows = Windows(top * width + left, (bottom - 1) * width + right)
    elif np.all(((top == 0) & (bottom == height)) | (right - left <= 1)):
        windows = Windows(left * height + top, (right - 1) * height + bottom)
    else:
        return None
    filled = (bottom > top) & (right > left)
    windows = Windows(windows.starts * filled, windows.stops * filled)
    windows.tiled = len(windows) == 1
    count = len(windows)
    if count > 1 and height * width > 8 * int(windows.lengths.sum()) + _LARGE:
        return None  # a few scattered cells, with much between them

    def strip(reference: Reference) -> Values:
        top, left = reference.bounds[:2]
        slots = reference.at(top, left, top + height - 1, left + width - 1).slots[0]
        slots = (slots if by_rows else slots.T).ravel()
        if count > 1 and len(used := union(windows.starts, windows.stops)) < len(slots):
            # A cell between the windows is no precedent, and may not be calculated yet.
            slots, every = np.zeros_like(slots), slots
            slots[used] = every[used]
        try:
            return reference.store.read(slots)
        except Gap:
            if count > 1:
                raise Split from None  # not every window need hold the cell at fault
            raise

    return Strips([strip(reference) for reference in references], windows, true_size)
