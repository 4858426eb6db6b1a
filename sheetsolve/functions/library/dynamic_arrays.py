"""Functions that make, pick from and rearrange arrays. Elements move whole, with their slopes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import LAST_ROW
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Reference, allow
from sheetsolve.cells.values import (
    BLANK,
    CALC,
    FIRST_ERROR,
    NA,
    NUM,
    REF,
    VALUE,
    Values,
    concatenate,
)
from sheetsolve.functions.coercion import as_integer, as_logical
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed, first_error, unless
from sheetsolve.functions.library.operators import add, divide, multiply
from sheetsolve.functions.library.totals import Source, sum_
from sheetsolve.functions.ordering import TYPE_ORDER, identities, ranks
from sheetsolve.functions.runner import steered
from sheetsolve.functions.site import Lazy, Operand, Range, influence, read, switched
from sheetsolve.functions.windows import clipped, size
from sheetsolve.graph.nodes import Form

_NOT_AVAILABLE = Values.error(NA)


def setting(option: Values) -> int:
    return agreed(option.numbers)


def extent(source: Range) -> tuple[int, int]:
    height, width = size(source)
    return agreed(height), agreed(width)


def _turned(values: Values, turn: bool | int = True) -> Values:
    """What is done to rows is done to columns between two of these."""
    return values.moved(lambda lane: lane.swapaxes(1, 2)) if turn else values


def _rows_at(values: Values, rows: Ints) -> Values:
    """`rows` has shape (cells or 1, any)."""
    allow(max(len(rows), values.shape[0]), rows.shape[1] * values.shape[2])
    return values[np.arange(values.shape[0])[:, None], rows]


def _kept(values: Values, flags: Bools) -> Values:
    """The rows that are flagged, or #CALC! if there are none."""
    count = agreed(flags.sum(axis=1))
    if not count:
        return Values.error(CALC)
    return _rows_at(values, np.nonzero(flags)[1].reshape(-1, count))


def _grown(values: Values, axis: int, length: int, filler: Values) -> Values:
    shape = [max(values.shape[0], filler.shape[0]), *values.shape[1:]]
    allow(shape[0], length * shape[3 - axis])
    values = values.broadcast(*shape)
    shape[axis] = length - shape[axis]
    return concatenate([values, filler.broadcast(*shape)], axis) if shape[axis] else values


def bad_size(height: int, width: int) -> Values | None:
    if min(height, width) < 0 or max(height, width) > LAST_ROW:
        return Values.error(VALUE)
    return None if height and width else Values.error(CALC)


@function("SEQUENCE", "integer~1 integer~1 number~1 number~1")
def sequence(rows: Values, columns: Values, start: Values, step: Values) -> Values:
    height, width = setting(rows), setting(columns)
    if error := bad_size(height, width):
        return error
    allow(max(start.shape[0], step.shape[0]), height * width)
    counts = np.arange(height * width, dtype=np.float64).reshape(1, height, width)
    return add(start, multiply(step, Values(counts)))


@function("FILTER", "array array lazy?", ignores=lambda row, keep, *_: keep.numbers == 0)
def filter_(source: Range, include: Range, if_empty: Lazy | None) -> Operand:
    values, tests = read(source), as_logical(read(include))
    across = tests.shape[1:] != (values.shape[1], 1) and tests.shape[1] == 1
    values, tests = _turned(values, across), _turned(tests, across)
    result: Operand
    if agreed((fault := first_error(tests)).kinds):
        result = fault
    elif tests.shape[2] != 1 or tests.shape[1] not in (1, values.shape[1]):
        result = Values.error(VALUE)
    else:
        flags = np.broadcast_to(tests.numbers[:, :, 0] != 0, (tests.shape[0], values.shape[1]))
        result = _turned(_kept(values, flags), across)
        if if_empty and not flags.any():
            result = if_empty.operand()
    return steered(result, influence(tests))


def _sorted(values: Values, keys: list[tuple[Values, int]]) -> Values:
    """Each key has shape (cells or 1, rows) and a direction. Blanks come last either way."""
    lanes = []
    for key, direction in keys:
        if direction not in (1, -1):
            return Values.error(VALUE)
        kinds = np.minimum(key.kinds, FIRST_ERROR)
        lanes += [kinds == BLANK, direction * TYPE_ORDER[kinds], direction * ranks(key)[0]]
    order = np.lexsort(np.broadcast_arrays(*lanes[::-1]))
    return switched(_rows_at(values, order), influence(*(key for key, _ in keys)))


