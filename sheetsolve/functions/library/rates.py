"""Finding the interest rate at which a balance is zero, with that rate's exact slopes."""

from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import NUM, Values
from sheetsolve.functions.site import traced
from sheetsolve.graph.nodes import Form, Rule

_NEWTON_STEPS = 50
_HALVINGS = 64
# From -99.998% to 5,800,000%, and closest together near 0.
_LADDER = np.expm1(0.02 * np.sinh(np.linspace(-7, 7, 100)))

OfRate = Callable[[Floats], Floats]


def _by_newton(balance: OfRate, slope: OfRate, guess: Floats) -> Floats:
    """NaN where it does not settle."""
    rate, settled = guess, np.zeros(1, bool)
    for _ in range(_NEWTON_STEPS):
        step = np.where(settled, 0.0, balance(rate) / slope(rate))
        settled = np.abs(step) < 1e-10 * (1 + rate)
        rate = np.maximum(rate - step, (rate - 1) / 2)  # at most halfway to -100%
        if (settled | np.isnan(rate)).all():
            break
    return np.where(settled, rate, np.nan)


def _by_halving(balance: OfRate, guess: Floats) -> Floats:
    """The change of sign that is nearest to the guess, or NaN."""
    signs = np.stack([np.sign(balance(np.full(guess.shape, rate))) for rate in _LADDER], axis=-1)
    crossed = signs[..., 1:] * signs[..., :-1] < 0
    rung = np.where(crossed, np.abs(_LADDER[1:] - guess[..., None]), np.inf).argmin(axis=-1)
    low, high = _LADDER[rung], _LADDER[rung + 1]
    low_sign = np.sign(balance(low))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        same = np.sign(balance(middle)) == low_sign
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.where(crossed.any(axis=-1), high, np.nan)


def break_even(
    name: str, balance: Callable[[Values], Values], slope: OfRate, guess: Values, plain: OfRate
) -> Values:
    """`balance` is built from declared functions; `plain` and `slope` are it and its slope in the
    rate, on bare numbers. Newton's method comes first, so that the guess picks among several roots.
    """
    rate = _by_newton(plain, slope, guess.numbers)
    if np.isnan(rate).any():
        rate = np.where(np.isnan(rate), _by_halving(plain, guess.numbers), rate)
    result = Values(rate).failing(~np.isfinite(rate) | (guess.numbers <= -1), NUM)
    # The rate moves so as to undo whatever else moves the balance.
    residual = balance(Values(result.numbers))
    rule = Rule(name=name, form=Form.SMOOTH, partials=(lambda r, _: -1 / slope(r),))
    return traced(rule, result, (residual,))
