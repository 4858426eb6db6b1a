"""Goal Seek for one cell or for many, believed only after recalculating the workbook."""

import time
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints, Sparse
from sheetsolve.cells.values import NUMBER, Values
from sheetsolve.engine import spills
from sheetsolve.engine.calculator import Calculator
from sheetsolve.engine.cone import Cone
from sheetsolve.graph.nodes import Form
from sheetsolve.graph.slopes import picking
from sheetsolve.model.sheet_functions import Trace, differences
from sheetsolve.solvers import roots
from sheetsolve.solving.independence import independent, reached

_MOST_PASSES = 50
_MOST_DIFFERENCED = 200


@dataclass(frozen=True)
class Goals:
    """For each row: the cell to set, the cell that holds its target, and the cell to change."""

    cells: Ints
    targets: Ints
    changing: Ints
    between: tuple[float, float]

    def __getitem__(self, rows: Ints) -> "Goals":
        return Goals(self.cells[rows], self.targets[rows], self.changing[rows], self.between)

    @property
    def outputs(self) -> Ints:
        return np.append(self.cells, self.targets)


@dataclass(frozen=True)
class Sought:
    reached: Bools
    reasons: dict[int, str]  # for each of the other rows
    method: str


def _misses(values: Values) -> Floats:
    """Only a number can meet a target: neither a blank nor the empty text counts as zero."""
    cells, targets = values.numbers_or_nan().reshape(2, -1)
    with np.errstate(all="ignore"):
        return cells - targets


def _jacobian(cone: Cone, x: Floats) -> Sparse:
    from scipy.sparse import csr_array

    trace = Trace(*cone.trace(x))
    if not trace.graph.exact and len(x) <= _MOST_DIFFERENCED:
        return csr_array(differences(lambda z: _misses(cone.evaluate(z)), x))
    cells, targets = (picking(nodes, trace.graph.size) for nodes in trace.nodes.reshape(2, -1))
    return trace.slopes.sparse_jacobian(cells - targets)


class _Seeking:
    def __init__(self, calculator: Calculator, goals: Goals) -> None:
        self.calculator, self.store, self.goals = calculator, calculator.store, goals
        self.before = self._held(goals.changing)
        self.found = np.zeros(len(goals.cells), bool)
        self.allowed = np.zeros(len(goals.cells))
        self.reasons: dict[int, str] = {}

    def _held(self, slots: Ints) -> Values:
        return Values(self.store.numbers[slots], self.store.tags[slots])

    def _numbers(self, slots: Ints) -> Floats:
        return np.where(self.store.tags[slots] == NUMBER, self.store.numbers[slots], 0.0)

    def _keep(self, rows: Ints, found: roots.Roots) -> None:
        good = ~np.isnan(found.x)
        self.found[rows], self.allowed[rows] = good, found.allowed
        self.calculator.set(self.goals.changing[rows[good]], Values(found.x[good]))
        low, high = self.goals.between
        where = f" between {low:.15g} and {high:.15g}" if np.isfinite(low) else ""
        for row, leap in zip(rows[~good].tolist(), found.leaps[~good].tolist()):
            self.reasons[row] = (
                f"no value was found{where} that reaches the target"
                if np.isnan(leap)
                else f"it jumps past the target at {round(leap, 12) + 0.0:.7g}"
            )

    def separately(self, rows: Ints) -> None:
        goals = self.goals[rows]
        start = self._numbers(goals.changing)
        with spills.trying(self.calculator, goals.changing, goals.outputs, start) as cone:
            targets = self._numbers(goals.targets)
            trace = Trace(*cone.trace(start))
            forms = trace.structure.forms[trace.nodes].reshape(2, -1).max(axis=0)
            stepped = (forms >= Form.STEPPED) | (forms == Form.CONSTANT)
            found = roots.find(
                lambda x: _misses(cone.evaluate(x)), start, targets, stepped, goals.between
            )
        self._keep(rows, found)

    def together(self, rows: Ints) -> bool:
        goals = self.goals[rows]
        start = self._numbers(goals.changing)
        with spills.trying(self.calculator, goals.changing, goals.outputs, start) as cone:
            found = roots.find_together(
                lambda x: _misses(cone.evaluate(x)),
                lambda x: _jacobian(cone, x),
                start,
                goals.between,
            )
        if found:
            self._keep(rows, found)
        return found is not None

    def in_turn(self, rows: Ints, seconds: float) -> None:
        """From the top down, as a macro would, and again while later rows upset earlier ones."""
        deadline = time.monotonic() + seconds
        self.reasons |= dict.fromkeys(rows.tolist(), "the time limit ran out before its turn")
        for _ in range(_MOST_PASSES):
            for row in rows:
                if time.monotonic() > deadline:
                    return
                self.separately(row[None])
            rows = np.flatnonzero(self.found)
            if not self.upset().size or self.together(rows):
                return

    def upset(self, afresh: bool = False) -> Ints:
        """The rows that had a root, and are not at it now."""
        self.calculator.calculate(afresh)
        holding = np.abs(_misses(self._held(self.goals.outputs))) <= self.allowed
        return np.flatnonzero(self.found & ~holding)

    def confirm(self) -> None:
        """Putting a row back may upset others that read it."""
        while True:
            lost = ~self.found
            self.calculator.set(self.goals.changing[lost], self.before[lost])
            if not (rows := self.upset(afresh=True)).size:
                return
            self.found[rows] = False
            reason = "its root did not hold together with the other rows' values"
            self.reasons |= dict.fromkeys(rows.tolist(), reason)


def seek(calculator: Calculator, goals: Goals, seconds: float) -> Sought:
    """Leaves each changing cell at its root, or else as it was."""
    calculator.calculate()
    seeking = _Seeking(calculator, goals)
    outputs = goals.outputs.reshape(2, -1).T
    idle = ~reached(calculator, goals.changing, outputs)
    aimless = (calculator.store.tags[goals.targets] != NUMBER) & ~np.isin(
        goals.targets, np.append(calculator.affected(goals.changing), goals.changing)
    )
    for left_out, reason in (
        (aimless, "its target is not a number"),
        (idle, "it does not depend on the changing cell"),
    ):
        seeking.reasons |= dict.fromkeys(np.flatnonzero(left_out).tolist(), reason)
    rows, method = np.flatnonzero(~idle & ~aimless), "bracketing"
    if rows.size and independent(calculator, goals.changing[rows], outputs[rows]):
        seeking.separately(rows)
    elif rows.size and seeking.together(rows):
        method = "Newton's method, as the rows depend on each other"
    elif rows.size:
        method = "bracketing one row at a time, as the rows depend on each other"
        seeking.in_turn(rows, seconds)
    seeking.confirm()
    reasons = {row: seeking.reasons[row] for row in np.flatnonzero(~seeking.found).tolist()}
    return Sought(seeking.found, reasons, method)
