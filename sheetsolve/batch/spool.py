"""A batch's results, kept in a temporary file so that memory does not grow with their number."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import Any

_IN_MEMORY = 1 << 20  # bytes


class Spool(Sequence[Any]):
    """Filled in any order, and then read as a tuple is."""

    def __init__(self, count: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = [0] * count
        self._reading = threading.Lock()

    def put(self, position: int, item: Any) -> None:
        self._offsets[position] = self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return tuple(self[i] for i in range(len(self))[position])
        with self._reading:
            self._file.seek(self._offsets[position])
            return pickle.load(self._file)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spool | tuple) and self[:] == other[:]

    def __repr__(self) -> str:
        return f"<{len(self):,} results>"

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self[:],)
