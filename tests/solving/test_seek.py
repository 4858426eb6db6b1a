"""Goal Seek, against roots known in closed form and against SciPy's."""

import json
import math

import numpy as np
import openpyxl
import pytest
from scipy.optimize import brentq
from sheets import as_bytes, author

from sheetsolve import SheetsolveError, seek
from sheetsolve.cli.main import main


def root(formula, start, to=0.0, between=None):
    book = as_bytes(author({"A1": start, "B1": "=" + formula.replace("x", "A1")}))
    return seek(book, cell="B1", to=to, by="A1", between=between, write=False).points[0]


@pytest.mark.parametrize("start", [1, 1.2, 5, 10, 50, None])
def test_a_bracket_keeps_out_the_trivial_root(start):
    assert root("x^(5+1)-62*(x-1)-x", start, between=(1.5, 10)).value == 2


@pytest.mark.parametrize(
    ("formula", "start", "to", "expected"),
    [
        ("x^2", 1, 4, 2),
        ("x^2", -1, 4, -2),
        ("x^2", 1, 2, math.sqrt(2)),
        ("x^6-62*(x-1)-x", 10, 0, 2),  # one stride passes both roots
        ("LN(x)", 1, -30, math.exp(-30)),
        ("LN(x)", -5, 2, math.exp(2)),  # the start is an error value
        ("1/x", 0, 8, 0.125),
        ("1/(x-3)", 0, 2, 3.5),  # beyond a pole
        ("EXP(x)", 0, 1e200, 200 * math.log(10)),
        ("x*1E-12", 0, 7, 7e12),
        ("x*1E15", 1, 3, 3e-15),
        ("x*3", 1e-20, 12, 4),
        ("EXP(x)-1", 3, 0, 0),
        ("SQRT(x)", 4, 0, 0),
        ("SQRT(x-7)", 30, 0.125, 7.015625),
        ("SQRT(2-x^2)", 0.5, 0, math.sqrt(2)),
        ("(x-3)^2", 0, 0, 3),  # it only touches
        ("x^2", 5, 0, 0),
        ("x^2-2.2*x+1.21", 7, 0, 1.1),
        ("ABS(x-PI())", 1, 0, math.pi),
        ("(x-1.7)^3", 0, 0, 1.7),
        ("MAX(x-3,0)", 9, 0, 3),
        ("IF(x<1,-1,x-0.5)", 0, 4, 4.5),
        ("ATAN(x-40)", 0, 0, 40),  # Newton's method runs away
        ("-PMT(x/12,360,200000)", 0, 1199.1010503055138, 0.06),
    ],
)
def test_roots_to_full_precision(formula, start, to, expected):
    found = root(formula, start, to)
    assert found.status == "done"
    assert found.value == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("formula", "to", "why"),
    [
        ("1/(x-3)", 0, "jumps past the target at 3"),
        ("1/x", 0, "jumps past the target at 0"),
        ("IF(x<2,-1,1)", 0, "jumps past the target at 2"),
        ("x+IF(x<2,0,0.00001)", 2.000005, "jumps"),
        ("INT(x)", 7.5, "jumps past the target at 8"),
        ("ROUND(x*1000000,2)", 123456789.005, "jumps"),
        ("x/ABS(x)", 0.5, "jumps"),
        ("x^2+1", 0, "no value"),
        ("(x-3)^2+1E-9", 0, "no value"),
        ("EXP(-x)", 0, "no value"),  # it underflows to zero
        ("1/(1+EXP(-x))", 1, "no value"),
        ("(1000000+EXP(-x))-1000000", 0, "no value"),
        ("IF(x>0,EXP(-x),1)", 0, "no value"),
        ("ABS(x*LN(x))+x", 0, "no value"),
        ('IF(x>0,"","")', 0, "no value"),
    ],
)
def test_poles_jumps_and_limits_are_not_roots(formula, to, why):
    found = root(formula, 1.25, to)
    assert (found.status, found.value) == ("no_solution", 1.25)
    assert why in found.message


def test_a_bracket_is_searched_past_poles_and_never_left():
    assert root("TAN(x)", 1.2, between=(1, 4)).value == pytest.approx(math.pi, rel=1e-15)
    assert root("TAN(x)", 1.2, between=(1, 2)).status == "no_solution"
    assert root("x-5", 0, between=(0, 5)).value == 5
    assert root("x^2-2", 0, between=(1.414, 1.4143)).value == pytest.approx(2**0.5, rel=1e-15)
    assert root("x-5", 5, between=(0, 4)).value == 5  # kept, as there is no root
    assert root("x-5", 5, between=(0, 4)).status == "no_solution"
    assert root("ROUND(x,2)", 0, 1.23).goal_value == 1.23


