"""Coupons, prices and yields of securities.

The `formulas` package has these too, but is wrong in a bond's last period and on several bases.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.values import ErrorValue
from sheetsolve.functions.declare import each
from sheetsolve.functions.library.calendars import (
    day_in,
    days_between,
    is_date,
    month_and_day,
    month_length,
    year_length,
    years_between,
)
from sheetsolve.functions.library.checks import require, require_dates
from sheetsolve.graph.nodes import Form

_TWO_DATES, _FREQUENCY = "integer integer", "integer integer=0"


def _schedule(anchor: int, periods: Ints, frequency: int) -> Ints:
    """The coupon dates so many periods after one. If it ends its month, they all do."""
    month, day = month_and_day(anchor)
    return day_in(month + periods * (12 // frequency), 31 if day == month_length(month) else day)


def _periods(anchor: int, date: int, frequency: int) -> int:
    """From a coupon date to the last one that is not after `date`; negative going back."""
    periods = (month_and_day(date)[0] - month_and_day(anchor)[0]) // (12 // frequency)
    return int(periods - (_schedule(anchor, periods, frequency) > date))


def _whole_360(start: int | Ints, end: int | Ints) -> Ints:
    """Days in months of 30, where the end of any month is its 30th."""
    sides = [month_and_day(date) for date in (start, end)]
    first, last = (30 * m + np.where(day == month_length(m), 30, day) for m, day in sides)
    return last - first


def _period_length(start: int, end: int, frequency: int, basis: int) -> float:
    return end - start if basis == 1 else np.float64(365 if basis == 3 else 360) / frequency


def _require_terms(basis: int, frequency: int = 1) -> None:
    require(0 <= basis <= 4 and frequency in (1, 2, 4))


@dataclass(frozen=True)
class _Period:
    """The coupon period that holds the settlement."""

    start: int
    end: int
    coupons: int  # still to be paid
    length: float
    elapsed: float

    @classmethod
    def of(cls, settlement: int, maturity: int, frequency: int, basis: int) -> "_Period":
        require_dates(settlement, maturity)
        _require_terms(basis, frequency)
        periods = _periods(maturity, settlement, frequency)
        start, end = _schedule(maturity, np.array([periods, periods + 1]), frequency)
        length = _period_length(start, end, frequency, basis)
        return cls(start, end, -periods, length, int(days_between(start, settlement, basis)))

    @property
    def times(self) -> Floats:
        """Of the payments, in periods from the settlement."""
        return np.arange(1.0, self.coupons + 1) - self.elapsed / self.length

    def present_values(self, coupon: float, redemption: float, rate: float) -> Floats:
        payments: Floats = np.append(np.full(self.coupons - 1, coupon), coupon + redemption)
        return payments / (1 + rate) ** self.times

    def accrued(self, coupon: float) -> float:
        return coupon * self.elapsed / self.length


def _declare_coupon(name: str, answer: Callable[[_Period], Any]) -> None:
    @each(name, f"{_TWO_DATES} {_FREQUENCY}")
    def coupon(*terms: int) -> float:
        return float(answer(_Period.of(*terms)))


_declare_coupon("COUPPCD", lambda period: max(period.start, 0))
_declare_coupon("COUPNCD", lambda period: period.end)
_declare_coupon("COUPNUM", lambda period: period.coupons)
_declare_coupon("COUPDAYS", lambda period: period.length)
_declare_coupon("COUPDAYBS", lambda period: period.elapsed)


@each("COUPDAYSNC", f"{_TWO_DATES} {_FREQUENCY}")
def days_to_coupon(settlement: int, maturity: int, frequency: int, basis: int) -> float:
    period = _Period.of(settlement, maturity, frequency, basis)
    if basis == 0:
        return float(_whole_360(period.start, period.end) - period.elapsed)
    return float(days_between(settlement, period.end, basis))


_BOND = f"{_TWO_DATES} number number number {_FREQUENCY}"


@each("PRICE", _BOND, Form.UNKNOWN)
def price(*terms: Any) -> float:
    settlement, maturity, rate, yearly, redemption, frequency, basis = terms
    period = _Period.of(settlement, maturity, frequency, basis)
    require(rate >= 0 and yearly >= 0 and redemption > 0)
    coupon = 100 * rate / frequency
    if period.coupons == 1:  # the last period earns simple interest
        worth = (redemption + coupon) / (1 + period.times[0] * yearly / frequency)
    else:
        worth = period.present_values(coupon, redemption, yearly / frequency).sum()
    return float(worth - period.accrued(coupon))


@each("YIELD", _BOND, Form.UNKNOWN)
def yield_(*terms: Any) -> float | ErrorValue:
    settlement, maturity, rate, clean, redemption, frequency, basis = terms
    period = _Period.of(settlement, maturity, frequency, basis)
    require(rate >= 0 and clean > 0 and redemption > 0)
    coupon = 100 * rate / frequency
    paid = clean + period.accrued(coupon)
    if period.coupons == 1:
        if basis in (2, 3):
            raise Gap("asks for a last period's YIELD on basis 2 or 3, where engines disagree")
        return float(((redemption + coupon) / paid - 1) * frequency / period.times[0])
    # The logarithm of the worth is convex in that of the growth, so Newton's method is safe.
    growth = 0.0
    for _ in range(100):
        parts = period.present_values(coupon, redemption, np.expm1(growth))
        step = np.log(parts.sum() / paid) * parts.sum() / (parts @ period.times)
        growth += step
        if abs(step) < 1e-13:
            return float(np.expm1(growth) * frequency)
    return ErrorValue.NUM


def _declare_duration(name: str, modified: bool) -> None:
    @each(name, f"{_TWO_DATES} number number {_FREQUENCY}", Form.UNKNOWN)
    def duration(*terms: Any) -> float:
        settlement, maturity, rate, yearly, frequency, basis = terms
        period = _Period.of(settlement, maturity, frequency, basis)
        require(rate >= 0 and yearly >= 0)
        parts = period.present_values(rate / frequency, 1, yearly / frequency)
        return float(parts @ period.times / parts.sum() / (frequency + yearly * modified))


_declare_duration("DURATION", modified=False)
_declare_duration("MDURATION", modified=True)


def _declare_discounted(name: str, answer: Callable[[Floats, float, float], Floats]) -> None:
    @each(name, f"{_TWO_DATES} number number integer=0", Form.UNKNOWN)
    def discounted(start: int, end: int, first: float, second: float, basis: int) -> float:
        require_dates(start, end)
        _require_terms(basis)
        require(first > 0 and second > 0)
        return float(answer(years_between(start, end, basis), first, second))


def _received(years: Floats, invested: float, discount: float) -> Floats:
    require(discount * years < 1)
    return invested / (1 - discount * years)


_declare_discounted("ACCRINTM", lambda years, rate, par: par * rate * years)
_declare_discounted("DISC", lambda years, paid, repaid: (repaid - paid) / repaid / years)
_declare_discounted("INTRATE YIELDDISC", lambda years, paid, repaid: (repaid - paid) / paid / years)
_declare_discounted("PRICEDISC", lambda years, discount, repaid: repaid * (1 - discount * years))
_declare_discounted("RECEIVED", _received)


def _one_payment(
    wants_price: bool, known: float, payment: Floats, accrued: Floats, years: Floats
) -> float:
    """The price from the yield or the yield from the price, at simple interest."""
    require(known >= 0 if wants_price else known > 0)
    if wants_price:
        return float(payment / (1 + years * known) - accrued)
    return float((payment / (known + accrued) - 1) / years)


def _declare_last_payment(at_maturity: str, odd: str, wants_price: bool) -> None:
    @each(at_maturity, f"{_TWO_DATES} integer number number integer=0", Form.UNKNOWN)
    def interest_at_maturity(*terms: Any) -> float:
        settlement, maturity, issue, rate, known, basis = terms
        require_dates(settlement, maturity)
        _require_terms(basis)
        require(is_date(issue) and issue <= settlement and rate >= 0)
        days = days_between(issue, np.array([settlement, maturity]), basis)
        past, whole = days / year_length(issue, settlement, basis)
        payment, accrued = 100 * (1 + rate * whole), 100 * rate * past
        return _one_payment(wants_price, known, payment, accrued, whole - past)

    @each(odd, f"integer {_BOND}", Form.UNKNOWN)
    def odd_last_period(*terms: Any) -> float:
        settlement, maturity, last, rate, known, redemption, frequency, basis = terms
        require_dates(last, settlement, maturity)
        _require_terms(basis, frequency)
        require(rate >= 0 and redemption > 0)
        # The odd period is cut into regular ones. A day lost in a short month stays lost.
        month, day = month_and_day(last)
        months = month + np.arange(1 - _periods(maturity, last, frequency)) * (12 // frequency)
        edges = day_in(months, np.minimum.accumulate(np.minimum(day, month_length(months))))
        starts, ends = edges[:-1], edges[1:]

        def days(first: Ints, second: Ints, whole: bool = False) -> Ints:
            if whole and basis == 0:
                return _whole_360(first, second)
            return np.where(first < second, days_between(first, second, basis), 0)

        lengths = days(starts, ends, whole=True)
        earning = days(starts, np.append(ends[:-1], maturity), whole=True)
        past = np.where(ends < settlement, earning, days(starts, settlement))
        left = days(np.maximum(starts, settlement), np.minimum(ends, maturity))
        earned, accrued, years = (np.sum(n / lengths) / frequency for n in (earning, past, left))
        payment = redemption + 100 * rate * earned
        return _one_payment(wants_price, known, payment, 100 * rate * accrued, years)


_declare_last_payment("PRICEMAT", "ODDLPRICE", wants_price=True)
_declare_last_payment("YIELDMAT", "ODDLYIELD", wants_price=False)


@each("ACCRINT", f"{_TWO_DATES} integer number number {_FREQUENCY} logical~TRUE", Form.UNKNOWN)
def accrued_interest(*terms: Any) -> float:
    issue, first, settlement, rate, par, frequency, basis, from_issue = terms
    require_dates(issue, settlement)
    _require_terms(basis, frequency)
    require(is_date(first) and rate > 0 and par > 0)
    if basis % 4 and settlement > first:
        raise Gap("asks for ACCRINT in actual days after the first coupon, where engines disagree")
    # Excel counts from the start of the period before the first coupon, backwards if need be.
    periods = min(_periods(first, issue, frequency), -1)
    start, end, last = _schedule(first, np.array([periods, periods + 1, -1]), frequency)
    if not from_issue and periods < -1:
        raise Gap("asks for ACCRINT from the first coupon, with an issue over a period before it")
    length = _period_length(last, first, frequency, basis)
    earned = days_between(max(issue, last), settlement, basis) / length
    if periods < -1:
        if basis in (0, 2, 4):
            days = _whole_360(start, end) if basis == 0 else days_between(start, end, basis & 4)
            length = float(days)
        else:
            length = _period_length(start, end, frequency, basis)
        earned += -2 - periods + (days_between(issue, end, basis) / length if issue > start else 1)
    return float(par * rate / frequency * earned)
