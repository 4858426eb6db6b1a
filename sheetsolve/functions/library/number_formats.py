"""TEXT, FIXED and DOLLAR: Excel's number formats, with US settings."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.values import ErrorValue, Scalar
from sheetsolve.functions.coercion import spelled_number
from sheetsolve.functions.declare import each
from sheetsolve.functions.library.calendars import days_since_monday, is_date, month_and_day
from sheetsolve.functions.library.checks import require
from sheetsolve.functions.library.operators import COMPARISONS
from sheetsolve.functions.library.text import as_written, require_room

_VALUE = ErrorValue.VALUE
_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|a/p|e[-+]|y+|m+|d+|h+|s+|e+|.', re.I | re.DOTALL
)
_CONDITION = re.compile(r"\[(<>|<=|>=|[<>=]) *(-?(?:\d+\.?\d*|\.\d+))]")
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color *\d+)]")
_CURRENCY = re.compile(r"\[\$([^-]*)(?:-(.*))?]")
_CLOCK = re.compile(r"y+|m+|d+|h+|s+|e+|am/pm|a/p|\[(h+|m+|s+)]", re.I)
_PLACES = ("0", "#", "?")
_PADDING = {"0": "0", "#": "", "?": " "}
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
# Wide enough for the largest number with the most decimals that a format can ask for.
_EXACT = Context(prec=1200, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class _Section:
    """A token is a code, or a literal text after a quotation mark."""

    tokens: list[str]
    condition: tuple[str, float] | None

    @property
    def is_moment(self) -> bool:
        return any(map(_CLOCK.fullmatch, self.tokens))


def _section(spelled: list[str]) -> _Section:
    tokens, condition, foreign = [], None, False
    for token in spelled:
        code = token.lower()
        require(code not in ('"', "[", "\\", "_", "*", "n"), _VALUE)
        if token[0] in '"\\_*':
            tokens.append('"' + {'"': token[1:-1], "\\": token[1], "_": " ", "*": ""}[token[0]])
        elif match := _CONDITION.fullmatch(token):
            condition = match[1], float(match[2])
        elif match := _CURRENCY.fullmatch(token):
            tokens.append('"' + match[1])
            foreign |= (match[2] or "409").lower().lstrip("0") not in ("409", "809", "en-us")
        elif _CLOCK.fullmatch(token) or code == "general":
            tokens.append(token if code == "a/p" else code)
        elif token[0] == "[" or code in ("b", "g"):
            if not _COLOUR.fullmatch(code):
                raise Gap(f"uses {token} in a number format, which sheetsolve does not have")
        else:
            tokens.append(token)
    section = _Section(tokens, condition)
    if foreign and section.is_moment:
        raise Gap("formats a date for another language")
    return section


@lru_cache(maxsize=256)
def _sections(code: str) -> list[_Section]:
    require(len(code) <= 255, _VALUE)
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    require(len(parts) <= 4, _VALUE)
    return list(map(_section, parts))


def _shown(tokens: list[str]) -> str:
    return "".join(token.removeprefix('"') for token in tokens)


def _decimal(number: float) -> Decimal:
    """Excel rounds the 15 digits that it shows, so 2.675 goes up."""
    return Decimal(f"{abs(number):.15g}")


def _rounded(number: Decimal, decimals: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-decimals), context=_EXACT)


def _digits(number: Decimal, decimals: int) -> tuple[str, str]:
    """Those that matter, before and after the point."""
    whole, _, fraction = f"{_rounded(number, decimals):f}".partition(".")
    return whole.lstrip("0"), fraction.rstrip("0")


def _count(tokens: list[str]) -> int:
    return sum(token in _PLACES for token in tokens)


def _fill_whole(tokens: list[str], digits: str, grouped: bool = False) -> str:
    """From the right. The first place takes all the digits that are left."""
    written, place, places = [], 0, _count(tokens)
    for token in reversed(tokens):
        if token not in _PLACES:
            written.append(_shown([token]))
            continue
        for _ in range(max(len(digits) - place, 1) if place == places - 1 else 1):
            digit = digits[-1 - place] if place < len(digits) else _PADDING[token]
            if grouped and place and place % 3 == 0:
                digit += "," if digit.isdigit() else digit
            written.append(digit)
            place += 1
    return "".join(reversed(written)) + ("" if places else digits)


def _fill_decimals(tokens: list[str], digits: str) -> str:
    rest = iter(digits)
    return "".join(next(rest, _PADDING[t]) if t in _PLACES else _shown([t]) for t in tokens)


def _split(tokens: list[str], *marks: str) -> tuple[list[str], str, list[str]]:
    at = next((i for i, token in enumerate(tokens) if token.lower() in marks), len(tokens))
    return tokens[:at], "".join(tokens[at : at + 1]), tokens[at + 1 :]


def _without_commas(tokens: list[str]) -> tuple[list[str], bool, int]:
    """Between places a comma groups the thousands; after the last it divides by 1,000."""
    kept: list[str] = []
    grouped, thousands = False, 0
    for i, token in enumerate(tokens):
        if token != "," or not kept or kept[-1] not in (*_PLACES, "."):
            kept.append(token)
        elif not _count(_split(tokens[i:], ".")[0]):
            thousands += 1
        else:
            grouped |= "." not in kept
    return kept, grouped, thousands


def _plain(tokens: list[str], number: Decimal, grouped: bool) -> tuple[str, bool]:
    """The text, and whether the number came to more than 0 in it."""
    before, point, after = _split(tokens, ".")
    whole, decimals = _digits(number, _count(after))
    text = _fill_whole(before, whole, grouped) + point + _fill_decimals(after, decimals)
    return text, bool(whole or decimals)


def _scientific(before: list[str], mark: str, after: list[str], number: Decimal) -> str:
    whole, _, decimals = _split(before, ".")
    # With several places before the point, the exponent is a multiple of their number.
    step = _count(whole)

    def exponent_of(value: Decimal) -> int:
        return (value.adjusted() // step * step if step else value.adjusted() + 1) if value else 0

    exponent = exponent_of(_rounded(number, _count(decimals) - exponent_of(number)))
    sign = "-" if exponent < 0 else mark[1].strip("-")
    mantissa = _plain(before, number.scaleb(-exponent), False)[0]
    return mantissa + mark[0] + sign + _fill_whole(after, str(abs(exponent)))


def _fraction(before: list[str], after: list[str], number: Decimal, grouped: bool) -> str:
    cut = len(before)
    while cut and before[cut - 1] in _PLACES:
        cut -= 1
    length = next((i for i, t in enumerate(after) if t not in "0123456789#?"), len(after))
    whole, above, below, rest = before[:cut], before[cut:], "".join(after[:length]), after[length:]
    require(above and below, _VALUE)
    if fixed := below.isdigit() and int(below):
        numerator, denominator = int(_rounded(number * fixed, 0)), fixed
    else:
        numerator, denominator = (
            Fraction(number).limit_denominator(10 ** min(length, 7) - 1).as_integer_ratio()
        )
    units = ""
    if _count(whole):
        quotient, numerator = divmod(numerator, denominator)
        units = str(quotient) if quotient or not numerator else ""
    part = _fill_whole(above, str(numerator)) + "/"
    part += str(denominator).ljust(length if "?" in below else 0)
    if _count(whole) and not numerator:
        part = " " * len(part) if "?" in above or "?" in below else ""
    return _fill_whole(whole, units, grouped) + part + _shown(rest)


def _general(number: Decimal) -> str:
    """As a cell shows it: in at most 11 characters."""
    size = number.adjusted()
    if size < 11 and (size >= -4 or len(f"{number.normalize():f}") <= 11):
        whole, decimals = _digits(number, max(9 - max(size, 0), 0))
        return f"{whole or 0}.{decimals}".rstrip(".")
    return _scientific(list("0.#####"), "E+", ["0", "0"], number).replace(".E", "E")


def _moment(tokens: list[str], number: float) -> str:
    require(is_date(number) and not {"#", "?"} & set(tokens), _VALUE)
    decimals = tokens.count("0")
    require(decimals <= 3 and (not decimals or "." in tokens), _VALUE)
    seconds, ticks = divmod(int(number * 86_400 * 10**decimals + 0.5), 10**decimals)
    month, day = map(int, month_and_day(seconds // 86_400))
    year, hour = str(1900 + month // 12), seconds // 3600 % 24
    name = _MONTHS.split()[month % 12]
    weekday = _WEEKDAYS.split()[days_since_monday(seconds // 86_400)]
    twelve = any(token.lower() in ("am/pm", "a/p") for token in tokens)
    clock = {
        "h": (hour - 1) % 12 + 1 if twelve else hour,
        "m": seconds // 60 % 60,
        "s": seconds % 60,
    }
    codes = [i for i, token in enumerate(tokens) if _CLOCK.fullmatch(token)]
    letters = " " + "".join(tokens[i].lstrip("[")[0] for i in codes) + " "
    written, fraction = list(tokens), iter(f"{ticks:0{decimals}}")
    for order, i in enumerate(codes):
        token, letter = tokens[i], letters[order + 1]
        length = len(token)
        # An m is minutes after hours or before seconds.
        minutes = length <= 2 and (letters[order] == "h" or letters[order + 2] == "s")
        if token[0] == "[":
            text = f"{seconds // _SECONDS[letter]:0{length - 2}}"
        elif "/" in token:
            text = (token.upper() if length > 3 else token).split("/")[hour >= 12]
        elif letter in "ye":
            text = year[2:] if letter == "y" and length <= 2 else year
        elif letter in "hs" or (letter == "m" and minutes):
            text = f"{clock[letter]:0{min(length, 2)}}"
        elif length <= 2:
            text = f"{day if letter == 'd' else month % 12 + 1:0{length}}"
        else:
            word = weekday if letter == "d" else name
            text = word[:3] if length == 3 else word[0] if token == "mmmmm" else word
        written[i] = '"' + text
    return _shown([next(fraction) if token == "0" else token for token in written])


def _number(section: _Section, number: float) -> str:
    """With a minus sign if it is negative, unless it is shown as 0."""
    if section.is_moment:
        return _moment(section.tokens, number)
    tokens, grouped, thousands = _without_commas(section.tokens)
    size = _decimal(number).scaleb(2 * tokens.count("%") - 3 * thousands)
    before, mark, after = _split(tokens, "general", "@", "e+", "e-", "/")
    signed = True
    if mark in ("general", "@"):
        text = _shown(before) + _general(size) + _shown(after)
    elif mark == "/":
        text = _fraction(before, after, size, grouped)
        signed = bool(text.partition("/")[0].strip("0 "))
    elif mark:
        text = _scientific(before, mark, after, size)
    elif _count(tokens) or "." in tokens:
        text, signed = _plain(tokens, size, grouped)
    else:
        text = _shown(tokens)
    return "-" + text if number < 0 and signed and text else text


def _chosen(sections: list[_Section], number: float) -> tuple[_Section, float]:
    """The section for a number, which loses its sign to one that is only for negatives."""
    if len(sections) > 1 and "@" in sections[-1].tokens:
        sections = sections[:-1]
    defaults = [(">", 0.0), ("<", 0.0)] if len(sections) > 2 else []
    if len(sections) == 2 and sections[0].condition in (None, (">=", 0.0)):
        defaults = [(">=", 0.0), ("<", 0.0)]
    for section, default in zip(sections, [*defaults, None, None]):
        if not (condition := section.condition or default):
            return section, number
        symbol, limit = condition
        if COMPARISONS[symbol](number, limit):
            only_negative = (symbol == "<" and limit <= 0) or (symbol in ("<=", "=") and limit < 0)
            return section, abs(number) if only_negative else number
    return _Section(["general"], None), number


@each("TEXT", "key text")
def formatted(value: Scalar, code: str) -> str:
    sections = _sections(code)
    number = spelled_number(value) if isinstance(value, str) else value or 0.0
    if isinstance(number, float) and not isinstance(value, bool):
        if isinstance(value, str) and code == "@":
            return value
        return _number(*_chosen(sections, number))
    text, tokens = as_written(value), sections[-1].tokens
    if len(sections) < 4 and "@" not in tokens:
        return text
    require_room(len(text) * tokens.count("@") + len(_shown(tokens)) - tokens.count("@"))
    return _shown(['"' + text if token in ("@", "general") else token for token in tokens])


def _fixed(number: float, decimals: int, grouped: bool) -> tuple[str, bool]:
    """The digits, and whether they stand for a negative number."""
    require(decimals <= 127, _VALUE)
    size = _rounded(_decimal(number), max(decimals, -400))
    return format(size, ",f" if grouped else "f"), number < 0 and size > 0


@each("FIXED", "number integer~2 logical=FALSE")
def fixed(number: float, decimals: int, no_commas: bool) -> str:
    digits, negative = _fixed(number, decimals, not no_commas)
    return "-" + digits if negative else digits


@each("DOLLAR", "number integer~2")
def dollar(number: float, decimals: int) -> str:
    digits, negative = _fixed(number, decimals, True)
    return f"(${digits})" if negative else f"${digits}"
