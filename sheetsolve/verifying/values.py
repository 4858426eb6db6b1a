"""The values in the cells: stale ones, errors, circles, and those that cannot be checked."""

from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW
from sheetsolve.cells.values import (
    BLANK,
    DIV0,
    FIRST_ERROR,
    NA,
    NAME,
    NUM,
    NUMBER,
    REF,
    SPILL,
    TEXT,
    UNCOMPUTABLE,
    VALUE,
)
from sheetsolve.engine.calculator import Calculator
from sheetsolve.engine.gaps import UNSETTLED
from sheetsolve.functions.site import VOLATILE
from sheetsolve.results.parts import counted
from sheetsolve.results.verify import ERROR, NOTE, WARNING
from sheetsolve.verifying.audit import NO_CELLS, Audit, apart, differ

_CIRCULAR = "is in a circular reference: "
# Excel stops these searches early, so its last digits are not ours.
_SEARCHES = {"IRR", "XIRR", "RATE", "YIELD", "ODDFYIELD"}
_MOST_TRACED = 40
_REMEDIES = {
    DIV0: "Fill in the divisor, or test it for zero with IF.",
    VALUE: "Look for text where a number is needed, or for ranges of unequal size.",
    REF: "Point the formula at cells that exist.",
    NAME: "Correct the spelling of the name, or define it.",
    NUM: "Bring the argument within the function's range.",
    NA: "Add the missing entry to the lookup table, or handle it with IFNA.",
    SPILL: "Clear the cells that the result needs.",
}


def check(audit: Audit) -> None:
    if not audit.formula_cells.size:
        return
    iterated = _circles(audit)
    _gaps(audit)
    _saved_values(audit, iterated)
    errors(audit)


def _by_reason(calculator: Calculator) -> dict[str, Ints]:
    reasons, alike = calculator.gaps.reasons, dict[str, list[int]]()
    for slot in calculator.store.reading_order(np.array(list(reasons), np.int64)).tolist():
        alike.setdefault(reasons[slot], []).append(slot)
    return {reason: np.array(slots) for reason, slots in alike.items()}


def _cycles(audit: Audit, calculator: Calculator, kind: str) -> list[tuple[str, Ints]]:
    """Those whose reason starts so. Circles through the same formulas are one fault, copied."""
    copies: dict[frozenset[int], tuple[str, list[Ints]]] = {}
    for reason, found in _by_reason(calculator).items():
        if reason.startswith(kind):
            slots = audit.store.index.find(calculator.store.keys[found])
            owners = frozenset(audit.formulas.owners[slots].tolist())
            copies.setdefault(owners, (reason, []))[1].append(slots)
    return [(reason, np.concatenate(parts)) for reason, parts in copies.values()]


def _circles(audit: Audit) -> Ints:
    """Gives the cells whose values come from iteration."""
    calculator, iterates = audit.calculator, audit.calculator.book.iteration is not None
    audit.applies("circular-reference")
    if iterates:
        calculator = Calculator(replace(calculator.book, iteration=None))
        calculator.calculate()
    members, unsettled = NO_CELLS, _unsettled(audit)
    for reason, slots in _cycles(audit, calculator, _CIRCULAR):
        path = reason.removeprefix(_CIRCULAR)
        members = np.append(members, slots)
        if np.isin(slots, unsettled).all():
            continue  # `errors` reports it
        if iterates:
            message = f"It depends on itself, and the workbook iterates to a value: {path}."
            step, severity = "Make sure that the circle is meant, and that it settles.", NOTE
        else:
            message = f"It depends on itself, so its value means nothing: {path}."
            step, severity = "Change one formula on that path to break the circle.", ERROR
        audit.report("circular-reference", slots, message, step, severity)
    if not members.size:
        return members
    members = np.union1d(members, audit.calculator.affected(members, strays=False))
    reason = "is in or behind a circular reference, so its saved value cannot be confirmed"
    audit.leave("stale-value", members[0], reason + _and_more(len(members)))
    return members


def _and_more(count: int) -> str:
    return f" (with {counted(count - 1, 'more cell')})." if count > 1 else "."


def _gaps(audit: Audit) -> None:
    for reason, slots in _by_reason(audit.calculator).items():
        if not reason.startswith((_CIRCULAR, UNSETTLED)):
            audit.leave("stale-value", slots[0], reason + _and_more(len(slots)))
    if audit.volatile.size:
        block = next(block for block in audit.blocks if block.calls & VOLATILE)
        reason = f"uses {min(block.calls & VOLATILE)}, so its value changes at every calculation"
        audit.leave("stale-value", block.slots[0], reason + _and_more(len(audit.volatile)))


def unsaved(audit: Audit, slots: Ints) -> Bools:
    """Which formulas the file holds no value for, or only a script's zero."""
    cached = audit.calculator.gaps.cached(slots)
    zero = (cached.kinds == NUMBER) & (cached.numbers == 0)
    missing: Bools = (cached.kinds == BLANK) | (zero & audit.calculator.book.placeholders)
    return missing


