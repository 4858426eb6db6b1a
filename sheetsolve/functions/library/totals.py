"""Sums, counts, averages and extremes."""

from collections.abc import Callable, Iterator
from functools import cache, reduce

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Reference, allow
from sheetsolve.cells.values import (
    BLANK,
    DIV0,
    FIRST_ERROR,
    LOGICAL,
    NA,
    NUMBER,
    ONE,
    TEXT,
    VALUE,
    ZERO,
    Values,
    concatenate,
    select,
)
from sheetsolve.functions.coercion import as_number
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.operators import add, divide, multiply, subtract
from sheetsolve.functions.site import Areas, Conversion, Range, here, influence, is_typed, switched
from sheetsolve.functions.windows import (
    Reduction,
    Windows,
    clipped,
    largest,
    same_size,
    size,
    smallest,
    strips,
    total,
)
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form

Source = Range | Areas


def items(*sources: Source, typed: bool = True) -> Iterator[tuple[Values, Windows]]:
    """Each range as a strip. With `typed`, a value given directly counts as a number."""
    for source in sources:
        for part in source.parts if isinstance(source, Areas) else (source,):
            if is_typed(part) and typed:
                part = as_number(part)
            if isinstance(part, Reference) and part.count == 1 and not part.is_cell:
                strip = part.store.read(part.occupied())
                yield strip, Windows.tiling(1, strip.shape[0])
            else:
                found = strips(part)
                yield found.values[0], found.windows
            if isinstance(part, Reference) and part is not source and part.steering:
                yield switched(ZERO, influence(*part.steering)).reshape(1), Windows(0, 0)


@cache
def _filling(filler: float) -> Conversion:
    def convert(values: Values) -> Values:
        if values.tags is None:
            return values
        numbers = np.where(values.tags == NUMBER, values.numbers, filler)
        return Values(numbers, values.errors, values.nodes)

    return Conversion(convert=convert, converted=lambda given: given.or_filler(filler))


def numbers_or(values: Values, filler: float) -> Values:
    """Blanks, texts and logicals replaced. They keep their nodes, as they may turn into numbers."""
    return _filling(filler)(values)


def _zero_for_none(extreme: Values) -> Values:
    return Values(
        np.where(np.isinf(extreme.numbers), 0.0, extreme.numbers), extreme.tags, extreme.nodes
    )


def _or_zero(extreme: Interval) -> Interval:
    unlimited = np.isinf(extreme.low) | np.isinf(extreme.high)
    return extreme.unless(unlimited, extreme | Interval.between(0.0, 0.0))


# The largest or the smallest of no numbers is 0.
_OF_NONE = Conversion(convert=_zero_for_none, converted=_or_zero)


def counted(strip: Values, windows: Windows, flags: Bools) -> Values:
    """A count that changes with the variables only if they can change a value's type."""
    return switched(Values(windows.count(flags)), influence(strip), form=Form.TALLY)


def side_by_side(parts: list[Values]) -> Values:
    """Arrays joined along the last axis, for each cell."""
    count = max(part.shape[0] for part in parts)
    if len(parts) > 1:
        allow(count, sum(part.shape[-1] for part in parts))
    return concatenate([part.broadcast(count, *part.shape[1:]) for part in parts], axis=-1)


def sample(*sources: Source, texts_count: bool = False) -> tuple[Values, Bools]:
    """Of shape (cells, 1, 1, items): the numbers and errors, 0 for the rest, and which count."""
    parts = [
        windows.padded(all_as_numbers(strip) if texts_count else strip)
        for strip, windows in items(*sources)
    ]
    values = side_by_side(parts)[:, None, None]
    return numbers_or(values, 0.0), values.kinds == NUMBER


def all_as_numbers(strip: Values) -> Values:
    """As AVERAGEA and its kin see a range: a text is 0 and a logical is 0 or 1."""
    kinds = strip.kinds
    tags = np.where((kinds == TEXT) | (kinds == LOGICAL), np.uint8(NUMBER), kinds)
    return Values(np.where(kinds == TEXT, 0.0, strip.numbers), tags, strip.nodes)


def _combine(parts: list[Values], reduction: Reduction) -> Values:
    return parts[0] if len(parts) == 1 else reduction(side_by_side(parts))[..., None]


def _sum_of(pieces: list[tuple[Values, Windows]], term: Callable[[Values], Values]) -> Values:
    return _combine([w.fold(term(numbers_or(strip, 0.0)), total) for strip, w in pieces], total)


def _count_of(pieces: list[tuple[Values, Windows]], test: Callable[[Ints], Bools]) -> Values:
    return reduce(add, [counted(strip, windows, test(strip.kinds)) for strip, windows in pieces])


def _average_of(pieces: list[tuple[Values, Windows]]) -> Values:
    graph = here().graph
    # What is always a number or an error always counts, as an error is the result anyway.
    bare = [
        (strip if graph and graph.has_mixed_nodes(strip) else strip.bare, w) for strip, w in pieces
    ]
    return divide(_sum_of(pieces, lambda x: x), _count_of(bare, lambda tags: tags == NUMBER))


def extreme_of(pieces: list[tuple[Values, Windows]], reduction: Reduction) -> Values:
    parts = [w.fold(numbers_or(strip, reduction.identity), reduction) for strip, w in pieces]
    result, graph = _combine(parts, reduction), here().graph
    mixed = graph is not None and any(graph.has_mixed_nodes(strip) for strip, _ in pieces)
    return _OF_NONE(result, always=mixed or bool(np.isinf(result.numbers).any()))


