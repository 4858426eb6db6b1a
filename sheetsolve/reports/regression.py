"""A fit's sheets: the Analysis ToolPak's output, the checks and the residuals."""

import math
from collections.abc import Sequence

from sheetsolve.cells.address import Area
from sheetsolve.reports.fit_chart import fitted_title
from sheetsolve.reports.page import BLUE, GREEN, ORANGE, QUIET, TITLE, Page
from sheetsolve.results.diagnostics import Check
from sheetsolve.results.figures import Chance, Figure
from sheetsolve.results.fit import Fit, Line, estimate, percent, tests
from sheetsolve.results.parts import Facts, Item, Note, Table, thinned
from sheetsolve.xlsx.charts import Chart, Series, Stroke
from sheetsolve.xlsx.new_sheet import NewSheet

_MOST_MEANINGS = 40
_MOST_ROWS = 1_000_000
_MARK_COLOURS = {True: "B45309", False: GREEN, None: QUIET.colour}


def _figure(value: float | None) -> Item:
    return value if value is None or math.isinf(value) else Figure.of(value)


def _chance(p: float | None) -> Item:
    return None if p is None else Chance(p)


def add_checks(page: Page, checks: Sequence[Check], in_full: bool) -> None:
    figure_headers = ["Test", "Statistic", "p-value"] if in_full else []
    headers = ["Check", "Result", *figure_headers, "Verdict"]
    rows: list[list[Item]] = []
    for check in checks:
        figures: list[Item] = [check.test, _figure(check.statistic), _chance(check.p_value)]
        figures *= in_full
        advice = f" {check.remedy}" if in_full and check.remedy else ""
        rows.append([check.title, check.mark, *figures, check.verdict + advice])
    top = page.row + 2
    page.table(Table("Checks", headers, rows), prose=True)
    for row, check in enumerate(checks, top):
        page.restyle(row, 3, bold=True, colour=_MARK_COLOURS[check.flagged])


def add_meanings(page: Page, fit: Fit, names: Sequence[str]) -> None:
    rows = [(name, fit.meanings[key]) for name, key in zip(names, fit.terms) if key in fit.meanings]
    if rows:
        shown, rest = rows[:_MOST_MEANINGS], len(rows[_MOST_MEANINGS:])
        page.table(
            Table("What the coefficients mean", ["Name", "Meaning"], shown, rest), prose=True
        )


def _or_why(fit: Fit, *figures: float | None) -> list[Item]:
    return [fit.why_missing or "not defined" if one is None else _figure(one) for one in figures]


def _anova(fit: Fit) -> Table:
    def mean_square(total: float | None, df: int | None) -> float | None:
        return total / df if total is not None and df else None

    explained = fit.df_regression, fit.ssr, mean_square(fit.ssr, fit.df_regression)
    left = fit.df_residual, fit.sse, mean_square(fit.sse, fit.df_residual)
    significance = _or_why(fit, None)[0] if fit.f_p_value is None else Chance(fit.f_p_value)
    rows: list[list[Item]] = [
        ["Regression", *_or_why(fit, *explained, fit.f_statistic), significance],
        ["Residual", *_or_why(fit, *left), None, None],
        ["Total", *_or_why(fit, fit.df_total, fit.sst), None, None, None],
    ]
    return Table("ANOVA", ["", "df", "SS", "MS", "F", "Significance F"], rows)


def _add_figures(page: Page, title: str, rows: Sequence[Sequence[Item]]) -> None:
    page.table(Table(title, ["Figure", "Value", "What it is"], rows), prose=True)


def _further_figures(fit: Fit) -> list[list[Item]]:
    figures = [
        ("RMSE", fit.rmse, "√(SSE / n): the typical error on these rows. Lower is better."),
        (
            "Standard error of estimate",
            fit.standard_error_of_estimate,
            "√(SSE / df): the RMSE with an allowance for the coefficients that were fitted.",
        ),
        ("R²", fit.r_squared, "1 − SSE / SST: the share of variation explained. Higher is better."),
        (
            "Adjusted R²",
            fit.adjusted_r_squared,
            "R² less a charge for each term. Higher is better.",
        ),
        ("Null deviance", fit.sst, "SST: the squared error with no predictor."),
        ("Residual deviance", fit.sse, "SSE: the squared error that is left."),
        ("AIC", fit.aic, "For comparing models of the same rows. Lower is better."),
        ("BIC", fit.bic, "Like AIC, with a heavier charge for each term."),
    ]
    return [[name, *_or_why(fit, value), words] for name, value, words in figures]


def _working(line: Line) -> list[list[Item]]:
    return [
        ["Mean of x", Figure.of(line.x_mean), "The predictor's mean."],
        ["Mean of y", Figure.of(line.y_mean), "The response's mean."],
        ["SSxy", Figure.of(line.ss_xy), "The sum of (x − mean of x) × (y − mean of y)."],
        ["SSx", Figure.of(line.ss_x), "The sum of (x − mean of x)²."],
        ["b1", Figure.of(line.b1), "The slope: SSxy / SSx."],
        ["b0", Figure.of(line.b0), "The intercept: mean of y − b1 × mean of x."],
    ]


