"""Every script in examples/ runs, prints its answer, and leaves the project's files alone."""

import io
import runpy
import sys
from pathlib import Path

import openpyxl
import pytest

import sheetsolve
from sheetsolve.files.paths import gather

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples" / "make_workbooks.py"})
# Worked out from the workbooks' figures.
ANSWERS = {
    "bond_yields": ["100: yield 5.0000%", "64: yield 25.0000%", "-1: no value was found"],
    "efficient_frontier": ["return 11%: risk 24.00%", "return 12%: infeasible"],
    "scenarios": ["Timber shortage: profit 18,000"],
    "solve_a_folder": ["product mix.xlsx: optimal"],
    "what_if": ["100 chairs: profit 14,750, labour 850"],
}


def run(script, monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", [str(script), *words])
    runpy.run_path(str(script), run_name="__main__")


def workbooks(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = workbooks(ROOT / "workbooks")
    run(script, monkeypatch)
    printed = capsys.readouterr().out
    assert printed.strip()
    assert ": error" not in printed
    for answer in ANSWERS.get(script.stem, ()):
        assert answer in printed
    assert workbooks(ROOT / "workbooks") == before


def test_the_workbooks_can_be_made_again(tmp_path, monkeypatch):
    run(ROOT / "examples" / "make_workbooks.py", monkeypatch, str(tmp_path))
    assert workbooks(tmp_path).keys() == {p.name for p in gather([ROOT / "workbooks"])}


def test_a_workbook_goes_from_a_file_object_to_another_and_on_to_a_solve():
    with open(ROOT / "workbooks" / "product mix.xlsx", "rb") as source:
        book = sheetsolve.Workbook(source)
    book["F4"] = 2000
    book.save(stream := io.BytesIO())
    assert openpyxl.load_workbook(stream).active["F4"].value == 2000
    result = sheetsolve.solve(book.to_bytes(), write=False)
    assert result.to_records()[0]["objective"] == pytest.approx(18_000)
    assert ">18,000</td>" in result._repr_html_()
