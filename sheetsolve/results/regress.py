"""The result of a regression on a table of data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sheetsolve.results.base import MOST_ROWS, Record, Result
from sheetsolve.results.fit import Fit, coefficient_table, fit_findings, fit_parts, percent
from sheetsolve.results.parts import Headline, Item, Part, Table, written


@dataclass(frozen=True)
class Prediction(Record):
    row: int  # in the file of new rows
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


@dataclass(frozen=True)
class RegressResult(Result):
    message: str
    fit: Fit  # keyed by the terms' names
    rows_left_out: int
    predictions: tuple[Prediction, ...] = field(repr=False)
    notices: tuple[str, ...]
    file: Path | None
    output: Path | None
    reports: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return True

    @property
    def brief(self) -> str:
        return self.fit.equation or self.message

    def to_records(self) -> list[dict[str, Any]]:
        """One for each term."""
        fit = self.fit
        lanes = {"coefficient": fit.coefficients, "standard_error": fit.standard_errors}
        lanes |= {"t": fit.t_statistics, "p_value": fit.p_values}
        return [
            {"term": key} | {name: lane[key] for name, lane in lanes.items()} for key in fit.terms
        ]

    def parts(self) -> Iterator[Part]:
        yield Headline(self.status, self.message)
        yield coefficient_table(self.fit, list(self.fit.coefficients), 2 * MOST_ROWS)
        yield from fit_parts(self.fit)
        yield from fit_findings(self.fit, MOST_ROWS)
        if self.predictions:
            yield prediction_table(self.predictions, self.fit.confidence, MOST_ROWS)
        yield written(self.output, [", ".join(["Model", *self.reports])])
