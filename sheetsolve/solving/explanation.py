"""The solvers' prices, ranges and conflicts, in terms of cells and with Excel's signs."""

from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.graph.nodes import Form
from sheetsolve.model.constraint_rows import variable_numbers
from sheetsolve.model.description import Description
from sheetsolve.results.constraints import ConstraintValue, Diagnosis, Easing
from sheetsolve.results.sensitivity import Price, Sensitivity, VariableLimits
from sheetsolve.solvers import diagnosis, sensitivity
from sheetsolve.solvers.claims import Claim
from sheetsolve.solvers.evidence import Ray
from sheetsolve.solvers.problem import Point
from sheetsolve.solvers.strategy import Verdict
from sheetsolve.solvers.trials import Trials


def _bound(
    words: Description, rows: tuple[ConstraintValue, ...], i: int, upper: bool
) -> ConstraintValue:
    """The constraint that gives a variable one of its bounds."""
    compiled = words.compiled
    limit = float((compiled.domain.upper if upper else compiled.domain.lower)[i])
    theirs = (variable_numbers(compiled.model, compiled.rows.left) == i) & compiled.domain.bounds
    theirs &= compiled.rows.has_ceiling if upper else compiled.rows.has_floor
    stated = [rows[row] for row in np.flatnonzero(theirs) if abs(rows[row].limit - limit) < 1]
    if stated:
        return (min if upper else max)(stated, key=lambda row: row.limit)
    cell, value, relation = words.cells[i], float(compiled.start[i]), "<=" if upper else ">="
    slack = limit - value if upper else value - limit
    formula = f"{words.local(cell)} {relation} {limit:g}"
    if compiled.domain.floored[i] and not upper:
        formula += " (non-negative)"
    return ConstraintValue(
        cell,
        words.variable_labels[cell],
        value,
        relation,
        limit,
        formula,
        slack,
        slack == 0,
        slack >= 0,
        True,
    )


def diagnose(words: Description, verdict: Verdict, trials: Trials) -> Diagnosis:
    compiled, outcome = words.compiled, verdict.outcome
    problem, general = compiled.problem, compiled.layout.general
    if isinstance(outcome.evidence, Ray) and verdict.claim is Claim.UNBOUNDED:
        direction = outcome.evidence.direction[: len(words.cells)]
        moving = np.flatnonzero(direction)
        return Diagnosis(
            runaway={words.cells[i]: "up" if direction[i] > 0 else "down" for i in moving}
        )
    found = None
    if verdict.claim is Claim.INFEASIBLE:
        found = diagnosis.conflict(trials, problem, compiled.domain.binary, compiled.domain.floored)
    if found is None:
        nearest = (
            words.constraints(compiled.functions.outputs(outcome.point.x)) if outcome.point else ()
        )
        return Diagnosis(broken=tuple(row for row in nearest if not row.satisfied))
    rows = words.constraints(compiled.opening)

    def limit(number: int) -> ConstraintValue:
        if number < len(general):
            return rows[int(general[number])]
        upper, i = divmod(number - len(general), len(words.cells))
        return _bound(words, rows, i, bool(upper))

    easing = []
    for number in np.flatnonzero(found.easing).tolist():
        row = limit(number)
        easing.append(
            Easing(
                row.cell, row.label, row.formula, row.limit, row.limit + float(found.easing[number])
            )
        )
    conflict = tuple(dict.fromkeys(map(limit, found.members.tolist())))
    return Diagnosis(conflict, found.minimal, found.needs_integers, tuple(easing))


def prices(
    words: Description, point: Point, rows: tuple[ConstraintValue, ...], trials: Trials
) -> Sensitivity:
    compiled = words.compiled
    problem, layout, sign = compiled.problem, compiled.layout, compiled.layout.sign or 1.0
    programme, found = problem.programme, None
    if programme and programme.plain:
        found = sensitivity.linear(trials, problem, programme, point)
    found = found or sensitivity.smooth(problem, point)
    linear = found.cost_ranges is not None
    costs = sign * compiled.functions.gradient(point.x) + 0.0

    def price(
        cell: str, label: str, value: float, slope: float, base: float, reach: Floats | None
    ) -> Price:
        ranges = (
            (None, None, None) if reach is None else (float(base), float(reach[1]), float(reach[0]))
        )
        return Price(cell, label, float(value), float(sign * slope) + 0.0, *ranges)

    names = words.labels.names(words.variables)
    variables = tuple(
        # Maximising, the solver sees each coefficient negated, so its down is the sheet's up.
        price(
            cell,
            names[i],
            point.x[i],
            found.reduced[i],
            costs[i],
            found.cost_ranges[:: int(sign), i] if found.cost_ranges is not None else None,
        )
        for i, cell in enumerate(words.cells)
    )
    places = {row: i for i, row in enumerate(layout.general.tolist())}
    constraints = []
    for number, row in enumerate(rows):
        if (i := places.get(number)) is not None:
            if layout.moving[i]:
                row = replace(row, limit=0.0)  # as Excel shows a right side that varies
            reach = found.row_ranges[:, i] if found.row_ranges is not None else None
            constraints.append(
                price(row.cell, row.label, row.value, found.rows[i], row.limit, reach)
            )
        elif not row.is_bound:
            room = np.array(
                [np.inf if row.relation == free else row.slack for free in (">=", "<=")]
            )
            constraints.append(
                price(row.cell, row.label, row.value, 0.0, row.limit, room if linear else None)
            )
    return Sensitivity(linear, variables, tuple(constraints), found.degenerate, found.tied)


def limits(words: Description, point: Point, trials: Trials) -> tuple[VariableLimits, ...]:
    compiled = words.compiled
    functions, x = compiled.functions, point.x
    straight = compiled.row_forms.max(initial=0) <= Form.LINEAR
    ends = sensitivity.room(trials, compiled.problem, point, straight)
    objective = float(functions.outputs(x)[0])
    slopes = (
        compiled.layout.sign * functions.gradient(x) if compiled.forms[0] <= Form.LINEAR else None
    )

    def at(i: int, value: float) -> tuple[float | None, float | None]:
        if not np.isfinite(value):
            return None, None
        if slopes is not None:
            return value, objective + float(slopes[i] * (value - x[i]))
        moved = x.copy()
        moved[i] = value
        trials.check()
        found = float(functions.outputs(moved)[0])
        return value, None if np.isnan(found) else found

    names = words.labels.names(words.variables)
    return tuple(
        VariableLimits(cell, names[i], float(x[i]), *at(i, low), *at(i, high))
        for i, (cell, low, high) in enumerate(zip(words.cells, *ends.tolist()))
    )
