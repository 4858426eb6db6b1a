"""A result's records as a file of their own: xlsx, CSV or JSON."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import FreeName, PathLike, Target
from sheetsolve.files.writing import is_same_file, most_private, write
from sheetsolve.results.base import Result
from sheetsolve.results.parts import printable

_MOST_COLUMNS = 16_384
_UNENCODABLE = re.compile(r"[\ud800-\udfff\ufffe\uffff]")
_Rows = list[list[Any]]


def table_path(
    table: PathLike | None, workbooks: Iterable[PathLike | Target | None]
) -> Path | None:
    """Checked before the work begins. It may be none of the files read or written."""
    if table is None:
        return None
    path = Path(table)
    if path.suffix.lower() not in (".xlsx", ".csv", ".json") or os.path.isdir(path):
        raise SheetsolveError("--table must name a file that ends in .xlsx, .csv or .json.")
    for book in workbooks:
        if isinstance(book, FreeName):
            book = next(name for name in book.candidates() if not os.path.lexists(name))
        if isinstance(book, str | os.PathLike) and is_same_file(path, Path(book)):
            raise SheetsolveError(
                f"--table would replace {path}, which this command reads or writes. Put the table "
                "in another folder."
            )
    return path


def _clean(item: Any) -> Any:
    """A label or a file's name must not steer a terminal, nor break a sheet's XML."""
    return _UNENCODABLE.sub("\ufffd", printable(item)) if isinstance(item, str) else item


def _inert(item: Any) -> Any:
    """A spreadsheet takes a CSV field that starts with one of these for a formula."""
    risky = isinstance(item, str) and item.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + item if risky else item


def _csv(rows: _Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark


def _xlsx(rows: _Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    if len(rows[0]) > _MOST_COLUMNS:
        raise SheetsolveError("the table has more columns than a sheet. Write it as .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*rows[:200]), 1):
        longest = max(len(item) for item in column if isinstance(item, str))
        sheet.column_dimensions[get_column_letter(number)].width = min(max(longest + 3, 13), 60)

    def cell(item: Any, heading: bool) -> Any:
        if not isinstance(item, str):
            return item
        text = WriteOnlyCell(sheet, item)
        text.data_type = "s"  # whatever it starts with
        if heading:
            text.font = Font(name="Calibri", bold=True)
        return text

    for row in rows:
        sheet.append([cell(item, row is rows[0]) for item in row])
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def write_table(path: Path | None, result: Result, *sources: Path | None) -> None:
    """The table is no more widely readable than the most private of its sources."""
    if path is None:
        return
    # An output's default name is settled only as it is written, so look once more.
    table_path(path, [getattr(one, "output", None) for one in getattr(result, "files", [result])])
    records, kind = result.to_records(), path.suffix.lower()
    if kind == ".json":
        cleaned = [{_clean(name): _clean(item) for name, item in one.items()} for one in records]
        content = json.dumps(cleaned, indent=1).encode()
    else:
        names = list(dict.fromkeys(name for record in records for name in record))
        rows: _Rows = [names, *([record.get(name) for name in names] for record in records)]
        content = (_csv if kind == ".csv" else _xlsx)([list(map(_clean, row)) for row in rows])
    write(path, content, most_private(sources))
