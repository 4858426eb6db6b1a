"""The models that a workbook holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sheetsolve.results.base import MOST_ROWS, Record, Result
from sheetsolve.results.outline import ModelOutline, local, model_facts
from sheetsolve.results.parts import Facts, Lines, Part, Table, counted, written


@dataclass(frozen=True)
class ShownModel(Record):
    model: ModelOutline
    objective: float | None
    variables: Mapping[str, float]
    labels: Mapping[str, str]
    algebra: tuple[str, ...]
    problem: str | None  # why it cannot be solved as it stands

    def parts(self) -> Iterator[Part]:
        model = self.model
        facts = model_facts(model)
        for i, constraint in enumerate(model.constraints):
            facts.append(("Subject to" if i == 0 else "", local(model, constraint)))
        if self.objective is not None:
            facts.append(("Objective now", self.objective))
        yield Facts("", facts)
        if self.problem:
            yield Lines("It cannot be solved as it stands", [self.problem])
            return
        shown = islice(self.variables.items(), MOST_ROWS)
        rows = [(local(model, cell), self.labels[cell], value) for cell, value in shown]
        table = Table("Variables", ["Cell", "Name", "Value"], rows, len(self.variables) - len(rows))
        yield table.without_empty_columns()
        yield Lines("Algebra", self.algebra)


@dataclass(frozen=True)
class ShowResult(Result):
    models: tuple[ShownModel, ...]
    notices: tuple[str, ...]
    file: Path | None
    output: Path | None  # the exported programme

    @property
    def ok(self) -> bool:
        return bool(self.models)

    @property
    def brief(self) -> str:
        if not self.models:
            return "There is no saved Solver model, and no cell that totals errors was found."
        return counted(len(self.models), "model")

    def parts(self) -> Iterator[Part]:
        if len(self.models) != 1:
            yield Lines("", [self.brief])
        for model in self.models:
            yield from model.parts()
        if self.output:
            yield written(self.output)
