"""A workbook file with its calculator: what was changed in it, and the patch that says so."""

import io
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import (
    BLANK,
    NA,
    NUMBER,
    UNCOMPUTABLE,
    VALUE,
    ErrorValue,
    Scalar,
    Values,
    flushed,
)
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.conversion import as_xlsx, foreign_format
from sheetsolve.files.paths import PathLike, naming, read_file
from sheetsolve.functions.library.operators import LONGEST_TEXT
from sheetsolve.functions.site import VOLATILE
from sheetsolve.functions.spelling import text_moment
from sheetsolve.model.locate import find_sheet, refuse_table_labels, side, usual_sheet
from sheetsolve.results.recalc import Uncomputed
from sheetsolve.xlsx import reader
from sheetsolve.xlsx.own_formats import OwnFormats
from sheetsolve.xlsx.patch import Patch
from sheetsolve.xlsx.splice import CellChanges

BookLike: TypeAlias = PathLike | bytes | IO[bytes]

# A result this close to the cached one differs only in how it was rounded, and is left alone.
_SAME = 4e-15
_CONVERTED = "It was converted to .xlsx by LibreOffice, which drops macros and may alter charts."


def _content(source: BookLike) -> bytes:
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source))
    if isinstance(source, io.TextIOBase):
        raise SheetsolveError('the file was opened as text. Open it with "rb".')
    return bytes(source) if isinstance(source, bytes | bytearray) else source.read()


def _scalar(item: object, date1904: bool) -> Scalar:
    if isinstance(item, date):
        clock = f"{item:%H:%M:%S.%f}" if isinstance(item, datetime) else ""
        if (serial := text_moment(f"{item:%Y-%m-%d} {clock}", date1904)) is not None:
            return serial
    if isinstance(item, bool | np.bool_):
        return bool(item)
    if isinstance(item, numbers.Real) and math.isfinite(item):
        return float(item)
    if (
        item is None
        or isinstance(item, ErrorValue)
        or (isinstance(item, str) and len(item) <= LONGEST_TEXT)
    ):
        return item
    raise SheetsolveError(
        f"a cell cannot hold {item!r:.40}. Give a number, a text, a date, True, False or None."
    )


