"""Which files of a batch are done, so that a rerun can skip them.

The journal is only a cache. Each line's key covers our version, the options and the input's bytes,
so a line that is stale, damaged or of another version matches nothing, and its file is done again.
"""

import hashlib
import json
import pickle
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sheetsolve.results.base import Result, Skipped, Status

NAME = ".sheetsolve-done"


def _digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""


class Journal:
    """One file in each folder that outputs go to."""

    def __init__(self, command: str) -> None:
        self._command = version("sheetsolve"), command
        self._entries: dict[Path, dict[str, Any]] = {}

    def key(self, path: Path, options: dict[str, Any]) -> str:
        request = [self._command, path.name, _digest(path), sorted(options.items())]
        text = json.dumps(request, default=lambda item: pickle.dumps(item).hex())
        return hashlib.sha256(text.encode()).hexdigest()

    def _read(self, folder: Path) -> dict[str, Any]:
        if folder not in self._entries:
            entries = self._entries[folder] = {}
            with suppress(OSError):
                for line in (folder / NAME).read_bytes().splitlines():
                    with suppress(ValueError, TypeError):
                        key, name, digest, row = json.loads(line)
                        entries[key] = (
                            folder / name,
                            digest,
                            Status(dict(row).get("status", "")),
                            row,
                        )
        return self._entries[folder]

    def finished(self, path: Path, options: dict[str, Any]) -> Skipped | None:
        """The earlier result, if the request is the same and its output is as it was written."""
        folder = Path(options.get("output") or path).parent
        if entry := self._read(folder).get(self.key(path, options)):
            output, digest, status, row = entry
            if digest and _digest(output) == digest:
                return Skipped(status, path, output, row)
        return None

    def note(self, key: str, result: Result, output: Path) -> None:
        line = json.dumps([key, output.name, _digest(output), result.record()])
        self._entries.setdefault(output.parent, {})
        with suppress(OSError):
            (journal := output.parent / NAME).touch(0o600)  # it holds the workbooks' results
            with journal.open("ab") as stream:
                # The line break comes first, in case an interruption cut the last line short.
                stream.write(b"\n" + line.encode())

    def discard(self) -> None:
        for folder in self._entries:
            with suppress(OSError):
                (folder / NAME).unlink()
