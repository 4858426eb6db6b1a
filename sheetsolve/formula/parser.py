"""Tokens to a syntax tree, with Excel's precedence.

Negation binds tighter than ^, so -2^2 is 4, and ^ associates to the left.
"""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from sheetsolve.cells.values import ErrorValue, Scalar
from sheetsolve.formula.depth import room_to_recurse
from sheetsolve.formula.syntax import (
    Call,
    Cells,
    Literal,
    Matrix,
    Name,
    Node,
    TablePart,
    Unreadable,
)
from sheetsolve.formula.tokens import FormulaError, Rectangle, Token, Varying, scan
from sheetsolve.limits import DEEPEST_NESTING, LONGEST_FORMULA

_COMPARISON, _PERCENT, _SIGN, _INTERSECTION, _RANGE = 1, 6, 7, 8, 9
_BINDING = {
    **dict.fromkeys(["=", "<>", "<", "<=", ">", ">="], _COMPARISON),
    "&": 2,
    "+": 3,
    "-": 3,
    "*": 4,
    "/": 4,
    "^": 5,
    "%": _PERCENT,
    " ": _INTERSECTION,
    ":": _RANGE,
}
_CHAINING = {*_BINDING, "negate", "intersect"}
_PREFIXES = re.compile(r"^(?:_XLFN\.|_XLWS\.)+")
_OPERANDS = {"rectangle", "name", "table", "sheet", "function"}
_BRACKETED = re.compile(r"\[((?:'.|[^\[\]'])*)\]", re.DOTALL)
_END: Token = ("end", "")
_OPEN, _CLOSE, _COMMA = (("operator", symbol) for symbol in "(),")


def parse(tokens: Sequence[Token], whole_cell: bool = False) -> Node:
    """With `whole_cell`, a last + or - is marked, as Excel rounds a near-zero result there."""
    parser = _FormulaParser(tokens)
    try:
        with room_to_recurse:
            root = parser.union()
    except RecursionError:
        raise FormulaError("it has too many signs in a row") from None
    if parser.peek() != _END:
        raise parser.unexpected()
    if whole_cell and isinstance(root, Call) and root.name in "+-" and root is not parser.enclosed:
        return Call("last" + root.name, root.arguments, root.serial, root.chained)
    return root


def parse_text(text: str, row: int = 1, column: int = 1) -> Node:
    """A defined name's formula is stored as it would stand in A1."""
    return parse([token for token, _ in scan(text.strip().removeprefix("="), row, column)])


def _without_spaces(tokens: Sequence[Token]) -> list[Token]:
    """A space between two references is their intersection; any other means nothing."""
    kept: list[Token] = []
    for token, following in zip(tokens, [*tokens[1:], _END]):
        if token[0] != "space":
            kept.append(token)
        elif (
            kept
            and (kept[-1][0] in ("rectangle", "name", "table") or kept[-1] == _CLOSE)
            and (following[0] in _OPERANDS or following == _OPEN)
        ):
            kept.append(("operator", " "))
    return [*kept, _END]


