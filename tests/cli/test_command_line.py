import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from models import saved_model, stored, write

from sheetsolve.cli.main import main

ROOT = Path(__file__).parents[2]
CELLS = {
    "A1": [
        ["x", 1],
        ["cost", "=(B1-3)^2"],
        ["fixed", "=2*4"],
        ["ratio", "=B5+B1"],
        ["bad", "=1/(B1-B1)"],
    ]
}


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHEETSOLVE_TRACEBACK", "1")
    (tmp_path / "notes.xlsx").write_text("not a workbook")
    return write(tmp_path, CELLS)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("solve missing.xlsx", "missing.xlsx: there is no such file"),
        ("solve notes.xlsx", "notes.xlsx: this is not an Excel workbook"),
        ("solve book.xlsx", "book.xlsx: it has no saved Solver model"),
        ("solve book.xlsx --sheet Plan", "no sheet named 'Plan'. The sheets are 'Sheet1'"),
        ("solve book.xlsx --minimize Plan!B2 --by B1", "no sheet named 'Plan'"),
        (
            "solve book.xlsx --minimize profit --by B1",
            "'profit' is neither a cell nor a defined name",
        ),
        ("solve book.xlsx --minimize B2:B3 --by B1", "is 2 cells"),
        ("solve book.xlsx --minimize B2 --by B3", "Sheet1!B3 holds a formula (=2*4)"),
        ("solve book.xlsx --minimize B2 --by A1:B1", "Sheet1!A1 holds 'x'"),
        ("solve book.xlsx --minimize B3 --by B1", "Sheet1!B3 does not depend on the variables"),
        (
            "solve book.xlsx --minimize B4 --by B1",
            "is #DIV/0!, which starts in Sheet1!B5 (=1/(B1-B1))",
        ),
        ("solve book.xlsx --minimize B2 --by B1 --subject-to B1<2", "Use <=, = or >="),
        ("solve book.xlsx --minimize B2 --by B1 --subject-to 'B2 int'", "not variables"),
        ("solve book.xlsx --minimize B2 --by B1 --report nice", "no report 'nice'"),
        ("solve book.xlsx --minimize B2 --by B1 -o none/out.xlsx", "does not exist"),
        ("solve book.xlsx --minimize B2 --maximize B2", "not allowed with"),
        ("solve book.xlsx --maximize B2 --maximize B4 --by B1", "--maximize is given twice"),
        ("seek book.xlsx --cell B2 --to 1 --to 2 --by B1", "--to is given twice"),
        ("recalc book.xlsx -o a.xlsx --output b.xlsx", "--output is given twice"),
        ("recalc book.xlsx --set B1=2 --set B1=3", "--set names B1 twice"),
        ("regress a.csv --y y --x x --segments x=1 --segments x=2", "--segments names x twice"),
        ("recalc book.xlsx --set B1=1,5", "decimal point"),
        ("recalc book.xlsx --set B1=01/02/2024", "ambiguous"),
        ("recalc book.xlsx --set B1=1/2", "ambiguous"),
        ("recalc book.xlsx --out-dir .", "Use --in-place"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_a_bad_request_gets_one_line_and_writes_nothing(book, capsys, words, cause):
    before = sorted(os.listdir())
    assert main(shlex.split(words)) == 2
    shown = capsys.readouterr()
    assert (shown.out, shown.err.count("\n")) == ("", 1)
    assert cause in shown.err
    assert main([*shlex.split(words), "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["status"] == "error"
    assert sorted(os.listdir()) == before


def test_json_and_the_exit_status(book, capsys):
    words = ["solve", "book.xlsx", "--minimize", "b2", "--by", "$B$1", "--json"]
    assert main([*words, "--subject-to", "B1<=2"]) == 0
    result = json.loads(capsys.readouterr().out)
    expected = {
        "status": "optimal",
        "objective": 1,
        "variables": {"Sheet1!B1": 2},
        "excel_code": 0,
        "notices": [],
        "output": "book.solved.xlsx",
    }
    assert {key: result[key] for key in expected} == expected
    assert result["constraints"][0]["binding"] is True
    assert main([*words, "--subject-to", "5<=B1<=2"]) == 1
    assert json.loads(capsys.readouterr().out)["status"] == "infeasible"


def test_set_reads_values_as_excel_reads_what_is_typed(book):
    typed = ["5%", "-1,200.5", "true", "", "hello", '"007"', "=1+1", "2021-03-01"]
    assert (
        main(
            [
                "recalc",
                "book.xlsx",
                "--in-place",
                *(f"--set=D{i}={t}" for i, t in enumerate(typed, 1)),
            ]
        )
        == 0
    )
    column = openpyxl.load_workbook(book).active["D"]
    assert [cell.value for cell in column] == [
        0.05,
        -1200.5,
        True,
        None,
        "hello",
        "007",
        "=1+1",
        44256,
    ]
    assert column[6].data_type == "s"


def test_a_label_stays_text_in_the_terminal_and_in_every_sheet(tmp_path, capsys):
    label = "[bold red]_x001B_[2J<script>"
    cells = {"A1": [[label, 1], ['="=cmd|calc!A0"', "=2*B1"]]}
    path = write(tmp_path, cells, saved_model("$B$2", "max", "$B$1", [("$B$2", "<=", 4)]))
    assert main(["solve", str(path), "--report", "all", "--in-place"]) == 0
    assert main(["show", str(path)]) == 0
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert "[bold red] [2J<script>" in shown
    found = [
        cell
        for sheet in openpyxl.load_workbook(path).worksheets[1:]
        for row in sheet
        for cell in row
    ]
    assert any(str(cell.value).startswith("=cmd") for cell in found)
    assert not any(cell.data_type == "f" for cell in found)


def test_show_prints_algebra_and_changes_nothing(tmp_path, capsys):
    path = Path(shutil.copy(ROOT / "workbooks" / "product mix.xlsx", tmp_path))
    before = path.read_bytes()
    assert main(["show", str(path)]) == 0
    assert "maximise 45 Chairs + 110 Tables + 95 Desks" in capsys.readouterr().out
    assert (os.listdir(tmp_path), path.read_bytes()) == ([path.name], before)


def test_a_repeated_setting_takes_effect_last(book):
    assert main(["recalc", "book.xlsx", "--set=D1=1", "--set=D1:D2=0", "--set=D1=1"]) == 0
    assert stored("book.recalculated.xlsx")["D1"].value == 1


SHOW = ["show", str(ROOT / "workbooks" / "product mix.xlsx")]
# As Python sets up a pipe or a file on Windows.
LEGACY = "import sys; sys.stdout.reconfigure(encoding='cp1252'); import runpy; "
LEGACY += "runpy.run_module('sheetsolve', run_name='__main__')"


def process(words, encoding="", stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    start = ["-m", "sheetsolve"] if encoding else ["-c", LEGACY]
    environment = {**os.environ, "PYTHONIOENCODING": encoding}
    command = [sys.executable, *start, *words]
    return subprocess.run(command, stdout=stdout, stderr=stderr, env=environment)


@pytest.mark.parametrize(
    ("encoding", "shown"), [("", "−1≤é模"), ("utf-16", "−1≤é模"), ("cp1252", r"-1<=é\u6a21")]
)
def test_redirected_output_loses_no_character(tmp_path, encoding, shown):
    path = write(tmp_path, {"A1": [["−1≤é模", 1], ["cost", "=(B1-3)^2"]]})
    done = process(["show", path, "--minimize", "B2", "--by", "B1"], encoding)
    assert shown in done.stdout.decode(encoding or "utf-8")


@pytest.mark.parametrize("words", [SHOW, [*SHOW, "--json"], ["--help"]], ids=range(3))
def test_a_reader_that_has_gone_changes_nothing(words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = process(words, stdout=closed)
        assert (done.returncode, done.stderr) == (0, b"")
        assert process(["show", "missing.xlsx"], stdout=closed, stderr=closed).returncode == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("words", [SHOW, [*SHOW, "--json"], ["--version"]], ids=range(3))
def test_a_full_standard_output_is_one_line(words):
    with open("/dev/full", "wb") as full:
        done = process(words, stdout=full)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert b"standard output cannot be written (No space" in done.stderr


def test_ci_runs_the_readmes_two_commands():
    commands = (ROOT / "README.md").read_text("utf-8").split("```sh\n")[1].partition("```")[0]
    assert commands.count("\n") == 2
    assert commands in (ROOT / ".ci" / "run").read_text("utf-8")


def test_the_readmes_command(tmp_path):
    (command,) = re.findall(
        r'&& (sheetsolve solve "[^"]+")', (ROOT / "README.md").read_text("utf-8")
    )
    shutil.copytree(
        ROOT / "workbooks", tmp_path / "workbooks", ignore=shutil.ignore_patterns("*solved*")
    )
    # As on a Windows console that cannot show every character.
    environment = {**os.environ, "PYTHONIOENCODING": "ascii", "LC_ALL": "C"}
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
    )
    assert (done.returncode, done.stdout.split()[0]) == (0, b"optimal")
    assert stored(tmp_path / "workbooks" / "linear regression 101.solved.xlsx")["H4"].value == 0.75


@pytest.mark.parametrize(
    ("words", "loaded", "absent"),
    [
        (["--help"], "argparse", ["numpy", "lxml"]),
        (
            ["recalc", "Baby age to weight relation.xlsx", "--dry-run"],
            "numpy",
            ["scipy", "formulas", "openpyxl"],
        ),
        (["solve", "product mix.xlsx", "--dry-run"], "highspy", ["scipy.optimize", "formulas"]),
        (
            ["solve", "Baby age to weight relation.xlsx", "--dry-run"],
            "numpy",
            ["scipy.optimize", "scipy.stats", "highspy"],
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(words, loaded, absent):
    script = (
        "import atexit, sys; from sheetsolve.cli.main import main; atexit.register(lambda: "
        "print(*sys.modules)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *words],
        cwd=ROOT / "workbooks",
        capture_output=True,
        text=True,
    )
    modules = done.stdout.splitlines()[-1].split()
    assert loaded in modules
    assert not set(absent) & set(modules)
