"""Finding where a fit's best hollow is, whatever the user's start.

Each round draws many points at the data's own scales, and takes the best of them downhill. Later
rounds also draw one or two coefficients afresh in the best points so far, which finds a second peak
once the first is in place.
"""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers.hollows import Hollows, descended, to_step
from sheetsolve.solvers.scales import Scales
from sheetsolve.solvers.surfaces import Surface
from sheetsolve.solvers.tolerances import SAME_MINIMUM

_DRAWS_EACH, _MOST_DRAWS, _FEWEST_DRAWS = 500, 2000, 8  # in a round, for each coefficient
_DESCENDING, _FEWEST_DESCENDING, _MOST_STEPS = 48, 8, 50
# A round takes the work of so many passes through the graph, within these nominal seconds.
_PASSES, _A_ROUND, _A_SLOW_ROUND = 60, 0.08, 0.5
_IN_A_VALLEY = 0.2  # nominal seconds
_PARENTS = 6
_EXACT = 1e-10  # of the best drawn point's objective: a smaller difference is no better fit
_NEW_HOLLOW = 1e-4  # of the objective: a smaller gain is only more of the same descent


class Search:
    def __init__(self, surface: Surface, scales: Scales, starts: Floats) -> None:
        """The first of the `starts` is the user's."""
        self.surface, self._scales, self.starts = surface, scales, starts
        self._random = surface.trials.random
        if surface.bulk.may_be_bottomless:
            # A mixture's likelihood rises without limit once one part has a negative weight.
            limits = surface.lower, surface.upper
            surface.lower = np.where(scales.shares, np.clip(0.0, *limits), surface.lower)
            surface.upper = np.where(scales.shares, np.clip(1.0, *limits), surface.upper)
        self._work = work = min(max(_PASSES * surface.effort(1), _A_ROUND), _A_SLOW_ROUND)
        self._draws = min(_DRAWS_EACH * len(surface.searched), _MOST_DRAWS)
        least, each = surface.effort(1), len(surface.linear) + 1
        while self._draws > _FEWEST_DRAWS and surface.effort(self._draws * each) > least + work / 2:
            self._draws = self._draws * 2 // 3
        self._descending = _DESCENDING
        while self._descending > _FEWEST_DESCENDING and self._is_costly(self._descending):
            self._descending = self._descending * 2 // 3
        self._steps = min(int(work / to_step(surface, self._descending // 3)), _MOST_STEPS)
        values = self._drawn(200)[:, surface.searched]
        low, high = np.sort(values, axis=0)[[50, 150]]
        spreads = (high - low) / 2
        self.spreads = np.where(spreads > 0, spreads, 1.0)
        self._floor = self.usual = 0.0  # the latter is the objective at a fair drawn point
        self.found = Hollows(starts[:0], np.empty(0), *np.empty((2, 0), bool))
        self.agreement = 0.0  # the share of the last round's descents that ended in the deepest
        self.idle = 0  # how many rounds in a row have found nothing deeper

    def _is_costly(self, count: int) -> bool:
        return 8 * (to_step(self.surface, count) - to_step(self.surface, 1)) > self._work

    def _drawn(self, count: int) -> Floats:
        return self._scales.points(self._random, count, self.surface.lower, self.surface.upper)

    def margin(self, share: float = SAME_MINIMUM) -> float:
        return share * abs(float(self.found.depths[0])) + self._floor

    def distinct(self) -> Hollows:
        """One point for each depth."""
        return self.found[np.diff(self.found.depths, prepend=-np.inf) > self.margin(_NEW_HOLLOW)]

    def _varied(self, parents: Floats, drawn: Floats) -> Floats:
        """Each is a parent with a few coefficients drawn afresh, or all of them shaken."""
        random, searched, count = self._random, self.surface.searched, len(drawn)
        points = parents[(random.random(count) ** 2 * len(parents)).astype(np.int64)]
        fresh = np.zeros(points.shape, bool)
        for share in (1.0, 0.6, 0.25):
            rows = np.flatnonzero(random.random(count) < share)
            fresh[rows, random.choice(searched, len(rows))] = True
        strengths = 10 ** random.uniform(-3, 0, (count, 1))
        shaken = points * np.exp(random.normal(size=points.shape) * strengths)
        shake, redraw = random.random((2, count, 1))
        varied = np.where(fresh & (redraw < 0.75), drawn, points)
        varied = np.where(((redraw >= 0.75) | (shake < 0.3)) & (varied == points), shaken, varied)
        return np.clip(varied, self.surface.lower, self.surface.upper)

    def _chosen(self, drawn: Hollows, count: int) -> Hollows:
        """The deepest, and some others: the deepest hollow need not have the lowest slopes."""
        order = np.argsort(drawn.depths, kind="stable")[: np.isfinite(drawn.depths).sum()]
        depths = drawn.depths[order]
        order = order[np.diff(depths, prepend=-np.inf) > SAME_MINIMUM * np.abs(depths)]
        if len(order) <= count:
            return drawn[order]
        ranks = np.geomspace(1, max(len(order) // 2 - count, 1), count).astype(np.int64) - 1
        return drawn[order[ranks + np.arange(count)]]

    def round(self) -> None:
        drawn, known = self._drawn(self._draws), self.found
        half = len(drawn) // 2
        if len(known):
            parents = self.distinct()[:_PARENTS]
            drawn[half:] = self._varied(parents.points, drawn[half:])
            kept = parents.points[~parents.settled][:2]
        else:
            kept = self.starts
        sample = Hollows.at(
            self.surface, np.clip(np.vstack([kept, drawn]), self.surface.lower, self.surface.upper)
        )
        parts = np.split(np.arange(len(sample)), [len(kept), len(kept) + half])
        halves = (self._chosen(sample[part], self._descending // 2) for part in parts[1:])
        starts = Hollows.joined(sample[parts[0]], *halves)
        ends = descended(self.surface, starts, self._steps, self.spreads)
        self.found = known + ends
        if self.surface.bulk.may_be_bottomless and self.found.bowls.any():
            self.found = self.found[self.found.bowls]
        if len(known) and abs(known.depths[0] - self.found.depths[0]) <= self.margin(_NEW_HOLLOW):
            self.idle += 1
        else:
            self.idle = 0
        if len(self.found):
            apart = np.abs(ends.depths - self.found.depths[0])
            self.agreement = float(np.mean(apart <= self.margin(_NEW_HOLLOW)))
        if len(self.found) and not len(known):
            depths = np.sort(sample.depths[np.isfinite(sample.depths)])
            self._floor, self.usual = _EXACT * abs(depths[0]), depths[len(depths) // 4]

    def go_on(self) -> None:
        """Take the deepest point further, if it is in a long valley."""
        if not self.found.settled[0]:
            steps = int(_IN_A_VALLEY / to_step(self.surface, 1))
            self.found += descended(self.surface, self.found[:1], min(steps, 200), self.spreads)
