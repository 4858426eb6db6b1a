"""Standard errors for an objective that the user says is a log-likelihood."""

import math

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.errors import SheetsolveError
from sheetsolve.fitting.estimates import estimates, is_free, obstacle
from sheetsolve.fitting.inference import errors_from_information
from sheetsolve.graph.nodes import Form
from sheetsolve.model.compilation import Compiled
from sheetsolve.results.fit import Likelihood


def check(compiled: Compiled) -> None:
    if not compiled.layout.sign:
        raise SheetsolveError(
            "a log-likelihood must be maximised, or its negative minimised. Use --maximize or "
            "--minimize, or leave out --log-likelihood."
        )
    if compiled.forms[0] == Form.STEPPED and (found := compiled.culprit(Form.KINKED)):
        raise SheetsolveError(
            f"a log-likelihood needs slopes for its standard errors, but {' '.join(found)}. "
            "Rewrite that cell, or leave out --log-likelihood.",
            found[0],
        )


def _bend(compiled: Compiled, x: Floats, i: int, step: float) -> Floats:
    """A column of the Hessian, by differences of the gradient. One-sided beside an error value."""
    ends = []
    for signed in (step, -step):
        moved = x.copy()
        moved[i] += signed
        moved = moved if compiled.functions.evaluate(moved, True) else x
        ends.append((moved[i], compiled.functions.gradient(moved)))
    (a, above), (b, below) = ends
    return (above - below) / ((a - b) or 1.0)


def _information(compiled: Compiled, x: Floats, free: Bools) -> Floats:
    """The Hessian, by central differences. The solvers' one-sided ones give too few digits."""
    # Each step is a small share of the standard error, which a first, rough step finds.
    share = 1e-4 if compiled.functions.exact else 1e-2
    columns = np.zeros((len(x), len(x)))
    for i in np.flatnonzero(free).tolist():
        columns[i] = _bend(compiled, x, i, 1e-5 * (abs(x[i]) or 1.0))
        if columns[i, i] > 0:
            step = min(share / math.sqrt(columns[i, i]), 1e-2 * max(abs(x[i]), 1.0))
            columns[i] = _bend(compiled, x, i, step)
    return ((columns + columns.T) / 2)[np.ix_(free, free)]


def describe(
    compiled: Compiled, x: Floats, cells: list[str], confidence: float, held: bool, settled: bool
) -> Likelihood:
    """`settled` says that the search ended at an optimum."""
    point = compiled.functions.evaluate(x, True)
    assert point
    why = obstacle(compiled, held) or ("" if settled else "not optimal")
    free = is_free(compiled, x) & (not why)
    errors = errors_from_information(_information(compiled, x, free))
    return Likelihood(
        **estimates(cells, x, free, errors, math.inf, confidence, why),
        log_likelihood=-point.objective,
        aic=None if why or np.isnan(errors).any() else 2 * (point.objective + len(errors)),
    )
