"""From a compiled model to an answer, which is believed only after recalculating the workbook."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.graph.nodes import Form
from sheetsolve.model.compilation import Compiled, compiled
from sheetsolve.model.constraint_rows import ConstraintRows, Sizes
from sheetsolve.model.model import Goal, Model
from sheetsolve.model.sheet_functions import as_numbers
from sheetsolve.results.base import Status
from sheetsolve.results.diagnostics import listed
from sheetsolve.solvers import strategy
from sheetsolve.solvers.claims import Claim
from sheetsolve.solvers.problem import TOLERANCE, Limits, Stop
from sheetsolve.solvers.strategy import Method, Verdict
from sheetsolve.solvers.tolerances import DATA_NOISE

# A basis saves a smaller linear model nothing, and might change its choice among equal optima.
_MOST_FROM_COLD = 1000
_AGREEMENT = 1e-8  # of the objective: a fresh calculation may add things up in another order


class ExcelCode(IntEnum):
    """What Excel's SolverSolve returns."""

    SOLVED = 0
    CANNOT_IMPROVE = 2
    DIVERGES = 4
    NO_FEASIBLE_POINT = 5
    STOPPED_BY_USER = 6
    TIME_LIMIT = 10
    BOUNDS_CLASH_WITH_BINARY = 19
    BOUNDS_CLASH = 20


class Wording(NamedTuple):
    status: Status
    excel_code: ExcelCode
    message: str
    remark: str = ""  # for a row of a table of many solves


_BEST_FOUND = "Every constraint holds. This is the best point found"
_NONE_FOUND = "No point that meets the constraints was found"
_OUT_OF_TIME = "the time limit ran out"
CLAIMS = {
    Claim.OPTIMAL: Wording(
        Status.OPTIMAL, ExcelCode.SOLVED, "Proven optimal: no other values do better."
    ),
    Claim.LOCAL_OPTIMUM: Wording(
        Status.LOCAL_OPTIMUM,
        ExcelCode.SOLVED,
        "A local optimum: no small change does better, though a distant point might.",
    ),
    Claim.INFEASIBLE: Wording(
        Status.INFEASIBLE,
        ExcelCode.NO_FEASIBLE_POINT,
        "Proven infeasible: the constraints cannot all hold.",
    ),
    Claim.UNBOUNDED: Wording(
        Status.UNBOUNDED,
        ExcelCode.DIVERGES,
        "Proven unbounded: the objective improves without limit. A constraint is missing.",
    ),
}
# With no claim: by whether a feasible point was found, and why the search ended.
_UNCLAIMED = {
    (True, Stop.NO_PROGRESS): Wording(
        Status.FEASIBLE, ExcelCode.CANNOT_IMPROVE, f"{_BEST_FOUND}, but it is not proven the best."
    ),
    (True, Stop.DIVERGING): Wording(
        Status.FEASIBLE,
        ExcelCode.DIVERGES,
        f"{_BEST_FOUND}, but the objective seems to improve without limit. A constraint may be "
        "missing.",
        "the objective seems to improve without limit",
    ),
    (True, Stop.TIME_LIMIT): Wording(
        Status.FEASIBLE, ExcelCode.TIME_LIMIT, f"{_BEST_FOUND} within the time limit.", _OUT_OF_TIME
    ),
    (True, Stop.INTERRUPTED): Wording(
        Status.FEASIBLE, ExcelCode.STOPPED_BY_USER, f"{_BEST_FOUND} before the search was stopped."
    ),
    (False, Stop.NO_PROGRESS): Wording(
        Status.NO_SOLUTION,
        ExcelCode.NO_FEASIBLE_POINT,
        f"{_NONE_FOUND}, though none is ruled out. Try other starting values.",
    ),
    (False, Stop.TIME_LIMIT): Wording(
        Status.NO_SOLUTION,
        ExcelCode.TIME_LIMIT,
        f"{_NONE_FOUND} within the time limit.",
        _OUT_OF_TIME,
    ),
    (False, Stop.INTERRUPTED): Wording(
        Status.NO_SOLUTION,
        ExcelCode.STOPPED_BY_USER,
        f"{_NONE_FOUND} before the search was stopped.",
    ),
}
_NOT_CONFIRMED = Wording(
    Status.NO_SOLUTION,
    ExcelCode.NO_FEASIBLE_POINT,
    "The point found did not hold when the workbook was recalculated there.",
    "the point found did not hold when the workbook was recalculated",
)


