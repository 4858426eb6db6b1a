"""What each coefficient means, in a sentence.

A curve's coefficients are recognised by what they do, never by their names or by the formula's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.fitting.statistics import Term
from sheetsolve.fitting.words import figure

if TYPE_CHECKING:
    from sheetsolve.fitting.new_rows import Curve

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
    curve: "Curve | None" = None

    def landmarks(self, values: Floats) -> dict[int, str]:
        """Of the coefficients that are a level of the curve, or an x where something happens."""
        if self.curve is None or self.x is None:
            return {}
        y, along, size, near = self.subject, self.along, np.abs(self.x).max(), np.ptp(self.x) / 50
        least = np.abs(self.x[self.x != 0]).min()
        probes = [size * _FAR, -size * _FAR, least / _FAR, np.zeros(1)]
        probes += [values, values - near, values + near]
        if (bands := self.curve.at(np.concatenate(probes)[:, None])) is None:
            return {}
        *ends, zero, here, before, after = np.split(
            bands.estimates, np.cumsum([len(one) for one in probes[:-1]])
        )
        high, low, small = map(_limit, ends)
        found = {}
        for i, value in enumerate(values.tolist()):
            shown, bend = figure(value), here[i] - (before[i] + after[i]) / 2
            if math.isclose(value, zero[0], rel_tol=1e-9):
                found[i] = f"{y} is {shown} where {along} is 0."
            for level, way in ((small, "falls towards 0"), (low, "falls"), (high, "grows")):
                if math.isclose(value, level, rel_tol=_SAME):
                    found.setdefault(i, f"{y} levels off at {shown} as {along} {way}.")
            for start in (small, low):
                if abs(2 * here[i] - start - high) < _SAME * abs(high - start):
                    start, end = (v * (abs(v) > _SAME * abs(high - start)) for v in (start, high))
                    levels = f"from {figure(start)} to {figure(end)}"
                    found[i] = f"{y} is halfway {levels} at this value of {along}."
            is_bent = abs(bend) > _SAME * np.ptp(self.fitted)
            if is_bent and abs(before[i] - after[i]) < 1e-7 * abs(bend):
                turn = "peaks" if bend > 0 else "is lowest"
                found[i] = f"{y} {turn}, at {figure(here[i])}, at this value of {along}."
        return found

    def _rate(self, value: float, slopes: Floats) -> str | None:
        """Of a coefficient that multiplies x in an exponent, or is the power of x."""
        if (x := self.x) is None or not value:
            return None
        y, along, far = self.subject, self.along, int(np.abs(x).argmax())
        if x.min() > 0 and abs(value) < 50 and _alike(np.log(x) * self.fitted, slopes):
            return f"{y} is multiplied by {figure(2**value)} for each doubling of {along}."
        for sign in (1, -1):
            level = self.fitted[far] - sign * slopes[far] / x[far]
            if _alike(sign * x * (self.fitted - level), slopes):
                change = "doubles" if sign * value > 0 else "halves"
                if abs(level) > _SAME * np.ptp(self.fitted):
                    y = f"The gap between {y} and {figure(level)}"
                return f"{y} {change} for each {figure(math.log(2) / abs(value))} more of {along}."
        return None

    def _where(self, row: int) -> str:
        if self.x is None:
            return ""
        share = (np.mean(self.x < self.x[row]) + np.mean(self.x <= self.x[row])) / 2
        return f" at {('low', 'middling', 'high')[min(int(3 * share), 2)]} {self.along}"

    def _nudged(self, name: str, value: float, slopes: Floats) -> str:
        """By a round step, small enough for the slopes to hold over it."""
        y, steepest = self.subject, float(np.abs(slopes).max())
        most = min(abs(value) / 10 or math.inf, (np.ptp(self.fitted) or 1.0) / 10 / steepest)
        step = 10.0 ** math.floor(math.log10(max(most, 1e-300)))
        rise, fall = float(slopes.max()), -float(slopes.min())
        changes = [("raises", rise, int(slopes.argmax())), ("lowers", fall, int(slopes.argmin()))]
        changes.sort(key=lambda change: -change[1])
        (verb, size, row), (other, lesser, other_row) = changes
        opening = f"Raising {name} by {figure(step)} {verb} {y} by up to {figure(step * size, 2)}"
        if lesser <= _SLIGHT * size:
            return f"{opening}{', most' * (self.x is not None)}{self._where(row)}."
        first, second = self._where(row), self._where(other_row)
        if first == second:
            first, second = " in some rows", " in others"
        return f"{opening}{first}, and {other} it by up to {figure(step * lesser, 2)}{second}."

    def effect(self, name: str, value: float, slopes: Floats) -> str:
        y = self.subject
        if not np.abs(slopes).max() > 1e-200:
            return f"{name} has no effect on {y} at these values."
        if _alike(slopes, slopes[:1]):
            verb = "raises" if slopes[0] > 0 else "lowers"
            return f"Raising {name} by 1 {verb} {y} by {figure(abs(slopes[0]))} in every row."
        for sign, kind in ((1, "proportional"), (-1, "inversely proportional")):
            if _alike(sign * value * slopes, self.fitted):
                return f"{y} is {kind} to {name}."
        return self._rate(value, slopes) or self._nudged(name, value, slopes)


def of_curve(shape: Shape, names: Sequence[str], values: Floats, slopes: Floats) -> list[str]:
    with np.errstate(all="ignore"):
        landmarks = shape.landmarks(values)
        return [
            _opening(landmarks.get(i) or shape.effect(name, float(values[i]), slopes[:, i]))
            for i, name in enumerate(names)
        ]
