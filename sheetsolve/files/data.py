"""A table of data with named columns, from a CSV file or a sheet, as people really save them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from sheetsolve.cells.address import Address
from sheetsolve.cells.headings import plain_name
from sheetsolve.cells.values import BLANK, NUMBER, UNCOMPUTABLE
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data_columns import (
    Column,
    Entry,
    decimal_marks,
    is_number,
    read_column,
    sample,
)
from sheetsolve.files.data_totals import is_note, is_subtotal, totals_at_foot
from sheetsolve.files.document import Document
from sheetsolve.files.paths import PathLike, naming
from sheetsolve.files.text_files import read_text
from sheetsolve.limits import MOST_CELLS
from sheetsolve.results.diagnostics import listed

_WORKBOOK = re.compile(r"\.(xl\w+|ods)", re.IGNORECASE)
_TOP_ROWS = 200  # in which the header and the separator are looked for

_Row = Sequence[Entry]


class Columns(Protocol):
    """A mapping of names to columns, or a DataFrame."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


DataLike: TypeAlias = PathLike | Columns


@dataclass(frozen=True)
class Data:
    columns: tuple[Column, ...]
    rows: Sequence[int]  # where each row is in the file
    file: str | None
    sheet: str | None  # None unless it came from a workbook
    notices: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def has(self, name: str) -> bool:
        return plain_name(name) in map(plain_name, self.names)

    def column(self, name: str) -> Column:
        """By its name in any letter case and spacing. A column in doubt is refused."""
        found = [column for column in self.columns if column.name == name] or [
            column for column in self.columns if plain_name(column.name) == plain_name(name)
        ]
        if not found:
            names = ", ".join(f"{name[:40]!r}" for name in self.names[:30])
            raise SheetsolveError(
                f"there is no column named {name!r}. The columns are {names}.", file=self.file
            )
        if len(found) > 1:
            raise SheetsolveError(
                f"columns {found[0].number} and {found[1].number} are both named "
                f"{found[0].name!r}. Rename one.",
                file=self.file,
            )
        if (position := found[0].ambiguous) is not None:
            raise self.error(
                found[0],
                position,
                "has a number like 1,234 or 1.234, and nothing in the file tells a decimal mark "
                "from a thousands separator. Save the data as .xlsx, or separated by commas.",
            )
        return found[0]

    def place(self, column: Column, position: int) -> str:
        """Where a value is, for a message."""
        if self.sheet is None:
            return f"row {self.rows[position]} of column {column.name!r}"
        return str(Address(self.sheet, self.rows[position], column.number))

    def error(self, column: Column, position: int, complaint: str) -> SheetsolveError:
        place = self.place(column, position)
        return SheetsolveError(f"{place} {complaint}", self.sheet and place, self.file)

    def numbers(self, column: Column) -> np.ndarray:
        """Of a column that must hold no text. NaN is a missing value."""
        if column.texts:
            position, text = next(iter(column.texts.items()))
            raise self.error(
                column,
                position,
                f"holds the text {text[:40]!r}, where a number is needed. Correct it or empty it.",
            )
        return np.asarray(column.numbers)


@dataclass(frozen=True)
class _Grid:
    """The rows that are not empty."""

    rows: list[_Row]
    numbers: list[int]
    sheet: str | None = None
    usual_mark: str = ""  # the decimal mark, where the kind of file implies one
    notices: tuple[str, ...] = ()
    document: Document | None = None


def _filled(row: _Row) -> list[Entry]:
    return [entry for entry in row if not isinstance(entry, str) or entry.strip()]


def _separator(text: str) -> str:
    """The first that splits most rows alike. csv.Sniffer is misled by titles and decimal commas."""
    lines = [line for line in islice(io.StringIO(text, None), _TOP_ROWS) if line.strip()]
    counts = {}
    for separator in "\t;|,":
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator))
        counts[separator] = max((n for width, n in widths.items() if width > 1), default=0)
    most = max(counts.values())
    return next(s for s, count in counts.items() if count >= 0.7 * most) if most else ","


