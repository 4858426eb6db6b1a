"""The result of solving a model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sheetsolve.results.base import MOST_ROWS, SOLVED, Failure, Result
from sheetsolve.results.constraints import (
    ConstraintValue,
    Diagnosis,
    constraint_table,
    diagnosis_parts,
)
from sheetsolve.results.fit import (
    Fit,
    Likelihood,
    coefficient_table,
    fit_findings,
    fit_parts,
    likelihood_parts,
)
from sheetsolve.results.outline import ModelOutline, local, model_facts
from sheetsolve.results.parts import Facts, Headline, Part, Table, number, written
from sheetsolve.results.predictions import Prediction, prediction_table
from sheetsolve.results.recalc import Uncomputed
from sheetsolve.results.sensitivity import (
    Sensitivity,
    VariableLimits,
    limits_table,
    sensitivity_parts,
)
from sheetsolve.results.walk import WalkStep


@dataclass(frozen=True)
class SolveResult(Result):
    """With no solution, `objective` is None and `variables` are as they were."""

    message: str
    objective: float | None
    variables: Mapping[str, float]
    constraints: tuple[ConstraintValue, ...]
    method: str
    excel_code: int
    model: ModelOutline
    start_objective: float | None
    start: Mapping[str, float] = field(repr=False)
    labels: Mapping[str, str] = field(repr=False)
    kinds: Mapping[str, str] = field(repr=False)  # of the variables that are not continuous
    fit: Fit | None = None
    likelihood: Likelihood | None = None
    path: tuple[WalkStep, ...] = field(default=(), repr=False)  # of a descent, thinned if long
    sensitivity: Sensitivity | None = None
    limits: tuple[VariableLimits, ...] | None = None
    diagnosis: Diagnosis | None = None
    rmse_cell: str | None = None  # where a formula for the RMSE was put
    notices: tuple[str, ...] = ()
    uncomputed: tuple[Uncomputed, ...] = ()
    file: Path | None = None
    output: Path | None = None
    reports: tuple[str, ...] = ()  # the sheets that were added
    predictions: tuple[Prediction, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status in SOLVED and not self.uncomputed

    @property
    def brief(self) -> str:
        return (
            self.message
            if self.objective is None
            else f"{self.model.objective} = {number(self.objective)}"
        )

    def account(self) -> Iterator[Part]:
        """All of the report but where it was written."""
        yield Headline(self.status, self.message)
        yield Facts("", [*model_facts(self.model), ("Method", self.method)])
        yield from outcome(self, MOST_ROWS)
        if self.fit:
            yield from fit_findings(self.fit, MOST_ROWS)
        if self.fit and self.predictions:
            yield prediction_table(self.predictions, self.fit.confidence, MOST_ROWS)
        for part in (
            sensitivity_parts(self.model, self.sensitivity, MOST_ROWS) if self.sensitivity else ()
        ):
            yield (
                replace(part, title=f"Sensitivity: {part.title.lower()}")
                if isinstance(part, Table)
                else part
            )
        if self.limits:
            yield limits_table(self.model, self.limits, MOST_ROWS)

    def parts(self) -> Iterator[Part]:
        yield from self.account()
        rmse = [f"RMSE in {local(self.model, self.rmse_cell)}"] if self.rmse_cell else []
        sheets = [f"added {', '.join(self.reports)}"] if self.reports else []
        yield written(self.output, sheets + rmse)


@dataclass(frozen=True)
class SheetResults(Result):
    """The models of one workbook, in the order of their sheets. Its status is their weakest."""

    sheets: tuple[SolveResult | Failure, ...]
    file: Path | None
    output: Path | None

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self.sheets)

    @property
    def brief(self) -> str:
        return "; ".join(result.brief for result in self.sheets)

    def parts(self) -> Iterator[Part]:
        for result in self.sheets:
            yield from result.parts() if isinstance(result, Failure) else result.account()
        yield written(self.output)

    def all_notices(self) -> Iterator[str]:
        return iter(dict.fromkeys(notice for one in self.sheets for notice in one.all_notices()))


def coefficient_names(result: SolveResult) -> list[str]:
    others = result.fit.terms.values() if result.fit else result.labels
    return [
        label or local(result.model, name) for label, name in zip(result.labels.values(), others)
    ]


def variable_table(result: SolveResult, most: int) -> Table:
    cells, title, count = list(result.variables), "Variables", len(result.variables)
    if fit := result.likelihood or result.fit:
        places = [local(result.model, cell) for cell in cells[:most]]
        return coefficient_table(fit, coefficient_names(result), most, places)
    if (
        count > most
        and (used := [cell for cell in cells if result.variables[cell]])
        and len(used) < count
    ):
        cells, title = used, f"{title} ({count - len(used):,} that are zero are left out)"
    rows = [
        [
            *(local(result.model, cell), result.labels[cell]),
            *(result.start[cell], result.variables[cell], result.kinds.get(cell)),
        ]
        for cell in cells[:most]
    ]
    headers = ["Cell", "Name", "Start", "Final", "Kind"]
    return Table(title, headers, rows, len(cells) - len(rows)).without_empty_columns()


def outcome(result: SolveResult, most: int) -> Iterator[Part]:
    """The answer, or why there is none. A table has at most so many rows."""
    if result.status not in SOLVED:
        yield from diagnosis_parts(
            result.model, result.labels, result.diagnosis or Diagnosis(), most
        )
        return
    yield from objective_parts(result)
    yield variable_table(result, most)
    if result.fit:
        yield from fit_parts(result.fit)
    if result.likelihood:
        yield from likelihood_parts(result.likelihood)
    yield from constraint_parts(result, most)


def objective_parts(result: SolveResult) -> Iterator[Part]:
    model = result.model
    if model.objective:
        cell = local(model, model.objective)
        row = [cell, model.objective_label, result.start_objective, result.objective]
        yield Table("Objective", ["Cell", "Name", "Start", "Final"], [row]).without_empty_columns()


def constraint_parts(result: SolveResult, most: int) -> Iterator[Part]:
    # A bound that is not reached says nothing, and there may be thousands.
    few = len(result.constraints) <= most
    if rows := [row for row in result.constraints if few or not row.is_bound]:
        yield constraint_table(
            "Constraints" if few else "Constraints other than bounds", rows, most
        )
