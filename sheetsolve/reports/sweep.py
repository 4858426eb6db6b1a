"""A sweep as a sheet: a chart, for two inputs a two-way table, and every point."""

from dataclasses import replace
from itertools import groupby

from sheetsolve.cells.address import Area
from sheetsolve.reports.page import BLUE, COLOURS, TITLE, Page
from sheetsolve.results.outline import by_changing, goal
from sheetsolve.results.parts import Facts, Item, Note, Table, spelled
from sheetsolve.results.sweep import SweepPoint, SweepResult
from sheetsolve.xlsx.charts import Chart, Series, Stroke
from sheetsolve.xlsx.new_sheet import NewSheet

MOST_WATCHED = 10_000
_CHART_ROWS = 20
_WIDEST_GRID = 250


def _main_cell(result: SweepResult) -> str:
    """What is charted: the objective, or else the first watched cell."""
    model = result.model
    if model and model.objective and model.goal != "target":
        return model.objective
    return next(iter(result.points[0].watched))


def _main_value(result: SweepResult, point: SweepPoint) -> Item:
    return point.watched.get(_main_cell(result), point.objective)


def _title(result: SweepResult, cell: str) -> str:
    label, _, address = result.heading(cell).rpartition("\n")
    return f"{label} ({address})" if label else address


def _two_way(result: SweepResult) -> Table:
    """The first input runs down and the second across. A point with no value shows its status."""
    (down, across), width = result.points[0].inputs, result.shape[1]
    lines = [result.points[i : i + width] for i in range(0, len(result.points), width)]
    rows = [
        [
            line[0].inputs[down],
            *(
                p.status.replace("_", " ") if (value := _main_value(result, p)) is None else value
                for p in line
            ),
        ]
        for line in lines
    ]
    headers = [_title(result, down), *(spelled(p.inputs[across]) for p in lines[0])]
    title = f"{_title(result, _main_cell(result))}, with {_title(result, across)} across"
    return Table(title, headers, rows)


def _stretch(page: Page, rows: range, x: int, y: int) -> list[tuple[Area, Area]]:
    """Each run of rows that have numbers in both columns, as a chart would draw a text as zero."""
    cells, runs = page.sheet.cells, []
    for drawn, run in groupby(
        rows, lambda row: all(isinstance(cells[row, column][0], float) for column in (x, y))
    ):
        if drawn:
            own = list(run)
            runs.append((Area(own[0], x, own[-1], x), Area(own[0], y, own[-1], y)))
    return runs


def _series(page: Page, name: str, rows: range, x: int, y: int, colour: str) -> list[Series]:
    return [
        Series(name, xs, ys, colour, Stroke.LINE if xs.height > 1 else None)
        for xs, ys in _stretch(page, rows, x, y)
    ]


def _grid_series(page: Page, result: SweepResult) -> list[Series]:
    """Lays out the two-way table, and gives a line for some of its columns, evenly spread."""
    table, top = _two_way(result), page.row + 2
    page.table(table)
    count, rows = result.shape[1], range(top, top + result.shape[0])
    shown = dict.fromkeys(round(i * (count - 1) / (len(COLOURS) - 1)) for i in range(len(COLOURS)))
    across = _title(result, list(result.points[0].inputs)[1])
    return [
        series
        for i, colour in zip(shown, COLOURS)
        for series in _series(page, f"{across} = {table.headers[1 + i]}", rows, 2, 3 + i, colour)
    ]


def _facts(result: SweepResult) -> Facts:
    rows: list[tuple[str, Item]] = [("Result", result.brief)]
    if model := result.model:
        variables = by_changing(model)
        rows += [("Model", model.sheet), ("Goal", goal(model)), ("By changing", variables)]
    return Facts("", rows)


def sweep_sheet(result: SweepResult) -> NewSheet:
    page, main = Page("Sweep"), _main_cell(result)
    page.line("Sweep" if result.shape else "Scenarios", TITLE)
    page.add([_facts(result), *map(Note, result.notices)])
    inputs = list(result.points[0].inputs)
    two_way = len(result.shape) == 2 and result.shape[1] <= _WIDEST_GRID
    charted = (two_way or len(inputs) == 1) and any(
        isinstance(_main_value(result, p), float) and isinstance(p.inputs[inputs[0]], float)
        for p in result.points
    )
    place = page.chart_room(_CHART_ROWS)._replace(right=8) if charted else None
    series = _grid_series(page, result) if two_way else []
    table = result.table(result.points, MOST_WATCHED)
    page.table(replace(table, title="Every point" if two_way else ""))
    if charted and not two_way:
        rows = range(page.row - 1 - len(result.points), page.row - 1)
        x, y = (2 + table.headers.index(result.heading(cell)) for cell in (inputs[0], main))
        series = _series(page, _title(result, main), rows, x, y, BLUE)
        # Scenarios come in no order, so a line through them would mean nothing.
        series = series if result.shape else [replace(one, stroke=None) for one in series]
    if place:
        y_title, x_title = _title(result, main), _title(result, inputs[0])
        page.sheet.charts.append(
            Chart(f"{y_title} against {x_title}", x_title, y_title, series[:255], place)
        )
    return page.finished()
