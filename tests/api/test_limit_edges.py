"""Each documented limit, just inside and just past. The costliest are scaled down first."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from models import saved_model, values
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.formula import DataTableFormula
from sheets import author, calculated, column, dynamic, edited, parts_of, value

import sheetsolve
from sheetsolve import SheetsolveError, limits
from sheetsolve.engine.cone import calculating
from sheetsolve.files import cases

DRY = {"write": False}
# Each level gives what # gives.
NESTINGS = [
    "IF(A1>-5,#,0)",
    "IF(A1<-5,0,#)",
    "(#)",
    "0+1*--(#)",
    "SUM(#,0)",
    "IFERROR(#,0)",
    "CHOOSE(1,#)",
    "INDEX(#,1)",
    "_xlfn.IFS(TRUE,#)",
    "_xlfn.LET(_xlpm.x,1,#)",
]


def nested(level, depth, inside="A1"):
    before, after = level.split("#")
    return before * depth + inside + after * depth


def with_formula(formula, names=None):
    """In B1, with 2 in A1. It may be longer than openpyxl allows."""
    book = author({"A1": 2, "B1": "=1+2", "C1": "=(B1-3)^2"}, names)
    return edited(book, {b"1+2": formula.replace("<", "&lt;").encode()})


def outcome(data, cell="B1"):
    """A cell's value, or why it has none."""
    try:
        found = sheetsolve.Workbook(data)[cell]
    except SheetsolveError as error:
        return str(error)
    return getattr(found, "value", found)


def in_a_thread(job):
    """With a stack of 1 MiB, where the main thread usually has 8."""
    usual = threading.stack_size(1 << 20)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(job).result()
    finally:
        threading.stack_size(usual)


def test_the_documents_give_the_limits_in_force():
    text = (Path(__file__).parents[2] / "docs" / "files.md").read_text("utf-8")
    unlisted = {"LARGEST_EXPANDED", "ALWAYS_EXPANDABLE", "MOST_ITERATIONS"}
    names = [name for name in vars(limits) if name.isupper() and name not in unlisted]
    assert [name for name in names if f" {getattr(limits, name):,} " not in text] == []


@pytest.mark.parametrize("level", NESTINGS)
def test_nesting(level):
    assert in_a_thread(lambda: outcome(with_formula(nested(level, 240)))) == 2
    past = outcome(with_formula(nested(level, 241)))
    assert "Sheet1!B1 has a formula that cannot be read: it is nested more than 240 deep" in past


def test_every_command_at_the_deepest_nesting():
    names = saved_model("$C$1", "min", "$A$1", [("$A$1", "<=", 9)])
    data = with_formula(nested("IF(D1=0,#,0)", 240), names)
    rule = nested("IF(D1=0,#,0)", 240, "2*A1") + "<=5"

    def commands():
        assert sheetsolve.recalc(data, **DRY).ok
        assert values(sheetsolve.solve(data, subject_to=rule, **DRY)) == pytest.approx([2.5])
        assert sheetsolve.seek(data, cell="B1", to=7, by="A1", **DRY).ok
        assert sheetsolve.sweep(data, vary={"D1": [0]}, **DRY).ok
        assert sheetsolve.show(data).ok
        return [finding.rule for finding in sheetsolve.verify(data).findings]

    assert "not-optimal" in in_a_thread(commands)


def test_the_length_of_a_formula():
    longest = "A1" + "+1" * 16_383
    assert (len(longest), in_a_thread(lambda: outcome(with_formula(longest)))) == (32_768, 16_385)
    assert "longer than the limit of 32,768" in outcome(with_formula(longest + "0"))
    assert outcome(with_formula("-" * 8190 + "A1")) == 2
    assert "too many signs in a row" in outcome(with_formula("-" * 32_000 + "A1"))


def test_a_long_formula_in_a_recurrence():
    cells = {"A1": 0, "A2:A7": "=A{p}" + "+1" * 3000}
    assert in_a_thread(lambda: column(calculated(cells), "A7")) == [18_000]


