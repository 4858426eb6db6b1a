"""Numbers as text and text as numbers, as Excel does it with US settings."""

import calendar
import math
import re
from datetime import date
from decimal import Decimal
from functools import lru_cache

_NUMBER = re.compile(
    r"(?P<sign>[-+]?) *(?P<money>[$€£]?) *(?P<late_sign>[-+]?) *"
    r"(?P<digits>(?:\d+(?:,\d{3,})*(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) *(?P<percent>%?)",
    re.ASCII,
)
_FRACTION = re.compile(r"(-?)(\d{1,15}) +(\d{1,9})/(\d{1,9})", re.ASCII)
_TIME = re.compile(
    r"(?:^| +)(\d{1,4})(?=:| ?[ap]m?$)(?::(\d{1,4}))?(?::(\d{1,4}(?:\.\d*)?))? ?([ap])?m?$",
    re.ASCII,
)
_DATE_PARTS = re.compile(r"(\d{1,4}|[a-z]+)[-/ ]+(\d{1,4}|[a-z]+)(?:[-/, ]+(\d{1,4}))?", re.ASCII)
_MONTHS = "january february march april may june july august september october november december"
_DAY_ZERO = date(1899, 12, 30).toordinal()


def number_text(number: float) -> str:
    """15 significant digits, in scientific notation only past 20 characters."""
    if abs(number) < 1e15 and number == int(number):
        return str(int(number))
    rounded = Decimal(f"{number:.15g}").normalize()
    if len(plain := f"{abs(rounded):f}") <= 20:
        return "-" + plain if number < 0 else plain
    mantissa, exponent = f"{rounded:E}".split("E")
    return f"{mantissa}E{int(exponent):+03d}"


@lru_cache(maxsize=65536)
def text_number(text: str, date1904: bool = False) -> float | None:
    """The number, percentage, amount, fraction, date or time that a text spells, if any."""
    text = text.strip(" ").lower()
    if len(text) > 255:
        return None
    bracketed = text.startswith("(") and text.endswith(")")
    if match := _NUMBER.fullmatch(text[1:-1] if bracketed else text):
        signs = match["sign"] + match["late_sign"]
        if bracketed:
            signs += "-"
        number = float(match["digits"].replace(",", "")) / (100 if match["percent"] else 1)
        if len(signs) > 1 or (match["money"] and match["percent"]) or math.isinf(number):
            return None
        return -number if signs == "-" else number
    if (match := _FRACTION.fullmatch(text)) and int(match[4]):
        return (int(match[2]) + int(match[3]) / int(match[4])) * (-1 if match[1] else 1)
    return text_moment(text, date1904)


def text_moment(text: str, date1904: bool) -> float | None:
    """The serial number of a date, a time or both."""
    text = text.strip(" ").lower()
    clock = _TIME.search(text)
    if not clock:
        return _day(text, date1904)
    hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:3])
    if clock[4]:
        if hours > 12:
            return None
        hours = hours % 12 + 12 * (clock[4] == "p")
    day = _day(text[: clock.start()], date1904) if clock.start() else 0.0
    return None if day is None else day + (hours * 3600 + minutes * 60 + seconds) / 86400


def _month(word: str) -> int:
    names = enumerate(_MONTHS.split(), 1)
    return next((number for number, name in names if len(word) > 2 and name.startswith(word)), 0)


def _day(text: str, date1904: bool) -> float | None:
    match = _DATE_PARTS.fullmatch(text)
    if not match:
        return None
    first, second, third = match.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third or "1"
    else:
        month, day = (second, first) if second.isalpha() else (first, second)
        year = third or str(date.today().year)
        if not third and day.isdigit() and int(day) > 31:
            year, day = day, "1"
    y = int(year) + (0 if len(year) > 2 else 2000 if int(year) < 30 else 1900)
    m = int(month) if month.isdigit() else _month(month)
    if not (day.isdigit() and 1 <= m <= 12 and y >= (1904 if date1904 else 1900)):
        return None
    if (y, m, int(day)) == (1900, 2, 29):
        return 60.0  # a day that only Excel has
    if not 1 <= int(day) <= calendar.monthrange(y, m)[1]:
        return None
    days = date(y, m, int(day)).toordinal() - _DAY_ZERO
    return float(days - 1462 if date1904 else days - (days < 61))


def looks_typed(number: float) -> bool:
    """Whether it has no more digits than people type. A calculated number has more."""
    return float(f"{number:.11g}") == number
