"""Strip the stored values from workbooks that Excel saved, recalculate them, and compare.

    python benchmarks/public_recalc.py FOLDER [--only REGEX]

FOLDER has .xlsx and .xlsm files. One passes if every formula cell matches, numbers to 1e-9. One is
left out if its values cannot be repeated: random numbers, the clock, links, macros, or manual
calculation.
"""

import io
import re

import accuracy
from stored_book import MAIN, StoredBook
from xlsxwriter.utility import xl_rowcol_to_cell

import sheetsolve

UNREPEATABLE = re.compile(r"\b(RAND\w*|NOW|TODAY|CELL|INFO|GETPIVOTDATA)\(|\[\d+\]|_xll\.|_xludf\.")


def workbooks(folder):
    return [(path.name, path) for path in sorted(folder.glob("*.xls[xm]"))]


def is_repeatable(book):
    return not (
        b'calcMode="manual"' in book.parts["xl/workbook.xml"]
        or "xl/vbaProject.bin" in book.parts
        or any(UNREPEATABLE.search(cell.findtext(MAIN + "f")) for cell in book.formulas().values())
    )


def same(found, expected):
    if isinstance(expected, float) and isinstance(found, float):
        return abs(found - expected) <= 1e-9 * (abs(expected) + 1)
    if expected == "":
        return found in ("", None)
    return found == expected and type(found) is type(expected)


def fault(_, path):
    book = StoredBook(path)
    excel = {at: value for at in book.formulas() if (value := book.value(*at)) is not None}
    if not excel or not is_repeatable(book):
        return accuracy.LEFT_OUT
    for cell in book.formulas().values():
        cell.attrib.pop("t", None)
        cell[:] = [cell.find(MAIN + "f")]
    sheetsolve.recalc(book.to_bytes(), output=(written := io.BytesIO()))
    ours = StoredBook(written)
    wrong = [at for at, value in excel.items() if not same(ours.value(*at), value)]
    if not wrong:
        return None
    sheet, row, column = first = wrong[0]
    return (
        f"{len(wrong)} of {len(excel)} differ; {sheet}!{xl_rowcol_to_cell(row - 1, column - 1)} is "
        f"{ours.value(*first)!r}, and Excel has {excel[first]!r}"
    )


if __name__ == "__main__":
    accuracy.main(__doc__, workbooks, fault, "workbooks match Excel in every formula cell")
