"""Solving one model, and believing the answer only after recalculating the workbook there."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sheetsolve.cells.values import Floats, Ints, Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.functions.tape import Form
from sheetsolve.model import saved
from sheetsolve.model.compilation import Compiled, Engine, compiled
from sheetsolve.model.description import Description, outline
from sheetsolve.model.labels import Labels
from sheetsolve.model.model import Goal, Model
from sheetsolve.model.sheet_functions import as_numbers, holding
from sheetsolve.model.statistics import Statistics
from sheetsolve.results.base import SOLVED, Status
from sheetsolve.results.solve import SolveResult
from sheetsolve.results.walk import WalkStep
from sheetsolve.solvers import strategy, walk
from sheetsolve.solvers.problem import Limits, Outcome, Point, Shape, Stop
from sheetsolve.solvers.trials import Halt, Trials
from sheetsolve.solving import explanation

Method = Literal[strategy.Method, "descent"]

_BEST_FOUND = "Every constraint holds. This is the best point found"
# For a feasible point: the status, Excel's result code, and the message.
_VERDICTS = {
    Stop.PROVEN: (Status.OPTIMAL, 0, "Proven optimal: no other values do better."),
    Stop.STATIONARY: (
        Status.LOCAL_OPTIMUM,
        0,
        "A local optimum: no small change does better, though a distant point might.",
    ),
    Stop.NO_PROGRESS: (Status.FEASIBLE, 2, f"{_BEST_FOUND}, but it is not proven the best."),
    Stop.DIVERGING: (
        Status.FEASIBLE,
        4,
        f"{_BEST_FOUND}, but the objective seems to improve without limit. A constraint may be "
        "missing.",
    ),
    Stop.TIME_LIMIT: (Status.FEASIBLE, 10, f"{_BEST_FOUND} within the time limit."),
    Stop.INTERRUPTED: (Status.FEASIBLE, 6, f"{_BEST_FOUND} before the search was stopped."),
}
_NONE_FOUND = "No point that meets the constraints was found"
_FAILURES = {
    Stop.INFEASIBLE: (Status.INFEASIBLE, 5, "Proven infeasible: the constraints cannot all hold."),
    Stop.UNBOUNDED: (
        Status.UNBOUNDED,
        4,
        "Proven unbounded: the objective improves without limit. A constraint is missing.",
    ),
    Stop.TIME_LIMIT: (Status.NO_SOLUTION, 10, f"{_NONE_FOUND} within the time limit."),
    Stop.INTERRUPTED: (Status.NO_SOLUTION, 6, f"{_NONE_FOUND} before the search was stopped."),
    Stop.NO_PROGRESS: (
        Status.NO_SOLUTION,
        5,
        f"{_NONE_FOUND}, though none is ruled out. Try other starting values.",
    ),
}
_EXPLAINING_SECONDS = 20.0
_MOST_STEPS = 1000
_USUAL_STATISTICS = Statistics()


@dataclass(frozen=True)
class Solution:
    result: SolveResult
    engine: int  # the one of Solver's that suits the model
    rmse_formula: str | None
    watched: Ints  # the variables, the objective and both sides of each constraint
    values: Floats


def _notices(words: Description, outcome: Outcome) -> list[str]:
    problem = words.compiled
    model, domain, notices = problem.model, problem.domain, list(problem.model.notices)
    if model.ignores_integers and any(c.right is None for c in model.constraints):
        notices.append(
            'The saved model has "Ignore Integer Constraints" ticked, so they were ignored, as '
            "Excel does. Use --keep-integers to enforce them."
        )
    if problem.idle_objective:
        notices.append(
            f"The objective {model.objective} does not depend on the variables, so any point "
            "that meets the constraints is as good as another."
        )
    if not problem.first.tape.exact and (found := problem.culprit(Form.STEPPED)):
        notices.append(f"Slopes are approximate, from differences, because {' '.join(found)}.")
    if outcome.point and problem.squares and domain.floored.any():
        x = outcome.point.x
        held = domain.floored & (x == 0) & (problem.functions.gradient(x) > 0)
        if held.any() and not problem.layout.general.size:
            cells = ", ".join(words.cells[i] for i in np.flatnonzero(held)[:6])
            notices.append(
                f'"Make Unconstrained Variables Non-Negative" holds {cells} at 0, and a negative '
                "value would fit better. Use --allow-negative to lift it."
            )
    return notices


def _in_sheet_terms(limits: Limits, problem: Compiled) -> Limits:
    """Progress shows the objective as the sheet has it, though solvers only minimise."""
    report, sign = limits.report, problem.layout.sign
    if report is None or sign > 0:
        return limits
    return replace(
        limits, report=lambda p: report(replace(p, objective=p.objective and sign * p.objective))
    )


def _as_lasso(problem: Compiled) -> Outcome | None:
    if problem.form is not Form.KINKED:
        return None
    from sheetsolve.model.fit_data import as_lasso
    from sheetsolve.solvers import lasso

    x = lasso.solve(penalised) if (penalised := as_lasso(problem)) else None
    point = None if x is None else problem.functions.evaluate(x, True)
    return Outcome(Stop.PROVEN, point, lasso.METHOD) if point else None


def _search(
    problem: Compiled, method: Method, limits: Limits
) -> tuple[Outcome, tuple[WalkStep, ...]]:
    if method == "auto" and (proven := _as_lasso(problem)):
        return proven, ()
    if method != "descent":
        return strategy.solve(problem.problem, method, limits), ()
    if problem.domain.integer.any() or not problem.layout.sign:
        raise SheetsolveError(
            "descent needs an objective to improve and variables that may be fractions. "
            "Solve with --method auto."
        )
    outcome, steps = walk.solve(problem.problem, limits)
    shown = (
        np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).round().astype(int).tolist()
    )
    sign = problem.layout.sign
    return outcome, tuple(
        WalkStep(i, share, sign * point.objective, tuple(point.x.tolist()))
        for i, (point, share) in zip(shown, map(steps.__getitem__, shown))
    )


def solve(
    calculator: Calculator,
    model: Model,
    method: Method,
    limits: Limits,
    reports: Collection[str],
    engine: Engine | None = None,
    statistics: Statistics = _USUAL_STATISTICS,
) -> Solution:
    """Leaves the workbook at the solution if there is one, and else as it was."""
    calculator.calculate()
    labels = Labels(calculator.store)
    with compiled(calculator, model, engine) as problem:
        if method == "simplex":
            problem.linear_programme("Simplex LP")
        if statistics.log_likelihood:
            from sheetsolve.model import likelihood

            likelihood.check(problem)
        words = Description(problem, labels)
        outcome, path = _search(problem, method, _in_sheet_terms(limits, problem))
        result, formula = _described(words, model, outcome, limits, reports), None
        if result.status in SOLVED and outcome.point:
            result = replace(result, path=path)
            result, formula = _estimated(words, result, outcome.point, statistics, limits)
        if outcome.point:
            problem.functions.evaluate(outcome.point.x)  # sizes the tolerances for that point
    watched = np.append(model.variables.slots, problem.cone.outputs)
    if result.status in SOLVED and outcome.point:
        result = _confirmed(words, result, outcome.point)
    shape = problem.problem.shape
    linear = problem.form <= Form.LINEAR
    suited = saved.SIMPLEX if linear else saved.GRG if shape is Shape.SMOOTH else saved.EVOLUTIONARY
    return Solution(result, suited, formula, watched, calculator.store.numbers[watched])


def _described(
    words: Description, model: Model, outcome: Outcome, limits: Limits, reports: Collection[str]
) -> SolveResult:
    problem, point = words.compiled, outcome.point
    solved = bool(point and point.feasible and outcome.stop in _VERDICTS)
    status, code, message = (
        _VERDICTS[outcome.stop]
        if solved
        else _FAILURES.get(outcome.stop, _FAILURES[Stop.NO_PROGRESS])
    )
    if solved and not problem.layout.sign:
        status, code = Status.OPTIMAL, 0
        message = (
            "The target is reached."
            if model.goal is Goal.TARGET and model.objective
            else "Every constraint holds."
        )
    if (clash := problem.domain.lower > problem.domain.upper).any():
        code = 19 if (problem.domain.binary & clash).any() else 20
    start = dict(zip(words.cells, problem.start.tolist()))
    result = SolveResult(
        status=status,
        message=message,
        objective=None,
        variables=start,
        constraints=(),
        method=outcome.method,
        excel_code=code,
        model=outline(problem.calculator, model, words.labels, words.structure),
        start_objective=float(problem.opening[0]) if model.objective else None,
        start=start,
        labels=words.variable_labels,
        kinds=words.kinds,
        notices=tuple(_notices(words, outcome)),
    )
    trials = Trials(problem.problem, replace(limits, seconds=_EXPLAINING_SECONDS, report=None))
    if not solved or point is None:
        found = explanation.diagnose(words, outcome, trials)
        return replace(result, constraints=words.constraints(problem.opening), diagnosis=found)
    wanted = [name for name in ("sensitivity", "limits") if name in reports]
    why = ""
    if problem.domain.integer.any():
        why = "they have no meaning with integer constraints"
    elif status is Status.FEASIBLE:
        why = "the point is not known to be an optimum"
    elif wanted:
        try:
            if "sensitivity" in reports:
                rows = words.constraints(problem.functions.outputs(point.x))
                result = replace(result, sensitivity=explanation.prices(words, point, rows, trials))
            if "limits" in reports:
                result = replace(result, limits=explanation.limits(words, point, trials))
        except Halt:
            wanted, why = ["limits"], f"they take over {_EXPLAINING_SECONDS:.0f} s to find"
    if wanted and why:
        note = f"No {' or '.join(wanted)} figures are given, because {why}."
        result = replace(result, notices=(*result.notices, note))
    return result


def _estimated(
    words: Description, result: SolveResult, point: Point, wanted: Statistics, limits: Limits
) -> tuple[SolveResult, str | None]:
    """With the statistics of a fit or a likelihood, and a formula for a fit's RMSE."""
    problem, x, settled = words.compiled, point.x, result.status is not Status.FEASIBLE
    slack = np.minimum(point.rows - problem.limits[0], problem.limits[1] - point.rows)
    held = bool((slack <= 1e-6 * np.maximum(np.abs(point.rows), 1.0)).any())
    if wanted.log_likelihood:
        from sheetsolve.model import likelihood

        found = likelihood.describe(problem, x, words.cells, wanted.confidence, held, settled)
        result = replace(result, likelihood=found)
    elif problem.squares or problem.form is Form.KINKED:
        from sheetsolve.model.fit import describe

        if fitted := describe(problem, x, words.cells, words.labels, held, settled, wanted, limits):
            return replace(result, fit=fitted.fit), fitted.rmse_formula
    if wanted.stability or wanted.holdout:
        note = "No refits were made, because the model is not a least-squares fit to data."
        result = replace(result, notices=(*result.notices, note))
    return result, None


def _confirmed(words: Description, result: SolveResult, point: Point) -> SolveResult:
    """Calculate everything afresh at the point, with none of the solve's shortcuts."""
    problem, x = words.compiled, point.x
    calculator, store, outputs = problem.calculator, words.store, problem.cone.outputs
    before = Values(store.numbers[words.variables], store.tags[words.variables])
    calculator.set(words.variables, Values(x + 0.0))
    calculator.calculate(afresh=True)
    seen = problem.functions.terms, problem.layout.sign, point.objective, problem.opening[0]
    if not holding(calculator, outputs, problem.rows, *seen):
        calculator.set(words.variables, before)
        calculator.calculate()
        return replace(
            result,
            status=Status.NO_SOLUTION,
            excel_code=5,
            message="The point found did not hold when the workbook was recalculated there.",
            constraints=words.constraints(problem.opening),
            fit=None,
            likelihood=None,
            sensitivity=None,
            limits=None,
        )
    found = as_numbers(Values(store.numbers[outputs], store.tags[outputs]), calculator.book.texts)
    return replace(
        result,
        objective=float(found[0]) if problem.model.objective else None,
        variables=dict(zip(words.cells, (x + 0.0).tolist())),
        constraints=words.constraints(found),
    )
