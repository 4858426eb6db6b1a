"""The model in Solver's hidden names, in the spellings that real files have."""

import openpyxl
import pytest
from models import saved_model, solved, stored, values, write

import sheetsolve
from sheetsolve import SheetsolveError

# Wants x at -10; the floor decides how near it gets.
FLOOR = {
    "A1": [0, 0],
    "B1": "=(A1+10)^2+(A2-1)^2",
    "C1": -3,
    "C2": "=C1*2",
    "C3": "=A2-50",
    "C4": "=A1",
}


@pytest.mark.parametrize(
    ("rule", "lowest"),
    [
        (("$A$1", ">=", -3), -3),
        (("$A$1", ">=", "$C$1"), -3),
        (("$A$1", ">=", "$C$2"), -6),
        (("$A$1", ">=", "floor"), -3),
        (("$A$1", "=", -3), -3),
        (("$A$1", "<=", 5), 0),
        (("$A$1", ">=", "-10*2"), 0),
        (("$A$1", ">=", "2*Sheet1!$C$1"), 0),
        (("$A$1", ">=", "$C$3"), 0),
        (("$C$1", "<=", "$A$1"), 0),
        (("$C$4", ">=", -50), 0),
    ],
)
def test_only_a_bound_of_its_own_lifts_a_variables_floor(rule, lowest):
    names = saved_model("$B$1", "min", "$A$1:$A$2", [rule]) | {"floor": "Sheet1!$C$1"}
    assert values(solved(FLOOR, names)) == pytest.approx([lowest, 1], abs=1e-7)


@pytest.mark.parametrize(
    ("settings", "lowest"),
    [
        ({"neg": 2}, -10),
        ({"neg": 0}, -10),
        ({"neg": None, "ver": None, "lin": 2}, -10),
        ({"neg": None}, 0),
    ],
)
def test_the_non_negative_option_and_its_defaults(settings, lowest):
    assert values(solved(FLOOR, saved_model("$B$1", "min", "$A$1:$A$2", **settings)))[
        0
    ] == pytest.approx(lowest)


def test_open_solver_leaves_out_minimise_and_non_negative():
    names = saved_model("$B$1", "min", "$A$1:$A$2", typ=None, neg=None, ver=None)
    result = solved(FLOOR, names | {"Sheet1!OpenSolver_ChosenSolver": "CBC"})
    assert values(result) == pytest.approx([0, 1])


def test_a_coefficient_held_at_zero_is_pointed_out():
    cells = {
        "A1": [[1, 9], [2, 7], [3, 5], [4, 3]],
        "C1:C4": "=(B{r}-$E$1-$E$2*A{r})^2",
        "E3": "=SUM(C1:C4)",
    }
    names = saved_model("$E$3", "min", "$E$1:$E$2")
    result = solved(cells, names)
    assert values(result) == pytest.approx([6, 0])
    assert any("holds Sheet1!E2 at 0" in notice for notice in result.notices)
    lifted = solved(cells, names, allow_negative=True)
    assert (values(lifted), lifted.notices) == (pytest.approx([11, -2]), ())


HALVES = {"A1": 0, "B1": "=2*A1"}
WHOLE = [("$B$1", "<=", 5), ("$A$1", "int", "целое")]


def test_ignored_integers_are_followed_and_pointed_out():
    names = saved_model("$B$1", "max", "$A$1", WHOLE, rlx=1)
    result = solved(HALVES, names)
    assert values(result) == [2.5]
    assert "Ignore Integer Constraints" in result.notices[0]
    assert values(solved(HALVES, names, keep_integers=True)) == [2]
    assert values(solved(HALVES, saved_model("$B$1", "max", "$A$1", WHOLE, rlx=1, eng=3))) == [2]


def test_libreoffice_makes_every_variable_an_integer():
    assert values(solved(HALVES, saved_model("$B$1", "max", "$A$1", WHOLE[:1], int=1))) == [2]


def test_deleted_constraints_stay_dead():
    dead = {"lhs2": "#REF!", "rel2": 1, "rhs2": 1, "lhs0": "#REF!"}
    assert solved(HALVES, saved_model("$B$1", "max", "$A$1", WHOLE[:1], **dead)).objective == 5


