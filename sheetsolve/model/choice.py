"""Deciding what to solve: the options, else the saved model, else what the formulas show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from sheetsolve.cells.values import BLANK, NUMBER, TEXT
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.formula.tokens import scan
from sheetsolve.functions.spelling import text_number
from sheetsolve.model import empty_cells, saved
from sheetsolve.model.detection import Candidate, candidates
from sheetsolve.model.locate import find_sheet, one_cell, refuse_table_labels, side, usual_sheet
from sheetsolve.model.model import Constraint, Goal, Model, Relation, Side

_SYMBOLS = {"<=": Relation.AT_MOST, "=": Relation.EQUAL, ">=": Relation.AT_LEAST}
_SPELLINGS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">=", "==": "="}
_KINDS = {
    **dict.fromkeys(["int", "integer"], Relation.INTEGER),
    **dict.fromkeys(["bin", "binary"], Relation.BINARY),
    **dict.fromkeys(["dif", "alldiff", "alldifferent"], Relation.ALL_DIFFERENT),
}
_KIND = re.compile(rf"(.*[^\s=])[\s=]+({'|'.join(_KINDS)})", re.IGNORECASE | re.DOTALL)
_TURNED = {Relation.AT_MOST: Relation.AT_LEAST, Relation.AT_LEAST: Relation.AT_MOST}


@dataclass(frozen=True)
class Request:
    """What the user said of the model. Any part may be missing."""

    sheet: str | None = None
    objective: str | None = None
    goal: Goal = Goal.MINIMIZE
    target: float = 0.0
    by: str | None = None
    subject_to: Sequence[str] = ()
    allow_negative: bool = False
    keep_integers: bool = False
    hold: Sequence[str] = ()


def parse_constraints(calculator: Calculator, text: str, sheet: int) -> list[Constraint]:
    """As "B2:B9<=C2:C9", "0<=H3<=1" or "B2:B9 integer"."""
    if match := _KIND.fullmatch(text.strip()):
        return [Constraint(side(calculator, match[1], sheet, True), _KINDS[match[2].lower()])]
    spelled = re.sub("|".join(_SPELLINGS), lambda m: _SPELLINGS[m[0]], text)
    pieces, relations, depth = [""], [], 0
    for (kind, token), found in scan(spelled, 1, 1):
        depth += (kind == "function" or token == "(") - (token == ")")
        if kind == "operator" and not depth and token in ("<", ">", "<>"):
            raise SheetsolveError(f"the constraint {text!r} uses {token}. Use <=, = or >=.")
        if kind == "operator" and not depth and token in _SYMBOLS:
            relations.append(_SYMBOLS[str(token)])
            pieces.append("")
        else:
            pieces[-1] += found[0]
    if not relations or not all(piece.strip() for piece in pieces):
        raise SheetsolveError(
            f'cannot read the constraint {text!r}. Write it like "B2:B9<=C2:C9", "H3>=0" or '
            '"B2:B9 integer".'
        )
    sides = [side(calculator, piece, sheet) for piece in pieces]
    constraints = []
    for i, (left, relation, right) in enumerate(zip(sides, relations, sides[1:])):
        limit = pieces[i + 1]
        aside = [calculator.store.is_aside(found.slots).any() for found in (left, right)]
        if aside == [True, False] or len(left.slots) == 1 < len(right.slots):
            left, relation, right, limit = right, _TURNED.get(relation, relation), left, pieces[i]
        if right.computed:
            right = side(calculator, limit, sheet, follow=True)
        constraints.append(Constraint(left, relation, right))
    return constraints


def home_sheet(calculator: Calculator, request: Request) -> int | None:
    """The model's sheet, if the request settles it."""
    book = calculator.book
    if request.sheet is not None:
        return find_sheet(book, request.sheet)
    if (text := request.objective or request.by) is None:
        return None
    usual = usual_sheet(book)
    homes: list[int] = []
    failure = None
    for sheet in [usual, *range(len(book.sheets))] if "!" not in text else [usual]:
        try:
            slot = side(calculator, text, sheet, cells_only=True).slots[0]
        except SheetsolveError as error:
            failure = failure or error
            continue
        home = int(calculator.store.places(slot)[0])
        if "!" in text or (
            calculator.formulas.owners[slot] >= 0
            if request.objective
            else calculator.store.tags[slot] == NUMBER
        ):
            homes.append(home)
    homes = list(dict.fromkeys(homes))
    if len(homes) > 1:
        names = " and ".join(repr(book.sheets[sheet].name) for sheet in sorted(homes))
        modelled = [sheet for sheet in homes if sheet in saved.sheets_with_models(book)]
        if len(modelled) == 1:
            return modelled[0]
        if usual not in homes:
            raise SheetsolveError(f"{text} could be on {names}. Choose with --sheet.")
    if failure and not homes:
        raise failure
    return homes[0] if homes else usual


