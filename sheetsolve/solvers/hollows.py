"""Taking many points downhill together, by the method of Levenberg and Marquardt.

SciPy takes one point at a time, and a pass through the graph costs little more for a hundred. This
only shows which hollow each point is in. The fit that is reported is finished and checked apart.
"""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.solvers.surfaces import Surface
from sheetsolve.solvers.tolerances import LEAST_PROGRESS, TINY
from sheetsolve.solvers.trials import unblocked

# Several steps are tried at once. Each has a multiple of the damping, and is either added to the
# coefficients or made on their logarithms.
_DAMPINGS = np.array([0.02, 0.2, 10.0])
_BY_RATIO = np.array([False, True, False])
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.05, 1e-12, 1e7
_ALIKE = 0.01  # of the objective
_CURVED = 1e-6  # on a Hessian with a unit diagonal
_LONGEST = 4.0  # step, as a multiple of a coefficient's size
_HALVED_AFTER, _FEWEST_KEPT = (4, 9, 15), 6  # steps


@dataclass(frozen=True)
class Hollows:
    points: Floats
    depths: Floats  # the objective
    settled: Bools
    bowls: Bools  # it has settled at a bottom, and not against a wall of error values

    @classmethod
    def at(cls, surface: Surface, points: Floats) -> "Hollows":
        return cls(*surface.valued(points), *np.zeros((2, len(points)), bool))

    @classmethod
    def joined(cls, *parts: "Hollows") -> "Hollows":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def __getitem__(self, which: Ints | Bools | slice) -> "Hollows":
        return Hollows(*(lane[which] for lane in vars(self).values()))

    def __len__(self) -> int:
        return len(self.depths)

    def __add__(self, other: "Hollows") -> "Hollows":
        """With the deepest first."""
        both = Hollows.joined(self, other)
        return both[np.argsort(both.depths, kind="stable")[: np.isfinite(both.depths).sum()]]


def to_step(surface: Surface, count: int) -> float:
    """The nominal seconds that one step takes for so many points."""
    tried = count * len(_DAMPINGS) * (len(surface.linear) + 1)
    return surface.effort(count * surface.to_slope) + surface.effort(tried)


def sizes_at(values: Floats, spreads: Floats) -> Floats:
    """A date is far larger than the distance over which it matters, and 0 has no size."""
    sizes = np.clip(spreads, 1e-4 * np.abs(values), np.abs(values))
    return np.where(sizes > 0, sizes, spreads)


def _steps(
    surface: Surface, points: Floats, damping: Floats, spreads: Floats
) -> tuple[Floats, Bools]:
    """Where they end, in the shape (points, tries, coefficients); and which points are in bowls."""
    searched = surface.searched
    x, lower, upper = points[:, searched], surface.lower[searched], surface.upper[searched]
    gradient, hessian = surface.slopes(points, sizes_at(x, spreads))
    units = np.sqrt(np.abs(np.einsum("kjj->kj", hessian)))
    moving = unblocked(gradient, x, lower, upper) & np.isfinite(units + gradient) & (units > TINY)
    units = np.where(moving, units, np.inf)
    scaled = np.nan_to_num(hessian / units[:, :, None] / units[:, None, :], posinf=0.0, neginf=0.0)
    curvatures, axes = np.linalg.eigh(scaled)
    pulls = np.nan_to_num(gradient / units)[:, None] @ axes
    lengths = pulls / (np.abs(curvatures)[:, None] + (damping[:, None] * _DAMPINGS)[:, :, None])
    steps, x = -lengths @ axes.swapaxes(1, 2) / units[:, None], x[:, None]
    longest = _LONGEST * np.where(x == 0, spreads, np.abs(x))
    steps = np.clip(steps, -longest, longest)
    ends = np.where(_BY_RATIO[:, None] & (x != 0), x * np.exp(steps / x), x + steps)
    tried = np.repeat(points[:, None], len(_DAMPINGS), axis=1)
    tried[:, :, searched] = np.clip(ends, lower, upper)
    held = ~unblocked(gradient, x[:, 0], lower, upper)
    return tried, (curvatures > _CURVED).sum(axis=1) == len(searched) - held.sum(axis=1)


def _better_half(going: Ints, depths: Floats) -> Ints:
    """Of some that are at one depth, and so likely in one hollow, all but one come last."""
    going = going[np.argsort(depths[going], kind="stable")]
    repeated = np.diff(depths[going], prepend=-np.inf) <= _ALIKE * np.abs(depths[going])
    ranks = np.argsort(np.where(going == 0, -1, repeated), kind="stable")
    return going[ranks[: max(len(going) // 2, _FEWEST_KEPT)]]


def descended(surface: Surface, starts: Hollows, steps: int, spreads: Floats) -> Hollows:
    """The worse half is left behind now and then, but never the first point."""
    points, depths = starts.points.copy(), starts.depths.copy()
    damping, (settled, bowls) = (
        np.full(len(points), _FIRST_DAMPING),
        np.zeros((2, len(points)), bool),
    )
    going: Ints = np.flatnonzero(np.isfinite(depths))
    for step in range(steps):
        if step in _HALVED_AFTER and not surface.bulk.may_be_bottomless:
            going = _better_half(going, depths)
        if not going.size:
            break
        tried, curved = _steps(surface, points[going], damping[going], spreads)
        found, values = surface.valued(tried.reshape(-1, points.shape[1]))
        best = values.reshape(len(going), -1).argmin(axis=1)
        chosen = np.arange(len(going)) * len(_DAMPINGS) + best
        gains = depths[going] - values[chosen]
        moved = gains > 0
        points[going[moved]], depths[going[moved]] = found[chosen[moved]], values[chosen[moved]]
        damping[going] *= np.where(moved, _DAMPINGS[best], _DAMPINGS[-1] / _DAMPINGS[0])
        damping = np.maximum(damping, _LEAST_DAMPING)
        level = np.abs(gains) <= LEAST_PROGRESS * np.abs(depths[going])
        settled[going] = level | (damping[going] > _MOST_DAMPING)
        bowls[going] = level & (curved | (damping[going] < _FIRST_DAMPING))
        going = going[~settled[going]]
    return Hollows(points, depths, settled, bowls)
