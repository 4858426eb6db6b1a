"""The regression's workbook: data, estimates and squared errors, with the coefficients beside."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sheetsolve.cells.address import column_letters
from sheetsolve.fitting.designs.design import Design
from sheetsolve.fitting.designs.inputs import Level
from sheetsolve.reports.page import NAVY
from sheetsolve.xlsx.new_sheet import Content, Formula, Lane, NewSheet
from sheetsolve.xlsx.styles import Style

MODEL, NEW_ROWS = "Model", "New rows"

_HEADER = Style(bold=True, colour="FFFFFF", fill=NAVY, align="right")
_VARIABLE = Style(fill="FFF2CC")
_FIRST_COEFFICIENT = 3

Entries = Mapping[str, Sequence[Level]]


@dataclass(frozen=True)
class Layout:
    design: Design
    count: int  # of rows
    response: int  # a field, as are the weights
    weights: int | None
    penalties: Mapping[str, float]  # "L1" and "L2"
    starts: Mapping[str, float]  # each coefficient's label and first value
    estimate: str  # a formula as the design's are, with {b3} for coefficient 3
    formats: Mapping[str, str | None]  # of the columns of data
    equation: str | None = None  # in words, to stand beside the coefficients

    @property
    def _labels(self) -> int:
        """The column of the coefficients' labels, past the estimate, the error and a gap."""
        return len(self.design.fields) + 4

    def _cell(self, row: int) -> str:
        return f"${column_letters(self._labels + 1)}${row}"

    def _coefficients(self, skipped: int = 0) -> str:
        last = _FIRST_COEFFICIENT + len(self.starts) - 1
        return f"{self._cell(_FIRST_COEFFICIENT + skipped)}:{self._cell(last)}"

    @property
    def variables(self) -> str:
        return f"{MODEL}!{self._coefficients()}"

    @property
    def _objective_row(self) -> int:
        return _FIRST_COEFFICIENT + len(self.starts) + 1

    @property
    def _first_constant(self) -> int:
        return self._objective_row + 3 + len(self.penalties)

    @property
    def objective(self) -> str:
        return f"{MODEL}!{self._cell(self._objective_row)}"

    def column(self, position: int) -> str:
        letters = column_letters(position + 1)
        return f"${letters}$2:${letters}${self.count + 1}"

    def first_cell(self, name: str) -> str:
        return f"{MODEL}!{column_letters(self.design.position(name) + 1)}2"

    def made_from(self, names: Collection[str]) -> list[int]:
        """The fields that the terms need, given the data that they come from."""
        fields = enumerate(self.design.fields)
        return [i for i, own in fields if own.source in names]

    def coefficient_places(self, home: str = "") -> dict[str, str]:
        rows = range(_FIRST_COEFFICIENT, _FIRST_COEFFICIENT + len(self.starts))
        return {f"b{i}": home + self._cell(row) for i, row in enumerate(rows)}

    def _places(self, fields: Sequence[int], home: str) -> dict[str, str]:
        places = {f"c{i}": f"{column_letters(at)}2" for at, i in enumerate(fields, 1)}
        places |= {f"r{i}": self.column(i) for i in fields}
        places |= self.coefficient_places(home)
        constants = range(len(self.design.constants))
        return places | {f"k{i}": home + self._cell(self._first_constant + i) for i in constants}

    def _table(self, name: str, fields: Sequence[int], entries: Entries, count: int) -> NewSheet:
        sheet, home = NewSheet(name), "" if name == MODEL else f"{MODEL}!"
        places = self._places(fields, home)
        for own in map(self.design.fields.__getitem__, fields):
            content = Formula(own.formula.format_map(places)) if own.formula else entries[own.name]
            _add_lane(sheet, own.name, Lane(content, count, self.formats.get(own.name)))
        estimate = self.estimate.format_map(places)
        _add_lane(sheet, "Estimate", Lane(Formula(estimate), count))
        return sheet

    def _objective(self) -> str:
        total = f"SUM({self.column(len(self.design.fields) + 1)})"
        slopes = self._coefficients(self.design.intercept)
        sizes = {"L1": f"SUMPRODUCT(ABS({slopes}))", "L2": f"SUMSQ({slopes})"}
        kinds = enumerate(self.penalties, self._objective_row + 2)
        return total + "".join(f"+{self._cell(row)}*{sizes[kind]}" for row, kind in kinds)

    def _add_figures(self, sheet: NewSheet, places: dict[str, str]) -> None:
        def put(row: int, label: str, content: Content, style: Style | None = None) -> None:
            if isinstance(content, Formula):
                content = Formula(content.text.format_map(places))
            sheet.cells[row, self._labels] = label, Style()
            sheet.cells[row, self._labels + 1] = content, style or Style()
            sheet.widths[self._labels] = max(sheet.widths.get(self._labels, 0), _width(label))

        if self.equation:
            sheet.cells[1, self._labels] = self.equation, Style(bold=True)
        for row, (name, start) in enumerate(self.starts.items(), _FIRST_COEFFICIENT):
            put(row, name, start, _VARIABLE)
        label = "Overall error with penalty" if self.penalties else "Overall error"
        put(self._objective_row, label, Formula(self._objective()), Style(bold=True))
        put(self._objective_row + 1, "RMSE", None)  # solving enters its formula
        for row, (kind, size) in enumerate(self.penalties.items(), self._objective_row + 2):
            put(row, f"{kind} penalty", size)
        for row, (label, content) in enumerate(self.design.constants, self._first_constant):
            put(row, label, content)
        sheet.widths |= {self._labels - 1: 3, self._labels + 1: 20}

    def model_sheet(self, entries: Entries) -> NewSheet:
        fields = range(len(self.design.fields))
        sheet, places = self._table(MODEL, fields, entries, self.count), self._places(fields, "")
        error = f"({places[f'c{self.response}']}-{column_letters(len(fields) + 1)}2)^2"
        if self.weights is not None:
            error = f"{places[f'c{self.weights}']}*{error}"
        name = "Squared error" if self.weights is None else "Weighted squared error"
        _add_lane(sheet, name, Lane(Formula(error), self.count))
        self._add_figures(sheet, places)
        return sheet

    def new_rows_sheet(self, entries: Entries, count: int) -> NewSheet:
        return self._table(NEW_ROWS, self.made_from(entries), entries, count)


def _width(text: str) -> float:
    return min(max(len(text) + 3, 13), 44)


def _add_lane(sheet: NewSheet, name: str, lane: Lane) -> None:
    sheet.lanes.append(lane)
    sheet.cells[1, len(sheet.lanes)] = name, _HEADER
    is_wide = isinstance(lane.content, Formula) or bool(lane.number_format)
    sheet.widths[len(sheet.lanes)] = max(_width(name), 20 * is_wide)
