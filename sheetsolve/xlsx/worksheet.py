"""A scanned worksheet's cells and formulas, as columns."""

import html
import re
from array import array
from contextlib import suppress
from datetime import datetime, time, timedelta

import numpy as np
import orjson
from numpy.lib.stride_tricks import sliding_window_view

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.book import ArrayFormula, CopiedFormulas, DataTable, Sheet
from sheetsolve.cells.values import BLANK, ERRORS, LOGICAL, NUMBER, TEXT, ErrorValue, Texts
from sheetsolve.xlsx.package import Element, parse_xml, unescape_controls
from sheetsolve.xlsx.scan import Scan, type_code

_ATTRIBUTE = re.compile(rb"""([\w:]+)\s*=\s*["']([^"']*)""")
_HIDDEN_ROW = re.compile(rb'<row(?=[^>]*\shidden="(?:1|true)")[^>]*?\sr="(\d+)"')
_FILTER = re.compile(rb'<autoFilter[^>]*\sref="([^"]+)"[^>/]*>\s*<filterColumn')
_MERGED = re.compile(rb'<mergeCell ref="([^"]+)"')
_ENTITY = re.compile(r"&(?:#x([0-9a-fA-F]+)|#([0-9]+)|\w+);")
_ERROR_TAGS = {error.value: error.tag for error in ERRORS}
_WIDEST_NUMBER = 24
_MASKS = np.tri(_WIDEST_NUMBER + 1, _WIDEST_NUMBER, -1, np.uint8)
_BATCH = 16_384


def is_on(setting: str | None) -> bool:
    return setting in ("1", "true")


def rich_text(item: Element) -> str:
    """The text of an <si> or <is>, without its phonetic guide."""
    if len(item) == 1 and not len(item[0]):
        return unescape_controls(item[0].text or "")
    runs = (
        run for child in item if not str(child.tag).endswith("rPh") for run in child.iter("{*}t")
    )
    return unescape_controls("".join(run.text or "" for run in runs))


def read_sheet(name: str, scan: Scan, texts: Texts, shared: Ints, date1904: bool) -> Sheet:
    """Raises ValueError where the sheet breaks the format."""
    numbers, tags = _values(scan, texts, shared, date1904)
    formulas, arrays, data_tables = _formulas(scan)
    used = tags != BLANK
    used[scan.formulas.cells] = True
    hidden = _HIDDEN_ROW.findall(scan.xml) if b' hidden="' in scan.xml else []
    filtered = _FILTER.search(scan.xml, scan.data_stop)
    return Sheet(
        name,
        rows=scan.rows[used],
        columns=scan.columns[used],
        numbers=numbers[used],
        tags=tags[used],
        formulas=formulas,
        arrays=arrays,
        data_tables=data_tables,
        hidden_rows=np.array(list(map(int, hidden)), np.int64),
        filtered=Area.parse(filtered[1].decode()) if filtered else None,
        merged=[Area.parse(ref.decode()) for ref in _MERGED.findall(scan.xml, scan.data_stop)],
    )


def _character(match: re.Match[str]) -> str:
    if match[1] or match[2]:
        return chr(int(match[1], 16) if match[1] else int(match[2]))
    return html.unescape(match[0])


def _strings(scan: Scan, starts: Ints, stops: Ints) -> list[str]:
    joined = b"\0".join(scan.pieces(starts, stops)).decode().replace("\r\n", "\n")
    strings = _ENTITY.sub(_character, joined).split("\0") if len(starts) else []
    if len(strings) != len(starts):
        raise ValueError("a text holds a null character")
    return list(map(unescape_controls, strings)) if "_x" in joined else strings


def _parsed(digits: Ints) -> Floats:
    """A number from each row of bytes. JSON's parser is twice as quick, but takes no .5 or +1."""
    listed = np.full((len(digits), _WIDEST_NUMBER + 1), ord(","), np.uint8)
    np.maximum(digits, ord(" "), out=listed[:, 1:])
    listed[0, 0] = ord("[")
    with suppress(ValueError, TypeError):
        if len(found := orjson.loads(listed.tobytes() + b"]")) == len(digits):
            return np.frombuffer(array("d", found))
    return digits.view(f"S{_WIDEST_NUMBER}").ravel().astype(np.float64)


def _numbers(scan: Scan, starts: Ints, stops: Ints) -> Floats:
    windows = sliding_window_view(np.frombuffer(scan.xml, np.uint8), _WIDEST_NUMBER)
    lengths, numbers = stops - starts, np.empty(len(starts))
    long = np.flatnonzero(lengths > _WIDEST_NUMBER)
    lengths[long] = 1
    for first in range(0, len(starts), _BATCH):
        batch = slice(first, first + _BATCH)
        digits = windows[starts[batch]] * _MASKS[lengths[batch]]
        digits[long[(long >= first) & (long < batch.stop)] - first, 0] = ord("0")
        numbers[batch] = _parsed(digits)
    numbers[long] = list(map(float, scan.pieces(starts[long], stops[long])))
    return numbers


def _serial(text: str, date1904: bool) -> float:
    """An ISO date, which Strict files hold, as a day number."""
    if ":" in text[:4]:
        clock = datetime.combine(datetime.min, time.fromisoformat(text).replace(tzinfo=None))
        return (clock - datetime.min) / timedelta(1)
    days = (datetime.fromisoformat(text).replace(tzinfo=None) - datetime(1899, 12, 30)) / timedelta(
        1
    )
    # Excel counts a 29 February 1900.
    return days - 1462 if date1904 else days - (1 < days < 61)


