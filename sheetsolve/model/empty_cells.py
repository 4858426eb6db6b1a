"""Empty cells among a fit's data, which its formulas count as 0."""

from collections.abc import Iterator

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.store import key
from sheetsolve.cells.values import BLANK, NUMBER, Values
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.formula.syntax import Cells, Name, walk
from sheetsolve.functions.calls import Called
from sheetsolve.functions.signature import Kind
from sheetsolve.graph.misses import FEWEST_ROWS, drops_sign
from sheetsolve.graph.nodes import Form, Operation, nodes_of
from sheetsolve.graph.squares import Core, sum_of_squares
from sheetsolve.graph.structure import Structure
from sheetsolve.model.branches import varying_nodes
from sheetsolve.model.detection import Candidate, candidates
from sheetsolve.model.model import Goal, Model
from sheetsolve.model.precedents import MOST, upstream
from sheetsolve.model.sheet_functions import Trace

_BENDS = {"^", "POWER", "SUMSQ", "SUMXMY2", "ABS", "LN", "LOG", "LOG10", "EXP"}
_MOST_CELLS = 2_000_000
_MOST_NAMED = 5


def _bends(block: Block) -> bool:
    """Whether it might give an error or a likelihood. This spares a linear model the graph."""
    if block.calls & _BENDS or not block.calls & {"*", "SUMPRODUCT"}:
        return bool(block.calls & _BENDS)
    # A square may be a cell times itself.
    cells = [c for node in walk(block.root) for c in node.children if isinstance(c, Cells | Name)]
    return len(set(cells)) < len(cells)


def _areas(calculator: Calculator, blocks: dict[Block, Bools]) -> set[tuple[int, Area]]:
    """The ranges that the formulas read, if they hold empty cells."""
    store, found = calculator.store, set()
    for block, cells in blocks.items():
        for reference in block.reaches:
            if block.calls and block.calls <= {"MAX", "MIN"} and not reference.is_cell:
                continue  # they skip empty cells
            if reference.count > 1 and not cells.all():
                reference = reference[np.flatnonzero(cells)]
            top, left, bottom, right = area = reference.bounds
            if area.height * area.width < FEWEST_ROWS:
                continue
            if reference.count == 1:  # perhaps a whole column
                sheet = calculator.book.sheets[reference.sheet]
                bottom = min(bottom, int(sheet.rows.max(initial=0)))
                area = Area(top, left, bottom, min(right, int(sheet.columns.max(initial=0))))
            filled = np.count_nonzero(store.tags[reference.occupied()] != BLANK)
            if 0 < filled < area.height * area.width <= _MOST_CELLS:
                found.add((reference.sheet, area))
    return found


def _means_zero(values: Floats, count: int, observed: Floats) -> bool:
    """As in a column of indicators, or of occasional amounts, with no 0 typed in it."""
    if not values.all():
        return False
    occasional = 2 * len(values) <= count and observed.size and not np.isin(values, observed).all()
    return bool(occasional or (np.abs(values) == 1).all())


def _gaps(calculator: Calculator, areas: set[tuple[int, Area]], fit: Candidate) -> Iterator[Ints]:
    """The keys of the empty cells in each column of data, or row."""
    store = calculator.store
    for sheet, area in areas:
        rows = np.arange(area.top, area.bottom + 1)[:, None]
        keys = key(sheet, rows, np.arange(area.left, area.right + 1))
        if keys.size < MOST * fit.rows:
            continue
        across = abs(area.width - fit.rows) < abs(area.height - fit.rows) and area.width > 1
        for line in keys if across or area.height == 1 else keys.T:
            slots = store.index.find(line)
            filled = slots[store.tags[slots] != BLANK]
            typed = (calculator.formulas.owners[filled] < 0) & (store.tags[filled] == NUMBER)
            values, is_data = store.numbers[filled[typed]], 2 * typed.sum() > len(filled)
            if is_data and not _means_zero(values, len(line), fit.observed):
                yield line[store.tags[slots] == BLANK]


