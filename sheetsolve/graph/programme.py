"""A linear or quadratic programme, read off the graph in one pass. No cell is probed.

Most nodes are substituted out. Four kinds stay as helper columns:
- the cells of a recurrence, each with one equality, as substituting a running balance would fill
  the matrix;
- for the same reason, any wide sum that many others use;
- each ABS, MAX and MIN, with an inequality for each of its pieces. That is exact if the model
  only ever pushes it against those pieces, which is checked;
- what a penalty or a big multiplier acts on, as multiplying it out would round away the small
  numbers beside it.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints, Sparse, distinct
from sheetsolve.graph.constants import split
from sheetsolve.graph.nodes import Form, Loop, Operation, nodes_of
from sheetsolve.graph.slopes import Slopes, expanded, picking
from sheetsolve.graph.squares import Core
from sheetsolve.graph.structure import Structure
from sheetsolve.solvers.problem import Programme

_WIDE = 32
_LARGEST_CONVEXITY_TEST = 3000
# Adding a number this many times larger leaves another only nine of its digits.
_LOPSIDED = 1e7
# Each square that is kept costs the quadratic solver a row and a column.
_FEW_SQUARES, _MOST_SQUARES = 200, 2000
_CANCELLED = 1e-14


class Reader:
    """The graph should be one at zero, where a constant needs the least work."""

    def __init__(self, structure: Structure, roots: Ints, core: Core | None, squares: bool) -> None:
        """With `squares`, it keeps what the objective squares."""
        self.structure, self.graph = structure, structure.graph
        self.numbers = self.graph.numbers()
        self.varies = structure.forms > Form.CONSTANT
        self.needed = structure.upstream(roots) & self.varies
        self.operations = [
            o for o in self.graph.operations() if self.needed[o.first : o.stop].any()
        ]
        self.slopes = Slopes(self.graph)
        self.kept = np.zeros(self.graph.size, bool)
        self.kept[1 : self.graph.variables + 1] = True
        self._edges = self.slopes.matrix(self.operations)
        # Each is some helpers, and the nodes with their signs and values that they are held to.
        self._helpers: list[tuple[Ints, Ints, float, Floats, float]] = []
        self.kinks: list[Ints] = []  # the nodes that they are taken of
        self.curves = np.zeros(self.graph.size, bool)  # the other nodes that are not linear
        for loop in (entry for entry in self.graph.entries if isinstance(entry, Loop)):
            cells = np.flatnonzero(self.needed[loop.first : loop.first + len(loop.fed_by)])
            self._keep(loop.first + cells, loop.fed_by[cells], 1.0, loop.numbers[cells], 0.0)
        for operation in self.operations:
            self._note_bends(operation)
        self.multiplied = self._multiplied()
        wanted = [self.multiplied, self._wide_sums(roots)]
        if core:
            wanted += [self._penalties(core), self._squared(core) if squares else roots[:0]]
        sums = distinct(np.concatenate(wanted))
        self._sums = sums[~self.kept[sums]]
        self.kept[self._sums] = True
        self.columns = np.flatnonzero(self.kept)
        self._ends = self.kept | self.curves
        self._constants = self.numbers
        if self.numbers[self._ends].any():
            self._constants = split(structure, self._ends, self.operations)[0]

    def _keep(self, helpers: Ints, nodes: Ints, sign: float, values: Floats, side: float) -> None:
        """Each helper equals a signed node, or is at least that (side 1) or at most (-1)."""
        self.kept[helpers] = True
        self._helpers.append((helpers, nodes, sign, values, side))

    def _note_bends(self, operation: Operation) -> None:
        own = self.needed[operation.first : operation.stop].reshape(operation.result.shape)
        bent = own & ~self.structure.straight[operation]
        if not bent.any():
            return
        if not operation.rule.pieces:
            self.curves[operation.first : operation.stop] = bent.ravel()
            return
        argument, helpers = operation.arguments[0], operation.first + np.flatnonzero(bent)
        nodes, values = nodes_of(argument)[bent], argument.numbers[bent]
        if operation.rule.reduces:
            real = np.isfinite(values)  # an empty cell stands in the range as an infinity
            helpers, nodes, values = helpers[np.nonzero(real)[0]], nodes[real], values[real]
        self.kinks.append(nodes)
        for sign in (1.0,) if operation.rule.reduces else (1.0, -1.0):
            self._keep(helpers, nodes, sign, values, operation.rule.pieces)

    def _wide_sums(self, roots: Ints) -> Ints:
        users = np.bincount(np.append(self._edges.indices, roots), minlength=self.graph.size)
        terms = self.kept.astype(float)
        wide = np.zeros(self.graph.size, bool)
        for operation in self.operations:
            own = slice(operation.first, operation.stop)
            count = np.zeros(operation.result.shape)
            for nodes, _ in self.slopes.edges(operation):
                count = count + (
                    terms[nodes].sum(axis=-1) if operation.rule.reduces else terms[nodes]
                )
            terms[own] = np.where(self.kept[own], 1.0, count.ravel())
            wide[own] = (terms[own] >= _WIDE) & (users[own] > 8) & self.needed[own]
            terms[own][wide[own]] = 1.0
        worthwhile = not self.curves.any() and users[wide].sum() * _WIDE > 20_000
        return np.flatnonzero(wide & worthwhile)

    def _linear(self, nodes: Ints) -> Ints:
        return nodes.compress(self.structure.forms[nodes] == Form.LINEAR)

    def _users(self) -> Ints:
        """For each edge, the node that it leads to."""
        return np.repeat(np.arange(self.graph.size), np.diff(self._edges.indptr))

    def _multiplied(self) -> Ints:
        """The differences under a big multiplier, as in 1E+12*(1-y)."""
        if not (big := np.abs(self._edges.data) >= _LOPSIDED).any():
            return np.empty(0, np.int64)
        users, nodes = self._users()[big], self._edges.indices[big]
        live = self.needed[users] & ~self.curves[users] & (self.numbers[nodes] != 0)
        return self._linear(nodes[live])

    def _penalties(self, core: Core) -> Ints:
        """The sums through which a node costs far more than it does by another way."""
        users, nodes = self._users(), self._edges.indices
        costs = np.abs(core.weights[users] * self._edges.data) * ~self.curves[users]
        users, nodes, costs = (lane[costs > 0] for lane in (users, nodes, costs))
        if costs.max(initial=0.0) < _LOPSIDED * costs.min(initial=np.inf):
            return np.empty(0, np.int64)
        least = np.full(self.graph.size, np.inf)
        np.minimum.at(least, nodes, costs)
        return self._linear(users[costs >= _LOPSIDED * least[nodes]])

    def _squared(self, core: Core) -> Ints:
        """What is squared: all if it is little or stands beside costs, else the heaviest."""
        bases, factors = core.parts.unscaled()
        left, right, weights = _products(core)
        squares = (bases[left] == bases[right]) & ~self.kept[bases[left]]
        nodes, weights = bases[left][squares], (weights * factors[left] * factors[right])[squares]
        nodes, weights = nodes[weights > 0], weights[weights > 0]
        few_columns = self.kept.sum() <= _FEW_SQUARES
        if len(nodes) > _FEW_SQUARES and (few_columns or not core.has_linear_terms):
            heavy = weights > _LOPSIDED * np.quantile(weights, 0.1)
            nodes, weights = nodes[heavy], weights[heavy]
        heaviest: Ints = nodes[np.argsort(-weights)[:_MOST_SQUARES]]
        return heaviest

    def pick(self, nodes: Ints) -> Sparse:
        return picking(nodes, self.graph.size)

    def coefficients(self, sums: Sparse) -> Sparse:
        """Of the columns, in weighted sums of nodes. A curve counts as 0."""
        return expanded(sums, self._edges, ~self._ends & self.needed)[:, self.columns]

    def constants(self, nodes: Ints, values: Floats) -> Floats:
        """What some nodes are where every column is 0. `values` are theirs in the graph."""
        return np.where(self.varies[nodes], self._constants[nodes] * ~self._ends[nodes], values)

    def helper_rows(self) -> tuple[Sparse, Floats, Floats, Ints]:
        """The matrix, the rows' limits, and the column that each row defines."""
        from scipy.sparse import csr_array, vstack

        parts = [
            (helpers, sign * self.pick(nodes), sign * self.constants(nodes, values), side)
            for helpers, nodes, sign, values, side in self._helpers
        ]
        if self._sums.size:
            parts.append((self._sums, self._edges[self._sums], self._constants[self._sums], 0.0))
        if not parts:
            return csr_array((0, len(self.columns))), np.empty(0), np.empty(0), self.columns[:0]
        helpers, sums, constants, sides = zip(*parts)
        matrix, limits = self.coefficients(vstack(sums, format="csr")), np.concatenate(constants)
        defined = self.columns.searchsorted(np.concatenate(helpers))
        side = np.repeat(sides, list(map(len, helpers)))
        floors, ceilings = np.where(side < 0, -np.inf, limits), np.where(side > 0, np.inf, limits)
        return picking(defined, len(self.columns)) - matrix, floors, ceilings, defined


