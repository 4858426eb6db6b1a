"""The three ways to declare a worksheet function, and the one table that holds them.

- `elementwise`: a NumPy kernel on numbers, with its partials and form.
- `function`: works on whole Values and References. Built from other declared functions and from
  selections, it has their derivatives and form without stating any.
- `each`: a Python kernel that sees one call's arguments at a time.

Coercion, error propagation and lifting over arrays are the runner's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np

from sheetsolve.arrays import Bools, Floats
from sheetsolve.cells.interruptions import Gap, Split
from sheetsolve.cells.reference import Reference, allow
from sheetsolve.cells.values import NUM, ErrorValue, Scalar, Values
from sheetsolve.functions.signature import SCALARS, Kind, Signature, signature
from sheetsolve.functions.site import Operand, texts, traced
from sheetsolve.functions.windows import clipped
from sheetsolve.graph.intervals import Interval, at_corners
from sheetsolve.graph.nodes import Form, Partial, Rule

Grid: TypeAlias = list[list[Scalar]]
Kernel = TypeVar("Kernel", bound=Callable[..., Any])
# Whether a call may read cells that its arguments do not name. It is asked before anything is
# calculated, and is given each argument that is a plain address, with None for any other.
Strays: TypeAlias = bool | Callable[[Sequence[Reference | None]], bool]


@dataclass(frozen=True)
class Function:
    name: str
    signature: Signature
    kernel: Callable[..., Operand]
    # STEPPED or UNKNOWN if the kernel drops its arguments' nodes: the runner then makes the result
    # depend on all of them in that way. None if the kernel keeps dependence itself.
    form: Form | None = None
    pointwise: bool = False  # the kernel broadcasts its one-value arguments itself
    # The same on plain numbers, with ranges spread out. It only guesses a recurrence's values.
    quick: Callable[..., Any] | None = None
    native: bool = True
    # Given the last row of each argument: whether repeating that row would change nothing.
    ignores: Callable[..., Bools | bool] | None = None
    strays: Strays = False
    # Its kernel only moves values and applies other declarations, so the graph holds those. That
    # must be so at every point, given numbers or errors, unless it records a choice.
    expands: bool = False
    refers: bool = False  # it may give a reference to what it picks
    needs_cells: bool = False  # an array of the same values would not do in place of a reference
    # Given its operands, those from whose elements it takes its result.
    picks: Callable[..., Sequence[Any]] | None = None
    # Given an interval for each operand, that of the result. Without it, `picks` says.
    bounds: Callable[..., Interval] | None = None


class Traits(TypedDict, total=False):
    """What may be said of a `Function` beside its kernel."""

    form: Form
    pointwise: bool
    quick: Callable[..., Any]
    ignores: Callable[..., Bools | bool]
    strays: Strays
    expands: bool
    refers: bool
    needs_cells: bool
    picks: Callable[..., Sequence[Any]]
    bounds: Callable[..., Interval]


FUNCTIONS: dict[str, Function] = {}


def register(names: str, line: str, kernel: Callable[..., Operand], **traits: Any) -> None:
    for name in names.split():
        if name in FUNCTIONS:
            raise ValueError(f"{name} is declared twice")
        FUNCTIONS[name] = Function(name, signature(line), kernel, **traits)


def function(names: str, line: str, **traits: Unpack[Traits]) -> Callable[[Kernel], Kernel]:
    """Unless `pointwise`, each one-value argument comes with shape (cells or 1, 1, 1)."""

    def declare(kernel: Kernel) -> Kernel:
        register(names, line, kernel, **traits)
        return kernel

    return declare


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(Rule):
    """Callable on Values that are numbers or errors, so other functions can be built from it."""

    everywhere = True

    kernel: Callable[..., Floats]
    errors: Mapping[int, Callable[..., Bools]]
    # Between these values of an argument it only rises or only falls, and an error starts or ends
    # only at them or towards the ends. None if that is not known.
    turns: Sequence[float] | None = None
    # Where the turns are not the whole truth. It is given what they suggest, then the arguments.
    mended: Callable[..., Interval] | None = None

    def __call__(self, *given: Values | float) -> Values:
        arguments = [a if isinstance(a, Values) else Values.single(a) for a in given]
        return traced(self, self.values(*arguments), arguments)

    def values(self, *arguments: Values) -> Values:
        numbers = [argument.numbers for argument in arguments]
        result = Values(self.kernel(*numbers))
        for tag, test in self.errors.items():
            result = result.failing(test(*numbers), tag)
        finite = np.isfinite(result.numbers)
        if not finite.all():
            result = result.failing(~finite, NUM)
        return result.after(*arguments)

    def bounds(self, *arguments: Interval) -> Interval:
        if self.turns is None:
            return Interval.between(-np.inf, np.inf, error=True)
        overflows = self.form not in (Form.LINEAR, Form.PRODUCT, Form.QUOTIENT)
        found = at_corners(
            self.kernel, list(self.errors.values()), arguments, self.turns, overflows
        )
        return self.mended(found, *arguments) if self.mended else found


class Curve(TypedDict, total=False):
    """What may be said of an `Elementwise` function's shape."""

    turns: Sequence[float] | None
    mended: Callable[..., Interval]
    rises: Callable[..., bool]
    logarithm: bool
    pieces: int


