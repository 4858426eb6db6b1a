"""Where each cell's pieces lie in a worksheet's XML.

The markup is located with NumPy, several times quicker than any XML parser hands it to Python.
The scan understands one spelling, the one that spreadsheet programs write. Any other is first
rewritten to it by lxml. Knowing the offsets lets the writer splice values in and leave the rest.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from lxml import etree
from numpy.lib.stride_tricks import sliding_window_view

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW, Area, column_letters
from sheetsolve.xlsx.package import Element, damaged, parse_xml, serialise

_DATA = re.compile(rb"<sheetData\s*/?>")
_OTHER_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-8)""", re.IGNORECASE)
_PIECE = 1_000_000
_BOUNDARY = np.zeros(256, bool)
_BOUNDARY[list(b" \t\r\n/>")] = True


class _Unusual(Exception):
    """Valid XML, perhaps, but not spelled as the scan expects."""


@dataclass(frozen=True)
class Spans:
    """One kind of child element. Its content is xml[starts:stops]."""

    cells: Ints
    opens: Ints
    starts: Ints
    stops: Ints


@dataclass(frozen=True)
class Scan:
    """Offsets into `xml`, with one entry for each <c> element."""

    xml: bytes
    data_start: int
    data_stop: int
    rows: Ints
    columns: Ints
    types: Ints  # the first two bytes of the t attribute, or 0
    opens: Ints
    heads: Ints  # just past the opening tag
    value_starts: Ints  # the <v> or <is> element, or the place where it would go
    value_stops: Ints
    formulas: Spans
    values: Spans
    inline: Spans

    def pieces(self, starts: Ints, stops: Ints) -> list[bytes]:
        xml = self.xml
        return [xml[start:stop] for start, stop in zip(starts.tolist(), stops.tolist())]


def type_code(name: bytes) -> int:
    return int.from_bytes((name + b'"')[:2], "big")


def scan(xml: bytes, part: str) -> Scan:
    try:
        return _scan(xml, part)
    except _Unusual:
        pass
    try:
        return _scan(_usual(xml, part), part)
    except _Unusual:
        raise damaged(f"{part} has cells that cannot be read") from None


def _usual(xml: bytes, part: str) -> bytes:
    """The same sheet in UTF-8, with no prefix on its elements and an address on every cell."""
    old = parse_xml(xml, part)
    main = etree.QName(old).namespace or ""
    prefixes = {prefix: uri for prefix, uri in old.nsmap.items() if uri != main}
    root = etree.Element(old.tag, dict(old.attrib), nsmap={**prefixes, None: main})
    root.extend(old)
    row_number = 0
    try:
        for row in root.iterfind("{*}sheetData/{*}row"):
            row_number = int(row.get("r") or row_number + 1)
            _lead_with(row, str(row_number))
            column = 0
            for cell in row.iterfind("{*}c"):
                address = cell.get("r") or f"{column_letters(column + 1)}{row_number}"
                area = Area.parse(address)
                column = area.left
                _lead_with(cell, area.spelled())
    except ValueError as error:
        raise damaged(f"{part}: {error}") from None
    return serialise(root)


def _lead_with(element: Element, address: str) -> None:
    rest = {name: value for name, value in element.items() if name != "r"}
    element.attrib.clear()
    element.attrib.update({"r": address, **rest})


def _scan(xml: bytes, part: str) -> Scan:
    opening = _DATA.search(xml)
    if not opening or _OTHER_ENCODING.search(xml, 0, 200) or b"<!" in xml[: opening.start()]:
        raise _Unusual
    start = opening.end()
    stop = start if opening[0].endswith(b"/>") else xml.rfind(b"</sheetData>")
    if stop < start:
        raise _Unusual
    # A damaged sheet is refused. A large one's cells get only the checks that the scan makes.
    parse_xml(xml if len(xml) < _PIECE else xml[:start] + xml[stop:], part)
    pieces: list[_Piece] = []
    at, count = start, 0
    while at < stop or not pieces:
        end = xml.find(b"<row ", at + _PIECE, stop)
        pieces.append(_Piece(xml, at, at := stop if end < 0 else end, count))
        count += len(pieces[-1].opens)

    def joined(lanes: Iterable[Sequence[Ints]]) -> list[Ints]:
        return [np.concatenate(lane, dtype=np.int32) for lane in zip(*lanes)]

    rows, columns, types, opens, heads, value_starts, value_stops = joined(
        piece.lanes for piece in pieces
    )
    rows, columns = rows.astype(np.int64), columns.astype(np.int64)
    places = rows << 15 | columns
    if (places[1:] <= places[:-1]).any() and len(np.unique(places)) < len(places):
        raise damaged(f"{part} has the same cell twice")
    spans = [Spans(*joined(piece.children[i] for piece in pieces)) for i in range(3)]
    offsets = opens, heads, value_starts, value_stops
    return Scan(xml, start, stop, rows, columns, types, *offsets, *spans)


