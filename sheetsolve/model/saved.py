"""The model that Excel's Solver keeps in a sheet's hidden names, read and written."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from textwrap import shorten

import numpy as np

from sheetsolve.cells.book import Book
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.model import dialog
from sheetsolve.model.dialog import DialogLine
from sheetsolve.model.locate import one_cell, side
from sheetsolve.model.model import Constraint, Goal, Model, Relation, Side

GRG, SIMPLEX, EVOLUTIONARY = 1, 2, 3
_ON, _OFF = "1", "2"
_NO_LIMIT = "2147483647"
_MOST_VARIABLES = 200
_LONGEST_NAME = 8192  # characters of its formula
# Constraints that the dialog cannot hold are kept in names of our own, laid out as Solver's are.
_OWN = "sheetsolve_"
# The dialog's other settings, at their defaults but for `tol`: we close the integer gap.
_SETTINGS = {
    **dict.fromkeys(["drv", "est", "nwt", "rbv", "scl"], _ON),
    **dict.fromkeys(["msl", "sho"], _OFF),
    **dict.fromkeys(["itr", "mip", "nod", "tim"], _NO_LIMIT),
    **dict.fromkeys(["rsd", "tol"], "0"),
    "cvg": "0.0001",
    "mni": "30",
    "mrt": "0.075",
    "pre": "0.000001",
    "ssz": "100",
    "ver": "3",
}


def sheets_with_models(book: Book) -> list[int]:
    return [i for i in range(len(book.sheets)) if (i, "solver_adj") in book.names]


def is_simplex(calculator: Calculator, sheet: int) -> bool:
    """Excel 2007 has no choice of engine, only Assume Linear Model."""
    names = _Names(calculator, sheet)
    return names.text("eng") == str(SIMPLEX) if names.text("eng") else names.text("lin") == _ON


@dataclass(frozen=True)
class _SavedModel(Model):
    as_read: Model | None = None  # before options changed it
    unheld: Model | None = None  # before --hold took variables out


def for_one_run(reduced: Model, whole: Model) -> Model:
    """A model with cells held. If Solver saved it, the sheet keeps all its variables."""
    if not isinstance(reduced, _SavedModel):
        return reduced
    note = (
        "The held cells stay among the saved model's variables, so Solver, or solving without "
        "--hold, may change them."
    )
    return replace(reduced, unheld=whole, notices=(*reduced.notices, note))


class _Names:
    def __init__(self, calculator: Calculator, sheet: int, prefix: str = "solver_") -> None:
        self.calculator, self.sheet, self.prefix = calculator, sheet, prefix
        self.all = {name: text for (s, name), text in calculator.book.names.items() if s == sheet}

    def text(self, name: str) -> str:
        return self.all.get(self.prefix + name, "").strip().removeprefix("=")

    def broken(self, what: str, why: str) -> SheetsolveError:
        title = self.calculator.book.sheets[self.sheet].name
        mend = "Mend it in Solver's dialog, or" if self.prefix != _OWN else "To start afresh,"
        return SheetsolveError(
            f"the Solver model on {title!r} is broken in {what}: {why.split('. ')[0].rstrip('.')}. "
            f"{mend} give the model with --minimize or --maximize and --by."
        )

    def number(self, name: str, default: float) -> float:
        try:
            return float(self.text(name).strip('"') or default)
        except ValueError:
            raise self.broken(self.prefix + name, f"{self.text(name)} is not a number") from None

    def choice(self, name: str, default: int, highest: int) -> int:
        if (number := self.number(name, default)) not in range(1, highest + 1):
            raise self.broken(self.prefix + name, f"it must be from 1 to {highest}")
        return int(number)

    def side(self, name: str, what: str, cells_only: bool = True) -> Side:
        try:
            if not self.text(name):
                raise SheetsolveError(f"{self.prefix}{name} is missing")
            if name == "opt":
                return one_cell(self.calculator, self.text(name), self.sheet)
            return side(self.calculator, self.text(name), self.sheet, cells_only, follow=True)
        except SheetsolveError as error:
            raise self.broken(what, error.message) from None

    def lines(self) -> list[DialogLine]:
        return [
            DialogLine(*(self.text(f"{part}{n}") for part in DialogLine._fields))
            for n in self.numbers()
        ]

    def numbers(self) -> range:
        """Names above `num` are left over from constraints that were deleted."""
        return range(1, int(self.number("num", 0)) + 1)

    def constraint(self, n: int) -> Constraint:
        ours = self.prefix == _OWN
        what = f"the hidden names {_OWN}lhs{n} and {_OWN}rhs{n}" if ours else f"constraint {n}"
        relation = Relation(self.choice(f"rel{n}", 0, 6))
        left = self.side(f"lhs{n}", what, cells_only=not ours)
        # Beside int, bin and dif stands only a word, in the user's language.
        if relation in dialog.WORDS:
            return Constraint(left, relation)
        if sides := dialog.original_sides(self.text(f"lhs{n}"), self.text(f"rhs{n}")):
            # As it was given, since a constraint's tolerance follows the size of its sides.
            with suppress(SheetsolveError):
                value, limit = (side(self.calculator, s, self.sheet, follow=True) for s in sides)
                alone = len(left.slots) == len(value.slots) == len(limit.slots) == 1
                if alone and not dialog.is_on_sheet(self.calculator, value, self.sheet):
                    return Constraint(value, relation, limit)
        return Constraint(left, relation, self.side(f"rhs{n}", what, cells_only=False))


def _not_in_dialog(rule: str) -> str:
    return (
        f"Solver's dialog cannot hold the constraint {rule}, so Excel would solve without it. "
        f"sheetsolve keeps it in the sheet's hidden {_OWN} names."
    )


def _own_constraints(names: _Names) -> tuple[list[Constraint], list[str]]:
    """They cannot be deleted in the dialog, so they lapse when it is given other variables."""
    own = _Names(names.calculator, names.sheet, _OWN)
    if own.text("adj") != names.text("adj"):
        lapsed = "The constraints that sheetsolve kept for other variables are no longer used."
        return [], [lapsed] if own.text("adj") else []
    found = [own.constraint(n) for n in own.numbers()]
    return found, [_not_in_dialog(str(constraint)) for constraint in found]


def read(calculator: Calculator, sheet: int) -> Model:
    names = _Names(calculator, sheet)
    # Premium Solver continues a long list of variables in adj1, adj2 and so on.
    lists = sorted(name[7:] for name in names.all if re.fullmatch(r"solver_adj\d*", name))
    parts = [names.side(name, "its variables") for name in lists]
    variables = Side(np.concatenate([p.slots for p in parts]), ",".join(p.text for p in parts))
    constraints = [names.constraint(n) for n in names.numbers()]
    hidden, notices = _own_constraints(names)
    if names.text("int") == _ON:  # LibreOffice's option
        constraints.append(Constraint(variables, Relation.INTEGER))
    # OpenSolver leaves out what is at its own defaults: minimise, and non-negative.
    open_solver = any(name.startswith("opensolver") for name in names.all)
    goal = Goal(names.choice("typ", 2 if open_solver else 1, 3))
    model = _SavedModel(
        sheet,
        "saved",
        objective=names.side("opt", "its objective") if names.text("opt") else None,
        goal=goal,
        target=names.number("val", 0) if goal is Goal.TARGET else 0.0,
        variables=variables,
        constraints=(*constraints, *hidden),
        non_negative=names.number("neg", open_solver or bool(names.text("ver"))) == 1,
        ignores_integers=names.text("rlx") == _ON and names.text("eng") != str(EVOLUTIONARY),
        notices=tuple(notices),
    )
    return replace(model, as_read=model)


def _objection(calculator: Calculator, model: Model, before: Model | None) -> str | None:
    """Why Solver's dialog could not hold the model, if it could not."""
    accepted = (
        [found.text for found in (before.variables, before.objective) if found] if before else []
    )
    for found in (model.variables, model.objective):
        if found and found.text not in accepted:
            if not dialog.is_on_sheet(calculator, found, model.sheet):
                return "Solver needs the objective and the variables on one sheet"
            if len(found.text) > _LONGEST_NAME:
                return "the variables are in too many separate ranges"
    return None


