"""The main job: find a fit in a workbook, solve it, and write it back."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from models import solved, stored, values, write
from openpyxl.worksheet.table import Table
from package_checks import assert_no_new_faults, convert, needs_libreoffice
from scipy.optimize import curve_fit, lsq_linear
from sheets import as_bytes, author, parts_of

import sheetsolve
from sheetsolve import SheetsolveError

WORKBOOKS = Path(__file__).parents[2] / "workbooks"
BABY, FIRST, MULTI = (
    "Baby age to weight relation",
    "linear regression 101",
    "linear_multi_reg_example",
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("solved")
    reports = ["summary", "answer", "sensitivity", "limits"]
    books = (path for path in WORKBOOKS.glob("*.xlsx") if "solved" not in path.name)
    return {path.stem: sheetsolve.solve(path, out_dir=folder, reports=reports) for path in books}


def test_the_saved_model_is_solved_exactly_and_its_chart_is_untouched(results):
    result = results[FIRST]
    assert (result.status, result.model.source) == ("optimal", "saved")
    assert result.variables == pytest.approx({"Sheet1!H3": 3, "Sheet1!H4": 0.75}, abs=1e-12)
    before, after = (parts_of(path.read_bytes()) for path in (result.file, result.output))
    changed = {name for name in before if before[name] != after[name]}
    assert "xl/charts/chart1.xml" in before
    assert changed == {
        "[Content_Types].xml",
        "xl/_rels/workbook.xml.rels",
        "xl/workbook.xml",
        "xl/styles.xml",
        "xl/worksheets/sheet1.xml",
    }


def test_the_detected_models_give_the_books_figures(results):
    baby, multi = results[BABY], results[MULTI]
    assert baby.model.source == multi.model.source == "detected"
    assert [*values(baby), baby.fit.sse, baby.fit.rmse] == pytest.approx(
        [3.5354545, 0.4747273, 0.9056655, 0.2028956], abs=5e-8
    )
    assert [*values(multi), multi.objective] == pytest.approx(
        [3.5841877, 0.4697279, 0.1155311, 0.8057787], abs=5e-8
    )


def test_values_the_rmse_and_the_summary_are_in_the_file(results):
    result = results[BABY]
    sheet, book = stored(result.output), openpyxl.load_workbook(result.output)
    assert [sheet["G3"].value, sheet["G4"].value, sheet["G7"].value] == [
        *values(result),
        result.objective,
    ]
    assert sheet["C23"].value == pytest.approx(3.5354545 + 4.747273)
    assert sheet["G9"].value == pytest.approx(0.2028956, abs=5e-8)
    assert book["Sheet1"]["G9"].value == "=SQRT($G$7/COUNT($B$2:$B$23))"
    assert book["Sheet1"].defined_names["solver_opt"].attr_text == "Sheet1!$G$7"
    rows = [[cell.value for cell in row if cell.value is not None] for row in book["Summary"]]
    assert any(row[:2] + row[-1:] == ["a", values(result)[0], "G3"] for row in rows)
    assert book["Summary"]._charts


def test_no_output_has_a_fault_that_its_input_lacked(results):
    for result in results.values():
        assert_no_new_faults(result.file, result.output)


@needs_libreoffice
def test_libreoffice_opens_every_output_with_its_reports(results, tmp_path):
    for result, copy in zip(
        results.values(), convert([r.output for r in results.values()], "xlsx", tmp_path)
    ):
        book = openpyxl.load_workbook(copy, data_only=True)
        sheet, _, cell = result.model.objective.partition("!")
        assert book.sheetnames[1:] == list(result.reports)
        assert book[sheet][cell].value == pytest.approx(result.objective, abs=1e-12)


def test_solving_again_adds_only_numbered_reports(results, tmp_path):
    path = Path(shutil.copy(results[BABY].output, tmp_path))
    before = parts_of(path.read_bytes())
    again = sheetsolve.solve(path, in_place=True, reports=["summary", "answer"])
    assert (again.reports[0], again.reports[-1]) == ("Summary 2", "Answer Report 2")
    after = parts_of(path.read_bytes())
    assert all(after[name] == before[name] for name in before if "worksheets/" in name)


@pytest.mark.parametrize("name", [FIRST, BABY, MULTI])
def test_the_formulas_engine_gives_the_same_answers(results, name):
    result = sheetsolve.solve(results[name].file, engine="formulas", write=False)
    assert result.variables == pytest.approx(results[name].variables, abs=1e-8)


def test_the_formulas_engine_sees_blank_variables_in_a_range():
    cells = {"C1": [1, 2], "B1": "=(SUMPRODUCT(A1:A2,C1:C2)-5)^2+(SUM(A1:A2)-3)^2"}
    assert values(solved(cells, minimize="B1", by="A1:A2", engine="formulas")) == pytest.approx(
        [1, 2]
    )


RANDOM = np.random.default_rng(7)
X, W = RANDOM.uniform(1, 9, 20), RANDOM.uniform(0.5, 2, 20)
Y = 4 - 1.5 * X + RANDOM.normal(size=20)
LINE = {"A1": np.c_[X, Y, W], "D1:D20": "=$H$1+$H$2*A{r}", "E1:E20": "=B{r}-D{r}", "H1": [1, 1]}


@pytest.mark.parametrize(
    ("each", "total", "weights"),
    [
        ("=E{r}^2", "=SUM(F1:F20)", 1),
        ("=POWER(D{r}-B{r},2)", "=SUM(F:F)/2", 1),
        ("=E{r}*E{r}", "=AVERAGE(F1:F20)", 1),
        ("=(B{r}-D{r})*(B{r}-D{r})", "=SQRT(SUM(F1:F20)/COUNT(F1:F20))", 1),
        ("=ABS(E{r})^2", "=(SUM(F1:F9)+SUM(F10:F20))^0.5", 1),
        ("=IFERROR(E{r}^2,0)", "=20*LN(SUM(F1:F20))+3", 1),
        ("=E{r}^2+N(OFFSET(F{r},ROW()=1,3))", "=SUM(F1:F20)", 1),
        (None, "=SUMSQ(E1:E20)", 1),
        (None, "=SQRT(SUMXMY2(B1:B20,D1:D20)/20)", 1),
        (None, "=SUMPRODUCT(E1:E20,E1:E20)", 1),
        (None, "=SUMPRODUCT((B1:B20-H1-H2*A1:A20)^2)", 1),
        (None, "{=SUM((B1:B20-D1:D20)^2)}", 1),
        (None, "=SUMPRODUCT(C1:C20,E1:E20,E1:E20)/SUM(C1:C20)", W),
        ("=C{r}*E{r}^2", "=SUM(F1:F20)", W),
        ("=(E{r}/C{r})^2", "=SQRT(AVERAGE(F1:F20))", W**-2),
    ],
)
def test_a_sum_of_squares_however_it_is_spelled(each, total, weights):
    result = solved({**LINE, "F1:F20": each, "H4": total, "G6": "rmse:"})
    slope, intercept = np.polyfit(X, Y, 1, w=np.sqrt(weights * np.ones(20)))
    assert (result.status, result.method, result.model.objective) == (
        "optimal",
        "linear least squares",
        "Sheet1!H4",
    )
    assert values(result) == pytest.approx([intercept, slope], rel=1e-12)
    assert result.fit.rmse == pytest.approx(
        np.sqrt(np.mean(weights * (Y - intercept - slope * X) ** 2))
    )


@pytest.mark.parametrize(
    "total",
    [
        "=SUMSQ(E1:E20)",
        "=SUMSQ(E1:E20)/20",
        "=SQRT(SUMSQ(E1:E20)/18)",
        "=LN(SUMXMY2(B1:B20,D1:D20))",
    ],
)
def test_the_rmse_formula_is_right_whatever_the_objective(tmp_path, total):
    result = sheetsolve.solve(write(tmp_path, {**LINE, "H4": total, "K2": "=K1*2"}), rmse_cell="K1")
    sheet = stored(result.output)
    assert [sheet["K1"].value, sheet["K2"].value] == pytest.approx(
        [result.fit.rmse, 2 * result.fit.rmse]
    )


def test_the_rmse_overwrites_nothing():
    with pytest.raises(SheetsolveError, match="A1 is in use"):
        solved({**LINE, "H4": "=SUMSQ(E1:E20)"}, rmse_cell="A1")
    result = solved({**LINE, "H4": "=SUMSQ(E:E)", "D22": "RMSE"})
    assert result.rmse_cell is None
    assert "the model itself reads" in result.notices[0]


def test_maximising_r_squared_is_least_squares():
    result = solved({**LINE, "H4": "=1-SUMSQ(E1:E20)/DEVSQ(B1:B20)"}, maximize="H4")
    assert (result.method, result.objective) == (
        "linear least squares",
        pytest.approx(np.corrcoef(X, Y)[0, 1] ** 2),
    )


def test_bounds():
    result = solved({**LINE, "H4": "=SUMSQ(E1:E20)"}, subject_to=["H2>=-1", "H1<=100"])
    reference = lsq_linear(np.c_[np.ones(20), X], Y, ([-np.inf, -1], [100, np.inf]), "bvls")
    assert (result.status, values(result)) == ("optimal", pytest.approx(reference.x))


def test_a_curve():
    y = 5 * np.exp(-0.4 * X) + 0.05 * Y
    cells = {
        "A1": np.c_[X, y],
        "C1:C20": "=$H$1*EXP(-$H$2*A{r})+$H$3",
        "H1": [1, 1, 1, "=SUMXMY2(B1:B20,C1:C20)"],
    }
    result = solved(cells)
    reference, _ = curve_fit(
        lambda x, a, b, c: a * np.exp(-b * x) + c, X, y, [5, 0.4, 0], xtol=1e-14, ftol=1e-14
    )
    assert (result.status, result.method) == ("local_optimum", "nonlinear least squares")
    assert values(result) == pytest.approx(reference, rel=1e-6)


def test_exponential_smoothing():
    y = np.cumsum(np.random.default_rng(0).normal(size=80)) + np.random.default_rng(1).normal(
        size=80
    )
    cells = {
        "A1": y,
        "B1": y[0],
        "B2:B80": "=$E$1*A{p}+(1-$E$1)*B{p}",
        "C2:C80": "=(A{r}-B{r})^2",
        "E1": [0.2, "=SUM(C2:C80)"],
    }
    alphas = np.linspace(0, 1, 2001)
    level, total = np.full(2001, y[0]), 0
    for observed in y[1:]:
        total, level = total + (observed - level) ** 2, level + alphas * (observed - level)
    assert solved(cells).variables == {"Sheet1!E1": pytest.approx(alphas[total.argmin()], abs=5e-4)}


ACROSS = [
    [f"=$B$7+$B$8*{c}1" for c in "BCDEFGHIJKLMNOPQRSTU"],
    [f"=({c}2-{c}3)^2" for c in "BCDEFGHIJKLMNOPQRSTU"],
]
LAYOUTS = {
    "a title, notes and an offset": {
        "C2": "Größe und Gewicht 2024",
        "K9": "siehe 3",
        "D5": [["x", "y"]],
        "D6": np.c_[X, Y],
        "F6:F25": "=(E{r}-$K$2-$K$3*D{r})^2",
        "K2": [0, 0],
        "F27": "=SUM(F6:F25)",
    },
    "blank rows": {
        "A1": np.c_[X, Y][:9],
        "A12": np.c_[X, Y][9:],
        **dict.fromkeys(["C1:C9", "C12:C22"], "=(B{r}-$K$2-$K$3*A{r})^2"),
        "K2": [0, 0],
        "C24": "=SUM(C1:C22)",
    },
    "across": {"B1": np.array([X, Y]), "B3": ACROSS, "B7": [1, 1, "=SUM(B4:U4)"]},
    "named, on another sheet": {
        "A1": np.c_[X, Y],
        "C1:C20": "=(B{r}-level-slope*A{r})^2",
        "D1": "=SUM(C1:C20)",
        "Inputs!B1": [1, 1],
    },
    "empty coefficients": {**LINE, "H1": [None, None], "H4": "=SUMSQ(E1:E20)"},
    "a shared scale": {**LINE, "F1:F20": "=(E{r}/$K$1)^2", "K1": 0.7, "H4": "=SUM(F1:F20)"},
    "other totals beside it": {
        **LINE,
        "F1:F20": "=E{r}^2",
        "G1:G20": "=(B{r}-$J$1)^2",
        "J1": [
            "=AVERAGE(B1:B20)",
            "=SUM(G1:G20)",
            "=SUM(E1:E20)",
            "=SUM(F1:F20)",
            "=SQRT(AVERAGE(F1:F20))",
            "=SUM(D1:D20)",
        ],
    },
    "a row of coefficients": {
        "A2": np.c_[np.ones(20), X, Y],
        "A1": [[0, 0]],
        "D2:D21": "=(C{r}-SUMPRODUCT($A$1:$B$1,A{r}:B{r}))^2",
        "F1": "=SUM(D2:D21)",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_detection_survives(layout):
    names = {"level": "Inputs!$B$1", "slope": "Inputs!$B$2"}
    assert values(solved(LAYOUTS[layout], names)) == pytest.approx(np.polyfit(X, Y, 1)[::-1])


def test_detection_in_an_excel_table():
    estimate, error = (
        "=$H$1+$H$2*T[[#This Row],[x]]",
        "=(T[[#This Row],[y]]-T[[#This Row],[fit]])^2",
    )
    book = author(
        {
            "A1": [["x", "y", "fit", "error"]],
            "A2": np.c_[X, Y],
            "C2:C21": estimate,
            "D2:D21": error,
            "H1": [1, 1, "=SUM(T[error])"],
        }
    )
    book.active.add_table(Table(displayName="T", ref="A1:D21"))
    assert values(sheetsolve.solve(as_bytes(book), write=False)) == pytest.approx(
        np.polyfit(X, Y, 1)[::-1]
    )


def test_absolute_errors_are_detected_too():
    result = solved(
        {**LINE, "F1:F20": "=ABS(B{r}-$H$1-$H$2*A{r})/B{r}^2", "H4": "=AVERAGE(F1:F20)"}
    )
    assert (result.status, result.model.variables) == ("optimal", "Sheet1!H1:H2")


def test_two_ways_to_measure_the_error_are_listed():
    cells = {**LINE, "F1:F20": "=ABS(E{r})", "H4": ["=SUM(F1:F20)", "=SUMSQ(E1:E20)"]}
    with pytest.raises(
        SheetsolveError,
        match=r'2 cells.*--minimize "Sheet1!H4" --by "Sheet1!H1:H2"; --minimize "Sheet1!H5"',
    ):
        solved(cells)
    assert len(sheetsolve.show(as_bytes(author(cells))).models) == 2


@pytest.mark.parametrize(
    "each", ["=A{r}*$H$1", "=MAX(A{r}-$H$1,0)", "=A{r}*(1+$H$1)^C{r}", "=(A{r}*$H$1)^2"]
)
def test_a_total_of_something_else_is_no_fit(each):
    with pytest.raises(SheetsolveError, match="no cell that totals errors"):
        solved({"A1": np.c_[X, Y, W], "F1:F20": each, "H1": [0.2, "=SUM(F1:F20)"]})


def test_a_slope_that_overflows_costs_only_the_standard_errors():
    cells = {"A1": [[1, 2.1], [2, 3.9], [3, 6.1], [4, 7.9]], "F1": [1, -7.095]}
    cells |= {"C1:C4": "=(B{r}-$F$1*A{r}-1/(1+EXP(-100*$F$2)))^2", "G1": "=SUM(C1:C4)"}
    result = solved(cells, minimize="G1", by="F1:F2")
    assert result.objective <= 119.24 - 59.8**2 / 30 + 1e-9
