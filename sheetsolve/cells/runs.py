"""Many ranges of integers at once, each from a start to before a stop."""

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints


def runs(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every integer of every range, each with the position of its range."""
    lengths = stops - starts
    which = np.repeat(np.arange(len(lengths)), lengths)
    return np.arange(len(which)) + (stops - np.cumsum(lengths))[which], which


def union(starts: Ints, stops: Ints) -> Ints:
    """The integers that are in any of the ranges, in order."""
    order = np.argsort(starts, kind="stable")
    starts, reached = starts[order], np.maximum.accumulate(stops[order])
    return runs(np.maximum(starts, np.append(0, reached[:-1])[: len(starts)]), reached)[0]


def tree_cover(starts: Ints, stops: Ints, length: int) -> tuple[list[Ints], list[Ints]]:
    """Ranges as a few nodes each of a binary tree over `length` leaves.

    The leaves are numbered first, then their pairs, then the pairs of those. For each level, gives
    the node that each range takes at its left end, and the one at its right end; -1 is none.
    """
    lefts, rights, first = [], [], 0
    while (starts < stops).any():
        taken = (starts & 1 == 1) & (starts < stops)
        lefts.append(np.where(taken, first + starts, -1))
        starts = starts + taken
        taken = (stops & 1 == 1) & (starts < stops)
        stops = stops - taken
        rights.append(np.where(taken, first + stops, -1))
        first, length, starts, stops = first + length, length // 2, starts >> 1, stops >> 1
    return lefts, rights


def grouped(labels: Ints | Floats | Bools) -> list[Ints]:
    """The positions of each distinct label, from the lowest label up."""
    order = np.argsort(labels, kind="stable")
    ordered = labels[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
