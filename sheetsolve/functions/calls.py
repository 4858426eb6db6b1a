"""A call as a node of the graph, which can be run again at many points.

A kernel already works on all the cells of a block at once, so the points are given to it as
more cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NoReturn, TypeAlias

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.book import Book
from sheetsolve.cells.interruptions import Gap, Pending, Split
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import EMPTY, FIRST_ERROR, LOGICAL, NA, NUMBER, UNCOMPUTABLE, Values
from sheetsolve.functions import runner
from sheetsolve.functions.coercion import as_number
from sheetsolve.functions.declare import Function
from sheetsolve.functions.library.references import intersected
from sheetsolve.functions.signature import SCALARS, Kind
from sheetsolve.functions.site import SITE, FromCells, Operand, Range
from sheetsolve.functions.windows import clipped
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Graph

Given: TypeAlias = Range | None

# A larger range of cells that vary is left to the evaluator, which need not copy it for each point.
_LARGEST_INPUT = 200_000


@dataclass
class Elsewhere:
    """The `Site` of a graph's passes. What depends on the very cell is left to the evaluator."""

    store: Store
    sheet: int = 0
    rows: Ints = field(default_factory=lambda: np.ones(1, np.int64))
    columns: Ints = field(default_factory=lambda: np.ones(1, np.int64))
    arrays: bool = False
    area: tuple[int, int] = (1, 1)
    graph: Graph | None = None

    def __post_init__(self) -> None:
        self.book: Book = self.store.book

    def __enter__(self) -> None:
        self._token = SITE.set(self)

    def __exit__(self, *_: object) -> None:
        SITE.reset(self._token)

    def __getitem__(self, cells: Ints) -> "Elsewhere":
        # In an array formula the first axis may run over a LAMBDA's calls, and no row is needed.
        rows, columns = (lane.take(cells, mode="clip") for lane in (self.rows, self.columns))
        return Elsewhere(self.store, self.sheet, rows, columns, self.arrays)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise Gap(None)

    random = resolve = formula = spill = calls = _refuse


def interval_of(values: Values) -> Interval:
    """Of constants."""
    kinds, numbers = values.kinds, as_number(values.bare).numbers
    other = (kinds != NUMBER) & (kinds < FIRST_ERROR)
    return Interval(numbers, numbers, kinds >= FIRST_ERROR, other & (kinds != LOGICAL), other)


@dataclass(frozen=True)
class _Known:
    """A `Lazy` whose value is known."""

    known: Values

    def operand(self) -> Operand:
        return self.known

    def values(self) -> Values:
        return self.known


def _some(operand: Given, cells: Ints) -> Given:
    return operand[cells] if operand and runner.count_of(operand) > 1 else operand


@dataclass(frozen=True)
class Called:
    function: Function
    kinds: Sequence[Kind]
    operands: Sequence[Given]  # a lazy one as its values
    varying: Sequence[int]  # their positions
    cells: Ints  # the graph's node for each slot
    site: Elsewhere
    intersects: bool  # a reference that it gives stands for the cell in line with the formula's

    def __getitem__(self, cells: Ints) -> "Called":
        operands = [_some(operand, cells) for operand in self.operands]
        return replace(self, operands=operands, site=self.site[cells])

    @property
    def constants(self) -> list[Values]:
        others = (o for i, o in enumerate(self.operands) if i not in self.varying)
        return [operand for operand in others if isinstance(operand, Values)]

    def _as_values(self, operand: Given) -> Values:
        if isinstance(operand, Values):
            return operand
        assert operand
        height, width = operand.size
        if height * width > _LARGEST_INPUT:
            raise Gap(None)
        store, slots = operand.store, operand.slots
        nodes = self.cells[slots]
        if ((store.tags[slots] >= UNCOMPUTABLE) & (nodes == 0)).any():
            raise Gap(None)
        return Values(store.numbers[slots], store.tags[slots] * (nodes == 0), nodes)

    def inputs(self) -> list[Values]:
        return [self._as_values(self.operands[i]) for i in self.varying]

    def values(self, inputs: Sequence[Values], shape: tuple[int, ...]) -> tuple[Values, Bools]:
        cells, height, width, points = shape
        which = np.arange(cells).repeat(points)
        operands = [
            o if i in self.varying else _some(o, which) for i, o in enumerate(self.operands)
        ]
        for i, given in zip(self.varying, inputs):
            size = given.shape[1:3]
            rows = given.broadcast(cells, *size, points).moved(lambda a: np.moveaxis(a, 3, 1))
            rows = rows.reshape(-1, *size)
            is_cells = isinstance(self.operands[i], Reference)
            operands[i] = FromCells(rows.numbers, rows.tags) if is_cells else rows
        whole = replace(self, operands=operands, site=self.site[which])
        result, missed = whole._run(cells * points, (height, width))
        result = result.reshape(cells, points, height, width).moved(lambda a: np.moveaxis(a, 1, 3))
        return result, np.asarray(missed.reshape(cells, points).any(axis=0))

    def _run(self, count: int, size: tuple[int, int]) -> tuple[Values, Bools]:
        """With the rows for which there is no result of that size."""
        arguments = [
            _Known(operand) if kind is Kind.LAZY and isinstance(operand, Values) else operand
            for kind, operand in zip(self.kinds, self.operands)
        ]
        try:
            with self.site:
                found = runner.call(self.function, self.kinds, arguments)
                if isinstance(found, Reference) and self.intersects:
                    found = intersected(found)
                result = runner.as_values(found)
            if result.shape[1:] == size:
                return result.broadcast(count, *size), np.zeros(count, bool)
        except Split as split:
            return self._run_apart(split.parts(count), count, size)
        except (Gap, Pending):
            pass
        return Values.error(NA).broadcast(count, *size), np.ones(count, bool)

    def _run_apart(
        self, parts: list[Ints], count: int, size: tuple[int, int]
    ) -> tuple[Values, Bools]:
        numbers: Floats = np.empty((count, *size))
        tags, missed = np.empty((count, *size), np.uint8), np.empty(count, bool)
        for rows in parts:
            result, missed[rows] = self[rows]._run(len(rows), size)
            numbers[rows], tags[rows] = result.numbers, result.kinds
        return Values(numbers, tags), missed

    def bounds(self, inputs: Sequence[Interval]) -> Interval:
        function = self.function
        elementwise = [o for k, o in zip(self.kinds, self.operands) if k in (*SCALARS, Kind.LAZY)]
        sizes = [operand.shape[1:] for operand in elementwise if isinstance(operand, Values)]
        padded = any(len(set(lengths) - {1}) > 1 for lengths in zip(*sizes))
        if padded or not (function.bounds or function.picks):
            return Interval.anything()
        try:
            with self.site:
                return self._bounds(dict(zip(self.varying, inputs)))
        except (Split, Gap, Pending):
            return Interval.anything()

    def _bounds(self, varying: dict[int, Interval]) -> Interval:
        intervals: list[Interval | None] = []
        for i, (kind, operand) in enumerate(zip(self.kinds, self.operands)):
            found = varying.get(i) or (operand and interval_of(clipped(operand)[0]))
            # A table stands for any of its elements, and the blanks that were cut from its end.
            if found and kind not in (*SCALARS, Kind.LAZY):
                cut = isinstance(operand, Reference) and found.low.shape[1:] != operand.size
                found = (found | interval_of(EMPTY) if cut else found).any_one()
            intervals.append(found or None)
        if self.function.bounds:
            return self.function.bounds(*intervals)
        assert self.function.picks
        options: list[Interval] = list(filter(None, self.function.picks(*intervals)))
        return reduce(Interval.__or__, options).failing(True)
