"""Calling a function while the graph is being built, so that the graph holds at every point.

The kernel runs as usual, and records the operations that it goes through. Then:
- If those hold at every point, as for SUM, they are all that the graph needs.
- If not, the call itself is recorded, with all its operands, to be made again at other points.
- If that would not give the same either, as when an address varies, the result is opaque.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from sheetsolve.cells.reference import Reference
from sheetsolve.cells.values import Values
from sheetsolve.functions import runner
from sheetsolve.functions.calls import Called, Elsewhere, Given
from sheetsolve.functions.declare import Function
from sheetsolve.functions.library.references import intersected
from sheetsolve.functions.signature import SCALARS, Kind
from sheetsolve.functions.site import (
    PASSED_ON,
    Areas,
    Lambda,
    Operand,
    here,
    influence,
    read,
    steering_of,
    switched,
)
from sheetsolve.graph.nodes import Form, Graph, Operation, Rule

# A function with such a parameter reads addresses or calls formulas, as only the evaluator can.
_EVALUATED = frozenset({Kind.PLACE, Kind.ANY, Kind.LAMBDA})


class Want(IntEnum):
    """What is wanted of a result. The graph has no node for a reference that varies."""

    ANYTHING = 0
    NUMBERS = 1  # to be totalled, where a number is the same in a cell or out of one
    VALUE = 2


def _is_lazy(kind: Kind, argument: object) -> bool:
    """One that was left out is None or its default."""
    return kind is Kind.LAZY and not (argument is None or isinstance(argument, Values))


def _varies(graph: Graph, operand: object) -> bool:
    if isinstance(operand, Areas):
        return any(_varies(graph, part) for part in operand.parts)
    if isinstance(operand, Reference):
        return bool(operand.steering or graph.cells[operand.covered()].any())
    if isinstance(operand, Lambda):
        return bool(operand.steering)
    return isinstance(operand, Values) and operand.nodes is not None


def _is_plain(graph: Graph, operand: Given) -> bool:
    """Whether it holds only numbers and errors, at every point."""
    if not isinstance(operand, Reference):
        return operand is None or graph.is_plain(operand)
    store, slots = operand.store, operand.slots if operand.is_cell else operand.covered()
    if not operand.is_cell and (operand.count > 1 or len(slots) < operand.height * operand.width):
        return False  # it may have an empty cell
    return graph.is_plain(Values(store.numbers[slots], store.tags[slots], graph.cells[slots]))


@dataclass(frozen=True)
class _Recording:
    graph: Graph
    function: Function
    kinds: Sequence[Kind]
    given: Sequence[Any]
    want: Want
    arrays: bool  # it is in an array formula
    first: int  # the first node that its kernel records

    @property
    def sizes(self) -> set[tuple[int, ...]]:
        """Of the arguments that are meant to be one value."""
        return {a.shape[1:] for kind, a in zip(self.kinds, self.given) if a and kind in SCALARS}

    @property
    def single(self) -> bool:
        return self.sizes <= {(1, 1)}

    @property
    def varying(self) -> list[Operand]:
        return [operand for operand in self.given if _varies(self.graph, operand)]

    def holds(self, result: Operand) -> bool:
        """Whether a result is right at every point, given that each operation behind it is."""
        if not isinstance(result, Values):
            return not steering_of(result)
        if isinstance(self.function.kernel, Rule):
            return True
        # A kernel may put an error in place of a value by hand, which no operation then shows.
        by_hand, evaluated = result.errors is not None, not _EVALUATED.isdisjoint(self.kinds)
        if result.nodes is not None:
            return (self.function.expands or evaluated) and not by_hand
        if evaluated and not by_hand:
            # Cells' contents do not change their address, but a value may become a reference.
            return all(isinstance(operand, Reference) for operand in self.varying)
        return (self.function.expands and not by_hand) or not self.varying

    def as_call(self, result: Operand, has_rules: bool) -> Values | None:
        """The result of a recorded call. None if it cannot be made again with the same effect."""
        function, graph, site = self.function, self.graph, here()
        if not self._can_be_repeated() or (operands := self._operands()) is None:
            return None
        options = function.picks(*operands) if function.picks else ()
        tables = (option for option in options if isinstance(option, Reference))
        if not all(map(self._may_stand_for, tables)):
            return None
        intersects = self.want is Want.VALUE and not self.arrays
        if isinstance(result, Reference) and function.refers and self.want:
            result = intersected(result) if intersects else result
            result = read(result) if result.is_cell else result
        if not isinstance(result, Values) or not self._has_one_size(operands, result.shape[1:]):
            return None
        plain = has_rules and graph.is_plain(result)
        if options:
            plain = all(_is_plain(graph, option) for option in options)
        count = max(runner.count_of(operand) for operand in (result, *operands) if operand)
        operation = self._operation_for(result.broadcast(count, *result.shape[1:]))
        operation.call = Called(
            function,
            self.kinds,
            operands,
            [i for i, operand in enumerate(operands) if _varies(graph, operand)],
            graph.cells,
            Elsewhere(site.store, site.sheet, site.rows, site.columns, self.arrays),
            # One result that all the cells share cannot be in line with each of them.
            intersects and count == len(site.rows),
        )
        if not plain:
            graph.mix(operation.first)
        result = result.broadcast(*operation.result.shape)
        return Values(result.numbers, result.tags, operation.nodes)

    def _can_be_repeated(self) -> bool:
        function = self.function
        addresses = [a if isinstance(a, Reference) else None for a in self.given if a is not None]
        strays = function.strays(addresses) if callable(function.strays) else function.strays
        moving = any(a and (a.steering or a.faults is not None) for a in addresses)
        if strays or moving or function.needs_cells or not _EVALUATED.isdisjoint(self.kinds):
            return False
        return not any(isinstance(a, Areas | Lambda) for a in self.given)

    def _operands(self) -> list[Given] | None:
        """With every branch evaluated. None if one cannot be."""
        operands, intersects = [], self.want is Want.VALUE and self.single
        for kind, argument in zip(self.kinds, self.given):
            if _is_lazy(kind, argument):
                if (branch := argument.untaken(intersects or self.arrays)) is None:
                    return None
                if isinstance(branch, Reference):
                    branch = argument.values()
                    if not self._may_stand_for(branch):
                        return None
                argument = branch
            operands.append(argument)
        return operands

    def _may_stand_for(self, cells: Given) -> bool:
        """Whether values will do, though the function may give a reference to these cells."""
        if self.want is Want.VALUE or not (self.function.refers and self.single):
            return True
        return self.want is Want.NUMBERS and _is_plain(self.graph, cells)

    def _has_one_size(self, operands: Sequence[Given], size: tuple[int, ...]) -> bool:
        """Whether every branch would give a result of this size."""
        return all(
            branch.shape[1:] == size or (size in self.sizes and branch.shape[1:] == (1, 1))
            for kind, branch in zip(self.kinds, operands)
            if kind is Kind.LAZY and isinstance(branch, Values)
        )

    def _operation_for(self, result: Values) -> Operation:
        """The kernel's last operation if that is the whole result. Else a new one."""
        graph, nodes = self.graph, result.nodes
        own = graph.size > self.first and Kind.LAZY not in self.kinds  # and not a branch's
        last = graph.entries[-1] if own else None
        if isinstance(last, Operation) and nodes is not None and np.array_equal(nodes, last.nodes):
            return last
        graph.record(PASSED_ON, result.bare, (result,))
        last = graph.entries[-1]
        assert isinstance(last, Operation)
        return last


def call(
    graph: Graph, function: Function, kinds: Sequence[Kind], given: Sequence[Any], want: Want
) -> Operand:
    """As `runner.call`."""
    recording = _Recording(graph, function, kinds, given, want, here().arrays, graph.size)
    if want and Kind.LAZY in kinds and recording.single:
        given = [a.wanted_as(want) if _is_lazy(kind, a) else a for kind, a in zip(kinds, given)]
        recording = replace(recording, given=given)
    loose = graph.loose
    result = runner.call(function, kinds, given)
    has_rules = graph.loose == loose
    if has_rules and recording.holds(result):
        return result
    if isinstance(result, Values) and result.nodes is None:
        # An error may go away with any change. Another result may change if an operand's type does.
        form = Form.TALLY if result.errors is None else Form.SWITCH
        result = switched(result, influence(*recording.varying), form=form)
    if recorded := recording.as_call(result, has_rules):
        graph.loose = loose
        return recorded
    if isinstance(result, Values) and result.nodes is not None:
        first = graph.size
        result = graph.record(PASSED_ON, result.bare, (result,))
        graph.mix(first)
    return result
