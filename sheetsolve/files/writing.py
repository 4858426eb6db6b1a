"""Writing a file so that nothing can be lost, whatever else is writing and wherever we stop."""

import os
import shutil
import signal
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sheetsolve.errors import SheetsolveError
from sheetsolve.files.locks import locked
from sheetsolve.files.paths import FILE_OBJECT, FreeName, Target, read_file


@contextmanager
def _unwritable(name: object, outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SheetsolveError(
            f"{name} cannot be written ({error.strerror or error}). {outcome}"
        ) from None


@contextmanager
def _termination_put_off() -> Iterator[None]:
    """SIGTERM would otherwise end the process at once, and leave our hidden files behind."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
    ):
        yield
        return
    received: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


def _hidden(target: Path, ending: str) -> Path:
    """Short whatever the target's name, and the same each time, so that leftovers get reused."""
    code = zlib.crc32(os.fsencode(target.name.casefold()))
    return target.with_name(f".sheetsolve-{code:08x}.{ending}")


def _check_replaceable(target: Path) -> None:
    # Excel's lock file drops the first letters of a long name.
    locks = [f"~${target.name[cut:]}" for cut in (0, 1, 2)] + [f".~lock.{target.name}#"]
    if any(os.path.exists(target.with_name(lock)) for lock in locks):
        raise SheetsolveError(f"{target.name} is open in a spreadsheet program. Close it first.")
    if not target.stat().st_mode & 0o222:
        raise SheetsolveError(f"{target.name} is read-only. Write to another file.")


def _put(target: Path, content: bytes, source: Path | None, allowed: Callable[[], bool]) -> bool:
    """Write beside the target and rename, if that is still `allowed` at the last moment."""
    scratch = _hidden(target, "tmp")
    with _unwritable(target, "Nothing was changed. Write to another name or folder."):
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = source.stat().st_mode & 0o666 | 0o600 if source and source.exists() else 0o666
        with _termination_put_off(), locked(_hidden(target, "lock")):
            try:
                scratch.unlink(missing_ok=True)  # of a run that was killed
                with open(
                    scratch, "xb", opener=lambda path, flags: os.open(path, flags, mode)
                ) as stream:
                    if target.exists():
                        _check_replaceable(target)
                        shutil.copymode(target, scratch)
                    stream.write(content)
                    stream.flush()
                    os.fsync(stream.fileno())
                if permitted := allowed():
                    scratch.replace(target)
                return permitted
            finally:
                scratch.unlink(missing_ok=True)


def _put_new(path: Path, content: bytes, source: Path | None) -> bool:
    def is_free() -> bool:
        return not os.path.lexists(path)

    return is_free() and _put(path, content, source, is_free)


def is_same_file(target: Target, source: Path | None) -> bool:
    if not isinstance(target, Path) or source is None:
        return False
    # By name first: between two looks at one name, another run may put a new file there.
    return os.path.realpath(target) == os.path.realpath(source) or (
        os.path.exists(target) and os.path.exists(source) and target.samefile(source)
    )


def most_private(sources: Iterable[Path | None]) -> Path | None:
    """Of the files that a report is made from, the one that the fewest can read."""
    present = (source for source in sources if source and os.path.exists(source))
    return min(present, key=lambda source: source.stat().st_mode & 0o044, default=None)


def write(
    target: Target, content: bytes, source: Path | None = None, expected: bytes | None = None
) -> Path:
    """Give the path that holds the content. It is never seen to hold only a part.

    A new file is open to no one to whom its `source` is closed. Given what the target is
    `expected` to hold, nothing else is replaced.
    """
    if isinstance(target, FreeName):
        return next(path for path in target.candidates() if _put_new(path, content, source))
    if not isinstance(target, Path):
        with _unwritable("the output", "It may hold part of the workbook."):
            left = memoryview(content)
            while left:  # an unbuffered file may take only a part
                taken = target.write(left)
                left = left[len(left) if taken is None else taken :]
            target.flush()
        return FILE_OBJECT
    real = Path(os.path.realpath(target))  # a link keeps pointing at the file

    def is_unchanged() -> bool:
        return expected is None or not real.exists() or read_file(real) == expected

    if not _put(real, content, source, is_unchanged):
        raise SheetsolveError(
            "it has changed since it was read, so it was not replaced. Run again."
        )
    return target
