"""Writing a patched workbook to its destination."""

import io
from pathlib import Path

from sheetsolve.files.conversion import refuse_to_replace
from sheetsolve.files.document import Document
from sheetsolve.files.paths import Target
from sheetsolve.files.writing import is_same_file, write
from sheetsolve.xlsx.patch import Patch


def save(document: Document, patch: Patch, target: Target) -> Path:
    """Gives the path that was written, which for a default name is known only now."""
    patch.save(stream := io.BytesIO())
    content = stream.getvalue()
    if not is_same_file(target, document.path):
        return write(target, content, document.path)
    refuse_to_replace(document.converted)
    output = write(target, content, document.path, expected=document.content)
    document.content = content
    return output
