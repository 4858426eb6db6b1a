"""Linear programmes with integers, by HiGHS, restated until its tolerances cannot matter."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import scaling
from sheetsolve.solvers.continuous import CheckedRun, Continuous
from sheetsolve.solvers.evidence import CheckedTree, HighsTree
from sheetsolve.solvers.highs import Highs, Word
from sheetsolve.solvers.problem import Evidence, Outcome, Point, Problem, Programme, Stop
from sheetsolve.solvers.programmes import LINEAR, gap, level, with_integers_held
from sheetsolve.solvers.scaling import Units
from sheetsolve.solvers.trials import Trials

METHOD = "mixed-integer programming (HiGHS)"
# HiGHS's tolerance on integers and on the bound, and the least that it allows.
_USUAL, _STRICT = 1e-6, 1e-10
_WORTH_TIGHTENING = 1e4  # a ratio of coefficients that makes the usual tolerance show
_CEILING_GAPS = 1e3  # above the best point, so that tightening cannot cut that point off
# A capped cost is this many times what can still be gained, so its column stays on its bound.
_CAP = 1e3
_MOST_RUNS = 5
# Presolve is where HiGHS most often goes wrong, so a point is also looked for without it.
_SECOND_LOOK = {"presolve": "off", "mip_max_nodes": 200}


class _IntegerSearch:
    def __init__(self, trials: Trials, problem: Problem, programme: Programme) -> None:
        self.trials, self.problem, self.programme = trials, problem, programme
        self.units = scaling.units(programme)
        self.best: Point | None = None
        self.columns: Floats | None = None
        self.tolerance = _USUAL
        self._relaxed: CheckedRun | None = None

    @property
    def relaxed(self) -> CheckedRun:
        self._relaxed = self._relaxed or Continuous(self.trials, self.programme).solve()
        return self._relaxed

    def outcome(self, evidence: Evidence) -> Outcome:
        return Outcome(Stop.FINISHED, self.best, METHOD, evidence)

    def restated(self) -> tuple[Programme, Units]:
        """The same optimum, with what the best point so far rules out taken away."""
        programme, units, ceiling = self.programme, self.units, np.inf
        if self.best and self.columns is not None:
            ceiling = level(self.problem, self.best)
            ceiling += _CEILING_GAPS * gap(programme, self.columns, units)
        if scaling.spread(programme, units) > _WORTH_TIGHTENING:
            from sheetsolve.solvers.tightening import with_least_multipliers

            programme = with_least_multipliers(programme, units, ceiling)
            units = scaling.units(programme)
        if self.best and (relaxed := self.relaxed).prices and not relaxed.contradiction:
            from sheetsolve.solvers.tightening import with_capped_costs

            cap = _CAP * max(ceiling - relaxed.bound, scaling.cheapest(programme, units))
            if (np.abs(programme.cost) * units.columns > cap).any():
                return with_capped_costs(programme, units, relaxed.prices, relaxed.bound, cap)
        return programme, units

    def run(self, programme: Programme, units: Units, **options: object) -> tuple[Word, Highs]:
        highs = Highs(programme, units)
        highs.set(mip_feasibility_tolerance=self.tolerance, **options)
        word = highs.run(self.trials)
        if (z := highs.columns) is not None and word in (Word.OPTIMAL, Word.FAILED):
            with self.trials.overtime():
                self._keep(z[: len(self.programme.cost)])
        if word is Word.FAILED:
            self.trials.check()
        return word, highs

    def _keep(self, z: Floats) -> None:
        point, found = with_integers_held(self.trials, self.problem, z)
        if found.ray:
            self._relaxed = found
        if point and point.feasible and point.beats(self.best):
            self.best, self.columns = point, found.columns


def solve(trials: Trials, problem: Problem, programme: Programme) -> Iterator[Outcome]:
    """Each outcome follows only if the one before did not prove enough."""
    trials.method = METHOD
    search = _IntegerSearch(trials, problem, programme)
    for _ in range(_MOST_RUNS):
        earlier, (restated, units) = search.best, search.restated()
        word, highs = search.run(restated, units)
        spread = scaling.spread(restated, units)
        tree = HighsTree(
            np.inf, search.units, search.columns, spread, search.tolerance * highs.cost_unit
        )
        if word is Word.OPTIMAL and search.best:
            yield search.outcome(replace(tree, bound=highs.least))
        if search.relaxed.contradiction and not search.best:
            yield search.outcome(search.relaxed.contradiction)
        if search.relaxed.ray:
            if not search.best:
                word, _ = search.run(restated.with_cost(0.0), units)
            if search.best:
                yield search.outcome(search.relaxed.ray)
                return
        if word in (Word.INFEASIBLE, Word.UNBOUNDED) and not search.best:
            second, _ = search.run(restated.with_cost(0.0), units, **_SECOND_LOOK)
            if Word.INFEASIBLE in (word, second) and second is not Word.OPTIMAL:
                yield search.outcome(tree)
        if search.best and search.relaxed.prices:
            yield search.outcome(CheckedTree(search.relaxed.bound, search.units, search.columns))
        if search.best is earlier and search.tolerance == _STRICT:
            break
        if search.best is earlier:
            search.tolerance = _STRICT
    yield Outcome(Stop.NO_PROGRESS, search.best, METHOD)


def ruled_out(trials: Trials, linear: Programme) -> Iterator[Outcome]:
    """Evidence that the linear constraints of some other model cannot hold, if there is any."""
    highs = Highs(linear)
    if highs.run(trials) not in (Word.INFEASIBLE, Word.UNBOUNDED):
        return
    if contradiction := Continuous(trials, linear).solve().contradiction:
        yield Outcome(Stop.FINISHED, None, LINEAR, contradiction)
    elif linear.integer.any():
        second = Highs(linear, highs.units)
        second.set(**_SECOND_LOOK)
        if second.run(trials) is not Word.OPTIMAL:
            tree = HighsTree(np.inf, highs.units, None, scaling.spread(linear, highs.units))
            yield Outcome(Stop.FINISHED, None, METHOD, tree)
