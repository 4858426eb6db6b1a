"""Running LibreOffice on a stranger's file, with no macros and no network."""

import os
import subprocess
from pathlib import Path

import psutil

from sheetsolve.errors import SheetsolveError
from sheetsolve.files.keeper import Keeper, end

SECONDS = 120
# Run no macro, update no link, and keep the values that the file has.
_SETTINGS = {
    "Common/Security/Scripting": {
        "DisableMacrosExecution": "true",
        "MacroSecurityLevel": "3",
        "BlockUntrustedRefererLinks": "true",
    },
    # An embedded Office file stays as it is. To convert it would be to follow its own links.
    "Common/Filter/Microsoft/Import": dict.fromkeys(
        ["ExcelToCalc", "MathTypeToMath", "PowerPointToImpress", "WinWordToWriter"], "false"
    ),
    "Calc/Content/Update": {"Link": "1"},
    "Calc/Formula/Load": {"OOXMLRecalcMode": "1", "ODFRecalcMode": "1"},
}
# LibreOffice opens an address through a table of these. Ours replaces it, and has none for http,
# WebDAV, FTP or any other scheme that leaves the machine.
_PROVIDERS = {
    "file": "File",
    "vnd.sun.star.expand": "Expand",
    "vnd.sun.star.hier": "Hierarchy",
    "vnd.sun.star.pkg": "Package",
    "vnd.sun.star.tdoc": "TransientDocuments",
    "vnd.sun.star.zip": "Package",
}
# An SVG picture can link to files in its turn, and can hide in any format.
_NO_SVG = (
    '<item oor:path="/org.openoffice.TypeDetection.GraphicFilter/Filters">'
    '<node oor:name="svg_Import" oor:op="remove"/>'
    '<node oor:name="svgz_Import" oor:op="remove"/></item>'
)


def _properties(values: dict[str, str]) -> str:
    return "".join(
        f'<prop oor:name="{name}" oor:op="fuse"><value>{value}</value></prop>'
        for name, value in values.items()
    )


def _providers() -> str:
    nodes = ""
    for number, (scheme, kind) in enumerate(_PROVIDERS.items()):
        service = f"com.sun.star.ucb.{kind}ContentProvider"
        values = _properties({"ServiceName": service, "URLTemplate": scheme, "Arguments": ""})
        nodes += f'<node oor:name="Provider{number}" oor:op="replace">{values}</node>'
    return (
        '<item oor:path="/org.openoffice.ucb.Configuration/ContentProviders/Local/SecondaryKeys">'
        f'<node oor:name="Office" oor:op="replace"><node oor:name="ProviderData">{nodes}</node>'
        "</node></item>"
    )


def _profile(folder: Path) -> Path:
    items = (
        _providers()
        + _NO_SVG
        + "".join(
            f'<item oor:path="/org.openoffice.Office.{path}">{_properties(settings)}</item>'
            for path, settings in _SETTINGS.items()
        )
    )
    (user := folder / "profile" / "user").mkdir(parents=True)
    (user / "registrymodifications.xcu").write_text(
        f'<oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>', "utf-8"
    )
    return user.parent


def convert(program: str, book: Path, reader: str) -> None:
    """Write an .xlsx beside the book, which must be alone in a folder that can be thrown away."""
    folder, quiet = book.parent, subprocess.DEVNULL
    command = [
        program,
        f"-env:UserInstallation={_profile(folder).as_uri()}",
        *("--headless", "--norestore", f"--infilter={reader}"),
        *("--convert-to", "xlsx", "--outdir", str(folder), str(book)),
    ]
    # Its own copies of the workbook then go with the folder.
    environment = os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(folder))
    with psutil.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment) as process:
        keeper = Keeper(process.pid, str(folder))
        try:
            process.wait(SECONDS)
        except psutil.TimeoutExpired:
            raise SheetsolveError(
                f"LibreOffice took more than {SECONDS} s to convert it. Save it as .xlsx."
            ) from None
        finally:
            end(process)
            keeper.dismiss()
