"""Workbooks in LibreOffice's three foreign formats, each of which links to something outside."""

import gzip
import io
import struct
import zipfile
import zlib
from base64 import b64encode
from collections import defaultdict
from hashlib import md5
from operator import xor

from sheets import packed

_ODF = "urn:oasis:names:tc:opendocument:xmlns:"
_SPACES = " ".join(
    [
        *(f'xmlns:{n}="{_ODF}{n}:1.0"' for n in ("office", "table", "text", "style", "form")),
        f'xmlns:draw="{_ODF}drawing:1.0" xmlns:svg="{_ODF}svg-compatible:1.0"',
        f'xmlns:chart="{_ODF}chart:1.0" xmlns:of="{_ODF}of:1.2"',
        'xmlns:xlink="http://www.w3.org/1999/xlink" office:version="1.2"',
        'xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"',
    ]
)
_SHEET_TYPE = "application/vnd.oasis.opendocument.spreadsheet"
SIZE = 'svg:x="1cm" svg:y="1cm" svg:width="4cm" svg:height="4cm"'


def png(width):
    """Known by its width, whatever rewrites it."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes(width + 1))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def svg(picture):
    return (
        '<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" width="99" height="99" '
        'xmlns:xlink="http://www.w3.org/1999/xlink">'
        f'<image width="99" height="99" xlink:href="{picture}"/></svg>'
    ).encode()


def document(body, styles="", fonts="", automatic="", root="document-content"):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><office:{root} {_SPACES}>'
        f"<office:font-face-decls>{fonts}</office:font-face-decls>"
        f"<office:styles>{styles}</office:styles>"
        f"<office:automatic-styles>{automatic}</office:automatic-styles>{body}</office:{root}>"
    )


def ods(
    head="", shapes="", cells="", tail="", styles="", fonts="", automatic="", page="", parts=None
):
    """A1 is 21 and B1 doubles it. `parts` gives each further part's type and content."""
    body = (
        f'<office:body><office:spreadsheet><table:table table:name="Sheet1">{head}'
        f"<table:shapes>{shapes}</table:shapes><table:table-row>"
        '<table:table-cell office:value-type="float" office:value="21"/>'
        f'<table:table-cell table:formula="of:=[.A1]*2"/>{cells}'
        f"</table:table-row></table:table>{tail}</office:spreadsheet></office:body>"
    )
    master = (
        '<office:master-styles><style:master-page style:name="Default" style:page-layout-name="p"/>'
        "</office:master-styles>"
    )
    layout = (
        f'<style:page-layout style:name="p"><style:page-layout-properties>{page}'
        "</style:page-layout-properties></style:page-layout>"
    )
    parts = {
        "/": (_SHEET_TYPE, None),
        "content.xml": ("text/xml", document(body, "", fonts, automatic)),
        "styles.xml": ("text/xml", document(master, styles, "", layout, "document-styles")),
        **(parts or {}),
    }
    entries = "".join(
        f'<m:file-entry m:full-path="{name}" m:media-type="{kind}"/>'
        for name, (kind, _) in parts.items()
    )
    manifest = f'<m:manifest xmlns:m="{_ODF}manifest:1.0" m:version="1.2">{entries}</m:manifest>'
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", _SHEET_TYPE)
        archive.writestr(
            "META-INF/manifest.xml",
            manifest.replace("m:", "manifest:").replace(":m=", ":manifest="),
        )
        for name, (_, content) in parts.items():
            if content is not None:
                archive.writestr(name, content)
    return stream.getvalue()


def frame(element, address, more=""):
    link = f'xlink:href="{address}" xlink:type="simple" xlink:show="embed" xlink:actuate="onLoad"'
    return f"<draw:frame {SIZE}><draw:{element} {link} {more}/></draw:frame>"


