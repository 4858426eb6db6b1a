"""The ranges that formulas total: those that stop short, and those with numbers as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import key
from sheetsolve.cells.values import NUMBER, TEXT
from sheetsolve.engine.blocks import Block
from sheetsolve.formula.syntax import Call, Name, walk
from sheetsolve.functions.spelling import text_moment, text_number
from sheetsolve.results.parts import number
from sheetsolve.verifying.audit import NO_CELLS, Audit, shown

_ALL = slice(None)
# The functions that pass over text in a range, each with the arguments that it totals.
_TOTALS = {
    **dict.fromkeys(["SUM", "SUMSQ", "SUMPRODUCT", "SUMXMY2", "PRODUCT", "SUBTOTAL"], _ALL),
    **dict.fromkeys(["AVERAGE", "MEDIAN", "MIN", "MAX", "GEOMEAN", "DEVSQ", "NPV", "IRR"], _ALL),
    **dict.fromkeys(["STDEV", "STDEV.S", "STDEV.P", "STDEVP", "VAR", "VAR.S", "VAR.P"], _ALL),
    **dict.fromkeys(["SLOPE", "INTERCEPT", "CORREL", "RSQ", "COVARIANCE.S", "COVARIANCE.P"], _ALL),
    **dict.fromkeys(["SUMIF", "AVERAGEIF"], slice(2, 3)),
    **dict.fromkeys(["SUMIFS", "AVERAGEIFS"], slice(1)),
}
_LISTS = {"SUM", "SUMSQ", "AVERAGE", "MIN", "MAX", "PRODUCT"}  # their ranges are not paired
_DOWN, _ACROSS = key(0, 1, 0), key(0, 0, 1)
_LONG = 7  # cells; a shorter range is more often a chosen part of its data
_MOST_COMPARED = 300  # of one block's rectangles


def check(audit: Audit) -> None:
    totals = [total for block in audit.blocks for total in _totals(audit, block)]
    if totals and audit.applies("number-as-text"):
        _text_numbers(audit, totals)
    if totals and (audit.applies("short-range") or audit.wants("fit-misses-rows")):
        _ShortRanges(audit, totals).check()


@dataclass(frozen=True)
class _Total:
    block: Block
    function: str
    ranges: list[Reference]
    picked: bool  # it lists several cells or ranges, so leaving some out is its purpose


def _totals(audit: Audit, block: Block) -> Iterator[_Total]:
    if block.calls.isdisjoint(_TOTALS):
        return
    for node in walk(block.root):
        if isinstance(node, Call) and node.name in _TOTALS:
            meant = (
                audit.formulas.names.definition(a, block.sheet) if isinstance(a, Name) else a
                for a in node.arguments[_TOTALS[node.name]]
            )
            bound = (block.bound.get(argument) for argument in meant if argument)
            if ranges := [r for r in bound if isinstance(r, Reference) and not r.is_cell]:
                picked = node.name in _LISTS and len(node.arguments) > 1
                yield _Total(block, node.name, ranges, picked)


def _text_numbers(audit: Audit, totals: list[_Total]) -> None:
    store, strings = audit.store, audit.calculator.book.texts.strings
    texts = store.tags == TEXT
    for total in totals:
        for reference in total.ranges:
            slots = reference.occupied()
            slots = slots[texts[slots]]
            spelled = (strings[int(i)].replace("\xa0", " ") for i in store.numbers[slots].tolist())
            amounts = [None if text_moment(text, False) else text_number(text) for text in spelled]
            numeric = np.array([amount is not None for amount in amounts], bool)
            texts[slots[~numeric]] = False
            slots = slots[numeric]
            readers = _readers(reference, total.block, audit, slots[:1])
            if not readers.size:
                continue
            texts[slots] = False
            message = (
                f"{shown(store.value(slots[0]))} is text, so {total.function} in "
                f"{audit.beside(readers[0], slots[0])} ({audit.formula(readers[0])}) leaves it out."
            )
            if len(slots) > 1:
                message += f" Such cells add up to {number(sum(filter(None, amounts)))}."
            audit.report(
                "number-as-text",
                slots,
                message,
                "Convert it to a number, by retyping it or with Data > Text to Columns.",
            )


def _readers(reference: Reference, block: Block, audit: Audit, slot: Ints) -> Ints:
    """The block's cells whose rectangle holds a cell, if one is given."""
    if not slot.size:
        return NO_CELLS
    _, row, column = audit.store.places(slot)
    top, left, bottom, right = reference.edges
    inside = (top <= row) & (row <= bottom) & (left <= column) & (column <= right)
    return block.slots[np.broadcast_to(inside, len(block))]


