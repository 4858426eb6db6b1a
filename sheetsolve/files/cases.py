"""The points of a sweep: a grid of values, or a table of scenarios."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, product
from typing import Any

from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import PathLike

MOST_POINTS = 100_000
_NAME_HEADINGS = ("name", "scenario", "case")


@dataclass(frozen=True)
class Cases:
    cells: Sequence[str]
    values: Sequence[Sequence[Any]]  # for each case, one for each cell
    names: Sequence[str] | None = None
    shape: tuple[int, ...] = ()
    notices: tuple[str, ...] = ()


def _allow(count: int) -> None:
    if not 0 < count <= MOST_POINTS:
        raise SheetsolveError(
            f"a sweep needs from 1 to {MOST_POINTS:,} points, and this has "
            f"{'more' if count else 'none'}. Check the values and the step."
        )


def steps(first: float, last: float, step: float) -> list[float]:
    """In decimal arithmetic, so that the third step of 0.1 is 0.3 and the last is not lost."""
    if not step or not all(map(math.isfinite, (first, last, step))):
        raise SheetsolveError("FROM, TO and STEP must be numbers, and STEP cannot be 0.")
    start, stop, stride = (Decimal(f"{number:.15g}") for number in (first, last, step))
    stride = stride.copy_sign(stop - start)
    count = int((stop - start) / stride) + 1
    _allow(count)
    return [float(start + i * stride) for i in range(count)]


def _listed(cell: str, values: str | Iterable[Any]) -> list[Any]:
    if not isinstance(values, str):
        return list(islice(values, MOST_POINTS + 1))
    from sheetsolve.functions.spelling import text_number

    stepped = ":" in values
    numbers = [text_number(piece.strip()) for piece in values.split(":" if stepped else ",")]
    known = [number for number in numbers if number is not None]
    if len(known) < len(numbers) or (stepped and len(known) != 3):
        raise SheetsolveError(
            f"cannot read {cell}={values}. Write {cell}=FROM:TO:STEP, or list numbers, as "
            f"{cell}=1,2.5,4."
        )
    if not stepped and any(re.fullmatch(r"0\d+", piece) for piece in values.split(",")):
        raise SheetsolveError(f"in {cell}={values}, commas part the values. Write 1000, not 1,000.")
    return steps(*known) if stepped else known


def grid(vary: Mapping[str, str | Iterable[Any]]) -> Cases:
    if len(vary) > 2:
        raise SheetsolveError("--vary takes one or two cells. For more, use --scenarios.")
    lanes = [_listed(cell, values) for cell, values in vary.items()]
    shape = tuple(map(len, lanes))
    _allow(math.prod(shape))
    return Cases(list(vary), list(product(*lanes)), shape=shape)


def _columns(
    source: PathLike, sheet: str | None, encoding: str | None
) -> tuple[dict[str, list[Any]], tuple[str, ...]]:
    from sheetsolve.files.data import read_data

    data = read_data(source, sheet, encoding=encoding)
    columns = {}
    for column in map(data.column, data.names):
        if (
            column.name.lower() not in _NAME_HEADINGS
            and len(column.texts) < (~column.missing).sum()
        ):
            data.numbers(column)  # a text among numbers is a slip
        columns[column.name] = column.values()
    return columns, data.notices


def scenarios(
    source: PathLike | Iterable[Mapping[str, Any]], sheet: str | None, encoding: str | None
) -> Cases:
    """Each heading is a cell or a defined name. None leaves that cell as the workbook has it."""
    notices: tuple[str, ...] = ()
    if isinstance(source, str | os.PathLike):
        columns, notices = _columns(source, sheet, encoding)
    else:
        records = list(islice(source, MOST_POINTS + 1))
        if not all(isinstance(record, Mapping) for record in records):
            raise SheetsolveError(
                'each scenario must map cells to values. For a DataFrame, use to_dict("records").'
            )
        headings = dict.fromkeys(heading for record in records for heading in record)
        columns = {heading: [record.get(heading) for record in records] for heading in headings}
    naming = next((heading for heading in columns if heading.lower() in _NAME_HEADINGS), None)
    given = columns.pop(naming) if naming else []
    values = list(zip(*columns.values()))
    if not values:
        raise SheetsolveError("the scenarios set no cell. Head each column with a cell, as B2.")
    _allow(len(values))
    names = [
        name if isinstance(name, str) else f"{position if name is None else name:.15g}"
        for position, name in enumerate(given or [None] * len(values), 1)
    ]
    return Cases(list(columns), values, names, notices=notices)
