"""Runs of copied formulas: what interrupts them, and references that slid as they were copied."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import key
from sheetsolve.cells.values import BLANK, NUMBER, TEXT, Scalar, Values
from sheetsolve.engine.blocks import Block
from sheetsolve.errors import SheetsolveError
from sheetsolve.formula.parser import parse_text
from sheetsolve.formula.syntax import Cells
from sheetsolve.formula.tokens import Token
from sheetsolve.results.verify import NOTE, WARNING
from sheetsolve.verifying import slides
from sheetsolve.verifying.audit import Audit, apart, clipped, shown

_DOWN, _ACROSS = key(0, 1, 0), key(0, 0, 1)
_TYPED = -1  # in place of a block's number
_FEWEST_AROUND = 3  # copies on both sides of an odd cell together
_FEWEST_BEFORE = 4  # copies beside an odd cell at the end of their run
_MOST_EXAMINED = 50
_MOST_EVALUATED = 200
_NEARER = ("short-range", "fit-misses-rows")  # these say why a formula is odd


class _Runs:
    """The formulas and typed numbers in one direction, as runs of like neighbours."""

    def __init__(self, audit: Audit, step: int) -> None:
        store, owners = audit.store, audit.formulas.owners
        typed = (store.tags == NUMBER) & ~audit.mask(audit.variables)
        slots = store.index.slots[:-1]
        slots = slots[(owners[slots] >= 0) | typed[slots]]
        sheets, rows, columns = store.places(slots)
        if step == _ACROSS:
            slots = slots[np.argsort(key(sheets, 0, 0) + (rows << 15) + columns, kind="stable")]
        joined = np.append(False, np.diff(store.keys[slots]) == step)
        starts = np.flatnonzero(~joined | np.append(True, np.diff(owners[slots]) != 0))
        self.slots: Ints = slots
        self.step, self.starts = step, starts
        self.lengths = np.diff(np.append(starts, len(slots)))
        self.owners = owners[slots[starts]]
        self.follows = joined[starts]  # whether it touches the run before
        self.leads = np.append(self.follows[1:], False)

    def cells(self, run: int) -> Ints:
        return self.slots[self.starts[run] : self.starts[run] + self.lengths[run]]

    def intruders(self) -> list["_Intruder"]:
        """The short runs inside, or at an end of, a longer run of one formula."""
        owners, lengths, follows, leads = self.owners, self.lengths, self.follows, self.leads
        before, after = np.roll(owners, 1), np.roll(owners, -1)
        behind = np.roll(lengths, 1) * (follows & (before >= 0))
        ahead = np.roll(lengths, -1) * (leads & (after >= 0))
        inside = (behind > 0) & (ahead > 0) & (before == after)
        enclosed = inside & (behind + ahead >= np.maximum(_FEWEST_AROUND, 2 * lengths))
        last = ~inside & (lengths == 1) & (behind >= _FEWEST_BEFORE)
        first = ~inside & (lengths == 1) & (ahead >= _FEWEST_BEFORE) & ~follows
        found = []
        for run in np.flatnonzero(enclosed | last | first).tolist():
            neighbour = self.slots[self.starts[run] + (1 if first[run] else -1)]
            copies = int(
                behind[run] + ahead[run] if enclosed[run] else max(behind[run], ahead[run])
            )
            found.append(
                _Intruder(self.cells(run), int(neighbour), self.step, copies, bool(enclosed[run]))
            )
        return found

    def longest(self) -> list[Ints]:
        """Each block's longest run, where that has at least three cells."""
        runs = np.flatnonzero((self.owners >= 0) & (self.lengths >= 3))
        runs = runs[np.argsort(-self.lengths[runs], kind="stable")]
        return [self.cells(run) for run in runs[np.unique(self.owners[runs], return_index=True)[1]]]


@dataclass(frozen=True)
class _Intruder:
    slots: Ints
    neighbour: int  # a cell of the run that it interrupts
    step: int
    copies: int
    enclosed: bool


