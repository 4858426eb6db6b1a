"""The best fit from any start: a search on some of the rows, then a finish on them all."""

from collections.abc import Iterator

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import descent, least_squares, local, reweighting
from sheetsolve.solvers import search as blind
from sheetsolve.solvers.equal_fits import favourite
from sheetsolve.solvers.hollows import Hollows, descended, sizes_at
from sheetsolve.solvers.problem import Clues, Outcome, Point, Problem, Residuals, Shape, Stop
from sheetsolve.solvers.starts import Search
from sheetsolve.solvers.surfaces import AnyTotal, SumOfSquares, Surface
from sheetsolve.solvers.tolerances import SAME_MINIMUM
from sheetsolve.solvers.trials import Trials

_FEW_ROWS, _MANY_ROWS = 160, 1500
# In nominal seconds: all the rounds of a search; the finishing of its points; and the preparing
# of a search that is slow, as for a recurrence, or very slow.
_ALL_ROUNDS, _FINISHING, _SLOW, _VERY_SLOW = 2.5, 3.0, 0.04, 1.5
# Rounds in a row with no gain: at least; more if the residuals show a pattern; and if they are
# large too. Large is a share of what a drawn point leaves, and even noise is doubted at the second.
_PATIENCE, _MORE_PATIENCE, _PATIENCE_IF_POOR = 1, 2, 10
_PATIENCE_FOR_MANY = 5  # coefficients make many hollows
_POOR, _UNEXPLAINED = 0.2, 0.7
_UNANIMOUS = 0.8  # of a round's descents: if they end in one hollow, no more rounds are needed
_WITHOUT_SLOPES = 0.5  # nominal seconds, for a search around a fit that has kinks or steps
# No further run is begun after so many nominal seconds and so many evaluations.
_ONE_FINISH, _FEWEST_STEPS = 0.3, 300
_ONE_VALLEY = 1e-3  # of the objective
_WORTH_A_RUN = 1e-6  # of the objective
_MOST_FINISHED = 5
_RIVAL = 0.2  # of the objective: on all the rows, a hollow this much higher may be the deeper
_MOST_FOR_CURVATURES = 10  # coefficients
_A_PATTERN, _BY_CHANCE = 0.25, 1.5  # a correlation between neighbours; and in standard errors
_AT_THE_BOTTOM = 5e-9  # a step, as a share of a coefficient's size
_FEW_DRAWS = 30
_TO_VOUCH = 40  # so many residuals that look like noise vouch for a fit, with no search


def _is_noise(residuals: Floats | None) -> bool:
    """Whether they show no pattern from row to row, as they would beside a missed peak."""
    if residuals is None:
        return False
    limit = max(_A_PATTERN, _BY_CHANCE / np.sqrt(len(residuals)))
    return bool(residuals[1:] @ residuals[:-1] <= limit * (residuals @ residuals))


def _are_alike(one: Point | None, other: Point | None) -> bool:
    if one is None or other is None:
        return False
    return abs(one.objective - other.objective) <= _ONE_VALLEY * abs(other.objective)


def _patience(search: Search) -> int:
    """How many rounds in a row may bring no gain."""
    surface, best = search.surface, search.found[:1]
    least = max(_PATIENCE, min(len(surface.searched) - 1, _PATIENCE_FOR_MANY))
    if not len(best):
        return _PATIENCE_IF_POOR
    if isinstance(surface, AnyTotal):
        return 0 if search.agreement > _UNANIMOUS else least
    if search.idle < least:
        return least
    if best.depths[0] < _UNEXPLAINED * search.usual and _is_noise(surface.bulk.at(best.points)[0]):
        return least
    return _PATIENCE_IF_POOR if best.depths[0] > _POOR * search.usual else least + _MORE_PATIENCE


def _rounds(surface: Surface, clues: Clues, starts: Floats) -> Iterator[Search]:
    """The search when it is done. A slow one is also offered after its first round."""
    trials, search = surface.trials, Search(surface, clues.scales, starts)
    until = trials.work + _ALL_ROUNDS
    search.round()
    if len(search.found) and clues.to_prepare > _SLOW:
        yield search
    while trials.work < until and search.idle < _patience(search):
        search.round()
    if len(search.found):
        search.go_on()
        yield search


