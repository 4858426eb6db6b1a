"""What we write must be spelled as Excel spells it, and the saved model be the one solved."""

import io
import math
import re

import openpyxl
import pytest
import xlsxwriter
from lxml import etree
from models import saved_model, values
from openpyxl.worksheet.table import Table
from package_checks import convert, faults, needs_libreoffice
from sheets import as_bytes, author, dynamic, edited, parts_of

import sheetsolve
from sheetsolve import ErrorValue, SheetsolveError
from sheetsolve.formula.stored import as_stored
from sheetsolve.functions.table import everything

WORKBOOK = "xl/workbook.xml"
PLAN = {"A1": [0, 0], "B1": "=3*A1+2*A2", "B2": "=A1+A2", "D1": [4, 8], "Other!A1": "=Sheet1!A1*2"}
SAVED = saved_model("$B$1", "max", "$A$1:$A$2", [("$B$2", "<=", 10)], eng=2, tol=0.05, pre=0.001)


@pytest.fixture
def solve(tmp_path):
    def run(book, **options):
        book = as_bytes(author(book)) if isinstance(book, dict) else book
        output = tmp_path / f"{len(list(tmp_path.iterdir()))}.xlsx"
        return sheetsolve.solve(book, output=output, **{"reports": [], **options})

    return run


def names_in(result):
    names = openpyxl.load_workbook(result.output).worksheets[0].defined_names
    return {name.removeprefix("solver_"): entry.attr_text for name, entry in names.items()}


def rules_in(result):
    names = names_in(result)
    numbers = range(1, int(names["num"]) + 1)
    rules = (" ".join(names[f"{part}{n}"] for part in ("lhs", "rel", "rhs")) for n in numbers)
    return [rule.replace("Sheet1!", "").replace("$", "") for rule in rules]


def assert_solves_the_same_again(result):
    again = sheetsolve.solve(result.output, set={"A1:A2": 1}, write=False)
    assert (again.model.source, again.objective) == ("saved", pytest.approx(result.objective))
    assert values(again) == pytest.approx(values(result), abs=1e-6)
    assert sheetsolve.verify(result.output).status == "clean"


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("stdev.s(A1:A3) + sum(A1)", "_xlfn.STDEV.S(A1:A3)+SUM(A1)"),
        (
            "SUM(SORT(S!A1#),'a b'!A1#)",
            "SUM(_xlfn._xlws.SORT(_xlfn.ANCHORARRAY(S!A1)),_xlfn.ANCHORARRAY('a b'!A1))",
        ),
        ('INDIRECT("A1")#', '_xlfn.ANCHORARRAY(INDIRECT("A1"))'),
        ("@A1:INDEX(A:A,3)*@x", "_xlfn.SINGLE(A1:INDEX(A:A,3))*_xlfn.SINGLE(x)"),
        ("LET(x, x+1, y, X*2, y)+x", "_xlfn.LET(_xlpm.x,x+1,_xlpm.y,_xlpm.X*2,_xlpm.y)+x"),
        (
            "LET(f,LAMBDA(a,[b],a+b),f(1))",
            "_xlfn.LET(_xlpm.f,_xlfn.LAMBDA(_xlpm.a,_xlop.b,_xlpm.a+_xlpm.b),_xlpm.f(1))",
        ),
        ('SUM(A1:B2 B1:C3,{1,2})&"IFS(#"', 'SUM(A1:B2 B1:C3,{1,2})&"IFS(#"'),
        ("IFERROR(#REF!,1)", "IFERROR(#REF!,1)"),
    ],
)
def test_a_typed_formula_as_a_file_holds_it(typed, stored):
    assert as_stored(typed) == as_stored(stored) == stored


def test_functions_have_the_prefixes_that_xlsxwriter_gives_them():
    unknown_to_it = {"ENCODEURL", "PERCENTOF", "TRIMRANGE"}
    names = [name for name in everything() if name[0].isupper() and name not in unknown_to_it]
    with xlsxwriter.Workbook(data := io.BytesIO(), {"use_future_functions": True}) as book:
        book.add_worksheet().write_column("A1", [f"={name}(1)" for name in names])
    sheet = etree.fromstring(parts_of(data.getvalue())["xl/worksheets/sheet1.xml"])
    assert [as_stored(f"{name}(1)") for name in names] == [f.text for f in sheet.iter("{*}f")]


