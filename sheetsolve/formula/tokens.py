"""Formula text to tokens. References come out relative, so copies give equal tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW, column_number
from sheetsolve.cells.values import ERRORS
from sheetsolve.limits import LONGEST_FORMULA


class FormulaError(ValueError):
    """The text is not a formula."""


@dataclass(frozen=True, eq=False)
class Varying:
    """A number or a coordinate that differs between the cells of a block."""

    values: Floats | Ints  # Ints for a coordinate


class Coordinate(NamedTuple):
    """A row or column: its number if fixed with $, else its distance from the formula's cell."""

    number: Any  # an int, or Varying
    fixed: bool


class Rectangle(NamedTuple):
    top: Coordinate
    left: Coordinate
    bottom: Coordinate
    right: Coordinate


Token = tuple[str, str | Rectangle | Varying]

# Any character past ASCII may be in a name. Classes that say what is not compile far quicker.
_NAME = r"[^\x00-@\[\]^`{-\x7f][^\x00-,\-/:->@\[\]^`{-\x7f]*"
_SHEET = r"[^\x00-,\-/:-@\[-^`{-\x7f]+"
_CORNER = r"(?P<c{0}>\$?[A-Za-z]{{1,3}})(?P<r{0}>\$?[0-9]{{1,7}})"
_ENDS = r"(?![\w.?\\(\[!])"
_PATTERN = re.compile(
    "|".join(
        f"(?P<{kind}>{pattern})"
        for kind, pattern in {
            "operator": r"<=|>=|<>|[-+*/^&=<>%:,;(){}@]",
            "cells": f"{_CORNER.format(1)}(?::{_CORNER.format(2)})?{_ENDS}",
            "space": r"\s+",
            "sheet": rf"(?:'(?:[^']|'')+'|\[\d+\](?:{_SHEET})?|{_SHEET}(?::{_SHEET})?)!",
            "columns": r"(?P<c3>\$?[A-Za-z]{1,3}):(?P<c4>\$?[A-Za-z]{1,3})(?!\$)" + _ENDS,
            "rows": r"(?P<r3>\$?[0-9]{1,7}):(?P<r4>\$?[0-9]{1,7})" + _ENDS,
            "number": r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?",
            "function": _NAME + r"\(",
            "table": rf"(?:{_NAME})?\[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*+\])*+\]",
            "name": _NAME,
            "text": r'"(?:[^"]|"")*+"',
            "error": "(?i:" + "|".join(re.escape(error.value) for error in ERRORS) + ")",
            "spill": "#",
            "stray": r".",
        }.items()
    ),
    re.DOTALL,
)
# The groups that hold a reference's top, left, bottom and right.
_EDGES = {
    "cells": ("r1", "c1", "r2", "c2"),
    "columns": (None, "c3", None, "c4"),
    "rows": ("r3", None, "r4", None),
}
_WHOLE = [Coordinate(edge, True) for edge in (1, 1, LAST_ROW, LAST_COLUMN)]


def _rectangle(match: re.Match[str], kind: str, row: int, column: int) -> Rectangle | None:
    edges: list[Coordinate] = []
    for i, group in enumerate(_EDGES[kind]):
        if group is None:
            edges.append(_WHOLE[i])
        elif (text := match[group]) is None:
            edges.append(edges[i - 2])
        else:
            fixed = text[0] == "$"
            number = column_number(text[fixed:]) if i % 2 else int(text[fixed:])
            if not 1 <= number <= (LAST_COLUMN if i % 2 else LAST_ROW):
                return None
            edges.append(
                Coordinate(number if fixed else number - (column if i % 2 else row), fixed)
            )
    return Rectangle(*edges)


def scan(text: str, row: int, column: int) -> Iterator[tuple[Token, re.Match[str]]]:
    """Each token of the formula in a cell, with its place in the text."""
    if len(text) > LONGEST_FORMULA:
        yield from ((("too long", ""), match) for match in re.finditer(".+", text, re.DOTALL))
        return
    for match in _PATTERN.finditer(text):
        kind = match.lastgroup or ""
        if kind not in _EDGES:
            yield (kind, match[0]), match
        elif rectangle := _rectangle(match, kind, row, column):
            yield ("rectangle", rectangle), match
        else:
            # Past the sheet's edge, as ZZZ1 is, it is a name.
            yield ("name", match[0]), match


def edge_spans(match: re.Match[str]) -> list[tuple[int, int] | None]:
    """Where a reference's top, left, bottom and right stand in the text.

    One cell gives its row and column twice. A whole column gives no rows.
    """
    spans: list[tuple[int, int] | None] = []
    for i, group in enumerate(_EDGES[match.lastgroup or ""]):
        spans.append(None if group is None else match.span(group) if match[group] else spans[i - 2])
    return spans
