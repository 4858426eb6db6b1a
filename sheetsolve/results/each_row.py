"""The result of solving a model for each row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sheetsolve.results.base import MOST_ROWS, SOLVED, Record, Result, Status, tally
from sheetsolve.results.outline import ModelOutline, by_changing, goal, local
from sheetsolve.results.parts import Facts, Headline, Item, Part, Table, written
from sheetsolve.results.recalc import Uncomputed

_MOST_SHOWN = 8  # variables


@dataclass(frozen=True)
class RowSolution(Record):
    """With no solution, `objective` is None and `variables` are as they were."""

    row: int
    status: Status
    objective: float | None
    variables: Mapping[str, float | None]
    message: str


@dataclass(frozen=True)
class EachRowResult(Result):
    """Its status is done if every row is solved, no_solution if none is, else incomplete."""

    rows: tuple[RowSolution, ...] = field(repr=False)
    model: ModelOutline  # of the first row
    last: ModelOutline  # of the last, which shows the references that moved
    columns: tuple[str, ...]  # a name for each variable
    notices: tuple[str, ...] = ()
    uncomputed: tuple[Uncomputed, ...] = ()
    file: Path | None = None
    output: Path | None = None

    @property
    def ok(self) -> bool:
        return self.status is Status.DONE and not self.uncomputed

    @property
    def brief(self) -> str:
        return tally(self.rows, "row")

    def _table(self, title: str, rows: list[RowSolution]) -> Table:
        shown: list[list[Item]] = [
            [
                str(one.row),
                one.status.replace("_", " "),
                one.objective,
                *list(one.variables.values())[:_MOST_SHOWN],
                one.message,
            ]
            for one in rows[:MOST_ROWS]
        ]
        headers = ["Row", "Status", "Objective", *self.columns[:_MOST_SHOWN], "Why"]
        return Table(title, headers, shown, len(rows) - len(shown)).without_empty_columns()

    def parts(self) -> Iterator[Part]:
        model = self.model
        yield Headline(self.status, self.brief)
        facts: list[tuple[str, Item]] = [
            ("Rows", f"{self.rows[0].row} to {self.rows[-1].row} of {model.sheet}"),
            ("Goal", goal(model)),
            ("By changing", by_changing(model)),
        ]
        for first, last in zip(model.constraints, self.last.constraints):
            rule = first if first == last else f"{first}, down to {last}"
            facts.append(("Subject to", local(model, rule)))
        yield Facts("", facts)
        for title, solved in (("Solved", True), ("Not solved, and left as they were", False)):
            if rows := [one for one in self.rows if (one.status in SOLVED) == solved]:
                yield self._table(title, rows)
        yield written(self.output)

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {
                "row": one.row,
                "status": str(one.status),
                "objective": one.objective,
                **dict(zip(self.columns, one.variables.values())),
                "message": one.message,
            }
            for one in self.rows
        ]