def _settings(source: Range) -> tuple[list[int], Values]:
    """The whole numbers in an array, and one value that stands for its errors and dependence."""
    given = as_integer(read(source))
    if given.shape[0] > 1:
        raise Split(np.unique(given.numbers, axis=0, return_inverse=True)[1].ravel())
    numbers = np.clip(given.numbers, -(2**40), 2**40).astype(np.int64).ravel().tolist()
    return numbers, switched(first_error(given), influence(given))


def _decided(result: Values, *settings: Values) -> Values:
    return switched(unless(result, *settings), *settings)


@function("SORT", "array array~1 array~1 logical=FALSE")
def sort(source: Range, index: Range, order: Range, by_column: Values) -> Values:
    across = setting(by_column)
    values = _turned(read(source), across)
    (columns, first), (directions, second) = _settings(index), _settings(order)
    result = Values.error(VALUE)
    if all(1 <= c <= values.shape[2] for c in columns) and len(directions) in (1, len(columns)):
        keys = [(values[:, :, c - 1], d) for c, d in zip(columns, directions * len(columns))]
        result = _turned(_sorted(values, keys), across)
    return _decided(result, first, second)


@function("SORTBY", "array array array*")
def sort_by(source: Range, *arguments: Range) -> Values:
    values, keys = read(source), [read(key) for key in arguments[::2]]
    across = keys[0].shape[2] > 1
    values, keys = _turned(values, across), [_turned(key, across) for key in keys]
    if any(key.shape[1:] != (values.shape[1], 1) for key in keys):
        return _decided(Values.error(VALUE), *(key for key in keys if key.shape[1:] == (1, 1)))
    # An order that is left empty or left out is ascending.
    given = [
        Values.single(1.0) if isinstance(order, Values) and (order.kinds == BLANK).all() else order
        for order in [*arguments[1::2], Values.single(1.0)][: len(keys)]
    ]
    orders = list(map(_settings, given))
    directions = [numbers[0] if len(numbers) == 1 else 0 for numbers, _ in orders]
    result = _sorted(values, [(key[:, :, 0], d) for key, d in zip(keys, directions)])
    return _decided(_turned(result, across), *(decider for _, decider in orders))


@function("UNIQUE", "array logical=FALSE logical=FALSE")
def unique(source: Range, by_column: Values, exactly_once: Values) -> Values:
    across, once = setting(by_column), setting(exactly_once)
    values = _turned(read(source), across)
    codes = identities(values)
    order = np.lexsort(codes.transpose(2, 0, 1))
    ordered = np.take_along_axis(codes, order[:, :, None], axis=1)
    changes = (ordered[:, 1:] != ordered[:, :-1]).any(axis=2)
    edges = np.pad(changes, ((0, 0), (1, 1)), constant_values=True)
    flags = np.empty(order.shape, bool)
    np.put_along_axis(flags, order, edges[:, :-1] & (edges[:, 1:] | (not once)), axis=1)
    return switched(_turned(_kept(values, flags), across), influence(values))


def _window(source: Range, rows: range, columns: range) -> Range:
    if not rows or not columns:
        return Values.error(CALC)
    if isinstance(source, Values):
        return source[:, rows.start : rows.stop, columns.start : columns.stop]
    top, left = source.top, source.left
    return source.at(top + rows[0], left + columns[0], top + rows[-1], left + columns[-1])


def _declare_cut(name: str, cut: Callable[[int], slice]) -> None:
    @function(name, "array integer? integer?")
    def cut_down(source: Range, *counts: Values | None) -> Range:
        spans = (range(length) for length in extent(source))
        rows, columns = (span[cut(setting(n))] if n else span for span, n in zip(spans, counts))
        return _window(source, rows, columns)


_declare_cut("TAKE", lambda count: slice(count) if count >= 0 else slice(count, None))
_declare_cut("DROP", lambda count: slice(count, None) if count >= 0 else slice(count))


