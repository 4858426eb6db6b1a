"""Why a programme is infeasible: which limits conflict, and what would mend it."""

from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.solvers.highs import Highs, Word
from sheetsolve.solvers.problem import Problem, Programme
from sheetsolve.solvers.tolerances import HIGHS_NOISE
from sheetsolve.solvers.trials import Trials

_FAILING = (Word.INFEASIBLE, Word.UNBOUNDED)  # with no objective, both mean infeasible


@dataclass(frozen=True)
class Conflict:
    """Limits are numbered: the problem's rows, then the lower bounds, then the upper."""

    members: Ints
    minimal: bool  # without any one of them, the rest can be met
    needs_integers: bool
    easing: Floats  # the least change to each limit that would mend the model; empty if not found


def _with_bounds_as_rows(problem: Problem, fixed: Bools) -> tuple[Programme, Ints]:
    """The programme, and the row of each limit. A `fixed` bound stays a bound."""
    from scipy.sparse import csr_array, eye_array, vstack

    count, own = len(problem.start), len(problem.row_lower)
    base = problem.linear_part or Programme(
        np.zeros(count),
        0.0,
        csr_array((own, count)),
        np.full(own, -np.inf),
        np.full(own, np.inf),
        problem.lower,
        problem.upper,
        problem.integer,
    )
    identity, infinite = eye_array(count, len(base.cost), format="csr"), np.full(count, np.inf)
    programme = replace(
        base.within(np.where(fixed, 0.0, -np.inf), np.where(fixed, 1.0, np.inf)),
        matrix=vstack([base.matrix, identity, identity], format="csr"),
        row_lower=np.concatenate(
            [base.row_lower, np.where(fixed, -np.inf, problem.lower), -infinite]
        ),
        row_upper=np.concatenate(
            [base.row_upper, infinite, np.where(fixed, np.inf, problem.upper)]
        ),
    )
    return programme, np.append(np.arange(own), len(base.row_lower) + np.arange(2 * count))


def conflict(trials: Trials, problem: Problem, binary: Bools, floored: Bools) -> Conflict | None:
    """None if the linear constraints can be met. Easing leaves the `floored` variables' floors."""
    fixed = binary & (problem.lower == 0) & (problem.upper == 1)
    programme, rows = _with_bounds_as_rows(problem, fixed)
    floors, ceilings = programme.row_lower, programme.row_upper
    limited = np.flatnonzero(np.isfinite(floors[rows]) | np.isfinite(ceilings[rows]))
    members = limited
    highs = Highs(programme.relaxed())
    highs.set(presolve="off")
    needs_integers = highs.run(trials) not in _FAILING
    if needs_integers:
        highs = Highs(programme)

    def fails(kept: Ints) -> bool:
        dropped = np.zeros(len(floors), bool)
        dropped[np.delete(rows, kept)] = True
        highs.limit(np.where(dropped, -np.inf, floors), np.where(dropped, np.inf, ceilings))
        return highs.run(trials) in _FAILING

    if not needs_integers:
        _, found, ray = highs.solver.getDualRay()
        if found and fails(proof := np.flatnonzero(np.abs(ray[rows]) > HIGHS_NOISE)):
            members = np.intersect1d(proof, limited)
    elif not fails(members):
        return None
    easing = _easing(trials, problem, programme, rows, floored)
    # Drop whatever the conflict survives without, in halving chunks.
    chunks = [members]
    while chunks and not trials.reason_to_stop():
        chunk = chunks.pop()
        if fails(rest := np.setdiff1d(members, chunk)):
            members = rest
        elif len(chunk) > 1:
            chunks += np.array_split(chunk, 2)
    return Conflict(members, not trials.reason_to_stop(), needs_integers, easing)


def _easing(
    trials: Trials,
    problem: Problem,
    programme: Programme,
    rows: Ints,
    floored: Bools,
) -> Floats:
    """The least sum of changes, each as a share of its limit or of 1."""
    from scipy.sparse import eye_array, hstack

    floors, ceilings = programme.row_lower[rows], programme.row_upper[rows]
    soft = np.isfinite(floors) | np.isfinite(ceilings)
    soft[len(problem.row_lower) + np.flatnonzero(floored)] = False
    sizes = np.maximum(np.abs(np.where(np.isfinite(floors), floors, ceilings)[soft]), 1.0)
    give = eye_array(len(programme.row_lower), format="csc")[:, rows[soft]]
    count, width = int(soft.sum()), len(programme.cost)
    elastic = Programme(
        np.concatenate([np.zeros(width), np.tile(sizes.max(initial=1.0) / sizes, 2)]),
        0.0,
        hstack([programme.matrix, -give, give], format="csr"),
        programme.row_lower,
        programme.row_upper,
        np.append(programme.lower, np.zeros(2 * count)),
        np.append(programme.upper, np.full(2 * count, np.inf)),
        np.append(programme.integer, np.zeros(2 * count, bool)),
    )
    highs = Highs(elastic)
    if highs.run(trials) is not Word.OPTIMAL or (columns := highs.columns) is None:
        return np.zeros(0)
    raised, lowered = columns[width:].reshape(2, -1)
    changes = np.zeros(len(rows))
    changes[soft] = np.where(np.abs(raised - lowered) > HIGHS_NOISE * sizes, raised - lowered, 0.0)
    return changes
