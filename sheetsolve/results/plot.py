"""What the chart of a fit shows."""

from collections.abc import Sequence
from typing import NamedTuple

Interval = tuple[float, float]


class FittedLine(NamedTuple):
    x: Sequence[float]
    estimates: Sequence[float]
    confidence: Sequence[Interval] | None = None
    prediction: Sequence[Interval] | None = None


class PlottedSet(NamedTuple):
    name: str
    x: Sequence[float]
    observed: Sequence[float]
    line: FittedLine | None  # None where it would be another set's


class Plot(NamedTuple):
    """At most a few hundred of a fit's rows."""

    x_label: str | None = None  # None if there are several predictors; x is then the estimate
    y_label: str = ""
    sets: Sequence[PlottedSet] = ()
    logarithmic: bool = False
    # A cell of each axis's data, whose number format the axis takes.
    x_cell: str | None = None
    y_cell: str | None = None

    @property
    def observed(self) -> list[float]:
        return [value for one in self.sets for value in one.observed]
