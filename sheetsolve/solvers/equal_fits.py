"""Choosing among fits that are equally good, as those with a width of 14 and of -14 are."""

import itertools
from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers.hollows import Hollows, sizes_at
from sheetsolve.solvers.starts import Search

_MOST_FLIPPED, _MOST_SWAPPED, _MOST_TURNED = 7, 9, 8  # coefficients, twice; points
_WILDER = 2.0  # times as sensitive to its coefficients as the calmest of the equal fits
_CLOSE = 0.2  # the logarithm of a coefficient's ratio to its start


def _equal(search: Search, known: Hollows, candidates: Floats) -> Hollows:
    surface = search.surface
    found = Hollows.at(surface, np.clip(candidates, surface.lower, surface.upper))
    found.settled[:] = known.settled[0]
    return found[np.abs(found.depths - known.depths[0]) <= search.margin()]


def _flipped(search: Search, point: Floats) -> Floats:
    searched = search.surface.searched[:_MOST_FLIPPED]
    points = np.tile(point, (2 ** len(searched), 1))
    points[:, searched] *= list(itertools.product([1.0, -1.0], repeat=len(searched)))
    return points


def _turned(search: Search, points: Floats) -> Floats:
    """An angle does the same after a whole turn, and after half of one if a sign changes."""
    found = [points]
    for i, half_turns in itertools.product(search.surface.searched, range(-2, 2)):
        found.append(moved := points.copy())
        start = search.starts[0, i]
        moved[:, i] = start + (points[:, i] - start) % np.pi + half_turns * np.pi
    return np.vstack(found)


def _swapped(search: Search, point: Floats) -> Floats:
    """Two peaks, or two exponentials, can change places: a few pairs of coefficients do."""
    searched = search.surface.searched.tolist()
    pairs = list(itertools.combinations(searched, 2))
    swaps: list[Sequence[tuple[int, int]]] = [[pair] for pair in pairs]
    if len(searched) <= _MOST_SWAPPED:
        swaps += [two for two in itertools.combinations(pairs, 2) if len({*two[0], *two[1]}) == 4]
    for i, j in itertools.combinations(range(len(searched) - 2), 2):
        if j - i >= 3:
            swaps.append(list(zip(searched[i : i + 3], searched[j : j + 3])))
    points = np.tile(point, (len(swaps) + 1, 1))
    for row, swap in zip(points, swaps):
        for i, j in swap:
            row[i], row[j] = row[j], row[i]
    return points


def _preferred(search: Search, equal: Hollows) -> Hollows:
    """A calm one, as a wave that is too fast for the data may fit them as well as the true one.

    Then one with no minus sign that the user did not type, and then the nearest to the start.
    """
    searched, start, points = search.surface.searched, search.starts[0], equal.points
    if len(equal) == 1:
        return equal
    x = points[:, searched]
    _, hessian = search.surface.slopes(points, sizes_at(x, search.spreads))
    wildness = np.nan_to_num(np.sqrt(np.abs(np.einsum("kjj,kj->k", hessian, x * x))))
    apart = np.minimum(np.abs(np.log(np.abs(points / np.where(start == 0, 1.0, start)))), 50)
    apart += 10 * (points * start < 0)
    guessed = (apart[:, searched] < _CLOSE).all(axis=1) & ~np.isin(start[searched], (0, 1)).all()
    negative = (points < 0) & (start >= 0)
    last_to_first = (
        *np.log(np.abs(x)).round(2).T[::-1],
        (apart**2).sum(axis=1).round(1),
        negative.sum(axis=1),
        negative[:, searched].sum(axis=1),
        wildness > _WILDER * wildness.min(),
        ~guessed,
        ~np.array(list(map(search.surface.is_feasible, points))),
    )
    return equal[np.lexsort(last_to_first)[:1]]


def favourite(search: Search, depth: float) -> Hollows:
    """Of the fits that are as good as one that the search has found."""
    found = search.found
    best = _preferred(search, found[np.abs(found.depths - depth) <= search.margin()])
    for _ in range(4):
        earlier = best.points[0]
        plain = [earlier, np.abs(earlier)] if (earlier < 0).any() else [earlier]
        mirrored = np.vstack([_flipped(search, earlier), *(_swapped(search, p) for p in plain)])
        others = _equal(search, best, mirrored)
        turned = _equal(search, best, _turned(search, (best + others[:_MOST_TURNED]).points))
        best = _preferred(search, best + others + turned)
        if np.allclose(best.points[0], earlier, rtol=1e-6, atol=0):
            break
    return best
