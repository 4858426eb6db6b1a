"""Loans and savings with level payments, rates of growth, and simple depreciation.

They are built from the declared operators, so at a fixed rate they are linear in the amounts.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import NUM, ZERO, Values, select
from sheetsolve.functions.declare import elementwise, function
from sheetsolve.functions.library.elementary import ln
from sheetsolve.functions.library.operators import add, divide, multiply, power, subtract
from sheetsolve.functions.library.rates import break_even
from sheetsolve.functions.site import restricted, switched
from sheetsolve.graph.nodes import Form

# Below this, a slope's closed form cancels and its series is the more accurate.
_TINY = 1e-5
_AMOUNTS = "number number number number=0 logical=FALSE"

Composed = Callable[..., Values]


def _accumulated_slope(result: Floats, rate: Floats, n: Floats) -> Floats:
    series = n * (n - 1) * (1 / 2 + (n - 2) * rate / 3)
    tiny = np.abs(rate) * np.maximum(np.abs(n), 1) < _TINY
    return np.where(tiny, series, (n * (1 + rate) ** (n - 1) - result) / rate)


def _log_ratio_slope(result: Floats, x: Floats) -> Floats:
    return np.where(np.abs(x) < _TINY, 2 * x / 3 - 1 / 2, (1 / (1 + x) - result) / x)


@elementwise("", form=Form.SMOOTH, partials=[_log_ratio_slope])
def log_ratio(x: Floats) -> Floats:
    return np.where(x == 0, 1.0, np.log1p(x) / x)


@elementwise(
    "",
    "number number",
    form=Form.SMOOTH,
    partials=[_accumulated_slope, lambda r, rate, n: (1 + rate) ** n * log_ratio.kernel(rate)],
)
def accumulated(rate: Floats, n: Floats) -> Floats:
    """What 1 at the end of each of n periods grows to."""
    gain = np.where(rate > -1, np.expm1(n * np.log1p(rate)), (1 + rate) ** n - 1)
    return np.where(rate == 0, n, gain / rate)


def _annuity(names: str, line: str = _AMOUNTS) -> Callable[[Composed], Composed]:
    """With a plain-number kernel, as a loan whose rate changes has these in its recurrence."""

    def declare(kernel: Composed) -> Composed:
        def quick(*numbers: Any) -> Any:
            result = kernel(*map(Values.single, numbers))
            return np.float64(np.nan if result.kinds.any() else result.numbers.item())

        return function(names, line, pointwise=True, quick=quick)(kernel)

    return declare


def _nonzero(divisor: Values) -> Values:
    """These functions give #NUM! where they would divide by zero."""
    return divisor.failing(divisor.numbers == 0, NUM)


def _positive(x: Values) -> Values:
    return restricted(x, x.numbers <= 0)


def _timing(rate: Values, due: Values) -> Values:
    """What a payment is worth at the end of its period."""
    return add(1, multiply(rate, due))


@_annuity("FV")
def future_value(rate: Values, n: Values, payment: Values, present: Values, due: Values) -> Values:
    paid = multiply(multiply(payment, _timing(rate, due)), accumulated(rate, n))
    return subtract(subtract(0, paid), multiply(present, power(add(1, rate), n)))


@_annuity("PV")
def present_value(rate: Values, n: Values, payment: Values, future: Values, due: Values) -> Values:
    """The future value, with time and the payments running backwards."""
    return future_value(rate, subtract(0, n), subtract(0, payment), future, due)


@_annuity("PMT")
def level_payment(rate: Values, n: Values, present: Values, future: Values, due: Values) -> Values:
    rate, back = rate.failing(rate.numbers <= -1, NUM), subtract(0, n)
    owed = add(present, multiply(future, power(add(1, rate), back)))
    return divide(owed, _nonzero(multiply(_timing(rate, due), accumulated(rate, back))))


def _owed_after(
    paid: Values, rate: Values, payment: Values, present: Values, due: Values
) -> Values:
    """The balance straight after so many payments."""
    owed = divide(subtract(0, future_value(rate, paid, payment, present, due)), _timing(rate, due))
    if not due.numbers.any():
        return owed
    return switched(select((paid.numbers == 0) & (due.numbers != 0), present, owed), paid)


