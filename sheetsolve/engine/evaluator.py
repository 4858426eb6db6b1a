"""The one evaluator: a formula's tree, for many cells at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.interruptions import Gap, Pending, Split
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.values import EMPTY, NAME, NUM, REF, VALUE, Scalar, Values
from sheetsolve.engine import whole_columns
from sheetsolve.engine.blocks import Block, Formulas
from sheetsolve.formula.parser import parse_text
from sheetsolve.formula.syntax import (
    Call,
    Cells,
    Literal,
    Matrix,
    Name,
    Node,
    TablePart,
    Unreadable,
)
from sheetsolve.formula.tokens import FormulaError, Varying
from sheetsolve.functions import recording, runner
from sheetsolve.functions.library.references import intersected
from sheetsolve.functions.recording import Want
from sheetsolve.functions.signature import SCALARS, Kind, Parameter
from sheetsolve.functions.site import (
    SITE,
    Areas,
    Lambda,
    Operand,
    Range,
    influence,
    steering_of,
    switched,
)
from sheetsolve.functions.table import find
from sheetsolve.graph.nodes import Graph
from sheetsolve.limits import DEEPEST_LAMBDA, MOST_LAMBDA_CALLS

# What is known of each node: as an operand and as values, outside and inside an array formula.
Memo = dict[tuple[Node, int], Operand]
_OPERAND, _VALUES, _WANTED = 0, 2, 4
_ARRAY_KINDS = (Kind.ARRAY, Kind.TABLE, Kind.PLACE, Kind.ANY)
_LONG_CHAIN = 20


class _Endless(Exception):
    """A LAMBDA calls itself too deeply."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The names that LET and LAMBDA have bound, and what has been worked out under them."""

    memo: Memo = field(default_factory=dict)
    variables: dict[str, Operand] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Deferred:
    evaluator: "Evaluator"
    node: Node
    scope: Scope
    arrays: bool
    want: Want = Want.ANYTHING

    def operand(self) -> Operand:
        return self.evaluator.operand(self.node, self.scope, self.arrays, self.want)

    def values(self) -> Values:
        return self.evaluator.values(self.node, self.scope, self.arrays)

    def wanted_as(self, want: Want) -> "Deferred":
        return Deferred(self.evaluator, self.node, self.scope, self.arrays, want)

    def untaken(self, any_size: bool) -> Range | None:
        """For the graph, though this point may not need it. None if it cannot be evaluated."""
        try:
            with self.evaluator.aside():
                found = self.operand()
                if isinstance(found, Reference) and (any_size or found.is_cell):
                    self.values()
                    return found
        except (Pending, Split, Gap, RecursionError):
            return None
        return found if isinstance(found, Values) else None


