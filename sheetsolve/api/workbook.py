"""An open workbook, for setting inputs and reading results many times."""

import io
from pathlib import Path
from typing import Any, Unpack

from sheetsolve.api.options.declarations import WorkbookOptions
from sheetsolve.api.options.option import checked
from sheetsolve.cells.values import UNCOMPUTABLE
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import OutputLike, destination, naming
from sheetsolve.files.saving import save


class Workbook:
    """A workbook compiled once. After a change, only the cells that depend on it are recalculated.

    >>> book = Workbook("loan.xlsx")
    >>> book["B1"] = 0.05
    >>> book["B7"]

    A cell is an address or a defined name; without a sheet, it is on `sheet`, or else on the
    sheet that was showing. A range gives, and takes, a list of rows.
    """

    def __init__(self, source: BookLike, **options: Unpack[WorkbookOptions]) -> None:
        options = checked(WorkbookOptions, options)
        self._document = Document(source, options["sheet"], options["seed"])

    @property
    def sheets(self) -> list[str]:
        return [sheet.name for sheet in self._document.calculator.book.sheets]

    def __getitem__(self, cells: str) -> Any:
        """A float, a str, a bool, an ErrorValue, or None for an empty cell."""
        document, store = self._document, self._document.calculator.store
        with naming(document.path):
            slots = document.slots(cells)
            document.calculator.calculate()
            uncomputed = slots[store.tags[slots] == UNCOMPUTABLE]
            if uncomputed.size:
                cell, reason = document.gap(int(uncomputed[0]))
                raise SheetsolveError(f"{cells} has no value, because {cell} {reason}.", cell)
        rows = [[store.value(slot) for slot in row] for row in slots.tolist()]
        return rows[0][0] if slots.size == 1 else rows

    def __setitem__(self, cells: str, value: Any) -> None:
        with naming(self._document.path):
            self._document.set({cells: value})

    def __repr__(self) -> str:
        return f"<Workbook {self._document.path or 'in memory'}: {', '.join(self.sheets)}>"

    def to_bytes(self) -> bytes:
        """The workbook as it now stands, as `solve`, `seek` and the rest take it."""
        self.save(stream := io.BytesIO())
        return stream.getvalue()

    def save(self, path: OutputLike) -> Path | None:
        """Write the workbook with its new values, to a path or to a binary file object.

        Everything else in it stays as it was.
        """
        document = self._document
        with naming(document.path):
            target = destination(document.path, "", path, None, False)
            written = save(document, document.patch(), target)
        return written if isinstance(target, Path) else None
