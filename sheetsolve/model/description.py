"""A compiled model in the sheet's own words: its outline, its constraints and its algebra."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import quoted
from sheetsolve.cells.reference import Reference
from sheetsolve.engine.at_once import ranges
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.formula.syntax import Cells
from sheetsolve.formula.tokens import Rectangle, scan
from sheetsolve.graph.nodes import Form
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels
from sheetsolve.model.locate import side_of
from sheetsolve.model.model import Goal, Model, Relation
from sheetsolve.results.constraints import ConstraintValue
from sheetsolve.results.outline import ModelOutline
from sheetsolve.solvers.problem import TOLERANCE

_MOST_LINES = 40
_MOST_TERMS = 12
_FORMS = {
    Form.CONSTANT: "linear",
    Form.LINEAR: "linear",
    Form.QUADRATIC: "quadratic",
    Form.SMOOTH: "smooth nonlinear",
    Form.KINKED: "non-smooth (it has kinks)",
    Form.STEPPED: "non-smooth (it has steps)",
    Form.UNKNOWN: "of unknown form",
}


def outline(calculator: Calculator, model: Model, labels: Labels, structure: str) -> ModelOutline:
    objective = model.objective
    return ModelOutline(
        sheet=calculator.book.sheets[model.sheet].name,
        source=model.source,
        goal=model.goal.name.lower() if objective else None,
        objective=str(objective) if objective else None,
        objective_label=labels.short(objective.slots)[0] if objective else "",
        target=model.target if objective and model.goal is Goal.TARGET else None,
        variables=str(model.variables),
        constraints=tuple(map(str, model.constraints)),
        non_negative=model.non_negative,
        structure=structure,
    )


class Description:
    def __init__(self, compiled: Compiled, labels: Labels) -> None:
        self.compiled, self.labels = compiled, labels
        self.store = compiled.calculator.store
        self.variables = compiled.model.variables.slots
        self.cells = self.store.addresses(self.variables)
        self._home = quoted(self.store.book.sheets[compiled.model.sheet].name) + "!"

    def local(self, text: str) -> str:
        """Without the name of the model's own sheet."""
        return text.removeprefix(self._home)

    @cached_property
    def variable_labels(self) -> dict[str, str]:
        return dict(zip(self.cells, self.labels.short(self.variables)))

    @property
    def kinds(self) -> dict[str, str]:
        domain = self.compiled.domain
        kinds = np.where(domain.binary, "binary", "integer").astype(object)
        for group in domain.permutations:
            kinds[group] = "alldifferent"
        return {self.cells[i]: kinds[i] for i in np.flatnonzero(domain.integer)}

    @property
    def structure(self) -> str:
        compiled = self.compiled
        words = _FORMS[compiled.form]
        if compiled.squares:
            words = "linear least squares" if compiled.is_linear_fit else "nonlinear least squares"
        if compiled.domain.integer.any():
            words += " with integers"
        return words

    def _names(self, slots: Ints) -> list[str]:
        names = self.store.addresses(slots)
        for i in np.flatnonzero(self.store.is_aside(slots)):
            names[i] = self.compiled.name(int(slots[i]))
        return names

    @cached_property
    def _row_words(self) -> list[tuple[str, str, str, str]]:
        rows = self.compiled.rows
        relations = [str(Relation(r)) for r in range(1, 4)]
        lefts, rights = self._names(rows.left), self._names(rows.right)
        labels = np.where(
            self.store.is_aside(rows.left), "", np.array(self.labels.names(rows.left), object)
        )
        return [
            (
                left,
                label,
                relations[r - 1],
                f"{self.local(left)} {relations[r - 1]} {self.local(right)}",
            )
            for left, label, r, right in zip(lefts, labels, rows.relations.tolist(), rights)
        ]

    def constraints(self, outputs: Floats) -> tuple[ConstraintValue, ...]:
        """Every comparison, cell by cell, given the model's outputs."""
        compiled, (left, right) = self.compiled, outputs[1:].reshape(2, -1)
        slack = -compiled.rows.shortfall(left, right)
        satisfied = compiled.rows.excess(left, right, compiled.functions.row_sizes) <= TOLERANCE
        binding = satisfied & (
            slack
            <= TOLERANCE * np.maximum(np.abs(left), np.minimum(np.abs(right) + (right == 0), 1.0))
        )
        lanes = (
            left,
            right,
            np.where(binding, 0.0, slack),
            binding,
            satisfied,
            compiled.domain.bounds,
        )
        return tuple(
            ConstraintValue(cell, label, value, relation, limit, formula, *rest)
            for (cell, label, relation, formula), value, limit, *rest in zip(
                self._row_words, *(lane.tolist() for lane in lanes)
            )
        )

    @cached_property
    def _symbols(self) -> list[str]:
        """A variable's label, if it has one to itself, else its address."""
        labels = list(self.variable_labels.values())
        if all(labels) and len(set(labels)) == len(labels):
            return [label if label.isidentifier() else f"[{label}]" for label in labels]
        return list(map(self.local, self.cells))

    def _sum(self, slopes: Floats, constant: float) -> str:
        used = np.flatnonzero(slopes)
        terms = [(slopes[i], self._symbols[i]) for i in used[:_MOST_TERMS]]
        text = "".join(
            f" {'-' if slope < 0 else '+'} "
            f"{'' if abs(slope) == 1 else f'{abs(slope):.10g} '}{symbol}"
            for slope, symbol in terms
        )
        if len(used) > _MOST_TERMS:
            text += f" + … ({len(used):,} terms)"
        if constant or not text:
            text += f" {'-' if constant < 0 else '+'} {abs(constant):.10g}"
        return text[3:] if text[1] == "+" else "-" + text[3:]

    def algebra(self) -> Iterator[str]:
        """Linear parts as sums of the variables, the rest as formulas with labels for cells."""
        compiled = self.compiled
        model, layout, functions = compiled.model, compiled.layout, compiled.functions
        trace, x = compiled.at_zero, compiled.at_zero.graph.point
        if model.objective and layout.sign:
            goal, slot = "minimise" if layout.sign > 0 else "maximise", model.objective.slots
            if compiled.forms[0] <= Form.LINEAR:
                slopes = trace.slopes.gradient(trace.nodes[0])
                yield f"{goal} {self._sum(slopes, trace.values.numbers[0] - slopes @ x)}"
            else:
                yield f"{goal} {self._word(slot)}"
        shown = layout.general[:_MOST_LINES]
        values = layout.row_values(functions.outputs(x))
        for i, row in enumerate(shown):
            cell, label, relation, _ = self._row_words[row]
            limit = 0.0 if layout.moving[i] else compiled.opening[layout.right[i]]
            if compiled.row_forms[row] <= Form.LINEAR:
                slopes = trace.slopes.gradient(
                    trace.nodes[[layout.left[i], layout.right[i]]], np.array([1.0, -1.0])
                )
                text = f"{self._sum(slopes, 0.0)} {relation} {limit - values[i] + slopes @ x:.10g}"
            else:
                right = (
                    self._word(compiled.rows.right[[row]]) if layout.moving[i] else f"{limit:.10g}"
                )
                text = f"{self._word(compiled.rows.left[[row]])} {relation} {right}"
            place = f"{label}, {self.local(cell)}" if label else self.local(cell)
            yield f"{text}    ({place})"
        if len(layout.general) > len(shown):
            yield f"… and {len(layout.general) - len(shown):,} more constraints"
        yield from self._domains()
        if compiled.form > Form.LINEAR:
            yield from self._formulas()
            yield from self._reach()

    def _reach(self) -> Iterator[str]:
        compiled = self.compiled
        first, domain, store = compiled.first, compiled.domain, compiled.calculator.store
        if not compiled.layout.sign or not np.isfinite([domain.lower, domain.upper]).all():
            return
        found = ranges(store, first.graph, first.values[:1], domain.lower, domain.upper, quick=True)
        if np.isfinite([found.low, found.high]).all():
            low, high = found.low.item(), found.high.item()
            error = ", unless it is an error value" if found.error.any() else ""
            yield f"the bounds alone keep the objective between {low:.10g} and {high:.10g}{error}"

    def _domains(self) -> Iterator[str]:
        domain, kinds = self.compiled.domain, self.kinds
        alike: dict[tuple[float, float, str], list[str]] = {}
        for cell, symbol, lower, upper in zip(
            self.cells, self._symbols, domain.lower.tolist(), domain.upper.tolist()
        ):
            alike.setdefault((lower, upper, kinds.get(cell, "")), []).append(symbol)
        for (lower, upper, kind), symbols in list(alike.items())[:_MOST_LINES]:
            text = ", ".join(symbols[:_MOST_TERMS])
            if len(symbols) > _MOST_TERMS:
                text += f", … ({len(symbols):,})"
            if kind in ("", "integer"):
                if np.isfinite(lower) and np.isfinite(upper):
                    text = f"{lower:.10g} <= {text} <= {upper:.10g}"
                elif np.isfinite(upper):
                    text += f" <= {upper:.10g}"
                elif np.isfinite(lower):
                    text += f" >= {lower:.10g}"
                else:
                    text += " of any sign"
            yield f"{text}, {kind}" if kind else text
        if len(alike) > _MOST_LINES:
            yield f"… and {len(alike) - _MOST_LINES:,} more bounds"

    def _word(self, slots: Ints, spelled: str = "") -> str:
        """What to call one cell, or a run of them."""
        if self.store.is_aside(slots).any():
            return self.compiled.name(int(slots[0]))
        if len(slots) == 1 and (found := np.flatnonzero(self.variables == slots[0])).size:
            return self._symbols[int(found[0])]
        label = self.labels.heading(slots) if len(slots) > 1 else self.labels.short(slots)[0]
        if not label or not slots.all():
            return spelled or self.local(str(side_of(self.compiled.calculator, slots)))
        return label if label.isidentifier() else f"[{label}]"

    def _meant(self, block: Block, rectangle: Rectangle, spelled: str) -> str:
        """A reference in words, with (-1) for the row above."""
        found = (
            r for n, r in block.bound.items() if isinstance(n, Cells) and n.rectangle == rectangle
        )
        reference = next(found, None)
        if not isinstance(reference, Reference) or 1 not in (
            reference.bounds.height,
            reference.bounds.width,
        ):
            return spelled
        slots = reference.slots.ravel() if reference.is_cell else reference.occupied()
        if not slots.size or not (reference.is_cell or reference.count == 1):
            return spelled
        word, lag = self._word(slots, spelled), rectangle.top.number * np.ndim(reference.top)
        return f"{word}({lag:+d})" if lag and word != spelled else word

    def _formulas(self) -> Iterator[str]:
        blocks = list(dict.fromkeys(step.block for step in self.compiled.cone.steps))
        for block in blocks[::-1][:_MOST_LINES]:
            if self.store.is_aside(block.slots).any() or not block.template:
                continue
            text, corner = "", (int(block.rows[0]), int(block.columns[0]))
            for (_, token), match in scan(block.template.spelled(*corner), *corner):
                if isinstance(token, Rectangle) and not text.endswith("!"):
                    text += self._meant(block, token, match[0])
                else:
                    text += match[0]
            place = self.local(str(side_of(self.compiled.calculator, block.slots)))
            name = self._word(block.slots)
            if name != place:
                text += f"    ({place[:40]})"
            yield f"where {name} = {text}"
        if len(blocks) > _MOST_LINES:
            yield f"… and {len(blocks) - _MOST_LINES:,} more formulas"
