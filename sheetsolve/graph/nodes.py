"""A record of every operation that depends on the variables.

Each element of each result is a node, and node 0 stands for all constants. An operation keeps its
arguments and its declared partials, from which the engine derives slopes and proves structure.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import Values

# Takes the result, then every argument. None means no slope.
Partial = Callable[..., Floats | Bools | float] | None


class Form(IntEnum):
    """How a value depends on the variables. Each form includes those before it."""

    CONSTANT = 0
    LINEAR = 1
    QUADRATIC = 2
    SMOOTH = 3
    KINKED = 4
    STEPPED = 5
    UNKNOWN = 6
    # The rest are rules for an operation, whose result's form follows from its arguments'.
    PRODUCT = 7
    QUOTIENT = 8
    POWER = 9
    # These pass their first argument on, but are stepped if the second can change their choice:
    SWITCH = 10  # it decides by its value
    GUARD = 11  # by being an error, which a polynomial never becomes
    TALLY = 12  # by its type, which only a step changes. An error must reach the result anyway.


@dataclass(slots=True, eq=False)
class Operation:
    """Elementwise with broadcasting or, with `reduces`, over its one argument's last axis."""

    name: str
    form: Form
    first: int
    result: Values
    arguments: Sequence[Values]
    partials: Sequence[Partial]
    reduces: bool
    slots: Ints  # the cells whose formula this is part of

    @property
    def stop(self) -> int:
        size: int = self.result.numbers.size
        return self.first + size


@dataclass(slots=True, eq=False)
class Loop:
    """A recurrence. Its cells have nodes of their own, which its operations read and then feed."""

    first: int
    numbers: Floats
    operations: list[Operation]
    fed_by: Ints  # for each cell, in the order of calculation, the node of its formula's result
    blocks: Ints  # for each cell, which of the recurrence's blocks it is in
    stop: int


class Tape:
    def __init__(self, point: Floats) -> None:
        self.point = point
        self.variables = len(point)  # nodes 1 to this
        self.size = self.variables + 1
        self.entries: list[Operation | Loop] = []
        self.slots: Ints = np.empty(0, np.int64)
        self.exact = True  # until something is recorded whose slope is unknown

    def allocate(self, shape: tuple[int, ...], count: int) -> Ints:
        self.size += count
        return np.arange(self.size - count, self.size).reshape(shape)

    def record(
        self,
        name: str,
        form: Form,
        result: Values,
        arguments: Sequence[Values],
        partials: Sequence[Partial],
        reduces: bool = False,
    ) -> Values:
        first = self.size
        traced = Values(
            result.numbers, result.tags, self.allocate(result.shape, result.numbers.size)
        )
        self.entries.append(
            Operation(name, form, first, result, arguments, partials, reduces, self.slots)
        )
        self.exact &= form != Form.UNKNOWN
        return traced

    def operations(self) -> Iterator[Operation]:
        for entry in self.entries:
            yield from entry.operations if isinstance(entry, Loop) else (entry,)

    def numbers(self) -> Floats:
        """The value at each node."""
        parts = [np.zeros(1), self.point]
        for entry in self.entries:
            if isinstance(entry, Loop):
                parts += [entry.numbers, *(o.result.numbers.ravel() for o in entry.operations)]
            else:
                parts.append(entry.result.numbers.ravel())
        return np.concatenate(parts)

    def mark(self) -> tuple[int, int]:
        return self.size, len(self.entries)

    def rewind(self, mark: tuple[int, int]) -> None:
        self.size = mark[0]
        del self.entries[mark[1] :]
