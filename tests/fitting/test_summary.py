"""The Summary of a fit: its equation, its meanings, its figures, its chart and its pages."""

import datetime
import re
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from fits import curve_cells, fitted, solved_curve
from lxml import etree
from models import solved, values, write
from openpyxl.worksheet.table import Table
from package_checks import assert_no_new_faults
from scipy import stats
from sheets import as_bytes, author, parts_of, value

import sheetsolve
from sheetsolve.fitting.checks import with_significance
from sheetsolve.reports.sheets import report_sheets
from sheetsolve.reports.terminal import print_parts
from sheetsolve.results.fit import coefficient_table

X = np.arange(1.0, 21)
NOISE = np.random.default_rng(1).normal(size=20)
DECAY = 30 * np.exp(-0.2 * X) + 0.3 * NOISE
GOAL = {"minimize": "H5", "by": "H2:H3"}
TOTAL = {"H5": "=SUMXMY2(B2:B21,C2:C21)"}


def decay(cells):
    return {
        "A1": [["Hours", "Charge"], *np.c_[X, DECAY].tolist()],
        "G2": [["a", 20], ["b", -0.1]],
    } | cells


def summary(folder, book, **options):
    """The result, what the row with a name shows, and the chart."""
    book = author(book) if isinstance(book, dict) else book
    book.save(path := folder / "book.xlsx")
    result = sheetsolve.solve(path, reports=["summary"], **options)
    assert_no_new_faults(path, result.output)
    rows = list(openpyxl.load_workbook(result.output)["Summary"].iter_rows(min_col=2))

    def shown(name):
        row = next(row for row in rows if row[0].value == name)
        cells = ({"A1": [c.value, c.number_format]} for c in row[1:] if c.value is not None)
        return [value("TEXT(A1,A2)", own).strip() for own in cells]

    chart = parts_of(result.output.read_bytes()).get("xl/charts/chart1.xml")
    return result, shown, chart and etree.fromstring(chart)


def series(chart):
    """Each name with its x and y. Of a band's two edges, the upper is kept."""
    return {
        one.findtext("{*}tx/{*}v"): [
            np.array([float(v.text) for v in one.iterfind(f"{{*}}{side}//{{*}}v")])
            for side in ("xVal", "yVal")
        ]
        for one in chart.iter("{*}ser")
    }


@pytest.mark.parametrize(
    "estimate",
    [
        '=IF(B{r}="","",Inputs!$B$1+Inputs!$B$2*A{r})',
        '=IF(ISNUMBER(B{r}),level+effect*A{r},"")',
        '=IFERROR(IF(OR(B{r}="",E{r}=""),"",level+A{r}*effect),"")',
    ],
)
def test_guarded_and_spare_rows_keep_the_signed_meaning(estimate):
    cells = {
        "A1": [["Price", "Sales"], [10, 95], [12, 88], [14, 83], [16, 71], [18, 68], [20, 59]],
        "E2": [3, 1, 4, 1, 5, 9],
        "C2:C9": estimate,
        "D2:D9": '=IF(B{r}="","",(B{r}-C{r})^2)',
        "Inputs!B1": [1, 1, "=SUM(Sheet1!D2:D9)"],
    }
    names = {"level": "Inputs!$B$1", "effect": "Inputs!$B$2"}
    fit = solved(cells, names, minimize="Inputs!B3", by="Inputs!B1:B2").fit
    assert fit.equation == "Sales = 131.33 − 3.6 × Price"
    assert list(fit.meanings.values()) == [
        "Sales is 131.3 where Price is 0.",
        "Sales is 3.6 lower for each 1 more of Price.",
    ]
    assert fit.plot.x_label == "Price" and not fit.diagnostics.check("sample_size").flagged


def test_a_term_that_the_sheet_subtracts_reads_as_lower():
    fit = solved_curve(curve_cells([1, 2, 3, 4, 5], [5, 4, 5, 4, 2], "=$G$2-$G$3*A{r}")).fit
    assert fit.coefficients["Sheet1!G3"] == pytest.approx(0.6)
    assert fit.equation == "Weight = 5.8 − 0.6 × Age"
    assert "0.6 lower" in fit.meanings["Sheet1!G3"]