def test_a_constraint_is_saved_with_its_prefixes(solve):
    rules = ["A1:A2<=LET(s,STDEV.S(D1:D2),s^2)", "A1<=MAX(G1#)"]
    data = dynamic(author(PLAN | {"G1:G2": "{=_xlfn.SEQUENCE(2)}"}), "G1")
    result = solve(data, maximize="B1", by="A1:A2", subject_to=rules)
    assert rules_in(result) == [
        "A1:A2 1 _xlfn.LET(_xlpm.s,_xlfn.STDEV.S(D1:D2),_xlpm.s^2)",
        "A1 1 MAX(_xlfn.ANCHORARRAY(G1))",
    ]
    assert values(result) == pytest.approx([2, 8])
    assert_solves_the_same_again(result)


@pytest.mark.parametrize(
    ("title", "spelled"),
    [
        *((name, f"'{name}'") for name in ("C1_costs", "R2D2", "rc3x", "RC", "AB12")),
        *((name, name) for name in ("Costs1", "R_1")),
        ("a_x001B_b", "'a_x001B_b'"),
    ],
)
def test_a_sheets_name_in_the_saved_model(solve, title, spelled):
    data = edited(author(PLAN | {"Other!A1": 1}), {b'"Sheet1"': f'"{title}"'.encode()}, WORKBOOK)
    result = solve(data, maximize="B1", by="A1:A2", subject_to="A1:A2<=D1*1")
    assert f">{spelled}!$B$1<".encode() in parts_of(result.output.read_bytes())[WORKBOOK]
    assert sheetsolve.solve(result.output, write=False).objective == 20


def test_an_added_constraint_joins_the_saved_model(solve):
    dead = {"Sheet1!solver_lhs2": "#REF!", "Sheet1!solver_rel2": 4, "Sheet1!solver_rhs2": 1}
    result = solve(as_bytes(author(PLAN, SAVED | dead)), subject_to="A1<=D1")
    assert (values(result), rules_in(result)) == ([4, 6], ["B2 1 10", "A1 1 D1"])
    assert {"tol": "0.05", "pre": "0.001", "eng": "2", "neg": "1"}.items() <= names_in(
        result
    ).items()
    assert_solves_the_same_again(result)
    for options in ({}, {"subject_to": "A1<=D1"}, {"maximize": "B1"}):
        books = (r.output.read_bytes() for r in (result, solve(result.output, **options)))
        assert len({parts_of(book)[WORKBOOK] for book in books}) == 1


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({"minimize": "C1"}, {"opt": "Sheet1!$C$1", "typ": "2", "eng": "1"}),
        ({"target": ("B1", 30)}, {"typ": "3", "val": "30"}),
        ({"by": "A1", "set": {"A2": 1}}, {"adj": "Sheet1!$A$1", "neg": "2"}),
        ({"allow_negative": True, "subject_to": "A2>=-1*1"}, {"neg": "2", "num": "2"}),
    ],
)
def test_a_replaced_part_is_saved_and_the_rest_stays(solve, options, changed):
    data = as_bytes(author(PLAN | {"C1": "=(A1-3)^2+(A2+1)^2"}, SAVED))
    before, result = names_in(solve(data)), solve(data, **options)
    after = names_in(result)
    assert {name: after[name] for name in before} | changed == before | changed
    assert changed.items() <= after.items()
    assert sheetsolve.solve(result.output, write=False).objective == pytest.approx(result.objective)
    assert sheetsolve.verify(result.output).status == "clean"


def test_options_that_every_variable_shares_keep_their_meaning(solve):
    names = saved_model("$B$1", "max", "$A$1", [("$B$2", "<=", 2.5)], int=1, rlx=1)
    rules = ["A1:A2>=0", "A1<=1.5"]
    result = solve(as_bytes(author(PLAN, names)), by="A1:A2", subject_to=rules, keep_integers=True)
    assert values(result) == [1, 1.5]
    assert_solves_the_same_again(result)


