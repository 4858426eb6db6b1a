"""What must hold for any sheet, tried on seeded random ones."""

import io
import os
import random
import re

import numpy as np
import openpyxl
import pytest
from openpyxl.workbook.properties import CalcProperties
from openpyxl.worksheet.formula import DataTableFormula
from random_sheets import ITEMS, ROWS, expression, random_sheet
from sheets import as_bytes, author, calculated, column, dynamic, slots

import sheetsolve
from sheetsolve.cells.values import Values
from sheetsolve.engine.calculator import Calculator
from sheetsolve.functions import windows
from sheetsolve.xlsx.reader import read


def same(first, second):
    return [
        pytest.approx(x, rel=1e-9, abs=1e-9) if type(x) is float else x for x in first
    ] == second


@pytest.mark.parametrize("seed", range(60))
def test_a_block_gives_what_its_cells_give_one_at_a_time(seed, monkeypatch):
    cells = random_sheet(seed)
    monkeypatch.setattr(windows, "_FEW", 0)  # so that ranges this short also take the tree
    together = calculated(cells)
    book = author(cells)
    for row in book.active.iter_rows(min_col=4):
        for cell in (cell for cell in row if cell.value):
            # Trailing spaces change nothing, but make each row's formula a different one.
            cell.value += " " * cell.row
    alone = calculated(book)
    assert max(map(len, alone.formulas.blocks)) <= 4
    assert same(column(together, f"D2:H{ROWS}"), column(alone, f"D2:H{ROWS}"))


@pytest.mark.parametrize("seed", range(25))
def test_formulas_of_one_shape_give_together_what_they_give_apart(seed):
    draw = random.Random(seed)
    cells = {"A1": random_sheet(seed)["A1"], "Q1 2!A1": 5, "Q2 2!A1": 6}
    shapes = [expression(draw, "ABCD", 1) for _ in range(2)]
    shapes = [
        shape + draw.choice(["", "+1.5", "&'Q1 2'!A1&\"é1\"", "+SUM({1,2})", "*2E-1+LOG10(1)"])
        for shape in shapes
    ]

    def scrambled(row):
        text = draw.choice(shapes).replace("{r}", "1").replace("{p}", "1")
        text = re.sub(r"(?<=[A-D$])\d+", lambda _: str(draw.randint(1, min(row, 30))), text)
        return "=" + re.sub(
            r"(?<![A-D$\d G])[12]\b", lambda m: draw.choice("12" if "Q" in text else "123"), text
        )

    cells["D31"] = [scrambled(row) for row in range(30, 330)]
    cells["D31"] = [
        text.replace("D:D", "C:C").replace(
            "A1)", draw.choice(["A1)"] * 9 + ["a1)", "ZZZ1)", "A0)"])
        )
        for text in cells["D31"]
    ]
    data = as_bytes(author(cells))
    together, apart = (Calculator(read(data).book, by_shape=choice) for choice in (True, False))
    for calculator in (together, apart):
        calculator.calculate()
        texts = [
            calculator.formulas.formula(slot) for slot in slots(calculator, "D31:D330").ravel()
        ]
        assert [text.upper() for text in texts] == [text.upper() for text in cells["D31"]]
    assert same(column(together, "D31:D330"), column(apart, "D31:D330"))


def test_formulas_that_differ_only_in_references_and_numbers_make_one_block():
    cells = {"A1": [1, *(f"=A{r}*0.5+{r}" for r in range(1, 200))]}
    calculator = calculated(cells)
    assert (len(calculator.formulas.blocks), column(calculator, "A200")) == (1, [396])


@pytest.mark.parametrize("seed", range(30))
def test_an_incremental_recalculation_equals_a_full_one(seed):
    draw, book = random.Random(seed), author(random_sheet(1000 + seed))
    calculator = calculated(as_bytes(book))
    places = [f"{draw.choice('ABC')}{draw.randint(1, ROWS)}" for _ in range(2)]
    for _ in range(5):
        place, item = draw.choice(places), draw.choice(ITEMS)
        book.active[place] = item
        calculator.set(slots(calculator, place)[0], Values.encode([item], calculator.book.texts))
        calculator.calculate()
        assert same(column(calculator, f"D2:H{ROWS}"), column(calculated(book), f"D2:H{ROWS}"))


