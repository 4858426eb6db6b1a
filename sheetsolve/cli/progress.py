"""A line of progress on standard error, if that is a terminal and the work takes a while."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sheetsolve.solvers.problem import Progress

_BAR = 30
_PATIENCE = 0.5


class ProgressLine:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._width = 0

    def _show(self, text: str) -> None:
        if sys.stderr.isatty() and time.monotonic() - self._began > _PATIENCE:
            print("\r" + text.ljust(self._width), end="", file=sys.stderr, flush=True)
            self._width = len(text)

    def solving(self, progress: "Progress") -> None:
        best = "none yet" if progress.objective is None else f"{progress.objective:.8g}"
        self._show(f"Solving: {progress.seconds:.0f} s, best {best}. Ctrl-C stops and keeps it.")

    def counting(self, things: str, done: int, count: int) -> None:
        filled = _BAR * done // count
        self._show(f"[{'#' * filled}{'.' * (_BAR - filled)}] {done:,} of {count:,} {things}")

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
