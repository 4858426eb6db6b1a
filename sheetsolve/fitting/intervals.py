"""Confidence and prediction intervals around a fit's estimates, by the delta method."""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.tails import t_critical
from sheetsolve.results.fit import Fit


@dataclass(frozen=True)
class Uncertainty:
    root: Floats  # R, such that R'R is the covariance of the coefficients
    t: float  # how many standard errors an interval reaches on each side
    scatter: float | None  # of one new row. A weighted fit does not know it.

    @classmethod
    def of(cls, fit: Fit) -> "Uncertainty | None":
        if fit.covariance_root is None or not fit.df_residual:
            return None
        scatter = None if fit.weighted else fit.standard_error_of_estimate
        return cls(fit.covariance_root, t_critical(fit.confidence, fit.df_residual), scatter)


@dataclass(frozen=True)
class Bands:
    """An interval has a row for each estimate, with its lower and upper end. NaN is no value."""

    estimates: Floats
    confidence: Floats | None = None  # for the mean of rows with those inputs
    prediction: Floats | None = None  # for one new row

    @classmethod
    def around(cls, estimates: Floats, moves: Floats, uncertainty: Uncertainty) -> "Bands":
        """`moves` are the estimates' slopes to the coefficients, times the root transposed."""

        def interval(variance: Floats) -> Floats:
            reach = uncertainty.t * np.sqrt(variance)
            return np.column_stack([estimates - reach, estimates + reach])

        with np.errstate(over="ignore", invalid="ignore"):
            of_mean, scatter = np.sum(moves**2, axis=1), uncertainty.scatter
            of_row = None if scatter is None else interval(of_mean + scatter**2)
            return cls(estimates, interval(of_mean), of_row)
