"""What to solve, in terms of cells."""

import re
from dataclasses import dataclass
from enum import Enum

from sheetsolve.arrays import Ints
from sheetsolve.errors import SheetsolveError


class Goal(Enum):
    """With the numbers that Solver saves."""

    MAXIMIZE = 1
    MINIMIZE = 2
    TARGET = 3


class Relation(Enum):
    AT_MOST = 1
    EQUAL = 2
    AT_LEAST = 3
    INTEGER = 4
    BINARY = 5
    ALL_DIFFERENT = 6

    def __str__(self) -> str:
        return ("<=", "=", ">=", "integer", "binary", "alldifferent")[self.value - 1]


@dataclass(frozen=True)
class Side:
    """Cells, or a number or formula that has been given cells of its own off the sheet."""

    slots: Ints  # row by row
    text: str  # as a defined name would hold it
    typed: bool = False  # a formula typed in place of cells or a number
    computed: bool = False  # cells that a formula chose, and might not choose again

    def __str__(self) -> str:
        return re.sub(r"""('[^']*'|"[^"]*")|\$""", r"\1", self.text)


@dataclass(frozen=True)
class Constraint:
    left: Side
    relation: Relation
    right: Side | None = None

    def __str__(self) -> str:
        return f"{self.left} {self.relation}" + (f" {self.right}" if self.right else "")


@dataclass(frozen=True)
class Model:
    sheet: int
    source: str  # "options", "saved" or "detected"
    objective: Side | None
    goal: Goal
    variables: Side
    target: float = 0.0
    constraints: tuple[Constraint, ...] = ()
    non_negative: bool = False  # for the variables with no lower bound of their own
    ignores_integers: bool = False
    notices: tuple[str, ...] = ()
    doubt: SheetsolveError | None = None  # what the user must settle before it is solved
