"""Building a regression's workbook from a table of data, and solving it as any other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack, cast

from sheetsolve.api.options.declarations import (
    RegressOptions,
    RegressSolving,
    RegressTerms,
    SolveOptions,
)
from sheetsolve.api.options.option import checked, only
from sheetsolve.api.solve import Run, request
from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_ROW
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data import Data, DataLike, read_data
from sheetsolve.files.paths import SOLVED_TAG, Target, destination, naming
from sheetsolve.files.writing import is_same_file
from sheetsolve.fitting.designs import inputs
from sheetsolve.fitting.designs.design import Design, Field
from sheetsolve.fitting.designs.inputs import Factor
from sheetsolve.fitting.designs.layout import Entries, Layout
from sheetsolve.fitting.designs.predictions import is_undone, predictions
from sheetsolve.fitting.designs.table import Calculated, refuse_unfit
from sheetsolve.model.choice import choose
from sheetsolve.reports.predictions import predictions_sheet
from sheetsolve.results.base import Status
from sheetsolve.results.parts import counted
from sheetsolve.results.regress import Prediction, RegressResult
from sheetsolve.results.solve import SolveResult
from sheetsolve.xlsx.new_book import new_book


@dataclass(frozen=True)
class _Rows:
    """Those of a table that have every value needed."""

    data: Data
    positions: Ints
    entries: Entries
    notices: list[str]


def _among(data: Data, name: str, allowed: Sequence[str], option: str) -> str:
    if (found := data.column(name).name) not in allowed:
        raise SheetsolveError(
            f"{option} names {found}, which it cannot apply to. Name one of the model's columns "
            f"({', '.join(allowed) or 'none is suitable'})."
        )
    return found


def _caps(data: Data, options: RegressOptions, allowed: Sequence[str]) -> dict[str, float]:
    caps = cast(Mapping[str, float], options["cap"] or {})  # as its check leaves it
    return {_among(data, name, allowed, "--cap"): percentile for name, percentile in caps.items()}


def _cuts(rows: _Rows, options: RegressOptions, allowed: Sequence[str]) -> dict[str, list[float]]:
    cuts = {}
    for given, points in (options["segments"] or {}).items():
        name = _among(rows.data, given, allowed, "--segments")
        values = cast(Sequence[float], rows.entries[name])
        low, high = min(values), max(values)
        if not points or not all(low < point < high for point in points):
            raise SheetsolveError(
                f"{name} runs from {low:g} to {high:g}. Give cut points between those."
            )
        cuts[name] = sorted(set(points))
    return cuts


def _penalties(options: RegressOptions) -> dict[str, float]:
    sizes = {"L1": options["l1"], "L2": options["l2"]}
    return {kind: size for kind, size in sizes.items() if size}


class _Plan:
    """What the options ask for, checked against the data."""

    def __init__(self, data: Data, y: str, x: Sequence[str], options: RegressOptions) -> None:
        self.options, self.response = options, inputs.factor(data, y)
        self.terms = inputs.products(data, x)
        self.predictors = list(dict.fromkeys(f.column for term in self.terms for f in term))
        if not self.terms or self.response.column in self.predictors:
            raise SheetsolveError("give at least one predictor, and none that is the response.")
        given = options["weights"]
        self.weights = data.column(given).name if given else None
        names = [*self.predictors, self.response.column, self.weights or self.response.column]
        positions, notices = inputs.complete_rows(data, dict.fromkeys(names))
        self.levels = self._levels(data, positions)
        self.rows = self._rows(data, positions, names, notices)

    def _levels(self, data: Data, positions: Ints) -> dict[str, list[inputs.Level]]:
        forced = self.options["category"]
        forced = [_among(data, name, self.predictors, "--category") for name in forced]
        levels = {}
        for column in map(data.column, self.predictors):
            if column.name in forced or inputs.is_category(data, column):
                levels[column.name] = found = inputs.levels(data, column, positions)
                if len(found) == 1:
                    raise SheetsolveError(
                        f"{column.name} is {inputs.spelled(found[0])!r} in every row, so its "
                        "effect cannot be measured. Leave it out."
                    )
        if self.weights in levels:
            raise SheetsolveError(f"the weights, {self.weights}, must be numbers.")
        return levels

    def _rows(self, data: Data, positions: Ints, names: list[str], notices: list[str]) -> _Rows:
        if len(positions) >= LAST_ROW:
            message = f"a sheet holds only {LAST_ROW - 1:,} rows of data. Use fewer."
            raise SheetsolveError(message, file=data.file)
        entries = {n: inputs.entries(data, n, positions, self.levels.get(n)) for n in names}
        return _Rows(data, positions, entries, [*data.notices, *notices])

    def new_rows(self) -> _Rows | None:
        if (source := self.options["predict"]) is None:
            return None
        data = read_data(source, known=self.predictors, encoding=self.options["encoding"])
        data = replace(data, file=data.file or "the new rows")  # for messages
        positions, notices = inputs.complete_rows(data, self.predictors)
        rows = self._rows(data, positions, self.predictors, notices)
        return replace(rows, notices=[f"New rows: {notice}" for notice in rows.notices])

    def _design(self) -> Design:
        rows, options = self.rows, self.options
        numeric = [name for name in self.predictors if name not in self.levels]
        bare = [name for name in numeric if any(Factor(name) in term for term in self.terms)]
        caps = _caps(rows.data, options, [*numeric, self.response.column])
        fields = [Field(name, name) for name in rows.entries]
        cuts, intercept = _cuts(rows, options, bare), options["intercept"]
        design = Design(fields, self.levels, cuts, caps, intercept)
        design.add_terms(self.terms)
        if options["cap_flag"]:
            if not (flagged := [name for name in caps if name in numeric]):
                raise SheetsolveError("--cap-flag needs a predictor that is capped. Add --cap.")
            for name in flagged:
                design.add_cap_flag(name)
        if options["standardize"]:
            design.standardize()
        return design

    def layout(self) -> Layout:
        design, count, penalties = (
            self._design(),
            len(self.rows.positions),
            _penalties(self.options),
        )
        names = [term.name for term in design.terms]
        if twice := [name for name in names if names.count(name) > 1]:
            raise SheetsolveError(
                f"there are two terms named {twice[0]}. Leave one out, or rename it."
            )
        if count < (needed := min(len(names) + 1, 10) if penalties else len(names) + 1):
            raise SheetsolveError(
                f"it has {counted(count, 'complete row')}, and {counted(len(names), 'coefficient')}"
                f" need at least {needed}. Add rows, or use fewer terms."
            )
        weights = design.position(self.weights) if self.weights else None
        return Layout(design, count, design.transformed(self.response).field, weights, penalties)


def _target(rows: Sequence[_Rows], options: RegressOptions) -> Target | None:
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


def _predict(
    plan: _Plan, result: SolveResult, table: Calculated, new: _Rows
) -> tuple[tuple[Prediction, ...], list[str]]:
    assert result.fit
    response, notices = plan.response, []
    undone = is_undone(response.function, response.power)
    found = predictions(
        result.fit, table, plan.rows.entries, new.entries, response.function if undone else None
    )
    if undone:
        notices.append(f"Predictions are of the median {response.column}, not of its logarithm.")
    if found[0].prediction_interval is None:
        why = (
            "a new row's weight is not known" if found[0].confidence_interval else "of the penalty"
        )
        notices.append(f"There are no intervals for single predictions, because {why}.")
    if outside := sum(bool(one.outside) for one in found):
        notices.append(
            f"Outside the range of the data, where the fit may not hold: "
            f"{counted(outside, 'new row')}."
        )
    return found, notices


def _begin(layout: Layout, old: _Rows, new: _Rows | None, options: RegressOptions) -> Run:
    target = _target([old, new] if new else [old], options)
    sheets = [layout.model_sheet(old.entries)]
    if new:
        sheets.append(layout.new_rows_sheet(new.entries, len(new.positions)))
    model = {"minimize": layout.objective, "by": layout.variables, "write": False}
    solving = checked(SolveOptions, only(RegressSolving, options) | model)
    run, _ = Run.begin(new_book(sheets), solving)
    run.target = target
    # The workbook holds the data, so it must be no more readable than their file.
    run.document.comes_from(Path(old.data.file) if old.data.file else None)
    return run


def _regress(plan: _Plan) -> RegressResult:
    old, new, layout = plan.rows, plan.new_rows(), plan.layout()
    run, design = _begin(layout, old, new, plan.options), layout.design
    calculator = run.document.calculator
    fields = range(len(design.fields))
    table = Calculated(calculator.store, 0, design, fields, old.data, old.positions)
    refuse_unfit(table, layout)
    along = table.slots(0) if len(plan.predictors) == 1 and not plan.levels else None
    run.statistics = replace(run.statistics, terms=design.terms, along=along)
    run.notices += old.notices + (new.notices if new else [])
    run.notices += [inputs.category_notice(name, old.entries[name]) for name in plan.levels]
    if layout.penalties and len(design.features) > 1 and not plan.options["standardize"]:
        run.notices.append("A penalty depends on each term's units. --standardize evens them out.")
    model = choose(calculator, request(run.options))
    result = run.solve(replace(model, source="saved")).result
    if result.fit is None:
        raise SheetsolveError(f"the fit failed. {result.message} Try --standardize.")
    fit, found, more = result.fit, cast(tuple[Prediction, ...], ()), []
    if new:
        calculator.calculate()
        fields_there = layout.made_from(new.entries)
        table = Calculated(calculator.store, 1, design, fields_there, new.data, new.positions)
        found, notices = _predict(plan, result, table, new)
        run.notices += notices
        more = [predictions_sheet(fit, found, notices)]
    (result,) = run.finish([result], more)
    return RegressResult(
        Status.DONE,
        f"Fitted {fit.response} to {counted(fit.n, 'row')}. {result.message}",
        fit,
        len(old.data) - fit.n,
        found,
        result.notices,
        result.file,
        result.output,
        result.reports,
    )


def regress(
    data: DataLike, y: str, x: str | Sequence[str], **options: Unpack[RegressOptions]
) -> RegressResult:
    """Fit `y` to the terms `x`, and write a solved workbook with live formulas and the reports.

    `data` and `predict` are each a CSV file, a workbook, a DataFrame or a mapping of names to
    columns. A term is a column's name, as "Age", or like "Age^2", "log(Age)" or "Age*Region".
    A column of texts is taken as categories. Rows with a missing value are left out.
    `encoding` is that of the CSV files, if it is not UTF-8, UTF-16 or Windows-1252.

    The workbook goes to `output`, into `out_dir`, or else to a new file beside the data. With
    `write=False` nothing is written. Data that cannot be fitted raise SheetsolveError.
    """
    options, terms = checked(RegressOptions, options), checked(RegressTerms, {"y": y, "x": x})
    table = read_data(data, options["sheet"], [y, *terms["x"]], options["encoding"])
    with naming(table.file):
        return _regress(_Plan(table, y, terms["x"], options))
