"""The Solver model saved in each sheet: its settings, and the point at which it was saved."""

from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.values import UNCOMPUTABLE
from sheetsolve.errors import SheetsolveError
from sheetsolve.graph.nodes import Form
from sheetsolve.model import choice, saved
from sheetsolve.model.compilation import Compiled, compiled
from sheetsolve.model.constraint_rows import variable_numbers
from sheetsolve.model.description import Description
from sheetsolve.model.locate import side
from sheetsolve.model.model import Goal, Model
from sheetsolve.results.base import Status
from sheetsolve.results.parts import Item, counted, number
from sheetsolve.results.verify import ERROR, NOTE, WARNING
from sheetsolve.solvers.problem import TOLERANCE
from sheetsolve.verifying import fits
from sheetsolve.verifying.audit import NO_CELLS, Audit, apart
from sheetsolve.verifying.optimum import Attempt, anchor, attempt, no_gain

# Solver holds constraints to 1e-6 after its own scaling, which can leave ten times that.
_PRECISION = 1e-5
_SOLVING = ("not-optimal", "unsolved-fit", "infeasible-model", "unbounded-model", "held-at-zero")
_SOLVE = "Run sheetsolve solve, or Solver, and save."

Breach = tuple[int, dict[str, Item]]


def check(audit: Audit, seconds: float) -> list[Model]:
    """Gives the models that could be read."""
    models = []
    for sheet in saved.sheets_with_models(audit.calculator.book):
        audit.applies("broken-model")
        try:
            model = saved.read(audit.calculator, sheet)
            audit.variables = np.append(audit.variables, model.variables.slots)
            models.append(model := choice.checked(audit.calculator, model))
            _check_model(audit, model, seconds)
        except SheetsolveError as error:
            _broken(audit, sheet, error)
        audit.calculator.calculate()
    return models


def _setting(audit: Audit, sheet: int, name: str) -> str:
    return audit.calculator.book.names.get((sheet, name), "").strip().removeprefix("=")


def _cell_to_blame(audit: Audit, sheet: int, error: SheetsolveError) -> Ints:
    for text in (error.cell, *(_setting(audit, sheet, n) for n in ("solver_opt", "solver_adj"))):
        try:
            return side(audit.calculator, text or "", sheet, cells_only=True).slots[:1]
        except SheetsolveError:
            continue
    return NO_CELLS


def _broken(audit: Audit, sheet: int, error: SheetsolveError) -> None:
    slots, cause = _cell_to_blame(audit, sheet, error), error.message.rpartition(". ")[0]
    cause, title = cause or error.message, audit.calculator.book.sheets[sheet].name
    gaps = audit.calculator.gaps.reasons
    if (
        error.cell
        and slots.size
        and (slots[0] in gaps or audit.store.tags[slots[0]] == UNCOMPUTABLE)
    ):
        audit.leave("not-optimal", None, f"The Solver model on {title!r} cannot be run: {cause}.")
        return
    if not cause.startswith("the Solver model"):
        cause = f"the Solver model on {title!r} cannot be run: {cause}"
    step = "Mend the model in Solver's dialog, or clear it there with Reset All."
    audit.report("broken-model", slots, f"T{cause[1:]}.", step)


def _check_model(audit: Audit, model: Model, seconds: float) -> None:
    with compiled(audit.calculator, model) as problem:
        breaches, fit = _breaches(audit, problem), fits.FittedRows.of(problem)
        idle, bend = _idle(audit, problem), problem.culprit(Form.LINEAR)
    _report_idle(audit, model, idle)
    fits.check_empty_cells(audit, model)
    if problem.idle_objective:
        message = "The objective does not depend on the variables, so Solver cannot improve it."
        step = "Unless you only want the constraints met, give it a formula that uses them."
        audit.report("broken-model", anchor(model), message, step, NOTE)
    _check_engine(audit, model, bend)
    _check_integers(audit, model, problem)
    if np.isin(problem.cone.outputs, audit.volatile).any():
        reason = "is in a Solver model that depends on random numbers or on the date."
        audit.leave("not-optimal", anchor(model)[0], reason)
        return
    audit.applies("infeasible-point")
    if fit:
        fits.check_layout(audit, model, fit)
    if not audit.wants(*_SOLVING):
        _report_breaches(audit, model, breaches, None)
        return
    found = attempt(audit, model, seconds)
    rule = "unsolved-fit" if found.result.fit else "not-optimal"
    if _is_hopeless(audit, found, breaches):
        return
    if breaches:
        _report_breaches(audit, model, breaches, found)
    elif not problem.layout.sign:
        cell = audit.address(anchor(model)[0])
        audit.confirmed.append(f"{cell}: the saved values meet every constraint.")
    elif audit.applies(rule) and not found.gain:
        no_gain(audit, rule, found, seconds)
    elif found.result.fit:
        fits.report_unsolved(audit, found, _SOLVE)
    elif found.gain:
        _report_gain(audit, found, whole=bool(problem.domain.integer.any()))
    if found.solved and not problem.layout.general.size:
        _check_floor(audit, found, problem.domain.floored, seconds)


