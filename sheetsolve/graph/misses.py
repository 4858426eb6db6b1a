"""The rows behind a fit's total: their misses or logarithms, and the guards around them.

A guard, such as IFERROR(miss^2,""), leaves a row out of the total. A fit must never gain by that,
so the search takes every guard to pass its row on, and rejects a point at which one does not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.values import FIRST_ERROR, TEXT, Values
from sheetsolve.graph.nodes import Form, Graph, Loop, Operation, nodes_of
from sheetsolve.graph.squares import Core, observations
from sheetsolve.graph.structure import Structure

FEWEST_ROWS = 3
_NEARLY_ZERO = 1e-6
_MOST_CHANCES = 0.9  # of the rows. A density may pass 1.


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


def _constants(operation: Operation) -> list[Values]:
    if operation.call:
        return operation.call.constants
    return [] if operation.rule.passes_on else [a for a in operation.arguments if a.nodes is None]


def _columns(operation: Operation) -> set[bytes]:
    """Its constants that differ from row to row."""
    return {c.numbers.tobytes() for c in _constants(operation) if np.ptp(c.numbers) > 0}


class _Test:
    """What decides a choice, followed back as far as the estimates."""

    def __init__(self, descent: _Descent, choice: Operation, elements: Bools) -> None:
        graph = descent.structure.graph
        self.limits: list[float] = []
        asked, columns = np.zeros(graph.size, bool), set()
        asked[_sources(choice, choice.arguments[1], elements)] = True
        # SUMIF may test the very terms that it adds, only to skip the errors among them.
        misses = descent.misses | descent.squared | (descent.added & (elements.size > 1))
        known = misses | descent.inner | descent.added
        for operation in reversed(list(graph.operations())):
            own, constants = _own(asked, operation) & ~_own(known, operation), _constants(operation)
            if not own.any() or operation.rule.form is Form.GUARD:
                continue
            if not any((constant.kinds == TEXT).all() for constant in constants) or own.size == 1:
                columns |= _columns(operation)
                single = (c.numbers for c in constants if np.ptp(c.numbers) == 0)
                self.limits += [float(numbers.flat[0]) for numbers in single if operation.call]
                for argument in operation.arguments:
                    asked[_sources(operation, argument, own)] = True
        inner = (o for o in graph.operations() if _own(descent.inner, o).any())
        known[1 : graph.variables + 1] = True
        self.of_values = bool((asked & known).any())  # rather than of types alone, as ISERROR is
        # It reads a miss, or data that the estimates do not, such as the observations.
        self.of_misses = bool((asked & misses).any() or columns.difference(*map(_columns, inner)))

    @property
    def is_of_a_domain(self) -> bool:
        """Whether it only keeps a logarithm's argument above 0, and perhaps below 1."""
        near_zero = [0 <= limit <= _NEARLY_ZERO for limit in self.limits if limit != 1]
        return bool(near_zero) and all(near_zero)


def _passes_every_row(graph: Graph, choice: Operation, elements: Bools) -> bool:
    passed = np.broadcast_to(nodes_of(choice.arguments[0]), elements.shape)[elements]
    if elements.size == 1:  # as in SUMIF, whose sum has no node for a row that it skips
        sums = (o for o in graph.operations() if o.rule.reduces and o.first == passed[0])
        return bool(passed[0]) and all(nodes_of(o.arguments[0]).all() for o in sums)
    return bool(passed.all())


def _only_misses(structure: Structure, total: int, misses: Bools) -> bool:
    """Whether the total holds nothing but misses from observations, which differ by row."""
    observed, signs = observations(structure)
    for operation in structure.graph.operations():
        if (own := _own(misses, operation)).any():
            nodes = operation.nodes[own]
            if operation.rule.form is Form.QUOTIENT:  # a relative miss
                nodes = np.broadcast_to(nodes_of(operation.arguments[0]), own.shape)[own]
            if not signs[nodes].all() or (len(nodes) > 1 and np.ptp(observed[nodes]) == 0):
                return False
    core = Core.of(structure, total, 1.0)
    return not core.has_linear_terms and all(drops_sign(bend.operation) for bend in core.bends)


