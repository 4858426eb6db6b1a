"""Recalculating one workbook."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from sheetsolve.cells.values import FIRST_ERROR, UNCOMPUTABLE
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import RECALCULATED_TAG, OutputLike, PathLike, destination, naming
from sheetsolve.files.saving import save
from sheetsolve.results.base import Status
from sheetsolve.results.recalc import RecalcResult

EngineName = Literal["compiled", "formulas"]


def check_choice(what: str, given: str, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise SheetsolveError(f"there is no {what} {given!r}. Choose from {', '.join(choices)}.")


def usable_seed(seed: int) -> int:
    """Any whole number will do. One too long for RAND's 64 bits is folded into them."""
    if not isinstance(seed, int | np.integer):
        raise SheetsolveError(f"the seed is {seed!r:.40}. Give a whole number.")
    return int(seed) if abs(int(seed)) < 2**63 else int(seed) % (2**61 - 1)


def recalc(
    book: BookLike,
    *,
    set: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    engine: EngineName = "compiled",
    seed: int = 0,
    output: OutputLike | None = None,
    out_dir: PathLike | None = None,
    in_place: bool = False,
    write: bool = True,
) -> RecalcResult:
    """Calculate every formula and store its value. `set` changes inputs first.

    The result goes to `output`, into `out_dir`, over the input, or else to a new file beside it.
    """
    check_choice("engine", engine, ("compiled", "formulas"))
    document = Document(book, sheet, usable_seed(seed))
    with naming(document.path):
        target = (
            destination(document.path, RECALCULATED_TAG, output, out_dir, in_place)
            if write
            else None
        )
        document.set(set or {})
        calculator, notices = document.calculator, []
        calculator.calculate()
        if engine == "formulas":
            from sheetsolve.api import formulas_engine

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
