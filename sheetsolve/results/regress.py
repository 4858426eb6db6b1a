"""The result of a regression on a table of data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sheetsolve.results.base import MOST_ROWS, Result
from sheetsolve.results.fit import Fit, coefficient_table, fit_findings, fit_parts
from sheetsolve.results.parts import Headline, Part, written
from sheetsolve.results.predictions import Prediction, prediction_table
from sheetsolve.results.ranking import RankedCurve, ranking_parts


@dataclass(frozen=True)
class RegressResult(Result):
    message: str
    fit: Fit  # keyed by the names of the terms, or of an equation's coefficients
    rows_left_out: int
    predictions: tuple[Prediction, ...] = field(repr=False)
    notices: tuple[str, ...]
    file: Path | None
    output: Path | None
    reports: tuple[str, ...]
    equation: str | None = None  # with its coefficients' names, if one was given
    ranking: tuple[RankedCurve, ...] = field(default=(), repr=False)  # of several curves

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
        yield from ranking_parts(self.ranking)
        yield coefficient_table(self.fit, list(self.fit.coefficients), 2 * MOST_ROWS)
        yield from fit_parts(self.fit)
        yield from fit_findings(self.fit, MOST_ROWS)
        if self.predictions:
            yield prediction_table(self.predictions, self.fit.confidence, MOST_ROWS)
        yield written(self.output, [", ".join(["Model", *self.reports])])
