"""The formulas behind one row's estimate, as a function of the coefficients and that row's data.

What the rows share keeps the value that the data gave it. That is a cell with the mean of x, and
also AVERAGE($A$2:$A$17) within the row's own formula, though the row is a part of that range.
"""

import math
import re
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import PENDING, Values
from sheetsolve.engine.blocks import Block, Formulas
from sheetsolve.engine.cone import Cone, calculating
from sheetsolve.engine.planner import Planner
from sheetsolve.engine.steps import Session, Step
from sheetsolve.formula.syntax import Call, Name, Node
from sheetsolve.graph.nodes import Graph
from sheetsolve.model.compilation import Compiled

_DEEPEST, _MOST_CELLS = 40, 1000  # of the formulas behind one estimate
_OF_A_COLUMN = re.compile(
    r"AVE|SUM|M(IN|AX)(A|IFS)?$|MEDIAN|STDEV|VAR|(GEO|HAR|TRIM)MEAN|PERCENTILE|QUARTILE|LARGE|SMALL"
)


def _with_statistics_apart(
    formulas: Formulas, block: Block, totals: int
) -> tuple[Node, dict[Node, Reference]]:
    """An array formula may name one range for each row's own value and for a statistic.

    This gives the second a node of its own. The outer `totals` calls add up the rows' misses.
    """
    apart: dict[Node, Reference] = {}

    def rebuilt(node: Node, depth: int) -> Node:
        if isinstance(node, Call):
            depth += bool(_OF_A_COLUMN.match(node.name))
            return replace(node, arguments=tuple(rebuilt(one, depth) for one in node.arguments))
        meant = formulas.names.definition(node, block.sheet) if isinstance(node, Name) else node
        if meant and depth > totals and isinstance(found := block.bound.get(meant), Reference):
            apart[node := copy(meant)] = found
        return node

    with calculating():
        return rebuilt(block.root, 0), apart


@dataclass(frozen=True)
class _Reading:
    """What one cell's formula reads."""

    block: Block
    position: int
    root: Node
    fixed: dict[Node, Reference]  # which another row reads too
    own: set[int]

    @classmethod
    def of(
        cls, formulas: Formulas, slot: int, others: Collection[int], element: int = 0, size: int = 1
    ) -> "_Reading":
        """`others` are cells of another row. An array reads its own place in a range of its size.

        That array is the formula's result, or else one of `size` within it.
        """
        block, cell = formulas.block_at(slot), formulas.positions[slot : slot + 1]
        assert block
        if (area := block.outputs[cell[0]].ravel()).size > 1:
            element, size = int(np.argmax(area == slot)), area.size
        root, fixed, own = block.root, dict[Node, Reference](), set[int]()
        if size > 1:
            root, fixed = _with_statistics_apart(formulas, block, int(area.size == 1))
        twins = [formulas.positions[[s]] for s in others if formulas.block_at(s) is block]
        nodes = {id(operand): node for node, operand in block.bound.items()}
        for reach in block.reaches:
            reference = reach[cell]
            if size > 1 and math.prod(reference.size) == size:
                own.add(int(reference.slots.flat[element]))
            elif id(reach) in nodes and any(reach[t].edges == reference.edges for t in twins):
                fixed[nodes[id(reach)]] = reach
            else:
                own.update(reference.occupied().tolist())
        return cls(block, int(cell[0]), root, {n: r[cell] for n, r in fixed.items()}, own)

    def step(self, session: Session, kept: Store) -> Step:
        """Its fixed references are to `kept`."""
        bound = {node: Reference(kept, r.sheet, *r.edges) for node, r in self.fixed.items()}
        block = replace(self.block, root=self.root, bound=dict(bound))
        return Step(session, block, slice(self.position, self.position + 1))


def _own_formulas(
    formulas: Formulas, ours: list[_Reading], theirs: list[_Reading], inputs: Ints
) -> tuple[list[_Reading], Ints] | None:
    """From two rows' last formulas: all of the first's in order, and the cells behind both.

    `inputs` has a line for each row. None if the second row reads the first's.
    """
    own: list[_Reading] = []
    shared: set[int] = set()
    ends = set(inputs.ravel().tolist())
    for _ in range(_DEEPEST):
        own += ours
        mine, other = ({slot for one in side for slot in one.own} for side in (ours, theirs))
        if not other.isdisjoint(inputs[0].tolist()):
            break
        shared |= mine & other
        mine, other = (
            {slot for slot in side - shared - ends if formulas.owners[slot] >= 0}
            for side in (mine, other)
        )
        if not mine:
            ranges = [reference.occupied() for one in own for reference in one.fixed.values()]
            ordered = {(one.block, one.position): one for one in reversed(own)}
            return list(ordered.values()), np.concatenate([np.array([*shared], np.int64), *ranges])
        if len(own) + len(mine) + len(other) > _MOST_CELLS:
            break
        ours = [_Reading.of(formulas, slot, other) for slot in sorted(mine)]
        theirs = [_Reading.of(formulas, slot, mine) for slot in other]
    return None


