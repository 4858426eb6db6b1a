"""The cell in which a fit's RMSE goes, as a live formula."""

import re

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_COLUMN, Area, quoted
from sheetsolve.cells.store import key
from sheetsolve.cells.values import BLANK, TEXT
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import Document
from sheetsolve.model.locate import one_cell, refuse_table_labels
from sheetsolve.model.model import Model

_LABEL = re.compile(
    r"\W*(rmse|root[ -]mean[ -]squared?[ -]error)\W*(\([^()]*\))?\W*", re.IGNORECASE
)


def _is_empty(document: Document, slot: int) -> bool:
    calculator = document.calculator
    return bool(calculator.store.tags[slot] == BLANK and calculator.formulas.owners[slot] < 0)


def named(document: Document, model: Model, text: str) -> int:
    calculator = document.calculator
    slot = int(one_cell(calculator, text, model.sheet).slots[0])
    holds_formula = calculator.formulas.owners[slot] >= 0
    if not (holds_formula or _is_empty(document, slot)) or slot in model.variables.slots:
        cell = str(calculator.store.address(slot))
        raise SheetsolveError(
            f"{cell} is in use, and the RMSE would overwrite it. Name an empty cell.", cell
        )
    return slot


def labelled(document: Document, model: Model) -> int | None:
    """The empty cell to the right of a label that says RMSE, nearest to the objective."""
    calculator, store = document.calculator, document.calculator.store
    words = [
        i
        for i, text in enumerate(store.book.texts.strings)
        if len(text) < 60 and _LABEL.fullmatch(text)
    ]
    if not words or model.objective is None:
        return None
    labels = np.flatnonzero((store.tags == TEXT) & np.isin(store.numbers, words))
    sheets, rows, columns = store.places(labels)
    _, home_row, home_column = store.places(model.objective.slots[0])
    for i in np.argsort(np.abs(rows - home_row) + np.abs(columns - home_column), kind="stable"):
        own = Area(rows[i], columns[i], rows[i], columns[i])
        right = next(filter(own.meets, store.book.sheets[sheets[i]].merged), own).right
        if sheets[i] == model.sheet and right < LAST_COLUMN:
            slot = int(calculator.occupy(np.array([key(model.sheet, rows[i], right + 1)]))[0])
            if _is_empty(document, slot):
                return slot
    return None


def place(
    document: Document, slot: int, formula: str | None, watched: Ints
) -> tuple[str | None, list[str]]:
    """Enter the formula, unless that would change the model. Gives the cell and any notices."""
    calculator = document.calculator
    cell = calculator.store.address(slot)
    if not _is_empty(document, slot):
        return None, [f"{cell} already holds a formula, so no RMSE formula was put there."]
    try:
        refuse_table_labels(calculator, np.array([slot]))
    except SheetsolveError:
        return None, [f"No RMSE was put in {cell}, because it is a table's header or total."]
    if formula is None:
        return None, [f"No RMSE was put in {cell}, because no formula gives it for this model."]
    if (
        slot in watched
        or np.isin(watched, calculator.affected(np.array([slot]), strays=False)).any()
    ):
        return None, [f"No RMSE was put in {cell}, because the model itself reads that cell."]
    own_sheet = rf"(?<![\w'.]){re.escape(quoted(cell.sheet))}!"
    document.enter(slot, re.sub(own_sheet, "", formula))
    return str(cell), []
