"""A fit in the sheet's own words: its response, its terms and its linear equation."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import column_letters
from sheetsolve.cells.headings import without_unit
from sheetsolve.fitting.columns import FitCells, rows_back
from sheetsolve.fitting.statistics import INTERCEPT, Term
from sheetsolve.model.labels import Labels

UNNAMED = "Observed"
_VAGUE = re.compile(r"(?i)(obs|observed|observations?|actuals?|measured|data|values?)\W*")
_MOMENT = re.compile(r"(?i)\b(date|day|week|month|quarter|year|period)s?\b")
_SETS = {"batch", "data", "group", "rep", "replicate", "run", "sample", "series", "set", "trial"}
_MOST_IN_EQUATION = 30
_FEWEST_DIGITS, ALL_DIGITS = 5, 15  # of a number in an equation
_OPERATOR = re.compile(r"[-−+*/^×=<>]")


def figure(value: float, digits: int = 4) -> str:
    """For a sentence. Fewer than four digits make a rough figure, which ends in zeros if large."""
    rounded = float(f"{value:.{digits}g}")
    if 10**digits <= abs(rounded) < 1e13:
        return f"{rounded if digits < 4 else value:,.0f}"
    return f"{value + 0.0:,.{digits}g}".replace("e", "E")


def plain_figure(value: float, digits: int = ALL_DIGITS) -> str:
    """For what may be a year, which takes no comma."""
    text = figure(value, digits)
    return text.replace(",", "") if abs(value) < 10_000 else text


def rounded(value: float, room: float) -> float:
    """For an equation: as short as it can be and stay within `room` of the value."""
    fewest = max(_FEWEST_DIGITS, len(f"{abs(value):.0f}") * (abs(value) < 1e13))
    tried = (float(f"{value:.{digits}g}") for digits in range(fewest, ALL_DIGITS))
    return next((short for short in tried if abs(short - value) <= room), value)


def has_operator(name: str) -> bool:
    """Outside brackets."""
    return bool(_OPERATOR.search(re.sub(r"\(.*?\)|\[.*?\]", "", name)))


class Names:
    """Leaves the unit off a name, unless that is what tells it from another one met so far."""

    def __init__(self, names: Iterable[str]) -> None:
        self._met: dict[str, set[str]] = {}
        for name in names:
            self.short(name)

    def short(self, name: str) -> str:
        bare = without_unit(name)
        if not name.startswith(bare + " "):  # as in LN(Price)
            bare = name
        self._met.setdefault(bare, set()).add(name)
        return name if len(self._met[bare]) > 1 else bare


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


def left_side(response: str) -> str:
    return "Estimate" if _VAGUE.fullmatch(response) else response


def line_name(cells: FitCells, slots: Ints) -> str:
    _, row, column = cells.store.address(slots.max())
    return f"column {column_letters(column)}" if cells.down else f"row {row}"


def column_name(cells: FitCells, labels: Labels, slots: Ints) -> str:
    """With no heading, the only input is x, unless the workbook uses that word for something."""
    if heading := labels.heading(slots):
        return heading
    is_only = len(cells.inputs) == 1 and slots.max() in cells.inputs[0]
    return "x" if is_only and "x" not in cells.store.book.texts.strings else line_name(cells, slots)


def lagged(cells: FitCells, name: str, back: int) -> str:
    if abs(back) < 2:
        return {1: "previous ", 0: "", -1: "next "}[back] + name
    return (
        f"{name} {abs(back)} {'rows' if cells.down else 'columns'} {'back' if back > 0 else 'on'}"
    )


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
                name, back = column_name(cells, labels, slots), rows_back(cells, slots)
                terms.append(_column_term(lagged(cells, name, back), values))
                break
        else:
            return None
    return (terms, signs) if len({term.name for term in terms}) == len(terms) else None


def _factor(name: str) -> str:
    base = re.sub(r"\^-?[\d.]+$", "", name)
    return f"({base}){name[len(base) :]}" if has_operator(base) else name


def linear_equation(response: str, terms: Sequence[Term], x: Sequence[float], offset: bool) -> str:
    pieces = []
    for term, value in zip(terms[:_MOST_IN_EQUATION], x):
        pieces.append(f"{'−' if value < 0 else '+'} {plain_figure(abs(value))}")
        if term.name != INTERCEPT:
            pieces += [f"× {_factor(one)}" for one in (term.spelled or term.name).split(" × ")]
    if len(terms) > _MOST_IN_EQUATION:
        pieces.append("+ …")
    if offset:
        pieces.append("+ a fixed part")
    text = " ".join(pieces)
    sign = "−" if text.startswith("−") else ""
    return f"{left_side(response)} = {sign}{text[2:]}"
