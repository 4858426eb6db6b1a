"""Whether a fit gets profile intervals, and what they may cost."""

import math
from dataclasses import replace

import numpy as np

from sheetsolve.fitting.tails import t_critical
from sheetsolve.model.compilation import Compiled
from sheetsolve.results.diagnostics import listed
from sheetsolve.results.fit import Fit

_LARGEST = 200_000  # rows times coefficients squared, which is a step's work
# In nominal seconds. A slow sheet may take so many of its own calculations, up to the most.
_USUAL_BUDGET, _CALCULATIONS, _MOST_BUDGET = 0.05, 300, 1.0
_ROUNDING = 1e-18  # of SST: a smaller SSE is too rough to follow


def with_profiles(compiled: Compiled, fit: Fit) -> Fit:
    x, problem = np.array(list(fit.coefficients.values())), compiled.problem
    if fit.reasons or not fit.df_residual or fit.sse < _ROUNDING * fit.sst:
        return fit
    if fit.n * len(x) ** 2 > _LARGEST or problem.constrained or not problem.clues:
        return fit
    budget = min(max(_USUAL_BUDGET, _CALCULATIONS * compiled.functions.effort), _MOST_BUDGET)
    misses = problem.clues.misses(fit.n)
    if misses is None or not problem.residuals or misses.effort(2 * len(x)) > budget / 10:
        return fit
    from sheetsolve.fitting.profiles import Valley, misleading

    # The sheet's own weights may be a multiple of those in the fit's figures.
    slopes, sse = problem.residuals.jacobian(x), float(np.sum(misses.at(x[None]) ** 2))
    rise = sse / fit.df_residual * t_critical(fit.confidence, fit.df_residual) ** 2
    valley = Valley(misses.at, misses.effort, x, problem.lower, problem.upper, slopes, sse, rise)
    keys, found, lost = list(fit.coefficients), {}, []
    for i, (low, high) in misleading(valley, budget).items():
        if math.isnan(low) or math.isnan(high):
            lost.append(keys[i])
        else:
            found[keys[i]] = None if math.isinf(low) else low, None if math.isinf(high) else high
    note = f"The plain interval may mislead, and no profile interval was found, for {listed(lost)}."
    return replace(fit, profile_intervals=found, notes=fit.notes + (note,) * bool(lost))