class _FormulaParser:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = _without_spaces(tokens)
        self.at = 0
        self.nesting = 0
        self.enclosed: Node | None = None  # what the latest parentheses held
        self.made: dict[Hashable, Node] = {}

    def peek(self) -> Token:
        return self.tokens[self.at]

    def accept(self, symbol: str) -> bool:
        found = self.tokens[self.at] == ("operator", symbol)
        self.at += found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected()

    def open(self) -> None:
        self.nesting += 1
        if self.nesting > DEEPEST_NESTING:
            raise FormulaError(f"it is nested more than {DEEPEST_NESTING} deep")

    def close(self) -> None:
        self.expect(")")
        self.nesting -= 1

    def unexpected(self) -> FormulaError:
        kind, text = self.peek()
        if kind == "too long":
            return FormulaError(f"it is longer than the limit of {LONGEST_FORMULA:,} characters")
        if kind == "end":
            return FormulaError("it ends too early")
        return FormulaError(f"unexpected {repr(text) if isinstance(text, str) else 'value'}")

    def shared(self, make: Callable[..., Node], *fields: Any) -> Node:
        # The type is in the key because True == 1.0.
        key = (make, type(fields[0]), *fields)
        if key not in self.made:
            self.made[key] = make(*fields)
        return self.made[key]

    def call(self, name: str, *arguments: Node) -> Node:
        call = Call(name, arguments, self.at)
        if name in _CHAINING and isinstance(arguments[0], Call):
            call.chained = arguments[0].chained + 1
        return call if name.startswith("RAND") else self.made.setdefault((name, arguments), call)

    def union(self) -> Node:
        parts = [self.expression()]
        while self.accept(","):
            parts.append(self.expression())
        return parts[0] if len(parts) == 1 else self.call(",", *parts)

    def expression(self, floor: int = _COMPARISON) -> Node:
        node = self.operand()
        while True:
            kind, symbol = self.peek()
            binding = _BINDING.get(str(symbol), 0) if kind == "operator" else 0
            if binding < floor:
                return node
            self.at += 1
            right = () if symbol == "%" else (self.expression(binding + 1),)
            node = self.call("intersect" if symbol == " " else str(symbol), node, *right)

    def operand(self) -> Node:
        if self.accept("-"):
            return self.call("negate", self.expression(_SIGN))
        if self.accept("+"):
            return self.expression(_SIGN)
        if self.accept("@"):
            return self.call("SINGLE", self.expression(_RANGE))
        node = self.primary()
        while isinstance(node, Call) and self.accept("("):
            node = self.call("apply", node, *self.arguments())
        if self.peek()[0] == "spill":
            self.at += 1
            return self.call("ANCHORARRAY", node)
        return node

    def primary(self) -> Node:
        if self.accept("("):
            self.open()
            self.enclosed = self.union()
            self.close()
            return self.enclosed
        if self.accept("{"):
            return self.matrix()
        kind, text = self.peek()
        if isinstance(text, Varying):
            self.at += 1
            return self.shared(Literal, text)
        if kind == "sheet":
            self.at += 1
            return self.qualified(str(text)[:-1])
        if kind == "error" and self.tokens[self.at + 1][0] == "rectangle":
            self.at += 2  # #REF!A1 is what remains of a reference to a deleted sheet
            return Literal(ErrorValue.REF)
        if kind == "rectangle" or (
            kind in _OPERANDS and str(text).upper() not in ("TRUE", "FALSE")
        ):
            return self.reference(())
        return self.shared(Literal, self.constant())

    def constant(self) -> Scalar:
        kind, token = self.peek()
        text = str(token)
        value: Scalar
        if kind == "number" and math.isfinite(float(text)):
            value = float(text)
        elif kind == "text":
            value = text[1:-1].replace('""', '"')
        elif kind == "error":
            value = ErrorValue(text.upper())
        elif kind == "name" and text.upper() in ("TRUE", "FALSE"):
            value = text.upper() == "TRUE"
        else:
            raise self.unexpected()
        self.at += 1
        return value

    def qualified(self, prefix: str) -> Node:
        if prefix.startswith("'"):
            prefix = prefix[1:-1].replace("''", "'")
        if self.peek()[0] == "error":
            return Literal(self.constant())
        prefix = prefix.removeprefix("[0]")  # book 0 is this one
        node = self.reference(tuple(prefix.split(":", 1)) if prefix else ())
        return Unreadable("links to another file", is_link=True) if "[" in prefix else node

    def reference(self, sheets: tuple[str, ...]) -> Node:
        kind, text = self.peek()
        if kind not in _OPERANDS or kind == "sheet" or isinstance(text, Varying):
            raise self.unexpected()
        self.at += 1
        if isinstance(text, Rectangle):
            return self.shared(Cells, sheets, text)
        if kind == "name":
            return self.shared(Name, sheets, text.lower())
        if kind == "table":
            return self.shared(TablePart, *_table_part(text))
        return self.call(_PREFIXES.sub("", text[:-1].upper()), *self.arguments())

    def arguments(self) -> list[Node]:
        found: list[Node] = []
        self.open()
        while self.accept(",") if found else self.peek() != _CLOSE:
            empty = self.peek() in (_COMMA, _CLOSE)
            found.append(Literal(None) if empty else self.expression())
        self.close()
        return found

    def matrix(self) -> Node:
        rows: list[tuple[Scalar, ...]] = []
        while not rows or self.accept(";"):
            row: list[Scalar] = []
            while not row or self.accept(","):
                negative = not self.accept("+") and self.accept("-")
                value = self.constant()
                row.append(-value if negative and isinstance(value, float) else value)
            rows.append(tuple(row))
        self.expect("}")
        if len(set(map(len, rows))) > 1:
            raise FormulaError("the rows of an array constant differ in length")
        return Matrix(tuple(rows))


def _table_part(text: str) -> tuple[str, frozenset[str], tuple[str, ...]]:
    table, _, inside = text[:-1].partition("[")
    rows = {"#this row"} if inside.lstrip().startswith("@") else set()
    inside = inside.lstrip()[1:] if rows else inside
    columns = []
    for item in _BRACKETED.findall(inside) if inside.lstrip().startswith("[") else [inside]:
        if item.startswith("#"):
            rows.add(item.lower())
        elif item:
            columns.append(re.sub(r"'(.)", r"\1", item).lower())
    return table.lower(), frozenset(rows or {"#data"}), tuple(columns)
