"""`--engine formulas`: the `formulas` package's own workbook model in place of ours."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import column_letters
from sheetsolve.cells.values import BLANK, NAME, UNCOMPUTABLE, ZERO, ErrorValue, Scalar, Values
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import Document
from sheetsolve.formula.syntax import Unreadable, walk
from sheetsolve.model.sheet_functions import as_numbers

_FILE = "book.xlsx"
_ERRORS = {error.value: error for error in ErrorValue}
_INSTEAD = "Use the default engine."


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    except Exception as error:  # it raises all kinds, on workbooks that it cannot take
        detail = " ".join(str(error).split())[:120]
        raise SheetsolveError(
            f"the formulas package failed on it ({type(error).__name__}: {detail}). {_INSTEAD}"
        ) from None
    finally:
        logging.disable(logging.NOTSET)


def _load(document: Document) -> Any:
    import formulas

    roots = [block.root for block in document.calculator.formulas.blocks]
    if any(isinstance(node, Unreadable) for root in roots for node in walk(root)):
        raise SheetsolveError(
            f"the formulas package would follow its links to other files. {_INSTEAD}"
        )
    with tempfile.TemporaryDirectory() as folder, _quietly():
        with Path(folder, _FILE).open("wb") as stream:
            document.patch().save(stream)
        # Completing the model is what would open other files.
        return formulas.ExcelModel().loads(str(Path(folder, _FILE))).finish(complete=False)


def _names(document: Document, slots: Ints) -> list[str]:
    store = document.calculator.store
    titles = [sheet.name.upper().replace("'", "''") for sheet in store.book.sheets]
    places = zip(*(lane.tolist() for lane in store.places(slots)))
    return [f"'[{_FILE}]{titles[sheet]}'!{column_letters(c)}{r}" for sheet, r, c in places]


def _scalar(item: Any) -> Scalar:
    import formulas
    import schedula

    if item is schedula.EMPTY:
        return 0.0
    if isinstance(item, formulas.XlError):
        return _ERRORS.get(str(item), ErrorValue.NAME)
    if isinstance(item, bool | np.bool_ | str):
        return str(item) if isinstance(item, str) else bool(item)
    return ErrorValue.NUM if np.iscomplexobj(item) else float(item)


def _values(document: Document, solution: Any, slots: Ints) -> Values:
    """A cell that the package left out, or whose function it lacks, is uncomputable."""
    formulas, items = document.calculator.formulas, []
    for slot, name in zip(slots.tolist(), _names(document, slots)):
        block, place = formulas.block_at(slot), (0, 0)
        if block and block.outputs[0].size > 1:
            area = block.outputs[formulas.positions[slot]]
            first, last = _names(document, area.ravel()[[0, -1]])
            name, place = f"{first}:{last.rpartition('!')[2]}", tuple(np.argwhere(area == slot)[0])
        items.append(_scalar(solution[name].value[place]) if name in solution else ErrorValue.NAME)
    found = Values.encode(items, document.calculator.book.texts)
    return Values(found.numbers, np.where(found.kinds == NAME, np.uint8(UNCOMPUTABLE), found.kinds))


def opinion(document: Document) -> tuple[Ints, Values]:
    """Every formula cell, in reading order, with the value that the package gives it."""
    calculator = document.calculator
    model = _load(document)
    with _quietly():
        solution = model.calculate()
    slots = calculator.store.reading_order(np.flatnonzero(calculator.formulas.owners >= 0))
    return slots, _values(document, solution, slots)


def recalculate(document: Document) -> list[str]:
    """Replace every formula's value with the package's. Gives a notice if ours differ."""
    calculator, store = document.calculator, document.calculator.store
    slots, theirs = opinion(document)
    lacking = theirs.kinds == UNCOMPUTABLE
    close = np.isclose(theirs.numbers, store.numbers[slots], rtol=1e-9, atol=1e-12)
    differing = slots[~lacking & (~close | (theirs.kinds != store.tags[slots]))]
    store.write(slots, theirs)
    calculator.gaps.reasons = dict.fromkeys(
        slots[lacking].tolist(), "is beyond the formulas package"
    )
    if not differing.size:
        return []
    return [
        f"The formulas package and the default engine disagree on {len(differing):,} cells, first "
        f"{store.address(differing[0])}. The package's values were written."
    ]


def evaluator(document: Document, variables: Ints, outputs: Ints) -> Callable[[Floats], Floats]:
    calculator, store = document.calculator, document.calculator.store
    calculated = np.unique(outputs[calculator.formulas.owners[outputs] >= 0])
    if store.is_aside(calculated).any():
        raise SheetsolveError(
            f"the formulas package cannot take a formula as a constraint's side. {_INSTEAD}"
        )
    # The package would not see a change to a blank cell that is reached through a range.
    blank = variables[store.tags[variables] == BLANK]
    calculator.set(blank, ZERO.reshape(1))
    model = _load(document)
    calculator.set(blank, Values.single(0.0, BLANK).reshape(1))
    inputs, texts = _names(document, variables), calculator.book.texts
    numbers = as_numbers(Values(store.numbers.copy(), store.tags), texts)

    def evaluate(x: Floats) -> Floats:
        with _quietly():
            solution = model.calculate(dict(zip(inputs, x.tolist())))
        numbers[variables] = x
        numbers[calculated] = as_numbers(_values(document, solution, calculated), texts)
        return numbers[outputs]

    return evaluate
