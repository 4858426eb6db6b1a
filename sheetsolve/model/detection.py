"""Finding a fit in a sheet with no saved model, from its formulas alone.

A fit is a cell that totals an error for each row, and the constants that all the rows' estimates
share. Neither addresses nor labels play any part.
"""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.values import BLANK, NUMBER, Values
from sheetsolve.engine.blocks import Block, Formulas
from sheetsolve.engine.calculator import Calculator
from sheetsolve.graph.misses import drops_sign
from sheetsolve.graph.nodes import Operation, nodes_of
from sheetsolve.graph.squares import Core, observations, sum_of_squares
from sheetsolve.graph.structure import Structure
from sheetsolve.model.locate import side_of
from sheetsolve.model.model import Goal, Model
from sheetsolve.model.sheet_functions import Trace
from sheetsolve.model.sound_start import sound_start

_TOTALS = {"SUM", "SUMSQ", "SUMXMY2", "SUMPRODUCT", "AVERAGE", "SUBTOTAL", "MAX"}
_FEWEST_ROWS = 3
_MOST_TOTALS = 60
_MOST_COEFFICIENTS = 500


@dataclass(frozen=True)
class Candidate:
    model: Model
    errors: bytes  # equal for two cells that total the same errors, as SSE and RMSE do


def _rows_totalled(formulas: Formulas, slot: int) -> int:
    block = formulas.block_at(slot)
    cell = formulas.positions[slot : slot + 1]
    return max((len(r[cell].occupied()) for r in block.reaches), default=0) if block else 0


def _upstream(formulas: Formulas, slot: int) -> dict[Block, Bools]:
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


def _shared_constants(calculator: Calculator, total: int, rows: int) -> Ints:
    """The numbers that nearly every row reads, directly or through a cell of their own."""
    formulas, store = calculator.formulas, calculator.store
    keys: list[Ints] = [np.empty(0, np.int64)]
    counts = [np.empty(0)]
    for block, cells in _upstream(formulas, total).items():
        # A formula that takes in whole columns stands for all the rows.
        weight = rows if block.outputs.size >= rows > len(block) else 1
        weight = (
            rows if len(block) == 1 and _rows_totalled(formulas, block.slots[0]) >= rows else weight
        )
        for reference in (r[np.flatnonzero(cells)] for r in block.reaches):
            if reference.count == 1 and reference.height * reference.width < min(
                rows, _MOST_COEFFICIENTS
            ):
                keys.append(reference.keys.ravel())
                counts.append(np.full(keys[-1].size, weight * cells.sum()))
    distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
    readers = np.bincount(which, np.concatenate(counts), len(distinct))
    shared = calculator.occupy(distinct[readers >= max(_FEWEST_ROWS - 1, 0.6 * rows)]).tolist()
    for slot in shared:
        if len(named := formulas.named_by(slot)) < rows:
            shared += [other for other in named.tolist() if other not in shared]
    slots = np.array(shared, np.int64)
    constant = (formulas.owners[slots] < 0) & np.isin(store.tags[slots], (NUMBER, BLANK))
    return store.reading_order(slots[constant])


def _misses(structure: Structure, live: list[Operation]) -> Ints:
    """The nodes that take an estimate from a number that differs from row to row."""
    observed, signs = observations(structure)
    found = [np.empty(0, np.int64)]
    for operation in live:
        nodes = operation.first + np.flatnonzero(signs[operation.first : operation.stop])
        if len(nodes) >= _FEWEST_ROWS and np.ptp(observed[nodes]) > 0:
            found.append(nodes)
    return np.concatenate(found)


def _chances(live: list[Operation]) -> Ints:
    """The nodes of logarithms, if all are of probabilities."""
    found = [o for o in live if o.rule.logarithm and o.stop - o.first >= _FEWEST_ROWS]
    if any(((o.arguments[0].numbers < 0) | (o.arguments[0].numbers > 1)).any() for o in found):
        found = []
    return np.concatenate([np.empty(0, np.int64), *(np.arange(o.first, o.stop) for o in found)])


@np.errstate(all="ignore")
def _judged(structure: Structure, total: Values) -> tuple[Goal, Ints, bytes] | None:
    """Which way is better, the nodes of the errors, and a key that is the same for any total of
    the same squares. None if it is no total of errors.
    """
    graph, node = structure.graph, int(nodes_of(total)[0])
    behind = structure.upstream(np.array([node]))
    live = [o for o in graph.operations() if behind[o.first : o.stop].any()]
    misses, value = _misses(structure, live), total.numbers[0]
    for goal, sign in ((Goal.MINIMIZE, 1.0), (Goal.MAXIMIZE, -1.0)):
        squares = sum_of_squares(Core.of(structure, node, sign)) if misses.size else None
        if squares:
            terms = squares.weights * graph.numbers()[squares.residuals] ** 2
            return goal, misses, np.sort(terms).astype(np.float32).tobytes()
    if (chances := _chances(live)).size:
        return Goal.MAXIMIZE if value < 0 else Goal.MINIMIZE, chances, b""
    if misses.size and value >= 0 and any(map(drops_sign, live)):
        return Goal.MINIMIZE, misses, b""
    return None


def _candidate(calculator: Calculator, total: int, given: Ints | None) -> Candidate | None:
    formulas, store = calculator.formulas, calculator.store
    totals = (
        block.slots[cells][0]
        for block, cells in _upstream(formulas, total).items()
        if _TOTALS & block.calls and cells.sum() == 1
    )
    rows = max((_rows_totalled(formulas, slot) for slot in totals), default=0)
    if rows < _FEWEST_ROWS:
        return None
    constants = _shared_constants(calculator, total, rows) if given is None else given
    while 0 < len(constants) <= _MOST_COEFFICIENTS:
        with calculator.trying(constants, np.array([total])) as cone:
            trace = sound_start(cone, Trace(*cone.trace(store.numbers[constants])))
        structure = trace.structure
        if (verdict := _judged(structure, trace.values)) is None:
            return None
        goal, errors, squares = verdict
        # A shared constant outside the estimates, such as a weight or a scale, is no coefficient.
        inside = structure.upstream(errors, choices=False)[1 : len(constants) + 1]
        if given is not None or inside.all():
            objective, variables = (side_of(calculator, s) for s in (np.array([total]), constants))
            sheet = int(store.places(total)[0])
            return Candidate(
                Model(sheet, "detected", objective, goal, variables), squares or b"%d" % total
            )
        constants = constants[inside]
    return None


def candidates(
    calculator: Calculator,
    sheets: list[int],
    objective: int | None = None,
    variables: Ints | None = None,
) -> list[Candidate]:
    """The fits on some sheets. Either half of the model may already be known."""
    formulas = calculator.formulas
    totals = [
        slot
        for block in formulas.blocks
        if block.sheet in sheets and _TOTALS & block.calls and len(block) <= _MOST_TOTALS
        if any(np.max(r.height * r.width) >= _FEWEST_ROWS for r in block.reaches)
        for slot in block.slots.tolist()
    ]
    totals = calculator.store.reading_order(np.array(totals, np.int64)).tolist()
    # The longest totals first, and of those the plain sum before its mean or its root.
    totals.sort(
        key=lambda slot: (
            -_rows_totalled(formulas, slot),
            len(formulas.blocks[formulas.owners[slot]].calls),
        )
    )
    found: dict[tuple[str, bytes], Candidate] = {}
    for total in totals[:_MOST_TOTALS] if objective is None else [objective]:
        if candidate := _candidate(calculator, total, variables):
            found.setdefault((candidate.model.variables.text, candidate.errors), candidate)
    return list(found.values())
