"""Recognising a sum of squares, however the sheet spells it.

In the graph, SUMSQ, SUMXMY2, SUMPRODUCT and a column of ^2 are all the same: squares, joined by
linear operations. So the objective is followed back through those, and through any rising function
around the whole, to see whether only squares with positive weights remain.
"""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.graph.nodes import Form, Operation, nodes_of
from sheetsolve.graph.slopes import Edges, Slopes, edges
from sheetsolve.graph.structure import Structure


@dataclass(frozen=True)
class Bend:
    """Some elements of an operation that is not linear there, with their weights in a sum."""

    operation: Operation
    elements: Ints
    weights: Floats

    def argument(self, position: int) -> Values:
        shape = self.operation.result.shape
        return self.operation.arguments[position].broadcast(*shape).reshape(-1)[self.elements]


@dataclass(frozen=True)
class Squares:
    """The objective rises with the sum of weights x residuals², and with nothing else."""

    residuals: Ints  # nodes
    weights: Floats  # with their common factor, as of an average, taken out
    factor: float


class LinearParts:
    """A node as a weighted sum of variables and of the nearest operations that are not linear."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.graph = structure.graph
        self.slopes = Slopes(self.graph, self._straight_edges)

    def _straight_edges(self, operation: Operation) -> Edges:
        straight = self.structure.straight[operation]
        if not straight.any():
            return []
        if straight.all():
            return edges(operation)
        mask = straight[..., None] if operation.rule.reduces else straight
        return [(nodes, np.where(mask, weights, 0.0)) for nodes, weights in edges(operation)]

    def of(self, nodes: Ints | int, signs: Floats | float) -> tuple[Floats, list[Bend]]:
        """For one node or a weighted sum of several: the weight of every node, and the bends."""
        weights = self.slopes.backward(nodes, signs)
        bends = []
        for operation in self.graph.operations():
            if not (straight := self.structure.straight[operation]).all():
                own = weights[operation.first : operation.stop]
                bent = ~np.broadcast_to(straight, operation.result.shape).ravel()
                if (elements := np.flatnonzero(bent & (own != 0))).size:
                    bends.append(Bend(operation, elements, own[elements]))
        return weights, bends

    def unscaled(self) -> tuple[Ints, Floats]:
        """For each node, the earliest node of which it is a constant multiple, and the multiple."""
        bases, factors = np.arange(self.graph.size), np.ones(self.graph.size)
        for operation in self.graph.operations():
            if operation.rule.scales:
                own = slice(operation.first, operation.stop)
                shape = operation.result.shape
                for nodes, weights in self.slopes.edges(operation):
                    live = self.structure.straight[operation] & (self.structure.forms[nodes] > 0)
                    np.copyto(bases[own].reshape(shape), bases[nodes], where=live)
                    np.copyto(factors[own].reshape(shape), factors[nodes] * weights, where=live)
        return bases, factors


def _is_rising(bend: Bend, forms: Ints) -> bool:
    rises, count = bend.operation.rule.rises, len(bend.operation.arguments)
    others = [bend.argument(position) for position in range(1, count)]
    if rises is None or any(forms[nodes_of(other)].any() for other in others):
        return False
    return rises(*(other.numbers.item() for other in others))


@dataclass(frozen=True)
class Core:
    """The objective without any root or logarithm around the whole, which rises with it."""

    parts: LinearParts
    node: int
    sign: float  # 1 if the node is to be minimised, -1 if maximised
    weights: Floats
    bends: list[Bend]

    @classmethod
    def of(cls, structure: Structure, node: int, sign: float) -> "Core":
        parts = LinearParts(structure)
        while True:
            core = cls(parts, node, sign, *parts.of(node, sign))
            if len(core.bends) != 1 or core.bends[0].elements.size > 1 or core.has_linear_terms:
                return core
            if not _is_rising(bend := core.bends[0], structure.forms):
                return core
            node, sign = nodes_of(bend.argument(0)).item(), float(np.sign(bend.weights[0]))

    @property
    def has_linear_terms(self) -> bool:
        return bool(self.weights[1 : self.parts.graph.variables + 1].any())


def sum_of_squares(core: Core) -> Squares | None:
    parts, weights, bends = core.parts, core.weights, core.bends
    graph, forms = parts.graph, parts.structure.forms
    products = all(bend.operation.rule.form in (Form.PRODUCT, Form.POWER) for bend in bends)
    if not bends or core.has_linear_terms or not products:
        return None
    bases, factors = parts.unscaled()
    found = []
    for bend in bends:
        left, right = nodes_of(bend.argument(0)), nodes_of(second := bend.argument(1))
        if bend.operation.rule.form is Form.POWER:
            if forms[right].any() or (second.numbers != 2).any():
                return None
            right = left
        if (bases[left] != bases[right]).any():
            return None
        found.append((bases[left], bend.weights * factors[left] * factors[right]))
    residuals, each = map(np.concatenate, zip(*found))
    # ABS(e)^2 is e^2.
    for operation in (o for o in graph.operations() if o.rule.drops_sign):
        if (inside := (residuals >= operation.first) & (residuals < operation.stop)).any():
            signed = nodes_of(operation.arguments[0]).ravel()[residuals[inside] - operation.first]
            residuals[inside], each[inside] = bases[signed], each[inside] * factors[signed] ** 2
    if (each < 0).any() or not each.any():
        return None
    residuals, each = residuals[each > 0], each[each > 0]
    totals = (o for o in graph.operations() if o.rule.reduces and o.stop == o.first + 1)
    outer = [abs(weights[o.first]) for o in totals if weights[o.first]]
    factor = float(each[0] if (each == each[0]).all() else outer[-1] if outer else 1.0)
    return Squares(residuals, each / factor, factor)


def observations(structure: Structure) -> tuple[Floats, Floats]:
    """For each node that is a constant less an estimate, or the reverse: the constant, and the
    sign with which it enters. The sign is 0 for any other node.
    """
    size, forms = structure.graph.size, structure.forms
    observed, signs = np.zeros((2, size))
    for operation in structure.graph.operations():
        rule = operation.rule
        if not (rule.adds or rule.passes_on):
            continue
        shape, own = operation.result.shape, slice(operation.first, operation.stop)
        lanes = [lane[own].reshape(shape) for lane in (observed, signs)]
        sides = [(a, slope()) for a, slope in zip(operation.arguments, rule.partials) if slope]
        # A constant in this very operation outranks one further in, and the left side the right.
        for argument, slope in reversed(sides):
            nodes = nodes_of(argument)
            _assign(lanes, (observed[nodes], signs[nodes] * slope), signs[nodes] != 0)
        for argument, slope in reversed(sides if len(sides) == 2 else []):
            constant = forms[nodes_of(argument)] == Form.CONSTANT
            _assign(lanes, (argument.numbers, slope), constant)
    return observed, signs


def _assign(
    lanes: list[Floats], contents: tuple[Floats | Bools | float, ...], where: Bools
) -> None:
    for lane, content in zip(lanes, contents):
        np.copyto(lane, content, where=where)
