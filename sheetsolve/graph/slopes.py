"""Exact derivatives from a graph.

Each operation's declared partials are the weights of edges from its arguments to its result. A
sweep forwards or backwards along the edges applies the chain rule. The cells of a recurrence feed
each other, so their slopes come from one triangular solve instead.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.graph.nodes import Graph, Loop, Operation

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# For each argument with a slope: its nodes, and weights that broadcast with them.
Edges = list[tuple[Ints, Floats | Bools | float]]

# An infinite slope, as of SQRT at 0, is held finite so that a zero weight still cancels it.
_STEEPEST = 1e100
_MOST_AT_ONCE = 20_000_000


def edges(operation: Operation) -> Edges:
    numbers = [argument.numbers for argument in operation.arguments]
    found = []
    for argument, partial in zip(operation.arguments, operation.rule.partials):
        if partial and argument.nodes is not None:
            with np.errstate(all="ignore"):
                weights = partial(operation.result.numbers, *numbers)
            if not isinstance(weights, float) and not np.isfinite(weights).all():
                steep = np.asarray(weights, float)
                weights = np.nan_to_num(steep, nan=0.0, posinf=_STEEPEST, neginf=-_STEEPEST)
            found.append((argument.nodes, weights))
    return found


def _result_nodes(operation: Operation) -> Ints:
    nodes = operation.nodes
    return nodes[..., None] if operation.rule.reduces else nodes


class Slopes:
    def __init__(self, graph: Graph, edges_of: Callable[[Operation], Edges] = edges) -> None:
        self.graph = graph
        self._edges_of = edges_of
        self._edges: dict[Operation, Edges] = {}
        self._couplings: dict[Loop, csr_array] = {}

    def edges(self, operation: Operation) -> Edges:
        if operation not in self._edges:
            self._edges[operation] = self._edges_of(operation)
        return self._edges[operation]

    def jacobian(self, nodes: Ints) -> Floats:
        """Dense, with a row for each node and a column for each variable."""
        count = self.graph.variables
        if len(nodes) < count:
            return np.array([self.gradient(node) for node in nodes]).reshape(-1, count)
        width = max(_MOST_AT_ONCE // self.graph.size, 1)
        batches = np.array_split(np.arange(count), -(-count // width))
        return np.concatenate([self._forward(batch).take(nodes, axis=1) for batch in batches]).T

    def gradient(self, nodes: Ints | int, weights: Floats | float = 1.0) -> Floats:
        """Of one node, or of a weighted sum of several."""
        return self.backward(nodes, weights)[1 : self.graph.variables + 1]

    def _forward(self, variables: Ints) -> Floats:
        slopes = np.zeros((len(variables), self.graph.size))
        slopes[np.arange(len(variables)), variables + 1] = 1.0
        return self._swept(slopes)

    def along(self, direction: Floats) -> Floats:
        """How much each node changes as the variables move in one direction."""
        slopes = np.zeros((1, self.graph.size))
        slopes[0, 1 : self.graph.variables + 1] = direction
        return self._swept(slopes).ravel()

    def gathered(self, own: Floats) -> Floats:
        """How much each node changes, if every node also makes a change of its `own`."""
        slopes = np.zeros((1, self.graph.size))
        slopes[0, 1 : self.graph.variables + 1] = own[1 : self.graph.variables + 1]
        return self._swept(slopes, own).ravel()

    def _swept(self, slopes: Floats, own: Floats | None = None) -> Floats:
        with np.errstate(all="ignore"):
            for entry in self.graph.entries:
                if isinstance(entry, Loop):
                    self._push(entry.operations, slopes, own)
                    direct = slopes.take(entry.fed_by, axis=1)
                    slopes[:, entry.first : entry.first + len(entry.fed_by)] = self._around(
                        entry, direct.T, backward=False
                    ).T
                self._push(entry.operations if isinstance(entry, Loop) else (entry,), slopes, own)
        return slopes

    def _push(self, operations: Sequence[Operation], slopes: Floats, own: Floats | None) -> None:
        for operation in operations:
            result = slopes[:, operation.first : operation.stop].reshape(
                -1, *operation.result.shape
            )
            for i, (nodes, weights) in enumerate(self.edges(operation)):
                term = slopes.take(nodes, axis=1)
                if operation.rule.reduces:
                    np.sum(term * weights, axis=-1, out=result)
                elif i:
                    result += term * weights
                else:
                    np.multiply(term, weights, out=result)
            if own is not None:
                result += own[operation.first : operation.stop].reshape(operation.result.shape)

    def backward(self, nodes: Ints | int, weights: Floats | float = 1.0) -> Floats:
        """How much a weighted sum of some nodes changes with each node of the graph."""
        effects = np.zeros(self.graph.size)
        np.add.at(effects, nodes, weights)
        with np.errstate(all="ignore"):
            for entry in reversed(self.graph.entries):
                if isinstance(entry, Operation):
                    self._pull(entry, effects)
                elif (direct := effects[entry.first : entry.first + len(entry.fed_by)]).any():
                    np.add.at(effects, entry.fed_by, self._around(entry, direct, backward=True))
                    for operation in reversed(entry.operations):
                        self._pull(operation, effects)
        return effects

    def _pull(self, operation: Operation, effects: Floats) -> None:
        effect = effects[operation.first : operation.stop].reshape(operation.result.shape)
        if not effect.any():
            return
        for nodes, weights in self.edges(operation):
            share = (effect[..., None] if operation.rule.reduces else effect) * weights
            if nodes.size == 1:
                effects[nodes.item()] += share.sum()
            else:
                nodes, share = np.broadcast_arrays(nodes, share)
                np.add.at(effects, nodes.ravel(), share.ravel())

    def _around(self, loop: Loop, direct: Floats, backward: bool) -> Floats:
        """Add what passes from cell to cell of a recurrence."""
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import spsolve_triangular

        if loop not in self._couplings:
            through = np.zeros(self.graph.size, bool)
            through[loop.first + len(loop.fed_by) : loop.stop] = True
            rows = expanded(
                picking(loop.fed_by, self.graph.size),
                self.matrix(loop.operations, loop.first),
                through,
            )
            # With the diagonal in place, SciPy need not rebuild the matrix for each solve.
            own = rows[:, loop.first : loop.first + len(loop.fed_by)]
            self._couplings[loop] = eye_array(len(loop.fed_by), format="csr") - own
        coupling: Any = self._couplings[loop].T if backward else self._couplings[loop]
        passed: Floats = spsolve_triangular(
            coupling, direct, lower=not backward, unit_diagonal=True
        )
        return passed

    def matrix(self, operations: Sequence[Operation], least: int = 1) -> "csr_array":
        """The edges of some operations, with a row for each result and a column for each node.

        Edges from nodes below the `least` are left out.
        """
        from scipy.sparse import csr_array

        lanes = [[np.empty(0, np.int64)] * 3]
        for operation in operations:
            for edge in (edge for edge in self.edges(operation) if edge[0].max(initial=0) >= least):
                lane = [a.ravel() for a in np.broadcast_arrays(_result_nodes(operation), *edge)]
                live = (lane[1] >= least) & (lane[2] != 0)
                lanes.append(lane if live.all() else [a[live] for a in lane])
        rows, columns, weights = (
            np.concatenate(parts, dtype=kind)
            for parts, kind in zip(zip(*lanes), (np.int32, np.int32, float))
        )
        return csr_array((weights, (rows, columns)), shape=(self.graph.size, self.graph.size))

    def sparse_jacobian(self, sums: "csr_array") -> "csr_array":
        """Of weighted sums of nodes."""
        from scipy.sparse import csr_array

        graph = self.graph
        if graph.variables * graph.size < 200_000 or any(
            isinstance(e, Loop) for e in graph.entries
        ):
            used = np.unique(sums.indices)
            return csr_array(sums[:, used] @ self.jacobian(used))
        through = np.arange(graph.size) > graph.variables
        return expanded(sums, self.matrix(list(graph.operations())), through)[
            :, 1 : graph.variables + 1
        ]


class SlopeSizes(Slopes):
    """Nothing cancels in its sweeps, so they give the size of the terms in each slope."""

    def __init__(self, signed: Slopes) -> None:
        super().__init__(signed.graph, self._unsigned)
        self._signed = signed

    def _unsigned(self, operation: Operation) -> Edges:
        return [(nodes, np.abs(weights)) for nodes, weights in self._signed.edges(operation)]

    def _around(self, loop: Loop, direct: Floats, backward: bool) -> Floats:
        """A recurrence may be stable only because its terms cancel, so there they still do."""
        return np.maximum(np.abs(self._signed._around(loop, direct, backward)), direct)


def picking(nodes: Ints, size: int) -> "csr_array":
    """A matrix whose rows each pick one node."""
    from scipy.sparse import csr_array

    starts = np.arange(len(nodes) + 1, dtype=np.int32)
    return csr_array(
        (np.ones(len(nodes)), np.array(nodes, np.int32), starts), shape=(len(nodes), size)
    )


def expanded(sums: "csr_array", matrix: "csr_array", through: Bools) -> "csr_array":
    """Weighted sums of nodes, in terms of the nearest nodes that are not marked `through`."""
    from scipy.sparse import csr_array

    ended = []
    while True:
        rows = np.repeat(np.arange(sums.shape[0]), np.diff(sums.indptr))
        going = through[sums.indices]
        ended.append((sums.data[~going], rows[~going], sums.indices[~going]))
        if not going.any():
            weights, rows, columns = map(np.concatenate, zip(*ended))
            return csr_array((weights, (rows, columns)), shape=sums.shape)
        starts = np.append(0, np.cumsum(going))[sums.indptr].astype(sums.indptr.dtype)
        sums = csr_array((sums.data[going], sums.indices[going], starts), shape=sums.shape) @ matrix