def _choices(model: Model) -> dict[str, str]:
    """All that options can change in a model, apart from its constraints."""
    return {
        "solver_adj": model.variables.text,
        "solver_neg": _ON if model.non_negative else _OFF,
        "solver_opt": model.objective.text if model.objective else "",
        "solver_rlx": _ON if model.ignores_integers else _OFF,
        "solver_typ": str(model.goal.value),
        "solver_val": repr(model.target).removesuffix(".0").upper(),
    }


def _listed(prefix: str, lines: list[DialogLine], kept: int) -> dict[str, str]:
    """Names for the lines after the first so many."""
    names = {f"{prefix}num": str(len(lines))}
    for n, line in enumerate(lines[kept:], kept + 1):
        names |= {f"{prefix}{part}{n}": text for part, text in line._asdict().items()}
    return names


def _constraint_names(
    old: _Names, model: Model, added: Sequence[Constraint], appended: bool
) -> tuple[dict[str, str], list[str]]:
    own = _Names(old.calculator, model.sheet, _OWN)
    shown = old.lines() if appended else []
    hidden = own.lines() if appended and own.text("adj") == old.text("adj") else []
    kept_shown, kept_hidden, notices = len(shown), len(hidden), []
    for constraint in added:
        lines, whole = dialog.lines(old.calculator, model, constraint), dialog.as_it_is(constraint)
        rule = shorten(str(constraint), 200, placeholder=" …")
        if lines and all(map(_fits, lines)):
            shown += [line for line in lines if line not in shown]
        elif not _fits(whole):
            notices.append(f"The constraint {rule} is too long for a workbook, and was not saved.")
        elif whole not in hidden:
            hidden.append(whole)
            notices.append(_not_in_dialog(rule))
    names = _listed("solver_", shown, kept_shown)
    if hidden:
        return names | _listed(_OWN, hidden, kept_hidden), notices
    return names | {name: "" for name in old.all if name.startswith(_OWN)}, notices


