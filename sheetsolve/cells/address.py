"""A1 notation. Rows and columns count from 1."""

import re
from functools import cache
from typing import NamedTuple

LAST_ROW = 1_048_576
LAST_COLUMN = 16_384

_PLAIN_NAME = re.compile(r"[^\W\d][\w.]*")
# Merely to start like an R1C1 address, as C1_costs does, is enough.
_LOOKS_LIKE_CELL = re.compile(r"[A-Z]{1,3}\d+|(R|C|RC)(\d.*)?|TRUE|FALSE", re.IGNORECASE)
_AREA = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)(?::\$?([A-Z]{1,3})\$?(\d+))?", re.IGNORECASE)


@cache
def column_letters(column: int) -> str:
    letters = ""
    while column > 0:
        column, rest = divmod(column - 1, 26)
        letters = chr(65 + rest) + letters
    return letters


@cache
def column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - 64
    return number


def quoted(sheet: str) -> str:
    """A sheet's name as a formula spells it."""
    if _PLAIN_NAME.fullmatch(sheet) and not _LOOKS_LIKE_CELL.fullmatch(sheet):
        return sheet
    return "'" + sheet.replace("'", "''") + "'"


class Area(NamedTuple):
    """A rectangle of cells, on no particular sheet."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> "Area":
        match = _AREA.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is not a range")
        first, top, last, bottom = match.groups()
        rows = sorted([int(top), int(bottom or top)])
        columns = sorted([column_number(first), column_number(last or first)])
        if rows[0] < 1 or rows[1] > LAST_ROW or columns[1] > LAST_COLUMN:
            raise ValueError(f"{text} is off the sheet")
        return cls(rows[0], columns[0], rows[1], columns[1])

    @property
    def height(self) -> int:
        return self.bottom - self.top + 1

    @property
    def width(self) -> int:
        return self.right - self.left + 1

    def meets(self, other: "Area") -> bool:
        rows = self.top <= other.bottom and other.top <= self.bottom
        return rows and self.left <= other.right and other.left <= self.right

    def spelled(self, dollar: str = "") -> str:
        first = f"{dollar}{column_letters(self.left)}{dollar}{self.top}"
        last = f"{dollar}{column_letters(self.right)}{dollar}{self.bottom}"
        return first if first == last else f"{first}:{last}"


class Address(NamedTuple):
    sheet: str
    row: int
    column: int

    def __str__(self) -> str:
        return f"{quoted(self.sheet)}!{column_letters(self.column)}{self.row}"
