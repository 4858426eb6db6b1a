"""Each node as a constant plus what the variables add, with neither found by subtraction.

In 5.3+1E+15*(1-y) the value at y = 0 has already lost the 5.3. Adding up the two parts separately
keeps it.
"""

from collections.abc import Iterable

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.graph.nodes import Form, Loop, Operation, nodes_of
from sheetsolve.graph.squares import LinearParts
from sheetsolve.graph.structure import Structure

_LEFT_BY_ROUNDING = 1e-12
# Under a larger multiplier within a sum, a constant is half of a penalty, as in 1E+9*(need-made).
_PENALTY = 1e3


def split(structure: Structure, ends: Bools, operations: Iterable[Operation]) -> Floats:
    """For each node, its constant and the rest, through linear operations as far as the `ends`.

    To the nodes that use it, an end has no constant. Its own parts are those of its formula.
    """
    numbers, varies = structure.graph.numbers(), structure.forms > Form.CONSTANT
    parts = np.array([np.where(varies, 0.0, numbers), np.where(varies, numbers, 0.0)])
    for operation in operations:
        constant = rest = size = np.zeros(1)
        given = [argument.numbers for argument in operation.arguments]
        with np.errstate(all="ignore"):
            for argument, partial in zip(operation.arguments, operation.rule.partials):
                if partial is None:
                    continue
                nodes, weights = nodes_of(argument), partial(operation.result.numbers, *given)
                live, end = varies[nodes], ends[nodes]
                # A constant argument is a term of a sum, but only a factor of a product.
                term = weights * argument.numbers if operation.rule.form is Form.LINEAR else 0.0
                moved = np.where(end, numbers[nodes], parts[1, nodes])
                lanes = [
                    np.where(live, weights * parts[0, nodes] * ~end, term),
                    np.where(live, weights * moved, 0.0),
                ]
                lanes.append(np.abs(lanes[0]) + np.abs(lanes[1]))
                if operation.rule.reduces:
                    lanes = [lane.sum(axis=-1) for lane in lanes]
                constant, rest, size = constant + lanes[0], rest + lanes[1], size + lanes[2]
            # An operation may also add a constant of its own.
            left_over = operation.result.numbers - constant - rest
            constant = constant + np.where(
                np.abs(left_over) > _LEFT_BY_ROUNDING * size, left_over, 0.0
            )
        own = slice(operation.first, operation.stop)
        linear = varies[own].reshape(operation.result.shape) & structure.straight[operation]
        for lane, found in zip(parts, (constant, rest)):
            np.copyto(lane[own].reshape(linear.shape), found, where=linear)
    return parts


def added_constant(structure: Structure, node: int) -> tuple[float, float]:
    """The constant that a node adds to all that the variables move, and its value without it."""
    graph = structure.graph
    weights = LinearParts(structure).slopes.backward(node)
    ends, straight, outermost = np.zeros(graph.size, bool), [], 1.0
    for entry in graph.entries:
        own = slice(entry.first, entry.stop)
        if isinstance(entry, Loop):
            ends[own] = True
        elif weights[own].any() and structure.straight[entry].any():
            straight.append(entry)
            if entry.rule.form is Form.LINEAR and (entry.rule.reduces or len(entry.arguments) > 1):
                outermost = np.abs(weights[own]).max()
    ends |= np.abs(weights) > _PENALTY * outermost
    constant, rest = split(structure, ends, straight)[:, node]
    return float(constant), float(rest)
