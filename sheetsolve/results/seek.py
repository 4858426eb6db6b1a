"""The result of Goal Seek."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sheetsolve.results.base import MOST_ROWS, Record, Result, Status
from sheetsolve.results.parts import Headline, Item, Part, Table, counted, written
from sheetsolve.results.recalc import Uncomputed


@dataclass(frozen=True)
class Root(Record):
    cell: str  # the changing cell
    value: float | None  # as it was, where there is no root
    status: Status  # done, or no_solution
    goal_cell: str
    goal_value: float | None
    target: float | None
    message: str  # why there is no root

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"status": str(self.status)}  # there may be a million


@dataclass(frozen=True)
class SeekResult(Result):
    """Its status is done if every row has a root, no_solution if none has, else incomplete."""

    points: tuple[Root, ...] = field(repr=False)
    method: str
    notices: tuple[str, ...] = ()
    uncomputed: tuple[Uncomputed, ...] = ()
    file: Path | None = None
    output: Path | None = None

    @property
    def ok(self) -> bool:
        return self.status is Status.DONE and not self.uncomputed

    @property
    def brief(self) -> str:
        first, count = self.points[0], len(self.points)
        if count == 1 and first.message:
            return f"{first.goal_cell}: {first.message}. {first.cell} keeps its value."
        if count == 1:
            return f"{first.cell} = {first.value!r}".removesuffix(".0")
        missed = sum(point.status is not Status.DONE for point in self.points)
        text = f"{count - missed:,} of {counted(count, 'row')} reached the target."
        if missed:
            text += " The others keep their values."
        return text

    def _table(self, title: str, points: list[Root]) -> Table:
        rows: list[list[Item]] = [
            [
                p.cell,
                p.value,
                p.goal_cell,
                p.goal_value,
                p.target,
                p.message if len(self.points) > 1 else "",
            ]
            for p in points[:MOST_ROWS]
        ]
        headers = ["Changing cell", "Value", "Set cell", "Value", "Target", "Why"]
        return Table(title, headers, rows, len(points) - len(rows)).without_empty_columns()

    def parts(self) -> Iterator[Part]:
        yield Headline(self.status, self.brief)
        for title, status in (("Reached", Status.DONE), ("Not reached", Status.NO_SOLUTION)):
            if points := [point for point in self.points if point.status is status]:
                yield self._table(title if len(self.points) > 1 else "", points)
        yield written(self.output)

    def to_records(self) -> list[dict[str, Any]]:
        return [point.to_dict() for point in self.points]
