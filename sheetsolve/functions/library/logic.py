"""Conditions, choices and tests of a value's type."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.values import (
    BLANK,
    FIRST_ERROR,
    LOGICAL,
    NA,
    NUMBER,
    TEXT,
    VALUE,
    Values,
    select,
)
from sheetsolve.functions.coercion import as_logical
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.totals import Source, items
from sheetsolve.functions.ordering import compared
from sheetsolve.functions.runner import aligned, as_values, steered
from sheetsolve.functions.site import Lazy, Operand, Range, is_typed, read, switched, texts
from sheetsolve.functions.windows import total
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form

TRUE, FALSE = Values.single(1.0, LOGICAL), Values.single(0.0, LOGICAL)


def _pick(choices: Floats, options: Sequence[Lazy | Values]) -> Operand:
    """For each element, the option at its index. An option that none wants is not evaluated."""
    one_each = choices.shape[1:] == (1, 1)
    low, high = int(choices.min()), int(choices.max())
    if low == high and one_each:
        option = options[low]
        return option if isinstance(option, Values) else option.operand()
    wanted = [i for i in range(low, high + 1) if (choices == i).any()]
    chosen = [options[i] for i in wanted]
    try:
        operands = [o if isinstance(o, Values) else o.operand() for o in chosen]
        if one_each and any(map(_is_more_than_a_value, operands)):
            raise Split(choices.ravel())
        index, *arrays = aligned([Values(choices), *map(as_values, operands)])
    except Gap:
        # The cells that do not take the branch at fault can still be computed.
        if one_each:
            raise Split(choices.ravel()) from None
        raise
    result = arrays[0]
    for i, array in zip(wanted[1:], arrays[1:]):
        result = select(index.numbers == i, array, result)
    return result.broadcast(*np.broadcast_shapes(result.shape, index.shape)).after(index)


def _is_more_than_a_value(operand: Operand) -> bool:
    if isinstance(operand, Values):
        return operand.shape[1:] != (1, 1)
    return not (isinstance(operand, Reference) and operand.is_cell)


def _either(condition: Interval, then: Interval, otherwise: Interval) -> Interval:
    never = (condition.low == 0) & (condition.high == 0) & ~condition.text
    always = ((condition.low > 0) | (condition.high < 0)) & ~condition.text
    found = (then | otherwise).unless(always, then).unless(never, otherwise)
    return found.failing(condition.error | condition.text)


def _truth(*operands: Interval) -> Interval:
    return Interval.truth(reduce(or_, (operand.error | operand.text for operand in operands)))


@function(
    "IF",
    "logical lazy lazy=FALSE",
    pointwise=True,
    quick=lambda c, a, b: a if c else b,
    expands=True,
    refers=True,
    picks=lambda _, *branches: branches,
    bounds=_either,
)
def if_(condition: Values, then: Lazy, otherwise: Lazy | Values) -> Operand:
    return _pick(condition.numbers, [otherwise, then])


@function(
    "CHOOSE",
    "integer lazy+",
    pointwise=True,
    expands=True,
    refers=True,
    picks=lambda _, *options: options,
)
def choose(index: Values, *options: Lazy) -> Operand:
    valid = (index.numbers >= 1) & (index.numbers <= len(options))
    return _pick(np.where(valid, index.numbers, 0.0), [Values.error(VALUE), *options])


def _first_true(
    tests: Sequence[Callable[[], Values]], results: Sequence[Lazy], otherwise: Lazy | Values
) -> Operand:
    """The result beside the first test that holds. An error before that is the result."""
    choices = np.full((1, 1, 1), -1.0)
    options: list[Lazy | Values] = []
    tried = []
    for test, result in zip(tests, results):
        try:
            truth = test()
        except Gap:
            if choices.shape[1:] == (1, 1) and (choices >= 0).any():
                raise Split(choices.ravel()) from None
            raise
        index, truth = aligned([Values(choices), truth])
        tried.append(truth)
        choices = index.numbers
        choices = np.where((choices < 0) & (truth.kinds >= FIRST_ERROR), len(options), choices)
        choices = np.where((choices < 0) & (truth.numbers != 0), len(options) + 1, choices)
        options += [truth, result]
        if (choices >= 0).all():
            break
    chosen = _pick(np.where(choices < 0, len(options), choices), [*options, otherwise])
    return steered(chosen, *aligned(tried))


@function("IFS", "(lazy lazy)+", expands=True, refers=True, picks=lambda *pairs: pairs[1::2])
def ifs(*arguments: Lazy) -> Operand:
    def test(condition: Lazy) -> Callable[[], Values]:
        return lambda: as_logical(condition.values())

    return _first_true(list(map(test, arguments[::2])), arguments[1::2], Values.error(NA))


@function(
    "SWITCH",
    "key lazy lazy+",
    pointwise=True,
    expands=True,
    refers=True,
    picks=lambda *all_: (*all_[2::2], all_[-1]),
)
def switch(value: Values, *arguments: Lazy) -> Operand:
    def equals(case: Lazy) -> Values:
        left, right = aligned([value, case.values()])
        return switched(Values.logical(compared(left, right, True) == 0).after(right), right)

    def test(case: Lazy) -> Callable[[], Values]:
        return lambda: equals(case)

    otherwise = arguments[-1] if len(arguments) % 2 else Values.error(NA)
    return _first_true(list(map(test, arguments[:-1:2])), arguments[1::2], otherwise)


def _declare_catcher(name: str, catches: Callable[[Ints], Bools]) -> None:
    def bounds(value: Interval, instead: Interval) -> Interval:
        uncaught = value.error & (name != "IFERROR")
        return value.unless(value.error, replace(value, error=uncaught) | instead)

    @function(
        name,
        "value lazy",
        pointwise=True,
        quick=lambda x, y: x if x - x == 0 else y,
        expands=True,
        picks=lambda *both: both,
        bounds=bounds,
    )
    def catcher(value: Values, instead: Lazy) -> Values:
        failed = catches(value.kinds)
        if not failed.any():
            return switched(value, value, form=Form.GUARD)
        try:
            value, other = aligned([value, instead.values()])
        except Gap:
            if failed.shape[1:] == (1, 1) and not failed.all():
                raise Split(failed.ravel()) from None
            raise
        return switched(select(catches(value.kinds), other, value), value, form=Form.GUARD)


_declare_catcher("IFERROR", lambda tags: tags >= FIRST_ERROR)
_declare_catcher("IFNA", lambda tags: tags == NA)


def _declare_connective(name: str, holds: Callable[[Any, Any], Any]) -> None:
    def quick(*terms: float) -> float:
        return float(holds(sum(map(bool, terms)), len(terms)))

    @function(name, "areas+", form=Form.STEPPED, quick=quick, bounds=_truth)
    def connective(*sources: Source) -> Values:
        typed = [as_logical(s) if is_typed(s) else s for s in sources]
        true, known, failures = np.zeros((1, 1, 1)), np.zeros((1, 1, 1)), []
        for strip, windows in items(*typed):
            counts = (strip.kinds == NUMBER) | (strip.kinds == LOGICAL)
            true = true + windows.count(counts & (strip.numbers != 0))
            known = known + windows.count(counts)
            if strip.errors is not None:
                failures.append(windows.fold(Values(np.zeros(strip.shape), strip.errors), total))
        return Values.logical(holds(true, known)).failing(known == 0, VALUE).after(*failures)


_declare_connective("AND", lambda true, known: true == known)
_declare_connective("OR", lambda true, known: true > 0)
_declare_connective("XOR", lambda true, known: true % 2 == 1)


@function("NOT", "logical", pointwise=True, quick=lambda x: float(not x), bounds=_truth)
def not_(truth: Values) -> Values:
    return Values.logical(truth.numbers == 0)


function("TRUE", "")(lambda: TRUE)
function("FALSE", "")(lambda: FALSE)
function("NA", "")(lambda: Values.error(NA))


def _declare_test(name: str, test: Callable[[Ints], Bools]) -> None:
    @function(name, "value", pointwise=True, bounds=lambda _: Interval.truth(error=False))
    def is_of_type(value: Values) -> Values:
        return switched(Values.logical(test(value.kinds)), value, form=Form.GUARD)


_declare_test("ISBLANK", lambda tags: tags == BLANK)
_declare_test("ISNUMBER", lambda tags: tags == NUMBER)
_declare_test("ISLOGICAL", lambda tags: tags == LOGICAL)
_declare_test("ISTEXT", lambda tags: tags == TEXT)
_declare_test("ISNONTEXT", lambda tags: tags != TEXT)
_declare_test("ISERROR", lambda tags: tags >= FIRST_ERROR)
_declare_test("ISERR", lambda tags: (tags >= FIRST_ERROR) & (tags != NA))
_declare_test("ISNA", lambda tags: tags == NA)


@function("ERROR.TYPE", "value", form=Form.STEPPED, pointwise=True)
def error_type(value: Values) -> Values:
    return Values(value.kinds.astype(np.float64) - (FIRST_ERROR - 1)).failing(
        value.kinds < FIRST_ERROR, NA
    )


@function("TYPE", "array", form=Form.STEPPED)
def type_(source: Range) -> Values:
    if _is_more_than_a_value(source):
        return Values.single(64.0)
    kinds = read(source).kinds
    return Values(
        np.select([kinds >= FIRST_ERROR, kinds == LOGICAL, kinds == TEXT], [16.0, 4, 2], 1)
    )


def _corner(source: Range) -> Values:
    if isinstance(source, Values):
        return source
    return source.at(source.top, source.left, source.top, source.left).values()


@function("N", "range", quick=lambda x, *_: x if x == x else 0.0)
def n(source: Range) -> Values:
    value = _corner(source)
    return Values(np.where(value.kinds == TEXT, 0.0, value.numbers), value.errors, value.nodes)


@function("T", "range", form=Form.STEPPED)
def t(source: Range) -> Values:
    value = _corner(source)
    return select(value.kinds >= TEXT, value, Values.single(texts().add(""), TEXT))
