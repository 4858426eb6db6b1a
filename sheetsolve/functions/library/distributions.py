"""Continuous distributions, under their old names and their new."""

import math
from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.values import DIV0, NUM, ONE, Values, select
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.elementary import sqrt
from sheetsolve.functions.library.laws import Law
from sheetsolve.functions.library.operators import add, divide, multiply, negate, subtract
from sheetsolve.functions.library.special import special
from sheetsolve.functions.site import restricted

_TWO = "number number"
_MOST_FREEDOM = 1e10


def _anywhere(x: Floats, *_: Floats) -> Bools:
    return np.isfinite(x)


def _both_positive(a: Floats, b: Floats) -> Bools:
    return (a > 0) & (b > 0)


def _is_freedom(n: Floats, m: Floats | float = 1.0) -> Bools:
    return (np.minimum(n, m) >= 1) & (np.maximum(n, m) <= _MOST_FREEDOM)


def _phi(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


_STANDARD = Law(
    "", lambda: True, lambda z: special.ndtr(z), _phi, [lambda z: -z], supports=_anywhere
)
_STANDARD.distribution("NORM.S.DIST")
_STANDARD.tail("NORMSDIST")
_STANDARD.tail("GAUSS", lambda z: special.erf(z / math.sqrt(2)) / 2)
_STANDARD.height("PHI")
standard_quantile = _STANDARD.inverse("NORM.S.INV NORMSINV", lambda p: special.ndtri(p))

_NORMAL = Law(
    _TWO,
    valid=lambda mean, spread: spread > 0,
    below=lambda x, m, s: special.ndtr((x - m) / s),
    density=lambda x, m, s: _phi((x - m) / s) / s,
    scores=[
        lambda x, m, s: (m - x) / s**2,
        lambda x, m, s: (x - m) / s**2,
        lambda x, m, s: (((x - m) / s) ** 2 - 1) / s,
    ],
    drifts=[lambda x, m, s: 1.0, lambda x, m, s: (x - m) / s],
    supports=_anywhere,
)
_NORMAL.distribution("NORM.DIST NORMDIST")


@function("NORM.INV NORMINV", "number number number", pointwise=True)
def normal_quantile(p: Values, mean: Values, spread: Values) -> Values:
    """Composed, so that a safety stock or a chance constraint stays linear in the mean."""
    return add(mean, multiply(standard_quantile(p), restricted(spread, spread.numbers <= 0)))


_LOGNORMAL = replace(
    _NORMAL,
    below=lambda x, m, s: _NORMAL.below(np.log(x), m, s),
    density=lambda x, m, s: _NORMAL.density(np.log(x), m, s) / x,
    scores=[
        lambda x, m, s: (_NORMAL.scores[0](np.log(x), m, s) - 1) / x,
        lambda x, m, s: _NORMAL.scores[1](np.log(x), m, s),
        lambda x, m, s: _NORMAL.scores[2](np.log(x), m, s),
    ],
    drifts=[lambda x, m, s: x, lambda x, m, s: x * (np.log(x) - m) / s],
    supports=lambda x, *_: x > 0,
)
_LOGNORMAL.distribution("LOGNORM.DIST")
_LOGNORMAL.tail("LOGNORMDIST")
_LOGNORMAL.inverse("LOGNORM.INV LOGINV", lambda p, m, s: np.exp(m + s * special.ndtri(p)))


def _t_density(x: Floats, n: Floats) -> Floats:
    return np.exp(-(n + 1) / 2 * np.log1p(x * x / n) - special.betaln(n / 2, 0.5)) / np.sqrt(n)


_T = Law(
    "integer",
    valid=_is_freedom,
    below=lambda x, n: special.stdtr(n, x),
    density=_t_density,
    scores=[lambda x, n: -(n + 1) * x / (n + x * x)],
    supports=_anywhere,
)
_T.distribution("T.DIST")
_T.inverse("T.INV", lambda p, n: np.where(p == 0.5, 0.0, special.stdtrit(n, p)))
_t_above = _T.tail("T.DIST.RT", lambda x, n: special.stdtr(n, -x), -1)
replace(_T, supports=lambda x, n: x >= 0).tail("T.DIST.2T", lambda x, n: 2 * _T.below(-x, n), -2)
_t_bound = _T.inverse(
    "T.INV.2T TINV", lambda p, n: np.where(p == 1, 0.0, -special.stdtrit(n, p / 2)), -2, [1]
)


@function("TDIST", "number integer integer", pointwise=True)
def t_tails(x: Values, freedom: Values, tails: Values) -> Values:
    wrong = (x.numbers < 0) | (tails.numbers < 1) | (tails.numbers > 2)
    return multiply(_t_above(x, freedom), tails).failing(wrong, NUM)


def _gamma_density(x: Floats, shape: Floats, scale: Floats | float) -> Floats:
    return np.exp(special.xlogy(shape - 1, x / scale) - x / scale - special.gammaln(shape)) / scale


_GAMMA = Law(
    _TWO,
    valid=_both_positive,
    below=lambda x, a, b: special.gammainc(a, x / b),
    density=_gamma_density,
    scores=[
        lambda x, a, b: (a - 1) / x - 1 / b,
        lambda x, a, b: np.log(x / b) - special.psi(a),
        lambda x, a, b: (x / b - a) / b,
    ],
    drifts=[None, lambda x, a, b: x / b],
)
_GAMMA.distribution("GAMMA.DIST GAMMADIST")
_GAMMA.inverse("GAMMA.INV GAMMAINV", lambda p, a, b: b * special.gammaincinv(a, p), ends=[0])

_CHI_SQUARE = Law(
    "integer",
    valid=_is_freedom,
    below=lambda x, n: _GAMMA.below(x, n / 2, 2),
    density=lambda x, n: _gamma_density(x, n / 2, 2),
    scores=[lambda x, n: _GAMMA.scores[0](x, n / 2, 2)],
)
_CHI_SQUARE.distribution("CHISQ.DIST")
_CHI_SQUARE.tail("CHISQ.DIST.RT CHIDIST", lambda x, n: special.gammaincc(n / 2, x / 2), -1)
_CHI_SQUARE.inverse("CHISQ.INV", lambda p, n: 2 * special.gammaincinv(n / 2, p), ends=[0])
_CHI_SQUARE.inverse("CHISQ.INV.RT CHIINV", lambda p, n: 2 * special.gammainccinv(n / 2, p), -1, [1])


def _f_density(x: Floats, n: Floats, m: Floats) -> Floats:
    logarithm = special.xlogy(n / 2 - 1, x * n / m) - (n + m) / 2 * np.log1p(x * n / m)
    return np.exp(logarithm - special.betaln(n / 2, m / 2)) * n / m


_F = Law(
    "integer integer",
    valid=_is_freedom,
    below=lambda x, n, m: special.fdtr(n, m, x),
    density=_f_density,
    scores=[lambda x, n, m: (n / 2 - 1) / x - (n + m) / 2 * n / (m + n * x)],
)
_F.distribution("F.DIST")
_F.tail("F.DIST.RT FDIST", lambda x, n, m: special.fdtrc(n, m, x), -1)
_F.inverse("F.INV", lambda p, n, m: special.fdtri(n, m, p), ends=[0])
# By the reciprocal law, since 1 - p would lose a small p.
_F.inverse("F.INV.RT FINV", lambda p, n, m: 1 / special.fdtri(m, n, p), -1, [1])

_EXPONENTIAL = Law(
    "number",
    valid=lambda rate: rate > 0,
    below=lambda x, rate: -np.expm1(-rate * x),
    density=lambda x, rate: rate * np.exp(-rate * x),
    scores=[lambda x, rate: -rate, lambda x, rate: 1 / rate - x],
    drifts=[lambda x, rate: -x / rate],
)
_EXPONENTIAL.distribution("EXPON.DIST EXPONDIST")

_WEIBULL = Law(
    _TWO,
    valid=_both_positive,
    below=lambda x, a, b: -np.expm1(-((x / b) ** a)),
    density=lambda x, a, b: a / b * np.exp(special.xlogy(a - 1, x / b) - (x / b) ** a),
    scores=[
        lambda x, a, b: (a - 1 - a * (x / b) ** a) / x,
        lambda x, a, b: 1 / a + np.log(x / b) * (1 - (x / b) ** a),
        lambda x, a, b: a / b * ((x / b) ** a - 1),
    ],
    drifts=[lambda x, a, b: -x * np.log(x / b) / a, lambda x, a, b: x / b],
)
_WEIBULL.distribution("WEIBULL.DIST WEIBULL")


def _beta_density(x: Floats, a: Floats, b: Floats) -> Floats:
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


_BETA = Law(
    _TWO,
    valid=_both_positive,
    below=lambda x, a, b: special.betainc(a, b, x),
    density=_beta_density,
    scores=[
        lambda x, a, b: (a - 1) / x - (b - 1) / (1 - x),
        lambda x, a, b: np.log(x) - special.psi(a) + special.psi(a + b),
        lambda x, a, b: np.log1p(-x) - special.psi(b) + special.psi(a + b),
    ],
    drifts=[None, None],
    supports=lambda x, *_: (x >= 0) & (x <= 1),
)
_unit_beta = _BETA.distribution("")
_unit_beta_quantile = _BETA.inverse("", lambda p, a, b: special.betaincinv(a, b, p))


def _span(low: Values, high: Values) -> Values:
    return restricted(subtract(high, low), high.numbers <= low.numbers)


@function("BETA.DIST", "number number number logical number~0 number~1", pointwise=True)
def beta(x: Values, a: Values, b: Values, cumulative: Values, low: Values, high: Values) -> Values:
    span = _span(low, high)
    unit = _unit_beta(divide(subtract(x, low), span), a, b, cumulative)
    return divide(unit, select(cumulative.numbers != 0, ONE, span))


@function("BETADIST", "number number number number~0 number~1", pointwise=True)
def beta_below(x: Values, a: Values, b: Values, low: Values, high: Values) -> Values:
    return beta(x, a, b, ONE, low, high)


@function("BETA.INV BETAINV", "number number number number~0 number~1", pointwise=True)
def beta_quantile(p: Values, a: Values, b: Values, low: Values, high: Values) -> Values:
    return add(low, multiply(_unit_beta_quantile(p, a, b), _span(low, high)))


def _margin(bound: Values, alpha: Values, spread: Values, count: Values) -> Values:
    wrong = (alpha.numbers >= 1) | (spread.numbers <= 0) | (count.numbers < 1)
    return divide(multiply(bound, restricted(spread, wrong)), sqrt(count))


@function("CONFIDENCE.NORM CONFIDENCE", "number number integer", pointwise=True)
def confidence(alpha: Values, spread: Values, count: Values) -> Values:
    return _margin(negate(standard_quantile(divide(alpha, 2))), alpha, spread, count)


@function("CONFIDENCE.T", "number number integer", pointwise=True)
def confidence_t(alpha: Values, spread: Values, count: Values) -> Values:
    freedom = subtract(count, 1).failing(count.numbers == 1, DIV0)
    return _margin(_t_bound(alpha, freedom), alpha, spread, count)
