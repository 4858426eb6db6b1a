"""Cells that a formula reads without naming them, and circles that give no value."""

import openpyxl
import pytest
from models import saved_model, solved, values
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.formula import DataTableFormula
from sheets import as_bytes, author, calculated, column, dynamic, slots

import sheetsolve
from sheetsolve import SheetsolveError

NAMES = {
    "moved": "OFFSET(Sheet1!$B$1,1,0)",
    "scaled": "_xlfn.LAMBDA(_xlpm.x,_xlpm.x*Sheet1!$B$2)",
}
# Each of these gives B2.
HIDDEN = [
    'INDIRECT("B2")',
    "OFFSET(B1,1,0)",
    "SUM(INDEX(B1:B1,1):INDEX(B3:B3,1))",
    "moved",
    "scaled(1)",
    "SUMIF(D1:D2,2,B1)",
    "LOOKUP(2,D1:D2,B1:B1)",
    'CELL("contents",B2)',
    'SUM(_xlfn.MAP({"B2"},_xleta.INDIRECT))',
]


def branching(read):
    return as_bytes(author({"A1": 0, "B2": 5, "C1": f"=IF(A1=1,{read},0)", "D1": [1, 2]}, NAMES))


@pytest.mark.parametrize("read", HIDDEN)
def test_a_branch_taken_later_follows_what_it_reads(read):
    book, seen = sheetsolve.Workbook(branching(read)), []
    for cell, number in [("B2", 6), ("A1", 1), ("B2", 7)]:
        book[cell] = number
        seen.append(book["C1"])
    assert seen == [0, 6, 7]


@pytest.mark.parametrize("read", HIDDEN)
def test_every_command_sees_a_variable_behind_such_a_branch(read):
    data, rules = branching(read), ["A1 binary", "B2 integer", "0<=B2<=9"]
    best = sheetsolve.solve(data, maximize="C1", by="A1,B2", subject_to=rules, write=False)
    assert (best.objective, values(best)) == (9, [1, 9])
    vary = {"A1": [0, 1], "B2": [6, 7]}
    swept = sheetsolve.sweep(data, vary=vary, watch="C1", solve=False, write=False)
    assert sorted(point.watched["Sheet1!C1"] for point in swept.points) == [0, 0, 6, 7]
    assert not swept.notices
    sought = sheetsolve.seek(data, cell="C1", to=8, by="B2", set={"A1": 1}, write=False)
    assert sought.points[0].value == pytest.approx(8)


def test_a_sum_range_of_the_right_size_is_not_recalculated_for_nothing():
    calculator = calculated({"A1": [1, 2], "C1": ["=SUMIF(A1:A2,2,B1:B2)", "=LOOKUP(2,A:A,B:B)"]})
    assert not calculator.affected(slots(calculator, "E1")[0]).size


def test_a_data_table_follows_a_variable_that_only_its_trials_read():
    book = author({"A1": 0, "B1": 0, "D1": "=IF(A1=1,B1,0)", "C2": 1, "E1": "=(D2-3)^2+(B1-5)^2"})
    book.active["D2"] = DataTableFormula("D2:D2", r1="A1")
    result = sheetsolve.solve(as_bytes(book), minimize="E1", by="B1", write=False)
    assert values(result) == pytest.approx([4], abs=1e-5)


def test_a_data_table_that_resizes_a_spill_has_no_value():
    book = author({"A1": 1, "F1": "{=_xlfn.SEQUENCE(A1)}", "C2": 3})
    book.active["D1"] = "=SUM(_xlfn.ANCHORARRAY(F1))"
    book.active["D2"] = DataTableFormula("D2:D2", r1="A1")
    result = sheetsolve.recalc(dynamic(book, "F1"), write=False)
    assert [gap.cell for gap in result.uncomputed] == ["Sheet1!D2"]


@pytest.mark.parametrize("limit", ["INDEX(D1:D2,E1)", "IF(E1=1,D1,D2)", "chosen"])
def test_a_limit_that_a_formula_chooses_is_chosen_again(limit):
    cells = {"A1": 0, "B1": "=A1", "D1": [10, 20], "E1": 1}
    names = {"chosen": "INDEX(Sheet1!$D$1:$D$2,Sheet1!$E$1)"}
    model = {"maximize": "B1", "subject_to": [f"B1<={limit}"]}
    data = as_bytes(author(cells, names))
    swept = sheetsolve.sweep(data, vary={"E1": [1, 2]}, by="A1", write=False, **model)
    assert [point.objective for point in swept.points] == [10, 20]
    model["subject_to"] += ["E1 integer", "1<=E1<=2", "A1 integer", "0<=A1<=30"]
    assert solved(cells, names, by="A1,E1", **model).objective == 20


