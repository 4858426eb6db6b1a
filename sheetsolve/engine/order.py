"""The order of calculation: among blocks, and among the cells of blocks that read each other."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.runs import tree_cover
from sheetsolve.cells.store import Index, Store
from sheetsolve.engine.blocks import Block

Unit = TypeVar("Unit", bound=Hashable)
_DONE = -1


@dataclass
class _Group(Generic[Unit]):
    start: int
    needs: list[Unit]
    cyclic: bool = False


def in_order(
    roots: Iterable[Unit],
    needs: Callable[[Unit], Iterable[Unit]],
    attempt: Callable[[list[Unit], bool], Sequence[Unit]],
) -> None:
    """Attempt each strongly connected set of units, after all that it needs.

    An attempt is told whether the set is a cycle, and returns any further needs that it found.
    That is how an address known only from values, as OFFSET's is, enters the order.
    """
    places: dict[Unit, int] = {}
    path: list[Unit] = []
    groups: list[_Group[Unit]] = []

    def enter(unit: Unit) -> None:
        places[unit] = len(path)
        groups.append(_Group(len(path), list(needs(unit))))
        path.append(unit)

    for root in roots:
        if root not in places:
            enter(root)
        while groups:
            group = groups[-1]
            if not group.needs:
                group.needs += attempt(path[group.start :], group.cyclic)
                if not group.needs:
                    places.update(dict.fromkeys(path[group.start :], _DONE))
                    del path[group.start :], groups[-1]
            elif (place := places.get(unit := group.needs.pop())) is None:
                enter(unit)
            elif place != _DONE:
                while groups[-1].start > place:
                    merged = groups.pop()
                    groups[-1].needs += merged.needs
                groups[-1].cyclic = True


class CellGraph:
    """Who reads whom among some cells, numbered block by block.

    A range is linked through a tree of hidden nodes, or running totals would need rows x rows
    edges.
    """

    def __init__(self, store: Store, members: Sequence[tuple[Block, Ints]]) -> None:
        self.firsts = np.cumsum([0, *(len(cells) for _, cells in members)])
        self.count = count = int(self.firsts[-1])
        outputs = [block.outputs[cells].reshape(len(cells), -1) for block, cells in members]
        slots = np.concatenate([part.ravel() for part in outputs])
        sizes = np.repeat([part.shape[1] for part in outputs], np.diff(self.firsts))
        numbers = np.repeat(np.arange(count), sizes)
        number_at = np.full(len(store), -1)
        number_at[slots] = numbers
        index = Index(store.keys[slots], numbers)
        tree = np.append(index.slots[:-1], count + np.arange(len(slots)))  # leaves are cells
        sources, targets, depth = [np.empty(0, int)], [np.empty(0, int)], 0
        for (block, cells), first in zip(members, self.firsts):
            readers = first + np.arange(len(cells))
            for reference in block.reaches:
                if reference.is_cell:
                    read = np.broadcast_to(reference.slots.ravel(), len(block))[cells]
                    sources.append(number_at[read])
                    targets.append(readers)
                    continue
                *edges, _ = np.broadcast_arrays(*reference[cells].edges, readers)
                which, starts, stops = index.spans(reference.sheet, *edges)
                lefts, rights = tree_cover(starts, stops, len(slots))
                depth = max(depth, len(lefts))
                for nodes in lefts + rights:
                    sources.append(tree[nodes[nodes >= 0]])
                    targets.append(readers[which[nodes >= 0]])
        first, length = 0, len(slots)
        for _ in range(depth - 1):
            children = np.arange(length // 2 * 2)
            sources.append(tree[first + children])
            targets.append(tree[first + length + children // 2])
            first, length = first + length, length // 2
        source, target = np.concatenate(sources), np.concatenate(targets)
        source, target = source[source >= 0], target[source >= 0]
        size = count + (len(slots) if depth > 1 else 0)
        self._readers = target[np.argsort(source, kind="stable")].tolist()
        self._starts = np.append(0, np.cumsum(np.bincount(source, minlength=size))).tolist()
        self._waiting = np.bincount(target, minlength=size)

    def levels(self) -> Ints:
        """For each cell, the longest chain of cells before it; -1 if it is on or after a cycle."""
        readers, starts, count = self._readers, self._starts, self.count
        waiting = self._waiting.tolist()
        levels = [0] * len(waiting)
        ready = np.flatnonzero(self._waiting == 0).tolist()
        for node in ready:
            after = levels[node] + (node < count)
            for reader in readers[starts[node] : starts[node + 1]]:
                if levels[reader] < after:
                    levels[reader] = after
                waiting[reader] -= 1
                if not waiting[reader]:
                    ready.append(reader)
        return np.where(np.array(waiting[:count]) == 0, levels[:count], -1)

    def downstream(self, marked: Bools) -> Bools:
        """The marked cells and all that follow from them."""
        seen = marked.tolist() + [False] * (len(self._waiting) - self.count)
        reached = np.flatnonzero(marked).tolist()
        for node in reached:
            for reader in self._readers[self._starts[node] : self._starts[node + 1]]:
                if not seen[reader]:
                    seen[reader] = True
                    reached.append(reader)
        return np.array(seen[: self.count])