def test_a_lambda_that_calls_a_lambda():
    names = {"down": "LAMBDA(n,IF(n<1,1,down(n-1)))", "me": "IF(TRUE,me)"}
    deep = [with_formula(text, names) for text in ("down(500)", "down(501)", "me")]
    inside, past, endless = in_a_thread(lambda: list(map(outcome, deep)))
    assert (inside, past, "defined by itself" in endless) == (1, "#NUM!", True)
    often = "LAMBDA(n,REDUCE(0,SEQUENCE(n),LAMBDA(a,x,x)))({})"
    assert outcome(with_formula(often.format(30_000))) == 30_000
    assert "more than 30,000 times" in outcome(with_formula(often.format(30_001)))


def test_calls_of_a_lambda_in_turn(monkeypatch):
    in_turn = "REDUCE(0,SEQUENCE({}),LAMBDA(a,x,x))"
    assert "more than 100,000 times" in outcome(with_formula(in_turn.format(100_001)))
    monkeypatch.setattr("sheetsolve.functions.library.lambda_helpers.MOST_STEPS", 50)
    assert [value(in_turn.format(count)) for count in (50, 51)] == [50, None]


@pytest.mark.parametrize(
    "text",
    [
        'REPT("x",{n})',
        'REPT("x",{n}-1)&"x"',
        'CONCATENATE(REPT("x",{n}-1),"x")',
        'CONCAT(REPT("x",{n}-1),"x")',
        'TEXTJOIN("x",FALSE,REPT("x",{n}-2),"x")',
        'SUBSTITUTE(REPT("x",{n}-2)&"y","y","xx")',
        'REPLACE(REPT("x",{n}-1),1,1,"xx")',
    ],
)
def test_the_length_of_a_text(text):
    assert [value(f"LEN({text.format(n=n)})") for n in (32_767, 32_768)] == [32_767, "#VALUE!"]


def test_the_length_of_a_text_that_is_set():
    book = sheetsolve.Workbook(with_formula("LEN(A1)"))
    book["A1"] = "x" * 32_767
    assert outcome(book.to_bytes()) == 32_767
    with pytest.raises(SheetsolveError, match="a cell cannot hold"):
        book["A1"] = "x" * 32_768


def test_an_array_inside_a_formula():
    assert outcome(with_formula("ROWS(SEQUENCE(1000000,20))")) == 1_000_000
    assert "20,000,001 values, past the limit" in outcome(with_formula("ROWS(SEQUENCE(952381,21))"))


def area_of(kind, rows, columns):
    area = f"E2:{'EFGHI'[columns - 1]}{rows + 1}"
    if kind == "spill":
        return dynamic(author({"E2": f"{{=0*_xlfn.SEQUENCE({rows},{columns})}}"}), "E2")
    book = author({"E2": "{=0}", "A1": 1})
    if kind == "table":
        book.active["E2"] = DataTableFormula("E2", r1="A1")
    return edited(book, {b'ref="E2"': f'ref="{area}"'.encode()})


@pytest.mark.parametrize("kind", ["array", "table", "spill"])
def test_the_cells_that_one_formula_fills(kind, monkeypatch):
    assert "4,200,005 cells, past the limit of 4,200,000" in outcome(
        area_of(kind, 840_001, 5), "E2"
    )
    for module in ("xlsx.reader", "engine.steps", "engine.calculator"):
        monkeypatch.setattr(f"sheetsolve.{module}.LARGEST_AREA", 20)
    assert outcome(area_of(kind, 4, 5), "I5") == 0
    assert "21 cells, past the limit" in outcome(area_of(kind, 7, 3), "E2")


def test_the_cells_that_one_option_names(monkeypatch):
    data = with_formula("A1")
    assert "more than 4,200,000 cells" in outcome(data, "E1:I840000,J1")
    monkeypatch.setattr("sheetsolve.model.locate.LARGEST_AREA", 20)
    assert outcome(data, "E1:E20") == [[None]] * 20
    assert "Name only those in use" in outcome(data, "E1:E21")


