"""COUNTIF, SUMIF and their kin.

The rows that each cell selects are brought together by sorting, so that they form a window.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Reference, allow, compact
from sheetsolve.cells.values import (
    BLANK,
    EMPTY,
    ERRORS,
    NUMBER,
    TEXT,
    VALUE,
    Scalar,
    Values,
    concatenate,
    select,
)
from sheetsolve.functions.coercion import for_each_text, spelled_number
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.operators import COMPARISONS, divide
from sheetsolve.functions.library.totals import counted, extreme_of, numbers_or
from sheetsolve.functions.ordering import equal_runs, has_wildcards, identities, matching, ranks
from sheetsolve.functions.site import Range, influence, is_typed, switched, texts
from sheetsolve.functions.windows import Windows, largest, same_size, size, smallest, strips, total

_TESTS = ["=", "<>", "<", "<=", ">", ">=", "like", "unlike", "empty"]
_PREFIX = re.compile(r"<>|<=|>=|[=<>]|")
_WORDS: dict[str, Scalar] = {"TRUE": True, "FALSE": False, **{e.value: e for e in ERRORS}}


def _parse(text: str) -> tuple[int, Scalar]:
    prefix = _PREFIX.match(text)
    symbol = prefix[0] if prefix else ""
    rest, test = text[len(symbol) :], symbol or "="
    if not rest and test in ("=", "<>"):
        return _TESTS.index(symbol or "empty"), None
    number = spelled_number(rest)
    operand = _WORDS.get(rest.upper(), rest) if number is None else number
    if isinstance(operand, str) and has_wildcards(rest):
        test = {"=": "like", "<>": "unlike"}.get(test, test)
    return _TESTS.index(test), operand


def _numbers_for_numerals(values: Values) -> Values:
    """A criterion for a number also selects a text that spells it."""
    is_text = values.kinds == TEXT
    if not is_text.any():
        return values
    spelled = np.full(values.shape, np.nan)
    spelled[is_text] = for_each_text(values.numbers[is_text], spelled_number)
    return select(np.isnan(spelled), values, Values(spelled))


@dataclass(frozen=True)
class Criterion:
    """One test, with an operand for each cell or one for all."""

    test: str
    operands: Values

    @classmethod
    def of(cls, given: Values) -> "Criterion":
        kinds = given.kinds.ravel()
        # A criterion in an empty cell selects zeros.
        operands = Values(given.numbers.ravel(), np.where(kinds == BLANK, np.uint8(NUMBER), kinds))
        is_text = kinds == TEXT
        tests = np.zeros(len(kinds), np.int64)
        if is_text.any():
            distinct, back = np.unique(operands.numbers[is_text], return_inverse=True)
            codes, parsed = zip(*(_parse(texts().strings[int(i)]) for i in distinct.tolist()))
            places = np.zeros(len(kinds), np.int64)
            places[is_text], tests[is_text] = back, np.array(codes)[back]
            operands = select(is_text, Values.encode(parsed, texts())[places], operands)
        code = compact(tests)
        if not isinstance(code, int):
            raise Split(code)
        shared = isinstance(compact(identities(operands)), int)
        return cls(_TESTS[code], operands[:1] if shared else operands)

    def selects(self, strip: Values, positions: Ints) -> Bools:
        """For positions in a strip of shape (cells or 1, any), which pass."""
        operands = self.operands[:, None]
        if self.test == "=":
            passing = identities(_numbers_for_numerals(strip))[positions] == identities(operands)
        elif self.test == "<>":
            passing = identities(strip)[positions] != identities(operands)
        elif self.test == "empty":
            codes = identities(concatenate([strip, Values.encode([""], texts())]))
            passing = ((strip.kinds == BLANK) | (codes[:-1] == codes[-1]))[positions]
        elif self.test.endswith("like"):
            if operands.shape[0] > 1:
                raise Split(operands.numbers.ravel())
            pattern = texts().strings[int(operands.numbers.item())]
            passing = (matching(pattern, strip) == (self.test == "like"))[positions]
        else:
            entries, limits = ranks(strip, operands)
            same_type = strip.kinds[positions] == operands.kinds
            passing = same_type & COMPARISONS[self.test](entries[positions], limits)
        return np.asarray(passing, np.bool_)


Condition = tuple[Values, Criterion]


def _by_testing(conditions: list[Condition], kept: Bools, windows: Windows) -> tuple[Ints, Windows]:
    positions = windows.positions
    allow(max(c.operands.shape[0] for _, c in conditions), positions.shape[1])
    passed = kept[positions] & (positions >= 0)
    for strip, criterion in conditions:
        passed = passed & criterion.selects(strip, positions)
    counts = passed.sum(axis=1)
    stops = np.cumsum(counts)
    return np.broadcast_to(positions, passed.shape)[passed], Windows(stops - counts, stops)


def _by_sorting(
    equal: list[Condition], ordered: list[Condition], kept: Bools, windows: Windows
) -> tuple[Ints, Windows]:
    """Sort by the columns tested for equality, and within that by the one that is bounded."""
    rows = np.flatnonzero(kept)
    if ordered:
        strip = ordered[0][0]
        rows = rows[strip.kinds[rows] == NUMBER]
        rows = rows[np.argsort(strip.numbers[rows], kind="stable")]
        starts, stops = np.zeros(1, np.int64), np.full(1, len(rows))
        for _, criterion in ordered:
            side = "right" if criterion.test in ("<=", ">") else "left"
            edge = strip.numbers[rows].searchsorted(criterion.operands.numbers, side)
            if criterion.test[0] == "<":
                stops = np.minimum(stops, edge)
            else:
                starts = np.maximum(starts, edge)
        stops = np.maximum(starts, stops)
    else:
        starts, stops = rows.searchsorted([windows.starts, windows.stops])
    codes: Ints | None = None
    for strip, criterion in equal:
        both = np.append(
            identities(_numbers_for_numerals(strip))[rows], identities(criterion.operands)
        )
        dense = np.unique(both, return_inverse=True)[1]
        if codes is None:
            codes = dense
        else:
            codes = np.unique(codes * len(both) + dense, return_inverse=True)[1]
    if codes is None:
        return rows, Windows(starts, stops)
    order, run_starts, run_stops = equal_runs(codes[: len(rows)], codes[len(rows) :], starts, stops)
    return rows[order], Windows(run_starts, run_stops)


def _select(conditions: list[Condition], windows: Windows) -> tuple[Ints, Windows]:
    """Positions in the strips, and each cell's window on those."""
    everywhere = np.arange(conditions[0][0].shape[0])[None]
    kept = np.ones(everywhere.size, bool)
    varying = []
    for strip, criterion in conditions:
        if criterion.operands.shape[0] == 1:
            kept &= criterion.selects(strip, everywhere)[0]
        else:
            varying.append((strip, criterion))
    equal = [condition for condition in varying if condition[1].test == "="]
    ordered = [
        (strip, criterion)
        for strip, criterion in varying
        if criterion.test in ("<", "<=", ">", ">=") and not criterion.operands.kinds.any()
    ]
    one_column = all(
        np.array_equal(identities(s), identities(ordered[0][0])) for s, _ in ordered[1:]
    )
    if len(equal) + len(ordered) * (one_column and len(windows) == 1) == len(varying):
        return _by_sorting(equal, ordered, kept, windows)
    return _by_testing(varying, kept, windows)


