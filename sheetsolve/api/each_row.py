"""Solving a small model once for each row of a table."""

from typing import Unpack

import numpy as np

from sheetsolve.api.options.declarations import EachRowOptions
from sheetsolve.api.options.option import checked
from sheetsolve.api.recalc import output_target
from sheetsolve.api.solve import apply_settings, request
from sheetsolve.cells.address import column_letters
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import NUMBER
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import SOLVED_TAG, naming
from sheetsolve.files.saving import save
from sheetsolve.files.tables import table_path, write_table
from sheetsolve.model.choice import choose
from sheetsolve.model.description import outline
from sheetsolve.model.labels import Labels
from sheetsolve.model.model import Model
from sheetsolve.results.base import Status, overall
from sheetsolve.results.each_row import EachRowResult, RowSolution
from sheetsolve.solvers.problem import Limits
from sheetsolve.solving import each_row
from sheetsolve.solving.pipeline import Answer


def _solution(store: Store, row: int, model: Model, found: Answer) -> RowSolution:
    slots, objective = model.variables.slots, model.objective
    values = [float(store.numbers[s]) if store.tags[s] == NUMBER else None for s in slots]
    return RowSolution(
        row,
        found.status,
        float(store.numbers[objective.slots[0]]) if objective and found.x is not None else None,
        dict(zip(store.addresses(slots), values)),
        found.wording.remark,
    )


def _column_names(store: Store, labels: Labels, model: Model) -> tuple[str, ...]:
    slots = model.variables.slots
    letters = map(column_letters, store.places(slots)[2].tolist())
    # A column's heading is found from any two of its cells.
    headings = (labels.heading(np.array([slot, 0])) for slot in slots)
    return tuple(
        f"{text} ({letter})" if text else letter for text, letter in zip(headings, letters)
    )


def solve_each_row(book: BookLike, **options: Unpack[EachRowOptions]) -> EachRowResult:
    """Solve a model that is stated for the first row of a table, and then for each row below.

    The rows are those that hold a copy of the objective's formula or, given `last_row`, any
    formula. References to the first row move down with it, unless written as K$2. A row with no
    solution keeps its values. The other options are those of `solve`.
    """
    options = checked(EachRowOptions, options)
    wanted, limits = request(options), Limits(options["time_limit"], options["seed"])
    # The rows are told by true copies of a formula.
    document = Document(book, wanted.sheet, limits.seed, by_shape=False)
    calculator, store = document.calculator, document.calculator.store
    with naming(document.path):
        target = output_target(document, SOLVED_TAG, options)
        table = table_path(options["table"], [document.path, target])
        notices = document.stale_notices()
        apply_settings(document, wanted, options["set"])
        first = choose(calculator, wanted)
        rows = each_row.rows_below(calculator, first, options["last_row"])
        if odd := store.addresses(each_row.formulas_left_out(calculator, first, rows)):
            which = f"{odd[0]} and {len(odd) - 1:,} more" if len(odd) > 1 else odd[0]
            notices.append(
                f"{which} is no copy of the objective's formula, so its row was left out. Use "
                "--last-row to include it."
            )
        models = each_row.copied_down(calculator, first, rows, wanted.subject_to)
        answers = each_row.solve(calculator, models, options["method"], limits, options["progress"])
        if all(found.status is Status.ERROR for found in answers):
            raise SheetsolveError(answers[0].wording.remark)
        solved = sum(found.x is not None for found in answers)
        written = save(document, document.patch(), target) if target and solved else None
        labels, (uncomputed, gaps) = Labels(store), document.uncomputed()
        result = EachRowResult(
            overall(solved, len(rows)),
            tuple(_solution(store, *lanes) for lanes in zip(rows.tolist(), models, answers)),
            outline(calculator, first, labels, ""),
            outline(calculator, models[-1], labels, ""),
            _column_names(store, labels, first),
            (*notices, *first.notices, *gaps),
            uncomputed,
            document.path,
            written,
        )
        write_table(table, result, document.path)
    return result
