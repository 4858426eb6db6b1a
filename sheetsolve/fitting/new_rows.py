"""A solved fit's estimates at inputs that are not in the data, from the sheet's own formulas.

    curve = Curve.of(compiled, x, fitted, [ages])      # None if there is no such curve
    bands = curve.at(np.linspace(0, 30, 150)[:, None], Uncertainty.of(fit))
    bands.estimates, bands.confidence, bands.prediction

`fitted` and each column of inputs hold one slot for each row. Give only the rows that lie on one
curve: a data set at a time. An input may be a formula, or lie behind helper columns. In a
column of texts, a new input is a text's number in the workbook's pool.

One row is traced, with the coefficients and its inputs as variables. What the rows share, such as
a cell with the mean of x, keeps the value that the data gave it. The trace must then give other
rows their own estimates from their own inputs, which a recurrence does not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import NUMBER, PENDING, TEXT, Values
from sheetsolve.engine.at_once import AtOnce
from sheetsolve.engine.blocks import Formulas
from sheetsolve.engine.cone import Cone, calculating
from sheetsolve.engine.planner import Planner
from sheetsolve.fitting.intervals import Bands, Uncertainty
from sheetsolve.fitting.observations import FitRows
from sheetsolve.graph.nodes import Graph
from sheetsolve.model.compilation import Compiled

_DEEPEST, _MOST_CELLS = 40, 1000  # of the formulas behind one estimate
_CHECKED_ROWS = 40
_MOST_EFFORT = 0.25  # nominal seconds
# Slopes come from differences over this share of a standard error, which suits any units.
_STEP = 2.0**-12


def _named(formulas: Formulas, slot: int, element: int = 0, size: int = 1) -> set[int]:
    """The cells that one cell reads. An array reads its own place in a range of its size.

    That array is the formula's result, or else one of `size` within it.
    """
    block, cell = formulas.block_at(slot), formulas.positions[slot : slot + 1]
    assert block
    if (area := block.outputs[cell[0]].ravel()).size > 1:
        element, size = int(np.argmax(area == slot)), area.size
    found = set()
    for reference in (reach[cell] for reach in block.reaches):
        alike = size > 1 and math.prod(reference.size) == size
        found.update(
            (reference.slots.ravel()[[element]] if alike else reference.occupied()).tolist()
        )
    return found


def _own_cells(
    formulas: Formulas, ours: set[int], theirs: set[int], inputs: Ints
) -> tuple[Ints, Ints] | None:
    """From what two rows read: the formulas behind the first alone, and the cells behind both.

    `inputs` has a line for each row. None if the second row reads the first's.
    """
    own: set[int] = set()
    shared: set[int] = set()
    ends = set(inputs.ravel().tolist())
    for _ in range(_DEEPEST):
        if not theirs.isdisjoint(inputs[0].tolist()):
            break
        shared |= ours & theirs
        ours, theirs = (
            {slot for slot in side - shared - ends if formulas.owners[slot] >= 0}
            for side in (ours, theirs)
        )
        own |= ours
        if not ours:
            return np.array(sorted(own), np.int64), np.array(sorted(shared), np.int64)
        if len(own) + len(theirs) > _MOST_CELLS:
            break
        ours, theirs = ({s for c in side for s in _named(formulas, c)} for side in (ours, theirs))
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


class _Row(Cone):
    """The cells of one row, between the coefficients and its inputs and its estimate."""

    def __init__(self, whole: Cone, data: Ints, cell: int, own: Ints, shared: Ints) -> None:
        self.session, self.store, formulas = whole.session, whole.store, whole.session.formulas
        self.inputs, self.outputs = np.append(whole.inputs, data), np.array([cell])
        self._data, self.old = data, Values(self.store.numbers[data], self.store.tags[data])
        self._shared, self._own = (_with_their_areas(formulas, cells) for cells in (shared, own))
        self.affected, self.schedule = np.append(self._shared, self._own), None

    def recalculate(self) -> None:
        store, data, self.schedule = self.store, self._data, []
        nodes = None if store.nodes is None else store.nodes[data]
        new = Values(store.numbers[data], store.tags[data], nodes)
        with calculating():
            for cells, inputs in ((self._shared, self.old), (self._own, new)):
                store.write(data, inputs)
                store.tags[cells] = PENDING
                blocks = self.session.formulas.blocks_of(cells)
                self.schedule += Planner(self.session).settle(blocks)

    def at(self, point: Values) -> Values:
        return self._at(point)

    def traced(self, point: Values) -> tuple[Values, Graph]:
        return self.trace_values(point, first=False, mixed=bool(point.kinds.any()))


@dataclass(frozen=True)
class _Checked:
    """The rows on which a curve is tested."""

    rows: Ints
    slots: Ints  # of their inputs, with a column for each

    @classmethod
    def of(cls, store: Store, inputs: Sequence[Ints], usable: Bools) -> "_Checked | None":
        rows = np.flatnonzero(usable)
        if len(rows) < 2 or not inputs:
            return None
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _CHECKED_ROWS)).astype(np.int64)]
        slots = np.column_stack([column[rows] for column in inputs])
        tags = store.tags[slots]
        whole = (tags == np.where((tags == TEXT).any(axis=0), TEXT, NUMBER)).all(axis=1)
        return cls(rows[whole], slots[whole]) if whole.sum() > 1 else None

    @property
    def pair(self) -> list[int]:
        """Every row may read the first or the last, so one from the middle is traced."""
        return [len(self.rows) // 2, len(self.rows) // 2 - 1]

    def row(self, compiled: Compiled, cells: Ints, elements: Ints, size: int) -> _Row | None:
        formulas, rows = compiled.calculator.formulas, self.rows[self.pair]
        ours, theirs = (_named(formulas, cells[row], elements[row], size) for row in rows)
        found = _own_cells(formulas, ours, theirs, self.slots[self.pair])
        if found is None or (shared := _varying(compiled, found[1])) is None:
            return None
        own = np.append(found[0], cells[rows[0]])
        strays = any(block.strays for block in formulas.blocks_of(np.append(own, shared)))
        if strays or compiled.functions.other:
            return None
        return _Row(compiled.cone, self.slots[self.pair[0]], own[-1], own, shared)


def _miss(graph: Graph, cell: int, element: int, size: int, value: float) -> Values | None:
    """The first node of a cell's formula that has a row's residual."""
    for operation in graph.operations():
        numbers = operation.result.numbers.ravel()
        suits = operation.rule.adds and numbers.size == size and cell in operation.slots
        if suits and math.isclose(numbers[element], value, rel_tol=1e-9):
            return Values(numbers[[element]], None, operation.nodes.ravel()[[element]])
    return None


class Curve:
    """It holds for as long as the compiled model does, and changes no cell."""

    def __init__(self, row: _Row, x: Floats) -> None:
        self._row, self._x = row, x
        self._tags = np.append(np.full(len(x), NUMBER, np.uint8), row.old.kinds)
        with row.undone():
            outputs, self._graph = row.traced(Values(np.append(x, row.old.numbers), self._tags))
        self._singly = row.effort(self._graph)
        self._at_once = AtOnce.of(row.store, self._graph, outputs, 1000, self._singly)
        self._offset, self._scale = 0.0, 1.0  # from the output to the estimate

    @classmethod
    def of(
        cls, compiled: Compiled, x: Floats, fitted: Ints, inputs: Sequence[Ints]
    ) -> "Curve | None":
        """The workbook must hold the solution, `x`."""
        store, owners = compiled.cone.store, compiled.calculator.formulas.owners
        checked = _Checked.of(store, inputs, (store.tags[fitted] == NUMBER) & (owners[fitted] >= 0))
        if checked is None or (row := checked.row(compiled, fitted, 0 * fitted, 1)) is None:
            return None
        return cls(row, x)._if_it_gives(checked, store.numbers[fitted])

    @classmethod
    def of_misses(
        cls, compiled: Compiled, x: Floats, rows: FitRows, which: Ints, inputs: Sequence[Ints]
    ) -> "Curve | None":
        """For some rows whose estimates have no cells of their own, as within SUMXMY2."""
        homes = rows.homes
        cells, elements, sizes = homes.slots[which], homes.elements[which], homes.sizes[which]
        if (checked := _Checked.of(compiled.cone.store, inputs, cells > 0)) is None:
            return None
        own = checked.rows[checked.pair[0]]
        if (row := checked.row(compiled, cells, elements, sizes[own])) is None:
            return None
        curve, sign = cls(row, x), float(rows.signs[which[own]])
        value = sign * rows.residuals[which[own]]
        if (miss := _miss(curve._graph, cells[own], elements[own], sizes[own], value)) is None:
            return None
        # The evaluator gives only whole cells, so the graph must serve for every point.
        curve._at_once = AtOnce.of(row.store, curve._graph, miss, 1, math.inf)
        curve._singly, curve._offset, curve._scale = math.inf, rows.observed[which[own]], -sign
        return curve._if_it_gives(checked, rows.fitted[which])

    def _if_it_gives(self, checked: _Checked, estimates: Floats) -> "Curve | None":
        again, wanted = self.at(self._row.store.numbers[checked.slots]), estimates[checked.rows]
        same = again and np.allclose(again.estimates, wanted, 1e-9, 1e-12 * np.abs(wanted).max())
        return self if same else None

    def _values(self, points: Floats) -> Floats | None:
        row, count = self._row, len(points)
        numbers, left = np.full(count, np.nan), np.ones(count, bool)
        given = Values(
            points, np.broadcast_to(self._tags, points.shape) if self._tags.any() else None
        )
        if self._at_once and self._at_once.effort(count) < _MOST_EFFORT:
            values, left = self._at_once.at(given)
            numbers = np.where(values.kinds == NUMBER, values.numbers, np.nan)[:, 0]
        if left.sum() > _MOST_EFFORT / self._singly:
            return None
        with row.undone():
            for i in np.flatnonzero(left).tolist():
                value = row.at(given[i])
                numbers[i] = value.numbers[0] if value.kinds[0] == NUMBER else np.nan
        estimates: Floats = self._offset + self._scale * numbers
        return estimates

    def at(self, inputs: Floats, uncertainty: Uncertainty | None = None) -> Bands | None:
        """`inputs` has a row for each estimate. None if it would take long."""

        def moved(steps: Floats) -> Floats | None:
            xs = np.repeat(self._x + steps, len(inputs), axis=0)
            found = self._values(np.hstack([xs, np.tile(inputs, (len(steps), 1))]))
            return None if found is None else found.reshape(len(steps), -1)

        if (centre := moved(np.zeros((1, len(self._x))))) is None:
            return None
        if uncertainty is None:
            return Bands(centre[0])
        if (ends := moved(_STEP * np.vstack([uncertainty.root, -uncertainty.root]))) is None:
            return Bands(centre[0])
        above, below = np.split(ends, 2)
        return Bands.around(centre[0], (above - below).T / (2 * _STEP), uncertainty)
