"""Whether a fit gets profile intervals, and what they may cost."""

import math
from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.tails import t_critical
from sheetsolve.model.compilation import Compiled
from sheetsolve.results.diagnostics import listed
from sheetsolve.results.fit import Fit

_LARGEST = 200_000  # rows times coefficients squared, which is a step's work
# With so many rows, and no t below this, the intervals are too short for the model to bend in.
_MANY_ROWS, _SURE = 2000, 30
# In nominal seconds. A slow sheet may take so many of its own calculations, up to the most.
_USUAL_BUDGET, _CALCULATIONS, _MOST_BUDGET = 0.05, 300, 1.0
_ROUNDING = 1e-18  # of SST: a smaller SSE is too rough to follow


def _is_in_doubt(fit: Fit) -> bool:
    if set(fit.reasons.values()) - {"on a bound"} or fit.sse < _ROUNDING * fit.sst:
        return False
    sure = all(t is None or abs(t) > _SURE for t in fit.t_statistics.values())
    return fit.n * len(fit.coefficients) ** 2 <= _LARGEST and not (sure and fit.n > _MANY_ROWS)


def with_profiles(compiled: Compiled, fit: Fit) -> Fit:
    """A coefficient on a bound stays there, as it does for the standard errors."""
    x, problem = np.array(list(fit.coefficients.values())), compiled.problem
    if not (fit.df_residual and _is_in_doubt(fit) and problem.clues) or problem.constrained:
        return fit
    budget = min(max(_USUAL_BUDGET, _CALCULATIONS * compiled.functions.effort), _MOST_BUDGET)
    misses = problem.clues.misses(fit.n)
    if misses is None or not problem.residuals or misses.effort(2 * len(x)) > budget / 10:
        return fit
    from sheetsolve.fitting.profiles import Valley, misleading

    free = np.array([key not in fit.reasons for key in fit.coefficients])

    def residuals(points: Floats) -> Floats:
        whole = np.tile(x, (len(points), 1))
        whole[:, free] = points
        return misses.at(whole)

    # The sheet's own weights may be a multiple of those in the fit's figures.
    slopes, sse = problem.residuals.jacobian(x)[:, free], float(np.sum(misses.at(x[None]) ** 2))
    rise = sse / fit.df_residual * t_critical(fit.confidence, fit.df_residual) ** 2
    bounds = problem.lower[free], problem.upper[free]
    valley = Valley(residuals, misses.effort, x[free], *bounds, slopes, sse, rise)
    keys, found, lost = [key for key in fit.coefficients if key not in fit.reasons], {}, []
    for i, (low, high) in misleading(valley, budget).items():
        if math.isnan(low) or math.isnan(high):
            lost.append(fit.terms[keys[i]])
        else:
            found[keys[i]] = None if math.isinf(low) else low, None if math.isinf(high) else high
    note = f"The plain interval may mislead, and no profile interval was found, for {listed(lost)}."
    return replace(fit, profile_intervals=found, notes=fit.notes + (note,) * bool(lost))
