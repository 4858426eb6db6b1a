"""The checks of options' values. Each gives the value in a plain form, or raises Unfit."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any, Literal, get_args

from sheetsolve.api.options.option import Unfit
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import destination
from sheetsolve.fitting.designs.curves import CURVES

Report = Literal[
    "summary",
    "regression",
    "diagnostics",
    "residuals",
    "answer",
    "sensitivity",
    "limits",
    "feasibility",
    "all",
    "none",
]
USUAL_REPORTS = ("summary", "regression", "diagnostics")
USUAL_CAP = 99.0
MOST_FILE_SECONDS = 1e6  # a pipe cannot be waited on for much longer


def _float(value: Any) -> float:
    """NaN, which is in no range, for whatever is not a number."""
    if not isinstance(value, str | bytes | bool):
        with suppress(TypeError, ValueError, OverflowError):
            return float(value)
    return math.nan


def _whole(value: Any) -> int | None:
    if not isinstance(value, bool):
        with suppress(TypeError):
            return operator.index(value)
    return None


def _listed(value: Any, advice: str) -> list[Any]:
    if not isinstance(value, str | bytes | Mapping):
        with suppress(TypeError):
            return list(value)
    raise Unfit(advice)


def _by_name(value: Any, advice: str) -> dict[str, Any]:
    if not hasattr(value, "items") or not all(isinstance(name, str) for name, _ in value.items()):
        raise Unfit(advice)
    return dict(value.items())


def switch(value: Any) -> bool:
    if getattr(value, "shape", None) == ():  # NumPy's own
        value = value.item()
    if not isinstance(value, int) or value not in (0, 1):
        raise Unfit("Give True or False.")
    return bool(value)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise Unfit("Give a text.")
    return value


def texts(value: Any) -> list[str]:
    advice = "Give a text, or a list of texts."
    items = [value] if isinstance(value, str) else _listed(value, advice)
    if not all(isinstance(item, str) for item in items):
        raise Unfit(advice)
    return items


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.names:
            raise Unfit(f"Choose from {', '.join(self.names)}.")
        return value


def function(value: Any) -> Any:
    if not callable(value):
        raise Unfit("Give a function.")
    return value


# Numbers


def count(value: Any) -> int:
    whole = _whole(value)
    if whole is None or whole < 1:
        raise Unfit("Give a whole number of at least 1.")
    return whole


def seed(value: Any) -> int:
    """Any whole number will do. One too long for RAND's 64 bits is folded into them."""
    whole = _whole(value)
    if whole is None:
        raise Unfit("Give a whole number.")
    return whole if abs(whole) < 2**63 else whole % (2**61 - 1)


def seconds(value: Any) -> float:
    if not _float(value) > 0:
        raise Unfit("Give a number of seconds, more than 0.")
    return float(value)


def file_seconds(value: Any) -> float:
    if seconds(value) > MOST_FILE_SECONDS:
        raise Unfit(f"Give at most {MOST_FILE_SECONDS:,.0f} seconds.")
    return float(value)


def share(value: Any) -> float:
    """People give 0.95 or 95."""
    number = _float(value)
    if not 0 < number < 100 or number == 1:
        raise Unfit("Give a share between 0 and 1.")
    return number / 100 if number > 1 else number


def penalty(value: Any) -> float:
    if not 0 <= _float(value) < math.inf:
        raise Unfit("Give a penalty of 0 or more.")
    return float(value)


def interval(value: Any) -> tuple[float, float]:
    advice = "Give two finite numbers, the lower one first."
    ends = [_float(end) for end in _listed(value, advice)]
    if len(ends) != 2 or not -1e300 < ends[0] < ends[1] < 1e300:
        raise Unfit(advice)
    return ends[0], ends[1]


# Cells and columns


def number_or_cells(value: Any) -> float | str:
    if isinstance(value, str):
        return value
    if not math.isfinite(_float(value)):
        raise SheetsolveError(f"--to cannot be {value!r:.40}. Give a number, a cell or a range.")
    return float(value)


def target(value: Any) -> tuple[str, float]:
    match value:
        case (str(cell), number) if math.isfinite(_float(number)):
            return cell, float(number)
    raise Unfit('Give a cell and a number, as ("B5", 100).')


def _refuse_foreign(item: Any) -> None:
    if item is None or isinstance(item, str | bool | date | Enum) or math.isfinite(_float(item)):
        return
    advice = f"A cell cannot hold {item!r:.40}. Give a number, a text, a date, True, False or None."
    for inner in _listed(item, advice):
        _refuse_foreign(inner)


def settings(value: Any) -> dict[str, Any]:
    changes = _by_name(value, 'Give each cell its value, as {"B1": 3}.')
    for item in changes.values():
        _refuse_foreign(item)
    return changes


