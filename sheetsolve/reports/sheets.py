"""The report sheets: our Summary, and Solver's four in Solver's layout."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from sheetsolve.cells.address import Area, quoted
from sheetsolve.reports import regression
from sheetsolve.reports.fit_chart import add_fit_chart
from sheetsolve.reports.page import BLUE, GREEN, HEADING, QUIET, TITLE, Page
from sheetsolve.results.base import SOLVED, Status
from sheetsolve.results.constraints import ConstraintValue, diagnosis_parts, state
from sheetsolve.results.diagnostics import listed
from sheetsolve.results.fit import Fit, fit_facts, profile_notes
from sheetsolve.results.outline import goal, local, model_facts
from sheetsolve.results.parts import Facts, Item, Note, Part, Table, number, thinned
from sheetsolve.results.sensitivity import limits_table, sensitivity_parts
from sheetsolve.results.solve import (
    SolveResult,
    coefficient_names,
    constraint_parts,
    objective_parts,
    outcome,
    variable_table,
)
from sheetsolve.results.validation import validation_parts
from sheetsolve.xlsx.charts import Chart, Series, Stroke
from sheetsolve.xlsx.new_sheet import NewSheet
from sheetsolve.xlsx.styles import Style

_MOST_IN_SUMMARY = 300
_MOST_ROWS = 500_000  # of a sheet's million, for each of two tables
_MOST_WALKED = 30  # variables shown beside each step
_VERDICT_COLOURS = {
    Status.OPTIMAL: GREEN,
    Status.LOCAL_OPTIMUM: GREEN,
    Status.FEASIBLE: "9C5700",
}
_MOST_STARTS = 12
_FIT_CHART_ROWS = 20
# Headers: of the column that names a row's cell, and of those that are in that cell's unit.
_NAMING = ("Cell", "Constraint")
_VALUES = ("Start", "Final", "Estimate", "Lower", "Upper", "Value", "Limit")
_SPREADS = ("Standard error", "Slack")
_RELATION = re.compile(" [<>]?= ")
_BOLD = Style(bold=True)
_CELL = re.compile(r"(?<![\w$])([A-Z]{1,3})(\d+)(?![\w(!'])")


def _model_facts(result: SolveResult) -> Facts:
    status = "Status", str(result.status)
    return Facts("", [status, *model_facts(result.model), ("Method", result.method)])


def _add_cells(page: Page, result: SolveResult, parts: Iterable[Part]) -> None:
    """Where a table gives cells' values, they take those cells' number formats."""
    for part in parts:
        page.add([part])
        if not isinstance(part, Table):
            continue
        naming = next((i for i, header in enumerate(part.headers) if header in _NAMING), None)
        top = page.row - 1 - len(part.rows) - bool(part.left_out)
        for row, items in enumerate(part.rows if naming is not None else (), top):
            cell = _RELATION.split(str(items[naming or 0]))[0]
            cell = cell if "!" in cell else f"{quoted(result.model.sheet)}!{cell}"
            named = {header.split()[0]: item for header, item in zip(part.headers, items)}
            if isinstance(estimate := named.get("Estimate"), float):
                ends = (named.get(end) for end in ("Lower", "Upper"))
                reaches = [abs(end - estimate) for end in ends if isinstance(end, float)]
                if reach := min(filter(None, reaches), default=0.0):
                    page.sheet.intervals[row] = estimate, reach
            for column, header in enumerate(part.headers, 2):
                if header in _SPREADS:
                    page.sheet.measures[row, column] = cell
                elif header.split()[0] in _VALUES:
                    page.sheet.repeats[row, column] = cell


def _add_fit(page: Page, result: SolveResult, fit: Fit) -> None:
    """What was found comes first, and how it was found after."""
    page.sheet.widths |= {2: 27, **dict.fromkeys(range(3, 9), 12), 9: 9}
    page.notes(list(map(Note, result.notices)))
    page.facts(fit_facts(fit))
    _add_cells(page, result, [variable_table(result, _MOST_IN_SUMMARY)])
    if notes := [*profile_notes(fit), *map(Note, fit.notes)]:
        page.row -= 1
        page.notes(notes)
    place = page.chart_room(_FIT_CHART_ROWS)
    regression.add_meanings(page, fit, coefficient_names(result))
    if fit.diagnostics.checks:
        regression.add_checks(page, fit.diagnostics.checks, in_full=False)
    page.add(validation_parts(fit.terms, fit.stability, fit.holdout, _MOST_IN_SUMMARY))
    starts = listed([number(value) for value in result.start.values()], _MOST_STARTS)
    facts = [
        *model_facts(result.model)[:-1],
        ("Method", result.method),
        ("Starting values", starts),
    ]
    page.facts(Facts("How it was solved", facts))
    if not math.isclose(result.objective or 0.0, fit.sse):
        _add_cells(page, result, objective_parts(result))
    _add_cells(page, result, constraint_parts(result, _MOST_IN_SUMMARY))
    add_fit_chart(page, fit, place._replace(right=page.last_column))


def _summary(result: SolveResult) -> NewSheet:
    page = Page("Summary")
    page.line("Summary", TITLE)
    page.paragraph(result.message, Style(bold=True, colour=_VERDICT_COLOURS[result.status]))
    page.row += 1
    if result.fit:
        _add_fit(page, result, result.fit)
    else:
        parts = [_model_facts(result), *outcome(result, _MOST_IN_SUMMARY)]
        _add_cells(page, result, [*parts, *map(Note, result.notices)])
    return page.finished()


def _descent(result: SolveResult) -> NewSheet:
    page, path = Page("Descent"), result.path
    page.line("Descent", TITLE)
    words = (
        "Each variable in turn is nudged up or down by 1% for as long as the objective improves. "
        "When no such nudge helps, the nudges become ten times finer."
    )
    page.add([Note(words)])
    place = page.chart_room()._replace(right=7)
    names = [label or local(result.model, cell) for cell, label in result.labels.items()]
    objective = result.model.objective_label or "Objective"
    headers = ["Step", "Nudge, %", objective, *names[:_MOST_WALKED]]
    rows = [[s.step, 100 * s.nudge, s.objective, *s.variables[:_MOST_WALKED]] for s in path]
    title = "Path" + thinned(len(path), path[-1].step + 1)
    page.stop_printing()
    top = page.row + 2
    page.table(Table(title, headers, rows))
    steps, values = (Area(top, column, top + len(rows) - 1, column) for column in (2, 4))
    series = [Series(objective, steps, values, BLUE, Stroke.LINE)]
    page.sheet.charts.append(Chart(f"{objective} at each step", "Step", objective, series, place))
    return page.finished()


def _solver_page(name: str, result: SolveResult) -> Page:
    page = Page(f"{name} Report", always_numbered=True, heading_column=1)
    page.line(f"sheetsolve {name} Report", HEADING)
    page.line(
        f"Worksheet: {f'[{result.file.name}]' if result.file else ''}{result.model.sheet}", _BOLD
    )
    page.line(goal(result.model), _BOLD)
    return page


def _fixed(result: SolveResult, text: str) -> str:
    """As Solver's reports spell cells: $B$2."""
    return _CELL.sub(r"$\1$\2", local(result.model, text))


