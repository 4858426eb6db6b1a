"""A solved fit's estimates at inputs that are not in the data, from the sheet's own formulas.

    curve = Curve.of(compiled, x, fitted, [ages])      # None if there is no such curve
    bands = curve.at(np.linspace(0, 30, 150)[:, None], Uncertainty.of(fit))
    bands.estimates, bands.confidence, bands.prediction

`fitted` and each column of inputs hold one slot for each row. Give only the rows that lie on one
curve: a data set at a time. An input may be a formula, or lie behind helper columns.

One row is traced, with the coefficients and its inputs as variables. What the rows share, such as
a cell with the mean of x, keeps the value that the data gave it. The trace must then give other
rows their own estimates from their own inputs, which a recurrence does not.
"""

from collections.abc import Sequence

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.values import NUMBER, PENDING, Values
from sheetsolve.engine.at_once import AtOnce
from sheetsolve.engine.blocks import Formulas
from sheetsolve.engine.cone import Cone, calculating
from sheetsolve.engine.planner import Planner
from sheetsolve.fitting.intervals import Bands, Uncertainty
from sheetsolve.model.compilation import Compiled

_DEEPEST, _MOST_CELLS = 40, 1000  # of the formulas behind one estimate
_CHECKED_ROWS = 40
_MOST_EFFORT = 0.25  # nominal seconds
# Slopes come from differences over this share of a standard error, which suits any units.
_STEP = 2.0**-12


def _named(formulas: Formulas, slot: int) -> set[int]:
    """The cells that one cell reads. An array formula reads its own place in a like range."""
    block, cell = formulas.block_at(slot), formulas.positions[slot : slot + 1]
    assert block
    area, found = block.outputs[cell[0]], set()
    for reference in (reach[cell] for reach in block.reaches):
        alike = area.size > 1 and reference.size == area.shape
        found.update((reference.slots[0][area == slot] if alike else reference.occupied()).tolist())
    return found


def _own_cells(formulas: Formulas, cells: Ints, inputs: Ints) -> tuple[Ints, Ints] | None:
    """The formulas behind the first of two rows alone, and the cells that both read.

    `inputs` has a column for each row. None if the second row reads the first's.
    """
    own: set[int] = set()
    shared: set[int] = set()
    ends = set(inputs.ravel().tolist())
    ours, theirs = ({cell} for cell in cells.tolist())
    for _ in range(_DEEPEST):
        ours, theirs = (
            {slot for slot in side - ends if formulas.owners[slot] >= 0} for side in (ours, theirs)
        )
        own |= ours
        if not ours:
            return np.array(sorted(own), np.int64), np.array(sorted(shared), np.int64)
        if len(own) + len(theirs) > _MOST_CELLS:
            break
        ours, theirs = (
            set().union(*(_named(formulas, s) for s in side)) for side in (ours, theirs)
        )
        if not theirs.isdisjoint(inputs[:, 0].tolist()):
            break
        shared |= ours & theirs
        ours, theirs = ours - shared, theirs - shared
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
        self._data, self._old = data, Values(self.store.numbers[data], self.store.tags[data])
        self._shared, self._own = (_with_their_areas(formulas, cells) for cells in (shared, own))
        self.affected, self.schedule = np.append(self._shared, self._own), None

    def recalculate(self) -> None:
        store, data, self.schedule = self.store, self._data, []
        nodes = None if store.nodes is None else store.nodes[data]
        new = Values(store.numbers[data], store.tags[data], nodes)
        with calculating():
            for cells, inputs in ((self._shared, self._old), (self._own, new)):
                store.write(data, inputs)
                store.tags[cells] = PENDING
                blocks = self.session.formulas.blocks_of(cells)
                self.schedule += Planner(self.session).settle(blocks)


class Curve:
    """It holds for as long as the compiled model does, and changes no cell."""

    def __init__(self, row: _Row, x: Floats, inputs: Floats) -> None:
        self._row, self._x = row, x
        with row.undone():
            outputs, graph = row.trace(np.append(x, inputs))
        self._singly = row.effort(graph)
        self._at_once = AtOnce.of(row.store, graph, outputs, 1000, self._singly)

    @classmethod
    def of(
        cls, compiled: Compiled, x: Floats, fitted: Ints, inputs: Sequence[Ints]
    ) -> "Curve | None":
        """The workbook must hold the solution, `x`."""
        formulas, store, count = compiled.calculator.formulas, compiled.cone.store, len(fitted)
        if count < 2 or not inputs or compiled.functions.other:
            return None
        checked = np.linspace(0, count - 1, min(count, _CHECKED_ROWS)).astype(np.int64)
        slots = np.column_stack([column[checked] for column in inputs])
        usable = (store.tags[fitted[checked]] == NUMBER) & (store.tags[slots] == NUMBER).all(axis=1)
        if usable.sum() < 2:
            return None
        cells, slots = fitted[checked][usable], slots[usable]
        # Every row may read the first or the last, so one from the middle is traced.
        pair = [len(cells) // 2, len(cells) // 2 - 1]
        found = _own_cells(formulas, cells[pair], slots[pair].T)
        if found is None or (shared := _varying(compiled, found[1])) is None:
            return None
        if any(block.strays for block in formulas.blocks_of(np.append(found[0], shared))):
            return None
        row = _Row(compiled.cone, slots[pair[0]], cells[pair[0]], found[0], shared)
        curve, wanted = cls(row, x, store.numbers[slots[pair[0]]]), store.numbers[cells]
        again = curve.at(store.numbers[slots])
        same = again and np.allclose(again.estimates, wanted, 1e-9, 1e-12 * np.abs(wanted).max())
        return curve if same else None

    def _values(self, points: Floats) -> Floats | None:
        row, count = self._row, len(points)
        numbers, left = np.full(count, np.nan), np.ones(count, bool)
        if self._at_once and self._at_once.effort(count) < _MOST_EFFORT:
            values, left = self._at_once.at(Values(points))
            numbers = np.where(values.kinds == NUMBER, values.numbers, np.nan)[:, 0]
        if left.sum() * self._singly > _MOST_EFFORT:
            return None
        with row.undone():
            for i in np.flatnonzero(left):
                value = row.evaluate(points[i])
                numbers[i] = value.numbers[0] if value.kinds[0] == NUMBER else np.nan
        return numbers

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
