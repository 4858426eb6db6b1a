"""Checks on the arguments of kernels that see one call at a time."""

from typing import Any

from sheetsolve.cells.values import ErrorValue, Scalar
from sheetsolve.functions.declare import GivesError, Grid
from sheetsolve.functions.library.calendars import is_date


def require(condition: Any, error: ErrorValue = ErrorValue.NUM) -> None:
    if not condition:
        raise GivesError(error)


def require_dates(*serials: int) -> None:
    """Each must be a date, and later than the one before."""
    require(all(map(is_date, serials)) and list(serials) == sorted(set(serials)))


def flattened(*grids: Grid) -> list[Scalar]:
    """The items of some ranges, row by row. The first error among them is the result."""
    items = [item for grid in grids for row in grid for item in row]
    for item in items:
        if isinstance(item, ErrorValue):
            raise GivesError(item)
    return items
