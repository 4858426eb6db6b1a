"""Changes to a workbook's package. A part that no change concerns is copied byte for byte."""

import posixpath
from itertools import count
from typing import IO

from lxml import etree

from sheetsolve.cells.address import quoted
from sheetsolve.errors import SheetsolveError
from sheetsolve.xlsx.charts import chart_xml, drawing_xml
from sheetsolve.xlsx.new_sheet import NewSheet, sheet_xml
from sheetsolve.xlsx.own_formats import OwnFormats
from sheetsolve.xlsx.package import (
    Content,
    Element,
    damaged,
    escape_controls,
    relationships_part,
    serialise,
)
from sheetsolve.xlsx.reader import Source, defined_names, name_key
from sheetsolve.xlsx.splice import CellChanges, spliced
from sheetsolve.xlsx.styles import Styles

_CONTENT_TYPES = "[Content_Types].xml"
_PACKAGE_RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.{}+xml"
_TYPES = {
    "worksheet": "spreadsheetml.worksheet",
    "styles": "spreadsheetml.styles",
    "drawing": "drawing",
    "chart": "drawingml.chart",
}
# The children of <workbook> that come after <sheets>, as far as the last that we add.
_AFTER_SHEETS = ["sheets", "functionGroups", "externalReferences", "definedNames", "calcPr"]
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'


def _child(parent: Element, tag: str, /, **attributes: str) -> Element:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


