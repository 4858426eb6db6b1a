"""Fits to data: their coefficients, the rows that their totals cover, and their RMSE."""

import re
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.store import key
from sheetsolve.cells.values import NUMBER
from sheetsolve.errors import SheetsolveError
from sheetsolve.graph.squares import observations
from sheetsolve.model import choice, empty_cells
from sheetsolve.model.compilation import Compiled, compiled
from sheetsolve.model.detection import Candidate, candidates
from sheetsolve.model.givens import without_givens
from sheetsolve.model.model import Model
from sheetsolve.results.base import Status
from sheetsolve.results.parts import counted, number
from sheetsolve.results.verify import ERROR, NOTE, WARNING
from sheetsolve.verifying.audit import NO_CELLS, Audit
from sheetsolve.verifying.optimum import Attempt, anchor, attempt, no_gain
from sheetsolve.verifying.ranges import onward

_RMSE = re.compile(r"\brms[ed]?\b|root[ -]mean[ -]sq", re.IGNORECASE)
_MOST_TOTALS = 4  # tried for one set of coefficients
_RULES = ("unsolved-fit", "fit-misses-rows", "rmse-count", "empty-observation")


@dataclass(frozen=True)
class FittedRows:
    """What a least-squares model adds up."""

    count: int
    cells: Ints  # the formulas between the coefficients and the total
    ends: Ints  # the last cell of each column of data that those read
    point: Floats  # beside the saved one, so that the errors are not all zero
    sse: float | None  # there; None if the rows are weighted

    @classmethod
    def of(cls, problem: Compiled) -> "FittedRows | None":
        squares = problem.squares
        if squares is None:
            return None
        count = int((observations(problem.first.structure)[1][squares.residuals] != 0).sum())
        if count <= max(len(problem.start), 2):
            return None
        cells = np.concatenate([step.outputs.ravel() for step in problem.cone.steps])
        ends, point = _data_ends(problem, count), problem.start * 1.001 + 1e-6
        plain = count == len(squares.residuals) and np.ptp(squares.weights) == 0
        errors = problem.functions.residuals(point) if plain else None
        return cls(count, cells, ends, point, None if errors is None else float(errors @ errors))


def _data_ends(problem: Compiled, count: int) -> Ints:
    formulas, ends = problem.calculator.formulas, []
    for step in problem.cone.steps:
        cells = np.arange(len(step.block))[step.cells]
        for reference in (whole[cells] for whole in step.block.reaches):
            if reference.bounds.height >= count and (slots := reference.occupied()).size:
                rows = formulas.store.places(slots)[1]
                ends.append(slots[(rows == rows.max()) & (formulas.owners[slots] < 0)])
    return np.unique(np.concatenate([NO_CELLS, *ends]))


def is_fit(audit: Audit, model: Model) -> bool:
    objective = int(anchor(model)[0])
    return bool(candidates(audit.calculator, [model.sheet], objective, model.variables.slots))


def check(audit: Audit, saved: list[Model], seconds: float) -> None:
    """The fits that the formulas show, apart from those that Solver has a model for."""
    if not audit.wants(*_RULES):
        return
    sheets = set(range(len(audit.calculator.book.sheets))) - {model.sheet for model in saved}
    alike: dict[str, list[Candidate]] = {}
    for found in candidates(audit.calculator, sorted(sheets)):
        if not np.isin(found.model.variables.slots, audit.variables).any():
            alike.setdefault(found.model.variables.text, []).append(found)
    for group in alike.values():
        try:
            check_empty_cells(audit, group[0].model, group[0])
            _check_detected(audit, [_model(audit, fit) for fit in group[:_MOST_TOTALS]], seconds)
        except SheetsolveError as error:
            reason = f"looks like a fit, but cannot be solved: {error.message}"
            audit.leave("unsolved-fit", anchor(group[0].model)[0], reason)


def _model(audit: Audit, fit: Candidate) -> Model:
    """As `solve` would take it."""
    if not fit.settled:
        raise choice.which_way(fit.model)
    model = without_givens(audit.calculator, fit, fit.model, NO_CELLS)
    return choice.checked(audit.calculator, model)


def check_empty_cells(audit: Audit, model: Model, fit: Candidate | None = None) -> None:
    calculator = audit.calculator
    if not audit.wants("empty-observation"):
        return
    if (empty := empty_cells.counted_as_zero(calculator, model, fit)).size:
        message, step = (
            f(calculator, empty) for f in (empty_cells.statement, empty_cells.next_step)
        )
        audit.report("empty-observation", empty, message, step)


