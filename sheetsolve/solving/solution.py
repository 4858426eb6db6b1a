"""Solving one model, with all that explains the answer: notices, reports and statistics."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.fitting.statistics import Statistics
from sheetsolve.graph.nodes import Form
from sheetsolve.model import saved
from sheetsolve.model.compilation import Compiled, Engine, compiled
from sheetsolve.model.description import Description, outline
from sheetsolve.model.labels import Labels
from sheetsolve.model.model import Model
from sheetsolve.results.base import Status
from sheetsolve.results.parts import counted
from sheetsolve.results.solve import SolveResult
from sheetsolve.results.walk import WalkStep
from sheetsolve.solvers import strategy, walk
from sheetsolve.solvers.problem import Limits, Outcome, Point, Progress, Shape
from sheetsolve.solvers.strategy import Verdict
from sheetsolve.solvers.trials import Halt, Trials
from sheetsolve.solving import explanation, pipeline
from sheetsolve.solving.pipeline import Answer

Method = Literal[strategy.Method, "descent"]

# Reports have this long, or as long as the solve was allowed if that is less.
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
    if problem.begins_elsewhere:
        notices.append(
            "The starting values give an error value or leave rows out, so the search began "
            "elsewhere."
        )
    if problem.first.may_lose_rows and (count := problem.first.rows.left_out):
        notices.append(
            f"The formulas leave {counted(count, 'row')} out of {model.objective} at every point "
            "that was tried, as IFERROR does with an error value."
        )
    if problem.idle_objective:
        notices.append(
            f"The objective {model.objective} does not depend on the variables, so any point "
            "that meets the constraints is as good as another."
        )
    if not problem.first.graph.exact and (found := problem.culprit(Form.STEPPED)):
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
    if outcome.point and problem.problem.clues:
        notices += _negative_widths(words, outcome.point.x)
    return notices


def _negative_widths(words: Description, x: Floats) -> list[str]:
    from sheetsolve.model.data_scales import widths_of

    if not (turned := (x < 0) & (words.compiled.start >= 0)).any():
        return []
    return [
        f"The best fit has {words.cells[i]} negative, though it divides the data as a width or a "
        f'time constant does. If it cannot be, add --subject-to "{words.cells[i]}>=0".'
        for i in np.flatnonzero(turned & widths_of(words.compiled.first.graph)).tolist()
    ]


def _in_sheet_terms(limits: Limits, problem: Compiled) -> Limits:
    """Progress shows the objective as the sheet has it, though solvers only minimise."""
    if (report := limits.report) is None:
        return limits

    def shown(progress: Progress) -> None:
        best = progress.objective
        report(replace(progress, objective=best and problem.layout.sign * best))

    return replace(limits, report=shown)


def _search(
    problem: Compiled, method: Method, limits: Limits
) -> tuple[Verdict, tuple[WalkStep, ...]]:
    if method != "descent":
        return pipeline.search(problem, method, limits), ()
    if problem.domain.integer.any() or not problem.layout.sign:
        raise SheetsolveError(
            "descent needs an objective to improve and variables that may be fractions. "
            "Solve with --method auto."
        )
    outcome, steps = walk.solve(problem.problem, limits)
    shown = (
        np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).round().astype(int).tolist()
    )
    sign, constant = problem.layout.sign, problem.functions.constant
    return Verdict(None, outcome), tuple(
        WalkStep(i, share, sign * (point.objective + constant), tuple(point.x.tolist()))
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
    with compiled(
        calculator,
        model,
        engine,
        to_solve=True,
        seconds=limits.seconds,
        is_likelihood=statistics.log_likelihood,
    ) as problem:
        if statistics.log_likelihood:
            from sheetsolve.fitting import likelihood

            likelihood.check(problem)
        words = Description(problem, labels)
        verdict, path = _search(problem, method, _in_sheet_terms(limits, problem))
        found, point = pipeline.answered(problem, verdict), verdict.outcome.point
        result, formula = _described(words, model, verdict, found, limits, reports), None
        if found.expected and point:
            result = replace(result, path=path)
            result, formula = _estimated(words, result, point, statistics, limits)
            problem.functions.evaluate(point.x)  # sizes the tolerances for that point
    watched = np.append(model.variables.slots, problem.cone.outputs)
    if found.expected:
        result = _confirmed(words, result, pipeline.confirmed(calculator, model, found))
    shape = problem.problem.shape
    linear = problem.form <= Form.LINEAR
    suited = saved.SIMPLEX if linear else saved.GRG if shape is Shape.SMOOTH else saved.EVOLUTIONARY
    return Solution(result, suited, formula, watched, calculator.store.numbers[watched])


def _described(
    words: Description,
    model: Model,
    verdict: Verdict,
    found: Answer,
    limits: Limits,
    reports: Collection[str],
) -> SolveResult:
    problem, outcome, point = words.compiled, verdict.outcome, verdict.outcome.point
    status, code, message, _ = found.wording
    start, moved = dict(zip(words.cells, problem.start.tolist())), problem.begins_elsewhere
    result = SolveResult(
        status=status,
        message=message,
        objective=None,
        variables=start,
        constraints=(),
        method=outcome.method,
        excel_code=code.value,
        model=outline(problem.calculator, model, words.labels, words.structure),
        start_objective=float(problem.opening[0]) if model.objective and not moved else None,
        start=start,
        labels=words.variable_labels,
        kinds=words.kinds,
        notices=tuple(_notices(words, outcome)),
    )
    seconds = min(_EXPLAINING_SECONDS, limits.seconds)
    trials = Trials(problem.problem, replace(limits, seconds=seconds, report=None))
    if found.x is None or point is None:
        reasons = explanation.diagnose(words, verdict, trials)
        return replace(result, constraints=words.constraints(problem.opening), diagnosis=reasons)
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
            wanted, why = ["limits"], f"they take over {seconds:g} s to find"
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
        from sheetsolve.fitting import likelihood

        found = likelihood.describe(problem, x, words.cells, wanted.confidence, held, settled)
        result = replace(result, likelihood=found)
    elif problem.squares or problem.form is Form.KINKED:
        from sheetsolve.fitting.fit import describe

        keys = list(wanted.names or words.cells)
        if fitted := describe(problem, x, keys, words.labels, held, settled, wanted, limits):
            result = replace(result, fit=fitted.fit)
            if wanted.at:
                result = _predicted(words, result, x, wanted.at)
            if wanted.profiles and not problem.is_linear_fit:
                from sheetsolve.fitting.checks import with_significance
                from sheetsolve.fitting.profiled import with_profiles

                result = replace(result, fit=with_significance(with_profiles(problem, fitted.fit)))
            return result, fitted.rmse_formula
    if wanted.at:
        raise SheetsolveError(
            "--at predicts from a least-squares fit to data, which this model is not. To change "
            "an input, use --set."
        )
    if wanted.stability or wanted.holdout:
        note = "No refits were made, because the model is not a least-squares fit to data."
        result = replace(result, notices=(*result.notices, note))
    return result, None


def _predicted(
    words: Description, result: SolveResult, x: Floats, at: Mapping[str, Values]
) -> SolveResult:
    from sheetsolve.fitting.predicting import predictions

    assert result.fit
    found, notices = predictions(words.compiled, words.labels, result.fit, x, at)
    return replace(result, predictions=found, notices=(*result.notices, *notices))


def _confirmed(words: Description, result: SolveResult, found: Answer) -> SolveResult:
    """With what the recalculated workbook shows."""
    problem = words.compiled
    if found.expected is None or found.x is None:
        return replace(
            result,
            status=found.status,
            excel_code=found.wording.excel_code.value,
            message=found.wording.message,
            constraints=words.constraints(problem.opening),
            fit=None,
            predictions=(),
            likelihood=None,
            sensitivity=None,
            limits=None,
        )
    outputs = found.expected.read(problem.calculator)
    return replace(
        result,
        objective=float(outputs[0]) if problem.model.objective else None,
        variables=dict(zip(words.cells, found.x.tolist())),
        constraints=words.constraints(outputs),
    )
