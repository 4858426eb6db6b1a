"""SUBTOTAL and AGGREGATE: other functions, applied to ranges in which some cells read as blank."""

from copy import copy

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import BLANK, VALUE, Values
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed
from sheetsolve.functions.library.totals import Source
from sheetsolve.functions.runner import as_values, call
from sheetsolve.functions.signature import Kind
from sheetsolve.functions.site import PASSED_ON, Areas, Operand, here, influence, switched, traced
from sheetsolve.functions.table import find
from sheetsolve.graph.nodes import Form

_NESTED = frozenset({"SUBTOTAL", "AGGREGATE"})
_TOTALS = ("AVERAGE", "COUNT", "COUNTA", "MAX", "MIN", "PRODUCT", "STDEV", "STDEVP", "SUM", "VAR")
_OF_RANGES = (*_TOTALS, "VARP", "MEDIAN", "MODE")
_WITH_K = ("LARGE", "SMALL", "PERCENTILE", "QUARTILE", "PERCENTILE.EXC", "QUARTILE.EXC")


def _without_errors(values: Values) -> Values:
    if (errors := values.errors) is None:
        return values
    return Values(values.numbers, np.where(errors, np.uint8(BLANK), values.kinds), values.nodes)


class _Sieve(Store):
    """A view of the store. References into it keep their windows, so running totals stay cheap."""

    def __init__(self, store: Store, rows: Ints, nested: bool, errors: bool) -> None:
        vars(self).update(vars(store))
        self._rows, self._nested, self._errors = rows, nested, errors

    def read(self, slots: Ints, per_cell: bool = False) -> Values:
        skipped = np.isin(self.places(slots)[1], self._rows)
        if self._nested:
            skipped |= here().calls(slots, _NESTED)
        values = super().read(np.where(skipped, 0, slots), per_cell)
        return _without_errors(values) if self._errors else values


def _hidden_rows(reference: Reference, by_hand: bool, by_filter: bool) -> Ints:
    sheet = here().book.sheets[reference.sheet]
    rows, area = sheet.hidden_rows, sheet.filtered
    filtered = (
        np.zeros(len(rows), bool) if area is None else (rows > area.top) & (rows <= area.bottom)
    )
    return rows[np.where(filtered, by_filter, by_hand)]


def _sieved(source: Source, by_hand: bool, by_filter: bool, nested: bool, errors: bool) -> Source:
    def part(reference: Reference) -> Reference:
        view = copy(reference)
        rows = _hidden_rows(reference, by_hand, by_filter)
        view.store = _Sieve(reference.store, rows, nested, errors)
        return view

    if isinstance(source, Values):
        return _without_errors(source) if errors else source
    return Areas(tuple(map(part, source.parts))) if isinstance(source, Areas) else part(source)


def _applied(name: str, sources: list[Source], *rest: Values) -> Values:
    declared = find(name)
    assert declared is not None
    kinds = [Kind.TABLE] * len(sources) + [p.kind for p in declared.signature.fixed[1:]]
    result = as_values(call(declared, kinds, [*sources, *rest]))
    if declared.expands:
        return result
    return traced(PASSED_ON, result.bare, (result,))


def _not_references(sources: tuple[Source, ...]) -> Values | None:
    arrays = [source[:, :1, :1] for source in sources if isinstance(source, Values)]
    return Values.error(VALUE).after(*arrays) if arrays else None


@function("SUBTOTAL", "integer areas+", expands=True, needs_cells=True)
def subtotal(which: Values, *sources: Source) -> Operand:
    hundreds, number = divmod(agreed(which.numbers), 100)
    if hundreds not in (0, 1) or not 1 <= number <= 11:
        return Values.error(VALUE)
    if any(isinstance(source, Values) and source.shape[1:] != (1, 1) for source in sources):
        raise Gap("gives SUBTOTAL an array of references, which sheetsolve does not have")
    sieved = [_sieved(source, bool(hundreds), True, True, False) for source in sources]
    return _not_references(sources) or _applied(_OF_RANGES[number - 1], sieved)


@function("AGGREGATE", "integer integer table+", expands=True, needs_cells=True)
def aggregate(which: Values, options: Values, *sources: Source) -> Operand:
    number, option = agreed(which.numbers), agreed(options.numbers)
    takes_k = number > len(_OF_RANGES)
    if not (1 <= number <= 19 and 0 <= option <= 7) or (takes_k and len(sources) != 2):
        return Values.error(VALUE)
    hidden, errors = bool(option & 1), bool(option & 2)
    sieved = [_sieved(source, hidden, hidden, option < 4, errors) for source in sources]
    if takes_k:
        result = _applied(_WITH_K[number - 14], sieved[:1], as_values(sources[1]))
    else:
        result = _not_references(sources) or _applied(_OF_RANGES[number - 1], sieved)
    return switched(result, influence(*sources), form=Form.GUARD) if errors else result