def _pushes_are_safe(programme: Programme, own_rows: int, defined: Ints) -> bool:
    """Whether nothing rewards a MAX for being too large, or a MIN for being too small."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    count = len(programme.cost)
    entries = programme.matrix.tocoo()
    rows, columns, rising = entries.row, entries.col, entries.data > 0
    helper = np.append(np.full(own_rows, -1), defined)[rows]
    # States: column c is pushed down (c) or up (count + c). The last is where pushes start.
    origin = 2 * count
    costed = np.flatnonzero(programme.cost)
    sources, targets = (
        [np.full(len(costed), origin)],
        [costed + count * (programme.cost[costed] < 0)],
    )
    for limits, down in ((programme.row_upper, True), (programme.row_lower, False)):
        live = np.isfinite(limits[rows]) & (columns != helper)
        # A helper's row is helper - rest: its floor passes on a push down, its ceiling one up.
        sources.append(np.where(helper < 0, origin, helper + count * down)[live])
        targets.append((columns + count * (rising != down))[live])
    edges = np.concatenate(sources), np.concatenate(targets)
    graph = csr_array((np.ones(len(edges[0])), edges), shape=(origin + 1, origin + 1))
    pushed = np.zeros(origin + 1, bool)
    pushed[breadth_first_order(graph, origin, return_predecessors=False)] = True
    no_floor, no_ceiling = (
        np.isinf(programme.row_lower[own_rows:]),
        np.isinf(programme.row_upper[own_rows:]),
    )
    return not (pushed[defined[no_floor]].any() or pushed[count + defined[no_ceiling]].any())


def _is_convex(hessian: Sparse, margin: float) -> bool:
    """The least curvature must be above the `margin`, as a share of the greatest."""
    diagonal = hessian.diagonal()
    if (diagonal * (2 - max(margin, 0.0)) >= abs(hessian).sum(axis=1)).all():
        return True
    used = np.flatnonzero(abs(hessian).sum(axis=1))
    if (diagonal[used] <= 0).any() or len(used) > _LARGEST_CONVEXITY_TEST:
        return False
    roots = np.sqrt(diagonal[used])
    values = np.linalg.eigvalsh(hessian[used][:, used].toarray() / roots / roots[:, None])
    return bool(values[0] >= margin * values[-1])


def _products(core: Core) -> tuple[Ints, Ints, Floats]:
    """Each bend of a quadratic is a weighted product of two linear nodes."""
    none = np.empty(0, np.int64)
    lanes: list[tuple[Ints, Ints, Floats]] = [(none, none, np.empty(0))]
    for bend in core.bends:
        if (form := bend.operation.rule.form) in (Form.PRODUCT, Form.POWER):
            factors = bend.argument(0), bend.argument(int(form is Form.PRODUCT))
            lanes.append((nodes_of(factors[0]), nodes_of(factors[1]), bend.weights))
    left, right, weights = map(np.concatenate, zip(*lanes))
    return left, right, weights


def _triangle(reader: Reader, core: Core) -> Floats | None:
    """Many squares of few columns as the few squares of a triangle, whose last column is constant.

    Multiplying them out instead would lose twice as many digits, which a trend in dates lacks.
    """
    left, right, weights = _products(core)
    bases, factors = core.parts.unscaled()
    weights, nodes = weights * factors[left] * factors[right], bases[left]
    many = len(nodes) > _FEW_SQUARES >= len(reader.columns)
    if not many or (nodes != bases[right]).any() or (weights < 0).any():
        return None
    design = reader.coefficients(reader.pick(nodes)).toarray()
    whole = np.column_stack([design, reader.constants(nodes, reader.numbers[nodes])])
    return np.asarray(np.linalg.qr(np.sqrt(weights)[:, None] * whole, mode="r"))


def _with_squares(programme: Programme, triangle: Floats) -> Programme:
    """With a helper column for each row of the triangle, and their squares in the objective."""
    from scipy.sparse import block_array, csr_array, diags_array, eye_array

    used = np.flatnonzero(triangle[:, :-1].any(axis=1))
    rows, constants = triangle[used, :-1], triangle[used, -1]
    free, none = np.full(len(used), np.inf), np.zeros(len(used))
    blocks = [[programme.matrix, None], [csr_array(-rows), eye_array(len(used))]]
    return Programme(
        np.append(programme.cost, none),
        programme.offset + float(np.sum(np.delete(triangle[:, -1], used) ** 2)),
        block_array(blocks, format="csr"),
        np.append(programme.row_lower, constants),
        np.append(programme.row_upper, constants),
        np.append(programme.lower, -free),
        np.append(programme.upper, free),
        np.append(programme.integer, none != 0),
        diags_array(np.append(np.zeros(len(programme.cost)), none + 2), format="csr"),
        plain=False,
    )


def _linear_terms(reader: Reader, core: Core) -> tuple[Floats, float]:
    """The costs and the offset, apart from what curves."""
    goal = np.array([core.node])
    cost = core.sign * reader.coefficients(reader.pick(goal)).toarray()[0]
    return cost, core.sign * reader.constants(goal, reader.numbers[goal])[0]


def _objective(reader: Reader, core: Core) -> tuple[Floats, float, Sparse | None]:
    """The costs, the offset and the Hessian."""
    from scipy.sparse import diags_array

    cost, offset = _linear_terms(reader, core)
    *factors, weights = _products(core)
    if not weights.size:
        return cost, offset, None
    left, right = (reader.coefficients(reader.pick(nodes)) for nodes in factors)
    first, second = (reader.constants(nodes, reader.numbers[nodes]) for nodes in factors)
    terms = (
        np.abs(cost) + np.abs(weights * first) @ abs(right) + np.abs(weights * second) @ abs(left)
    )
    cost = cost + (weights * first) @ right + (weights * second) @ left
    product = left.T @ diags_array(weights) @ right
    hessian = (product + product.T).tocsr()
    cost = np.where(np.abs(cost) > _CANCELLED * terms, cost, 0.0)
    offset += float(weights @ (first * second))
    return cost, offset, hessian if hessian.count_nonzero() else None


def _with_whole_helpers(programme: Programme, rows: Ints, helpers: Ints) -> Programme:
    """Of some helpers and the rows that define them, 1-y is whole if y is."""
    if not rows.size or not programme.integer.any():
        return programme
    entries, limits = programme.matrix[rows].tocoo(), programme.row_lower[rows]
    own = entries.col == helpers[entries.row]
    whole = (programme.integer[entries.col] | own) & (entries.data == np.round(entries.data))
    integer = programme.integer.copy()
    integer[helpers] = (np.bincount(entries.row, ~whole) == 0) & (limits == np.round(limits))
    return replace(programme, integer=integer)


@dataclass(frozen=True)
class Comparisons:
    """Each row is its left node less its right, between two limits."""

    nodes: tuple[Ints, Ints]
    values: tuple[Floats, Floats]  # in the graph
    limits: tuple[Floats, Floats]


class Allowed(Protocol):
    """What each variable may be."""

    @property
    def lower(self) -> Floats: ...

    @property
    def upper(self) -> Floats: ...

    @property
    def integer(self) -> Bools: ...


def read(
    structure: Structure, core: Core | None, rows: Comparisons, chosen: Bools, domain: Allowed
) -> Programme | None:
    """Rows not `chosen` are left empty and without limits. None if the rest is no programme."""
    from scipy.sparse import vstack

    left, right = (nodes * chosen for nodes in rows.nodes)
    goal = core.node if core else 0
    roots = np.concatenate([[goal], left, right])
    # The whole may be convex though what is left beside its squares is not. It must then be
    # clearly so, since a large square would hide the rest.
    for squares, margin in ((True, -_CANCELLED), (False, 1e3 * _CANCELLED)):
        reader = Reader(structure, roots, core, squares and structure.forms[goal] > Form.LINEAR)
        # Only the objective may curve, only as a quadratic, and not inside a kink.
        if reader.curves.any() and (
            (structure.forms[reader.curves] != Form.QUADRATIC).any()
            or reader.curves[structure.upstream(np.concatenate([left, right, *reader.kinks]))].any()
        ):
            return None
        cost, offset, hessian = np.zeros(len(reader.columns)), 0.0, None
        triangle = _triangle(reader, core) if core and reader.curves.any() else None
        if core and triangle is not None:
            cost, offset = _linear_terms(reader, core)
        elif core:
            cost, offset, hessian = _objective(reader, core)
        if hessian is None or _is_convex(hessian, margin):
            break
    else:
        return None
    matrix = reader.coefficients(reader.pick(left) - reader.pick(right))
    shift = reader.constants(left, rows.values[0]) - reader.constants(right, rows.values[1])
    helpers, floors, ceilings, defined = reader.helper_rows()
    free = np.full(len(cost) - len(domain.lower), np.inf)
    programme = Programme(
        cost,
        offset,
        vstack([matrix, helpers], format="csr"),
        np.append(np.where(chosen, rows.limits[0] - shift, -np.inf), floors),
        np.append(np.where(chosen, rows.limits[1] - shift, np.inf), ceilings),
        np.append(domain.lower, -free),
        np.append(domain.upper, free),
        np.append(domain.integer, np.zeros(len(free), bool)),
        hessian,
        plain=not reader.kinks and structure.forms[goal] <= Form.LINEAR,
    )
    programme.matrix.eliminate_zeros()
    if reader.kinks and not _pushes_are_safe(programme, len(left), defined):
        return None
    multiplied = np.flatnonzero(np.isin(reader.columns[defined], reader.multiplied))
    programme = _with_whole_helpers(programme, len(left) + multiplied, defined[multiplied])
    return programme if triangle is None else _with_squares(programme, triangle)
