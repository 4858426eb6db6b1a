"""Laying a report's parts out on a sheet, from the top down."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from sheetsolve.cells.address import Area
from sheetsolve.results.parts import Facts, Item, Note, Part, Table
from sheetsolve.xlsx.new_sheet import NewSheet
from sheetsolve.xlsx.styles import Style

NAVY, BLUE, ORANGE, GREY, GREEN = "1F3864", "2F6DB5", "D9730D", "595959", "1E7B34"
TITLE = Style(size=16, bold=True, colour=NAVY)
HEADING = Style(size=12, bold=True, colour=NAVY)
QUIET = Style(colour=GREY)
_HEADER = Style(bold=True, colour="FFFFFF", fill=NAVY)
_BODY = Style(rule="E3E6EA")
_NUMBER_WIDTH = 15
_WIDEST = 44
# Excel's reports have this in place of infinity.
_ENDLESS = 1e30


def _formats(numbers: Sequence[float]) -> list[str]:
    """One number of decimals for a column, but scientific where that would hide a figure."""
    usual = [abs(n) for n in numbers if math.isfinite(n) and abs(n) < 1e11]
    digits = math.floor(math.log10(max(usual))) + 1 if any(usual) else 1
    most = min(max(7 - digits, 2), 7)
    shown = [n for n in usual if n >= 10 ** (2 - most) or n == 0]
    decimals = next(
        (d for d in range(most) if all(abs(n - round(n, d)) < 1e-9 * n + 1e-300 for n in shown)),
        most,
    )
    fixed = "#,##0." + "0" * decimals if decimals else "#,##0"
    return [
        "0E+00"
        if math.isinf(n)
        else fixed
        if n == 0 or 10 ** (2 - most) <= abs(n) < 1e11
        else "0.000E+00"
        for n in numbers
    ]


class Page:
    """Tables start in column B, as in Solver's reports."""

    def __init__(
        self, name: str, always_numbered: bool = False, heading_column: int = 2, left: int = 2
    ) -> None:
        self.sheet = NewSheet(name, always_numbered, widths={1: 2.5})
        self.row = 1
        self._heading_column, self._left = heading_column, left
        self._paragraphs: list[tuple[int, int, str]] = []

    def put(self, column: int, content: Item, style: Style) -> None:
        if isinstance(content, float) and math.isinf(content):
            content = math.copysign(_ENDLESS, content)
        self.sheet.cells[self.row, column] = content, style

    def restyle(self, row: int, column: int, **changes: Any) -> None:
        content, style = self.sheet.cells[row, column]
        self.sheet.cells[row, column] = content, replace(style, **changes)

    def new_page(self) -> None:
        self.sheet.page_breaks.append(self.row - 1)

    def line(self, text: str, style: Style, column: int | None = None) -> None:
        self.put(column or self._heading_column, text, style)
        if style.size > 11:
            self.sheet.heights[self.row] = 1.5 * style.size
        self.row += 1

    def paragraph(self, text: str, style: Style, column: int | None = None) -> None:
        """Text that wraps across the width of the page."""
        column = column or self._left
        self._paragraphs.append((self.row, column, text))
        self.put(column, text, replace(style, wrap=True))
        self.row += 1

    def _widen(self, column: int, width: float) -> None:
        self.sheet.widths[column] = max(self.sheet.widths.get(column, 0), min(width, _WIDEST))

    def _column(
        self, column: int, lines: Sequence[str], items: Sequence[Item], alike: bool
    ) -> None:
        numbers = [float(item) for item in items if isinstance(item, int | float)]
        # Text would touch the figures of the column before it.
        align, indent = ("right", 0) if numbers else ("left", int(column > self._left))
        for text in lines:
            self.put(column, text or None, replace(_HEADER, align=align, indent=indent))
            self.row += 1
        codes = _formats(numbers) if alike else [_formats([number])[0] for number in numbers]
        plain = replace(_BODY, align=align, indent=indent)
        styles = map({c: replace(plain, number_format=c) for c in set(codes)}.__getitem__, codes)
        for item in items:
            self.put(column, item, next(styles) if isinstance(item, int | float) else plain)
            self.row += 1
        texts = [*lines, *(item for item in items if isinstance(item, str))]
        wide = _NUMBER_WIDTH + 4 * (max(map(abs, numbers)) > 1e8) if numbers else 9
        self._widen(column, max(wide, *(len(text) + 3 for text in texts)))

    def table(
        self,
        table: Table,
        columns: Sequence[int] | None = None,
        prose: bool = False,
        alike: bool = True,
    ) -> None:
        """Leaves a blank row after it.

        With `prose`, the last column holds sentences, which wrap across the rest of the page.
        With `alike`, the numbers of a column share their decimals.
        """
        if table.title:
            self.line(table.title, HEADING)
        top, depth = self.row, 1 + any("\n" in header for header in table.headers)
        columns = columns or range(self._left, self._left + len(table.headers))
        for i, (column, header) in enumerate(zip(columns, table.headers)):
            self.row = top
            items = [row[i] for row in table.rows]
            if prose and column == columns[-1]:
                self.paragraph(header, replace(_HEADER, align="left", indent=1), column)
                for item in items:
                    self.paragraph(str(item), replace(_BODY, align="left", indent=1), column)
            else:
                self._column(column, ["", *header.split("\n")][-depth:], items, alike)
        if table.left_out:
            self.line(f"… and {table.left_out:,} more", QUIET, self._left)
        self.row += 1

    def facts(self, facts: Facts) -> None:
        if facts.title:
            self.line(facts.title, HEADING)
        for name, item in facts.rows:
            self.put(self._left, name, QUIET)
            self._widen(self._left, len(name) + 3)
            if isinstance(item, str):
                self.paragraph(item, Style(), self._left + 1)
            else:
                self.put(
                    self._left + 1,
                    item,
                    Style(align="left", number_format=_formats([item or 0])[0]),
                )
                self._widen(self._left + 1, _NUMBER_WIDTH)
                self.row += 1
        self.row += 1

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if isinstance(part, Note):
                self.paragraph(part.text, QUIET)
                self.row += 1
            elif isinstance(part, Table):
                self.table(part)
            elif isinstance(part, Facts):
                self.facts(part)

    @property
    def last_column(self) -> int:
        return max(7, *self.sheet.widths)

    @property
    def middle_column(self) -> int:
        """The last of the page's left half."""
        columns = range(self._left, self.last_column + 1)
        edges = list(accumulate(self.sheet.widths.get(c, _NUMBER_WIDTH) for c in columns))
        return min(zip(edges, columns), key=lambda edge: abs(2 * edge[0] - edges[-1]))[1]

    def finished(self) -> NewSheet:
        sheet, last = self.sheet, self.last_column
        for column in range(2, last + 1):
            sheet.widths.setdefault(column, _NUMBER_WIDTH)
        for row, column, text in self._paragraphs:
            # A merged cell does not grow to fit its text, so its height is worked out here.
            width = sum(sheet.widths[c] for c in range(column, last + 1))
            if column < last:
                sheet.merged.append(Area(row, column, row, last))
            style = sheet.cells[row, column][1]
            if style.rule:  # Excel draws a border only under the cells that have it
                sheet.cells |= {(row, c): (None, style) for c in range(column + 1, last + 1)}
            sheet.heights[row] = min(15 * math.ceil(len(text) / width + 1e-9), 400)
        return sheet
