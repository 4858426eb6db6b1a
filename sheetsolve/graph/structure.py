"""How each value depends on the variables, proved from the declared forms of the operations.

No value is sampled: 0*x^2 is quadratic here, and a model that looks linear near its start is not
taken to be.
"""

from functools import reduce

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.graph.nodes import Form, Graph, Loop, Operation

# A choice is stepped when the form of what decides it is above this.
_STEADY = {Form.SWITCH: Form.CONSTANT, Form.GUARD: Form.QUADRATIC, Form.TALLY: Form.KINKED}


class Structure:
    def __init__(
        self, graph: Graph, held: Bools | bool = False, steady: Bools | None = None
    ) -> None:
        """Variables that are `held` count as constants. Choices at `steady` nodes never change."""
        self.graph, self._steady = graph, steady
        self.forms = np.zeros(graph.size, np.uint8)
        self.forms[1 : graph.variables + 1] = np.where(held, Form.CONSTANT, Form.LINEAR)
        # Where each operation is linear in those of its arguments that vary.
        self.straight: dict[Operation, Bools] = {}
        for entry in graph.entries:
            if isinstance(entry, Loop):
                self._prove_loop(entry)
            else:
                self._prove(entry)

    def of_arguments(self, operation: Operation) -> list[Ints]:
        found: list[Ints] = [
            np.zeros(1, np.uint8) if argument.nodes is None else self.forms[argument.nodes]
            for argument in operation.arguments
        ]
        return [found[0].max(axis=-1, initial=0)] if operation.rule.reduces else found

    def _prove(self, operation: Operation) -> None:
        rule, given = operation.rule.form, self.of_arguments(operation)
        highest = reduce(np.maximum, given)
        kept, raised = highest, np.maximum(highest, Form.SMOOTH)
        if rule is Form.PRODUCT:
            straight = np.minimum(*given) == Form.CONSTANT
            raised = np.where(highest == Form.LINEAR, Form.QUADRATIC, raised)
        elif rule is Form.QUOTIENT:
            straight = given[1] == Form.CONSTANT
        elif rule is Form.POWER:
            exponent = np.where(given[1] == Form.CONSTANT, operation.arguments[1].numbers, np.nan)
            straight = (exponent == 1) | (highest == Form.CONSTANT)
            raised = np.where((exponent == 2) & (highest == Form.LINEAR), Form.QUADRATIC, raised)
        elif rule in _STEADY:
            straight = given[1] <= _STEADY[rule]
            if self._steady is not None:
                own = self._steady[operation.first : operation.stop]
                straight = straight | own.reshape(operation.result.shape)
            kept, raised = given[0], np.maximum(highest, Form.STEPPED)
        else:
            straight = (highest == Form.CONSTANT) | (rule is Form.LINEAR)
            raised = np.maximum(highest, rule)
        self.straight[operation] = straight
        result = self.forms[operation.first : operation.stop].reshape(operation.result.shape)
        result[...] = np.where(straight, kept, raised)

    def _prove_loop(self, loop: Loop) -> None:
        """All of a block's cells take the highest form among them, so this ends in a few rounds."""
        cells = self.forms[loop.first : loop.first + len(loop.fed_by)]
        while True:
            for operation in loop.operations:
                self._prove(operation)
            highest = np.zeros(loop.blocks.max() + 1, np.uint8)
            np.maximum.at(highest, loop.blocks, self.forms[loop.fed_by])
            if (highest[loop.blocks] <= cells).all():
                return
            np.maximum(cells, highest[loop.blocks], out=cells)

    def form(self, nodes: Ints) -> Form:
        return Form(int(self.forms[nodes].max(initial=0)))

    def upstream(self, nodes: Ints, choices: bool = True) -> Bools:
        """Which nodes these depend on, by a slope or also by a choice."""
        needed = np.zeros(self.graph.size, bool)
        needed[nodes] = True
        for entry in reversed(self.graph.entries):
            if isinstance(entry, Loop) and needed[entry.first : entry.stop].any():
                needed[entry.fed_by] = True
            for operation in reversed(entry.operations if isinstance(entry, Loop) else [entry]):
                wanted = needed[operation.first : operation.stop].reshape(operation.result.shape)
                for argument, partial in zip(operation.arguments, operation.rule.partials):
                    follow = (
                        partial
                        or choices
                        or operation.rule.form is Form.UNKNOWN
                        or operation.rule.reduces
                    )
                    if follow and argument.nodes is not None and wanted.any():
                        mask = wanted[..., None] if operation.rule.reduces else wanted
                        sources, mask = np.broadcast_arrays(argument.nodes, mask)
                        needed[sources[mask]] = True
        return needed

    def culprit(self, nodes: Ints, above: Form) -> tuple[int, Operation] | None:
        """The first cell behind these nodes whose form is above some form, with its operation."""
        guilty = self.upstream(nodes) & (self.forms > above)
        for operation in self.graph.operations():
            bent = ~np.broadcast_to(self.straight[operation], operation.result.shape).ravel()
            found = np.flatnonzero(guilty[operation.first : operation.stop] & bent)
            if found.size:
                cell = int(found[0]) * len(operation.slots) // bent.size
                return int(operation.slots[cell]), operation
        return None
