"""Dates and times, in either date system. NaN from a kernel is #NUM!."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import ErrorValue, Values
from sheetsolve.functions.declare import each, elementwise, function
from sheetsolve.functions.library.calendars import (
    DAY_ZERO,
    day_in,
    days_since_monday,
    ends_february,
    floored,
    is_date,
    month_and_day,
    month_start,
    shift,
    year_start,
    years_between,
)
from sheetsolve.functions.library.checks import require
from sheetsolve.functions.site import here
from sheetsolve.functions.spelling import text_moment
from sheetsolve.graph.nodes import Form

_SECONDS_A_DAY = 86_400
Kernel = Callable[..., Floats | Ints]


def _of_dates(name: str, line: str = "number", dates: int = 1) -> Callable[[Kernel], None]:
    """Declare a function whose first so many arguments must be dates."""

    def declare(kernel: Kernel) -> None:
        @elementwise("", line, form=Form.STEPPED)
        def checked(*arguments: Floats) -> Floats:
            result = kernel(*arguments)
            for serial in arguments[:dates]:
                result = np.where(is_date(serial), result, np.nan)
            return np.asarray(result, np.float64)

        # With no quick kernel: one runs outside any cell, where the date system is unknown.
        function(name, line, pointwise=True)(replace(checked, name=name))

    return declare


def _as_date(serial: Ints) -> Floats:
    return np.where(is_date(serial), serial, np.nan)


@_of_dates("DATE", "number number number", dates=0)
def date(year: Floats, month: Floats, day: Floats) -> Floats:
    years = floored(np.where(year < 1900, year, year - 1900))
    serial = month_start(12 * years + floored(month) - 1) + floored(day) - 1
    return np.where((year >= 0) & (year < 10_000), _as_date(serial), np.nan)


@elementwise("TIME", "number number number", form=Form.STEPPED)
def time(hours: Floats, minutes: Floats, seconds: Floats) -> Floats:
    total = np.trunc(hours) * 3600 + np.trunc(minutes) * 60 + np.trunc(seconds)
    valid = (total >= 0) & (np.maximum(np.maximum(hours, minutes), seconds) < 32_768)
    return np.where(valid, total % _SECONDS_A_DAY / _SECONDS_A_DAY, np.nan)


def _seconds(serial: Floats) -> Floats:
    return np.floor(serial % 1 * _SECONDS_A_DAY + 0.5)


def _nearest_day(serial: Floats) -> Floats:
    """The last half second of a day counts as the next."""
    return serial + 0.5 / _SECONDS_A_DAY


_of_dates("YEAR")(lambda serial: 1900 + month_and_day(_nearest_day(serial))[0] // 12)
_of_dates("MONTH")(lambda serial: 1 + month_and_day(_nearest_day(serial))[0] % 12)
_of_dates("DAY")(lambda serial: month_and_day(_nearest_day(serial))[1])
_of_dates("HOUR")(lambda serial: _seconds(serial) // 3600 % 24)
_of_dates("MINUTE")(lambda serial: _seconds(serial) // 60 % 60)
_of_dates("SECOND")(lambda serial: _seconds(serial) % 60)
_of_dates("DAYS", "number number", dates=2)(lambda end, start: np.floor(end) - np.floor(start))


def _first_weekday(style: Floats) -> Floats:
    """The day on which a style's weeks begin, with Monday as 0."""
    named = (style >= 11) & (style <= 17)
    return np.select([style == 1, style == 2, named], [6, 0, style - 11], np.nan)


@_of_dates("WEEKDAY", "number integer=1")
def weekday(serial: Floats, style: Floats) -> Floats:
    day = days_since_monday(_nearest_day(serial))
    return np.where(style == 3, day, (day - _first_weekday(style)) % 7 + 1)


def _iso_week(serial: Floats) -> Ints:
    thursday = floored(serial) - days_since_monday(serial) + 3
    week = (thursday - year_start(month_and_day(thursday)[0])) // 7 + 1
    return np.where(thursday + shift() < 1, 52, week)


_of_dates("ISOWEEKNUM")(_iso_week)


@_of_dates("WEEKNUM", "number integer~1")
def week_number(serial: Floats, style: Floats) -> Floats:
    january = year_start(month_and_day(serial)[0])
    earlier = (days_since_monday(january) - _first_weekday(style)) % 7
    return np.where(style == 21, _iso_week(serial), (floored(serial) - january + earlier) // 7 + 1)


@_of_dates("EDATE", "number number")
def months_later(serial: Floats, months: Floats) -> Floats:
    month, day = month_and_day(serial)
    return _as_date(day_in(month + floored(np.trunc(months)), day))


@_of_dates("EOMONTH", "number number")
def month_end(serial: Floats, months: Floats) -> Floats:
    month = month_and_day(serial)[0] + floored(np.trunc(months))
    return np.where(month >= 0, _as_date(month_start(month + 1) - 1), np.nan)


@_of_dates("DAYS360", "number number logical=FALSE", dates=2)
def days360(start: Floats, end: Floats, european: Floats) -> Ints:
    (first_month, first), (last_month, last) = month_and_day(start), month_and_day(end)
    # February's last day becomes the 30th only as a start, even if the end is the same day.
    first = np.where((european == 0) & ends_february(first_month, first), 30, np.minimum(first, 30))
    last = np.where((european != 0) | (first == 30), np.minimum(last, 30), last)
    return 30 * (last_month - first_month) + last - first


@_of_dates("YEARFRAC", "number number integer=0", dates=2)
def year_fraction(one: Floats, other: Floats, basis: Floats) -> Floats:
    years = years_between(np.minimum(one, other), np.maximum(one, other), basis)
    return np.where((basis >= 0) & (basis <= 4), years, np.nan)


@each("DATEDIF", "integer integer text")
def date_difference(start: int, end: int, unit: str) -> float:
    require(is_date(start) and is_date(end) and start <= end)
    (first_month, first), (last_month, last) = month_and_day(start), month_and_day(end)
    months = last_month - first_month - (last < first)
    if (unit := unit.upper()) in ("MD", "YD"):
        # Counted from a day that its month may lack, so MD can be negative, as in Excel.
        skipped = months if unit == "MD" else months - months % 12
        return float(end - (month_start(first_month + skipped) + first - 1))
    whole: dict[str, int | Ints] = {
        "D": end - start,
        "M": months,
        "Y": months // 12,
        "YM": months % 12,
    }
    require(unit in whole)
    return float(whole[unit])


def _declare_reader(name: str, part: Callable[[float], float]) -> None:
    @each(name, "text")
    def reader(text: str) -> float | ErrorValue:
        moment = text_moment(text, here().book.date1904)
        return ErrorValue.VALUE if moment is None else part(moment)


_declare_reader("DATEVALUE", math.floor)
_declare_reader("TIMEVALUE", lambda moment: round(moment % 1 * _SECONDS_A_DAY, 4) / _SECONDS_A_DAY)


def _now() -> float:
    return float((np.datetime64(datetime.now()) - DAY_ZERO) / np.timedelta64(1, "D")) - shift()


function("NOW", "")(lambda: Values.single(_now()))
function("TODAY", "")(lambda: Values.single(math.floor(_now())))
