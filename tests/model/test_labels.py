"""The names that cells get from the words around them."""

import pytest
from models import solved
from openpyxl.worksheet.table import Table
from sheets import as_bytes, author, calculated, slots

import sheetsolve
from sheetsolve.model.labels import Labels


def ask(method, cells, place, names=None, merged=(), table=None):
    book = author(cells, names)
    for area in merged:
        book.active.merge_cells(area)
    if table:
        book.active.add_table(Table(displayName="Data", ref=table))
    calculator = calculated(book)
    wanted = slots(calculator, place).ravel()
    return getattr(Labels(calculator.store), method)(wanted)


@pytest.mark.parametrize(
    "unit", ["$", "($)", "$ per $", "$ per $/unit", "mg/L", "%", "kg", "1/h", "$000", "[m²]", "<="]
)
def test_a_name_is_found_past_its_unit(unit):
    beside = {"A1": "Inputs", "A3": [["Base", unit, 1], ["Growth", unit, 2]]}
    assert ask("short", beside, "C3:C4") == ["Base", "Growth"]
    assert ask("short", beside, "C4") == ["Growth"]
    under = {"A1": "Trial", "A3": [["Time", "Level"], [unit, unit], [1, 5], [2, 6]]}
    assert ask("heading", under, "B5:B6") == "Level"
    assert ask("short", under, "A5:B5") == ["Time", "Level"]


@pytest.mark.parametrize(
    "units",
    [("h", "AU"), ("V", "mA"), ("N", "µε"), ("M", "Ω"), ("-", "mM"), ("NTU", "K"), ("Gy", "ratio")],
)
def test_a_line_of_units_is_told_by_the_names_beside_it(units):
    names = ["Time", "OD"]
    under = {"A1": [[*names, "Model", "Error"], [*units, units[1]], [1, 5, 4, 1], [2, 6, 6, 0]]}
    assert [ask("heading", under, place) for place in ("A3:A4", "B3:B4")] == names
    beside = {"A1": [[name, unit, 1] for name, unit in zip(names, units)]}
    assert ask("short", beside, "C1:C2") == names


def test_symbols_are_names():
    symbols, descriptions = ["Km", "V", "h", "k"], ["Half", "Top speed", "Hill slope", "Decay"]
    assert ask("short", {"A1": [[symbol, 1] for symbol in symbols]}, "B1:B4") == symbols
    cells = {"A1": [[*pair, 1] for pair in zip(descriptions, symbols)]}
    assert ask("short", cells, "C1:C4") in (symbols, descriptions)
    cells = {"A1": [[*pair, 1] for pair in zip(["Drug", "Drug", "Blank", "Blank"], symbols)]}
    assert all(map(str.endswith, ask("short", cells, "C1:C4"), symbols))


def test_any_word_is_a_unit_or_a_note_under_such_a_heading():
    rows = [["Name", "Unit", "Notes", "Value"], ["Stock", "crates", "rough", 1]]
    cells = {"A1": [*rows, ["Fleet", "vans", "leased", 2]]}
    assert ask("short", cells, "D2:D3") == ["Stock", "Fleet"]


@pytest.mark.parametrize("names", [["m", "b"], ["K", "L"], ["w1", "w2"], ["Hours", "Cost"]])
def test_a_name_that_looks_like_a_unit_is_kept(names):
    beside_data = {"A1": [["north", name, 1] for name in names]}
    assert ask("short", beside_data, "C1:C2") == names
    assert ask("short", {"A1": "Results", "A2": [names, [1, 2]]}, "A3:B3") == names


def test_a_limit_is_named_past_its_relation():
    cells = {"A1": [[None, "Used", None, "Available"], ["Labour", 3, "<=", 8]]}
    assert ask("names", cells, "D2") == ["Labour Available"]


@pytest.mark.parametrize("merged", [(), ("A1:B1", "C1:D1")])
def test_an_upper_heading_tells_repeated_ones_apart(merged):
    rows = [["North", None, "South"], ["Plan", "Actual", "Plan", "Actual"], [1] * 4, [2] * 4]
    assert ask("heading", {"A1": rows}, "D3:D4", merged=merged) == "South Actual"
    rows[1] = ["TV", "Radio", "Hours", "Sales"]
    assert ask("short", {"A1": rows}, "A3:D3", merged=merged) == rows[1]


def test_a_merged_label_covers_all_its_cells():
    cells = {"A1": "Costs", "A2": [[1, 2, 3], [4, 5, 6]], "C1": "Total"}
    assert ask("heading", cells, "B2:B3", merged=["A1:B1"]) == "Costs"
    cells = {"A1": [["North", 1], [None, 2]]}
    assert ask("short", cells, "B2", merged=["A1:A2"]) == ["North"]


@pytest.mark.parametrize(
    "top",
    [
        {"A1": "Sales"},
        {"A2": "Sales against marketing spend"},
        {"A1": "Sales", "A2": "Source: finance export"},
    ],
)
def test_a_title_or_a_note_names_nothing(top):
    assert ask("heading", top | {"A3": [[1, 2], [3, 4]]}, "A3:A4") == ""


def test_a_table_has_its_headers():
    rows = [["Mass", "Speed"], ["kg", "Lap time"], ["withdrawn", "n/a"], [1, 2], [3, 4]]
    assert ask("heading", {"A1": rows}, "A4:A5", table="A2:B5") == "kg"
    assert ask("heading", {"A1": rows}, "B4:B5") == "Lap time"


def test_a_defined_name_comes_before_an_address_and_after_a_label():
    names = {"rate": "Sheet1!$H$2", "level": "Sheet1!$H$3", "ages": "Sheet1!$A$2:$A$3"}
    cells = {"A2": [1, 2], "H2": [1, 1]}
    assert ask("short", cells, "H2:H3", names) == ["rate", "level"]
    assert ask("heading", cells, "A2:A3", names) == "ages"
    assert ask("short", cells | {"G2": ["k", "y0"]}, "H2:H3", names) == ["k", "y0"]
    assert ask("short", cells, "H2", {"Sheet1!solver_opt": "Sheet1!$H$2"}) == [""]


def test_reports_and_sweeps_use_the_real_names():
    cells = {
        "A1": [["Price", "$", 1], ["Cost", "$/unit", 2], ["Profit", "$", "=(C1-C2)*(10-C1)"]],
    }
    assert list(solved(cells, maximize="C3", by="C1").labels.values()) == ["Price"]
    swept = sheetsolve.sweep(
        as_bytes(author(cells)), maximize="C3", by="C1", vary={"C2": [2, 4]}, write=False
    )
    assert sorted(swept.labels.values()) == ["Cost", "Price", "Profit"]
