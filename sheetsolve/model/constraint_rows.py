"""A model's constraints cell by cell, and what they make of each variable's bounds."""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.model.model import Model, Relation
from sheetsolve.solvers.problem import TOLERANCE

_SUM_NOISE = 1e-15  # of the numbers added up
_ROUNDED_DATA = 1e-9  # a limit such as 1000000.3-1000000 is out by this much


@dataclass(frozen=True)
class ConstraintRows:
    """One entry for each cell on the left of a comparison."""

    constraints: Ints  # which of the model's it comes from
    relations: Ints
    left: Ints
    right: Ints
    typed: Bools

    @classmethod
    def of(cls, model: Model) -> "ConstraintRows":
        parts = [
            np.broadcast_arrays(i, c.relation.value, c.left.slots, c.right.slots, c.right.typed)
            for i, c in enumerate(model.constraints)
            if c.right
        ]
        which, relations, left, right, typed = np.hstack([np.empty((5, 0), np.int64), *parts])
        return cls(which, relations, left, right, typed.astype(bool))

    @property
    def has_floor(self) -> Bools:
        floored: Bools = self.relations != Relation.AT_MOST.value
        return floored

    @property
    def has_ceiling(self) -> Bools:
        capped: Bools = self.relations != Relation.AT_LEAST.value
        return capped

    def shortfall(self, left: Floats, right: Floats) -> Floats:
        """By how much each is broken; negative where it has slack."""
        below = np.where(self.has_floor, right - left, -np.inf)
        return np.maximum(below, np.where(self.has_ceiling, left - right, -np.inf))

    def excess(self, left: Floats, right: Floats, sizes: "Sizes | None" = None) -> Floats:
        """The shortfall as a share of the larger side, or of 1.

        In tiny units, the size of the terms takes the place of that 1. In huge ones, a balance
        cannot be closer to zero than the rounding of its flows. A row of whole variables that
        is out by more than rounding always has more than the tolerance.
        """
        terms, rounded = (sizes.terms, sizes.rounded) if sizes else (0.0, np.inf)
        floor = np.where(terms > 0, np.maximum(np.minimum(terms, 1.0), 1e-8 * terms), 1.0)
        sides = np.maximum(np.abs(left), np.abs(right))
        shortfall = np.maximum(self.shortfall(left, right), 0.0)
        rounding = _SUM_NOISE * (sides + rounded) + _ROUNDED_DATA * np.minimum(floor, 1.0)
        return shortfall / np.maximum(sides, floor) + 2 * TOLERANCE * (shortfall > rounding)


@dataclass(frozen=True)
class Sizes:
    """Of what went into each row, at some point."""

    terms: Floats | float  # the variables' contributions before they cancel; 0 if not known
    # Every result on the way; infinite unless the row's variables are all whole.
    rounded: Floats | float


def variable_numbers(model: Model, slots: Ints) -> Ints:
    """Which variable each cell is, or -1."""
    variables = model.variables.slots
    order = np.argsort(variables)
    found = order[np.minimum(variables[order].searchsorted(slots), len(order) - 1)]
    return np.where(variables[found] == slots, found, -1)


@dataclass(frozen=True)
class Domain:
    """What each variable may be."""

    lower: Floats
    upper: Floats
    integer: Bools
    binary: Bools
    permutations: list[Ints]
    floored: Bools  # kept from going negative only by Solver's option
    bounds: Bools  # which of the rows these stand for

    @classmethod
    def of(cls, model: Model, rows: ConstraintRows, limits: Floats, steady: Bools) -> "Domain":
        """`limits` are the rows' right sides, and `steady` says which no variable changes."""
        count = len(model.variables.slots)
        lower, upper = np.full(count, -np.inf), np.full(count, np.inf)
        variables = variable_numbers(model, rows.left)
        # To Solver a formula typed in the dialog is never a bound, however constant it is.
        bounds = (variables >= 0) & steady & ~rows.typed
        floors, ceilings = bounds & rows.has_floor, bounds & rows.has_ceiling
        np.maximum.at(lower, variables[floors], limits[floors])
        np.minimum.at(upper, variables[ceilings], limits[ceilings])
        floored = np.isinf(lower) & model.non_negative
        lower[floored] = 0.0
        integer, binary, permutations = np.zeros(count, bool), np.zeros(count, bool), []
        for constraint in (c for c in model.constraints if c.right is None):
            members = variable_numbers(model, constraint.left.slots)
            integer[members] = not model.ignores_integers
            if constraint.relation is not Relation.INTEGER:
                different = constraint.relation is Relation.ALL_DIFFERENT
                lower[members] = np.maximum(lower[members], different)
                upper[members] = np.minimum(upper[members], len(members) if different else 1)
                floored[members] = False
                binary[members] |= not different
                if different and not model.ignores_integers:
                    permutations.append(members)
        lower[integer], upper[integer] = (
            np.ceil(lower[integer] - 1e-9),
            np.floor(upper[integer] + 1e-9),
        )
        # Bounds that cross only by rounding, as 0.1+0.2 and 0.3 do, meet.
        crossing = (lower > upper) & (lower - upper <= 1e-12 * np.abs(upper))
        lower[crossing] = upper[crossing]
        return cls(lower + 0.0, upper + 0.0, integer, binary, permutations, floored, bounds)