class Patch:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._parts: dict[str, Content] = {}
        self._trees: dict[str, Element] = {}
        self._styles: Styles | None = None
        self._formats = OwnFormats(source)
        self._sheet_names = {sheet.name.lower() for sheet in source.book.sheets}
        self._main = etree.QName(source.package.xml(source.workbook_part)).namespace or ""
        if "purl.oclc.org" in self._main:
            self._relationships = "http://purl.oclc.org/ooxml/officeDocument/relationships"
            self._drawing = "http://purl.oclc.org/ooxml/drawingml"
        else:
            stem = "http://schemas.openxmlformats.org"
            self._relationships = f"{stem}/officeDocument/2006/relationships"
            self._drawing = f"{stem}/drawingml/2006"

    def _tree(self, part: str) -> Element:
        if part not in self._trees:
            self._trees[part] = self.source.package.xml(part)
        return self._trees[part]

    def _section(self, tag: str) -> Element:
        """A child of <workbook>, added in its place if need be."""
        root = self._tree(self.source.workbook_part)
        found = root.find("{*}" + tag)
        if found is None:
            earlier = _AFTER_SHEETS[: _AFTER_SHEETS.index(tag)]
            before = [child for child in root if etree.QName(child).localname in earlier][-1]
            before.addnext(found := _child(root, tag))
        return found

    def change_cells(self, sheet: int, changes: CellChanges) -> None:
        source = self.source
        if not (part := source.sheet_parts[sheet]):
            name = source.book.sheets[sheet].name
            raise SheetsolveError(
                f"{name!r} is a chart or macro sheet, whose cells cannot be set. Name a worksheet."
            )
        try:
            self._parts[part] = spliced(source.scans[sheet], changes, source.book.texts)
        except ValueError as error:
            raise damaged(f"{part}: {error}") from None

    def recalculate_on_load(self) -> None:
        self._section("calcPr").set("fullCalcOnLoad", "1")

    def define(self, sheet: int, names: dict[str, str], hidden: bool = True) -> None:
        """Names of one sheet. Solver's are hidden. An empty text removes a name."""
        section = self._section("definedNames")
        existing = {name_key(e): e for e in defined_names(self._tree(self.source.workbook_part))}
        for name, text in names.items():
            element = existing.get((sheet, name.lower()))
            if element is None:
                element = _child(section, "definedName", name=name, localSheetId=str(sheet))
                if hidden:
                    element.set("hidden", "1")
            element.text = escape_controls(text)
            if not text:
                section.remove(element)

    def _add_part(self, owner: str, kind: str, pattern: str) -> tuple[str, str]:
        """Name a new part and relate it to its owner. Gives the name and the relationship's id."""
        folder = posixpath.dirname(self.source.workbook_part)
        names = (posixpath.join(folder, pattern.format(n or "")) for n in count(kind != "styles"))
        package = self.source.package
        part = next(n for n in names if n not in package and n not in self._parts)
        self._parts[part] = b""
        content_type = _TYPE.format(_TYPES[kind])
        for stale in [e for e in self._tree(_CONTENT_TYPES) if e.get("PartName") == "/" + part]:
            self._tree(_CONTENT_TYPES).remove(stale)
        _child(
            self._tree(_CONTENT_TYPES), "Override", PartName="/" + part, ContentType=content_type
        )
        if (listing := relationships_part(owner)) not in package and listing not in self._trees:
            self._trees[listing] = etree.fromstring(
                f'<Relationships xmlns="{_PACKAGE_RELATIONSHIPS}"/>'
            )
        taken = {item.get("Id") for item in self._tree(listing)}
        link = next(f"rId{n}" for n in count(1) if f"rId{n}" not in taken)
        target = posixpath.relpath("/" + part, "/" + posixpath.dirname(owner))
        _child(
            self._tree(listing),
            "Relationship",
            Id=link,
            Type=f"{self._relationships}/{kind}",
            Target=target,
        )
        return part, link

    def _own_styles(self) -> Styles:
        if self._styles is None:
            workbook = self.source.workbook_part
            if found := self.source.package.related(workbook, "styles"):
                self._styles = Styles(self._tree(found[0]))
            else:
                part, _ = self._add_part(workbook, "styles", "styles{}.xml")
                self._trees[part] = etree.fromstring(f'<styleSheet xmlns="{self._main}"/>')
                self._styles = Styles(self._trees[part])
        return self._styles

    def add_sheet(self, sheet: NewSheet) -> str:
        """Added last, so that no position changes, under a name not yet taken. Gives that name."""
        names = (
            f"{sheet.name} {n}" if n > 1 or sheet.always_numbered else sheet.name for n in count(1)
        )
        name = next(name for name in names if name.lower() not in self._sheet_names)
        self._sheet_names.add(name.lower())
        part, link = self._add_part(
            self.source.workbook_part, "worksheet", "worksheets/sheet{}.xml"
        )
        sheets = self._section("sheets")
        number = max(int(entry.get("sheetId", 0)) for entry in sheets) + 1
        self._ensure_view(sheets)
        entry = _child(sheets, "sheet", name=name, sheetId=str(number))
        entry.set(f"{{{self._relationships}}}id", link)
        if sheet.printing:
            position = len(sheets.findall("{*}sheet")) - 1
            self.define(position, sheet.printing.names(quoted(name)), hidden=False)
        sheet.take_formats(self._formats)
        self._write(part, sheet_xml(sheet, self._own_styles(), self._main, self._relationships))
        if sheet.charts:
            drawing, _ = self._add_part(part, "drawing", "drawings/drawing{}.xml")
            self._write(drawing, drawing_xml(sheet.charts, self._drawing, self._relationships))
            for chart in sheet.charts:
                self._write(
                    self._add_part(drawing, "chart", "charts/chart{}.xml")[0],
                    chart_xml(
                        chart,
                        name,
                        lambda *place: sheet.cells[place][0],
                        self._formats,
                        self._drawing,
                    ),
                )
        return name

    def _ensure_view(self, sheets: Element) -> None:
        """A new sheet's view belongs to the workbook's first, which scripts often leave out."""
        root = self._tree(self.source.workbook_part)
        views = root.find("{*}bookViews")
        if views is None:
            sheets.addprevious(views := _child(root, "bookViews"))
        if not len(views):
            _child(views, "workbookView")

    def _write(self, part: str, markup: str) -> None:
        self._parts[part] = (_DECLARATION + markup).encode()

    def save(self, target: IO[bytes]) -> None:
        trees = {part: serialise(tree) for part, tree in self._trees.items()}
        self.source.package.write(target, self._parts | trees)
