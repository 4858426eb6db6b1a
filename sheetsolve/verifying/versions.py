"""What differs between two versions of a workbook. Cells are paired by sheet name and address."""

from collections.abc import Hashable

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.store import key
from sheetsolve.cells.values import TEXT, UNCOMPUTABLE
from sheetsolve.engine.calculator import Calculator
from sheetsolve.results.parts import Item, counted
from sheetsolve.verifying.audit import MOST_DETAILS, NO_CELLS, Audit, item

_STEP = "Make sure that each change is meant."


def check(audit: Audit, other: Calculator, name: str) -> None:
    if not audit.applies("changed-input", "changed-formula", "changed-result"):
        return
    ours = audit.calculator
    other.calculate()
    _outline(audit, other, name)
    keys = _paired_keys(ours, other)
    here, there = ours.occupy(keys[0]), other.store.index.find(keys[1])
    known: dict[Hashable, int] = {}
    new, old = _formula_numbers(ours, known)[here], _formula_numbers(other, known)[there]
    changed = _values_differ(ours, here, other, there)
    lost = (ours.store.tags[here] == UNCOMPUTABLE) | (other.store.tags[there] == UNCOMPUTABLE)
    steady = ~lost & ~audit.mask(audit.volatile)[here]
    rewritten = np.flatnonzero(new != old)
    if rewritten.size:
        _report_formulas(audit, other, name, here[rewritten], there[rewritten], old[rewritten])
    for rule, noun, chosen in (
        ("changed-input", "input", changed & (new < 0) & (old < 0)),
        ("changed-result", "result", changed & (new >= 0) & (old >= 0) & steady),
    ):
        if count := int(chosen.sum()):
            slots, theirs = here[chosen][:MOST_DETAILS], there[chosen][:MOST_DETAILS]
            rows = zip(audit.store.addresses(slots), audit.labels.names(slots), theirs, slots)
            details = [
                _row(cell, label, item(other.store.value(was)), item(audit.store.value(now)))
                for cell, label, was, now in rows
            ]
            message = f"{counted(count, noun)} changed from {name}."
            audit.report(rule, here[chosen], message, _STEP, None, details, count - len(details))
    if not steady.all():
        reason = "is volatile or cannot be computed, so its results were not compared."
        audit.leave("changed-result", here[~steady][0], reason)


def _row(cell: str, label: str, was: Item, now: Item) -> dict[str, Item]:
    return {"cell": cell, "name": label, "was": was, "now": now}


def _paired_keys(ours: Calculator, other: Calculator) -> Ints:
    """The keys in each workbook of the cells that either uses, in reading order."""
    pairs = [np.empty((2, 0), np.int64)]
    for position, sheet in enumerate(ours.book.sheets):
        if (twin := other.book.sheet_named(sheet.name)) is not None:
            places = []
            for store, number in ((ours.store, position), (other.store, twin)):
                sheets, rows, columns = store.places(store.index.slots[:-1])
                places.append((rows << 15 | columns)[sheets == number])
            rows, columns = np.divmod(np.union1d(*places), 1 << 15)
            pairs.append(np.array([key(position, rows, columns), key(twin, rows, columns)]))
    return np.hstack(pairs)


def _formula_numbers(calculator: Calculator, known: dict[Hashable, int]) -> Ints:
    """For each slot, a number that copies of one formula share in both workbooks, or -1."""
    numbers = []
    for block in calculator.formulas.blocks:
        tokens = block.template.tokens if block.template else ()
        spelling = tuple(token for token in tokens if token[0] != "space")
        numbers.append(known.setdefault((spelling, block.is_array, block.table), len(known)))
    return np.array([*numbers, -1])[calculator.formulas.owners]


def _values_differ(ours: Calculator, here: Ints, other: Calculator, there: Ints) -> Bools:
    tags, theirs = ours.store.tags[here], other.store.numbers[there]
    texts = other.store.tags[there] == TEXT
    positions = np.array([ours.book.texts.add(text) for text in other.book.texts.strings], float)
    theirs[texts] = positions[theirs[texts].astype(np.int64)]
    rounding = 1e-12 * (ours.formulas.owners[here] >= 0)
    moved = np.abs(ours.store.numbers[here] - theirs) > rounding * np.abs(theirs)
    differing: Bools = moved | (tags != other.store.tags[there])
    return differing


def _report_formulas(
    audit: Audit, other: Calculator, name: str, here: Ints, there: Ints, old: Ints
) -> None:
    """One row for each change, however far it was copied."""

    def content(calculator: Calculator, slot: int) -> Item:
        return calculator.formulas.formula(slot) or item(calculator.store.value(slot))

    change = audit.formulas.owners[here].astype(np.int64) * (old.max() + 2) + old
    order = np.argsort(change, kind="stable")
    groups = sorted(np.split(order, np.flatnonzero(np.diff(change[order])) + 1), key=min)
    details = []
    for group in groups:
        first = here[group[0]]
        was, now = content(other, there[group[0]]), content(audit.calculator, first)
        cells = audit.address(first)
        if len(group) > 1:
            cells += f" and {len(group) - 1:,} more"
        details.append(_row(cells, audit.label(first), was, now))
    message = f"{counted(len(here), 'formula')} changed from {name}."
    audit.report("changed-formula", here, message, _STEP, details=details)


def _outline(audit: Audit, other: Calculator, name: str) -> None:
    """The sheets and the defined names, which include the Solver models."""

    def entries(calculator: Calculator) -> dict[str, str]:
        titles = [sheet.name for sheet in calculator.book.sheets]
        names = {
            defined if sheet is None else f"{titles[sheet]}!{defined}": text
            for (sheet, defined), text in calculator.book.names.items()
            if not defined.startswith("_xl")  # print areas, filters and the like
        }
        return dict.fromkeys(titles, "a sheet") | names

    was, now = entries(other), entries(audit.calculator)
    details = [
        {"name": entry, "was": was.get(entry, "absent"), "now": now.get(entry, "absent")}
        for entry in now | was
        if was.get(entry) != now.get(entry)
    ]
    if details:
        message = f"The sheets, defined names or Solver settings differ from those of {name}."
        audit.report("changed-formula", NO_CELLS, message, _STEP, details=details)
