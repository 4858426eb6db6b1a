"""Functions and operators that make or describe references."""

import re

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW, column_letters, quoted
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Edge, Reference, allow, compact
from sheetsolve.cells.values import NA, NULL, REF, VALUE, ErrorValue, Values
from sheetsolve.functions.declare import each, function
from sheetsolve.functions.runner import steered
from sheetsolve.functions.site import Areas, Operand, Range, here, influence, read, switched, texts
from sheetsolve.functions.windows import size
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form

_R1C1 = re.compile(r"(?:(R)(?:(\d{1,7})|\[(-?\d{1,7})\])?)?(?:(C)(?:(\d{1,5})|\[(-?\d{1,5})\])?)?")


def whole(values: Values) -> int | Ints:
    """An integer argument as an int, or one for each cell."""
    return compact(np.clip(values.numbers, -(2**40), 2**40))


def _failed(*sources: Operand) -> Values:
    """The error given in place of a reference, else #VALUE!."""
    return Values.error(VALUE).after(*(s[:, :1, :1] for s in sources if isinstance(s, Values)))


def placed(base: Reference, edges: tuple[Edge, ...], faults: int | Ints = 0) -> Reference:
    """New rectangles. A cell with a fault, or with a rectangle off the sheet, gets an error."""
    top, left, bottom, right = edges
    outside = (top < 1) | (left < 1) | (bottom > LAST_ROW) | (right > LAST_COLUMN)
    faults = np.where(faults, faults, np.where(outside, REF, 0)).astype(np.uint8)
    if not faults.any():
        return base.at(*edges)
    # Failed cells point at the sheet's last cell, which is as good as never a formula.
    spare = (LAST_ROW, LAST_COLUMN) * 2
    result = base.at(*(np.where(faults, corner, edge) for corner, edge in zip(spare, edges)))
    result.faults = faults.reshape(-1, 1, 1)
    return result


def intersected(reference: Reference) -> Reference:
    """The one cell of a range that is in line with the formula's own."""
    if reference.is_cell:
        return reference
    top, left, bottom, right = reference.edges
    rows = np.where(top == bottom, top, here().rows)
    columns = np.where(left == right, left, here().columns)
    missed = (rows < top) | (rows > bottom) | (columns < left) | (columns > right)
    earlier = 0 if reference.faults is None else reference.faults.ravel()
    result = placed(reference, (rows, columns) * 2, np.where(earlier, earlier, missed * VALUE))
    result.steering = reference.steering
    return result


@function("SINGLE", "array", expands=True, needs_cells=True)
def single(source: Range) -> Range:
    return source[:, :1, :1] if isinstance(source, Values) else intersected(source)


@function(":", "range range", strays=True, expands=True)
def span(first: Range, last: Range) -> Range:
    if isinstance(first, Values) or isinstance(last, Values) or first.sheet != last.sheet:
        return _failed(first, last)
    return first.at(
        np.minimum(first.top, last.top),
        np.minimum(first.left, last.left),
        np.maximum(first.bottom, last.bottom),
        np.maximum(first.right, last.right),
    )


@function("intersect", "range range", expands=True, needs_cells=True)
def intersection(first: Range, second: Range) -> Range:
    if isinstance(first, Values) or isinstance(second, Values) or first.sheet != second.sheet:
        return _failed(first, second)
    top, left = np.maximum(first.top, second.top), np.maximum(first.left, second.left)
    bottom, right = np.minimum(first.bottom, second.bottom), np.minimum(first.right, second.right)
    return placed(first, (top, left, bottom, right), ((top > bottom) | (left > right)) * NULL)


@function(",", "areas+", expands=True, needs_cells=True)
def union(*sources: Range | Areas) -> Operand:
    if any(isinstance(source, Values) for source in sources):
        return _failed(*sources)
    parts = (part for s in sources for part in (s.parts if isinstance(s, Areas) else (s,)))
    return Areas(tuple(part for part in parts if isinstance(part, Reference)))


