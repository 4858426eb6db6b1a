"""Algebra as people type it, to a cell's formula.

The two differ: Excel takes -x^2 as (-x)^2, a^b^c as (a^b)^c, and b1 as a cell. Only numbers,
operators and known functions pass into the formula. A name becomes what its caller says.
"""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sheetsolve.formula.stored import as_stored
from sheetsolve.functions.signature import Kind
from sheetsolve.functions.site import RANDOM
from sheetsolve.functions.table import find

EULER = "EXP(1)"
COMPARISONS = ("<=", ">=", "=", "<>", "<", ">")
# The functions that people write with no brackets, as in ln x.
FAMILIAR = ("exp", "ln", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "tanh", "abs")

_Read = TypeVar("_Read")

_DEEPEST = 60  # Excel allows 64 levels of functions
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_RAISED + "⁻", "0123456789-")
_LETTER = rf"[^\W{_RAISED}]"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{_LETTER}+(?:\.{_LETTER}+)*)"
    r"""|(?P<quoted>"[^"]+"|'[^']+'|`[^`]+`|“[^”]+”)"""
    rf"|(?P<raised>⁻?[{_RAISED}]+)"
    r"|(?P<sign>\*\*|[<>=!]=|<>|\S)"
)
_SIGNS = {"**": "^", "==": "=", "!=": "<>", "≤": "<=", "≥": ">=", "≠": "<>", "~": "="}
_SIGNS |= dict(zip("×·⋅∙÷−–[]{}", "****/--()()"))
# A column with such a name, as "Dose (mg)" or "[S]", cannot be mistaken for algebra.
_NEEDS_NO_QUOTES = re.compile(r"(?![\d.(])(?:[^-+*/^=<>,()\[\]]|\([^()]*\)|\[[^\[\]]*\])+")

_SPELLINGS = {"POW": "POWER", "SGN": "SIGN", "LGAMMA": "GAMMALN"}
_SPELLINGS |= {f"ARC{name}": f"A{name}" for name in ("SIN", "COS", "TAN", "SINH", "COSH", "TANH")}
_OF_SEVERAL = {"IF", "AND", "OR", "MIN", "MAX"}
_ON_NUMBERS = {Kind.NUMBER, Kind.INTEGER, Kind.LOGICAL}


class Fault(Exception):
    """Its message completes "the equation …"."""


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, quoted or sign
    text: str


def tokens(text: str, columns: Collection[str] = ()) -> list[Token]:
    odd = (name for name in columns if not name.isidentifier() and _NEEDS_NO_QUOTES.fullmatch(name))
    spelled_out, found, at = sorted(odd, key=len, reverse=True), [], 0
    while match := _TOKEN.search(text, at):
        kind, word, start, at = match.lastgroup or "", match[0], match.start(), match.end()
        for name in (name for name in spelled_out if text.startswith(name, start)):
            if not text[start + len(name) :][:1].isalnum() and len(name) >= len(word):
                kind, word, at = "quoted", f'"{name}"', start + len(name)
                break
        if kind == "raised":
            found += tokens("^" + word.translate(_LOWERED))
        else:
            found.append(Token(kind, word[1:-1] if kind == "quoted" else _SIGNS.get(word, word)))
    return found


def is_sign(token: Token, *signs: str) -> bool:
    return token.kind == "sign" and token.text in signs


def sides(whole: Sequence[Token]) -> tuple[list[list[Token]], list[str]]:
    """What stands between the comparisons that are in no brackets, and those comparisons."""
    found: list[list[Token]] = [[]]
    between, depth = [], 0
    for token in whole:
        depth += is_sign(token, "(") - is_sign(token, ")")
        if not depth and is_sign(token, *COMPARISONS):
            between.append(token.text)
            found.append([])
        else:
            found[-1].append(token)
    return found, between