def _with_texts(sources: tuple[Source, ...]) -> list[tuple[Values, Windows]]:
    return [(all_as_numbers(strip), windows) for strip, windows in items(*sources)]


def _adds_nothing(*rows: Values) -> bool:
    return not any(numbers_or(row, 0.0).numbers.any() for row in rows)


def _has_no_number(*rows: Values) -> bool:
    return not any((row.kinds == NUMBER).any() for row in rows)


def _some_factor_is_zero(*rows: Values) -> bool:
    return any(map(_adds_nothing, rows))


@function("SUM", "areas+", quick=lambda *terms: sum(terms), ignores=_adds_nothing, expands=True)
def sum_(*sources: Source) -> Values:
    return _sum_of(list(items(*sources)), lambda x: x)


@function("SUMSQ", "areas+", ignores=_adds_nothing, expands=True)
def sum_of_squares(*sources: Source) -> Values:
    return _sum_of(list(items(*sources)), lambda x: multiply(x, x))


@function("COUNT", "areas+", ignores=_has_no_number)
def count(*sources: Source) -> Values:
    pieces = list(items(*sources))
    # Unlike an average, a count skips an error value and goes on.
    numbers = _count_of(pieces, lambda tags: tags == NUMBER)
    return switched(numbers, influence(*(strip for strip, _ in pieces)), form=Form.GUARD)


@function("COUNTA", "areas+")
def count_all(*sources: Source) -> Values:
    return _count_of(list(items(*sources)), lambda tags: tags != BLANK)


@function(
    "AVERAGE",
    "areas+",
    quick=lambda *terms: sum(terms) / len(terms),
    ignores=_has_no_number,
    expands=True,
)
def average(*sources: Source) -> Values:
    return _average_of(list(items(*sources)))


@function("AVERAGEA", "areas+")
def average_all(*sources: Source) -> Values:
    return _average_of(_with_texts(sources))


@function(
    "MAX", "areas+", quick=lambda *terms: max(terms), ignores=lambda *rows: True, expands=True
)
def maximum(*sources: Source) -> Values:
    return extreme_of(list(items(*sources)), largest)


@function(
    "MIN", "areas+", quick=lambda *terms: min(terms), ignores=lambda *rows: True, expands=True
)
def minimum(*sources: Source) -> Values:
    return extreme_of(list(items(*sources)), smallest)


@function("MAXA", "areas+")
def maximum_all(*sources: Source) -> Values:
    return extreme_of(_with_texts(sources), largest)


@function("MINA", "areas+")
def minimum_all(*sources: Source) -> Values:
    return extreme_of(_with_texts(sources), smallest)


@function("PRODUCT", "areas+")
def product(*sources: Source) -> Values:
    values, present = sample(*sources)
    factors = Values(np.where(present, values.numbers, 1.0), values.tags, values.nodes)
    # In pairs, so that a variable times constants is still seen to be linear.
    while (length := factors.shape[-1]) > 1:
        if length % 2:
            factors = side_by_side([factors, ONE[..., None]])
        factors = multiply(factors[..., 0::2], factors[..., 1::2])
    result = factors[..., 0]
    return Values(result.numbers * present.any(axis=-1), result.tags, result.nodes)


def _rows(values: Values) -> Values:
    return values.reshape(values.shape[0], 1, 1, -1)


@function("SUMPRODUCT", "array+", ignores=_some_factor_is_zero, expands=True)
def sum_of_products(*sources: Range) -> Values:
    if not same_size(*sources):
        failed = [s for s in sources if is_typed(s)]
        return Values.error(VALUE).after(*failed)
    # One range given twice is read once, so that its squares are seen as such.
    distinct = list(dict.fromkeys(sources))
    read = dict(zip(distinct, (numbers_or(_rows(array), 0.0) for array in clipped(*distinct))))
    shape = np.broadcast_shapes(*(array.shape for array in read.values()))
    allow(shape[0], shape[-1])
    return total(reduce(multiply, (read[source] for source in sources)))


def pairs(first: Range, second: Range) -> tuple[Values, Values, Bools] | None:
    """As `sample`, where a pair counts only if both are numbers. None if the counts differ."""
    unequal = np.ravel(np.multiply(*size(first)) != np.multiply(*size(second)))
    if unequal.all():
        return None
    if unequal.any():
        raise Split(unequal)
    x, y = map(_rows, clipped(first, second))
    shape = np.broadcast_shapes(x.shape, y.shape)
    allow(shape[0], shape[-1])
    present = (x.kinds == NUMBER) & (y.kinds == NUMBER)
    if x.tags is None and y.tags is None:
        return x, y, present
    deciders = influence(x, y)
    x, y = (select(present | (v.kinds >= FIRST_ERROR), numbers_or(v, 0.0), ZERO) for v in (x, y))
    return switched(x, deciders, form=Form.TALLY), y, present


def _declare_paired(name: str, term: Callable[[Values, Values], Values]) -> None:
    @function(name, "array array", expands=True)
    def paired(first: Range, second: Range) -> Values:
        found = pairs(first, second)
        if found is None:
            return Values.error(NA)
        x, y, present = found
        return total(term(x, y)).failing(~present.any(axis=-1), DIV0)


def square(x: Values) -> Values:
    return multiply(x, x)


_declare_paired("SUMXMY2", lambda x, y: square(subtract(x, y)))
_declare_paired("SUMX2MY2", lambda x, y: subtract(square(x), square(y)))
_declare_paired("SUMX2PY2", lambda x, y: add(square(x), square(y)))
