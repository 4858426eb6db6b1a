"""The rows behind a fit's total: their misses or logarithms, and the guards around them.

A guard, such as IFERROR(miss^2,""), leaves a row out of the total. A fit must never gain by that,
so the search takes every guard to pass its row on, and rejects a point at which one does not.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import FIRST_ERROR, TEXT, Values
from sheetsolve.graph.nodes import Form, Graph, Loop, Operation, nodes_of
from sheetsolve.graph.squares import observations
from sheetsolve.graph.structure import Structure

FEWEST_ROWS = 3


def drops_sign(operation: Operation) -> bool:
    """Whether it is a square or an absolute value."""
    first, last, rule = operation.arguments[0], operation.arguments[-1], operation.rule
    if rule.form is Form.POWER:
        return last.nodes is None and bool((last.numbers == 2).all())
    if rule.form is Form.PRODUCT:
        return first.nodes is not None and np.array_equal(first.nodes, nodes_of(last))
    return rule.drops_sign


def _own(mask: Bools, operation: Operation) -> Bools:
    return mask[operation.first : operation.stop].reshape(operation.result.shape)


def _sources(operation: Operation, argument: Values, elements: Bools) -> Ints:
    """An argument's nodes, for some elements of the result."""
    if argument.nodes is None or not elements.any():
        return np.empty(0, np.int64)
    wanted = elements[..., None] if operation.rule.reduces else elements
    nodes, wanted = np.broadcast_arrays(argument.nodes, wanted)
    return nodes[wanted]


def _sloped(operation: Operation) -> Iterator[Values]:
    return (a for a, partial in zip(operation.arguments, operation.rule.partials) if partial)


class _Descent:
    """From the total down to the rows. Each mask holds the nodes that are reached in one way."""

    def __init__(self, structure: Structure, total: int) -> None:
        self.structure, graph = structure, structure.graph
        self.added = np.zeros(graph.size, bool)  # they are terms of the total
        self.squared = self.added.copy()  # or lose their sign in some other way
        self.inner = self.added.copy()  # they are part of an estimate
        self.sides = self.added.copy()  # they are the two sides of a miss
        self.barred = self.added.copy()  # no choice here is a guard
        self.guards, self.misses, self.logarithms = (self.added.copy() for _ in range(3))
        self.items: list[Ints] = []
        self.failed = 0  # terms that are error values, which AGGREGATE may skip
        self.added[total] = True
        for entry in reversed(graph.entries):
            if isinstance(entry, Loop):
                for mask in (self.added, self.inner):
                    mask[entry.fed_by] |= mask[entry.first : entry.first + len(entry.fed_by)]
            for operation in reversed(entry.operations if isinstance(entry, Loop) else [entry]):
                self._visit(operation)

    def _visit(self, operation: Operation) -> None:
        rule, inner = operation.rule, _own(self.inner, operation)
        added, squared = (_own(mask, operation) & ~inner for mask in (self.added, self.squared))
        barred, straight = _own(self.barred, operation), self.structure.straight[operation]
        # Besides its test, a guard has only the one branch that varies.
        if operation.call and len(operation.call.varying) > 2:
            barred = added | squared
        if rule.chooses:
            # SUMXMY2 skips a pair if either side is a text.
            skips = _own(self.sides, operation) & (rule.form is Form.TALLY)
            _own(self.guards, operation)[...] = (added | squared | skips) & ~barred & ~straight
        if rule.reduces and rule.partials[0] and added.any():
            self.items.append(_sources(operation, operation.arguments[0], added))
        through = np.broadcast_to(rule.passes_on | straight, added.shape)
        scaled = squared & through & rule.scales
        _own(self.misses, operation)[...] = misses = squared & ~scaled
        bent = added & ~through & (added.size > 1) & (not rule.reduces)
        inner, added = inner | misses | bent, added & ~bent
        self.failed += int((bent & (operation.result.kinds >= FIRST_ERROR)).sum())
        if rule.logarithm:
            _own(self.logarithms, operation)[...] = bent
        elif drops_sign(operation):
            scaled, inner = scaled | bent, inner & ~bent
        elif rule.form in (Form.PRODUCT, Form.QUOTIENT):
            # A likelihood may divide a squared miss by its variance.
            added, barred, inner = added | bent, barred | bent, inner & ~bent
        for argument in _sloped(operation):
            reached = (self.added, added), (self.squared, scaled), (self.barred, barred)
            for mask, elements in (*reached, (self.inner, inner), (self.sides, misses)):
                mask[_sources(operation, argument, elements)] = True


def _reading(graph: Graph, observed: Floats) -> Bools:
    """The nodes whose value, rather than type, follows from an observation."""
    found = np.zeros(graph.size, bool)
    for operation in graph.operations():
        rule, own = operation.rule, _own(found, operation)
        given = operation.arguments[:1] if rule.chooses else operation.arguments
        constants = [argument for argument in given if argument.nodes is None]
        constants = operation.call.constants if operation.call else constants
        if rule.reduces or any((constant.kinds == TEXT).all() for constant in constants):
            continue
        for argument in operation.arguments if rule.form is Form.SWITCH else given:
            own |= found[nodes_of(argument)]
        for numbers in (constant.numbers for constant in constants):
            own |= np.ptp(numbers) > 0 and np.isin(numbers, observed).mean() > 0.5
    return found


@dataclass(frozen=True)
class Rows:
    misses: Ints  # the nodes that are squared, or lose their sign in some other way
    logarithms: Ints  # the nodes of a likelihood's
    guards: Bools  # for every node
    structure: Structure  # in which the guards are no steps
    items: int  # that are added up, whether or not they vary
    counted: int  # it is lower at a point where a guard leaves out one more row
    left_out: int  # how many rows the guards leave out at this point
    observed: Floats | None  # where it takes them to tell a guard from a robust loss

    @classmethod
    def of(cls, strict: Structure, total: int, observed: Floats | None = None) -> "Rows":
        """`observed` are the observations, if they were found at another point."""
        graph, found = strict.graph, _Descent(strict, total)
        misses, guards = np.flatnonzero(found.misses), found.guards
        choices = [o for o in graph.operations() if _own(guards, o).any()]
        if observed is None and strict.forms[total] >= Form.STEPPED:
            observed = observations(strict)[0][misses]
        if (tests := [o for o in choices if o.rule.form is Form.SWITCH]) and observed is not None:
            # A test of the miss itself is part of the loss, as in a robust fit.
            reading = _reading(graph, observed)
            for test in tests:
                _own(guards, test)[...] &= ~reading[nodes_of(test.arguments[1])]
        structure = Structure(graph, steady=guards) if guards.any() else strict
        passing = structure.forms > Form.CONSTANT
        # A running total has no items, so its guards stand for its rows.
        items = np.concatenate(found.items or [np.flatnonzero(guards)])
        counted = int(passing[items].sum()) - found.failed
        return cls(
            misses[passing[misses]],
            np.flatnonzero(found.logarithms & passing),
            guards,
            structure,
            len(items),
            counted,
            int((strict.forms[items] > Form.CONSTANT).sum()) - counted,
            observed,
        )

    @property
    def is_fit(self) -> bool:
        """Whether there are more rows than coefficients."""
        rows = max(len(self.misses), len(self.logarithms))
        return rows >= FEWEST_ROWS and rows > self.structure.graph.variables