@_annuity("IPMT", f"number {_AMOUNTS}")
def interest_part(
    rate: Values, period: Values, n: Values, present: Values, future: Values, due: Values
) -> Values:
    payment = level_payment(rate, n, present, future, due)
    owed = _owed_after(subtract(period, 1), rate, payment, present, due)
    # Paid in advance, the first payment comes before any interest.
    owed = select((period.numbers == 1) & (due.numbers != 0), ZERO, owed).after(payment)
    outside = (period.numbers < 1) | (period.numbers >= n.numbers + 1)
    return subtract(0, multiply(owed, rate)).failing(outside, NUM)


@_annuity("PPMT", f"number {_AMOUNTS}")
def principal_part(rate: Values, period: Values, *loan: Values) -> Values:
    return subtract(level_payment(rate, *loan), interest_part(rate, period, *loan))


_SPAN = "number number number integer integer number"


@function("CUMPRINC", _SPAN, pointwise=True)
def principal_paid(
    rate: Values, n: Values, present: Values, first: Values, last: Values, due: Values
) -> Values:
    payment = level_payment(_positive(rate), _positive(n), _positive(present), ZERO, due)
    before, after = (
        _owed_after(k, rate, payment, present, due) for k in (subtract(first, 1), last)
    )
    wrong = (first.numbers < 1) | (first.numbers > last.numbers) | (last.numbers > n.numbers)
    wrong = wrong | ((due.numbers != 0) & (due.numbers != 1))
    return switched(subtract(after, before).failing(wrong, NUM), due)


@function("CUMIPMT", _SPAN, pointwise=True)
def interest_paid(
    rate: Values, n: Values, present: Values, first: Values, last: Values, due: Values
) -> Values:
    paid = multiply(level_payment(rate, n, present, ZERO, due), add(subtract(last, first), 1))
    return subtract(paid, principal_paid(rate, n, present, first, last, due))


@_annuity("NPER")
def periods(rate: Values, payment: Values, present: Values, future: Values, due: Values) -> Values:
    first_change = add(multiply(payment, _timing(rate, due)), multiply(present, rate))
    simple = divide(subtract(0, add(present, future)), _nonzero(first_change))
    # ln(1 + rate * simple) / ln(1 + rate), in a form that holds at a rate of 0.
    return divide(multiply(simple, log_ratio(multiply(rate, simple))), log_ratio(rate))


@function("RATE", f"{_AMOUNTS} number~0.1", pointwise=True)
def implied_rate(*arguments: Values) -> Values:
    n, payment, present, future, due, guess = arguments
    count, level, start, end, early, _ = (argument.numbers for argument in arguments)

    def plain(rate: Floats) -> Floats:
        paid = level * (1 + rate * early) * accumulated.kernel(rate, count)
        return start * (1 + rate) ** count + paid + end

    def slope(rate: Floats) -> Floats:
        factor = accumulated.kernel(rate, count)
        paid = early * factor + (1 + rate * early) * _accumulated_slope(factor, rate, count)
        return start * count * (1 + rate) ** (count - 1) + level * paid

    def balance(rate: Values) -> Values:
        return subtract(future, future_value(rate, n, payment, present, due))

    return break_even("RATE", balance, slope, guess, plain).failing(count <= 0, NUM)


@function("EFFECT", "number integer", pointwise=True)
def effective_rate(nominal: Values, n: Values) -> Values:
    rate = divide(_positive(nominal), _positive(n))
    return multiply(rate, accumulated(rate, n))


@function("NOMINAL", "number integer", pointwise=True)
def nominal_rate(effective: Values, n: Values) -> Values:
    gain = multiply(effective, accumulated(_positive(effective), divide(1, _positive(n))))
    return multiply(gain, n)


@function("RRI", "number number number", pointwise=True)
def growth_rate(n: Values, present: Values, future: Values) -> Values:
    ratio = divide(future, _nonzero(present))
    return subtract(power(ratio.failing(ratio.numbers < 0, NUM), divide(1, _positive(n))), 1)


@function("PDURATION", "number number number", pointwise=True)
def periods_to_grow(rate: Values, present: Values, future: Values) -> Values:
    return divide(subtract(ln(future), ln(present)), multiply(_positive(rate), log_ratio(rate)))


@function("SLN", "number number number", pointwise=True)
def straight_line(cost: Values, salvage: Values, life: Values) -> Values:
    return divide(subtract(cost, salvage), life)


@function("SYD", "number number number number", pointwise=True)
def sum_of_years(cost: Values, salvage: Values, life: Values, period: Values) -> Values:
    left = subtract(add(life, 1), _positive(period))
    share = divide(multiply(2, left), multiply(_positive(life), add(life, 1)))
    return multiply(subtract(cost, salvage), share).failing(period.numbers > life.numbers, NUM)