Finish = Callable[[Values, Windows], Values]


def _conditional(target: Range | None, tests: Sequence[Range], finish: Finish | None) -> Values:
    """`tests` alternates ranges and criteria. With no `finish`, the rows are counted."""
    ranges = [*tests[::2], *([target] if target else [])]
    given = [criterion for criterion in tests[1::2] if isinstance(criterion, Values)]
    failed = [r for r in ranges if is_typed(r)]
    if not same_size(*ranges):
        return Values.error(VALUE).after(*failed)
    found = strips(*ranges)
    criteria = list(map(Criterion.of, given))
    positions, windows = _select(list(zip(found.values, criteria)), found.windows)
    if finish:
        result = finish(found.values[-1][positions], windows)
    else:
        beyond = found.size - found.windows.lengths
        for criterion in criteria if np.any(beyond) else ():
            beyond = beyond * criterion.selects(EMPTY.reshape(1), np.zeros((1, 1), int))[:, 0]
        result = Values((windows.lengths + beyond).astype(np.float64).reshape(-1, 1, 1))
    return switched(result.after(*failed), influence(*found.values[: len(given)]), *given)


def _sum(strip: Values, windows: Windows) -> Values:
    return windows.fold(numbers_or(strip, 0.0), total)


def _average(strip: Values, windows: Windows) -> Values:
    return divide(_sum(strip, windows), counted(strip, windows, strip.kinds == NUMBER))


def _resized(target: Range | None, like: Range) -> Range:
    """SUMIF takes only the first cell from its sum range, and the size from the other."""
    if not isinstance(target, Reference) or same_size(target, like):
        return target or like
    height, width = size(like)
    bottom = np.minimum(target.top + height - 1, LAST_ROW)
    return target.at(
        target.top, target.left, bottom, np.minimum(target.left + width - 1, LAST_COLUMN)
    )


def _may_resize(addresses: Sequence[Reference | None]) -> bool:
    if len(addresses) < 3:
        return False
    like, _, target = addresses[:3]
    return not (like and target) or bool(
        np.any((like.height > target.height) | (like.width > target.width))
    )


def _declare(name: str, finish: Finish, singular: bool = True) -> None:
    @function(name + "IFS", "range (range value)+", expands=True)
    def with_many(target: Range, *tests: Range) -> Values:
        return _conditional(target, tests, finish)

    def with_one(tested: Range, criterion: Values, target: Range | None) -> Values:
        return _conditional(_resized(target, tested), (tested, criterion), finish)

    if singular:
        function(name + "IF", "range value range?", strays=_may_resize, expands=True)(with_one)


_declare("SUM", _sum)
_declare("AVERAGE", _average)
_declare("MAX", lambda strip, windows: extreme_of([(strip, windows)], largest), singular=False)
_declare("MIN", lambda strip, windows: extreme_of([(strip, windows)], smallest), singular=False)


@function("COUNTIF COUNTIFS", "(range value)+")
def count_if(*tests: Range) -> Values:
    return _conditional(None, tests, None)


@function("COUNTBLANK", "range")
def count_blank(source: Range) -> Values:
    return _conditional(None, (source, Values.single(texts().add(""), TEXT)), None)
