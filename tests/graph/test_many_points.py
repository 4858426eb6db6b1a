"""The graph holds at every point: its values are a full recalculation's, and lie in its ranges."""

import random

import numpy as np
import pytest
from models import solved
from openpyxl.worksheet.formula import DataTableFormula
from random_sheets import ROWS, random_sheet
from sheets import as_bytes, author, calculated, column, grid, slots

import sheetsolve
from sheetsolve.cells.values import FIRST_ERROR, NUMBER, TEXT, Values
from sheetsolve.engine import at_once
from sheetsolve.functions.signature import SCALARS, Kind
from sheetsolve.functions.table import everything

PLENTY = 10**9  # of points, so that the graph is always worth planning


def compare(cells, variables, outputs, points):
    """Check the graph built at the first point. Gives the share done without the evaluator."""
    calculator = calculated(cells)
    store, points = calculator.store, np.array(points, float)
    inputs, results = (slots(calculator, place).ravel() for place in (variables, outputs))
    calculator.set(inputs, Values(points[0]))
    with calculator.trying(inputs, results) as cone:
        values, graph = cone.trace(points[0])
        bounds = at_once.ranges(store, graph, values, points.min(axis=0), points.max(axis=0))
        many = at_once.AtOnce.of(store, graph, values, PLENTY, 1.0)
        found, failed = many.at(Values(points)) if many else (None, np.ones(len(points), bool))
    for i, point in enumerate(points):
        calculator.set(inputs, Values(point))
        calculator.calculate(afresh=True)
        numbers, tags = store.numbers[results], store.tags[results]
        if not failed[i]:
            assert found.kinds[i].tolist() == tags.tolist(), point
            assert found.numbers[i] == pytest.approx(numbers, rel=1e-11, abs=1e-11), point
        error, slack = tags >= FIRST_ERROR, 1e-13 * np.abs(numbers)
        inside = (bounds.low - slack <= numbers) & (numbers <= bounds.high + slack)
        allowed = np.select([error, tags == TEXT], [bounds.error, bounds.text], inside)
        allowed &= error | (tags == NUMBER) | bounds.other
        assert allowed.all(), (point, store.addresses(results[~allowed]))
    return 1 - failed.mean()


def test_random_sheets():
    done = []
    for seed in range(60):
        points = np.random.default_rng(seed).choice([0, 1, 2, 3, 7, -1, 0.5, 2.5], (6, 6))
        done.append(compare(random_sheet(seed), "A2:C3", f"D2:H{ROWS}", points))
    assert np.mean(done) > 0.4


TABLE = {"J1": [[0, 10, "a"], [2, 30, "b"], [5, -20, None], [9, "=A2*2", "d"]]}
FORMULAS = [
    "{x}+{x}*{x}",
    "{x}/{x}",
    "{x}^2-{x}",
    "LN({x})",
    "SIN({x})+COS({x})",
    "IF({x}>{x},{x},{x})",
    'IF({x}<2,"",{x})',
    "IF(AND({x}>0,{x}<>1),{x})",
    "IFERROR({x},{x})",
    "IFS({x}>3,{x},{x}<1,{x})",
    "CHOOSE({x},{x},{x},7)",
    "({x}>={x})*{x}",
    "MAX({x},{x})-MIN({x},1)",
    "ROUND({x},1)+MOD({x},3)",
    "VLOOKUP({x},$J$1:$L$4,2)",
    "VLOOKUP({x},$J$1:$L$4,3,FALSE)",
    "INDEX($K$1:$K$4,MATCH({x},$J$1:$J$4))",
    "_xlfn.XLOOKUP({x},$J$1:$J$4,$K$1:$K$4,{x})",
    'SUMIF($J$1:$J$4,">"&{x},$K$1:$K$4)',
    "AVERAGE($A$1:$A$3,{x})",
    "SUM({own}$1:{own}{{p}})/9+{x}",
    "{own}{{p}}*0.9+{x}",
]


def model(seed):
    """Five columns of formulas on three variables, each of which may also read the rows above."""
    draw, cells = random.Random(seed), {"A1": [1, 2, 3], "B1": list(range(-3, 27))} | TABLE

    def formula(place, depth):
        if depth == 0:
            earlier = [f"{letter}{{r}}" for letter in "BCDEFG"[: place + 1]]
            return draw.choice([*earlier, "$A$1", "$A$2", "$A$3", f"{draw.choice('CDEFG')}{{p}}"])

        class Parts(dict):
            def __missing__(self, name):
                inner = formula(place, depth - 1)
                return "CDEFG"[place] if name == "own" else f"({inner})"

        return draw.choice(FORMULAS).format_map(Parts())

    for place, letter in enumerate("CDEFG"):
        cells[f"{letter}2:{letter}30"] = "=" + formula(place, draw.choice([1, 1, 2]))
    return cells