def _check_detected(audit: Audit, totals: list[Model], seconds: float) -> None:
    """Of several totals over the same coefficients, only one can be at its best."""
    if (first := anchor(totals[0])[0]) in audit.volatile:
        audit.leave("unsolved-fit", first, "totals errors that depend on random data.")
        return
    for model in totals:
        with compiled(audit.calculator, model, to_solve=True) as problem:
            residuals = FittedRows.of(problem)
        if residuals:
            check_layout(audit, model, residuals)
    if not audit.applies("unsolved-fit"):
        return
    attempts = []
    for model in totals:
        attempts.append(found := attempt(audit, model, seconds))
        if not found.gain:
            no_gain(audit, "unsolved-fit", found, seconds)
            return
    found = next((one for one in attempts if one.result.fit), attempts[0])
    model = found.model
    step = f'Run sheetsolve solve --{model.goal.name.lower()} "{model.objective}" '
    report_unsolved(audit, found, f'{step}--by "{model.variables}".')


def report_unsolved(audit: Audit, found: Attempt, step: str) -> None:
    model, fit = found.model, found.result.fit
    is_sse = fit and np.isclose(fit.sse, found.result.objective or 0.0, rtol=1e-9, atol=1e-20)
    best = "least-squares" if fit else "best"
    message = f"The fit is unsolved: the {best} coefficients are not those in {model.variables}. "
    message += found.comparison("The SSE" if is_sse else "The total")
    # Nothing says that a detected fit was meant to be solved, and its figures may be rounded.
    grades = (ERROR, WARNING) if model.source == "saved" else (WARNING, NOTE)
    # A count of wrong classes is detected too, though its constants are only their codes.
    searched = model.source != "saved" and not fit and found.result.status is Status.FEASIBLE
    severity = grades[searched or found.share < 0.01]
    audit.report("unsolved-fit", anchor(model), message, step, severity, found.moves)


def check_layout(audit: Audit, model: Model, residuals: FittedRows) -> None:
    audit.applies("empty-observation")
    audit.fitted = np.append(audit.fitted, residuals.cells)
    reached = audit.calculator.affected(model.variables.slots, strays=False)
    if audit.applies("fit-misses-rows"):
        _check_rows(audit, model, residuals, reached)
    if residuals.sse:
        _check_rmse(audit, model, residuals, reached)


def _check_rows(audit: Audit, model: Model, residuals: FittedRows, reached: Ints) -> None:
    """Data that go on below the last row of the fit."""
    store, ends = audit.store, residuals.ends
    lengths = [len(onward(audit, end, key(0, 1, 0))) for end in ends.tolist()]
    if not min(lengths, default=0):
        return
    following = store.index.find(store.keys[ends] + key(0, 1, 0))
    readers = np.intersect1d(audit.calculator.affected(following, strays=False), reached)
    estimates = readers[store.places(readers)[1] == store.places(following[0])[1]]
    for block in audit.formulas.blocks_of(audit.calculator.affected(estimates, strays=False)):
        if len(block) < 3 and any(not reference.is_cell for reference in block.reaches):
            return  # rows held out for a test have a total of their own
    missed, row = min(lengths), int(store.places(following[0])[1])
    rows = f"rows {row} to {row + missed - 1}" if missed > 1 else f"row {row}"
    audit.report(
        "fit-misses-rows",
        anchor(model),
        f"{audit.formula(anchor(model)[0])} covers {counted(residuals.count, 'row')}, but the "
        f"data go on in {rows}, which the fit ignores.",
        "Extend the formulas and the total to the last row, and solve again.",
    )


def _check_rmse(audit: Audit, model: Model, residuals: FittedRows, reached: Ints) -> None:
    """Find the cells that are the root of the SSE over some count, whatever their formulas."""
    assert residuals.sse
    blocks = audit.formulas.blocks_of(reached)
    singles = [b.slots for b in blocks if len(b) < 3 and b.calls & {"SQRT", "^", "POWER"}]
    roots = np.intersect1d(np.concatenate([NO_CELLS, *singles]), reached)
    if not roots.size:
        return
    with audit.calculator.trying(model.variables.slots, roots) as cone:
        values = cone.evaluate(residuals.point)
    n, spare = residuals.count, residuals.count - len(model.variables.slots)
    for slot, value, tag in zip(roots.tolist(), values.numbers.tolist(), values.kinds.tolist()):
        if tag != NUMBER or not 1e-100 < value < 1e100:
            continue
        divisor = round(residuals.sse / value**2)
        if not np.isclose(residuals.sse / value**2, divisor, rtol=1e-9, atol=0):
            continue
        named = _RMSE.search(audit.labels.names(np.array([slot]))[0])
        if not (named or n / 2 <= divisor <= 2 * n) or not audit.applies("rmse-count"):
            continue
        # Over n - k it is the standard error of the regression, and over n - 1 a deviation.
        if divisor in (n, spare) or (divisor == n - 1 and not named):
            continue
        shown = float(audit.store.numbers[slot])
        audit.report(
            "rmse-count",
            slot,
            f"{audit.formula(slot)} divides the squared errors by {divisor:,}, but there are "
            f"{n:,}. It shows {number(shown)}; the RMSE is {number(shown * (divisor / n) ** 0.5)}.",
            f"Divide by COUNT of the errors, or by {spare:,} for the standard error.",
            ERROR if named else WARNING,
        )
