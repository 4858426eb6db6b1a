"""Present values and rates of return of uneven cash flows."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import BLANK, DIV0, LOGICAL, NUM, VALUE, ZERO, Values, select
from sheetsolve.functions.coercion import as_integer, as_number
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import first_error, flat, row_by_row, tally
from sheetsolve.functions.library.operators import add, divide, multiply, power, subtract
from sheetsolve.functions.library.rates import break_even
from sheetsolve.functions.library.totals import Source, sample
from sheetsolve.functions.site import Range, influence, switched
from sheetsolve.functions.windows import clipped, total
from sheetsolve.graph.nodes import Form


def _periodic(first: int, *sources: Source) -> tuple[Values, Values, Values]:
    """The flows, their times from `first` on, and their count. Only a number takes up a period."""
    flows, present = sample(*row_by_row(*sources))
    times = Values(np.maximum(present.cumsum(axis=-1) - 1.0, 0.0) + first)
    return switched(flows, influence(flows), form=Form.TALLY), times, tally(present, flows)


def _dated(amounts: Range, dates: Range) -> tuple[Values, Values] | None:
    """The flows and their times in years. None if there are not as many of each."""
    given, days = map(flat, clipped(amounts, dates))
    if given.shape[-1] != days.shape[-1]:
        return None
    unused = (given.kinds == BLANK) & (days.kinds == BLANK)
    flows = as_number(given).failing(given.kinds == LOGICAL, VALUE)
    days = as_integer(days).failing(days.kinds == LOGICAL, VALUE)
    years = select(unused, ZERO, divide(subtract(days, days[..., :1]), 365))
    return flows, years.failing((years.numbers < 0) | (days.numbers < 0), NUM)


def _worth(rate: Values, flows: Values, times: Values) -> Values:
    allow(max(rate.shape[0], flows.shape[0], times.shape[0]), flows.shape[-1])
    return total(multiply(flows, power(add(1, rate)[..., None], subtract(0, times))))


def _rate_of_return(name: str, flows: Values, times: Values, guess: Values) -> Values:
    amounts, years = flows.numbers, times.numbers
    allow(max(guess.shape[0], len(amounts), len(years)), amounts.shape[-1])

    def plain(rate: Floats) -> Floats:
        worth: Floats = (amounts * (1 + rate[..., None]) ** -years).sum(axis=-1)
        return worth

    def slope(rate: Floats) -> Floats:
        change: Floats = -(amounts * years * (1 + rate[..., None]) ** (-years - 1)).sum(axis=-1)
        return change

    result = break_even(name, lambda rate: _worth(rate, flows, times), slope, guess, plain)
    one_sided = (amounts.min(axis=-1) >= 0) | (amounts.max(axis=-1) <= 0)
    return result.failing(one_sided, NUM).after(first_error(flows), first_error(times))


@function("NPV", "number areas+")
def net_present_value(rate: Values, *sources: Source) -> Values:
    flows, times, _ = _periodic(1, *sources)
    return _worth(rate, flows, times)


@function("IRR", "table number~0.1")
def internal_rate(source: Source, guess: Values) -> Values:
    flows, times, _ = _periodic(0, source)
    return _rate_of_return("IRR", flows, times, guess).after(
        guess.failing(guess.numbers <= -1, VALUE)
    )


@function("XNPV", "number array array")
def dated_present_value(rate: Values, amounts: Range, dates: Range) -> Values:
    found = _dated(amounts, dates)
    if found is None:
        return Values.error(NUM)
    # Unlike NPV, it takes only a positive rate.
    return _worth(rate.failing(rate.numbers <= 0, NUM), *found)


@function("XIRR", "array array number~0.1")
def dated_internal_rate(amounts: Range, dates: Range, guess: Values) -> Values:
    found = _dated(amounts, dates)
    return Values.error(NUM) if found is None else _rate_of_return("XIRR", *found, guess)


@function("MIRR", "table number number")
def modified_rate(source: Source, finance: Values, reinvest: Values) -> Values:
    flows, times, count = _periodic(0, source)
    last = subtract(count, 1)
    # Time is counted from the last period for the gains, which are carried forward to it.
    gains = _worth(
        reinvest, select(flows.numbers > 0, flows, ZERO), subtract(times, last[..., None])
    )
    costs = _worth(finance, select(flows.numbers < 0, flows, ZERO), times)
    ratio = divide(gains, subtract(0, costs)).failing(gains.numbers == 0, DIV0)
    result = subtract(power(ratio, divide(1, last)), 1).after(first_error(flows))
    return switched(result, influence(flows), form=Form.KINKED)
