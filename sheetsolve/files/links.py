"""Taking out of an .ods, .xlsb or .xls whatever would make LibreOffice open another file.

Its own settings hold back links in formulas, but not pictures, objects and data feeds. The values
that a link last gave stay, and so do hyperlinks, which nothing follows until they are clicked.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator

import olefile
from lxml import etree

from sheetsolve.xlsx.package import Element, Package, damaged

_XML_NAMES = (".xml", ".rels")
_XML = re.compile(rb"[\x00\s\xef\xbb\xbf\xfe\xff]*<")  # in any encoding, under any name
# As ./Pictures/a.png: no scheme, root, escape or step upwards.
_STEP = r"[^./\\:%\s][^/\\:%]*"
_INSIDE = re.compile(rf"(#?\./)?({_STEP}/)*({_STEP})?")
_HYPERLINKS = ("a", "chart")  # a chart's address is the workbook that holds it
_ADDRESSES = ("base", "datasource", "image-data", "link", "src")
_FEEDS = ("data-mappings", "database-source-", "source-service")
# A form's control may be given any of its settings by name, its picture's address among them.
_PROPERTIES = ("property", "list-property")
_ADDRESS_PROPERTY = re.compile(r"URL$|DataSource|^Graphic$", re.IGNORECASE)
_UNFOLLOWED_RELATIONSHIPS = ("hyperlink", "externalLinkPath", "xlPathMissing")
_SIGNS = (
    "href",
    "Relationship",
    "<!",
    "property-name",
    *_FEEDS,
    *(f":{name}" for name in _ADDRESSES),
)
_REMOVED = "removed-link"

# The types of records in an .xls.
_ENCRYPTION, _CONTINUATION, _DRAWING, _SELECTION, _UNKNOWN = 0x2F, 0x3C, 0xEC, 0xED, 0xFFF
_WITHIN_DRAWING = (_CONTINUATION, _DRAWING, _SELECTION, 0x5D, 0x1B6)
_SHAPE_PROPERTIES = re.compile(rb"(?=(..)(?:\x0b\xf0|[\x21\x22]\xf1)....)", re.DOTALL)
_PICTURE_FLAGS = 0x106


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _is_link(element: Element) -> bool:
    name = _local(str(element.tag))
    if name == "Relationship":
        kind = element.get("Type", "").rpartition("/")[2]
        external = element.get("TargetMode", "Internal") != "Internal"
        return external and kind not in _UNFOLLOWED_RELATIONSHIPS
    if name in _PROPERTIES and any(map(_ADDRESS_PROPERTY.search, element.values())):
        return True
    addresses = [value for key, value in element.items() if _local(key) == "href"]
    if name == "image" and any(address.endswith(".svg") for address in addresses):
        return True  # SVG is switched off, so the bitmap that is saved beside it must serve
    return name.startswith(_FEEDS) or (
        name not in _HYPERLINKS and not all(map(_INSIDE.fullmatch, addresses))
    )


def _xml_without_links(part: str, content: bytes) -> bytes:
    if content.startswith(b'<?xml version="1.0" encoding="UTF-8"') and not any(
        sign.encode() in content for sign in _SIGNS
    ):
        return content  # which spares a large sheet its tree
    try:
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        if part.lower().endswith(_XML_NAMES):
            raise damaged(f"{part}: {error.msg}") from None
        return b""  # or LibreOffice would read as much of it as it could
    links = []
    for element in root.iter(etree.Element):
        if _is_link(element):
            links.append(element)
        for key, value in element.items():
            # In an .xlsb, "link" holds the name of a relationship, which looks harmless.
            if _local(key) == "link" or (
                _local(key) in _ADDRESSES and not _INSIDE.fullmatch(value)
            ):
                del element.attrib[key]
    for element in links:
        element.tag = _REMOVED
    etree.strip_elements(root, _REMOVED, with_tail=False)
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8")


def _zip_without_links(data: bytes) -> bytes:
    package, stream = Package(data), io.BytesIO()  # which refuses one that expands too far
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for part in dict.fromkeys(old.namelist()):
            content = package.read(part)
            if content and (part.lower().endswith(_XML_NAMES) or _XML.match(content)):
                content = _xml_without_links(part, content)
            new.writestr(part, content)
    return stream.getvalue()


def _records(book: bytearray) -> Iterator[tuple[int, range]]:
    """Each one's type, and where its content is."""
    start = 4
    while start <= len(book):
        kind, size = struct.unpack_from("<HH", book, start - 4)
        yield kind, range(start, min(start + size, len(book)))
        start += size + 4


def _unlink_pictures(book: bytearray) -> None:
    places: list[int] = []  # of the bytes of the drawings, which are spread over many records
    encrypted = within = False
    for kind, content in _records(book):
        encrypted |= kind == _ENCRYPTION
        within = kind == _DRAWING or (within and kind in _WITHIN_DRAWING)
        if within and encrypted:
            # Excel encrypts a protected workbook, password or no, and its links cannot be seen.
            struct.pack_into("<H", book, content.start - 4, _UNKNOWN)
        elif within and kind in (_DRAWING, _SELECTION, _CONTINUATION):
            places += content
    drawings = bytes(book[place] for place in places)
    for table in _SHAPE_PROPERTIES.finditer(drawings):
        first, count = table.start() + 8, int.from_bytes(table[1], "little") >> 4
        for entry in range(first, min(first + 6 * count, len(drawings) - 5), 6):
            if struct.unpack_from("<H", drawings, entry)[0] & 0x3FFF == _PICTURE_FLAGS:
                book[places[entry + 2]] = 0  # the picture's name is now only a comment


def _xls_without_links(data: bytes) -> bytes:
    try:
        with olefile.OleFileIO(stream := io.BytesIO(data), write_mode=True) as compound:
            for name in filter(compound.exists, ("Workbook", "Book")):
                book = bytearray(compound.openstream(name).read())
                _unlink_pictures(book)
                compound.write_stream(name, bytes(book))
            return stream.getvalue()
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise damaged(str(error)) from None


def without_links(data: bytes, suffix: str) -> bytes:
    return _xls_without_links(data) if suffix == ".xls" else _zip_without_links(data)