def explains_no_data(structure: Structure) -> bool:
    """Whether the graph takes estimates from some data, and none are better than the mean."""
    observed, signs = observations(structure)
    verdicts = []
    for operation in (o for o in structure.graph.operations() if o.rule.adds):
        own, result = slice(operation.first, operation.stop), operation.result
        if signs[own].all() and np.ptp(observed[own]) > 0:
            failed = (result.kinds >= FIRST_ERROR).any()
            verdicts.append(failed or np.mean(result.numbers**2) >= np.var(observed[own]))
    return bool(verdicts) and all(verdicts)


@dataclass(frozen=True)
class Rows:
    """A choice by type, as IFERROR makes, is always a guard. A comparison is often part of a
    model, as in a penalty above some limit. It is a guard only in a plain fit, where it reads no
    miss, and if all its rows can pass at once.
    """

    misses: Ints  # the nodes that are squared, or lose their sign in some other way
    logarithms: Ints  # the nodes of a likelihood's
    guards: Bools  # for every node
    structure: Structure  # in which the guards are no steps
    counted: int  # it is lower at a point where a guard leaves out one more row
    left_out: int  # how many rows the guards leave out at this point
    compares: bool = False  # its comparisons are guards
    may_compare: bool = False  # they might be, at a point where more rows pass

    @classmethod
    def _with(cls, found: _Descent, guards: Bools) -> "Rows":
        strict = found.structure
        structure = Structure(strict.graph, steady=guards) if guards.any() else strict
        passing = structure.forms > Form.CONSTANT
        # A running total has no items, so its guards stand for its rows.
        items = np.concatenate(found.items or [np.flatnonzero(guards)])
        counted = int(passing[items].sum()) - found.failed
        misses, logarithms = (np.flatnonzero(m & passing) for m in (found.misses, found.logarithms))
        left_out = int((strict.forms[items] > Form.CONSTANT).sum()) - counted
        return cls(misses, logarithms, guards, structure, counted, left_out)

    @classmethod
    def of(
        cls, strict: Structure, total: int, like: "Rows | None" = None, known: bool = False
    ) -> "Rows":
        """They are `like` those of the same total at the point where a search began.

        Unless it is `known` to be a fit, a comparison with a limit other than 0 is no guard.
        """
        found = _Descent(strict, total)
        if like and like.compares:
            return cls._with(found, found.guards)
        by_type, tests, all_pass = found.guards.copy(), [], True
        for choice in strict.graph.operations():
            own = _own(by_type, choice)
            switches = choice.rule.form is Form.SWITCH and own.any()
            if switches and (test := _Test(found, choice, own)).of_values:
                all_pass &= _passes_every_row(strict.graph, choice, own)
                tests.append(test)
                own[...] = False
        rows = cls._with(found, by_type)
        if like or not tests:
            return rows
        guarded = cls._with(found, found.guards)
        if guarded.logarithms.size:
            sound = all(test.is_of_a_domain for test in tests)
        elif guarded.misses.size:
            sound = not any(test.of_misses or (any(test.limits) and not known) for test in tests)
            sound = sound and _only_misses(guarded.structure, total, found.misses)
        else:
            return replace(rows, may_compare=True)
        if sound and all_pass:
            return replace(guarded, compares=True)
        return replace(rows, may_compare=sound)

    @property
    def is_fit(self) -> bool:
        """Whether there are more rows than coefficients."""
        rows = max(len(self.misses), len(self.logarithms))
        return rows >= FEWEST_ROWS and rows > self.structure.graph.variables

    def may_have_guards(self, known: bool) -> bool:
        """A sum of logarithms may be a utility or a demand, whose rows are meant to drop out.

        Unless it is `known` to be a fit, they must look like chances: at most 1, and made through
        EXP or a distribution.
        """
        graph = self.structure.graph
        if known or not self.is_fit or len(self.misses) > graph.variables:
            return self.is_fit
        behind = self.structure.upstream(self.logarithms, choices=False)
        rules = (o.rule for o in graph.operations() if _own(behind, o).any())
        curved = any(
            rule.form is Form.SMOOTH and not (rule.logarithm or rule.rises) for rule in rules
        )
        return curved and bool(np.mean(graph.numbers()[self.logarithms] <= 0) > _MOST_CHANCES)
