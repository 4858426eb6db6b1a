"""Every declared option, through each Python function and each command that has it."""

import os
import re
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from models import saved_model, write

import sheetsolve
from sheetsolve import SheetsolveError
from sheetsolve.api.options import declarations as groups
from sheetsolve.api.options.option import declared
from sheetsolve.cli.commands import COMMANDS
from sheetsolve.cli.main import main
from sheetsolve.results.verify import Severity
from sheetsolve.solvers import strategy
from sheetsolve.solving import solution

GOAL = {"cell": "B1", "to": 1, "by": "A1"}
FUNCTIONS = {
    "solve": (groups.SolveOptions, {}),
    "solve_sheets": (groups.SolveOptions, {}),
    "solve_each_row": (groups.EachRowOptions, {}),
    "solve_many": (groups.SolveManyOptions, {}),
    "recalc": (groups.RecalcOptions, {}),
    "recalc_many": (groups.RecalcManyOptions, {}),
    "regress": (groups.RegressOptions, {"y": "y", "x": "x"}),
    "seek": (groups.SeekOptions, GOAL),
    "show": (groups.ShowOptions, {}),
    "sweep": (groups.SweepOptions, {}),
    "verify": (groups.VerifyOptions, {}),
    "verify_many": (groups.VerifyManyOptions, {}),
    "Workbook": (groups.WorkbookOptions, {}),
}
NEEDED = {"seek": ["--cell=B1", "--to=1", "--by=A1"], "regress": ["--y=y", "--x=x"]}
# For each keyword that is no switch: its words on the command line, the same in Python, and values
# that it must refuse.
SAMPLES = {
    "sheet": ("Plan", "Plan", [1]),
    "set": ("B1=5%", {"B1": 0.05}, ["B1=3", {1: 3}, {"B1": [[1, np.nan]]}, {"B1": object()}]),
    "seed": ("-3", -3, [1.5, "1", None]),
    "engine": ("formulas", "formulas", ["excel", ["formulas"]]),
    "minimize": ("B1", "B1", [["B1"]]),
    "maximize": ("B1", "B1", [True]),
    "target": ("B1=3", ["B1", 3], [{"B1": 3}, "B1", ("B1", "x"), (3, "B1"), ("B1", np.inf)]),
    "by": ("A1", "A1", [1]),
    "subject_to": ("A1<=2", "A1<=2", [[1], {"A1": 2}]),
    "hold": ("A1", "A1", [[1], {"A1": 2}]),
    "confidence": ("90%", 90, [0, 1, 100, "high", None]),
    "holdout": ("0.3", 0.3, [-0.3, True]),
    "output": ("a.xlsx", "a.xlsx", [1, b"a.xlsx"]),
    "out_dir": ("out", "out", [True]),
    "jobs": ("2", np.int64(2), [0, 1.5, "2", True]),
    "file_time_limit": ("5", 5, [0, np.nan, 1e7]),
    "table": ("t.csv", Path("t.csv"), ["t.txt", True]),
    "scheduler": ("tcp://127.0.0.1:0", "tcp://127.0.0.1:0", [" ", 8786]),
    "progress": (None, print, [True]),
    "export": ("a.lp", "a.lp", [1]),
    "method": ("grg", "grg", ["newton", None]),
    "time_limit": ("inf", np.inf, ["soon", "5", 0, -1, np.nan, None, 10**400]),
    "reports": ("Limits", "limits,summary regression diagnostics", ["nice", [1], None]),
    "at": ("Price=5%", {"Price": 0.05}, ["Price=1", {"a": None}, {"a": [1, 2], "b": [1, 2, 3]}]),
    "rmse_cell": ("B1", "B1", [1]),
    "last_row": ("9", 9, [0, "9"]),
    "vary": ("B1=1:3:1", {"B1": "1:3:1"}, ["B1=1:3:1", {"B1": 3}]),
    "scenarios": ("a.csv", "a.csv", [1]),
    "scenario_sheet": ("Cases", "Cases", [1]),
    "encoding": ("cp1250", "cp1250", [1250]),
    "watch": ("B1", ["B1"], [[1]]),
    "cell": ("B1", "B1", [None]),
    "to": ("1", 1, [np.nan, [1], None]),
    "between": ("-5% 1", np.array([-0.05, 1]), [(1, 0), (0, np.inf), (0, 1, 2), "01"]),
    "equation": ("a*x", "a*x", [["a*x"]]),
    "curve": ("Line michaelis_menten", "line,michaelis-menten", ["spline", [1]]),
    "start": ("Km=5%", {"Km": 0.05}, ["Km=1", {"Km": "one"}, {"Km": np.inf}]),
    "category": ("x", "x", [[1]]),
    "segments": ("x=4,8", {"x": range(4, 9, 4)}, ["x", {"x": 4}, {"x": ["a"]}]),
    "cap": ("x", {"x": 99}, [99, {"x": 0.99}, {"x": "top"}]),
    "weights": ("w", "w", [[1, 2]]),
    "l1": ("2", 2, [-1, np.inf]),
    "l2": ("2", 2, [np.nan, "1"]),
    "predict": ("new.csv", "new.csv", [[1]]),
    "expect": ("B1>0", ["B1>0"], [True]),
    "against": ("old.xlsx", "old.xlsx", [1]),
    "ignore": ("odd-formula,short-range", ["odd-formula", "short-range"], ["odd", [1]]),
    "fail_on": ("note", Severity.NOTE, ["fatal"]),
    "html": ("a.html", Path("a.html"), ["a.xlsx"]),
    "junit": ("a.xml", "a.xml", ["a.xlsx"]),
}