def new_rows(value: Any) -> dict[str, list[Any]]:
    """A single value serves every row."""
    advice = 'Give each column a value, or as many as the others, as {"Price": [12, 14]}.'
    found = {}
    for name, given in _by_name(value, advice).items():
        single = isinstance(given, str) or not isinstance(given, Iterable)
        found[name] = items = [given] if single else _listed(given, advice)
        if not all(isinstance(one, str | date) or math.isfinite(_float(one)) for one in items):
            raise Unfit(advice)
    count = max(map(len, found.values()), default=1)
    if not all(items and len(items) in (1, count) for items in found.values()):
        raise Unfit(advice)
    return {name: items * (count // len(items)) for name, items in found.items()}


def varied(value: Any) -> dict[str, Any]:
    advice = 'Give each cell its values, as {"B1": [1, 2]} or {"B1": "1:9:2"}.'
    cells = _by_name(value, advice)
    if not all(isinstance(values, Iterable) for values in cells.values()):
        raise Unfit(advice)
    return cells


def cuts(value: Any) -> dict[str, list[float]]:
    advice = 'Give each column its cut points, as {"Age": [4, 8]}.'
    found = {}
    for name, points in _by_name(value, advice).items():
        found[name] = [_float(point) for point in _listed(points, advice)]
        if not all(map(math.isfinite, found[name])):
            raise Unfit(advice)
    return found


def caps(value: Any) -> dict[str, float]:
    advice = "Give a percentile for each column, as 99."
    given = _by_name(value, advice) if hasattr(value, "items") else dict.fromkeys(texts(value))
    found = {name: USUAL_CAP if cap is None else _float(cap) for name, cap in given.items()}
    if not all(1 < percentile < 100 for percentile in found.values()):
        raise Unfit(advice)
    return found


def starts(value: Any) -> dict[str, float]:
    advice = 'Give each coefficient a number, as {"Km": 50}.'
    found = {name: _float(start) for name, start in _by_name(value, advice).items()}
    if not all(map(math.isfinite, found.values())):
        raise Unfit(advice)
    return found


# Names from a list


def curves(value: Any) -> list[str]:
    """With commas, in any case, and with "all"."""
    names = [name.strip() for joined in texts(value) for name in joined.lower().split(",")]
    names = ["-".join(name.replace("_", " ").split()) for name in names if name]
    for name in names:
        if name not in (*CURVES, "all"):
            raise SheetsolveError(
                f"there is no curve {name!r}. Choose from {', '.join(CURVES)} or all, or give "
                "your own with --equation."
            )
    return list(CURVES if "all" in names else dict.fromkeys(names))


def reports(value: Any) -> list[str]:
    """Spelled as on the command line: with commas, in any case, and with "all" and "none"."""
    names, known = ",".join(texts(value)).lower().replace(",", " ").split(), get_args(Report)
    for name in names:
        if name not in known:
            raise SheetsolveError(f"there is no report {name!r}. Choose from {', '.join(known)}.")
    sheets = [name for name in known if name not in ("all", "none")]
    return [name for name in sheets if name in names or "all" in names]


def rules(value: Any) -> list[str]:
    from difflib import get_close_matches

    from sheetsolve.results.verify import RULES

    names = [name.strip() for joined in texts(value) for name in joined.split(",")]
    for name in names:
        if name not in RULES:
            (nearest,) = get_close_matches(name, RULES, 1, 0)
            raise SheetsolveError(
                f"there is no rule {name!r}. The nearest is {nearest}; verify --help lists them."
            )
    return names


# Files


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def path(value: Any) -> Any:
    if not _is_path(value):
        raise Unfit("Give a path.")
    return value


def path_ending(*endings: str) -> Callable[[Any], Path]:
    """The ending is required, so that a slip cannot put a report over a workbook."""

    def check(value: Any) -> Path:
        if Path(path(value)).suffix.lower() not in endings:
            raise Unfit(f"Give a name ending in {endings[0]}.")
        return Path(value)

    return check


def table(value: Any) -> Path | None:
    from sheetsolve.files.tables import table_path

    return table_path(path(value), [])


def output(value: Any) -> Any:
    """A path is judged later, beside the input. A file object can be judged now."""
    return value if _is_path(value) else destination(None, "", value, None, False)


def workbook(value: Any) -> Any:
    if not (_is_path(value) or isinstance(value, bytes | bytearray) or hasattr(value, "read")):
        raise Unfit("Give a path, bytes or a binary file object.")
    return value


def data(value: Any) -> Any:
    if not (_is_path(value) or hasattr(value, "items")):
        raise Unfit("Give a path, a DataFrame or a mapping of names to columns.")
    return value


def scenarios(value: Any) -> Any:
    if not (_is_path(value) or isinstance(value, Iterable)):
        raise Unfit("Give a path, or a list of mappings from cells to values.")
    return value


def address(value: Any) -> str:
    # With a blank one, Dask would start a cluster of its own, or look one up.
    if not isinstance(value, str) or not value.strip():
        raise Unfit("It needs an address, as tcp://HOST:8786.")
    return value
