"""The sheet that ranks several curves."""

from collections.abc import Sequence
from dataclasses import replace

from sheetsolve.reports.page import TITLE, Page
from sheetsolve.results.parts import Note, Table
from sheetsolve.results.ranking import RankedCurve, ranking_table, remarks, verdict
from sheetsolve.xlsx.new_sheet import NewSheet
from sheetsolve.xlsx.styles import Style

_READING = (
    "AICc weighs the error against the number of coefficients, and lower is better. A difference "
    "under 2 decides nothing, and one over 10 rules a curve out. The weight is a curve's share of "
    "the evidence among these. The other sheets are for the best curve."
)


def ranking_sheet(ranking: Sequence[RankedCurve]) -> NewSheet:
    page = Page("Curves")
    page.line("Curves", TITLE)
    page.paragraph(verdict(ranking), Style(bold=True))
    page.add([Note(_READING)])
    page.table(replace(ranking_table(ranking, equations=True), title=""))
    if found := remarks(ranking):
        page.table(Table("Remarks", ["Curve", "Remark"], found), prose=True)
    return page.finished()