def _text_grid(path: Path, encoding: str | None) -> _Grid:
    text, notices = read_text(path, encoding)
    if stated := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        text = text[stated.end() :]
    try:
        separator = stated[1] if stated else _separator(text)
        lines = io.StringIO(text, newline="")
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise SheetsolveError(f"it cannot be read as CSV ({error}). Check its quotes.") from None
    numbers = [number for number, row in enumerate(rows, 1) if "".join(row).strip()]
    return _Grid(
        [rows[n - 1] for n in numbers],
        numbers,
        usual_mark="." if separator == "," else "",
        notices=notices,
    )


def _sheet_grid(document: Document, sheet: int) -> _Grid:
    store = document.calculator.store
    slots = np.flatnonzero(store.tags != BLANK)
    slots = slots[store.places(slots)[0] == sheet]
    _, rows, columns = store.places(slots)
    numbers, positions = np.unique(rows, return_inverse=True)
    width = int(columns.max(initial=0))
    if len(numbers) * width > MOST_CELLS:
        raise SheetsolveError(f"the data spans more than {MOST_CELLS:,} cells. Use less of it.")
    entries = store.numbers[slots].astype(object)
    for at in np.flatnonzero(store.tags[slots] != NUMBER).tolist():
        if store.tags[slots[at]] == UNCOMPUTABLE:
            entries[at] = "(a formula that cannot be computed)"
        else:
            value = store.value(slots[at])
            entries[at] = str(value).upper() if isinstance(value, bool) else str(value)
    grid = np.full((len(numbers), width), "", object)
    grid[positions, columns - 1] = entries
    return _Grid(grid.tolist(), numbers.tolist(), store.book.sheets[sheet].name, document=document)


def _has_any(row: _Row, names: Collection[str]) -> bool:
    return not set(map(plain_name, names)).isdisjoint(plain_name(_name(entry)) for entry in row)


def _workbook_grid(path: Path, sheet: str | None, known: Collection[str]) -> _Grid:
    """The sheet that was showing, unless only another has the columns that are wanted."""
    document = Document(path, sheet)
    document.calculator.calculate()
    sheets = range(len(document.calculator.book.sheets))

    def suits(grid: _Grid) -> bool:
        return len(grid.rows) > 1 and _has_any(grid.rows[_header(grid, known) or 0], known)

    usual = _sheet_grid(document, document.sheet)
    if sheet is not None or not known or suits(usual):
        return usual
    found = list(filter(suits, (_sheet_grid(document, i) for i in sheets)))
    if len(found) > 1:
        names = ", ".join(repr(grid.sheet) for grid in found)
        raise SheetsolveError(f"the data could be on {names}. Choose with --sheet.")
    return found[0] if found else usual


