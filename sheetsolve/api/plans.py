"""What the options of `regress` ask for, checked against the data: terms, or an equation."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, cast

from sheetsolve.api.options.declarations import RegressOptions
from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_ROW
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data import Data, read_data
from sheetsolve.fitting.designs import inputs
from sheetsolve.fitting.designs.design import Design, Field
from sheetsolve.fitting.designs.inputs import Factor
from sheetsolve.fitting.designs.layout import Entries, Layout
from sheetsolve.results.parts import counted

if TYPE_CHECKING:
    from sheetsolve.fitting.designs.equation import Equation


@dataclass(frozen=True)
class Rows:
    """Those of a table that have every value needed."""

    data: Data
    positions: Ints
    entries: Entries
    notices: list[str]


def _among(data: Data, name: str, allowed: Sequence[str], option: str) -> str:
    if (found := data.column(name).name) not in allowed:
        raise SheetsolveError(
            f"{option} names {found}, which it cannot apply to. Name one of the model's columns "
            f"({', '.join(allowed) or 'none is suitable'})."
        )
    return found


def _caps(data: Data, options: RegressOptions, allowed: Sequence[str]) -> dict[str, float]:
    caps = cast(Mapping[str, float], options["cap"] or {})  # as its check leaves it
    return {_among(data, name, allowed, "--cap"): percentile for name, percentile in caps.items()}


def _cuts(rows: Rows, options: RegressOptions, allowed: Sequence[str]) -> dict[str, list[float]]:
    cuts = {}
    for given, points in (options["segments"] or {}).items():
        name = _among(rows.data, given, allowed, "--segments")
        values = cast(Sequence[float], rows.entries[name])
        low, high = min(values), max(values)
        if not points or not all(low < point < high for point in points):
            raise SheetsolveError(
                f"{name} runs from {low:g} to {high:g}. Give cut points between those."
            )
        cuts[name] = sorted(set(points))
    return cuts


def _penalties(options: RegressOptions) -> dict[str, float]:
    sizes = {"L1": options["l1"], "L2": options["l2"]}
    return {kind: size for kind, size in sizes.items() if size}


class Plan(ABC):
    def __init__(
        self, data: Data, response: Factor, factors: Iterable[Factor], options: RegressOptions
    ) -> None:
        self.options, self.response = options, response
        self.predictors = list(dict.fromkeys(factor.column for factor in factors))
        if not self.predictors or self.response.column in self.predictors:
            raise SheetsolveError("give at least one predictor, and none that is the response.")
        given = options["weights"]
        self.weights = data.column(given).name if given else None
        names = [*self.predictors, self.response.column, self.weights or self.response.column]
        positions, notices = inputs.complete_rows(data, dict.fromkeys(names))
        self.levels = self._levels(data, positions)
        self.rows = self._rows(data, positions, names, notices)

    def _levels(self, data: Data, positions: Ints) -> dict[str, list[inputs.Level]]:
        """Of the predictors that are categories."""
        return {}

    def _rows(self, data: Data, positions: Ints, names: list[str], notices: list[str]) -> Rows:
        if len(positions) >= LAST_ROW:
            message = f"a sheet holds only {LAST_ROW - 1:,} rows of data. Use fewer."
            raise SheetsolveError(message, file=data.file)
        entries = {n: inputs.entries(data, n, positions, self.levels.get(n)) for n in names}
        return Rows(data, positions, entries, [*data.notices, *notices])

    def new_rows(self) -> Rows | None:
        if (source := self.options["predict"]) is None:
            return None
        data = read_data(source, known=self.predictors, encoding=self.options["encoding"])
        data = replace(data, file=data.file or "the new rows")  # for messages
        positions, notices = inputs.complete_rows(data, self.predictors)
        rows = self._rows(data, positions, self.predictors, notices)
        return replace(rows, notices=[f"New rows: {notice}" for notice in rows.notices])

    def _laid_out(
        self,
        design: Design,
        starts: Mapping[str, float],
        estimate: str,
        equation: str | None = None,
    ) -> Layout:
        count, penalties = len(self.rows.positions), _penalties(self.options)
        if count < (needed := min(len(starts) + 1, 10) if penalties else len(starts) + 1):
            raise SheetsolveError(
                f"it has {counted(count, 'complete row')}, and "
                f"{counted(len(starts), 'coefficient')} need at least {needed}. Add rows, or use "
                "fewer terms."
            )
        weights = design.position(self.weights) if self.weights else None
        response = design.transformed(self.response).field
        formats = {name: self.rows.data.column(name).number_format for name in self.rows.entries}
        return Layout(
            design, count, response, weights, penalties, starts, estimate, formats, equation
        )

    @abstractmethod
    def layout(self) -> Layout: ...

    def rules(self) -> list[str]:
        """The constraints, with {b0} for the first coefficient."""
        return []


class TermsPlan(Plan):
    def __init__(
        self, data: Data, response: Factor, x: Sequence[str], options: RegressOptions
    ) -> None:
        self.terms = inputs.products(data, x)
        super().__init__(data, response, chain(*self.terms), options)

    def _levels(self, data: Data, positions: Ints) -> dict[str, list[inputs.Level]]:
        forced = self.options["category"]
        forced = [_among(data, name, self.predictors, "--category") for name in forced]
        levels = {}
        for column in map(data.column, self.predictors):
            if column.name in forced or inputs.is_category(data, column):
                levels[column.name] = found = inputs.levels(data, column, positions)
                if len(found) == 1:
                    raise SheetsolveError(
                        f"{column.name} is {inputs.spelled(found[0])!r} in every row, so its "
                        "effect cannot be measured. Leave it out."
                    )
        if self.weights in levels:
            raise SheetsolveError(f"the weights, {self.weights}, must be numbers.")
        return levels

    def _design(self) -> Design:
        rows, options = self.rows, self.options
        numeric = [name for name in self.predictors if name not in self.levels]
        bare = [name for name in numeric if any(Factor(name) in term for term in self.terms)]
        caps = _caps(rows.data, options, [*numeric, self.response.column])
        fields = [Field(name, name) for name in rows.entries]
        cuts, intercept = _cuts(rows, options, bare), options["intercept"]
        design = Design(fields, self.levels, cuts, caps, intercept)
        design.add_terms(self.terms)
        if options["cap_flag"]:
            if not (flagged := [name for name in caps if name in numeric]):
                raise SheetsolveError("--cap-flag needs a predictor that is capped. Add --cap.")
            for name in flagged:
                design.add_cap_flag(name)
        if options["standardize"]:
            design.standardize()
        return design

    def layout(self) -> Layout:
        design = self._design()
        names = [term.name for term in design.terms]
        if twice := [name for name in names if names.count(name) > 1]:
            raise SheetsolveError(
                f"there are two terms named {twice[0]}. Leave one out, or rename it."
            )
        return self._laid_out(design, dict.fromkeys(names, 1.0), design.estimate)


class EquationPlan(Plan):
    def __init__(
        self, data: Data, response: Factor, equation: "Equation", options: RegressOptions
    ) -> None:
        self.equation = equation
        super().__init__(data, response, equation.inputs, options)
        self.rows.notices.extend(equation.notices)

    def of(self, equation: "Equation", options: RegressOptions) -> "EquationPlan":
        """For another equation of the same columns."""
        other = copy(self)
        other.equation, other.options = equation, options
        return other

    def layout(self) -> Layout:
        equation, fields = self.equation, [Field(name, name) for name in self.rows.entries]
        design = Design(fields, {}, {}, {}, intercept=False)
        places = {f"b{i}": f"{{b{i}}}" for i in range(len(equation.coefficients))}
        for i, factor in enumerate(equation.inputs):
            places[f"x{i}"] = f"{{c{design.transformed(factor).field}}}"
        starts = equation.starts(self.options["start"] or {})
        words = f"{self.response.spelled} = {equation.text}"
        return self._laid_out(design, starts, equation.template.format_map(places), words)

    def rules(self) -> list[str]:
        return list(map(self.equation.rule, self.options["subject_to"]))
