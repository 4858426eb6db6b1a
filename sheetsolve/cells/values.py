"""Cell values as arrays: a number, a type tag and, while derivatives are traced, a node."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from sheetsolve.arrays import Bools, Floats, Ints
from sheetsolve.errors import SheetsolveError
from sheetsolve.limits import MOST_CHARACTERS

NUMBER, BLANK, LOGICAL, TEXT = range(4)
FIRST_ERROR = 4
# Neither of these is a value: reading one interrupts the formula, so IFERROR never sees it.
UNCOMPUTABLE = 254
PENDING = 255
SMALLEST = 2.2250738585072014e-308


class ErrorValue(Enum):
    """Excel's error values, in the order of ERROR.TYPE."""

    NULL = "#NULL!"
    DIV0 = "#DIV/0!"
    VALUE = "#VALUE!"
    REF = "#REF!"
    NAME = "#NAME?"
    NUM = "#NUM!"
    NA = "#N/A"
    GETTING_DATA = "#GETTING_DATA"
    SPILL = "#SPILL!"
    CONNECT = "#CONNECT!"
    BLOCKED = "#BLOCKED!"
    UNKNOWN = "#UNKNOWN!"
    FIELD = "#FIELD!"
    CALC = "#CALC!"

    def __str__(self) -> str:
        return self.value

    @property
    def tag(self) -> int:
        return _ERROR_TAGS[self]


ERRORS = list(ErrorValue)
_ERROR_TAGS = {error: tag for tag, error in enumerate(ERRORS, FIRST_ERROR)}
NULL, DIV0, VALUE, REF, NAME, NUM, NA = (error.tag for error in ERRORS[:7])
SPILL, CALC = ErrorValue.SPILL.tag, ErrorValue.CALC.tag

Scalar: TypeAlias = float | bool | str | ErrorValue | None


class Texts:
    """A workbook's distinct strings. A text value holds its position here in place of a number."""

    def __init__(self) -> None:
        self.strings: list[str] = []
        self._positions: dict[str, int] = {}
        self._caseless: dict[str, int] = {}
        self._codes = np.empty(0, np.int64)
        self._coded = self._characters = 0

    def add(self, text: str) -> int:
        position = self._positions.setdefault(text, len(self.strings))
        if position == len(self.strings):
            self.strings.append(text)
            self._characters += len(text)
            if self._characters > MOST_CHARACTERS:
                raise SheetsolveError(
                    f"its texts come to more than the limit of {MOST_CHARACTERS:,} characters. "
                    "Look for a REPT or & that runs away."
                )
        return position

    def caseless(self, positions: Floats) -> Ints:
        """Codes that are equal where Excel holds the texts equal."""
        count = len(self.strings)
        if self._coded < count:
            if count > len(self._codes):
                self._codes = np.resize(self._codes, 2 * count)
            self._codes[self._coded : count] = [
                self._caseless.setdefault(text.lower(), position)
                for position, text in enumerate(self.strings[self._coded :], self._coded)
            ]
            self._coded = count
        return self._codes[positions.astype(np.int64)]

    def encode(self, value: Scalar) -> tuple[float, int]:
        """The number and the tag that stand for a value."""
        if isinstance(value, str):
            return self.add(value), TEXT
        if isinstance(value, bool | np.bool_):
            return float(value), LOGICAL
        if value is None:
            return 0.0, BLANK
        if isinstance(value, ErrorValue):
            return 0.0, value.tag
        return (float(value), NUMBER) if value - value == 0 else (0.0, NUM)

    def decode(self, number: float, tag: int) -> Scalar:
        if tag == NUMBER:
            return number
        if tag == TEXT:
            return self.strings[int(number)]
        if tag == LOGICAL:
            return bool(number)
        return None if tag in (BLANK, UNCOMPUTABLE) else ERRORS[tag - FIRST_ERROR]