class _Piece:
    """Some whole rows, few enough to stay in the processor's cache."""

    def __init__(self, xml: bytes, start: int, stop: int, cells_before: int) -> None:
        self.xml, self.buffer = xml, np.frombuffer(xml, np.uint8)
        self.tags = tags = np.flatnonzero(self.buffer[start : stop + 1] == ord("<")) + start
        self.first, self.second = first, second = self.buffer[1:][tags], self.buffer[2:][tags]
        if (first < ord("/")).any() or (first == ord("?")).any():
            raise _Unusual  # a comment, CDATA or an instruction
        rows = sliding_window_view(self.buffer, 8)[tags[self._named(b"ro")]]
        if (rows != np.frombuffer(b'<row r="', np.uint8)).any():
            raise _Unusual
        one_letter = _BOUNDARY[second]
        cells, formulas, values = (np.flatnonzero((first == c) & one_letter) for c in b"cfv")
        self.owners = np.cumsum((first == ord("c")) & one_letter, dtype=np.int32) - 1
        self.opens, heads = tags[cells], self._head_ends(cells)
        if len(self._named(b"/c")) != np.count_nonzero(self.buffer[heads - 2] != ord("/")):
            raise _Unusual
        inline, inline_ends = self._named(b"is"), self._named(b"/i")
        inline = inline[self.buffer[tags[inline] + 3] != ord("/")]
        inline_ends = inline_ends[self.buffer[tags[inline_ends] + 3] == ord("s")]
        if len(inline_ends) != len(inline):
            raise _Unusual
        self._ends = heads.copy()  # of the last child so far
        found = [self._spans(formulas, formulas + 1, "</f>")]
        value_starts = self._ends.copy()
        found += [
            self._spans(values, values + 1, "</v>"),
            self._spans(inline, inline_ends, "</is>"),
        ]
        self.children = [(owners + cells_before, *rest) for owners, *rest in found]
        row_numbers, columns, after = _addresses(self.buffer, self.opens)
        types = _types(self.buffer, after, heads)
        self.lanes = row_numbers, columns, types, self.opens, heads, value_starts, self._ends
        del self.tags, self.owners, self.first, self.second

    def _named(self, letters: bytes) -> Ints:
        return np.flatnonzero((self.first == letters[0]) & (self.second == letters[1]))

    def _head_ends(self, which: Ints) -> Ints:
        """Just past each opening tag. A cell's is at the next tag, unless the file is indented."""
        if which.size and which[-1] + 1 == len(self.tags):
            raise _Unusual
        opens = self.tags[which]
        bare = self.second[which] == ord(">")
        ends: Ints = np.where(bare, opens + 3, self.tags[which + 1])
        unsure = ~bare & ((self.buffer[ends - 1] != ord(">")) | (self.first[which] != ord("c")))
        ends[unsure] = [self.xml.index(b">", at) + 1 for at in opens[unsure].tolist()]
        return ends

    def _spans(self, which: Ints, closing: Ints, end_tag: str) -> tuple[Ints, Ints, Ints, Ints]:
        owners, starts = self.owners[which], self._head_ends(which)
        empty = self.buffer[starts - 2] == ord("/")
        stops = np.where(empty, starts, self.tags[closing])
        ends = stops + len(end_tag) * ~empty
        if (
            (owners < 0).any()
            or (self.buffer[ends - 1] != ord(">")).any()
            or (stops < starts).any()
        ):
            raise _Unusual
        self._ends[owners] = np.maximum(self._ends[owners], ends)
        return owners, self.tags[which], starts, stops


def _addresses(buffer: Ints, opens: Ints) -> tuple[Ints, Ints, Ints]:
    """Read `<c r="AB12"`: the rows, the columns and the offsets just past the closing quote."""
    text = np.ascontiguousarray(sliding_window_view(buffer, 17)[opens].T)
    if (np.frombuffer(b' r="', np.uint8) != text[2:6].T).any():
        raise _Unusual
    rows, columns, length = np.zeros((3, len(opens)), np.int32)
    inside = np.ones(len(opens), bool)
    for byte in text[6:]:
        inside &= byte != ord('"')
        if not inside.any():
            break
        letter, digit = byte - np.uint8(ord("A")), byte - np.uint8(ord("0"))
        is_letter, is_digit = inside & (letter < 26), inside & (digit < 10)
        if (inside != (is_letter | is_digit)).any():
            raise _Unusual
        columns = np.where(is_letter, columns * 26 + letter + 1, columns)
        rows = np.where(is_digit, rows * 10 + digit, rows)
        length += inside
    if (inside | (rows < 1) | (rows > LAST_ROW) | (columns < 1) | (columns > LAST_COLUMN)).any():
        raise _Unusual
    return rows, columns, opens + 7 + length


def _types(buffer: Ints, at: Ints, heads: Ints) -> Ints:
    """Step through the attributes after the address, all cells at once, looking for t."""
    types = np.zeros(len(at), np.uint16)
    cells = np.flatnonzero(heads - at > 5)
    at, state = at[cells], np.zeros(len(cells), bool)
    while cells.size:
        byte = buffer[at]
        if (byte == ord("'")).any():
            raise _Unusual
        found = ~state & (byte <= ord(" ")) & (buffer[at + 1] == ord("t"))
        value = at[found] + 4
        if ((buffer[value - 2] != ord("=")) | (buffer[value - 1] != ord('"'))).any():
            raise _Unusual
        types[cells[found]] = buffer[value].astype(np.uint16) * 256 + buffer[value + 1]
        state ^= byte == ord('"')
        more = ~found & (heads[cells] - at > 7)
        cells, at, state = cells[more], at[more] + 1, state[more]
    return types