def _varying(compiled: Compiled, cells: Ints) -> Ints | None:
    """Those of some cells, and of the cells behind them, that the coefficients reach."""
    formulas = compiled.calculator.formulas
    unseen = np.zeros(len(formulas.store), bool)
    unseen[compiled.cone.affected] = True
    found = []
    for _ in range(_DEEPEST):
        found.append(cells := cells[unseen[cells]])
        if not cells.size:
            return np.concatenate(found)
        unseen[cells] = False
        owners, named = formulas.owners[cells], [cells[:0]]
        for owner in set(owners.tolist()):
            positions = formulas.positions[cells[owners == owner]]
            named += [reach[positions].covered() for reach in formulas.blocks[owner].reaches]
        cells = np.concatenate(named)
    return None


def _with_their_areas(formulas: Formulas, cells: Ints) -> Ints:
    """An array formula is calculated whole."""
    areas, owners = [cells], formulas.owners[cells]
    for owner in set(owners.tolist()):
        if (outputs := formulas.blocks[owner].outputs)[0].size > 1:
            positions = set(formulas.positions[cells[owners == owner]].tolist())
            areas.append(outputs[sorted(positions)].ravel())
    return np.concatenate(areas)


class Row(Cone):
    """The cells of one row, between the coefficients and its inputs and its estimate."""

    def __init__(
        self, whole: Cone, data: Ints, cell: int, own: list[_Reading], shared: Ints
    ) -> None:
        self.session, self.store, formulas = whole.session, whole.store, whole.session.formulas
        self.inputs, self.outputs = np.append(whole.inputs, data), np.array([cell])
        self._data, self.old = data, self._now(data)
        self._shared, self._kept = _with_their_areas(formulas, shared), copy(self.store)
        self._steps = [one.step(self.session, self._kept) for one in own]
        self._own = np.concatenate([data, *(step.outputs.ravel() for step in self._steps)])
        self._before = self._now(self._own)
        self.affected, self.schedule = np.append(self._shared, self._own), None

    @classmethod
    def of(
        cls, compiled: Compiled, cells: Sequence[int], elements: Ints, size: int, inputs: Ints
    ) -> "Row | None":
        """The first of two rows. Each has a cell, a place in its arrays, and a line of `inputs`."""
        formulas = compiled.calculator.formulas
        ours, theirs = (
            [_Reading.of(formulas, cells[i], [cells[1 - i]], elements[i], size)] for i in (0, 1)
        )
        found = _own_formulas(formulas, ours, theirs, inputs)
        if found is None or (shared := _varying(compiled, found[1])) is None:
            return None
        blocks = [one.block for one in found[0]] + formulas.blocks_of(shared)
        if any(block.strays for block in blocks) or compiled.functions.other:
            return None
        return cls(compiled.cone, inputs[0], cells[0], found[0], shared)

    def _now(self, slots: Ints) -> Values:
        store = self.store
        nodes = None if store.nodes is None else store.nodes[slots]
        return Values(store.numbers[slots], store.tags[slots], nodes)

    def recalculate(self) -> None:
        store, kept, new = self.store, self._kept, self._now(self._data)
        with calculating():
            store.write(self._own, self._before)
            store.tags[self._shared] = PENDING
            shared = Planner(self.session).settle(self.session.formulas.blocks_of(self._shared))
            kept.numbers, kept.tags = store.numbers.copy(), store.tags.copy()
            kept.nodes = copy(store.nodes)
            store.write(self._data, new)
            for step in self._steps:
                step.run()
        self.schedule = [*shared, *self._steps]

    def at(self, point: Values) -> Values:
        return self._at(point)

    def traced(self, point: Values) -> tuple[Values, Graph]:
        return self.trace_values(point, first=False, mixed=bool(point.kinds.any()))
