"""MATCH, VLOOKUP and their kin. All the cells of a block search their table together."""

from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import LAST_ROW
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Reference, compact
from sheetsolve.cells.values import BLANK, FIRST_ERROR, NA, REF, TEXT, VALUE, Values, select
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed
from sheetsolve.functions.library.references import part_of, placed, whole
from sheetsolve.functions.ordering import (
    equal_runs,
    has_wildcards,
    identities,
    matching,
    ranks,
)
from sheetsolve.functions.runner import steered
from sheetsolve.functions.site import Lazy, Operand, Range, influence, is_typed, read, texts
from sheetsolve.functions.windows import size, strips
from sheetsolve.graph.intervals import Interval


class _Lookup:
    """Each method gives, for each key, a position in its window counting from 1, or 0 for none."""

    def __init__(self, keys: Values, vector: Range) -> None:
        found = strips(vector)
        self.strip = found.values[0]
        count = max(keys.shape[0], len(found.windows))
        self.keys = keys.reshape(-1).broadcast(count)
        self.starts = np.broadcast_to(found.windows.starts, count)
        self.stops = np.broadcast_to(found.windows.stops, count)

    def _end_of(self, places: Ints, begins: Ints, ends: Ints, last: bool) -> Ints:
        """The first or last of each run of places."""
        chosen = np.append(places, 0)[ends - 1 if last else begins]
        return np.where(ends > begins, chosen - self.starts + 1, 0)

    def _among(self, flags: Bools, last: bool) -> Ints:
        places = np.flatnonzero(flags)
        begins, ends = places.searchsorted([self.starts, self.stops])
        return self._end_of(places, begins, ends, last)

    def equal(self, wildcards: bool, last: bool = False, keys: Values | None = None) -> Ints:
        keys = keys or self.keys
        codes, wanted = identities(self.strip), identities(keys)
        if len(wanted) == 1:
            found = self._among(codes == wanted, last)
        else:
            found = self._end_of(*equal_runs(codes, wanted, self.starts, self.stops), last)
        is_text = keys.kinds == TEXT
        for position in np.unique(keys.numbers[is_text]).tolist() if wildcards else ():
            if has_wildcards(pattern := texts().strings[int(position)]):
                matches = self._among(matching(pattern, self.strip), last)
                found = np.where(is_text & (keys.numbers == position), matches, found)
        return found

    def _by_type(self) -> list[tuple[Bools, Ints]]:
        """For each type of key, the keys of that type and the places of its like."""
        types = [t for t in np.unique(self.keys.kinds) if t != BLANK and t < FIRST_ERROR]
        return [(self.keys.kinds == t, np.flatnonzero(self.strip.kinds == t)) for t in types]

    def bisect(self, sign: int) -> Ints:
        """The last entry not past the key in a sorted vector; `sign` is -1 for a descending one."""
        entries, keys = (sign * lane for lane in ranks(self.strip, self.keys))
        found = np.zeros(len(keys), np.int64)
        for typed, places in self._by_type():
            ordered = np.append(entries[places], np.inf)
            begins, ends = places.searchsorted([self.starts, self.stops])
            if (ordered[1:] >= ordered[:-1]).all():
                low: Ints = np.clip(ordered.searchsorted(keys, "right"), begins, ends)
            else:
                low = _probe(ordered, keys, begins, ends)
            found = np.where(typed, self._end_of(places, begins, low, last=True), found)
        return found

    def nearest(self, sign: int, last: bool) -> Ints:
        """The entry equal to the key, else the next smaller (or, with -1, larger), in any order."""
        window = compact(self.starts * (self.strip.shape[0] + 1) + self.stops)
        if not isinstance(window, int):
            raise Split(window)
        entries, keys = (sign * lane for lane in ranks(self.strip, self.keys))
        nearest = np.full(len(keys), -1)
        for typed, places in self._by_type():
            places = places[np.argsort(entries[places])]
            below = entries[places].searchsorted(keys, "right") - 1
            nearest = np.where(typed, np.append(places, -1)[below], nearest)
        return self.equal(False, last, select(nearest >= 0, self.strip[nearest], self.keys))


