"""How the minimum responds to the limits and the costs, and how far each variable can move."""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers import constrained, scaling
from sheetsolve.solvers.duality import Balance
from sheetsolve.solvers.evidence import Prices
from sheetsolve.solvers.highs import LARGEST_COST, Highs, Word
from sheetsolve.solvers.problem import Point, Problem, Programme
from sheetsolve.solvers.tangent import Contact
from sheetsolve.solvers.tolerances import ALGEBRA_NOISE, HIGHS_NOISE, NO_MOVE
from sheetsolve.solvers.trials import Trials, magnitudes

_COST_REACHES = LARGEST_COST, 1e15, np.inf  # each lets smaller costs show, at more risk
_DEPENDENT = 1e-9  # a smaller singular value of the scaled rows means that one repeats others


@dataclass(frozen=True)
class Sensitivities:
    """Slopes of the minimum. Each range is (how far down, how far up) with the slope unchanged."""

    rows: Floats
    reduced: Floats
    cost_ranges: Floats | None = None
    row_ranges: Floats | None = None
    degenerate: bool = False  # other prices are equally valid
    tied: bool = False  # other points may be equally good


def _settled(trials: Trials, programme: Programme, point: Point) -> Highs | None:
    """HiGHS with an optimal basis, in whichever unit of cost lets it see all the costs."""
    units = scaling.units(programme)
    for reach in _COST_REACHES:
        highs = Highs(programme, units, scaling.cost_unit(programme, units, reach))
        highs.set(solver="simplex", presolve="off")
        if len(programme.cost) == len(point.x):
            # Of several optimal vertices, the ranges must be those of the one that is reported.
            given = highs.api.HighsSolution()
            given.col_value = point.x / units.columns
            highs.solver.setSolution(given)
        if highs.run(trials) is not Word.OPTIMAL or (columns := highs.columns) is None:
            continue
        prices = Prices(columns, (highs.prices,), units)
        if not Balance(programme, prices).wrong.any():
            return highs
    return None


def linear(
    trials: Trials, problem: Problem, programme: Programme, point: Point
) -> Sensitivities | None:
    if (highs := _settled(trials, programme, point)) is None:
        return None
    count, own = len(problem.start), len(problem.row_lower)
    solution, basis, (_, ranging) = (
        highs.solver.getSolution(),
        highs.solver.getBasis(),
        highs.solver.getRanging(),
    )
    units, row_units, worth = highs.units.columns[:count], highs.units.rows[:own], highs.cost_unit
    x, rows = (
        np.array(solution.col_value)[:count] * units,
        np.array(solution.row_value)[:own] * row_units,
    )
    reduced, prices = np.array(solution.col_dual)[:count], np.array(solution.row_dual)[:own]
    basic, slack = (
        np.array([s.name == "kBasic" for s in statuses[:n]], bool)
        for statuses, n in ((basis.col_status, count), (basis.row_status, own))
    )
    lower, upper = problem.lower, problem.upper
    floors, ceilings = programme.row_lower[:own], programme.row_upper[:own]
    free_to_enter = ~basic & (np.abs(reduced) < HIGHS_NOISE) & (lower < upper)
    free_to_ease = ~slack & (np.abs(prices) < HIGHS_NOISE) & (floors < ceilings)
    tied = free_to_enter.any() or free_to_ease.any()
    reduced, prices = reduced * worth / units, prices * worth / row_units

    def reach(down: object, up: object, around: Floats, unit: Floats) -> Floats:
        ends = np.full((2, len(around)), np.nan)
        if ranging.valid:
            ends = np.array([getattr(end, "value_")[: len(around)] for end in (down, up)]) * unit  # noqa: B009
        return np.maximum([around - ends[0], ends[1] - around], 0.0)

    costs = reach(ranging.col_cost_dn, ranging.col_cost_up, programme.cost[:count], worth / units)
    # A variable on a bound stays there however much worse its cost becomes.
    costs[:, ~basic] = np.where([x < upper, x > lower], np.abs(reduced), np.inf)[:, ~basic]
    ranges = reach(ranging.row_bound_dn, ranging.row_bound_up, rows, row_units)
    # For a row with slack, HiGHS ranges its value rather than its limit.
    ranges[:, slack] = np.maximum([ceilings - rows, rows - floors], 0.0)[:, slack]

    def touching(values: Floats, low: Floats, high: Floats) -> Bools:
        return np.minimum(values - low, high - values) <= HIGHS_NOISE * np.maximum(
            np.abs(values), 1.0
        )

    degenerate = (basic & touching(x, lower, upper)).any() or (
        slack & touching(rows, floors, ceilings)
    ).any()
    return Sensitivities(prices, reduced, costs, ranges, bool(degenerate), bool(tied))


def smooth(problem: Problem, point: Point) -> Sensitivities:
    contact = Contact(problem, point, constrained.Scales.at(problem, point).x)
    prices, on_bound = contact.dense_prices(), contact.at_lower | contact.at_upper
    reduced = problem.functions.gradient(point.x, 1.0, -prices) * on_bound
    rank = 0
    if contact.normals is not None and contact.binding.any() and not on_bound.all():
        normals = contact.normals[np.flatnonzero(contact.binding)].toarray()
        rank = np.linalg.matrix_rank(normals[:, ~on_bound], _DEPENDENT)
    return Sensitivities(prices, reduced, degenerate=bool(rank < contact.binding.sum()))


def room(trials: Trials, problem: Problem, point: Point, straight: bool) -> Floats:
    """The lowest and highest feasible value of each variable, with the others held.

    `straight` says that the rows are linear.
    """
    x = point.x
    ends = np.array([problem.lower, problem.upper])
    if straight:
        slopes = problem.functions.jacobian(x).tocoo()
        rows, columns, slope = (
            lane[slopes.data != 0] for lane in (slopes.row, slopes.col, slopes.data)
        )
        down = np.minimum(problem.row_lower - point.rows, 0.0)[rows] / slope
        up = np.maximum(problem.row_upper - point.rows, 0.0)[rows] / slope
        np.maximum.at(ends[0], columns, x[columns] + np.minimum(down, up))
        np.minimum.at(ends[1], columns, x[columns] + np.maximum(down, up))
        return ends
    size = magnitudes(x, problem.lower, problem.upper)
    for i in range(len(x)):
        for side, sign in enumerate((-1, 1)):
            ends[side, i] = _furthest(trials, point, i, sign * size[i], ends[side, i])
    return ends


def _furthest(trials: Trials, point: Point, i: int, step: float, bound: float) -> float:
    def holds(value: float) -> bool:
        x = point.x.copy()
        x[i] = value
        found = trials.at(x)
        return found is not None and bool((found.excess <= point.excess + ALGEBRA_NOISE).all())

    good = origin = float(point.x[i])
    for power in range(-4, 13):
        bad = float(np.clip(origin + step * 10.0**power, min(origin, bound), max(origin, bound)))
        if not holds(bad):
            break
        good = bad
    else:
        return bound
    while abs(bad - good) > NO_MOVE * max(abs(step), abs(good)):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good