def test_a_circle_that_an_edit_breaks_is_calculated():
    book = sheetsolve.Workbook(as_bytes(author({"A1": 0, "B1": ["=IF(A1=1,B2,5)", "=B1+1"]})))
    book["A1"] = 1
    with pytest.raises(SheetsolveError, match="circular reference"):
        book["B2"]
    book["A1"] = 2
    assert book["B2"] == 6


def iterating(cells, names=None, count=100):
    book = author(cells, names)
    book.calculation = CalcProperties(iterate=True, iterateCount=count, iterateDelta=0.001)
    return as_bytes(book)


# A2 settles at 100/(1-A1) where A1 is between -1 and 1.
CIRCLE = {"A1": 0.5, "A2": "=100+A1*A2", "A3": "=IFERROR(A2,0)"}
UNSETTLED = "does not converge in 100 iterations: Sheet1!A2 → Sheet1!A2"


@pytest.mark.parametrize(
    "formula",
    [
        "100+1.5*A2",
        "A2+1",
        "A2+0.0005",
        "0.0004-A2",
        "1-A2",
        "A2^2+2",
        "1E-12+1.1*A2",
        "NOT(A2)",
        'A2&"x"',
    ],
)
def test_a_circle_that_does_not_converge_is_not_done(formula, tmp_path):
    result = sheetsolve.recalc(
        iterating(CIRCLE | {"A2": "=" + formula}), output=tmp_path / "a.xlsx"
    )
    assert (result.status, [gap.cell for gap in result.uncomputed]) == ("incomplete", ["Sheet1!A2"])
    assert UNSETTLED in result.brief
    assert openpyxl.load_workbook(result.output, data_only=True).active["A3"].value is None


@pytest.mark.parametrize(
    ("formula", "count", "expected"),
    [("IF(A2=0,7,A2)", 1, 7), ("1E15+0.3*A2", 100, 1e15 / 0.7), ("IFERROR(1/0,1)+A2/2", 100, 2)],
)
def test_a_circle_that_does_converge(formula, count, expected):
    found = column(calculated(iterating({"A2": "=" + formula}, count=count)), "A2")
    assert found == pytest.approx([expected], rel=1e-13)


def test_a_large_cell_does_not_hide_a_counter_in_its_circle():
    book = iterating({"A1": "=1E15+0*B1", "B1": "=B1+1+0*A1"})
    assert sheetsolve.recalc(book, write=False).status == "incomplete"


def test_every_command_names_a_circle_that_does_not_converge():
    data, past = iterating(CIRCLE), {"A1": 1.5}
    book = sheetsolve.Workbook(data)
    book["A1"] = 1.5
    with pytest.raises(SheetsolveError, match=UNSETTLED):
        book["A3"]
    with pytest.raises(SheetsolveError, match=UNSETTLED):
        sheetsolve.solve(data, maximize="A3", by="A1", set=past, write=False)
    vary = {"A1": [0.5, 1.5, 0.75]}
    swept = sheetsolve.sweep(data, vary=vary, watch="A3", solve=False, write=False)
    assert [p.watched["Sheet1!A3"] for p in swept.points] == pytest.approx([200, None, 400])
    assert (swept.status, UNSETTLED in swept.points[1].message) == ("incomplete", True)
    for checked in (sheetsolve.verify(data, set=past), sheetsolve.verify(book.to_bytes())):
        (found,) = (finding for finding in checked.findings if finding.severity == "error")
        assert (found.rule, found.cell) == ("circular-reference", "Sheet1!A2")
        assert UNSETTLED in found.message


def test_a_point_where_a_circle_does_not_converge_is_no_solution():
    # 100 rounds at A1 = 1 would come to 10,000.
    sought = sheetsolve.seek(iterating(CIRCLE), cell="A2", to=10_000, by="A1", write=False)
    assert not sought.ok
    assert any(UNSETTLED in notice for notice in sought.notices)
    cells = CIRCLE | {"A1": 0, "A2": "=100+0.4*A1*A2"}
    names = saved_model("$A$3", "max", "$A$1", [("$A$1", "<=", 4), ("$A$1", "int", "integer")])
    best = sheetsolve.solve(iterating(cells, names), write=False)
    assert (values(best), best.objective) == ([2], pytest.approx(500))
    assert any(UNSETTLED in notice for notice in best.notices)
