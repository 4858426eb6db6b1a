"""The columns of a regression's sheet, each made from the data by a formula.

In a formula, {c3} stands for column 3's cell in the same row, {r3} for all of that column's data,
and {k3} for constant 3. Names and categories are only ever cells' values, never part of a formula.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from sheetsolve.errors import SheetsolveError
from sheetsolve.fitting.designs.inputs import Factor, Level, spelled
from sheetsolve.fitting.statistics import INTERCEPT, Term
from sheetsolve.functions.spelling import number_text
from sheetsolve.xlsx.new_sheet import Content, Formula

MOST_TERMS = 200  # as many variables as Excel's Solver takes

_FUNCTIONS = {"log": "LN", "ln": "LN", "log10": "LOG10", "sqrt": "SQRT"}
_PER_DOUBLING = {"LN": math.log(2), "LOG10": math.log10(2)}


@dataclass(frozen=True)
class Field:
    name: str
    source: str  # the column of data that it is, or is made from
    formula: str | None = None


@dataclass(frozen=True)
class Feature:
    """A field with its reading as a term."""

    term: Term
    field: int
    is_flag: bool = False
    unscaled: int | None = None  # the field before it was standardised


def _plain_term(name: str) -> Term:
    return Term(name, f"for each 1 more of {name}")


@dataclass
class Design:
    fields: list[Field]  # the data's columns come first
    levels: Mapping[str, Sequence[Level]]
    cuts: Mapping[str, Sequence[float]]
    caps: Mapping[str, float]
    intercept: bool
    constants: list[tuple[str, Content]] = field(default_factory=list)
    features: list[Feature] = field(default_factory=list)

    @property
    def terms(self) -> list[Term]:
        return [Term(INTERCEPT)] * self.intercept + [feature.term for feature in self.features]

    @property
    def estimate(self) -> str:
        """The sum of the terms, with {b0} for the first coefficient."""
        factors = [""] * self.intercept + [f"*{{c{feature.field}}}" for feature in self.features]
        return "+".join(f"{{b{i}}}{factor}" for i, factor in enumerate(factors))

    def position(self, name: str) -> int:
        """Of a column of data."""
        return [own.name for own in self.fields].index(name)

    def _derive(self, name: str, origin: int, formula: str) -> int:
        wanted = Field(name, self.fields[origin].source, formula)
        if wanted not in self.fields:
            self.fields.append(wanted)
        return self.fields.index(wanted)

    def _constant(self, label: str, content: Content) -> str:
        if (label, content) not in self.constants:
            self.constants.append((label, content))
        return f"{{k{self.constants.index((label, content))}}}"

    def _cap(self, name: str) -> str:
        share, at = self.caps[name] / 100, self.position(name)
        return self._constant(f"Cap on {name}", Formula(f"PERCENTILE({{r{at}}},{share:.15g})"))

    def _number(self, name: str) -> Feature:
        at = self.position(name)
        if name not in self.caps:
            return Feature(_plain_term(name), at)
        label = f"{name} (capped)"
        term = Term(name, f"for each 1 more of {name} up to its cap", spelled=label)
        return Feature(term, self._derive(label, at, f"MIN({{c{at}}},{self._cap(name)})"))

    def transformed(self, factor: Factor) -> Feature:
        found = self._number(factor.column)
        if factor.function:
            name, function = f"{factor.function}({factor.column})", _FUNCTIONS[factor.function]
            term = _plain_term(name)
            if function in _PER_DOUBLING:
                term = Term(name, f"for each doubling of {factor.column}", _PER_DOUBLING[function])
            found = Feature(
                term, self._derive(name, found.field, f"{function}({{c{found.field}}})")
            )
        if factor.power != 1:
            power = number_text(factor.power)
            name = f"{found.term.name}^{power}"
            formula = f"{{c{found.field}}}^{power}"
            found = Feature(_plain_term(name), self._derive(name, found.field, formula))
        return found

    def _categories(self, name: str, with_baseline: bool) -> list[Feature]:
        at, levels, features = self.position(name), self.levels[name], []
        against = "" if with_baseline else f" rather than {spelled(levels[0])}"
        for level in levels[not with_baseline :]:
            label = f"{name}={spelled(level)}"
            formula = f"IF({{c{at}}}={self._constant(label, level)},1,0)"
            term = Term(label, f"where {name} is {spelled(level)}{against}", spelled=f"({label})")
            features.append(Feature(term, self._derive(label, at, formula), is_flag=True))
        return features

    def _segments(self, name: str) -> list[Feature]:
        """Each holds the part of the value that lies in its segment, so the line has no jumps."""
        at, cuts = self._number(name).field, self.cuts[name]
        cells = [self._constant(f"{name} cut {i}", cut) for i, cut in enumerate(cuts, 1)]
        value, texts = f"{{c{at}}}", list(map(number_text, cuts))
        parts = [(f"up to {texts[0]}", f"MIN({value},{cells[0]})")]
        for i in range(1, len(cuts)):
            formula = f"MAX(MIN({value},{cells[i]})-{cells[i - 1]},0)"
            parts.append((f"from {texts[i - 1]} to {texts[i]}", formula))
        parts.append((f"above {texts[-1]}", f"MAX({value}-{cells[-1]},0)"))
        labels = [(f"{name} {words}", formula) for words, formula in parts]
        return [
            Feature(
                replace(_plain_term(label), spelled=f"({label})"), self._derive(label, at, text)
            )
            for label, text in labels
        ]

    def _expanded(self, factor: Factor, with_baseline: bool) -> list[Feature]:
        name, bare = factor.column, factor == Factor(factor.column)
        if name in self.levels:
            if not bare:
                raise SheetsolveError(f"{name} holds categories, which have no power or logarithm.")
            return self._categories(name, with_baseline)
        return self._segments(name) if bare and name in self.cuts else [self.transformed(factor)]

    def _product(self, parts: Sequence[Feature]) -> Feature:
        if len(parts) == 1:
            return parts[0]
        name = "*".join(part.term.name for part in parts)
        words = " × ".join(part.term.spelled or part.term.name for part in parts)
        at = self._derive(name, parts[0].field, "*".join(f"{{c{part.field}}}" for part in parts))
        flags = [part.term.name for part in parts if part.is_flag]
        amounts = " × ".join(part.term.name for part in parts if not part.is_flag)
        change = f"for each 1 more of {amounts} " if amounts else ""
        if flags:
            change += f"where {' and '.join(flags)}"
        return Feature(Term(name, change.strip(), spelled=words), at, is_flag=not amounts)

    def add_terms(self, terms: Sequence[Sequence[Factor]]) -> None:
        """A category leaves out its first level wherever a simpler term already stands for it."""
        present = {frozenset(term) for term in [*terms, *[()] * self.intercept]}
        for term in terms:
            choices = []
            for factor in term:
                rest = frozenset(term) - {factor}
                choices.append(self._expanded(factor, rest not in present))
                present |= {rest} if factor.column in self.levels else set()
            if len(self.terms) + math.prod(map(len, choices)) > MOST_TERMS:
                raise SheetsolveError(
                    f"that makes more than {MOST_TERMS} terms, which is the limit. Use fewer."
                )
            self.features += map(self._product, product(*choices))

    def add_cap_flag(self, name: str) -> None:
        at, label = self.position(name), f"{name} above cap"
        flag = self._derive(label, at, f"IF({{c{at}}}>{self._cap(name)},1,0)")
        term = Term(label, f"where {name} is above its cap", spelled=f"({label})")
        self.features.append(Feature(term, flag, is_flag=True))

    def _standardized(self, feature: Feature) -> Feature:
        name, at = feature.term.name, feature.field
        mean = self._constant(f"Mean of {name}", Formula(f"AVERAGE({{r{at}}})"))
        spread = self._constant(f"Standard deviation of {name}", Formula(f"STDEV({{r{at}}})"))
        score = self._derive(f"z({name})", at, f"({{c{at}}}-{mean})/{spread}")
        term = Term(name, f"for each standard deviation more of {name}", spelled=f"z({name})")
        return Feature(term, score, unscaled=at)

    def standardize(self) -> None:
        self.features = [f if f.is_flag else self._standardized(f) for f in self.features]
