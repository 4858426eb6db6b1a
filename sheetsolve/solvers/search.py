"""Seeded searches for models with kinks, steps or permutations. They prove nothing."""

import itertools
import math
from dataclasses import replace

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.solvers import linearising, local
from sheetsolve.solvers.annealing import Annealer
from sheetsolve.solvers.evidence import Enumeration
from sheetsolve.solvers.problem import Outcome, Point, Problem, Stop
from sheetsolve.solvers.tolerances import AS_ZERO, LEAST_PROGRESS
from sheetsolve.solvers.trials import Trials, magnitudes, scattered

METHOD = "seeded search"
EXHAUSTIVE = "trying every combination"
# In nominal seconds.
_WORK = 25.0
_WORK_WHEN_SETTLED = 1.0
_EXHAUSTIVE_WORK = 5.0
_A_MOVE = 1e-4  # of annealing, apart from its evaluation
_A_MEMBER = 2e-5  # of a generation, likewise
_MOST_COMBINATIONS = 10_000_000
_BATCH = 400_000  # numbers in the points and rows that are tried at once
# A population is as large as can be tried for the work of so many single points.
_LARGEST_POPULATION, _A_GENERATION = 120, 30
_EVOLUTION_LIMIT = 40  # variables
_FINEST_POLISH = 1e-10  # of its first step
_NEARBY = 1e-3  # of a variable's size: far enough to be off a kink
_IDLE_ROUND = 1e-8  # of the objective: a round that gains less has found nothing new
_NO_GAIN = 1e-20  # below an objective of 0


def _loose(problem: Problem) -> Bools:
    """The variables that can move, apart from those of permutations."""
    loose = problem.lower < problem.upper
    for group in problem.permutations:
        loose[group] = False
    return loose


def _choices(problem: Problem) -> list[int]:
    """How many ways there are for each loose variable, then for each permutation."""
    sizes = np.minimum((problem.upper - problem.lower + 1)[_loose(problem)], _MOST_COMBINATIONS + 1)
    orders = [math.factorial(min(len(group), 20)) for group in problem.permutations]
    return [*map(int, sizes), *orders]


def is_small(problem: Problem) -> bool:
    """Whether it has few enough points to try them all."""
    if not problem.integer[_loose(problem)].all():
        return False
    choices = _choices(problem)
    if sum(map(math.log, choices)) > math.log(_MOST_COMBINATIONS):
        return False
    return problem.functions.effort_for(math.prod(choices)) <= _EXHAUSTIVE_WORK


def _orders(ranks: Ints, length: int) -> Ints:
    """A row for each of those places in the dictionary order of the permutations of 1 to N."""
    orders = np.array(np.unravel_index(ranks, range(length, 0, -1))) + 1
    for i in range(length - 2, -1, -1):
        orders[i + 1 :] += orders[i + 1 :] >= orders[i]
    return orders.T


