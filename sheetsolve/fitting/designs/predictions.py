"""Predictions for new rows, from the terms that their sheet calculates."""

from collections.abc import Callable, Mapping

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.designs.layout import Entries
from sheetsolve.fitting.designs.table import Calculated
from sheetsolve.fitting.intervals import Bands, Uncertainty
from sheetsolve.results.fit import Fit
from sheetsolve.results.regress import Prediction

_UNDO: Mapping[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "ln": np.exp,
    "log10": lambda values: 10.0**values,
}


def is_undone(function: str, power: float) -> bool:
    """Whether predictions of this function of the response are given in the response's units."""
    return function in _UNDO and power == 1


def _outside(table: Calculated, old: Entries, new: Entries) -> list[tuple[str, ...]]:
    names = [name for name in new if name not in table.design.levels]
    beyond = [np.less(new[n], np.min(old[n])) | np.greater(new[n], np.max(old[n])) for n in names]
    rows = np.array(beyond).reshape(len(names), len(table.rows)).T.tolist()
    return [tuple(name for name, out in zip(names, row) if out) for row in rows]


def predictions(
    fit: Fit, table: Calculated, old: Entries, new: Entries, undone: str | None
) -> tuple[Prediction, ...]:
    matrix, undo = table.matrix(), _UNDO.get(undone or "", np.asarray)
    centre = matrix @ np.array(list(fit.coefficients.values()))

    bands = Bands(centre)
    if uncertainty := Uncertainty.of(fit):
        bands = Bands.around(centre, matrix @ uncertainty.root.T, uncertainty)

    def interval(ends: Floats | None) -> list[tuple[float, float] | None]:
        return [None] * len(centre) if ends is None else list(map(tuple, undo(ends).tolist()))

    rows = [table.data.rows[position] for position in table.rows.tolist()]
    inputs = [dict(zip(new, row)) for row in zip(*new.values())]
    with np.errstate(over="ignore"):
        figures = undo(centre).tolist(), interval(bands.prediction), interval(bands.confidence)
    return tuple(map(Prediction, rows, inputs, *figures, _outside(table, old, new)))
