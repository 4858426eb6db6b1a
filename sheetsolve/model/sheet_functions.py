"""The sheet as the functions that a back end sees: an objective, rows and residuals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints, Sparse
from sheetsolve.cells.values import FIRST_ERROR, TEXT, UNCOMPUTABLE, Texts, Values
from sheetsolve.engine.at_once import AtOnce
from sheetsolve.engine.cone import Cone
from sheetsolve.graph.constants import added_constant
from sheetsolve.graph.nodes import Form, Graph, nodes_of
from sheetsolve.graph.slopes import Slopes, SlopeSizes, picking
from sheetsolve.graph.squares import Core, LinearParts, Squares, sum_of_squares
from sheetsolve.graph.structure import Structure
from sheetsolve.model.constraint_rows import ConstraintRows, Sizes
from sheetsolve.solvers.problem import TOLERANCE, Point, Sample, Terms

if TYPE_CHECKING:
    from sheetsolve.graph.misses import Rows

# A shortfall above this is never put down to rounding.
_SLIGHT = 1e-3
_NO_LIMIT = 1e-12  # a smaller limit is a rounded 0
# Under a constant this many times larger, the rest of the objective is added up apart.
_SWAMPING = 1e4
# Where the formulas cannot be followed, their terms are taken to be this many times the result.
_UNSEEN = 1e4
_USES = 4  # a search tries at least so many samples
_TO_JUDGE = 6e-8  # nominal seconds for each output at each point of a sample


def as_numbers(values: Values, texts: Texts) -> Floats:
    """NaN for an error or a text. The empty text is a blank, as formulas use it for one."""
    kinds = values.kinds
    if kinds.max(initial=0) < TEXT:
        return values.numbers
    numbers = np.where(
        kinds == TEXT, np.where(values.numbers == texts.add(""), 0.0, np.nan), values.numbers
    )
    return np.where(kinds >= FIRST_ERROR, np.nan, numbers)


@dataclass(frozen=True)
class Outputs:
    """The cone's outputs are the objective, then the left sides, then the right."""

    rows: ConstraintRows
    sign: float  # 1 to minimise, -1 to maximise, 0 with nothing to improve
    general: Ints  # the rows that back ends see: neither bounds nor constants that hold
    moving: Bools  # for each of those, whether its right side depends on the variables
    whole: Bools  # for each of all the rows, whether it is general and has only whole variables

    @cached_property
    def left(self) -> Ints:
        return 1 + self.general

    @cached_property
    def right(self) -> Ints:
        return 1 + len(self.rows.left) + self.general

    def row_values(self, outputs: Floats) -> Floats:
        return outputs[self.left] - outputs[self.right] * self.moving


class Trace:
    def __init__(
        self, values: Values, graph: Graph, like: "Trace | None" = None, of_a_fit: bool = False
    ) -> None:
        """It is `like` the first trace of the same cells, if there was one.

        It is `of_a_fit` if detection or the user says that the first output is a fit's total.
        """
        self.of_a_fit = of_a_fit
        self.values, self.graph, self.nodes = values, graph, nodes_of(values)
        self.slopes, self._like = Slopes(graph), like

    @cached_property
    def strict(self) -> Structure:
        return Structure(self.graph)

    @cached_property
    def rows(self) -> "Rows":
        """Of the first output, taken as a fit's total."""
        from sheetsolve.graph.misses import Rows

        like = self._like.rows if self._like else None
        return Rows.of(self.strict, int(self.nodes[0]), like, self.of_a_fit)

    @cached_property
    def may_lose_rows(self) -> bool:
        if self._like:
            return self._like.may_lose_rows
        stepped = self.strict.forms[self.nodes[0]] >= Form.STEPPED
        return bool(stepped) and self.rows.may_have_guards(self.of_a_fit)

    @property
    def has_other_rows(self) -> bool:
        """Totals of different rows cannot be compared."""
        like = self._like
        return like is not None and like.may_lose_rows and self.rows.counted != like.rows.counted

    @property
    def structure(self) -> Structure:
        """A fit's guards are no steps in it."""
        return self.rows.structure if self.may_lose_rows else self.strict

    @cached_property
    def unsigned(self) -> Slopes:
        return SlopeSizes(self.slopes)

    def _by_row(self, of_nodes: Floats) -> Floats:
        totals: Floats = of_nodes[self.nodes[1:]].reshape(2, -1).sum(axis=0)
        return totals

    @property
    def rounded(self) -> Floats:
        """For each row, the size of all the results whose rounding reaches it."""
        return np.nan_to_num(self._by_row(self.unsigned.gathered(self.magnitudes)))

    @property
    def magnitudes(self) -> Floats:
        return np.where(np.isfinite(self.numbers), np.abs(self.numbers), 0.0)

    @property
    def terms(self) -> Floats | float:
        """For each row, the size of the variables' contributions before they cancel."""
        if not self.graph.point.any():
            return 0.0
        sizes = self._by_row(self.unsigned.along(np.abs(self.graph.point)))
        capped: Floats = np.minimum(np.nan_to_num(sizes), 10 * self.magnitudes.max())
        return capped

    @cached_property
    def numbers(self) -> Floats:
        return self.graph.numbers()