def onward(audit: Audit, slot: int, step: int) -> Ints:
    """The unbroken line of numbers past a cell that are like it: constants, or copies of it."""
    store, owners, length = audit.store, audit.formulas.owners, 8
    while True:
        line = store.index.find(store.keys[slot] + step * np.arange(1, length + 1))
        alike = (store.tags[line] == NUMBER) & (owners[line] == owners[slot])
        if not alike.all():
            return line[: alike.argmin()]
        length *= 8


@dataclass(frozen=True)
class _Slip:
    totals: Ints  # copies of one formula
    area: Area  # what the first of them takes
    missed: Ints
    in_fit: bool


class _ShortRanges:
    def __init__(self, audit: Audit, totals: list[_Total]) -> None:
        self.audit, self.totals, self.store = audit, totals, audit.store
        self.variable, self.fitted = audit.mask(audit.variables), audit.mask(audit.fitted)
        self.slips: dict[tuple[int, ...], list[_Slip]] = {}

    @cached_property
    def rectangles(self) -> Ints:
        """The sheet, top, left, bottom and right of every totalled range."""
        parts = [
            np.array(np.broadcast_arrays(r.sheet, *r.edges)).reshape(5, -1)[:, :_MOST_COMPARED]
            for total in self.totals
            for r in total.ranges
        ]
        return np.unique(np.hstack(parts), axis=1)

    def check(self) -> None:
        for total in self.totals:
            for step in () if total.picked else (_DOWN, _ACROSS, -_DOWN, -_ACROSS):
                self._check_side(total, step)
        for slips in self.slips.values():
            self._report(slips)

    def _goes_on(self, block: Block, reference: Reference, step: int) -> Bools:
        """For each of the block's cells, whether the cell past its range is like the last in it."""
        top, left, bottom, right = reference.edges
        down = abs(step) == _DOWN
        ends, breadth = (
            ((top, bottom), reference.width) if down else ((left, right), reference.height)
        )
        length = ends[1] - ends[0] + 1
        # A window that moves or grows along its data is meant to stop where it does.
        if np.ndim(ends[0]) or np.ndim(ends[1]) or length < 2 or np.max(breadth) > length:
            return np.zeros(len(block), bool)
        corner = key(reference.sheet, *((bottom, right) if step > 0 else (top, left)))
        last, past = (self.store.index.find(np.atleast_1d(corner + n)) for n in (0, step))
        owners, tags = self.audit.formulas.owners, self.store.tags
        alike = (tags[past] == NUMBER) & (tags[last] == NUMBER) & (owners[past] == owners[last])
        return np.broadcast_to(alike & (self.variable[past] == self.variable[last]), len(block))

    def _check_side(self, total: _Total, step: int) -> None:
        block, ranges = total.block, total.ranges
        short = self._goes_on(block, ranges[0], step)
        for reference in ranges[1:] if short.any() else ():
            short = short & self._goes_on(block, reference, step)
        cells = np.flatnonzero(short)
        # Copies of one total stop short together. If only a few seem to, that is chance.
        if 2 * len(cells) < len(block):
            return
        slot, reference = int(block.slots[cells[0]]), ranges[0][cells[:1]]
        area = reference.bounds
        corner = key(reference.sheet, *(area[2:] if step > 0 else area[:2]))
        missed = onward(self.audit, int(self.store.index.find(np.array([corner]))[0]), step)
        if self._is_slip(total, slot, area, missed, step):
            sheets, rows, columns = self.store.places(missed)
            lines = rows if abs(step) == _DOWN else columns
            slip = _Slip(block.slots[cells], area, missed, len(block) == 1 and self.fitted[slot])
            self.slips.setdefault((sheets[0], step, lines[0], lines[-1]), []).append(slip)

    def _report(self, slips: list[_Slip]) -> None:
        """Totals that leave out the same rows, or the same columns, have one fault."""
        audit, first = self.audit, max(slips, key=lambda slip: slip.in_fit)
        slot, area, missed = int(first.totals[0]), first.area, first.missed
        if audit.has(slot, "fit-misses-rows", "short-range"):
            return
        others = np.setdiff1d(np.concatenate([slip.totals for slip in slips]), slot)
        _, *end = self.store.places(missed[-1])
        whole = Area(*np.minimum(area[:2], end), *np.maximum(area[2:], end))
        audit.report(
            "fit-misses-rows" if first.in_fit else "short-range",
            np.append(slot, others),
            f"{audit.formula(slot)} takes {area.spelled()}, but the data go on in "
            f"{audit.extent(missed)}.",
            f"If that is not meant, extend the range to {whole.spelled()}.",
        )

    def _is_slip(self, total: _Total, slot: int, area: Area, missed: Ints, step: int) -> bool:
        """Whether the cells past a range look as if they were meant to be in it."""
        audit, store, down = self.audit, self.store, abs(step) == _DOWN
        length, breadth = (area.height, area.width) if down else (area.width, area.height)
        if 2 * len(missed) > length or np.isin(missed, audit.formulas.named_by(slot)).any():
            return False
        if slot in missed or self._has_own_total(area, missed[0], step):
            return False
        _, row, column = store.places(slot)
        in_line = area.left <= column <= area.right if down else area.top <= row <= area.bottom
        if audit.formulas.owners[missed[0]] >= 0 or self.variable[missed[0]]:
            from_the_end = not self._goes_on(total.block, total.ranges[0], -step).any()
            nearly_all = from_the_end and len(missed) == 1 and length >= 4
            return bool(in_line or nearly_all or length >= _LONG or len(total.ranges) > 1)
        # Typed numbers beside a range are often limits or headings, so more evidence is needed.
        if step < 0:
            before = store.index.find(store.keys[missed[-1:]] + step)[0]
            headed = down and store.tags[before] == TEXT and not self._is_numbering(missed[-1])
            return bool(headed and breadth == 1 and (in_line or length >= _LONG))
        following = store.index.find(store.keys[missed[-1]] + step * np.arange(1, 4))
        closes = slot in following and (down or total.block.calls <= _LISTS)
        return closes or (down and breadth == 1 and length >= _LONG)

    def _is_numbering(self, slot: int) -> bool:
        """Whether a number heads its column, as one of 1, 2, 3 or of some years."""
        pair = self.store.index.find(self.store.keys[slot] + _ACROSS * np.array([-1, 1]))
        steps = (self.store.numbers[pair] - self.store.numbers[slot]) * [-1, 1]
        return bool(((self.store.tags[pair] == NUMBER) & (steps == 1)).any())

    def _has_own_total(self, area: Area, missed: int, step: int) -> bool:
        """Whether another total takes the cell instead, as a subtotal or a window does."""
        sheet, row, column = self.store.places(missed)
        sheets, top, left, bottom, right = self.rectangles
        if abs(step) == _ACROSS:
            area = Area(area.left, area.top, area.right, area.bottom)
            row, column, top, left, bottom, right = column, row, left, top, right, bottom
        alike = (top > area.bottom) | (bottom < area.top) | (bottom - top + 1 == area.height)
        apart = (sheets == sheet) & (bottom > top) & alike
        holds = (top <= row) & (row <= bottom) & (left <= column) & (column <= right)
        # Rows held out for a test are totalled in some column, if not in this one.
        held_out = (top == row) & (step > 0) & (area.height >= 2 * _LONG)
        return bool((apart & (holds | held_out)).any())
