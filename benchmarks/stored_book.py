"""Reading and editing what a workbook stores, with none of sheetsolve's code."""

import html
import io
import posixpath
import re
import zipfile

from lxml import etree
from xlsxwriter.utility import xl_rowcol_to_cell

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
REL_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def position(address):
    letters, row = re.fullmatch(r"\$?([A-Z]+)\$?(\d+)", address).groups()
    return int(row), sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(letters)))


class StoredBook:
    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            self.parts = {n: archive.read(n) for n in archive.namelist()}
        book = etree.fromstring(self.parts["xl/workbook.xml"])
        targets = {
            r.get("Id"): r.get("Target")
            for r in etree.fromstring(self.parts["xl/_rels/workbook.xml.rels"])
        }
        self.sheets = {
            s.get("name"): posixpath.normpath(posixpath.join("/xl", targets[s.get(REL_ID)]))[1:]
            for s in book.iter(MAIN + "sheet")
            if s.get(REL_ID)
        }
        order = [s.get("name") for s in book.iter(MAIN + "sheet")]
        self.names = {}
        for name in book.iter(MAIN + "definedName"):
            scope = name.get("localSheetId")
            self.names[order[int(scope)] if scope else None, name.get("name").lower()] = (
                name.text or ""
            )
        strings = self.parts.get("xl/sharedStrings.xml")
        self.strings = [text_of(s) for s in etree.fromstring(strings)] if strings else []
        self.trees, self.indexes = {}, {}

    def tree(self, sheet):
        if sheet not in self.trees:
            self.trees[sheet] = etree.fromstring(self.parts[self.sheets[sheet]])
        return self.trees[sheet]

    def cells(self, sheet):
        if sheet not in self.indexes:
            self.indexes[sheet] = {
                position(c.get("r")): c for c in self.tree(sheet).iter(MAIN + "c")
            }
        return self.indexes[sheet]

    def formulas(self):
        """Each formula's element, by (sheet, row, column)."""
        return {
            (s, *at): c
            for s in self.sheets
            for at, c in self.cells(s).items()
            if c.find(MAIN + "f") is not None
        }

    def value(self, sheet, row, column):
        """The value stored in the file: a float, a bool, a str (errors too) or None."""
        cell = self.cells(sheet).get((row, column))
        if cell is None:
            return None
        kind, text = cell.get("t", "n"), cell.findtext(MAIN + "v")
        if kind == "inlineStr":
            return text_of(cell)
        if text is None or (kind == "n" and not text):
            return None
        return {"n": float, "b": lambda t: t == "1", "s": lambda t: self.strings[int(t)]}.get(
            kind, str
        )(text)

    def set_number(self, sheet, row, column, number):
        cell = self.cells(sheet).get((row, column))
        if cell is None:
            data = self.tree(sheet).find(MAIN + "sheetData")
            line = next((r for r in data if int(r.get("r")) == row), None)
            if line is None:
                line = etree.Element(MAIN + "row", r=str(row))
                data.insert(sum(int(r.get("r")) < row for r in data), line)
            cell = self.cells(sheet)[row, column] = etree.Element(
                MAIN + "c", r=xl_rowcol_to_cell(row - 1, column - 1)
            )
            line.insert(sum(position(c.get("r"))[1] < column for c in line), cell)
        cell.attrib.pop("t", None)
        cell[:] = []
        etree.SubElement(cell, MAIN + "v").text = repr(float(number))

    def to_bytes(self):
        edited = {
            self.sheets[s]: etree.tostring(
                t, xml_declaration=True, encoding="UTF-8", standalone=True
            )
            for s, t in self.trees.items()
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in self.parts.items():
                archive.writestr(name, edited.get(name, data))
        return buffer.getvalue()


def text_of(element):
    runs = (t for t in element.iter(MAIN + "t") if t.getparent().tag != MAIN + "rPh")
    return html.unescape("".join(t.text or "" for t in runs))
