"""New values spliced into a worksheet's XML. Every other byte stays as it was."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import overload

import numpy as np
import orjson

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import Area, column_letters
from sheetsolve.cells.values import (
    BLANK,
    ERRORS,
    FIRST_ERROR,
    LOGICAL,
    NA,
    NUMBER,
    TEXT,
    UNCOMPUTABLE,
    Texts,
)
from sheetsolve.xlsx.package import escape
from sheetsolve.xlsx.scan import Scan, type_code
from sheetsolve.xlsx.worksheet import attributes_of, is_on

_VALUE_ATTRIBUTES = re.compile(rb'\s(?:t|vm)="[^"]*"|\s*/?>$')
_ROW = re.compile(rb"<row\b[^>]*>")
_SPANS = re.compile(rb'\sspans="[^"]*"')
_REF = re.compile(rb'(?<=\sref=")[^"]*')
_DIMENSION = re.compile(rb'(?<=<dimension ref=")[$A-Z\d:]+')
_COLUMN = re.compile(rb"<col\b[^>]*>")

_BATCH = 4096

Edit = tuple[int, int, bytes]


@dataclass(frozen=True)
class CellChanges:
    """For one sheet. A cell tagged BLANK or UNCOMPUTABLE loses its value."""

    rows: Ints
    columns: Ints
    numbers: Floats
    tags: Ints
    calculated: Bools  # the value is a formula's result
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)  # for empty cells
    spills: list[Area] = field(default_factory=list)  # dynamic arrays with a new size


def _spelled(number: float, tag: int, calculated: bool, texts: Texts) -> tuple[bytes, bytes]:
    """A value's t attribute and its element."""
    if tag in (BLANK, UNCOMPUTABLE):
        return b"", b""
    if tag == NUMBER:
        return b"", b"<v>%r</v>" % number
    if tag == LOGICAL:
        return b"b", b"<v>%d</v>" % number
    if tag != TEXT:
        # The newer errors need metadata of their own; Excel stores #VALUE! beside that.
        error = ERRORS[tag - FIRST_ERROR].value if tag <= NA else "#VALUE!"
        return b"e", b"<v>%b</v>" % error.encode()
    text = texts.strings[int(number)]
    content = (b' xml:space="preserve">' if text != text.strip() else b">") + escape(text).encode()
    return (
        (b"str", b"<v%b</v>" % content)
        if calculated
        else (b"inlineStr", b"<is><t%b</t></is>" % content)
    )


@overload
def _places(rows: int, columns: int) -> int: ...
@overload
def _places(rows: Ints, columns: Ints) -> Ints: ...
def _places(rows: int | Ints, columns: int | Ints) -> int | Ints:
    return rows << 15 | columns


def spliced(scan: Scan, changes: CellChanges, texts: Texts) -> list[bytes]:
    known = _places(scan.rows, scan.columns)
    order = np.argsort(known, kind="stable")
    wanted = _places(changes.rows, changes.columns)
    following = known[order].searchsorted(wanted)
    cells = np.append(order, -1)[following]
    present = np.append(known, -1)[cells] == wanted
    buffer = np.frombuffer(scan.xml, np.uint8)

    # Nearly always a number replaces a number, and the opening tag can stay.
    plain = present & (changes.tags == NUMBER)
    at = cells[plain]
    plain[plain] = np.isin(scan.types[at], (0, type_code(b"n"))) & (
        buffer[scan.heads[at] - 2] != 47
    )
    if changes.formulas:
        plain &= ~np.isin(wanted, [_places(*place) for place in changes.formulas])

    edits: list[Edit] = []
    added: list[tuple[int, int, int, bytes, bytes]] = []
    lanes = (changes.rows, changes.columns, changes.numbers, changes.tags, changes.calculated)
    for row, column, number, tag, calculated, cell, exists in zip(
        *(lane[~plain].tolist() for lane in (*lanes, cells, present))
    ):
        kind, content = _spelled(number, tag, calculated, texts)
        kind = b' t="%b"' % kind if kind else b""
        if (row, column) in changes.formulas:
            content = b"<f>%b</f>%b" % (escape(changes.formulas[row, column]).encode(), content)
        if exists:
            edits += _replaced(scan, cell, kind, content)
        elif content:
            added.append((row, column, cell, kind, content))
    edits += _inserted(scan, sorted(added))
    for area in changes.spills:
        edits += _resized(scan, int(np.flatnonzero(known == _places(area.top, area.left))[0]), area)
    return _applied(scan, cells[plain], changes.numbers[plain], edits)


