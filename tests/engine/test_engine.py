"""The formula language, against hand-derived values."""

import zipfile
from io import BytesIO

import numpy as np
import pytest
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.formula import DataTableFormula
from openpyxl.worksheet.table import Table
from sheets import as_bytes, author, calculated, column, edited, grid, slots, value

import sheetsolve
from sheetsolve.cells.values import Values

DATA = {
    "A1": [1, 2, 3, 4, 5],
    "B1": [10, 20, 30, 40, 50],
    "C1": [1, "2", True, None, "x"],
    "D1": ["pear", "Pear tart", "fig", "a*", "apple"],
    "Two!A1": 100,
    "Last one!A1": 1000,
}
NAMES = {
    "rate": "0.25",
    "col": "Sheet1!$B$1:$B$5",
    "both": "Sheet1!$A$1",
    "Sheet1!both": "Sheet1!$A$5",
    "doubled": "Sheet1!$A$1:$A$5*2",
    "first": "Sheet1!$A1",
    "twice": "_xlfn.LAMBDA(_xlpm.x,_xlpm.x*2)",
    "fact": "_xlfn.LAMBDA(_xlpm.n,IF(_xlpm.n<2,1,_xlpm.n*fact(_xlpm.n-1)))",
    "forever": "_xlfn.LAMBDA(_xlpm.n,forever(_xlpm.n)+forever(_xlpm.n))",
}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        # Precedence
        ("-3^2", 9),
        ("1-3^2", -8),
        ("2^2^3", 64),
        ("MATCH(10^-5,{0.00001},0)", 1),
        ("4^-50%", 0.5),
        ("2&3*2", "26"),
        ("1+1=2=TRUE", True),
        ("(-27)^(1/3)", -3.0),
        # Coercion
        ('"1,500"+"10%"+TRUE+C4', 1501.1),
        ('"x"+1', "#VALUE!"),
        ('"2021-03-01"+"6:00"', 44256.25),
        ("C4&C3&2/3&1E+20", "TRUE0.6666666666666671E+20"),
        ("SUM(C1:C5)", 1),
        ('SUM("2",TRUE)', 3),
        ("COUNT(C1:C5)+10*COUNTA(C1:C5)", 41),
        # Comparison
        ("0.1*3=0.3", True),
        ("1+1E-14>1", True),
        ('AND("a"="A",9<"1","z"<FALSE,C4="",C4=0)', True),
        ("1.1-1-0.1", 0),
        ("(1.1-1-0.1)>0", True),
        # Errors
        ("1/0+NA()", "#DIV/0!"),
        ("NA()^0", "#N/A"),
        ("1/EXP(1000)", "#NUM!"),
        ("IF(TRUE,1,1/0)", 1),
        ("{=COUNT(IF(1/{1;0},A1:A3))}", 1),
        ("IFERROR(nothing,7)", 7),
        ("Gone!A1", "#REF!"),
        # References
        ("A1:A5*2", 6),
        ("A1:A2*2", "#VALUE!"),
        ("{=SUM(A1:A5*2)}", 30),
        ("{=SUM(@A1:A5*2)}", 6),
        ("{=SUM(A1:A3*{1,10})}", 66),
        ("{=SUM(A1:A3+B1:B2)}", "#N/A"),
        ("SUM(A:A)+SUM(1:1)", 27),
        ("ROWS(A:A)+COUNTBLANK(A:A)", 2 * 1048576 - 5),
        ("SUMPRODUCT(A:A,B:B)", 550),
        ('SUMPRODUCT((A:A>3)*B:B)+SUMPRODUCT(--(A:A=""))', 90 + 1048571),
        ("{=MATCH(1,(A:A>1)*(B:B>25),0)+LOOKUP(2,1/(A:A>0),B:B)+MAX(IF(A:A<3,B:B))}", 73),
        ("{=AVERAGE(IF(A:A>3,B:B))+COUNT(A:A+0)+SUM(A:A*A2)}", 45 + 1048576 + 30),
        ('{=SUM(FILTER(B:B,A:A>3,"none"))+SUM(--ISNA(MATCH(A:A*1,B:B,0)))}', 90 + 1048576),
        ("SUM(A:A*2)+MAX(A:A-9)", 0),
        ("SUM('Sheet1:Last one'!A1)", 1101),
        ("SUM((A1:A2,B1))+SUM(A2:B3 B1:B5)", 63),
        ("SUM(A1:A2 B1:B2)", "#NULL!"),
        ("SUM(A2:INDEX(A:A,4))", 9),
        ("SUM(OFFSET(A1,1,1,3))+INDIRECT(\"'Last one'!A\"&A1)", 1090),
        ('INDIRECT("R2C2",FALSE)+INDIRECT("R[-2]C1",FALSE)', 21),
        ("OFFSET(A1,-1,0)", "#REF!"),
        ("SUMPRODUCT(N(OFFSET(B1,{0,2},0)))", 40),
        # Names
        ("col*rate+both+first", 7.5 + 5 + 3),
        ("SUM(doubled)", 30),
        ("twice(4)+fact(5)", 128),
        ("forever(1)", "#NUM!"),
        ("LET(x,A2,y,x*x,x+y)", 6),
        # Lookups and criteria
        ('MATCH("PEAR*T",D1:D5,0)+10*MATCH("a~*",D1:D5,0)', 42),
        ("VLOOKUP(3.5,A:B,2)+HLOOKUP(10,A1:B5,4,FALSE)", 70),
        ("VLOOKUP(0,A1:B5,2)", "#N/A"),
        ("MATCH(25,{50,40,30,20},-1)", 3),
        ("LOOKUP(9E+99,C1:C5)", 1),
        ("XLOOKUP(2.5,A1:A5,B1:B5,,1)+XLOOKUP(9,A1:A5,B1:B5,5)", 35),
        ('COUNTIF(C1:C5,2)&COUNTIF(C1:C5,"<>2")&COUNTIF(D:D,"pear*")', "152"),
        ('SUMIFS(B:B,A:A,">1",A:A,"<="&A4,D:D,"<>fig")', 60),
        ('SUMIF(A1:A5,">3",B1)', 90),
        ('SUMPRODUCT(COUNTIF(A1:A5,">"&A1:A5))', 10),
    ],
)
def test_formula(formula, expected):
    found = value(formula, DATA, NAMES)
    assert found == (
        pytest.approx(expected, rel=1e-15, abs=0) if type(expected) is float else expected
    )
    assert isinstance(found, bool) == isinstance(expected, bool)