# Cells that a formula reads without naming them. {n} is a row or a size, and {L} a column.
COMPUTED = [
    'INDIRECT("{L}"&{n})',
    'INDIRECT("{L}2")',
    'INDIRECT("R"&{n}&"C2",FALSE)',
    'SUM(INDIRECT("inputs"))',
    "OFFSET($A$1,{n},1)",
    "SUM(OFFSET({L}$1,0,0,{n}))",
    "SUM(INDEX($A$1:$A$2,1):INDEX({L}$1:{L}$6,{n}))",
    "SUM($A$1:$A$1:{L}$3)",
    'SUMIF($A$1:$A$6,">0",{L}$1)',
    'AVERAGEIF($A$1:$A$6,"<3",INDEX({L}$1:{L}$2,{n}))',
    "LOOKUP({n},{{1,2,3,4}},{L}$1:{L}$2)",
    'CELL("contents",{L}3)',
    "SUM(moving)",
    "scaled({n})",
    "fetch({n})",
    'SUM(_xlfn.MAP({{"B1","C2"}},_xleta.INDIRECT))',
    "_xlfn.LET(_xlpm.f,_xlfn.LAMBDA(_xlpm.r,OFFSET($B$1,_xlpm.r,0)),_xlpm.f({n}))",
    "{L}{{r}}+1",
]
SPILLED = ["SUM(_xlfn.ANCHORARRAY($J$1))", "ROWS(_xlfn.ANCHORARRAY($K$1))", "$J$3", "SUM($K:$K)"]
BRANCHES = [
    "IF({n}=1,{x},0)",
    "IF({n}>1,7,{x})",
    "IF({n}=2,{x},{x})",
    "CHOOSE({n},1,{x},{x})",
    "IFERROR(1/({n}-2),{x})",
    "_xlfn.IFS({n}=3,{x},TRUE,1)",
    "_xlfn.SWITCH({n},0,{x},5)",
]
NAMED = {
    "inputs": "Sheet1!$B$1:$C$2",
    "moving": "OFFSET(Sheet1!$C$1,0,0,1+Sheet1!$A$2)",
    "scaled": "_xlfn.LAMBDA(_xlpm.x,_xlpm.x*Sheet1!$C$3)",
    "fetch": '_xlfn.LAMBDA(_xlpm.x,INDIRECT("B"&_xlpm.x))',
}
INPUTS = [f"{letter}{row}" for letter in "ABC" for row in (1, 2, 3)]
WHOLE = "A1:N8"
# Set SHEETSOLVE_SEEDS for a longer search.
SEEDS = range(int(os.environ.get("SHEETSOLVE_SEEDS", 40)))


class BranchingSheet:
    """Inputs in A:C, formulas in D:G, spills in J:K, and a Data Table in M:N."""

    def __init__(self, seed, spills=True):
        self.draw = draw = random.Random(seed)
        self.spills = spills and seed % 2
        cells = {"A1": [[draw.randint(0, 3) for _ in range(3)] for _ in range(6)]}
        for i, letter in enumerate("DEFG"):
            # Now and then a formula may read any other, which makes circles that come and go.
            columns = "ABCDEFG" if seed % 4 > 1 else "ABCDEF"[: 3 + i]
            cells[f"{letter}1:{letter}{draw.choice([1, 1, 3])}"] = "=" + self.branch(columns)
        if self.spills:
            cells["J1"] = f"{{=_xlfn.SEQUENCE(1+{draw.choice(INPUTS)})*{draw.choice(INPUTS)}}}"
            cells["K1"] = f"{{=IF({draw.choice(INPUTS)}>1,OFFSET(B1,0,0,1+A3),0)}}"
        self.book = author(cells, NAMED)
        if seed % 3 == 0:
            sheet = self.book.active
            sheet["M2"], sheet["M3"], sheet["N1"] = 1, 2, f"={draw.choice('DEFG')}1"
            sheet["N2"] = DataTableFormula("N2:N3", r1=draw.choice(INPUTS))
        self.book.calculation = CalcProperties(iterate=seed % 8 > 5, iterateCount=20)

    def branch(self, columns):
        draw, choices = self.draw, COMPUTED + SPILLED * 2 * self.spills

        class Parts(dict):
            def __missing__(self, name):
                if name == "x":
                    return draw.choice(choices).format_map(self)
                return draw.choice(columns) if name == "L" else draw.choice(INPUTS)

        return draw.choice(BRANCHES).format_map(Parts())

    def content(self):
        return dynamic(self.book, *["J1", "K1"] * self.spills)


