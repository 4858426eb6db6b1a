"""Finding a fit in a sheet with no saved model, from its formulas.

A fit is a cell that totals an error for each row, and the constants that the rows' estimates
share.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.engine.blocks import Block
from sheetsolve.engine.calculator import Calculator
from sheetsolve.graph.misses import FEWEST_ROWS, drops_sign
from sheetsolve.graph.nodes import Form, Operation, nodes_of
from sheetsolve.graph.squares import Core, observations, sum_of_squares
from sheetsolve.graph.structure import Structure
from sheetsolve.model.branches import Part, in_any_branch, parts
from sheetsolve.model.locate import side_of
from sheetsolve.model.model import Goal, Model
from sheetsolve.model.precedents import SUMS, rows_totalled, upstream
from sheetsolve.model.sharing import MOST_COEFFICIENTS, Kind, Sharing
from sheetsolve.model.sheet_functions import Trace
from sheetsolve.model.sound_start import sound_start

_TOTALS = {"SUM", "SUMSQ", "SUMXMY2", "SUMPRODUCT", "AVERAGE", "SUBTOTAL", "MAX"}
_TOTALS |= {"AGGREGATE", "SUMIF", "SUMIFS", "AVERAGEIF", "AVERAGEIFS"}
_MOST_TOTALS = 60


@dataclass(frozen=True)
class Candidate:
    model: Model
    errors: bytes  # equal for two cells that total the same errors, as SSE and RMSE do
    settled: bool  # whether the formulas show the model's goal
    blocks: dict[Block, Bools]  # the cells behind the total
    rows: int
    trace: Trace  # of the total, at a start that gives no error value if one was found
    observed: Floats  # that the estimates are taken from; a likelihood may have none
    linear: bool
    kinds: tuple[Kind, ...]  # of the constants that only a group of rows reads
    seeds: Ints  # the constants that only the first cells of a recurrence read
    parts: Ints  # the `Part` of each constant


def _misses(structure: Structure, live: list[Operation]) -> tuple[Ints, Floats]:
    """The nodes that take an estimate from a number that differs from row to row; the numbers."""
    observed, signs = observations(structure)
    found: list[Ints] = [np.empty(0, np.int64)]
    for operation in live:
        nodes = operation.first + np.flatnonzero(signs[operation.first : operation.stop])
        if len(nodes) >= FEWEST_ROWS and np.ptp(observed[nodes]) > 0:
            found.append(nodes)
    for ratios, data in _ratios(structure, live, signs):
        found.append(ratios)
        observed[ratios] = data
    if len(found) > 1:
        # Observations that are all equal make no fit, but they must not cut one's estimates short.
        found += [
            nodes[signs[nodes] != 0] for nodes in _unsigned(live) if len(nodes) >= FEWEST_ROWS
        ]
    misses = np.unique(np.concatenate(found))
    return misses, observed[misses]


def _unsigned(live: list[Operation]) -> list[Ints]:
    return [nodes_of(o.arguments[0]).ravel() for o in live if drops_sign(o)]


def _ratios(
    structure: Structure, live: list[Operation], signs: Floats
) -> Iterator[tuple[Ints, Floats]]:
    """The misses in LN(y/estimate)^2 and (1-estimate/y)^2, with their observations."""
    unsigned, ratios = np.zeros((2, structure.graph.size), bool)
    for nodes in _unsigned(live):
        unsigned[nodes] = True
    for operation in reversed(live):
        span = slice(operation.first, operation.stop)
        if unsigned[span].all() and (operation.rule.logarithm or signs[span].all()):
            constants = (a.numbers for a in operation.arguments if a.nodes is None)
            for argument in operation.arguments if all((c == 1).all() for c in constants) else ():
                ratios[nodes_of(argument)] = True
        elif operation.rule.form is Form.QUOTIENT and ratios[span].all():
            for data in (a.numbers.ravel() for a in operation.arguments if a.nodes is None):
                if len(data) == operation.nodes.size >= FEWEST_ROWS and np.ptp(data) > 0:
                    yield operation.nodes.ravel(), data


def _squares(trace: Trace) -> tuple[Goal, bytes, bool] | None:
    """If the total is a sum of squares: its goal, its key, and whether the estimates are linear."""
    structure = trace.structure
    for goal, sign in ((Goal.MINIMIZE, 1.0), (Goal.MAXIMIZE, -1.0)):
        if squares := sum_of_squares(Core.of(structure, int(trace.nodes[0]), sign)):
            terms = squares.weights * trace.graph.numbers()[squares.residuals] ** 2
            linear = structure.form(squares.residuals) <= Form.LINEAR
            return goal, np.sort(terms).astype(np.float32).tobytes(), linear
    return None


@np.errstate(all="ignore")
def _candidate(calculator: Calculator, total: int, given: Ints | None) -> Candidate | None:
    formulas, store = calculator.formulas, calculator.store
    blocks = upstream(formulas, total)
    totals = (b.slots[c][0] for b, c in blocks.items() if _TOTALS & b.calls and c.sum() == 1)
    rows = max((rows_totalled(formulas, slot) for slot in totals), default=0)
    if rows < FEWEST_ROWS:
        return None
    constants, kinds, seeds = (
        Sharing(calculator, blocks, rows).constants() if given is None else (given, (), given[:0])
    )
    while 0 < len(constants) <= MOST_COEFFICIENTS:
        with calculator.trying(constants, np.array([total])) as cone:
            trace = Trace(*cone.trace(store.numbers[constants]), of_a_fit=True)
            if all(o.rule.chooses or s.all() for o, s in trace.strict.straight.items()):
                return None  # sums and choices alone make no error lose its sign
            trace = sound_start(cone, trace)
        behind = trace.structure.upstream(trace.nodes)
        live, possible = (
            [o for o in trace.graph.operations() if nodes[o.first : o.stop].any()]
            for nodes in (behind, behind | in_any_branch(trace.structure, trace.nodes))
        )
        misses, observed = _misses(trace.structure, possible)
        if squares := _squares(trace) if misses.size else None:
            goal: Goal | None = squares[0]
            errors, key, linear = misses, *squares[1:]
        else:
            from sheetsolve.model.direction import Total

            reading = Total(calculator, constants, total, trace, live).reading(misses, blocks)
            if reading is None:
                return None
            (errors, goal, key), linear = reading, False
            errors = np.append(errors, misses[~behind[misses]])  # those of idle branches
        # A shared constant outside the estimates, such as a weight or a scale, is no coefficient.
        played = parts(trace.structure, errors)
        if given is not None or Part.NONE not in played:
            objective, variables = (side_of(calculator, s) for s in (np.array([total]), constants))
            sheet, key = int(store.places(total)[0]), key or b"%d" % total
            model = Model(sheet, "detected", objective, goal or Goal.MINIMIZE, variables)
            return Candidate(
                model, key, bool(goal), blocks, rows, trace, observed, linear, kinds, seeds, played
            )
        constants = constants[played != Part.NONE]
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
        if any(np.max(r.height * r.width) >= FEWEST_ROWS for r in block.reaches)
        for slot in block.slots.tolist()
    ]
    totals = calculator.store.reading_order(np.array(totals, np.int64)).tolist()
    # The longest totals first, and of those the plain sum before its mean or its root.
    totals.sort(
        key=lambda slot: (
            -rows_totalled(formulas, slot),
            len(formulas.blocks[formulas.owners[slot]].calls),
        )
    )
    found: dict[tuple[str, bytes], Candidate] = {}
    for total in totals[:_MOST_TOTALS] if objective is None else [objective]:
        if candidate := _candidate(calculator, total, variables):
            found.setdefault((candidate.model.variables.text, candidate.errors), candidate)
    return _wholes(calculator, list(found.values()), variables)


def _wholes(calculator: Calculator, found: list[Candidate], given: Ints | None) -> list[Candidate]:
    """A cell that adds up the totals of several sets of data takes their place."""
    formulas = calculator.formulas
    by_total = {int(fit.model.objective.slots[0]): fit for fit in found if fit.model.objective}
    sums = [
        b for b in formulas.blocks if len(b) == 1 and b.calls and b.calls <= SUMS - {"-", "last-"}
    ]
    for total in (int(block.slots[0]) for block in sums if len(found) > 1):
        terms = formulas.named_by(total).tolist()
        if len(terms) > 1 and all(term in by_total for term in terms):
            whole = by_total.get(total) or _candidate(calculator, total, given)
            if whole:
                by_total = {t: fit for t, fit in by_total.items() if t not in terms} | {
                    total: whole
                }
    return list(by_total.values())
