"""Reading from the graph which data each coefficient meets, and in what way."""

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.values import NUMBER, Values
from sheetsolve.graph.nodes import Form, Graph, Operation, nodes_of
from sheetsolve.solvers.scales import Column, Meeting, Role, Scales

_MOST_COLUMNS, _MOST_ROWS, _MOST_OPERATIONS = 24, 20_000, 400
_FEWEST_VALUES = 3


class _Reader:
    def __init__(self, graph: Graph) -> None:
        self.meetings: list[list[Meeting]] = [[] for _ in range(graph.variables)]
        self.shares, self.widths = np.zeros((2, graph.variables), bool)
        self._columns: dict[bytes, Column | None] = {}
        # The nodes that are a constant multiple of one variable: which, and the multiple.
        self._multiples = {node: (node - 1, 1.0) for node in range(1, graph.variables + 1)}
        # The first nodes of the operations that move a column along, as x - centre does.
        self._shifted: dict[int, Column] = {}
        for operation, _ in zip(graph.operations(), range(_MOST_OPERATIONS)):
            self._read(operation)

    @property
    def columns(self) -> list[Column]:
        return list(filter(None, self._columns.values()))[:_MOST_COLUMNS]

    def _column(self, given: Values) -> Column | None:
        if given.nodes is not None or given.numbers.size < _FEWEST_VALUES:
            return None
        numbers: Floats = given.numbers[given.kinds == NUMBER]
        numbers = numbers[:: len(numbers) // _MOST_ROWS + 1]
        if (key := numbers[:: len(numbers) // 50 + 1].tobytes()) not in self._columns:
            self._columns[key] = Column.of(numbers)
        return self._columns[key]

    def _variables(self, given: Values) -> list[tuple[int, float]]:
        nodes: Ints = nodes_of(given).ravel()
        some = dict.fromkeys(nodes[:: len(nodes) // 50 + 1].tolist())
        return [self._multiples[node] for node in some if node in self._multiples]

    def _read(self, operation: Operation) -> None:
        rule, given = operation.rule, list(operation.arguments)
        if operation.call and rule.chooses:  # a comparison
            given = [given[1], *operation.call.constants]
        columns = list(map(self._column, given))
        if rule.scales and not rule.chooses and not any(columns):
            self._follow_multiple(operation)
        if rule.adds and (given[0].numbers == 1).all() and given[0].nodes is None:
            for variable, factor in self._variables(given[1]):
                self.shares[variable] |= factor == 1 and _signs(operation) == (1, -1)
        if len(given) > 2 and columns[0]:  # as in NORM.DIST(x, mean, deviation, FALSE)
            for variable, factor in (found for a in given[1:] for found in self._variables(a)):
                roles = Role.PLACE, Role.WIDTH
                self.meetings[variable] += [Meeting(role, columns[0], factor) for role in roles]
        if len(given) != 2:
            return
        for mine, other in ((0, 1), (1, 0)):
            column, shifted = columns[other], self._shifted.get(int(nodes_of(given[other]).flat[0]))
            if column and rule.adds:
                self._shifted[operation.first] = column
            for variable, factor in self._variables(given[mine]):
                if data := column or shifted:
                    found = _meetings(operation, data, factor, is_shifted=column is None)
                    self.meetings[variable] += found
                    self.widths[variable] |= rule.form is Form.QUOTIENT and mine == 1

    def _follow_multiple(self, operation: Operation) -> None:
        rule, result = operation.rule, operation.result
        live = [i for i, given in enumerate(operation.arguments) if given.nodes is not None]
        if len(live) != 1 or (rule.form is Form.QUOTIENT and live != [0]):
            return
        source, partial = (
            int(nodes_of(operation.arguments[live[0]]).flat[0]),
            rule.partials[live[0]],
        )
        if source in self._shifted and rule.form is Form.LINEAR:
            self._shifted[operation.first] = self._shifted[source]
        if source in self._multiples and partial and result.numbers.size == 1:
            slope = np.ravel(partial(result.numbers, *(a.numbers for a in operation.arguments)))[0]
            variable, factor = self._multiples[source]
            if slope and np.isfinite(slope):
                self._multiples[operation.first] = variable, factor * float(slope)


def _signs(addition: Operation) -> tuple[float, ...]:
    return tuple(float(partial()) for partial in addition.rule.partials if partial)


def _meetings(operation: Operation, data: Column, factor: float, is_shifted: bool) -> list[Meeting]:
    rule, roles = operation.rule, [Role.PLACE]
    if rule.adds:
        first, second = _signs(operation)
        data = -data if first == second else data
        # Km + x is seldom meant to vanish among the data.
        roles = [Role.SIZE, Role.PLACE] if first == second else [Role.PLACE]
    elif rule.form is Form.PRODUCT:
        roles = [Role.STEEPNESS if is_shifted else Role.RATE]
    elif rule.form is Form.QUOTIENT:
        roles = [Role.WIDTH if is_shifted else Role.SIZE]
    elif rule.form is Form.POWER:
        roles = [Role.PLAIN]
    return [Meeting(role, data, factor) for role in roles]


def widths_of(graph: Graph) -> Bools:
    """The variables that divide a column of data, as a width or a time constant does."""
    widths: Bools = _Reader(graph).widths
    return widths


def scales_of(graph: Graph, start: Floats) -> Scales:
    """The graph may be that of a point where the sheet gives error values."""
    reader = _Reader(graph)
    return Scales(reader.meetings, reader.columns, reader.shares, start)
