"""A sheet of the regression's workbook once calculated, and what rules out fitting it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.store import Store, key
from sheetsolve.cells.values import FIRST_ERROR
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.data import Data
from sheetsolve.fitting.designs.design import Design
from sheetsolve.fitting.designs.layout import Layout
from sheetsolve.fitting.statistics import INTERCEPT
from sheetsolve.fitting.words import figure
from sheetsolve.results.diagnostics import listed
from sheetsolve.solvers.linear_fit import Factors


@dataclass(frozen=True)
class Calculated:
    store: Store
    sheet: int
    layout: Layout
    fields: Sequence[int]  # which the sheet has, from column A
    data: Data
    rows: Ints  # their positions in the data

    @property
    def design(self) -> Design:
        return self.layout.design

    def _column(self, column: int) -> Ints:
        return self.store.index.find(key(self.sheet, np.arange(2, len(self.rows) + 2), column))

    def slots(self, field: int) -> Ints:
        return self._column(self.fields.index(field) + 1)

    @property
    def estimates(self) -> Ints:
        return self._column(len(self.fields) + 1)

    def no_estimate(self, row: int, advice: str) -> SheetsolveError:
        """For a row where the equation gives an error value."""
        used = (i for i in self.fields if f"{{c{i}}}" in self.layout.estimate)
        names = list(dict.fromkeys(self.design.fields[i].source for i in used))
        columns, position = list(map(self.data.column, names)), int(self.rows[row])
        held = [figure(column.numbers[position]) for column in columns]
        beside = "".join(f", with {name} {value}" for name, value in zip(names[1:], held[1:]))
        complaint = f"holds {held[0]}{beside}, for which the equation has no value. {advice}"
        return self.data.error(columns[0], position, complaint)

    def numbers(self, field: int) -> Floats:
        slots, own = self.slots(field), self.design.fields[field]
        if (errors := self.store.tags[slots] >= FIRST_ERROR).any():
            column, position = self.data.column(own.source), int(self.rows[errors.argmax()])
            raise self.data.error(
                column,
                position,
                f"holds {figure(column.numbers[position])}, for which {own.name} has no value. "
                "Correct it or empty it, or use another term.",
            )
        return self.store.numbers[slots]

    def refuse_errors(self) -> None:
        for field in self.fields:
            if self.design.fields[field].formula:
                self.numbers(field)

    def matrix(self) -> Floats:
        """A column for each term."""
        ones = [np.ones(len(self.rows))] * self.design.intercept
        return np.array([*ones, *(self.numbers(f.field) for f in self.design.features)]).T


def _refuse_constants(table: Calculated) -> None:
    design, layout = table.design, table.layout
    if np.ptp(values := table.numbers(layout.response)) == 0:
        raise SheetsolveError(
            f"{design.fields[layout.response].name} is {figure(values[0])} in every row, so there "
            "is nothing to explain. Choose another column."
        )
    for feature in design.features:
        scaled = feature.unscaled is not None
        values = table.numbers(feature.field if feature.unscaled is None else feature.unscaled)
        if np.ptp(values) == 0 and (design.intercept or scaled or not values[0]):
            raise SheetsolveError(
                f"{feature.term.name} is {figure(values[0])} in every row, so its effect cannot "
                "be measured. Leave it out."
            )


def _refuse_dependence(table: Calculated, matrix: Floats) -> None:
    undetermined = Factors.of(matrix).undetermined
    if not len(undetermined):
        return
    # Of several dependences, name the one that involves the first term that has any.
    shares = undetermined.T @ undetermined
    involved = np.flatnonzero(np.abs(shares[np.argmax(np.diag(shares) > 1e-12)]) > 1e-7).tolist()
    *others, last = (table.design.terms[i].name for i in involved)
    same = len(others) == 1 and np.array_equal(*matrix.T[involved])
    sources = listed([name for name in others if name != INTERCEPT]) or "a constant"
    how = f"duplicates {sources}" if same else f"follows exactly from {sources}"
    raise SheetsolveError(f"{last} {how}, so their effects cannot be told apart. Leave one out.")


def refuse_unfit(table: Calculated) -> None:
    """A penalty settles what the data alone cannot."""
    design, layout = table.design, table.layout
    _refuse_constants(table)
    if layout.weights is not None:
        column = table.data.column(design.fields[layout.weights].source)
        if (wrong := table.numbers(layout.weights) <= 0).any():
            complaint = "holds a weight that is not above 0. Correct it, or empty it."
            raise table.data.error(column, int(table.rows[wrong.argmax()]), complaint)
    table.refuse_errors()
    if design.terms and not layout.penalties:
        _refuse_dependence(table, table.matrix())
