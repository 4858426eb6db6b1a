"""Text functions. No result is built that would be too long for a cell."""

import re
from collections.abc import Callable

from sheetsolve.cells.values import LOGICAL, VALUE, ErrorValue, Scalar, Values
from sheetsolve.functions.coercion import as_number, spelled_number
from sheetsolve.functions.declare import each, function
from sheetsolve.functions.library.checks import require
from sheetsolve.functions.library.operators import LONGEST_TEXT
from sheetsolve.functions.spelling import number_text, text_number
from sheetsolve.graph.nodes import Form

_VALUE = ErrorValue.VALUE
_WINDOWS_1252 = "".join(
    bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(256)
)
_CONTROLS = dict.fromkeys(range(32))
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_PATTERN_PART = re.compile(r"~[*?~]|.", re.DOTALL)


def as_written(value: Scalar) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return number_text(value) if isinstance(value, float) else str(value or "")


def require_room(length: int) -> None:
    require(length <= LONGEST_TEXT, _VALUE)


def _pair(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _units(text: str) -> str:
    """LEN, MID, FIND, SEARCH and REPLACE count in UTF-16, where an emoji is two characters."""
    return text if text.isascii() else _ASTRAL.sub(_pair, text)


def _from_units(units: str) -> str:
    if units.isascii():
        return units
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _same_length(text: str, convert: Callable[[str], str]) -> str:
    """Excel changes case letter for letter, so ß does not become SS."""
    if text.isascii():
        return convert(text)
    return "".join(new if len(new := convert(letter)) == 1 else letter for letter in text)


def lower(text: str) -> str:
    return _same_length(text, str.lower)


def upper(text: str) -> str:
    return _same_length(text, str.upper)


# The names that end in B count bytes only where the system's language is East Asian.
each("LEN LENB", "text")(lambda text: len(_units(text)))
each("LOWER", "text")(lower)
each("UPPER", "text")(upper)
each("TRIM", "text")(lambda text: " ".join(filter(None, text.split(" "))))
each("CLEAN", "text")(lambda text: text.translate(_CONTROLS))
each("EXACT", "text text")(lambda one, other: one == other)


@each("PROPER", "text")
def proper(text: str) -> str:
    return re.sub(r"[^\W\d_]+", lambda word: upper(word[0][0]) + lower(word[0][1:]), text)


@each("LEFT LEFTB", "text number=1")
def left(text: str, count: float) -> str | ErrorValue:
    return text[: int(count)] if count >= 0 else _VALUE


@each("RIGHT RIGHTB", "text number=1")
def right(text: str, count: float) -> str | ErrorValue:
    return text[max(len(text) - int(count), 0) :] if count >= 0 else _VALUE


@each("MID MIDB", "text integer number")
def middle(text: str, start: int, count: float) -> str:
    require(start >= 1 and count >= 0, _VALUE)
    return _from_units(_units(text)[start - 1 : start - 1 + int(count)])


@each("REPLACE REPLACEB", "text integer number text")
def replace(text: str, start: int, count: float, new: str) -> str:
    require(start >= 1 and count >= 0, _VALUE)
    units = _units(text)
    before, after = units[: start - 1], units[start - 1 + int(count) :]
    require_room(len(before) + len(new) + len(after))
    return _from_units(before + new + after)


@each("FIND FINDB", "text text integer=1")
def find(wanted: str, text: str, start: int) -> float | ErrorValue:
    require(start >= 1, _VALUE)
    return _units(text).find(_units(wanted), start - 1) + 1 or _VALUE


@each("SEARCH SEARCHB", "text text integer=1")
def search(pattern: str, text: str, start: int) -> float | ErrorValue:
    text, pattern = _units(lower(text)), _units(lower(pattern))
    require(1 <= start <= len(text) + 1, _VALUE)
    pieces = [""]
    for part in _PATTERN_PART.findall(pattern):
        if part == "*":
            pieces.append("")
        else:
            pieces[-1] += "." if part == "?" else re.escape(part[-1])
    # The earliest match of each piece between stars leaves most room, so none is ever retried.
    starts, position = [], start - 1
    for piece in pieces:
        if not (match := re.compile(piece, re.DOTALL).search(text, position)):
            return _VALUE
        starts.append(match.start())
        position = match.end()
    return starts[0] + 1


@each("SUBSTITUTE", "text text text integer?")
def substitute(text: str, old: str, new: str, instance: int | None) -> str:
    require(instance is None or instance >= 1, _VALUE)
    count = text.count(old) if old else 0
    if count < (instance or 1):
        return text
    require_room(len(text) + (len(new) - len(old)) * (1 if instance else count))
    if instance is None:
        return text.replace(old, new)
    *before, after = text.split(old, instance)
    return old.join(before) + new + after


@each("REPT", "text number")
def repeat(text: str, times: float) -> str:
    require(times >= 0, _VALUE)
    require_room(len(text) * int(times))
    return text and text * int(times)


@each("CHAR", "integer")
def character(code: int) -> str | ErrorValue:
    return _WINDOWS_1252[code] if 1 <= code <= 255 else _VALUE


@each("CODE", "text")
def code_of(text: str) -> float | ErrorValue:
    if not text:
        return _VALUE
    return _WINDOWS_1252.index(text[0] if text[0] in _WINDOWS_1252 else "?")


@each("UNICHAR", "integer")
def unicode_character(code: int) -> str:
    require(1 <= code <= 0x10FFFF, _VALUE)
    require(not 0xD800 <= code <= 0xDFFF and code not in (0xFFFE, 0xFFFF), ErrorValue.NA)
    return chr(code)


each("UNICODE", "text")(lambda text: ord(text[0]) if text else _VALUE)


@each("ENCODEURL", "text")
def encode_url(text: str) -> str:
    from urllib.parse import quote

    encoded = quote(text, safe="", errors="replace").replace("~", "%7E")
    require_room(len(encoded))
    return encoded


@function("VALUE", "value", pointwise=True)
def value_of(value: Values) -> Values:
    return as_number(value).failing(value.kinds == LOGICAL, VALUE)


@each("NUMBERVALUE", "text text? text?", Form.UNKNOWN)
def number_value(text: str, point: str | None, group: str | None) -> float | ErrorValue:
    point = "." if point is None else point[:1]
    if group is None:
        group = "" if point == "," else ","
    group = group[:1]
    require(point and point != group, _VALUE)
    packed = "".join(text.split())
    numeral = packed.rstrip("%")
    percents = len(packed) - len(numeral)
    whole, has_point, decimals = numeral.partition(point)
    whole = whole.replace(group, "")
    require(not {".", ",", point, group} & set(whole + decimals), _VALUE)
    plain = f"{whole}.{decimals}" if has_point else whole
    number = text_number(plain) if packed else 0.0
    if number is None:
        number = spelled_number(text)
    return _VALUE if number is None else number / 100.0 ** min(percents, 150)