def test_models_with_choices_lookups_errors_and_recurrences():
    done = []
    for seed in range(25):
        points = np.random.default_rng(seed).integers(-2, 20, (5, 3)) / 2
        done.append(compare(model(seed), "A1:A3", "C2:G30", points))
    assert np.mean(done) > 0.7


@pytest.mark.parametrize(
    "formula",
    [
        "IF(A1>5,100+2*A1,0)",
        "IF(A1>5,A2,IF(A1>2,A3,L1))",
        "MAX(0,IF(A1>5,A2,A3))",
        "SUM(INDEX(J1:J4,A1/3+1),1)",
        "IFERROR(1/(A1-3),-1)",
        "VLOOKUP(A1,J1:K4,2)*A2",
        "HLOOKUP(A1,J2:K3,2)",
        "SUMPRODUCT((J1:J4>A1)*K1:K4)",
        'COUNTIF(A1:A3,">2")',
        "_xlfn.SWITCH(A1,3,A2,9,A3,0)",
        "_xlfn.LET(_xlpm.x,A1*2,IF(_xlpm.x>7,_xlpm.x,-1))",
        "SUM(_xlfn.MAP(A1:A3,_xlfn.LAMBDA(_xlpm.x,IF(_xlpm.x>2,_xlpm.x^2,0))))",
        "NPV(A1/100,A2:A3)+PMT(A1/100,10,A2)",
        'LEN(TEXT(A1*A2,"0.0"))',
        "MEDIAN(A1:A3)",
        "SUBTOTAL(9,A1:A3)*SUBTOTAL(104,A1:A3)",
        'MAX(IF(A1>5,"x",A2*1),IF(A1>2,TRUE,-1))',
        "SUM(MMULT(TRANSPOSE(A1:A3),J1:K3))",
    ],
)
def test_the_graph_alone_gives_these(formula):
    points = [[0, 1, 2], [3, 5, 1], [9, 2, 7], [6, -1, 0]]
    for first in range(len(points)):
        assert compare(TABLE | {"B1": "=" + formula}, "A1:A3", "B1", np.roll(points, first, 0)) == 1


@pytest.mark.parametrize(
    "formula",
    [
        "OFFSET(J1,A1,0)",
        'INDIRECT("J"&A1)',
        "SUM(IF(A1>1,J1:J2,J1:J4))",
        "ROWS(_xlfn.SEQUENCE(A1))",
    ],
)
def test_an_address_or_a_size_that_varies_is_left_to_the_evaluator(formula):
    assert compare(TABLE | {"B1": "=" + formula}, "A1", "B1", [[1], [2], [3]]) < 0.5


@pytest.mark.parametrize(
    "cells",
    [
        {"B1": "=MIN(_xlfn.XLOOKUP(A1,J2:J3,L2:L3,0),50)", "J3": 3},
        {"B1": "=SUM(_xlfn.XLOOKUP(A1,J2:J3,L2:L3,0),5)"},
        {"B1": "=IF(A1>1,_xlfn.LAMBDA(_xlpm.x,3*_xlpm.x),_xlfn.LAMBDA(_xlpm.x,2*_xlpm.x))(10)"},
        {"B1": "=IF(A1>1,_xlfn.LAMBDA(_xlpm.x,3*_xlpm.x),5)(10)"},
        {"B1": "=IF(A1>1,(J1,J2),5)"},
        {"B1:B3": "=INDEX($J$1:$J$4,$A$1)"},
        {"B1": '=ISREF(INDIRECT("J"&A1))'},
        {"B1": "=ISREF(IF(A1>1,J1,5))"},
        {"B1": "=SUBTOTAL(7,A1:A2)"},
    ],
)
def test_a_result_that_may_become_a_reference_or_a_lambda(cells):
    for first in range(4):
        compare(TABLE | {"A2": 4} | cells, "A1", "B1:B3", np.roll([[0], [1], [2], [3]], first))


@pytest.mark.parametrize(
    ("formula", "low", "high", "error"),
    [
        ("2*A1-A2", -8, 5, False),
        ("A1*A1", 0, 9, False),
        ("ABS(A1)+A2^2", 1, 19, False),
        ("SQRT(A1)", 0, 3**0.5, True),
        ("IFERROR(SQRT(A1),-5)", -5, 3**0.5, False),
        ("IF(A1>0,100+A2,0)", 0, 104, False),
        ("IF(A2>0,100+A2,0)", 101, 104, False),
        ("MAX(A1,A2)/A2", 0.25, 4, False),
        ("INDEX(J1:J4,A2)", 0, 9, True),
        ("COS(A2)", -1, np.cos(1), False),
        ("C9", -18, 27, False),
    ],
)
def test_ranges_are_tight_where_they_can_be(formula, low, high, error):
    cells = {"A1": [1, 2], "B1": "=" + formula, "C1": "=A1", "C2:C9": "=C{p}+$A$1"}
    calculator = calculated(TABLE | cells)
    inputs, output = (slots(calculator, place).ravel() for place in ("A1:A2", "B1"))
    with calculator.trying(inputs, output) as cone:
        values, graph = cone.trace(np.array([1.0, 2.0]))
        found = at_once.ranges(calculator.store, graph, values, np.r_[-2.0, 1], np.r_[3.0, 4])
    assert (*found.low, *found.high, *found.error) == pytest.approx((low, high, error))


