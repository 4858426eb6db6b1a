"""The file's values, ours and those of the `formulas` package, side by side."""

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.values import UNCOMPUTABLE, Values
from sheetsolve.results.parts import counted
from sheetsolve.results.verify import NOTE, WARNING
from sheetsolve.verifying.audit import MOST_DETAILS, Audit, differ, item
from sheetsolve.verifying.values import unsaved


def check(audit: Audit, slots: Ints, theirs: Values) -> None:
    audit.applies("second-opinion")
    ours, saved = audit.values(slots), audit.calculator.gaps.cached(slots)
    if (lacking := theirs.kinds == UNCOMPUTABLE).any():
        reason = f"is beyond the formulas package ({counted(int(lacking.sum()), 'cell')} in all)."
        audit.leave("second-opinion", slots[lacking][0], reason)
    compared = ~lacking & (ours.kinds != UNCOMPUTABLE) & ~audit.mask(audit.volatile)[slots]
    absent = unsaved(audit, slots)
    disputed, stale = compared & differ(ours, theirs), compared & ~absent & differ(ours, saved)
    cases = [
        (
            disputed & (stale | absent),
            "sheetsolve and the formulas package disagree, and the file does not bear sheetsolve "
            "out",
            "Recalculate in Excel to see which is right, and report it if sheetsolve is wrong.",
            WARNING,
        ),
        (
            stale & ~disputed,
            "Both engines agree with each other, and not with the file",
            "Run sheetsolve recalc, or press Ctrl+Alt+F9 in Excel and save.",
            WARNING,
        ),
        (
            disputed & ~stale & ~absent,
            "The formulas package differs from both the file and sheetsolve",
            "Do not use --engine formulas on this workbook.",
            NOTE,
        ),
    ]
    for chosen, message, step, severity in cases:
        if count := int(chosen.sum()):
            listed = np.flatnonzero(chosen)[:MOST_DETAILS]
            lanes = (v[listed].decode(audit.calculator.book.texts) for v in (saved, ours, theirs))
            details = [
                {"cell": cell, "in_the_file": item(a), "sheetsolve": item(b), "formulas": item(c)}
                for cell, a, b, c in zip(audit.store.addresses(slots[listed]), *lanes)
            ]
            text, left_out = f"{message}, in {counted(count, 'cell')}.", count - len(listed)
            audit.report("second-opinion", slots[chosen], text, step, severity, details, left_out)
    if agreed := int((compared & ~disputed).sum()):
        audit.confirmed.append(f"The formulas package agrees on {counted(agreed, 'formula')}.")
