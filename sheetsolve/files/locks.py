"""A lock that holds between threads and between processes, and leaves no file behind.

The filelock package leaves its files in the folder, and takes a third of our start-up to import.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sheetsolve.errors import SheetsolveError

SECONDS = 60.0
_PAUSE = 0.005
_DENIALS = 100

if sys.platform == "win32":

    def _take(path: Path, release: ExitStack) -> bool:
        try:
            # Windows deletes such a file once it is closed, however the process ends.
            handle = os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY | os.O_WRONLY)
        except FileExistsError:
            return False
        release.callback(os.close, handle)
        return True

else:
    import fcntl

    def _take(path: Path, release: ExitStack) -> bool:
        handle = os.open(path, os.O_CREAT | os.O_NOFOLLOW | os.O_WRONLY, 0o666)
        release.callback(os.close, handle)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder deleted its file, perhaps after we had opened that same one.
            if os.path.samestat(os.fstat(handle), path.stat()):
                release.callback(path.unlink, missing_ok=True)
                return True
        return False


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """`path` names the lock's own file. A process that dies gives the lock up."""
    deadline, denials = time.monotonic() + SECONDS, 0
    while time.monotonic() < deadline:
        with ExitStack() as release:
            try:
                taken, denials = _take(path, release), 0
            except PermissionError:
                # The file may be another user's, or on Windows be in the course of its deletion.
                # If there is steadily no such file, it is the folder that refuses us.
                taken, denials = False, 0 if os.path.lexists(path) else denials + 1
                if denials > _DENIALS:
                    raise
            if taken:
                yield
                return
        time.sleep(_PAUSE)
    raise SheetsolveError(
        f"another run has been writing the same file for {SECONDS:g} s. Run again when it has "
        f"ended, or if there is none, delete {path}."
    )