def _number_elements(numbers: Floats) -> list[bytes]:
    """Each in the shortest digits that read back as the same number, far quicker than repr."""
    listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    return (b"<v>%b</v>" % listed.replace(b",", b"</v>,<v>")).split(b",")


def _applied(scan: Scan, cells: Ints, numbers: Floats, edits: list[Edit]) -> list[bytes]:
    """The sheet in pieces, with new numbers in some cells, and other edits."""
    starts = np.append(scan.value_starts[cells], [edit[0] for edit in edits]).astype(np.int64)
    stops = np.append(scan.value_stops[cells], [edit[1] for edit in edits]).astype(np.int64)
    numbers = np.append(numbers, np.zeros(len(edits)))
    sequence = np.lexsort((stops, starts))
    result, done = [], 0
    for batch in np.array_split(sequence, len(sequence) // _BATCH + 1) if len(sequence) else ():
        contents = _number_elements(numbers[batch])
        for i in np.flatnonzero(batch >= len(cells)).tolist():
            contents[i] = edits[batch[i] - len(cells)][2]
        pieces = [b""] * (2 * len(batch))
        pieces[::2] = scan.pieces(np.append(done, stops[batch[:-1]]), starts[batch])
        pieces[1::2] = contents
        result.append(b"".join(pieces))
        done = stops[batch[-1]]
    return [*result, scan.xml[done:]]


def _replaced(scan: Scan, cell: int, kind: bytes, content: bytes) -> list[Edit]:
    start, stop = int(scan.opens[cell]), int(scan.heads[cell])
    old = scan.xml[start:stop]
    head = _VALUE_ATTRIBUTES.sub(b"", old) + kind + b">"
    if old.endswith(b"/>"):
        return [(start, stop, head + content + b"</c>")]
    return [
        (start, stop, head),
        (int(scan.value_starts[cell]), int(scan.value_stops[cell]), content),
    ]


def _resized(scan: Scan, cell: int, area: Area) -> list[Edit]:
    formula = scan.formulas.cells.searchsorted(cell)
    match = _REF.search(scan.xml, scan.formulas.opens[formula], scan.formulas.starts[formula])
    return [(*match.span(), area.spelled().encode())] if match else []


def _inserted(scan: Scan, added: list[tuple[int, int, int, bytes, bytes]]) -> list[Edit]:
    """New cells, in order: row, column, the cell that follows or -1, t attribute, content."""
    if not added:
        return []
    xml, edits = scan.xml, []
    tags = {
        int(attributes_of(m[0]).get("r", 0)): m
        for m in _ROW.finditer(xml, scan.data_start, scan.data_stop)
    }
    numbers = np.array(sorted(tags))
    column_styles = [
        (int(found["min"]), int(found["max"]), found["style"])
        for found in map(attributes_of, _COLUMN.findall(xml, 0, scan.data_start))
        if {"min", "max", "style"} <= found.keys()
    ]
    for row, members in groupby(added, key=lambda cell: cell[0]):
        tag = tags.get(row)
        own = attributes_of(tag[0]) if tag else {}
        last = b""
        for _, column, following, kind, content in members:
            inherited = (style for first, end, style in column_styles if first <= column <= end)
            style = own.get("s") if is_on(own.get("customFormat")) else next(inherited, None)
            head = f'<c r="{column_letters(column)}{row}"' + (f' s="{int(style)}"' if style else "")
            cell = head.encode() + kind + b">" + content + b"</c>"
            if following >= 0 and scan.rows[following] == row:
                edits.append((int(scan.opens[following]), int(scan.opens[following]), cell))
            else:
                last += cell
        if tag is None:
            later = numbers.searchsorted(row)
            at = tags[numbers[later]].start() if later < len(numbers) else scan.data_stop
            edits.append((at, at, b'<row r="%d">%b</row>' % (row, last)))
        elif tag[0].endswith(b"/>"):
            edits.append((*tag.span(), _SPANS.sub(b"", tag[0][:-2]) + b">" + last + b"</row>"))
        else:
            end = xml.index(b"</row", tag.end())
            edits += [(*tag.span(), _SPANS.sub(b"", tag[0])), (end, end, last)]
    if xml[scan.data_start - 2 : scan.data_start] == b"/>":
        content = b"".join(edit[2] for edit in edits)
        edits = [(scan.data_start - 2, scan.data_start, b">" + content + b"</sheetData>")]
    if match := _DIMENSION.search(xml, 0, scan.data_start):
        rows, columns = (
            np.append(old, [cell[i] for cell in added])
            for i, old in enumerate((scan.rows, scan.columns))
        )
        used = Area(int(rows.min()), int(columns.min()), int(rows.max()), int(columns.max()))
        edits.append((*match.span(), used.spelled().encode()))
    return edits