def ods_links(base):
    """The arguments of `ods` for each kind of link to secret.png, .ods, .csv or .ttf at `base`."""
    picture, book, text = (f"{base}/secret.{ending}" for ending in ("png", "ods", "csv"))

    def formula(text):
        return {"cells": f'<table:table-cell table:formula="of:={text}"/>'}

    chart = (
        '<office:body><office:chart><chart:chart chart:class="chart:bar" svg:width="4cm" '
        f'svg:height="4cm">{frame("image", picture)}<chart:plot-area/></chart:chart>'
        "</office:chart></office:body>"
    )
    return {
        "picture": {"shapes": frame("image", picture)},
        "object": {"shapes": frame("object", book)},
        "ole": {"shapes": frame("object-ole", book)},
        "floating frame": {"shapes": frame("floating-frame", book)},
        "media": {
            "shapes": frame("plugin", picture, 'draw:mime-type="application/vnd.sun.star.media"')
        },
        "fill": {
            "styles": f'<draw:fill-image draw:name="f" xlink:href="{picture}"/>',
            "automatic": '<style:style style:name="g" style:family="graphic">'
            '<style:graphic-properties draw:fill="bitmap" draw:fill-image-name="f"/></style:style>',
            "shapes": f'<draw:rect draw:style-name="g" {SIZE}/>',
        },
        "background": {
            "page": f'<style:background-image xlink:href="{picture}"/>',
        },
        "bullet": {
            "automatic": '<text:list-style style:name="l"><text:list-level-style-image '
            f'text:level="1" xlink:href="{picture}"/></text:list-style>',
            "shapes": f'<draw:rect {SIZE}><text:list text:style-name="l"><text:list-item>'
            "<text:p>a</text:p></text:list-item></text:list></draw:rect>",
        },
        "button": {
            "head": '<office:forms><form:form form:name="f"><form:button form:name="b" form:id="b" '
            f'form:image-data="{picture}"/></form:form></office:forms>',
            "shapes": f'<draw:control draw:control="b" {SIZE}/>',
        },
        "control's property": {
            "head": '<office:forms><form:form form:name="f"><form:image-frame form:name="b" '
            'form:id="b"><form:properties><form:property form:property-name="ImageURL" '
            f'office:value-type="string" office:string-value="{picture}"/></form:properties>'
            "</form:image-frame></form:form></office:forms>",
            "shapes": f'<draw:control draw:control="b" {SIZE}/>',
        },
        "font": {
            "fonts": '<style:font-face style:name="s" svg:font-family="s"><svg:font-face-src>'
            f'<svg:font-face-uri xlink:href="{base}/secret.ttf"/></svg:font-face-src>'
            "</style:font-face>"
        },
        "picture in a drawing": {
            "shapes": frame("image", "Pictures/a.svg"),
            "parts": {"Pictures/a.svg": ("image/svg+xml", svg(picture))},
        },
        "picture in a packed drawing": {
            "shapes": frame("image", "Pictures/a.svgz"),
            "parts": {"Pictures/a.svgz": ("image/svg+xml", gzip.compress(svg(picture)))},
        },
        "picture in an inline drawing": {
            "shapes": f"<draw:frame {SIZE}><draw:image><office:binary-data>"
            f"{b64encode(svg(picture)).decode()}</office:binary-data></draw:image></draw:frame>"
        },
        "picture in a chart": {
            "shapes": frame("object", "./Chart"),
            "parts": {
                "Chart/": ("application/vnd.oasis.opendocument.chart", None),
                "Chart/content.xml": ("text/xml", document(chart)),
            },
        },
        "sheet": {"head": f'<table:table-source xlink:href="{book}" table:mode="copy-all"/>'},
        "range": {
            "cells": f'<table:table-cell><table:cell-range-source xlink:href="{book}" '
            'table:name="Sheet1.A1:C1" table:filter-name="calc8" table:last-column-spanned="3" '
            'table:last-row-spanned="1"/></table:table-cell>'
        },
        "reference": formula(f"['{book}'#$Sheet1.C1]"),
        "indirect": formula(f"INDIRECT(&quot;'{book}'#$Sheet1.C1&quot;)"),
        "dde": formula(f"DDE(&quot;soffice&quot;;&quot;{book}&quot;;&quot;Sheet1.C1&quot;)"),
        "webservice": formula(f"COM.MICROSOFT.WEBSERVICE(&quot;{text}&quot;)"),
        "database": {
            "tail": '<table:database-ranges><table:database-range table:name="e" '
            'table:target-range-address="Sheet1.E3:Sheet1.F9" table:has-persistent-data="false">'
            '<table:database-source-table table:database-table-name="secret">'
            f'<form:connection-resource xlink:href="sdbc:flat:{base}"/>'
            "</table:database-source-table></table:database-range></table:database-ranges>"
        },
        "data provider": {
            "tail": '<table:database-ranges><table:database-range table:name="d" '
            'table:target-range-address="Sheet1.A3:Sheet1.B9"/></table:database-ranges>'
            f'<calcext:data-mappings><calcext:data-mapping xlink:href="{text}" '
            'calcext:provider="org.libreoffice.calc.csv" calcext:database-name="d"/>'
            "</calcext:data-mappings>"
        },
    }


