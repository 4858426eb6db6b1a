"""Goal Seek on a workbook."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sheetsolve.api.recalc import usable_seed
from sheetsolve.arrays import Ints
from sheetsolve.cells.values import NUMBER, UNCOMPUTABLE, Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import SOLVED_TAG, OutputLike, PathLike, destination, naming
from sheetsolve.files.saving import save
from sheetsolve.files.tables import table_path, write_table
from sheetsolve.model.choice import Request, checked, home_sheet
from sheetsolve.model.locate import side
from sheetsolve.model.model import Goal, Model
from sheetsolve.results.base import Status, overall
from sheetsolve.results.parts import counted
from sheetsolve.results.seek import Root, SeekResult
from sheetsolve.solving import goal_seek


def _targets(calculator: Calculator, to: float | str, sheet: int) -> Ints:
    if isinstance(to, str):
        return side(calculator, to, sheet).slots
    if not math.isfinite(to):
        raise SheetsolveError(f"the target cannot be {to}. Give a number, a cell or a range.")
    return calculator.aside(Values(np.array(float(to))), sheet)


def _goals(
    calculator: Calculator,
    sheet: int,
    cell: str,
    to: float | str,
    by: str,
    between: tuple[float, float] | None,
) -> goal_seek.Goals:
    if between is not None and not -1e300 < between[0] < between[1] < 1e300:
        raise SheetsolveError("--between needs two finite numbers, the lower one first.")
    cells = side(calculator, cell, sheet, cells_only=True).slots
    changing = side(calculator, by, sheet, cells_only=True)
    slots = checked(
        calculator, Model(sheet, "options", None, Goal.TARGET, changing)
    ).variables.slots
    if not len(cells) == len(slots) == len(changing.slots):
        raise SheetsolveError(
            f"--cell has {counted(len(cells), 'cell')}, and --by has {len(slots):,}. Give each "
            "cell one changing cell of its own, or use solve --target for several."
        )
    targets = _targets(calculator, to, sheet)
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
    low, high = between or (-math.inf, math.inf)
    return goal_seek.Goals(cells, np.resize(targets, len(cells)), slots, (float(low), float(high)))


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


def seek(
    book: BookLike,
    *,
    cell: str,
    to: float | str,
    by: str,
    between: tuple[float, float] | None = None,
    set: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    time_limit: float = 600.0,
    seed: int = 0,
    table: PathLike | None = None,
    output: OutputLike | None = None,
    out_dir: PathLike | None = None,
    in_place: bool = False,
    write: bool = True,
) -> SeekResult:
    """Goal Seek: change `by` until `cell` equals `to`, which is a number, a cell or a range.

    With ranges, each cell has its own changing cell, and a row with no root keeps its value.
    `between` confines the search. `time_limit` applies to rows that must be solved one at a time.
    The workbook is written as by `solve`, unless no row has a root.
    """
    document = Document(book, sheet, usable_seed(seed))
    calculator = document.calculator
    with naming(document.path):
        if not time_limit > 0:
            raise SheetsolveError("the time limit must be more than 0 seconds.")
        target = (
            destination(document.path, SOLVED_TAG, output, out_dir, in_place) if write else None
        )
        table = table_path(table, [document.path, target])
        notices = document.stale_notices()
        home = home_sheet(calculator, Request(sheet, objective=cell))
        assert home is not None
        document.set(set or {}, home)
        goals = _goals(calculator, home, cell, to, by, between)
        found = goal_seek.seek(calculator, goals, time_limit)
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
