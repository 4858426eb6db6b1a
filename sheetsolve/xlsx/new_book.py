"""A whole workbook of our own. openpyxl would take many seconds over 100,000 rows."""

import io
import zipfile
from collections.abc import Sequence

from lxml import etree

from sheetsolve.xlsx.new_sheet import NewSheet, sheet_xml
from sheetsolve.xlsx.package import serialise
from sheetsolve.xlsx.styles import Styles

_STEM = "http://schemas.openxmlformats.org"
_MAIN = f"{_STEM}/spreadsheetml/2006/main"
_LINKS = f"{_STEM}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.{}+xml"
_NORMAL = '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'


def _theme() -> str:
    """The least that the format allows. It gives Excel's colour picker its choices."""
    names = ["dk1", "lt1", "dk2", "lt2", *(f"accent{i}" for i in range(1, 7)), "hlink", "folHlink"]
    shades = "000000 FFFFFF 1F3864 E3E6EA 2F6DB5 D9730D A6A6A6 E0B000 5B9BD5 1E7B34 0563C1 954F72"
    colours = "".join(f'<{n}><srgbClr val="{s}"/></{n}>' for n, s in zip(names, shades.split()))
    font = '<latin typeface="Calibri"/><ea typeface=""/><cs typeface=""/>'
    fill = '<solidFill><schemeClr val="phClr"/></solidFill>'
    return (
        f'<theme xmlns="{_STEM}/drawingml/2006/main" name="Plain"><themeElements>'
        f'<clrScheme name="Plain">{colours}</clrScheme><fontScheme name="Plain">'
        f"<majorFont>{font}</majorFont><minorFont>{font}</minorFont></fontScheme>"
        f'<fmtScheme name="Plain"><fillStyleLst>{fill * 3}</fillStyleLst>'
        f"<lnStyleLst>{f'<ln>{fill}</ln>' * 3}</lnStyleLst>"
        f"<effectStyleLst>{'<effectStyle><effectLst/></effectStyle>' * 3}</effectStyleLst>"
        f"<bgFillStyleLst>{fill * 3}</bgFillStyleLst></fmtScheme></themeElements></theme>"
    )


def _relationships(targets: dict[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{i}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for i, (target, kind) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{_STEM}/package/2006/relationships">{links}</Relationships>'


def _content_types(parts: dict[str, str]) -> str:
    types = {
        part: kind if kind == "theme" else f"spreadsheetml.{kind}" for part, kind in parts.items()
    }
    overrides = "".join(
        f'<Override PartName="/xl/{part}" ContentType="{_TYPE.format(kind)}"/>'
        for part, kind in types.items()
    )
    return (
        f'<Types xmlns="{_STEM}/package/2006/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{overrides}</Types>'
    )


def new_book(sheets: Sequence[NewSheet]) -> bytes:
    """With no charts, no cached values and no compression: it is to be calculated and patched."""
    styles = Styles(etree.fromstring(f'<styleSheet xmlns="{_MAIN}">{_NORMAL}</styleSheet>'))
    own = {f"worksheets/sheet{i}.xml": sheet for i, sheet in enumerate(sheets, 1)}
    kinds = dict.fromkeys(own, "worksheet") | {"styles.xml": "styles", "theme/theme1.xml": "theme"}
    entries = "".join(
        f'<sheet name="{sheet.name}" sheetId="{i}" r:id="rId{i}"/>'
        for i, sheet in enumerate(sheets, 1)
    )
    workbook = (
        f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{entries}</sheets></workbook>"
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        types = _content_types(kinds | {"workbook.xml": "sheet.main"})
        archive.writestr("[Content_Types].xml", types)
        archive.writestr("_rels/.rels", _relationships({"xl/workbook.xml": "officeDocument"}))
        archive.writestr("xl/workbook.xml", workbook)
        archive.writestr("xl/_rels/workbook.xml.rels", _relationships(kinds))
        for part, sheet in own.items():
            archive.writestr(f"xl/{part}", sheet_xml(sheet, styles, _MAIN, _LINKS))
        archive.writestr("xl/styles.xml", serialise(styles.root))
        archive.writestr("xl/theme/theme1.xml", _theme())
    return buffer.getvalue()