def differences(function: Callable[[Floats], Floats | None], x: Floats) -> Floats:
    """A Jacobian by central differences, or one-sided ones beside an error value."""
    here, columns = function(x), []
    assert here is not None
    for i, step in enumerate(6e-6 * np.where(x == 0, 1.0, np.abs(x))):
        ends = []
        for signed in (step, -step):
            moved = x.copy()
            moved[i] += signed
            found = function(moved)
            ends.append((x[i], here) if found is None else (moved[i], found))
        (a, above), (b, below) = ends
        columns.append((above - below) / ((a - b) or 1.0))
    return np.array(columns).T


class SheetFunctions:
    """With `other`, values come from another engine and every slope from differences."""

    def __init__(
        self, cone: Cone, layout: Outputs, first: Trace, other: Callable[[Floats], Floats] | None
    ) -> None:
        self.cone, self.layout, self.other = cone, layout, other
        self.effort = cone.effort(first.graph) * (100 if other else 1)
        self.exact = first.graph.exact and other is None
        self.uncomputed = 0
        self.constant, self._has_steps = 0.0, False
        form = first.structure.form(first.nodes)
        if layout.sign and form > Form.LINEAR and not other:
            self.constant = layout.sign * added_constant(first.structure, int(first.nodes[0]))[0]
            self._has_steps = first.structure.forms[first.nodes[0]] >= Form.STEPPED
        self._opening_terms = terms = first.terms if layout.general.size else 0.0
        if layout.general.size:
            # With its variables at 0, only a row's limit tells its unit.
            limits = np.abs(first.values.numbers[1:]).reshape(2, -1).max(axis=0)
            terms = np.minimum(np.where(terms > 0, terms, limits * (limits > _NO_LIMIT)), 1.0)
        # At the latest point; see ConstraintRows.excess.
        self.row_sizes = self._usual_sizes = Sizes(terms, np.where(layout.whole, 0.0, np.inf))
        self._at_once: AtOnce | None = None
        self._too_few = 1  # points to be worth trying at once
        self._first = self._trace = first
        self._design: tuple[Trace | None, Floats] = (None, np.empty(0))
        self._squares: dict[tuple[int, int], Squares | None] = {}
        self._latest: tuple[Floats, Point | None] | None = None
        self._differences: tuple[Floats, Floats] | None = None
        self._jacobian: tuple[Trace | None, Sparse] = (None, None)

    @property
    def check(self) -> Callable[[], None] | None:
        return self.cone.session.check

    @check.setter
    def check(self, check: Callable[[], None] | None) -> None:
        self.cone.session.check = check

    def trace(self, x: Floats) -> Trace:
        if not np.array_equal(x, self._trace.graph.point):
            self._trace = Trace(*self.cone.trace(x.copy()), self._first)
            self.exact &= self._trace.graph.exact
        return self._trace

    def outputs(self, x: Floats, slopes: bool = False) -> Floats:
        if self.other:
            return self.other(x)
        traced = (slopes and self.exact) or self._first.may_lose_rows
        values = self.trace(x).values if traced else self.cone.evaluate(x)
        self.uncomputed += values.tags is not None and UNCOMPUTABLE in values.tags
        return as_numbers(values, self.cone.store.book.texts)

    def evaluate(self, x: Floats, slopes: bool = False) -> Point | None:
        if self._latest is None or not np.array_equal(x, self._latest[0]):
            outputs, layout, point = self.outputs(x, slopes), self.layout, None
            if self._first.may_lose_rows and self.layout.sign and self.trace(x).has_other_rows:
                self.uncomputed += 1  # the sheet may be lower there, so nothing is proven
            elif not np.isnan(outputs).any():
                excess = self._excess(x, outputs) if layout.general.size else outputs[:0]
                point = Point(x, self._objective(x, outputs), layout.row_values(outputs), excess)
            self._latest = x, point
        return self._latest[1]

    def effort_for(self, count: int) -> float:
        if self._at_once is None and count > self._too_few and not self.other:
            first, store, self._too_few = self._first, self.cone.store, count
            self._at_once = AtOnce.of(store, first.graph, first.values, count, self.effort, _USES)
        singly = count * self.effort
        if count == 1 or not self._at_once:
            return singly
        return min(singly, self._at_once.effort(count) + _TO_JUDGE * count * len(self.cone.outputs))

    def sample(self, points: Floats) -> Sample:
        layout, count = self.layout, len(points)
        if self.effort_for(count) >= count * self.effort or not self._at_once:
            return Sample.unknown(count)
        values, left = self._at_once.at(Values(points))
        outputs = as_numbers(values, self.cone.store.book.texts)
        valid = ~np.isnan(outputs).any(axis=1)
        objectives = np.where(valid, layout.sign * outputs[:, 0] - self.constant, np.nan)
        # Singly, these would be added up apart from the constant, and might come out lower.
        objectives -= self._is_swamped(objectives) * 4 * np.spacing(abs(self.constant))
        lefts, rights = np.hsplit(outputs[:, 1:], 2)
        excess = layout.rows.excess(lefts, rights, self._usual_sizes)[:, layout.general]
        broken = (excess > TOLERANCE).any(axis=1)
        borderline = np.asarray(self._is_slight(lefts, rights)[:, layout.general].all(axis=1))
        left |= ~np.isfinite(points).all(axis=1)
        return Sample(objectives, np.where(broken, excess.sum(axis=1), 0.0), borderline, left)

    def _is_swamped(self, rest: Floats | float) -> Bools:
        return np.asarray((_SWAMPING * np.abs(rest) < abs(self.constant)) & (not self._has_steps))

    def _is_slight(self, left: Floats, right: Floats) -> Bools:
        """Which rows are broken so little that the size of their terms could excuse it."""
        rows = self.layout.rows
        slight: Bools = rows.shortfall(left, right) <= _SLIGHT
        return slight | (rows.excess(left, right, Sizes(self._opening_terms, np.inf)) <= TOLERANCE)

    def _objective(self, x: Floats, outputs: Floats) -> float:
        rest = float(self.layout.sign * outputs[0]) - self.constant
        if not (self.constant and self._is_swamped(rest)):
            return rest
        trace = self.trace(x)
        return self.layout.sign * added_constant(trace.structure, int(trace.nodes[0]))[1]

    def _excess(self, x: Floats, outputs: Floats) -> Floats:
        rows, general = self.layout.rows, self.layout.general
        left, right = outputs[1:].reshape(2, -1)
        self.row_sizes = usual = self._usual_sizes
        excess = rows.excess(left, right, usual)[general]
        if excess.max() <= TOLERANCE:
            return excess
        # The terms at this point cost a trace, so they are found only if they could matter.
        if self._is_slight(left, right)[general].all():
            trace = self.trace(x)
            rounded = usual.rounded + (trace.rounded if self.layout.whole.any() else 0.0)
            self.row_sizes = Sizes(np.maximum(usual.terms, trace.terms), rounded)
            excess = rows.excess(left, right, self.row_sizes)[general]
        return excess

    def _approximate(self, x: Floats) -> Floats:
        def stacked(trial: Floats) -> Floats | None:
            if self.check:
                self.check()
            point = self.evaluate(trial)
            return None if point is None else np.append(point.objective, point.rows)

        if self._differences is None or not np.array_equal(x, self._differences[0]):
            self._differences = x.copy(), differences(stacked, x)
        return self._differences[1]

    def gradient(self, x: Floats, objective: float = 1.0, rows: Floats | None = None) -> Floats:
        layout = self.layout
        rows = np.zeros(len(layout.general)) if rows is None else rows
        if not (self.exact and self.trace(x).graph.exact):
            slopes: Floats = np.append(objective, rows) @ self._approximate(x)
            return slopes
        trace = self.trace(x)
        return trace.slopes.gradient(*self._weighted(trace, objective, rows))

    def _weighted(self, trace: Trace, objective: float, rows: Floats) -> tuple[Ints, Floats]:
        layout = self.layout
        nodes = trace.nodes[np.concatenate([[0], layout.left, layout.right])]
        return nodes, np.concatenate([[objective * layout.sign], rows, -rows])

    def terms(self, x: Floats, rows: Floats) -> Terms:
        if not (self.exact and self.trace(x).graph.exact):
            weights, point = np.abs(np.append(1.0, rows)), self.evaluate(x)
            assert point
            values = weights @ np.abs(np.append(point.objective + self.constant, point.rows))
            slopes = weights @ np.abs(self._approximate(x))
            return Terms(_UNSEEN * float(values), _UNSEEN * slopes, slopes)
        trace = self.trace(x)
        nodes, weights = self._weighted(trace, 1.0, rows)
        slopes = trace.unsigned.gradient(nodes, np.abs(weights))
        effects = np.abs(trace.slopes.backward(nodes, weights))
        terms = np.nan_to_num(effects * trace.magnitudes)
        if self.constant and not self._has_steps:
            # The sums that only carry the constant are left out of a point's objective.
            terms[np.abs(terms / abs(self.constant) - 1) < 1 / _SWAMPING] = 0.0
        bends = LinearParts(trace.structure).of(nodes, weights)[1]
        curved = np.zeros(len(x))
        if bends:
            bent = np.concatenate([bend.operation.first + bend.elements for bend in bends])
            shares = np.concatenate([bend.weights for bend in bends])
            curved = trace.unsigned.gradient(bent, np.abs(shares))
        return Terms(float(terms.sum()), slopes, curved)

    def jacobian(self, x: Floats) -> Sparse:
        from scipy.sparse import csr_array

        if not (self.exact and self.trace(x).graph.exact):
            return csr_array(self._approximate(x)[1:])
        if (trace := self.trace(x)) is not self._jacobian[0]:
            left, right = (
                picking(trace.nodes[side], trace.graph.size)
                for side in (self.layout.left, self.layout.right)
            )
            self._jacobian = trace, trace.slopes.sparse_jacobian(left - right)
        return self._jacobian[1]

    def core(self, x: Floats) -> float:
        core = self.core_of(trace := self.trace(x))
        return core.sign * float(trace.numbers[core.node])

    def core_of(self, trace: Trace) -> Core:
        return Core.of(trace.structure, int(trace.nodes[0]), self.layout.sign)

    def squares(self, trace: Trace) -> Squares | None:
        """Graphs of one length are laid out alike, unless the variables choose between cells."""
        layout = trace.graph.mark()
        if layout not in self._squares or any(o.rule.chooses for o in trace.graph.operations()):
            self._squares = {layout: sum_of_squares(self.core_of(trace))}
        return self._squares[layout]

    def residuals(self, x: Floats) -> Floats | None:
        squares = self.squares(trace := self.trace(x))
        if squares is None:
            return None
        return np.sqrt(squares.weights) * trace.numbers[squares.residuals]

    def residual_jacobian(self, x: Floats) -> Floats:
        squares = self.squares(trace := self.trace(x))
        assert squares
        if not trace.graph.exact:
            return differences(lambda z: self.residuals(z) if self.evaluate(z) else None, x)
        if trace is not self._design[0]:
            slopes = trace.slopes.jacobian(squares.residuals)
            self._design = trace, np.sqrt(squares.weights)[:, None] * slopes
        return self._design[1]