def _probe(entries: Floats, keys: Floats, low: Ints, high: Ints) -> Ints:
    """Excel's binary search step by step, as its answer on unsorted data depends on the steps."""
    run_ends = np.flatnonzero(np.append(entries[1:] != entries[:-1], True)) + 1
    while (active := low < high).any():
        middle = np.where(active, (low + high - 1) // 2, 0)
        probe = entries[middle]
        hit = active & (probe == keys)
        past_run = np.minimum(run_ends[run_ends.searchsorted(middle, "right")], high)
        low = np.where(hit, past_run, np.where(active & (probe < keys), middle + 1, low))
        high = np.where(hit, past_run, np.where(active & (probe > keys), middle, high))
    return low


def _is_vector(source: Range) -> bool:
    height, width = size(source)
    return bool(agreed((height == 1) | (width == 1)))


def _classic(key: Values, vector: Range, sign: int) -> Ints:
    search = _Lookup(key, vector)
    found = search.bisect(sign) if sign else search.equal(wildcards=True)
    has_key: Bools = search.keys.kinds != BLANK
    return found * has_key


def _finished(result: Range, searched: Range) -> Operand:
    """An error given in place of the table is the result."""
    if is_typed(searched):
        result = read(result).after(searched)
    return steered(result, influence(searched))


def _position(found: Ints, vector: Range) -> Operand:
    found = found.reshape(-1, 1, 1)
    return _finished(Values(found.astype(np.float64)).failing(found == 0, NA), vector)


def _entry(source: Range, row: int | Ints, column: int | Ints, faults: Ints) -> Values:
    return read(part_of(source, np.maximum(row, 1), np.maximum(column, 1), faults))


def _any_position(*_: Interval) -> Interval:
    return Interval.between(1.0, LAST_ROW, error=True)


@function(
    "MATCH",
    "key array number=1",
    ignores=lambda key, row, kind: kind.numbers == 0,
    bounds=_any_position,
)
def match(key: Values, vector: Range, kind: Values) -> Operand:
    if not _is_vector(vector):
        return Values.error(NA)
    sign = agreed(np.sign(kind.numbers))
    return steered(_position(_classic(key, vector, sign), vector), kind)


def _declare_table_lookup(name: str, down: bool) -> None:
    @function(name, "key array integer logical=TRUE", expands=True, picks=lambda *given: given[1:2])
    def table_lookup(key: Values, table: Range, number: Values, is_sorted: Values) -> Operand:
        vector = part_of(table, *((0, 1) if down else (1, 0)))
        found, line = _classic(key, vector, agreed(is_sorted.numbers)), whole(number)
        faults = np.select([found == 0, line < 1, line > size(table)[down]], [NA, VALUE, REF], 0)
        if down:
            return _finished(_entry(table, found, line, faults), vector)
        return _finished(_entry(table, line, found, faults), vector)


_declare_table_lookup("VLOOKUP", down=True)
_declare_table_lookup("HLOOKUP", down=False)


def _may_overrun(addresses: Sequence[Reference | None]) -> bool:
    if len(addresses) < 3:
        return False
    _, table, results = addresses[:3]
    return not (table and results) or bool(
        np.any(np.maximum(table.height, table.width) > results.height * results.width)
    )


@function(
    "LOOKUP",
    "key array array?",
    ignores=lambda key, row, *_: row.kinds >= FIRST_ERROR,
    strays=_may_overrun,
    expands=True,
    picks=lambda _, table, results: [results or table],
)
def lookup(key: Values, table: Range, results: Range | None) -> Operand:
    height, width = size(table)
    across = agreed(width > height)
    vector = part_of(table, across, 1 - across)
    found = _classic(key, vector, 1)
    results = results or part_of(table, height * across, width * (1 - across))
    if not _is_vector(results):
        return Values.error(NA)
    height, width = size(results)
    rows, columns = np.where(width > 1, 1, found), np.where(width > 1, found, 1)
    faults = (found == 0) * NA
    if isinstance(results, Reference) and np.any(found > height * width):
        # Excel reads on past the end of a result range that is too short.
        corner = results.top + rows - 1, results.left + columns - 1
        return _finished(read(placed(results, corner * 2, faults)), vector)
    faults = np.where(found > height * width, NA, faults)
    return _finished(_entry(results, rows, columns, faults), vector)


def _modern(key: Values, vector: Range, match_mode: Values, search_mode: Values) -> Ints | None:
    how, direction = agreed(match_mode.numbers), agreed(search_mode.numbers)
    if how not in (-1, 0, 1, 2) or abs(direction) not in (1, 2) or not _is_vector(vector):
        return None
    # On the sorted data that a binary search demands, a plain search finds the same value.
    search, last = _Lookup(key, vector), direction == -1
    return search.nearest(-how, last) if abs(how) == 1 else search.equal(how == 2, last)


@function("XMATCH", "key array integer~0 integer~1", bounds=_any_position)
def xmatch(key: Values, vector: Range, match_mode: Values, search_mode: Values) -> Operand:
    found = _modern(key, vector, match_mode, search_mode)
    return Values.error(VALUE) if found is None else _position(found, vector)


@function(
    "XLOOKUP",
    "key array array lazy? integer~0 integer~1",
    expands=True,
    refers=True,
    picks=lambda *given: given[2:4],
)
def xlookup(
    key: Values, vector: Range, results: Range, missing: Lazy | None, *modes: Values
) -> Operand:
    found = _modern(key, vector, *modes)
    (height, width), (result_height, result_width) = size(vector), size(results)
    down = (width == 1) & (height == result_height)
    if found is None or not agreed(down | ((height == 1) & (width == result_width))):
        return _finished(Values.error(VALUE), vector)
    at = np.maximum(found, 1)
    result = part_of(results, np.where(down, at, 0), np.where(down, 0, at), (found == 0) * NA)
    if missing and not found.all():
        if found.any():
            raise Split(found > 0)
        return steered(missing.operand(), influence(vector))
    return _finished(result, vector)