class Values:
    """An array of cell values, in three lanes of one shape. Never changed once made.

    In a formula the shape is (cells, rows, columns): the first axis runs over the cells of the
    block, and has length 1 where they all share the value. `tags` is None when all are numbers.
    `nodes` places each element in the graph; it is None when nothing depends on the variables.
    """

    __slots__ = ("nodes", "numbers", "tags")

    def __init__(self, numbers: Floats, tags: Ints | None = None, nodes: Ints | None = None):
        self.numbers = numbers
        self.tags = tags
        self.nodes = nodes

    @classmethod
    def single(cls, number: float = 0.0, tag: int = NUMBER) -> "Values":
        tags = np.array(tag, np.uint8, ndmin=3) if tag else None
        return cls(np.array(number, np.float64, ndmin=3), tags)

    @classmethod
    def error(cls, tag: int) -> "Values":
        return cls.single(0.0, tag)

    @classmethod
    def logical(cls, truth: Bools) -> "Values":
        return cls(truth.astype(np.float64), np.full(truth.shape, LOGICAL, np.uint8))

    @classmethod
    def encode(cls, items: Sequence[Scalar], texts: Texts) -> "Values":
        """A flat array of Python values."""
        pairs = np.array([texts.encode(item) for item in items], np.float64).reshape(-1, 2)
        tags = pairs[:, 1].astype(np.uint8)
        return cls(pairs[:, 0].copy(), tags if tags.any() else None)

    def decode(self, texts: Texts) -> list[Scalar]:
        """The elements as Python values, row by row."""
        numbers: list[Any] = self.numbers.ravel().tolist()
        if self.tags is None:
            return numbers
        return list(map(texts.decode, numbers, self.tags.ravel().tolist()))

    def numbers_or_nan(self) -> Floats:
        """NaN stands for whatever is not a number, blanks and logicals too."""
        return np.where(self.kinds == NUMBER, self.numbers, np.nan)

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.numbers.shape
        return shape

    @property
    def kinds(self) -> Ints:
        """The tags, spelled out even when all are numbers."""
        return np.zeros(self.shape, np.uint8) if self.tags is None else self.tags

    @property
    def bare(self) -> "Values":
        """Without their nodes."""
        return Values(self.numbers, self.tags)

    @property
    def errors(self) -> Ints | None:
        """The tag of each error and 0 elsewhere, or None if there is no error."""
        if self.tags is None or self.tags.max(initial=0) < FIRST_ERROR:
            return None
        return np.where(self.tags >= FIRST_ERROR, self.tags, np.uint8(0))

    def moved(self, move: Callable[[Any], Any]) -> "Values":
        """Rearrange the elements. Each keeps its node, so a selection needs no derivative."""
        return Values(
            move(self.numbers),
            None if self.tags is None else move(self.tags),
            None if self.nodes is None else move(self.nodes),
        )

    def __getitem__(self, index: Any) -> "Values":
        return self.moved(lambda lane: lane[index])

    def reshape(self, *shape: int) -> "Values":
        return self.moved(lambda lane: lane.reshape(shape))

    def broadcast(self, *shape: int) -> "Values":
        if shape == self.shape:
            return self
        return self.moved(lambda lane: np.broadcast_to(lane, shape))

    def failing(self, where: Bools | np.bool_, tag: int | Ints) -> "Values":
        """These values with an error at the places given. An earlier error stays."""
        if not np.any(where):
            return self
        kinds = self.kinds
        where = where & (kinds < FIRST_ERROR)
        tags = np.asarray(np.where(where, tag, kinds), np.uint8)
        nodes = None if self.nodes is None else np.broadcast_to(self.nodes, tags.shape)
        return Values(np.where(where, 0.0, self.numbers), tags, nodes)

    def after(self, *arguments: "Values") -> "Values":
        """These values, except where an argument is an error: there, the first such error."""
        result = self
        for argument in reversed(arguments):
            if (errors := argument.errors) is not None:
                tags: Ints = np.where(errors, errors, result.kinds)
                nodes = None if self.nodes is None else np.broadcast_to(self.nodes, tags.shape)
                result = Values(np.where(errors, 0.0, result.numbers), tags, nodes)
        return result


def flushed(numbers: Floats) -> Floats:
    """As a cell holds them. Excel has no -0, and takes a subnormal number for 0."""
    if numbers.size == 1:  # the commonest case, where NumPy is slow
        return numbers if abs(numbers.item()) >= SMALLEST else np.zeros(numbers.shape)
    tiny = np.abs(numbers) < SMALLEST
    return np.where(tiny, 0.0, numbers) if np.count_nonzero(tiny) else numbers


def combined(parts: Sequence[Values], combine: Callable[[list[Any]], Any]) -> Values:
    """Several arrays made into one, lane by lane."""
    tags = nodes = None
    if any(part.tags is not None for part in parts):
        tags = combine([part.kinds for part in parts])
    if any(part.nodes is not None for part in parts):
        nodes = combine(
            [np.zeros(p.shape, np.int64) if p.nodes is None else p.nodes for p in parts]
        )
    return Values(combine([part.numbers for part in parts]), tags, nodes)


def concatenate(parts: Sequence[Values], axis: int = 0) -> Values:
    if len(parts) == 1:
        return parts[0]
    return combined(parts, lambda lanes: np.concatenate(lanes, axis))


def select(condition: Bools, chosen: Values, otherwise: Values) -> Values:
    return combined([chosen, otherwise], lambda lanes: np.where(condition, *lanes))


ZERO = Values.single(0.0)
ONE = Values.single(1.0)
EMPTY = Values.single(0.0, BLANK)