def _call(typed: str, arguments: list[str]) -> str:
    name, count = _SPELLINGS.get(typed.upper(), typed.upper()), len(arguments)
    if count == 1 and name in ("LOG", "LOG2"):
        return f"LN({arguments[0]})" if name == "LOG" else f"LOG({arguments[0]},2)"
    if (function := find(name)) is None:
        raise Fault(
            f"uses {typed}, which is no function. To multiply, write {typed}*(…). Functions have "
            "Excel's names, as exp, ln, sqrt and sin."
        )
    parameters = function.signature.parameters(count)
    if parameters is None or (name in _OF_SEVERAL and count < 2 + (name == "IF")):
        raise Fault(
            f"gives {typed} {count} {'value' if count == 1 else 'values'}, which it cannot take. "
            "A column stands for its value in one row."
        )
    plain = count and all(parameter.kind in _ON_NUMBERS for parameter in parameters[:count])
    if name in RANDOM or not (plain or name in _OF_SEVERAL or name == "PI"):
        raise Fault(
            f"uses {typed}, which is not a function of one row's numbers. Work that out in a "
            "column of the data."
        )
    return f"{as_stored(name + '()')[:-1]}{','.join(arguments)})"


class _Reader:
    """Each method gives a formula, and `_signed` also whether that is one piece to Excel."""

    def __init__(self, whole: Sequence[Token], meaning: Callable[[Token], str]) -> None:
        self.rest, self.meaning = [Token("end", ""), *reversed(whole)], meaning
        self.previous, self.depth = Token("sign", ""), 0

    def _next(self) -> Token:
        self.previous = self.rest.pop()
        return self.previous

    def _take(self, *signs: str) -> str:
        return self._next().text if is_sign(self.rest[-1], *signs) else ""

    def unexpected(self) -> Fault:
        before, token = self.previous, self.rest[-1]
        if token.kind == "end" and before.kind == "sign" and before.text != ")":
            words = "ends too soon. Complete it."
        elif token.kind == "end" or (is_sign(token, ")") and not self.depth):
            words = "has a bracket with no partner. Check them."
        elif token.kind != "sign" and before.kind == "name" and before.text.lower() in FAMILIAR:
            words = f"has no brackets after {before.text}. Write {before.text}({token.text})."
        elif token.kind != "sign" or token.text == "(":
            words = (
                f"has nothing between {before.text} and {token.text}. To multiply, write "
                f"{before.text}*{token.text}. A column's name with spaces goes in quotes."
            )
        else:
            words = f"has {token.text!r} where it cannot stand. Write it like a*exp(-b*x)+0.5."
        return Fault(words)

    def sum(self) -> str:
        """Excel's + - * and / already bind as they should."""
        text = self._signed()[0]
        while sign := self._take("+", "-", "*", "/"):
            operand = self._signed()[0]
            text += sign + (f"({operand})" if operand[0] == "-" else operand)
        return text

    def _piece(self) -> str:
        text, whole = self._nested(self._signed)
        return text if whole else f"({text})"

    def _nested(self, read: Callable[[], _Read]) -> _Read:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise Fault("is nested too deeply for a formula. Simplify it.")
        found = read()
        self.depth -= 1
        return found

    def _signed(self) -> tuple[str, bool]:
        while self._take("+"):
            pass
        if self._take("-"):
            return "-" + self._piece(), False
        base = self._operand()
        if not self._take("^"):
            return base, True
        power = self._piece()
        return (f"EXP({power})", True) if base == EULER else (f"{base}^{power}", False)

    def _compared(self) -> str:
        text = self.sum()
        return text + sign + self.sum() if (sign := self._take(*COMPARISONS)) else text

    def _bracketed(self, several: bool) -> list[str]:
        found = [] if several and is_sign(self.rest[-1], ")") else [self._compared()]
        while several and self._take(","):
            found.append(self._compared())
        if not self._take(")"):
            raise self.unexpected()
        return found

    def _operand(self) -> str:
        if self._take("("):
            return f"({self._nested(lambda: self._bracketed(False))[0]})"
        if self.rest[-1].kind in ("sign", "end"):
            raise self.unexpected()
        token = self._next()
        if token.kind == "number":
            if not math.isfinite(float(token.text)):
                raise Fault(f"has {token.text:.40}, which is too large for a cell.")
            return repr(float(token.text)).upper().removesuffix(".0")
        if token.kind == "name" and self._take("("):
            return _call(token.text, self._nested(lambda: self._bracketed(True)))
        return self.meaning(token)


def formula(whole: Sequence[Token], meaning: Callable[[Token], str]) -> str:
    if any(is_sign(token, "!", "$", ":") for token in whole):
        raise Fault("refers to cells or to another file. Use the names of columns.")
    reader = _Reader(whole, meaning)
    text = reader.sum()
    if len(reader.rest) > 1:
        raise reader.unexpected()
    return text
