"""Measuring the sheet around a point: its slopes, its curvature, and whether a step does better.

Nothing here uses the objective's own size, so no constant in it can change the result.
"""

from collections.abc import Iterator

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers.evidence import Survey
from sheetsolve.solvers.least_squares import GaussNewton
from sheetsolve.solvers.linear_fit import column_lengths
from sheetsolve.solvers.problem import Point, Problem, Shape
from sheetsolve.solvers.tangent import Tangent
from sheetsolve.solvers.tolerances import DATA_NOISE, EXACTLY_MET, FLAT, FORMULA_NOISE, UNMEASURED
from sheetsolve.solvers.trials import Trials, magnitudes

# With more free variables, only the ways that the slopes and a random one lead to are measured.
_MOST_WAYS, _WAYS_OF_MANY = 150, 40
_NUDGES = 1e-6, 3e-2  # of a variable's size, for a difference of slopes
_HIDDEN = 1e-7  # a curvature, on a Hessian with a unit diagonal
_PROBES = (1e-3, 3e-2, 0.5)  # of a variable's size
_ACROSS_KINKS = 1e-7, -1e-7, 1e-4, -1e-4  # likewise, for each variable of a model with kinks
_SETTLED = 1e-9  # of a variable's size: a shorter step is not worth taking
_LEAST_SCALE = 1e-4  # of a variable's size at the start
_LEAST_DIAGONAL = 1e-3  # of its terms, so that what is left when they cancel is not magnified
_NOTHING_NEW = 1e-8  # of a way's length: what rounding leaves once the earlier ways are taken out
_MOST_PROBED, _MIXTURES = 6, 6
_MOST_STEPS = 40
_SHORTEST = 1e-13  # step that is tried, as a share of a variable's size
_FINEST = 1e-7  # of the usual nudge
_REAL_GAIN = 1e-10  # of the objective without its constant
_MOST_WORK = 5.0  # in nominal seconds, for the steps


