"""Taking cells out of a model's variables, so that they keep their values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import shorten

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.values import NUMBER, Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.model.locate import side, side_of
from sheetsolve.model.model import Constraint, Model, Relation, Side


def named(calculator: Calculator, model: Model, texts: Sequence[str]) -> Ints:
    """The variables that --hold names. A range may take in other cells too, such as labels."""
    found: list[Ints] = [np.empty(0, np.int64)]
    for text in texts:
        slots = side(calculator, text, model.sheet, cells_only=True).slots
        found.append(slots[np.isin(slots, model.variables.slots)])
        others = slots[~np.isin(slots, model.variables.slots)]
        if found[-1].size:
            others = others[calculator.store.tags[others] == NUMBER]
        if others.size:
            cell = str(calculator.store.address(others[0]))
            variables = shorten(str(model.variables), 80, placeholder=" …")
            raise SheetsolveError(
                f"--hold names {cell}, which is not one of the variables ({variables}). Solving "
                "does not change it, so leave it out.",
                cell,
            )
    return np.unique(np.concatenate(found))


def holding(calculator: Calculator, model: Model, held: Ints) -> Model:
    slots = model.variables.slots
    free = slots[~np.isin(slots, held)]
    if not free.size:
        raise SheetsolveError(
            f"--hold names every variable ({model.variables}), so nothing is left to change. "
            "Hold fewer cells."
        )
    constraints = [c for whole in model.constraints for c in _kept(calculator, model, whole, held)]
    if model.non_negative:
        constraints += _floors(calculator, model, free)
    return replace(model, variables=side_of(calculator, free), constraints=tuple(constraints))


def _kept(calculator: Calculator, model: Model, rule: Constraint, held: Ints) -> list[Constraint]:
    """A held cell leaves an integer or binary constraint, which its value must meet."""
    inside = np.isin(rule.left.slots, held)
    if rule.right or not inside.any():
        return [rule]
    for slot in rule.left.slots[inside].tolist():
        cell, value = str(calculator.store.address(slot)), calculator.store.numbers[slot]
        if rule.relation is Relation.ALL_DIFFERENT:
            raise SheetsolveError(
                f"{cell} cannot be held, as it is part of {rule}. Keep its value with "
                f'--subject-to "{cell}={value:.15g}" instead.',
                cell,
            )
        whole = value == round(value) or model.ignores_integers
        if not whole or (rule.relation is Relation.BINARY and not 0 <= value <= 1):
            raise SheetsolveError(
                f"{cell} is held at {value:.15g}, which breaks {rule}. Give it another value with "
                "--set.",
                cell,
            )
    rest = rule.left.slots[~inside]
    return [replace(rule, left=side_of(calculator, rest))] if rest.size else []


def _floors(calculator: Calculator, model: Model, free: Ints) -> Iterator[Constraint]:
    """A limit that only held cells move becomes a bound, and must not lift Solver's floor of 0."""

    def bounded(variables: Ints) -> Ints:
        moving = np.append(variables, calculator.affected(variables))
        lefts = (
            c.left.slots[np.broadcast_to(~np.isin(c.right.slots, moving), c.left.slots.shape)]
            for c in model.constraints
            if c.right and not c.right.typed and c.relation is not Relation.AT_MOST
        )
        return np.intersect1d(np.concatenate([free[:0], *lefts]), free)

    if (lifted := np.setdiff1d(bounded(free), bounded(model.variables.slots))).size:
        zero = Side(calculator.aside(Values(np.array(0.0)), model.sheet), "0")
        yield Constraint(side_of(calculator, lifted), Relation.AT_LEAST, zero)
