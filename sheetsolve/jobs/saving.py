"""Writing a patched workbook to its destination."""

from pathlib import Path

from sheetsolve.errors import SheetsolveError
from sheetsolve.jobs.document import Document
from sheetsolve.jobs.files import read_file, write_atomically
from sheetsolve.xlsx.patch import Patch


def save(document: Document, patch: Patch, target: Path) -> None:
    path = document.path
    replacing = path is not None and target.exists() and path.exists() and target.samefile(path)
    if replacing and document.converted:
        raise SheetsolveError(
            f"it is really a {document.converted} file, so it was not replaced. Write to a new "
            ".xlsx."
        )
    if replacing and read_file(target) != document.content:
        raise SheetsolveError(
            "it has changed since it was read, so it was not replaced. Run again."
        )
    write_atomically(target, patch.save, path)
    if replacing:
        document.content = read_file(target)
