"""An equation to fit: which of its names are columns, and which are coefficients."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sheetsolve.cells.headings import plain_name, without_unit
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data import Data
from sheetsolve.fitting.designs import algebra
from sheetsolve.fitting.designs.algebra import Fault, Token, is_sign
from sheetsolve.fitting.designs.curves import CURVES
from sheetsolve.fitting.designs.design import MOST_TERMS
from sheetsolve.fitting.designs.inputs import Factor
from sheetsolve.results.diagnostics import listed

_CONSTANTS = dict.fromkeys(["pi", "Pi", "PI", "π"], "PI()")
_CONSTANTS |= {spelled: name for name in ("TRUE", "FALSE") for spelled in (name, name.lower())}
_KIND = re.compile(r"(.*\S)\s+(int|integer|bin|binary)\s*", re.IGNORECASE)
_LONGEST = 8192  # characters, in one of Excel's formulas
_LONGEST_PLACE = len("Model!$AA$100")


@contextmanager
def _quoting(what: str, text: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        shown = text if len(text) <= 80 else text[:79] + "…"
        raise SheetsolveError(f"{what} {shown!r} {fault}") from None


@dataclass(frozen=True)
class Equation:
    text: str  # its right side, as typed
    template: str  # a formula, with {b0} for coefficient 0 and {x0} for input 0
    coefficients: tuple[str, ...]
    inputs: tuple[Factor, ...]
    notices: tuple[str, ...] = ()

    def _position(self, name: str) -> int:
        """A name in another letter case will do, if it can mean only one coefficient."""
        names = self.coefficients
        found = [name] if name in names else [n for n in names if n.lower() == name.lower()]
        if len(found) != 1:
            raise Fault(f"names {name}, which is not a coefficient. They are {', '.join(names)}.")
        return names.index(found[0])

    def starts(self, given: Mapping[str, float]) -> dict[str, float]:
        starts = dict.fromkeys(self.coefficients, 1.0)
        for name, value in given.items():
            with _quoting("--start", f"{name}={value:g}"):
                starts[self.coefficients[self._position(name.strip())]] = value
        return starts

    def rule(self, text: str) -> str:
        """A constraint on the coefficients, with them as in the template."""

        def meaning(token: Token) -> str:
            constant = token.text not in self.coefficients and _CONSTANTS.get(token.text)
            return constant or f"{{b{self._position(token.text)}}}"

        with _quoting("the constraint", text):
            if kind := _KIND.fullmatch(text):
                return f"{{b{self._position(kind[1].strip())}}} {kind[2]}"
            parts, signs = algebra.sides(algebra.tokens(text))
            if not signs or not {"<=", "=", ">="}.issuperset(signs):
                raise Fault(f'needs <=, = or >=. Write it like "{self.coefficients[0]}>=0".')
            formulas = (algebra.formula(part, meaning) for part in parts)
            rule = "".join(part + sign for part, sign in zip(formulas, [*signs, ""]))
            if "{" not in rule:
                raise Fault("names no coefficient. Name one, or leave it out.")
            return rule


def _is_slip(name: str, column: str) -> bool:
    """Whether one key typed wrongly gives the name. People name coefficients bAge or Age0."""
    name, column = plain_name(name), plain_name(column)
    if name == 2 * column:
        return True
    if min(len(name), len(column)) < 3 or column in (name, name[1:], name.rstrip("0123456789")):
        return False
    while name and name[:1] == column[:1]:
        name, column = name[1:], column[1:]
    swapped = name[1::-1] + name[2:]
    return column in (name[1:], swapped) or column[1:] in (name, name[1:])


def _run_together(name: str, column: str) -> str | None:
    """What a name such as bx or lnx was meant to be. Ks and Tm are subscripts, and cost a word."""
    if not name.endswith(column) or name == "cost":
        return None
    head = name.removesuffix(column)
    if head in algebra.FAMILIAR:
        return f"{head}({column})"
    is_subscript = head.isupper() and column.islower() and column not in ("x", "t")
    return f"{head}*{column}" if re.fullmatch(r"[^\W\d]\d*", head) and not is_subscript else None


def _multiplies(whole: Sequence[Token], name: str, column: str) -> bool:
    """As in bx*x or bAge*log(Age), where a coefficient is named after its column."""
    for way in (whole, whole[::-1]):
        for i in (i for i, token in enumerate(way[:-1]) if token.text == name):
            names = (t.text for t in way[i + 1 :] if t.kind in ("name", "quoted"))
            nearest = next((one for one in names if one.lower() not in algebra.FAMILIAR), "")
            if is_sign(way[i + 1], "*") and plain_name(without_unit(nearest)) == plain_name(column):
                return True
    return False


class _Names:
    """What each name of a typed equation stands for."""

    def __init__(
        self,
        data: Data,
        whole: Sequence[Token],
        y: Factor,
        x: Factor | None,
        started: Sequence[str],
    ) -> None:
        self.data, self.whole, self.y, self.x, self.started = data, whole, y, x, started
        self.typed = {token.text for token in whole if token.kind in ("name", "quoted")}
        self.has_column = not self.typed.isdisjoint([*data.names, *["x"] * bool(x)])
        # As the base of a power e is Euler's number, and elsewhere a coefficient like d.
        after = [*whole[1:], Token("end", "")]
        self.powers = {is_sign(b, "^") for a, b in zip(whole, after) if a == Token("name", "e")}
        self.notices: dict[str, str] = {}

    def _alike(self, name: str) -> str | None:
        """The column that a name means, though its letter case or a unit differs."""
        names = (n for n in self.data.names if n not in self.typed and n != self.y.column)
        alike = [n for n in names if plain_name(name) in map(plain_name, (n, without_unit(n)))]
        if len(alike) > 1:
            raise Fault(f"has {name}, which could be {' or '.join(alike)}. Spell it out.")
        if not alike:
            return None
        if len(name) == 1 and self.has_column and name != without_unit(alike[0]):
            self.notices[name] = f"{name} is taken as a coefficient, not as the column {alike[0]}."
            return None
        self.notices[name] = f"{name} is taken as the column {alike[0]}."
        return alike[0]

    def _refuse_a_slip(self, name: str) -> None:
        columns = [without_unit(one) for one in self.data.names if one != self.y.column]
        for column in columns + ["x"] * bool(self.x):
            if (meant := _run_together(name, column)) and not _multiplies(self.whole, name, column):
                raise Fault(
                    f"has {name}, which looks like {meant}. Write that, or if it is a coefficient "
                    f"add --start {name}=1."
                )
        for column in self.data.names:
            if column != self.y.column and _is_slip(name, without_unit(column)):
                raise Fault(
                    f"has {name}, which is nearly the column {column}. Correct it, or if it is a "
                    f"coefficient add --start {name}=1."
                )

    def meaning(self, token: Token) -> Factor | str | None:
        """An input, or a constant's formula. None for a coefficient."""
        name = token.text
        if name == "x" and self.x:
            return self.x
        if token.kind == "quoted" or name in self.data.names:
            return Factor(self.data.column(name).name)
        if name in self.started:
            return None
        if name == "e" and True in self.powers:
            if False in self.powers:
                raise Fault("uses e both as 2.718… and as a coefficient. Write exp(…).")
            return algebra.EULER
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if column := self._alike(name):
            return Factor(column)
        self._refuse_a_slip(name)
        return None


