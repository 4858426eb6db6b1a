"""The data behind a sum of squares: what was observed, and what was fitted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.graph.nodes import Form, nodes_of
from sheetsolve.graph.squares import Squares, observations, sum_of_squares
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.sheet_functions import Trace
from sheetsolve.solvers.problem import Lasso

_MOST_IN_LASSO = 1000


class Homes(NamedTuple):
    """For each row, the formula in which its estimate is taken from its observation."""

    slots: Ints
    elements: Ints  # its place in that formula's arrays, as within SUMXMY2
    sizes: Ints  # of those arrays
    operations: Ints  # tell apart several such differences in one formula


@dataclass(frozen=True)
class FitRows:
    """One entry for each row of data, in the sheet's order."""

    squares: Squares
    positions: Ints  # among the squares, which may also hold a penalty
    homes: Homes
    signs: Floats  # 1 where the sheet has observed - fitted, and -1 for the reverse
    observed: Floats
    residuals: Floats
    weights: Floats
    weighted: bool
    penalised: bool

    @property
    def fitted(self) -> Floats:
        return self.observed - self.residuals


def _beside_absolutes(compiled: Compiled, trace: Trace) -> Squares | None:
    """The squares of an objective that adds an L1 penalty to them."""
    if compiled.form is not Form.KINKED or not compiled.layout.sign:
        return None
    core = compiled.functions.core_of(trace)
    rest = [b for b in core.bends if not b.operation.rule.drops_sign or (b.weights < 0).any()]
    return sum_of_squares(replace(core, bends=rest)) if len(rest) < len(core.bends) else None


def as_lasso(compiled: Compiled) -> Lasso | None:
    """The model, if it is a linear sum of squares plus multiples of the variables' sizes."""
    domain, count = compiled.domain, len(compiled.start)
    limited = np.isfinite([domain.lower, domain.upper]).any() or compiled.layout.general.size
    if compiled.form is not Form.KINKED or compiled.squares or compiled.functions.other:
        return None
    if limited or domain.integer.any() or count > _MOST_IN_LASSO:
        return None
    trace = compiled.at_zero
    squares = _beside_absolutes(compiled, trace)
    if squares is None or trace.structure.form(squares.residuals) > Form.LINEAR:
        return None
    core = compiled.functions.core_of(trace)
    (bases, factors), penalties = core.parts.unscaled(), np.zeros(count)
    for bend in (bend for bend in core.bends if bend.operation.rule.drops_sign):
        nodes = nodes_of(bend.argument(0))
        if not ((bases[nodes] >= 1) & (bases[nodes] <= count)).all():
            return None
        np.add.at(penalties, bases[nodes] - 1, bend.weights * np.abs(factors[nodes]))
    roots = np.sqrt(squares.weights)
    design = roots[:, None] * trace.slopes.jacobian(squares.residuals)
    target = design @ trace.graph.point - roots * trace.numbers[squares.residuals]
    return Lasso(design, target, penalties / squares.factor)


def _homes(trace: Trace, nodes: Ints) -> Homes:
    operations = sorted(trace.graph.operations(), key=lambda operation: operation.first)
    owners = np.searchsorted([operation.first for operation in operations], nodes, "right") - 1
    found = np.zeros((3, len(nodes)), np.int64)
    for owner in np.flatnonzero(np.bincount(owners)).tolist():
        own, rows = operations[owner], np.flatnonzero(owners == owner)
        size = max((own.stop - own.first) // own.slots.size, 1)
        cells, elements = np.divmod(nodes[rows] - own.first, size)
        found[0, rows], found[1, rows], found[2, rows] = own.slots.ravel()[cells], elements, size
    return Homes(found[0], found[1], found[2], owners)


def _sheet_order(compiled: Compiled, homes: Homes) -> Ints:
    """Rows whose formulas differ are calculated apart, but Durbin-Watson needs them in order."""
    return np.argsort(compiled.calculator.store.keys[homes.slots], kind="stable")


def fit_rows(compiled: Compiled, x: Floats) -> FitRows | None:
    """None if the objective is not a sum of squared differences from data."""
    trace = compiled.functions.trace(x)
    pure = compiled.squares and compiled.functions.squares(trace)
    if (squares := pure or _beside_absolutes(compiled, trace)) is None:
        return None
    constants, signs = observations(trace.structure)
    positions = np.flatnonzero(signs[squares.residuals])
    if len(positions) < min(len(x) + 1, 10):
        return None
    homes = _homes(trace, squares.residuals[positions])
    positions = positions[order := _sheet_order(compiled, homes)]
    nodes, weights = squares.residuals[positions], squares.weights[positions]
    if np.ptp(constants[nodes]) == 0:
        return None
    weighted = bool(np.ptp(weights) > 0)
    penalised = not pure or len(positions) < len(squares.residuals)
    if penalised:  # the factor that was taken out may be the penalty's
        weights = weights * squares.factor
    return FitRows(
        squares,
        positions,
        Homes(*(lane[order] for lane in homes)),
        signs[nodes],
        observed=constants[nodes],
        residuals=trace.numbers[nodes] * signs[nodes],
        weights=weights if weighted else np.ones(len(nodes)),
        weighted=weighted,
        penalised=penalised,
    )


def fitted_slopes(compiled: Compiled, rows: FitRows, x: Floats) -> Floats:
    """The Jacobian of the fitted values."""
    if compiled.squares is None:
        slopes = compiled.functions.trace(x).slopes.jacobian(rows.squares.residuals[rows.positions])
        return np.asfortranarray(slopes * -rows.signs[:, None])
    scales = -rows.signs / np.sqrt(rows.squares.weights[rows.positions])
    slopes = compiled.functions.residual_jacobian(x).T.take(rows.positions, axis=1)
    return (slopes * scales).T
