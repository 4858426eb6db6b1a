"""The words that a sheet puts beside its cells."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import LAST_COLUMN, Area
from sheetsolve.cells.store import Store, key, places
from sheetsolve.cells.values import BLANK, NUMBER, TEXT
from sheetsolve.model import label_words as words

_LEFT, _ABOVE = 0, 1
_STEPS = key(0, 0, 1), key(0, 1, 0)  # between a cell and the next in each direction
_FAR = 1 << 21
_MOST_SKIPPED = 6
_LONGEST_RUN = 40  # of headings looked along, and of a merged cell
_NAMED_AREA = re.compile(r"=?(?:'((?:[^']|'')+)'|([^'!]+))!(\$[A-Z]+\$\d+(?::\$[A-Z]+\$\d+)?)")
_HIDDEN_NAMES = ("solver_", "sheetsolve_", "opensolver", "_xl", "lssolver_", "risk")


class _Found(NamedTuple):
    """For each of some cells, its label in one direction."""

    words: list[str]
    distances: Ints  # to the nearest text, be it the label or its unit


class Labels:
    def __init__(self, store: Store) -> None:
        self.store = store
        strings = store.book.texts.strings
        slots = np.flatnonzero(store.tags == TEXT)
        used, which = np.unique(store.numbers[slots].astype(np.int64), return_inverse=True)
        empty = np.array([words.says_nothing(strings[i]) for i in used.tolist()], bool)
        kept = ~empty[which]
        self._ids = dict(zip(store.keys[slots[kept]].tolist(), used[which[kept]].tolist()))
        self._marks = set(store.keys[slots[~kept]].tolist())
        self._merged = self._spread_merged()
        self._keys = np.array([-1, *self._ids], np.int64)
        self._lines: dict[int, tuple[Ints, Ints]] = {}
        self._repeats: dict[tuple[int, int], dict[int, list[int]]] = {}

    def _spread_merged(self) -> dict[int, int]:
        """A merged cell's text stands in each of its cells. Gives their first cells, by key."""
        corners = {}
        for position, sheet in enumerate(self.store.book.sheets):
            for top, left, bottom, right in sheet.merged:
                if (corner := key(position, top, left)) in self._ids:
                    for row in range(top, min(bottom, top + _LONGEST_RUN) + 1):
                        for column in range(left, min(right, left + _LONGEST_RUN) + 1):
                            corners[key(position, row, column)] = corner
        self._ids |= {cell: self._ids[corner] for cell, corner in corners.items()}
        return corners

    def _text(self, cell: int) -> str:
        found = self._ids.get(cell)
        return "" if found is None else words.tidied(self.store.book.texts.strings[found])

    def _before(self, cell: int, step: int) -> int:
        """The cell before one, or before the merged cell that it is part of."""
        corner = self._merged.get(cell)
        while corner is not None and self._merged.get(cell - step) == corner:
            cell -= step
        return cell - step

    def _filled(self, cell: int) -> bool:
        slot = self.store.index.find(np.array([cell]))[0]
        return bool(self.store.tags[slot] != BLANK) or cell in self._ids

    def _is_title(self, cell: int) -> bool:
        """Whether a text has its row to itself, and heads more than the cell below it."""
        corner = self._merged.get(cell, cell)
        sheet, row, _ = places(corner)
        beside = self.store.index.within(sheet, row, 1, row, LAST_COLUMN)
        if np.count_nonzero(self.store.tags[beside] != BLANK) > 1:
            return False
        below = self._before(corner, -_STEPS[_ABOVE])
        if not self._filled(below):
            return True
        following = below + _STEPS[_LEFT]
        if below in self._ids:
            return following in self._ids
        wordy = self._text(cell).count(" ") > 1
        return wordy and self._filled(following) and self._filled(following + _STEPS[_ABOVE])

    def _is_aside(self, cell: int, direction: int) -> bool:
        """Whether a text is a unit or a note, by its words or by the heading of its line."""
        text, along = self._text(cell), _STEPS[1 - direction]
        if words.is_unit(text) or words.is_note(text):
            return True
        for _ in range(_LONGEST_RUN):
            cell -= along
            if cell not in self._ids and cell - _STEPS[direction] not in self._ids:
                break
            if words.heads_asides(self._text(cell)):
                return True
        return False

    def _among_units(self, cell: int, direction: int) -> bool:
        """Whether a text is in a line of units, each right beside a name of its own."""
        step, along = _STEPS[direction], _STEPS[1 - direction]
        line = [cell]
        for way in (-along, along):
            for other in range(cell + way, cell + _LONGEST_RUN * way, way):
                if other - step not in self._ids and other not in self._ids:
                    break
                line.append(other)
        # A dash stands for no unit.
        line = [c for c in line if c in self._ids or c in self._marks]
        pairs = [(self._text(c - step), self._text(c)) for c in line]
        names, units = zip(*pairs)
        if len(pairs) < 2 or not all(n[:1].strip("$") for n in names) or words.is_note(names[0]):
            return False
        # A heading over several columns, or a category beside several rows, names no one of them.
        if len(set(pairs)) > len(set(names)) or any(c - step in self._merged for c in line):
            return False
        known = [not unit or words.is_unit(unit) for unit in units]
        if not all(k or words.is_token(unit) for k, unit in zip(known, units)):
            return False
        wordy = sum(n[0].isalpha() and (len(n) > 3 or not words.is_unit(n)) for n in names)
        # Names differ from each other, but a unit may well be repeated.
        repeated = len(set(units)) < len(units) and len(set(names)) == len(names)
        enough = 2 * sum(known) >= len(known) or (repeated and any(known))
        return enough and 2 * wordy >= len(names)

    def _label(self, cell: int, direction: int) -> str:
        """The name that ends at a text: that text, or the one past it if it is an aside."""
        step, chosen = _STEPS[direction], cell
        for _ in range(_MOST_SKIPPED):
            earlier = self._before(chosen, step)
            # A long name spills over the empty cells between it and its unit.
            while direction == _LEFT and earlier not in self._ids and chosen - earlier < 4 * step:
                earlier -= step
            if earlier not in self._ids:
                break
            is_aside = self._is_aside(chosen, direction)
            is_aside = is_aside and self._names_it(earlier, chosen, direction)
            if not (is_aside or (chosen == cell and self._among_units(chosen, direction))):
                break
            chosen = earlier
        text = self._text(chosen)
        if words.is_only_a_unit(text):
            return ""
        # In a row of headings even a sentence is one.
        beside = (chosen - _STEPS[_LEFT], chosen + _STEPS[_LEFT])
        is_note = words.is_note(text) and (chosen in self._merged or not self._ids.keys() & beside)
        if direction == _ABOVE and (is_note or self._is_title(chosen)):
            return ""
        tiers = [self._tier(twin, direction) for twin in self._twins(chosen, direction)]
        return f"{tiers[0]} {text}" if all(tiers) and len(set(tiers)) > 1 else text

    def _names_it(self, earlier: int, aside: int, direction: int) -> bool:
        """Whether the text before a unit or a note is the name that it belongs to."""
        text, step = self._text(aside), _STEPS[direction]
        if words.is_note(text):
            return direction == _LEFT or earlier + _STEPS[_LEFT] in self._ids
        if words.is_only_a_unit(text):
            return True
        # "K" or "Hours" may itself be the name, under a title or beside another table.
        if words.is_note(self._text(earlier)) or earlier != self._before(aside, step):
            return len(text) > 1 and not text.isalpha()
        if direction == _ABOVE and self._is_title(earlier):
            return False
        along = _STEPS[1 - direction]
        fellows = (self._text(cell) for cell in (aside - along, aside + along))
        shared = direction == _ABOVE and earlier in self._merged
        # A category may also be typed out beside each of its symbols.
        shared |= len(text) == 1 and any(
            self._ids.get(earlier + way) == self._ids[earlier] and self._text(aside + way) != text
            for way in (-along, along)
        )
        if text.isalpha() and (shared or len(text) == 1 or not text.islower()):
            return not shared and any(len(other) != 1 and words.is_unit(other) for other in fellows)
        return not shared or not text.isalnum()

    def _tier(self, cell: int, direction: int) -> str:
        """The heading of a label's group. It stands at the group's start, or is merged over it."""
        along, upper = _STEPS[1 - direction], self._before(cell, _STEPS[direction])
        for back in range(1, _LONGEST_RUN):
            if upper in self._ids:
                text = self._text(upper)
                return "" if words.is_note(text) or words.is_only_a_unit(text) else text
            if self._ids.get(cell - back * along) in (None, self._ids[cell]):
                break
            upper -= along
        return ""

    def _twins(self, cell: int, direction: int) -> list[int]:
        """A label's cell, and the first and last in its line that say the same. None if alone."""
        sheet, row, column = places(cell)
        line = sheet << 21 | (column if direction == _LEFT else row)
        if (direction, line) not in self._repeats:
            order, cells = self._line(1 - direction)
            start, stop = order.searchsorted([line << 21, line + 1 << 21])
            alike = self._repeats[direction, line] = {}
            for other in cells[start:stop].tolist():
                alike.setdefault(self._ids[other], []).append(other)
        twins = self._repeats[direction, line][self._ids[cell]]
        return [cell, twins[0], twins[-1]] if len(twins) > 1 else []

    def _line(self, direction: int) -> tuple[Ints, Ints]:
        """The texts in order along the rows or down the columns: their sort keys, their keys."""
        if direction not in self._lines:
            along = np.append(-1, _along(self._keys[1:], direction))
            order = np.argsort(along, kind="stable")
            self._lines[direction] = along[order], self._keys[order]
        return self._lines[direction]

    def _nearest(self, slots: Ints, direction: int) -> _Found:
        (order, cells), step = self._line(direction), _STEPS[direction]
        wanted = _along(self.store.keys[slots], direction)
        before = np.maximum(order.searchsorted(wanted) - 1, 0)
        before[order[before] >> 21 != wanted >> 21] = 0
        distinct, which = np.unique(before, return_inverse=True)
        labels = [self._label(c, direction) if c >= 0 else "" for c in cells[distinct].tolist()]
        found = [labels[i] for i in which.tolist()]
        distances = np.where(before > 0, wanted - order[before], _FAR)
        if direction == _LEFT:
            aloof = np.array(list(map(words.is_note, labels)), bool)[which]
            aloof |= self._in_first_row(slots) & (self.store.index.find(cells[before] + step) == 0)
            for i in np.flatnonzero(aloof & (distances > 3)).tolist():
                found[i] = ""
        else:
            self._table_headers(slots, found)
        return _Found(found, np.where(list(map(bool, found)), distances, _FAR))

    def _in_first_row(self, slots: Ints) -> Bools:
        sheets, rows, _ = self.store.places(slots)
        firsts = np.array([s.rows[0] if len(s.rows) else 0 for s in self.store.book.sheets])
        first: Bools = rows == firsts[sheets]
        return first

    def _table_headers(self, slots: Ints, found: list[str]) -> None:
        """In a table the header is the name, whatever it looks like and whatever lies between."""
        sheets, rows, columns = self.store.places(slots)
        for table in self.store.book.tables.values():
            top, left, bottom, right = table.area
            inside = (sheets == table.sheet) & (top < rows) & (rows <= bottom)
            inside &= (left <= columns) & (columns <= right) & (table.header_rows > 0)
            for i in np.flatnonzero(inside).tolist():
                found[i] = self._text(key(table.sheet, top, int(columns[i]))) or found[i]

    @cached_property
    def _defined(self) -> list[tuple[int, Area, str]]:
        """The names that stand for one cell, or for one column or row of them."""
        book, found = self.store.book, []
        for (_, name), text in book.names.items():
            match = None if name.startswith(_HIDDEN_NAMES) else _NAMED_AREA.fullmatch(text)
            sheet = match and book.sheet_named(match[2] or match[1].replace("''", "'"))
            if match and sheet is not None:
                try:
                    area = Area.parse(match[3])
                except ValueError:
                    continue
                if 1 in (area.height, area.width):
                    found.append((sheet, area, book.spellings.get(name, name)))
        return found

    def defined(self, slots: Ints) -> list[str]:
        """Each cell's own defined name, if it has one."""
        own = {
            key(sheet, area.top, area.left): name
            for sheet, area, name in self._defined
            if area.height == area.width
        }
        return [own.get(cell, "") for cell in self.store.keys[slots].tolist()]

    def _both(self, slots: Ints, left: _Found, above: _Found) -> list[str]:
        # A labelled cell that stands apart is no part of the table above it.
        index, keys = self.store.index, self.store.keys[slots]
        between = index.keys.searchsorted(keys) - index.keys.searchsorted(keys - above.distances)
        following = self.store.tags[index.find(keys + _STEPS[_LEFT])]
        cut = (left.distances == 1) & (between < above.distances) & (following != NUMBER)
        return [
            first if apart or first == second else f"{first} {second}".strip() or name
            for first, second, apart, name in zip(
                left.words, above.words, cut.tolist(), self.defined(slots)
            )
        ]

    def names(self, slots: Ints) -> list[str]:
        """As Excel's reports have it: the label to the left, then the one above."""
        return self._both(slots, self._nearest(slots, _LEFT), self._nearest(slots, _ABOVE))

    def short(self, slots: Ints) -> list[str]:
        """One name for each cell, which tells it from the others if the sheet's words can."""
        left, above = self._nearest(slots, _LEFT), self._nearest(slots, _ABOVE)
        across, down = left.distances, above.distances
        if len(slots) == 1 and down[0] > 1 and across[0] < _FAR:
            down = down + _FAR
        nearer = [a if x <= y else b for a, b, x, y in zip(left.words, above.words, across, down)]
        options = [left.words, above.words][:: 1 if across.sum() <= down.sum() else -1]
        defined = self.defined(slots)
        # A cell's own name is surer than a text some way off.
        remote = ((across > 3) & (down > 1)).tolist()
        own = [name if far and name else text for name, far, text in zip(defined, remote, nearer)]
        for option in (*[own] * (own != nearer), *options, nearer, defined):
            if all(option) and len(set(option)) == len(option):
                return option
        return self._both(slots, left, above)

    def heading(self, slots: Ints) -> str:
        """Of a column of data, or a row."""
        occupied = slots[slots > 0]
        if not occupied.size:
            return ""
        sheets, rows, columns = self.store.places(occupied[[0, -1]])
        is_row = rows[0] == rows[1] and (len(slots) == 1 or columns[0] != columns[1])
        if label := self._nearest(occupied[:1], _LEFT if is_row else _ABOVE).words[0]:
            return label
        ends = Area(int(rows[0]), int(columns[0]), int(rows[1]), int(columns[1]))
        covering = (
            name
            for sheet, area, name in self._defined
            if sheet == sheets[0] and area.meets(ends) and (area.width > 1) == is_row
            if area.height != area.width
        )
        return next(covering, "")


def _along(keys: Ints, direction: int) -> Ints:
    """Sort keys along the rows or down the columns; 21 bits give the place in the line."""
    sheets, rows, columns = places(keys)
    line, place = (rows, columns) if direction == _LEFT else (columns, rows)
    return (sheets << 21 | line) << 21 | place