def _header(grid: _Grid, known: Collection[str]) -> int | None:
    """The row of names: under any titles, and about as wide as the data."""
    top = [_filled(row) for row in grid.rows[:_TOP_ROWS]]
    usual = sorted(map(len, top))[len(top) // 2]
    wide = [i for i, row in enumerate(top) if len(row) >= max(usual - 1, min(usual, 2))]
    for i in wide:
        if _has_any(top[i], known):
            return i
    worded = [i for i in wide if not any(map(is_number, top[i]))]
    for i in worded:
        # A line of titles has an empty row under it, or is narrower than the header.
        apart = i + 1 < len(top) and grid.numbers[i + 1] > grid.numbers[i] + 1
        if not (i + 1 in worded and (apart or len(top[i]) < min(usual, len(top[i + 1])))):
            if sum(j < i and j not in worded for j in wide) < 2:
                return i
            break
    return None if all(map(is_number, top[wide[0]])) else wide[0]


def _name(entry: Entry) -> str:
    return " ".join(entry.split()) if isinstance(entry, str) else f"{entry:.15g}"


def _body(grid: _Grid, top: int) -> tuple[list[int], list[int]]:
    """The rows of data, and those that are notes or subtotals."""
    header, rows = grid.rows[top], grid.rows
    # Files that were joined end to end repeat their header.
    kept = [i for i in range(top + 1, len(rows)) if rows[i] != header]
    aside = []
    while len(kept) > 1 and len(_filled(header)) > 1 and is_note(rows[kept[-1]], rows[kept[0]]):
        aside.append(kept.pop())
    subtotals = {i for i in kept if is_subtotal(rows[i])}
    for i in kept:
        if len(rows[i]) > len(header) and _filled(rows[i][len(header) :]):
            raise SheetsolveError(
                f"row {grid.numbers[i]} has more values than row {grid.numbers[top]} has names. "
                "Name every column, and put quotes around values that hold the separator."
            )
    return [i for i in kept if i not in subtotals], [*aside, *subtotals]


def _formatted(column: Column, grid: _Grid, kept: Sequence[int]) -> Column:
    """With the format of its first number. Dates from 1904 would be four years out elsewhere."""
    if not (grid.document and grid.sheet) or np.isnan(column.numbers).all():
        return column
    row = grid.numbers[kept[int(np.isnan(column.numbers).argmin())]]
    own = grid.document.formats.of(str(Address(grid.sheet, row, column.number)))
    if own is None or (own.is_moment and grid.document.calculator.book.date1904):
        return column
    return replace(column, number_format=own.code)


def _table(grid: _Grid, file: str, known: Collection[str]) -> Data:
    if len(grid.rows) < 2:
        raise SheetsolveError("it holds no table. Give a row of names with rows of data under it.")
    if (top := _header(grid, known)) is None:
        raise SheetsolveError("its columns have no names. Add a row of names above the data.")
    kept, aside = _body(grid, top)
    lanes = zip_longest(grid.rows[top], *(grid.rows[i] for i in kept), fillvalue="")
    named = [(_name(lane[0]), n, lane[1:]) for n, lane in enumerate(lanes, 1) if _name(lane[0])]
    marks = set(grid.usual_mark).union(*(decimal_marks(sample(entries)) for *_, entries in named))
    columns = [read_column(*lane, marks) for lane in named]
    count = len(kept) - totals_at_foot(columns)
    left_out = [str(grid.numbers[i]) for i in sorted(aside + kept[count:])]
    notices = grid.notices
    if left_out:
        noun = "rows" if len(left_out) > 1 else "row"
        notices += (f"Left out as a total or a note: {noun} {listed(left_out)}.",)
    return Data(
        tuple(_formatted(column.first(count), grid, kept) for column in columns),
        [grid.numbers[i] for i in kept[:count]],
        file,
        grid.sheet,
        notices,
    )


def _entry(item: object) -> Entry:
    if isinstance(item, Real) and not isinstance(item, bool):
        return "" if item != item else float(item)
    return "" if item is None or str(item) in ("<NA>", "NaT") else str(item)


def _given(source: Columns) -> Data:
    lanes = [(str(name), list(np.ravel(np.array(lane, object)))) for name, lane in source.items()]
    if len(lengths := {len(lane) for _, lane in lanes}) != 1:
        raise SheetsolveError("the columns are not all of one length. Give each the same rows.")
    columns = (
        read_column(name, number, list(map(_entry, lane)), {"."})
        for number, (name, lane) in enumerate(lanes, 1)
    )
    return Data(tuple(columns), range(1, lengths.pop() + 1), None, None)


def read_data(
    source: DataLike,
    sheet: str | None = None,
    known: Collection[str] = (),
    encoding: str | None = None,
) -> Data:
    """Any of the `known` names of columns settles where the header is."""
    if not isinstance(source, str | os.PathLike):
        return _given(source)
    path = Path(source)
    with naming(path):
        if _WORKBOOK.fullmatch(path.suffix):
            return _table(_workbook_grid(path, sheet, known), str(path), known)
        if sheet is not None:
            raise SheetsolveError("a text file has no sheets. Leave out the sheet's name.")
        return _table(_text_grid(path, encoding), str(path), known)
