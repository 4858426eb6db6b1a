"""What each coefficient means, in a sentence.

A curve's coefficients are recognised by what they do, never by their names or by the formula's.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sheetsolve.arrays import Floats, Ints, distinct
from sheetsolve.fitting.statistics import Term
from sheetsolve.fitting.words import are_dates, figure, plain_figure

if TYPE_CHECKING:
    from sheetsolve.fitting.new_rows import Curve

UNDETERMINED = "Other values would fit as well, so this one means nothing alone."
# Multiples of the data's range. The first are close together, as EXP soon overflows, and are not
# whole, or a wave might seem to stand still.
_FAR = np.exp([*np.arange(-3, 7.5, 0.7), 14, 28, 55, 110])
_SAME = 1e-5
_FEWEST = 4  # distinct values of x. Through fewer, one shape passes for another.
_SLIGHT = 0.02  # of the larger change, below which the opposite one goes unmentioned

# The estimates with another value for one coefficient. They are NaN where the sheet gives none.
Trial = Callable[[float], Floats]


def _opening(text: str) -> str:
    """A name keeps its own capitals, since v and V may differ."""
    return "The" + text[3:] if text.startswith("the estimate") else text


def of_terms(
    subject: str, terms: Sequence[Term], values: Floats, loose: Sequence[bool]
) -> list[str]:
    """Of a linear fit."""
    others = [term for term in terms if term.change is not None]
    zero = (
        f"{others[0].spelled or others[0].name} is" if len(others) == 1 else "every other term is"
    )
    found = []
    for term, value, is_loose in zip(terms, values.tolist(), loose):
        if term.change is None:
            rest = f"{figure(value)} where {zero} 0" if others else figure(value)
        else:
            rest = f"{figure(abs(value * term.scale))} {'lower' if value < 0 else 'higher'}"
            rest += f" {term.change}{', with the other terms unchanged' * (len(others) > 1)}"
        found.append(UNDETERMINED if is_loose else _opening(f"{subject} is {rest}."))
    return found


def _alike(values: Floats, wanted: Floats) -> bool:
    room = _SAME * np.ptp(wanted) + 1e-9 * np.abs(wanted).max()
    return bool(math.isfinite(room) and np.abs(values - wanted).max() <= room)


def _gradient(values: Floats, along: Floats) -> float | None:
    """If they lie on a straight line that is not level."""
    low, high = along.argmin(), along.argmax()
    gradient = float((values[high] - values[low]) / (along[high] - along[low]))
    is_straight = _alike(values - values[low], gradient * (along - along[low]))
    return gradient if is_straight and gradient else None


def _limit(values: Floats, room: float) -> float:
    """NaN unless they settle."""
    known = values[np.isfinite(values)]
    return float(known[-1]) if len(known) > 1 and abs(known[-1] - known[-2]) <= room else math.nan


class _Landmark(NamedTuple):
    words: str
    general: str = ""  # without the figures that data sets need not share


@dataclass(frozen=True)
class Shape:
    """A fitted curve, and the one column that it runs along, if there is one."""

    subject: str
    fitted: Floats
    along: str | None = None
    x: Floats | None = None
    # By the data set's name.
    rows: Mapping[str, Ints] = field(default_factory=dict)
    curves: Mapping[str, "Curve"] = field(default_factory=dict)

    @property
    def _on_dates(self) -> bool:
        return self.x is not None and are_dates(self.along or "", self.x)

    @property
    def _is_one_way(self) -> bool:
        """Whether it is a single curve that only rises, or only falls."""
        if self.x is None or not self.curves or len(self.rows) > 1:
            return False
        steps = np.diff(self.fitted[np.argsort(self.x)])
        return bool(steps.min() >= 0 or steps.max() <= 0)

    def _further(self, amount: float) -> str:
        if self._on_dates:
            return "day later" if math.isclose(amount, 1) else f"{figure(amount)} days"
        return f"{figure(amount)} more of {self.along}"

    def landmarks(self, values: Floats) -> dict[int, str]:
        """Of the coefficients that are a level of a curve, or an x where something happens."""
        each = {name: self._landmarks(curve, values) for name, curve in self.curves.items()}
        found = {}
        for i in {i for own in each.values() for i in own}:
            marks = {name: own[i] for name, own in each.items() if i in own}
            first = next(iter(marks.values()))
            same = [name for name, mark in marks.items() if mark == first]
            akin = [name for name, mark in marks.items() if mark.general == first.general != ""]
            names, text = (akin, first.general) if len(akin) > len(same) else (same, first.words)
            if len(names) < len(self.rows):
                text = f"For {' and '.join(names)}, {text}"
            found[i] = f"In each data set, {text}" if text == first.general else text
        return found

    def _landmarks(self, curve: "Curve", values: Floats) -> dict[int, _Landmark]:
        assert self.x is not None
        y, along, span, near = self.subject, self.along, np.ptp(self.x), np.ptp(self.x) / 50
        least, room = np.abs(self.x[self.x != 0]).min(), _SAME * float(np.ptp(self.fitted))
        probes = [self.x.max() + span * _FAR, self.x.min() - span * _FAR, least / _FAR, np.zeros(1)]
        probes += [values, values - near, values + near]
        if (bands := curve.at(np.concatenate(probes)[:, None])) is None:
            return {}
        *ends, zero, here, before, after = np.split(
            bands.estimates, np.cumsum([len(one) for one in probes[:-1]])
        )
        high, low, small = (_limit(end, room) for end in ends)
        small = zero[0] if math.isfinite(zero[0]) else small
        found, place = {}, f"at this value of {along}."
        for i, value in enumerate(values.tolist()):
            shown, bend = figure(value), here[i] - (before[i] + after[i]) / 2
            for level, way in ((low, "falls"), (small, "falls towards 0"), (high, "grows")):
                if math.isclose(value, level, rel_tol=_SAME):
                    found[i] = _Landmark(f"{y} levels off at {shown} as {along} {way}.")
            if math.isclose(value, zero[0], rel_tol=1e-9) and not abs(value - high) <= room:
                found[i] = _Landmark(f"{y} is {shown} where {along} is 0.")
            for start in (small, low):
                rise = abs(high - start)
                if rise > room and abs(2 * here[i] - start - high) < _SAME * rise:
                    first, last = (figure(v * (abs(v) > _SAME * rise)) for v in (start, high))
                    found[i] = _Landmark(
                        f"{y} is halfway from {first} to {last} {place}",
                        f"{y} is halfway to its final level {place}",
                    )
            if abs(bend) > room and abs(before[i] - after[i]) < 1e-7 * abs(bend):
                is_outdone = (np.sign(bend) * (self.fitted - here[i])).max() > room
                turn, which = "peak" if bend > 0 else "low", "a" if is_outdone else "its"
                found[i] = _Landmark(
                    f"{y} reaches {which} {turn} of {figure(here[i])} {place}",
                    f"{y} reaches a {turn} {place}",
                )
        return found

    def _slope(self, x: Floats, value: float, slopes: Floats) -> str | None:
        """Of a coefficient that multiplies x or its logarithm, where nothing else varies."""
        rest = self.fitted - value * slopes
        if any(np.ptp(rest[rows]) > _SAME * np.ptp(value * slopes) for rows in self.rows.values()):
            return None
        if gradient := _gradient(slopes, x):
            change, step = value * np.sign(gradient), self._further(1 / abs(gradient))
        elif gradient := _gradient(slopes, np.log2(x)):
            change, step = value * gradient, f"doubling of {self.along}"
        else:
            return None
        way = "lower" if change < 0 else "higher"
        return f"{self.subject} is {figure(abs(change))} {way} for each {step}."

    def _follows(self, values: Floats, logarithms: Floats) -> bool:
        """Whether in each data set the values are in proportion to e to those powers."""
        for rows in self.rows.values():
            top = rows[logarithms[rows].argmax()]
            if not _alike(values[rows], values[top] * np.exp(logarithms[rows] - logarithms[top])):
                return False
        return True

    def _rate(self, x: Floats, value: float, slopes: Floats) -> str | None:
        """Of a coefficient that multiplies x in an exponent, or is the power of x."""
        y, along, fitted = self.subject, self.along, self.fitted
        if not value:
            return None
        is_power = _alike(slopes, np.where(x == 0, 0, np.log(x) * fitted))
        if is_power and abs(value) < 50 and self._follows(fitted, value * np.log(x)):
            return f"{y} is multiplied by {figure(2**value)} for each doubling of {along}."
        for run, sign in product((x, x - x.min()), (1, -1)):
            far = int(np.abs(run).argmax())
            level = fitted[far] - sign * slopes[far] / run[far]
            gaps = fitted - level
            if _alike(sign * run * gaps, slopes) and self._follows(gaps, sign * value * run):
                change = "doubles" if sign * value > 0 else "halves"
                if abs(level) > _SAME * np.ptp(fitted):
                    y = f"The gap between {y} and {figure(level)}"
                return f"{y} {change} for each {self._further(math.log(2) / abs(value))}."
        return None

    def _where(self, row: int) -> str:
        if self.x is None or self._on_dates:
            return ""
        digits = 4 + int(math.log10(max(np.abs(self.x).max() / (np.ptp(self.x) or math.inf), 1)))
        return f" where {self.along} is {plain_figure(float(self.x[row]), digits)}"

    def _nudged(self, name: str, value: float, slopes: Floats, at: Trial) -> str | None:
        """By a small round step, which is really taken, since slopes mislead at a kink."""
        y, steepest = self.subject, float(np.abs(slopes).max())
        most = min(abs(value) / 10 or math.inf, (np.ptp(self.fitted) or 1.0) / 10 / steepest)
        step = 10.0 ** math.floor(math.log10(max(most, 1e-300)))
        moves = at(value + step) - self.fitted
        if not 0 < np.abs(moves).max() < math.inf:
            return None
        rise, fall = float(moves.max()), -float(moves.min())
        changes = [("raises", rise, int(moves.argmax())), ("lowers", fall, int(moves.argmin()))]
        changes.sort(key=lambda change: -change[1])
        (verb, size, row), (other, lesser, other_row) = changes
        opening = f"Raising {name} by {figure(step)} {verb} {y} by"
        first, second = self._where(row), self._where(other_row)
        if np.ptp(moves) <= _SAME * size:
            return f"{opening} about {figure(size, 2)} in every row."
        opening += f" up to {figure(size, 2)}"
        if lesser <= _SLIGHT * size:
            if self.x is not None and np.ptp(self.x[np.abs(moves) >= size * (1 - 1e-9)]):
                first = ""
            return f"{opening}{first and ', most'}{first}."
        higher, lower = (self.fitted[sign * moves > _SLIGHT * size] for sign in (1, -1))
        is_steeper, is_flatter = higher.min() > lower.max(), higher.max() < lower.min()
        if (is_steeper or is_flatter) and self._is_one_way:
            return (
                f"Raising {name} by {figure(step)} makes the curve "
                f"{'steeper' if is_steeper else 'flatter'}, and moves {y} by up to "
                f"{figure(size, 2)}."
            )
        if first == second:
            first, second = " in some rows", " in others"
        return f"{opening}{first}, and {other} it by up to {figure(lesser, 2)}{second}."

    def is_flat(self, value: float, slopes: Floats) -> bool:
        return not np.abs(slopes).max() * (abs(value) or 1) > 1e-9 * np.ptp(self.fitted) + 1e-200

    def without_slope(self, value: float, at: Trial, if_idle: str) -> str | None:
        """A break point has no slope, but has an effect once it passes a row."""
        x = np.empty(0) if self.x is None else distinct(self.x)
        for i in {int(x.searchsorted(value)), int(x.searchsorted(value, "right"))} - {0, len(x)}:
            low, high = x[i - 1 : i + 1].tolist()
            tried = low + (high - low) * np.array([-1e-6, 1e-6, 1 - 1e-6, 1 + 1e-6])
            if [_alike(at(one), self.fitted) for one in tried] == [False, True, True, False]:
                ends = " and ".join(plain_figure(end, 10) for end in (low, high))
                return f"Any value between {ends} gives the same estimates."
        others = [*(value + (abs(value) or 1) * np.array([-0.5, 1, -100, 100])), *x[:1], *x[-1:]]
        changed = (np.isfinite(y).all() and not _alike(y, self.fitted) for y in map(at, others))
        return None if any(changed) else if_idle

    def effect(self, name: str, value: float, slopes: Floats, at: Trial) -> str | None:
        y, moved, rest = self.subject, slopes[slopes != 0], self.fitted - value * slopes
        if abs(moved[0]) == 1 and not np.ptp(moved) and _alike(at(0) + value * slopes, self.fitted):
            rows = "every row" if len(moved) == len(slopes) else f"{len(moved):,} of the rows"
            way = "lowers" if value * moved[0] < 0 else "raises"
            return f"{name} {way} {y} by {figure(abs(value))} in {rows}."
        for sign, kind in ((1, "proportional"), (-1, "inversely proportional")):
            if _alike(sign * value * slopes, self.fitted) and _alike(
                at(value * 2.0**sign), 2 * self.fitted
            ):
                return f"{y} is {kind} to {name}."
        found = None
        if (x := self.x) is not None and len(distinct(x)) >= _FEWEST:
            found = self._slope(x, value, slopes) or self._rate(x, value, slopes)
            is_level = not found and np.ptp(rest) < _SAME * np.ptp(self.fitted)
            if is_level and _alike(at(2 * value), 2 * self.fitted - rest):
                found = f"The gap between {y} and {figure(rest[0])} is proportional to {name}."
        return found or self._nudged(name, value, slopes, at)


def of_curve(
    shape: Shape,
    names: Sequence[str],
    values: Floats,
    slopes: Floats,
    loose: Sequence[bool],
    trial: Callable[[int, float], Floats],
) -> list[str]:
    """A sentence is empty where nothing can be said. The data do not determine the `loose` ones."""
    found = []
    with np.errstate(all="ignore"):
        landmarks = shape.landmarks(values)
        for i, (name, value) in enumerate(zip(names, values.tolist())):
            text, at = UNDETERMINED if loose[i] else landmarks.get(i), partial(trial, i)
            if shape.is_flat(value, slopes[:, i]):
                idle = f"{name} has no effect on {shape.subject} at these values."
                text = shape.without_slope(value, at, text or idle)
            else:
                text = text or shape.effect(name, value, slopes[:, i], at)
            found.append(_opening(text or ""))
    return found