def _saved_values(audit: Audit, iterated: Ints) -> None:
    store, gaps, texts = audit.store, audit.calculator.gaps, audit.calculator.book.texts
    slots = audit.formula_cells[store.tags[audit.formula_cells] != UNCOMPUTABLE]
    ours, cached = audit.values(slots), gaps.cached(slots)
    wrong = differ(ours, cached)
    wrong &= differ(ours, cached, 1e-6) | ~audit.mask(audit.downstream_of(_SEARCHES))[slots]
    # A file holds #SPILL! and #CALC! as #VALUE!, and may hold the empty text as no value.
    wrong &= ~((ours.kinds > NA) & (cached.kinds == VALUE))
    wrong &= ~((ours.kinds == TEXT) & (ours.numbers == texts.add("")) & (cached.kinds == BLANK))
    absent = unsaved(audit, slots)
    if audit.applies("no-saved-values") and (missing := slots[wrong & absent]).size:
        audit.report(
            "no-saved-values",
            store.reading_order(missing),
            f"The file holds no value for {counted(len(missing), 'formula')}, as when a script "
            "wrote it. Previews and data readers show blanks or zeros there. The other checks "
            "used calculated values.",
            "Run sheetsolve recalc, or open the file in Excel and save it.",
        )
    if absent.all() or not audit.applies("stale-value"):
        return
    stale = np.setdiff1d(slots[wrong & ~absent], np.append(audit.volatile, iterated))
    for number, (_, first) in enumerate(audit.sources(stale)):
        (saved,) = gaps.cached(first[:1]).decode(texts)
        old, new = apart(saved, store.value(first[0]))
        audit.report(
            "stale-value",
            first,
            f"The file shows {old}, but {audit.formula(first[0])} gives {new}."
            + (_spread(audit, first, stale, "The difference") if number < _MOST_TRACED else ""),
            "Run sheetsolve recalc, or press Ctrl+Alt+F9 in Excel and save.",
        )


def _spread(audit: Audit, sources: Ints, among: Ints, what: str) -> str:
    reached = np.intersect1d(audit.calculator.affected(sources, strays=False), among)
    if not reached.size:
        return ""
    last = audit.beside(audit.store.reading_order(reached)[-1], sources[0])
    where = f"{len(reached):,} more cells, as far as {last}" if len(reached) > 1 else last
    return f" {what} spreads to {where}."


def _unsettled(audit: Audit) -> Ints:
    reasons = audit.calculator.gaps.reasons
    return np.array([slot for slot in reasons if reasons[slot].startswith(UNSETTLED)], np.int64)


def _report_unsettled(audit: Audit, known: Ints, when: str) -> None:
    for reason, slots in _cycles(audit, audit.calculator, UNSETTLED):
        if not np.isin(slots, known).all():
            message = f"{when}it {reason}." if when else f"It {reason}."
            step = "Mend the formulas on that path, or allow more iterations in Excel's options."
            audit.report("circular-reference", slots, message, step, ERROR)


def erring(audit: Audit) -> Ints:
    """The cells with an error value, or in a circle that does not converge."""
    return np.append(_error_values(audit), _unsettled(audit))


def _error_values(audit: Audit) -> Ints:
    tags = audit.store.tags[audit.formula_cells]
    slots = audit.formula_cells[(tags >= FIRST_ERROR) & (tags < UNCOMPUTABLE)]
    # Some versions of Solver leave scratch formulas in the sheet's far corner.
    _, rows, columns = audit.store.places(slots)
    return slots[(rows < LAST_ROW - 100) | (columns < LAST_COLUMN - 10)]


def errors(audit: Audit, known: Ints = NO_CELLS, when: str = "") -> None:
    """Report where each error value starts, but for the cells that are `known` to hold one."""
    _report_unsettled(audit, known, when)
    if not audit.applies("error-value"):
        return
    store, slots = audit.store, np.setdiff1d(_error_values(audit), known)
    for tag in np.unique(store.tags[slots]).tolist():
        alike = slots[store.tags[slots] == tag]
        typed = (store.tags == tag) & (audit.formulas.owners < 0)
        origins: dict[int, str] = {}  # constants, which several blocks may read
        for number, (block, first) in enumerate(audit.sources(alike)):
            value, named = store.value(first[0]), audit.formulas.named_by(first[0])
            if typed[named].any():
                origins.setdefault(int(named[typed[named]][0]), str(value))
                continue
            spread = _spread(audit, first, alike, "It") if number < _MOST_TRACED else ""
            severity = ERROR if spread or tag in (REF, NAME) else WARNING
            if tag == NA and "NA" in block.calls:
                # NA() is the usual way to leave a gap in a chart.
                severity = WARNING if spread else NOTE
            message = f"{when}{audit.formula(first[0])} gives {value}.{spread}"
            audit.report(
                "error-value", first, message, _REMEDIES.get(tag, "Mend the formula."), severity
            )
        if origins:
            first = np.array(list(origins))
            message = f"{when}{origins[first[0]]} stands here as a constant."
            message += _spread(audit, first, alike, "It")
            audit.report("error-value", first, message, "Replace it with the missing value.")
