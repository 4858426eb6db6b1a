"""The sheet of a fit's predictions."""

from collections.abc import Sequence
from dataclasses import replace

from sheetsolve.reports.page import TITLE, Page
from sheetsolve.results.fit import Fit
from sheetsolve.results.parts import Note, Table
from sheetsolve.results.predictions import YEARS, Prediction, prediction_notices, prediction_table
from sheetsolve.xlsx.new_sheet import NewSheet

_MOST_ROWS = 1_000_000


def _like_the_data(page: Page, table: Table, found: Sequence[Prediction]) -> None:
    """Of the table that the page ends with."""
    rows = range(page.row - 1 - len(found), page.row - 1)
    for column, name in enumerate(table.headers, 2):
        is_input = column - 2 < len(found[0].inputs)
        if is_input and all(one.inputs[name] in YEARS for one in found):
            style = replace(page.sheet.cells[rows[0], column][1], number_format="0")
            page.sheet.cells |= {
                (r, column): (one.inputs[name], style) for r, one in zip(rows, found)
            }
        for row, one in zip(rows, found):
            if cell := one.origins.inputs.get(name) if is_input else one.origins.response:
                page.sheet.repeats[row, column] = cell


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
    table = prediction_table(found, fit.confidence, _MOST_ROWS, for_cells=True)
    page.table(replace(table, title=""))
    _like_the_data(page, table, found[:_MOST_ROWS])
    return page.finished()