def test_a_broken_live_constraint_is_an_error():
    with pytest.raises(SheetsolveError, match="broken in constraint 1"):
        solved(HALVES, saved_model("$B$1", "max", "$A$1", [("Sheet1!#REF!", "<=", 5)]))


def test_value_of_and_no_objective():
    result = solved({"A1": 1, "B1": "=A1^3"}, saved_model("$B$1", "value", "$A$1", val=27))
    assert (result.status, values(result)) == ("optimal", pytest.approx([3], abs=1e-9))
    result = solved(HALVES, saved_model(None, "max", "$A$1", [("$B$1", "=", 7)]))
    assert (result.status, result.objective, values(result)) == ("optimal", None, [3.5])


def test_overlapping_areas_and_a_row_against_a_column():
    cells = {"A1": [[0, 0, 0]], "A3": [4, 5, 6], "D1": "=SUM(A1:C1)"}
    rules = [("$A$1:$C$1", "<=", "$A$3:$A$5")]
    result = solved(cells, saved_model("$D$1", "max", "$A$1:$B$1,Sheet1!$B$1:$C$1", rules))
    assert result.variables == {"Sheet1!A1": 4, "Sheet1!B1": 5, "Sheet1!C1": 6}


def test_a_constraint_with_no_variable_in_it_is_still_checked():
    names = saved_model("$B$1", "max", "$A$1", [*WHOLE[:1], ("$C$1", ">=", 1)])
    assert solved({**HALVES, "C1": 0}, names).status == "infeasible"


def test_several_sheets_are_listed_or_all_solved(tmp_path):
    cells = {**HALVES, "Two!A1": 0, "Two!B1": "=A1+Sheet1!B1"}
    names = saved_model("$B$1", "max", "$A$1", WHOLE[:1])
    names |= saved_model("$B$1", "max", "$A$1", [("$B$1", "<=", 12)], sheet="Two")
    path = write(tmp_path, cells, names)
    with pytest.raises(SheetsolveError, match="'Sheet1', 'Two'"):
        sheetsolve.solve(path)
    assert values(sheetsolve.solve(path, sheet="two", write=False)) == [12]
    result = sheetsolve.solve_sheets(path)
    assert [values(one) for one in result.sheets] == [[2.5], [7]]
    assert openpyxl.load_workbook(result.output).sheetnames == [
        "Sheet1",
        "Two",
        "Summary",
        "Summary 2",
    ]


def test_a_model_that_a_later_sheet_disturbs_is_not_called_solved(tmp_path):
    cells = {"A1": 0, "B1": "=A1+Two!A1", "Two!A1": 0, "Two!B1": "=2*A1"}
    names = saved_model("$B$1", "max", "$A$1", WHOLE[:1]) | saved_model(
        "$B$1", "max", "$A$1", WHOLE[:1], sheet="Two"
    )
    result = sheetsolve.solve_sheets(write(tmp_path, cells, names))
    assert [one.status for one in result.sheets] == ["no_solution", "optimal"]


def test_options_outrank_the_saved_model_and_replace_it(tmp_path):
    path = write(tmp_path, {**HALVES, "C1": "=(A1+4)^2"}, saved_model("$B$1", "max", "$A$1", WHOLE))
    result = sheetsolve.solve(path, minimize="c1", by="$A$1")
    assert stored(result.output)["A1"].value == -4
    assert sheetsolve.solve(result.output, write=False).objective == 0
    assert sheetsolve.solve(path, subject_to="A1<=1", write=False).objective == 2


def test_a_model_given_by_options_is_saved_for_the_dialog(tmp_path):
    path = write(tmp_path, {"My plan!A1": [0, 0], "My plan!B1": "=3*A1+A2", "My plan!C1": 2})
    rules = ["B1 <= 10*C1", "-1<=A1:A2", "A1 integer", "A2<=0.5"]
    first = sheetsolve.solve(path, maximize="My plan!B1", by="A1:A2", subject_to=rules)
    names = openpyxl.load_workbook(first.output)["My plan"].defined_names
    assert names["solver_adj"].attr_text == "'My plan'!$A$1:$A$2"
    assert names["solver_rhs1"].attr_text == "10*'My plan'!$C$1"
    assert all(name.hidden for name in names.values())
    again = sheetsolve.solve(first.output, set={"A1:A2": 0}, write=False)
    assert (again.model.source, again.objective, values(again)) == ("saved", 20, [7, -1])
