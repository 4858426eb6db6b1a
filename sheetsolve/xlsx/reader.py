"""A workbook file as a Book, remembering where everything lay so that it can be patched."""

from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.cells.address import Address, Area
from sheetsolve.cells.book import Book, ExcelTable, Iteration, Sheet
from sheetsolve.cells.values import Texts
from sheetsolve.errors import SheetsolveError
from sheetsolve.limits import LARGEST_AREA, MOST_CELLS, MOST_ITERATIONS
from sheetsolve.xlsx.package import Element, Package, damaged, not_a_workbook, unescape_controls
from sheetsolve.xlsx.scan import Scan, scan
from sheetsolve.xlsx.worksheet import is_on, read_sheet, rich_text

# Stands in for a chart sheet, which has no cells but counts in the positions of the sheets.
_NO_CELLS = b"<worksheet><sheetData></sheetData></worksheet>"


@dataclass(frozen=True)
class Source:
    package: Package
    workbook_part: str
    sheet_parts: list[str]
    scans: list[Scan]
    book: Book


def read(data: bytes) -> Source:
    package = Package(data)
    found = package.related("", "officeDocument")
    if not found or not str((root := package.xml(found[0])).tag).endswith("}workbook"):
        raise not_a_workbook()
    try:
        return _read(package, found[0], root)
    except (ValueError, OverflowError) as error:
        raise damaged(str(error)) from None


def _settings(root: Element, tag: str) -> dict[str, str]:
    element = root.find("{*}" + tag)
    return {} if element is None else dict(element.items())


def _read(package: Package, part: str, root: Element) -> Source:
    date1904 = is_on(_settings(root, "workbookPr").get("date1904"))
    texts = Texts()
    shared = np.array(
        [
            texts.add(rich_text(item))
            for strings in package.related(part, "sharedStrings")
            for item in package.xml(strings).iterfind("{*}si")
        ]
    )
    targets = {item.id: item for item in package.relationships(part)}
    sheets, scans, parts, tables = [], [], [], {}
    for position, entry in enumerate(root.iterfind("{*}sheets/{*}sheet")):
        name = unescape_controls(entry.get("name", ""))
        target = targets.get(next((v for k, v in entry.items() if k.endswith("}id")), ""))
        parts.append(target.part if target and target.kind == "worksheet" else "")
        scans.append(scan(package.read(parts[-1]) if parts[-1] else _NO_CELLS, parts[-1]))
        try:
            sheet = read_sheet(name, scans[-1], texts, shared, date1904)
        except (ValueError, OverflowError) as error:
            raise damaged(f"sheet {name!r}: {error}") from None
        for table_part in package.related(parts[-1], "table") if parts[-1] else ():
            element = package.xml(table_part)
            table = _table(element, position)
            tables[table.name.lower()] = table
            if element.find("{*}autoFilter/{*}filterColumn") is not None:
                sheet = replace(sheet, filtered=sheet.filtered or table.area)
        sheets.append(sheet)
    if not sheets:
        raise ValueError("it has no sheet")
    _check_size(sheets)
    calculation = _settings(root, "calcPr")
    iteration = Iteration(
        min(int(calculation.get("iterateCount", 100)), MOST_ITERATIONS),
        float(calculation.get("iterateDelta", 0.001)),
    )
    book = Book(
        sheets,
        texts,
        names={name_key(item): unescape_controls(item.text or "") for item in defined_names(root)},
        spellings={name_key(item)[1]: item.get("name", "") for item in defined_names(root)},
        tables=tables,
        active=min(
            int(_settings(root, "bookViews/{*}workbookView").get("activeTab", 0)), len(sheets) - 1
        ),
        date1904=date1904,
        iteration=iteration if is_on(calculation.get("iterate")) else None,
        placeholders=is_on(calculation.get("fullCalcOnLoad")),
        precision_as_displayed=not is_on(calculation.get("fullPrecision", "1")),
    )
    return Source(package, part, parts, scans, book)


def _check_size(sheets: list[Sheet]) -> None:
    """A few bytes can claim an array formula over a whole sheet."""
    for sheet in sheets:
        areas = [array.area for array in sheet.arrays] + [table.area for table in sheet.data_tables]
        for area in areas:
            if area.height * area.width > LARGEST_AREA:
                cell = str(Address(sheet.name, area.top, area.left))
                raise SheetsolveError(
                    f"the array formula in {cell} covers {area.height * area.width:,} cells, past "
                    f"the limit of {LARGEST_AREA:,}. Make it smaller.",
                    cell,
                )
    claimed = (
        one.area for sheet in sheets for group in (sheet.arrays, sheet.data_tables) for one in group
    )
    cells = sum(len(sheet.rows) for sheet in sheets)
    if (
        cells > MOST_CELLS
        or sum(area.height * area.width for area in claimed) > cells + LARGEST_AREA
    ):
        raise SheetsolveError(
            f"it has more cells than the limit of {MOST_CELLS:,}, or its array formulas cover "
            f"over {LARGEST_AREA:,} empty ones. Split it."
        )


def defined_names(root: Element) -> list[Element]:
    return root.findall("{*}definedNames/{*}definedName")


def name_key(item: Element) -> tuple[int | None, str]:
    scope = item.get("localSheetId")
    return int(scope) if scope else None, item.get("name", "").lower()


def _table(root: Element, sheet: int) -> ExcelTable:
    columns = root.iterfind("{*}tableColumns/{*}tableColumn")
    return ExcelTable(
        name=root.get("displayName") or root.get("name", ""),
        sheet=sheet,
        area=Area.parse(root.get("ref", "")),
        columns=[unescape_controls(column.get("name", "")).lower() for column in columns],
        header_rows=int(root.get("headerRowCount", 1)),
        total_rows=int(root.get("totalsRowCount", 0)),
    )
