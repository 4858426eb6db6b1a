"""Which statistics a solve is to give, and under what names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sheetsolve.arrays import Ints
from sheetsolve.cells.values import Values

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Term:
    name: str
    # Completes "...: the response is 2 higher". None for a term with no such plain reading.
    change: str | None = None
    scale: float = 1.0  # the change in the response, as a multiple of the coefficient
    spelled: str | None = None  # in the equation, if not as its name


@dataclass(frozen=True)
class Statistics:
    """What is wanted besides the default statistics."""

    confidence: float = 0.95
    all_residuals: bool = False
    stability: bool = False
    holdout: float | None = None
    log_likelihood: bool = False
    profiles: bool = True
    at: Mapping[str, Values] | None = None  # new rows to predict for, by the columns' names
    # From whoever built the sheet: the names that key the results in place of cells, the terms of
    # a linear fit, and the one column of data to plot against.
    names: Sequence[str] | None = None
    terms: Sequence[Term] | None = None
    along: Ints | None = None
