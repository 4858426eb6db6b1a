"""Predictions from the user's own sheet, at values that are given for its columns of data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.cells.address import column_letters
from sheetsolve.cells.headings import plain_name, without_unit
from sheetsolve.cells.store import Store
from sheetsolve.cells.values import NUMBER, TEXT, Values
from sheetsolve.errors import SheetsolveError
from sheetsolve.fitting.columns import FitCells, fit_cells, sources
from sheetsolve.fitting.grouping import Group, grouping
from sheetsolve.fitting.intervals import Uncertainty
from sheetsolve.fitting.new_rows import Curve
from sheetsolve.fitting.observations import FitRows, fit_rows
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels
from sheetsolve.model.locate import side
from sheetsolve.results.diagnostics import listed
from sheetsolve.results.fit import Fit
from sheetsolve.results.parts import spelled
from sheetsolve.results.predictions import Origins, Prediction, prediction_notices


@dataclass(frozen=True)
class _Input:
    """A column of data, or a row if the data run across."""

    slots: Ints
    line: str  # its letters, or its number
    name: str

    @classmethod
    def of(cls, cells: FitCells, labels: Labels, slots: Ints) -> "_Input":
        _, row, column = map(int, cells.store.places(slots.max()))
        line = column_letters(column) if cells.down else str(row)
        return cls(slots, line, labels.heading(slots[cells.sets[0].rows]) or line)


def _meant(compiled: Compiled, inputs: Sequence[_Input], name: str) -> int:
    """By its heading, with or without a unit; else by its letter, or by cells in it."""
    wanted = plain_name(name)
    tests = [
        [one.name == name for one in inputs],
        [plain_name(one.name) == wanted for one in inputs],
        [plain_name(without_unit(one.name)) == wanted for one in inputs],
        [one.line.casefold() == wanted for one in inputs],
    ]
    for matches in tests:
        if sum(matches) == 1:
            return matches.index(True)
    try:
        slots = side(compiled.calculator, name, compiled.model.sheet, cells_only=True).slots
    except SheetsolveError:
        slots = np.empty(0, np.int64)
    matches = [bool(np.isin(slots, one.slots).any()) for one in inputs]
    if sum(matches) != 1:
        raise SheetsolveError(
            f"--at names {name}, which is not one column of the fit's data. Name "
            f"{listed([one.name for one in inputs])}, by heading or by a cell."
        )
    return matches.index(True)


def _in_kind(store: Store, column: _Input, given: Values) -> Floats:
    """A text must be one that the column has, in any letter case."""
    texts, has = store.book.texts, store.tags[column.slots] == TEXT
    if not has.any():
        if (given.kinds != NUMBER).any():
            raise SheetsolveError(f"{column.name} holds numbers. Give --at a number for it.")
        return given.numbers
    known = {texts.strings[int(n)]: n for n in np.unique(store.numbers[column.slots[has]]).tolist()}
    plain = {plain_name(text): number for text, number in known.items()}
    wanted = [str(texts.decode(*pair)) for pair in zip(given.numbers, given.kinds)]
    for text in (text for text in wanted if plain_name(text) not in plain):
        raise SheetsolveError(
            f"{column.name} is never {text!r} in the data. Give --at one of {listed(list(known))}."
        )
    return np.array([plain[plain_name(text)] for text in wanted])


def _new_rows(compiled: Compiled, inputs: Sequence[_Input], at: Mapping[str, Values]) -> Floats:
    given = {_meant(compiled, inputs, name): values for name, values in at.items()}
    if len(given) < len(at):
        raise SheetsolveError("--at names one column in two ways. Name it once.")
    if missing := [one.name for i, one in enumerate(inputs) if i not in given]:
        raise SheetsolveError(
            f'the estimate also reads {listed(missing)}. Add --at "{missing[0]}=VALUE".'
        )
    store = compiled.calculator.store
    return np.column_stack([_in_kind(store, one, given[i]) for i, one in enumerate(inputs)])


def _no_curve() -> SheetsolveError:
    return SheetsolveError(
        "--at cannot predict from this sheet: a row's estimate does not follow from that row's "
        "data alone, as in a recurrence or a running total. Add a row to the sheet instead."
    )


def _refuse_unlike(compiled: Compiled, fitted: Ints) -> None:
    formulas, store = compiled.calculator.formulas, compiled.calculator.store
    if (unlike := np.flatnonzero(formulas.owners[fitted] != formulas.owners[fitted[0]])).size:
        first, other = store.addresses(fitted[[0, unlike[0]]])
        raise SheetsolveError(
            f"--at cannot tell which formula a new row would have, as {first} and {other} differ. "
            "Give all the rows one formula, with IF on a column that says which case a row is, or "
            "add a row to the sheet instead.",
            other,
        )


def _of_one_set(
    cells: FitCells, own: Ints, curve: Curve, fit: Fit, inputs: Sequence[_Input], new: Floats
) -> tuple[Prediction, ...]:
    if (bands := curve.at(new, Uncertainty.of(fit))) is None:
        raise _no_curve()
    store, entries, ranges, places = cells.store, {}, {}, {}
    for one, values in zip(inputs, new.T.tolist()):
        name, tags = one.name + f" ({one.line})" * (one.name in entries), store.tags[one.slots]
        places[name] = str(store.address(one.slots[tags.argmin()]))
        if TEXT in tags:
            entries[name] = [store.book.texts.strings[int(value)] for value in values]
        else:
            entries[name], ranges[name] = values, store.numbers[one.slots[tags == NUMBER]]
    response = None if cells.transform else cells.addresses(own[:1])[0]
    found = bands.predictions(
        range(1, len(new) + 1), entries, ranges, Origins(places, response, {})
    )
    for failed in (one for one in found if np.isnan(one.prediction)):
        place = ", ".join(f"{name} is {spelled(value)}" for name, value in failed.inputs.items())
        raise SheetsolveError(f"the sheet's estimate has no value where {place}. Change --at.")
    return found


def _curve(
    compiled: Compiled,
    x: Floats,
    rows: FitRows,
    cells: FitCells,
    own: Ints,
    inputs: Sequence[_Input],
) -> Curve | None:
    columns = [one.slots for one in inputs]
    if cells.fitted is None:
        return Curve.of_misses(compiled, x, rows, own, columns)
    return Curve.of(compiled, x, cells.fitted[own], columns)


def _data_sets(compiled: Compiled, cells: FitCells, labels: Labels) -> Sequence[Group]:
    """Side by side, or stacked in one column with coefficients of their own."""
    stacked = grouping(compiled, replace(cells, inputs=[]), labels, False, None)
    if stacked.own_coefficients and len(stacked.groups) > len(cells.sets):
        return stacked.groups
    observed = cells.observed
    names = ("" if observed is None else labels.heading(observed[one.rows]) for one in cells.sets)
    return [Group(name or str(i + 1), cells.sets[i].rows) for i, name in enumerate(names)]


def predictions(
    compiled: Compiled, labels: Labels, fit: Fit, x: Floats, at: Mapping[str, Values]
) -> tuple[tuple[Prediction, ...], list[str]]:
    """With notices. Where several data sets are fitted at once, each has its own predictions."""
    rows = fit_rows(compiled, x)
    assert rows
    compiled.cone.evaluate(x)
    cells = fit_cells(compiled, rows)
    inputs = [_Input.of(cells, labels, slots) for slots in sources(compiled, cells)]
    if not inputs or cells.recurrent:
        raise _no_curve()
    new, found = _new_rows(compiled, inputs, at), []
    sets = _data_sets(compiled, cells, labels)
    for name, own in sets:
        parts = [replace(one, slots=one.slots[own]) for one in inputs]
        if (curve := _curve(compiled, x, rows, cells, own, parts)) is None:
            if cells.fitted is not None:
                _refuse_unlike(compiled, cells.fitted[own])
            raise _no_curve()
        for one in _of_one_set(cells, own, curve, fit, parts, new):
            if len(sets) > 1:
                one = replace(one, inputs={"Data set": name, **one.inputs})
            found.append(one)
    notices = [f"Predictions are of {fit.response}."] * bool(cells.transform)
    return tuple(found), notices + prediction_notices(fit, found)
