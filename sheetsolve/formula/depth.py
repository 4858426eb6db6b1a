"""Room for the recursion that a deeply nested formula needs."""

import sys
import threading

# A LAMBDA at its deepest takes about half of these.
_FRAMES = 25_000


class _RecursionRoom:
    """Python has one limit for all threads, so the first to enter raises it, and the last to
    leave puts it back.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._inside = self._before = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = sys.getrecursionlimit()
                sys.setrecursionlimit(max(self._before, _FRAMES))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            # A limit that the program has set meanwhile is its own.
            if not self._inside and sys.getrecursionlimit() == _FRAMES:
                sys.setrecursionlimit(self._before)


room_to_recurse = _RecursionRoom()