class _Fitting:
    def __init__(self, trials: Trials, problem: Problem, clues: Clues) -> None:
        self.trials, self.problem, self.clues = trials, problem, clues
        trials.method = least_squares.NONLINEAR if problem.residuals else "a search for a start"
        self.best = Outcome(Stop.NO_PROGRESS, None, trials.method)
        self._agreeing = 0  # how many finishes have led to the best point

    def searches(self, rows: int) -> Iterator[Search]:
        """A total that is no sum of squares is searched from where its misses are least."""
        trials, problem, clues = self.trials, self.problem, self.clues
        starts = np.array([problem.start, *([self.best.point.x] if self.best.point else [])])
        free = problem.lower < problem.upper
        last = problem.residuals is not None or free.sum() > _MOST_FOR_CURVATURES
        if misses := clues.misses(rows):
            squares = SumOfSquares(trials, problem, misses, clues.linear)
            if not squares.searched.size:
                starts = np.vstack([starts, solved := squares.valued(starts[:1])[0]])
                if last:
                    self.finish(solved[0])
            elif last:
                yield from _rounds(squares, clues, starts)
            elif search := next(_rounds(squares, clues, starts), None):
                starts = np.vstack([starts, favourite(search, search.found.depths[0]).points])
        if not last:
            yield from _rounds(AnyTotal(trials, problem, clues.total(rows)), clues, starts)

    def _least_squares(self, residuals: Residuals, start: Floats) -> Outcome:
        """In short runs, which end once they gain little: the best may lie at infinity."""
        trials, problem = self.trials, self.problem
        found = least_squares.polish(trials, problem, residuals, start)
        until = trials.work + max(_ONE_FINISH, _FEWEST_STEPS * trials.functions.effort)
        while (point := found.point) and found.stop is not Stop.FINISHED and trials.work < until:
            near = local.descend(trials, problem, point.x, brief=True).point or point
            found = least_squares.polish(trials, problem, residuals, near.x)
            if not (found.point and found.point.beats(point, _WORTH_A_RUN * abs(point.objective))):
                break
        return found

    def _finished(self, start: Floats, settled: bool) -> Outcome:
        trials, problem = self.trials, self.problem
        if problem.constrained:
            return local.descend(trials, problem, start)
        if problem.residuals:
            return self._least_squares(problem.residuals, start)
        if problem.shape is not Shape.SMOOTH and (point := trials.at(start)):
            start = reweighting.improved(trials, problem, self.clues, point).x
        elif settled and (found := descent.polish(trials, problem, start)).stop is Stop.FINISHED:
            return found
        return local.descend(trials, problem, start)

    def finish(self, start: Floats, settled: bool = False) -> Outcome:
        found = self._finished(start, settled)
        earlier, self.best = self.best, local.better(found, self.best)
        if found.point and local.is_same_minimum(found.point, earlier.point, 0.0):
            self._agreeing += 1
        elif self.best is not earlier:
            self._agreeing = 1
        return found

    def _on_all_rows(self, search: Search, start: Floats) -> Floats:
        """Newton's steps with the slopes of all the rows, but the curvature of only some."""
        trials, problem, free = self.trials, self.problem, search.surface.searched
        surface = AnyTotal(trials, problem, self.clues.total(_MANY_ROWS))
        x: Floats = descended(surface, Hollows.at(surface, start[None]), 3, search.spreads).points[
            0
        ]
        sizes = sizes_at(x[None, free], search.spreads)
        hessian = surface.slopes(x[None], sizes)[1][0] * sizes * sizes.T
        if not np.isfinite(hessian).all():
            return x
        inverse, best, longest = np.linalg.pinv(hessian) * sizes * sizes.T, x, np.inf
        while trials.allowed(x) and trials.at(x, slopes=True):
            step = inverse @ problem.functions.gradient(x)[free]
            if not (length := np.abs(step / sizes).max()) < longest / 2:
                break
            best, x, longest = x, x.copy(), length
            x[free] -= step
            if length < _AT_THE_BOTTOM:
                return x if trials.allowed(x) else best
        return best

    def finish_the_best(self, search: Search) -> None:
        deepest, *others = search.distinct().depths[:_MOST_FINISHED].tolist()
        first, trials = favourite(search, deepest), self.trials
        start, surface = first.points[0], search.surface
        if isinstance(surface, AnyTotal) and surface.bulk.thinned and first.settled[0]:
            start = self._on_all_rows(search, start)
        self.finish(start, first.settled[0])
        sure = first.settled[0] and self.best.stop is Stop.FINISHED and not self.problem.constrained
        self._agreeing += bool(sure)
        # A quick search of squares has taken every hope far enough to rank it.
        quick = self.problem.residuals and self.clues.to_prepare <= _SLOW
        sure = sure or (quick and not self.problem.constrained)
        until = trials.work + _FINISHING
        for depth in others * (search.agreement <= _UNANIMOUS):
            rival = search.surface.bulk.thinned and depth <= deepest + search.margin(_RIVAL)
            if (rival or not (sure or self._agreeing > 1)) and trials.work < until:
                earlier = self.best.point
                found = self.finish(favourite(search, depth).points[0])
                # Rivals that end nowhere and as high are all in one valley with no bottom.
                if found.stop is not Stop.FINISHED and _are_alike(found.point, earlier):
                    break

    @property
    def is_convincing(self) -> bool:
        point, residuals = self.best.point, self.problem.residuals
        if point is None or self.best.stop is not Stop.FINISHED:
            return False
        if residuals is None:
            return self._agreeing > 1 or self.clues.to_prepare > _VERY_SLOW
        return (
            _is_noise(residuals.values(point.x)) and not self.clues.idle_in_collapse(point.x).any()
        )

    @property
    def is_sloped(self) -> bool:
        """Whether the best point is a minimum in a smooth part, where every coefficient acts."""
        point, problem = self.best.point, self.problem
        if point is None or self.best.stop is not Stop.FINISHED:
            return False
        free = problem.lower < problem.upper
        return bool(blind.has_slopes(self.trials, problem, point.x)[free].all())

    def try_the_start(self) -> None:
        """The user's own start comes first where a search is slow."""
        trials, problem, slow = self.trials, self.problem, self.clues.to_prepare
        if slow <= _SLOW or (problem.constrained and slow <= _VERY_SLOW):
            return
        if problem.residuals:
            misses = problem.residuals.values(problem.start)
            if slow > _VERY_SLOW or (misses is not None and len(misses) >= _TO_VOUCH):
                self.finish(problem.start)
            return
        # A likelihood has no residuals to vouch for it, so a second start must agree.
        is_guess = not np.isin(problem.start, (0, 1)).all()
        if is_guess:
            self.finish(problem.start)
        if not self.is_convincing:
            scales = self.clues.scales
            drawn = scales.points(trials.random, _FEW_DRAWS, problem.lower, problem.upper)
            points = sorted(filter(None, map(trials.at, drawn)), key=lambda point: point.objective)
            for point in points[: 2 - is_guess]:
                self.finish(point.x)

    def search(self) -> None:
        for rows in (_FEW_ROWS, _MANY_ROWS):
            thinned = False
            for search in self.searches(rows):
                self.finish_the_best(search)
                if self.is_convincing:
                    return
                thinned = search.surface.bulk.thinned
            if not thinned:
                return


def solve(trials: Trials, problem: Problem, clues: Clues) -> Outcome:
    fitting = _Fitting(trials, problem, clues)
    fitting.try_the_start()
    if not fitting.is_convincing:
        fitting.search()
    if problem.shape is Shape.SMOOTH and problem.constrained:  # the search knows only the bounds
        return local.better(local.from_many_starts(trials, problem, problem.start), fitting.best)
    if fitting.best.stop is not Stop.FINISHED:
        fitting.finish(problem.start)
    if problem.shape is not Shape.SMOOTH and trials.best and not fitting.is_sloped:
        blind.rounds(trials, problem, _WITHOUT_SLOPES)
    point, seen = fitting.best.point, trials.best
    # Where a likelihood has no bottom, the lowest point that was tried is no estimate.
    trusted = problem.residuals or problem.shape is not Shape.SMOOTH
    if trusted and seen and seen.beats(point, SAME_MINIMUM * abs(seen.objective)):
        fitting.finish(seen.x)
    return fitting.best
