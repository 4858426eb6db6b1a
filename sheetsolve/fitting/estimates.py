"""Coefficients with their tests, or the reason why one has none."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.fitting.inference import significance
from sheetsolve.model.compilation import Compiled
from sheetsolve.results.diagnostics import listed

# Each reason as it stands in a table, and as it completes a sentence.
OBSTACLES = {
    "penalised": "the objective includes a penalty",
    "constrained": "a constraint is binding",
    "integer": "some coefficients must be whole numbers",
    "too large": "the model is too large",
    "no slope": "a slope overflows at these values",
    "not optimal": "the search stopped short of the optimum",
    "too few rows": "there are no more rows than coefficients",
}
EXACT = "exact fit"
_OWN_REASONS = {"on a bound": "on a bound", "undetermined": "not determined by the data"}
_MOST_ESTIMATED = 1000


def obstacle(compiled: Compiled, held: bool) -> str:
    """What rules out every standard error, if anything does."""
    if held or compiled.domain.integer.any():
        return "constrained" if held else "integer"
    return "too large" if len(compiled.start) > _MOST_ESTIMATED else ""


def is_free(compiled: Compiled, x: Floats) -> Bools:
    return (compiled.domain.lower < x) & (x < compiled.domain.upper)


def _by_key(keys: Sequence[str], figures: Floats) -> dict[str, float | None]:
    return {key: None if math.isnan(f) else f for key, f in zip(keys, figures.tolist())}


def estimates(
    keys: Sequence[str],
    x: Floats,
    free: Bools,
    errors: Floats,
    df: float,
    confidence: float,
    why: str,
    names: Sequence[str] = (),
) -> dict[str, Any]:
    """The fields of Estimates. `errors` are those of the free coefficients.

    The notes use `names`, or else the keys.
    """
    spread = np.full(len(x), np.nan)
    spread[free] = errors
    t, p, reach = significance(x, spread * (why != EXACT), df, confidence)
    own = np.where(~free, "on a bound", np.where(np.isnan(spread), "undetermined", why)).tolist()
    reasons = {key: why if why in OBSTACLES else r for key, r in zip(keys, own) if why or r}
    notes = [f"There are no standard errors, because {OBSTACLES[why]}."] if why in OBSTACLES else []
    for reason, words in _OWN_REASONS.items():
        if which := [name for key, name in zip(keys, names or keys) if reasons.get(key) == reason]:
            notes.append(f"No standard error where a coefficient is {words}: {listed(which)}.")
    if why == EXACT:
        notes.append("The fit is exact, so there is nothing to test.")
    intervals = zip(keys, (x - reach).tolist(), (x + reach).tolist())
    return {
        "coefficients": dict(zip(keys, (x + 0.0).tolist())),
        "standard_errors": _by_key(keys, spread),
        "t_statistics": _by_key(keys, t),
        "p_values": _by_key(keys, p),
        "confidence_intervals": {k: None if math.isnan(a) else (a, b) for k, a, b in intervals},
        "confidence": confidence,
        "reasons": reasons,
        "notes": tuple(notes),
    }