def first_only(found: Interval, _: Interval, *others: Interval) -> Interval:
    """For `mended`, where the turns say nothing of the arguments after the first."""
    for other in others:
        found = found.unless(other.varies, Interval.between(-np.inf, np.inf, error=True))
    return found


def elementwise(
    names: str,
    line: str = "number",
    *,
    form: Form,
    partials: Sequence[Partial] = (),
    errors: Mapping[int, Callable[..., Bools]] | None = None,
    quick: Callable[..., Any] | None = None,
    **curve: Unpack[Curve],
) -> Callable[[Callable[..., Floats]], Elementwise]:
    """`errors` maps an error's tag to where it arises. Any other non-finite result is #NUM!.

    With no names, it is a building block that no formula can call.
    """

    def declare(kernel: Callable[..., Floats]) -> Elementwise:
        declared = Elementwise(
            name=(names.split() or [kernel.__name__])[0],
            form=form,
            partials=[*partials, *[None] * (len(line.split()) - len(partials))],
            kernel=kernel,
            errors=errors or {},
            **curve,
        )
        register(names, line, declared, pointwise=True, quick=quick or kernel, expands=True)
        return declared

    return declare


class GivesError(Exception):
    """Raised by an `each` kernel to give an error value."""

    def __init__(self, error: ErrorValue) -> None:
        self.error = error


def each(
    names: str, line: str, form: Form = Form.STEPPED, native: bool = True
) -> Callable[[Kernel], Kernel]:
    """The kernel gets a float, int, bool, str or Scalar by kind, and a Grid for a range.

    It returns a Scalar or a Grid. It is not called where an argument is an error that propagates.
    """

    def declare(kernel: Kernel) -> Kernel:
        def run(*arguments: Any) -> Values:
            parameters = signature(line).parameters(len(arguments)) or ()
            return _one_at_a_time(kernel, [p.kind for p in parameters], arguments)

        register(names, line, run, form=form, native=native)
        return kernel

    return declare


def _grids(values: Values) -> list[Grid]:
    _, height, width = values.shape
    flat = values.decode(texts())
    rows = [flat[i : i + width] for i in range(0, len(flat), width)]
    return [rows[i : i + height] for i in range(0, len(rows), height)]


def _calls(kinds: Sequence[Kind], arguments: Sequence[Any]) -> Iterator[tuple[Any, ...] | None]:
    """The Python arguments of each cell's call, or None where an error makes it needless."""
    ranges = iter(clipped(*(a for k, a in zip(kinds, arguments) if a and k not in SCALARS)))
    columns: list[list[Any]] = []
    failed = np.zeros(1, bool)
    for kind, argument in zip(kinds, arguments):
        if argument is None:
            columns.append([None])
        elif kind not in SCALARS:
            columns.append(_grids(next(ranges)))
        elif kind in (Kind.INTEGER, Kind.LOGICAL):
            convert = int if kind is Kind.INTEGER else bool
            columns.append(list(map(convert, argument.numbers.ravel().tolist())))
        else:
            columns.append(argument.decode(texts()))
        if argument and kind in SCALARS and kind is not Kind.VALUE and argument.errors is not None:
            failed = failed | (argument.errors.ravel() > 0)
    count = max(map(len, columns), default=1)
    spread = [column if len(column) == count else repeat(column[0]) for column in columns]
    for skip, *call in zip(np.broadcast_to(failed, count).tolist(), *spread):
        yield None if skip else tuple(call)


def _one_at_a_time(
    kernel: Callable[..., Any], kinds: Sequence[Kind], arguments: Sequence[Any]
) -> Values:
    results: list[Scalar | Grid] = []
    known: dict[tuple[Any, ...], Scalar | Grid] = {}
    gaps: dict[tuple[Any, ...], Gap] = {}
    refused: list[bool] = []
    keep = texts().add
    for call in _calls(kinds, arguments):
        if call is None:
            results.append(0.0)
            refused.append(False)
            continue
        # A Grid is known by its identity, and True is told from 1.0.
        key = tuple(id(a) if type(a) is list else (a,) if type(a) is bool else a for a in call)
        if key not in known:
            try:
                known[key] = result = kernel(*call)
                if type(result) is str:
                    keep(result)  # at once, so that the limit on text is met before memory's
            except GivesError as failure:
                known[key] = failure.error
            except Gap as gap:
                known[key], gaps[key] = None, gap
        results.append(known[key])
        refused.append(key in gaps)
    if gaps:
        raise next(iter(gaps.values())) if all(refused) else Split(np.array(refused))
    if not any(isinstance(result, list) for result in known.values()):
        return Values.encode(results, texts()).reshape(-1, 1, 1)  # type: ignore[arg-type]
    grids = [result if isinstance(result, list) else [[result]] for result in results]
    sizes = np.array([(len(grid), len(grid[0])) for grid in grids])
    if (sizes != sizes[0]).any():
        raise Split(np.unique(sizes, axis=0, return_inverse=True)[1].ravel())
    allow(len(grids), int(sizes[0].prod()))
    flat = [item for grid in grids for row in grid for item in row]
    return Values.encode(flat, texts()).reshape(-1, *sizes[0].tolist())
