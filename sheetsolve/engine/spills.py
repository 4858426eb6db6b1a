"""Trying points when the variables can change the size of a spill that the outputs read.

A cell that is empty at one point may then be filled at another, so no fixed cone holds them all.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW
from sheetsolve.cells.reference import Edge
from sheetsolve.cells.values import BLANK, FIRST_ERROR, Values
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.engine.cone import Cone
from sheetsolve.functions.site import CHOICES, INFLUENCE
from sheetsolve.graph.nodes import Form, Graph, nodes_of
from sheetsolve.graph.structure import Structure


class _Room:
    """The cells that one spill could cover before it met another cell's content."""

    def __init__(self, calculator: Calculator, anchor: int, inputs: Ints) -> None:
        store, owners = calculator.store, calculator.formulas.owners
        self.sheet, self.top, self.left = map(int, store.places(anchor))
        slots = store.index.within(self.sheet, self.top, self.left, LAST_ROW, LAST_COLUMN)
        # Another spill may shrink, so it is no obstacle.
        spilled = np.array([*(block.spills for block in calculator.formulas.blocks), False])
        filled = (store.tags[slots] != BLANK) | (owners[slots] >= 0) | np.isin(slots, inputs)
        _, rows, columns = store.places(slots[filled & ~spilled[owners[slots]]])
        self._ends = np.full(LAST_COLUMN + 2, LAST_ROW + 1)
        np.minimum.at(self._ends, columns, rows)
        self._ends = np.minimum.accumulate(self._ends)

    def meets(self, sheet: int | Ints, top: Edge, left: Edge, bottom: Edge, right: Edge) -> Bools:
        row, column = np.maximum(top, self.top), np.maximum(left, self.left)
        inside = (sheet == self.sheet) & (row <= bottom) & (column <= right)
        meeting: Bools = inside & (row < self._ends[column]) & (column <= LAST_COLUMN)
        return meeting

    def readers(self, block: Block) -> Ints:
        hit: Bools = np.full(len(block), block.strays)
        for reference in block.reaches:
            hit |= self.meets(reference.sheet, *reference.edges)
        return block.outputs[hit].ravel()


def _anchors(calculator: Calculator) -> Ints:
    blocks = calculator.formulas.blocks
    return np.concatenate([np.empty(0, np.int64), *(b.slots for b in blocks if b.spills)])


def _reached(calculator: Calculator, anchors: Ints, inputs: Ints, outputs: Ints) -> Bools:
    """Which outputs lie in, or depend on, the cells that these spills could cover."""
    sheets, rows, columns = calculator.store.places(outputs)
    reached, seen, waiting = np.zeros(len(outputs), bool), set(), anchors.tolist()
    while waiting:
        seen.add(anchor := waiting.pop())
        room = _Room(calculator, anchor, inputs)
        read = np.concatenate([[anchor], *map(room.readers, calculator.formulas.blocks)])
        moved = np.append(read, calculator.affected(read))
        reached |= room.meets(sheets, rows, columns, rows, columns) | np.isin(outputs, moved)
        # A spill that reads those cells may change its size with them.
        waiting = list({*waiting, *np.intersect1d(_anchors(calculator), moved).tolist()} - seen)
    return reached


def behind_resizing(calculator: Calculator, inputs: Ints, outputs: Ints, point: Floats) -> Bools:
    """Which outputs may change because the inputs resize a spill."""
    anchors = _anchors(calculator)
    moved = np.intersect1d(anchors, calculator.affected(inputs)) if anchors.size else anchors
    if not moved.size:
        return np.zeros(len(outputs), bool)
    with calculator.trying(inputs, moved) as cone:
        values, graph = cone.trace(point)
    # A size is a choice or a whole number, so only a step changes it. One that gives an error
    # value, and so fills one cell, may grow too.
    stepped = Structure(graph).forms[nodes_of(values)] >= Form.STEPPED
    return _reached(calculator, moved[stepped | (values.kinds >= FIRST_ERROR)], inputs, outputs)


class ResizingCone(Cone):
    """The whole workbook is brought up to date at each point, with its spills at their sizes."""

    def __init__(self, calculator: Calculator, inputs: Ints, outputs: Ints, behind: Bools) -> None:
        super().__init__(calculator.session, inputs, outputs)
        self._calculator, self._behind = calculator, behind

    def evaluate(self, point: Floats) -> Values:
        self.session.check = None  # half a calculation of the whole workbook could not be undone
        self._calculator.set(self.inputs, Values(point))
        self._calculator.calculate()
        return Values(self.store.numbers[self.outputs], self.store.tags[self.outputs])

    def trace(self, point: Floats, first: bool = False) -> tuple[Values, Graph]:
        self.evaluate(point)
        with self._calculator.trying(self.inputs, self.outputs) as cone:
            values, graph = cone.trace(point)
        self.schedule, self.affected = cone.schedule, cone.affected
        # Any variable may decide the size, and so step the outputs behind it.
        graph.slots = self.outputs
        every = Values(point[None], None, np.arange(1, len(point) + 1)[None])
        any_one = graph.record(INFLUENCE, Values(np.zeros(1)), [every])
        decider = Values(np.zeros(values.shape), None, nodes_of(any_one) * self._behind)
        bare = values.bare
        return graph.record(CHOICES[Form.SWITCH], bare, [values, decider]), graph


@contextmanager
def trying(calculator: Calculator, inputs: Ints, outputs: Ints, point: Floats) -> Iterator[Cone]:
    """As `Calculator.trying`, whatever the spills do."""
    calculator.calculate()
    behind = behind_resizing(calculator, inputs, outputs, point)
    if not behind.any():
        with calculator.trying(inputs, outputs) as cone:
            yield cone
        return
    before = Values(calculator.store.numbers[inputs], calculator.store.tags[inputs])
    try:
        yield ResizingCone(calculator, inputs, outputs, behind)
    finally:
        calculator.set(inputs, before)
        calculator.calculate()
