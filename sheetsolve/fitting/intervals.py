"""Confidence and prediction intervals around a fit's estimates, by the delta method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.tails import t_critical
from sheetsolve.results.fit import Fit
from sheetsolve.results.predictions import Origins, Prediction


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

    def through(self, rising: Callable[[Floats], Floats]) -> "Bands":
        with np.errstate(over="ignore"):
            ends = (e if e is None else rising(e) for e in (self.confidence, self.prediction))
            return Bands(rising(self.estimates), *ends)

    def predictions(
        self,
        rows: Sequence[int],
        new: Mapping[str, Sequence[str | float]],
        old: Mapping[str, Sequence[str | float] | Floats],
        origins: Origins,
    ) -> tuple[Prediction, ...]:
        """`new` has the inputs of each estimate, and `old` the data of those that are numbers."""

        def pairs(ends: Floats | None) -> list[tuple[float, float] | None]:
            if ends is None:
                return [None] * len(rows)
            return [(low, high) if low <= high else None for low, high in ends.tolist()]

        beyond = [np.less(new[n], np.min(old[n])) | np.greater(new[n], np.max(old[n])) for n in old]
        flags = np.array(beyond).reshape(len(old), len(rows)).T.tolist()
        outside = [tuple(name for name, out in zip(old, row) if out) for row in flags]
        inputs = [dict(zip(new, row)) for row in zip(*new.values())]
        figures = self.estimates.tolist(), pairs(self.prediction), pairs(self.confidence)
        return tuple(map(Prediction, rows, inputs, *figures, outside, repeat(origins)))
