"""Predictions for new rows, from the terms that their sheet calculates."""

from collections.abc import Callable, Mapping

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.designs.layout import Entries
from sheetsolve.fitting.designs.table import Calculated
from sheetsolve.fitting.tails import t_critical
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

    def interval(variance: Floats | None) -> list[tuple[float, float] | None]:
        if variance is None or not fit.df_residual:
            return [None] * len(centre)
        reach = t_critical(fit.confidence, fit.df_residual) * np.sqrt(variance)
        return list(zip(undo(centre - reach).tolist(), undo(centre + reach).tolist()))

    of_mean = of_row = None
    if fit.covariance_root is not None:
        of_mean = np.sum((matrix @ fit.covariance_root.T) ** 2, axis=1)
        if not fit.weighted and fit.standard_error_of_estimate is not None:
            of_row = of_mean + fit.standard_error_of_estimate**2
    rows = [table.data.rows[position] for position in table.rows.tolist()]
    inputs = [dict(zip(new, row)) for row in zip(*new.values())]
    with np.errstate(over="ignore"):
        figures = undo(centre).tolist(), interval(of_row), interval(of_mean)
    return tuple(map(Prediction, rows, inputs, *figures, _outside(table, old, new)))
