"""How many digits a report shows: about four, and in one notation down a column."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

LEAST_CHANCE = 0.0001
_DIGITS = 4
_MOST_DIGITS = 9
_MOST_FOR_AN_ERROR = 12
_MOST_DECIMALS = 9  # past these, the zeros are too many to count
_LARGEST_FIXED = 1e13
_NOISE = 1e-6  # beside larger values, a solver's rounding


def _decimals(size: float, digits: int = _DIGITS) -> int:
    """Those that show so many significant digits. Negative for a large number."""
    return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0


class Figure(float):
    """A statistic. It knows its decimals, since its column may hold others of any size."""

    decimals: int
    size: float  # the ends of an interval take their estimate's, and so its notation

    @classmethod
    def of(cls, value: float, like: float | None = None, error: float | None = None) -> Self:
        """With the decimals of `like`, and enough to show two digits of its `error`."""
        found, size = cls(value), abs(like or value)
        nines = 1 - size if 0.999 < size < 1 else 0.0  # an R² must not round to 1
        finest = max((_decimals(step, 2) for step in (error, nines) if step), default=-math.inf)
        most = _decimals(size, _MOST_FOR_AN_ERROR if error else _MOST_DIGITS)
        found.decimals = int(max(_decimals(size), min(finest, most)))
        found.size = size if error else abs(value)
        if isinstance(value, int):
            found.decimals = 0
        return found


class Chance(float):
    """A p-value."""


class Notation(NamedTuple):
    decimals: list[int]  # for each number
    scientific: bool = False


def _enough(sizes: Sequence[float], most: int) -> int:
    """No more decimals than the values have."""
    exact = (d for d in range(most) if all(abs(n - round(n, d)) <= 1e-9 * n for n in sizes))
    return next(exact, most)


def notation(numbers: Sequence[float], measured: bool = False) -> Notation:
    """`measured`: all are of one quantity, so one that is near zero needs no more decimals."""
    count, sizes = len(numbers), [abs(n) for n in numbers if math.isfinite(n) and n]
    largest = max(sizes, default=0.0)
    figures = [n for n in numbers if isinstance(n, Figure) and math.isfinite(n)]
    floor = 0.0 if figures else min(_NOISE, _NOISE * largest)
    sizes = [size for size in sizes if size > floor]
    whole = max(1 - _decimals(largest, 1), 1)
    if figures:
        whole = max(1 - _decimals(max(n.size for n in figures), 1), 1)
        each = [n.decimals if isinstance(n, Figure) else 0 for n in numbers]
        wanted, room = max(each), _DIGITS + 2
        # The smallest gives up a digit, if that lets all share their decimals.
        wanted -= whole + wanted in (room, room + 1) and wanted > max(min(each), 0)
    else:
        smallest = largest if measured else min(sizes, default=0.0)
        # Values that lie close together need more digits to tell them apart.
        apart = min(_decimals(largest - min(sizes, default=0.0), 3), _decimals(largest, 7))
        wanted = _enough(sizes, max(_decimals(smallest), apart, 0 if measured else 2))
        each, room = [], _MOST_DIGITS + 1
    if wanted > _MOST_DECIMALS or largest >= _LARGEST_FIXED:
        digits = (n.decimals - _decimals(n.size, 1) for n in figures)
        return Notation([min(max([_DIGITS - 1, *digits]), _MOST_FOR_AN_ERROR)] * count, True)
    if whole + wanted <= room or measured:
        return Notation([max(wanted, 0)] * count)
    each = each or [
        _enough([abs(n)], max(_decimals(abs(n)), 2)) if floor < abs(n) < math.inf else 0
        for n in numbers
    ]
    return Notation([max(decimals, 0) for decimals in each])


def figure_texts(figures: Sequence[float]) -> list[str]:
    """A column of them."""
    if isinstance(figures[0], Chance):
        return [f"<{LEAST_CHANCE}" if p < LEAST_CHANCE else f"{p:.4f}" for p in figures]
    each, scientific = notation(figures)
    if scientific:
        return [f"{n + 0.0:.{each[0]}E}" for n in figures]
    return [f"{n + 0.0:,.{decimals}f}" for n, decimals in zip(figures, each)]