@pytest.mark.parametrize(
    ("rule", "saved", "best"),
    [
        ("2*A1<=D1+1", ["A1 1 A1+(D1+1)-(2*A1)"], [2.5, 7.5]),
        ("SUM(A1:A2)*2<=D2", ["D2 3 SUM(A1:A2)*2"], [4, 0]),
        ("Other!A1<=6", ["A1 1 A1+(6)-(Other!A1)"], [3, 7]),
        ("A1:A2<=D1:D2/2", ["A1 1 D1/2", "A2 1 D2/2"], [2, 4]),
        ("A1:A2<=ABS(D1:D2)", [f"A{i} 1 INDEX(ABS(D1:D2),{i},1)" for i in (1, 2)], [4, 6]),
        ("A1:A2 * D1<=12", [f"A1 1 A1+(12)-(A{i}*D1)" for i in (1, 2)], [3, 3]),
        ("(A1,A2)<=3", ["A1 1 3", "A2 1 3"], [3, 3]),
    ],
)
def test_a_rule_is_rewritten_for_the_dialog(solve, rule, saved, best):
    result = solve(as_bytes(author(PLAN, SAVED)), subject_to=rule)
    assert (values(result), rules_in(result)[1:]) == (best, saved)
    assert_solves_the_same_again(result)


def test_a_rewritten_rule_means_the_same_to_a_reader_that_takes_it_literally(solve):
    result = solve(as_bytes(author(PLAN, SAVED)), minimize="B1", subject_to="2*A1>=-D1")
    assert values(result) == [0, 0]  # A1 keeps its floor
    literal = edited(result.output.read_bytes(), {b"$A$1+(": b"$A$1+0+("}, WORKBOOK)
    assert values(sheetsolve.solve(literal, write=False)) == [0, 0]
    assert values(sheetsolve.solve(literal, set={"D1": -6}, write=False)) == [3, 0]


@needs_libreoffice
def test_libreoffice_reads_the_rewritten_rules(solve, tmp_path):
    rules = ["2*A1<=STDEV.S(D1:D2)^2", "A1:A2<=D1:D2/2"]
    book = openpyxl.load_workbook(solve(PLAN, maximize="B1", by="A1:A2", subject_to=rules).output)
    for n in (1, 2, 3):
        book.active[f"F{n}"] = f"=solver_rhs{n}-solver_lhs{n}"
    book.save(path := tmp_path / "slack.xlsx")
    lines = convert([path], "csv", tmp_path / "out")[0].read_text().splitlines()
    assert [float(line.split(",")[-1]) for line in lines] == pytest.approx([4, 0, 0])


def test_a_rule_that_the_dialog_cannot_hold_is_named_and_kept(solve):
    cells = PLAN | {"F1:F150": "=$A$1+{r}"}
    first = solve(as_bytes(author(cells, SAVED)), subject_to=["F1:F150*2<=306", "A2<=6"])
    assert (values(first), rules_in(first)) == ([3, 6], ["B2 1 10", "A2 1 6"])
    assert any("cannot hold the constraint Sheet1!F1:F150*2 <= 306" in n for n in first.notices)
    assert_solves_the_same_again(first)
    assert_solves_the_same_again(solve(first.output, by="A2,A1"))
    # A model that is set up anew in Excel, or by options, does not inherit it.
    anew = edited(first.output.read_bytes(), {b"$A$1:$A$2<": b"$A$1:$A$3<"}, WORKBOOK)
    assert sheetsolve.solve(anew, write=False).objective == 30
    replaced = solve(first.output, maximize="B1", by="A1:A2", subject_to="A1:A2<=9")
    assert not [name for name in names_in(replaced) if name.startswith("sheetsolve")]


def test_a_rule_too_long_for_a_name_is_left_out(solve):
    result = solve(
        as_bytes(author(PLAN, SAVED)), subject_to=["A1<=" + "+".join(["D3"] * 999), "A2<=6"]
    )
    assert rules_in(result) == ["B2 1 10", "A2 1 6"]
    assert any("too long for a workbook" in notice for notice in result.notices)


@pytest.mark.parametrize("count", [200, 201])
def test_more_variables_than_solver_takes(solve, count):
    cells = f"A1:A{count}"
    result = solve({"B1": f"=SUM({cells})"}, maximize="B1", by=cells, subject_to=f"{cells}<=1")
    assert any("at most 200" in notice for notice in result.notices) == (count > 200)
    assert names_in(result)["adj"] == f"Sheet1!$A$1:$A${count}"