@function("TRIMRANGE", "array integer~3 integer~3")
def trim_range(source: Range, *modes: Values) -> Operand:
    if isinstance(source, Reference):
        if source.count > 1:
            raise Split(np.arange(source.count))
        slots = source.occupied()
        values = source.store.read(slots)
        _, rows, columns = source.store.places(slots[values.kinds != BLANK])
        rows, columns = rows - source.top, columns - source.left
    else:
        if (values := source).shape[0] > 1:
            raise Split(np.arange(values.shape[0]))
        rows, columns = np.nonzero(values.kinds[0] != BLANK)
    spans = []
    for used, length, mode in zip((rows, columns), extent(source), map(setting, modes)):
        if not 0 <= mode <= 3:
            return Values.error(VALUE)
        first, last = used.min(initial=length), used.max(initial=-1)
        spans.append(range(first if mode & 1 else 0, last + 1 if mode & 2 else length))
    result = _window(source, *spans) if all(spans) else Values.error(REF)
    # A cell that the variables reach is never blank, but an element of an array can become so.
    return steered(result, influence(values)) if isinstance(source, Values) else result


@function("EXPAND", "array integer? integer? value?")
def expand(
    source: Range, rows: Values | None, columns: Values | None, pad: Values | None
) -> Values:
    values = read(source)
    for axis, wanted in ((1, rows), (2, columns)):
        length = setting(wanted) if wanted else values.shape[axis]
        if not values.shape[axis] <= length <= LAST_ROW:
            return Values.error(NUM if length > LAST_ROW else VALUE)
        values = _grown(values, axis, length, pad or _NOT_AVAILABLE)
    return values


def _stack(across: bool, *sources: Range) -> Values:
    parts = [_turned(read(source), across) for source in sources]
    count, width = (max(part.shape[axis] for part in parts) for axis in (0, 2))
    allow(count, width * sum(part.shape[1] for part in parts))
    filler = _NOT_AVAILABLE.broadcast(count, 1, 1)
    return _turned(concatenate([_grown(part, 2, width, filler) for part in parts], 1), across)


def _choose(across: bool, source: Range, *indices: Range) -> Values:
    values = _turned(read(source), across)
    lists, deciders = zip(*map(_settings, indices))
    rows = np.concatenate(lists)
    result = Values.error(VALUE)
    if ((rows != 0) & (abs(rows) <= values.shape[1])).all():
        result = _turned(_rows_at(values, (rows - (rows > 0))[None]), across)
    return _decided(result, *deciders)


def _to_line(across: bool, source: Range, ignore: Values, by_column: Values) -> Values:
    if not 0 <= (mode := setting(ignore)) <= 3:
        return Values.error(VALUE)
    values = clipped(source)[0] if mode & 1 else read(source)
    values = _turned(values, setting(by_column)).reshape(values.shape[0], -1, 1)
    if mode:
        kinds = values.kinds[:, :, 0]
        left_out = (kinds == BLANK) & bool(mode & 1) | (kinds >= FIRST_ERROR) & bool(mode & 2)
        values = switched(_kept(values, ~left_out), influence(values), form=Form.GUARD)
    return _turned(values, across)


def _wrap(across: bool, source: Range, count: Values, pad: Values | None) -> Values:
    values, width = read(source), setting(count)
    if min(values.shape[1:]) > 1 or width < 1:
        return Values.error(VALUE if min(values.shape[1:]) > 1 else NUM)
    values = values.reshape(values.shape[0], -1, 1)
    values = _grown(values, 1, -(-values.shape[1] // width) * width, pad or _NOT_AVAILABLE)
    return _turned(values.reshape(values.shape[0], -1, width), across)


for _down, _across, _line, _kernel in (
    ("VSTACK", "HSTACK", "array+", _stack),
    ("CHOOSEROWS", "CHOOSECOLS", "array array+", _choose),
    ("TOCOL", "TOROW", "array integer=0 logical=FALSE", _to_line),
    ("WRAPROWS", "WRAPCOLS", "array integer value?", _wrap),
):
    function(_down, _line)(partial(_kernel, False))
    function(_across, _line)(partial(_kernel, True))


@function("PERCENTOF", "areas areas")
def share(part: Source, everything: Source) -> Values:
    return divide(sum_(part), sum_(everything))
