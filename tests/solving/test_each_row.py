"""A model for each row, against NumPy's fits and optima known in closed form."""

import json

import numpy as np
import pytest
from models import saved_model, stored, write
from scipy.optimize import curve_fit
from sheets import as_bytes, author

from sheetsolve import SheetsolveError, solve_each_row
from sheetsolve.cli.main import main
from sheetsolve.solving import pipeline

# Each row maximises x * y, where its constraints allow.
AREAS = {"A1": [["x", "y", "Fence", "Area"]], "A2:B4": 1, "C2": [4, 10, 6], "D2:D4": "=A{r}*B{r}"}


def solved(cells, names=None, **options):
    return solve_each_row(as_bytes(author(cells, names)), write=False, **options)


def points(result):
    return np.array([list(row.variables.values()) for row in result.rows])


def test_three_coefficients_are_fitted_to_each_row(tmp_path, capsys):
    x, y = np.arange(1.0, 7.0), np.random.default_rng(0).normal(size=(12, 6))
    error = "=SUMPRODUCT((A{r}:F{r}-G{r}-H{r}*$A$1:$F$1-I{r}*$A$1:$F$1^2)^2)"
    cells = {"A1": np.vstack([x, y]), "J2:J13": error, "J14": "=SUM(J2:J13)"}
    words = [
        "solve",
        str(write(tmp_path, cells)),
        "--each-row",
        "--minimize",
        "J2",
        "--by",
        "G2:I2",
    ]
    assert main([*words, "--json", "--table", str(tmp_path / "t.json")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [row["row"] for row in printed["rows"]] == list(range(2, 14))
    expected, (errors, *_) = np.polynomial.polynomial.polyfit(x, y.T, 2, full=True)
    sheet = stored(printed["output"])
    assert np.allclose([[c.value for c in row] for row in sheet["G2:I13"]], expected.T, rtol=1e-9)
    assert sheet["J14"].value == pytest.approx(errors.sum())
    table = json.loads((tmp_path / "t.json").read_text())
    assert [row["H"] for row in table] == pytest.approx(expected[1])


@pytest.mark.parametrize("fence", ["A2+B2<=C2", "SUM(A2:B2)<=C2", "E2<=C2", "Width+B2<=Fence"])
def test_references_to_the_first_row_move_down(fence):
    names = {"Width": "Sheet1!$A$2", "Fence": "Sheet1!$C$2"}
    cells = AREAS | {"E2:E4": "=A{r}+B{r}"}
    result = solved(cells, names, maximize="D2", by="A2:B2", subject_to=[fence, "A2:B2>=0"])
    assert np.allclose(points(result), [[2, 2], [5, 5], [3, 3]], rtol=1e-5)
    assert result.columns == ("x (A)", "y (B)")


@pytest.mark.parametrize("limit", ["C$2", "G1", "G2", "Other!C2", "4"])
def test_other_references_stay(limit):
    cells = AREAS | {"G1": 4, "G2": 4, "Other!C2": [4, 8, 8]}
    rules = [f"A2+B2<={limit}", "A2:B2>=0"]
    assert np.allclose(points(solved(cells, maximize="D2", by="A2:B2", subject_to=rules)), 2, 1e-5)


def test_a_saved_model_is_copied_down_with_its_integers():
    cells = AREAS | {"C2": [4.5, 10.2, 6.9], "D2:D4": "=2*A{r}+B{r}", "E2:E4": "=A{r}+B{r}"}
    rules = [("$E$2", "<=", "$C$2"), ("$A$2:$B$2", "int", '"integer"')]
    result = solved(cells, saved_model("$D$2", "max", "$A$2:$B$2", rules))
    assert points(result).tolist() == [[4, 0], [10, 0], [6, 0]]


def test_a_row_with_no_solution_keeps_its_values():
    cells = {"A2": [7, 7, "n/a", 7], "B2": [1, -1, 1, "=1/0"], "C2:C5": "=A{r}*2"}
    result = solved(cells, maximize="C2", by="A2", subject_to="0<=A2<=B2")
    assert [row.status for row in result.rows] == ["optimal", "infeasible", "error", "error"]
    assert points(result).ravel().tolist() == [1, 7, None, 7]
    assert (result.status, result.ok) == ("incomplete", False)


def test_rows_may_read_earlier_rows_but_one_upset_by_a_later_row_is_not_reported():
    result = solved({"A1": 0, "A2:A4": 0, "B2:B4": "=(A{r}-A{p}-1)^2"}, minimize="B2", by="A2")
    assert points(result).ravel() == pytest.approx([1, 2, 3])
    cells = {"A2:A3": 0, "A4": 5, "B2": ["=(A2-A3-1)^2", "=(A3-A4-1)^2"]}
    result = solved(cells, minimize="B2", by="A2")
    assert [row.status for row in result.rows] == ["no_solution", "optimal"]
    assert points(result).ravel() == pytest.approx([0, 6])


def test_an_odd_formula_is_left_out_with_a_notice_unless_the_last_row_is_given():
    cells = {"A2:A6": 0, "B2:B6": "=(A{r}-3)^2", "B4": "=(A4-5)^2"}
    result = solved(cells, minimize="B2", by="A2")
    assert [row.row for row in result.rows] == [2, 3, 5, 6]
    assert "Sheet1!B4" in result.notices[0]
    assert points(solved(cells, minimize="B2", by="A2", last_row=4)).ravel() == pytest.approx(
        [3, 3, 5]
    )


def decays(count):
    rng, x = np.random.default_rng(2), np.arange(1.0, 9.0)
    truth = np.c_[rng.uniform(1, 3, count), rng.uniform(2, 9, count), rng.uniform(0.2, 0.7, count)]
    y = np.array([decay(x, *row) for row in truth]) + rng.normal(0, 0.02, (count, 8))
    error = "=SUMPRODUCT((A{r}:H{r}-I{r}-J{r}*EXP(-K{r}*$A$1:$H$1))^2)"
    cells = {"A1": np.vstack([x, y]), f"I2:K{count + 1}": 1, f"L2:L{count + 1}": error}
    return cells, x, y, truth


def decay(x, a, b, c):
    return a + b * np.exp(-c * x)


@pytest.mark.parametrize("ceiling", [9, 0.6])
def test_curves_are_fitted_together_within_their_bounds(ceiling, monkeypatch):
    alone, real = [], pipeline.answer
    monkeypatch.setattr(pipeline, "answer", lambda *given: alone.append(1) or real(*given))
    cells, x, y, truth = decays(20)
    result = solved(cells, minimize="L2", by="I2:K2", subject_to=f"K2<={ceiling}")
    options = {"bounds": (0, [99, 99, ceiling]), "xtol": 1e-14, "ftol": 1e-14, "gtol": 1e-14}
    fits = [curve_fit(decay, x, row, p * [1, 1, 0.5], **options)[0] for row, p in zip(y, truth)]
    assert np.allclose(points(result), fits, rtol=1e-5)
    assert {row.status for row in result.rows} == {"local_optimum"}
    assert not alone


def test_rows_solved_together_are_maximised_and_a_saddle_is_no_optimum():
    cells = {"A1:B10": 0, "C1": [1] * 9 + [-1], "D1:D10": "=-((A{r}-ROW())^2)-C{r}*B{r}^2"}
    result = solved(cells, maximize="D1", by="A1:B1", subject_to="-2<=B1<=2")
    assert points(result)[:, 0] == pytest.approx(range(1, 11))
    assert [row.objective for row in result.rows] == pytest.approx([0] * 9 + [4])


def test_random_convex_rows_get_the_answers_that_they_would_alone():
    data = np.random.default_rng(4).normal(size=(25, 3))
    error = "=(D{r}+E{r}-A{r})^2+(D{r}-2*E{r}-B{r})^2+(E{r}-C{r})^2"
    cells = {"A1": data, "F1:F25": error, "G1:G25": "=D{r}+E{r}"}
    model = {"minimize": "F1", "by": "D1:E1", "subject_to": ["D1>=0", "E1<=C1", "G1<=1"]}
    together, alone = solved(cells, **model), solved(cells, method="grg", **model)
    assert np.allclose(points(together), points(alone), atol=1e-6)
    assert {row.status for row in together.rows} == {"optimal"}


def test_a_folder_is_solved_row_by_row(tmp_path):
    for name in "ab":
        write(tmp_path, {"A2:A3": 0, "B2:B3": "=(A{r}-ROW())^2"}, name=f"{name}.xlsx")
    assert main(["solve", str(tmp_path), "--each-row", "--minimize", "B2", "--by", "A2"]) == 0
    assert stored(tmp_path / "b.solved.xlsx")["A3"].value == pytest.approx(3)


def test_bad_requests_are_refused(tmp_path, capsys):
    with pytest.raises(SheetsolveError, match="in one row"):
        solved(AREAS, maximize="D2", by="A2:A3")
    with pytest.raises(SheetsolveError, match="does not depend"):
        solved(AREAS, maximize="D2", by="C2")
    assert main(["solve", str(write(tmp_path, AREAS)), "--each-row", "--report", "answer"]) == 2
    assert "--report does not apply" in capsys.readouterr().err
