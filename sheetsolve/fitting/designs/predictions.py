"""Predictions for new rows, from the sheet that calculates them."""

from collections.abc import Callable, Mapping

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import NUMBER
from sheetsolve.engine.calculator import Calculator
from sheetsolve.fitting.designs.inputs import Factor
from sheetsolve.fitting.designs.table import Calculated
from sheetsolve.fitting.intervals import Bands, Uncertainty
from sheetsolve.model.model import Model
from sheetsolve.model.sheet_functions import Trace, differences
from sheetsolve.results.fit import Fit

_UNDO: Mapping[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "ln": np.exp,
    "log10": lambda values: 10.0**values,
}


def undoing(response: Factor) -> Callable[[Floats], Floats] | None:
    """What gives predictions of a column's logarithm in the column's own units."""
    return _UNDO.get(response.function) if response.power == 1 else None


def _slopes(calculator: Calculator, model: Model, table: Calculated, x: Floats) -> Floats:
    with calculator.trying(model.variables.slots, table.estimates) as cone:
        trace = Trace(*cone.trace(x))
        if trace.graph.exact:
            return trace.slopes.jacobian(trace.nodes)
        return differences(lambda trial: cone.evaluate(trial).numbers, x)


def bands(calculator: Calculator, model: Model, fit: Fit, table: Calculated) -> Bands:
    """The workbook must hold the solution."""
    store, estimates = calculator.store, table.estimates
    table.refuse_errors()
    if (errors := store.tags[estimates] != NUMBER).any():
        raise table.no_estimate(int(errors.argmax()), "Correct it, or leave it out.")
    if (uncertainty := Uncertainty.of(fit)) is None:
        return Bands(store.numbers[estimates])
    slopes = _slopes(calculator, model, table, np.array(list(fit.coefficients.values())))
    return Bands.around(store.numbers[estimates], slopes @ uncertainty.root.T, uncertainty)
