"""A solved fit's estimates at inputs that are not in the data, from the sheet's own formulas.

    curve = Curve.of(compiled, x, fitted, [ages])      # None if there is no such curve
    bands = curve.at(np.linspace(0, 30, 150)[:, None], Uncertainty.of(fit))
    bands.estimates, bands.confidence, bands.prediction

`fitted` and each column of inputs hold one slot for each row. Give only the rows that lie on one
curve: a data set at a time. An input may be a formula, or lie behind helper columns. In a
column of texts, a new input is a text's number in the workbook's pool.

One row is traced, with the coefficients and its inputs as variables. The trace must then give other
rows their own estimates from their own inputs, which a recurrence does not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import NUMBER, TEXT, Values
from sheetsolve.engine.at_once import AtOnce
from sheetsolve.fitting.intervals import Bands, Uncertainty
from sheetsolve.fitting.observations import FitRows
from sheetsolve.fitting.one_row import Row
from sheetsolve.graph.nodes import Graph
from sheetsolve.model.compilation import Compiled

_CHECKED_ROWS = 40
_MOST_EFFORT = 0.25  # nominal seconds
# Slopes come from differences over this share of a standard error, which suits any units.
_STEP = 2.0**-12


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

    def row(self, compiled: Compiled, cells: Ints, elements: Ints, size: int) -> Row | None:
        rows = self.rows[self.pair]
        return Row.of(compiled, cells[rows].tolist(), elements[rows], size, self.slots[self.pair])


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

    def __init__(self, row: Row, x: Floats) -> None:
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
            numbers = values.numbers_or_nan()[:, 0]
        if left.sum() > _MOST_EFFORT / self._singly:
            return None
        with row.undone():
            for i in np.flatnonzero(left).tolist():
                value = row.at(given[i])
                numbers[i] = value.numbers_or_nan()[0]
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
