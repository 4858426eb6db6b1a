"""The syntax tree. Nodes compare by identity, and equal parts of one formula are one node."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sheetsolve.cells.values import Scalar
from sheetsolve.formula.tokens import Rectangle, Varying


class Node:
    __slots__ = ()

    @property
    def children(self) -> tuple["Node", ...]:
        return ()


@dataclass(eq=False, slots=True)
class Literal(Node):
    value: Scalar | Varying  # None is an argument left empty


@dataclass(eq=False, slots=True)
class Matrix(Node):
    rows: tuple[tuple[Scalar, ...], ...]


@dataclass(eq=False, slots=True)
class Cells(Node):
    sheets: tuple[str, ...]  # none, one, or the two ends of a 3-D reference
    rectangle: Rectangle


@dataclass(eq=False, slots=True)
class Name(Node):
    sheets: tuple[str, ...]
    name: str  # in lower case

    @property
    def function(self) -> str | None:
        """The function that it names in place of a LAMBDA, as in BYROW(A1:B9,SUM)."""
        return self.name[7:].upper() if self.name.startswith("_xleta.") else None


@dataclass(eq=False, slots=True)
class TablePart(Node):
    table: str  # empty for the table that the formula stands in
    rows: frozenset[str]  # "#all", "#data", "#headers", "#totals", "#this row"
    columns: tuple[str, ...]


@dataclass(eq=False, slots=True)
class Unreadable(Node):
    reason: str
    is_link: bool = False  # so it hides no reference to this workbook


@dataclass(eq=False, slots=True)
class Call(Node):
    """A function, or an operator under its symbol."""

    name: str
    arguments: tuple[Node, ...]
    serial: int  # tells one RAND() of a formula from another
    chained: int = 0  # how many operators lie along its first arguments, as in A1+A2+A3+A4

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments


def walk(
    root: Node, children: Callable[[Node], tuple[Node, ...]] = lambda node: node.children
) -> Iterator[Node]:
    """Each node once. Not recursive, as a sum may have thousands of terms."""
    seen, stack = {root}, [root]
    while stack:
        node = stack.pop()
        yield node
        for child in reversed(children(node)):
            if child not in seen:
                seen.add(child)
                stack.append(child)
