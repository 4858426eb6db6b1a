"""A model compiled to a problem for the solvers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from textwrap import shorten

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import NUMBER, TEXT, UNCOMPUTABLE, Values
from sheetsolve.engine import spills
from sheetsolve.engine.calculator import Calculator
from sheetsolve.engine.cone import Cone
from sheetsolve.errors import SheetsolveError
from sheetsolve.functions.site import RANDOM
from sheetsolve.functions.spelling import looks_typed, text_number
from sheetsolve.graph import programme
from sheetsolve.graph.nodes import Form
from sheetsolve.graph.structure import Structure
from sheetsolve.model.constraint_rows import ConstraintRows, Domain
from sheetsolve.model.model import Constraint, Goal, Model, Relation, Side
from sheetsolve.model.sheet_functions import Outputs, SheetFunctions, Trace, as_numbers
from sheetsolve.model.sound_start import sound_start
from sheetsolve.solvers.problem import TOLERANCE, Clues, Problem, Programme, Residuals, Shape

# A dense Jacobian of residuals may have this many entries.
_LARGEST_DESIGN = 100_000_000
_MOST_FITTED = 1000
_MOST_SEARCHED = 30  # coefficients, for which a start is sought

# Given the variables' slots and the outputs', another engine's function from one to the other.
Engine = Callable[[Ints, Ints], Callable[[Floats], Floats]]

_BENDS = {
    Form.PRODUCT: "multiplies two values that both depend on the variables",
    Form.QUOTIENT: "divides by a value that depends on the variables",
    Form.POWER: "takes a power that involves the variables",
    Form.UNKNOWN: "is calculated in a way whose slope is not known",
}


def with_target(calculator: Calculator, model: Model) -> Model:
    """Value Of is no objective and one more equality."""
    if model.goal is not Goal.TARGET or model.objective is None:
        return model
    target = Side(
        calculator.aside(Values(np.array(model.target)), model.sheet), f"{model.target:.15g}", True
    )
    wanted = Constraint(model.objective, Relation.EQUAL, target)
    return replace(model, constraints=(*model.constraints, wanted))


def random_cell(calculator: Calculator, outputs: Ints) -> str | None:
    """A cell that draws random numbers, on which some of these may depend."""
    for block in calculator.formulas.blocks:
        if not RANDOM.isdisjoint(block.calls):
            drawn = block.outputs.ravel()
            if np.isin(outputs, np.append(drawn, calculator.affected(drawn))).any():
                aside = calculator.store.is_aside(drawn[0])
                return "a constraint" if aside else str(calculator.store.address(drawn[0]))
    return None


def _domain(model: Model, rows: ConstraintRows, trace: Trace, calculator: Calculator) -> Domain:
    count = len(rows.left)
    limits = as_numbers(trace.values, calculator.book.texts)[1 + count :]
    steady = trace.structure.forms[trace.nodes[1 + count :]] == Form.CONSTANT
    return Domain.of(model, rows, limits, steady)


def _is_a_solved_loss(model: Model, start: Floats, outputs: Values) -> bool:
    """As a detected fit is once it has been solved and saved: calculated, and worse than 0."""
    loss = outputs.numbers[0] * (-1 if model.goal is Goal.MAXIMIZE else 1)
    return bool(loss > 0) and not any(looks_typed(x) for x in start.tolist())


@contextmanager
def compiled(
    calculator: Calculator,
    model: Model,
    engine: Engine | None = None,
    to_solve: bool = False,
    seconds: float = np.inf,
    is_likelihood: bool = False,
) -> Iterator["Compiled"]:
    """While it is in use the workbook holds trial values. Afterwards it is as it was.

    A model that is `to_solve` starts elsewhere if its own start gives an error value. The search
    for that start takes at most so many `seconds`.
    """
    model = with_target(calculator, model)
    rows, variables = ConstraintRows.of(model), model.variables.slots
    outputs = np.concatenate(
        [model.objective.slots if model.objective else [0], rows.left, rows.right]
    )
    store = calculator.store
    start = np.where(store.tags[variables] == NUMBER, store.numbers[variables], 0.0)
    for i in np.flatnonzero(store.tags[variables] == TEXT):
        start[i] = text_number(str(store.value(variables[i]))) or 0.0
    other = engine and engine(variables, outputs)
    draw = random_cell(calculator, outputs)
    with spills.trying(calculator, variables, outputs, start) as cone:
        values, graph = cone.trace(start, first=True)
        of_a_fit = (
            is_likelihood or model.source == "detected" or _is_a_solved_loss(model, start, values)
        )
        first = given = Trace(values, graph, of_a_fit=of_a_fit)
        if to_solve:
            first = sound_start(
                cone, given, lambda: _domain(model, rows, given, calculator), seconds
            )
        yield Compiled(calculator, model, rows, cone, given, first, other, draw)


class Compiled:
    def __init__(
        self,
        calculator: Calculator,
        model: Model,
        rows: ConstraintRows,
        cone: Cone,
        given: Trace,
        first: Trace,
        other: Callable[[Floats], Floats] | None,
        draw: str | None,
    ) -> None:
        """`given` is at the sheet's own values, and `first` where the search is to begin."""
        self.calculator, self.model, self.rows, self.cone = calculator, model, rows, cone
        self.draw, self.start, self.first = draw, given.graph.point, first
        self.begins_elsewhere = first is not given
        self.opening = outputs = as_numbers(first.values, calculator.book.texts)
        valueless = cone.outputs[np.isnan(outputs)]
        if valueless.size:
            cone.evaluate(self.start)
            raise self._no_value(int(valueless[0]))
        self.forms = forms = first.structure.forms[first.nodes]
        # A guard is no step, but nothing is proven of the points at which it drops a row.
        self.guarded = first.may_lose_rows and bool(first.rows.guards.any())
        forms[0] = max(forms[0], Form.SMOOTH * self.guarded)
        self.idle_objective = bool(model.objective and forms[0] == Form.CONSTANT)
        # People save a constant objective to have Solver only meet the constraints.
        if self.idle_objective and not (
            model.source == "saved" and model.constraints and model.goal is not Goal.TARGET
        ):
            cell = self.name(int(cone.outputs[0]))
            raise SheetsolveError(
                f"the objective {cell} does not depend on the variables "
                f"({shorten(str(model.variables), 80, placeholder=' …')}). Check both.",
                cell,
            )
        left, right = outputs[1:].reshape(2, -1)
        left_forms, right_forms = forms[1:].reshape(2, -1)
        self.domain = _domain(model, rows, first, calculator)
        self.row_forms = np.maximum(left_forms, right_forms)
        idle = (self.row_forms == Form.CONSTANT) & (rows.excess(left, right) <= TOLERANCE)
        general = np.flatnonzero(~self.domain.bounds & ~idle)
        signs = {Goal.MINIMIZE: 1.0, Goal.MAXIMIZE: -1.0, Goal.TARGET: 0.0}
        sign = signs[model.goal] if model.objective and not self.idle_objective else 0.0
        moving = right_forms[general] != Form.CONSTANT
        self.layout = Outputs(rows, sign, general, moving, self._whole_rows())
        limits = right[general] * ~self.layout.moving
        self.limits = (
            np.where(rows.has_floor[general], limits, -np.inf),
            np.where(rows.has_ceiling[general], limits, np.inf),
        )
        self.functions = SheetFunctions(cone, self.layout, first, other)
        self.squares = self.functions.squares(first) if sign else None
        self.form = Form(int(max(forms[0] * abs(sign), self.row_forms[general].max(initial=0))))

    def _whole_rows(self) -> Bools:
        """Which rows vary, but with no variable that may be a fraction."""
        domain, first = self.domain, self.first
        whole = (self.row_forms > Form.CONSTANT) & ~domain.bounds & domain.integer.any()
        if whole.any() and not domain.integer.all():
            forms = Structure(first.graph, held=domain.integer).forms[first.nodes[1:]]
            whole &= ~forms.reshape(2, -1).any(axis=0)
        return whole

    def name(self, slot: int) -> str:
        store = self.calculator.store
        if store.is_aside(slot):
            formula = self.calculator.formulas.formula(slot)
            return formula[2:-1] if formula else repr(store.value(slot)).removesuffix(".0")
        return str(store.address(slot))

    def _no_value(self, slot: int) -> SheetsolveError:
        calculator = self.calculator
        origin = calculator.origin(slot)
        value, formula = calculator.store.value(origin), calculator.formulas.formula(origin)
        role = "the objective" if slot == self.cone.outputs[0] else "the constraint on"
        if calculator.store.tags[origin] == UNCOMPUTABLE:
            reasons = calculator.gaps.reasons
            origin = origin if origin in reasons or not reasons else next(iter(reasons))
            reason = reasons.get(origin, "cannot be computed")
            message = (
                f"{self.name(origin)} {reason}, and {role} {self.name(slot)} depends on it. "
                "Rewrite that cell."
            )
        else:
            shown = f"the text {value!r}" if isinstance(value, str) else str(value)
            source = f"{self.name(origin)}{f' ({formula})' if formula else ''}"
            where = (
                f", which starts in {source}"
                if origin != slot
                else f" ({formula})"
                if formula
                else ""
            )
            message = (
                f"at the starting values {role} {self.name(slot)} is {shown}{where}. "
                "Mend that cell, or give the variables values that avoid this with --set."
            )
        return SheetsolveError(message, self.name(origin))

    def _roots(self, trace: Trace) -> Ints:
        objective = [0] if self.layout.sign else []
        places = np.concatenate([objective, self.layout.left, self.layout.right])
        return trace.nodes[places.astype(np.int64)]

    def culprit(self, above: Form) -> tuple[str, str] | None:
        """The first cell that takes the model above some form, and how it does."""
        found = self.first.structure.culprit(self._roots(self.first), above)
        if found is None:
            return None
        slot, operation = found
        rule = operation.rule
        usual = f"applies {rule.name} to the variables"
        if rule.chooses:
            usual = "makes a choice or a test that depends on the variables"
        how = _BENDS.get(rule.form, usual)
        return self.name(slot), f"({self.calculator.formulas.formula(slot)}) {how}"

    @cached_property
    def at_zero(self) -> Trace:
        trace = self.functions.trace(np.zeros(len(self.start)))
        sound = not np.isnan(as_numbers(trace.values, self.calculator.book.texts)).any()
        return trace if sound else self.first

    def _programme(self, whole: bool) -> Programme | None:
        forms, layout = self.row_forms[self.layout.general], self.layout
        chosen = (forms <= Form.LINEAR) | whole
        if (
            self.functions.other
            or (whole and (self.form > Form.KINKED or self.guarded))
            or not (whole or chosen.any())
        ):
            return None
        trace = self.first
        if whole and layout.sign:
            inner = trace.structure.forms[self.functions.core_of(trace).node]
            if inner == Form.SMOOTH or Form.SMOOTH in forms or Form.QUADRATIC in forms:
                return None
        trace = self.at_zero
        core = self.functions.core_of(trace) if whole and layout.sign else None
        values = as_numbers(trace.values, self.calculator.book.texts)
        rows = programme.Comparisons(
            (trace.nodes[layout.left], trace.nodes[layout.right]),
            (values[layout.left], values[layout.right] * layout.moving),
            self.limits,
        )
        found = programme.read(trace.structure, core, rows, chosen, self.domain)
        if found and core and core.node != trace.nodes[0]:
            return replace(found, plain=False, inner=True)
        return found

    def linear_programme(self, purpose: str) -> Programme:
        found = self.problem.programme
        if found and found.hessian is None:
            return found
        if culprit := self.culprit(Form.LINEAR):
            cell, how = culprit
            raise SheetsolveError(
                f"{purpose} needs a linear model, but {cell} {how}. "
                "Rewrite that cell, or solve with --method auto.",
                cell,
            )
        raise SheetsolveError(
            f"{purpose} cannot take alldifferent or --engine formulas. Solve with --method auto."
        )

    @property
    def is_linear_fit(self) -> bool:
        return bool(
            self.squares and self.first.structure.form(self.squares.residuals) <= Form.LINEAR
        )

    def _clues(self, residuals: Residuals | None) -> Clues | None:
        domain, first = self.domain, self.first
        free = domain.lower < domain.upper
        if not self.layout.sign or self.functions.other or domain.integer.any():
            return None
        if self.forms[0] <= Form.QUADRATIC or not 0 < free.sum() <= _MOST_SEARCHED:
            return None
        squares = self.squares if residuals else None
        if not (len(squares.residuals) > free.sum() if squares else first.rows.is_fit):
            return None
        from sheetsolve.model.fit_clues import FitClues

        return FitClues(self.functions, first, squares, free)

    @cached_property
    def problem(self) -> Problem:
        domain, functions, count = self.domain, self.functions, len(self.start)
        residuals = None
        if self.squares and not functions.other:
            size = len(self.squares.residuals) * count
            if size <= _LARGEST_DESIGN and count <= _MOST_FITTED:
                residuals = Residuals(
                    functions.residuals,
                    functions.residual_jacobian,
                    self.is_linear_fit and not self.guarded,
                )
        direct = (
            residuals
            and residuals.linear
            and not (self.layout.general.size or domain.integer.any())
        )
        whole = None if direct or domain.permutations else self._programme(whole=True)
        shape = {Form.KINKED: Shape.KINKED, Form.STEPPED: Shape.STEPPED}.get(
            self.form, Shape.SMOOTH
        )
        if self.form is Form.UNKNOWN:
            shape = Shape.UNKNOWN
        elif residuals and not self.layout.general.size and self.squares:
            # The square of ABS(e) has no kink.
            shape = (
                Shape.SMOOTH
                if self.first.structure.form(self.squares.residuals) <= Form.SMOOTH
                else shape
            )
        linear = (
            whole.with_cost(np.zeros(len(whole.cost))) if whole else self._programme(whole=False)
        )
        return Problem(
            functions,
            self.first.graph.point,
            domain.lower,
            domain.upper,
            domain.integer,
            domain.permutations,
            *self.limits,
            shape=shape,
            has_objective=bool(self.layout.sign),
            residuals=residuals,
            programme=whole,
            linear_part=linear,
            clues=None if direct or whole else self._clues(residuals),
            random=self.draw is not None,
        )