class Evaluator:
    """Some cells of one block. As the `Site` of the functions it calls, it is entered first."""

    def __init__(self, formulas: Formulas, block: Block, cells: Ints | slice) -> None:
        self.formulas = formulas
        self.store = formulas.store
        self.book = formulas.store.book
        self.block = block
        self.sheet = block.sheet
        self.rows, self.columns = block.rows[cells], block.columns[cells]
        self.place = formulas.place(block.sheet, self.rows, self.columns, cells)
        self.arrays = block.is_array
        self.area: tuple[int, int] = (1, 1) if block.spills else block.outputs.shape[1:]
        self.graph: Graph | None = None
        self.seed = 0
        # The block's own bindings hold only if the cells are all there, in its order.
        self._bound = block.bound if isinstance(cells, slice) else {}
        self.constants: Memo = {}  # parts that no variable reaches, kept for a whole solve
        self.top = Scope()
        self._column_inputs: dict[Node, list[Node]] = {}
        self._untaken = False
        self._serial = self._depth = self._calls = self._nested = self._call_number = 0

    def __enter__(self) -> "Evaluator":
        self.top = Scope(dict(self.constants))
        self._depth = self._calls = self._nested = self._call_number = 0
        self._token = SITE.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        SITE.reset(self._token)
        self.top = Scope()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Evaluate a branch that was not taken, without changing anything else's value."""
        saved = self._calls, self._nested, self._serial, self.arrays, self._untaken
        self._untaken = True
        try:
            yield
        finally:
            self._calls, self._nested, self._serial, self.arrays, self._untaken = saved

    def result(self) -> Values:
        try:
            return self.values(self.block.root, self.top, self.block.is_array)
        except RecursionError:
            raise Gap("is nested too deeply, or uses a name that is defined by itself") from None
        except _Endless:
            if len(self.rows) > 1:
                raise Split from None
            return Values.error(NUM)

    def keep_constants(self) -> None:
        """After a traced evaluation, remember the parts that had no node."""
        self.constants = {
            key: known
            for key, known in self.top.memo.items()
            if (isinstance(known, Values) and known.nodes is None)
            or (isinstance(known, Reference) and not known.steering)
        }

    def values(self, node: Node, scope: Scope, arrays: bool) -> Values:
        """Where one value is wanted: a range is intersected, except in an array formula."""
        key = node, _VALUES + arrays
        known = scope.memo.get(key)
        if not isinstance(known, Values):
            operand = self.operand(node, scope, arrays, Want.VALUE)
            if isinstance(operand, Reference) and not arrays:
                operand = intersected(operand)
            known = scope.memo[key] = runner.as_values(operand)
        return known

    def operand(
        self, node: Node, scope: Scope, arrays: bool, want: Want = Want.ANYTHING
    ) -> Operand:
        if self.graph is None or not _picks(node):
            want = Want.ANYTHING
        key = node, _OPERAND + arrays + _WANTED * want
        known = scope.memo.get(key)
        if known is None:
            known = scope.memo[key] = self._work_out(node, scope, arrays, want)
        return known

    def _work_out(self, node: Node, scope: Scope, arrays: bool, want: Want) -> Operand:
        match node:
            case Call():
                if node.chained > _LONG_CHAIN:
                    self._from_the_left(node, scope, arrays)
                return self._call(node, scope, arrays, want)
            case Cells() | TablePart():
                if node not in self._bound:
                    self._bound[node] = self.place.bind(node)
                return self._bound[node]
            case Literal(Varying(values)):
                return Values(np.asarray(values[self.place.cells], np.float64).reshape(-1, 1, 1))
            case Literal(value) if not isinstance(value, Varying):
                return self._literal(value)
            case Name():
                return self._named(node, scope) or Values.error(NAME)
            case Matrix():
                flat = [item for row in node.rows for item in row]
                return Values.encode(flat, self.book.texts).reshape(1, len(node.rows), -1)
        assert isinstance(node, Unreadable)
        raise Gap(node.reason)

    def _from_the_left(self, node: Call, scope: Scope, arrays: bool) -> None:
        """Work out a long chain's earlier links in turn. Recursion would overrun the stack."""
        links, link = [], node.arguments[0]
        while (
            isinstance(link, Call) and link.chained and (link, _OPERAND + arrays) not in scope.memo
        ):
            links.append(link)
            link = link.arguments[0]
        for link in reversed(links):
            self.operand(link, scope, arrays)

    def _literal(self, value: Scalar) -> Values:
        return Values.single(*self.book.texts.encode(value))

    def _named(self, name: Name, scope: Scope) -> Operand | None:
        if not name.sheets and name.name in scope.variables:
            return scope.variables[name.name]
        if name.function:
            return self._bare(name.function)
        definition = self.formulas.names.definition(name, self.sheet)
        # A name's formula is always an array formula.
        return self.operand(definition, self.top, True) if definition else None

    def _bare(self, name: str) -> Lambda:
        def call(*given: Operand) -> Operand:
            bound = {str(i): operand for i, operand in enumerate(given)}
            node = Call(name, tuple(Name((), parameter) for parameter in bound), 0)
            return self._call(node, Scope({}, bound), True)

        return Lambda(call)

    def argument(
        self, parameter: Parameter, node: Node | None, scope: Scope, arrays: bool, want: Want
    ) -> Operand | Deferred | None:
        empty = isinstance(node, Literal) and node.value is None
        kind = parameter.kind
        if node is None or (empty and parameter.empty_is_default):
            return None if parameter.default is None else self._literal(parameter.default)
        if kind in SCALARS:
            return self.values(node, scope, arrays)
        if kind is Kind.LAZY:
            return Deferred(self, node, scope, arrays)
        want = want if kind is Kind.AREAS else Want.ANYTHING
        return self.operand(node, scope, arrays or kind in _ARRAY_KINDS, want)

    def _call(self, node: Call, scope: Scope, arrays: bool, want: Want = Want.ANYTHING) -> Operand:
        if node.name in SPECIAL_FORMS:
            return SPECIAL_FORMS[node.name](self, node.arguments, scope)
        function = find(node.name)
        if function is None:
            named = self._named(Name((), node.name.lower()), scope)
            if not isinstance(named, Lambda):
                raise Gap(f"calls {node.name}, which sheetsolve does not have")
            return self._invoke(named, node.arguments, scope)
        parameters = function.signature.parameters(len(node.arguments))
        if parameters is None:
            raise Gap(f"calls {node.name} with the wrong number of arguments")
        arguments = None
        if function.ignores and (arrays or any(p.kind is Kind.ARRAY for p in parameters)):
            arguments = self._on_short_columns(function.ignores, node, parameters, scope, arrays)
        arguments = arguments or self._arguments(node, parameters, scope, arrays)
        self.arrays, self._serial = arrays, node.serial
        kinds = [parameter.kind for parameter in parameters]
        if self.graph is None:
            return runner.call(function, kinds, arguments)
        return recording.call(self.graph, function, kinds, arguments, want)

    def _arguments(
        self, node: Call, parameters: Sequence[Parameter], scope: Scope, arrays: bool
    ) -> list[Any]:
        arguments, want = [], Want.ANYTHING
        if self.graph and (function := find(node.name)) and not function.needs_cells:
            want = Want.NUMBERS
        for parameter, given in zip_longest(parameters, node.arguments):
            arguments.append(self.argument(parameter, given, scope, arrays, want))
        return arguments

    def _on_short_columns(
        self,
        ignores: Callable[..., Bools | bool],
        node: Call,
        parameters: Sequence[Parameter],
        scope: Scope,
        arrays: bool,
    ) -> list[Any] | None:
        """The arguments with whole columns cut short, if that makes no difference."""
        if node not in self._column_inputs:
            self._column_inputs[node] = whole_columns.inputs(node.arguments)
        inputs = {one: self.operand(one, scope, True) for one in self._column_inputs[node]}
        if not inputs or (cut := whole_columns.shortened(inputs)) is None:
            return None
        short = Scope({(one, _OPERAND + True): cut[one] for one in inputs}, scope.variables)
        arguments, rows = self._arguments(node, parameters, short, arrays), []
        for parameter, argument in zip(parameters, arguments):
            if argument is not None and parameter.kind is not Kind.LAZY:
                values = runner.as_values(argument)
                if parameter.kind in SCALARS and values.shape[1] > 1:
                    return None  # the result itself would have a row for each
                rows.append(values[:, -1:])
        return arguments if np.all(ignores(*rows)) else None

    def _let(self, nodes: Sequence[Node], scope: Scope) -> Operand:
        if len(nodes) < 3 or len(nodes) % 2 == 0:
            raise Gap("calls LET with the wrong number of arguments")
        for name, node in zip(_parameter_names(nodes[:-1:2]), nodes[1::2]):
            scope = Scope({}, {**scope.variables, name: self.operand(node, scope, True)})
        return self.operand(nodes[-1], scope, True)

    def _lambda(self, nodes: Sequence[Node], scope: Scope) -> Operand:
        if not nodes:
            raise Gap("calls LAMBDA with no formula")
        names = _parameter_names(nodes[:-1])
        required = sum(isinstance(node, Name) and "_xlop." not in node.name for node in nodes[:-1])

        def call(*given: Operand) -> Operand:
            if not required <= len(given) <= len(names):
                return Values.error(VALUE)
            if self._untaken and self._depth:
                raise Gap(None)  # past its last step, a recursion need never end
            self._nested += self._depth > 0
            if self._depth > DEEPEST_LAMBDA:
                raise _Endless
            if self._nested > MOST_LAMBDA_CALLS:
                raise Gap(f"nests calls of a LAMBDA more than {MOST_LAMBDA_CALLS:,} times")
            bound = dict.fromkeys(names, EMPTY) | dict(zip(names, given))
            self._calls += 1
            outer = self._depth, self._call_number
            self._depth, self._call_number = self._depth + 1, self._calls
            try:
                return self.operand(nodes[-1], Scope({}, {**scope.variables, **bound}), True)
            finally:
                self._depth, self._call_number = outer

        return Lambda(call)

    def _apply(self, nodes: Sequence[Node], scope: Scope) -> Operand:
        callee = self.operand(nodes[0], scope, True)
        if not isinstance(callee, Lambda):
            return switched(Values.error(VALUE), influence(callee), *steering_of(callee))
        return self._invoke(callee, nodes[1:], scope)

    def _invoke(self, callee: Lambda, nodes: Sequence[Node], scope: Scope) -> Operand:
        omitted = [isinstance(node, Literal) and node.value is None for node in nodes]
        given = [EMPTY if left else self.operand(n, scope, True) for n, left in zip(nodes, omitted)]
        return callee.call(*given)

    def _is_omitted(self, nodes: Sequence[Node], scope: Scope) -> Operand:
        return self._literal(len(nodes) == 1 and self.operand(nodes[0], scope, True) is EMPTY)

    def random(self, count: int = 1) -> Floats:
        # A hash (splitmix64) rather than a stream, so the order of evaluation makes no difference.
        state: Ints = np.zeros(1, np.uint64)
        place = (self.rows[:, None], self.columns[:, None], np.arange(count))
        for part in (self.seed, self.sheet, self._serial, self._call_number, *place):
            state = state + np.array(part, ndmin=1).astype(np.uint64) + 0x9E3779B97F4A7C15
            state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
            state = (state ^ state >> 27) * 0x94D049BB133111EB
            state = state ^ state >> 31
        return (state >> 11) * 2.0**-53

    def resolve(self, text: str) -> Operand:
        try:
            node = parse_text(text)
        except FormulaError:
            return Values.error(REF)
        found: Operand | None = None
        if isinstance(node, Cells):
            found = self.formulas.place(self.sheet, 1, 1).bind(node)
        elif isinstance(node, Name | TablePart | Unreadable):
            found = self.operand(node, self.top, True)
        return found if isinstance(found, Reference | Areas) else Values.error(REF)

    def formula(self, slot: int) -> str | None:
        text = self.formulas.formula(slot)
        for prefix in ("_xlfn.", "_xlws.", "_xlpm."):
            text = text and text.replace(prefix, "")
        return text

    def spill(self, slot: int) -> Area | None:
        sheet, row, column = map(int, self.store.places(slot))
        array = self.formulas.arrays.get((sheet, row, column))
        return array.area if array else None

    def calls(self, slots: Ints, names: frozenset[str]) -> Bools:
        calling = [not names.isdisjoint(block.calls) for block in self.formulas.blocks]
        return np.array([*calling, False])[self.formulas.owners[slots]]


def _picks(node: Node) -> bool:
    """Whether it is a call that chooses among its operands."""
    function = find(node.name) if isinstance(node, Call) else None
    return bool(function and function.picks)


def _parameter_names(nodes: Sequence[Node]) -> list[str]:
    names = []
    for node in nodes:
        # An optional parameter is typed [x], and stored as _xlop.x.
        if isinstance(node, TablePart) and len(node.columns) == 1:
            names.append(node.columns[0])
        elif isinstance(node, Name):
            names.append(node.name.replace("_xlop.", "_xlpm."))
        else:
            raise Gap("gives LET or LAMBDA a parameter that is not a name")
    return names


# These bind names, so they work on the tree rather than on values.
SPECIAL_FORMS = {
    "LET": Evaluator._let,
    "LAMBDA": Evaluator._lambda,
    "ISOMITTED": Evaluator._is_omitted,
    "apply": Evaluator._apply,
}
