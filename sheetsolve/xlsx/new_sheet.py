"""A sheet of our own, such as a report, and its XML."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from sheetsolve.cells.address import Area, column_letters
from sheetsolve.cells.values import SMALLEST
from sheetsolve.xlsx.charts import Chart
from sheetsolve.xlsx.own_formats import OwnFormats
from sheetsolve.xlsx.package import clipped, escape
from sheetsolve.xlsx.printing import Printing, page_xml
from sheetsolve.xlsx.styles import Style, Styles

_LONGEST_TEXT = 32_767
# In a lane's formula: what is quoted, or else the row of a reference that moves down with it.
_FIRST_ROW = re.compile(r"""("[^"]*"|'[^']*')|(?<=[A-Z])2\b(?![(!.])""")


@dataclass(frozen=True)
class Formula:
    text: str  # with no leading =


Content = Formula | str | float | None


@dataclass(frozen=True)
class Lane:
    """A column of values, or of copies of the formula in its first cell."""

    content: Formula | Sequence[str | float]
    length: int
    number_format: str | None = None  # of the values


@dataclass
class NewSheet:
    """Only a Formula is a formula, so a text that looks like one stays a text."""

    name: str
    always_numbered: bool = False  # as "Answer Report 1"; else a number only if the name is taken
    cells: dict[tuple[int, int], tuple[Content, Style]] = field(default_factory=dict)
    widths: dict[int, float] = field(default_factory=dict)
    heights: dict[int, float] = field(default_factory=dict)
    merged: list[Area] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    printing: Printing | None = None
    # The workbook's cell that one of these repeats or measures, and whose number format it takes.
    repeats: dict[tuple[int, int], str] = field(default_factory=dict)
    measures: dict[tuple[int, int], str] = field(default_factory=dict)
    # For a row that gives an interval: the estimate, and how far the nearer end is from it.
    intervals: dict[int, tuple[float, float]] = field(default_factory=dict)
    # Long columns from A2 downwards. Any other cell in their rows must be to the right of them.
    lanes: list[Lane] = field(default_factory=list)

    def take_formats(self, formats: OwnFormats) -> None:
        """Unless one would hide the value. A date's standard error is no date."""
        for place, cell in (self.repeats | self.measures).items():
            (value, style), own = self.cells[place], formats.of(cell)
            if own and (interval := self.intervals.get(place[0])):
                own = own.for_interval(*interval)
            if own is None or (own.is_moment and place in self.measures):
                continue
            is_fine = place[0] in self.intervals and not own.is_moment
            if isinstance(value, int | float) and (is_fine or own.shows(value)):
                self.cells[place] = value, replace(style, number_format=own.code)
                self.widths[place[1]] = max(self.widths[place[1]], min(own.width(value), 40))


def _number(number: float) -> float:
    return number if abs(number) >= SMALLEST else abs(number) * 0


def _cell(row: int, column: int, content: Content, style: int) -> str:
    head = f'<c r="{column_letters(column)}{row}" s="{style}"'
    if content is None:
        return head + "/>"
    if isinstance(content, Formula):
        return f"{head}><f>{escape(content.text)}</f></c>"
    if isinstance(content, str):
        text = escape(clipped(content, _LONGEST_TEXT))
        return f'{head} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    if not math.isfinite(content):
        return head + ' t="e"><v>#N/A</v></c>'
    return f"{head}><v>{_number(float(content))!r}</v></c>"


def _lane_cells(column: int, lane: Lane, styles: Styles) -> list[str]:
    letters, content = column_letters(column), lane.content
    if isinstance(content, Formula) and "!" in content.text:
        # Excel never shares a formula that names a sheet, and may repair a file that does.
        layout = _FIRST_ROW.sub(lambda m: m[1] or "\0", escape(content.text)).split("\0")
        rows = map(str, range(2, lane.length + 2))
        return [f'<c r="{letters}{row}"><f>{row.join(layout)}</f></c>' for row in rows]
    if isinstance(content, Formula):
        shared, area = f'<f t="shared" si="{column - 1}"', Area(2, column, lane.length + 1, column)
        first = f'<c r="{letters}2">{shared} ref="{area.spelled()}">{escape(content.text)}</f></c>'
        return [first, *(f'<c r="{letters}{r}">{shared}/></c>' for r in range(3, area.bottom + 1))]
    code = lane.number_format
    style = f' s="{styles.number(Style(number_format=code))}"' if code else ""
    return [
        _cell(row, column, item, 0)
        if isinstance(item, str)
        else f'<c r="{letters}{row}"{style}><v>{_number(item)!r}</v></c>'
        for row, item in enumerate(content, 2)
    ]


def _rows(sheet: NewSheet, styles: Styles) -> Iterator[str]:
    lanes = (_lane_cells(column, lane, styles) for column, lane in enumerate(sheet.lanes, 1))
    rows = dict(enumerate(map("".join, zip(*lanes)), 2))
    for row, places in groupby(sorted(sheet.cells), key=lambda place: place[0]):
        cells = ((place, *sheet.cells[place]) for place in places)
        rows[row] = rows.get(row, "") + "".join(
            _cell(*place, content, styles.number(style)) for place, content, style in cells
        )
    for row in sorted(rows):
        height = f' ht="{sheet.heights[row]}" customHeight="1"' if row in sheet.heights else ""
        yield f'<row r="{row}"{height}>{rows[row]}</row>'


def sheet_xml(sheet: NewSheet, styles: Styles, main: str, relationships: str) -> str:
    columns = "".join(
        f'<col min="{column}" max="{column}" width="{width}" customWidth="1"/>'
        for column, width in sorted(sheet.widths.items())
    )
    merged = "".join(f'<mergeCell ref="{area.spelled()}"/>' for area in sheet.merged)
    return (
        f'<worksheet xmlns="{main}" xmlns:r="{relationships}">'
        '<sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>'
        f'<sheetViews><sheetView showGridLines="{bool(sheet.lanes):d}" workbookViewId="0"/>'
        "</sheetViews>"
        '<sheetFormatPr defaultRowHeight="15"/>'
        + (columns and f"<cols>{columns}</cols>")
        + f"<sheetData>{''.join(_rows(sheet, styles))}</sheetData>"
        + (merged and f"<mergeCells>{merged}</mergeCells>")
        + page_xml(sheet.printing)
        + ('<drawing r:id="rId1"/>' if sheet.charts else "")
        + "</worksheet>"
    )