def exhaust(trials: Trials, problem: Problem) -> Outcome:
    trials.method, uncomputed = EXHAUSTIVE, problem.functions.uncomputed
    loose, choices = np.flatnonzero(_loose(problem)), _choices(problem)
    total, width = math.prod(choices), len(problem.start) + len(problem.row_lower)
    batch = max(_BATCH // width, 1)
    for first in range(0, total, batch):
        numbers = np.arange(first, min(first + batch, total))
        picks = np.unravel_index(numbers, choices) if choices else ()
        points = np.tile(problem.lower, (len(numbers), 1))
        for i, pick in zip(loose, picks):
            points[:, i] += pick
        for group, ranks in zip(problem.permutations, picks[len(loose) :]):
            points[:, group] = _orders(ranks, len(group))
        trials.among(points)
    evidence = Enumeration(problem.functions.uncomputed - uncomputed)
    return Outcome(Stop.FINISHED, trials.best, EXHAUSTIVE, evidence)


def _rounded(problem: Problem, x: Floats) -> Floats:
    """Of one point, or of a row for each of many."""
    x = np.clip(np.where(problem.integer, np.round(x) + 0.0, x), problem.lower, problem.upper)
    for group in problem.permutations:
        x[..., group] = np.argsort(np.argsort(x[..., group], kind="stable")) + 1
    return x


def _evolve(trials: Trials, problem: Problem, around: Floats, spread: float, work: float) -> None:
    """Differential evolution. Where a bound is missing, a box around the point stands in."""
    from scipy.optimize import differential_evolution

    free = problem.lower < problem.upper
    size = magnitudes(around, problem.lower, problem.upper)
    reach = spread * np.maximum(size, np.median(size))
    boxed = np.isfinite(problem.upper - problem.lower) & (spread >= 10)
    low = np.where(boxed, problem.lower, np.maximum(problem.lower, around - reach))[free]
    high = np.where(boxed, problem.upper, np.minimum(problem.upper, around + reach))[free]
    if not np.isfinite(high - low).all():
        return  # the objective has run away to the largest numbers
    deadline = trials.work + work
    lowest, idle = np.inf, 0  # the best merit, and the generations since it fell
    size_of_population = max(trials.affordable(_LARGEST_POPULATION, _A_GENERATION), _A_GENERATION)

    def merits(z: Floats) -> Floats:
        points = np.tile(around, (z.shape[1], 1))
        points[:, free] = z.T
        trials.work += _A_MEMBER * len(points)
        return trials.among(_rounded(problem, points))

    def stalled(intermediate_result: object) -> bool:
        nonlocal lowest, idle
        best = getattr(intermediate_result, "fun", np.inf)
        lowest, idle = (
            (best, 0) if best < lowest - LEAST_PROGRESS * abs(best) else (lowest, idle + 1)
        )
        return bool(trials.work > deadline or idle > 30 + 3 * len(low))

    inside = AS_ZERO * (high - low)  # SciPy refuses a start that rounding puts outside
    with np.errstate(all="ignore"):
        differential_evolution(
            merits,
            np.column_stack([low, high]),
            vectorized=True,
            updating="deferred",
            strategy="randtobest1bin",
            popsize=max(4, size_of_population // len(low)),
            maxiter=100_000,
            tol=1e-10,
            recombination=0.9,
            rng=trials.random,
            callback=stalled,
            polish=False,
            x0=np.clip(around[free], low + inside, high - inside),
        )


def _polish(trials: Trials, problem: Problem, point: Point, work: float) -> Point:
    """Each continuous variable in turn, with shrinking steps. It needs no slope."""
    steps = 0.1 * magnitudes(point.x, problem.lower, problem.upper) * ~problem.integer
    smallest, deadline = _FINEST_POLISH * steps, trials.work + work
    while (moving := np.flatnonzero(steps > smallest)).size and trials.work < deadline:
        for i in moving:
            for sign in (1, -1):
                x = point.x.copy()
                x[i] = np.clip(x[i] + sign * steps[i], problem.lower[i], problem.upper[i])
                if x[i] != point.x[i] and (found := trials.at(x)) and found.beats(point):
                    point = found
                    steps[i] *= 8
                    break
            steps[i] /= 4
    return point


def has_slopes(trials: Trials, problem: Problem, x: Floats) -> Bools:
    """Which variables move anything smoothly near a point."""
    near = scattered(trials, problem, x, _NEARBY)
    if not trials.at(near, slopes=True):
        return np.zeros(len(x), bool)
    weights = trials.random.uniform(1, 2, len(problem.row_lower))
    return problem.functions.gradient(near, 1.0, weights).astype(bool)


def _slide(trials: Trials, problem: Problem, point: Point) -> None:
    """Follow the slopes of the continuous variables, with the integers held."""
    lower, upper = (np.where(problem.integer, point.x, e) for e in (problem.lower, problem.upper))
    held = replace(problem, lower=lower, upper=upper)
    if has_slopes(trials, held, point.x)[held.lower < held.upper].any():
        local.descend(trials, held, point.x)


def solve(trials: Trials, problem: Problem, slopes_first: bool = True) -> Outcome:
    start, free = _rounded(problem, problem.start), problem.lower < problem.upper
    trials.at(start)
    for spread in range(1, 11):
        if not trials.best:
            count = trials.affordable(_LARGEST_POPULATION, 20)
            trials.among(_rounded(problem, scattered(trials, problem, start, spread, count)))
    if not trials.best or not free.any():
        return Outcome(Stop.NO_PROGRESS, trials.best, METHOD)
    if not (slopes_first and not problem.has_integers and has_slopes(trials, problem, start).any()):
        return rounds(trials, problem, _WORK)
    outcome = local.from_many_starts(trials, problem, trials.best.x)
    point = outcome.point
    # A step or a kink elsewhere does not matter to a minimum that lies in a smooth part.
    settled = outcome.stop is Stop.FINISHED and not problem.constrained
    if not (settled and point and has_slopes(trials, problem, point.x)[free].all()):
        return rounds(trials, problem, _WORK)
    _polish(trials, problem, point, _WORK_WHEN_SETTLED / 4)
    if problem.functions.effort < _WORK_WHEN_SETTLED / 1000:
        rounds(trials, problem, _WORK_WHEN_SETTLED)
    improved = trials.best.beats(point, LEAST_PROGRESS * abs(point.objective) + _NO_GAIN)
    return rounds(trials, problem, _WORK) if improved else outcome


def rounds(trials: Trials, problem: Problem, work: float) -> Outcome:
    """Of whichever searches suit the model, until some in a row find nothing better."""
    assert trials.best
    free = problem.lower < problem.upper
    continuous = free & ~problem.integer
    trials.method = METHOD
    annealer, linear = Annealer(trials, problem), problem.linear_part
    deadline, idle = trials.work + work, 0
    for turn in itertools.count():
        earlier = trials.best
        share = min(deadline - trials.work, work / 5)
        if linear and not problem.permutations:
            until = trials.work + share / 2
            for attempt in range(6):
                if trials.work < until:
                    noise = (0.3, 1.0, 3.0)[attempt % 3] if turn or attempt else 0.0
                    linearising.improve(trials, problem, linear, trials.best, noise)
        if continuous.any() and free.sum() <= _EVOLUTION_LIMIT and not problem.permutations:
            _evolve(trials, problem, trials.best.x, (10.0, 1.0, 100.0, 0.1)[turn % 4], share)
        else:
            steps = min(
                150 * annealer.count * (1 + turn), share / (problem.functions.effort + _A_MOVE)
            )
            annealer.run(trials.best, int(steps), (0.3, 0.05, 1.0)[turn % 3])
        if continuous.any() and (not turn or trials.best is not earlier):
            _slide(trials, problem, trials.best)
            _polish(trials, problem, trials.best, share / 4)
            trials.method = METHOD
        idle = 0 if trials.best.beats(earlier, _IDLE_ROUND * abs(earlier.objective)) else idle + 1
        done = trials.best.feasible and (idle >= 3 or not problem.has_objective)
        if done or idle >= 8 or trials.work > deadline:
            break
    return Outcome(Stop.NO_PROGRESS, trials.best, METHOD)
