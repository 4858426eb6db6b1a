"""Solving independent rows' smooth models together, where only bounds get in the way."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import NUMBER
from sheetsolve.engine.calculator import Calculator
from sheetsolve.engine.cone import Cone
from sheetsolve.engine.spills import behind_resizing
from sheetsolve.graph.nodes import Form
from sheetsolve.model.compilation import random_cell
from sheetsolve.model.constraint_rows import ConstraintRows, Domain
from sheetsolve.model.model import Goal, Model
from sheetsolve.model.sheet_functions import Trace, as_numbers
from sheetsolve.solvers import claims, newton
from sheetsolve.solving.independence import independent
from sheetsolve.solving.pipeline import CLAIMS, Answer, Expected

_FEWEST_ROWS = 8  # fewer are as quickly solved one by one
_MOST_VARIABLES = 20


def _suits(models: Sequence[Model]) -> bool:
    return (
        len(models) >= _FEWEST_ROWS
        and (first := models[0]).objective is not None
        and first.goal is not Goal.TARGET
        and len(first.variables.slots) <= _MOST_VARIABLES
        and all(constraint.right for constraint in first.constraints)
    )


def _problems(
    cone: Cone, models: Sequence[Model], rules: Sequence[ConstraintRows], sign: float, start: Floats
) -> newton.Problems | None:
    """Each row's outputs are its objective, then the left sides, then the right."""
    store, count = cone.store, len(models)

    def traced(x: Floats) -> tuple[Trace, Floats, Ints]:
        trace = Trace(*cone.trace(x.ravel()))
        found = as_numbers(trace.values, store.book.texts)
        return trace, found.reshape(count, -1), trace.nodes.reshape(count, -1)

    opening, outputs, nodes = traced(start)
    form = opening.structure.form(nodes[:, 0])
    if form not in (Form.QUADRATIC, Form.SMOOTH):
        return None
    limits, steady = (np.hsplit(lane[:, 1:], 2)[1] for lane in (np.nan_to_num(outputs), nodes == 0))
    domains = list(map(Domain.of, models, rules, limits, steady))
    lower, upper = np.array([(d.lower, d.upper) for d in domains]).transpose(1, 0, 2)

    def function(x: Floats) -> tuple[Floats, Floats, Bools]:
        trace, found, nodes = traced(x)
        feasible = (rules[0].shortfall(*np.hsplit(found[:, 1:], 2)) <= 0).all(axis=1)
        values = np.where(np.isnan(found).any(axis=1), np.nan, sign * found[:, 0])
        slopes = trace.slopes.gradient(nodes[:, 0], np.full(count, sign)).reshape(x.shape)
        return values, slopes, feasible & (x >= lower).all(axis=1)

    return newton.Problems(function, start.reshape(count, -1), lower, upper, form is Form.QUADRATIC)


def answers(calculator: Calculator, models: Sequence[Model], seed: int) -> list[Answer | None]:
    """None for each row that must be solved alone. Leaves the workbook as it was."""
    if not _suits(models):
        return [None] * len(models)
    rules = [ConstraintRows.of(model) for model in models]
    inputs = np.array([model.variables.slots for model in models])
    objectives = [model.objective.slots for model in models if model.objective]
    outputs = np.hstack([objectives, [own.left for own in rules], [own.right for own in rules]])
    if not independent(calculator, inputs, outputs):
        return [None] * len(models)
    variables, watched = inputs.ravel(), outputs.ravel()
    start = np.where(
        calculator.store.tags[variables] == NUMBER, calculator.store.numbers[variables], 0.0
    )
    if (
        random_cell(calculator, watched)
        or behind_resizing(calculator, variables, watched, start).any()
    ):
        return [None] * len(models)
    sign = -1.0 if models[0].goal is Goal.MAXIMIZE else 1.0
    with calculator.trying(variables, watched) as cone:
        if not (problems := _problems(cone, models, rules, sign, start)):
            return [None] * len(models)
        best = newton.minimise(problems, seed)
        reached = np.where(np.isnan(best), problems.start, best)
        before, after = (sign * problems.function(x)[0] for x in (problems.start, reached))
        granted = claims.for_rows(newton.survey(problems, reached))
    expected = map(Expected, outputs, rules, repeat(None), after, before)
    return [
        Answer(CLAIMS[claim], x + 0.0, shown) if claim and not np.isnan(x[0]) else None
        for x, claim, shown in zip(best, granted, expected)
    ]
