"""The terms as the user wrote them, and the columns and rows of data that they need."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data import Data
from sheetsolve.files.data_columns import Column
from sheetsolve.functions.spelling import number_text
from sheetsolve.results.diagnostics import listed
from sheetsolve.results.parts import counted, printable

MOST_CATEGORIES = 100

_POWER = re.compile(r"(.+?)\s*\^\s*(-?\d{1,2}(?:\.\d+)?)")
_CALL = re.compile(r"(log|ln|log10|sqrt)\s*\((.+)\)", re.IGNORECASE)

Level = str | float


@dataclass(frozen=True)
class Factor:
    column: str
    function: str = ""
    power: float = 1.0

    @property
    def spelled(self) -> str:
        name = f"{self.function}({self.column})" if self.function else self.column
        return name if self.power == 1 else f"{name}^{number_text(self.power)}"


def factor(data: Data, text: str) -> Factor:
    """As Age, log(Age) or Age^2. A column's own name always wins."""
    text, function, power = text.strip(), "", 1.0
    if not data.has(text) and (match := _POWER.fullmatch(text)):
        text, power = match[1], float(match[2])
    if not data.has(text) and (match := _CALL.fullmatch(text)):
        function, text = match[1].lower(), match[2]
    return Factor(data.column(text).name, function, power)


def products(data: Data, texts: Iterable[str]) -> list[list[Factor]]:
    """Each text is a term, as Age*Region, or several with commas between them."""

    def pieces(text: str, between: str) -> list[str]:
        if data.has(text):
            return [text]
        return re.split(between + r"(?![^()]*\))", text.replace("**", "^"))

    terms = (term for text in texts for term in pieces(text, ","))
    return [[factor(data, piece) for piece in pieces(term, "[*×]")] for term in terms]


def spelled(level: Level) -> str:
    return level if isinstance(level, str) else number_text(level)


def _plain(level: Level) -> str:
    """Excel's = holds North and north equal, and a stray space or full stop is never meant."""
    text = unicodedata.normalize("NFKC", printable(spelled(level)))
    return " ".join(text.split()).casefold().removesuffix(".")


def _levels_at(column: Column, rows: Ints) -> list[Level]:
    numbers = column.numbers[rows].tolist()
    return [column.texts.get(row, number) for row, number in zip(rows.tolist(), numbers)]


def is_category(data: Data, column: Column) -> bool:
    """A column of texts is one. A mixture is more likely a mistake, and is refused."""
    numbers = np.flatnonzero(~np.isnan(column.numbers))
    if column.texts and numbers.size:
        position, text = next(iter(column.texts.items()))
        found = f"the text {text[:40]!r} in a column of numbers"
        if len(column.texts) > numbers.size:
            position, found = int(numbers[0]), f"a number among texts like {text[:40]!r}"
        advice = f'Correct it or empty it, or for categories use --category "{column.name}".'
        raise data.error(column, position, f"holds {found}. {advice}")
    return bool(column.texts)


def levels(data: Data, column: Column, rows: Ints) -> list[Level]:
    """A column's categories in order, each as it was first spelled."""
    found: dict[str, Level] = {}
    for level in dict.fromkeys(_levels_at(column, rows)):
        found.setdefault(
            _plain(level), " ".join(level.split()) if isinstance(level, str) else level
        )
    if len(found) > MOST_CATEGORIES or len(found) == len(rows):
        raise data.error(
            column,
            int(rows[0]),
            f"holds {spelled(next(iter(found.values())))[:40]!r}, one of {len(found):,} different "
            "categories, which is too many. Group them, or write them as plain numbers or as "
            "dates like 2024-12-31.",
        )
    return sorted(
        found.values(), key=lambda one: (1, _plain(one)) if isinstance(one, str) else (0, one)
    )


def entries(data: Data, name: str, rows: Ints, known: Sequence[Level] | None) -> list[Level]:
    """What a column's cells will hold: numbers, or else some known categories."""
    column = data.column(name)
    if known is None:
        return list(data.numbers(column)[rows].tolist())
    usual, found = {_plain(level): level for level in known}, _levels_at(column, rows)
    meant = {level: usual.get(_plain(level)) for level in dict.fromkeys(found)}
    for level in (level for level, match in meant.items() if match is None):
        raise data.error(
            column,
            int(rows[found.index(level)]),
            f"holds {spelled(level)[:40]!r}, a category that the data do not have. Use one of "
            f"{listed([spelled(one) for one in known])}.",
        )
    return [level for level in map(meant.get, found) if level is not None]


def category_notice(name: str, found: Sequence[Level]) -> str:
    """The rarest come first, since a misspelling is one of those."""
    counts = reversed(Counter(found).most_common())
    each = listed([f"{spelled(level)} ({counted(count, 'row')})" for level, count in counts])
    return f"{name} is taken as categories: {each}."


def complete_rows(data: Data, names: Collection[str]) -> tuple[Ints, list[str]]:
    """The positions of the rows that have all of some columns, and a notice of the others."""
    gaps = {name: data.column(name).missing for name in names}
    missing = np.any(list(gaps.values()), axis=0)
    columns = listed([name for name, gap in gaps.items() if gap.any()])
    if missing.all():
        raise SheetsolveError(
            f"no row has a value for each of {columns or listed(list(names))}. Fill them in.",
            file=data.file,
        )
    rows = [str(data.rows[position]) for position in np.flatnonzero(missing)[:7].tolist()]
    notice = (
        f"Left out {counted(int(missing.sum()), 'row')} of {len(data):,} for a missing value in "
        f"{columns}: {'rows' if len(rows) > 1 else 'row'} {listed(rows)}."
    )
    return np.flatnonzero(~missing), [notice] if rows else []
