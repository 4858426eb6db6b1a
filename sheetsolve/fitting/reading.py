"""What a fit's formulas read, for all of its rows at once, and apart from their guards."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.reference import Edge, Reference
from sheetsolve.cells.store import key
from sheetsolve.engine.blocks import Block, Formulas
from sheetsolve.formula.syntax import Call, Literal, Name, Node, walk

MOST_SPELLINGS = 60  # of one column's formula
_MOST_IN_RANGE = 250  # a larger range is a table to look in, not a row's own data
_PRESENCE_TESTS = {"ISNUMBER", "ISBLANK", "ISERROR", "ISERR", "ISNA", "ISTEXT", "COUNT", "LEN"}


def _tests_presence(condition: Node) -> bool:
    return any(
        node.value == "" if isinstance(node, Literal) else node.name in _PRESENCE_TESTS
        for node in walk(condition)
        if isinstance(node, Literal | Call)
    )


def _is_filler(branch: Node, condition: Node) -> bool:
    """A zero may be part of the curve, as in IF(t<lag,0,…), so it depends on the test."""
    if isinstance(branch, Literal):
        is_zero = isinstance(branch.value, float | None) and not branch.value
        return isinstance(branch.value, str) or (is_zero and _tests_presence(condition))
    return isinstance(branch, Call) and branch.name == "NA"


def unguarded(node: Node) -> Node:
    """What a formula gives in a row that has its data."""
    while isinstance(node, Call) and len(node.arguments) > 1:
        first, *branches = node.arguments
        if node.name in ("IFERROR", "IFNA"):
            node = first
            continue
        kept = [branch for branch in branches if not _is_filler(branch, first)]
        if node.name != "IF" or len(kept) != 1 or not (branches[1:] or _tests_presence(first)):
            break
        node = kept[0]
    return node


def _parts(formulas: Formulas, sheet: int, node: Node) -> tuple[Node, ...]:
    if isinstance(node, Name):
        definition = formulas.names.definition(node, sheet)
        return (definition,) if definition else ()
    return node.children if (inner := unguarded(node)) is node else (inner,)


def references(formulas: Formulas, block: Block, root: Node) -> list[Reference]:
    found = map(block.bound.get, walk(root, partial(_parts, formulas, block.sheet)))
    return [one for one in found if isinstance(one, Reference)]


def _array_shape(ranges: list[Reference], size: int) -> tuple[int, int]:
    """Of the arrays inside a formula such as SUMXMY2, which have so many elements."""
    sizes = [(one.bounds.height, one.bounds.width) for one in ranges]
    return next((shape for shape in sizes if shape[0] * shape[1] == size), (size, 1))


def _offsets(extent: int, own_extent: int, own: Edge) -> list[Edge]:
    """An array takes its own place in a range as long as itself, and all of a shorter one."""
    if 1 < own_extent <= extent:
        return [own]
    return list(range(min(extent, _MOST_IN_RANGE + 1)))


def cells_read(
    formulas: Formulas, slots: Ints, elements: Ints | None = None, size: int = 1
) -> Iterator[tuple[Ints, Ints]]:
    """For each cell that a formula reads: which of the slots hold that formula, and the keys.

    There is one key if all read the same cell. Where a formula works on arrays of `size` within
    one cell, `elements` gives each row's place in them.
    """
    owners = formulas.owners[slots]
    distinct = np.flatnonzero(np.bincount(owners + 1)[1:])
    for owner in distinct.tolist() if len(distinct) <= MOST_SPELLINGS else ():
        block, rows = formulas.blocks[owner], np.flatnonzero(owners == owner)
        cells = formulas.positions[slots[rows]]
        ranges = [whole[cells] for whole in references(formulas, block, block.root)]
        height, width = block.outputs.shape[1:]
        down: Edge = 0
        across: Edge = 0
        if elements is not None and size > 1:
            height, width = _array_shape(ranges, size)
            down, across = np.divmod(elements[rows], width)
        elif height * width > 1:
            _, own_rows, own_columns = formulas.store.places(slots[rows])
            down, across = own_rows - block.rows[cells], own_columns - block.columns[cells]
        for one in ranges:
            if isinstance(one.height, int) and isinstance(one.width, int):
                downs = _offsets(one.height, height, down)
                acrosses = _offsets(one.width, width, across)
                for i in downs if len(downs) * len(acrosses) <= _MOST_IN_RANGE else ():
                    for j in acrosses:
                        yield rows, key(one.sheet, np.atleast_1d(one.top + i), one.left + j)
