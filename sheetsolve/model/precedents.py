"""The formulas behind a total, read without calculating them."""

from collections.abc import Container, Iterable

import numpy as np

from sheetsolve.arrays import Bools
from sheetsolve.engine.blocks import Block, Formulas

SUMS = {"+", "-", "last+", "last-", "SUM"}
LOOKUPS = {"VLOOKUP", "HLOOKUP", "XLOOKUP", "LOOKUP", "INDEX"}
MOST = 0.6  # the share of a fit's rows that stands for them all


def rows_totalled(formulas: Formulas, slot: int) -> int:
    block = formulas.block_at(slot)
    cell = formulas.positions[slot : slot + 1]
    return max((len(r[cell].occupied()) for r in block.reaches), default=0) if block else 0


def in_recurrences(blocks: Iterable[Block]) -> list[Block]:
    """The filled formulas that lead back to themselves, perhaps through other columns."""
    filled = dict.fromkeys(block for block in blocks if len(block) > 1)
    return [block for block in filled if _leads_back(block, filled)]


def _leads_back(start: Block, among: Container[Block]) -> bool:
    seen, frontier = set(), [start]
    while frontier and start not in seen:
        new = [b for b in frontier.pop().precedents if b in among and b not in seen]
        seen.update(new)
        frontier += new
    return start in seen


def upstream(formulas: Formulas, slot: int) -> dict[Block, Bools]:
    """The cells behind one, block by block. A whole block counts once it leads back to itself."""
    found: dict[Block, Bools] = {}
    visits: dict[Block, int] = {}
    frontier = [np.array([slot])]
    while frontier:
        slots = frontier.pop()
        for block in formulas.blocks_of(slots):
            known = found.setdefault(block, np.zeros(len(block), bool))
            cells = np.zeros(len(block), bool)
            cells[
                formulas.positions[slots[formulas.owners[slots] == formulas.owners[block.slots[0]]]]
            ] = True
            if (cells & ~known).any():
                visits[block] = visits.get(block, 0) + 1
                known |= cells | (visits[block] > 3)
                for reference in (r[np.flatnonzero(known)] for r in block.reaches):
                    frontier.append(
                        reference.slots.ravel() if reference.is_cell else reference.occupied()
                    )
    return found
