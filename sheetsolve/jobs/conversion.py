"""Other spreadsheet formats, turned into .xlsx by LibreOffice."""

import io
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

from sheetsolve.errors import SheetsolveError

SECONDS = 120
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_PASSWORD = "it is protected by a password. Open it in Excel and save it without one."
# For a profile of our own: run no macro, follow no link, and keep the values that the file has.
_SETTINGS = {
    "Common/Security/Scripting": {
        "DisableMacrosExecution": "true",
        "MacroSecurityLevel": "3",
        "BlockUntrustedRefererLinks": "true",
    },
    "Calc/Content/Update": {"Link": "1"},
    "Calc/Formula/Load": {"OOXMLRecalcMode": "1", "ODFRecalcMode": "1"},
}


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


def _profile(folder: Path) -> None:
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{path}"><prop oor:name="{name}" oor:op="fuse">'
        f"<value>{value}</value></prop></item>"
        for path, settings in _SETTINGS.items()
        for name, value in settings.items()
    )
    (folder / "user").mkdir(parents=True)
    (folder / "user" / "registrymodifications.xcu").write_text(
        f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>', "utf-8"
    )


def as_xlsx(data: bytes, suffix: str) -> bytes:
    import tempfile

    program = shutil.which("soffice") or shutil.which("libreoffice")
    if program is None:
        raise SheetsolveError(
            f"it is in the {suffix} format. Save it as .xlsx, or put LibreOffice on PATH to have "
            "it converted."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        _profile(folder / "profile")
        (folder / f"book{suffix}").write_bytes(data)
        command = [program, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
        command += [
            "--norestore",
            "--convert-to",
            "xlsx",
            "--outdir",
            name,
            str(folder / f"book{suffix}"),
        ]
        _run(command)
        if not (folder / "book.xlsx").exists():
            raise SheetsolveError(
                "LibreOffice could not convert it; it may be damaged or protected by a password. "
                "Save it as .xlsx, without a password."
            )
        return (folder / "book.xlsx").read_bytes()


def _run(command: list[str]) -> None:
    import subprocess

    import psutil

    quiet = subprocess.DEVNULL
    with psutil.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            process.wait(SECONDS)
        except (psutil.TimeoutExpired, KeyboardInterrupt) as reason:
            # soffice is only a launcher; its child does the work.
            for one in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    one.kill()
            if isinstance(reason, KeyboardInterrupt):
                raise
            raise SheetsolveError(
                f"LibreOffice took more than {SECONDS} s to convert it. Save it as .xlsx."
            ) from None
