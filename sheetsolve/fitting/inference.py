"""How well a least-squares model fits, and how sure its coefficients are."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.fitting.tails import f_above, t_beyond, t_critical
from sheetsolve.solvers.linear_fit import Factors, column_lengths

# A sum of squares below this share of the data's own is rounding.
_SQUARED_NOISE = 1e-28


@dataclass(frozen=True)
class Regression:
    """A fit at its optimum. A figure that is not valid for it is None, or NaN in an array."""

    observed: Floats
    residuals: Floats
    weights: Floats
    slopes: Floats  # the Jacobian of the fitted values, with a column for each free coefficient
    linear: bool  # in its coefficients, all of which are free

    @property
    def n(self) -> int:
        return len(self.observed)

    @cached_property
    def fitted(self) -> Floats:
        return self.observed - self.residuals

    @cached_property
    def roots(self) -> Floats:
        return np.sqrt(self.weights)

    @cached_property
    def errors(self) -> Floats:
        """The residuals, weighted so that all should have one variance."""
        return self.roots * self.residuals

    @cached_property
    def factors(self) -> Factors | None:
        if not self.slopes.shape[1]:
            return None
        return Factors.of(self.slopes * self.roots[:, None], self.roots)

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows that span the weighted slopes."""
        assert self.factors
        return (self.factors.root @ self.slopes.T) * self.roots

    @property
    def rank(self) -> int:
        return self.factors.rank if self.factors else 0

    @property
    def df(self) -> int | None:
        return self.n - self.rank if self.rank else None

    @cached_property
    def has_intercept(self) -> bool:
        """Whether the model can move every estimate by the same amount."""
        reached = self.factors.projected @ self.factors.projected if self.factors else 0.0
        return bool(reached > (1 - 1e-12) * self.weights.sum())

    @property
    def centred(self) -> bool:
        """Like Excel and R, measure a line through the origin against zero, not the mean."""
        return self.has_intercept or not self.linear

    def mean(self, values: Floats) -> Floats:
        mean: Floats = self.weights @ values / self.weights.sum()
        return mean

    def _squares(self, values: Floats) -> float:
        return float(self.weights @ (values - self.centred * self.mean(self.observed)) ** 2)

    @cached_property
    def sse(self) -> float:
        return float(self.weights @ self.residuals**2)

    @cached_property
    def sst(self) -> float:
        return self._squares(self.observed)

    @cached_property
    def ssr(self) -> float | None:
        """Only where SST = SSR + SSE, which a curve, a bound or a fixed offset breaks."""
        ssr = self._squares(self.fitted)
        return ssr if self.linear and math.isclose(ssr + self.sse, self.sst, rel_tol=1e-6) else None

    @cached_property
    def _rounding(self) -> float:
        return _SQUARED_NOISE * float(self.weights @ self.observed**2)

    @property
    def exact(self) -> bool:
        return self.sse <= self._rounding

    @property
    def testable(self) -> bool:
        return bool(self.df) and not self.exact

    @property
    def sigma(self) -> float | None:
        """The standard error of the estimate."""
        return math.sqrt(self.sse / self.df) if self.df else None

    @property
    def r_squared(self) -> float | None:
        return 1 - self.sse / self.sst if self.sst > self._rounding else None

    @property
    def adjusted_r_squared(self) -> float | None:
        if self.r_squared is None or not self.df:
            return None
        return 1 - (1 - self.r_squared) * (self.n - self.centred) / self.df

    @property
    def f_test(self) -> tuple[float, float] | tuple[None, None]:
        terms = self.rank - self.centred
        if self.ssr is None or terms < 1 or not self.df or self.exact:
            return None, None
        f = self.ssr / terms / (self.sse / self.df)
        return f, f_above(f, terms, self.df)

    @property
    def information_criteria(self) -> tuple[float, float] | tuple[None, None]:
        """AIC and BIC. As in statsmodels, the variance is not counted as a parameter."""
        if not self.testable:
            return None, None
        deviance = self.n * (math.log(2 * math.pi * self.sse / self.n) + 1)
        deviance -= float(np.log(self.weights).sum())
        return deviance + 2 * self.rank, deviance + math.log(self.n) * self.rank

    @cached_property
    def standard_errors(self) -> Floats:
        if not self.factors or self.sigma is None:
            return np.full(self.slopes.shape[1], np.nan)
        spread = column_lengths(self.factors.root) * self.sigma
        return np.where(self.factors.identified, spread, np.nan)

    @cached_property
    def constant(self) -> Bools:
        """Which coefficients move every estimate alike."""
        alike: Bools = (self.slopes == self.slopes[0]).all(axis=0) & (self.slopes[0] != 0)
        return alike


def significance(
    estimates: Floats, errors: Floats, df: float, confidence: float
) -> tuple[Floats, Floats, Floats]:
    """Each estimate's t, its p-value, and the half width of its interval."""
    errors = np.where(errors > 0, errors, np.nan)
    t = estimates / errors
    return (
        t,
        np.array([t_beyond(one, df) for one in t.tolist()]),
        errors * t_critical(confidence, df),
    )


def errors_from_information(information: Floats) -> Floats:
    """From the Hessian of a negative log-likelihood. NaN along any direction that is not curved."""
    diagonal = np.diag(information)
    scales = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    curvatures, directions = np.linalg.eigh(information / np.outer(scales, scales))
    curved = curvatures > 1e-8  # differences of a gradient resolve no less
    variances = directions[:, curved] ** 2 @ (1 / curvatures[curved])
    determined = np.abs(directions[:, ~curved]).max(axis=1, initial=0.0) < 1e-4
    return np.where(determined, np.sqrt(variances) / scales, np.nan)
