"""What each coefficient means, in a sentence.

A curve's coefficients are recognised by what they do, never by their names or by the formula's.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.statistics import Term
from sheetsolve.fitting.words import are_dates, figure

if TYPE_CHECKING:
    from sheetsolve.fitting.new_rows import Curve

UNDETERMINED = "Other values would fit as well, so this one means nothing alone."
# Multiples of the data's own size. The first are close together, as EXP soon overflows.
_FAR = np.array([*2.0 ** np.arange(1, 11), 1e6, 1e12, 1e24, 1e48])
_SAME = 1e-5
_SLIGHT = 0.02  # of the larger change, below which the opposite one goes unmentioned


def _opening(text: str) -> str:
    """A name keeps its own capitals, since v and V may differ."""
    return "The" + text[3:] if text.startswith("the estimate") else text


def of_terms(subject: str, terms: Sequence[Term], values: Floats) -> list[str]:
    """Of a linear fit."""
    others = [term for term in terms if term.change is not None]
    zero = (
        f"{others[0].spelled or others[0].name} is" if len(others) == 1 else "every other term is"
    )
    found = []
    for term, value in zip(terms, values.tolist()):
        if term.change is None:
            rest = f"{figure(value)} where {zero} 0" if others else figure(value)
        else:
            rest = f"{figure(abs(value * term.scale))} {'lower' if value < 0 else 'higher'}"
            rest += f" {term.change}{', with the other terms unchanged' * (len(others) > 1)}"
        found.append(_opening(f"{subject} is {rest}."))
    return found


def _alike(values: Floats, wanted: Floats) -> bool:
    return bool(np.abs(values - wanted).max() <= _SAME * np.abs(wanted).max())


def _limit(values: Floats) -> float:
    """NaN unless they settle."""
    known = values[np.isfinite(values)]
    settled = len(known) > 1 and abs(known[-1] - known[-2]) <= _SAME * np.abs(known).max()
    return float(known[-1]) if settled else math.nan


@dataclass(frozen=True)
class Shape:
    """A fitted curve, and the one column that it runs along, if there is one."""

    subject: str
    fitted: Floats
    along: str | None = None
    x: Floats | None = None
    curves: Mapping[str, "Curve"] = field(default_factory=dict)  # by the data set's name

    @property
    def _on_dates(self) -> bool:
        return self.x is not None and are_dates(self.along or "", self.x)

    def _further(self, amount: float) -> str:
        if self._on_dates:
            return "day later" if amount == 1 else f"{figure(amount)} days"
        return f"{figure(amount)} more of {self.along}"

    def landmarks(self, values: Floats) -> dict[int, str]:
        """Of the coefficients that are a level of a curve, or an x where something happens."""
        each = {name: self._landmarks(curve, values) for name, curve in self.curves.items()}
        found: dict[int, str] = {}
        for name, own in each.items():
            for i, text in own.items():
                in_all = all(other.get(i) == text for other in each.values())
                found.setdefault(i, text if in_all else f"For {name}, {text}")
        return found

    def _landmarks(self, curve: "Curve", values: Floats) -> dict[int, str]:
        assert self.x is not None
        y, along, size, near = self.subject, self.along, np.abs(self.x).max(), np.ptp(self.x) / 50
        least = np.abs(self.x[self.x != 0]).min()
        probes = [size * _FAR, -size * _FAR, least / _FAR, np.zeros(1)]
        probes += [values, values - near, values + near]
        if (bands := curve.at(np.concatenate(probes)[:, None])) is None:
            return {}
        *ends, zero, here, before, after = np.split(
            bands.estimates, np.cumsum([len(one) for one in probes[:-1]])
        )
        high, low, small = map(_limit, ends)
        small = zero[0] if math.isfinite(zero[0]) else small
        found = {}
        for i, value in enumerate(values.tolist()):
            shown, bend = figure(value), here[i] - (before[i] + after[i]) / 2
            if math.isclose(value, zero[0], rel_tol=1e-9):
                found[i] = f"{y} is {shown} where {along} is 0."
            for level, way in ((high, "grows"), (small, "falls towards 0"), (low, "falls")):
                if math.isclose(value, level, rel_tol=_SAME):
                    found.setdefault(i, f"{y} levels off at {shown} as {along} {way}.")
            for start in (small, low):
                if abs(2 * here[i] - start - high) < _SAME * abs(high - start):
                    start, end = (v * (abs(v) > _SAME * abs(high - start)) for v in (start, high))
                    levels = f"from {figure(start)} to {figure(end)}"
                    found[i] = f"{y} is halfway {levels} at this value of {along}."
            is_bent = abs(bend) > _SAME * np.ptp(self.fitted)
            if is_bent and abs(before[i] - after[i]) < 1e-7 * abs(bend):
                turn = "peak" if bend > 0 else "low"
                found[i] = f"{y} reaches its {turn} of {figure(here[i])} at this value of {along}."
        return found

    def _slope(self, value: float, slopes: Floats) -> str | None:
        """Of a coefficient that multiplies x or its logarithm, where nothing else varies."""
        if (x := self.x) is None or np.ptp(self.fitted - value * slopes) > _SAME * np.ptp(
            self.fitted
        ):
            return None
        steps = (self._further(1), 1, x), (f"doubling of {self.along}", math.log(2), np.log(x))
        for step, size, column in steps:
            if _alike(slopes, column):
                way = "lower" if value < 0 else "higher"
                change = f"{figure(abs(value) * size)} {way} for each {step}"
                return f"{self.subject} is {change}."
        return None

    def _rate(self, value: float, slopes: Floats) -> str | None:
        """Of a coefficient that multiplies x in an exponent, or is the power of x."""
        if self.x is None or not value:
            return None
        y, along = self.subject, self.along
        if abs(value) < 50 and _alike(np.log(self.x) * self.fitted, slopes):
            return f"{y} is multiplied by {figure(2**value)} for each doubling of {along}."
        for x, sign in product((self.x, self.x - self.x.min()), (1, -1)):
            far = int(np.abs(x).argmax())
            level = self.fitted[far] - sign * slopes[far] / x[far]
            if _alike(sign * x * (self.fitted - level), slopes):
                change = "doubles" if sign * value > 0 else "halves"
                if abs(level) > _SAME * np.ptp(self.fitted):
                    y = f"The gap between {y} and {figure(level)}"
                return f"{y} {change} for each {self._further(math.log(2) / abs(value))}."
        return None

    def _where(self, row: int) -> str:
        if self.x is None or self._on_dates:
            return ""
        return f" where {self.along} is {figure(float(self.x[row]))}"

    def _nudged(self, name: str, value: float, slopes: Floats) -> str:
        """By a round step, small enough for the slopes to hold over it."""
        y, steepest = self.subject, float(np.abs(slopes).max())
        most = min(abs(value) / 10 or math.inf, (np.ptp(self.fitted) or 1.0) / 10 / steepest)
        step = 10.0 ** math.floor(math.log10(max(most, 1e-300)))
        rise, fall = float(slopes.max()), -float(slopes.min())
        changes = [("raises", rise, int(slopes.argmax())), ("lowers", fall, int(slopes.argmin()))]
        changes.sort(key=lambda change: -change[1])
        (verb, size, row), (other, lesser, other_row) = changes
        opening = f"Raising {name} by {figure(step)} {verb} {y} by"
        first, second = self._where(row), self._where(other_row)
        if _alike(slopes, slopes[:1]):
            return f"{opening} about {figure(step * size, 2)} in every row."
        opening += f" up to {figure(step * size, 2)}"
        if lesser <= _SLIGHT * size:
            return f"{opening}{first and ', most'}{first}."
        higher, lower = (self.fitted[sign * slopes > _SLIGHT * size] for sign in (1, -1))
        is_steeper, is_flatter = higher.min() > lower.max(), higher.max() < lower.min()
        if self.curves and (is_steeper or is_flatter):
            return (
                f"Raising {name} by {figure(step)} makes the curve "
                f"{'steeper' if is_steeper else 'flatter'}, and moves {y} by up to "
                f"{figure(step * size, 2)}."
            )
        if first == second:
            first, second = " in some rows", " in others"
        return f"{opening}{first}, and {other} it by up to {figure(step * lesser, 2)}{second}."

    def effect(self, name: str, value: float, slopes: Floats) -> str:
        y = self.subject
        if not np.abs(slopes).max() * (abs(value) or 1) > 1e-9 * np.ptp(self.fitted) + 1e-200:
            return f"{name} has no effect on {y} at these values."
        moved = slopes[slopes != 0]
        if abs(moved[0]) == 1 and not np.ptp(moved):
            rows = "every row" if len(moved) == len(slopes) else f"{len(moved):,} of the rows"
            way = "lowers" if value * moved[0] < 0 else "raises"
            return f"{name} {way} {y} by {figure(abs(value))} in {rows}."
        for sign, kind in ((1, "proportional"), (-1, "inversely proportional")):
            if _alike(sign * value * slopes, self.fitted):
                return f"{y} is {kind} to {name}."
        return (
            self._slope(value, slopes)
            or self._rate(value, slopes)
            or self._nudged(name, value, slopes)
        )


def of_curve(shape: Shape, names: Sequence[str], values: Floats, slopes: Floats) -> list[str]:
    with np.errstate(all="ignore"):
        landmarks = shape.landmarks(values)
        return [
            _opening(landmarks.get(i) or shape.effect(name, float(values[i]), slopes[:, i]))
            for i, name in enumerate(names)
        ]