def test_each_row_has_its_own_status_and_the_file_holds_the_roots(tmp_path, capsys):
    path = tmp_path / "rows.xlsx"
    cells = {"A2": [9, -4, 2, None, "n/a"], "B2:B6": 1.5, "C2:C6": "=B{r}^2", "E1": "=SUM(B2:B6)"}
    author(cells).save(path)
    words = ["seek", str(path), "--cell", "C2:C6", "--to", "A2:A6", "--by", "B2:B6", "--json"]
    assert main([*words, "--table", str(tmp_path / "t.json")]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert printed["status"] == "incomplete"
    assert [p["status"] == "done" for p in printed["points"]] == [True, False, True, False, False]
    assert json.loads((tmp_path / "t.json").read_text()) == printed["points"]
    sheet = openpyxl.load_workbook(printed["output"], data_only=True).active
    expected = [3, 1.5, 2**0.5, 1.5, 1.5]
    assert [row[0].value for row in sheet["B2:B6"]] == pytest.approx(expected, rel=1e-15)
    assert sheet["E1"].value == pytest.approx(sum(expected))


def test_random_yields_agree_with_scipy():
    rng = np.random.default_rng(0)
    data = np.c_[rng.uniform(1, 9, 300), rng.integers(1, 40, 300), rng.uniform(40, 150, 300)]
    price = "=A{r}*(1-(1+D{r})^-B{r})/D{r}+100/(1+D{r})^B{r}"
    book = as_bytes(author({"A1": data, "D1:D300": 0.05, "E1:E300": price}))
    result = seek(book, cell="E1:E300", to="C1:C300", by="D1:D300", write=False)
    assert result.method == "bracketing"
    for point, (coupon, years, wanted) in zip(result.points, data):
        flows = np.append(np.full(int(years) - 1, coupon), coupon + 100)
        expected = brentq(
            lambda y, f=flows, w=wanted: f @ (1 + y) ** -np.arange(1.0, len(f) + 1) - w, -0.9, 5
        )
        assert point.value == pytest.approx(expected, rel=1e-8)


def test_rows_that_depend_on_each_other_are_solved_as_a_system():
    cells = {"A1": [1, 1], "B1": ["=A1+3*A2", "=5*A1+A2^2"], "C1": [11, 19]}
    result = seek(as_bytes(author(cells)), cell="B1:B2", to="C1:C2", by="A1:A2", write=False)
    assert [point.value for point in result.points] == pytest.approx([2, 3], rel=1e-14)


def test_a_chain_goes_on_past_a_row_with_no_root():
    cells = {"B1": 0, "A2:A5": 1, "B2:B5": "=B{p}+A{r}^2", "C2": [4, 13, 2, 30]}
    result = seek(as_bytes(author(cells)), cell="B2:B5", to="C2:C5", by="A2:A5", write=False)
    assert [point.value for point in result.points] == [2, 3, 1, 4]
    assert [point.status == "done" for point in result.points] == [True, True, False, True]


def test_rows_that_cannot_hold_together_are_not_reported_as_reached():
    cells = {"A1": [1, 1], "B1:B2": "=$A$1+$A$2", "C1": [5, 9]}
    result = seek(as_bytes(author(cells)), cell="B1:B2", to="C1:C2", by="A1:A2", write=False)
    assert result.status != "done"
    assert all(p.goal_value == p.target for p in result.points if p.status == "done")


def test_the_command_line_takes_negative_numbers_and_percentages(tmp_path, capsys):
    author({"A1": 1, "B1": "=A1*2"}).save(path := tmp_path / "b.xlsx")
    words = ["--cell", "b1", "--to", "-5%", "--by", "$A$1", "--between", "-1e3", "10%"]
    assert main(["seek", str(path), *words, "--dry-run"]) == 0
    assert "Sheet1!A1 = -0.025" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"by": "B2"}, "holds a formula"),
        ({"by": "A2"}, "does not depend"),
        ({"by": "A1:A2"}, "--by has 2"),
        ({"to": "A1:A2"}, "--to has 2"),
        ({"to": math.nan}, "cannot be nan"),
        ({"between": (3, 1)}, "lower one first"),
    ],
)
def test_bad_requests_are_refused(change, complaint):
    book = as_bytes(author({"A1": [1, 2], "B1:B2": "=A{r}^2"}))
    with pytest.raises(SheetsolveError, match=complaint):
        seek(book, **{"cell": "B1", "to": 4, "by": "A1", "write": False, **change})
