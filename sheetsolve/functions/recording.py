"""Calling a function while the graph is being built, so that the graph holds at every point."""

from collections.abc import Sequence
from dataclasses import dataclass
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
from sheetsolve.functions.site import PASSED_ON, Areas, Operand, here, influence, read, switched
from sheetsolve.graph.nodes import Graph, Operation, Rule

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
    return isinstance(operand, Values) and operand.nodes is not None


def _is_plain(graph: Graph, operand: Given) -> bool:
    if not isinstance(operand, Reference):
        return operand is None or graph.is_plain(operand)
    store, slots = operand.store, operand.covered()
    full = len(slots) >= np.max(operand.height * operand.width) and operand.count == 1
    if operand.is_cell:
        slots, full = operand.slots, True
    return bool(full) and graph.is_plain(
        Values(store.numbers[slots], store.tags[slots], graph.cells[slots])
    )


@dataclass
class _Recording:
    """One call, whose kernel's own operations may not hold at other points."""

    graph: Graph
    function: Function
    kinds: Sequence[Kind]
    given: Sequence[Any]
    want: Want
    arrays: bool

    @property
    def sizes(self) -> set[tuple[int, ...]]:
        """Of the arguments that are meant to be one value."""
        return {a.shape[1:] for kind, a in zip(self.kinds, self.given) if a and kind in SCALARS}

    @property
    def single(self) -> bool:
        return self.sizes <= {(1, 1)}

    def can_be_repeated(self) -> bool:
        function = self.function
        addresses = [a if isinstance(a, Reference) else None for a in self.given if a is not None]
        strays = function.strays(addresses) if callable(function.strays) else function.strays
        moving = any(a and (a.steering or a.faults is not None) for a in addresses)
        if strays or moving or function.needs_cells or not _EVALUATED.isdisjoint(self.kinds):
            return False
        return not any(isinstance(a, Areas) for a in self.given)

    def operands(self) -> list[Given] | None:
        """With every branch evaluated. None if one cannot be."""
        operands, intersects = [], self.want is Want.VALUE and self.single
        for kind, argument in zip(self.kinds, self.given):
            if _is_lazy(kind, argument):
                if (branch := argument.untaken(intersects or self.arrays)) is None:
                    return None
                if isinstance(branch, Reference):
                    branch = argument.values()
                    if not self.may_give(branch):
                        return None
                argument = branch
            operands.append(argument)
        return operands

    def may_give(self, cells: Given) -> bool:
        """Whether their values will do in place of a reference to one of them."""
        return self.want is Want.VALUE or not self.single or _is_plain(self.graph, cells)

    def has_one_size(self, operands: Sequence[Given], size: tuple[int, ...]) -> bool:
        """Whether every branch would give a result of this size."""
        spread = size in self.sizes
        return all(
            branch.shape[1:] == size or (spread and branch.shape[1:] == (1, 1))
            for kind, branch in zip(self.kinds, operands)
            if kind is Kind.LAZY and isinstance(branch, Values)
        )

    def node(self, result: Operand, first: int, has_rules: bool) -> Values | None:
        """The result as a call's, if it can be. The kernel's own nodes start at `first`."""
        graph, function, want = self.graph, self.function, self.want
        gives_cells = isinstance(result, Reference) and function.picks and want
        if not (isinstance(result, Values) or gives_cells) or not self.can_be_repeated():
            return None
        if (operands := self.operands()) is None:
            return None
        options = function.picks(*operands) if function.picks else ()
        plain = has_rules and isinstance(result, Values) and graph.is_plain(result)
        if options:
            plain = all(_is_plain(graph, option) for option in options)
        intersects = want is Want.VALUE and not self.arrays
        if isinstance(result, Reference):
            result = intersected(result) if intersects else result
            tables = (option for option in options if isinstance(option, Reference))
            if not (result.is_cell and all(map(self.may_give, tables))):
                return None
            result = read(result)
        assert isinstance(result, Values)
        if not self.has_one_size(operands, result.shape[1:]):
            return None
        count = max(runner.count_of(a) for a in (result, *operands) if a)
        result = self._own_operation(result.broadcast(count, *result.shape[1:]), first)
        operation, site = graph.entries[-1], here()
        assert isinstance(operation, Operation)
        operation.call = Called(
            function,
            self.kinds,
            operands,
            [i for i, operand in enumerate(operands) if _varies(graph, operand)],
            graph.cells,
            Elsewhere(site.store, site.sheet, site.rows, site.columns, self.arrays),
            intersects,
            has_rules and function.expands and not function.picks,
        )
        if not plain:
            graph.mix(operation.first)
        return result

    def _own_operation(self, result: Values, first: int) -> Values:
        """The result, as the whole of the graph's last operation."""
        last, nodes = self.graph.entries[-1] if self.graph.entries else None, result.nodes
        if (
            Kind.LAZY not in self.kinds
            and isinstance(last, Operation)
            and nodes is not None
            and last.first >= first
            and last.result.shape == nodes.shape
            and np.array_equal(nodes, last.nodes)
        ):
            return result
        return self.graph.record(PASSED_ON, Values(result.numbers, result.tags), (result,))


def _holds(
    graph: Graph, function: Function, kinds: Sequence[Kind], given: Sequence[Any], result: Operand
) -> bool:
    """Whether a result is right at every point, given that each operation behind it is."""
    if isinstance(result, Reference) and result.steering:
        return False
    expands = function.expands or not _EVALUATED.isdisjoint(kinds)
    if isinstance(result, Values) and not isinstance(function.kernel, Rule):
        # A kernel may put an error in place of a value by hand, which no operation then shows.
        expands = expands and result.errors is None
        if result.nodes is not None:
            return expands
    return expands or not any(_varies(graph, operand) for operand in given)


def call(
    graph: Graph, function: Function, kinds: Sequence[Kind], given: Sequence[Any], want: Want
) -> Operand:
    """As `runner.call`. Unless the kernel's operations hold everywhere, the call becomes a node."""
    recording = _Recording(graph, function, kinds, given, want, here().arrays)
    if want and Kind.LAZY in kinds and recording.single:
        given = recording.given = [
            argument.wanted_as(want) if _is_lazy(kind, argument) else argument
            for kind, argument in zip(kinds, given)
        ]
    first, loose, ruleless = graph.size, graph.loose, graph.ruleless
    result = runner.call(function, kinds, given)
    if graph.loose == loose and _holds(graph, function, kinds, given, result):
        return result
    if isinstance(result, Values) and result.errors is not None and result.nodes is None:
        result = switched(result, influence(*(a for a in given if _varies(graph, a))))
    if node := recording.node(result, first, graph.ruleless == ruleless):
        graph.loose, graph.ruleless = loose, ruleless
        return node
    if isinstance(result, Values) and result.nodes is not None:
        opaque = graph.record(PASSED_ON, Values(result.numbers, result.tags), (result,))
        graph.mix(graph.size - opaque.numbers.size)
        return opaque
    return result
