"""Keeping the given constants of a detected fit, such as a dose or a time step, out of it."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice, product

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.cells.address import quoted
from sheetsolve.cells.store import key
from sheetsolve.cells.values import BLANK
from sheetsolve.engine.calculator import Calculator
from sheetsolve.errors import SheetsolveError
from sheetsolve.functions.spelling import looks_typed
from sheetsolve.model.branches import Part, compared
from sheetsolve.model.confounding import Group, groups
from sheetsolve.model.detection import Candidate
from sheetsolve.model.given_signs import Mark, Readers, mark, names_a_limit
from sheetsolve.model.labels import Labels
from sheetsolve.model.locate import side_of
from sheetsolve.model.model import Model
from sheetsolve.model.surroundings import Surroundings

_MOST_CONSTANTS = 40  # more than these are a table of coefficients, all of a kind
_MOST_IN_DOUBT, _MOST_CHOICES = 6, 4
_OF_GROUPS = "were typed for only some of the rows"


class _Sorting:
    def __init__(self, calculator: Calculator, fit: Candidate, held: Ints) -> None:
        self.calculator, self.fit, self.store = calculator, fit, calculator.store
        self.slots = slots = fit.model.variables.slots
        self.free: Bools = ~np.isin(slots, held)
        self.values = self.store.numbers[slots]
        self.real: Bools = (self.values != 0) & (self.values != 1)
        self.typed: Bools = np.array([looks_typed(v) for v in self.values.tolist()])
        self.readers = Readers(calculator, fit)
        around = [Surroundings.of(self.store, slot) for slot in slots.tolist()]
        # One heading over them all, such as "Parameters", tells none from another.
        if len({one.section for one in around}) == 1:
            around = [replace(one, section="") for one in around]
        alike = ~self.real & ((self.values[:, None] == self.values).sum(axis=1) > 1)
        marks, self.sources = zip(*(mark(one, around, like) for one, like in zip(around, alike)))
        self.marks = np.array(marks)
        kinds = ((np.isin(slots, kind.slots), kind.heading) for kind in fit.kinds)
        self.levels = [kind for kind in kinds if self._may_be_levels(*kind)]
        self.is_level: Bools = np.any([self.free & False, *(m for m, _ in self.levels)], axis=0)
        self.lines: list[tuple[Ints, str]] = []  # that are held, with one notice for each
        self.reasons: dict[int, str] = {}
        self.doubt: SheetsolveError | None = None

    @cached_property
    def labels(self) -> list[str]:
        return Labels(self.store).short(self.slots)

    @cached_property
    def tables(self) -> list[Bools]:
        """The typed numbers that each lookup chooses from."""
        return [table for table in self.readers.tables() if self._may_be_levels(table, False)]

    def local(self, slots: Ints) -> str:
        home = quoted(self.calculator.book.sheets[self.fit.model.sheet].name) + "!"
        return str(side_of(self.calculator, slots)).replace(home, "")

    def called(self, position: int) -> str:
        cell, label = self.local(self.slots[position : position + 1]), self.labels[position]
        return f'{cell} ("{label}")' if label else cell

    def hold(self, reasons: dict[int, str]) -> bool:
        """Unless that would leave nothing to fit."""
        reasons = {position: why for position, why in reasons.items() if self.free[position]}
        if not 0 < len(reasons) < self.free.sum():
            return False
        self.reasons |= reasons
        self.free[list(reasons)] = False
        return True

    def hold_together(self, members: Bools, what: str) -> bool:
        positions = np.flatnonzero(members & self.free)
        if held := self.hold(dict.fromkeys(positions.tolist(), "")):
            self.lines.append((positions, what))
        return held

    def _list_of(self, members: Bools) -> Bools:
        """With the constants that stand side by side with them, as far as those run."""
        keys, count = self.store.keys[self.slots], 0
        steps = np.array([0, key(0, 1, 0), key(0, 0, 1)])
        while count < (count := members.sum()):
            members = np.isin(keys, keys[members, None] + np.append(steps, -steps))
        return members

    def _may_be_levels(self, members: Bools, heading: bool) -> bool:
        """As each group's own dose or temperature looks, but each group's own guess too."""
        if not self.real[members].any() or (self.marks[members] == Mark.FITTED).any():
            return False
        steps = np.diff(self.values[members])
        if heading and ((steps > 0).all() or (steps < 0).all() or self.typed[members].any()):
            return bool(steps.any())
        return bool(self.typed[members].all() and (steps.any() or not steps.size))

    def by_headings(self) -> None:
        """One line may head the sets' columns and one their rows. More may as well be guesses."""
        headings = [members for members, heading in self.levels if heading]
        across = [np.ptp(self.store.places(self.slots[members])[1]) == 0 for members in headings]
        for members, way in zip(headings, across):
            if across.count(way) == 1:
                self.hold_together(members, "head the sets of data")

    def by_levels(self) -> None:
        """Groups' typed numbers, unless they are in one list with the other cells' guesses."""
        guesses = self.free & ~self.is_level & self.real & self.typed & (self.marks != Mark.FITTED)
        self.hold_together(self.is_level & ~self._list_of(guesses), _OF_GROUPS)

    def by_themselves(self) -> None:
        """Constants that are given whether or not the data could determine them."""
        given = np.flatnonzero(self.marks == Mark.GIVEN).tolist()
        self.hold({i: f"{self.sources[i]} says that it is given" for i in given})
        if (self.marks == Mark.FITTED).any():
            listed = np.flatnonzero((self.marks == Mark.AMONG_INPUTS) & self.real).tolist()
            self.hold(
                {i: f"it is under {self.sources[i]}, apart from the fitted cells" for i in listed}
            )
        axes = self.readers.axes()
        self.hold({i: f"it builds the x values in {self.local(b.slots)}" for i, b in axes.items()})
        known = self.real & (self.marks != Mark.FITTED)
        self._by_parts(known)
        seeds = [seed for seed in self.readers.seeds() if known[seed[0]].all()]
        others = self.free & self.real & ~np.any([read for read, *_ in seeds], axis=0)
        # A starting state may be a guess, unless something else shows that it is not.
        self.hold(
            {
                i: f"it sets the state that the rows start from, in {self.local(np.array([slot]))}"
                for read, slot, with_a_given in seeds
                if axes or with_a_given or not others.any()
                for i in np.flatnonzero(read).tolist()
            }
        )

    def _by_parts(self, known: Bools) -> None:
        """Those that only start a recurrence, or that only a test reads."""
        parts, seeds = self.fit.parts, np.isin(self.slots, self.fit.seeds)
        others = self.values[self.free & ~seeds & (parts == Part.VALUE)]
        # A count may start from nothing, unless 0 is where the coefficients were left too.
        zero = (self.values == 0) & (self.store.tags[self.slots] != BLANK) & others.any()
        given = known | (zero & (self.marks != Mark.FITTED))
        # Many digits were left by a solve, unless the other cells show that there was none.
        typed = self.typed | np.isin(others, (0, 1)).all()
        for held, why in (
            (seeds & given, "it sets the state that the rows start from"),
            ((parts == Part.LIMIT) & given & typed, "it is only a limit that a test compares with"),
            ((parts == Part.BREAK) & known & typed, "it was typed, and only a test reads it"),
            (known & typed & self._named_limits(), "it is a limit that a test compares with"),
        ):
            self.hold(dict.fromkeys(np.flatnonzero(held).tolist(), why))

    def _named_limits(self) -> Bools:
        """A floor and a plateau to be fitted have the same formula, so the label must tell."""
        found = compared(self.fit.trace.structure)
        return found & [names_a_limit(label) for label in self.labels] if found.any() else found

    def by_doubtful_words(self) -> None:
        doubtful = self.free & (self.marks == Mark.IN_DOUBT)
        if doubtful.any() and (rest := np.flatnonzero(self.free & ~doubtful)).size:
            first = int(doubtful.argmax())
            self.doubt = SheetsolveError(
                f"the words beside {self.called(first)} may mean that it is given, but it was left "
                f"at {self.values[first]:g} like the cells to be fitted. {self.by(rest)} keeps "
                f"{self.local(self.slots[doubtful])}; {self.by(np.flatnonzero(self.free))} fits "
                "them all.",
                str(self.store.address(self.slots[first])),
            )

    def by_confounding(self) -> None:
        marked = np.ptp(self.marks[self.free]) > 0
        guessed = self.real[self.free].any() and np.ptp(self.values[self.free]) > 0
        if not (marked or guessed) or self.fit.rows <= self.free.sum():
            return
        sloped = self.fit.parts == Part.VALUE
        while found := groups(self.calculator, self.fit, self.free & sloped, thorough=bool(marked)):
            if not any(self.hold(self._given_in(group)) for group in found):
                doubtful = [group for group in found if not self._is_harmless(group)]
                if not any(self._hold_table(group) for group in doubtful):
                    self.doubt = self._question(doubtful) if doubtful else self._of_levels(found)
                    return

    def _hold_table(self, group: Group) -> bool:
        """The groups' typed numbers among its members. A 0 or 1 there is as given as the rest."""
        tables = [members for members, _ in self.levels] + self.tables
        own = np.any([self.free & False, *(t for t in tables if t[group.members].any())], axis=0)
        return not own[group.members].all() and self.hold_together(own, _OF_GROUPS)

    def _of_levels(self, found: list[Group]) -> SheetsolveError | None:
        """A table with a dose and a guess for each group does not show which is which."""
        mixed = [group.members for group in found if self.is_level[group.members].all()]
        if not mixed:
            return None
        slots = self.slots[np.sort(np.concatenate(mixed))]
        return SheetsolveError(
            f"only some of the rows read {self.local(slots)}, and the sheet does not show whether "
            "those numbers are given or to be fitted. Name the given ones with --hold; "
            f"{self.by(np.flatnonzero(self.free))} fits them too.",
            str(self.store.address(slots[0])),
        )

    def _given_in(self, group: Group) -> dict[int, str]:
        members, marks = group.members, self.marks[group.members]
        values, real = self.values[members], self.real[members]
        usual, count = Counter(values.tolist()).most_common(1)[0]
        unfitted = marks != Mark.FITTED
        solved = not self.typed[np.setdiff1d(np.flatnonzero(self.free), members)].any()
        # A lone 1 may as well be the given one, and the other number a guess.
        lone = self.values[self.free & ~self.real].tolist() == [1]
        signs = [
            ((marks > Mark.NONE) & real, "{} says that it is an input"),
            (self.readers.on_observations()[members] & real, "it adjusts the observations"),
            (unfitted & real[unfitted].all(), "it is not marked as fitted"),
            (real & unfitted & (not lone), "it was not left at 1, 0 or empty"),
            ((values != usual) & (count > 1) & real & unfitted, f"it was not left at {usual:g}"),
            (self.typed[members] & solved, "it was typed, where the rest were calculated"),
        ]
        for chosen, why in signs[: 1 if group.by_columns else None]:
            if group.is_settled_by(chosen):
                rest = self.local(self.slots[members[~chosen]])
                return {
                    i: f"the data cannot tell it from {rest}, and {why.format(self.sources[i])}"
                    for i in members[chosen].tolist()
                }
        return {}

    def _is_harmless(self, group: Group) -> bool:
        """Whether its cells are all of a kind, like the weights of a neural net."""
        members = group.members
        values, marks = self.values[members], self.marks[members]
        if group.by_columns or len(members) > _MOST_IN_DOUBT or not self.typed[members].any():
            return True
        # Looked-up numbers that carry on the list of coefficients are guesses, as indices are.
        rest = np.isin(np.arange(len(self.slots)), members)
        rest &= ~np.any([self.free & False, *self.tables], axis=0)
        if not self.real[rest].any() and self._list_of(rest)[members].all():
            return True
        keys = self.store.keys[self.slots]
        in_a_table = (
            np.isin(keys[members] + step, keys) | np.isin(keys[members] - step, keys)
            for step in (key(0, 1, 0), key(0, 0, 1))
        )
        if all(map(np.all, in_a_table)):
            return True
        if np.ptp(marks) == 0 and (not self.real[members].any() or np.ptp(values) == 0):
            return True
        stems = {re.sub(r"[\d_ ]+", "", self.labels[i]).lower() for i in members.tolist()}
        numbered = all(re.search(r"\d", self.labels[i]) for i in members.tolist())
        return numbered and len(stems) < max(len(members), 2)

    def _question(self, doubtful: list[Group]) -> SheetsolveError:
        ways = []
        for group in doubtful:
            places = np.arange(len(group.members))
            masks = (np.isin(places, some) for some in combinations(places, group.ways.shape[1]))
            ways.append([group.members[mask] for mask in masks if group.is_settled_by(mask)])
        free = np.flatnonzero(self.free)
        choices = "".join(
            f"{self.by(np.setdiff1d(free, kept))} keeps {self.local(self.slots[kept])}; "
            for kept in map(np.concatenate, islice(product(*ways), _MOST_CHOICES))
        )
        listed = "; ".join(
            ", ".join(f"{self.called(i)} = {self.values[i]:.15g}" for i in group.members.tolist())
            for group in doubtful
        )
        return SheetsolveError(
            "the data cannot tell these cells apart, and the sheet does not show which is given: "
            f"{listed}. Name the given one with --hold, or the cells to fit: {choices}"
            f"{self.by(free)} changes them all.",
            str(self.store.address(self.slots[doubtful[0].members[0]])),
        )

    def by(self, positions: Ints) -> str:
        return f'--by "{side_of(self.calculator, self.slots[positions])}"'

    def notices(self) -> tuple[str, ...]:
        free = np.flatnonzero(self.free)
        return (
            *(
                f"The numbers in {self.local(self.slots[line])} {what}, and were kept. "
                f"To fit them too, use {self.by(np.union1d(free, line))}."
                for line, what in self.lines
            ),
            *(
                f"{self.called(i)} was held at {self.values[i]:.15g}, because {why}. To fit it "
                f"too, use {self.by(np.union1d(free, [i]))}."
                for i, why in sorted(self.reasons.items())
                if why
            ),
        )


@np.errstate(all="ignore")
def without_givens(calculator: Calculator, fit: Candidate, model: Model, held: Ints) -> Model:
    """`model` is the fit's, less the cells that the user has `held`."""
    count = len(fit.model.variables.slots)
    if count == 1 or (count > _MOST_CONSTANTS and not fit.kinds):
        return model
    sorting = _Sorting(calculator, fit, held)
    sorting.by_headings()
    if count <= _MOST_CONSTANTS:
        sorting.by_themselves()
    sorting.by_levels()
    if count <= _MOST_CONSTANTS:
        sorting.by_confounding()
    sorting.by_doubtful_words()
    if sorting.reasons:
        from sheetsolve.model.holding import holding

        model = holding(calculator, model, sorting.slots[list(sorting.reasons)])
    notices = (*model.notices, *sorting.notices())
    return replace(model, notices=notices, doubt=model.doubt or sorting.doubt)