def _equation(
    text: str, whole: Sequence[Token], meaning: Callable[[Token], Factor | str | None]
) -> Equation:
    coefficients: dict[str, int] = {}
    inputs: dict[Factor, int] = {}

    def placed(token: Token) -> str:
        meant = meaning(token)
        if isinstance(meant, Factor):
            return f"{{x{inputs.setdefault(meant, len(inputs))}}}"
        return meant or f"{{b{coefficients.setdefault(token.text, len(coefficients))}}}"

    template = algebra.formula(whole, placed)
    if (
        len(coefficients) > MOST_TERMS
        or len(template) + _LONGEST_PLACE * template.count("{") > _LONGEST
    ):
        raise Fault("is too long for a cell's formula. Simplify it.")
    return Equation(text, template, tuple(coefficients), tuple(inputs))


def named(curve: str, x: Factor) -> Equation:
    text = CURVES[curve]
    meanings: dict[str, Factor | str] = {**_CONSTANTS, "x": x}
    whole = algebra.tokens(text)
    if not x.column.isidentifier() or (x.column != "x" and Token("name", x.column) in whole):
        x = replace(x, column=f'"{x.column}"')
    text = re.sub(r"\bx\b", lambda _: x.spelled if x.power == 1 else f"({x.spelled})", text)
    return _equation(text, whole, lambda token: meanings.get(token.text))


def _is_response(left: Sequence[Token], data: Data, y: str) -> bool:
    """As "y", "f(x)" or the response's own name. A formula starts with = alone."""
    texts = [token.text for token in left]
    if plain_name("".join(texts)) in ("", plain_name(y)):
        return True
    if texts[1:] and not (texts[1] == "(" and texts[-1] == ")"):
        return False
    own = plain_name(texts[0]) in map(plain_name, (y, without_unit(y)))
    return own or (texts[0] in ("y", "Y", "f") and texts[0] not in data.names)


def typed(text: str, data: Data, y: Factor, x: Factor | None, started: Sequence[str]) -> Equation:
    """`x` is what the name x stands for. A name that is `started` is meant as a coefficient."""
    with _quoting("the equation", text):
        (*left, whole), signs = algebra.sides(algebra.tokens(text, data.names))
        if signs not in ([], ["="]):
            raise Fault("is a comparison. Give the right side alone, as a*exp(b*x).")
        if left and not _is_response(left[0], data, y.spelled):
            raise Fault(
                f"does not have {y.spelled} on its left. Give the left side as --y, and the right "
                "side alone as the equation."
            )
        names = _Names(data, whole, y, x, started)
        right = re.split("[=~]+", text, maxsplit=1)[-1] if left else text
        found = _equation(" ".join(right.split()), whole, names.meaning)
        if any(factor.column == y.column for factor in found.inputs):
            raise Fault(f"uses {y.column}, which it is to predict. Rename or remove it.")
        if not found.inputs:
            raise Fault(
                f"names no column. Use one of {listed(data.names)}, or say with --x which is x."
            )
        if not found.coefficients:
            raise Fault("has no coefficient to fit, as each name is a column. Add one.")
        if x and x not in found.inputs:
            raise Fault(f"uses neither x nor {x.spelled}. Leave out --x.")
    return replace(found, notices=tuple(names.notices.values()))
