"""What the checks share: the workbook, the words for its cells, and what has been found."""

from collections.abc import Collection, Mapping, Sequence
from textwrap import shorten

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW, Area, column_letters
from sheetsolve.cells.store import key
from sheetsolve.cells.values import NUMBER, UNCOMPUTABLE, Scalar, Values
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.functions.site import VOLATILE
from sheetsolve.model.labels import Labels
from sheetsolve.results.parts import Item, number
from sheetsolve.results.verify import RULES, Excerpt, Finding, Severity, Unchecked

MOST_DETAILS = 10_000
NO_CELLS = np.empty(0, np.int64)
_MOST_EXCERPTS = 300
_LONGEST_FORMULA = 120


def item(value: Scalar) -> Item:
    """A cell's value, for a table."""
    if isinstance(value, bool):
        return str(value).upper()
    return value if value is None or isinstance(value, float) else str(value)


def shown(value: Scalar) -> str:
    """A cell's value, for a sentence."""
    if isinstance(value, str):
        return f'"{clipped(value, 40)}"'
    return number(value) if isinstance(value, float) else str(item(value) or "empty")


def apart(first: Scalar, second: Scalar) -> tuple[str, str]:
    """Two values, with enough digits to show how they differ."""
    if not (isinstance(first, float) and isinstance(second, float)):
        return shown(first), shown(second)
    size = max(abs(first), abs(second))
    needed = np.log10(size / abs(first - second)) + 2 if first != second else 0
    digits = int(min(max(needed, np.log10(size or 1) + 1), 16))
    a, b = (f"{x + 0.0:,.{max(digits, 4 if abs(x) < 1 else 5)}g}" for x in (first, second))
    return a, b


def clipped(text: str, longest: int = _LONGEST_FORMULA) -> str:
    return text[:longest] + "…" if len(text) > longest else text


def differ(first: Values, second: Values, tolerance: float = 1e-9) -> Bools:
    """Where two sets of values differ by more than rounding."""
    close = np.isclose(first.numbers, second.numbers, rtol=tolerance, atol=1e-9)
    same = np.where(first.kinds == NUMBER, close, first.numbers == second.numbers)
    differing: Bools = ~same | (first.kinds != second.kinds)
    return differing


