"""The functions that the `formulas` package computes, each behind a guard where it needs one.

A guard gives Excel's error where the package would not, corrects its answer, or raises a Gap.
benchmarks/audit_functions.py checks every one against a second engine.
"""

import math
import re
from typing import Any

from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.values import ErrorValue, Scalar
from sheetsolve.functions.declare import GivesError, Grid
from sheetsolve.functions.library.bridge import Borrowed, bridge
from sheetsolve.functions.library.calendars import month_and_day, shift
from sheetsolve.functions.library.checks import flattened, require, require_dates
from sheetsolve.functions.library.numerals import DIGITS
from sheetsolve.functions.library.write_downs import MOST_PERIODS
from sheetsolve.functions.spelling import number_text
from sheetsolve.graph.nodes import Form

_RADIX = {"BIN": 2, "OCT": 8, "HEX": 16}
_REAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_COMPLEX = rf"[-+]?(?:{_REAL}|(?:{_REAL}[-+])?(?:{_REAL})?([ij]))"


def _treasury_bill(call: Borrowed, settlement: int, maturity: int, number: float) -> Any:
    require_dates(settlement, maturity)
    if call.name != "TBILLYIELD" and number > 1:
        raise call.doubt("a discount above 100%")
    if call.name == "TBILLEQ" and maturity - settlement == 366:
        raise call.doubt("a term of 366 days")
    return call(settlement + shift(), maturity + shift(), number)


