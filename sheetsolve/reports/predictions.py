"""The sheet of a fit's predictions."""

from collections.abc import Sequence
from dataclasses import replace

from sheetsolve.reports.page import TITLE, Page
from sheetsolve.results.fit import Fit
from sheetsolve.results.parts import Note
from sheetsolve.results.predictions import Prediction, prediction_notices, prediction_table
from sheetsolve.xlsx.new_sheet import NewSheet

_MOST_ROWS = 1_000_000


def predictions_sheet(
    fit: Fit, found: Sequence[Prediction], notices: Sequence[str] = ()
) -> NewSheet:
    notices = [*notices, *prediction_notices(fit, found)]
    page = Page("Predictions")
    page.line(f"Predictions of {fit.response}", TITLE)
    words = (
        "The interval for one row is where a single new observation should fall. The narrower "
        "one is for the mean of all rows with those inputs."
    )
    notes = [words, *notices] if found[0].prediction_interval else notices
    page.add(map(Note, notes))
    page.table(replace(prediction_table(found, fit.confidence, _MOST_ROWS), title=""))
    return page.finished()
