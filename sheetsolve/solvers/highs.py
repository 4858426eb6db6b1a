"""One programme loaded in HiGHS, and what HiGHS says of it."""

from enum import Enum, auto
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers import scaling
from sheetsolve.solvers.problem import Programme
from sheetsolve.solvers.scaling import Units
from sheetsolve.solvers.tolerances import VAST
from sheetsolve.solvers.trials import Halt, Trials

# HiGHS's arithmetic holds with costs up to this, and with limits up to that.
LARGEST_COST = 1e8
LARGEST_LIMIT = 1e15
_MANY_KINKS = 2000
# With so many coefficients, HiGHS may go for minutes without asking whether to stop.
_LARGE = 5000


class Word(Enum):
    """It holds only to HiGHS's tolerances, and is never passed on unchecked."""

    OPTIMAL = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()  # or infeasible: presolve does not always tell them apart
    FAILED = auto()  # or was stopped


class Highs:
    """All that goes in or comes out is in the sheet's units."""

    def __init__(
        self, programme: Programme, units: Units | None = None, cost_unit: float | None = None
    ) -> None:
        import highspy

        self.programme, self.units = programme, units or scaling.units(programme)
        self.cost_unit = cost_unit or scaling.cost_unit(programme, self.units, LARGEST_COST)
        rows, columns = self.units.rows, self.units.columns
        self.api: Any = highspy
        self._left = False  # running, after which it must not be touched
        self._incumbent: Floats | None = None
        self.solver = self.api.Highs()
        self.set(output_flag=False, mip_rel_gap=1e-12, mip_abs_gap=1e-9, small_matrix_value=1e-12)
        self.set(infinite_cost=np.inf, large_matrix_value=np.inf, infinite_bound=LARGEST_LIMIT)
        matrix = programme.matrix.tocsc(copy=True)
        matrix.eliminate_zeros()
        matrix.data *= np.repeat(columns, np.diff(matrix.indptr)) / rows[matrix.indices]
        # With no offset, a constant in the objective cannot loosen a relative tolerance.
        self.solver.passModel(
            *(len(columns), len(rows), matrix.nnz, 1, 1, 0.0),
            programme.cost * columns / self.cost_unit,
            *_loosened(programme.lower / columns, programme.upper / columns),
            *_loosened(programme.row_lower / rows, programme.row_upper / rows),
            *(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data),
            programme.integer.astype(np.int32),
        )
        if programme.hessian is not None:
            self._pass_hessian(programme)
        elif not (programme.plain or programme.integer.any()) and len(columns) > _MANY_KINKS:
            self.set(solver="ipm")  # five times as quick on a large absolute-error fit

    def _pass_hessian(self, programme: Programme) -> None:
        from scipy.sparse import diags_array, tril

        count, units = len(programme.cost), diags_array(self.units.columns)
        hessian = tril(units @ programme.hessian @ units, format="csc")
        # The active-set method can cycle; the caller then turns to another.
        self.set(qp_iteration_limit=200 + 20 * count, qp_regularization_value=1e-12)
        data = hessian.data / self.cost_unit
        self.solver.passHessian(count, hessian.nnz, 1, hessian.indptr, hessian.indices, data)

    def set(self, **options: object) -> None:
        for name, value in options.items():
            self.solver.setOptionValue(name, value)

    def price(self, cost: Floats) -> None:
        every = np.arange(len(cost), dtype=np.int32)
        self.solver.changeColsCost(len(every), every, cost * self.units.columns / self.cost_unit)

    def bound(self, lower: Floats, upper: Floats) -> None:
        units, every = self.units.columns[: len(lower)], np.arange(len(lower), dtype=np.int32)
        self.solver.changeColsBounds(len(every), every, *_loosened(lower / units, upper / units))

    def limit(self, lower: Floats, upper: Floats) -> None:
        units, every = self.units.rows, np.arange(len(lower), dtype=np.int32)
        self.solver.changeRowsBounds(len(every), every, *_loosened(lower / units, upper / units))

    def run(self, trials: Trials) -> Word:
        integer, kinds = self.programme.integer.any(), self.api.cb.HighsCallbackType

        def poll(kind: int, _: object, found: Any, orders: Any, __: object) -> None:
            if kind == int(kinds.kCallbackMipImprovingSolution):
                self._incumbent = np.array(found.mip_solution)
                return
            best = found.mip_primal_bound * self.cost_unit if integer else np.inf
            shown = best + self.programme.offset if abs(best) < VAST else None
            orders.user_interrupt = self._left or bool(trials.reason_to_stop(shown))

        # The limit applies to all of this instance's runs together.
        self.set(time_limit=max(trials.seconds_left, 0.01) + self.solver.getRunTime())
        self.solver.setCallback(poll, None)
        wanted = ("MipInterrupt", "MipImprovingSolution") if integer else "Interrupt"
        for name, kind in kinds.__members__.items():
            if name.endswith(wanted):
                self.solver.startCallback(kind)
        if self.programme.matrix.nnz < _LARGE:
            self.solver.run()
        else:
            try:
                trials.wait_for(self.solver.run)
            except Halt:
                self._left = True
                return Word.FAILED
        self.solver.setCallback(None, None)
        return {
            "kOptimal": Word.OPTIMAL,
            "kModelEmpty": Word.OPTIMAL,
            "kInfeasible": Word.INFEASIBLE,
            "kUnbounded": Word.UNBOUNDED,
            "kUnboundedOrInfeasible": Word.UNBOUNDED,
        }.get(self.solver.getModelStatus().name, Word.FAILED)

    @property
    def least(self) -> float:
        """The bound at which a search among integers ended."""
        return float(self.solver.getInfo().mip_dual_bound * self.cost_unit + self.programme.offset)

    @property
    def columns(self) -> Floats | None:
        """None if there is no point."""
        if self._left:
            return None if self._incumbent is None else self._incumbent * self.units.columns
        solution = self.solver.getSolution()
        found = np.array(solution.col_value) * self.units.columns
        return found if solution.value_valid and np.isfinite(found).all() else None

    @property
    def prices(self) -> Floats:
        found = np.array(self.solver.getSolution().row_dual) * self.cost_unit / self.units.rows
        return np.where(np.isfinite(found), found, 0.0)

    @property
    def contradiction(self) -> Floats | None:
        """Multiples of the rows that should add up to something impossible, or None."""
        _, found, ray = self.solver.getDualRay()
        return ray / self.units.rows if found else None


def _loosened(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """HiGHS refuses a lower limit that it takes as plus infinity."""
    return np.minimum(lower, LARGEST_LIMIT / 2), np.maximum(upper, -LARGEST_LIMIT / 2)