def ods_with_every_link(base):
    joined, parts = defaultdict(str), {}
    for arguments in ods_links(base).values():
        parts |= arguments.pop("parts", {})
        for name, text in arguments.items():
            joined[name] += text
    return ods(**joined, parts=parts)


def xlsb(picture):
    """A1 is 21, under a linked picture."""

    def record(kind, body=b""):
        return bytes([kind & 127 | 128, kind >> 7] if kind > 127 else [kind]) + (
            bytes([len(body)]) + body
        )

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    def related(kind, target, mode="Internal"):
        return (
            f'<Relationships xmlns="{root}package/2006/relationships"><Relationship Id="r" '
            f'Type="{office}/{kind}" Target="{target}" TargetMode="{mode}"/></Relationships>'
        )

    root = "http://schemas.openxmlformats.org/"
    office = root + "officeDocument/2006/relationships"
    sheet = record(156, bytes(4) + struct.pack("<I", 1) + text("r") + text("Sheet1"))
    row = record(0, struct.pack("<IIHHBI", 0, 0, 300, 0, 0, 0))
    cell = record(5, struct.pack("<IId", 0, 0, 21))
    return packed(
        {
            "[Content_Types].xml": f'<Types xmlns="{root}package/2006/content-types"><Default '
            'Extension="bin" ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"'
            "/></Types>",
            "_rels/.rels": related("officeDocument", "xl/workbook.bin"),
            "xl/workbook.bin": record(131) + record(143) + sheet + record(144) + record(132),
            "xl/_rels/workbook.bin.rels": related("worksheet", "sheet.bin"),
            "xl/sheet.bin": b"".join(
                [record(129), record(145), row, cell, record(146), record(550, text("r"))]
            )
            + record(130),
            "xl/_rels/sheet.bin.rels": related("drawing", "drawing.xml"),
            "xl/drawing.xml": f'<wsDr xmlns="{root}drawingml/2006/spreadsheetDrawing" '
            f'xmlns:a="{root}drawingml/2006/main" xmlns:r="{office}"><absoluteAnchor>'
            '<pos x="0" y="0"/><ext cx="900000" cy="900000"/><pic><nvPicPr><cNvPr id="2" name="p"/>'
            '<cNvPicPr/></nvPicPr><blipFill><a:blip r:link="r"/></blipFill><spPr/></pic>'
            "<clientData/></absoluteAnchor></wsDr>",
            "xl/_rels/drawing.xml.rels": related("image", picture, "External"),
        }
    )


