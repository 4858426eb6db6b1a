"""What a back end is given, and what it gives back. The objective is always minimised."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints, Sparse

if TYPE_CHECKING:
    from sheetsolve.solvers.scales import Scales

# Excel's default precision: a constraint holds to this share of the larger of its sides and 1.
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Point:
    x: Floats
    objective: float
    rows: Floats
    excess: Floats  # by how much each row is broken, as a share of its size

    @property
    def feasible(self) -> bool:
        return bool(self.excess.max(initial=0.0) <= TOLERANCE)

    def beats(self, other: "Point | None", margin: float = 0.0) -> bool:
        """Feasibility comes first. `margin` is the least gain in the objective that counts."""
        if other is None or self.feasible != other.feasible:
            return other is None or self.feasible
        if self.feasible:
            return self.objective < other.objective - margin
        return bool(self.excess.sum() < other.excess.sum())


@dataclass(frozen=True)
class Sample:
    """Many points at once, each judged well enough to rank it. None of this is evidence."""

    objectives: Floats  # NaN where the sheet gives no number. None is above the point's own.
    breaches: Floats  # the sum of the rows' excess; 0 at a feasible point
    borderline: Bools  # it may be feasible after all
    left: Bools  # nothing is known of it: it must be evaluated singly

    @classmethod
    def unknown(cls, count: int) -> "Sample":
        nothing = np.full(count, np.nan)
        return cls(nothing, nothing.copy(), np.zeros(count, bool), np.ones(count, bool))

    @property
    def merits(self) -> Floats:
        """Lower is better. Only their order matters, so a feasible point outranks all others."""
        broken = 1e100 * (1 + np.minimum(self.breaches, 1e30))
        merits = np.where(self.breaches > 0, broken, np.minimum(self.objectives, 1e99))
        return np.where(np.isnan(self.objectives), 1e140, merits)


@dataclass(frozen=True)
class Terms:
    """The sizes of what is added up in a function, before anything cancels."""

    value: float
    slopes: Floats
    curved: Floats  # those of the slopes' terms that change with the point


class Functions(Protocol):
    """The objective and the rows. Derivatives are asked for only where there is a value."""

    # Roughly the seconds that an evaluation takes. It is counted, not timed, so that budgets
    # based on it give the same answer on every machine.
    effort: float
    # What the sheet adds to the objective at every point. A point's objective leaves it out.
    constant: float
    # How many of the points so far could not be computed, as opposed to giving an error value.
    uncomputed: int
    # Called during a long evaluation, which it may end by raising.
    check: Callable[[], None] | None

    def evaluate(self, x: Floats, slopes: bool = False) -> Point | None:
        """None where the sheet gives no number. `slopes` says that they will be wanted."""

    def effort_for(self, count: int) -> float:
        """Of so many points, by the quicker of `sample` and `evaluate`."""

    def sample(self, points: Floats) -> Sample:
        """Of points that have a row each."""

    def gradient(self, x: Floats, objective: float = 1.0, rows: Floats | None = None) -> Floats:
        """Of a weighted sum of the objective and the rows."""

    def jacobian(self, x: Floats) -> Sparse:
        """Of the rows."""

    def terms(self, x: Floats, rows: Floats) -> Terms:
        """Of the objective plus these multiples of the rows."""

    def core(self, x: Floats) -> float:
        """The objective without any root or logarithm around the whole."""


@dataclass(frozen=True)
class Residuals:
    """The objective rises with the sum of their squares, and with nothing else."""

    values: Callable[[Floats], Floats | None]
    jacobian: Callable[[Floats], Floats]
    linear: bool


@dataclass(frozen=True)
class Bulk:
    """Some of a fit's figures at many points at once. None of this is evidence."""

    at: Callable[[Floats], Floats]  # a row for each point, with NaN where there is no number
    effort: Callable[[int], float]  # for so many points
    width: int
    thinned: bool  # it takes only some of the data's rows
    # A likelihood may have no bottom, as where one part of a mixture shrinks to a point.
    may_be_bottomless: bool = False


