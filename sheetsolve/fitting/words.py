"""A fit in the sheet's own words: its response, its terms and its linear equation."""

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import column_letters
from sheetsolve.fitting.columns import FitCells
from sheetsolve.fitting.statistics import INTERCEPT, Term
from sheetsolve.model.labels import Labels

IN_EQUATION = 5  # significant digits: one more than is shown elsewhere, to calculate with
UNNAMED = "Observed"
_VAGUE = re.compile(r"(?i)(obs|observed|observations?|actuals?|measured|data|values?)\W*")
_MOMENT = re.compile(r"(?i)\b(date|day|week|month|quarter|year|period)s?\b")
_SETS = {"batch", "data", "group", "rep", "replicate", "run", "sample", "series", "set", "trial"}
_MOST_IN_EQUATION = 30


def figure(value: float, digits: int = 4) -> str:
    """For a sentence. Fewer than four digits make a rough figure, which ends in zeros if large."""
    rounded = float(f"{value:.{digits}g}")
    if 10**digits <= abs(rounded) < 1e13:
        return f"{rounded if digits < 4 else value:,.0f}"
    return f"{value + 0.0:,.{digits}g}".replace("e", "E")


def _shared_words(headings: Sequence[str]) -> str:
    """What v0 and v10 have in common, or "Rate A" and "Rate B"."""
    start = "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, zip(*headings)))
    if any(start[-1:].isalpha() and heading[len(start) :][:1].isalpha() for heading in headings):
        start = start.rpartition(" ")[0]
    shared = re.sub(r"(?i)(\W+(at|for|with|in))?[\W\d_]*$", "", start)
    return "" if shared.lower() in _SETS else shared


def response(cells: FitCells, labels: Labels) -> str:
    """What was observed, by its heading."""
    if (observed := cells.observed) is None:
        return UNNAMED
    headings = list(dict.fromkeys(labels.heading(observed[one.rows]) for one in cells.sets))
    name = (_shared_words(headings) if headings[1:] else headings[0]) or UNNAMED
    return f"{cells.transform}({name})" if cells.transform else name


def subject(response: str) -> str:
    """As a sentence speaks of it. A heading such as "Actual" does not say what it is."""
    return "the estimate" if _VAGUE.fullmatch(response) else response


def without_unit(name: str) -> str:
    return re.sub(r"(?<=\S) [(\[].*", "", name)


def left_side(response: str) -> str:
    return "Estimate" if _VAGUE.fullmatch(response) else response


def column_name(cells: FitCells, labels: Labels, slots: Ints) -> str:
    if heading := labels.heading(slots):
        return heading
    if len(cells.inputs) < 2:
        return "x"
    _, row, column = cells.store.address(slots.max())
    return f"column {column_letters(column)}" if cells.down else f"row {row}"


def are_dates(name: str, values: Floats) -> bool:
    """A month or a year of 45,000 can only be a date's serial number, which counts days."""
    return bool(_MOMENT.search(name) and values.min() > 20_000 and values.max() < 80_000)


def _column_term(name: str, values: Floats) -> Term:
    if are_dates(name, values):
        return Term(name, "for each day later")
    is_flag = ((values == 0) | (values == 1)).all()
    return Term(
        name, f"where {name} is 1 rather than 0" if is_flag else f"for each 1 more of {name}"
    )


def matched_terms(
    cells: FitCells, labels: Labels, slopes: Floats
) -> tuple[list[Term], Floats] | None:
    """Of a linear fit in which each coefficient is the intercept or multiplies one column.

    With the sign of each, which is -1 where the sheet subtracts the term.
    """
    columns = [(slots, cells.store.numbers[slots]) for slots in cells.predictors]
    totals = np.array([np.abs(values).sum() for _, values in columns])
    terms, signs = [], np.ones(slopes.shape[1])
    for i, slope in enumerate(slopes.T):
        if np.allclose(slope, 1.0, rtol=1e-12, atol=0):
            terms.append(Term(INTERCEPT))
            continue
        alike = np.flatnonzero(np.isclose(totals, np.abs(slope).sum(), rtol=1e-9, atol=0))
        for slots, values in map(columns.__getitem__, alike):
            signs[i] = np.sign(values @ slope)
            if np.allclose(values, signs[i] * slope, rtol=1e-12, atol=0):
                terms.append(_column_term(column_name(cells, labels, slots), values))
                break
        else:
            return None
    return (terms, signs) if len({term.name for term in terms}) == len(terms) else None


def linear_equation(response: str, terms: Sequence[Term], x: Floats, offset: bool) -> str:
    pieces = []
    for term, value in zip(terms[:_MOST_IN_EQUATION], x.tolist()):
        pieces.append(f"{'−' if value < 0 else '+'} {figure(abs(value), IN_EQUATION)}")
        if term.name != INTERCEPT:
            pieces.append(f"× {term.spelled or term.name}")
    if len(terms) > _MOST_IN_EQUATION:
        pieces.append("+ …")
    if offset:
        pieces.append("+ a fixed part")
    text = " ".join(pieces)
    sign = "−" if text.startswith("−") else ""
    return f"{left_side(response)} = {sign}{text[2:]}"
