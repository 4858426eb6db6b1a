"""All the words around one cell, which may say what kind of number it holds."""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.store import Store, key
from sheetsolve.cells.values import BLANK, TEXT

_BEFORE, _AFTER, _LINES = 3, 2, 15  # how far to look for a label, a remark and a heading


@dataclass(frozen=True)
class Surroundings:
    name: str  # the first of the texts that lead up to it
    remarks: tuple[str, ...]  # the rest of those, and any just after it
    section: str  # the heading of its list

    @classmethod
    def of(cls, store: Store, slot: int) -> "Surroundings":
        sheet, row, column = map(int, store.places(slot))
        rows, columns = (np.arange(n - _LINES, n + _AFTER + 1) for n in (row, column))
        near = store.index.find(key(sheet, rows[:, None], columns))
        near[(rows < 1)[:, None] | (columns < 1)] = 0
        # A list runs downwards with its labels on the left, unless the label is only above.
        left, above = (store.tags[near[place]] == TEXT for place in _NEIGHBOURS)
        is_row = above and not (left and store.tags[near[_LINES, _LINES + 1]] in (BLANK, TEXT))
        is_row = is_row and not (left and store.tags[near[_LINES + 1, _LINES - 1]] == TEXT)
        lines = near.T if is_row else near
        own = lines[_LINES]
        before = _texts(store, own[_LINES - _BEFORE : _LINES][::-1], gaps=1)[::-1]
        after = _texts(store, own[_LINES + 1 :], gaps=0)
        section = _section(store, lines[:_LINES, _LINES - _BEFORE : _LINES + 1], len(before))
        return cls(before[0] if before else "", (*before[1:], *after), section)


_NEIGHBOURS = (_LINES, _LINES - 1), (_LINES - 1, _LINES)


def _texts(store: Store, slots: Ints, gaps: int) -> list[str]:
    """The first run of texts among some cells, past at most so many empty ones."""
    found: list[str] = []
    for place, slot in enumerate(slots.tolist()):
        if store.tags[slot] == TEXT:
            found.append(str(store.value(slot)).strip())
        elif found or place >= gaps or store.tags[slot] != BLANK:
            break
    return found


def _section(store: Store, lines: Ints, labels: int) -> str:
    """Going up a list: the first line with words and no value. A gap may follow it."""
    gap = False
    for line in lines[::-1, -1 - max(labels, 1) :]:
        tags = store.tags[line]
        if tags[-1] not in (BLANK, TEXT):
            if gap:
                break
        elif (tags == TEXT).any():
            return str(store.value(line[tags == TEXT][0])).strip()
        else:
            gap = True
    return ""
