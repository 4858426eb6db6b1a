"""Joining texts, and cutting them at delimiters."""

import re
from itertools import cycle, islice

from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import ErrorValue, Scalar
from sheetsolve.functions.declare import Grid, each
from sheetsolve.functions.library.checks import flattened, require
from sheetsolve.functions.library.text import as_written, lower, require_room

_VALUE = ErrorValue.VALUE


def _texts(*grids: Grid) -> list[str]:
    return list(map(as_written, flattened(*grids)))


def _joined(parts: list[str], delimiters: list[str]) -> str:
    """The delimiters take turns."""
    between = ["", *islice(cycle(delimiters), max(len(parts) - 1, 0))]
    require_room(sum(map(len, parts + between)))
    return "".join(delimiter + part for delimiter, part in zip(between, parts))


each("CONCAT", "range+")(lambda *grids: _joined(_texts(*grids), [""]))


@each("TEXTJOIN", "range logical~TRUE range+")
def join(delimiters: Grid, skips_empty: bool, *grids: Grid) -> str:
    between, parts = _texts(delimiters), _texts(*grids)
    return _joined([part for part in parts if part or not skips_empty], between)


def _literal(value: Scalar, strict: int) -> str:
    require(strict in (0, 1), _VALUE)
    if not (strict and isinstance(value, str)):
        return as_written(value)
    require_room(len(value) + value.count('"') + 2)
    return '"' + value.replace('"', '""') + '"'


each("VALUETOTEXT", "value integer=0")(_literal)


@each("ARRAYTOTEXT", "array integer=0")
def array_text(grid: Grid, strict: int) -> str:
    parts = [_literal(item, strict) for row in grid for item in row]
    if not strict:
        return _joined(parts, [", "])
    return _joined(["{", _joined(parts, [*"," * (len(grid[0]) - 1), ";"]), "}"], [""])


def _spans(text: str, delimiters: list[str], any_case: bool) -> list[tuple[int, int]]:
    if any_case:
        text, delimiters = lower(text), list(map(lower, delimiters))
    return [match.span() for match in re.finditer("|".join(map(re.escape, delimiters)), text)]


def _declare_side(name: str, before: bool) -> None:
    @each(name, "text array integer~1 logical=FALSE logical=FALSE value?")
    def side(
        text: str, given: Grid, instance: int, any_case: bool, to_end: bool, missing: Scalar
    ) -> Scalar:
        delimiters = _texts(given)
        require(instance and (abs(instance) <= len(text) or not text), _VALUE)
        beginning, end = (0, 0), (len(text), len(text))
        if "" in delimiters:
            spans = [end if instance < 0 else beginning] * min(abs(instance), len(text) + 1)
        elif instance > 0:
            spans = _spans(text, delimiters, any_case)
            if to_end:
                spans.append(end)
        else:
            backwards = _spans(text[::-1], [item[::-1] for item in delimiters], any_case)
            spans = [(len(text) - b, len(text) - a) for a, b in backwards]
            if to_end:
                spans.append(beginning)
        if abs(instance) > len(spans):
            return ErrorValue.NA if missing is None else missing
        start, stop = spans[abs(instance) - 1]
        return text[:start] if before else text[stop:]


_declare_side("TEXTBEFORE", before=True)
_declare_side("TEXTAFTER", before=False)


def _pieces(text: str, given: Grid | None, skips_empty: bool, any_case: bool) -> list[str]:
    spans = _spans(text, _texts(given), any_case) if given else []
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = [text[start:stop] for start, stop in zip(edges[::2], edges[1::2])]
    return [piece for piece in pieces if piece or not skips_empty]


@each("TEXTSPLIT", "text array? array? logical=FALSE logical=FALSE value?")
def split(
    text: str, across: Grid | None, down: Grid | None, skips: bool, any_case: bool, pad: Scalar
) -> Grid:
    delimiters = _texts(across or [], down or [])
    require(text and delimiters and all(delimiters), _VALUE)
    lines = (
        _pieces(line, across, skips, any_case) for line in _pieces(text, down, skips, any_case)
    )
    rows = [line for line in lines if line]
    require(rows, ErrorValue.CALC)
    width = max(map(len, rows))
    allow(1, len(rows) * width)
    filler = ErrorValue.NA if pad is None else pad
    return [[*row, *[filler] * (width - len(row))] for row in rows]
