"""Where a chart's axis starts and stops, and how its numbers are spelled."""

import math
from typing import NamedTuple

from sheetsolve.xlsx.own_formats import OwnFormat

_MOST_STEPS = 8
_MINUTE = 1 / 1440
# In days. Months are counted long, so that no two marks fall in one.
_MOMENT_STEPS = [
    *(minutes * _MINUTE for minutes in (1, 5, 15, 30, 60, 180, 360, 720)),
    *(1, 2, 7, 14, 31, 62, 92, 184, 366, 731, 1827, 3653),
]


class Span(NamedTuple):
    """What an axis must hold."""

    low: float
    high: float
    logarithmic: bool = False
    like: str | None = None  # the cell whose number format it takes


class Scale(NamedTuple):
    """None leaves it to Excel."""

    code: str
    low: float | None = None
    high: float | None = None
    step: float | None = None
    logarithmic: bool = False


def plain_code(low: float, high: float) -> str:
    size = max(abs(low), abs(high))
    if 0 < size < 1e-4 or size >= 1e12:
        return "0.0#E+00"
    # A year takes no comma.
    return "#,##0" if size >= 3000 and high - low >= 10 else "General"


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least)


def scale(span: Span, own: OwnFormat | None) -> Scale:
    low, high = span.low, span.high
    if not (1e-300 < high - low < 1e300 and high - low > 1e-12 * abs(high)):
        return Scale(plain_code(low, high))
    if span.logarithmic:
        first, last = math.floor(math.log10(low) + 1e-9), math.ceil(math.log10(high) - 1e-9)
        code = "General" if first >= -4 and last <= 6 else "0E+00"
        return Scale(code, 10.0**first, 10.0**last, logarithmic=True)
    least = (high - low) / _MOST_STEPS
    if own and own.is_moment and own.shows(low):
        step = next((step for step in _MOMENT_STEPS if step >= least), _round_step(least))
        start = math.floor(low / min(step, 1)) * min(step, 1)
        return Scale(own.code, start, start + step * math.ceil((high - start) / step), step)
    step = _round_step(least)
    low, high = step * math.floor(low / step + 1e-9), step * math.ceil(high / step - 1e-9)
    code = own.code if own and not own.is_moment and own.shows(step) else plain_code(low, high)
    return Scale(code, low, high, step)