def part_of(source: Range, row: Edge, column: Edge, faults: int | Ints = 0) -> Range:
    """One cell of a range, counting from 1. Row or column 0 means all of them."""
    height, width = size(source)
    faults = np.where(faults, faults, ((row < 0) | (column < 0)) * VALUE)
    faults = np.where(faults, faults, ((row > height) | (column > width)) * REF)
    if isinstance(source, Reference):
        top, left = source.top + np.maximum(row - 1, 0), source.left + np.maximum(column - 1, 0)
        bottom = np.where(row == 0, source.bottom, top)
        return placed(
            source, (top, left, bottom, np.where(column == 0, source.right, left)), faults
        )
    _, height, width = source.shape
    if np.all(faults):
        row = column = 1
    spans = compact(((row == 0) & (height > 1)) * 2 + ((column == 0) & (width > 1)) * 1)
    if not isinstance(spans, int):
        raise Split(spans)
    rows = (
        np.arange(height)[:, None] if spans & 2 else np.clip(row, 1, height).reshape(-1, 1, 1) - 1
    )
    columns = np.arange(width) if spans & 1 else np.clip(column, 1, width).reshape(-1, 1, 1) - 1
    result = source[np.arange(source.shape[0]).reshape(-1, 1, 1), rows, columns]
    faults = np.reshape(faults, (-1, 1, 1)).astype(np.uint8)
    return result.after(Values(np.zeros(faults.shape), faults))


def _any_entry(table: Interval, *places: Interval | None) -> Interval:
    """An index of 0 would give a whole row or column, which has no node."""
    found = table.failing(True)
    for place in filter(None, places):
        found = found.unless(place.varies & (place.low < 1), Interval.anything())
    return found


@function(
    "INDEX",
    "table integer integer? integer~1",
    expands=True,
    refers=True,
    picks=lambda table, *_: [table],
    bounds=_any_entry,
)
def index(source: Range | Areas, row: Values, column: Values | None, area: Values) -> Operand:
    parts = source.parts if isinstance(source, Areas) else (source,)
    number = whole(area)
    if not isinstance(number, int):
        raise Split(number)
    if not 1 <= number <= len(parts):
        return Values.error(REF)
    chosen = parts[number - 1]
    if column is not None:
        result = part_of(chosen, whole(row), whole(column))
    else:
        # One index runs along a single row as well as down a column.
        across = size(chosen)[0] == 1
        result = part_of(chosen, np.where(across, 0, whole(row)), np.where(across, whole(row), 0))
    if isinstance(chosen, Values):
        return read(result).after(chosen) if chosen.shape[1:] == (1, 1) else result
    return steered(result, *chosen.steering)


@function("OFFSET", "place integer integer integer? integer?", strays=True)
def offset(
    base: Range | Areas, down: Values, across: Values, rows: Values | None, columns: Values | None
) -> Range:
    if not isinstance(base, Reference):
        return _failed(base)
    height = base.height if rows is None else whole(rows)
    width = base.width if columns is None else whole(columns)
    # A negative size reaches up or to the left.
    top = base.top + whole(down) + np.minimum(height + 1, 0)
    left = base.left + whole(across) + np.minimum(width + 1, 0)
    edges = top, left, top + np.abs(height) - 1, left + np.abs(width) - 1
    return placed(base, edges, ((height == 0) | (width == 0)) * REF)


def _from_r1c1(text: str, row: int, column: int) -> str:
    sheet, bang, corners = text.rpartition("!")
    spelled = []
    for corner in corners.upper().split(":"):
        match = _R1C1.fullmatch(corner)
        if not match or not corner:
            return text
        has_row, fixed_row, down, has_column, fixed_column, across = match.groups()
        letters = column_letters(int(fixed_column or column + int(across or 0)))
        digits = str(int(fixed_row or row + int(down or 0)))
        spelled.append((letters if has_column else "") + (digits if has_row else ""))
    return f"{sheet}{bang}{spelled[0]}:{spelled[-1]}"


@function("INDIRECT", "text logical=TRUE", strays=True)
def indirect(text: Values, a1: Values) -> Operand:
    site = here()
    strings = texts().strings
    spelled = [strings[int(position)] for position in text.numbers.ravel().tolist()]
    if not a1.numbers.all():
        lanes = [np.array(spelled, object), a1.numbers.ravel(), site.rows, site.columns]
        if len(spelled) not in (1, len(site.rows)):
            raise Split
        spelled = [t if a else _from_r1c1(t, r, c) for t, a, r, c in np.broadcast(*lanes)]
    known = {item: site.resolve(item) for item in set(spelled)}
    if len(known) == 1:
        return known[spelled[0]]
    found = [known[item] for item in spelled]
    plain = [r for r in found if isinstance(r, Reference) and r.count == 1]
    if len(plain) < len(found) or len({reference.sheet for reference in plain}) > 1:
        raise Split(np.unique(spelled, return_inverse=True)[1])
    return plain[0].at(*np.array([reference.edges for reference in plain]).T)