def _values(scan: Scan, texts: Texts, shared: Ints, date1904: bool) -> tuple[Floats, Ints]:
    numbers = np.zeros(len(scan.rows))
    tags = np.full(len(scan.rows), BLANK, np.uint8)
    spans = scan.values
    types = scan.types[spans.cells]
    filled = spans.stops > spans.starts

    def of(*names: bytes) -> tuple[Ints, Ints, Ints]:
        chosen = np.zeros(len(types), bool)
        for name in names:
            chosen |= types == (type_code(name) if name else 0)
        chosen &= filled | (names[0] == b"str")
        return spans.cells[chosen], spans.starts[chosen], spans.stops[chosen]

    cells, starts, stops = of(b"", b"n")
    found = _numbers(scan, starts, stops)
    finite = np.isfinite(found)
    numbers[cells] = np.where(finite, found, 0.0)
    tags[cells] = np.where(finite, NUMBER, ErrorValue.NUM.tag)

    cells, starts, stops = of(b"s")
    found = _numbers(scan, starts, stops)
    if not ((found >= 0) & (found < len(shared))).all():
        raise ValueError("a cell points to a text that is not there")
    numbers[cells], tags[cells] = shared[found.astype(np.int64)], TEXT

    cells, starts, stops = of(b"str", b"inlineStr")
    numbers[cells], tags[cells] = list(map(texts.add, _strings(scan, starts, stops))), TEXT

    cells, starts, stops = of(b"b")
    numbers[cells], tags[cells] = [is_on(s.strip()) for s in _strings(scan, starts, stops)], LOGICAL

    cells, starts, stops = of(b"e")
    unknown = ErrorValue.UNKNOWN.tag
    tags[cells] = [_ERROR_TAGS.get(text, unknown) for text in _strings(scan, starts, stops)]

    cells, starts, stops = of(b"d")
    numbers[cells] = [_serial(text, date1904) for text in _strings(scan, starts, stops)]
    tags[cells] = NUMBER

    inline = scan.inline
    if inline.cells.size:
        joined = b"</is><is>".join(scan.pieces(inline.starts, inline.stops))
        items = parse_xml(b"<all><is>" + joined + b"</is></all>", "an inline text")
        numbers[inline.cells] = [texts.add(rich_text(item)) for item in items]
        tags[inline.cells] = TEXT
    return numbers, tags


def attributes_of(tag: bytes) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in _ATTRIBUTE.findall(tag)}


def _data_table(attributes: dict[str, str]) -> DataTable:
    first, second = (
        Area.parse(attributes[f"r{n}"])[:2]
        if f"r{n}" in attributes and not is_on(attributes.get(f"del{n}"))
        else None
        for n in (1, 2)
    )
    area = Area.parse(attributes.get("ref", ""))
    if is_on(attributes.get("dt2D")):
        return DataTable(area, first, second) if first and second else DataTable(area, None, None)
    return DataTable(area, *((first, None) if is_on(attributes.get("dtr")) else (None, first)))


def _formulas(scan: Scan) -> tuple[CopiedFormulas, list[ArrayFormula], list[DataTable]]:
    spans = scan.formulas
    rows, columns = scan.rows[spans.cells], scan.columns[spans.cells]
    texts = _strings(scan, spans.starts, spans.stops)
    # For each formula, the one whose text it uses; -1 if it is no ordinary formula.
    source = np.where(spans.stops > spans.starts, np.arange(len(texts)), -1)
    arrays, data_tables = [], []
    masters: dict[str, int] = {}
    followers: dict[str, list[int]] = {}
    known: dict[bytes, dict[str, str]] = {}
    marked = np.flatnonzero(spans.starts - spans.opens > len("<f>"))
    for i, tag in zip(marked.tolist(), scan.pieces(spans.opens[marked], spans.starts[marked])):
        attributes = known.get(tag) or known.setdefault(tag, attributes_of(tag))
        kind = attributes.get("t")
        if kind == "shared" and texts[i]:
            masters.setdefault(attributes.get("si", ""), i)
        elif kind == "shared":
            followers.setdefault(attributes.get("si", ""), []).append(i)
        elif kind == "array" and texts[i]:
            cell = spans.cells[i]
            head = attributes_of(scan.xml[scan.opens[cell] : scan.heads[cell]])
            area = Area.parse(attributes.get("ref") or head["r"])
            if area[:2] != (rows[i], columns[i]):
                raise ValueError("an array formula is not in the first cell of its range")
            arrays.append(ArrayFormula(texts[i], area, spills="cm" in head))
            source[i] = -1
        elif kind == "dataTable":
            data_tables.append(_data_table(attributes))
            source[i] = -1
    for number, cells in followers.items():
        if number not in masters:
            raise ValueError("a shared formula has lost its text")
        source[cells] = masters[number]
    ordinary = source >= 0
    spelled = source == np.arange(len(source))
    formulas = CopiedFormulas(
        texts=texts if spelled.all() else [texts[i] for i in np.flatnonzero(spelled).tolist()],
        anchor_rows=rows[spelled],
        anchor_columns=columns[spelled],
        rows=rows[ordinary],
        columns=columns[ordinary],
        spelled_by=(np.cumsum(spelled) - 1)[source[ordinary]],
    )
    return formulas, arrays, data_tables