def _counted(calculator: Calculator, fit: Candidate, empty: Ints) -> Ints:
    """Those whose values reach the total. The cells stay empty, so that guards act as they do."""
    model, start = fit.model, fit.trace.graph.point
    assert model.objective
    is_empty = np.arange(len(start) + len(empty)) >= len(start)
    tags = np.where(is_empty, BLANK, NUMBER).astype(np.uint8)
    point = Values(np.append(start, np.zeros(len(empty))), tags)
    with calculator.trying(np.append(model.variables.slots, empty), model.objective.slots) as cone:
        trace = Trace(*cone.trace_values(point, first=False, mixed=True))
    graph = trace.graph
    structure = Structure(graph, held=is_empty, steady=np.ones(graph.size, bool))
    # A function of a whole column, such as AVERAGE, skips its empty cells.
    longest = max(MOST * fit.rows, len(start) + 1)
    totals = [
        o for o in graph.operations() if o.rule.reduces and o.arguments[0].shape[-1] >= longest
    ]
    rows = _rows(structure, int(trace.nodes[0]), model.goal, totals)
    graph.entries = [entry for entry in graph.entries if entry not in totals]
    reached = structure.upstream(rows, choices=False)
    # So does one of a row's replicates, though the formulas that it takes in may count theirs.
    skipping = {o: call for o in graph.operations() if (call := _skipping_call(o))}
    calls = [call for o, call in skipping.items() if reached[o.first : o.stop].any()]
    taken = (nodes[nodes > graph.variables] for call in calls for nodes in varying_nodes(call))
    graph.entries = [entry for entry in graph.entries if entry not in skipping]
    reached = structure.upstream(np.concatenate([rows, *taken]), choices=False)
    return empty[reached[1 : graph.variables + 1][is_empty]]


def _skipping_call(operation: Operation) -> Called | None:
    """To SUM, skipping a cell is the same as counting it as 0."""
    if not isinstance(call := operation.call, Called) or Kind.AREAS not in call.kinds:
        return None
    return None if call.function.name.startswith("SUM") else call


def _rows(structure: Structure, total: int, goal: Goal, totals: list[Operation]) -> Ints:
    """The nodes of the rows that count: they have an estimate, and no weight of 0."""
    core = Core.of(structure, total, -1.0 if goal is Goal.MAXIMIZE else 1.0)
    core.weights[1 : structure.graph.variables + 1] = 0
    if squares := sum_of_squares(core):
        return squares.residuals
    if core.bends and all(drops_sign(bend.operation) for bend in core.bends):
        return np.concatenate([bend.operation.first + bend.elements for bend in core.bends])
    items: Ints = np.concatenate([[total], *(nodes_of(o.arguments[0]).ravel() for o in totals)])
    return items[structure.forms[items] > Form.CONSTANT]


@np.errstate(all="ignore")
def counted_as_zero(calculator: Calculator, model: Model, fit: Candidate | None = None) -> Ints:
    """In reading order. There are none unless the model is a fit; `fit` says that it is."""
    none = model.variables.slots[:0]
    if model.objective is None or model.goal is Goal.TARGET:
        return none
    total = int(model.objective.slots[0])
    blocks = fit.blocks if fit else upstream(calculator.formulas, total)
    if not (fit or any(map(_bends, blocks))) or not (areas := _areas(calculator, blocks)):
        return none
    variables = np.unique(model.variables.slots)
    if not (fit := fit or next(iter(candidates(calculator, [], total, variables)), None)):
        return none
    keys = np.concatenate([none, *_gaps(calculator, areas, fit)])
    keys = np.setdiff1d(keys, calculator.store.keys[fit.model.variables.slots])
    if not keys.size:
        return none
    return calculator.store.reading_order(_counted(calculator, fit, calculator.occupy(keys)))


def statement(calculator: Calculator, slots: Ints) -> str:
    cells = calculator.store.addresses(slots[:_MOST_NAMED])
    if len(slots) > len(cells):
        cells.append(f"{len(slots) - len(cells):,} more cells")
    if len(slots) == 1:
        return f"{cells[0]} is empty, and the fit counts it as 0."
    return f"{', '.join(cells[:-1])} and {cells[-1]} are empty, and the fit counts them as 0."


def next_step(calculator: Calculator, slots: Ints) -> str:
    cell = str(calculator.store.address(slots[0])).rpartition("!")[2]
    return (
        f'Type in the value, or leave its row out of the total, as with IF({cell}="","",…) around '
        "its error."
    )
