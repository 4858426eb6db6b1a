"""Reading options from the words of a command line, and joining those that are repeated."""

import re
from datetime import datetime, timedelta
from typing import Any

from sheetsolve.api.options.checks import USUAL_REPORTS
from sheetsolve.api.options.option import Unfit

_ASSIGNMENT = re.compile(r"((?:'[^']*'|[^='])+)=(.*)", re.DOTALL)


def _as_typed(text: str) -> object:
    """As Excel reads what is typed into a cell, but never a formula."""
    from sheetsolve.functions.spelling import text_number

    text = text.strip()
    if not text:
        return None
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1]
    if re.fullmatch(r"[-+]?[\d.]*\d,(\d{1,2}|\d{4,})|[-+]?0,\d+", text):
        raise Unfit(f"write {text} with a decimal point, or in double quotes if it is text")
    if text.upper() in ("TRUE", "FALSE"):
        return text.upper() == "TRUE"
    value = text_number(text)
    if value is not None and value != text_number(text, True):
        if not re.search(r"^\d{4}-\d+-\d|[a-z]{3}.*\d{4}", text, re.IGNORECASE):
            raise Unfit(
                f"{text} is ambiguous. Write a date as 2021-03-01, a fraction as 0.5, or text in "
                "double quotes"
            )
        if value < 60:  # Excel counts a 29 February 1900
            value += 1
        return datetime(1899, 12, 30) + timedelta(value)
    return text if value is None else value


def number(text: str) -> float:
    """As Excel reads it, so 5% is 0.05."""
    value = _as_typed(text)
    if not isinstance(value, float):
        raise Unfit(f"{text!r} is not a number")
    return value


def number_or_cells(text: str) -> float | str:
    value = _as_typed(text)
    return value if isinstance(value, float) else text


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def setting(text: str) -> tuple[str, object]:
    match = _ASSIGNMENT.fullmatch(text)
    if not match:
        raise Unfit(f"write {text!r} as CELL=VALUE")
    return match[1].strip(), _as_typed(match[2])


def target(text: str) -> tuple[str, float]:
    cell, value = setting(text)
    if not isinstance(value, float):
        raise Unfit(f"write {text!r} as CELL=NUMBER")
    return cell, value


def start(text: str) -> tuple[str, float]:
    name, equals, value = text.partition("=")
    if not equals or "=" in value:
        raise Unfit(f"write {text!r} as NAME=NUMBER, with a --start for each")
    return name.strip(), number(value)


def varied(text: str) -> tuple[str, str]:
    cell, _, values = text.rpartition("=")
    if not cell.strip():
        raise Unfit(f"write {text!r} as CELL=FROM:TO:STEP")
    return cell.strip(), values


def column_value(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not value.strip():
        raise Unfit(f"write {text!r} as COLUMN=VALUE")
    return name, value


def input_value(text: str) -> tuple[str, object]:
    name, value = column_value(text)
    return name.strip(), _as_typed(value)


def cuts(text: str) -> tuple[str, list[float]]:
    name, points = column_value(text)
    try:
        return name, [float(point) for point in points.split(",")]
    except ValueError:
        raise Unfit(f"write {points!r} as numbers, like 4,8.5") from None


def cap(text: str) -> tuple[str, float | None]:
    if "=" not in text:
        return text, None
    name, (percentile, *more) = cuts(text.removesuffix("%"))
    if more:
        raise Unfit(f"give one percentile in {text!r}, like 97.5")
    return name, percentile


# Joining. The message of an Unfit follows the flag.


def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """In the order in which they take effect."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.pop(name, value) != value:
            raise Unfit(f"names {name} twice. Give it once.")
        found[name] = value
    return found


def columns(pairs: list[tuple[str, Any]]) -> dict[str, list[Any]]:
    return {name: [value for own, value in pairs if own == name] for name, _ in pairs}


def one_row(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    row = columns(pairs)
    if len(row) < len(pairs):
        raise Unfit("gives one new row. For several, use --predict FILE.")
    return row


def further_reports(given: list[str]) -> list[str]:
    """--report adds to the usual sheets, where the Python keyword lists every sheet."""
    names = ",".join(given).lower().split(",")
    return names if "none" in names else [*names, *USUAL_REPORTS]
