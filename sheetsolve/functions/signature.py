"""A function's parameters, declared in one line such as "number integer=0 (range key)*".

| suffix | the argument is | left out | left empty, as in F(1,,2) |
|---|---|---|---|
| none | required | | blank |
| `=1` | optional | 1 | blank, so 0, "" or FALSE |
| `~1` | optional | 1 | 1 |
| `?` | optional | None | None |
| `*`, `+` | repeated; with `+` at least once | | blank |
"""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cache

from sheetsolve.cells.values import Scalar


class Kind(Enum):
    # One value. A range in its place is intersected, or lifts the function over an array.
    # An error in any of the first five is the result. The variables act on the result in steps
    # through the last four of them.
    NUMBER = "number"
    INTEGER = "integer"
    LOGICAL = "logical"
    TEXT = "text"
    KEY = "key"  # of any type
    VALUE = "value"  # of any type; the function deals with errors and dependence

    RANGE = "range"  # a Reference, or the Values of an expression
    AREAS = "areas"  # as RANGE, but a union or 3-D reference is passed as Areas
    ARRAY = "array"  # as RANGE, but an expression is an array formula even in an ordinary cell
    TABLE = "table"  # as ARRAY and AREAS together
    PLACE = "place"  # as TABLE, but only the address matters, so it is no precedent
    ANY = "any"  # as TABLE, or a LAMBDA
    LAZY = "lazy"
    LAMBDA = "lambda"


SCALARS = frozenset({Kind.NUMBER, Kind.INTEGER, Kind.LOGICAL, Kind.TEXT, Kind.KEY, Kind.VALUE})

_PARAMETER = re.compile(r"\(?(\w+)(?:([=~])(\S*?)|(\?))?\)?([*+])?")


@dataclass(frozen=True)
class Parameter:
    kind: Kind
    optional: bool = False
    default: Scalar = None
    empty_is_default: bool = False


@dataclass(frozen=True)
class Signature:
    fixed: tuple[Parameter, ...]
    repeated: tuple[Parameter, ...]
    fewest: int

    def parameters(self, count: int) -> tuple[Parameter, ...] | None:
        """Those for a call with so many arguments, then any left out. None if it cannot be."""
        extra = max(count - len(self.fixed), 0)
        if count < self.fewest or (extra and (not self.repeated or extra % len(self.repeated))):
            return None
        if not extra:
            return self.fixed
        return self.fixed + self.repeated * (extra // len(self.repeated))


def _default(text: str | None) -> Scalar:
    if text in ("TRUE", "FALSE"):
        return text == "TRUE"
    return float(text) if text and re.fullmatch(r"-?\d[\d.]*", text) else text


@cache
def signature(line: str) -> Signature:
    fixed: list[Parameter] = []
    repeated: list[Parameter] = []
    for word in line.split():
        match = _PARAMETER.fullmatch(word)
        if not match:
            raise ValueError(f"bad parameter {word!r}")
        kind, sign, default, absent, repeat = match.groups()
        parameter = Parameter(
            Kind(kind), bool(sign or absent), _default(default), sign == "~" or bool(absent)
        )
        (repeated if repeat or repeated or word[0] == "(" else fixed).append(parameter)
    required = sum(not parameter.optional for parameter in fixed)
    return Signature(tuple(fixed), tuple(repeated), required + len(repeated) * line.endswith("+"))
