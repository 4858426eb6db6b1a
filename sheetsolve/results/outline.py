"""A model in words."""

from dataclasses import dataclass

from sheetsolve.cells.address import quoted
from sheetsolve.results.base import Record
from sheetsolve.results.parts import Item, number

_SOURCES = {
    "options": "given by options",
    "saved": "saved by Solver",
    "detected": "detected from the formulas",
}
_GOALS = {"minimize": "Minimise", "maximize": "Maximise", "target": "Set"}


@dataclass(frozen=True)
class ModelOutline(Record):
    sheet: str
    source: str  # "options", "saved" or "detected"
    goal: str | None  # "minimize", "maximize" or "target"
    objective: str | None
    objective_label: str
    target: float | None
    variables: str
    constraints: tuple[str, ...]
    non_negative: bool
    structure: str


def local(model: ModelOutline, text: str) -> str:
    """Without the name of the model's own sheet."""
    return text.replace(quoted(model.sheet) + "!", "")


def goal(model: ModelOutline) -> str:
    if model.goal is None or model.objective is None:
        return "Meet the constraints"
    label = f" ({model.objective_label})" if model.objective_label else ""
    target = f" to {number(model.target)}" if model.target is not None else ""
    return f"{_GOALS[model.goal]} {local(model, model.objective)}{label}{target}"


def by_changing(model: ModelOutline, separator: str = ",") -> str:
    variables = local(model, model.variables).replace(",", separator)
    return f"{variables} (non-negative)" if model.non_negative else variables


def model_facts(model: ModelOutline) -> list[tuple[str, Item]]:
    return [
        ("Model", f"{model.sheet}, {_SOURCES[model.source]}"),
        ("Goal", goal(model)),
        ("By changing", by_changing(model, separator=", ")),
        ("Structure", model.structure),
    ]
