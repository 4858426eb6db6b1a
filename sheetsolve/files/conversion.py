"""Other spreadsheet formats, turned into .xlsx by LibreOffice."""

import io
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

from sheetsolve.errors import SheetsolveError

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_PASSWORD = "it is protected by a password. Open it in Excel and save it without one."
# Left to choose, LibreOffice would go by the content, and might take it for a web page.
_READERS = {".ods": "calc8", ".xls": "MS Excel 97", ".xlsb": "Calc MS Excel 2007 Binary"}


def foreign_format(data: bytes) -> str | None:
    """The extension that suits the content, if it is a spreadsheet that we cannot patch."""
    if data.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise SheetsolveError(_PASSWORD)
        names = (name.encode("utf-16-le") for name in ("Workbook", "Book"))
        return ".xls" if any(name in data for name in names) else None
    if b"opendocument.spreadsheet" in data[:200]:
        with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(data)) as archive:
            if b"encryption-data" in archive.open("META-INF/manifest.xml").read(1 << 20):
                raise SheetsolveError(_PASSWORD)
        return ".ods"
    return ".xlsb" if data.startswith(b"PK") and b"xl/workbook.bin" in data[-(1 << 20) :] else None


def refuse_to_replace(foreign: str | None) -> None:
    """What we write is an .xlsx, whatever the name, and lacks what the conversion dropped."""
    if foreign:
        raise SheetsolveError(
            f"it is really a {foreign} file, so it was not replaced. Write to a new .xlsx."
        )


def as_xlsx(data: bytes, suffix: str) -> bytes:
    import tempfile

    from sheetsolve.files import libreoffice
    from sheetsolve.files.links import without_links

    formulas = shutil.which("soffice") or shutil.which("libreoffice")
    if formulas is None:
        raise SheetsolveError(
            f"it is in the {suffix} format. Save it as .xlsx, or put LibreOffice on PATH to have "
            "it converted."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        book = Path(name).resolve() / f"book{suffix}"
        book.write_bytes(without_links(data, suffix))
        libreoffice.convert(formulas, book, _READERS[suffix])
        if not (converted := book.with_suffix(".xlsx")).exists():
            raise SheetsolveError(
                "LibreOffice could not convert it; it may be damaged or protected by a password. "
                "Save it as .xlsx, without a password."
            )
        return converted.read_bytes()
