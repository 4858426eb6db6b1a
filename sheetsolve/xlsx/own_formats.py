"""The number formats that a workbook gives its cells, for a report that repeats their values."""

import math
import re
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sheetsolve.cells.address import Area
from sheetsolve.xlsx.reader import Source
from sheetsolve.xlsx.worksheet import attributes_of

# Excel spells 14 and 22 by the reader's region. This spelling is understood in all of them.
_BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    14: "yyyy-mm-dd",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: "yyyy-mm-dd h:mm",
    37: "#,##0_);(#,##0)",
    38: "#,##0_);[Red](#,##0)",
    39: "#,##0.00_);(#,##0.00)",
    40: "#,##0.00_);[Red](#,##0.00)",
    45: "mm:ss",
    46: "[h]:mm:ss",
    48: "##0.0E+0",
}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)
_MOST_HIDDEN = 0.005  # of a value, by rounding
_MOST_ADDED = 6  # decimals
_STEPS_TO_AN_END = 5  # of the last digit shown, from an estimate to the end of its interval
_DIGITS = re.compile(_LITERALS.pattern + r"|e[-+]0+|([0#?](?:[0#?,]*[0#?])?)\.?([0#?]*)", re.I)


class OwnFormat(NamedTuple):
    code: str
    is_moment: bool
    unit: float  # of the last digit shown; 0 in scientific notation

    def shows(self, value: float) -> bool:
        if self.is_moment:
            return 0 <= value < 2_958_466  # else Excel shows ####
        hidden = abs(value - round(value / self.unit, 0) * self.unit) if self.unit else 0.0
        return hidden <= _MOST_HIDDEN * abs(value)

    def for_interval(self, estimate: float, reach: float) -> "OwnFormat | None":
        """With the decimals that tell an estimate from an end so far from it, if a few will do."""
        if self.is_moment:
            parts = _LITERALS.sub("", self.code).lower()
            if re.search("[hs]", parts) or (reach >= 1 and "d" in parts):
                return self
            return self._replace(code=_BUILT_IN[14 if reach >= 1 else 22])
        size, unit = abs(estimate) or reach, self.unit
        if not unit:
            decimals = next(found[2] for found in _DIGITS.finditer(self.code) if found[1])
            unit = 10.0 ** (math.floor(math.log10(size)) - len(decimals))
        wanted = min(reach / _STEPS_TO_AN_END, 2 * _MOST_HIDDEN * size)
        if (
            more := next((i for i in range(_MOST_ADDED + 1) if unit <= wanted * 10**i), None)
        ) is None:
            return None

        def longer(found: re.Match[str]) -> str:
            return f"{found[1]}.{'0' * (len(found[2]) + more)}" if found[1] and more else found[0]

        return OwnFormat(_DIGITS.sub(longer, self.code), False, self.unit / 10**more)

    def width(self, value: float) -> int:
        """Enough characters, as Excel shows #### in too few."""
        first = re.sub(r'\[\$?|[]"\\_*]', "", self.code.split(";")[0])
        if self.is_moment:
            return len(first) + 5 * len(re.findall("mmmm|dddd", first)) + 1
        return len(re.sub("[#,]", "", first)) + len(f"{value * 100 ** ('%' in first):,.0f}") + 1


@lru_cache(64)
def _understood(code: str) -> OwnFormat | None:
    sections = _LITERALS.sub("", code).lower().replace("general", "@").split(";")
    if re.search("[ymdhs]", sections[0]):
        return OwnFormat(code, True, 0.0)
    digits = re.search(r"[0#?][0#?,]*?(?:\.([0#?]*))?(,*)(?![0#?,.])", sections[0])
    if not digits or "/" in sections[0] or not all(sections[:2]) or re.search(r"\[[<>=]", code):
        return None
    power = 3 * len(digits[2]) - len((digits[1] or "")[:30]) - 2 * ("%" in sections[0])
    return OwnFormat(code, False, 0.0 if "e" in sections[0] else 10.0 ** min(power, 30))


class OwnFormats:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._found: dict[str, OwnFormat | None] = {}

    @cached_property
    def _codes(self) -> dict[str, str]:
        """By a cell's s attribute."""
        package = self._source.package
        if not (parts := package.related(self._source.workbook_part, "styles")):
            return {}
        root, codes = package.xml(parts[0]), {str(i): code for i, code in _BUILT_IN.items()}
        for item in root.iterfind("{*}numFmts/{*}numFmt"):
            codes[item.get("numFmtId", "")] = item.get("formatCode", "")
        styles = enumerate(root.iterfind("{*}cellXfs/{*}xf"))
        return {str(i): codes.get(style.get("numFmtId", ""), "") for i, style in styles}

    def _look_up(self, cell: str) -> OwnFormat | None:
        title, _, address = cell.rpartition("!")
        title = title[1:-1].replace("''", "'") if title.startswith("'") else title
        if (sheet := self._source.book.sheet_named(title)) is None:
            return None
        try:
            row, column, *_ = Area.parse(address)
        except ValueError:  # a constraint's side may be a formula
            return None
        scan = self._source.scans[sheet]
        start, stop = scan.rows.searchsorted([row, row + 1])
        for at in start + np.flatnonzero(scan.columns[start:stop] == column):
            style = attributes_of(scan.xml[scan.opens[at] : scan.heads[at]]).get("s", "0")
            return None if style == "0" else _understood(self._codes.get(style, ""))
        return None

    def of(self, cell: str | None) -> OwnFormat | None:
        """`cell` is an address with its sheet. None for General, and any that shows no number."""
        if cell and cell not in self._found:
            self._found[cell] = self._look_up(cell)
        return self._found[cell] if cell else None
