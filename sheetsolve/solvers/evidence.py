"""What back ends offer for a claim. `claims` says what each is worth."""

from dataclasses import dataclass

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.problem import Evidence, Lasso, Point
from sheetsolve.solvers.scaling import Units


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
class CheckedTree(Evidence):
    """A search among integers left no branch below its bound, which is infinite if none is left.

    Each branch was closed by checked prices or a checked contradiction.
    """

    bound: float
    units: Units
    columns: Floats | None  # of the best point, helpers included


@dataclass(frozen=True)
class HighsTree(Evidence):
    """The same on HiGHS's word, which is good only where its tolerances cannot matter."""

    bound: float
    units: Units
    columns: Floats | None
    spread: float  # the greatest ratio of coefficients that it was given
    resolution: float = 0.0  # the least gain that it could see


@dataclass(frozen=True)
class Enumeration(Evidence):
    """Every point was tried."""

    uncomputed: int


@dataclass(frozen=True)
class ConvexSum(Evidence):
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
