"""Cell styles appended to a workbook's own. One that is already there is used again."""

from dataclasses import dataclass

from lxml import etree

from sheetsolve.xlsx.package import Element

# In the order that the format demands.
_SECTIONS = ["numFmts", "fonts", "fills", "borders", "cellStyleXfs", "cellXfs"]
# What Excel expects at the start of each.
_RESERVED = {
    "fonts": ['<font><sz val="11"/><name val="Calibri"/></font>'],
    "fills": [f'<fill><patternFill patternType="{p}"/></fill>' for p in ("none", "gray125")],
    "borders": ["<border/>"],
    "cellStyleXfs": ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'],
    "cellXfs": ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'],
}
_FIRST_CUSTOM_FORMAT = 164


@dataclass(frozen=True)
class Style:
    size: int = 11
    bold: bool = False
    colour: str = "000000"
    fill: str | None = None
    rule: str | None = None  # the colour of a line below
    number_format: str | None = None
    align: str = "general"
    indent: int = 0
    wrap: bool = False


def _shape(element: Element) -> object:
    return element.tag, sorted(element.items()), [_shape(child) for child in element]


class Styles:
    def __init__(self, root: Element) -> None:
        self.root = root
        self._namespace = etree.QName(root).namespace
        self._known: dict[Style, int] = {}
        for name, reserved in _RESERVED.items():
            section = self._section(name)
            section.extend(map(self._element, reserved[len(section) :]))
            section.set("count", str(len(section)))

    def _element(self, markup: str) -> Element:
        return etree.fromstring(f'<all xmlns="{self._namespace}">{markup}</all>')[0]

    def _section(self, name: str) -> Element:
        section = self.root.find("{*}" + name)
        if section is None:
            earlier = _SECTIONS[: _SECTIONS.index(name)]
            section = self._element(f"<{name}/>")
            self.root.insert(sum(etree.QName(e).localname in earlier for e in self.root), section)
        return section

    def _position(self, name: str, markup: str) -> int:
        section, element = self._section(name), self._element(markup)
        wanted = _shape(element)
        for position, existing in enumerate(section):
            if _shape(existing) == wanted:
                return position
        section.append(element)
        section.set("count", str(len(section)))
        return len(section) - 1

    def _format(self, code: str) -> int:
        section = self._section("numFmts")
        for existing in section:
            if existing.get("formatCode") == code:
                return int(existing.get("numFmtId", 0))
        taken = (int(item.get("numFmtId", 0)) for item in self.root.iter("{*}numFmt"))
        number = max([_FIRST_CUSTOM_FORMAT - 1, *taken]) + 1
        section.append(element := self._element(f'<numFmt numFmtId="{number}"/>'))
        element.set("formatCode", code)
        section.set("count", str(len(section)))
        return number

    def number(self, style: Style) -> int:
        """What a cell's s attribute must be."""
        if (found := self._known.get(style)) is None:
            bold = "<b/>" if style.bold else ""
            font = self._position(
                "fonts",
                f'<font>{bold}<sz val="{style.size}"/>'
                f'<color rgb="FF{style.colour}"/><name val="Calibri"/><family val="2"/></font>',
            )
            fill = style.fill and self._position(
                "fills",
                '<fill><patternFill patternType="solid">'
                f'<fgColor rgb="FF{style.fill}"/></patternFill></fill>',
            )
            border = style.rule and self._position(
                "borders",
                f'<border><bottom style="thin"><color rgb="FF{style.rule}"/></bottom></border>',
            )
            code = self._format(style.number_format) if style.number_format else 0
            found = self._known[style] = self._position(
                "cellXfs",
                f'<xf numFmtId="{code}" fontId="{font}" fillId="{fill or 0}" '
                f'borderId="{border or 0}" xfId="0" applyNumberFormat="1" applyFont="1" '
                'applyFill="1" applyBorder="1" applyAlignment="1">'
                f'<alignment horizontal="{style.align}" vertical="top" indent="{style.indent}" '
                f'wrapText="{style.wrap:d}"/></xf>',
            )
        return found
