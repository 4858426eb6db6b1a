"""Coefficients that the data cannot tell apart, as with a dose and the volume that divides it.

The slopes at one point prove that they can be told apart. That they cannot takes many points, as
slopes also coincide at a start of all ones, and wherever a curve is flat over the data.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import NUMBER
from sheetsolve.engine.calculator import Calculator
from sheetsolve.graph.squares import Core
from sheetsolve.model.detection import Candidate
from sheetsolve.model.sheet_functions import Trace

_VANISHING = 1e-9  # of the largest singular value
_INVOLVED = 1e-7  # the least entry of a projector that links two coefficients
_MOST_POINTS, _FEWEST_POINTS, _WORK = 60, 6, 0.3
_ENOUGH = 12  # points that agree


@dataclass(frozen=True)
class Group:
    members: Ints  # positions among the fit's constants
    ways: Floats  # in which they can move with no effect: a row for each member
    # Whether that comes from the data's columns, as with a dummy for every category.
    by_columns: bool

    def is_settled_by(self, held: Bools) -> bool:
        """Whether holding these members leaves the others determined, and holds none too many."""
        ways = self.ways[held]
        return len(ways) == ways.shape[1] and bool(abs(np.linalg.det(ways)) > 1e-8)


def _slopes(trace: Trace, free: Bools) -> Floats | None:
    """Of the total's terms, a row for each. None if they cannot show the rank."""
    if trace.values.kinds[0] != NUMBER or not trace.graph.exact:
        return None
    core = Core.of(trace.structure, int(trace.nodes[0]), 1.0)
    terms = [bend.operation.first + bend.elements for bend in core.bends]
    if sum(map(len, terms)) <= free.sum():
        return None
    straight = core.weights[1 : len(free) + 1]
    slopes = np.vstack([trace.slopes.jacobian(np.concatenate(terms)), straight])[:, free]
    sizes = np.abs(slopes).max(axis=1)
    usable = (sizes > 1e-150) & (sizes < 1e90)
    slopes = slopes[usable] / sizes[usable, None]
    enough = len(slopes) > free.sum() and (np.abs(slopes).max(axis=0) > 1e-100).all()
    return slopes if enough else None


@dataclass(frozen=True)
class _Point:
    slopes: Floats  # reduced to a square matrix with the same rank and the same idle ways
    lengths: Floats  # of its columns
    idle: Floats  # the ways with no effect, as columns, each coefficient scaled by its length
    clearness: float  # of the least effect that any other way has

    @classmethod
    def of(cls, slopes: Floats) -> "_Point":
        lengths = np.linalg.norm(slopes, axis=0)
        square = np.linalg.qr(slopes / lengths, "r")
        _, sizes, ways = np.linalg.svd(square)
        idle = sizes < _VANISHING * sizes[0]
        return cls(square * lengths, lengths, ways[idle].T, float(sizes[~idle][-1]))


def _traces(calculator: Calculator, fit: Candidate, free: Bools) -> Generator[Trace, None, None]:
    yield fit.trace
    from sheetsolve.model.data_scales import scales_of

    graph, random, model = fit.trace.graph, np.random.default_rng(0), fit.model
    assert model.objective
    with calculator.trying(model.variables.slots, model.objective.slots) as cone:
        cone.evaluate(graph.point)
        effort = (3 + len(free)) * cone.effort(graph)
        count = min(_MOST_POINTS, max(int(_WORK / effort), _FEWEST_POINTS))
        unlimited = np.full(len(free), np.inf)
        points = scales_of(graph, graph.point).points(random, count, -unlimited, unlimited)
        # Every third is near the start, which may be the only well-scaled place that we know.
        near = np.where(graph.point == 0, 0.1, graph.point)
        points[::3] = near * random.uniform(0.8, 1.2, points[::3].shape)
        for point in np.where(free, points, graph.point):
            yield Trace(*cone.trace(point))


def _has_twins(fit: Candidate, free: Bools) -> bool:
    """Whether two coefficients of a linear fit may do the same, as two intercepts do."""
    slopes = np.sort(np.abs(fit.trace.slopes.gradient(fit.trace.nodes)[free]))
    return bool((np.diff(slopes) <= 1e-9 * slopes[1:]).any())


@np.errstate(all="ignore")
def groups(calculator: Calculator, fit: Candidate, free: Bools, thorough: bool) -> list[Group]:
    """Among the `free` constants. Unless `thorough`, collinear columns may be overlooked."""
    if fit.linear and not thorough and not _has_twins(fit, free):
        return []
    seen = []
    with closing(_traces(calculator, fit, free)) as traces:
        for trace in traces:
            if (slopes := _slopes(trace, free)) is not None:
                seen.append(_Point.of(slopes))
                if not seen[-1].idle.size:
                    return []
                if len(seen) == (2 if fit.linear else _ENOUGH):
                    break
    seen.sort(key=lambda point: (point.idle.size, -point.clearness))
    if len(seen) < 2 or seen[0].idle.size != seen[1].idle.size:
        return []
    return list(_parted(np.flatnonzero(free), *seen[:2]))


def _parted(positions: Ints, here: _Point, there: _Point) -> Iterator[Group]:
    shared = here.idle @ here.idle.T
    linked = np.linalg.matrix_power(np.abs(shared) > _INVOLVED, len(shared))
    for row in {row.tobytes(): row for row in linked if row.sum() > 1}.values():
        weights, ways = np.linalg.eigh(shared[np.ix_(row, row)])
        ways = ways[:, weights > 0.5]
        moves, slopes = ways / here.lengths[row, None], there.slopes[:, row]
        steady = np.abs(slopes @ moves).max() < 1e-7 * (np.abs(slopes) @ np.abs(moves)).max()
        twins = row.sum() == 2 and np.ptp(here.lengths[row]) <= 1e-9 * here.lengths[row].max()
        yield Group(positions[row], ways, bool(steady and not twins))
