"""Serial numbers as months and days, and the day counts of finance. For arrays or single numbers.

A month is counted from January 1900. Excel's calendar has a 29 February 1900 and a 0 January 1900.
"""

from typing import TypeAlias, overload

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.functions.site import here

DAY_ZERO = np.datetime64("1899-12-30")
_MONTH_ZERO = np.datetime64("1900-01")
_LAST_DAY = 2_958_465  # 31 December 9999
# Far outside the calendar, and small enough for integer arithmetic.
_FAR = 2.0**31

# One number or an array of them. Given one, a function here returns a NumPy value with no axis.
Numbers: TypeAlias = float | Floats | Ints


def shift() -> int:
    """What turns this workbook's serial numbers into those of the 1900 system."""
    return 1462 if here().book.date1904 else 0


@overload
def is_date(serial: Floats | Ints) -> Bools: ...
@overload
def is_date(serial: float) -> bool: ...
def is_date(serial: Numbers) -> bool | Bools:
    return (serial >= 0) & (serial < _LAST_DAY + 1 - shift())


def floored(number: Numbers) -> Ints:
    return np.floor(np.fmin(np.fmax(number, -_FAR), _FAR)).astype(np.int64)


def month_start(month: Ints) -> Ints:
    days: Ints = ((_MONTH_ZERO + month).astype("M8[D]") - DAY_ZERO).astype(np.int64)
    return days - (month < 2) - shift()


def month_length(month: Ints) -> Ints:
    return month_start(month + 1) - month_start(month)


def year_start(month: Ints) -> Ints:
    return month_start(month - month % 12)


def month_and_day(serial: Numbers) -> tuple[Ints, Ints]:
    days = floored(serial) + shift()
    true_date = DAY_ZERO + days + (days < 60)
    month = np.maximum((true_date.astype("M8[M]") - _MONTH_ZERO).astype(np.int64), 0)
    return month, days - shift() - month_start(month) + 1


def day_in(month: Ints, day: int | Ints) -> Ints:
    """The serial number of that day, or of the month's last if it is too short."""
    return month_start(month) + np.minimum(day, month_length(month)) - 1


def days_since_monday(serial: Numbers) -> Ints:
    return (floored(serial) + shift() - 2) % 7


def ends_february(month: Ints, day: Ints) -> Bools:
    is_last_day: Bools = (month % 12 == 1) & (day == month_length(month))
    return is_last_day


def days_360(start: Numbers, end: Numbers, european: bool | Bools) -> Ints:
    """With months of 30 days, as YEARFRAC and the bond functions count. DAYS360 differs."""
    (first_month, first), (last_month, last) = month_and_day(start), month_and_day(end)
    february = ends_february(first_month, first) & np.logical_not(european)
    last = np.where(european | (first >= 30), np.minimum(last, 30), last)
    last = np.where(february & ends_february(last_month, last), 30, last)
    return 30 * (last_month - first_month) + last - np.where(february, 30, np.minimum(first, 30))


def days_between(start: Numbers, end: Numbers, basis: Numbers) -> Ints:
    actual = floored(end) - floored(start)
    return np.where(basis % 4 == 0, days_360(start, end, basis == 4), actual)


def year_length(start: Numbers, end: Numbers, basis: Numbers) -> Floats:
    """For basis 1: within a year, 366 if a 29 February is met; beyond, the mean of the years."""
    (first_month, first), (last_month, last) = month_and_day(start), month_and_day(end)
    years = last_month // 12 - first_month // 12 + 1
    mean = (year_start(last_month + 12) - year_start(first_month)) / years
    leap = False
    for month in (first_month, last_month):
        march = month_start(month - month % 12 + 2)
        leap |= (march - year_start(month) == 60) & (start < march) & (end >= march - 1)
    short = (years == 2) & ((last_month - first_month - 12) * 31 + last - first <= 0)
    return np.select([basis == 1, basis == 3], [np.where(short, 365 + leap, mean), 365], 360)


def years_between(start: Numbers, end: Numbers, basis: Numbers) -> Floats:
    return days_between(start, end, basis) / year_length(start, end, basis)