class Audit:
    def __init__(self, calculator: Calculator, ignored: Collection[str] = ()) -> None:
        calculator.calculate()
        self.calculator, self.store, self.formulas = (
            calculator,
            calculator.store,
            calculator.formulas,
        )
        self.labels = Labels(self.store)
        # Taken now, since reading a model or an assertion adds formulas off the sheet.
        self.blocks = list(self.formulas.blocks)
        self.formula_cells = np.flatnonzero(self.formulas.owners >= 0)
        self.volatile = self.downstream_of(VOLATILE)
        self.variables = NO_CELLS  # of the saved Solver models
        self.fitted = NO_CELLS  # the formulas behind the fits' error totals
        self.findings: list[Finding] = []
        self.unchecked: list[Unchecked] = []
        self.confirmed: list[str] = []
        self._ignored = set(ignored)
        self._applied: set[str] = set()
        self._blamed: set[tuple[str, int]] = set()

    def wants(self, *rules: str) -> bool:
        return not self._ignored.issuperset(rules)

    def applies(self, *rules: str) -> bool:
        """Note that there is something for these rules to check. False if all are switched off."""
        self._applied.update(rules)
        return self.wants(*rules)

    @property
    def passed(self) -> tuple[str, ...]:
        entries: list[Finding | Unchecked] = [*self.findings, *self.unchecked]
        settled = self._applied - self._ignored - {entry.rule for entry in entries}
        return tuple(rule for rule in RULES if rule in settled)

    def downstream_of(self, functions: Collection[str]) -> Ints:
        """The cells that call these functions, or depend on one that does."""
        if all(block.calls.isdisjoint(functions) for block in self.blocks):
            return NO_CELLS
        return self.calculator.affected(NO_CELLS, frozenset(functions), strays=False)

    def mask(self, slots: Ints) -> Bools:
        marked = np.zeros(len(self.store), bool)
        marked[slots] = True
        return marked

    def values(self, slots: Ints) -> Values:
        return Values(self.store.numbers[slots], self.store.tags[slots])

    def address(self, slot: int) -> str:
        return str(self.store.address(slot))

    def formula(self, slot: int) -> str:
        return clipped(self.formulas.formula(slot) or "")

    def beside(self, slot: int, home: int) -> str:
        """A cell's address, without its sheet if that is another cell's too."""
        text, sheets = self.address(slot), self.store.places(np.array([slot, home]))[0]
        return text.rpartition("!")[2] if sheets[0] == sheets[1] else text

    def extent(self, slots: Ints) -> str:
        sheets, rows, columns = self.store.places(slots)
        rows, columns = rows[sheets == sheets[0]], columns[sheets == sheets[0]]
        return Area(*map(int, (rows.min(), columns.min(), rows.max(), columns.max()))).spelled()

    def sources(self, slots: Ints) -> list[tuple[Block, Ints]]:
        """Those of some cells that read none of the others, block by block."""
        among, found = self.mask(slots), []
        for block in self.formulas.blocks_of(slots):
            first = block.outputs[~block.reading(among.__getitem__)].ravel()
            if (first := first[among[first]]).size:
                found.append((block, self.store.reading_order(first)))
        return found

    def report(
        self,
        rule: str,
        slots: int | Ints,
        message: str,
        next_step: str,
        severity: Severity | None = None,
        details: Sequence[Mapping[str, Item]] = (),
        left_out: int = 0,
    ) -> None:
        """One finding for all the cells that share a fault. The first of them stands for it."""
        if not self.wants(rule):
            return
        slots = np.atleast_1d(slots)
        slots = slots[~self.store.is_aside(slots)]
        placed = bool(slots.size)
        if placed:
            self._blamed.add((rule, int(slots[0])))
        self.findings.append(
            Finding(
                rule,
                severity or RULES[rule].severity,
                self.address(slots[0]) if placed else None,
                self.label(slots[0]) if placed else "",
                message,
                next_step,
                self.formulas.formula(slots[0]) if placed else None,
                len(slots),
                self.extent(slots) if placed else None,
                tuple(details[:MOST_DETAILS]),
                left_out + max(len(details) - MOST_DETAILS, 0),
                self._excerpt(slots) if placed and len(self.findings) < _MOST_EXCERPTS else None,
            )
        )

    def has(self, slot: int, *rules: str) -> bool:
        """Whether one of these rules already has a finding at a cell."""
        return any((rule, slot) in self._blamed for rule in rules)

    def leave(self, rule: str, slot: int | None, reason: str) -> None:
        """List something as unchecked."""
        if self.wants(rule):
            placed = slot is not None and not self.store.is_aside(slot)
            cell = self.address(slot) if slot is not None and placed else None
            self.unchecked.append(Unchecked(rule, cell, reason))

    def label(self, slot: int) -> str:
        """The words beside a cell; in a column of copies, those of its row and its column."""
        slots, block = np.array([slot]), self.formulas.block_at(slot)
        touching = self.store.index.find(
            self.store.keys[slot] - key(0, *np.array([[0, 1], [1, 0]]))
        )
        options = [self.store.value(other) for other in touching]
        if block and len(block) > 2 and np.ptp(block.columns) == 0:
            options[:0] = self.labels.names(slots)
        texts = (text for text in (*options, *self.labels.short(slots)) if isinstance(text, str))
        words = next((text for text in texts if any(map(str.isalnum, text))), "")
        return shorten(words, 48, placeholder="…")

    def _excerpt(self, slots: Ints) -> Excerpt:
        store = self.store
        sheet, row, column = map(int, store.places(slots[0]))
        top, left = min(max(row - 2, 1), LAST_ROW - 4), min(max(column - 4, 1), LAST_COLUMN - 5)
        rows, columns = np.arange(top, top + 5)[:, None], np.arange(left, left + 6)
        around = store.index.find(key(sheet, rows, columns))

        def text(slot: int) -> str:
            if store.tags[slot] == UNCOMPUTABLE:
                return "?"
            value = store.value(slot)
            return number(value) if isinstance(value, float) else str(item(value) or "")[:60]

        def where(chosen: Bools) -> frozenset[tuple[int, int]]:
            return frozenset((i, j) for i, j in np.argwhere(chosen).tolist())

        return Excerpt(
            top,
            tuple(map(column_letters, range(left, left + 6))),
            tuple(tuple(map(text, line)) for line in around.tolist()),
            where(store.tags[around] == NUMBER),
            where(np.isin(around, slots)),
            (row - top, column - left),
        )