def test_a_tables_header_and_totals_are_never_changed():
    book = author({"A1": [["Item", "2023"], ["a", 1], ["Total", None]], "E1": "=B1+B2+B3"})
    book.active.add_table(Table(displayName="T", ref="A1:B3", totalsRowCount=1))
    data = as_bytes(book)
    for cell, role in [("B1", "a header"), ("B3", "in the totals row")]:
        refused = pytest.raises(SheetsolveError, match=f"{cell} is {role} of the table T")
        with refused:
            sheetsolve.seek(data, cell="E1", to=10, by=cell, write=False)
        with refused:
            sheetsolve.solve(data, target=("E1", 10), by=cell, write=False)
        with refused:
            sheetsolve.recalc(data, set={cell: "Sum"}, write=False)
    assert sheetsolve.seek(data, cell="E1", to=10, by="B2", write=False).ok


def test_the_rmse_is_not_put_in_a_totals_row():
    cells = {"A1": [["x", "y"], [1, 2], [2, 5]], "D1": 0, "D2": "=SUMPRODUCT((B2:B3-A2:A3*D1)^2)"}
    book = author(cells)
    book.active.add_table(Table(displayName="T", ref="A1:B4", totalsRowCount=1))
    result = sheetsolve.solve(as_bytes(book), minimize="D2", by="D1", rmse_cell="B4", write=False)
    assert any("B4, because it is a table's header or total" in n for n in result.notices)


def test_nothing_spills_into_a_table():
    book = author({"A1": 1, "G1": "{=_xlfn.SEQUENCE(A1)}", "H4": "x"})
    book.active.add_table(Table(displayName="T", ref="G4:H6", headerRowCount=0))
    book, seen = sheetsolve.Workbook(dynamic(book, "G1")), []
    for rows in (3, 4, 2):
        book["A1"] = rows
        seen.append(book["G1"])
    assert seen == [1, ErrorValue.SPILL, 1]


def test_no_cell_holds_minus_zero_or_a_subnormal_number():
    formulas = ["=-A1", "=ROUND(A1-0.2,0)", "=EXP(-720)", "=A2", "=B3*1E300"]
    book = sheetsolve.Workbook(as_bytes(author({"A1": [1, 1, 1], "B1": formulas})))
    book["A1:A3"] = [0, 1e-310, -0.0]
    assert [(x, math.copysign(1, x)) for (x,) in book["B1:B5"]] == [(0, 1)] * 5
    sheet = parts_of(book.to_bytes())["xl/worksheets/sheet1.xml"]
    assert set(re.findall(rb"<v>([^<]+)", sheet)) == {b"0.0"}


def test_a_report_is_given_a_workbook_view(solve):
    data = as_bytes(author(PLAN, SAVED))
    views = re.search(rb"<bookViews>.*</bookViews>", parts_of(data)[WORKBOOK])[0]
    result = solve(edited(data, {views: b""}, WORKBOOK), reports=["answer"])
    assert (
        b"<bookViews><workbookView/></bookViews><sheets>"
        in parts_of(result.output.read_bytes())[WORKBOOK]
    )


def test_a_regression_with_long_names_and_new_rows(tmp_path):
    x, y = "x😀" * 200, "y" * 300
    rows = "".join(f"{i},{2 * i + 1 + (-1) ** i * 0.001}\n" for i in range(12))
    (data := tmp_path / "data.csv").write_text(f"{x},{y}\n{rows}", "utf-8")
    (new := tmp_path / "new.csv").write_text(f"{x}\n20\n30\n40\n", "utf-8")
    result = sheetsolve.regress(data, y=y, x=[x], predict=new)
    parts = parts_of(result.output.read_bytes())
    titles = [
        t.text
        for n in parts
        if "charts/chart" in n
        for t in etree.fromstring(parts[n]).iter("{*}t")
    ]
    assert max(len(title.encode("utf-16-le")) // 2 for title in titles) in (254, 255)
    assert not faults(result.output.read_bytes())
    formulas, found = (
        openpyxl.load_workbook(result.output, data_only=only)["New rows"] for only in (False, True)
    )
    assert formulas["B4"].value.endswith("*A4")
    assert [found[f"B{row}"].value for row in (2, 3, 4)] == pytest.approx([41, 61, 81], abs=0.01)