def test_structured_references():
    book = author({"A1": [["Qty", "Unit price", "Cost"], [2, 10], [3, 20], ["Total"]]})
    sheet = book.active
    sheet.add_table(Table(displayName="Sales", ref="A1:C4", totalsRowCount=1))
    sheet["C2"] = "=Sales[[#This Row],[Qty]]*Sales[[#This Row],[Unit price]]"
    sheet["C3"] = "=[@Qty]*[@[Unit price]]"
    formulas = [
        "SUM(Sales[Cost])",
        "SUM(Sales[[Qty]:[Unit price]])",
        "ROWS(Sales[#All])",
        "ROWS(Sales)",
        "Sales[[#Totals],[Qty]]",
        "Sales[Nope]",
    ]
    for row, formula in enumerate(formulas, 6):
        sheet.cell(row, 5, "=" + formula)
    assert column(calculated(book), "E6:E11") == [80, 35, 4, 2, "Total", "#REF!"]


def test_a_copied_formula_is_one_block_however_it_is_stored():
    cells = {"A1": np.arange(12.0).reshape(4, 3), "E1:E4": "=A{r}*$C$4", "F1": [["=A1*$C$4"]]}
    cells["A6"] = [["=SUM(A1:A4)", "=SUM(B1:B4)", "=SUM(C1:C4)"]]
    shared = {b"<f>A1*$C$4</f>": b'<f t="shared" si="0" ref="E1:E4">A1*$C$4</f>'}
    shared |= {b"<f>A%d*$C$4</f>" % r: b'<f t="shared" si="0"/>' for r in (2, 3, 4)}
    for data in (as_bytes(author(cells)), edited(author(cells), shared)):
        calculator = calculated(data)
        assert sorted(map(len, calculator.formulas.blocks)) == [1, 3, 4]
        assert column(calculator, "E1:E4") + column(calculator, "A6:C6") == [
            0,
            33,
            66,
            99,
            18,
            22,
            26,
        ]


def test_the_last_cell_of_a_sheet_costs_nothing():
    calculator = calculated({"XFD1048550": 2, "A1": "=SUM(B:XFD)+XFD1048550"})
    assert (column(calculator, "A1"), len(calculator.store)) == ([4], 3)


def test_arithmetic_on_whole_columns_needs_no_array_of_a_million(monkeypatch):
    monkeypatch.setattr("sheetsolve.cells.reference.LARGEST_ARRAY", 100)
    cells = {**DATA, "F1:F5": "=SUMPRODUCT((A:A>=A{r})*B:B)"}
    assert column(calculated(cells), "F1:F5") == [150, 140, 120, 90, 50]


def test_a_loan_table():
    cells = {
        "D1": 1000,
        "B2:B361": "=ROUND(D{p}*0.005,2)",
        "C2:C361": "=MIN(D{p},7-B{r})",
        "D2:D361": "=D{p}-C{r}",
    }
    balance, expected = 1000, []
    for _ in range(360):
        balance -= min(balance, 7 - np.floor(round(balance * 0.5, 6) + 0.5) / 100)
        expected.append(balance)
    np.testing.assert_allclose(column(calculated(cells), "D2:D361"), expected, atol=1e-9)


def test_recurrences_that_carry_text_and_errors():
    cells = {
        "A1": ["north", *[None] * 30, "south", *[None] * 28],
        "B1": [["=A1", 0, 1]],
        "B2:B60": '=IF(A{r}="",B{p},A{r})',
        "C2:C60": '=IF(ROW()>40,"",C{p}+1)',
        "D2:D60": "=D{p}+1/(ROW()-50)",
    }
    calculator = calculated(cells)
    assert column(calculator, "B1:B60") == ["north"] * 31 + ["south"] * 29
    assert column(calculator, "C1:C60") == [*range(40), *[""] * 20]
    assert column(calculator, "D49:D60")[1:] == ["#DIV/0!"] * 11


