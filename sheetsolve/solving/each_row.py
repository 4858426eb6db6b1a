"""A model stated for one row, copied down to the rows below it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_ROW
from sheetsolve.cells.store import key
from sheetsolve.cells.values import BLANK, Values
from sheetsolve.engine.blocks import typed_block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.formula.tokens import Rectangle, scan
from sheetsolve.model.choice import checked
from sheetsolve.model.locate import side
from sheetsolve.model.model import Model, Side
from sheetsolve.results.base import Status
from sheetsolve.solvers.problem import Limits
from sheetsolve.solvers.strategy import Method
from sheetsolve.solving import pipeline, rows_together
from sheetsolve.solving.pipeline import Answer


def rows_below(calculator: Calculator, model: Model, last_row: int | None) -> Ints:
    """The model's row, and those under it that hold a copy of its formula. So not a total."""
    store, formulas = calculator.store, calculator.formulas
    top = int(store.places(model.variables.slots[0])[1])
    sides = [model.objective] if model.objective else [c.left for c in model.constraints]
    leads = [int(s.slots[0]) for s in sides if not s.typed and formulas.block_at(s.slots[0])]
    if not leads or (store.places(np.append(model.variables.slots, leads[0]))[1] != top).any():
        raise SheetsolveError(
            "--each-row needs the objective's formula and the variables in one row, the first. "
            "State them like --minimize H2 --by E2:G2."
        )
    if last_row is not None and last_row < top:
        raise SheetsolveError(f"--last-row is above the model's row, {top}. Give a later row.")
    sheet, _, column = map(int, store.places(leads[0]))
    slots = store.index.within(sheet, top, column, min(last_row or LAST_ROW, LAST_ROW), column)
    slots = slots[formulas.owners[slots] >= 0]
    if last_row is None:
        # The first row of a chain often has a formula of its own.
        copied = formulas.owners[slots[:2]]
        repeated = (formulas.owners[slots] == copied[-1]).sum() > 1
        slots = slots[np.isin(formulas.owners[slots], copied if repeated else copied[:1])]
    return store.places(slots)[1]


def formulas_left_out(calculator: Calculator, model: Model, rows: Ints) -> Ints:
    """Formulas among the rows' objectives that are no copy of the first."""
    if model.objective is None:
        return rows[:0]
    store = calculator.store
    sheet, top, column = map(int, store.places(model.objective.slots[0]))
    slots = store.index.within(sheet, top, column, int(rows[-1]), column)
    return slots[(calculator.formulas.owners[slots] >= 0) & ~np.isin(store.places(slots)[1], rows)]


