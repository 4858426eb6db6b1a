"""Folders and patterns: what is gathered, what is written, what fails, and what is skipped."""

import csv
import json
import multiprocessing
import os
import pickle
import time
from functools import partial

import openpyxl
import pytest
from models import saved_model, stored, write

from sheetsolve import SheetsolveError, recalc_many, solve_many
from sheetsolve.batch import journal, pool
from sheetsolve.batch.spool import Spool
from sheetsolve.cli.main import main
from sheetsolve.results.base import Failure, Skipped

MODEL = saved_model("$B$1", "max", "$A$1", [("$A$1", "<=", "$C$1")])


def book(folder, name, limit):
    """Its optimum is twice its limit."""
    folder.mkdir(exist_ok=True)
    return write(folder, {"A1": 0, "B1": "=2*A1", "C1": limit}, MODEL, name)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def skipped(result):
    return [one.file.stem for one in result.files if isinstance(one, Skipped)]


def test_a_bad_file_costs_no_other_and_the_table_has_them_all(tmp_path, capsys):
    folder = tmp_path / "in"
    book(folder, "a.xlsx", 3)
    book(folder, "c.xlsx", -1)
    (folder / "b.xlsx").write_text("not a workbook")
    for name in ("~$a.xlsx", "old.solved.xlsx", "old.recalculated-2.xlsx", "notes.txt"):
        (folder / name).write_text("left alone")
    before = names(folder)
    assert main(["solve", str(folder), "--table", str(tmp_path / "t.csv"), "--json"]) == 1
    files = json.loads(capsys.readouterr().out)["files"]
    assert [one["status"] for one in files] == ["optimal", "error", "infeasible"]
    assert files[1]["file"] == str(folder / "b.xlsx")
    assert names(folder) == sorted([*before, "a.solved.xlsx"])
    with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as stream:
        rows = [(r["status"], r["objective"], r["Sheet1!A1"]) for r in csv.DictReader(stream)]
    assert rows == [("optimal", "6.0", "3.0"), ("error", "", ""), ("infeasible", "", "")]


def test_equal_names_get_a_file_each_and_a_name_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book(tmp_path / "=x", "plan.xlsx", 1)
    book(tmp_path / "y", "plan.xlsx", 2)
    recalc_many("*/*.xlsx", out_dir="out", table="t.xlsx", set={"A1": 4}, jobs=1)
    assert [stored(tmp_path / "out" / n)["C1"].value for n in names(tmp_path / "out")] == [2, 1]
    assert stored(tmp_path / "out" / "plan.xlsx")["B1"].value == 8
    cell = openpyxl.load_workbook("t.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (os.path.join("=x", "plan.xlsx"), "s")


def test_a_worker_that_dies_or_takes_too_long_costs_only_its_own_job():
    made = dict(pool.run([partial(os._exit, 9), partial(abs, -1), partial(int, "x")], jobs=1))
    assert ("died" in made[0].message, made[1], "ValueError" in made[2].message) == (True, 1, True)
    # Apart, since on a busy machine any job may miss a short limit.
    late = dict(pool.run([partial(time.sleep, 600)] * 2, jobs=1, seconds=0.5))
    assert ["more than 0.5 s" in one.message for one in late.values()] == [True, True]
    assert not multiprocessing.active_children()


def test_the_time_limit_for_a_file_applies_to_a_single_one(tmp_path, capsys):
    path = book(tmp_path, "a.xlsx", 1)
    assert main(["solve", str(path), "--file-time-limit", "0.001"]) == 2
    assert f"{path}: it took more than" in capsys.readouterr().err
    assert names(tmp_path) == ["a.xlsx"]


def test_jobs_are_drawn_only_as_they_are_needed_and_stop_with_their_reader():
    drawn = []
    finished = pool.run((drawn.append(n) or partial(abs, n) for n in range(10**6)), jobs=1)
    next(finished)
    finished.close()
    assert len(drawn) == 2
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("where", ["out_dir", "in_place", "beside"])
def test_a_rerun_skips_what_an_interrupted_run_finished(tmp_path, where):
    folder, out = tmp_path / "in", tmp_path / "out"
    for limit, name in enumerate("abcde", 1):
        book(folder, f"{name}.xlsx", limit)
    options = {"out_dir": {"out_dir": out}, "in_place": {"in_place": True}, "beside": {}}[where]

    def interrupt(done, _):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve_many(folder, jobs=1, progress=interrupt, **options)
    result = solve_many(folder, jobs=1, resume=True, **options)
    assert skipped(result) == ["a", "b"]
    assert [record["objective"] for record in result.to_records()] == [2, 4, 6, 8, 10]
    assert [stored(one.output)["B1"].value for one in result.files] == [2, 4, 6, 8, 10]


def test_a_rerun_skips_no_file_whose_input_output_or_options_have_changed(tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    for name in "abcd":
        book(folder, f"{name}.xlsx", 1)
    again = partial(recalc_many, folder, out_dir=out, resume=True, jobs=1)
    assert skipped(again()) == []
    book(folder, "a.xlsx", 5)
    (out / "b.xlsx").unlink()
    (out / "c.xlsx").write_text("overwritten")
    with open(out / journal.NAME, "ab") as stream:
        stream.write(b'\n7\n[1, 2, 3, 4]\n\xff["cut sho')
    assert skipped(again()) == ["d"]
    assert skipped(again()) == ["a", "b", "c", "d"]
    assert skipped(again(set={"A1": 2})) == []
    assert skipped(again(set={"A1": 2}, resume=False)) == []
    assert journal.NAME not in names(out)


def test_results_past_the_spool_s_memory_read_back_as_a_tuple():
    spool, items = Spool(3), tuple(letter * 600_000 for letter in "abc")
    for position in (2, 0, 1):
        spool.put(position, items[position])
    assert (tuple(spool), spool[-1], spool[1:]) == (items, items[-1], items[1:])
    assert pickle.loads(pickle.dumps(spool)) == items


def test_a_missing_file_is_a_failure_of_its_own(tmp_path):
    result = recalc_many([tmp_path / "gone.xlsx", book(tmp_path, "a.xlsx", 1)], jobs=1)
    assert [isinstance(one, Failure) for one in result.files] == [True, False]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"jobs": 0}, "at least 1"),
        ({"file_time_limit": float("nan")}, "file_time_limit is nan"),
        ({"output": "x.xlsx"}, "there are several"),
        ({"out_dir": "."}, "holds some of the inputs"),
        ({"table": "a.xlsx"}, "would replace"),
        ({"table": "out/a.xlsx", "out_dir": "out"}, "would replace"),
    ],
)
def test_bad_requests_are_refused(tmp_path, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    paths = [book(tmp_path, name, 1) for name in ("a.xlsx", "b.xlsx")]
    with pytest.raises(SheetsolveError, match=complaint):
        solve_many(".", **options)
    assert sorted(tmp_path.rglob("*.xlsx")) == paths
