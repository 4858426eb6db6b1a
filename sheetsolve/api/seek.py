"""Goal Seek on a workbook."""

import math
from typing import Any, Unpack

import numpy as np

from sheetsolve.api.options.declarations import SeekOptions
from sheetsolve.api.options.option import checked
from sheetsolve.api.recalc import output_target
from sheetsolve.arrays import Ints
from sheetsolve.cells.values import NUMBER, UNCOMPUTABLE, Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import SOLVED_TAG, naming
from sheetsolve.files.saving import save
from sheetsolve.files.tables import table_path, write_table
from sheetsolve.model import choice
from sheetsolve.model.choice import Request, home_sheet
from sheetsolve.model.locate import side
from sheetsolve.model.model import Goal, Model
from sheetsolve.results.base import Status, overall
from sheetsolve.results.parts import counted
from sheetsolve.results.seek import Root, SeekResult
from sheetsolve.solving import goal_seek


def _targets(calculator: Calculator, to: float | str, sheet: int) -> Ints:
    if isinstance(to, str):
        return side(calculator, to, sheet).slots
    return calculator.aside(Values(np.array(to)), sheet)


def _goals(calculator: Calculator, sheet: int, options: SeekOptions) -> goal_seek.Goals:
    cell, by = options["cell"], options["by"]
    cells = side(calculator, cell, sheet, cells_only=True).slots
    changing = side(calculator, by, sheet, cells_only=True)
    slots = choice.checked(
        calculator, Model(sheet, "options", None, Goal.TARGET, changing)
    ).variables.slots
    if not len(cells) == len(slots) == len(changing.slots):
        raise SheetsolveError(
            f"--cell has {counted(len(cells), 'cell')}, and --by has {len(slots):,}. Give each "
            "cell one changing cell of its own, or use solve --target for several."
        )
    targets = _targets(calculator, options["to"], sheet)
    if len(targets) not in (1, len(cells)):
        raise SheetsolveError(
            f"--cell has {counted(len(cells), 'cell')}, and --to has {len(targets):,}. Give one "
            "target, or one for each cell."
        )
    if not np.isin(np.append(cells, targets), calculator.affected(slots)).any():
        raise SheetsolveError(
            f"{cell} does not depend on {by}. --cell takes the formula, and --by its input.",
            str(calculator.store.address(cells[0])),
        )
    between = options["between"] or (-math.inf, math.inf)
    return goal_seek.Goals(cells, np.resize(targets, len(cells)), slots, between)


def _points(
    document: Document, goals: goal_seek.Goals, found: goal_seek.Sought
) -> tuple[Root, ...]:
    store, reasons = document.calculator.store, dict(found.reasons)
    for row in reasons:
        if store.tags[goals.cells[row]] == UNCOMPUTABLE:
            reasons[row] = " ".join(document.gap(int(goals.cells[row])))

    def numbers(slots: Ints) -> Any:
        values = store.numbers[slots].astype(object)
        values[store.tags[slots] != NUMBER] = None
        return values.tolist()

    lanes = (
        store.addresses(goals.changing),
        numbers(goals.changing),
        [Status.DONE if reached else Status.NO_SOLUTION for reached in found.reached.tolist()],
        store.addresses(goals.cells),
        numbers(goals.cells),
        numbers(goals.targets),
        [reasons.get(row, "") for row in range(len(goals.cells))],
    )
    return tuple(map(Root, *lanes))


def seek(book: BookLike, **options: Unpack[SeekOptions]) -> SeekResult:
    """Goal Seek: change `by` until `cell` equals `to`, which is a number, a cell or a range.

    With ranges, each cell has its own changing cell, and a row with no root keeps its value.
    `between` confines the search. `time_limit` applies to rows that must be solved one at a time.
    The workbook is written as by `solve`, unless no row has a root.
    """
    options = checked(SeekOptions, options)
    document = Document(book, options["sheet"], options["seed"])
    calculator = document.calculator
    with naming(document.path):
        target = output_target(document, SOLVED_TAG, options)
        table = table_path(options["table"], [document.path, target])
        notices = document.stale_notices()
        home = home_sheet(calculator, Request(options["sheet"], objective=options["cell"]))
        assert home is not None
        document.set(options["set"] or {}, home)
        goals = _goals(calculator, home, options)
        found = goal_seek.seek(calculator, goals, options["time_limit"])
        target = target if found.reached.any() else None
        written = save(document, document.patch(), target) if target else None
        uncomputed, gaps = document.uncomputed()
        result = SeekResult(
            overall(int(found.reached.sum()), len(found.reached)),
            _points(document, goals, found),
            found.method,
            (*notices, *gaps),
            uncomputed,
            document.path,
            written,
        )
        write_table(table, result, document.path)
    return result
