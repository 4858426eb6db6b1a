"""Constraints in the forms that Solver's dialog holds.

On the left it takes one range of the model's sheet. On the right it takes a range, or a formula
that gives one number.
"""

from typing import NamedTuple

import numpy as np

from sheetsolve.cells.address import Area
from sheetsolve.engine.calculator import Calculator
from sheetsolve.formula.stored import as_stored
from sheetsolve.formula.tokens import Rectangle, scan
from sheetsolve.model.locate import side_of
from sheetsolve.model.model import Constraint, Model, Relation, Side

WORDS = {
    Relation.INTEGER: '"integer"',
    Relation.BINARY: '"binary"',
    Relation.ALL_DIFFERENT: '"AllDifferent"',
}
_MOST_PARTS = 100  # as many constraints as Solver takes in a nonlinear model


class DialogLine(NamedTuple):
    """A constraint as the three names that hold it."""

    lhs: str
    rel: str
    rhs: str


def _line(left: str, relation: Relation, right: str | None) -> DialogLine:
    return DialogLine(as_stored(left), str(relation.value), as_stored(right or WORDS[relation]))


def as_it_is(constraint: Constraint) -> DialogLine:
    right = constraint.right
    return _line(constraint.left.text, constraint.relation, right.text if right else None)


def is_on_sheet(calculator: Calculator, side: Side, sheet: int) -> bool:
    store = calculator.store
    return not np.any(store.is_aside(side.slots) | (store.places(side.slots)[0] != sheet))


def _terms(text: str) -> list[str]:
    """The text cut at each comma, + and - that is outside all brackets, with those as items."""
    terms, depth = [""], 0
    for (kind, token), match in scan(text, 1, 1):
        depth += (kind == "function" or token in ("(", "{")) - (token in (")", "}"))
        if not depth and token in (",", "+", "-"):
            terms += [match[0], ""]
        else:
            terms[-1] += match[0]
    return terms


def _element(calculator: Calculator, side: Side, position: int) -> str:
    if len(side.slots) == 1:
        return side.text
    slots = side.slots[position : position + 1]
    if not calculator.store.is_aside(slots[0]):
        return side_of(calculator, slots).text
    shape = calculator.formulas.blocks_of(slots)[0].outputs.shape[1:]
    row, column = divmod(position, shape[1])
    return (
        _arithmetic_at(side.text, shape, row, column)
        or f"INDEX({side.text},{row + 1},{column + 1})"
    )


def _arithmetic_at(text: str, shape: tuple[int, ...], row: int, column: int) -> str | None:
    """One element of plain arithmetic on ranges, with a cell in place of each range."""
    pieces = []
    for (kind, token), match in scan(as_stored(text), 0, 0):
        if isinstance(token, Rectangle):
            area = Area(*(edge.number for edge in token))
            if area.height not in (1, shape[0]) or area.width not in (1, shape[1]):
                return None
            corner = area.top + row % area.height, area.left + column % area.width
            pieces.append(Area(*corner, *corner).spelled("$"))
        elif kind in ("sheet", "number") or match[0] in "+-*/^%()":
            pieces.append(match[0])
        else:
            return None
    return "".join(pieces)


def lines(calculator: Calculator, model: Model, constraint: Constraint) -> list[DialogLine] | None:
    """Lines that together mean the same, or None if it would take too many."""
    left, relation, right = constraint.left, constraint.relation, constraint.right
    at_home = is_on_sheet(calculator, left, model.sheet)
    areas = _terms(left.text)[::2]
    if right is None or len(right.slots) == 1:
        if at_home and (len(areas) == 1 or relation is not Relation.ALL_DIFFERENT):
            return [_line(area, relation, right.text if right else None) for area in areas]
    elif at_home and len(areas) == len(_terms(right.text)) == 1 and not right.typed:
        return [as_it_is(constraint)]
    if right is None or len(left.slots) > _MOST_PARTS:
        return None
    pairs = (
        (_element(calculator, left, i), _element(calculator, right, i))
        for i in range(len(left.slots))
    )
    if at_home:
        return [_line(cell, relation, limit) for cell, limit in pairs]
    # L <= R is x <= x+(R)-(L) for any cell x. To Solver a formula on the right is never a bound,
    # so x keeps its floor of 0.
    x = side_of(calculator, model.variables.slots[:1]).text
    return [_line(x, relation, f"{x}+({limit})-({value})") for value, limit in pairs]


def original_sides(lhs: str, rhs: str) -> tuple[str, str] | None:
    """L and R, from a line of the form x <= x+(R)-(L)."""
    terms = _terms(rhs)
    if terms[:2] + terms[3::2] != [lhs, "+", "-"]:
        return None
    left, right = terms[4], terms[2]
    return (left[1:-1], right[1:-1]) if _is_bracketed(left) and _is_bracketed(right) else None


def _is_bracketed(text: str) -> bool:
    """Whether its first bracket closes only at its end, unlike that of (A1)*(A2)."""
    steps = [(k == "function" or t == "(") - (t == ")") for (k, t), _ in scan(text, 1, 1)]
    return text.startswith("(") and bool(np.cumsum(steps)[:-1].all())