class _Copier:
    """A reference to the first row of the model's sheet moves down. All others stay.

    So does one that was typed as K$2, or that has nothing under it, as a limit beside the table.
    """

    def __init__(
        self, calculator: Calculator, model: Model, rows: Ints, typed: Sequence[str]
    ) -> None:
        self.calculator, self.model, self.rows, self.top = calculator, model, rows, int(rows[0])
        tokens = (token for text in typed for (_, token), _ in scan(text, 0, 0))
        self.pinned = {
            (token.left.number, token.right.number)
            for token in tokens
            if isinstance(token, Rectangle) and token.top == (self.top, True)
        }

    def _moves(self, slots: Ints) -> bool:
        store = self.calculator.store
        sheets, rows, columns = store.places(slots)
        if (rows != self.top).any() or store.is_aside(slots).any():
            return False
        if np.isin(slots, self.model.variables.slots).any():
            return True
        if self.model.objective and self.model.objective.slots[0] in slots:
            return True
        if (sheets != self.model.sheet).any() or (columns.min(), columns.max()) in self.pinned:
            return False
        below = store.index.find(key(sheets, self.rows[1:, None], columns))
        return bool((store.tags[below] != BLANK).any())

    def _layout(self, text: str) -> str:
        """A side's text with %(row)s for each row that moves. It has $ before every row."""
        pieces, sheet = [], ""
        for (kind, token), match in scan(text, 0, 0):
            pieces.append(match[0].replace("%", "%%"))
            if kind == "name" or (isinstance(token, Rectangle) and token.bottom.number == self.top):
                with suppress(SheetsolveError):  # a name need not stand for cells
                    cells = side(self.calculator, sheet + match[0], self.model.sheet, True)
                    if self._moves(cells.slots):
                        home, _, area = cells.text.replace("%", "%%").rpartition("!")
                        moved = area.replace(f"${self.top}", "%(row)s")
                        pieces[-1] = moved if sheet else f"{home}!{moved}"
            sheet = match[0] if kind == "sheet" else ""
        return "".join(pieces)

    def _formulas(self, first: Side, text: str) -> Ints:
        """A typed formula as one block off the sheet, as a block for each row would be slow."""
        calculator, count = self.calculator, len(self.rows)
        shape = calculator.formulas.blocks_of(first.slots)[0].outputs.shape[1:]
        slots = calculator.store.set_aside(self.model.sheet, count * len(first.slots))
        block = typed_block(text, self.model.sheet, self.top, 1, slots.reshape(count, *shape), True)
        calculator.enter_block(replace(block, rows=self.rows, columns=np.ones(count, np.int64)))
        return slots

    def copies(self, first: Side | None) -> Sequence[Any]:
        if first is None or not (first.typed or self._moves(first.slots)):
            return [first] * len(self.rows)
        layout = self._layout(first.text)
        if first.typed:
            slots = self._formulas(first, layout % {"row": self.top})
        else:
            sheets, _, columns = self.calculator.store.places(first.slots)
            slots = self.calculator.occupy(key(sheets, self.rows[:, None], columns).ravel())
        return [
            replace(first, slots=own, text=layout % {"row": f"${row}"})
            for own, row in zip(slots.reshape(len(self.rows), -1), self.rows.tolist())
        ]


def copied_down(
    calculator: Calculator, model: Model, rows: Ints, typed: Sequence[str]
) -> list[Model]:
    """`typed` are the constraints as the user wrote them."""
    copies = _Copier(calculator, model, rows, typed).copies
    constraints = [
        [replace(c, left=left, right=right) for left, right in zip(copies(c.left), copies(c.right))]
        for c in model.constraints
    ]
    return [
        replace(model, objective=objective, variables=variables, constraints=tuple(own))
        for objective, variables, *own in zip(
            copies(model.objective), copies(model.variables), *constraints
        )
    ]


def _at_once(
    calculator: Calculator, models: Sequence[Model], method: Method, seed: int
) -> dict[int, Answer | None]:
    """The rows that cannot be solved at all, and those that can be solved together."""
    refused: dict[int, Answer | None] = {}
    for i, model in enumerate(models):
        try:
            checked(calculator, model)
        except SheetsolveError as error:
            refused[i] = Answer.failed(Status.ERROR, error.message)
    sound = [i for i in range(len(models)) if i not in refused and method == "auto"]
    return refused | dict(
        zip(sound, rows_together.answers(calculator, [models[i] for i in sound], seed))
    )


def solve(
    calculator: Calculator,
    models: Sequence[Model],
    method: Method,
    limits: Limits,
    progress: Callable[[int, int], None] | None,
) -> list[Answer]:
    """From the top down. Each row is left at its solution, or else as it was."""
    store, known = calculator.store, _at_once(calculator, models, method, limits.seed)
    starts = [
        Values(store.numbers[m.variables.slots], store.tags[m.variables.slots]) for m in models
    ]
    answers: list[Answer] = []
    for i, model in enumerate(models):
        found = known.get(i) or pipeline.answer(calculator, model, method, limits)
        if found.x is not None:
            calculator.set(model.variables.slots, Values(found.x))
        answers.append(found)
        if progress:
            progress(len(answers), len(models))
    # A later row may have upset an earlier one, and putting that back may upset others.
    while True:
        calculator.calculate(afresh=True)
        upset = [
            i
            for i, found in enumerate(answers)
            if found.expected and not found.expected.holds(calculator)
        ]
        if not upset:
            return answers
        for i in upset:
            calculator.set(models[i].variables.slots, starts[i])
            answers[i] = Answer.failed(
                Status.NO_SOLUTION, "solving other rows then changed its cells"
            )
