"""Solving a model again and again, with none of a single solve's explanations.

The workbook is read, parsed and linked once. Each solve traces only the cells between the
variables and the model's outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sheetsolve.cells.values import Floats
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.model.compilation import compiled
from sheetsolve.model.model import Model
from sheetsolve.model.sheet_functions import holding
from sheetsolve.results.base import Status
from sheetsolve.solvers import highs, strategy
from sheetsolve.solvers.problem import Limits, Outcome, Problem, Programme, Stop
from sheetsolve.solvers.strategy import Method
from sheetsolve.solvers.trials import Trials

# A basis saves a smaller linear model nothing, and might change its choice among equal optima.
_MOST_FROM_COLD = 1000
_PROOFS = {Stop.INFEASIBLE: Status.INFEASIBLE, Stop.UNBOUNDED: Status.UNBOUNDED}
_OPTIMA = {Stop.PROVEN: Status.OPTIMAL, Stop.STATIONARY: Status.LOCAL_OPTIMUM}
_REMARKS = {
    Stop.TIME_LIMIT: "the time limit ran out",
    Stop.DIVERGING: "the objective seems to improve without limit",
}


@dataclass(frozen=True)
class Answer:
    """Not to be believed until it `holds`, which asks of the workbook as it then stands."""

    status: Status
    message: str = ""
    x: Floats | None = None
    holds: Callable[[], bool] = bool


NOT_CONFIRMED = Answer(
    Status.NO_SOLUTION, "the point found did not hold when the workbook was recalculated"
)


@dataclass
class WarmStart:
    """What the last solve left for the next, of a model that has changed only a little."""

    x: Floats | None = None
    basis: Any = None

    def _from_basis(self, problem: Problem, programme: Programme, limits: Limits) -> Outcome | None:
        ready = highs.Highs(programme, problem.lower, problem.upper)
        if self.basis is not None:
            ready.solver.setBasis(self.basis)  # refused, and harmless, if the shape has changed
        outcome = highs.solve(Trials(problem, limits), problem, programme, ready)
        if outcome.stop is not Stop.PROVEN:
            return None
        self.basis = ready.solver.getBasis()
        return outcome

    def attempt(self, problem: Problem, method: Method, limits: Limits) -> Outcome | None:
        if (programme := problem.programme) is None:
            if self.x is None or not problem.functions.evaluate(self.x):
                return None
            return strategy.solve(replace(problem, start=self.x), method, limits)
        linear = programme.hessian is None and not problem.integer.any()
        if linear and method in ("auto", "simplex") and len(programme.cost) > _MOST_FROM_COLD:
            return self._from_basis(problem, programme, limits)
        return None


def answer(
    calculator: Calculator,
    model: Model,
    method: Method,
    limits: Limits,
    warm: WarmStart | None = None,
) -> Answer:
    """Leaves the workbook as it was. A warm start that finds no solution is followed by a cold."""
    try:
        with compiled(calculator, model) as posed:
            if method == "simplex":
                posed.linear_programme("Simplex LP")
            outcome = warm.attempt(posed.problem, method, limits) if warm else None
            if outcome is None or not (outcome.point and outcome.point.feasible):
                outcome = strategy.solve(posed.problem, method, limits)
            point, remark = outcome.point, _REMARKS.get(outcome.stop, "")
            if outcome.stop in _PROOFS or point is None or not point.feasible:
                return Answer(_PROOFS.get(outcome.stop, Status.NO_SOLUTION), remark)
            posed.functions.evaluate(point.x)  # sizes the tolerances for that point
    except SheetsolveError as error:
        return Answer(Status.ERROR, error.message)
    if warm:
        warm.x = point.x
    # Only these are kept, as a compiled model is large and there may be thousands of answers.
    sign, kept = posed.layout.sign, (posed.cone.outputs, posed.rows, posed.functions.terms)
    holds = partial(holding, calculator, *kept, sign, point.objective, posed.opening[0])
    status = _OPTIMA.get(outcome.stop, Status.FEASIBLE) if sign else Status.OPTIMAL
    return Answer(status, remark, point.x + 0.0, holds)
