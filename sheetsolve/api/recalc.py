"""Recalculating one workbook."""

from typing import Unpack

import numpy as np

from sheetsolve.api.options.declarations import OutputOptions, RecalcOptions
from sheetsolve.api.options.option import checked
from sheetsolve.cells.values import FIRST_ERROR, UNCOMPUTABLE
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import RECALCULATED_TAG, Target, destination, naming
from sheetsolve.files.saving import save
from sheetsolve.results.base import Status
from sheetsolve.results.recalc import RecalcResult


def output_target(document: Document, tag: str, options: OutputOptions) -> Target | None:
    """Where any command's workbook is to go, if it is to be written."""
    if not options["write"]:
        return None
    return destination(
        document.path, tag, options["output"], options["out_dir"], options["in_place"]
    )


def recalc(book: BookLike, **options: Unpack[RecalcOptions]) -> RecalcResult:
    """Calculate every formula and store its value. `set` changes inputs first.

    The result goes to `output`, into `out_dir`, over the input, or else to a new file beside it.
    """
    options = checked(RecalcOptions, options)
    document = Document(book, options["sheet"], options["seed"])
    with naming(document.path):
        target = output_target(document, RECALCULATED_TAG, options)
        document.set(options["set"] or {})
        calculator, notices = document.calculator, []
        calculator.calculate()
        if options["engine"] == "formulas":
            from sheetsolve.files import formulas_engine

            notices = formulas_engine.recalculate(document)
        written = save(document, document.patch(), target) if target else None
    slots = np.flatnonzero(calculator.formulas.owners >= 0)
    tags = calculator.store.tags[slots]
    uncomputed, gaps = document.uncomputed()
    return RecalcResult(
        Status.INCOMPLETE if uncomputed else Status.DONE,
        formulas=len(slots),
        changed=int(document.differing(slots).sum()),
        errors=int(((tags >= FIRST_ERROR) & (tags != UNCOMPUTABLE)).sum()),
        uncomputed=uncomputed,
        notices=(*notices, *gaps),
        file=document.path,
        output=written,
    )
