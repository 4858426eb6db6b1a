"""The cells behind a fit: its observations, its estimates, and the data that those are made from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import BLANK, NUMBER
from sheetsolve.fitting.observations import FitRows
from sheetsolve.model.compilation import Compiled


@dataclass(frozen=True)
class FitCells:
    """Slots, one for each row, where the sheet has such a column."""

    observed: Ints | None
    fitted: Ints | None
    predictors: list[Ints]


def _columns(compiled: Compiled, count: int) -> Iterator[Ints]:
    """The runs of cells, one for each row, that the model's formulas read."""
    for step in compiled.cone.steps:
        for reference in step.block.reaches:
            own = reference[np.arange(len(step.block))[step.cells]]
            size = own.height * own.width
            if own.count == count and np.ndim(size) == 0 and size <= 64:
                yield from own.slots.reshape(count, -1).T
            elif own.count == 1 and size == count:
                yield own.slots.ravel()


def _gives_weights(values: Floats, weights: Floats) -> bool:
    """A column may hold the weights, or the variances or deviations that give them."""
    forms = [values, 1 / values, values**-2.0] if values.all() else []
    return any(np.allclose(form / form[0], weights / weights[0]) for form in forms)


def fit_cells(compiled: Compiled, rows: FitRows) -> FitCells:
    """The workbook must hold the solution."""
    store, estimates = compiled.calculator.store, rows.fitted
    observed = fitted = None
    predictors = {}
    for slots in _columns(compiled, len(estimates)):
        values = store.numbers[slots]
        if slots[-1] in compiled.cone.affected:
            fitted = slots if np.allclose(values, estimates, rtol=1e-9) else fitted
        elif np.array_equal(values, rows.observed):
            observed = slots if observed is None else observed
        elif (
            np.isin(store.tags[slots], (NUMBER, BLANK)).all()
            and np.ptp(values) > 0
            and not (rows.weighted and _gives_weights(values, rows.weights))
        ):
            predictors[int(slots[0])] = slots
    return FitCells(observed, fitted, list(predictors.values()))
