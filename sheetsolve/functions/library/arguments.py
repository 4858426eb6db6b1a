"""Ways of reading arguments that the numeric functions share. It declares none itself."""

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Reference, compact
from sheetsolve.cells.values import NUMBER, VALUE, Values
from sheetsolve.functions.library.totals import Source
from sheetsolve.functions.site import Range, influence, read, switched
from sheetsolve.functions.windows import clipped, largest
from sheetsolve.graph.nodes import Form


def agreed(choice: int | Ints | Floats | Bools) -> int:
    """A whole number that decides what is computed. The block is split until its cells agree."""
    number = compact(np.clip(choice, -(2**40), 2**40))
    if not isinstance(number, int):
        raise Split(number)
    return number


def flat(values: Values) -> Values:
    """Of shape (cells, 1, 1, items), row by row."""
    return values.reshape(values.shape[0], 1, 1, -1)


def first_error(values: Values) -> Values:
    """For each cell, its array's first error or else 0, to be given to `Values.after`."""
    if values.errors is None:
        return Values.single()
    return largest(flat(Values(np.zeros(values.shape), values.tags)))


def unless(result: Values, *faults: Values) -> Values:
    """An array, or one error in place of the whole of it: an error does not spill."""
    fault = Values.single().after(*faults)
    return (result[:, :1, :1] if fault.kinds.all() else result).after(fault)


def only_numbers(source: Range) -> tuple[Values, Values]:
    """An array that may hold nothing but numbers, and each cell's error if it does."""
    values = read(source)
    if values.tags is None:
        return values, Values.single()
    fault = first_error(values.failing(values.tags != NUMBER, VALUE))
    return Values(values.numbers, None, values.nodes), fault


def row_by_row(*sources: Source) -> list[Source]:
    """For `sample`, where order matters: left to itself, it reads a rectangle as is quickest."""
    return [
        clipped(s)[0] if isinstance(s, Reference) and np.any((s.height > 1) & (s.width > 1)) else s
        for s in sources
    ]


def tally(present: Bools, *samples: Values) -> Values:
    """How many items count in each cell's sample."""
    count = Values(present.sum(axis=-1, dtype=np.float64))
    return switched(count, influence(*samples), form=Form.TALLY)
