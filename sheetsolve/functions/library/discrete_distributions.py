"""Distributions of counts. They have slopes in their chances and means."""

import math
from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.values import NUM, Values, select
from sheetsolve.functions.declare import Elementwise, elementwise, function
from sheetsolve.functions.library.laws import Kernel, declare_flagged
from sheetsolve.functions.library.operators import add, subtract
from sheetsolve.functions.library.special import special
from sheetsolve.graph.nodes import Form

_MOST_TERMS = 1_000_000


def _declare(
    names: str, line: str, valid: Callable[..., Bools], kernel: Kernel, slope: Kernel | None = None
) -> Elementwise:
    """`slope` is in the last argument. The others are whole numbers."""

    def checked(*arguments: Floats) -> Floats:
        allowed = valid(*arguments)
        return np.where(allowed, kernel(*(np.where(allowed, a, 1.0) for a in arguments)), np.nan)

    whole = [None] * (len(line.split()) - 1)
    partials = [*whole, lambda r, *arguments: slope(*arguments)] if slope else []
    form = Form.SMOOTH if slope else Form.STEPPED
    return elementwise(names, line, form=form, partials=partials)(checked)


def _log_choose(n: Floats | float, k: Floats | float) -> Floats:
    inside = -np.log1p(n) - special.betaln(n - k + 1, k + 1)
    return np.where((k < 0) | (k > n), -np.inf, np.where((k == 0) | (k == n), 0.0, inside))


def _binomial(k: Floats, n: Floats, p: Floats) -> Floats:
    logarithm = _log_choose(n, k) + special.xlogy(k, p) + special.xlog1py(n - k, -p)
    return np.where((k < 0) | (k > n), 0.0, np.exp(logarithm))


def _binomial_slope(k: Floats, n: Floats, p: Floats) -> Floats:
    return n * (_binomial(k - 1, n - 1, p) - _binomial(k, n - 1, p))


def _binomial_up_to(k: Floats, n: Floats, p: Floats) -> Floats:
    return np.where(k >= n, 1.0, special.betaincc(k + 1, n - k, p))


def _is_binomial(k: Floats, n: Floats, p: Floats) -> Bools:
    return (k >= 0) & (k <= n) & (p >= 0) & (p <= 1)


_TRIALS = "integer integer number"
_exactly = _declare("", _TRIALS, _is_binomial, _binomial, _binomial_slope)
_up_to = _declare(
    "", _TRIALS, _is_binomial, _binomial_up_to, lambda k, n, p: -n * _binomial(k, n - 1, p)
)
declare_flagged("BINOM.DIST BINOMDIST", _TRIALS, _up_to, _exactly)


@function("BINOM.DIST.RANGE", "integer number integer integer?", pointwise=True)
def binomial_range(n: Values, p: Values, low: Values, high: Values | None) -> Values:
    first = _exactly(low, n, p)
    if high is None:
        return first
    # Counted from the nearer tail, where the two sums do not cancel.
    rising = subtract(_up_to(high, n, p), _up_to(low, n, p))
    misses, q = subtract(n, high), subtract(1, p)
    falling = subtract(_up_to(subtract(n, low), n, q), _up_to(misses, n, q))
    upper = low.numbers > n.numbers * p.numbers
    result = select(upper, add(falling, _exactly(high, n, p)), add(rising, first))
    return result.failing(high.numbers < low.numbers, NUM)


@elementwise(
    "BINOM.INV CRITBINOM",
    "integer number number",
    form=Form.STEPPED,
    errors={
        NUM: lambda n, p, a: (n < 0) | (n >= 2.0**53) | (p <= 0) | (p >= 1) | (a <= 0) | (a >= 1)
    },
)
def binomial_quantile(n: Floats, p: Floats, alpha: Floats) -> Floats:
    high = np.clip(n, 0, 2.0**53) + np.zeros(np.broadcast_shapes(p.shape, alpha.shape))
    low = np.full(high.shape, -1.0)
    while (high - low > 1).any():
        middle = low + np.ceil((high - low) / 2)
        # A sum that equals alpha must not miss it by its last digit.
        enough = _binomial_up_to(middle, n, p) >= alpha * (1 - 1e-14)
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


def _is_waiting(failures: Floats, successes: Floats, p: Floats) -> Bools:
    return (failures >= 0) & (successes >= 1) & (p > 0) & (p < 1)


declare_flagged(
    "NEGBINOM.DIST",
    _TRIALS,
    _declare(
        "",
        _TRIALS,
        _is_waiting,
        lambda f, s, p: special.betainc(s, f + 1, p),
        lambda f, s, p: (f + s) * _binomial(s - 1, f + s - 1, p),
    ),
    _declare(
        "NEGBINOMDIST",
        _TRIALS,
        _is_waiting,
        lambda f, s, p: s / (f + s) * _binomial(s, f + s, p),
        lambda f, s, p: s / (f + s) * _binomial_slope(s, f + s, p),
    ),
)


def _poisson(k: Floats, mean: Floats) -> Floats:
    return np.where(k < 0, 0.0, np.exp(special.xlogy(k, mean) - mean - special.gammaln(k + 1)))


def _is_poisson(k: Floats, mean: Floats) -> Bools:
    return (k >= 0) & (mean >= 0)


_EVENTS = "integer number"
declare_flagged(
    "POISSON.DIST POISSON",
    _EVENTS,
    _declare(
        "",
        _EVENTS,
        _is_poisson,
        lambda k, m: special.gammaincc(k + 1, m),
        lambda k, m: -_poisson(k, m),
    ),
    _declare("", _EVENTS, _is_poisson, _poisson, lambda k, m: _poisson(k - 1, m) - _poisson(k, m)),
)


def _hypergeometric(
    k: Floats, drawn: Floats | float, marked: Floats | float, size: Floats | float
) -> Floats:
    ways = _log_choose(marked, k) + _log_choose(size - marked, drawn - k)
    return np.exp(ways - _log_choose(size, drawn))


def _hypergeometric_up_to(k: float, drawn: float, marked: float, size: float) -> float:
    if k >= min(drawn, marked):
        return 1.0
    # By Hoeffding's bound, terms further than this from the mean underflow.
    mean, reach = drawn / size * marked, 20 * math.sqrt(min(drawn, marked))
    if reach > _MOST_TERMS:
        raise Gap("sums a hypergeometric distribution of too many terms")
    first, last = max(mean - reach, 0) // 1, min(mean + reach, k)
    counts = first + np.arange(max(last - first + 1, 0) // 1)
    return min(float(_hypergeometric(counts, drawn, marked, size).sum()), 1.0)


def _is_draw(k: Floats, drawn: Floats, marked: Floats, size: Floats) -> Bools:
    return (k >= 0) & (np.minimum(drawn, marked) > 0) & (np.maximum(drawn, marked) <= size)


_DRAWS = "integer integer integer integer"
declare_flagged(
    "HYPGEOM.DIST",
    _DRAWS,
    _declare("", _DRAWS, _is_draw, np.vectorize(_hypergeometric_up_to, otypes=[np.float64])),
    _declare("HYPGEOMDIST", _DRAWS, _is_draw, _hypergeometric),
)
