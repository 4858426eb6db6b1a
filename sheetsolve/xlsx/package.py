"""The zip package of a workbook: its parts and the relationships between them."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple
from urllib.parse import unquote

from isal import isal_zlib
from lxml import etree

from sheetsolve.errors import SheetsolveError
from sheetsolve.limits import ALWAYS_EXPANDABLE, GREATEST_RATIO, LARGEST_EXPANDED

Element = etree._Element
Content = bytes | list[bytes]

_LARGE_PART = 100_000
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def damaged(detail: str) -> SheetsolveError:
    return SheetsolveError(
        f"the workbook is damaged ({detail}). Open it in Excel, let it repair, and save it again."
    )


def parse_xml(data: bytes, part: str) -> Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise damaged(f"{part}: {error.msg}") from None
    if root.getroottree().docinfo.doctype:
        raise damaged(f"{part} declares a document type, which no workbook does")
    return root


def serialise(root: Element) -> bytes:
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


def unescape_controls(text: str) -> str:
    """The format spells characters that XML forbids as _xHHHH_."""
    return _ESCAPED.sub(lambda m: chr(int(m[1], 16)), text) if "_x" in text else text


def escape_controls(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def clipped(text: str, length: int) -> str:
    """Excel counts a character such as an emoji as two."""
    if 2 * len(text) <= length:
        return text
    units = text.encode("utf-16-le", "surrogatepass")
    return (
        text
        if len(units) <= 2 * length
        else units[: 2 * length - 2].decode("utf-16-le", "ignore") + "…"
    )


def escape(text: str) -> str:
    """Text as the content of an element."""
    return escape_controls(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def relationships_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", name + ".rels")


class Relationship(NamedTuple):
    id: str
    kind: str  # the last word of the type, which Strict and Transitional files share
    part: str


class Package:
    """Read-only. Part names are matched in any letter case, as the format demands."""

    def __init__(self, data: bytes) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
            raise not_a_workbook() from None
        self._entries = {entry.filename.lower(): entry for entry in self._archive.infolist()}
        expanded = sum(entry.file_size for entry in self._entries.values())
        if expanded > LARGEST_EXPANDED:
            raise SheetsolveError(
                f"it expands to {expanded / 1024**3:.1f} GiB, past the limit of "
                f"{LARGEST_EXPANDED / 1024**3:.0f} GiB. Split the workbook."
            )
        if expanded > ALWAYS_EXPANDABLE and expanded > GREATEST_RATIO * len(data):
            raise SheetsolveError(
                f"it expands {expanded // len(data):,} times, past the limit of {GREATEST_RATIO} "
                "for a large "
                "file. If Excel opens it, save it again there."
            )

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._entries

    def read(self, part: str) -> bytes:
        if part not in self:
            raise damaged(f"{part} is missing")
        try:
            entry = self._entries[part.lower()]
            with self._archive.open(entry) as stream:
                if entry.compress_type == zipfile.ZIP_DEFLATED:
                    # Twice as quick as zlib. See write_part for why the name is a private one.
                    stream._decompressor = isal_zlib.decompressobj(-15)  # type: ignore[attr-defined]
                # Asking for no more than it declares keeps a false size from filling the memory.
                return stream.read(entry.file_size + 1)
        except (  # type: ignore[misc]
            zipfile.BadZipFile,
            zlib.error,
            isal_zlib.error,
            EOFError,
            RuntimeError,
            ValueError,
            OSError,
            OverflowError,
        ) as error:
            raise damaged(f"{part}: {error}") from None

    def xml(self, part: str) -> Element:
        return parse_xml(self.read(part), part)

    def relationships(self, part: str) -> Iterator[Relationship]:
        """The parts that a part points to. Links to other files are never followed."""
        if relationships_part(part) in self:
            for item in self.xml(relationships_part(part)):
                if item.get("TargetMode") != "External":
                    target = posixpath.join("/", posixpath.dirname(part), item.get("Target", ""))
                    target = posixpath.normpath(target).lstrip("/")
                    kind = item.get("Type", "").rpartition("/")[2]
                    found = target if target in self else unquote(target)
                    yield Relationship(item.get("Id", ""), kind, found)

    def related(self, part: str, kind: str) -> list[str]:
        return [item.part for item in self.relationships(part) if item.kind == kind]

    def write(self, target: IO[bytes], changed: Mapping[str, Content]) -> None:
        """Copy the package, with some parts replaced or added."""
        names = {entry.filename.lower(): entry.filename for entry in self._entries.values()}
        names = {part.lower(): part for part in changed} | names
        replaced = {part.lower(): data for part, data in changed.items()}
        with zipfile.ZipFile(target, "w") as archive:
            for lower in dict.fromkeys([*self._entries, *replaced]):
                data = replaced[lower] if lower in replaced else self.read(names[lower])
                write_part(archive, names[lower], data)


def write_part(archive: zipfile.ZipFile, name: str, data: Content) -> None:
    pieces = [data] if isinstance(data, bytes) else data
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, sum(map(len, pieces))
    with archive.open(entry, "w") as stream:
        if entry.file_size > _LARGE_PART:
            # Ten times as quick as zlib's default, for a file a fifth larger. zipfile has no
            # public way to take another compressor; should this name change, it keeps its own.
            stream._compressor = isal_zlib.compressobj(2, wbits=-15)  # type: ignore[attr-defined]
        for piece in pieces:
            stream.write(piece)


def not_a_workbook() -> SheetsolveError:
    return SheetsolveError("this is not an Excel workbook. Save it as .xlsx or .xlsm.")
