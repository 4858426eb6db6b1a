"""The expression graph of the cells between some inputs and some outputs.

Each element of each result is a node, and node 0 stands for all constants. The evaluator builds
the graph at one point, and it keeps the values there.

Arithmetic and totals follow a `Rule`, which holds at every point. A comparison, a choice, a lookup
or any other function is a `RecordedCall`, with all its branches and tables. The operations that its
kernel went through at this point stay in the graph too, as they give its slopes and its form. An
operation with neither is opaque: only the evaluator can say what it gives elsewhere.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Protocol

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import FIRST_ERROR, NUMBER, Values
from sheetsolve.graph.intervals import Interval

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


def one(*_: Floats) -> float:
    return 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule:
    """What is declared of an operation. Passes ask this, and use the name only in messages."""

    # Whether it has `values`, and so holds at every point.
    everywhere: ClassVar[bool] = False
    any_type: ClassVar[bool] = False  # else it takes only numbers and errors

    name: str
    form: Form
    partials: Sequence[Partial]
    reduces: bool = False  # over its one argument's last axis. Any other works element by element.
    passes_on: bool = False  # its value is its first argument's
    pieces: int = 0  # 1 if it is the largest of some linear pieces, and -1 if the smallest
    logarithm: bool = False
    # Given its other arguments: whether it rises without limit with the first, as a root does.
    rises: Callable[..., bool] | None = None

    def values(self, *arguments: Values) -> Values:
        raise NotImplementedError

    def bounds(self, *arguments: Interval) -> Interval:
        """All that it can give while its arguments stay within theirs."""
        return Interval.anything()

    @property
    def chooses(self) -> bool:
        """Whether its second argument decided that the first is the result."""
        return self.passes_on and len(self.partials) == 2

    @property
    def scales(self) -> bool:
        """Whether it gives a multiple of one argument, where it is linear."""
        single = self.form is Form.LINEAR and len(self.partials) == 1 and not self.reduces
        return single or self.passes_on or self.form in (Form.PRODUCT, Form.QUOTIENT)

    @property
    def adds(self) -> bool:
        """Whether it adds or subtracts two arguments."""
        return self.form is Form.LINEAR and len(self.partials) == 2

    @property
    def drops_sign(self) -> bool:
        return self.pieces == 1 and not self.reduces


class RecordedCall(Protocol):
    """A worksheet function and its operands, for some cells of a block."""

    @property
    def varying(self) -> Sequence[int]:
        """The positions of the operands that vary."""

    @property
    def constants(self) -> list[Values]:
        """The other operands, apart from references."""

    def __getitem__(self, cells: Ints) -> "RecordedCall": ...

    def inputs(self) -> list[Values]:
        """The operands that vary. Raises `Split` if their sizes differ from cell to cell."""

    def values(self, inputs: Sequence[Values], shape: tuple[int, ...]) -> tuple[Values, Bools]:
        """Each array has a last axis for the points. Also says at which it has no such result."""

    def bounds(self, inputs: Sequence[Interval]) -> Interval: ...


@dataclass(slots=True, eq=False)
class Operation:
    rule: Rule
    first: int
    result: Values
    arguments: Sequence[Values]
    slots: Ints  # the cells whose formula this is part of
    holds: bool  # its rule gives its value at every point
    call: RecordedCall | None = None  # gives its value in place of the rule

    @property
    def stop(self) -> int:
        size: int = self.result.numbers.size
        return self.first + size

    @property
    def nodes(self) -> Ints:
        return np.arange(self.first, self.stop).reshape(self.result.shape)


@dataclass(slots=True, eq=False)
class Loop:
    """A recurrence. Its cells have nodes of their own, which its operations read and then feed."""

    first: int
    numbers: Floats
    operations: list[Operation]
    # For each cell, in the order of calculation:
    fed: Values  # its formula's result
    blocks: Ints  # which of the recurrence's blocks it is in
    levels: Ints  # it reads only cells of lower levels
    stop: int

    @property
    def fed_by(self) -> Ints:
        return nodes_of(self.fed)


def nodes_of(values: Values) -> Ints:
    return np.zeros(values.shape, np.int64) if values.nodes is None else values.nodes


class Graph:
    def __init__(self, point: Floats, slots: int) -> None:
        self.point = point
        self.variables = len(point)  # nodes 1 to this
        self.size = self.variables + 1
        self.entries: list[Operation | Loop] = []
        self.cells = np.zeros(slots, np.int64)  # the node of each slot in the store
        self.slots: Ints = np.empty(0, np.int64)  # the cells being evaluated
        self.exact = True  # until something is recorded whose slope is unknown
        self.complete = True  # until a cell cannot be computed
        self.loose = 0  # how many operations do not hold, and are part of no call yet
        # Where each run of nodes that may be texts, logicals or blanks starts and stops.
        self._mixed: list[int] = []

    def allocate(self, shape: tuple[int, ...], count: int) -> Ints:
        self.size += count
        return np.arange(self.size - count, self.size).reshape(shape)

    def record(self, rule: Rule, result: Values, arguments: Sequence[Values]) -> Values:
        first, nodes = self.size, self.allocate(result.shape, result.numbers.size)
        holds = rule.everywhere and (rule.any_type or not any(map(self.has_mixed_nodes, arguments)))
        self.entries.append(Operation(rule, first, result, arguments, self.slots, holds))
        self.exact &= rule.form != Form.UNKNOWN
        self.loose += not holds
        return Values(result.numbers, result.tags, nodes)

    def mix(self, first: int) -> None:
        """Note that the nodes from one to the last may be something besides numbers and errors."""
        self._mixed += [first, self.size]

    def has_mixed_nodes(self, values: Values) -> bool:
        if not self._mixed or values.nodes is None or not values.nodes.size:
            return False
        if values.nodes.size == 1:
            return bisect_left(self._mixed, values.nodes.item() + 1) % 2 == 1
        low, high = (
            bisect_left(self._mixed, n + 1) for n in (values.nodes.min(), values.nodes.max())
        )
        if low == high:
            return low % 2 == 1
        places = np.searchsorted(self._mixed[low:high], values.nodes, "right")
        return bool(((low + places) % 2).any())

    def is_plain(self, values: Values) -> bool:
        """Whether they are numbers or errors at every point."""
        tags = values.tags
        if tags is not None and ((tags != NUMBER) & (tags < FIRST_ERROR)).any():
            return False
        return not self.has_mixed_nodes(values)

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
        while self._mixed and self._mixed[-2] >= self.size:
            del self._mixed[-2:]
