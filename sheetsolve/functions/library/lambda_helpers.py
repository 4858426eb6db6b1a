"""MAP, REDUCE and the other functions that call a LAMBDA."""

from collections import deque
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.reference import Reference, allow
from sheetsolve.cells.store import key
from sheetsolve.cells.values import CALC, VALUE, Values, concatenate
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.dynamic_arrays import bad_size, extent, setting
from sheetsolve.functions.runner import aligned, as_values
from sheetsolve.functions.site import RANDOM, Areas, Lambda, Operand, Range, here, read

MOST_STEPS = 100_000
# Whether the first axis of arrays runs over an outer helper's calls, in place of a block's cells.
_BATCHED: ContextVar[bool] = ContextVar("batched", default=False)


def _draws_random() -> bool:
    site = here()
    own = site.store.index.find(key(site.sheet, site.rows, site.columns))
    return bool(site.calls(own, RANDOM).any())


def _mapped(
    callee: Lambda, height: int, width: int, arguments: Callable[[Ints], list[Operand]]
) -> Values:
    """One call for each element, all made at once as if they were the cells of a block."""
    if _BATCHED.get() or len(here().rows) > 1:
        raise Split(np.arange(len(here().rows)))
    allow(1, height * width)
    every = np.arange(height * width)
    # Calls made at once would share one random number.
    waiting = list(every[::-1, None]) if _draws_random() else [every]
    results: list[Values] = []
    while waiting:
        if len(results) > MOST_STEPS:
            raise Gap(f"calls a LAMBDA more than {MOST_STEPS:,} times, one call at a time")
        elements = waiting.pop()
        token = _BATCHED.set(len(elements) > 1)
        try:
            result = as_values(callee.call(*arguments(elements)))
        except Split:
            waiting += np.array_split(elements, 2)[::-1]
            continue
        finally:
            _BATCHED.reset(token)
        if result.shape[1:] != (1, 1):
            return Values.error(CALC)
        results.append(result.broadcast(len(elements), 1, 1))
    return concatenate(results).reshape(1, height, width)


def _element(source: Range, rows: Ints, columns: Ints) -> Range:
    """A cell of a range stays a reference, so that ROW and OFFSET can take it."""
    if isinstance(source, Values):
        return source[:, rows, columns].reshape(-1, 1, 1)
    top, left = source.top + rows, source.left + columns
    return source.at(top, left, top, left)


@function("MAP", "array any+")
def map_(first: Range, *rest: Operand) -> Operand:
    *others, callee = rest
    if not isinstance(callee, Lambda) or any(isinstance(o, Lambda | Areas) for o in others):
        return Values.error(VALUE)
    sources: list[Range] = [first]
    for other in others:
        plain = isinstance(other, Reference) and other.faults is None and not other.steering
        sources.append(other if isinstance(other, Reference) and plain else as_values(other))
    height, width = map(max, zip(*map(extent, sources)))
    if len(set(map(extent, sources))) > 1:
        arrays = aligned(list(map(read, sources)))
        sources = [array.broadcast(array.shape[0], height, width) for array in arrays]
    return _mapped(
        callee, height, width, lambda at: [_element(s, *np.divmod(at, width)) for s in sources]
    )


@function("MAKEARRAY", "integer integer lambda")
def make_array(rows: Values, columns: Values, callee: Lambda) -> Values:
    height, width = setting(rows), setting(columns)
    if bad_size(height, width):
        return Values.error(VALUE)

    def places(at: Ints) -> list[Operand]:
        return [Values(index.reshape(-1, 1, 1) + 1.0) for index in np.divmod(at, width)]

    return _mapped(callee, height, width, places)


@function("BYROW", "array lambda")
def by_row(source: Range, callee: Lambda) -> Values:
    def rows(at: Ints) -> list[Operand]:
        if isinstance(source, Values):
            return [source[0, at, None, :]]
        return [source.at(source.top + at, source.left, source.top + at, source.right)]

    return _mapped(callee, extent(source)[0], 1, rows)


@function("BYCOL", "array lambda")
def by_column(source: Range, callee: Lambda) -> Values:
    def columns(at: Ints) -> list[Operand]:
        if isinstance(source, Values):
            return [source[0].moved(np.transpose)[at, :, None]]
        return [source.at(source.top, source.left + at, source.bottom, source.left + at)]

    return _mapped(callee, 1, extent(source)[1], columns)


def _accumulated(initial: Range | None, source: Range, callee: Lambda) -> Iterator[Operand]:
    """With no initial value, the first element is the first result."""
    height, width = extent(source)
    if height * width > MOST_STEPS:
        raise Gap(f"calls a LAMBDA more than {MOST_STEPS:,} times in turn")
    read(source)  # asks for all its cells at once, should any be waiting
    so_far: Operand | None = initial
    for row, column in np.ndindex(height, width):
        item = _element(source, row, column)
        so_far = item if so_far is None else callee.call(so_far, item)
        yield so_far


@function("REDUCE", "array? array lambda")
def reduce_(initial: Range | None, source: Range, callee: Lambda | None) -> Operand:
    if callee is None:
        return Values.error(VALUE)
    return deque(_accumulated(initial, source, callee), maxlen=1)[0]


@function("SCAN", "array? array lambda")
def scan(initial: Range | None, source: Range, callee: Lambda | None) -> Values:
    if callee is None:
        return Values.error(VALUE)
    steps = list(map(as_values, _accumulated(initial, source, callee)))
    if any(step.shape[1:] != (1, 1) for step in steps):
        return Values.error(CALC)
    count = max(step.shape[0] for step in steps)
    joined = concatenate([step.broadcast(count, 1, 1) for step in steps], axis=1)
    return joined.reshape(count, *extent(source))
