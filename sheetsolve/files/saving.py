"""Writing a patched workbook to its destination."""

import io
from pathlib import Path

from sheetsolve.files.conversion import foreign_format, refuse_to_replace
from sheetsolve.files.document import Document
from sheetsolve.files.paths import Target
from sheetsolve.files.writing import is_same_file, write
from sheetsolve.xlsx.patch import Patch


def put(content: bytes, target: Target, source: Path | None, as_read: bytes) -> Path:
    """Write what was made from a file. That file is replaced only if it is still as it was read."""
    if not is_same_file(target, source):
        return write(target, content, source)
    refuse_to_replace(foreign_format(as_read))
    return write(target, content, source, expected=as_read)


def save(document: Document, patch: Patch, target: Target) -> Path:
    """Gives the path that was written, which for a default name is known only now."""
    patch.save(stream := io.BytesIO())
    output = put(stream.getvalue(), target, document.source_file, document.content)
    if is_same_file(target, document.source_file):
        document.content = stream.getvalue()
    return output
