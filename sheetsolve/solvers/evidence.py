"""What back ends offer for a claim. `claims` says what each is worth."""

from dataclasses import dataclass

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.problem import Evidence, Lasso, Point
from sheetsolve.solvers.scaling import Units

# On a Hessian with a unit diagonal: less curvature may be a difference's error, or is none at all.
FLAT, UNMEASURED = 1e-4, 1e-9


@dataclass(frozen=True)
class Prices(Evidence):
    """That some columns are optimal. Each row's price is the sum of its entries in the layers."""

    columns: Floats
    layers: tuple[Floats, ...]
    units: Units


@dataclass(frozen=True)
class Contradiction(Evidence):
    """Multiples of the linear constraints that add up to something impossible."""

    weights: Floats


@dataclass(frozen=True)
class Ray(Evidence):
    """A direction in which the objective falls for ever."""

    direction: Floats


@dataclass(frozen=True)
class Tree(Evidence):
    """A search among integers left no branch below its bound, which is infinite if none is left."""

    bound: float
    units: Units
    columns: Floats | None  # of the best point, helpers included; None if there is none
    # Both are 0 if each branch's bound was checked. If HiGHS searched, they are the greatest
    # ratio of coefficients that it was given, and the least gain that it could see.
    spread: float = 0.0
    resolution: float = 0.0


@dataclass(frozen=True)
class Enumeration(Evidence):
    """Every point was tried."""

    uncomputed: int


@dataclass(frozen=True)
class Squares(Evidence):
    """The objective is this convex sum, so a point where its slopes balance is the minimum."""

    lasso: Lasso


@dataclass(frozen=True)
class Survey(Evidence):
    """For each of some ways of moving that keep the binding limits."""

    point: Point
    slopes: Floats  # beyond rounding, as a share of the curved terms in each
    curvatures: Floats  # on a Hessian with a unit diagonal
    distances: Floats  # to where the slope would be 0, as a share of the point's size
    level: bool  # it is a fit, whose residuals are at right angles to every way of moving
    better: Point | None = None  # a point nearby that the sheet values lower


@dataclass(frozen=True)
class RowSurveys:
    """Of many independent rows' points, with bounds the only limits that are reached."""

    curvatures: Floats  # the least of each, on a Hessian with a unit diagonal
    distances: Floats  # to where the slopes would be 0, as a share of the point's size
    quadratic: bool
    # Whether a much smaller nudge measures the same curvature. At an inflection it does not.
    steady: Bools | bool = False
