"""The parts of a report, apart from where it is shown: a terminal, a sheet or a page."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sheetsolve.results.figures import Chance, Figure, figure_texts

Item = str | float | None

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Headline:
    status: str
    text: str


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]  # a line break makes a header of two rows
    rows: Sequence[Sequence[Item]]
    left_out: int = 0

    def without_empty_columns(self) -> "Table":
        columns = range(len(self.headers))
        kept = [i for i in columns if any(row[i] not in (None, "") for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return Table(self.title, [self.headers[i] for i in kept], rows, self.left_out)


@dataclass(frozen=True)
class Facts:
    title: str
    rows: Sequence[tuple[str, Item]]


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Lines:
    title: str
    lines: Sequence[str]


Part = Headline | Table | Facts | Lines | Note


def printable(text: str) -> str:
    """A workbook's text must not be able to steer the terminal."""
    return _CONTROLS.sub(" ", text)


def number(value: float) -> str:
    """Seven significant digits, or all those before the point."""
    if abs(value) >= 1e5 and abs(value) < 1e15:
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{value + 0.0:,.7g}"


def spelled(item: Item) -> str:
    if item is None or isinstance(item, str):
        return printable(item or "")
    if isinstance(item, Figure | Chance):
        return figure_texts([item])[0]
    return "none" if math.isnan(item) else "no limit" if math.isinf(item) else number(item)


def column_texts(items: Sequence[Item]) -> list[str]:
    """Statistics are rounded together. Any other number has its seven digits."""
    figures = [item for item in items if isinstance(item, Figure | Chance)]
    texts = iter(figure_texts(figures) if figures else ())
    return [next(texts) if isinstance(item, Figure | Chance) else spelled(item) for item in items]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def thinned(shown: int, count: int) -> str:
    return f" ({shown:,} of {count:,} rows)" if shown < count else ""


def written(output: object, additions: Sequence[str] = ()) -> Lines:
    extras = f" ({'; '.join(additions)})" if additions else ""
    return Lines("", [f"Wrote {output}{extras}" if output else "Nothing was written."])
