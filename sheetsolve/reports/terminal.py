"""A report's parts, for a person at a terminal."""

import errno
from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from sheetsolve.results.parts import (
    Facts,
    Headline,
    Item,
    Lines,
    Note,
    Part,
    Table,
    column_texts,
    spelled,
)

_COLOURS = {
    **dict.fromkeys(["optimal", "local_optimum", "done", "clean"], "green"),
    **dict.fromkeys(["feasible", "incomplete"], "yellow"),
}
_LESSER = ("t", "z", "Standard error")  # the p-value and the interval say as much


def _text(item: Item, style: str = "") -> Text:
    """As Text, so that rich finds no markup in a label."""
    return Text(spelled(item), style)


def _table(table: Table, width: int) -> Grid:
    """In a narrow terminal, gaps, headers and lesser columns give way before the names do."""
    columns = list(map(column_texts, zip(*table.rows)))
    lines = ([*header.split("\n"), *texts] for header, texts in zip(table.headers, columns))
    is_tight = sum(max(map(len, texts)) + 3 for texts in lines) > width
    least = ([*header.split(), *texts] for header, texts in zip(table.headers, columns))
    lesser = [table.headers.index(header) for header in _LESSER if header in table.headers]
    if lesser and sum(max(map(len, texts)) + 2 for texts in least) > width:
        rows = [[*row[: lesser[0]], None, *row[lesser[0] + 1 :]] for row in table.rows]
        return _table(replace(table, rows=rows).without_empty_columns(), width)
    grid = Grid(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, int(not is_tight)),
        header_style="dim",
        border_style="dim",
    )
    for i, header in enumerate(table.headers):
        numeric = any(isinstance(row[i], int | float) for row in table.rows)
        words = header.rsplit(" ", 1) if is_tight and numeric and "\n" not in header else None
        title = Text("\n").join(map(_text, words or header.split("\n")))
        grid.add_column(
            title, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
        )
    for row in zip(*columns):
        grid.add_row(*map(_text, row))
    return grid


def _rendered(part: Table | Facts | Lines | Note, width: int) -> RenderableType:
    if isinstance(part, Note):
        return _text(part.text, "dim")
    if isinstance(part, Lines):
        return Text("\n").join(map(_text, part.lines))
    if isinstance(part, Table):
        return _table(part, width)
    grid = Grid.grid(padding=(0, 3))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in part.rows:
        grid.add_row(*map(_text, row))
    return grid


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit here, with a status of its own."""
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def print_parts(parts: Iterable[Part]) -> None:
    console = _Console(highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    for i, part in enumerate(parts):
        console.line(bool(i))
        if isinstance(part, Headline):
            status = Text(part.status.replace("_", " "), f"bold {_COLOURS.get(part.status, 'red')}")
            console.print(status, _text(" " + part.text), soft_wrap=True)
        elif isinstance(part, Lines) and not part.title:
            console.print(_rendered(part, console.width), soft_wrap=True)
        else:
            if not isinstance(part, Note) and part.title:
                console.print(_text(part.title, "bold"))
            console.print(Padding(_rendered(part, console.width), (0, 0, 0, 2), expand=False))
            if isinstance(part, Table) and part.left_out:
                console.print(Text(f"  … and {part.left_out:,} more", "dim"))
