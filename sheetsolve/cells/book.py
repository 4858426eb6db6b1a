"""What a workbook holds, apart from how a file spells it."""

from dataclasses import dataclass, field

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.values import Texts


@dataclass(frozen=True)
class CopiedFormulas:
    """Ordinary formulas. Each text is spelled as it stands in the cell at its anchor."""

    texts: list[str]
    anchor_rows: Ints
    anchor_columns: Ints
    rows: Ints
    columns: Ints
    spelled_by: Ints  # for each cell, a position in `texts`; shared formulas have one between them


@dataclass(frozen=True)
class ArrayFormula:
    text: str
    area: Area
    spills: bool  # a dynamic array, whose area follows its result


@dataclass(frozen=True)
class DataTable:
    """A What-If table. `area` leaves out the headers; an input is a (row, column) or absent."""

    area: Area
    row_input: tuple[int, int] | None
    column_input: tuple[int, int] | None


@dataclass(frozen=True)
class Sheet:
    """The occupied cells as parallel arrays. A formula cell has its cached value, or BLANK."""

    name: str
    rows: Ints
    columns: Ints
    numbers: Floats
    tags: Ints
    formulas: CopiedFormulas
    arrays: list[ArrayFormula]
    data_tables: list[DataTable]
    hidden_rows: Ints
    filtered: Area | None  # where hidden rows were hidden by a filter
    merged: list[Area]


@dataclass(frozen=True)
class ExcelTable:
    name: str
    sheet: int
    area: Area
    columns: list[str]
    header_rows: int
    total_rows: int


@dataclass(frozen=True)
class Iteration:
    count: int
    change: float


@dataclass(frozen=True)
class Book:
    sheets: list[Sheet]
    texts: Texts
    # By (the sheet's position, or None for the whole workbook; the name in lower case).
    names: dict[tuple[int | None, str], str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # of those names, with their capitals
    tables: dict[str, ExcelTable] = field(default_factory=dict)
    active: int = 0  # the sheet that was showing
    date1904: bool = False
    iteration: Iteration | None = None
    # The writer asked for recalculation on load, so a cached zero may be only a placeholder.
    placeholders: bool = False
    precision_as_displayed: bool = False

    def sheet_named(self, name: str) -> int | None:
        wanted = name.lower()
        return next((i for i, s in enumerate(self.sheets) if s.name.lower() == wanted), None)
