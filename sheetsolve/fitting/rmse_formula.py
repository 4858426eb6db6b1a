"""A formula that gives a fit's RMSE from the sheet's own cells."""

import math

from sheetsolve.arrays import Ints
from sheetsolve.fitting.columns import FitCells
from sheetsolve.fitting.observations import FitRows
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.locate import side_of


def _range(compiled: Compiled, slots: Ints | None) -> str | None:
    if slots is None or not slots.all():
        return None
    text = side_of(compiled.calculator, slots).text
    return None if "," in text else text


def _from_objective(compiled: Compiled, sse: float, n: int, count: str) -> str | None:
    """If at both of two points the objective is a multiple of the SSE or its root."""
    squares, objective = compiled.squares, compiled.model.objective
    assert squares and objective
    opening = float(squares.weights @ compiled.first.numbers[squares.residuals] ** 2)
    final = float(compiled.calculator.store.numbers[objective.slots[0]])
    sums = [(float(compiled.opening[0]), opening), (final, sse)]
    cell, factor = objective.text, squares.factor
    for power, spelled in ((1, cell), (2, cell + "^2")):
        pairs = ((value**power, factor * total) for value, total in sums)
        if all(math.isclose(*pair, rel_tol=1e-9, abs_tol=1e-25) for pair in pairs):
            if math.isclose(factor * n, 1):
                return f"SQRT({cell})" if power == 1 else cell
            return f"SQRT({spelled}{f'/{factor!r}' * (factor != 1)}/{count})"
    return None


def rmse_formula(compiled: Compiled, rows: FitRows, cells: FitCells, sse: float) -> str | None:
    """The workbook must hold the solution."""
    slots, n = None if cells.transform else cells.observed, len(rows.observed)
    observed = _range(compiled, slots)
    all_numbers = observed and not cells.store.tags[slots].any()
    count = f"COUNT({observed})" if all_numbers else str(n)
    formula = None if rows.penalised else _from_objective(compiled, sse, n, count)
    if (
        not formula
        and observed
        and not rows.weighted
        and (fitted := _range(compiled, cells.fitted))
    ):
        return f"SQRT(SUMXMY2({observed},{fitted})/{count})"
    return formula
