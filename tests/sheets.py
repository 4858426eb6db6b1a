"""Small workbooks for the tests, written by openpyxl, and ways to question the engine."""

import io
import zipfile

import numpy as np
import openpyxl
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula

from sheetsolve.cells.address import Area
from sheetsolve.cells.store import key
from sheetsolve.engine.calculator import Calculator
from sheetsolve.graph.slopes import Slopes
from sheetsolve.graph.structure import Structure
from sheetsolve.xlsx.reader import read


def author(cells, names=None):
    """An openpyxl workbook. Keys are like "B2" or "Data!B2"; the first sheet is "Sheet1".

    A list fills downwards, and a list of lists a rectangle. "{=...}" is an array formula over the
    key's range. Any other formula fills its key's range, with {r} the row and {p} the one above.
    """
    book = openpyxl.Workbook()
    book.active.title = "Sheet1"
    for place, content in cells.items():
        title, _, address = place.rpartition("!")
        title = title or "Sheet1"
        sheet = book[title] if title in book else book.create_sheet(title)
        area = Area.parse(address)
        if isinstance(content, np.ndarray):
            content = content.tolist()
        if isinstance(content, list):
            for i, row in enumerate(content):
                for j, item in enumerate(row if isinstance(row, list) else [row]):
                    sheet.cell(area.top + i, area.left + j, item)
        elif isinstance(content, str) and content.startswith("{="):
            sheet.cell(area.top, area.left, ArrayFormula(address, content[1:-1]))
        else:
            for row in range(area.top, area.bottom + 1):
                item = content
                if isinstance(item, str):
                    item = item.replace("{r}", str(row)).replace("{p}", str(row - 1))
                for column in range(area.left, area.right + 1):
                    sheet.cell(row, column, item)
    for name, text in (names or {}).items():
        title, _, name = name.rpartition("!")
        (book[title] if title else book).defined_names[name] = DefinedName(
            name, attr_text=str(text)
        )
    return book


def as_bytes(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def calculated(cells, names=None):
    """A calculator for some cells, for an openpyxl workbook, or for a file's bytes."""
    book = author(cells, names) if isinstance(cells, dict) else cells
    calculator = Calculator(read(book if isinstance(book, bytes) else as_bytes(book)).book)
    calculator.calculate()
    return calculator


def slots(calculator, place):
    """Of shape (rows, columns)."""
    title, _, address = place.rpartition("!")
    area = Area.parse(address)
    rows, columns = np.mgrid[area.top : area.bottom + 1, area.left : area.right + 1]
    return calculator.occupy(key(calculator.book.sheet_named(title or "Sheet1"), rows, columns))


def grid(calculator, place):
    """Values as Python's, with an error as its text."""
    found = [[calculator.store.value(slot) for slot in row] for row in slots(calculator, place)]
    return [[getattr(item, "value", item) for item in row] for row in found]


def column(calculator, place):
    return [item for row in grid(calculator, place) for item in row]


def value(formula, cells=None, names=None):
    """What a formula gives in Z3. None if it cannot be computed."""
    text = formula if formula.startswith("{=") else "=" + formula
    return grid(calculated({**(cells or {}), "Z3": text}, names), "Z3")[0][0]


def traced(cells, variables, outputs):
    """The outputs' form, their exact Jacobian, and their Jacobian by central differences."""
    calculator = calculated(cells)
    inputs, results = (slots(calculator, place).ravel() for place in (variables, outputs))
    point = calculator.store.numbers[inputs]
    with calculator.trying(inputs, results) as cone:
        values, graph = cone.trace(point, first=True)
        differences = [
            (cone.evaluate(point + h).numbers - cone.evaluate(point - h).numbers) / (2 * h.sum())
            for h in np.diag(1e-6 * np.maximum(abs(point), 1e-2))
        ]
    assert not values.tags.any(), f"the outputs are not numbers: {column(calculator, outputs)}"
    exact = Slopes(graph).jacobian(values.nodes)
    return Structure(graph).form(values.nodes), exact, np.array(differences).T


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def dynamic(book, *anchors):
    """A workbook's bytes, with the array formulas at some cells marked as ones that spill."""
    return edited(
        book, {b'<c r="%b"' % a.encode(): b'<c r="%b" cm="1"' % a.encode() for a in anchors}
    )


def edited(book, changes, part="xl/worksheets/sheet1.xml"):
    """A workbook's bytes, with markup that openpyxl would not write."""
    parts = parts_of(book if isinstance(book, bytes) else as_bytes(book))
    for old, new in changes.items():
        assert old in parts[part], old
        parts[part] = parts[part].replace(old, new, 1)
    return packed(parts)
