"""The tails of t, F and chi-square, for the statistics that every fit reports.

Worksheet functions use SciPy's. Importing those would take longer than a small fit does.
"""

import math
from functools import lru_cache

_TINY = 1e-300


def _stirling_rest(x: float) -> float:
    return (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * x * x)) / (x * x)) / (x * x)) / x


def _log_beta(a: float, b: float) -> float:
    small, large = sorted((a, b))
    if large < 30:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    # With many rows two of those terms nearly cancel, so Stirling's series gives their difference.
    rise = small * (math.log(a + b) - 1) + (large - 0.5) * math.log1p(small / large)
    return math.lgamma(small) - rise - _stirling_rest(a + b) + _stirling_rest(large)


def beta_below(a: float, b: float, odds: float) -> float:
    """P(X < x) for a beta variable, given x / (1 - x), which keeps its digits at both ends."""
    if odds <= 0 or math.isinf(odds):
        return float(odds > 0)
    if odds * (b + 1) > (a + 1) * (1 + 1e-12):
        return 1 - beta_below(b, a, 1 / odds)
    x = odds / (1 + odds)
    # The continued fraction, by Lentz's method.
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 100_000):
        m = step // 2
        factor = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = factor * x / ((a + step - 1) * (a + step))
        upper = 1 + term / upper or _TINY
        lower = 1 / (1 + term * lower or _TINY)
        fraction *= upper * lower
        if step % 2 and abs(upper * lower - 1) < 5e-16:
            break
    exponent = -a * math.log1p(1 / odds) - b * math.log1p(odds) - _log_beta(a, b)
    return math.exp(exponent) / (a * fraction)


def f_above(f: float, numerator: float, denominator: float) -> float:
    if f <= 0:
        return 1.0
    return beta_below(denominator / 2, numerator / 2, denominator / (numerator * f))


def t_beyond(t: float, df: float) -> float:
    """Both tails. With infinite degrees of freedom they are the normal distribution's."""
    if math.isnan(t):
        return t
    return math.erfc(abs(t) / math.sqrt(2)) if math.isinf(df) else f_above(t * t, 1, df)


def chi_square_above(x: float, df: int) -> float:
    if x <= 0:
        return 1.0
    half = x / 2
    shapes = (k / 2 for k in range(2 + df % 2, df + 1, 2))
    terms = (math.exp((shape - 1) * math.log(half) - half - math.lgamma(shape)) for shape in shapes)
    return min(1.0, math.fsum(terms) + df % 2 * math.erfc(math.sqrt(half)))


@lru_cache(64)
def t_critical(confidence: float, df: float) -> float:
    """How many standard errors an interval reaches on each side."""
    low, high = 1e-20, 1e20
    for _ in range(56):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if t_beyond(middle, df) > 1 - confidence else (low, middle)
    return high