def _fits(line: DialogLine) -> bool:
    return max(map(len, line)) <= _LONGEST_NAME


def _engine_names(old: _Names, model: Model, engine: int) -> dict[str, str]:
    """The saved engine stays, unless it is Simplex LP and the model is no longer linear."""
    if engine == SIMPLEX or not is_simplex(old.calculator, model.sheet):
        return {}
    # Evolutionary would stop ignoring the integer constraints.
    chosen = GRG if model.ignores_integers else engine
    return {"solver_eng": str(chosen)} | ({"solver_lin": _OFF} if old.text("lin") else {})


def to_keep(calculator: Calculator, model: Model, engine: int) -> tuple[dict[str, str], list[str]]:
    """The names to define on the sheet of a model that was solved, and notices about them.

    Only those that must change are given. An empty text removes a name.
    """
    old = _Names(calculator, model.sheet)
    before = None
    if isinstance(model, _SavedModel):
        before, model = model.as_read, model.unheld or model
    names, added = _choices(model), list(model.constraints)
    if before:
        names = dict(names.items() - _choices(before).items())
        added = added[len(before.constraints) :]
        if not names and not added:
            return {}, []
    if why := _objection(calculator, model, before):
        stays = " The sheet keeps its earlier model." if old.text("adj") else ""
        return {}, [f"The model was not saved for Excel's dialog: {why}.{stays}"]
    if "solver_adj" in names:
        names |= {name: "" for name in old.all if re.fullmatch(r"solver_adj\d+", name)}
        if old.text("int") == _ON:  # LibreOffice's option would pass to the new variables
            names["solver_int"] = "0"
            added += [c for c in before.constraints if c.left is before.variables] if before else []
    listed, notices = _constraint_names(old, model, added, appended=before is not None)
    names |= listed
    if names.get(f"{_OWN}num"):
        names[f"{_OWN}adj"] = names.get("solver_adj", old.text("adj"))
    if old.text("adj"):
        names |= _engine_names(old, model, engine)
    else:
        settings = _SETTINGS | {"eng": str(engine)}
        names |= {f"solver_{name}": text for name, text in settings.items()}
    names = {name: text for name, text in sorted(names.items()) if text != old.all.get(name, "")}
    if old.text("adj") and names.keys() & {"solver_adj", "solver_opt", "solver_typ"}:
        notices.insert(0, "A file that is written holds this model in place of the saved one.")
    if old.text("neg") == _ON and names.keys() >= {"solver_neg", "solver_adj"}:
        notices.append(
            'Its "Make Unconstrained Variables Non-Negative" is now off, as it was solved.'
        )
    if names and (count := len(model.variables.slots)) > _MOST_VARIABLES:
        notices.append(
            f"The saved model has {count:,} variables, and Excel's own Solver takes at most "
            f"{_MOST_VARIABLES}. Solve it with sheetsolve or OpenSolver."
        )
    return names, notices