class _Surveyor:
    def __init__(
        self, trials: Trials, problem: Problem, point: Point, hint: Floats | None, fineness: float
    ) -> None:
        """`fineness` shortens the nudges."""
        self.trials, self.problem, self.point, self._fineness = trials, problem, point, fineness
        opening = magnitudes(problem.start, problem.lower, problem.upper)
        # A variable whose best value is 0 has no size of its own.
        self.scale = np.maximum(np.abs(point.x), _LEAST_SCALE * opening)
        self.scale = np.where(
            point.x == 0, magnitudes(point.x, problem.lower, problem.upper), self.scale
        )
        self._reach = np.maximum(opening / self.scale, 1.0)
        self.tangent = tangent = Tangent(problem, point, self.scale, hint)
        self._ways, bends = self._bends()
        self._raw = np.einsum("ij,ij->i", self._ways, bends)
        self._find_axes(self._ways, bends)
        if len(self.axes) > 1 and np.abs(self.curvatures).min() < _HIDDEN:
            # A steep wall hides the curvature along it, unless that is measured along it.
            ways = self.axes / np.abs(self.axes).max(axis=1, keepdims=True)
            self._find_axes(ways, np.array(list(map(self._bend, ways))))
        self.slopes = self.axes @ tangent.slopes
        self.moves = -self.slopes / np.maximum(np.abs(self.curvatures), UNMEASURED)
        self.step = self.moves @ self.axes

    def _find_axes(self, ways: Floats, bends: Floats) -> None:
        hessian, sizes = ways @ bends.T, np.abs(ways) @ self.tangent.terms.curved
        # Equalising the diagonal keeps a weakly curved variable from looking flat.
        units = np.sqrt(np.maximum(np.abs(hessian.diagonal()), _LEAST_DIAGONAL * sizes))
        units[units == 0] = units.max(initial=0.0) or 1.0
        # Of the two measures of each entry, the one that looks along the softer way is truer.
        hessian = np.where(units[:, None] <= units, hessian, hessian.T) / units / units[:, None]
        self.curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        self.axes = (axes / units[:, None]).T @ ways

    def _bend(self, way: Floats) -> Floats:
        """How the slopes change along a way. All 0 if the sheet has no value on either side."""
        problem, tangent = self.problem, self.tangent
        every, curved = np.abs(way) @ tangent.terms.slopes, np.abs(way) @ tangent.terms.curved
        # Beside a huge constant slope, a small nudge would measure only its rounding.
        nudge = np.sqrt(FORMULA_NOISE * every / curved) if curved else 0.0
        nudge = self._fineness * np.clip(nudge, *_NUDGES) / np.abs(way).max()
        ahead = self.point.x + nudge * way * self.scale
        inside = ((problem.lower <= ahead) & (ahead <= problem.upper)).all()
        for signed in (nudge, -nudge) if inside else (-nudge, nudge):
            if self.trials.at(x := self.point.x + signed * way * self.scale, slopes=True):
                slopes = problem.functions.gradient(x, 1.0, -tangent.prices) * self.scale
                bend: Floats = (slopes - tangent.slopes) / signed
                return np.nan_to_num(bend, posinf=0.0, neginf=0.0)
        return np.zeros(len(way))

    def _bends(self) -> tuple[Floats, Floats]:
        tangent, count = self.tangent, len(self.scale)
        if len(tangent.free) - tangent.working.sum() <= _MOST_WAYS and count <= 20 * _MOST_WAYS:
            ways = tangent.basis()
            return ways, np.array(list(map(self._bend, ways))).reshape(ways.shape)
        ways, bends, way = np.empty((0, count)), [], tangent.slopes
        for turn in range(_WAYS_OF_MANY):
            if turn == _WAYS_OF_MANY * 3 // 4 or not way.any():
                way = self.trials.random.normal(size=count)
            way = tangent.along(way)
            length = np.linalg.norm(way)
            for _ in range(2):
                way = way - (ways @ way) @ ways
            if not np.linalg.norm(way) > _NOTHING_NEW * length:
                way = np.zeros(count)
                continue
            ways = np.vstack([ways, way / np.linalg.norm(way)])
            bends.append(way := self._bend(ways[-1]))
        return ways, np.array(bends).reshape(ways.shape)

    @property
    def noise(self) -> float:
        """A smaller gain may be rounding."""
        terms = self.tangent.terms
        return FORMULA_NOISE * float(terms.value + terms.slopes @ ~self.tangent.held)

    def newton(self) -> Point | None:
        """A step towards where the slopes balance. Near there, rounding hides its gain."""
        length = np.abs(self.step).max(initial=0.0)
        longest = min(1 / max(length, 1.0), self.tangent.room(self.step))
        for share in longest * 0.5 ** np.arange(12):
            found = self.tangent.moved(self.trials, share * self.step)
            if found and self.tangent.gain(found) >= -self.noise:
                return found
        return None

    def further(self) -> Point | None:
        """The lowest point along the step's line, if the sheet shows a real gain there.

        A variable such as a date is far larger than the distance over which the objective bends.
        A step that is a tiny share of it may then gain much, and a nudge may mismeasure the bend.
        """
        tangent, best = self.tangent, None
        length, least = np.abs(self.step).max(initial=0.0), self.noise
        least += _REAL_GAIN * abs(self.point.objective)
        reach, expected = max(length, _SHORTEST), float(-self.moves @ self.slopes)
        if 0 < expected < least:
            # Go straight to where a loss would show, if the curvature is as it was measured.
            reach = max(reach, length * (2 + np.sqrt(8 * self.noise / expected)))
        while length and reach <= _PROBES[0]:
            found = tangent.moved(self.trials, self.step / length * reach)
            if found is None or tangent.gain(found) < (tangent.gain(best) if best else -self.noise):
                break
            if tangent.gain(found) > least and found.beats(self.point):
                best = found
            reach *= 4
        return best

    def _doubtful_ways(self) -> Iterator[Floats]:
        """Those along which the curvature does not show that the objective rises."""
        tangent, random = self.tangent, self.trials.random
        # At an inflection, a difference of slopes is small but not 0.
        soft = self._raw <= FLAT * np.abs(self._raw).max(initial=0.0)
        if len(soft) and self.problem.residuals is None:
            soft[self._raw.argmin()] = True
        flat = np.vstack([self.axes[self.curvatures < FLAT], self._ways[soft]])
        flat = flat / np.abs(flat).max(axis=1, keepdims=True, initial=0.0)
        for way in flat[:_MOST_PROBED]:
            yield from (way, -way)
        inward = (1.0 * tangent.at_lower - tangent.at_upper) * ~tangent.held
        if len(flat) < 2:
            return
        for _ in range(_MIXTURES):
            way = random.normal(size=len(flat)) @ flat
            for signed in (way, -way):
                # A product of variables at their floors of 0 grows only if they all leave them.
                if inward.any():
                    for _ in range(5):
                        signed = tangent.along(np.where(inward, inward * np.abs(signed), signed))
                yield signed

    def _probes(self) -> Iterator[Floats]:
        for way in self._doubtful_ways():
            if length := np.abs(way / self._reach).max():
                yield from (share * way / length for share in _PROBES)
        # Slopes mislead beside a kink, as at the tip of SQRT(x^2+y^2).
        if self.problem.residuals is None and (length := np.abs(self.step).max(initial=0.0)):
            yield _PROBES[0] * self.step / length
        if self.problem.shape is not Shape.SMOOTH:
            for way in np.eye(len(self.scale)):
                yield from (share * way for share in _ACROSS_KINKS)

    def better(self) -> Point | None:
        tangent, trials = self.tangent, self.trials
        least = self.noise + float(-self.moves @ self.slopes)
        curved = self.curvatures >= FLAT
        for step in self._probes():
            found = tangent.moved(trials, step)
            if found and tangent.gain(found) <= least and curved.any() and not curved.all():
                # A flat valley may bend away from a straight line.
                slopes = self.problem.functions.gradient(found.x, 1.0, -tangent.prices) * self.scale
                back = (self.axes @ slopes)[curved] / self.curvatures[curved] @ self.axes[curved]
                found = tangent.moved(trials, step - back)
            if found and tangent.gain(found) > least and found.beats(self.point):
                return found
        return None


