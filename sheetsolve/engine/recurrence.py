"""Cells that each read the one before: a balance, a smoothed level, a loan table.

NumPy cannot run such a chain at once, and the evaluator is slow for one cell at a time. So the
values are first guessed, by chaining the functions' plain-number kernels as lazy iterators. Then
the evaluator checks all the guesses together. Where each cell's formula gives back its guess, the
guesses are the values. That check is also the pass that records the derivatives.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np

from sheetsolve.arrays import Ints
from sheetsolve.cells.interruptions import Gap, Pending, Split
from sheetsolve.cells.reference import Reference
from sheetsolve.cells.values import BLANK, LOGICAL, NUM, NUMBER, PENDING, TEXT, Values, concatenate
from sheetsolve.engine.evaluator import Evaluator
from sheetsolve.engine.steps import Step
from sheetsolve.formula.syntax import Call, Node
from sheetsolve.functions.library.references import intersected
from sheetsolve.functions.runner import as_values
from sheetsolve.functions.signature import SCALARS
from sheetsolve.functions.table import find
from sheetsolve.graph.nodes import Loop, Operation

_WIDEST = 64
_LONGEST_CHAIN = 500  # the iterators nest on the C stack, which is small in some threads
# Given how many of the block's cells to skip, the values for the rest.
Stream = Callable[[int], Iterator[Any]]


class Unguessable(Exception):
    """Some function on the chain has no plain-number kernel."""


class _Other(float):
    """A text or an error: NaN to arithmetic, but itself where a formula only passes it on."""

    value: tuple[float, int]


def _other(number: float, tag: int) -> _Other:
    made = _Other(np.nan)
    made.value = number, tag
    return made


def _plain(values: Values) -> list[Any]:
    items: list[Any] = values.numbers.tolist()
    if values.tags is not None:
        for i in np.flatnonzero(values.tags >= TEXT).tolist():
            items[i] = _other(items[i], values.tags[i])
    return items


class Recurrence:
    """`steps` has one step for each block, with its cells in the order of calculation."""

    def __init__(
        self, steps: list[Step], ranks: Sequence[Ints], levels: Ints, slowly: Callable[[], None]
    ) -> None:
        self.steps, self.ranks, self.levels, self.slowly = steps, ranks, levels, slowly
        self.session = steps[0].session
        self.store = self.session.formulas.store
        self.order = np.argsort(np.concatenate(ranks))
        self.outputs = np.concatenate([step.outputs.ravel() for step in steps])[self.order]
        self.blocks = np.repeat(np.arange(len(steps)), list(map(len, ranks)))[self.order]
        self._rank_at = np.full(len(self.store), -1)
        self._rank_at[self.outputs] = np.arange(len(self.outputs))
        # Learnt from wrong guesses: each block's usual type, and what its NaNs turn out to be.
        self._usual = np.full(len(steps), NUMBER, np.uint8)
        self._fillers = np.tile([0.0, NUM], (len(steps), 1))
        self._guesses: list[Any] = []
        self._places: dict[tuple[int, bytes], list[int]] = {}
        self._mixed = False  # some cell can be a text or a logical

    def run(self) -> None:
        self._guesses = [np.nan] * len(self.outputs)
        with self.session.untraced():
            streams = [self._plan(step) for step in self.steps]
        start: int | None = 0
        try:
            for _ in range(4 + 2 * min(len(self.steps), 10)):
                self._guess(streams, start or 0)
                if (start := self._check()) is None:
                    return
        except (Pending, Split, Gap, ArithmeticError, ValueError):
            pass
        finally:
            self._guesses = []
        self.store.tags[self.outputs] = PENDING
        self.slowly()

    def _plan(self, step: Step) -> Stream:
        step.evaluator.graph, step.evaluator.seed = None, self.session.seed
        if step.block.is_array:
            raise Unguessable
        try:
            with step.evaluator as evaluator:
                return self._streams(evaluator, step.block.root, True)[0]
        except (Pending, Split, Gap, RecursionError):
            raise Unguessable from None

    def _streams(self, evaluator: Evaluator, node: Node, one: bool) -> list[Stream]:
        """One stream for a value, or one for each cell of a small range."""
        try:
            operand = evaluator.operand(node, evaluator.top, False)
        except Pending:
            if not isinstance(node, Call):
                raise
            return [self._applied(evaluator, node)]
        if isinstance(operand, Reference) and one:
            operand = intersected(operand)
        array = operand.slots if isinstance(operand, Reference) else as_values(operand).numbers
        if array[0].size > (1 if one else _WIDEST):
            raise Unguessable
        if isinstance(operand, Reference):
            columns = operand.slots.reshape(len(array), -1).T
            return [self._read(slots, len(evaluator.rows)) for slots in columns]
        values = as_values(operand).reshape(len(array), -1)
        return [self._given(values[:, i]) for i in range(values.shape[1])]

    def _applied(self, evaluator: Evaluator, node: Call) -> Stream:
        function = find(node.name)
        if function is None or (quick := function.quick) is None or node.chained > _LONGEST_CHAIN:
            raise Unguessable
        inputs: list[Stream] = []
        for i, parameter in enumerate(function.signature.parameters(len(node.arguments)) or ()):
            if i < len(node.arguments):
                inputs += self._streams(evaluator, node.arguments[i], parameter.kind in SCALARS)
            elif isinstance(parameter.default, float | bool):
                inputs.append(self._given(Values(np.array([parameter.default], float))))
        return lambda skip: map(quick, *(stream(skip) for stream in inputs))

    def _given(self, values: Values) -> Stream:
        items = _plain(values)
        return lambda skip: repeat(items[0]) if len(items) == 1 else islice(items, skip, None)

    def _read(self, slots: Ints, count: int) -> Stream:
        ranks = self._rank_at[slots]
        outside = ranks < 0
        known = self.store.read(slots[outside])
        if outside.all():
            return self._given(known)
        ranks[outside] = len(self._guesses) + np.arange(known.shape[0])
        self._guesses += _plain(known)
        # Making the list costs as much as using it, and every run wants the same ones.
        if (key := (count, ranks.tobytes())) not in self._places:
            self._places[key] = np.broadcast_to(ranks, count).tolist()
        places, guesses = self._places[key], self._guesses
        return lambda skip: map(guesses.__getitem__, islice(places, skip, None))

    def _guess(self, streams: list[Stream], start: int) -> None:
        """Put guesses in the store, for the cells from one rank on."""
        guesses, stop, blocks = self._guesses, len(self.outputs), self.blocks[start:]
        flows = [s(int(ranks.searchsorted(start))) for s, ranks in zip(streams, self.ranks)]
        results = (
            flows[0] if len(flows) == 1 else map(next, map(flows.__getitem__, blocks.tolist()))
        )
        deque(map(guesses.__setitem__, range(start, stop), results), maxlen=0)
        numbers, tags = np.array(guesses[start:stop], np.float64), self._usual[blocks]
        for i in np.flatnonzero(~np.isfinite(numbers)).tolist():
            guess = guesses[start + i]
            numbers[i], tags[i] = guess.value if type(guess) is _Other else self._fillers[blocks[i]]
        self.store.write(self.outputs[start:], Values(numbers, tags))

    def _check(self) -> int | None:
        """None if the guesses hold. Else mend the first wrong one, and give the rank after it."""
        store, graph, count = self.store, self.session.graph, len(self.outputs)
        if graph and store.nodes is not None:
            first, entries = mark = graph.mark()
            store.nodes[self.outputs] = graph.allocate((count,), count)
            if self._mixed:
                graph.mix(first)
        wrong = np.zeros(1, int)
        try:
            parts = [step.evaluate().broadcast(*step.outputs.shape) for step in self.steps]
            true = concatenate(parts).reshape(-1)[self.order]
            numbers = store.numbers[self.outputs]
            # NumPy's kernels for one number and for many may differ in the last place.
            close = np.abs(numbers - true.numbers) <= 1e-15 * np.abs(numbers)
            wrong = np.flatnonzero(~close | (store.tags[self.outputs] != true.kinds))
        finally:
            if graph and wrong.size:
                graph.rewind(mark)
        if not wrong.size:
            if graph and not self._mixed and not graph.is_plain(true):
                graph.rewind(mark)
                self._mixed = True
                return self._check()
            if graph:
                inner = [entry for entry in graph.entries[entries:] if isinstance(entry, Operation)]
                loop = Loop(first, numbers, inner, true, self.blocks, self.levels, graph.size)
                graph.entries[entries:] = [loop]
            return None
        rank = int(wrong[0])
        mended, block = true[rank : rank + 1], self.blocks[rank]
        store.write(self.outputs[rank : rank + 1], mended)
        self._guesses[rank] = _plain(mended)[0]
        if (tag := mended.kinds[0]) in (NUMBER, BLANK, LOGICAL):
            self._usual[block] = tag
        else:
            self._fillers[block] = mended.numbers[0], tag
        return rank + 1
