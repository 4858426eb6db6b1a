"""Tests of a fit's assumptions. Each gives None where the data cannot support it."""

import math
from typing import NamedTuple

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.inference import Regression
from sheetsolve.fitting.tails import beta_below, chi_square_above, f_above, t_beyond
from sheetsolve.solvers.linear_fit import column_lengths


class Test(NamedTuple):
    statistic: float
    p_value: float


class Influence(NamedTuple):
    """NaN for a row that the fit must pass through."""

    standardized: Floats
    leverage: Floats
    cooks_distance: Floats


def influence(fit: Regression) -> Influence:
    leverage = np.einsum("ij,ij->j", fit.basis, fit.basis)
    room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
    standardized = fit.errors / (fit.sigma * np.sqrt(room))
    return Influence(standardized, leverage, standardized**2 * leverage / (room * fit.rank))


def _explained(rows: Floats, basis: Floats, target: Floats) -> tuple[float, int]:
    """What some rows add to an orthonormal basis: the target's sum of squares, and the rank."""
    rows = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-300)[:, None]
    rows -= (rows @ basis.T) @ basis
    sizes, directions = np.linalg.eigh(rows @ rows.T)
    new = sizes > 1e-12
    return float((((rows @ target) @ directions[:, new]) ** 2 / sizes[new]).sum()), int(new.sum())


def reset(fit: Regression) -> Test | None:
    """Ramsey's: whether the square and the cube of the fitted values improve the fit."""
    # With an intercept, centring changes nothing but the rounding.
    shifted = fit.fitted - fit.has_intercept * fit.linear * fit.fitted.mean()
    if np.ptp(fit.fitted) <= 1e-12 * np.abs(fit.fitted).max():
        return None
    shifted /= np.abs(shifted).max()
    square = shifted * shifted * fit.roots
    gain, added = _explained(np.array([square, square * shifted]), fit.basis, fit.errors)
    df = fit.n - fit.rank - added
    if not added or df < 1:
        return None
    f = gain / added / (max(fit.sse - gain, 1e-16 * fit.sse) / df)
    return Test(f, f_above(f, added, df))


def durbin_watson(fit: Regression) -> Test | None:
    """Two-sided, by the beta distribution with the statistic's exact mean and variance."""
    n, df = fit.n, fit.n - fit.rank
    if df < 3:
        return None
    d = float(np.sum(np.diff(fit.errors) ** 2)) / fit.sse
    steps = np.diff(fit.basis)
    products = steps @ steps.T
    bends = np.sum(np.diff(steps) ** 2) + np.sum(steps[:, [0, -1]] ** 2)
    first = 2 * (n - 1) - np.trace(products)
    second = 2 * (3 * n - 4) - 2 * bends + np.sum(products**2)
    mean = float(first) / df
    variance = 2 * float(second - first * mean) / (df * (df + 2))
    if variance < 1e-12:
        return None
    size = mean * (4 - mean) / variance - 1
    a, b = size * mean / 4, size * (1 - mean / 4)
    tail = beta_below(a, b, d / (4 - d)) if d < mean else beta_below(b, a, (4 - d) / d)
    return Test(d, min(1.0, 2 * tail))


def _skewness_score(skewness: float, n: int) -> float:
    y = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = math.sqrt(2 * (beta - 1)) - 1
    return math.asinh(y * math.sqrt((w - 1) / 2)) / math.sqrt(math.log(w) / 2)


def _kurtosis_score(kurtosis: float, n: int) -> float:
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    x = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    root = math.cbrt((1 - 2 / a) / (1 + x * math.sqrt(2 / (a - 4)) or 1e-300))
    return (1 - 2 / (9 * a) - root) / math.sqrt(2 / (9 * a))


def normality(fit: Regression) -> Test | None:
    """D'Agostino and Pearson's, which unlike Jarque-Bera keeps its level with few rows."""
    centred = fit.errors - fit.errors.mean()
    if fit.n < 8 or fit.n - fit.rank < 3 or centred @ centred <= 1e-20 * fit.sse:
        return None
    scores = centred / centred.std()
    squares = scores * scores
    skewness, kurtosis = float(squares @ scores) / fit.n, float(squares @ squares) / fit.n
    statistic = _skewness_score(skewness, fit.n) ** 2 + _kurtosis_score(kurtosis, fit.n) ** 2
    return Test(statistic, chi_square_above(statistic, 2))


def breusch_pagan(fit: Regression) -> Test | None:
    """In Koenker's form, which does not assume normal errors."""
    squares = fit.errors**2 * (fit.n / fit.sse) - 1
    level = np.full((1, fit.n), fit.n**-0.5)
    gain, added = _explained(fit.basis / fit.roots, level, squares)
    if not added or fit.n - fit.rank < 3 or squares @ squares < 1e-18 * fit.n:
        return None
    statistic = fit.n * gain / float(squares @ squares)
    return Test(statistic, chi_square_above(statistic, added))


def outlier(fit: Regression, standardized: float) -> Test | None:
    """A row's residual in a fit without it, with Bonferroni's allowance for the number of rows."""
    df = fit.n - fit.rank - 1
    if df < 2:
        return None
    t = standardized * math.sqrt(df / max(df + 1 - standardized**2, 1e-15 * df))
    return Test(t, min(1.0, fit.n * t_beyond(t, df)))


def variance_inflation(fit: Regression) -> Floats:
    """Each term's VIF: infinite if the others determine it, and NaN for the intercept."""
    assert fit.factors
    spread = fit.slopes - fit.constant.any() * fit.mean(fit.slopes)
    inflation = (
        column_lengths(spread * fit.roots[:, None]) * column_lengths(fit.factors.root)
    ) ** 2
    return np.where(fit.constant, np.nan, np.where(fit.factors.identified, inflation, np.inf))


def cross_products(fit: Regression, columns: Floats) -> Floats:
    """Weighted, and about the means."""
    centred = (columns - fit.mean(columns)) * fit.roots[:, None]
    return centred.T @ centred
