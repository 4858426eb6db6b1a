"""One column of a table of data, and the numbers that its texts spell."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.functions.spelling import text_moment, text_number

Entry: TypeAlias = float | str  # an empty cell is ""

# These mean "missing" only among numbers: in a column of regions, NA is a region.
_MISSING = frozenset({"na", "n/a", "n.a.", "nan", "null", "none", "-", "–", "—", ".", "?"})
_AMOUNT = re.compile(r"(\(?[-+]?[$€£]?[-+]?)([\d.,]*\d[\d.,]*)((?:e[-+]?\d+)?%?\)?)[$€£]?", re.I)
_GROUP_GAP = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))|(?<=[$€£]) | (?=[$€£%])")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WITH_MARK = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_SAMPLE = 1000


@dataclass(frozen=True)
class Column:
    name: str
    numbers: Floats  # NaN where the value is a text or is missing
    texts: dict[int, str]  # by position
    number: int  # of the column in the file, from 1
    # The position of a value such as 1,234 whose decimal mark nothing in the file settles.
    ambiguous: int | None = None
    number_format: str | None = None  # a workbook's own, or one for dates

    @property
    def missing(self) -> Bools:
        missing = np.isnan(self.numbers)
        missing[list(self.texts)] = False
        return missing

    def first(self, count: int) -> "Column":
        texts = {position: text for position, text in self.texts.items() if position < count}
        ambiguous = self.ambiguous if (self.ambiguous or 0) < count else None
        return replace(self, numbers=self.numbers[:count], texts=texts, ambiguous=ambiguous)

    def values(self) -> list[float | bool | str | None]:
        """As cells would hold them. None is a missing value."""
        values = [None if number != number else number for number in self.numbers.tolist()]
        for position, text in self.texts.items():
            values[position] = {"TRUE": True, "FALSE": False}.get(text.upper(), text)
        return values


def _amount(text: str) -> re.Match[str] | None:
    return _AMOUNT.fullmatch(_GROUP_GAP.sub("", " ".join(text.replace("−", "-").split())))


def is_number(entry: Entry) -> bool:
    return not isinstance(entry, str) or _amount(entry) is not None


def decimal_marks(entries: Iterable[Entry]) -> set[str]:
    """The marks that some entry proves to be the decimal one."""
    proven = set()
    for entry in entries:
        if isinstance(entry, str) and (amount := _amount(entry)):
            marks = [mark for mark, form in _WITH_MARK.items() if form.fullmatch(amount[2])]
            if len(marks) == 1:
                proven.add(marks[0])
    return proven


def sample(entries: Sequence[Entry]) -> Sequence[Entry]:
    return entries[:: 1 + len(entries) // _SAMPLE]


def _number(text: str, mark: str) -> float | None:
    if _ISO_DATE.fullmatch(text):
        return text_moment(text.replace("T", " "), False)
    amount = _amount(text)
    if not amount or not _WITH_MARK[mark].fullmatch(amount[2]):
        return None
    digits = amount[2].replace("." if mark == "," else ",", "").replace(",", ".")
    return text_number(amount[1] + digits + amount[3])


def _plain_numbers(entries: Sequence[Entry], mark: str) -> Floats | None:
    """The quick way, for a column that holds only bare numbers and gaps."""
    if mark == ",":
        if any(isinstance(entry, str) and "." in entry for entry in entries):
            return None
        entries = [e.replace(",", ".") if isinstance(e, str) else e for e in entries]
    try:
        numbers = np.array([np.nan if entry == "" else entry for entry in entries], object)
        numbers = numbers.astype(np.float64)
    except ValueError:
        return None
    # Python reads "inf" and "2024_01" as numbers, which Excel does not.
    odd = np.isinf(numbers).any() or any("_" in str(entry) for entry in sample(entries))
    return None if odd else numbers


def _first_ambiguous(entries: Sequence[Entry]) -> int | None:
    for position, entry in enumerate(entries):
        amount = _amount(entry) if isinstance(entry, str) and not entry.isdigit() else None
        if amount and _EITHER_WAY.fullmatch(amount[2]):
            return position
    return None


def _date_format(texts: Sequence[str], numbers: Floats) -> str | None:
    if not texts or not all(map(_ISO_DATE.fullmatch, texts)):
        return None
    return "yyyy-mm-dd hh:mm" if (numbers % 1 > 0).any() else "yyyy-mm-dd"


def read_column(name: str, number: int, entries: Sequence[Entry], usual: set[str]) -> Column:
    """`usual` holds the file's decimal marks, for a column that does not show its own."""
    marks = decimal_marks(sample(entries)) or usual
    mark = "," if marks == {","} else "."
    ambiguous = None if len(marks) == 1 else _first_ambiguous(entries)
    if (numbers := _plain_numbers(entries, mark)) is not None:
        return Column(name, numbers, {}, number, ambiguous)
    spelled = {e: _number(e.strip(), mark) if isinstance(e, str) else e for e in set(entries)}
    numbers = np.array([spelled[entry] for entry in entries], np.float64)
    numbers[np.isinf(numbers)] = np.nan
    gaps = {"", "#n/a"} | (set() if np.isnan(numbers).all() else _MISSING)
    texts = {
        position: text
        for position in np.flatnonzero(np.isnan(numbers)).tolist()
        if (text := str(entries[position]).strip()).lower() not in gaps
    }
    read = [str(entry).strip() for entry, value in spelled.items() if value is not None]
    return Column(name, numbers, texts, number, ambiguous, _date_format(read, numbers))