def regression_sheet(fit: Fit) -> NewSheet:
    """Down to the coefficients, each figure is in the cell where the ToolPak puts it."""
    page = Page("Regression", heading_column=1, left=1)
    page.line("SUMMARY OUTPUT", TITLE)
    page.paragraph(fit.equation or "", QUIET)
    is_split = fit.ssr is not None and fit.r_squared is not None
    figures = {
        "Multiple R": math.sqrt(max(fit.r_squared or 0, 0)) if is_split else None,
        "R Square": fit.r_squared,
        "Adjusted R Square": fit.adjusted_r_squared,
        "Standard Error": fit.standard_error_of_estimate,
        "Observations": fit.n,
    }
    rows = [[name, *_or_why(fit, value)] for name, value in figures.items()]
    page.table(Table("", ["Regression Statistics", ""], rows))
    page.table(_anova(fit))
    level = percent(fit.confidence)
    headers = ["Coefficients", "Standard Error", "t Stat", "P-value"]
    rows = [[name, estimate(fit, key), *tests(fit, key)] for key, name in fit.terms.items()]
    page.table(Table("", ["", *headers, f"Lower {level}", f"Upper {level}"], rows))
    page.add(map(Note, fit.notes))
    weighted = " (with the rows' weights)" if fit.weighted else ""
    _add_figures(page, "Goodness of fit" + weighted, _further_figures(fit))
    widest = max(map(abs, fit.residual_quartiles))
    residuals = [Figure.of(value, like=widest) for value in fit.residual_quartiles]
    quartiles = ["", "Minimum", "First quartile", "Median", "Third quartile", "Maximum"]
    page.table(Table("Residuals" + weighted, quartiles, [["Residual", *residuals]]))
    if fit.line:
        _add_figures(page, "The line, worked by hand" + weighted, _working(fit.line))
    return page.finished()


def _add_collinearity(page: Page, fit: Fit) -> None:
    found = fit.diagnostics
    inflation = {fit.terms[key]: vif for key, vif in found.vif.items()}
    if len(inflation) < 2:
        return
    # More columns would not fit across the page. The JSON has them all.
    names = list(found.correlations) if len(found.correlations) <= 7 else [fit.response]
    names = names if found.correlations else []
    rows: list[list[Item]] = [
        [
            *(term, vif if math.isfinite(vif) else "undetermined"),
            *(found.correlations.get(term, {}).get(name) for name in names),
        ]
        for term, vif in inflation.items()
    ]
    page.table(
        Table("Variance inflation and correlations", ["Term", "VIF", *names], rows), measured=True
    )


def _residual_table(fit: Fit, title: str) -> Table:
    headers = ["Cell", "Observation", "Observed", "Fitted", "Residual"]
    listed = fit.diagnostics.residuals
    rows: list[list[Item]] = [
        [
            *(row.cell, row.observation, row.observed, row.fitted, row.residual),
            *(row.standardized, row.leverage, row.cooks_distance),
        ]
        for row in listed[:_MOST_ROWS]
    ]
    headers += ["Standardised", "Leverage", "Cook's distance"]
    return Table(title, headers, rows, len(listed) - len(rows)).without_empty_columns()


def _add_residual_charts(page: Page, fit: Fit, place: Area) -> None:
    found, last = fit.diagnostics, page.last_column
    residual, fitted = (
        "Weighted residual" if fit.weighted else "Residual",
        fitted_title(fit.response),
    )
    title = f"residuals{thinned(len(found.against_fitted), fit.n)}"
    x, y = page.chart_data(title, ["Fitted", residual], found.against_fitted)
    series = [Series(residual, x, y, BLUE)]
    middle = page.middle_column
    charts = [
        Chart("Residuals against fitted", fitted, residual, series, place._replace(right=middle))
    ]
    # If the residuals are normal, they follow the line through their quartiles.
    _, low, _, high, _ = fit.residual_quartiles
    line = [(z, e, (low + high) / 2 + z * (high - low) / 1.349) for z, e in found.against_normal]
    title = f"normal probability{thinned(len(line), fit.n)}"
    x, y, normal = page.chart_data(title, ["Normal score", residual, "If normal"], line)
    series = [Series(residual, x, y, BLUE), Series("If normal", x, normal, ORANGE, Stroke.LINE)]
    place = place._replace(left=middle + 1, right=last)
    charts.append(Chart("Normal probability", "Normal score", residual, series, place))
    page.sheet.charts += charts


def diagnostics_sheet(fit: Fit, listed_apart: bool) -> NewSheet:
    page = Page("Diagnostics")
    page.sheet.widths |= dict.fromkeys(range(2, 10), 14) | {9: 24}
    page.line("Diagnostics", TITLE)
    if fit.diagnostics.checks:
        advice = "Each test is made at the 5% level, so one in twenty will flag a sound fit."
        page.add([Note(advice)])
        add_checks(page, fit.diagnostics.checks, in_full=True)
    else:
        page.add([Facts("", [("Not checked", " ".join(fit.notes) or fit.why_missing)])])
    place = page.chart_room()
    _add_collinearity(page, fit)
    count = len(fit.diagnostics.residuals)
    if not listed_apart:
        title = "Residuals" if count == fit.n else "The largest and the most influential residuals"
        page.table(_residual_table(fit, title + thinned(count, fit.n)), measured=True)
    _add_residual_charts(page, fit, place)
    return page.finished()


def residuals_sheet(fit: Fit) -> NewSheet:
    page = Page("Residuals")
    page.line("Residuals", TITLE)
    page.table(_residual_table(fit, ""), measured=True)
    return page.finished()
