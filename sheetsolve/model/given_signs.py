"""What a sheet shows of which constants are given, in its words and in its formulas."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.store import key
from sheetsolve.cells.values import NUMBER
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.graph.misses import FEWEST_ROWS
from sheetsolve.model.detection import Candidate
from sheetsolve.model.precedents import LOOKUPS, MOST, SUMS
from sheetsolve.model.surroundings import Surroundings

_GIVEN = {"given", "known", "givens", "knowns"}
# Only where they stand apart, since a fixed cost and a rate constant are there to be fitted.
_FIXED = {"fixed", "held", "assumed", "do not change", "not fitted", "not varied", "held constant"}
_KINDS = {"parameters", "values", "inputs", "constants", "quantities", "data", "parameter", "value"}
_CHARGES = {"cost", "costs", "charge", "charges", "fee", "fees", "expense", "expenses", "overhead"}
_INPUTS = {"constant", "constants", "input", "inputs", "assumption", "assumptions", "measured"}
_INPUT_HEADINGS = _INPUTS | {"data", "settings", "conditions"}
_LONGEST_HEADING = 4  # words; more make a title or a note
_STOPS = r"[,;:()\[\]]| [-–] "
_FITTED = ("fit", "guess", "coef", "estimat", "solver", "unknown", "chang", "adjust", "param")
_LIMITS = {"limit", "floor", "minimum", "threshold", "cutoff", "lod", "loq", "lloq", "uloq"}
_AXES = {"t", "x", "time", "day", "days", "hour", "hours", "year", "month", "week", "date"}


class Mark(IntEnum):
    FITTED = -1
    NONE = 0
    INPUT = 1  # enough to choose among constants that the data cannot tell apart
    AMONG_INPUTS = 2  # also enough if other constants are marked as fitted
    GIVEN = 3
    IN_DOUBT = 4  # the words may mean given, but it was left as the coefficients were


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def names_a_limit(label: str) -> bool:
    return not _LIMITS.isdisjoint(_words(label))


def _mark(phrases: list[str]) -> Mark:
    split = list(map(_words, phrases))
    for words in split:
        rest = " ".join(word for word in words if word not in _KINDS)
        if rest in _FIXED or (_GIVEN.intersection(words) and "not" not in words):
            return Mark.GIVEN
    if any(word.startswith(_FITTED) for words in split for word in words):
        return Mark.FITTED
    return Mark.INPUT if any(_INPUTS.intersection(words) for words in split) else Mark.NONE


def _own_mark(around: Surroundings) -> tuple[Mark, str]:
    name, *asides = re.split(_STOPS, around.name)
    asides += [part for text in around.remarks for part in re.split(_STOPS, text)]
    # As a name, "Fixed" or "Constant" is an intercept.
    named = _mark([name])
    if not (named is Mark.FITTED or _GIVEN.intersection(_words(name))):
        named = Mark.NONE
    if own := _mark(asides) or named:
        return own, "its label"
    phrases = re.split(_STOPS, around.section)
    found, heading = _mark(phrases), set(_words(phrases[0]))
    if len(heading) > _LONGEST_HEADING:
        found = Mark.NONE
    elif found in (Mark.NONE, Mark.INPUT):
        heading -= {"values", "physical", "model"}
        found = Mark.AMONG_INPUTS if heading and heading <= _INPUT_HEADINGS else Mark.NONE
    return found, f'the heading "{around.section}"'


def _phrases(around: Surroundings) -> list[list[str]]:
    texts = (around.name, *around.remarks)
    return [_words(phrase) for text in texts for phrase in re.split(_STOPS, text)]


def mark(around: Surroundings, others: list[Surroundings], like_them: bool) -> tuple[Mark, str]:
    """What the words say, and where. It may be left `like_them`, at the same 1, 0 or empty."""
    found, source = _own_mark(around)
    if found is not Mark.GIVEN or source != "its label":
        return found, source
    name, *asides = phrases = _phrases(around)
    if ["fixed"] in asides:
        rest = [_phrases(other) for other in others if _own_mark(other)[0] is Mark.NONE]
        is_charge = bool(_CHARGES.intersection(name))
        # "Cost (fixed)" beside "Cost (per unit)" tells two kinds of cost apart.
        if any(other[0] == name for other in rest) and (is_charge or like_them):
            return (Mark.NONE if is_charge else Mark.IN_DOUBT), source
        contrasted = any("variable" in words for other in rest for words in other)
        return (Mark.IN_DOUBT if like_them and (is_charge or contrasted) else found), source
    said = [words for words in phrases if _GIVEN.intersection(words)]
    if not like_them or not said or any(set(words) <= _GIVEN | _KINDS for words in said):
        return found, source
    # In "Response given treatment" the word only joins two others.
    joins = said == [name] and "given" in name[1:-1]
    return (Mark.NONE if joins else Mark.IN_DOUBT), source


class Readers:
    """The formulas that read a fit's constants."""

    def __init__(self, calculator: Calculator, fit: Candidate) -> None:
        self.store, self.formulas, self.fit = calculator.store, calculator.formulas, fit
        self.slots = fit.model.variables.slots

    @cached_property
    def _read(self) -> dict[Block, Bools]:
        """For each block that names some of the constants, which."""
        places = np.zeros(len(self.store), np.int32)
        places[self.slots] = np.arange(1, len(self.slots) + 1)
        found = {}
        for block in self.formulas.blocks:
            few = [slots for slots in block.reads if slots.size <= len(self.slots)]
            if few and (hits := places[np.concatenate(few)]).any():
                found[block] = np.bincount(hits, minlength=len(self.slots) + 1)[1:] > 0
        return found

    def _is_column(self, block: Block) -> bool:
        straight = np.ptp(block.rows) == 0 or np.ptp(block.columns) == 0
        groups = max((len(kind.slots) for kind in self.fit.kinds), default=1)
        return len(block) >= max(MOST * self.fit.rows / groups, FEWEST_ROWS) and bool(straight)

    def _others(self, block: Block) -> list[Ints]:
        """The columns that it reads besides its own."""
        own = self.formulas.owners[block.slots[0]]
        columns = (
            slots
            for slots in block.reads
            if slots.size > len(self.slots) or slots.size >= len(block)
        )
        return [slots for slots in columns if (self.formulas.owners[slots] == own).mean() < 0.5]

    def _progresses(self, slots: Ints) -> bool:
        """By equal steps or equal ratios."""
        values = self.store.numbers[slots[np.argsort(self.store.keys[slots])]]
        if (self.store.tags[slots] != NUMBER).any() or len(values) < 3 or values[1] == values[2]:
            return False
        steps = np.diff(values), values[1:] / values[:-1]
        return any(np.allclose(step, step[0], rtol=1e-9, atol=0) for step in steps)

    def _is_axis(self, block: Block, read: Bools) -> bool:
        if (
            not self._is_column(block)
            or not block.reaches
            or len(others := self._others(block)) > 1
        ):
            return False
        # It may be a step times a column of counts.
        if others and (read.sum() > 1 or not self._progresses(others[0])):
            return False
        if not self._progresses(block.slots):
            return False
        # A column behind the total might be the estimate, unless a later one has coefficients too.
        later = (
            b for b, own in self._read.items() if block in b.precedents and (own & ~read).any()
        )
        if block in self.fit.blocks and not any(later):
            return False
        side = key(0, 0, 1) if np.ptp(block.rows) else key(0, 1, 0)
        before = self.store.index.find(self.store.keys[block.slots[-2:]] - side)
        if not others and (self.store.tags[before] != NUMBER).all():
            return True
        from sheetsolve.model.labels import Labels

        heading = _words(Labels(self.store).heading(block.slots))
        return bool(heading) and heading[0] in _AXES

    def axes(self) -> dict[int, Block]:
        """The constants that build the x column, its step and its first cell, with that column."""
        return {
            position: block
            for block, read in self._read.items()
            if not read.all() and self._is_axis(block, read)
            for position in np.flatnonzero(read | self._starts(block)).tolist()
        }

    def _starts(self, block: Block) -> Bools:
        named = self.formulas.named_by(block.slots[0])
        further = (self.formulas.named_by(slot) for slot in named.tolist())
        seeds = np.intersect1d(np.concatenate([named, *further]), self.fit.seeds)
        return np.isin(self.slots, np.append(named, seeds))

    def seeds(self) -> Iterator[tuple[Bools, int, bool]]:
        """The constants that make up the first cell of a recurrence, as a population does.

        With that cell, and whether it also reads a number that the rows do not share.
        """
        loops = [block for block in self.fit.blocks if block in block.precedents]
        if not loops:
            return
        shared = np.setdiff1d(self.slots, self.fit.seeds)
        sums = (b for b in self._read if len(b) == 1 and b.calls <= SUMS)
        for slot in (*self.slots.tolist(), *(int(block.slots[0]) for block in sums)):
            following = self.store.keys[slot] + np.array([key(0, 1, 0), key(0, 0, 1)])
            blocks = set(self.formulas.blocks_of(self.store.index.find(following)))
            if any(slot in self.formulas.named_by(b.slots[0]) for b in blocks.intersection(loops)):
                named = self.formulas.named_by(slot)
                read = np.isin(self.slots, np.intersect1d(np.append(named, slot), shared))
                yield read, slot, not np.isin(named, shared).all()

    def tables(self) -> Iterator[Bools]:
        """The constants in each range that a lookup reads."""
        for block in (block for block in self.fit.blocks if block.calls & LOOKUPS):
            for reference in (r for r in block.reaches if not r.is_cell and r.count == 1):
                yield np.isin(self.slots, reference.occupied())

    def on_observations(self) -> Bools:
        """The constants that a column applies to the observations, as a blank reading is."""
        found = np.zeros(len(self.slots), bool)
        for block, read in self._read.items():
            if read.sum() == 1 and self._is_column(block) and len(self._others(block)) == 1:
                values = self.store.numbers[self._others(block)[0]]
                found |= read & np.isin(values, self.fit.observed).all()
        return found
