"""Standard output and standard error, wherever they lead."""

import codecs
import errno
import io
import os
import sys
from collections.abc import Callable
from typing import TextIO

from sheetsolve.results.parts import printable

_IN_ASCII = {
    "−": "-",
    "≤": "<=",
    "≥": ">=",
    "≠": "<>",
    "×": "*",
    "·": "*",
    "²": "^2",
    "±": "+/-",
    "…": "...",
    "–": "-",
    "—": "-",
    "‘": "'",
    "’": "'",
    "√": "sqrt",
    "→": "->",
    "“": '"',
    "”": '"',
}
# What a write gives once the reader has gone, as `head` does. Windows gives the second.
_NO_READER = (errno.EPIPE, errno.EINVAL)


def _respell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = "".join(_IN_ASCII.get(c, c) for c in error.object[error.start : error.end])
    return text.encode("ascii", "backslashreplace").decode(), error.end


def prepare() -> None:
    """Windows would write a pipe or a file in its legacy code page, which has no ≤."""
    codecs.register_error("sheetsolve", _respell)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed before we began
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=stream.encoding if chosen else "utf-8", errors="sheetsolve")


def _send(stream: TextIO, write: Callable[[], object]) -> OSError | None:
    try:
        write()
        stream.flush()
    except OSError as error:
        # Python would try to flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None


def tell(line: str) -> None:
    """On standard error. If that fails, there is nowhere left to say so."""
    _send(sys.stderr, lambda: print(printable(line), file=sys.stderr))


def deliver(write: Callable[[], object]) -> bool:
    """Run what writes to standard output. False if something that was wanted has been lost."""
    error = _send(sys.stdout, write)
    if error is None or error.errno in _NO_READER:
        return True
    tell(
        f"Error: standard output cannot be written ({error.strerror}). Any files were written as "
        "usual. Free some space, or send it elsewhere."
    )
    return False
