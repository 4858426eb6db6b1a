"""Laying a report's parts out on a sheet, from the top down."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from sheetsolve.cells.address import Area
from sheetsolve.results.figures import LEAST_CHANCE, Chance, notation
from sheetsolve.results.parts import Facts, Item, Note, Part, Table
from sheetsolve.xlsx.new_sheet import NewSheet
from sheetsolve.xlsx.printing import ROW_HEIGHT, Printing
from sheetsolve.xlsx.styles import Style

NAVY, BLUE, ORANGE, GREY, GREEN = "1F3864", "2F6DB5", "D9730D", "595959", "1E7B34"
COLOURS = (BLUE, ORANGE, GREEN, "8E44AD", "C0392B", "17A2B8", NAVY, GREY)
TITLE = Style(size=16, bold=True, colour=NAVY)
HEADING = Style(size=12, bold=True, colour=NAVY)
QUIET = Style(colour=GREY)
_HEADER = Style(bold=True, colour="FFFFFF", fill=NAVY)
_SMALL = Style(size=9, colour=GREY, align="right")
_BODY = Style(rule="E3E6EA")
_CHART_ROWS = 18
_NUMBER_WIDTH = 12
_LETTERS_TO_A_DIGIT = 1.05  # a column's width counts digits, and most letters are narrower
_WIDEST = 44
_ON_A_PAGE = 30  # rows, at the least
# Excel's reports have this in place of infinity.
_ENDLESS = 1e30


def _formats(numbers: Sequence[float], measured: bool = False) -> list[str]:
    """Where the decimals differ, spaces keep the points in line."""
    if any(isinstance(number, Chance) for number in numbers):
        return [f'[<{LEAST_CHANCE}]"<{LEAST_CHANCE}";0.0000'] * len(numbers)
    each, scientific = notation(numbers, measured)
    most, codes = max(each, default=0), {}
    for decimals in set(each):
        point = "." if decimals else "_." * bool(most)
        fixed = f"#,##0{point}{'0' * decimals}{'_0' * (most - decimals)}"
        codes[decimals] = f"0.{'0' * decimals}E+00" if scientific else fixed
    return ["0E+00" if math.isinf(n) else codes[d] for n, d in zip(numbers, each)]


def _width(numbers: Sequence[float], code: str) -> float:
    """Of the widest, with room for a sign and a currency."""
    if not code.startswith("#"):
        return _NUMBER_WIDTH
    largest = max((abs(number) for number in numbers if math.isfinite(number)), default=0)
    decimals = code.replace("_", "").removeprefix("#,##0")
    return max(len(f"{largest:,.0f}{decimals}") + 3, _NUMBER_WIDTH)


class Page:
    """Tables start in column B, as in Solver's reports."""

    def __init__(
        self, name: str, always_numbered: bool = False, heading_column: int = 2, left: int = 2
    ) -> None:
        self.sheet = NewSheet(name, always_numbered, widths={1: 2.5})
        self.row = 1
        self._heading_column, self._left = heading_column, left
        self._paragraphs: list[tuple[int, int, str]] = []
        self._starts: list[int] = []  # the rows at which a printed page may start
        self._repeated: tuple[int, int] | None = None  # the header of a long table at the end
        self._last_printed = 0

    def put(self, column: int, content: Item, style: Style) -> None:
        if isinstance(content, float) and math.isinf(content):
            content = math.copysign(_ENDLESS, content)
        self.sheet.cells[self.row, column] = content, style

    def restyle(self, row: int, column: int, **changes: Any) -> None:
        content, style = self.sheet.cells[row, column]
        self.sheet.cells[row, column] = content, replace(style, **changes)

    def _start_part(self) -> None:
        self._starts.append(self.row)
        self._repeated = None

    def chart_room(self, rows: int = _CHART_ROWS) -> Area:
        """Leaves rows for a chart, whose right edge is still to be set."""
        self._start_part()
        self.row += rows + 1
        return Area(self.row - rows - 1, self._left, self.row - 2, self._left)

    def stop_printing(self) -> None:
        if not self._last_printed:
            self._last_printed, self.row = self.row - 2, self.row + 1

    def notes(self, notes: Sequence[Note]) -> None:
        """With no gaps between them."""
        for note in notes:
            self.paragraph(note.text, QUIET)
        self.row += bool(notes)

    def chart_data(
        self,
        title: str,
        headers: Sequence[str],
        rows: Sequence[Sequence[Item]],
        first_like: str | None = None,
    ) -> list[Area]:
        """Gives the cells of each column. They end the page, and are not printed.

        The first column takes the number format of the cell `first_like`.
        """
        self.stop_printing()
        self.line(f"Chart data, not printed: {title}", QUIET)
        top, columns = self.row + 1, range(self._left, self._left + len(headers))
        for column, header, lane in zip(columns, headers, zip(*rows)):
            for row, item in enumerate([header, *lane], self.row):
                self.sheet.cells[row, column] = item, _SMALL
        self.row = top + len(rows) + 1
        if first_like:
            places = ((row, self._left) for row in range(top, top + len(rows)))
            self.sheet.repeats |= dict.fromkeys(places, first_like)
        return [Area(top, column, top + len(rows) - 1, column) for column in columns]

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

    def _heighten(self, row: int, text: str, width: float) -> None:
        height = min(ROW_HEIGHT * math.ceil(len(text) / width + 1e-9), 400)
        self.sheet.heights[row] = max(height, self.sheet.heights.get(row, 0))

    def _column(
        self, column: int, lines: Sequence[str], items: Sequence[Item], measured: bool
    ) -> None:
        numbers = [item for item in items if isinstance(item, int | float)]
        # Text would touch the figures of the column before it.
        align, indent = ("right", 0) if numbers else ("left", int(column > self._left))
        for text in lines:
            self.put(column, text or None, replace(_HEADER, align=align, indent=indent))
            self.row += 1
        codes = _formats(numbers, measured)
        plain = replace(_BODY, align=align, indent=indent)
        styles = map({c: replace(plain, number_format=c) for c in set(codes)}.__getitem__, codes)
        for item in items:
            if isinstance(item, str) and len(item) > _WIDEST:
                self.put(column, item, replace(plain, wrap=True))
                self._heighten(self.row, item, _WIDEST - 3)
            else:
                self.put(column, item, next(styles) if isinstance(item, int | float) else plain)
            self.row += 1
        texts = [*lines, *(item for item in items if isinstance(item, str))]
        wide = _width(numbers, codes[0]) if numbers else 9
        self._widen(column, max(wide, *(len(text) + 2 for text in texts)))

    def table(
        self,
        table: Table,
        columns: Sequence[int] | None = None,
        prose: bool = False,
        measured: bool = False,
    ) -> None:
        """Leaves a blank row after it.

        With `prose`, the last column holds sentences, which wrap across the rest of the page.
        With `measured`, a column's largest number decides its decimals.
        """
        self._start_part()
        if table.title:
            self.line(table.title, HEADING)
        top, depth = self.row, 1 + any("\n" in header for header in table.headers)
        if len(table.rows) > _ON_A_PAGE and not self._last_printed:
            self._repeated = top, top + depth - 1
        columns = columns or range(self._left, self._left + len(table.headers))
        for i, (column, header) in enumerate(zip(columns, table.headers)):
            self.row = top
            items = [row[i] for row in table.rows]
            if prose and column == columns[-1]:
                self.paragraph(header, replace(_HEADER, align="left", indent=1), column)
                for item in items:
                    self.paragraph(str(item), replace(_BODY, align="left", indent=1), column)
            else:
                self._column(column, ["", *header.split("\n")][-depth:], items, measured)
        if table.left_out:
            self.line(f"… and {table.left_out:,} more", QUIET, self._left)
        self.row += 1

    def facts(self, facts: Facts) -> None:
        self._start_part()
        if facts.title:
            self.line(facts.title, HEADING)
        for name, item in facts.rows:
            self.put(self._left, name, QUIET)
            self._widen(self._left, len(name) + 1)
            if isinstance(item, str):
                self.paragraph(item, Style(), self._left + 1)
            else:
                (code,) = _formats(numbers := [0 if item is None else item])
                self.put(self._left + 1, item, Style(align="left", number_format=code))
                self._widen(self._left + 1, _width(numbers, code))
                self.row += 1
        self.row += 1

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if isinstance(part, Note):
                self.notes([part])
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
            self._heighten(row, text, width * _LETTERS_TO_A_DIGIT)
        right = max([last, *(chart.place.right for chart in sheet.charts)])
        area = Area(1, 1, self._last_printed or max(self.row - 1, 1), right)
        widths = (sheet.widths.get(column, 9) for column in range(1, right + 1))
        printing = Printing.of(area, widths, sheet.heights, self._starts)
        sheet.printing = replace(printing, repeated=self._repeated)
        return sheet
