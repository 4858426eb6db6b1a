"""Which cells the rows of a fit share, all of them or a group, and which are the rows' own data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.store import key, places
from sheetsolve.cells.values import BLANK, NUMBER, TEXT
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.graph.misses import FEWEST_ROWS
from sheetsolve.model.precedents import LOOKUPS, MOST, in_recurrences, rows_totalled

MOST_COEFFICIENTS = 500
_MOST_SETS = 100
_LONGEST_RUN = 400  # rows of data before the fitted ones, as a season's are
_NONE: Ints = np.empty(0, np.int64)


@dataclass(frozen=True)
class Kind:
    """Cells that play one part, each for its own group of rows: every group's rate, say."""

    slots: Ints
    heading: bool  # whether each stands in line with its own set of observations


class Sharing:
    def __init__(self, calculator: Calculator, blocks: dict[Block, Bools], rows: int) -> None:
        self.calculator, self.blocks, self.rows = calculator, blocks, rows
        self.store, self.formulas = calculator.store, calculator.formulas
        self._lines: list[Ints] = []  # the slots that a reference runs over, row by row
        # Those that are long, or that their formulas may also average, with those formulas.
        self._columns: list[tuple[Block, Ints]] = []
        self._fixed: list[tuple[Ints, int]] = []  # keys, and how many rows read them all
        # By the part that they play: keys, and the key of a cell that reads each.
        self._parts: dict[tuple[object, ...], list[tuple[Ints, Ints]]] = {}
        for block, cells in blocks.items():
            before = len(self._lines)
            for position in range(len(block.reaches)):
                self._note(block, np.flatnonzero(cells), position)
            ranges = not all(reference.is_cell for reference in block.reaches)
            lines = self._lines[before:]
            self._columns += [
                (block, s) for s in lines if len(s) >= (FEWEST_ROWS if ranges else MOST * rows)
            ]

    def _note(self, block: Block, cells: Ints, position: int) -> None:
        whole, rows, filled = block.reaches[position], self.rows, block.outputs[0].size
        reference = whole if len(cells) == len(block) else whole[cells]
        height, width = reference.height, reference.width
        if not isinstance(height, int) or not isinstance(width, int):
            self._lines.append(reference.covered())
            return
        size, most = height * width, min(rows, MOST_COEFFICIENTS)
        # A formula that takes in whole columns stands for all the rows.
        for_all = block.outputs.size >= rows > len(block) or (
            len(block) == 1 and rows_totalled(self.formulas, block.slots[0]) >= rows
        )
        # An array formula may stand for one row, or for a whole set of them.
        for_a_set = filled > 2 and (filled > len(cells) or filled * len(cells) <= rows)
        in_step = for_a_set and (height, width) == block.outputs.shape[1:]
        corners = np.broadcast_to(key(reference.sheet, reference.top, reference.left), len(cells))
        if size >= most and reference.count == 1 and block.calls & LOOKUPS:
            table = reference.occupied()
            if 0 < len(table := table[self.store.tags[table] == NUMBER]) < MOST * most:
                self._fixed.append((self.store.keys[table], rows))
        elif in_step or size >= most or (len(cells) > 1 and not for_a_set and _rises(corners)):
            if reference.count > 1 or for_all or in_step:
                self._lines.append(reference.slots.ravel() if size == 1 else reference.covered())
        else:
            if reference.count == 1:
                self._fixed.append((reference.keys.ravel(), len(cells) * (rows if for_all else 1)))
            if reference.count > 1 or (not for_all and len(cells) * filled > 1):
                readers = self.store.keys[block.outputs[cells]].ravel()
                shape = (frozenset(block.calls), len(block.reaches), position)
                steps = key(0, np.arange(height)[:, None], np.arange(width)).ravel().tolist()
                for step in steps if reference.count > 1 or len(cells) < MOST * rows else ():
                    part = self._parts.setdefault((*shape, step), [])
                    part.append((np.repeat(corners + step, filled), readers))

    def _common(self) -> Ints:
        """The cells that most rows read."""
        keys = np.concatenate([_NONE, *(keys for keys, _ in self._fixed)])
        counts = np.repeat([n for _, n in self._fixed], [len(keys) for keys, _ in self._fixed])
        distinct, which = np.unique(keys, return_inverse=True)
        readers = np.bincount(which, counts, len(distinct))
        return self.calculator.occupy(distinct[readers >= max(2, MOST * self.rows)])

    def _kinds(self) -> Iterator[Kind]:
        """The cells that several rows read. The x column of several sets joins the lines."""
        several = []
        for part in self._parts.values():
            keys, readers = map(np.concatenate, zip(*part))
            distinct, counts = np.unique(keys, return_counts=True)
            self._lines.append(self.store.index.find(distinct[counts == 1]))
            if (shared := counts > 1).any():
                several.append((distinct[shared], counts[shared].mean(), readers))
        typed = (line for line in self._lines if several and self._is_typed(line))
        observed = self.store.keys[np.concatenate([_NONE, *typed])]
        for distinct, each, readers in several:
            slots, count = self.store.index.find(distinct), len(distinct)
            values = self.store.numbers[slots[self.store.tags[slots] == NUMBER]]
            heading = _heads(distinct, readers, observed)
            beside = heading or _heads(distinct, readers, readers)
            is_x = beside and len(values) > 2 and np.ptp(values) > 0 and count > each
            down = np.ptp(places(distinct)[2]) == 0
            long = count >= 3 * each and (each <= FEWEST_ROWS or count > _MOST_SETS)
            # Cells apart from the rows that are all at 1, all at 0 or all empty hold no data.
            unset = not values.any() or (len(values) == count and (values == 1).all())
            long = long and (beside or not unset or count > _MOST_SETS)
            if long or (is_x and (down or _rises(values) or _rises(-values))):
                self._lines.append(slots)
            else:
                yield Kind(self.calculator.occupy(distinct), heading)

    def _is_typed(self, line: Ints) -> bool:
        return bool(len(line) >= FEWEST_ROWS and (self.formulas.owners[line] < 0).mean() > 0.5)

    def _behind(self, slots: Ints, stops: Bools | None = None) -> Ints:
        """With the cells that they read. Short of `stops`, or else of anything like a column."""
        found = [slot for slot in slots.tolist() if stops is None or not stops[slot]]
        seen = set(found)
        for slot in found:
            if (block := self.formulas.block_at(slot)) is None:
                continue
            plain = block.is_array or all(reference.is_cell for reference in block.reaches)
            if stops is None and (block in block.precedents or not plain):
                continue
            if len(named := self.formulas.named_by(slot)) < self.rows:
                named = named if stops is None else named[~stops[named]]
                found += [other for other in dict.fromkeys(named.tolist()) if other not in seen]
                seen.update(named.tolist())
        return np.array(found, np.int64)

    def _data(self, shared: Ints) -> Bools:
        """For each slot, whether it is one of the rows' own cells."""
        listed, data = np.zeros((2, len(self.store)), bool)
        listed[self._behind(shared)] = True
        # A formula may as well run down a list of coefficients, for their logarithms or a penalty.
        lines = [s for s in self._lines if len(s) >= FEWEST_ROWS and listed[s].mean() < 0.5]
        lines += [s for b, s in self._columns if listed[s].mean() >= 0.5 > listed[b.slots].mean()]
        for line in lines:
            data[line] = True
        data[self._rows_left_out([line for line in lines if self._is_typed(line)])] = True
        # The first cell of a column that the coefficients move is a seed, and no datum.
        if seeded := [s for s in lines if not self._is_typed(s) and listed[s].any()]:
            moved = np.zeros(len(self.store), bool)
            moved[self.calculator.affected(np.flatnonzero(listed & ~data))] = True
            for line in seeded:
                data[line[listed[line] & moved[line].any()]] = False
        return data

    def _rows_left_out(self, lines: list[Ints]) -> Ints:
        """A row of the table just outside the fit, as the first is if the curve starts from it."""
        store, found = self.store, [_NONE]
        lines = [line for line in lines if line[0] and line[1] and line[-1] and line[-2]]
        for way in (1, -1) if len(lines) > 1 else ():
            ends = np.array([store.keys[line[::way][:2]] for line in lines])
            beyond = store.index.find(2 * ends[:, 0] - ends[:, 1])
            if (store.tags[beyond] == NUMBER).all() and np.ptp(store.numbers[beyond]) > 0:
                series = (store.numbers[np.append(b, s[::way])] for b, s in zip(beyond, lines))
                if any(_rises(values) or _rises(-values) for values in series):
                    found.append(beyond)
        return np.concatenate(found)

    def _numbers(self, slots: Ints) -> Ints:
        numbers = np.isin(self.store.tags[slots], (NUMBER, BLANK))
        return self.store.reading_order(
            np.unique(slots[numbers & (self.formulas.owners[slots] < 0)])
        )

    def _typed_kinds(self, kind: Kind, behind: Ints) -> list[Kind]:
        """Where each group's cell is a formula, the cells that those read in the same place."""
        named = [self.formulas.named_by(slot) for slot in kind.slots.tolist()]
        alike: list[Ints] = list(np.array(named).T) if len(set(map(len, named))) == 1 else []
        found = [kind, *(replace(kind, slots=slots) for slots in alike)]
        rest = np.setdiff1d(behind, np.concatenate([one.slots for one in found]))
        return [*found, Kind(rest, False)]

    def _starts(self) -> dict[Block, Ints]:
        """For each column of a recurrence, the single cells that its first cells name."""
        loops, found = in_recurrences(self.blocks), {}
        looped = np.concatenate([_NONE, *(block.slots for block in loops)])
        for block in loops:
            lines = (r.slots.ravel() for r in block.reaches if r.is_cell and r.count > 1)
            keys = [_NONE]
            for line in (line for line in lines if np.isin(line[[0, -1]], looped).any()):
                # One formula may also fill several layers of a net, which have a cell in every row.
                firsts = line[~np.isin(line, looped)]
                for slot in firsts.tolist() if len(firsts) < MOST * self.rows else ():
                    first, cell = self.formulas.block_at(slot), self.formulas.positions[[slot]]
                    keys += (
                        [r[cell].keys.ravel() for r in first.reaches if r.is_cell] if first else []
                    )
            found[block] = np.unique(np.concatenate(keys))
        return {block: self.calculator.occupy(keys) for block, keys in found.items() if keys.size}

    def _seeds(self, starts: dict[Block, Ints], known: Ints, data: Bools) -> Ints:
        """The numbers outside the table that start a recurrence which the coefficients move."""
        if not (starts and known.size):
            return _NONE
        store, found, moved = self.store, [_NONE], self.calculator.affected(known)
        for block, named in starts.items():
            if np.isin(block.slots[-1], moved):
                seeds = self._numbers(self._behind(named, data))
                # Numbers that run on into a column of the table are data from before the fit.
                step = key(0, 1, 0) if np.ptp(block.rows) else key(0, 0, 1)
                runs = store.index.find(store.keys[seeds, None] + step * np.arange(1, _LONGEST_RUN))
                joined = np.logical_and.accumulate(store.tags[runs] == NUMBER, axis=1) & data[runs]
                found.append(seeds[~joined.any(axis=1)])
        return np.setdiff1d(np.concatenate(found), known)

    def _rest_of_list(self, known: Ints, taken: Bools) -> Ints:
        """Labelled cells at 1 or 0 after the coefficients, which one row or an OFFSET may read."""
        store, found = self.store, [_NONE]
        down, across = key(0, 1, 0), key(0, 0, 1)
        for step, side in ((down, across), (across, down)):
            keys = store.keys[known]
            while keys.size:
                slots = store.index.find(keys + step)
                unset = (store.tags[slots] == NUMBER) & np.isin(store.numbers[slots], (0, 1))
                labelled = store.tags[store.index.find(keys + step - side)] == TEXT
                found.append(slots[unset & labelled & ~taken[slots]])
                keys = store.keys[found[-1]]
        rest = self._numbers(np.concatenate(found))
        if not rest.size or any("OFFSET" in block.calls for block in self.blocks):
            return rest
        named = (self.formulas.named_by(b.slots[0]) for b in self.blocks if len(b) == 1)
        read = (slots for slots in named if np.isin(slots, known).any())
        return np.intersect1d(rest, np.concatenate([_NONE, *read]))

    def constants(self) -> tuple[Ints, tuple[Kind, ...], Ints]:
        """The numbers that rows share, directly or through cells; the groups'; and the seeds."""
        common, kinds = self._common(), list(self._kinds())
        shared = np.concatenate([common, *(kind.slots for kind in kinds)])
        if not shared.size:
            return shared, (), _NONE
        starts = self._starts()
        data = self._data(shared)
        known = self._numbers(self._behind(common, data))
        kept = []
        for whole in kinds:
            behind = self._numbers(self._behind(whole.slots, data))
            for kind in self._typed_kinds(whole, behind):
                if (slots := np.setdiff1d(np.intersect1d(kind.slots, behind), known)).size:
                    kept.append(replace(kind, slots=slots))
                    known = np.append(known, slots)
        seeds = self._seeds(starts, known, data)
        data[np.concatenate([known, seeds, *starts.values()])] = True
        found = np.concatenate([known, seeds, self._rest_of_list(known, data)])
        return self.store.reading_order(found), tuple(kept), seeds


def _rises(values: Ints | Floats) -> bool:
    return bool((np.diff(values) > 0).all())


def _heads(cells: Ints, readers: Ints, table: Ints) -> bool:
    """Whether there is a cell for each column of the readers, in a column of the table; or row."""
    for axis in (1, 2):
        own, read, lines = (p[0] << 21 | p[axis] for p in map(places, (cells, readers, table)))
        one_each = 1 < len(cells) == len(np.unique(own)) == len(np.unique(read))
        if one_each and np.isin(own, lines).all():
            return True
    return False
