"""A start at which the sheet gives no error value, and no guard hides one of a fit's rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.values import FIRST_ERROR, UNCOMPUTABLE
from sheetsolve.engine.cone import Cone
from sheetsolve.graph.nodes import Form, nodes_of
from sheetsolve.model.constraint_rows import Domain
from sheetsolve.model.sheet_functions import Trace, as_numbers

# The most points, and the most nominal seconds: with no valid point yet, and with one.
_TRIES, _WORK = 600, 3.0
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
    def is_sound(self) -> bool:
        if not (self.valid and self.may_hide_rows):
            return self.valid
        return not (self.trace.rows.left_out or self.errors.any())

    def beats(self, other: "_Tried") -> bool:
        if not (self.valid and other.valid):
            return self.valid or (not other.valid and self.errors.sum() <= other.errors.sum())
        return self.trace.rows.is_fit and self.trace.rows.counted > other.trace.rows.counted

    @property
    def culprits(self) -> Bools:
        """The variables behind the places where errors arise."""
        graph, origins = self.trace.graph, self.errors.copy()
        for operation in graph.operations():
            own = origins[operation.first : operation.stop].reshape(operation.result.shape)
            for failed in (self.errors[nodes_of(given)] for given in operation.arguments):
                own &= ~(failed.any(axis=-1) if operation.rule.reduces else failed)
        behind = self.trace.strict.upstream(np.flatnonzero(origins))[1 : graph.variables + 1]
        return behind if behind.any() else ~behind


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
def sound_start(cone: Cone, first: Trace, limits: Callable[[], Domain] | None = None) -> Trace:
    """The first trace, unless a better one is found. The cone's first output is the objective."""

    def judged(trace: Trace) -> _Tried:
        return _Tried(trace, not np.isnan(as_numbers(trace.values, cone.store.book.texts)).any())

    best, start = judged(first), first.graph.point
    if best.is_sound or UNCOMPUTABLE in first.values.kinds:
        return first
    valueless = np.isnan(as_numbers(first.values, cone.store.book.texts))
    if not first.nodes[valueless].all():  # no variable reaches it
        return first
    from sheetsolve.model.data_scales import scales_of

    domain, unlimited = limits() if limits else None, np.full(len(start), np.inf)
    lower, upper = (domain.lower, domain.upper) if domain else (-unlimited, unlimited)
    if (lower > upper).any():
        return first
    random, effort = np.random.default_rng(0), 3 * cone.effort(first.graph)
    tries = min(_TRIES, max(int(_WORK / effort), _FEWEST_TRIES))
    tries_for_rows = min(_TRIES_FOR_ROWS, max(int(_WORK_FOR_ROWS / effort), _FEWEST_TRIES))
    guesses, idle = list(_plain_guesses(start)), 0
    draws = scales_of(first.graph, start).points(random, tries, lower, upper)
    for turn, drawn in enumerate([*guesses, *draws]):
        here, changed = best.trace.graph.point, best.culprits
        if turn >= len(guesses) and turn % 2:
            changed = changed & (random.random(len(start)) < 0.5)
        found = judged(Trace(*cone.trace(_within(domain, np.where(changed, drawn, here), here))))
        best, idle = (found, 0) if found.beats(best) else (best, idle + 1)
        if best.is_sound or (best.valid and idle >= tries_for_rows):
            break
    return best.trace if best.valid else first