COLUMNS = "BCDEFGHIJKLMNOPQRSTU"
LAYOUTS = {
    "a column": decay({"C2:C21": "=$H$2*EXP($H$3*A{r})"} | TOTAL),
    "an array formula": decay({"C2:C21": "{=H2*EXP(H3*A2:A21)}"} | TOTAL),
    "a helper column": decay({"D2:D21": "=EXP($H$3*A{r})", "C2:C21": "=$H$2*D{r}"} | TOTAL),
    "no estimates": decay({"C2:C21": "=($H$2*EXP($H$3*A{r})-B{r})^2", "H5": "=SUM(C2:C21)"}),
    "one formula": decay({"H5": "=SUMPRODUCT((B2:B21-H2*EXP(H3*A2:A21))^2)"}),
    "a table": decay(
        {
            "C1": "Fit",
            "C2:C21": '=IFERROR($H$2*EXP($H$3*T[[#This Row],[Hours]]),"")',
            "H5": "=SUMXMY2(T[Charge],T[Fit])",
        }
    ),
    "in rows": {
        "A8": [["Hours", *X], ["Charge", *DECAY]],
        "B10": [[f"=$H$2*EXP($H$3*{column}8)" for column in COLUMNS]],
        "G2": [["a", 20], ["b", -0.1]],
        "H5": "=SUMXMY2(B9:U9,B10:U10)",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_curve_reads_alike_in_any_layout(layout):
    book = author(LAYOUTS[layout])
    if layout == "a table":
        book.active.add_table(Table(displayName="T", ref="A1:C21"))
    result = sheetsolve.solve(as_bytes(book), write=False, **GOAL)
    fit, (a, b) = result.fit, values(result)
    assert fit.named_equation == "Charge = a × EXP(b × Hours)"
    assert fit.equation == f"Charge = {a:.5g} × EXP({b:.5g} × Hours)"
    assert (
        fit.meanings["Sheet1!H3"] == f"Charge halves for each {np.log(2) / -b:.4g} more of Hours."
    )
    (line,) = (one.line for one in fit.plot.sets)
    assert fit.plot.x_label == "Hours" and len(line.x) > 100
    np.testing.assert_allclose(line.estimates, a * np.exp(b * np.array(line.x)), rtol=2e-3)


@pytest.mark.parametrize(
    ("estimate", "wanted"),
    [
        ("=$H$2/($H$3*A{r})+1/(A{r}-(2-$H$3))", "a / (b × Hours) + 1 / (Hours − (2 − b))"),
        ("=$H$2*2^-A{r}^2-$H$3^2", "a × (2^(-Hours))^2 − b^2"),
        ("=IF(A{r}<3,0,$H$2*EXP($H$3*A{r}))", "IF(Hours < 3, 0, a × EXP(b × Hours))"),
    ],
)
def test_the_equation_keeps_the_formulas_order_of_working(estimate, wanted):
    fit = solved(decay({"C2:C21": estimate} | TOTAL), **GOAL).fit
    assert fit.named_equation == f"Charge = {wanted}"


def test_a_dose_response_curve(tmp_path):
    dose = np.geomspace(1e-10, 1e-5, 20)
    signal = 1200 + 44000 / (1 + (3e-8 / dose) ** 1.2) + 500 * NOISE
    cells = {
        "A1": [["Dose (M)", "Signal"], *np.c_[dose, signal].tolist()],
        "C2:C21": "=$H$1+($H$2-$H$1)/(1+($H$3/A{r})^$H$4)",
        "G1": [["p", 1000], ["q", 40000], ["r", 2e-8], ["s", 1]],
    }
    result, shown, chart = summary(tmp_path, cells | TOTAL, minimize="H5", by="H1:H4")
    low, high, *_ = values(result)
    bottom, top, middle, steepness = result.fit.meanings.values()
    assert bottom == f"Signal levels off at {low:,.0f} as Dose falls towards 0."
    assert top == f"Signal levels off at {high:,.0f} as Dose grows."
    assert "halfway" in middle and "steeper" in steepness
    assert all(re.fullmatch(r"\d\.\d{3}E[-+]\d\d", shown(name)[0]) for name in "pqrs")
    assert len(chart.findall(".//{*}logBase")) == 1
    x = series(chart)["Fit"][0]
    np.testing.assert_allclose(x, np.geomspace(1e-10, 1e-5, len(x)))


def test_a_slope_that_lowers_is_said_to_lower():
    cells = decay({"C2:C21": "=$H$2/(1+A{r}^2*$H$3)", "H3": 0.1} | TOTAL)
    assert re.match(
        r"Raising b by [\d.]+ lowers Charge", solved(cells, **GOAL).fit.meanings["Sheet1!H3"]
    )


def test_the_bands_of_a_line_are_those_of_statsmodels(tmp_path):
    _, shown, chart = summary(tmp_path, decay({"C2:C21": "=$H$2+$H$3*A{r}"} | TOTAL), **GOAL)
    peer, drawn = sm.OLS(DECAY, sm.add_constant(X)).fit(), series(chart)
    frame = peer.get_prediction(sm.add_constant(drawn["Fit"][0])).summary_frame()
    np.testing.assert_allclose(drawn["95% confidence band"][1], frame["mean_ci_upper"])
    np.testing.assert_allclose(drawn["95% prediction band"][1], frame["obs_ci_upper"])
    assert shown("b")[:3] == [f"{v:.3f}" for v in (peer.params[1], *peer.conf_int()[1])]
    assert shown("b")[-2] == "<0.0001" and chart.find(".//{*}logBase") is None


S = np.tile([1.0, 2, 4, 8, 16, 32], 2)
RATES = np.repeat([100, 50], 6) * S / (6 + S) + NOISE[:12]
LONG = {
    "A1": [["Strain", "S", "Rate"], *map(list, zip(["Wild"] * 6 + ["Mutant"] * 6, S, RATES))],
    "G1": [["Wild", 90], ["Mutant", 40], ["Km", 5]],
    "H5": "=SUMXMY2(C2:C13,D2:D13)",
}
SETS = {
    "looked up": LONG | {"D2:D13": "=VLOOKUP(A{r},$G$1:$H$2,2,FALSE)*B{r}/($H$3+B{r})"},
    "in blocks": LONG | {"D2:D7": "=$H$1*B{r}/($H$3+B{r})", "D8:D13": "=$H$2*B{r}/($H$3+B{r})"},
    "side by side": {
        "A1": [["S", "Wild", "Mutant"], *np.c_[S[:6], RATES[:6], RATES[6:]].tolist()],
        "D2:D7": "=$H$1*A{r}/($H$3+A{r})",
        "E2:E7": "=$H$2*A{r}/($H$3+A{r})",
        "H1": [90, 40, 5, None, "=SUMXMY2(B2:B7,D2:D7)+SUMXMY2(C2:C7,E2:E7)"],
    },
}


@pytest.mark.parametrize("layout", SETS)
def test_each_data_set_has_its_series_and_its_curve(layout):
    result = solved(SETS[layout], minimize="H5", by="H1:H3")
    *tops, km = values(result)
    sets = {one.name: one for one in result.fit.plot.sets}
    for name, top, rates in zip(["Wild", "Mutant"], tops, np.split(RATES, 2), strict=True):
        x = np.array(sets[name].line.x)
        np.testing.assert_allclose(sets[name].observed, rates)
        np.testing.assert_allclose(sets[name].line.estimates, top * x / (km + x))


def test_data_sets_are_named_by_the_level_that_tells_them_apart():
    cells = {
        "A1": [
            ["Inhibitor", 0, 10],
            ["S", "v0", "v10"],
            *np.c_[S[:6], RATES[:6], RATES[6:]].tolist(),
        ],
        "D3:D8": "=$H$1*$A{r}/($H$2+$A{r})/(1+B$1/$H$3)",
        "E3:E8": "=$H$1*$A{r}/($H$2+$A{r})/(1+C$1/$H$3)",
        "H1": [90, 5, 8, None, "=SUMXMY2(B3:C8,D3:E8)"],
    }
    book = author(cells)
    book.active["B5"] = None
    plot = sheetsolve.solve(as_bytes(book), write=False, minimize="H5", by="H1:H3").fit.plot
    assert [(one.name, len(one.x)) for one in plot.sets] == [
        ("Inhibitor = 0", 5),
        ("Inhibitor = 10", 6),
    ]
    assert (plot.x_label, plot.y_label) == ("S", "v")


def test_a_recurrence_is_drawn_at_every_step_against_its_dates(tmp_path):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(7 * i) for i in range(30)]
    cells = {
        "A1": [["Week", "Stock", "Counted"]],
        "A2": days,
        "B2": 100,
        "B3:B31": "=B{p}*$H$2+$H$3",
        "D2:D31": '=IF(C{r}="","",(C{r}-B{r})^2)',
        "G2": [["kept", 0.8], ["added", 1]],
        "H5": "=SUM(D2:D31)",
    } | {f"C{i + 2}": 20 + 80 * 0.9**i + NOISE[i // 4] for i in range(2, 27, 4)}
    result, _, chart = summary(tmp_path, cells, **GOAL)
    (kept, added), drawn, steps = values(result), series(chart), np.arange(30)
    assert result.fit.named_equation == "Stock = previous Stock × kept + added"
    np.testing.assert_array_equal(drawn["Fit"][0], 45292 + 7 * steps)
    level = added / (1 - kept)
    np.testing.assert_allclose(drawn["Fit"][1], level + (100 - level) * kept**steps)
    slopes = np.c_[
        (100 - level) * steps * kept ** (steps - 1.0) + level / (1 - kept) * (1 - kept**steps),
        (1 - kept**steps) / (1 - kept),
    ]
    covariance = np.linalg.inv(slopes[2:27:4].T @ slopes[2:27:4]) * result.fit.sse / 5
    reach = stats.t.ppf(0.975, 5) * np.sqrt(np.sum(slopes @ covariance * slopes, axis=1))
    np.testing.assert_allclose(drawn["95% confidence band"][1] - drawn["Fit"][1], reach, atol=1e-7)
    assert chart.find(".//{*}valAx/{*}numFmt").get("formatCode") == "yyyy-mm-dd"


def test_a_formula_that_tests_x_is_drawn_only_at_its_rows():
    cells = decay({"C2:C21": "=$H$2/A{r}+IF(MOD(A{r},4)=0,$H$3,0)"} | TOTAL)
    assert solved(cells, **GOAL).fit.plot.sets[0].line.x == X.tolist()


@pytest.mark.parametrize(
    ("count", "equation", "shape", "start"),
    [
        (730, "a*sin(x/b)", lambda x, a, b: a * np.sin(x / b), (8, 1.1)),
        (9000, "a*exp(-(x-b)^2/8)", lambda x, a, b: a * np.exp(-((x - b) ** 2) / 8), (50, 1715)),
    ],
)
def test_the_chart_follows_many_waves_and_a_narrow_peak(count, equation, shape, start):
    x = np.arange(float(count))
    y = shape(x, *start) + 0.1 * np.random.default_rng(0).normal(size=count)
    options = {"equation": equation, "start": dict(zip("ab", start))}
    fit = fitted({"x": x, "y": y}, "y", None, **options).fit
    (drawn,), estimates = fit.plot.sets, shape(x, *fit.coefficients.values())
    through = np.interp(x, drawn.line.x, drawn.line.estimates)
    np.testing.assert_allclose(through, estimates, atol=0.011 * np.ptp(estimates))
    assert x[estimates.argmax()] in drawn.x and len(drawn.x) < 900 and len(drawn.line.x) <= 3000


def test_waves_too_many_to_draw_fill_their_whole_height():
    x = np.arange(8000.0)
    y = 5 * np.sin(x / 1.1) + 0.1 * np.random.default_rng(0).normal(size=8000)
    line = fitted({"x": x, "y": y}, "y", None, equation="a*sin(x/1.1)").fit.plot.sets[0].line
    assert len(line.x) <= 3000
    assert all(np.ptp(part) > 9.5 for part in np.array_split(line.estimates, 80))


def test_several_predictors_give_observed_against_fitted():
    data = {"a": X, "b": NOISE, "y": DECAY}
    assert fitted(data, "y", "a,b").fit.plot.x_label is None
    assert fitted(data, "y", "a,a^2").fit.plot.x_label == "a"


def test_a_column_has_one_notation_and_a_cell_keeps_its_own_format(tmp_path):
    book = author(
        decay({"B2": 125_000 + 0.5 * X + 0.01 * NOISE, "C2:C21": "=$H$2+$H$3*A{r}"} | TOTAL)
    )
    book.active["H3"].number_format = "0"  # which would hide it
    result, shown, _ = summary(tmp_path, book, **GOAL)
    a, b = values(result)
    # The intercept needs its decimals to differ from the ends of its interval.
    assert (shown("a")[0], shown("b")[0]) == (f"{a:,.4f}", f"{b:.5f}")
    book.active["H2"].number_format, book.active["H3"].number_format = '"$"#,##0.00', "0.0%"
    (tmp_path / "again").mkdir()
    _, shown, _ = summary(tmp_path / "again", book, **GOAL)
    assert (shown("a")[0], shown("b")[0]) == (f"${a:,.3f}", f"{b:.3%}")


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("0", "{:.2f}"),
        ("0.000", "{:.3f}"),
        ('0" in 10s";-0" in 10s"', "{:.2f} in 10s"),
        ("0.0E+00", "{:.5E}"),
        ("General", None),
    ],
)
def test_an_estimate_is_told_from_the_ends_of_its_interval(tmp_path, code, wanted):
    y = 2017 + 0.5 * X + 0.4 * NOISE
    book = author(decay({"B2": y, "C2:C21": "=$H$2+$H$3*A{r}"} | TOTAL))
    book.active["H2"].number_format = code
    _, shown, _ = summary(tmp_path, book, **GOAL)
    peer, texts = sm.OLS(y, sm.add_constant(X)).fit(), shown("a")[:3]
    assert len(set(texts)) == 3 and len(set(map(len, texts))) == 1
    assert not wanted or texts == list(map(wanted.format, (peer.params[0], *peer.conf_int()[0])))


def test_a_model_that_is_no_fit_keeps_its_cells_formats(tmp_path):
    book = author({"A1": [["Share", 0], ["Units", 0], ["Profit", "=900*B1+B2/3"]]})
    book.active["B1"].number_format = "0%"
    options = {"maximize": "B3", "by": "B1:B2", "subject_to": ["B1<=0.25", "B2<=4000"]}
    _, shown, _ = summary(tmp_path, book, **options)
    assert [shown(cell)[-1] for cell in ("B1", "B2", "B3")] == ["25%", "4,000.00", "1,558.33"]


def test_a_profile_interval_takes_the_plain_ones_place():
    result = solved(LAYOUTS["a column"], **GOAL)
    fit = replace(result.fit, profile_intervals={"Sheet1!H3": (-0.25, None)})
    (sheet,) = report_sheets(replace(result, fit=fit), ["summary"])
    shown = [content for _, (content, _) in sorted(sheet.cells.items()) if content is not None]
    at = shown.index("b *")
    assert shown[at + 2 : at + 4] == [-0.25, "no limit"]
    assert sum(str(content).startswith("* A profile interval") for content in shown) == 1


@pytest.mark.parametrize(("ends", "flagged"), [((0.01, 9.0), False), ((None, 9.0), True)])
@pytest.mark.parametrize("slope", [0, 1])
def test_the_significance_check_goes_by_a_profile_interval(ends, flagged, slope):
    fit = fitted({"x": X, "y": slope * X + NOISE}, "y", "x").fit
    assert fit.diagnostics.check("significance").flagged == (not slope)
    fit = with_significance(replace(fit, profile_intervals={"x": ends}))
    assert fit.diagnostics.check("significance").flagged == flagged
    table = coefficient_table(fit, ["Intercept", "x"], 2)
    assert (table.rows[1][table.headers.index("p-value")] is None) == (flagged == bool(slope))


@pytest.mark.parametrize("width", ["80", "60"])
def test_a_narrow_terminal_keeps_the_names_and_the_intervals(monkeypatch, capsys, width):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", width)
    y = 1.8e6 + 7 * 1e4 * X + 9e4 * NOISE
    print_parts(fitted({"Advertising": 1e4 * X, "y": y}, "y", "Advertising").parts())
    plain = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    rows = [line.split() for line in plain.splitlines()]
    peer = sm.OLS(y, sm.add_constant(1e4 * X)).fit()
    wanted = [f"{value:.3f}" for value in (peer.params[1], *peer.conf_int()[1])]
    assert ["Advertising", *wanted] in [row[:4] for row in rows]


def test_no_sheet_prints_its_charts_data(tmp_path):
    book = openpyxl.load_workbook(
        sheetsolve.solve(write(tmp_path, LAYOUTS["a column"]), **GOAL).output
    )
    for name in ("Summary", "Diagnostics"):
        sheet = book[name]
        last = int(sheet.print_area.rpartition("$")[2])
        for chart in sheet._charts:
            rows = (re.search(r"\$(\d+)", one.xVal.numRef.f)[1] for one in chart.series)
            assert chart.anchor.to.row <= last < min(map(int, rows))
    assert book["Summary"].page_setup.fitToHeight == 1


def test_few_rows_are_flagged_only_if_the_fit_fails_on_rows_left_out():
    x, noise = np.random.default_rng(2).normal(size=(2, 4, 9))
    data = dict(zip("abcd", x)) | {"sound": x.sum(axis=0) + 0.05 * noise[0], "weak": noise[0]}
    sound, weak = (fitted(data, y, "a,b,c,d").fit.diagnostics for y in ("sound", "weak"))
    assert not sound.check("sample_size").flagged and weak.check("sample_size").flagged


def test_undetermined_terms_are_not_called_significant():
    cells = curve_cells(X, DECAY, "=$G$2*A{r}+($G$3+$G$4)/A{r}", start=(1, 1, 1))
    check = solved_curve(cells).fit.diagnostics.check("significance")
    assert check.flagged and check.verdict.startswith("The data do not determine b, c.")


def test_an_outlier_in_an_empty_cell_is_named():
    y = [*(50 + X + NOISE)[:8], None, *(50 + X + NOISE)[9:]]
    fit = solved_curve(curve_cells(X, X) | {"A1": [["x", "y"], *map(list, zip(X, y))]}).fit
    assert "(Sheet1!B10)" in fit.diagnostics.check("outliers").verdict
    assert fit.diagnostics.residuals[8].cell == "Sheet1!B10"