def _with_dollars(result: SolveResult, table: Table) -> Table:
    return replace(table, rows=[[_fixed(result, str(row[0])), *row[1:]] for row in table.rows])


def _constraint_table(
    result: SolveResult,
    title: str,
    rows: Iterable[ConstraintValue],
    more: Sequence[list[Item]] = (),
) -> Table:
    lines: list[list[Item]] = [
        [
            row.cell,
            row.label,
            row.value,
            _fixed(result, row.formula).replace(f" {row.relation} ", row.relation),
            state(row),
            row.slack,
        ]
        for row in sorted(rows, key=lambda row: row.is_bound)[:_MOST_ROWS]
    ]
    headers = ["Cell", "Name", "Cell Value", "Formula", "Status", "Slack"]
    return _with_dollars(result, Table(title, headers, [*lines, *more]))


def _answer(result: SolveResult) -> NewSheet:
    page, model = _solver_page("Answer", result), result.model
    page.line(f"Result: {result.message}", _BOLD)
    page.line("Solver Engine", _BOLD)
    for text in (
        f"Engine: {result.method}",
        f"Structure: {model.structure}",
        f"Status: {result.status} (Solver's result code {result.excel_code})",
    ):
        page.line(text, QUIET, 2)
    page.line("Solver Options", _BOLD)
    settings = "Precision 0.000001, Integer Tolerance 0%"
    if model.non_negative:
        settings += ", Assume NonNegative"
    page.line(settings, QUIET, 2)
    page.row = 14
    headers = ["Cell", "Name", "Original Value", "Final Value"]
    kind = {"minimize": "Min", "maximize": "Max"}.get(model.goal or "", "Value Of")
    objective: list[Item] = [
        model.objective or "NONE",
        model.objective_label,
        result.start_objective,
        result.objective,
    ]
    page.table(_with_dollars(result, Table(f"Objective Cell ({kind})", headers, [objective])))
    page.row = 19
    kinds = {None: "Contin", "integer": "Integer", "binary": "Binary", "alldifferent": "AllDiff"}
    rows: list[list[Item]] = [
        [cell, result.labels[cell], result.start[cell], value, kinds[result.kinds.get(cell)]]
        for cell, value in result.variables.items()
    ]
    page.table(
        _with_dollars(result, Table("Variable Cells", [*headers, "Integer"], rows[:_MOST_ROWS]))
    )
    page.row += 1
    words = (text.rpartition(" ") for text in model.constraints if result.kinds)
    whole: list[list[Item]] = [
        [f"{cells}={kinds[word]}", *[None] * 5] for cells, _, word in words if word in kinds
    ]
    page.table(_constraint_table(result, "Constraints", result.constraints, whole))
    page.add(map(Note, result.notices))
    return page.finished()


