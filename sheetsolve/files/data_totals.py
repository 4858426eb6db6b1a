"""Rows among data that are not data: totals, averages and notes."""

import re
from collections.abc import Sequence

import numpy as np

from sheetsolve.files.data_columns import Column, Entry, is_number

_SUBTOTAL = re.compile(r"\s*(grand|sub)[ -]?total\b", re.IGNORECASE)
_TOTAL = re.compile(r"(totals?|sum)\s*:?", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|mean)\s*:?", re.IGNORECASE)
_FEWEST_SUMMED = 5  # with fewer rows, one may equal the sum of the rest by chance
_MOST_TOTALS = 3


def is_subtotal(row: Sequence[Entry]) -> bool:
    return isinstance(row[0], str) and _SUBTOTAL.match(row[0]) is not None


def is_note(row: Sequence[Entry], first: Sequence[Entry]) -> bool:
    """A lone text under a column whose first value is a number, or beside the table."""
    filled = [at for at, entry in enumerate(row) if str(entry).strip()]
    if len(filled) != 1 or is_number(row[at := filled[0]]):
        return False
    return at >= len(first) or is_number(first[at])


def _is_total(columns: Sequence[Column], row: int, count: int) -> bool:
    """Of the first `count` rows. "Average" may be a category, so the numbers must bear it out."""
    labels = [(column, column.texts[row]) for column in columns if row in column.texts]
    words = [text for column, text in labels if list(column.texts.values()).count(text) == 1]
    if any(map(_TOTAL.fullmatch, words)):
        return True
    lanes = [c.numbers for c in columns if np.nan_to_num(c.numbers[row]) != 0]
    if count < _FEWEST_SUMMED or not lanes or np.isnan(lanes)[:, :count].all(axis=1).any():
        return False
    above, own = np.array(lanes)[:, :count], np.array(lanes)[:, row]
    if any(map(_AVERAGE.fullmatch, words)):
        return np.allclose(np.nanmean(above, axis=1), own, rtol=1e-2, atol=0)
    return len(lanes) > 1 and np.allclose(np.nansum(above, axis=1), own, rtol=1e-4, atol=0)


def totals_at_foot(columns: Sequence[Column]) -> int:
    length = len(columns[0].numbers)
    for totals in range(min(_MOST_TOTALS, length - 1), 0, -1):
        if all(_is_total(columns, row, length - totals) for row in range(length - totals, length)):
            return totals
    return 0
