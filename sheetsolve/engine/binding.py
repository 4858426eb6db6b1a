"""What an address, a defined name or a part of a table means for the cells of a block."""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.address import LAST_COLUMN, LAST_ROW
from sheetsolve.cells.book import Book, ExcelTable
from sheetsolve.cells.reference import Edge, Reference
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import NAME, REF, VALUE, Values
from sheetsolve.formula.parser import parse_text
from sheetsolve.formula.syntax import Cells, Name, Node, TablePart, Unreadable
from sheetsolve.formula.tokens import Coordinate, FormulaError, Varying
from sheetsolve.functions.library.references import placed
from sheetsolve.functions.site import Areas, Operand


class Names:
    """A workbook's defined names, each parsed when first used."""

    def __init__(self, book: Book) -> None:
        self.book = book
        self._parsed: dict[tuple[int | None, str], Node] = {}
        self.sheets = {sheet.name.lower(): i for i, sheet in enumerate(book.sheets)}

    def definition(self, name: Name, sheet: int) -> Node | None:
        """A name of the sheet hides one of the workbook."""
        scope = self.sheets.get(name.sheets[0].lower()) if name.sheets else sheet
        for key in ((scope, name.name), (None, name.name)):
            if key in self.book.names:
                if key not in self._parsed:
                    try:
                        self._parsed[key] = parse_text(self.book.names[key])
                    except FormulaError as error:
                        reason = f"uses the name {name.name}, which cannot be read: {error}"
                        self._parsed[key] = Unreadable(reason)
                return self._parsed[key]
        if name.name in self.book.tables:
            whole = TablePart(name.name, frozenset({"#data"}), ())
            return self._parsed.setdefault((None, name.name), whole)
        return None


@dataclass(frozen=True, slots=True)
class Place:
    """Where some formulas stand."""

    store: Store
    names: Names
    sheet: int
    row: Edge
    column: Edge
    cells: Ints | slice  # which of their block's they are

    def bind(self, node: Cells | TablePart) -> Operand:
        return self._cells(node) if isinstance(node, Cells) else self._table_part(node)

    def _cells(self, node: Cells) -> Operand:
        first_row, first_column, last_row, last_column = node.rectangle
        top, bottom = self._ends(first_row, last_row, self.row, LAST_ROW)
        left, right = self._ends(first_column, last_column, self.column, LAST_COLUMN)
        if not node.sheets:
            return Reference(self.store, self.sheet, top, left, bottom, right)
        ends = [self.names.sheets.get(name.lower(), -1) for name in node.sheets]
        if -1 in ends:
            return Values.error(REF)
        sheets = range(min(ends), max(ends) + 1)
        parts = tuple(Reference(self.store, sheet, top, left, bottom, right) for sheet in sheets)
        return parts[0] if len(ends) == 1 else Areas(parts)

    def _around(self) -> ExcelTable | None:
        for table in self.store.book.tables.values():
            top, left, bottom, right = table.area
            rows, columns = self.row, self.column
            inside = (top <= rows) & (rows <= bottom) & (left <= columns) & (columns <= right)
            if table.sheet == self.sheet and np.all(inside):
                return table
        return None

    def _table_part(self, node: TablePart) -> Operand:
        table = self.store.book.tables.get(node.table) if node.table else self._around()
        if table is None:
            return Values.error(NAME)
        if not set(node.columns) <= set(table.columns):
            return Values.error(REF)
        top, left, bottom, right = table.area
        first, last = top + table.header_rows, bottom - table.total_rows
        if node.columns:
            columns = [left + table.columns.index(column) for column in node.columns]
            left, right = min(columns), max(columns)
        whole = Reference(self.store, table.sheet, top, left, bottom, right)
        if "#this row" in node.rows:
            outside = (self.row < first) | (self.row > last)
            return placed(whole, (self.row, left, self.row, right), outside * VALUE)
        bands = {
            "#all": (top, bottom),
            "#headers": (top, first - 1),
            "#data": (first, last),
            "#totals": (last + 1, bottom),
        }
        chosen = [(a, b) for a, b in (bands.get(item, (1, 0)) for item in node.rows) if a <= b]
        if not chosen:
            return Values.error(REF)
        return whole.at(min(chosen)[0], left, max(chosen)[1], right)

    def _line(self, coordinate: Coordinate, own: Edge, limit: int) -> Edge:
        number: Edge
        if isinstance(coordinate.number, Varying):
            number = np.asarray(coordinate.number.values[self.cells], np.int64)
        else:
            number = coordinate.number
        # A relative name wraps round the sheet: XFD1, seen from A1, is the cell to the left.
        return number if coordinate.fixed else (own + (number - 1)) % limit + 1

    def _ends(
        self, first: Coordinate, last: Coordinate, own: Edge, limit: int
    ) -> tuple[Edge, Edge]:
        a = self._line(first, own, limit)
        if first == last:
            return a, a
        b = self._line(last, own, limit)
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b), max(a, b)
        return np.minimum(a, b), np.maximum(a, b)