def test_a_recurrence_that_runs_upwards_or_through_an_address():
    cells = {
        "A50": 1,
        "B1": [[1, 1]],
        "B2:B50": "=OFFSET(B{r},-1,0)+1",
        "C2:C50": "=INDEX(C:C,ROW()-1)*2",
    }
    cells["A1"] = [f"=A{r + 1}+2" for r in range(1, 50)]
    calculator = calculated(cells)
    assert (column(calculator, "A1"), column(calculator, "B50:C50")) == ([99], [50, 2**49])


def test_a_moving_window_keeps_small_values_after_a_large_one():
    cells = {"A1": [1e15, *[0.1] * 999], "B300:B1000": "=SUM(OFFSET(A{r},-299,0,300))"}
    assert column(calculated(cells), "B1000") == pytest.approx([30], rel=1e-14)


def test_long_chains_and_long_formulas():
    cells = {
        "A1": [1, *(f"=A{r}+{r}" + " " * (r % 500) for r in range(1, 3000))],
        "B1": "=" + "+".join(["A1"] * 2700),
    }
    assert column(calculated(cells), "A3000") + column(calculated(cells), "B1") == [
        1 + 2999 * 1500,
        2700,
    ]


def test_a_cycle_is_named_and_a_branch_not_taken_is_no_cycle():
    calculator = calculated(
        {"A1": ["=A2+1", "=A3+1", "=A1", "=IFERROR(A1,0)"], "B1": ["=IF(C1,B2,5)", "=IF(C1,6,B1)"]}
    )
    assert column(calculator, "A1:B4") == [None, 5, None, 5, None, None, None, None]
    assert set(calculator.gaps.reasons.values()) == {
        "is in a circular reference: Sheet1!A1 → Sheet1!A2 → Sheet1!A3 → Sheet1!A1"
    }


def test_iteration_where_the_workbook_allows_it():
    book = author({"A1": ["=D1+A2", "=0.1*A1", "=MIN(A3+1,40)", "=(A1-50)^2"], "D1": 100})
    book.calculation = CalcProperties(iterate=True, iterateCount=40)
    assert column(calculated(book), "A1:A3") == pytest.approx([1000 / 9, 100 / 9, 40], rel=1e-12)
    result = sheetsolve.solve(as_bytes(book), minimize="A4", by="D1", write=False)
    assert result.variables["Sheet1!D1"] == pytest.approx(45, abs=1e-5)


def test_data_tables():
    book = author(
        {
            "A1": [2, 3, "=A1*10+A2"],
            "C1": [["=A3", 5, 6], [1], [2]],
            "C5": [[None, "=A3"], [7], [8]],
            "C9": [[None, 1, 2], ["=A3"]],
        }
    )
    sheet = book.active
    sheet["D2"] = DataTableFormula("D2:E3", dt2D="1", dtr="1", r1="A1", r2="A2")
    sheet["D6"] = DataTableFormula("D6:D7", r1="A2")
    sheet["D10"] = DataTableFormula("D10:E10", dtr="1", r1="A1")
    calculator = calculated(book)
    assert grid(calculator, "D2:E3") == [[51, 61], [52, 62]]
    assert column(calculator, "D6:D7") + column(calculator, "D10:E10") + column(
        calculator, "A3"
    ) == [27, 28, 13, 23, 23]
    calculator.set(slots(calculator, "A1")[0], Values(np.array([4.0])))
    calculator.calculate()
    assert column(calculator, "D6:D7") == [47, 48]


def test_a_spill_grows_shrinks_and_is_blocked(tmp_path):
    cells = {
        "A1": 2,
        "C1:C2": "{=_xlfn.SEQUENCE(A1)}",
        "C6": "in the way",
        "E1": "=SUM(_xlfn.ANCHORARRAY(C1))",
        "E2": "=C4",
    }
    book = sheetsolve.Workbook(edited(author(cells), {b'<c r="C1"': b'<c r="C1" cm="1"'}))
    book["A1"] = 4
    assert (book["C1:C5"], book["E1:E2"]) == ([[1], [2], [3], [4], [None]], [[10], [4]])
    saved = book.save(tmp_path / "grown.xlsx")
    assert b'ref="C1:C4"' in zipfile.ZipFile(BytesIO(saved.read_bytes())).read(
        "xl/worksheets/sheet1.xml"
    )
    book = sheetsolve.Workbook(saved)
    book["A1"] = 6
    assert (book["C1"], book["C2"]) == (sheetsolve.ErrorValue.SPILL, None)
    book["C6"] = None
    assert book["E1"] == 21
    book["A1"] = 1
    assert (book["C1:C2"], book["E1"]) == ([[1], [None]], 1)


def test_random_numbers_differ_between_cells_but_not_between_runs():
    first, second = (column(calculated({"A1:A500": "=RAND()-RAND()"}), "A1:A500") for _ in range(2))
    assert first == second
    assert len(set(first)) == 500
    assert abs(np.mean(first)) < 0.06
