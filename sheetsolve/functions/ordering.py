"""How Excel tells values apart and puts them in order."""

import fnmatch
import re
import unicodedata
from collections.abc import Callable

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import BLANK, LOGICAL, NUMBER, TEXT, Values
from sheetsolve.functions.coercion import for_each_text
from sheetsolve.functions.site import texts

# Numbers come before texts, then logicals, then errors.
TYPE_ORDER = np.arange(256)
TYPE_ORDER[[NUMBER, BLANK, TEXT, LOGICAL]] = 0, 0, 1, 2
_NOT_A_NUMBER = 0x7FF8 << 48
_WILD = re.compile(r"~[*?~]|\[")


def identities(values: Values) -> Ints:
    """Integers that are equal where the values are, whatever the letter case of texts."""
    codes = (values.numbers + 0.0).view(np.int64)
    if values.tags is not None:
        others = values.tags != NUMBER
        payload, tags = values.numbers[others], values.tags[others].astype(np.int64)
        payload[tags == TEXT] = texts().caseless(payload[tags == TEXT])
        codes[others] = _NOT_A_NUMBER | tags << 40 | payload.astype(np.int64)
    return codes


def _collation(text: str) -> tuple[list[tuple[int, str]], str]:
    """Symbols come before digits and letters. Accents, hyphens and apostrophes only break ties."""
    lower = text.lower()
    plain = unicodedata.normalize("NFD", lower)
    kept = (c for c in plain if c not in "-'" and not unicodedata.combining(c))
    return [(c.isalnum() + c.isalpha(), c) for c in kept], lower


def ranks(*arrays: Values) -> list[Floats]:
    """Numbers that order the values within each type, across all the arrays."""
    spelled = [array.numbers[array.kinds == TEXT] for array in arrays]
    distinct = np.unique(np.concatenate(spelled)).astype(np.int64).tolist()
    if not distinct:
        return [array.numbers for array in arrays]
    strings = texts().strings
    ordered = sorted({strings[i].lower() for i in distinct} | {""}, key=_collation)
    rank = {text: float(i) for i, text in enumerate(ordered)}
    found = []
    for array, positions in zip(arrays, spelled):
        found.append(array.numbers.copy())
        found[-1][array.kinds == TEXT] = for_each_text(positions, lambda text: rank[text.lower()])
    return found


def difference(left: Floats, right: Floats) -> Floats:
    """Left minus right, but 0 where the two agree to 15 significant digits."""
    gap = left - right
    near = (np.abs(gap) <= 1e-14 * np.abs(left)) & (gap != 0)
    if near.any():
        pairs = zip(*(np.broadcast_to(side, gap.shape)[near].tolist() for side in (left, right)))
        gap[near] *= [f"{a:.14e}" != f"{b:.14e}" for a, b in pairs]
    return gap


def compared(left: Values, right: Values, equality: bool = False) -> Floats:
    """Negative, 0 or positive. A blank is 0, "" or FALSE, as suits the other side."""
    if left.tags is None and right.tags is None:
        return difference(left.numbers, right.numbers)
    types = TYPE_ORDER[left.kinds] - TYPE_ORDER[right.kinds]
    types = np.where((left.kinds == BLANK) | (right.kinds == BLANK), 0, types)
    if equality:
        # Codes are enough to tell texts apart, which saves sorting them.
        empty = texts().caseless(np.array([texts().add("")]))[0]
        sides = [left.numbers.copy(), right.numbers.copy()]
        for side, tags in zip(sides, (left.kinds, right.kinds)):
            side[tags == TEXT] = texts().caseless(side[tags == TEXT]) - empty
    else:
        sides = ranks(left, right)
    return np.where(types == 0, difference(*sides), types)


def has_wildcards(text: str) -> bool:
    return "*" in text or "?" in text or "~" in text


def wildcard_matcher(pattern: str) -> Callable[[str], bool]:
    """Whether a whole text matches * and ?, in any letter case. fnmatch does not backtrack."""
    expression = re.compile(
        fnmatch.translate(_WILD.sub(lambda m: f"[{m[0][-1]}]", pattern.lower()))
    )
    return lambda text: expression.match(text.lower()) is not None


def matching(pattern: str, values: Values) -> Bools:
    found: Bools = values.kinds == TEXT
    found[found] = for_each_text(values.numbers[found], wildcard_matcher(pattern)) > 0
    return found


def equal_runs(codes: Ints, wanted: Ints, starts: Ints, stops: Ints) -> tuple[Ints, Ints, Ints]:
    """Where each wanted code occurs within its window: as runs of the first array returned."""
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    first = ordered.searchsorted(wanted)
    present = ordered.searchsorted(wanted, "right") > first
    stride = len(codes) + 1
    places = ordered.searchsorted(ordered) * stride + order
    begins, ends = (places.searchsorted(first * stride + edge) for edge in (starts, stops))
    return order, begins, np.where(present, ends, begins)
