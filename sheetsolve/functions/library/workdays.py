"""NETWORKDAYS and WORKDAY, on NumPy's business-day calendars."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from sheetsolve.arrays import Ints
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import compact
from sheetsolve.cells.values import BLANK, LOGICAL, NUM, ONE, VALUE, Scalar, Values
from sheetsolve.functions.coercion import as_number
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.calendars import DAY_ZERO, floored, is_date, shift
from sheetsolve.functions.ordering import identities
from sheetsolve.functions.site import Range, texts
from sheetsolve.functions.windows import clipped
from sheetsolve.graph.nodes import Form

Counter = Callable[[Ints, Ints, "np.busdaycalendar | None"], Values]


def _days(serial: Ints) -> NDArray[np.datetime64]:
    # The day that Excel adds to February 1900 and the weekdays that it gives before that cancel.
    return DAY_ZERO + shift() + serial


def _working_week(weekend: Scalar) -> list[bool] | None:
    """From Monday to Sunday."""
    if isinstance(weekend, str):
        return [flag == "0" for flag in weekend] if re.fullmatch("[01]{7}", weekend) else None
    code = int(weekend) if isinstance(weekend, float) else 0
    off = {(code + 4) % 7, (code + 5) % 7} if 1 <= code <= 7 else {(code + 2) % 7}
    return [day not in off for day in range(7)] if 1 <= code <= 7 or 11 <= code <= 17 else None


def _count(start: Ints, end: Ints, calendar: "np.busdaycalendar | None") -> Values:
    first, last = np.minimum(start, end), np.maximum(start, end)
    count = np.busday_count(_days(first), _days(last + 1), busdaycal=calendar) if calendar else 0
    return Values(np.where(end < start, -count, count) + 0.0).failing(~is_date(end), NUM)


def _advance(start: Ints, days: Ints, calendar: "np.busdaycalendar | None") -> Values:
    if calendar is None:
        return Values.error(VALUE)
    later = np.busday_offset(_days(start), days, "backward", busdaycal=calendar)
    earlier = np.busday_offset(_days(start), days, "forward", busdaycal=calendar)
    serial = (np.where(days > 0, later, earlier) - (DAY_ZERO + shift())).astype(np.float64)
    serial = np.where(days == 0, start, serial)
    return Values(serial).failing(~is_date(serial), NUM)


def _declare(name: str, counter: Counter) -> None:
    @function(name + ".INTL", "number number key~1 array?", form=Form.STEPPED)
    def general(start: Values, other: Values, weekend: Values, holidays: Range | None) -> Values:
        if not isinstance(code := compact(identities(weekend)), int):
            raise Split(code)
        spelled = weekend[:1].decode(texts())[0]
        if (week := _working_week(spelled)) is None:
            return Values.error(VALUE if isinstance(spelled, str) else NUM)
        given = clipped(holidays)[0] if holidays else Values.single(0.0, BLANK)
        if given.shape[0] > 1:
            raise Split(np.arange(given.shape[0]))
        given = given[given.kinds != BLANK]
        dates = as_number(given).failing(given.kinds == LOGICAL, VALUE)
        dates = dates.failing(~is_date(dates.numbers), NUM)
        if dates.errors is not None:
            return Values.error(dates.errors[dates.errors > 0][0])
        days_off = _days(floored(dates.numbers))
        calendar = np.busdaycalendar(week, days_off) if any(week) else None
        result = counter(floored(start.numbers), floored(other.numbers), calendar)
        return result.failing(~is_date(start.numbers), NUM)

    @function(name, "number number array?", form=Form.STEPPED)
    def plain(start: Values, other: Values, holidays: Range | None) -> Values:
        return general(start, other, ONE, holidays)


_declare("NETWORKDAYS", _count)
_declare("WORKDAY", _advance)