def xls(picture, protected=False):
    """A1 is 21, under a linked picture. A bare BIFF8 stream, in the simplest compound file."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def art(kind, head, body, beyond=0):
        return struct.pack("<HHI", head, kind, len(body) + beyond) + body

    def begin(kind):
        return record(0x809, struct.pack("<HHHHII", 0x600, kind, 0, 0, 0, 0))

    name = (picture + "\0").encode("utf-16-le")
    properties = struct.pack("<HIHI", 0xC105, len(name), 0x106, 0x0E) + name
    group = art(0xF009, 1, bytes(16)) + art(0xF00A, 2, struct.pack("<II", 1024, 5))
    shape = (
        art(0xF00A, 75 << 4 | 2, struct.pack("<II", 1025, 0xA00))
        + art(0xF00B, 2 << 4 | 3, properties)
        + art(0xF010, 0, struct.pack("<9H", 0, 1, 0, 1, 0, 4, 0, 9, 0))
        + art(0xF011, 0, b"")
    )
    shapes = art(0xF003, 15, art(0xF004, 15, group) + art(0xF004, 15, shape))
    drawing = art(0xF002, 15, art(0xF008, 16, struct.pack("<II", 2, 1025)) + shapes)
    drawings = art(0xF000, 15, art(0xF006, 0, struct.pack("<6I", 1026, 2, 2, 1, 1, 2)))

    def book(offset):
        head = begin(5) + record(0x2F, _encryption_header()) * protected
        sheet = record(0x85, struct.pack("<IHBB", offset, 0, 6, 0) + b"Sheet1")
        return head + record(0xE0, bytes(20)) * 16 + sheet + record(0xEB, drawings) + record(0xA)

    stream = book(len(book(0))) + begin(0x10)
    stream += record(0x200, struct.pack("<IIHHH", 0, 1, 0, 1, 0))
    stream += record(0x203, struct.pack("<HHHd", 0, 0, 15, 21))
    stream += record(0xEC, drawing)
    stream += record(0x5D, struct.pack("<5H", 0x15, 18, 8, 1, 0x6011) + bytes(16))
    # A chart has cells of its own, which must not be taken for the sheet's.
    stream += begin(0x20) + record(0x203, struct.pack("<HHHd", 0, 0, 15, 99)) + record(0xA) * 2
    return _compound((_encrypted(stream) if protected else stream).ljust(4096, b"\0"))


def _key_stream(block):
    """RC4, under the password that Excel uses when the user gave none. The salt is zeros."""
    seed = md5((md5("VelvetSweatshop".encode("utf-16-le")).digest()[:5] + bytes(16)) * 16)
    key, state, j = md5(seed.digest()[:5] + struct.pack("<I", block)).digest(), [*range(256)], 0
    for i in range(256):
        j = (j + state[i] + key[i % 16]) % 256
        state[i], state[j] = state[j], state[i]
    j = 0
    for i in (n % 256 for n in range(1, 1025)):
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        yield state[(state[i] + state[j]) % 256]


def _encryption_header():
    verifier = map(xor, bytes(16) + md5(bytes(16)).digest(), _key_stream(0))
    return struct.pack("<3H", 1, 1, 1) + bytes(16) + bytes(verifier)


def _encrypted(stream):
    keys, result, start = [k for n in range(4) for k in _key_stream(n)], bytearray(stream), 4
    while start <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, start - 4)
        in_clear = {0x809: size, 0x2F: size, 0x85: 4}.get(kind, 0)
        for place in range(start + in_clear, start + size):
            result[place] ^= keys[place]
        start += size + 4
    return bytes(result)


def _compound(stream):
    """Eight sectors of the stream, then the directory, then the table of sectors."""

    def entry(name, kind, child, start, size):
        title = (name + "\0").encode("utf-16-le")
        links = struct.pack("<HBBiii", len(title), kind, 1, -1, -1, child)
        return title.ljust(64, b"\0") + links + bytes(36) + struct.pack("<iQ", start, size)

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16)
    header += struct.pack("<5H6x10i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 8, 0, 4096, -2, 0, -2, 0, 9)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 0, len(stream))
    sectors = struct.pack("<10i", *range(1, 8), -2, -2, -3)
    return b"".join(
        [
            header.ljust(512, b"\xff"),
            stream,
            directory.ljust(512, b"\0"),
            sectors.ljust(512, b"\xff"),
        ]
    )
