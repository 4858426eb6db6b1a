"""Calling a declared function: coercion, error propagation, lifting and dependence."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.interruptions import Split
from sheetsolve.cells.reference import Reference, allow
from sheetsolve.cells.values import CALC, NA, VALUE, Values, concatenate
from sheetsolve.functions.coercion import as_integer, as_logical, as_number, as_text
from sheetsolve.functions.declare import Elementwise, Function
from sheetsolve.functions.signature import SCALARS, Kind
from sheetsolve.functions.site import (
    Areas,
    Lambda,
    Operand,
    here,
    influence,
    read,
    steering_of,
    switched,
)
from sheetsolve.graph.nodes import Form

_COERCIONS: dict[Kind, Callable[[Values], Values]] = {
    Kind.NUMBER: as_number,
    Kind.INTEGER: as_integer,
    Kind.LOGICAL: as_logical,
    Kind.TEXT: as_text,
}
_STEPPED = frozenset({Kind.INTEGER, Kind.LOGICAL, Kind.TEXT, Kind.KEY})
_STRICT = _STEPPED | {Kind.NUMBER}


def aligned(arrays: Sequence[Values]) -> list[Values]:
    """Arrays that broadcast together. Excel pads the shorter ones with #N/A."""
    count, height, width = map(max, zip((1, 1, 1), *(array.shape for array in arrays)))
    if height == width == 1:
        return list(arrays)
    allow(count, height * width)
    return [padded(array, height, width) for array in arrays]


def padded(array: Values, height: int, width: int) -> Values:
    """Cut or pad to a size, leaving an axis of length 1 to broadcast."""
    for axis, wanted in ((1, height), (2, width)):
        if 1 < array.shape[axis] < wanted:
            missing = list(array.shape)
            missing[axis] = wanted - missing[axis]
            array = concatenate([array, Values.error(NA).broadcast(*missing)], axis)
    return array[:, :height, :width] if array.shape[1] > height or array.shape[2] > width else array


def as_values(operand: Operand) -> Values:
    """An operand as an array."""
    if isinstance(operand, Areas | Lambda):
        failed = Values.error(VALUE if isinstance(operand, Areas) else CALC)
        return switched(failed, *steering_of(operand))
    return read(operand)


def call(function: Function, kinds: Sequence[Kind], given: Sequence[Any]) -> Operand:
    """One-value arguments arrive as Values. An argument left to its default may be None."""
    arguments = list(given)
    scalars: list[int] = []
    deciders: list[Values] = []
    for i, (kind, argument) in enumerate(zip(kinds, given)):
        if argument is None or kind in (Kind.LAZY, Kind.ANY):
            continue
        if kind in SCALARS:
            scalars.append(i)
            if kind in _COERCIONS:
                arguments[i] = _COERCIONS[kind](argument)
        elif isinstance(argument, Lambda) != (kind is Kind.LAMBDA) or (
            isinstance(argument, Areas) and kind not in (Kind.AREAS, Kind.TABLE, Kind.PLACE)
        ):
            return switched(Values.error(VALUE), *steering_of(argument))
        elif isinstance(argument, Reference):
            deciders += argument.steering
            arguments[i] = sound(argument)
    for i, array in zip(scalars, aligned([arguments[i] for i in scalars])):
        arguments[i] = array
    single = all(arguments[i].shape[1:] == (1, 1) for i in scalars)
    if function.pointwise or single:
        result = function.kernel(*arguments)
    else:
        result = _lifted(function, kinds, arguments)
    if not isinstance(function.kernel, Elementwise):
        result = _after(result, [arguments[i] for i in scalars if kinds[i] in _STRICT], single)
    if here().graph is None:
        return result
    deciders += [arguments[i] for i in scalars if kinds[i] in _STEPPED]
    if function.form is not None:
        everything = influence(*arguments)
        if function.form is Form.UNKNOWN and isinstance(result, Values):
            return switched(result, everything, *deciders, form=Form.UNKNOWN)
        deciders.append(everything)
    return steered(result, *deciders)


def sound(reference: Reference) -> Reference | Values:
    """The reference if it holds for all the cells, or its error if it holds for none."""
    if reference.faults is None:
        return reference
    failed = reference.faults.ravel() > 0
    if not failed.all():
        raise Split(failed)
    return Values(np.zeros(reference.faults.shape), reference.faults)


def steered(result: Operand, *deciders: Values) -> Operand:
    """A result that the deciders chose."""
    live = tuple(decider for decider in deciders if decider.nodes is not None)
    if not live:
        return result
    if isinstance(result, Lambda):
        chosen, decider = result.call, influence(*live)
        return Lambda(lambda *given: steered(chosen(*given), decider), result.steering + live)
    if isinstance(result, Values):
        return switched(result, *live)
    if isinstance(result, Areas):
        return Areas(tuple(_with(part, part.faults, live) for part in result.parts))
    return _with(result, result.faults, live)


def _with(reference: Reference, faults: Ints | None, steering: tuple[Values, ...]) -> Reference:
    copy = reference.at(*reference.edges)
    copy.faults, copy.steering = faults, reference.steering + steering
    return copy


def _after(result: Operand, arguments: Sequence[Values], single: bool) -> Operand:
    failed = Values.single().after(*arguments)
    if failed.tags is None:
        return result
    if isinstance(result, Reference):
        earlier = 0 if result.faults is None else result.faults
        return _with(result, np.where(failed.tags, failed.tags, earlier).astype(np.uint8), ())
    result = as_values(result)
    if single and failed.tags.all():
        result = result[:, :1, :1]  # an error does not spill
    result, failed = aligned([result, failed])
    return result.after(failed)


def _lifted(function: Function, kinds: Sequence[Kind], arguments: list[Any]) -> Values:
    """An array where one value is wanted: each of its elements is treated as a cell."""
    arrays = [a for kind, a in zip(kinds, arguments) if a is not None and kind in SCALARS]
    count, height, width = np.broadcast_shapes(*(array.shape for array in arrays))
    for argument in arguments:
        if isinstance(argument, Reference | Values | Areas):
            count = max(count, count_of(argument))

    def part(elements: Ints) -> Values:
        cells, rest = np.divmod(elements, height * width)
        place = (cells, *np.divmod(rest, width))
        chosen = []
        for kind, argument in zip(kinds, arguments):
            if argument is not None and kind in SCALARS:
                argument = argument.broadcast(count, height, width)[place].reshape(-1, 1, 1)
            elif isinstance(argument, Areas):
                argument = Areas(tuple(reference[cells] for reference in argument.parts))
            elif isinstance(argument, Reference | Values) and count_of(argument) > 1:
                argument = argument[cells]
            chosen.append(argument)
        try:
            result = function.kernel(*chosen)
            if isinstance(result, Reference):
                corner = result.at(result.top, result.left, result.top, result.left)
                result = _with(corner, result.faults, result.steering)
            return as_values(result)[:, :1, :1].broadcast(len(elements), 1, 1)
        except Split:
            return concatenate([part(half) for half in np.array_split(elements, 2)])

    return part(np.arange(count * height * width)).reshape(count, height, width)


def count_of(argument: Reference | Values | Areas) -> int:
    if isinstance(argument, Areas):
        return max(map(count_of, argument.parts))
    return argument.count if isinstance(argument, Reference) else argument.shape[0]