class Clues(Protocol):
    """What a fit's formulas show of where its best coefficients lie."""

    @property
    def scales(self) -> "Scales": ...

    @property
    def linear(self) -> Bools:
        """Coefficients that the misses are linear in, all together."""

    @property
    def to_prepare(self) -> float:
        """The nominal seconds that a search needs to get going. A recurrence takes many."""

    def misses(self, most: int) -> Bulk | None:
        """Those of at `most` so many rows."""

    def total(self, most: int) -> Bulk:
        """The objective, as estimated from at `most` so many rows."""

    def losses(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows' misses, their Jacobian, and the objective's slope in each of them."""

    def idle_in_collapse(self, x: Floats) -> Bools:
        """If the fit is no better than the mean: the coefficients that have lost their effect."""


@dataclass(frozen=True)
class Lasso:
    """Minimise |design·x - target|² + penalties·|x|."""

    design: Floats
    target: Floats
    penalties: Floats


@dataclass(frozen=True)
class Programme:
    """Minimise cost·z + z'Hz/2 + offset, with z and each row of matrix·z between their limits.

    z is the variables, then helper columns. Helper rows follow the problem's own.
    """

    cost: Floats
    offset: float
    matrix: Sparse
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Bools
    hessian: Sparse | None = None  # convex
    plain: bool = True  # it is linear as the sheet has it, with no kink rewritten
    inner: bool = False  # the objective is a rising function of this, as its root or logarithm

    def within(self, lower: Floats, upper: Floats) -> "Programme":
        """With other bounds on its first columns."""
        return replace(
            self,
            lower=np.append(lower, self.lower[len(lower) :]),
            upper=np.append(upper, self.upper[len(upper) :]),
        )

    def with_cost(self, cost: Floats | float) -> "Programme":
        return replace(self, cost=cost + np.zeros(len(self.cost)), offset=0.0, hessian=None)

    def relaxed(self) -> "Programme":
        """With no integers."""
        return replace(self, integer=np.zeros(len(self.cost), bool))

    @cached_property
    def step(self) -> float:
        """If only whole variables have costs, and whole ones: what divides them all. Else 0."""
        costs = self.cost[self.cost != 0]
        whole = self.hessian is None and self.integer[self.cost != 0].all()
        if not whole or (costs != np.round(costs)).any() or (np.abs(costs) > 2**53).any():
            return 0.0
        return float(np.gcd.reduce(costs.astype(np.int64)))

    @property
    def floor(self) -> float:
        """A bound that needs no prices: no sum of squares is below 0."""
        return -np.inf if self.cost.any() else self.offset

    def value(self, z: Floats) -> float:
        curve = 0.0 if self.hessian is None else z @ (self.hessian @ z) / 2
        return float(self.cost @ z + curve + self.offset)

    def size(self, z: Floats) -> float:
        """Of the objective's terms before they cancel. No constant is among them."""
        z = np.abs(z)
        curve = 0.0 if self.hessian is None else z @ (abs(self.hessian) @ z) / 2
        return float(np.abs(self.cost) @ z + curve)


class Shape(Enum):
    SMOOTH = auto()
    KINKED = auto()
    STEPPED = auto()
    UNKNOWN = auto()  # a function of unknown form may be a step, or hide one


@dataclass(frozen=True)
class Problem:
    functions: Functions
    start: Floats
    lower: Floats
    upper: Floats
    integer: Bools
    permutations: list[Ints]  # each lists the variables that take the values 1 to N
    row_lower: Floats
    row_upper: Floats
    shape: Shape
    has_objective: bool = True
    residuals: Residuals | None = None
    programme: Programme | None = None  # the whole problem, where it is one
    # The constraints that are linear, with no objective. The other rows have no limits in it.
    linear_part: Programme | None = None
    lasso: Lasso | None = None
    clues: Clues | None = None  # if it is a fit to data, and not a linear one
    random: bool = False  # the objective or a constraint is one draw of random numbers
    # Carries HiGHS's basis from one solve to the next. It holds the last one, if there was one.
    basis: list[Any] | None = None

    @property
    def has_integers(self) -> bool:
        return bool(self.integer.any())

    @property
    def constrained(self) -> bool:
        return bool(len(self.row_lower))


class Stop(Enum):
    """Why a back end stopped. What that proves is for `claims` to say."""

    FINISHED = auto()  # by its own tests
    NO_PROGRESS = auto()
    DIVERGING = auto()
    TIME_LIMIT = auto()
    INTERRUPTED = auto()


class Evidence:
    """What a back end offers for a claim."""


@dataclass(frozen=True)
class Outcome:
    stop: Stop
    point: Point | None
    method: str
    evidence: Evidence | None = None
    prices: Floats | None = None  # of the rows, if a local method has them


@dataclass(frozen=True)
class Progress:
    seconds: float
    evaluations: int
    objective: float | None  # the best at a feasible point


@dataclass(frozen=True)
class Limits:
    seconds: float = 60.0
    seed: int = 0
    interrupted: Callable[[], bool] = field(default=lambda: False)
    report: Callable[[Progress], None] | None = None
