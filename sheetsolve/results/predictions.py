"""What a fit predicts for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sheetsolve.results.base import Record
from sheetsolve.results.fit import Fit, percent
from sheetsolve.results.parts import Item, Table, counted


@dataclass(frozen=True)
class Prediction(Record):
    row: int  # in the file of new rows, or else among them
    inputs: Mapping[str, str | float]
    prediction: float
    prediction_interval: tuple[float, float] | None  # for one new row
    confidence_interval: tuple[float, float] | None  # for the mean of such rows
    outside: tuple[str, ...]  # the inputs that lie beyond the range of the data


def prediction_table(predictions: Sequence[Prediction], confidence: float, most: int) -> Table:
    level = percent(confidence)
    rows: list[list[Item]] = [
        [
            *(*one.inputs.values(), one.prediction),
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
