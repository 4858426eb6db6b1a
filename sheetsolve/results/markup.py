"""A report's parts as HTML with no style of its own, so that it takes on a notebook's."""

from collections.abc import Iterable
from html import escape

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

_MOST_ROWS = 200


def _text(item: Item) -> str:
    # A notebook would typeset whatever lies between two dollar signs.
    return escape(spelled(item)).replace("$", "<span>$</span>")


def _row(items: Iterable[Item], tag: str, numeric: Iterable[bool]) -> str:
    cells = (
        f'<{tag} style="text-align:{"right" if right else "left"}">{_text(item)}</{tag}>'
        for item, right in zip(items, numeric)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _table(table: Table) -> str:
    rows = table.rows[:_MOST_ROWS]
    numeric = [any(isinstance(item, int | float) for item in column) for column in zip(*rows)]
    body = "".join(_row(row, "td", numeric) for row in zip(*map(column_texts, zip(*rows))))
    left_out = table.left_out + len(table.rows) - len(rows)
    more = f"<p>… and {left_out:,} more</p>" if left_out else ""
    head = _row(table.headers, "th", numeric)
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{more}"


def _part(part: Part) -> str:
    if isinstance(part, Headline):
        return f"<p><b>{_text(part.status.replace('_', ' '))}</b> {_text(part.text)}</p>"
    if isinstance(part, Note):
        return f"<p><i>{_text(part.text)}</i></p>"
    title = f"<p><b>{_text(part.title)}</b></p>" if part.title else ""
    if isinstance(part, Lines):
        return f"{title}<p>{'<br>'.join(map(_text, part.lines))}</p>"
    if isinstance(part, Facts):
        return f"{title}<table>{''.join(_row(row, 'td', [False] * 2) for row in part.rows)}</table>"
    return title + _table(part)


def as_html(parts: Iterable[Part]) -> str:
    return f"<div>{''.join(map(_part, parts))}</div>"
