"""Sweeps and scenarios, against closed forms, SciPy, and solving each point from cold."""

import csv
import json
import zipfile

import numpy as np
import openpyxl
import pytest
from models import saved_model, write
from package_checks import assert_no_new_faults
from scipy.optimize import linprog
from sheets import as_bytes, author

from sheetsolve import solve, sweep
from sheetsolve.cli.main import main
from sheetsolve.files.cases import steps
from sheetsolve.solving import pipeline

# Maximise price * x + y, with x + y <= stock, x <= 4 and y >= 1.
CELLS = {
    "A1": [["x", 0], ["y", 0], ["price", 3], ["stock", 10], ["profit", "=B3*B1+B2"]],
    "B6": "=B1+B2",
}
MODEL = saved_model(
    "$B$5", "max", "$B$1:$B$2", [("$B$6", "<=", "$B$4"), ("$B$1", "<=", 4), ("$B$2", ">=", 1)]
) | {"Stock": "Sheet1!$B$4"}


@pytest.fixture
def book(tmp_path):
    return write(tmp_path, CELLS, MODEL)


def objectives(result):
    return [point.objective for point in result.points]


def test_steps_are_decimal_and_keep_the_last_value():
    assert steps(0, 0.3, 0.1) == [0, 0.1, 0.2, 0.3]
    assert steps(1, 0, 0.4) == steps(1, 0, -0.4) == [1, 0.6, 0.2]
    assert steps(2, 2, 1) == [2]


