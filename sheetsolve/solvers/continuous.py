"""Linear and convex quadratic programmes: HiGHS is tried in other ways until its evidence holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.solvers import scaling
from sheetsolve.solvers.duality import Balance, is_contradiction, is_ray
from sheetsolve.solvers.evidence import Contradiction, Prices, Ray
from sheetsolve.solvers.highs import Highs, Word
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.scaling import Units
from sheetsolve.solvers.trials import Trials

# HiGHS leaves dust in a ray. Entries below each of these shares of the largest are tried as 0.
_DUST = (0.0, 1e-13, 1e-9)
# HiGHS's quadratic solver copes with a curvature this many times the cheapest cost.
_STIFFEST = 1e5


@dataclass(frozen=True)
class CheckedRun:
    """All of it has been checked. Prices may come with a contradiction too small for HiGHS."""

    prices: Prices | None = None  # with no reduced cost of the wrong sign
    contradiction: Contradiction | None = None
    ray: Ray | None = None
    columns: Floats | None = None  # the best, which may break a row
    bound: float = -np.inf


def _swept(vector: Floats, units: Floats) -> Iterator[Floats]:
    sizes = np.abs(vector / units)
    for share in _DUST:
        yield np.where(sizes > share * sizes.max(initial=0.0), vector, 0.0)


class Continuous:
    """One programme, which may be solved again with other bounds."""

    def __init__(self, trials: Trials, programme: Programme, basis: Any = None) -> None:
        self.trials, self.programme = trials, programme.relaxed()
        self.units = scaling.units(self.programme)
        self.highs = Highs(self.programme, self.units)
        self._rays: dict[bytes, Ray | None] = {}  # by which bounds are missing
        if basis is not None:
            self.highs.solver.setBasis(basis)  # refused, and harmless, if the shape has changed

    def solve_within(self, lower: Floats, upper: Floats) -> CheckedRun:
        self.programme = self.programme.within(lower, upper)
        self.highs.bound(lower, upper)
        return self.solve()

    def _attempts(self) -> Iterator[Highs]:
        yield self.highs
        programme = self.programme
        if programme.hessian is not None:
            linear = scaling.units(programme.with_cost(programme.cost))
            yield Highs(_softened(programme, linear), linear)
            yield Highs(programme.with_cost(0.0), linear)
            return
        for units in (Units.plain(programme), scaling.units(programme, huge_limits=True)):
            highs = Highs(programme, units)
            highs.set(presolve="off", solver="simplex", infinite_bound=np.inf)
            highs.solver.changeColsBounds(*_all(programme.lower, programme.upper, units.columns))
            highs.solver.changeRowsBounds(
                *_all(programme.row_lower, programme.row_upper, units.rows)
            )
            yield highs

    def solve(self, rays: bool = True) -> CheckedRun:
        """Without `rays`, the programme is known to be feasible and bounded."""
        programme, best = self.programme, CheckedRun()
        for highs in self._attempts():
            word, balance = highs.run(self.trials), None
            if word is Word.FAILED:
                self.trials.check()
            near = word is Word.OPTIMAL or (word is Word.FAILED and programme.hessian is not None)
            if near and (columns := highs.columns) is not None:
                prices, balance = self._improved(highs, columns)
                if not balance.wrong.any():
                    best = CheckedRun(prices, columns=balance.columns, bound=balance.bound)
                    if not balance.broken.any():
                        return best
                elif best.columns is None:
                    best = CheckedRun(columns=balance.columns)
            doubtful = rays and (balance is None or balance.broken.any())
            if doubtful and (contradiction := self._contradiction(highs, word)):
                return replace(best, contradiction=contradiction, bound=np.inf)
            if rays and not best.prices and (ray := self._ray()):
                start = Continuous(self.trials, programme.with_cost(0.0)).solve()
                return start if start.contradiction else CheckedRun(ray=ray, columns=start.columns)
            if best.prices:
                break
        return best

    def _ray(self) -> Ray | None:
        programme = self.programme
        if (ends := np.isinf([programme.lower, programme.upper]).tobytes()) not in self._rays:
            self._rays[ends] = _runaway(self.trials, programme)
        return self._rays[ends]

    def _improved(self, highs: Highs, columns: Floats) -> tuple[Prices, Balance]:
        programme = self.programme
        prices = Prices(columns, (highs.prices,), self.units)
        if (balance := Balance(programme, prices)).settled:
            return prices, balance
        if programme.hessian is None:
            from sheetsolve.solvers.refinement import refined

            prices = refined(self.trials, programme, prices, highs)
        else:
            from sheetsolve.solvers.active_set import finished

            prices = finished(self.trials, programme, prices)
        return prices, Balance(programme, prices)

    def _contradiction(self, highs: Highs, word: Word) -> Contradiction | None:
        def checked(weights: Floats) -> Contradiction | None:
            found = map(Contradiction, _swept(weights, 1 / self.units.rows))
            return next((one for one in found if is_contradiction(self.programme, one)), None)

        programme = self.programme
        ray = highs.contradiction if word is Word.INFEASIBLE and programme.hessian is None else None
        if ray is not None and (found := checked(ray)):
            return found
        # The prices of the least that the rows must be broken by are a contradiction, if any is.
        least = Continuous(self.trials, _elastic(programme, self.units)).solve(rays=False)
        return checked(np.sum(least.prices.layers, axis=0)) if least.prices else None


def _all(lower: Floats, upper: Floats, units: Floats) -> tuple[int, Ints, Floats, Floats]:
    return len(units), np.arange(len(units), dtype=np.int32), lower / units, upper / units


def _elastic(programme: Programme, units: Units) -> Programme:
    from scipy.sparse import diags_array, hstack

    give, extra = diags_array(units.rows), 2 * len(units.rows)
    return Programme(
        np.append(np.zeros(len(programme.cost)), np.ones(extra)),
        0.0,
        hstack([programme.matrix, give, -give], format="csr"),
        programme.row_lower,
        programme.row_upper,
        np.append(programme.lower, np.zeros(extra)),
        np.append(programme.upper, np.full(extra, np.inf)),
        np.zeros(len(programme.cost) + extra, bool),
    )


def _softened(programme: Programme, units: Units) -> Programme:
    """With milder penalties. Its minimum is near the real one, and on much the same limits."""
    from scipy.sparse import diags_array

    assert programme.hessian is not None
    stiffness = programme.hessian.diagonal() * units.columns**2
    most = _STIFFEST * scaling.cheapest(programme, units)
    shrunk = diags_array(np.sqrt(most / np.maximum(stiffness, most)))
    cost = np.clip(programme.cost * units.columns, -most, most) / units.columns
    return replace(programme, cost=cost, hessian=(shrunk @ programme.hessian @ shrunk).tocsr())


def _runaway(trials: Trials, programme: Programme) -> Ray | None:
    from scipy.sparse import vstack

    def homogeneous(limits: Floats) -> Floats:
        return np.where(np.isfinite(limits), 0.0, limits)

    if not programme.cost.any() or np.isfinite([programme.lower, programme.upper]).all():
        return None
    matrix, flat = programme.matrix, np.empty(0)
    if programme.hessian is not None:
        matrix = vstack([matrix, programme.hessian], format="csr")
        flat = np.zeros(len(programme.cost))
    units = scaling.units(programme.with_cost(0.0)).columns
    cone = Programme(
        programme.cost,
        0.0,
        matrix,
        np.append(homogeneous(programme.row_lower), flat),
        np.append(homogeneous(programme.row_upper), flat),
        np.maximum(homogeneous(programme.lower), -units),
        np.minimum(homogeneous(programme.upper), units),
        np.zeros(len(units), bool),
    )
    if (way := Continuous(trials, cone).solve(rays=False).columns) is None:
        return None
    return next((ray for ray in map(Ray, _swept(way, units)) if is_ray(programme, ray)), None)