@pytest.mark.parametrize(
    ("limit", "complaint"),
    [
        ("xlsx.reader.MOST_CELLS", "more cells than the limit"),
        ("cells.values.MOST_CHARACTERS", "texts come to more than the limit"),
        ("xlsx.package.LARGEST_EXPANDED", "Split the workbook"),
        ("xlsx.package.ALWAYS_EXPANDABLE", "times, past the limit"),
        ("xlsx.package.GREATEST_RATIO", "times, past the limit"),
    ],
)
def test_the_size_of_a_workbook(limit, complaint, monkeypatch):
    book = author({"A1": ["abc", "abc", "de"], "B1": 7})
    data = edited(book, {b"</worksheet>": b"</worksheet>" + b" " * 5_000_000})
    expanded = sum(map(len, parts_of(data).values()))
    edge = {"CELLS": 4, "CHARACTERS": 5, "RATIO": expanded // len(data) + 1}.get(
        limit.rpartition("_")[2], expanded
    )
    if limit.endswith("RATIO"):
        monkeypatch.setattr("sheetsolve.xlsx.package.ALWAYS_EXPANDABLE", 0)
    monkeypatch.setattr(f"sheetsolve.{limit}", edge)
    assert outcome(data) == 7
    monkeypatch.setattr(f"sheetsolve.{limit}", edge - 1)
    assert complaint in outcome(data)


@pytest.mark.parametrize("count", [32_767, 32_768])
def test_the_iterations_of_a_circle(count):
    book = author({"A1": 1})
    book.calculation = CalcProperties(iterate=True, iterateCount=count)
    assert calculated(book).book.iteration.count == 32_767


def test_the_periods_of_a_write_down():
    found = [value(f"VDB(1000,0,{life},0,{life})") for life in (100_000, 100_001)]
    assert found == [pytest.approx(1000), None]


def test_the_size_of_a_sweep(monkeypatch):
    def swept(count, watch):
        vary = {"A1": f"1:{count}:1"}
        return sheetsolve.sweep(with_formula("A1"), vary=vary, watch=watch, solve=False, **DRY)

    assert len(cases.grid({"A1": "1:100000:1"}).values) == 100_000
    assert len(swept(1, "B1:B10000").points[0].watched) == 10_000
    for count, watch, complaint in [
        (100_001, "B1", "from 1 to 100,000 points"),
        (1, "B1:B10001", "more than 10,000 cells"),
        (501, "B1:B10000", "more than 5,000,000 values"),
    ]:
        with pytest.raises(SheetsolveError, match=complaint):
            swept(count, watch)
    monkeypatch.setattr("sheetsolve.api.sweep._MOST_VALUES", 6)
    assert swept(3, "B1:C1").ok


def test_the_size_of_a_regression(monkeypatch):
    numbers = np.random.default_rng(0).normal(size=(201, 303))
    data = {f"x{i}": row for i, row in enumerate(numbers)}
    data |= {f"c{n}": [f"k{i % n}" for i in range(303)] for n in (100, 101)}

    def terms(*x):
        return len(sheetsolve.regress(data, y="x0", x=list(x), reports=[], **DRY).fit.coefficients)

    assert (terms(*list(data)[1:200]), terms("c100")) == (200, 100)
    with pytest.raises(SheetsolveError, match="more than 200 terms"):
        terms(*list(data)[1:201])
    with pytest.raises(SheetsolveError, match="101 different"):
        terms("c101")
    monkeypatch.setattr("sheetsolve.api.plans.LAST_ROW", 304)
    assert terms("x1") == 2
    monkeypatch.setattr("sheetsolve.api.plans.LAST_ROW", 303)
    with pytest.raises(SheetsolveError, match="holds only 302 rows"):
        terms("x1")


def test_threads_share_the_recursion_limit_and_put_it_back():
    usual, entered, left = sys.getrecursionlimit(), threading.Event(), threading.Event()

    def second():
        with calculating():
            entered.set()
            left.wait()
            return sys.getrecursionlimit()

    with ThreadPoolExecutor(1) as pool:
        with calculating():
            raised, later = sys.getrecursionlimit(), pool.submit(second)
            entered.wait()
        left.set()
    assert (later.result(), sys.getrecursionlimit()) == (raised, usual)