def test_each_point_has_its_status_and_the_model_is_left_as_it_was(book, capsys):
    assert main(["sweep", str(book), "--vary", "stock=0:6:2", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [p["status"] for p in printed["points"]] == ["infeasible", *["optimal"] * 3]
    assert [p["objective"] for p in printed["points"]] == [None, 4, 10, 14]
    assert printed["points"][3]["inputs"] == {"Sheet1!B4": 6}
    assert printed["points"][3]["watched"] == {"Sheet1!B1": 4, "Sheet1!B2": 2}
    written = openpyxl.load_workbook(printed["output"], data_only=True)
    assert [row[0].value for row in written["Sheet1"]["B1:B6"]] == [0, 0, 3, 10, 0, 0]
    sheet = written["Sweep"]
    (series,) = sheet._charts[0].series
    drawn = [
        [row[0].value for row in sheet[axis.numRef.f.partition("!")[2]]]
        for axis in (series.xVal, series.yVal)
    ]
    assert drawn == [[2, 4, 6], [4, 10, 14]]


def test_two_inputs_make_a_two_way_table(book):
    result = sweep(book, vary={"B4": [0, 5, 9], "B3": "0.5,2"})
    assert objectives(result) == [None, None, 5, 9, 9, 13]
    sheet = openpyxl.load_workbook(result.output)["Sweep"]
    assert [9, 9, 13] in [list(row[1:4]) for row in sheet.values]
    assert len(sheet._charts[0].series) == 2
    assert_no_new_faults(book, result.output)


@pytest.mark.parametrize("cell", ["A2", "A3", "G3"], ids=["a cost", "a coefficient", "a limit"])
def test_a_linear_sweep_agrees_with_scipy_and_with_cold_solves(cell):
    rng = np.random.default_rng(1)
    profit, use, stock = rng.uniform(1, 9, 5), rng.uniform(1, 9, (3, 5)), rng.uniform(20, 40, 3)
    cells = {"A1:E1": 0, "A2": np.vstack([profit, use]), "G3": stock}
    book = as_bytes(author(cells | {"F2:F5": "=SUMPRODUCT($A$1:$E$1,A{r}:E{r})"}))
    model = {"maximize": "F2", "by": "A1:E1", "subject_to": ["F3:F5<=G3:G5", "A1:E1>=0"]}
    values = np.linspace(0.5, 30, 28)
    result = sweep(book, vary={cell: values}, write=False, **model)
    for value, point in zip(values, result.points, strict=True):
        {"A2": profit, "A3": use[0], "G3": stock}[cell][0] = value
        assert point.objective == pytest.approx(-linprog(-profit, use, stock).fun, rel=1e-9)
    for value, point in list(zip(values, result.points))[::9]:
        assert point.watched == solve(book, set={cell: value}, write=False, **model).variables


def test_a_large_linear_sweep_goes_on_from_the_last_basis():
    """A knapsack of divisible goods, which is filled from the best value for its weight."""
    worth, weight = np.random.default_rng(3).uniform(1, 9, (2, 1200))
    cells = {"A1": np.c_[worth, weight, 0 * worth], "E1": "=SUMPRODUCT(A1:A1200,C1:C1200)"}
    book = as_bytes(author(cells | {"E2": "=SUMPRODUCT(B1:B1200,C1:C1200)"}))
    model = {"maximize": "E1", "by": "C1:C1200", "subject_to": ["E2<=E3", "0<=C1:C1200<=1"]}
    result = sweep(book, vary={"E3": [100, 900, -1, 3000]}, write=False, **model)
    order = np.argsort(weight / worth)
    best = np.interp([100, 900, 3000], weight[order].cumsum(), worth[order].cumsum())
    assert objectives(result) == pytest.approx([*best[:2], None, best[2]])


def test_a_nonlinear_sweep_starts_from_the_point_before_unless_that_is_an_error(monkeypatch):
    starts, real = [], pipeline.strategy.solve
    monkeypatch.setattr(
        pipeline.strategy, "solve", lambda p, *rest: starts.append(p.start[0]) or real(p, *rest)
    )
    book = as_bytes(author({"A1": 50, "A2": 0, "A3": "=A1-2*LN(A1-A2)"}))
    result = sweep(book, vary={"A2": [1, 2, 9, 60]}, minimize="A3", by="A1", write=False)
    assert [p.watched["Sheet1!A1"] for p in result.points[:3]] == pytest.approx([3, 4, 11])
    assert starts[:3] == pytest.approx([50, 3, 50])
    assert starts[3] > 60
    assert result.points[3].watched["Sheet1!A1"] == pytest.approx(62)


def test_a_point_is_believed_only_after_recalculation(book, monkeypatch):
    real = pipeline.strategy.solve

    def wrong(*arguments):
        verdict = real(*arguments)
        verdict.outcome.point.x[1] += 1  # breaks the limit on stock
        return verdict

    monkeypatch.setattr(pipeline.strategy, "solve", wrong)
    result = sweep(book, vary={"B4": [5, 6]}, write=False)
    assert [point.status for point in result.points] == ["no_solution"] * 2
    assert not result.ok


def test_no_solve_only_recalculates():
    book = as_bytes(author({"A1": 1, "B1": ["=1/A1", '=IF(A1>0,"up",A1=0)']}))
    result = sweep(book, vary={"A1": "-50%:50%:50%"}, watch="B1:B2", solve=False, write=False)
    watched = [list(point.watched.values()) for point in result.points]
    assert watched == [[-2, False], ["#DIV/0!", True], [2, "up"]]


def test_scenarios_come_from_a_csv_a_sheet_or_records(tmp_path):
    rows = [["Scenario", "B3", "Stock"], ["low", 0.5, 5], ["=1+1", 2, None], ["high", None, 6]]
    book = write(tmp_path, CELLS | {"Cases!A1": rows}, MODEL)
    changed = openpyxl.load_workbook(book)
    changed["Cases"]["A3"].data_type = "s"
    changed.save(book)
    with open(tmp_path / "cases.csv", "w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    sources = [
        {"scenarios": tmp_path / "cases.csv"},
        {"scenario_sheet": "Cases"},
        {"scenarios": [dict(zip(rows[0], row)) for row in rows[1:]]},
    ]
    for source, table in zip(sources, ["t.csv", "t.xlsx", "t.json"]):
        result = sweep(book, table=tmp_path / table, **source)
        assert objectives(result) == [5, 14, 14]
        assert result.points[1].name == "=1+1"
        assert result.points[2].inputs == {"Sheet1!B3": 3, "Sheet1!B4": 6}
    assert "\n'=1+1,2.0,10.0,optimal,14.0," in (tmp_path / "t.csv").read_text("utf-8-sig")
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A3"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert b"<f>" not in zipfile.ZipFile(result.output).read("xl/worksheets/sheet3.xml")
    assert json.loads((tmp_path / "t.json").read_text()) == result.to_records()


def test_processes_give_the_same_points(book):
    asked = {"vary": {"B4": "0:59:1"}, "write": False}
    assert sweep(book, jobs=2, **asked) == sweep(book, **asked)


def test_an_input_that_nothing_reads_is_pointed_out(book):
    assert "Sheet1!H9" in sweep(book, vary={"H9": [1]}, write=False).notices[-1]
    assert not sweep(book, vary={"B4": [5]}, write=False).notices


def test_a_notebook_gets_a_table_in_which_text_stays_text(book):
    page = sweep(book, scenarios=[{"name": "<script>", "B4": 6}], write=False)._repr_html_()
    assert "&lt;script&gt;</td>" in page
    assert ">14</td>" in page


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--vary", "B5=1:2:1"], "holds a formula"),
        (["--vary", "B1=1:2:1"], "one of the model's variables"),
        (["--vary", "B3:B4=1:2:1"], "where one is needed"),
        (["--vary", "B4=1:2"], "FROM:TO:STEP"),
        (["--vary", "B4=1:2:0"], "cannot be 0"),
        (["--vary", "B4=1,000"], "not 1,000"),
        (["--vary", "B4=0:1e300:1e-300"], "100,000 points"),
        (["--vary", "B4=1", "--vary", "stock=2"], "twice"),
        (["--vary", "B4=1", "--no-solve"], "needs --watch"),
        (["--vary", "B4=1", "--table", "t.txt"], ".csv"),
        (["--vary", "B4=1", "--jobs", "0"], "at least 1"),
        ([], "either --vary"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(book, capsys, words, complaint):
    assert main(["sweep", str(book), *words]) == 2
    assert complaint in capsys.readouterr().err
    assert list(book.parent.iterdir()) == [book]


def test_no_output_replaces_a_file_that_is_read(book, tmp_path):
    cases = write(tmp_path, {"A1": [["Stock"], [5]]}, name="cases.xlsx")
    before = cases.read_bytes()
    assert main(["sweep", str(book), "--scenarios", str(cases), "-o", str(cases)]) == 2
    assert main(["verify", str(book), "--against", str(cases), "--table", str(cases)]) == 2
    assert cases.read_bytes() == before
    assert main(["sweep", str(book), "--scenarios", str(cases)]) == 0