def _sensitivity(result: SolveResult) -> NewSheet | None:
    if result.sensitivity is None:
        return None
    page = _solver_page("Sensitivity", result)
    page.row = 6
    parts = sensitivity_parts(result.model, result.sensitivity, _MOST_ROWS)
    page.add(_with_dollars(result, part) if isinstance(part, Table) else part for part in parts)
    return page.finished()


def _limits(result: SolveResult) -> NewSheet | None:
    if result.limits is None:
        return None
    page, model = _solver_page("Limits", result), result.model
    page.row = 6
    objective: list[Item] = [model.objective or "NONE", model.objective_label, result.objective]
    page.table(_with_dollars(result, Table("", ["Cell", "Objective\nName", "Value"], [objective])))
    page.row = 11
    table = replace(limits_table(model, result.limits, _MOST_ROWS), title="")
    page.table(_with_dollars(result, table), columns=[2, 3, 4, 6, 7, 9, 10])
    page.sheet.widths |= {5: 2.5, 8: 2.5}
    return page.finished()


def _feasibility(result: SolveResult) -> NewSheet | None:
    found = result.diagnosis
    if found is None:
        return None
    page = _solver_page("Feasibility", result)
    page.line(f"Result: {result.message}", _BOLD)
    page.row = 6
    if found.conflict:
        page.table(
            _constraint_table(
                result, "Constraints Which Make the Problem Infeasible", found.conflict
            )
        )
    page.add(diagnosis_parts(result.model, result.labels, replace(found, conflict=()), _MOST_ROWS))
    return page.finished()


def report_sheets(result: SolveResult, wanted: Collection[str]) -> list[NewSheet]:
    """Those of the wanted reports that this result has."""
    makers: dict[str, Callable[[], NewSheet | None]] = {"summary": lambda: _summary(result)}
    if fit := result.fit:
        makers["regression"] = lambda: regression.regression_sheet(fit)
        makers["diagnostics"] = lambda: regression.diagnostics_sheet(fit, "residuals" in wanted)
        makers["residuals"] = lambda: regression.residuals_sheet(fit)
    makers["answer"] = lambda: _answer(result)
    makers["sensitivity"] = lambda: _sensitivity(result)
    makers["limits"] = lambda: _limits(result)
    if result.status not in SOLVED:
        makers = {"feasibility": lambda: _feasibility(result)}
    found = [sheet for name, make in makers.items() if name in wanted and (sheet := make())]
    return [*found, _descent(result)] if found and result.path else found
