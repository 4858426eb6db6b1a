"""Building a regression's workbook from a table of data, and solving it as any other."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack, cast

from sheetsolve.api.options.declarations import (
    RegressOptions,
    RegressSolving,
    RegressTerms,
    SolveOptions,
)
from sheetsolve.api.options.option import checked, declared, only
from sheetsolve.api.plans import EquationPlan, Plan, Rows, TermsPlan
from sheetsolve.api.solve import Run, request
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data import Data, DataLike, read_data
from sheetsolve.files.paths import SOLVED_TAG, Target, destination, naming
from sheetsolve.files.writing import is_same_file
from sheetsolve.fitting.designs import inputs
from sheetsolve.fitting.designs.inputs import Factor
from sheetsolve.fitting.designs.layout import Layout
from sheetsolve.fitting.designs.table import Calculated, refuse_unfit
from sheetsolve.model.choice import choose
from sheetsolve.model.model import Model
from sheetsolve.reports.predictions import predictions_sheet
from sheetsolve.results.base import SOLVED, Status
from sheetsolve.results.fit import Fit
from sheetsolve.results.parts import counted
from sheetsolve.results.predictions import Origins, Prediction, prediction_notices
from sheetsolve.results.ranking import RankedCurve, ranked
from sheetsolve.results.regress import RegressResult
from sheetsolve.results.solve import SolveResult
from sheetsolve.solving.pipeline import ExcelCode
from sheetsolve.xlsx.new_book import new_book

_OF_TERMS = ("category", "intercept", "standardize", "segments", "cap", "cap_flag", "l1", "l2")
_OF_ONE_EQUATION = ("start", "subject_to")


def _target(rows: Sequence[Rows], options: RegressOptions) -> Target | None:
    if not options["write"]:
        return None
    output, source = options["output"], rows[0].data.file
    if isinstance(output, str | os.PathLike) and Path(output).suffix.lower() != ".xlsx":
        raise SheetsolveError("the output is a workbook, so its name must end in .xlsx.")
    if output is None and source is None:
        raise SheetsolveError("the data came from no file. Give `output`, or `write=False`.")
    beside = Path(source).with_suffix(".xlsx") if source else None
    target = destination(beside, SOLVED_TAG, output, options["out_dir"], False)
    for file in (Path(own.data.file) for own in rows if own.data.file):
        if is_same_file(target, file):
            raise SheetsolveError(f"{file.name} holds the data, which would be lost. Name another.")
    return target


def _begin(plan: Plan, layout: Layout, new: Rows | None) -> Run:
    old, options, places = plan.rows, plan.options, layout.coefficient_places()
    target = _target([old, new] if new else [old], options)
    rules = [rule.format_map(places) for rule in plan.rules()]
    sheets = [layout.model_sheet(old.entries)]
    if new:
        sheets.append(layout.new_rows_sheet(new.entries, len(new.positions)))
    model = {"minimize": layout.objective, "by": layout.variables, "subject_to": rules}
    solving = checked(SolveOptions, only(RegressSolving, options) | model | {"write": False})
    run, _ = Run.begin(new_book(sheets), solving)
    run.target = target
    # The workbook holds the data, so it must be no more readable than their file.
    run.document.comes_from(Path(old.data.file) if old.data.file else None)
    return run


@dataclass(frozen=True)
class _Solved:
    run: Run
    layout: Layout
    model: Model
    result: SolveResult
    fit: Fit


def _as_typed(result: SolveResult, names: Sequence[str], in_ranking: bool) -> SolveResult:
    """A solve speaks of cells and of --set. Here they are coefficients, and --start."""
    words = dict(zip(result.variables, names))
    words["--set"] = "--start, for this curve alone" if in_ranking else "--start"

    def reworded(text: str) -> str:
        return re.sub(r"--set\b|\w+![A-Z]+\d+", lambda found: words.get(found[0], found[0]), text)

    notices = tuple(map(reworded, result.notices))
    return replace(result, message=reworded(result.message), notices=notices)


def _solved(plan: Plan, new: Rows | None = None, in_ranking: bool = False) -> _Solved:
    old, layout = plan.rows, plan.layout()
    run, design = _begin(plan, layout, new), layout.design
    calculator = run.document.calculator
    fields = range(len(design.fields))
    table = Calculated(calculator.store, 0, layout, fields, old.data, old.positions)
    refuse_unfit(table)
    along = table.slots(0) if len(plan.predictors) == 1 and not plan.levels else None
    run.statistics = replace(
        run.statistics,
        names=list(layout.starts),
        terms=design.terms or None,
        along=along,
        profiles=not in_ranking,
    )
    run.notices += old.notices + (new.notices if new else [])
    run.notices += [inputs.category_notice(name, old.entries[name]) for name in plan.levels]
    if layout.penalties and len(design.features) > 1 and not plan.options["standardize"]:
        run.notices.append("A penalty depends on each term's units. --standardize evens them out.")
    model = choose(calculator, request(run.options))
    try:
        result = run.solve(replace(model, source="saved")).result
    except SheetsolveError as error:
        cells = calculator.store.addresses(table.estimates)
        if error.cell not in cells:
            raise
        advice = "Leave that row out" + ", change the equation, or give --start" * (not in_ranking)
        raise table.no_estimate(cells.index(error.cell), advice + ".") from None
    if result.excel_code == ExcelCode.STOPPED_BY_USER and in_ranking:
        raise KeyboardInterrupt  # else each curve would have to be stopped in turn
    result = _as_typed(result, list(layout.starts), in_ranking)
    if result.status not in SOLVED or result.fit is None:
        if result.excel_code == ExcelCode.CANNOT_IMPROVE and not design.terms:
            raise SheetsolveError(result.message[:1].lower() + result.message[1:])  # it collapsed
        advice = "Try --standardize." if design.terms else "Check the equation and any constraints."
        raise SheetsolveError(f"the fit failed. {result.message} {advice}")
    return _Solved(run, layout, model, result, result.fit)


def _predict(plan: Plan, solved: _Solved, new: Rows) -> tuple[tuple[Prediction, ...], list[str]]:
    from sheetsolve.fitting.designs import predictions

    calculator, layout, response = solved.run.document.calculator, solved.layout, plan.response
    calculator.calculate()
    fields = layout.made_from(new.entries)
    table = Calculated(calculator.store, 1, layout, fields, new.data, new.positions)
    bands = predictions.bands(calculator, solved.model, solved.fit, table)
    notices = []
    if undo := predictions.undoing(response):
        bands = bands.through(undo)
        notices.append(f"Predictions are of the median {response.column}, not of its logarithm.")
    ranges = {name: plan.rows.entries[name] for name in new.entries if name not in plan.levels}
    rows = [new.data.rows[position] for position in new.positions.tolist()]
    cells = {name: layout.first_cell(name) for name in ranges}
    is_in_its_units = undo or response == Factor(response.column)
    origins = Origins(cells, layout.first_cell(response.column) if is_in_its_units else None, {})
    return solved.run.dated(bands.predictions(rows, new.entries, ranges, origins)), notices


def _regress(plan: Plan, ranking: Sequence[RankedCurve] = ()) -> RegressResult:
    new = plan.new_rows()
    solved = _solved(plan, new)
    run, fit, found, more = solved.run, solved.fit, cast(tuple[Prediction, ...], ()), []
    if ranking:
        from sheetsolve.reports.ranking import ranking_sheet

        more.append(ranking_sheet(ranking))
    if new:
        found, notices = _predict(plan, solved, new)
        run.notices += notices + prediction_notices(fit, found)
        more.append(predictions_sheet(fit, found, notices))
    (result,) = run.finish([solved.result], more)
    equation = solved.layout.equation
    return RegressResult(
        Status.DONE,
        f"Fitted {equation or fit.response} to {counted(fit.n, 'row')}. {result.message}",
        fit,
        len(plan.rows.data) - fit.n,
        found,
        result.notices,
        result.file,
        result.output,
        result.reports,
        equation,
        tuple(ranking),
    )


def _best_curve(data: Data, y: Factor, x: Factor, options: RegressOptions) -> RegressResult:
    """Each is fitted with nothing besides, and then the best with all that was asked for."""
    from sheetsolve.fitting.designs.equation import named

    equations = {name: named(name, x) for name in options["curve"]}
    plan = EquationPlan(data, y, equations[options["curve"][0]], options)
    if len(equations) == 1:
        return _regress(plan)
    _target([plan.rows], options)  # a bad name is refused before the fits take their time
    plain = options | {"write": False, "stability": False, "holdout": None}
    tried = []
    for name, equation in equations.items():
        try:
            solved = _solved(plan.of(equation, plain), in_ranking=True)
        except SheetsolveError as error:
            tried.append(RankedCurve.failed(name, equation.text, error.message))
        else:
            settled = solved.result.status is not Status.FEASIBLE
            tried.append(RankedCurve.of(name, equation.text, solved.fit, settled))
    ranking = ranked(tried)
    if ranking[0].aicc is None:
        raise SheetsolveError(
            f"no curve could be ranked. For {ranking[0].name}: {ranking[0].remark}"
        )
    return _regress(plan.of(equations[ranking[0].name], options), ranking)


def _refuse_others(x: Sequence[str], options: RegressOptions) -> None:
    """Some options go only with terms, and some only with one equation."""
    equation, curves = options["equation"] is not None, options["curve"]
    if not (x or equation):
        raise SheetsolveError(
            "say what predicts it: --x COLUMN, with or without --curve NAME, or else --equation."
        )
    if (equation or curves) and len(x) > 1:
        raise SheetsolveError("--x names the one column that x stands for. Give one.")
    barred: dict[str, str] = {}
    if equation or curves:
        barred |= dict.fromkeys(_OF_TERMS, "does not apply to an equation or a curve")
    if not equation and len(curves) != 1:
        barred |= dict.fromkeys(_OF_ONE_EQUATION, "applies only to --equation or to one --curve")
    for keyword, why in barred.items():
        option = declared(RegressOptions)[keyword]
        if (options.get(keyword) or None) != (option.default or None):
            raise SheetsolveError(f"{option.flag(keyword)} {why}. Leave it out.")


def regress(
    data: DataLike, y: str, x: str | Sequence[str] = (), **options: Unpack[RegressOptions]
) -> RegressResult:
    """Fit `y` to terms, an equation or named curves, and write a workbook with live formulas.

    `data` and `predict` are each a CSV file, a workbook, a DataFrame or a mapping of names to
    columns. A term of `x` is a column's name, as "Age", or like "Age^2", "log(Age)" or
    "Age*Region". A column of texts is taken as categories. Rows with a missing value are left out.
    `encoding` is that of the CSV files, if it is not UTF-8, UTF-16 or Windows-1252.

    In an `equation`, as "Vmax*S/(Km+S)", the names that are not columns are the coefficients, which
    `start` and `subject_to` refer to. `curve` names equations in the one column `x`. Several are
    ranked by AICc in `ranking`, and the rest of the result is the best one's.

    The workbook goes to `output`, into `out_dir`, or else to a new file beside the data. With
    `write=False` nothing is written. Data that cannot be fitted raise SheetsolveError.
    """
    options, x = checked(RegressOptions, options), checked(RegressTerms, {"y": y, "x": x})["x"]
    _refuse_others(x, options)
    table = read_data(data, options["sheet"], [y, *x], options["encoding"])
    with naming(table.file):
        response, text = inputs.factor(table, y), options["equation"]
        if options["curve"]:
            return _best_curve(table, response, inputs.factor(table, x[0]), options)
        if text is None:
            return _regress(TermsPlan(table, response, x, options))
        from sheetsolve.fitting.designs.equation import typed

        along = inputs.factor(table, x[0]) if x else None
        equation = typed(text, table, response, along, list(options["start"] or ()))
        return _regress(EquationPlan(table, response, equation, options))
