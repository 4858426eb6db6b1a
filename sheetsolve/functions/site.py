"""What a function may know of the cells that call it, and how it records dependence."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeGuard

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.cells.address import Area
from sheetsolve.cells.book import Book
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import NUM, Texts, Values, select
from sheetsolve.graph.intervals import Interval
from sheetsolve.graph.nodes import Form, Graph, Partial, Rule, nodes_of, one

RANDOM = frozenset({"RAND", "RANDBETWEEN", "RANDARRAY"})
VOLATILE = RANDOM | {"NOW", "TODAY"}

# These hold only at the point where they are recorded.
CHOICES = {f: Rule(name="a choice", form=f, partials=(one, None), passes_on=True) for f in Form}
INFLUENCE = Rule(name="a choice", form=Form.LINEAR, partials=(None,), reduces=True)
PASSED_ON = Rule(name="a call", form=Form.LINEAR, partials=(one,), passes_on=True)
_DOMAIN = Rule(name="a limit on its domain", form=Form.SMOOTH, partials=(one,))


class FromCells(Values):
    """The values of a reference, in place of it."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Values:
        found = super().__getitem__(index)
        return FromCells(found.numbers, found.tags, found.nodes)


@dataclass(frozen=True)
class Areas:
    """A union or a 3-D reference."""

    parts: tuple[Reference, ...]


@dataclass(frozen=True)
class Lambda:
    call: Callable[..., "Operand"]
    steering: tuple[Values, ...] = ()  # as a Reference's


Range: TypeAlias = Values | Reference
Operand: TypeAlias = Values | Reference | Areas | Lambda


class Lazy(Protocol):
    """An argument that is evaluated only if asked for."""

    def operand(self) -> Operand: ...

    def values(self) -> Values: ...


class Site(Protocol):
    """The block being evaluated."""

    book: Book
    store: Store
    graph: Graph | None
    sheet: int
    rows: Ints
    columns: Ints
    area: tuple[int, int]  # the rows and columns that each formula fills, unless it spills
    arrays: bool  # whether a range in place of one value is an array, or is intersected

    def random(self, count: int = 1) -> Floats:
        """Uniform numbers of shape (cells, count), the same at every evaluation of these cells."""

    def resolve(self, text: str) -> Operand:
        """The reference or name that a text spells, or #REF!."""

    def formula(self, slot: int) -> str | None: ...

    def spill(self, slot: int) -> Area | None:
        """The area of the array formula anchored at a cell."""

    def calls(self, slots: Ints, names: frozenset[str]) -> Bools:
        """Which of these cells have a formula that calls one of these functions."""


SITE: ContextVar[Site] = ContextVar("site")
here = SITE.get


def texts() -> Texts:
    return here().book.texts


def traced(rule: Rule, result: Values, arguments: Sequence[Values]) -> Values:
    """The result, in the graph if an argument is."""
    for argument in arguments:
        if argument.nodes is not None:
            graph = here().graph
            assert graph is not None
            return graph.record(rule, result, arguments)
    return result


def is_typed(operand: Operand) -> TypeGuard[Values]:
    """Whether it is one value given directly. Many functions treat one in a cell differently."""
    return type(operand) is Values and operand.shape[1:] == (1, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Conversion(Rule):
    """Makes numbers of values of any type. It leaves a number or an error as it is."""

    everywhere = any_type = True

    name: str = "a conversion to numbers"
    form: Form = Form.LINEAR
    partials: Sequence[Partial] = (one,)
    passes_on: bool = True
    convert: Callable[[Values], Values]
    converted: Callable[[Interval], Interval]

    def __call__(self, values: Values, always: bool = False) -> Values:
        """It is recorded only if it may change something that varies."""
        result = self.convert(values)
        graph = here().graph if values.nodes is not None else None
        if graph is None or not (always or graph.has_mixed_nodes(values)):
            return result
        found = graph.record(self, result.bare, (values,))
        return Values(found.numbers, found.tags, nodes_of(found) * (nodes_of(values) > 0))

    def values(self, *arguments: Values) -> Values:
        return self.convert(*arguments)

    def bounds(self, *arguments: Interval) -> Interval:
        return self.converted(*arguments)


def steering_of(operand: Operand) -> tuple[Values, ...]:
    """What chose a reference or a LAMBDA, where that depends on the variables."""
    if isinstance(operand, Areas):
        return tuple(decider for part in operand.parts for decider in part.steering)
    return () if isinstance(operand, Values) else operand.steering


def restricted(x: Values, outside: Bools) -> Values:
    """#NUM! outside a domain. The result is not called linear: a line is never an error."""
    result = x.bare.failing(outside, NUM)
    return traced(_DOMAIN, result, (x,))


def switched(result: Values, *deciders: Values, form: Form = Form.SWITCH) -> Values:
    """A result that was chosen by the deciders, element by element. It keeps its own slope."""
    for decider in deciders:
        if decider.nodes is not None:
            if any(
                1 not in pair and pair[0] != pair[1] for pair in zip(result.shape, decider.shape)
            ):
                decider = influence(decider)  # the result was padded to a longer array
            whole = result.broadcast(*np.broadcast_shapes(result.shape, decider.shape))
            bare = whole.bare
            result = traced(CHOICES[form], bare, (whole, decider))
    return result


def influence(*operands: Operand | None) -> Values:
    """One decider that stands for every element of the operands."""
    if here().graph is None:
        return Values.single()
    found = []
    for operand in operands:
        for part in operand.parts if isinstance(operand, Areas) else (operand,):
            if isinstance(part, Values) and part.nodes is not None:
                found.append(part.nodes.ravel())
            elif isinstance(part, Lambda):
                found += [nodes_of(decider).ravel() for decider in part.steering]
            elif isinstance(part, Reference) and part.store.nodes is not None:
                found.append(part.store.nodes[part.covered()])
    nodes = np.concatenate([np.empty(0, np.int64), *found])
    nodes = nodes[nodes > 0].reshape(1, 1, 1, -1)
    everything = Values(np.broadcast_to(0.0, nodes.shape), None, nodes if nodes.size else None)
    return traced(INFLUENCE, Values.single(), (everything,))


def read(source: Range) -> Values:
    """The values of a range, of shape (cells, rows, columns)."""
    if isinstance(source, Values):
        return source
    values = source.values()
    if source.faults is not None:
        failed = Values(np.zeros(source.faults.shape), source.faults)
        values = select(source.faults > 0, failed, values)
    return switched(values, *source.steering)
