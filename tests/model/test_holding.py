"""--hold keeps cells out of the variables of any model."""

import numpy as np
import openpyxl
import pytest
from fits import curve_cells
from models import saved_model, solved, values, write

import sheetsolve
from sheetsolve import SheetsolveError

X, Y = np.arange(1.0, 7), np.array([3.1, 4.9, 7.2, 8.8, 11.1, 13.2])
LINE = curve_cells(X, Y, start=(2, 1))
PLAN = {"A1": [2, 0, 0], "B1": "=3*A1+2*A2+A3", "B2": "=SUM(A1:A3)"}
RULES = [("$B$2", "<=", 7.5), ("$A$2", "<=", 4), ("$A$1:$A$3", "int", '"integer"')]
SAVED = saved_model("$B$1", "max", "$A$1:$A$3", RULES)


def slope_through(intercept):
    return X @ (Y - intercept) / (X @ X)


@pytest.mark.parametrize("stated", [{}, {"minimize": "G8"}, {"minimize": "G8", "by": "G2:G3"}])
@pytest.mark.parametrize("hold", ["G2", "base", ["F2:G2"]])
def test_a_held_coefficient_keeps_its_value(stated, hold):
    result = solved(LINE, {"base": "Sheet1!$G$2"}, hold=hold, **stated)
    assert result.variables == pytest.approx({"Sheet1!G3": slope_through(2)})


def test_the_output_of_a_detected_model_is_solved_the_same_way(tmp_path):
    first = sheetsolve.solve(write(tmp_path, LINE), hold="G2")
    assert list(sheetsolve.solve(first.output, write=False).variables) == ["Sheet1!G3"]


def test_a_saved_model_keeps_its_variables_and_constraints(tmp_path):
    result = sheetsolve.solve(write(tmp_path, PLAN, SAVED), hold="A1", subject_to="A3<=5")
    assert values(result) == [4, 1]
    assert any("--hold" in notice for notice in result.notices)
    names = openpyxl.load_workbook(result.output)["Sheet1"].defined_names
    assert names["solver_adj"].attr_text == names["solver_lhs3"].attr_text == "Sheet1!$A$1:$A$3"
    assert names["solver_num"].attr_text == "4"
    assert values(sheetsolve.solve(result.output, write=False)) == [7, 0, 0]


def test_holding_lifts_no_floor_of_zero():
    cells = {"A1": [1, 3], "B1": "=A1-5", "B2": "=A1+A2"}
    names = saved_model("$B$2", "min", "$A$1:$A$2", [("$A$2", ">=", "$B$1")])
    assert values(solved(cells, names, hold="A1")) == [0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"hold": "B2"}, "Sheet1!B2, which is not one of the variables"),
        ({"hold": ["A1", "A2:A3"]}, "nothing is left"),
        ({"hold": "A1", "set": {"A1": 1.5}}, "A1 is held at 1.5, which breaks"),
        ({"hold": "A1", "subject_to": "A1:A2 binary"}, "A1 is held at 2, which breaks"),
        ({"hold": "A1", "subject_to": "A1:A3 alldifferent"}, "A1 cannot be held"),
        ({"hold": "nothing"}, "neither a cell nor a defined name"),
    ],
)
def test_what_cannot_be_held_is_refused(options, words):
    with pytest.raises(SheetsolveError, match=words):
        solved(PLAN, SAVED, **options)


def test_a_held_value_beyond_its_limit_is_infeasible():
    assert solved(PLAN, SAVED, hold="A2", set={"A2": 5}).status == "infeasible"


def test_show_and_sweep_hold_too(tmp_path):
    path = write(tmp_path, LINE)
    assert sheetsolve.show(path, hold="G2").models[0].model.variables == "Sheet1!G3"
    swept = sheetsolve.sweep(path, hold="G2", vary={"G2": [0, 3]}, write=False)
    slopes = [point.watched["Sheet1!G3"] for point in swept.points]
    assert slopes == pytest.approx([slope_through(0), slope_through(3)])
    with pytest.raises(SheetsolveError, match="--no-solve"):
        sheetsolve.sweep(path, hold="G2", vary={"G2": [0]}, solve=False, watch="G8")


def test_each_row_holds_its_own_cell(tmp_path):
    path = write(tmp_path, {"A1": [[1, 0], [4, 0]], "C1:C2": "=(A{r}+B{r}-10)^2+A{r}^2"})
    result = sheetsolve.solve_each_row(path, minimize="C1", by="A1:B1", hold="A1", write=False)
    found = [row.variables for row in result.rows]
    assert found == [pytest.approx({"Sheet1!B1": 9}), pytest.approx({"Sheet1!B2": 6})]


def test_a_batch_holds_in_every_file(tmp_path):
    paths = [write(tmp_path, curve_cells(X, Y, start=(a, 1)), name=f"{a}.xlsx") for a in (0, 3)]
    results = sheetsolve.solve_many(paths, hold="G2", jobs=1, write=False).files
    assert [values(result)[0] for result in results] == pytest.approx(
        [slope_through(0), slope_through(3)]
    )