def _breaches(audit: Audit, problem: Compiled) -> list[Breach]:
    """The conditions that the saved values break, each with its cell."""
    words, domain, x = Description(problem, audit.labels), problem.domain, problem.start
    left, right = problem.opening[1:].reshape(2, -1)
    failing = problem.rows.excess(left, right) > _PRECISION
    if problem.layout.whole.any() and (x == x.round())[domain.integer].all():
        # With whole numbers in place, a row of nothing else has no rounding to be excused.
        problem.functions.evaluate(x)
        exact = problem.rows.excess(left, right, problem.functions.row_sizes)
        failing |= problem.layout.whole & (exact > TOLERANCE)
    broken = np.flatnonzero(failing)
    rows = words.constraints(problem.opening) if broken.size else ()
    found: list[tuple[int, str, str, float, float | None]] = [
        (problem.rows.left[i], rows[i].formula, rows[i].label, rows[i].value, rows[i].limit)
        for i in broken
    ]
    repeated = np.zeros(len(x), bool)
    for group in domain.permutations:
        repeated[group] = not np.array_equal(np.sort(x[group].round()), np.arange(len(group)) + 1)
    conditions = {
        ">= 0 (non-negative)": domain.floored & (x < -1e-6),
        "integer": domain.integer & ~domain.binary & (np.abs(x - x.round()) > _PRECISION),
        "binary": domain.binary
        & (np.abs(x - np.clip(np.where(domain.integer, x.round(), x), 0, 1)) > _PRECISION),
        "alldifferent": repeated,
    }
    for condition, failing in conditions.items():
        for i in np.flatnonzero(failing):
            cell = words.cells[i]
            text, label = f"{words.local(cell)} {condition}", words.variable_labels[cell]
            found.append((words.variables[i], text, label, float(x[i]), None))
    keys = ("constraint", "name", "value", "limit")
    return [(int(slot), dict(zip(keys, row))) for slot, *row in found]  # type: ignore[arg-type]


def _report_breaches(
    audit: Audit, model: Model, breaches: list[Breach], found: Attempt | None
) -> None:
    if not breaches:
        return
    slots, rows = zip(*breaches)
    value, limit = apart(rows[0]["value"], rows[0]["limit"])
    message = f"The saved values break {rows[0]['constraint']}: it is {value}"
    message += f" against {limit}." if rows[0]["limit"] is not None else "."
    if len(rows) > 1:
        message += f" They break {counted(len(rows), 'constraint')} in all."
    details = list(rows) if len(rows) > 1 else []
    if found and found.solved and found.result.objective is not None:
        was, best = apart(found.result.start_objective, found.result.objective)
        if model.goal is not Goal.TARGET and was != best:
            message += f" {model.objective} shows {was}, and is {best} at {found.standing}."
        details = details or found.moves
    elif found and not found.solved:
        message += " No values that meet them all were found, though none are ruled out."
    cells = np.array(list(dict.fromkeys(slots)))
    cells = anchor(model) if audit.store.is_aside(cells).all() else cells
    audit.report("infeasible-point", cells, message, _SOLVE, details=details)


def _is_hopeless(audit: Audit, found: Attempt, breaches: list[Breach]) -> bool:
    """Report a model that has no optimum."""
    model, status, diagnosis = found.model, found.result.status, found.result.diagnosis
    if found.solved:
        audit.applies("infeasible-model")
    if status is Status.OPTIMAL:
        audit.applies("unbounded-model")
    if status is Status.INFEASIBLE and breaches and audit.wants("infeasible-model"):
        conflict = diagnosis.conflict if diagnosis else ()
        message = (
            "No values meet all the constraints, so what the sheet shows is no solution. "
            f"The saved values break {counted(len(breaches), 'constraint')}, first "
            f"{breaches[0][1]['constraint']}."
        )
        if conflict:
            message += " These cannot all hold:"
        audit.report(
            "infeasible-model",
            anchor(model),
            message,
            "Ease a constraint. sheetsolve solve shows the least change that would do.",
            details=[
                {"constraint": c.formula, "name": c.label, "limit": c.limit} for c in conflict
            ],
        )
        return True
    if status is Status.UNBOUNDED:
        ways = diagnosis.runaway.items() if diagnosis else ()
        audit.report(
            "unbounded-model",
            anchor(model),
            "The objective can improve without limit, so the saved value is no optimum.",
            "Add the missing constraint, or check the choice of Max or Min.",
            details=[{"cell": c, "name": found.result.labels[c], "can_go": w} for c, w in ways],
        )
        _report_breaches(audit, model, breaches, None)
    return status is Status.UNBOUNDED


