"""What a fit predicts for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from sheetsolve.results.base import FOR_REPORTS, Record
from sheetsolve.results.fit import Fit, percent
from sheetsolve.results.parts import Item, Table, counted

YEARS = frozenset(range(1000, 3000))


class Origins(NamedTuple):
    """Cells of the data, whose number formats the predictions take."""

    inputs: Mapping[str, str]
    response: str | None
    day_zero: Mapping[str, datetime]  # of the inputs that are dates


@dataclass(frozen=True)
class Prediction(Record):
    row: int  # in the file of new rows, or else among them
    inputs: Mapping[str, str | float]
    prediction: float
    prediction_interval: tuple[float, float] | None  # for one new row
    confidence_interval: tuple[float, float] | None  # for the mean of such rows
    outside: tuple[str, ...]  # the inputs that lie beyond the range of the data
    origins: Origins = field(repr=False, compare=False, metadata=FOR_REPORTS)


def _as_typed(value: str | float, day_zero: datetime | None) -> Item:
    """A date is shown as one, and a year takes no comma."""
    if isinstance(value, str):
        return value
    if day_zero and 61 <= value < 2_900_000:
        moment = day_zero + timedelta(seconds=round(86_400 * value))
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    return f"{value:.0f}" if value in YEARS else value


def prediction_table(
    predictions: Sequence[Prediction], confidence: float, most: int, for_cells: bool = False
) -> Table:
    """`for_cells`: each input stays a number, which its cell's format is to spell."""
    level, day_zero = percent(confidence), predictions[0].origins.day_zero
    rows: list[list[Item]] = [
        [
            *(v if for_cells else _as_typed(v, day_zero.get(n)) for n, v in one.inputs.items()),
            one.prediction,
            *(one.prediction_interval or (None, None)),
            *(one.confidence_interval or (None, None)),
            ", ".join(one.outside),
        ]
        for one in predictions[:most]
    ]
    ends = [f"{of}\n{end} {level}" for of in ("One row", "Mean") for end in ("lower", "upper")]
    headers = [*predictions[0].inputs, "Prediction", *ends, "Outside\nthe data"]
    return Table("Predictions", headers, rows, len(predictions) - len(rows)).without_empty_columns()


def prediction_notices(fit: Fit, found: Sequence[Prediction]) -> list[str]:
    notices = []
    if found[0].confidence_interval is None:
        notices.append("The predictions have no intervals, as not every coefficient has one.")
    elif fit.weighted:
        notices.append(
            "There are no intervals for single predictions, because a new row's weight is not "
            "known."
        )
    if outside := sum(bool(one.outside) for one in found):
        notices.append(
            f"Outside the range of the data, where the fit may not hold: "
            f"{counted(outside, 'new row')}."
        )
    return notices
