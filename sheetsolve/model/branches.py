"""Which constants can reach a fit's estimates, through any branch or test.

A switch, a selector and a guard's threshold cannot. Once they are left out of the trace, the
branches that they leave idle are gone from the graph, and so are those branches' coefficients.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.values import FIRST_ERROR, TEXT, Values
from sheetsolve.functions.calls import Called
from sheetsolve.functions.signature import Kind
from sheetsolve.graph.nodes import Form, Loop, Operation, nodes_of
from sheetsolve.graph.squares import observations
from sheetsolve.graph.structure import Structure
from sheetsolve.model.precedents import LOOKUPS

_INEQUALITIES = {"<", "<=", ">", ">="}
_SELECTORS = LOOKUPS | {"=", "<>", "MATCH", "XMATCH", "SWITCH"}


class Part(IntEnum):
    """That a constant plays in the estimates."""

    NONE = 0
    LIMIT = 1  # it is only compared with something that other coefficients move
    BREAK = 2  # it is only compared with the data
    VALUE = 3


def _by_row(nodes: Ints) -> bool:
    return bool(nodes.size and np.ptp(nodes))


def _only_sorts_rows(branches: list[Values]) -> bool:
    """As a guard does, or a cut-off that gives each row the chance of its own class."""
    if any(
        b.nodes is None and ((b.kinds == TEXT) | (b.kinds >= FIRST_ERROR)).all() for b in branches
    ):
        return True
    chances = [b.numbers for b in branches if b.nodes is not None and b.numbers.all()]
    return len(chances) == 2 and bool(np.allclose(chances[0] + chances[1], 1))


def varying_nodes(call: Called) -> list[Ints]:
    """Of each operand that varies, whether or not it was used."""
    given = (call.operands[i] for i in call.varying)
    return [nodes_of(o) if isinstance(o, Values) else call.cells[o.covered()] for o in given if o]


def _operands(call: Called, observed: Floats) -> Iterator[tuple[Ints, Part]]:
    """The nodes that a call may pass on or decide by, with the most that their part can be."""
    function = call.function
    nodes = varying_nodes(call)
    if function.name in _INEQUALITIES:
        data = [c.numbers for c in call.constants if np.ptp(c.numbers) > 0]
        # A limit on the observations, such as one of detection, is no part of the curve.
        if data and not np.isin(data[0], observed).all():
            yield nodes[0], Part.BREAK
        elif not data and any(map(_by_row, nodes)):
            yield from ((some, Part.LIMIT) for some in nodes)
        return
    lazy = function.picks and Kind.LAZY in call.kinds
    options = function.picks(*call.operands) if function.picks and lazy else ()
    picked = [any(call.operands[i] is option for option in options) for i in call.varying]
    if not all(picked) or len(options) == len(call.operands):  # something can change the choice
        yield from ((some, Part.VALUE) for some, branch in zip(nodes, picked) if branch)
    branches = [option for option in options if isinstance(option, Values)]
    if function.name not in _SELECTORS and not _only_sorts_rows(branches):
        single = (
            not isinstance(o := call.operands[i], Reference) or o.is_cell for i in call.varying
        )
        tests = (some for some, branch, one in zip(nodes, picked, single) if one and not branch)
        yield from ((some, Part.BREAK) for some in tests if _by_row(some))


def _guarding(operation: Operation, observed: Floats, in_estimate: bool) -> list[Ints]:
    """The tests by which a call leaves rows out: with an error of 0, or a perfect estimate."""
    call = operation.call
    if not (isinstance(call, Called) and call.function.picks and Kind.LAZY in call.kinds):
        return []
    options = call.function.picks(*call.operands)
    for fixed in (o.numbers for o in options if isinstance(o, Values) and o.nodes is None):
        copied = np.ptp(fixed) > 0 and np.isin(fixed, observed).all()
        if copied if in_estimate else not fixed.any():
            return _of(Part.BREAK, list(_operands(call, observed)))
    return []


def _pass_back(operation: Operation, own: Ints, found: Ints, observed: Floats) -> None:
    rule = operation.rule
    for argument, partial in zip(operation.arguments, rule.partials):
        if argument.nodes is not None and (partial or rule.form is Form.UNKNOWN):
            sources = np.broadcast_arrays(argument.nodes, own[..., None] if rule.reduces else own)
            np.maximum.at(found, sources[0].ravel(), sources[1].ravel())
    if isinstance(operation.call, Called):
        for nodes, most in _operands(operation.call, observed):
            found[nodes] = np.maximum(found[nodes], min(most, own.max()))


def _followed(structure: Structure, errors: Ints, tests: Iterable[Ints] = ()) -> Ints:
    """The `Part` of every node in some errors, and in the tests that choose among them."""
    graph = structure.graph
    found, is_error = np.zeros(graph.size, np.int64), np.zeros(graph.size, bool)
    is_error[errors], guards = True, found.copy()
    for nodes in tests:
        found[nodes] = Part.BREAK
    (numbers, signs), observed = observations(structure), np.empty(0)
    for entry in reversed(graph.entries):
        if isinstance(entry, Loop):
            behind = is_error[entry.first : entry.stop].any() * Part.VALUE
            found[entry.fed_by] = max(behind, found[entry.first : entry.stop].max())
        for operation in reversed(entry.operations if isinstance(entry, Loop) else [entry]):
            span = slice(operation.first, operation.stop)
            # The x in an estimate's x-a is no observation.
            outermost = is_error[span] & (found[span] == Part.NONE) & (signs[span] != 0)
            observed = np.append(observed, numbers[span][outermost])
            for nodes in _guarding(operation, observed, bool(found[span].any())):
                guards[nodes] = Part.BREAK
            found[span][is_error[span]] = Part.VALUE
            for lane in (found, guards):
                if lane[span].any():
                    _pass_back(
                        operation, lane[span].reshape(operation.result.shape), lane, observed
                    )
    return np.where((found == Part.BREAK) & (guards == Part.BREAK), Part.NONE, found)


def _choices(structure: Structure) -> Iterator[list[tuple[Ints, Part]]]:
    """The operands of each choice that the constants make for a column of rows."""
    for operation in structure.graph.operations():
        call = operation.call
        if isinstance(call, Called) and Kind.LAZY in call.kinds and _by_row(operation.nodes):
            yield list(_operands(call, np.empty(0)))


def _of(part: Part, operands: list[tuple[Ints, Part]]) -> list[Ints]:
    return [nodes.ravel() for nodes, most in operands if most is part]


def in_any_branch(structure: Structure, total: Ints) -> Bools:
    """The nodes whose values can reach a total, if there is a choice of branches."""
    if any(len(_of(Part.VALUE, operands)) > 1 for operands in _choices(structure)):
        return np.asarray(_followed(structure, total) == Part.VALUE)
    return np.zeros(structure.graph.size, bool)


def compared(structure: Structure) -> Bools:
    """The variables that a test compares as they are with something else that varies."""
    found = np.zeros(structure.graph.size, bool)
    for operation in structure.graph.operations():
        call = operation.call
        if isinstance(call, Called) and call.function.name in _INEQUALITIES:
            for nodes in varying_nodes(call) if len(call.varying) > 1 else ():
                found[nodes] = True
    return found[1 : structure.graph.variables + 1]


def parts(structure: Structure, errors: Ints) -> Ints:
    """The `Part` of each of the graph's variables, in the estimates behind some nodes."""
    count = structure.graph.variables

    def sloped(nodes: Ints) -> Bools:
        return structure.upstream(nodes, choices=False)[1 : count + 1]

    if sloped(errors).all():
        return np.full(count, Part.VALUE)
    found = _followed(structure, errors)[1 : count + 1]
    if not (valued := found == Part.VALUE).any():
        return 0 * found  # with tests alone it is a classifier's count of wrong answers
    if found.all() or not observations(structure)[1][errors].all():
        return found
    # A break point may choose between two pieces' errors, rather than between their estimates.
    tests = []
    for operands in _choices(structure):
        reads = [sloped(nodes) & valued for nodes in _of(Part.VALUE, operands)]
        if len({read.tobytes() for read in reads if read.any()}) > 1:
            tests += _of(Part.BREAK, operands)
    return _followed(structure, errors, tests)[1 : count + 1] if tests else found