def _odd_first_period(call: Borrowed, *arguments: Any) -> Any:
    settlement, maturity, issue, first, rate, number, redemption, frequency, basis = arguments
    require_dates(issue, settlement, first, maturity)
    require(frequency in (1, 2, 4) and 0 <= basis <= 4)
    (first_month, first_day), (last_month, last_day) = map(month_and_day, (first, maturity))
    if max(first_day, last_day) > 27:
        raise call.doubt("coupons near the end of a month")
    require(first_day == last_day and (last_month - first_month) % (12 // frequency) == 0)
    if number == 0 and call.name == "ODDFPRICE":
        raise call.doubt("a yield of 0")
    dates = (date + shift() for date in (settlement, maturity, issue, first))
    return call(*dates, rate, number, redemption, frequency, basis)


def _fixed_declining(call: Borrowed, *arguments: float) -> Any:
    cost, _, life, period, _ = arguments
    if cost == 0 or 0 < life < 1 or min(life, period) > MOST_PERIODS:
        raise call.doubt("no cost, or a life that is very short or very long")
    return call(*arguments)


def _double_declining(call: Borrowed, *arguments: float) -> Any:
    cost, salvage, life, period, factor = arguments
    require(0 < period <= life)
    if life < 1:
        raise call.doubt("a life below one period")
    return call(cost, min(salvage, cost), life, max(period, 1), factor)


def _fractional_price(call: Borrowed, price: float, denominator: float) -> float:
    require(denominator >= 0)
    require(denominator >= 1, ErrorValue.DIV0)
    return math.copysign(call(abs(price), denominator), price)


def _schedule(call: Borrowed, principal: float, rates: Grid) -> Any:
    require(not any(isinstance(rate, str | bool) for rate in flattened(rates)), ErrorValue.VALUE)
    return call(principal, rates)


def _bessel(call: Borrowed, x: float, order: float) -> Any:
    require(order >= 0)
    return call(x, order)


def _known_unit(unit: str) -> tuple[str, float]:
    """One that the package has right, and how many of those make this one."""
    if match := re.fullmatch("([kMGTPEZY])i(bit|byte)", unit):
        return match[2], 1024.0 ** ("kMGTPEZY".index(match[1]) + 1)
    if unit.endswith("pond"):
        return unit.removesuffix("pond") + "N", 0.00980665
    return "regton" if unit == "GRT" else unit, 1.0


def _convert(call: Borrowed, number: float, *units: str) -> Any:
    (source, times), (target, over) = map(_known_unit, units)
    return call(number, source, target) * times / over


def _require_digits(numeral: str, radix: int) -> None:
    """Python would accept signs, spaces, underscores and prefixes."""
    require(numeral.isascii() and set(numeral.upper()) <= set(DIGITS[:radix]))


def _change_of_base(call: Borrowed, number: str | int, places: int | None = None) -> Any:
    if isinstance(number, str):
        _require_digits(number, _RADIX[call.name[:3]])
    require(places is None or 1 <= places <= 10)
    result = call(number)
    if places is None:
        return result
    # A negative number takes all ten places, however many are asked for.
    negative = len(result) == 10 and int(result[0], 16) * 2 >= _RADIX[call.name[4:]]
    require(negative or len(result) <= places)
    return result.zfill(places)


def _decimal(call: Borrowed, numeral: str, radix: int) -> Any:
    require(2 <= radix <= 36)
    require(len(numeral) <= 255, ErrorValue.VALUE)
    numeral = numeral.lstrip(" ")
    _require_digits(numeral, radix)
    return call(numeral or "0", radix)


def _roman(call: Borrowed, number: int, style: float | str | None) -> Any:
    if isinstance(style, str):
        raise call.doubt("a text for its form")
    form = style or 0.0
    if isinstance(style, bool):
        form = 0 if style else 4
    require(0 <= number < 4000 and 0 <= form < 5, ErrorValue.VALUE)
    return call(number, int(form))


def _arabic(call: Borrowed, numeral: str) -> Any:
    match = re.fullmatch(r" *(-?)([IVXLCDM]*) *", numeral.upper()[:256])
    if not match or len(numeral) > 255:
        return ErrorValue.VALUE
    return call(match[2]) * (-1 if match[1] else 1) + 0.0


def _spelled(number: complex, suffix: str) -> str:
    """With 15 digits, where the package writes 17."""
    real, imaginary = number_text(number.real), number_text(abs(number.imag))
    if not number.imag:
        return real
    sign = "-" if number.imag < 0 else "+" if number.real else ""
    return f"{real if number.real else ''}{sign}{'' if imaginary == '1' else imaginary}{suffix}"


def _parsed(item: Scalar) -> tuple[complex, str]:
    """The number and its suffix, which a real number lacks."""
    require(not isinstance(item, bool), ErrorValue.VALUE)
    if not isinstance(item, str) or not item:
        return complex(item if isinstance(item, float) else 0), ""
    if " " in item:
        raise Gap("has a complex number with spaces in it, on which engines disagree")
    match = re.fullmatch(_COMPLEX, item, re.ASCII) if len(item) <= 255 else None
    if not match:
        raise GivesError(ErrorValue.NUM)
    return complex(item.replace("i", "j")), match[1] or ""


def _complex(call: Borrowed, *items: Scalar) -> Any:
    numbers, suffixes = zip(*map(_parsed, items))
    require(len(set(suffixes) - {""}) <= 1, ErrorValue.VALUE)
    result = call(*numbers)
    return _spelled(_parsed(result)[0], max(suffixes) or "i") if type(result) is str else result


def _complex_total(call: Borrowed, *grids: Grid) -> Any:
    items = flattened(*grids)
    if call.name == "IMPRODUCT" and None in items and len(items) > len(grids):
        raise call.doubt("empty cells in a range")
    return _complex(call, *items)


def _complex_power(call: Borrowed, item: Scalar, exponent: float) -> str:
    number, suffix = _parsed(item)
    require(number or exponent > 0)
    return _spelled(_parsed(call(number, exponent))[0], suffix or "i")


def _complex_from_parts(call: Borrowed, real: float, imaginary: float, suffix: str) -> str:
    require(suffix in ("", "i", "j"), ErrorValue.VALUE)
    return _spelled(_parsed(call(real, imaginary))[0], suffix or "i")


def _complex_angle(call: Borrowed, item: Scalar) -> Any:
    number = _parsed(item)[0]
    require(number, ErrorValue.DIV0)
    # The package fails wherever the real part is near 0.
    return call(number) if abs(number.real) > 1e-7 else math.atan2(number.imag, number.real)


def _chi_squared(call: Borrowed, actual: Grid, expected: Grid) -> Any:
    require(list(map(len, actual)) == list(map(len, expected)), ErrorValue.NA)
    pairs = zip(flattened(actual), flattened(expected))
    counts = [e for a, e in pairs if isinstance(a, float) and isinstance(e, float)]
    require(all(counts), ErrorValue.DIV0)
    require(all(count > 0 for count in counts))
    return call(actual, expected)


_ODD_FIRST = "integer integer integer integer number number number integer integer=0"
_OF_COMPLEX = (
    "IMCONJUGATE IMCOS IMCOSH IMCOT IMCSC IMCSCH IMEXP IMLN IMLOG10 IMLOG2 IMSEC IMSECH IMSIN "
    "IMSINH IMSQRT IMTAN"
)
_BILLS = "TBILLEQ TBILLPRICE TBILLYIELD"
_BETWEEN_BASES = "BIN2OCT BIN2HEX OCT2BIN OCT2HEX HEX2BIN HEX2OCT"
_UNKNOWN, _STEPPED = Form.UNKNOWN, Form.STEPPED

# The package's submodule, the names, our signature, the form and the guard.
_TABLE: list[Any] = [
    ("financial", _BILLS, "integer integer number", _UNKNOWN, _treasury_bill),
    ("financial", "ODDFPRICE ODDFYIELD", _ODD_FIRST, _UNKNOWN, _odd_first_period),
    ("financial", "DB", "number number number number integer~12", _UNKNOWN, _fixed_declining),
    ("financial", "DDB", "number number number number number~2", _UNKNOWN, _double_declining),
    ("financial", "DOLLARDE DOLLARFR", "number number", _UNKNOWN, _fractional_price),
    ("financial", "FVSCHEDULE", "number array", _UNKNOWN, _schedule),
    ("financial", "ISPMT", "number number number number", _UNKNOWN),
    ("eng", "BESSELI BESSELJ BESSELK BESSELY", "number number", _UNKNOWN, _bessel),
    ("eng", "CONVERT", "number text text", _UNKNOWN, _convert),
    ("eng", "GESTEP", "number number=0", _STEPPED),
    ("eng", "BIN2DEC OCT2DEC HEX2DEC", "text", _STEPPED, _change_of_base),
    ("eng", "DEC2BIN DEC2OCT DEC2HEX", "integer integer?", _STEPPED, _change_of_base),
    ("eng", _BETWEEN_BASES, "text integer?", _STEPPED, _change_of_base),
    ("eng", "COMPLEX", "number number text=i", _UNKNOWN, _complex_from_parts),
    ("eng", f"IMABS IMREAL IMAGINARY {_OF_COMPLEX}", "key", _UNKNOWN, _complex),
    ("eng", "IMARGUMENT", "key", _UNKNOWN, _complex_angle),
    ("eng", "IMSUB IMDIV", "key key", _UNKNOWN, _complex),
    ("eng", "IMSUM IMPRODUCT", "array+", _UNKNOWN, _complex_total),
    ("eng", "IMPOWER", "key number", _UNKNOWN, _complex_power),
    ("math", "ROMAN", "integer key=0", _STEPPED, _roman),
    ("math", "ARABIC", "text", _STEPPED, _arabic),
    ("math", "DECIMAL", "text integer", _STEPPED, _decimal),
    ("stat", "CHISQ.TEST", "array array", _UNKNOWN, _chi_squared),
    ("comp", "CHITEST", "array array", _UNKNOWN, _chi_squared),
    ("stat", "PROB", "array array number number?", _UNKNOWN),
]
BRIDGED = {name: found for row in _TABLE for name, found in bridge(*row).items()}