def call_of(name, function):
    """With each argument on a variable or a range of them."""
    signature, words = function.signature, []
    for i, parameter in enumerate(signature.parameters(max(signature.fewest, 1)) or ()):
        if parameter.kind in (Kind.LAMBDA, Kind.ANY):
            return None
        if not parameter.optional or i == 0:
            one = parameter.kind in SCALARS or parameter.kind is Kind.LAZY
            words.append(f"A{i % 6 + 1}" if one else ("A1:A3", "A4:A6")[i % 2])
    return f"={name}({','.join(words)})"


def test_every_function_gives_at_many_points_what_it_gives_at_each():
    points = np.random.default_rng(0).choice([0, 1, 1, 2, 3, 5, 0.3, 0.8, -1, 12], (6, 6))
    done = []
    for name, function in everything().items():
        formula = call_of(name, function)
        if formula and name.isupper() and function.native and name != "NOW":
            try:
                done.append(compare({"C1": formula}, "A1:A6", "C1", points))
            except AssertionError as wrong:
                raise AssertionError(formula) from wrong
    assert len(done) > 350 and np.mean(done) > 0.9


def test_show_gives_the_range_of_the_objective():
    book = as_bytes(author({"A1": 0, "B1": "=IF(A1>5,100+2*A1,-A1)"}))
    (shown,) = sheetsolve.show(book, minimize="B1", by="A1", subject_to="0<=A1<=10").models
    assert shown.algebra[-1].endswith("between -10 and 120")


# A loan, whose rate is looked up by a text.
LOAN = {"A1": [5, "b"], "J1": [["a", 0.1], ["b", 0.2]], "B1": "=100/A1", "D1": "=B9"}
LOAN["B2:B9"] = "=MAX(0,B{p}*(1+VLOOKUP($A$2,$J$1:$K$2,2,FALSE))-$A$1)"


def balance(payment, grade):
    if payment == 0 or grade == "c":
        return "#DIV/0!" if payment == 0 else "#N/A"
    owed = 100 / payment
    for _ in range(8):
        owed = max(0, owed * {"a": 1.1, "b": 1.2}[grade] - payment)
    return pytest.approx(owed)


@pytest.mark.parametrize(("formula", "together"), [("=B9", 1), ("=OFFSET(B9,0*A1,0)", 0)])
def test_a_sweep_is_calculated_at_once(monkeypatch, formula, together):
    at, runs = at_once.AtOnce.at, []
    monkeypatch.setattr(at_once.AtOnce, "at", lambda *given: runs.append(1) or at(*given))
    vary = {"A1": range(40), "A2": ["a", "c", None]}
    book = as_bytes(author(LOAN | {"D1": formula}))
    swept = sheetsolve.sweep(book, vary=vary, watch="D1", solve=False, write=False)
    expected = [balance(payment, grade) for payment in range(40) for grade in "acb"]
    assert ([point.watched["Sheet1!D1"] for point in swept.points], len(runs)) == (
        expected,
        together,
    )
    assert swept.points[5].inputs == {"Sheet1!A1": 1, "Sheet1!A2": "b"}


def test_a_data_table_is_calculated_at_once(monkeypatch):
    at, runs = at_once.AtOnce.at, []
    monkeypatch.setattr(at_once.AtOnce, "at", lambda *given: runs.append(1) or at(*given))
    book = author(LOAN | {"M1": [["=D1", "a", "b", "c"]], "M2": [None, *range(1, 30)]})
    book.active["N2"] = DataTableFormula("N2:P31", dt2D="1", dtr="1", r1="A2", r2="A1")
    calculator = calculated(book)
    expected = [[balance(payment, grade) for grade in "abc"] for payment in range(30)]
    assert (grid(calculator, "N2:P31"), len(runs)) == (expected, 1)
    assert column(calculator, "D1") == [balance(5, "b")]


def test_the_workbook_that_the_architecture_page_follows():
    cells = {"A1": [0, 0, "=SUM(A1:A2)"], "B1": [30, 20], "C3": "=SUM(C1:C2)"}
    cells["C1:C2"] = "=IF(A{r}>0,B{r}*SQRT(A{r})-25,0)"
    rules = ["A1:A2 integer", "0<=A1:A2<=9", "A3<=13"]
    result = solved(cells, maximize="C3", by="A1:A2", subject_to=rules)
    assert (result.status, result.objective, *result.variables.values()) == ("optimal", 80, 9, 4)
    assert result.method == "trying every combination"
