"""A start at which the sheet gives no error value, and no guard hides one of a fit's rows."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.values import FIRST_ERROR, UNCOMPUTABLE, Values
from sheetsolve.engine.cone import Cone
from sheetsolve.graph.nodes import Form, Operation, nodes_of
from sheetsolve.model.constraint_rows import Domain
from sheetsolve.model.sheet_functions import Trace, as_numbers

# The most points, and the most nominal seconds: with no valid point yet, and with one.
_TRIES, _WORK = 600, 2.0
_TRIES_FOR_ROWS, _WORK_FOR_ROWS = 60, 0.1
_FEWEST_TRIES = 8


@dataclass
class _Tried:
    trace: Trace
    valid: bool

    @cached_property
    def errors(self) -> Bools:
        """The nodes behind the outputs that are error values."""
        trace = self.trace
        found = np.zeros(trace.graph.size, bool)
        for operation in trace.graph.operations():
            if (tags := operation.result.tags) is not None:
                found[operation.first : operation.stop] = tags.ravel() >= FIRST_ERROR
        return found & trace.strict.upstream(trace.nodes) if found.any() else found

    @property
    def may_hide_rows(self) -> bool:
        """Only a fit loses by a guard, and it has more squares or logarithms than coefficients."""
        trace = self.trace
        if trace.strict.forms[trace.nodes[0]] < Form.STEPPED:
            return False
        from sheetsolve.graph.misses import drops_sign

        bent = (o for o in trace.graph.operations() if o.rule.logarithm or drops_sign(o))
        return sum(o.stop - o.first for o in bent) > trace.graph.variables

    @cached_property
    def _origins(self) -> list[tuple[Operation, Bools]]:
        """The operations at which errors arise, and at which of their elements."""
        found = []
        for operation in self.trace.graph.operations():
            own = self.errors[operation.first : operation.stop].reshape(operation.result.shape)
            for failed in (self.errors[nodes_of(given)] for given in operation.arguments):
                own = own & ~(failed.any(axis=-1) if operation.rule.reduces else failed)
            if own.any():
                found.append((operation, own))
        return found

    def _arising(self, test: Callable[[Values], Bools]) -> list[bool]:
        """For each such operation, whether an argument passes a test wherever an error arises."""
        return [
            not o.rule.reduces and bool(reduce(or_, map(test, o.arguments), ~own).all())
            for o, own in self._origins
        ]

    @cached_property
    def _in_the_data(self) -> list[bool]:
        found = self._arising(lambda given: (given.kinds >= FIRST_ERROR) & (nodes_of(given) == 0))
        # An NA() that a test picks goes away at other values.
        return [data and not o.rule.chooses for data, (o, _) in zip(found, self._origins)]

    @property
    def is_hopeless(self) -> bool:
        """Whether an error in the data reaches an output, with no choice on the way."""
        trace = self.trace
        return any(self._in_the_data) and trace.strict.form(trace.nodes) < Form.STEPPED

    @cached_property
    def is_sound(self) -> bool:
        if not (self.valid and self.may_hide_rows):
            return self.valid
        rows = self.trace.rows
        return (
            not rows.may_compare
            and all(self._in_the_data)
            and (bool(self._origins) or not rows.left_out)
        )

    @property
    def drops_only_zeros(self) -> bool:
        """Whether it is a real guess that loses only a few rows, to 0^-1 or the like."""
        trace = self.trace
        if not (self.valid and trace.may_lose_rows) or np.isin(trace.graph.point, (0, 1)).all():
            return False
        few = 0 < 2 * trace.rows.left_out < trace.rows.counted
        return few and all(self._arising(lambda given: given.numbers == 0))

    def beats(self, other: "_Tried") -> bool:
        if not (self.valid and other.valid):
            return self.valid or (not other.valid and self.errors.sum() <= other.errors.sum())
        rows, others = self.trace.rows, other.trace.rows
        return self.trace.may_lose_rows and (rows.compares, rows.counted) > (
            others.compares,
            others.counted,
        )

    @property
    def culprits(self) -> Bools:
        """The variables behind the places where errors arise."""
        origins = [operation.nodes[own] for operation, own in self._origins]
        if not origins:
            return np.ones(self.trace.graph.variables, bool)
        behind = self.trace.strict.upstream(np.concatenate(origins))
        return behind[1 : self.trace.graph.variables + 1]


def _plain_guesses(start: Floats) -> Iterator[Floats]:
    """Equal values often divide by their difference, so most of these differ a little."""
    uneven = 1 + np.arange(len(start)) / len(start)
    yield np.where(start == 0, uneven, start)
    yield np.zeros(len(start))
    for size in (0.1, 1e-3, 1.0):
        yield size * uneven


def _within(domain: Domain | None, x: Floats, earlier: Floats) -> Floats:
    if domain is None:
        return x
    x = np.clip(np.where(domain.integer, np.round(x), x), domain.lower, domain.upper)
    for group in domain.permutations:
        x[group] = 1 + np.argsort(np.argsort(x[group] - earlier[group], kind="stable"))
    return x


@np.errstate(all="ignore")
def sound_start(
    cone: Cone, first: Trace, limits: Callable[[], Domain] | None = None, seconds: float = np.inf
) -> Trace:
    """The first trace, unless a better one is found. The cone's first output is the objective."""

    def judged(trace: Trace) -> _Tried:
        return _Tried(trace, not np.isnan(as_numbers(trace.values, cone.store.book.texts)).any())

    best, start = judged(first), first.graph.point
    if (
        best.is_sound
        or UNCOMPUTABLE in first.values.kinds
        or best.is_hopeless
        or best.drops_only_zeros
    ):
        return first
    valueless = np.isnan(as_numbers(first.values, cone.store.book.texts))
    if not first.nodes[valueless].all():  # no variable reaches it
        return first
    from sheetsolve.model.data_scales import scales_of

    domain, unlimited = limits() if limits else None, np.full(len(start), np.inf)
    lower, upper = (domain.lower, domain.upper) if domain else (-unlimited, unlimited)
    if (lower > upper).any():
        return first
    random, effort = np.random.default_rng(0), 6 * cone.effort(first.graph)
    tries = min(_TRIES, max(int(_WORK / effort), _FEWEST_TRIES))
    tries_for_rows = min(_TRIES_FOR_ROWS, max(int(_WORK_FOR_ROWS / effort), _FEWEST_TRIES))
    guesses, idle, deadline = list(_plain_guesses(start)), 0, time.monotonic() + seconds
    draws = scales_of(first.graph, start).points(random, tries, lower, upper)
    for turn, drawn in enumerate([*guesses, *draws]):
        here, changed = best.trace.graph.point, best.culprits
        if turn >= len(guesses) and turn % 2:
            changed = changed & (random.random(len(start)) < 0.5)
        point = _within(domain, np.where(changed, drawn, here), here)
        found = judged(Trace(*cone.trace(point), of_a_fit=first.of_a_fit))
        best, idle = (found, 0) if found.beats(best) else (best, idle + 1)
        if best.is_sound or (best.valid and idle >= tries_for_rows) or time.monotonic() > deadline:
            break
    return best.trace if best.valid else first