def check(audit: Audit) -> None:
    rules = "odd-formula", "overwritten-formula", "slid-reference"
    if not audit.formula_cells.size or not audit.applies(*rules):
        return
    directions = [_Runs(audit, step) for step in (_DOWN, _ACROSS)]
    slides.check(audit, [(run, runs.step) for runs in directions for run in runs.longest()])
    owners, seen = audit.formulas.owners, set[int]()
    alike: dict[tuple[int, int, int], list[_Intruder]] = {}
    for runs in directions:
        for one in runs.intruders():
            kind = owners[one.neighbour], owners[one.slots[0]], one.step
            alike.setdefault(kind, []).append(one)
    for group in alike.values():
        if faults := _faults(audit, [one for one in group if one.slots[0] not in seen]):
            slots = np.concatenate([one.slots for one in faults])
            seen.update(slots.tolist())
            _report(audit, faults[0], slots)


def _faults(audit: Audit, group: list[_Intruder]) -> list[_Intruder]:
    """Those of some like interruptions that seem mistaken. The first few speak for the rest."""
    if not group or _is_design(audit, group):
        return []
    examined, rest = group[:_MOST_EXAMINED], group[_MOST_EXAMINED:]
    faults = [
        one for one in examined if not audit.has(one.slots[0], *_NEARER) and _is_fault(audit, one)
    ]
    return faults + [one for one in rest if one.enclosed and 2 * len(faults) > len(examined)]


def _is_design(audit: Audit, group: list[_Intruder]) -> bool:
    """Whether like interruptions form a pattern: subtotals, a diagonal, or a row of their own."""
    store, owners, first = audit.store, audit.formulas.owners, group[0]
    _, rows, columns = store.places(np.array([one.slots[0] for one in group]))
    along, aside = (rows, columns) if first.step == _DOWN else (columns, rows)
    if len(group) >= 3 and np.ptp(np.diff(along)) == 0 and np.ptp(np.diff(aside)) == 0:
        return True
    if owners[first.slots[0]] == _TYPED:
        return len(group) > 1 and np.ptp(along) == 0
    # A formula that has a run of its own elsewhere is no stray.
    odd = audit.formulas.blocks[owners[first.slots[0]]]
    return len(odd) > len(first.slots) and not _is_variant(audit, first)


def _tokens(block: Block | None) -> list[Token]:
    return [t for t in block.template.tokens if t[0] != "space"] if block and block.template else []


def _is_variant(audit: Audit, one: _Intruder) -> bool:
    """Whether an odd formula is the run's with one part changed."""
    odd, usual = (_tokens(audit.formulas.block_at(s)) for s in (one.slots[0], one.neighbour))
    return len(odd) == len(usual) > 1 and sum(a != b for a, b in zip(odd, usual)) == 1


def _usual_text(audit: Audit, one: _Intruder) -> str:
    """The run's formula, as it would stand in the odd cell."""
    block = audit.formulas.block_at(one.neighbour)
    assert block and block.template
    _, row, column = map(int, audit.store.places(one.slots[0]))
    return "=" + block.template.spelled(row, column)


def _usual_reads(audit: Audit, block: Block, slot: int) -> list[Reference]:
    """The references that move, as the run's formula would have them in another cell."""
    place = audit.formulas.place(block.sheet, *audit.store.places(np.array([slot]))[1:])
    moving = (n for n, r in block.bound.items() if isinstance(r, Reference) and r.count > 1)
    bound = (place.bind(node) for node in moving if isinstance(node, Cells))
    return [reference for reference in bound if isinstance(reference, Reference)]


def _is_fault(audit: Audit, one: _Intruder) -> bool:
    formulas, slot = audit.formulas, int(one.slots[0])
    usual, odd = formulas.block_at(one.neighbour), formulas.block_at(slot)
    if usual is None or usual.outputs[0].size > 1 or (odd and odd.outputs[0].size > 1):
        return False
    reads = _usual_reads(audit, usual, slot)
    fed = all(map(partial(_is_fed, audit), reads, _usual_reads(audit, usual, one.neighbour)))
    if odd is None:
        if not usual.reaches:
            return False  # a sum of typed numbers is an input like any other
        if one.enclosed:
            return fed or one.copies >= 6
        suspect = bool(reads)
    else:
        named = formulas.named_by(slot)
        same_inputs = all(np.isin(reference.occupied(), named).all() for reference in reads)
        if _is_rewording(audit, one, same_inputs):
            return False
        if one.enclosed:
            return _is_variant(audit, one) or not _totals_run(audit, one)
        alike = _is_variant(audit, one) or (same_inputs and bool(reads))
        suspect = alike and len(odd) == 1 and not _begins_list(audit, one, odd)
    # Runs often begin and end with something else on purpose, so more is asked there.
    return suspect and fed and not _is_start(audit, one, usual) and not _in_band(audit, one)


