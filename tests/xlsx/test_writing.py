"""Patching: the values change, and nothing else can be lost."""

import errno
import os
import random
import stat
import subprocess
import sys
from datetime import date

import numpy as np
import openpyxl
import pytest
from models import stored, write
from openpyxl.styles import Font
from package_checks import assert_no_new_faults, faults
from sheets import as_bytes, author, edited, parts_of

import sheetsolve
from sheetsolve import ErrorValue, SheetsolveError

ITEMS = [
    0.1 + 0.2,
    -1e-300,
    7.0,
    True,
    False,
    None,
    "=cmd|' /C calc'!A0",
    ' <a> & "b" ',
    "模型",
    ErrorValue.NA,
]


@pytest.mark.parametrize("seed", range(12))
def test_any_value_in_any_cell_reads_back(tmp_path, seed):
    draw = random.Random(seed)
    places = [f"{column}{row}" for column in ("A", "B", "C", "AA") for row in range(1, 8)]
    expected = {place: draw.choice([5, "text", True]) for place in draw.sample(places, seed)}
    original = author(expected)
    for place in draw.sample(places, seed // 3):
        original.active[place].font = Font(bold=True)
    original.active.row_dimensions[4].height = 30
    original.save(path := tmp_path / "book.xlsx")
    book = sheetsolve.Workbook(path)
    for place in draw.sample(places, 12):
        book[place] = item = draw.choice(ITEMS)
        expected[place] = getattr(item, "value", item)
    sheet = openpyxl.load_workbook(output := book.save(tmp_path / "out.xlsx")).active
    assert {place: sheet[place].value for place in expected} == expected
    assert all(sheet[place].data_type != "f" for place in places)
    assert all(sheet[place].font.b == original.active[place].font.b for place in places)
    assert_no_new_faults(path, output)


def test_control_characters_and_dates_round_trip(tmp_path):
    book = sheetsolve.Workbook(as_bytes(author({"B1": "=A1&A1"})))
    book["A1:A2"] = ["a\x07_x0041_\r\n", date(2021, 3, 1)]
    again = sheetsolve.Workbook(book.save(tmp_path / "out.xlsx"))
    assert again["A1:B2"] == [["a\x07_x0041_\r\n", "a\x07_x0041_\r\n" * 2], [44256, None]]


def test_a_new_cell_takes_its_columns_style(tmp_path):
    original = author({"A1": 1})
    original.active.column_dimensions["C"].font = Font(italic=True)
    book = sheetsolve.Workbook(as_bytes(original))
    book["C5"] = 2
    assert openpyxl.load_workbook(book.save(tmp_path / "out.xlsx")).active["C5"].font.i


def test_our_own_checks_find_what_validators_miss():
    book = author({"A1": [[1, 2]]})
    for old, new in (
        (b"<v>1<", b"<v>nan<"),
        (b'r="B1"', b'r="A1"'),
        (b'r="B1"', b'r="B2"'),
        (b't="n"', b't="e"'),
    ):
        assert faults(edited(book, {old: new}))


def test_recalculating_twice_changes_nothing(tmp_path):
    cells = {"A1": np.arange(5.0), "B1:B5": '=IF(A{r}>2,"big",1/A{r})', "C1:C2": "{=A1:A2>0}"}
    first = sheetsolve.recalc(write(tmp_path, cells))
    second = sheetsolve.recalc(first.output)
    assert [cell.value for cell in stored(first.output)["B"]] == ["#DIV/0!", 1, 0.5, "big", "big"]
    assert [cell.value for cell in stored(first.output)["C"]][:2] == [False, True]
    assert (first.formulas, first.changed, first.errors, second.changed) == (7, 7, 1, 0)
    assert second.output.name == "book.recalculated-2.xlsx"
    assert parts_of(first.output.read_bytes()) == parts_of(second.output.read_bytes())


def with_add_in(tmp_path, formula="MYADDIN(A1)"):
    cells = {
        "A1": [2, 3],
        "B1": [f"={formula}", "=IFERROR(B1,0)+A2", "=IF(A2>0,A2,B1)", "=(A2-1)^2"],
    }
    data = edited(author(cells), {b"</f><v></v>": b"</f><v>40</v>"})
    (path := tmp_path / "book.xlsx").write_bytes(
        edited(data, {b' fullCalcOnLoad="1"': b""}, "xl/workbook.xml")
    )
    return path


@pytest.mark.parametrize("formula", ["MYADDIN(A1)", "[1]Prices!A1+A1"])
def test_what_cannot_be_computed_keeps_its_value_only_while_its_inputs_do(tmp_path, formula):
    path = with_add_in(tmp_path, formula)
    kept = sheetsolve.recalc(path, set={"A2": 5})
    assert kept.ok
    assert "keeps the value" in kept.notices[0]
    assert [cell.value for cell in stored(kept.output)["B"]] == [40, 45, 5, 16]
    lost = sheetsolve.recalc(path, set={"A1": 9})
    assert (lost.ok, [one.cell for one in lost.uncomputed]) == (False, ["Sheet1!B1"])
    assert [cell.value for cell in stored(lost.output)["B"]] == [None, None, 3, 4]
    assert b'fullCalcOnLoad="1"' in parts_of(lost.output.read_bytes())["xl/workbook.xml"]
    assert openpyxl.load_workbook(lost.output).active["B1"].value == "=" + formula


def test_a_formula_that_cannot_be_read_might_read_anything(tmp_path):
    path = with_add_in(tmp_path, "A1+*2")
    assert sheetsolve.recalc(path, write=False).ok
    assert not sheetsolve.recalc(path, set={"D9": 1}, write=False).ok


def test_such_a_cell_stops_a_solve_only_between_the_variables_and_the_objective(tmp_path):
    path = with_add_in(tmp_path)
    with pytest.raises(SheetsolveError, match="B1 calls MYADDIN"):
        sheetsolve.solve(path, minimize="B2", by="A1")
    assert sheetsolve.solve(path, target=("B2", 50), by="A2").variables == {"Sheet1!A2": 10}
    beside = sheetsolve.solve(path, minimize="B4", by="A1:A2", subject_to="A1=7")
    assert (beside.status, beside.ok, stored(beside.output)["B1"].value) == ("optimal", False, None)


def test_the_formulas_engine_recalculates_and_says_where_it_differs(tmp_path):
    path = write(
        tmp_path, {"A1": [2, 3, "=A1*A2", "=10+-A1^2", "=OFFSET(A1,1,0)"], "B1:B2": "{=A1:A2*2}"}
    )
    result = sheetsolve.recalc(path, engine="formulas", set={"A2": 4})
    assert [cell.value for cell in stored(result.output)["A"]] == [2, 4, 8, 6, None]
    assert stored(result.output)["B2"].value == 8
    assert "first Sheet1!A4" in result.notices[0]
    assert [one.cell for one in result.uncomputed] == ["Sheet1!A5"]


def test_a_formula_is_never_overwritten():
    book = sheetsolve.Workbook(as_bytes(author({"A1": [1, "=A1"]})))
    with pytest.raises(SheetsolveError, match="A2 holds a formula"):
        book["A1:A2"] = 5
    assert book["A1:A2"] == [[1], [1]]


@pytest.fixture
def path(tmp_path):
    return write(tmp_path, {"A1": [1, "=A1*2"]})


def refused(path, message):
    before, names = path.read_bytes(), sorted(os.listdir(path.parent))
    with pytest.raises(SheetsolveError, match=message):
        sheetsolve.recalc(path, in_place=True)
    assert (path.read_bytes(), sorted(os.listdir(path.parent))) == (before, names)


def test_a_full_disk_loses_nothing(path, monkeypatch):
    def fill(handle):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill)
    refused(path, "No space left")


