"""Recognising a sum of squares, however the sheet spells it.

On the tape, SUMSQ, SUMXMY2, SUMPRODUCT and a column of ^2 are all the same: squares, joined by
linear operations. So the objective is followed back through those, and through any rising function
around the whole, to see whether only squares with positive weights remain.
"""

from dataclasses import dataclass

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import Values
from sheetsolve.graph.nodes import Form, Operation
from sheetsolve.graph.slopes import Edges, Slopes, edges
from sheetsolve.graph.structure import Structure

_SCALINGS = ("*", "/", "negate", "%", "choice")
_DIFFERENCES = ("+", "-", "last+", "last-")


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


def nodes_of(values: Values) -> Ints:
    return np.zeros(values.shape, np.int64) if values.nodes is None else values.nodes


class LinearParts:
    """A node as a weighted sum of variables and of the nearest operations that are not linear."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.tape = structure.tape
        self.slopes = Slopes(self.tape, self._straight_edges)

    def _straight_edges(self, operation: Operation) -> Edges:
        straight = self.structure.straight[operation]
        if not straight.any():
            return []
        if straight.all():
            return edges(operation)
        mask = straight[..., None] if operation.reduces else straight
        return [(nodes, weights * mask) for nodes, weights in edges(operation)]

    def of(self, nodes: Ints, signs: Floats) -> tuple[Floats, list[Bend]]:
        """For one node or a weighted sum of several: the weight of every node, and the bends."""
        weights = self.slopes.backward(nodes, signs)
        bends = []
        for operation in self.tape.operations():
            if not (straight := self.structure.straight[operation]).all():
                own = weights[operation.first : operation.stop]
                bent = ~np.broadcast_to(straight, operation.result.shape).ravel()
                if (elements := np.flatnonzero(bent & (own != 0))).size:
                    bends.append(Bend(operation, elements, own[elements]))
        return weights, bends

    def unscaled(self) -> tuple[Ints, Floats]:
        """For each node, the earliest node of which it is a constant multiple, and the multiple."""
        bases, factors = np.arange(self.tape.size), np.ones(self.tape.size)
        for operation in self.tape.operations():
            if operation.name in _SCALINGS:
                own = slice(operation.first, operation.stop)
                shape = operation.result.shape
                for nodes, weights in self.slopes.edges(operation):
                    live = self.structure.straight[operation] & (self.structure.forms[nodes] > 0)
                    np.copyto(bases[own].reshape(shape), bases[nodes], where=live)
                    np.copyto(factors[own].reshape(shape), factors[nodes] * weights, where=live)
        return bases, factors


def _is_rising(bend: Bend, forms: Ints) -> bool:
    name = bend.operation.name
    if name not in ("^", "LOG"):
        return name in ("SQRT", "LN", "LOG10")
    second = bend.argument(1)
    fixed, number = not forms[nodes_of(second)].any(), second.numbers.item()
    return bool(fixed and (0 < number < 1 if name == "^" else number > 1))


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
        return bool(self.weights[1 : self.parts.tape.variables + 1].any())


def sum_of_squares(core: Core) -> Squares | None:
    parts, weights, bends = core.parts, core.weights, core.bends
    tape, forms = parts.tape, parts.structure.forms
    if not bends or core.has_linear_terms or any(b.operation.name not in "*^" for b in bends):
        return None
    bases, factors = parts.unscaled()
    found = []
    for bend in bends:
        left, right = nodes_of(bend.argument(0)), nodes_of(second := bend.argument(1))
        if bend.operation.name == "^":
            if forms[right].any() or (second.numbers != 2).any():
                return None
            right = left
        if (bases[left] != bases[right]).any():
            return None
        found.append((bases[left], bend.weights * factors[left] * factors[right]))
    residuals, each = map(np.concatenate, zip(*found))
    # ABS(e)^2 is e^2.
    for operation in (o for o in tape.operations() if o.name == "ABS"):
        if (inside := (residuals >= operation.first) & (residuals < operation.stop)).any():
            signed = nodes_of(operation.arguments[0]).ravel()[residuals[inside] - operation.first]
            residuals[inside], each[inside] = bases[signed], each[inside] * factors[signed] ** 2
    if (each < 0).any() or not each.any():
        return None
    residuals, each = residuals[each > 0], each[each > 0]
    totals = (o for o in tape.operations() if o.reduces and o.stop == o.first + 1)
    outer = [abs(weights[o.first]) for o in totals if weights[o.first]]
    factor = float(each[0] if (each == each[0]).all() else outer[-1] if outer else 1.0)
    return Squares(residuals, each / factor, factor)


def observations(structure: Structure) -> tuple[Floats, Floats]:
    """For each node that is a constant less an estimate, or the reverse: the constant, and the
    sign with which it enters. The sign is 0 for any other node.
    """
    size, forms = structure.tape.size, structure.forms
    observed, signs = np.zeros((2, size))
    for operation in structure.tape.operations():
        if operation.name not in (*_DIFFERENCES, "choice"):
            continue
        shape, own = operation.result.shape, slice(operation.first, operation.stop)
        lanes = [lane[own].reshape(shape) for lane in (observed, signs)]
        sides = list(zip(operation.arguments, (1.0, -1.0 if operation.name[-1] == "-" else 1.0)))
        sides = sides[: 1 if operation.name == "choice" else 2]
        # A constant in this very operation outranks one further in, and the left side the right.
        for argument, slope in reversed(sides):
            nodes = nodes_of(argument)
            _assign(lanes, (observed[nodes], signs[nodes] * slope), signs[nodes] != 0)
        for argument, slope in reversed(sides if len(sides) == 2 else []):
            constant = forms[nodes_of(argument)] == Form.CONSTANT
            _assign(lanes, (argument.numbers, slope), constant)
    return observed, signs


def _assign(lanes: list[Floats], contents: tuple[Floats, ...], where: Bools) -> None:
    for lane, content in zip(lanes, contents):
        np.copyto(lane, content, where=where)