def _is_fed(audit: Audit, here: Reference, beside: Reference) -> bool:
    """Whether a reference would find the kind of input that it finds in the neighbouring cell."""
    found, usual = (audit.store.tags[reference.occupied()] for reference in (here, beside))
    return NUMBER in found or (NUMBER not in usual and TEXT in found)


def _begins_list(audit: Audit, one: _Intruder, odd: Block) -> bool:
    """Whether more formulas of its form follow, as in a list of constraints."""
    keys = audit.store.keys
    beyond = audit.store.index.find(2 * keys[one.slots[:1]] - keys[one.neighbour])[0]
    block = audit.formulas.block_at(beyond)
    return bool(block and block.calls == odd.calls and len(_tokens(block)) == len(_tokens(odd)))


def _is_start(audit: Audit, one: _Intruder, usual: Block) -> bool:
    """Whether the run builds on the odd cell's line, as a balance does on its opening value."""
    axis = 1 if one.step == _DOWN else 2
    line = audit.store.places(one.slots[0])[axis]
    return bool((audit.store.places(audit.formulas.named_by(one.neighbour))[axis] == line).any())


def _in_band(audit: Audit, one: _Intruder) -> bool:
    """Whether the formulas to its side change at the same place, as in a row of totals."""
    store, owners = audit.store, audit.formulas.owners
    sideways = (_DOWN + _ACROSS - one.step) * np.array([-1, 1])
    odd, usual = (store.index.find(store.keys[s] + sideways) for s in (one.slots[0], one.neighbour))
    return bool(((owners[usual] >= 0) & (owners[odd] != owners[usual])).any())


def _totals_run(audit: Audit, one: _Intruder) -> bool:
    named = audit.formulas.named_by(one.slots[0])
    return bool((audit.formulas.owners[named] == audit.formulas.owners[one.neighbour]).sum() > 1)


def _is_rewording(audit: Audit, one: _Intruder, same_inputs: bool) -> bool:
    """Whether it does what the run does, with other $ signs or its terms in another order."""
    texts = audit.formulas.formula(one.slots[0]) or "", _usual_text(audit, one)
    odd, usual = (text.replace("$", "").replace(" ", "").strip("{}") for text in texts)
    if odd == usual:
        return True
    if not same_inputs:
        return False
    value, expected = audit.store.value(one.slots[0]), _usual_value(audit, one)
    return bool(value) and len(set(apart(value, expected))) == 1


def _usual_value(audit: Audit, one: _Intruder) -> Scalar:
    """What the run's formula would give in the odd cell, or None if that is not known."""
    block = audit.formulas.block_at(one.neighbour)
    if not block or block.calls & {"ROW", "COLUMN"} or len(audit.findings) > _MOST_EVALUATED:
        return None
    try:
        found = audit.calculator.meaning(parse_text(_usual_text(audit, one)), block.sheet)
    except (SheetsolveError, ValueError):
        return None
    if isinstance(found, Reference) and found.is_cell:
        found = audit.values(found.slots)
    if not isinstance(found, Values) or found.numbers.size != 1 or found.kinds.item() == BLANK:
        return None
    return found.decode(audit.calculator.book.texts)[0]


def _report(audit: Audit, one: _Intruder, slots: Ints) -> None:
    slot, expected = int(slots[0]), _usual_value(audit, one)
    value, would = apart(audit.store.value(slot), expected)
    usual = f"The {one.copies:,} cells beside it would have {clipped(_usual_text(audit, one))} here"
    usual += "." if expected is None else f", which gives {would}."
    step = f"If that is not meant, copy {audit.beside(one.neighbour, slot)} over it."
    if audit.formulas.owners[slot] == _TYPED:
        message = f"It holds the typed number {shown(audit.store.value(slot))}. {usual}"
        # A run often starts or ends on a value that is known, such as a discount factor of 1.
        severity = NOTE if value == would and not one.enclosed else WARNING
        audit.report("overwritten-formula", slots, message, step, severity)
    else:
        audit.report("odd-formula", slots, f"{audit.formula(slot)} gives {value}. {usual}", step)
