"""A fit in the sheet's own words: its terms, its equation and what each coefficient means."""

from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.store import key
from sheetsolve.fitting.columns import FitCells
from sheetsolve.fitting.statistics import INTERCEPT, Term
from sheetsolve.formula.tokens import Rectangle, scan
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels

_MOST_IN_EQUATION = 30


def figure(value: float) -> str:
    """Five significant digits, for a sentence."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:,.5g}"


def _column_term(name: str, values: Floats) -> Term:
    is_flag = ((values == 0) | (values == 1)).all()
    return Term(
        name, f"where {name} is 1 rather than 0" if is_flag else f"for each 1 more of {name}"
    )


def matched_terms(
    compiled: Compiled, cells: FitCells, labels: Labels, slopes: Floats
) -> list[Term] | None:
    """Of a linear fit in which each coefficient is the intercept or multiplies one column."""
    numbers, terms = compiled.calculator.store.numbers, []
    columns = [(slots, numbers[slots]) for slots in cells.predictors]
    totals = np.array([np.abs(values).sum() for _, values in columns])
    for slope in slopes.T:
        if np.allclose(slope, 1.0, rtol=1e-12, atol=0):
            terms.append(Term(INTERCEPT))
            continue
        alike = np.flatnonzero(np.isclose(totals, np.abs(slope).sum(), rtol=1e-9, atol=0))
        for slots, values in map(columns.__getitem__, alike):
            if np.allclose(values, slope, rtol=1e-12, atol=0):
                place = str(compiled.calculator.store.address(slots[0]))
                terms.append(_column_term(labels.heading(slots) or f"data from {place}", values))
                break
        else:
            return None
    return terms if len({term.name for term in terms}) == len(terms) else None


def linear_equation(response: str, terms: Sequence[Term], x: Floats, offset: bool) -> str:
    pieces = []
    for term, value in zip(terms[:_MOST_IN_EQUATION], x.tolist()):
        pieces.append(f"{'−' if value < 0 else '+'} {figure(abs(value))}")
        if term.name != INTERCEPT:
            pieces.append(f"× {term.spelled or term.name}")
    if len(terms) > _MOST_IN_EQUATION:
        pieces.append("+ …")
    if offset:
        pieces.append("+ a fixed part")
    text = " ".join(pieces)
    sign = "−" if text.startswith("−") else ""
    return f"{response} = {sign}{text[2:]}"


def formula_equation(compiled: Compiled, fitted: Ints, labels: Labels, response: str) -> str | None:
    """The last fitted cell's formula, with headings for its data and values for fixed cells."""
    store, slot = compiled.calculator.store, int(fitted[-1])
    formula = compiled.calculator.formulas.formula(slot) or ""
    sheet, row, column = map(int, store.places(slot))
    down = store.places(fitted[0])[1] != row
    pieces = []
    for (kind, token), match in scan(formula[1:], row, column):
        if kind in ("sheet", "table", "stray") or (kind == "rectangle" and ":" in match[0]):
            return None
        if not isinstance(token, Rectangle):
            spaced = {"*": " × ", "+": " + ", "/": " / "}
            pieces.append(spaced.get(match[0], match[0].strip()))
            continue
        top, left, *_ = Area.parse(match[0])
        cell = store.index.find(np.array([key(sheet, top, left)]))
        if (token.top if down else token.left).fixed:
            value = float(store.numbers[cell[0]])
            pieces.append(f"({figure(value)})" if value < 0 else figure(value))
            continue
        first_row, first_column = store.places(fitted[0])[1:]
        first = key(sheet, first_row, left) if down else key(sheet, top, first_column)
        ends = np.append(store.index.find(np.array([first])), cell)
        in_line = top == row if down else left == column
        if not (in_line and ends.all() and (name := labels.heading(ends))):
            return None
        pieces.append(name)
    return f"{response} = {''.join(pieces)}" if pieces else None


def meaning(response: str, term: Term, value: float, others: bool) -> str:
    if term.change is None:
        return f"The predicted {response} is {figure(value)} where every other term is 0."
    direction = "lower" if value < 0 else "higher"
    return (
        f"The predicted {response} is {figure(abs(value * term.scale))} {direction} {term.change}"
        f"{', with the other terms unchanged' * others}."
    )


def sensitivity(response: str, name: str, value: float, slopes: Floats) -> str:
    """For a coefficient that does not simply multiply a column."""
    step = abs(value) / 100 or 0.01
    low, high = figure(step * slopes.min()), figure(step * slopes.max())
    change = low if low == high else f"between {low} and {high}"
    amount = "1%" if value else "0.01"
    return f"Raising {name} by {amount} changes the predicted {response} by {change}."