def models(calculator: Calculator, request: Request) -> list[Model]:
    """Every model that fits the request: one, unless there is a choice to be made."""
    book, home = calculator.book, home_sheet(calculator, request)
    sheets = list(range(len(book.sheets))) if home is None else [home]
    objective = variables = None
    if home is not None:
        objective = one_cell(calculator, request.objective, home) if request.objective else None
        variables = side(calculator, request.by, home, cells_only=True) if request.by else None
    with_models = [sheet for sheet in sheets if sheet in saved.sheets_with_models(book)]
    fits: list[Candidate] = []
    if variables and home is not None and (objective or (request.subject_to and not with_models)):
        note = "The options replace the Solver model saved in the sheet, and its constraints."
        notices = (note,) if with_models else ()
        found = [Model(home, "options", None, request.goal, variables, notices=notices)]
        if not objective:
            _check_variables(calculator, variables)
            fits = candidates(calculator, sheets, None, variables.slots)
            found = [fit.model for fit in fits] or found
    elif with_models:
        found = [saved.read(calculator, sheet) for sheet in with_models]
    else:
        if variables:
            _check_variables(calculator, variables)
        known = int(objective.slots[0]) if objective else None
        given = variables.slots if variables else None
        fits = candidates(calculator, sheets, known, given)
        found = [fit.model for fit in fits]
    chosen, failures = [], []
    for model, fit in zip_longest(found, fits):
        if objective:
            model = replace(
                model,
                objective=objective,
                goal=request.goal,
                target=request.target,
                source="options",
            )
        if variables:
            model = replace(model, variables=variables)
        if variables or request.allow_negative:
            model = replace(model, non_negative=False)
        if request.keep_integers:
            model = replace(model, ignores_integers=False)
        added = (
            c
            for text in request.subject_to
            for c in parse_constraints(calculator, text, model.sheet)
        )
        model = replace(model, constraints=(*model.constraints, *added))
        try:
            chosen.append(_completed(calculator, model, fit, request))
        except SheetsolveError as error:
            # Of several models, those that have the cells to be held remain.
            failures.append(error)
    if failures and not chosen:
        raise failures[0]
    return chosen


def _completed(
    calculator: Calculator, model: Model, fit: Candidate | None, request: Request
) -> Model:
    """Without the cells that are held, and with what the user should know or must settle."""
    if fit and not fit.settled and not request.objective:
        model = replace(model, doubt=which_way(model))
    elif (empty := empty_cells.counted_as_zero(calculator, model, fit)).size:
        words = f"{empty_cells.statement(calculator, empty)} "
        words += empty_cells.next_step(calculator, empty)
        if fit:
            words += " If 0 is meant, type 0."
            cell = str(calculator.store.address(empty[0]))
            model = replace(model, doubt=SheetsolveError(words, cell))
        else:
            model = replace(model, notices=(*model.notices, words))
    held = model.variables.slots[:0]
    if request.hold:
        from sheetsolve.model import holding

        held = holding.named(calculator, model, request.hold)
        reduced = holding.holding(calculator, model, held)
        model = reduced if request.by else saved.for_one_run(reduced, model)
    if fit and not request.by:
        from sheetsolve.model.givens import without_givens

        model = without_givens(calculator, fit, model, held)
    return model


def which_way(model: Model) -> SheetsolveError:
    total = str(model.objective)
    return SheetsolveError(
        f"{total} looks like the total of a fit, but its formulas do not show whether a high value "
        f'is better or a low one. Use --maximize "{total}" or --minimize "{total}".',
        total,
    )


def choose(calculator: Calculator, request: Request) -> Model:
    book = calculator.book
    modelled = saved.sheets_with_models(book)
    if len(modelled) > 1 and home_sheet(calculator, request) is None:
        names = ", ".join(repr(book.sheets[sheet].name) for sheet in modelled)
        raise SheetsolveError(
            f"there are Solver models on {names}. Choose one with --sheet, or use --all-sheets."
        )
    found = models(calculator, request)
    if len(found) > 1:
        options = "; ".join(
            f'--{m.goal.name.lower()} "{m.objective}" --by "{m.variables}"' for m in found
        )
        raise SheetsolveError(
            f"it has no saved Solver model, and {len(found)} cells total errors. "
            f"Choose one: {options}"
        )
    if found:
        return checked(calculator, found[0])
    if request.objective:
        raise SheetsolveError(
            f"no coefficients were found behind {request.objective}. Name the cells to change "
            "with --by."
        )
    raise SheetsolveError(
        "it has no saved Solver model, and no cell that totals errors was found. "
        "Say what to solve, for example --minimize E15 --by H3:H4."
    )


def _check_variables(calculator: Calculator, variables: Side) -> None:
    store, slots = calculator.store, variables.slots
    calculated = slots[calculator.formulas.owners[slots] >= 0]
    if calculated.size:
        slot = int(calculated[0])
        raise SheetsolveError(
            f"{store.address(slot)} holds a formula ({calculator.formulas.formula(slot)}), which "
            "solving would overwrite. Vary only cells that hold numbers.",
            str(store.address(slot)),
        )
    refuse_table_labels(calculator, slots)
    for slot in slots[~np.isin(store.tags[slots], (NUMBER, BLANK))].tolist():
        value = store.value(slot)
        if store.tags[slot] != TEXT or (str(value).strip() and text_number(str(value)) is None):
            raise SheetsolveError(
                f"{store.address(slot)} holds {str(value)!r}, which solving would overwrite. "
                "Vary only cells that hold numbers or are empty.",
                str(store.address(slot)),
            )


def checked(calculator: Calculator, model: Model) -> Model:
    """The model with each variable once, if it makes sense."""
    if model.doubt:
        raise model.doubt
    _check_variables(calculator, model.variables)
    slots = model.variables.slots
    slots = slots[np.sort(np.unique(slots, return_index=True)[1])]
    for constraint in model.constraints:
        left, right = constraint.left, constraint.right
        if right is None and not np.isin(left.slots, slots).all():
            raise SheetsolveError(
                f"the constraint {constraint} names cells that are not variables. "
                f"Only variables can be {constraint.relation}."
            )
        if right and len(right.slots) not in (1, len(left.slots)):
            raise SheetsolveError(
                f"the constraint {constraint} has {len(left.slots)} cells on the left and "
                f"{len(right.slots)} on the right. Give one on the right, or as many."
            )
    return replace(model, variables=replace(model.variables, slots=slots))
