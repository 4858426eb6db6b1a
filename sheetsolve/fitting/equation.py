"""The formula of a fit's estimates as an equation, with the sheet's words in place of its cells."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.store import key, places
from sheetsolve.cells.values import NUMBER, Scalar
from sheetsolve.fitting import words
from sheetsolve.fitting.columns import FitCells, rows_back
from sheetsolve.fitting.observations import FitRows
from sheetsolve.fitting.pieces import MOST_PIECES, alike_rows
from sheetsolve.fitting.reading import references, unguarded
from sheetsolve.fitting.words import Names, plain_figure
from sheetsolve.formula.syntax import Call, Literal, Name, Node
from sheetsolve.formula.tokens import Varying
from sheetsolve.model.compilation import Compiled
from sheetsolve.model.labels import Labels

_MOST_PARTS = 150
_CALCULATED_DIGITS = 10  # of a cell that no coefficient changes, such as the mean of x
_COMPARISON, _SUM, _PRODUCT, _POWER, _ATOM = range(5)
_OPERATORS = {
    **{symbol: (f" {symbol} ", _COMPARISON) for symbol in ("=", "<>", "<", "<=", ">", ">=", "&")},
    "+": (" + ", _SUM),
    "-": (" − ", _SUM),
    "*": (" × ", _PRODUCT),
    "/": (" / ", _PRODUCT),
    "^": ("^", _POWER),
}


class _Unspellable(Exception):
    """The formula is too long to read, or has a part that no words stand for."""


class _Text(NamedTuple):
    words: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.words if self.binding >= binding else f"({self.words})"


def _joined(symbol: str, left: _Text, right: _Text) -> _Text:
    if symbol in "+-" and right.words.startswith("-") and right.binding == _PRODUCT:
        symbol, right = "+" if symbol == "-" else "-", _Text(right.words[1:], _PRODUCT)
    spaced, binding = _OPERATORS[symbol]
    after = _ATOM if right.words.startswith("-") else binding + (symbol not in "+*")
    return _Text(left.within(binding + (symbol == "^")) + spaced + right.within(after), binding)


def _value(value: Scalar, as_typed: bool = False) -> _Text:
    if isinstance(value, float):
        text = plain_figure(value).replace(",", "" if as_typed else ",")
        return _Text(text, _PRODUCT if value < 0 else _ATOM)
    if isinstance(value, str):
        return _Text(f'"{value}"')
    return _Text("" if value is None else str(value).upper())


def _named(name: str) -> _Text:
    return _Text(name, _COMPARISON if words.has_operator(name) else _ATOM)


def _symbol(node: Node) -> str:
    return node.name.removeprefix("last") if isinstance(node, Call) else ""


class _Speller:
    """It follows one row. `shown` has a name or a value for each coefficient."""

    def __init__(
        self,
        compiled: Compiled,
        cells: FitCells,
        labels: Labels,
        names: Names,
        row: int,
        shown: Sequence[str | float],
    ) -> None:
        self.formulas, self.store = compiled.calculator.formulas, cells.store
        self.cells, self.labels, self.row, self.parts = cells, labels, row, 0
        self.by_name, self.moving = isinstance(shown[0], str), compiled.cone.affected
        self.names, self.headings = names, dict[str, str]()  # the column that each one is over
        self.known = dict[int, str | float](zip(compiled.model.variables.slots.tolist(), shown))
        self.own = own = next(one for one in cells.sets if row in one.rows)
        place = own.rows.searchsorted(row)
        self.columns = {int(slots[place]): slots for slots in (*own.inputs, *own.steps)}
        self.observed = None if cells.observed is None else cells.observed[own.rows]
        self.observation = set() if self.observed is None else {int(self.observed[place])} - {0}
        self.everywhere = set.intersection(
            *({slot for _, slot in one.settings} for one in cells.sets)
        )

    def formula(self, slot: int) -> _Text:
        if (block := self.formulas.block_at(slot)) is None:
            raise _Unspellable
        return self._node(slot, block.root)

    def _column(self, slots: Ints, back: int) -> _Text:
        heading = words.column_name(self.cells, self.labels, slots)
        name, line = self.names.short(heading), words.line_name(self.cells, slots)
        if self.headings.setdefault(heading, line) != line:
            name = f"{name} in {line}"
        text = words.lagged(self.cells, name, back)
        return _Text(text, _COMPARISON) if abs(back) > 1 else _named(text)

    def _coefficient(self, shown: str | float) -> _Text:
        if not isinstance(shown, str):
            return _value(shown)
        return _named(self.names.short(shown) + " coefficient" * (shown in self.headings))

    def _cell(self, slot: int) -> _Text:
        cells, store = self.cells, self.store
        if slot in self.known:
            return self._coefficient(self.known[slot])
        if cells.recurrent and cells.fitted is not None:
            axis = 1 if cells.down else 2
            own, home = store.places(slot), store.places(cells.fitted[self.row])
            is_setting = slot in self.everywhere
            if own[0] == home[0] and not is_setting:
                step = key(0, 1, 0) if cells.down else key(0, 0, 1)
                pair = store.index.find(store.keys[slot] - np.array([step, 0]))
                return self._column(pair, max(int(home[axis] - own[axis]), 0))
        if slot in self.moving:
            return self.formula(slot)
        if slot in self.columns:
            slots = self.columns[slot]
            return self._column(slots, rows_back(cells, slots, self.own.rows))
        if slot in self.observation and self.observed is not None:
            name = self._column(self.observed, 0)
            return name._replace(words=f"observed {name.words}")
        if within := [slots for slots in self.columns.values() if slot in slots]:
            if self.by_name and within[0][0] == slot:
                name = self._column(within[0], 0)
                return name._replace(words=f"first {name.words}")
        elif self.by_name or slot not in self.everywhere:
            label = self.labels.short(np.array([slot]))[0]
            if label and (slot in self.everywhere or len(cells.sets) > 1):
                return _named(self.names.short(label))
        if store.tags[slot] != NUMBER:
            return _value(store.value(slot))
        digits = words.ALL_DIGITS if self.formulas.owners[slot] < 0 else _CALCULATED_DIGITS
        return _value(float(f"{store.numbers[slot]:.{digits}g}"))

    def _reference(self, slot: int, node: Node) -> Reference | None:
        block = self.formulas.block_at(slot)
        assert block
        while isinstance(node, Name) and (
            found := self.formulas.names.definition(node, block.sheet)
        ):
            self._count()
            node = found
        bound = block.bound.get(node)
        return bound[self.formulas.positions[[slot]]] if isinstance(bound, Reference) else None

    def _range(self, reference: Reference) -> _Text:
        if reference.is_cell:
            return self._cell(int(reference.slots.item()))
        occupied = set(reference.occupied().tolist())
        own = self.columns.keys() & occupied or self.observation & occupied
        return self._cell(own.pop()) if len(own) == 1 else _Text(reference.bounds.spelled())

    def _products(self, slot: int, call: Call) -> _Text | None:
        """SUMPRODUCT of the coefficients and a row of data, written out."""
        ranges = [self._reference(slot, argument) for argument in call.arguments]
        sizes = {one.bounds.height * one.bounds.width if one else 0 for one in ranges}
        if len(ranges) != 2 or len(sizes) > 1 or not 0 < min(sizes) < _MOST_PARTS:
            return None
        pairs = zip(*(one.slots.ravel().tolist() for one in ranges if one))
        total, *rest = (_joined("*", *map(self._cell, pair)) for pair in pairs)
        for term in rest:
            total = _joined("+", total, term)
        return total

    def _count(self) -> None:
        self.parts += 1
        if self.parts > _MOST_PARTS:
            raise _Unspellable

    def _node(self, slot: int, node: Node) -> _Text:
        self._count()
        node, block = unguarded(node), self.formulas.block_at(slot)
        assert block
        if reference := self._reference(slot, node):
            return self._range(reference)
        if isinstance(node, Literal):
            if isinstance(node.value, Varying):
                return _value(float(node.value.values[self.formulas.positions[slot]]), True)
            return _value(node.value, True)
        if isinstance(node, Name):
            definition = self.formulas.names.definition(node, block.sheet)
            local = _Text(node.name.removeprefix("_xlpm."))
            return self._node(slot, definition) if definition else local
        if not isinstance(node, Call):
            raise _Unspellable
        if node.name == "SUMPRODUCT" and (written := self._products(slot, node)):
            return written
        symbol, parts = _symbol(node), [self._node(slot, one) for one in node.arguments]
        if symbol in _OPERATORS:
            return _joined(symbol, *parts)
        if symbol == "negate":
            plain = parts[0].binding in (_PRODUCT, _ATOM) and not parts[0].words.startswith("-")
            return _Text(f"-{parts[0].words}" if plain else f"-({parts[0].words})", _PRODUCT)
        if symbol == "%":
            return _Text(parts[0].within(_ATOM) + "%")
        if symbol == "SINGLE":
            return parts[0]
        if not symbol.isupper():
            raise _Unspellable
        return _Text(f"{symbol}({', '.join(part.words for part in parts)})")

    def _reads(self, slot: int, node: Node, wanted: int) -> bool:
        """Whether part of a formula names the cell with some key."""
        block, (sheet, row, column) = self.formulas.block_at(slot), places(wanted)
        assert block
        ranges = references(self.formulas, block, node)
        own = (one[self.formulas.positions[[slot]]] for one in ranges if one.sheet == sheet)
        return any(
            top <= row <= bottom and left <= column <= right
            for top, left, bottom, right in (one.bounds for one in own)
        )

    def rest_of_miss(self, slot: int, observed: int) -> _Text:
        """The estimate, where it has no cell of its own, as in (B2-a*EXP(b*A2))^2."""
        block = self.formulas.block_at(slot)
        if block is None:
            raise _Unspellable
        node, others = block.root, list[tuple[bool, Node]]()
        while isinstance(node := unguarded(node), Call):
            self._count()
            having = [i for i, one in enumerate(node.arguments) if self._reads(slot, one, observed)]
            if _symbol(node) in ("+", "-", "SUMXMY2") and len(having) == 1:
                # In the observation's own sum, a term that is added counts against the estimate.
                if having == [1] and _symbol(node) != "+":
                    others = [(not added, one) for added, one in others]
                others.insert(0, (_symbol(node) != "+", node.arguments[1 - having[0]]))
            elif not having or (others and len(node.arguments) > 1):
                raise _Unspellable
            node = node.arguments[having[0]]
        if not others:
            raise _Unspellable
        total = _Text("0")
        for i, (added, one) in enumerate(others):
            part = self._node(slot, one)
            total = part if added and not i else _joined("+" if added else "-", total, part)
        return total

    def estimate(self, rows: FitRows) -> str:
        cells, row, self.parts = self.cells, self.row, 0
        if cells.fitted is not None:
            return self.formula(int(cells.fitted[row])).words
        if cells.observed_keys is None:
            raise _Unspellable
        return self.rest_of_miss(int(rows.homes.slots[row]), int(cells.observed_keys[row])).words


def _typical_row(cells: FitCells, rows: Ints) -> int:
    """The last with no cell that all rows read, since $B$9 and B9 would pass for each other."""
    own, observed = next(one for one in cells.sets if rows[-1] in one.rows), cells.observed
    settings, places = [slot for _, slot in own.settings], own.rows.searchsorted(rows)
    columns = [slots[places] for slots in own.inputs]
    columns += [] if observed is None else [observed[rows]]
    plain = rows[~np.isin(columns, settings).any(axis=0)] if columns else rows
    return int(plain[-1] if plain.size else rows[-1])


def formula_equations(
    compiled: Compiled,
    rows: FitRows,
    cells: FitCells,
    labels: Labels,
    names: Names,
    coefficients: tuple[Sequence[str], Sequence[float]],
    where: Callable[[Ints], str | None],
) -> tuple[str, str] | None:
    """With the coefficients' names, and with their values. `where` says where a piece holds."""
    response = words.response(cells, labels)
    if cells.recurrent and cells.fitted is not None:
        response = labels.heading(cells.fitted) or response
    names.short(response)
    pieces: dict[tuple[str, str], list[Ints]] = {}
    kinds = alike_rows(compiled, rows, cells)
    spellers = [
        [_Speller(compiled, cells, labels, names, row, shown) for shown in coefficients]
        for row in (_typical_row(cells, own) for own in kinds)
    ]
    try:
        for by_name, _ in spellers:  # to meet all the names that must be told apart
            by_name.estimate(rows)
        for own, (by_name, by_value) in zip(kinds, spellers):
            pieces.setdefault((by_name.estimate(rows), by_value.estimate(rows)), []).append(own)
    except _Unspellable:
        return None
    if not 0 < len(pieces) <= MOST_PIECES:
        return None
    places: list[str | None] = [""]
    if len(pieces) > 1:
        places = [where(np.sort(np.concatenate(own))) for own in pieces.values()]
    if None in places:
        return None
    left = _named(names.short(words.left_side(response))).words
    named, valued = (
        f"{left} = " + "; ".join(f"{text}{place}" for text, place in zip(texts, places))
        for texts in zip(*pieces)
    )
    return named, valued
