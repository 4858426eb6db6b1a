"""Whether a model's variables are at their best, found by solving it and putting them back."""

import math
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.model.model import Goal, Model
from sheetsolve.results.base import SOLVED, Status
from sheetsolve.results.parts import Item, number
from sheetsolve.results.solve import SolveResult
from sheetsolve.solvers.problem import Limits
from sheetsolve.solving import solution
from sheetsolve.verifying.audit import Audit, apart

# Solver's own convergence test leaves about this share of the objective, or this much near zero.
_SHARE, _LEAST = 2e-5, 1e-7
_STANDING = {
    Status.OPTIMAL: "the proven optimum",
    Status.LOCAL_OPTIMUM: "a local optimum",
    Status.FEASIBLE: "the best point found",
}


@dataclass(frozen=True)
class Attempt:
    model: Model
    result: SolveResult

    @property
    def solved(self) -> bool:
        return self.result.status in SOLVED

    @property
    def standing(self) -> str:
        return _STANDING[self.result.status]

    def gain_over(self, objective: float | None) -> float:
        """How much better the point found is, or 0 if that is within rounding."""
        best, fit = self.result.objective, self.result.fit
        if best is None or objective is None or self.model.goal is Goal.TARGET:
            return 0.0
        gain = best - objective if self.model.goal is Goal.MAXIMIZE else objective - best
        # Data in small units have small errors, however badly they are fitted.
        scale = min(float(np.square(fit.plot.observed).sum()), 1.0) if fit else 1.0
        return gain if gain > _SHARE * abs(best) + _LEAST * scale else 0.0

    @property
    def is_unsound(self) -> bool:
        """Whether the saved values give an error value, or hide rows behind a guard."""
        return self.result.start_objective is None and self.result.objective is not None

    @property
    def gain(self) -> float:
        if self.is_unsound:
            return math.inf
        return self.gain_over(self.result.start_objective)

    @property
    def share(self) -> float:
        """The gain, as a share of the larger of the two objectives."""
        sizes = abs(self.result.start_objective or 0.0), abs(self.result.objective or 0.0)
        return self.gain / (max(sizes) or 1.0)

    def comparison(self, name: str) -> str:
        if self.is_unsound:
            return (
                f"{name} is an error value at the saved values, or leaves rows out. With all its "
                f"rows it is {number(self.result.objective or 0.0)} at {self.standing}."
            )
        saved, best = apart(self.result.start_objective, self.result.objective)
        gain, start = apart(self.gain, self.gain)[0], abs(self.result.start_objective or 0.0)
        share = f" ({100 * self.gain / start:.3g}%)" if self.gain < 10 * start else ""
        return f"{name} is {saved}, against {best} at {self.standing}: a gain of {gain}{share}."

    @property
    def moves(self) -> list[dict[str, Item]]:
        """The variables that differ at the point found."""
        result = self.result
        return [
            {"cell": cell, "name": result.labels[cell], "saved": saved, "better": better}
            for (cell, better), saved in zip(result.variables.items(), result.start.values())
            if abs(better - saved) > 1e-9 * max(abs(better), abs(saved))
        ]


def attempt(audit: Audit, model: Model, seconds: float) -> Attempt:
    calculator, variables = audit.calculator, model.variables.slots
    before = audit.values(variables)
    try:
        return Attempt(model, solution.solve(calculator, model, "auto", Limits(seconds), ()).result)
    finally:
        calculator.set(variables, before)
        calculator.calculate()


def anchor(model: Model) -> Ints:
    """The cell that stands for a model."""
    return (model.objective or model.variables).slots[:1]


def no_gain(audit: Audit, rule: str, found: Attempt, seconds: float) -> None:
    """Say what it means that nothing better was found."""
    slot, status = anchor(found.model)[0], found.result.status
    cell = audit.address(slot)
    if status is Status.OPTIMAL:
        audit.confirmed.append(f"{cell} is at its proven optimum.")
    elif status is Status.LOCAL_OPTIMUM:
        audit.confirmed.append(f"{cell} is at a local optimum; a distant point might do better.")
    elif found.result.excel_code == 10:
        reason = f"may not be optimal: {seconds:g} s gave neither a better point nor a proof."
        audit.leave(rule, slot, f"{reason} Allow longer with --time-limit.")
    else:
        reason = "may not be optimal: a search found no better point, but that is no proof."
        audit.leave(rule, slot, reason)