@dataclass(frozen=True)
class Expected:
    """What the workbook must show at a point. It is small, as there may be thousands."""

    outputs: Ints  # the objective, then the left sides, then the right
    rows: ConstraintRows
    sizes: Sizes | None
    objective: float | None
    opening: float  # the objective at the start, whose size allows for rounding near 0

    def read(self, calculator: Calculator) -> Floats:
        store, outputs = calculator.store, self.outputs
        return as_numbers(Values(store.numbers[outputs], store.tags[outputs]), store.book.texts)

    def holds(self, calculator: Calculator) -> bool:
        found = self.read(calculator)
        left, right = found[1:].reshape(2, -1)
        objective = found[0] if self.objective is None else self.objective
        allowed = _AGREEMENT * abs(objective) + DATA_NOISE * abs(self.opening)
        agreed = abs(found[0] - objective) <= allowed
        return bool(agreed and np.all(self.rows.excess(left, right, self.sizes) <= TOLERANCE))


@dataclass(frozen=True)
class Answer:
    """A point is not to be believed until it is `confirmed`."""

    wording: Wording
    x: Floats | None = None
    expected: Expected | None = None

    @classmethod
    def failed(cls, status: Status, remark: str) -> "Answer":
        return cls(Wording(status, ExcelCode.NO_FEASIBLE_POINT, remark, remark))

    @property
    def status(self) -> Status:
        return self.wording.status


@dataclass
class WarmStart:
    """What the last solve left for the next, of a model that has changed only a little."""

    x: Floats | None = None
    basis: list[Any] = field(default_factory=list)


def search(
    posed: Compiled, method: Method, limits: Limits, warm: WarmStart | None = None
) -> Verdict:
    """A warm start that finds no solution is followed by a cold."""
    if method == "simplex":
        posed.linear_programme("Simplex LP")
    problem = posed.problem
    if method == "auto" and posed.form is Form.KINKED:
        from sheetsolve.fitting.observations import as_lasso

        problem = replace(problem, lasso=as_lasso(posed))
    if warm and problem.programme and len(problem.programme.cost) > _MOST_FROM_COLD:
        return strategy.solve(replace(problem, basis=warm.basis), method, limits)
    if warm and warm.x is not None and not problem.programme and problem.functions.evaluate(warm.x):
        verdict = strategy.solve(replace(problem, start=warm.x), method, limits)
        point, stop = verdict.outcome.point, verdict.outcome.stop
        if (point and point.feasible) or stop in (Stop.TIME_LIMIT, Stop.INTERRUPTED):
            return verdict
    return strategy.solve(problem, method, limits)


def _wording(posed: Compiled, verdict: Verdict) -> Wording:
    model, domain, point = posed.model, posed.domain, verdict.outcome.point
    if verdict.claim is Claim.OPTIMAL and not posed.layout.sign:
        target = model.goal is Goal.TARGET and model.objective
        message = "The target is reached." if target else "Every constraint holds."
        return CLAIMS[verdict.claim]._replace(message=message)
    if verdict.claim is Claim.INFEASIBLE and (clash := domain.lower > domain.upper).any():
        binary = domain.binary[clash].any()
        code = ExcelCode.BOUNDS_CLASH_WITH_BINARY if binary else ExcelCode.BOUNDS_CLASH
        return CLAIMS[verdict.claim]._replace(excel_code=code)
    if verdict.claim:
        return CLAIMS[verdict.claim]
    found = bool(point and point.feasible)
    wording = _UNCLAIMED.get((found, verdict.outcome.stop), _UNCLAIMED[found, Stop.NO_PROGRESS])
    if posed.draw is None:
        return wording
    return wording._replace(
        message=f"{wording.message} The model depends on random numbers ({posed.draw}), and this "
        "is for one draw of them. Excel draws again at every recalculation.",
        remark=wording.remark or f"for one draw of the random numbers in {posed.draw}",
    )