def sample(keyword, option):
    if isinstance(option.default, bool):
        return "", np.bool_(not option.default), ["no", 2, None]
    return SAMPLES[keyword]


@pytest.fixture(autouse=True)
def nothing_is_touched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHEETSOLVE_TRACEBACK", "1")
    yield
    assert set(os.listdir()) <= {"book.xlsx"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_wrong_value_is_refused_before_any_file_is_looked_for(name):
    options, needed = FUNCTIONS[name]
    call = partial(getattr(sheetsolve, name), "missing.xlsx", **needed)
    for keyword, option in declared(options).items():
        for wrong in [object(), *sample(keyword, option)[2]]:
            with pytest.raises(SheetsolveError) as raised:
                call(**{keyword: wrong})
            assert raised.value.file is None, (keyword, wrong)
            assert re.match(
                f"(--|the )?{keyword} |there is no (report|rule|curve) ", str(raised.value)
            )
    with pytest.raises(TypeError, match="'time_limt'"):
        call(time_limt=1)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_what_is_checked_passes_again_unchanged(name):
    """A batch checks its options, and so does each worker."""
    for keyword, option in declared(FUNCTIONS[name][0]).items():
        once = option.checked(sample(keyword, option)[1], keyword)
        assert option.checked(once, keyword) == once


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_reaches_python_as_its_keyword(name, monkeypatch):
    received = {}

    def record(*_, **keywords):
        received.update(keywords)
        raise SheetsolveError("recorded")

    for function in FUNCTIONS:
        monkeypatch.setitem(vars(sheetsolve), function, record)
    files = ["a.xlsx", "b.xlsx"] if COMMANDS[name].several_files else ["a.xlsx"]
    for keyword, option in declared(COMMANDS[name].options).items():
        if option.section is None or (name == "regress" and keyword in ("x", "y", "at")):
            continue
        words, value, _ = sample(keyword, option)
        flag = option.flag(keyword)
        others = [word for word in NEEDED.get(name, []) if not word.startswith(flag + "=")]
        if keyword == "last_row":
            others.append("--each-row")
        received.clear()
        main([name, *files, *others, flag, *words.split()])
        assert received[keyword] == option.checked(value, keyword), keyword


@pytest.mark.parametrize(("name", "seconds"), [("solve", 60), ("seek", 600), ("verify", 10)])
def test_help_gives_the_commands_own_default(name, seconds, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    shown = re.search(r"--time-limit SECONDS[^(]*\(default:\s+(\d+)\)", capsys.readouterr().out)
    assert int(shown[1]) == seconds


def test_the_command_line_names_the_flag(capsys):
    assert main(["verify", "missing.xlsx", "--time-limit", "0"]) == 2
    assert "--time-limit is 0.0. Give a number of seconds" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"minimize": "B1", "target": ("B1", 0)}, "only one of minimize and target"),
        ({"in_place": True}, "only one of out_dir and in_place"),
        ({"all_sheets": True, "each_row": True}, "only one of all_sheets and each_row"),
        ({"all_sheets": True, "by": "A1"}, "Give no sheet, objective"),
        ({"each_row": True, "holdout": 0.3}, "--holdout does not apply"),
        ({"each_row": True, "method": "descent"}, "method is 'descent'"),
        ({"last_row": 9}, "only to --each-row"),
        ({"table": "t.txt"}, "must name a file"),
    ],
)
def test_a_batch_refuses_a_bad_request_before_it_makes_its_folder(tmp_path, options, complaint):
    write(tmp_path, {"A1": 0, "B1": "=A1"}, saved_model("$B$1", "min", "$A$1"))
    with pytest.raises(SheetsolveError, match=complaint):
        sheetsolve.solve_many(".", out_dir="out", **options)


def test_the_choices_are_those_that_the_layers_below_know():
    """They are spelled out again only because those layers load NumPy."""
    assert get_args(groups.RepeatMethod) == get_args(strategy.Method)
    assert get_args(groups.Method) == get_args(solution.Method)
    assert get_args(groups.FailOn) == (*Severity, "never")
