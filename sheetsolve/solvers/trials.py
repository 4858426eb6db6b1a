"""Every point that a back end tries passes through here: the clock, the budget and the best."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.solvers.problem import Limits, Point, Problem, Progress, Stop
from sheetsolve.solvers.tolerances import AS_ZERO

_GLANCE, _TO_STOP, _TO_FINISH = 0.1, 1.0, 2.0  # seconds
# A target that is met to the tolerance gets so many more evaluations to be met to this.
_TO_POLISH, _EXACT = 20, 1e-13
_BETWEEN_REPORTS = 0.2  # seconds
# Bounds that are more than so many sizes apart were typed to mean "no limit".
_WIDEST_FOR_A_SIZE, _WIDEST_FOR_A_START = 1e4, 1e3

Done = TypeVar("Done")


class Halt(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Trials:
    def __init__(self, problem: Problem, limits: Limits) -> None:
        self.functions = problem.functions
        self.limits = limits
        self.best: Point | None = None
        self.method = ""  # what is being tried
        self.last_measured: object = None  # kept for `survey`
        self.evaluations = 0
        self.work = 0.0  # in the nominal seconds of Functions.effort
        self.has_room = not (problem.lower > problem.upper).any()
        self._problem = problem
        self._met: int | None = None  # the evaluation at which the constraints first all held
        self._began = self._reported = time.monotonic()

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(abs(self.limits.seed))

    @property
    def seconds_left(self) -> float:
        return self.limits.seconds - (time.monotonic() - self._began)

    @property
    def found_feasible(self) -> bool:
        return self.best is not None and self.best.feasible

    def reason_to_stop(self, objective: float | None = None) -> Stop | None:
        now = time.monotonic()
        if self.limits.report and now - self._reported > _BETWEEN_REPORTS:
            self._reported = now
            if objective is None and self.best and self.best.feasible:
                objective = self.best.objective + self.functions.constant
            self.limits.report(Progress(now - self._began, self.evaluations, objective))
        if self.limits.interrupted():
            return Stop.INTERRUPTED
        return Stop.TIME_LIMIT if self.seconds_left <= 0 else None

    def check(self) -> None:
        if stop := self.reason_to_stop():
            raise Halt(stop)

    def count(self, slopes: bool) -> None:
        self.evaluations += 1
        self.work += self.functions.effort * (3 if slopes else 1)

    @contextmanager
    def overtime(self) -> Iterator[None]:
        """A little more time, to finish with the best point that a halted back end has."""
        limits = self.limits
        self.limits = Limits(limits.seconds - min(self.seconds_left, 0.0) + _TO_FINISH)
        try:
            with suppress(Halt):
                yield
        finally:
            self.limits = limits

    @contextmanager
    def checking(self, check: bool = True) -> Iterator[None]:
        """Let the clock end a long evaluation, such as that of a circle or of differences."""
        functions, earlier = self.functions, self.functions.check
        functions.check = self.check if check else None
        try:
            yield
        finally:
            functions.check = earlier

    def wait_for(self, task: Callable[[], Done]) -> Done:
        """Run compiled code that may never look at the clock. It must share nothing that changes.

        If it outlasts a stop, it is left to finish by itself.
        """
        from concurrent.futures import Future, wait

        future: Future[Done] = Future()

        def run() -> None:
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([future], _GLANCE).done:
            if (stop := self.reason_to_stop()) and not wait([future], _TO_STOP).done:
                raise Halt(stop)
        return future.result()

    def at(self, x: Floats, slopes: bool = False) -> Point | None:
        self.check()
        with self.checking():
            point = self._tried(x, slopes)
        if self._is_met():
            raise Halt(Stop.FINISHED)
        return point

    def among(self, points: Floats) -> Floats:
        """The merits of many points, which have a row each. Any that may be the best is tried."""
        self.check()
        functions, sample = self.functions, self.functions.sample(points)
        if together := int((~sample.left).sum()):
            self.evaluations += together
            self.work += functions.effort_for(together)

        def try_singly(i: int) -> None:
            point = self.at(points[i])
            sample.objectives[i] = point.objective if point else np.nan
            sample.breaches[i] = point.excess.sum() if point and not point.feasible else 0.0

        for i in np.flatnonzero(sample.left).tolist():
            try_singly(i)
        hopeful = ((sample.breaches == 0) | sample.borderline) & ~np.isnan(sample.objectives)
        places = np.flatnonzero(hopeful & ~sample.left)
        for i in places[np.argsort(sample.objectives[places], kind="stable")].tolist():
            if self.best and self.best.feasible and sample.objectives[i] >= self.best.objective:
                break
            try_singly(i)
        nearest = int(sample.merits.argmin())
        if not (self.found_feasible or sample.left[nearest]) and (
            self.best is None or sample.breaches[nearest] < self.best.excess.sum()
        ):
            try_singly(nearest)
        return sample.merits

    def affordable(self, most: int, evaluations: float) -> int:
        """How many points, up to the `most`, can be tried for the work of some single ones."""
        functions, count = self.functions, most
        while count > 1 and functions.effort_for(count) > evaluations * functions.effort:
            count //= 2
        return count

    def _is_met(self) -> bool:
        """With nothing to improve, the search ends soon after the constraints hold."""
        if self._problem.has_objective or not (self.best and self.best.feasible):
            return False
        self._met = self._met or self.evaluations
        exact = self.best.excess.max(initial=0.0) <= _EXACT
        return exact or self.evaluations > self._met + _TO_POLISH

    def regardless(self, x: Floats, slopes: bool = False) -> Point | None:
        """As `at`, even if time is up."""
        with self.checking(False):
            return self._tried(x, slopes)

    def _tried(self, x: Floats, slopes: bool) -> Point | None:
        self.count(slopes)
        if not np.isfinite(x).all():
            return None
        point = self.functions.evaluate(np.array(x, np.float64), slopes)
        if point and self._is_best(point) and self.allowed(point.x):
            self.best = point
        return point

    def _is_best(self, point: Point) -> bool:
        if self._problem.has_objective or self.best is None or point.feasible != self.best.feasible:
            return point.beats(self.best)
        return bool(point.excess.sum() < self.best.excess.sum())

    def allowed(self, x: Floats) -> bool:
        """Whether it keeps the bounds and the integer conditions."""
        problem = self._problem
        whole = x[problem.integer]
        return bool(
            ((problem.lower <= x) & (x <= problem.upper)).all()
            and (whole == np.round(whole)).all()
            and all(len(set(x[group].tolist())) == len(group) for group in problem.permutations)
        )


def magnitudes(x: Floats, lower: Floats, upper: Floats) -> Floats:
    """A typical size for each variable: its own, or else that of its range or of the others."""
    size = np.abs(x)
    span = upper - lower
    usual = np.median(size[size > 0]) if size.any() else 1.0
    telling = (span > 0) & (span < usual * _WIDEST_FOR_A_SIZE)
    fallback = np.where(telling, np.minimum(span, usual * 100), usual)
    return np.where(size > AS_ZERO * fallback, size, fallback)


def unblocked(gradient: Floats, x: Floats, lower: Floats, upper: Floats) -> Bools:
    """Which variables no bound holds back."""
    pressed = ((x <= lower) & (gradient > 0)) | ((x >= upper) & (gradient < 0))
    pinned: Bools = lower == upper
    return ~(pressed | pinned)


def scattered(
    trials: Trials, problem: Problem, around: Floats, spread: float, count: int | None = None
) -> Floats:
    """A random start, or a row for each of so many.

    It is anywhere in a narrow range, and near the point in a wide one.
    """
    lower, upper = problem.lower, problem.upper
    size = magnitudes(around, lower, upper)
    reach = spread * np.maximum(size, 0.1 * np.median(size))
    narrow = (upper - lower < _WIDEST_FOR_A_START * size.max()) & (spread >= 1)
    low = np.where(narrow, lower, np.maximum(lower, around - reach))
    high = np.where(narrow, upper, np.minimum(upper, around + reach))
    shape = len(around) if count is None else (count, len(around))
    start: Floats = low + (high - low) * trials.random.random(shape)
    return start