def _report_gain(audit: Audit, found: Attempt, whole: bool) -> None:
    small = found.share < 0.01
    step = _SOLVE
    if small and whole:
        step = "Run sheetsolve solve, or set Solver's Integer Optimality to 0% and solve again."
    message = found.comparison("The objective")
    severity = WARNING if small else ERROR
    audit.report("not-optimal", anchor(found.model), message, step, severity, found.moves)


def _idle(audit: Audit, problem: Compiled) -> Ints:
    """The variables that reach neither the objective nor any constraint but their own bounds."""
    variables, first = problem.model.variables.slots, problem.first
    counted_rows = np.tile(~problem.domain.bounds, 2)
    used = first.structure.upstream(first.nodes[np.append(True, counted_rows)])
    used = used[1 : len(variables) + 1]
    if problem.form >= Form.STEPPED:
        # A branch or a row that is not chosen now may be chosen at other values.
        if any(block.strays for block in audit.blocks):
            return NO_CELLS
        reads = [slots for block in audit.blocks for slots in block.reads]
        used |= np.isin(variables, np.concatenate([NO_CELLS, *reads]))
    return variables[~used]


def _report_idle(audit: Audit, model: Model, idle: Ints) -> None:
    if audit.applies("idle-variable") and idle.size:
        # A rectangle of variables often takes in a few spare cells.
        _, rows, columns = audit.store.places(model.variables.slots)
        is_table = np.ptp(rows) and np.ptp(columns) and "," not in model.variables.text
        audit.report(
            "idle-variable",
            idle,
            f"Solver may change {counted(len(idle), 'cell')} that neither the objective nor any "
            "constraint depends on, apart from bounds. Any value there is arbitrary.",
            "Look for a formula that leaves it out, or remove it from the variable cells.",
            NOTE if is_table and 2 * len(idle) <= len(rows) else WARNING,
        )


def _check_engine(audit: Audit, model: Model, bend: tuple[str, str] | None) -> None:
    simplex = saved.is_simplex(audit.calculator, model.sheet)
    other = _setting(audit, model.sheet, "opensolver_chosensolver")
    if not simplex or other.lower().endswith(("bonmin", "couenne", "nomad", "bon", "cou")):
        return
    if audit.applies("simplex-nonlinear") and bend:
        cell, how = bend
        audit.report(
            "simplex-nonlinear",
            _cell_to_blame(audit, model.sheet, SheetsolveError("", cell)),
            f"The model is set to Simplex LP, but {cell} {how}. Solver will refuse it, or solve "
            "a linear model that is not this one.",
            "Rewrite that cell in linear form, or choose GRG Nonlinear or Evolutionary.",
        )


def _check_integers(audit: Audit, model: Model, problem: Compiled) -> None:
    whole = [c.left.slots for c in model.constraints if c.right is None]
    if not whole or not audit.applies("integers-ignored") or not model.ignores_integers:
        return
    slots = np.unique(np.concatenate(whole))
    x = problem.start[variable_numbers(model, slots)]
    fractional = np.abs(x - x.round()) > _PRECISION
    message = '"Ignore Integer Constraints" is ticked, '
    if fractional.any():
        slots = slots[fractional]
        message += f"and this whole-number variable is {number(x[fractional][0])}."
    else:
        message += "so solving again may give fractions. The saved values are whole."
    step = "Untick it in Solver's options, or run sheetsolve solve --keep-integers."
    audit.report("integers-ignored", slots, message, step, WARNING if fractional.any() else NOTE)


def _check_floor(audit: Audit, found: Attempt, floored: Bools, seconds: float) -> None:
    model = found.model
    if not floored.any() or not (found.result.fit or fits.is_fit(audit, model)):
        return
    held = floored & (np.abs(list(found.result.variables.values())) < 1e-9)
    if not audit.applies("held-at-zero") or not held.any():
        return
    lifted = attempt(audit, replace(model, non_negative=False), seconds)
    held &= np.array(list(lifted.result.variables.values())) < 0
    if lifted.result.status is Status.FEASIBLE and not lifted.result.fit:
        return  # a second search may do better by chance
    if held.any() and lifted.gain_over(found.result.objective):
        was, best = apart(found.result.objective, lifted.result.objective)
        audit.report(
            "held-at-zero",
            model.variables.slots[held],
            '"Make Unconstrained Variables Non-Negative" holds this coefficient at 0. Without it, '
            f"{model.objective} goes from {was} to {best} at {lifted.standing}.",
            "If it may be negative, untick that option or run sheetsolve solve --allow-negative.",
            details=lifted.moves,
        )