def shown(book, cell):
    try:
        return getattr(book[cell], "value", book[cell])
    except sheetsolve.SheetsolveError:
        return None


@pytest.mark.parametrize("seed", SEEDS)
def test_no_sequence_of_edits_and_reads_leaves_a_stale_value(seed):
    sheet = BranchingSheet(seed)
    draw, book = sheet.draw, sheetsolve.Workbook(sheet.content())
    # Few cells, as it is a repeated edit that finds a remembered plan.
    places = [*draw.sample(INPUTS, 4), *["J3"] * (sheet.spills and seed % 5 == 0)]
    cells = [cell.coordinate for row in sheet.book.active["D1:N4"] for cell in row]
    for _ in range(14):
        for place in draw.sample(places, draw.choice([1, 1, 1, 2])):
            item = draw.choice([0, 1, 1, 2, 2, 3, None])
            try:
                book[place] = item
            except sheetsolve.SheetsolveError:
                assert place == "J3"  # for now it is part of the spill
                continue
            sheet.book.active[place] = item
        expected = column(calculated(sheet.content()), "D1:N4")
        assert same([shown(book, cell) for cell in cells], expected)
    saved = openpyxl.load_workbook(io.BytesIO(book.to_bytes()), data_only=True).active
    expected = ["#VALUE!" if item in ("#SPILL!", "#CALC!") else item for item in expected]
    assert same(expected, [saved[cell].value for cell in cells])


@pytest.mark.parametrize("seed", SEEDS)
def test_no_sequence_of_trial_points_leaves_a_stale_value(seed):
    sheet = BranchingSheet(seed, spills=False)
    draw, calculator = sheet.draw, calculated(sheet.content())
    places, wanted = draw.sample(INPUTS, 3), draw.sample(["D1", "E1", "F1", "G1", "N2", "N3"], 2)
    inputs, outputs = ([slots(calculator, p)[0, 0] for p in own] for own in (places, wanted))
    before = column(calculator, WHOLE)
    with calculator.trying(np.array(inputs), np.array(outputs)) as cone:
        for turn in range(8):
            point = np.array([float(draw.randint(0, 3)) for _ in places])
            for place, number in zip(places, point.tolist()):
                sheet.book.active[place] = number
            found = cone.evaluate(point) if turn % 2 else cone.trace(point, first=not turn)[0]
            found = [getattr(item, "value", item) for item in found.decode(calculator.book.texts)]
            afresh = calculated(sheet.content())
            assert same(found, [column(afresh, place)[0] for place in wanted])
    assert column(calculator, WHOLE) == before


def test_only_what_depends_on_an_input_is_recalculated():
    cells = {"A1": np.arange(9.0), "B1:B9": "=A{r}*2", "C1:C9": "=SUM(B$1:B{r})", "D1": "=A1+1"}
    calculator = calculated(cells)
    affected = calculator.store.addresses(calculator.affected(slots(calculator, "A8")[0]))
    assert affected == ["Sheet1!B8", "Sheet1!C8", "Sheet1!C9"]
    with calculator.trying(slots(calculator, "A1")[0], slots(calculator, "D1")[0]) as cone:
        cone.evaluate(np.ones(1))
        assert [calculator.store.addresses(step.outputs.ravel()) for step in cone.steps] == [
            ["Sheet1!D1"]
        ]


@pytest.mark.parametrize("seed", range(30))
def test_a_trial_point_gives_what_a_full_recalculation_gives(seed):
    """The cone drops steps and keeps parts that it takes for constant; none may truly vary."""
    draw, book = random.Random(seed), author(random_sheet(2000 + seed))
    places = [f"{letter}{draw.randint(1, 5)}" for letter in "ABC"]
    calculator = calculated(book)
    inputs = np.concatenate([slots(calculator, place)[0] for place in places])
    with calculator.trying(inputs, slots(calculator, f"D2:H{ROWS}").ravel()) as cone:
        cone.trace(np.ones(3), first=True)
        for turn in range(4):
            point = [float(draw.choice(ITEMS[:10])) for _ in places]
            for place, number in zip(places, point):
                book.active[place] = number
            found = cone.trace(np.array(point))[0] if turn % 2 else cone.evaluate(np.array(point))
            shown = [getattr(item, "value", item) for item in found.decode(calculator.book.texts)]
            assert same(shown, column(calculated(book), f"D2:H{ROWS}"))