class Document:
    def __init__(
        self, source: BookLike, sheet: str | None = None, seed: int = 0, by_shape: bool = True
    ) -> None:
        self.comes_from(Path(source) if isinstance(source, str | os.PathLike) else None)
        with naming(self.path):
            self.content = _content(source)
            self.converted = foreign_format(self.content)
            self._source = reader.read(
                as_xlsx(self.content, self.converted) if self.converted else self.content
            )
            book = self._source.book
            if book.precision_as_displayed:
                raise SheetsolveError(
                    'it has "Set precision as displayed" on, which sheetsolve cannot follow. '
                    "Turn that off in Excel's advanced options."
                )
            self.sheet = usual_sheet(book) if sheet is None else find_sheet(book, sheet)
        self.calculator = Calculator(book, seed, by_shape)
        self._located: dict[tuple[str, int], Ints] = {}
        self._entered: dict[int, str] = {}

    def slots(self, cells: str, sheet: int | None = None) -> Ints:
        """With the shape of the range; several ranges together make one column."""
        place = cells, self.sheet if sheet is None else sheet
        if place not in self._located:
            found = side(self.calculator, *place, cells_only=True)
            rows = self.calculator.store.places(found.slots)[1]
            several = "," in found.text.rpartition("'")[2] or found.text.count("!") > 1
            slots = found.slots.reshape(len(rows) if several else np.ptp(rows) + 1, -1)
            if found.computed:
                return slots
            self._located[place] = slots
        return self._located[place]

    @cached_property
    def formats(self) -> OwnFormats:
        return OwnFormats(self._source)

    def comes_from(self, path: Path | None) -> None:
        self.path = path
        self.source_file = path and path.absolute()  # the working folder may change before a save

    def encoded(self, items: Iterable[Any]) -> Values:
        """Python's values as a cell holds them."""
        book = self.calculator.book
        return Values.encode([_scalar(item, book.date1904) for item in items], book.texts)

    def set(self, changes: Mapping[str, Any], sheet: int | None = None) -> None:
        calculator, store = self.calculator, self.calculator.store
        for cells, value in changes.items():
            slots = self.slots(cells, sheet).ravel()
            items = np.array(value, object).ravel().tolist()
            encoded = self.encoded(items)
            if len(items) not in (1, len(slots)):
                raise SheetsolveError(
                    f"{cells} has {len(slots)} cells, but {len(items)} values were given."
                )
            calculated = slots[calculator.formulas.owners[slots] >= 0]
            if calculated.size:
                slot = int(calculated[0])
                cell = str(store.address(slot))
                raise SheetsolveError(
                    f"{cell} holds a formula ({calculator.formulas.formula(slot)}), which would be "
                    "lost. Set only cells that hold constants.",
                    cell,
                )
            refuse_table_labels(calculator, slots)
            calculator.set(slots, encoded)

    def enter(self, slot: int, formula: str) -> None:
        self.calculator.enter(slot, formula)
        self._entered[slot] = formula

    def gap(self, slot: int) -> tuple[str, str]:
        calculator = self.calculator
        origin = calculator.origin(slot)
        reason = calculator.gaps.reasons.get(origin, "reads a cell that cannot be computed")
        return str(calculator.store.address(origin)), reason

    def uncomputed(self) -> tuple[tuple[Uncomputed, ...], list[str]]:
        """The cells where a gap starts and leaves no value, and notices of what was not kept."""
        store, reasons = self.calculator.store, self.calculator.gaps.reasons
        alike: dict[tuple[str, bool], list[int]] = {}
        for slot in store.reading_order(np.array(list(reasons), np.int64)).tolist():
            alike.setdefault((reasons[slot], store.tags[slot] == UNCOMPUTABLE), []).append(slot)
        lost = []
        notices = [_CONVERTED] if self.converted else []
        for (reason, removed), slots in alike.items():
            cells = store.addresses(np.array(slots))
            which = cells[0]
            if len(cells) > 1:
                which += f" (and {len(cells) - 1:,} more)"
            lost += [Uncomputed(cell, reason) for cell in cells if removed]
            notices.append(
                f"{which} {reason}. "
                + (
                    "It and the cells that depend on it have no value until Excel recalculates "
                    "them."
                    if removed
                    else "Nothing that it reads has changed, so it keeps the value saved in the "
                    "file."
                )
            )
        trial = self.calculator.gaps.unsettled_in_trial
        if trial and reasons.get(trial[0]) != trial[1]:
            notices.append(
                f"At some of the values tried, {store.address(trial[0])} {trial[1]}. Whatever "
                "depends on it had no value there."
            )
        return tuple(lost), notices

    def stale_notices(self) -> list[str]:
        """Of cached values that do not follow from their formulas. Ask before changing anything."""
        calculator, store = self.calculator, self.calculator.store
        calculator.calculate()
        slots = np.flatnonzero(calculator.formulas.owners >= 0)
        cached = calculator.gaps.cached(slots)
        known = (
            (cached.kinds != BLANK) & (store.tags[slots] != UNCOMPUTABLE) & ~store.is_aside(slots)
        )
        if calculator.book.placeholders:
            known &= (cached.kinds != NUMBER) | (cached.numbers != 0)
        moved = (np.abs(store.numbers[slots] - cached.numbers) > 1e-9) | (
            store.tags[slots] != cached.kinds
        )
        stale = slots[known & moved & self.differing(slots, 1e-9)]
        if stale.size:
            stale = np.setdiff1d(stale, calculator.affected(stale[:0], VOLATILE))
        if not stale.size:
            return []
        which = str(store.address(store.reading_order(stale)[0]))
        if len(stale) > 1:
            which += f" and {len(stale) - 1:,} more cells"
        return [
            f"The file's saved value of {which} did not follow from the formulas, and was "
            "recalculated."
        ]

    def differing(self, slots: Ints, tolerance: float | Floats = _SAME) -> Bools:
        gaps, tags = self.calculator.gaps, self.calculator.store.tags[slots]
        # A file holds #SPILL! and #CALC! as #VALUE!, with their true names elsewhere.
        alike: Bools = (tags > NA) & (tags < UNCOMPUTABLE) & (gaps.cached(slots).kinds == VALUE)
        return gaps.changed(slots, tolerance) & ~alike

    def patch(self) -> Patch:
        calculator, store, formulas = (
            self.calculator,
            self.calculator.store,
            self.calculator.formulas,
        )
        calculator.calculate()
        slots = np.arange(1, len(store))
        changed = self.differing(slots, np.where(formulas.owners[slots] >= 0, _SAME, 0.0))
        changed[np.array(list(self._entered), np.int64) - 1] = True
        slots = slots[changed & ~store.is_aside(slots)]
        sheets, rows, columns = store.places(slots)
        patch = Patch(self._source)
        for position, sheet in enumerate(calculator.book.sheets):
            areas = (formulas.arrays[position, *array.area[:2]].area for array in sheet.arrays)
            spills = [area for area, array in zip(areas, sheet.arrays) if area != array.area]
            own = sheets == position
            if own.any() or spills:
                entered = ((store.places(slot), text) for slot, text in self._entered.items())
                changes = CellChanges(
                    rows[own],
                    columns[own],
                    flushed(store.numbers[slots[own]]),
                    store.tags[slots[own]],
                    calculated=formulas.owners[slots[own]] >= 0,
                    formulas={
                        (int(r), int(c)): text for (s, r, c), text in entered if s == position
                    },
                    spills=spills,
                )
                patch.change_cells(position, changes)
        if (store.tags[slots] > NA).any() or UNCOMPUTABLE in store.tags:
            patch.recalculate_on_load()
        return patch
