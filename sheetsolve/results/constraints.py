"""Constraints at a point, and why they cannot be met."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from sheetsolve.results.base import Record
from sheetsolve.results.outline import ModelOutline, local
from sheetsolve.results.parts import (
    Item,
    Note,
    Part,
    Table,
)


@dataclass(frozen=True)
class ConstraintValue(Record):
    cell: str
    label: str
    value: float
    relation: str
    limit: float
    formula: str
    slack: float  # negative if it is broken
    binding: bool
    satisfied: bool
    is_bound: bool


@dataclass(frozen=True)
class Easing(Record):
    cell: str
    label: str
    formula: str
    limit: float
    new_limit: float


@dataclass(frozen=True)
class Diagnosis(Record):
    """Why there is no solution."""

    conflict: tuple[ConstraintValue, ...] = ()  # cannot all hold; at the starting values
    minimal: bool = False
    needs_integers: bool = False
    easing: tuple[Easing, ...] = ()
    runaway: Mapping[str, str] = field(default_factory=dict)  # "up" or "down"
    broken: tuple[ConstraintValue, ...] = ()  # at the nearest point that was found


def state(row: ConstraintValue) -> str:
    return "Binding" if row.binding else "Not Binding" if row.satisfied else "Violated"


def constraint_table(
    title: str, rows: Sequence[ConstraintValue], most: int, values: bool = True
) -> Table:
    table: list[list[Item]] = [
        [
            row.formula,
            row.label,
            *(
                (row.value, row.limit, row.slack, state(row))
                if values
                else (None, row.limit, None, None)
            ),
        ]
        for row in rows[:most]
    ]
    headers = ["Constraint", "Name", "Value", "Limit", "Slack", "Status"]
    return Table(title, headers, table, len(rows) - len(table)).without_empty_columns()


def diagnosis_parts(
    model: ModelOutline, labels: Mapping[str, str], found: Diagnosis, most: int
) -> Iterator[Part]:
    if found.conflict:
        whole = " with whole numbers" if found.needs_integers else ""
        yield constraint_table(f"These cannot all hold{whole}", found.conflict, most, values=False)
        if found.minimal and len(found.conflict) > 1:
            yield Note("Without any one of them, the rest of these could hold.")
    if found.easing:
        rows: list[list[Item]] = [
            [e.formula, e.label, e.limit, e.new_limit] for e in found.easing[:most]
        ]
        headers = ["Constraint", "Name", "Limit", "New limit"]
        table = Table(
            "The least change that would mend the model",
            headers,
            rows,
            len(found.easing) - len(rows),
        )
        yield table.without_empty_columns()
    if found.runaway:
        ways = islice(found.runaway.items(), most)
        moving = [[local(model, cell), labels[cell], way] for cell, way in ways]
        table = Table(
            "These can move for ever",
            ["Cell", "Name", "Direction"],
            moving,
            len(found.runaway) - len(moving),
        )
        yield table.without_empty_columns()
    if found.broken:
        yield constraint_table("Still broken at the nearest point found", found.broken, most)