@function("ANCHORARRAY", "range", strays=True)
def spill_range(anchor: Range) -> Range:
    if isinstance(anchor, Values):
        return _failed(anchor)
    anchor.values()  # its formula must have been calculated
    areas = [here().spill(slot) for slot in anchor.slots[:, 0, 0].tolist()]
    edges = np.array([area or (1, 1, 1, 1) for area in areas]).T
    return placed(anchor, tuple(edges), np.array([area is None for area in areas]) * REF)


def _declare_position(name: str, count_name: str, axis: int) -> None:
    @function(name, "place?")
    def position(source: Range | Areas | None) -> Values:
        if source is None:
            own = here().columns if axis else here().rows
            return Values(np.array(compact(own), np.float64).reshape(-1, 1, 1))
        if not isinstance(source, Reference):
            return _failed(source)
        first = np.array(source.edges[axis], np.float64).reshape(-1, 1, 1)
        if not here().arrays:
            return Values(first)
        length = size(source)[axis]
        if not isinstance(length, int):
            raise Split(length)
        allow(len(first), length)
        return Values(first + np.arange(length).reshape((1, -1) if axis else (-1, 1)))

    @function(count_name, "place")
    def how_many(source: Range | Areas) -> Values:
        if isinstance(source, Areas):
            return Values.error(REF)
        result = Values(np.array(size(source)[axis], np.float64).reshape(-1, 1, 1))
        if isinstance(source, Reference):
            return result
        # An array's size may follow the variables, as FILTER's does.
        result = switched(result, influence(source), form=Form.TALLY)
        return result.after(source) if size(source) == (1, 1) else result


_declare_position("ROW", "ROWS", 0)
_declare_position("COLUMN", "COLUMNS", 1)


@function("AREAS", "place")
def areas(source: Range | Areas) -> Values:
    if isinstance(source, Values):
        return _failed(source)
    return Values.single(len(source.parts) if isinstance(source, Areas) else 1)


@function("ISREF", "place")
def is_reference(source: Range | Areas) -> Values:
    return Values.logical(np.full((1, 1, 1), not isinstance(source, Values)))


def _formulas(source: Reference) -> tuple[list[str | None], tuple[int, ...]]:
    slots = (source if here().arrays else source.at(*source.edges[:2] * 2)).slots
    return [here().formula(slot) for slot in slots.ravel().tolist()], slots.shape


@function("FORMULATEXT", "place")
def formula_text(source: Range | Areas) -> Values:
    if not isinstance(source, Reference):
        return Values.error(NA)
    found, shape = _formulas(source)
    return Values.encode([text or ErrorValue.NA for text in found], texts()).reshape(*shape)


@function("ISFORMULA", "place")
def is_formula(source: Range | Areas) -> Values:
    if not isinstance(source, Reference):
        return _failed(source)
    found, shape = _formulas(source)
    return Values.logical(np.array([text is not None for text in found]).reshape(shape))


@function("SHEET", "place?", form=Form.STEPPED)
def sheet(source: Range | Areas | None) -> Values:
    if isinstance(source, Values):
        names = source[:, :1, :1].decode(texts())
        found = [here().book.sheet_named(name) if isinstance(name, str) else None for name in names]
        numbers = [ErrorValue.NA if position is None else position + 1.0 for position in found]
        return Values.encode(numbers, texts()).reshape(-1, 1, 1).after(source[:, :1, :1])
    first = source.parts[0] if isinstance(source, Areas) else source
    return Values.single((first or here()).sheet + 1)


@function("SHEETS", "place?")
def sheets(source: Range | Areas | None) -> Values:
    if source is None:
        return Values.single(len(here().book.sheets))
    if isinstance(source, Values):
        return _failed(source)
    return Values.single(len({p.sheet for p in source.parts}) if isinstance(source, Areas) else 1)


@each("ADDRESS", "integer integer integer~1 logical~TRUE text?")
def address(row: int, column: int, fixing: int, a1: bool, name: str | None) -> str | ErrorValue:
    fixed_row, fixed_column = fixing in (1, 2), fixing in (1, 3)
    on_sheet = 1 <= row <= LAST_ROW and 1 <= column <= LAST_COLUMN
    if not 1 <= fixing <= 4 or not (on_sheet or (not a1 and fixing > 1)):
        return ErrorValue.VALUE
    prefix = "" if name is None else (name and quoted(name)) + "!"
    if a1:
        column_mark = "$" if fixed_column else ""
        row_mark = "$" if fixed_row else ""
        return f"{prefix}{column_mark}{column_letters(column)}{row_mark}{row}"
    return f"{prefix}R{row if fixed_row else [row]}C{column if fixed_column else [column]}"
