"""The chart of a fit: its data, its curves and their bands."""

import re
from collections.abc import Sequence

from sheetsolve.cells.address import Area
from sheetsolve.reports.page import COLOURS, ORANGE, Page
from sheetsolve.results.fit import Fit, percent
from sheetsolve.results.parts import Item, thinned
from sheetsolve.results.plot import FittedLine, Plot
from sheetsolve.xlsx.axes import Span
from sheetsolve.xlsx.charts import Chart, Series, Stroke

_BAND_ROOM = 0.3  # of the data's range. A band that goes further runs off the chart.


def fitted_title(response: str) -> str:
    """For Actual sales, it is Fitted sales."""
    return re.sub(r"(?i)^(actual|observed|measured)\b ?|^", "Fitted ", response, count=1).strip()


def _paler(colour: str, share: float) -> str:
    return "".join(f"{round(part + share * (255 - part)):02X}" for part in bytes.fromhex(colour))


def _spans(plot: Plot) -> tuple[Span, Span]:
    x, y, reach = [v for one in plot.sets for v in one.x], plot.observed, list[float]()
    if plot.x_label is None:
        both = Span(min(x + y), max(x + y), like=plot.y_cell)
        return both, both
    for line in (one.line for one in plot.sets if one.line):
        band = (line.prediction if len(plot.sets) == 1 else None) or line.confidence or ()
        x += line.x
        reach += [*line.estimates, *(end for ends in band for end in ends)]
    low, high = min(y), max(y)
    room = _BAND_ROOM * (high - low)
    # A band alone does not take the axis below zero.
    floor = max(low - room, 0.0) if low >= 0 else low - room
    low, high = max(min([low, *reach]), floor), min(max([high, *reach]), high + room)
    return Span(min(x), max(x), plot.logarithmic, plot.x_cell), Span(low, high, like=plot.y_cell)


def _line_series(
    page: Page, fit: Fit, name: str, line: FittedLine, colour: str, alone: bool
) -> list[Series]:
    """Among several curves, the legend names none, and prediction bands would be a thicket."""
    bands = [
        ("confidence", line.confidence, Stroke.THIN, 0.35),
        ("prediction", line.prediction if alone else None, Stroke.DASHED, 0.55),
    ]
    drawn = [(kind, ends, stroke, pale) for kind, ends, stroke, pale in bands if ends]
    headers = [fit.plot.x_label or "", "Fit"]
    headers += [f"{kind.title()} {end}" for kind, *_ in drawn for end in ("low", "high")]
    lanes: list[Sequence[Item]] = [line.x, line.estimates]
    lanes += [lane for _, ends, *_ in drawn for lane in zip(*ends)]
    x, y, *edges = page.chart_data(name, headers, list(zip(*lanes)), fit.plot.x_cell)
    series = [Series(name, x, y, colour, Stroke.LINE, listed=alone)]
    for (kind, _, stroke, pale), low, high in zip(drawn, edges[::2], edges[1::2]):
        title, shade = (
            f"{percent(fit.confidence)} {kind} band",
            _paler(colour, pale + 0.2 * (not alone)),
        )
        series.append(Series(title, x, low, shade, stroke, listed=alone))
        series.append(Series(title, x, high, shade, stroke, listed=False))
    return series


def add_fit_chart(page: Page, fit: Fit, place: Area) -> None:
    plot, points, lines = fit.plot, list[Series](), list[Series]()
    across, up = _spans(plot)
    x_title = plot.x_label or fitted_title(plot.y_label)
    alone = sum(one.line is not None for one in plot.sets) == 1
    for one, colour in zip(plot.sets, COLOURS):
        rows = list(zip(one.x, one.observed))
        x, y = page.chart_data(one.name, [x_title, plot.y_label], rows, plot.x_cell)
        points.append(Series(one.name, x, y, colour))
        if one.line and one.line.x:
            if alone:
                colour = ORANGE if len(plot.sets) == 1 else "404040"
            name = "Fit" if alone else f"Fit of {one.name}"
            lines += _line_series(page, fit, name, one.line, colour, alone)
    title = f"{plot.y_label} against {x_title.partition(', with 0')[0]}"
    if plot.x_label is None:
        ends = [[across.low] * 2, [across.high] * 2]
        x, y = page.chart_data("Perfect fit", [x_title, plot.y_label], ends)
        lines = [Series("Perfect fit", x, y, ORANGE, Stroke.LINE)]
        title = "Observed against fitted"
    title += thinned(len(plot.observed), fit.n)
    series = [*points, *lines]
    page.sheet.charts.append(Chart(title, x_title, plot.y_label, series, place, across, up))