def _measured(
    trials: Trials, problem: Problem, point: Point, hint: Floats | None, fineness: float
) -> _Surveyor:
    """A descent that ended with a survey has already measured its point."""
    last = trials.last_measured
    if not (isinstance(last, _Surveyor) and last.point is point and last.problem is problem):
        last = trials.last_measured = _Surveyor(trials, problem, point, hint, fineness)
    return last


def survey(
    trials: Trials, problem: Problem, point: Point, hint: Floats | None = None, brief: bool = False
) -> Survey | None:
    """Of the point that Newton's method leads to from one that is nearly a minimum.

    None where the slopes overflow. A `brief` one trusts a curvature that is plainly upwards, which
    is enough to steer a search but not for a claim.
    """
    deadline, shortest, idle, gain = trials.work + _MOST_WORK, np.inf, 0, 0.0
    fineness = 1.0
    for steps in range(_MOST_STEPS, -1, -1):
        level = False
        if (residuals := problem.residuals) and not problem.constrained:
            values, jacobian = residuals.values(point.x), residuals.jacobian(point.x)
            if values is None or not np.isfinite(column_lengths(jacobian)).all():
                return None
            fit = GaussNewton(values, jacobian, point.x, problem.lower, problem.upper)
            if fit.exact:  # no sum of squares is below 0
                return Survey(point, np.empty(0), np.empty(0), np.empty(0), level=True)
            level = fit.level
        try:
            surveyor = _measured(trials, problem, point, hint, fineness)
        except (ValueError, RuntimeError):  # from a factorisation
            return None
        tangent = surveyor.tangent
        ways = np.abs(surveyor.axes)
        real = np.abs(surveyor.slopes) - 2 * FORMULA_NOISE * ways @ tangent.terms.slopes
        slopes = np.where(real > 0, real / (ways @ tangent.terms.curved), 0.0)
        distances = np.abs(surveyor.moves) * np.abs(surveyor.axes).max(axis=1, initial=0.0)
        length = distances[slopes > DATA_NOISE].max(initial=0.0)
        on_limits = np.isin(point.x[tangent.held], [problem.lower, problem.upper]).all()
        # Far from the bottom, a step gains though the next one is no shorter.
        idle = 0 if length < 0.9 * shortest or gain > 100 * surveyor.noise else idle + 1
        shortest = min(shortest, length)
        exact = on_limits and point.excess.max(initial=0.0) <= EXACTLY_MET
        done = level or (length <= _SETTLED and exact)
        near = not level and slopes.any() and length <= _NUDGES[0]
        further = surveyor.further() if near else None
        if not steps or trials.work > deadline or ((done or idle > 3) and not further):
            break
        found = further or surveyor.newton()
        if found is None or np.array_equal(found.x, point.x):
            break
        if further and np.abs((found.x - point.x) / surveyor.scale).max() > 2 * length:
            fineness = max(fineness / 100, _FINEST)
        point, gain = found, tangent.gain(found)
    better = further
    if better is None and not (brief and (surveyor.curvatures >= FLAT).all()):
        better = surveyor.better()
    return Survey(point, slopes, surveyor.curvatures, distances, level, better)