@np.errstate(all="ignore")
def _has_no_rows(posed: Compiled, x: Floats) -> bool:
    """A detected fit can lose its rows in ways that are not known as guards, as by (C2>0)*miss."""
    if posed.model.source != "detected" or posed.forms[0] < Form.STEPPED:
        return False
    from sheetsolve.graph.misses import explains_no_data

    trace = posed.functions.trace(x)
    return trace.values.numbers[0] == 0 and explains_no_data(trace.strict)


def _collapsed(posed: Compiled, x: Floats) -> Wording | None:
    """A fit that explains nothing, and no longer responds to its coefficients, is no solution."""
    clues = posed.problem.clues
    if _has_no_rows(posed, x):
        message = (
            f"The fit collapsed: {posed.model.objective} is 0 where its formulas leave every row "
            "out. Let every row count, or limit the coefficients with --subject-to."
        )
        return Wording(Status.NO_SOLUTION, ExcelCode.CANNOT_IMPROVE, message, message)
    if clues is None or not (idle := posed.model.variables.slots[clues.idle_in_collapse(x)]).size:
        return None
    return Wording(
        Status.NO_SOLUTION,
        ExcelCode.CANNOT_IMPROVE,
        "The fit collapsed: the best point found is no better than the mean, and there the data "
        f"say nothing of {listed(list(map(posed.name, idle.tolist())))}. Check the formula, the "
        "data and any limits on the coefficients, or give starting values with --set.",
        "the fit collapsed, and is no better than the mean",
    )


def answered(posed: Compiled, verdict: Verdict) -> Answer:
    wording, point = _wording(posed, verdict), verdict.outcome.point
    if point is None or not point.feasible or verdict.claim is Claim.UNBOUNDED:
        return Answer(wording)
    if collapse := _collapsed(posed, point.x):
        if (stop := verdict.outcome.stop) in (Stop.TIME_LIMIT, Stop.INTERRUPTED):
            stopped = _UNCLAIMED[False, stop]
            message = stopped.message.replace(_NONE_FOUND, "No fit that beats the mean was found")
            return Answer(stopped._replace(message=message))
        return Answer(collapse)
    functions, sign = posed.functions, posed.layout.sign
    functions.evaluate(point.x)  # sizes the tolerances for that point
    objective = sign * (point.objective + functions.constant) if sign else None
    opening = abs(posed.opening[0]) + abs(functions.constant)
    expected = Expected(posed.cone.outputs, posed.rows, functions.row_sizes, objective, opening)
    return Answer(wording, point.x + 0.0, expected)


def answer(
    calculator: Calculator,
    model: Model,
    method: Method,
    limits: Limits,
    warm: WarmStart | None = None,
) -> Answer:
    """With none of a single solve's explanations. Leaves the workbook as it was."""
    try:
        with compiled(calculator, model, to_solve=True, seconds=limits.seconds) as posed:
            found = answered(posed, search(posed, method, limits, warm))
    except SheetsolveError as error:
        return Answer.failed(Status.ERROR, error.message)
    if warm and found.x is not None:
        warm.x = found.x
    return found


def confirmed(calculator: Calculator, model: Model, found: Answer) -> Answer:
    """Calculate everything afresh at the point, with none of the solve's shortcuts.

    Leaves the workbook there if the answer holds, and else as it was.
    """
    if found.expected is None or found.x is None:
        return found
    store, variables = calculator.store, model.variables.slots
    before = Values(store.numbers[variables], store.tags[variables])
    calculator.set(variables, Values(found.x))
    calculator.calculate(afresh=True)
    if found.expected.holds(calculator):
        return found
    calculator.set(variables, before)
    calculator.calculate()
    return Answer(_NOT_CONFIRMED)
