"""What-If Data Tables: the sheet recalculated for each trial value, then put back."""

import numpy as np

from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.store import key
from sheetsolve.cells.values import REF, Values
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.cone import Cone
from sheetsolve.engine.steps import Session
from sheetsolve.functions.site import RANDOM


def fill(session: Session, block: Block) -> Values:
    assert block.table
    store, across, down = session.formulas.store, block.table.row_input, block.table.column_input
    if not (across or down) or min(block.table.area[:2]) < 2:
        return Values.error(REF)
    above, beside = (reference.slots.ravel() for reference in block.reaches)
    corner, above = above[:1], above[1:]
    if across and down:
        formulas = corner
        trials = np.stack(np.broadcast_arrays(above, beside[:, None]), axis=-1).reshape(-1, 2)
    else:
        formulas, trials = (beside, above[:, None]) if across else (above, beside[:, None])
    store.read(formulas)
    tried = store.read(trials)
    inputs = store.index.find(np.array([key(block.sheet, *c) for c in (across, down) if c]))
    # Each trial draws new random numbers, which is how people run a simulation in a table.
    cone = Cone(session, inputs, formulas, RANDOM)
    needed = _needed(cone)
    if any(other.table for other in needed):
        raise Gap("is a Data Table that depends on a Data Table")
    seed, resized = session.seed, dict(session.resized)
    numbers, tags = (
        np.zeros((len(trials), len(formulas))),
        np.zeros((len(trials), len(formulas)), np.uint8),
    )
    with cone.undone():
        left = np.ones(len(trials), bool)
        if all(RANDOM.isdisjoint(other.calls) for other in needed):
            found, left = cone.at_once(tried)
            numbers[:], tags[:] = found.numbers, found.kinds
            session.resized = dict(resized)  # building the graph cleared it
        for trial in np.flatnonzero(left).tolist():
            session.seed = seed + (trial + 1 << 32)
            store.write(inputs, tried[trial])
            cone.recalculate()
            if session.resized != resized:
                raise Gap("is a Data Table whose trial values change the size of a spill")
            found = store.read(formulas)
            numbers[trial], tags[trial] = found.numbers, found.kinds
    table = Values(numbers, tags if tags.any() else None)
    if across and not down:
        table = table.moved(np.transpose)
    return table.reshape(*block.outputs.shape)


def _needed(cone: Cone) -> set[Block]:
    formulas = cone.session.formulas
    dirty = set(formulas.blocks_of(cone.affected))
    found = [block for block in formulas.blocks_of(cone.outputs) if block in dirty]
    seen = set(found)
    for block in found:
        new = dirty.intersection(block.precedents) - seen
        seen |= new
        found += new
    return seen
