"""The model that Excel's Solver keeps in a sheet's hidden names, read and written."""

import re

import numpy as np

from sheetsolve.cells.book import Book
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.model.locate import one_cell, side
from sheetsolve.model.model import Constraint, Goal, Model, Relation, Side

GRG, SIMPLEX, EVOLUTIONARY = 1, 2, 3
_ON, _OFF = "1", "2"
_NO_LIMIT = "2147483647"
_WORDS = {
    Relation.INTEGER: '"integer"',
    Relation.BINARY: '"binary"',
    Relation.ALL_DIFFERENT: '"AllDifferent"',
}
# The dialog's other settings, at their defaults but for `tol`: we close the integer gap.
_SETTINGS = {
    **dict.fromkeys(["drv", "est", "nwt", "rbv", "scl"], _ON),
    **dict.fromkeys(["msl", "rlx", "sho"], _OFF),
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


class _Names:
    def __init__(self, calculator: Calculator, sheet: int) -> None:
        self.calculator, self.sheet = calculator, sheet
        self.all = {name: text for (s, name), text in calculator.book.names.items() if s == sheet}

    def text(self, name: str) -> str:
        return self.all.get("solver_" + name, "").strip().removeprefix("=")

    def broken(self, what: str, why: str) -> SheetsolveError:
        title = self.calculator.book.sheets[self.sheet].name
        return SheetsolveError(
            f"the Solver model on {title!r} is broken in {what}: {why.split('. ')[0].rstrip('.')}. "
            "Mend it in Solver's dialog, or give the model with --minimize or --maximize and --by."
        )

    def number(self, name: str, default: float) -> float:
        try:
            return float(self.text(name).strip('"') or default)
        except ValueError:
            raise self.broken(f"solver_{name}", f"{self.text(name)} is not a number") from None

    def choice(self, name: str, default: int, highest: int) -> int:
        if (number := self.number(name, default)) not in range(1, highest + 1):
            raise self.broken(f"solver_{name}", f"it must be from 1 to {highest}")
        return int(number)

    def side(self, name: str, what: str, cells_only: bool = True) -> Side:
        try:
            if not self.text(name):
                raise SheetsolveError(f"solver_{name} is missing")
            if name == "opt":
                return one_cell(self.calculator, self.text(name), self.sheet)
            return side(self.calculator, self.text(name), self.sheet, cells_only, follow=True)
        except SheetsolveError as error:
            raise self.broken(what, error.message) from None


def read(calculator: Calculator, sheet: int) -> Model:
    names = _Names(calculator, sheet)
    # Premium Solver continues a long list of variables in adj1, adj2 and so on.
    lists = sorted(name[7:] for name in names.all if re.fullmatch(r"solver_adj\d*", name))
    parts = [names.side(name, "its variables") for name in lists]
    variables = Side(np.concatenate([p.slots for p in parts]), ",".join(p.text for p in parts))
    constraints = []
    # Names above `num` are left over from constraints that were deleted.
    for n in range(1, int(names.number("num", 0)) + 1):
        relation = Relation(names.choice(f"rel{n}", 0, 6))
        left = names.side(f"lhs{n}", f"constraint {n}")
        # Beside int, bin and dif stands only a word, in the user's language.
        right = None if relation in _WORDS else names.side(f"rhs{n}", f"constraint {n}", False)
        constraints.append(Constraint(left, relation, right))
    if names.text("int") == _ON:  # LibreOffice's option
        constraints.append(Constraint(variables, Relation.INTEGER))
    # OpenSolver leaves out what is at its own defaults: minimise, and non-negative.
    open_solver = any(name.startswith("opensolver") for name in names.all)
    goal = Goal(names.choice("typ", 2 if open_solver else 1, 3))
    return Model(
        sheet,
        "saved",
        objective=names.side("opt", "its objective") if names.text("opt") else None,
        goal=goal,
        target=names.number("val", 0) if goal is Goal.TARGET else 0.0,
        variables=variables,
        constraints=tuple(constraints),
        non_negative=names.number("neg", open_solver or bool(names.text("ver"))) == 1,
        ignores_integers=names.text("rlx") == _ON and names.text("eng") != str(EVOLUTIONARY),
    )


def objection(calculator: Calculator, model: Model) -> str | None:
    """Why Solver's dialog could not hold the model, if it could not."""
    lefts = [model.variables, *(c.left for c in model.constraints)]
    for found in [*lefts, *([model.objective] if model.objective else [])]:
        if calculator.store.is_aside(found.slots).any():
            return f"Solver needs cells where it has {found.text}"
        if (calculator.store.places(found.slots)[0] != model.sheet).any():
            return "Solver needs the objective, variables and constraints on one sheet"
    for constraint in model.constraints:
        if constraint.right and constraint.right.typed and len(constraint.right.slots) > 1:
            return f"Solver needs cells or one number where it has {constraint.right.text}"
    return None


def as_names(model: Model, engine: int) -> dict[str, str]:
    names = {
        **_SETTINGS,
        "adj": model.variables.text,
        "eng": str(engine),
        "neg": _ON if model.non_negative else _OFF,
        "num": str(len(model.constraints)),
        "typ": str(model.goal.value),
        "val": repr(model.target).removesuffix(".0"),
    }
    if model.objective:
        names["opt"] = model.objective.text
    for n, constraint in enumerate(model.constraints, 1):
        names[f"lhs{n}"] = constraint.left.text
        names[f"rel{n}"] = str(constraint.relation.value)
        names[f"rhs{n}"] = (
            constraint.right.text if constraint.right else _WORDS[constraint.relation]
        )
    return {f"solver_{name}": text for name, text in sorted(names.items())}


def to_keep(calculator: Calculator, model: Model, engine: int) -> tuple[dict[str, str], list[str]]:
    """The names to define on the sheet of a model that was solved, and notices about them."""
    if model.sheet in sheets_with_models(calculator.book):
        return {}, []
    if why := objection(calculator, model):
        return {}, [f"The model was not saved for Excel's dialog: {why}."]
    return as_names(model, engine), []