def test_a_read_only_or_open_file_is_not_replaced(path):
    path.chmod(0o444)
    refused(path, "read-only")
    path.chmod(0o644)
    path.with_name("~$" + path.name).touch()
    refused(path, "open in a spreadsheet program")


def test_a_file_that_changed_since_it_was_read_is_not_replaced(path):
    book = sheetsolve.Workbook(path)
    book.save(path)
    book.save(path)
    author({"A1": "newer work"}).save(path)
    with pytest.raises(SheetsolveError, match="changed since it was read"):
        book.save(path)
    assert stored(path)["A1"].value == "newer work"


def test_permissions_are_kept(path):
    path.chmod(0o640)
    mode = stat.S_IMODE(path.stat().st_mode)
    sheetsolve.recalc(path, in_place=True)
    assert (stat.S_IMODE(path.stat().st_mode), stored(path)["A2"].value) == (mode, 2)


def test_a_copy_is_no_more_readable_than_its_original(path):
    path.chmod(0o600)
    assert sheetsolve.recalc(path).output.stat().st_mode == path.stat().st_mode


DYING = """
import os, sys, sheetsolve
calls = int(sys.argv[2])
def watch(frame, event, argument):
    global calls
    calls -= 1
    if not calls:
        os._exit(9)
from sheetsolve.files import saving
write = saving.save
def watched(*given):
    sys.setprofile(watch)
    output = write(*given)
    sys.setprofile(None)
    print(-calls)
    return output
saving.save = watched
sheetsolve.recalc(sys.argv[1], in_place=True)
"""


def test_a_process_that_dies_while_writing_leaves_the_old_file_or_the_new(path):
    def run(calls):
        path.write_bytes(old)
        return subprocess.run([sys.executable, "-c", DYING, path, str(calls)], capture_output=True)

    old = path.read_bytes()
    total, new = int(run(0).stdout), path.read_bytes()
    found = []
    for calls in [*random.Random(0).sample(range(1, total), 6), total - 3]:
        assert run(calls).returncode == 9
        found.append(path.read_bytes())
    assert set(found) == {old, new}
