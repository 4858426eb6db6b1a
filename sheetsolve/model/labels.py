"""The words that a sheet puts beside its cells."""

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import TEXT


class Labels:
    def __init__(self, store: Store) -> None:
        self.store = store
        strings = store.book.texts.strings
        slots = np.flatnonzero(store.tags == TEXT)
        self._texts = [" ".join(strings[int(i)].split()) for i in store.numbers[slots].tolist()]
        filled = np.flatnonzero(list(map(bool, self._texts)))
        self._lines = []
        for along in self._keys(slots[filled]):
            order = np.argsort(along)
            self._lines.append((np.append(-1, along[order]), np.append(0, filled[order])))

    def _keys(self, slots: Ints) -> tuple[Ints, Ints]:
        """Sort keys along the rows and down the columns; 21 bits give the place in the line."""
        sheets, rows, columns = self.store.places(slots)
        return (sheets << 21 | rows) << 21 | columns, (sheets << 21 | columns) << 21 | rows

    def _nearest(self, slots: Ints, direction: int) -> tuple[list[str], Ints]:
        keys, texts = self._lines[direction]
        wanted = self._keys(slots)[direction]
        before = keys.searchsorted(wanted) - 1
        found = keys[before] >> 21 == wanted >> 21
        words = [
            self._texts[i] if f else "" for i, f in zip(texts[before].tolist(), found.tolist())
        ]
        return words, np.where(found, wanted - keys[before], 1 << 21)

    def names(self, slots: Ints) -> list[str]:
        """As Excel's reports have it: the first text to the left, then the first above."""
        pairs = zip(self._nearest(slots, 0)[0], self._nearest(slots, 1)[0])
        return [f"{left} {above}".strip() for left, above in pairs]

    def short(self, slots: Ints) -> list[str]:
        """One of those two: for several cells, the nearer of them that tells the cells apart."""
        (left, across), (above, down) = self._nearest(slots, 0), self._nearest(slots, 1)
        nearer = [a if x <= y else b for a, b, x, y in zip(left, above, across, down)]
        options = [left, above] if len(slots) == 1 or across.sum() <= down.sum() else [above, left]
        for words in (*options, nearer):
            if all(words) and len(set(words)) == len(words):
                return words
        return self.names(slots)

    def heading(self, slots: Ints) -> str:
        """Of a column of data, or a row."""
        rows = self.store.places(slots)[1]
        return self._nearest(slots[:1], int(rows[0] != rows[-1]))[0][0]
