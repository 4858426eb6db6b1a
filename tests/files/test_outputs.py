"""Where a result goes: a new name, the input or a file object, with others writing at once."""

import io
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import openpyxl
import pytest
from models import saved_model, stored, write

import sheetsolve
from sheetsolve import SheetsolveError
from sheetsolve.batch.parcels import Parcel
from sheetsolve.files import locks

CELLS = {"A1": [[0, "=2*A1", 3], [0, "=2*A2", 4]]}
MODEL = saved_model("$B$1", "max", "$A$1", [("$A$1", "<=", "$C$1")])
ROW = {"maximize": "B1", "by": "A1", "subject_to": "A1<=C1"}
COMMANDS = {
    "solve": sheetsolve.solve,
    "solve_sheets": sheetsolve.solve_sheets,
    "recalc": sheetsolve.recalc,
    "seek": partial(sheetsolve.seek, cell="B1", to=5, by="A1"),
    "sweep": partial(sheetsolve.sweep, vary={"C1": [1, 2]}),
    "each_row": partial(sheetsolve.solve_each_row, **ROW),
}
every_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such thing")


@pytest.fixture
def path(tmp_path):
    return write(tmp_path, CELLS, MODEL)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n2,4.5\n3,6\n4,9\n")
    return tmp_path / "data.csv"


def together(monkeypatch, calls):
    """Run the calls in threads. Each is held in mid-write until all are, or plainly cannot be."""
    meeting, fsync = threading.Barrier(len(calls)), os.fsync

    def held(handle):
        try:
            meeting.wait(0.5)
        except threading.BrokenBarrierError:
            fsync(handle)

    monkeypatch.setattr(os, "fsync", held)
    with ThreadPoolExecutor(len(calls)) as pool:
        return [pool.submit(call) for call in calls]


@every_command
def test_calls_at_once_each_get_a_file_of_their_own(path, monkeypatch, command):
    futures = together(monkeypatch, [partial(command, path, set={"D1": n}) for n in range(4)])
    outputs = [future.result().output for future in futures]
    assert [stored(output)["D1"].value for output in outputs] == [0, 1, 2, 3]
    assert set(path.parent.iterdir()) == {path, *outputs}


def test_regressions_at_once_each_get_a_file_of_their_own(data, monkeypatch):
    calls = [partial(sheetsolve.regress, data, "y", term) for term in ("x", "x^2", "log(x)")]
    outputs = {future.result().output for future in together(monkeypatch, calls)}
    assert len({output.read_bytes() for output in outputs}) == 3


@every_command
def test_an_edit_in_place_is_kept_or_refused(path, monkeypatch, command):
    calls = [partial(command, path, set={f"D{n}": n}, in_place=True) for n in (1, 2, 3)]
    for n, future in enumerate(together(monkeypatch, calls), 1):
        assert stored(path)[f"D{n}"].value == (None if future.exception() else n)
        assert not future.exception() or "changed since it was read" in str(future.exception())
    assert os.listdir(path.parent) == [path.name]


RACER = """
import sys, sheetsolve
path, cell = sys.argv[1:]
for _ in range(10):
    print(sheetsolve.recalc(path, set={"E1": cell}).output)
done = 0
while done < 10:
    try:
        sheetsolve.recalc(path, set={f"{cell}{done + 1}": 1}, in_place=True)
        done += 1
    except sheetsolve.SheetsolveError:
        pass
"""


def test_processes_that_race_lose_nothing(tmp_path):
    path = write(tmp_path, CELLS)
    words = [sys.executable, "-c", RACER, path]
    racers = {c: subprocess.Popen([*words, c], stdout=subprocess.PIPE, text=True) for c in "FGH"}
    outputs = {cell: racer.communicate()[0].splitlines() for cell, racer in racers.items()}
    for cell, own in outputs.items():
        assert [stored(output)["E1"].value for output in own] == [cell] * 10
        assert [one.value for one in stored(path)[cell]] == [1] * 10
    assert len(os.listdir(tmp_path)) == 31


def test_a_lock_that_is_never_given_up_ends_in_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "SECONDS", 0.05)
    lock = partial(locks.locked, tmp_path / "lock")
    with lock(), pytest.raises(SheetsolveError, match="another run has been writing"), lock():
        pass
    assert not os.listdir(tmp_path)


def test_a_run_with_no_solution_leaves_nothing(path):
    assert sheetsolve.solve(path, set={"C1": -1}).output is None
    assert os.listdir(path.parent) == [path.name]


STOPPED = """
import os, sys, sheetsolve
os.fsync = lambda _: os.kill(os.getpid(), int(sys.argv[2]))
sheetsolve.recalc(sys.argv[1])
"""


def stop_in_mid_write(path, number):
    assert subprocess.run([sys.executable, "-c", STOPPED, path, str(number)]).returncode


@posix_only
def test_sigterm_lets_a_write_finish(path):
    stop_in_mid_write(path, signal.SIGTERM)
    assert sorted(os.listdir(path.parent)) == ["book.recalculated.xlsx", "book.xlsx"]


def test_a_killed_run_takes_no_name_and_the_next_tidies_after_it(path):
    stop_in_mid_write(path, 9)
    assert sheetsolve.recalc(path).output.name == "book.recalculated.xlsx"
    assert sorted(os.listdir(path.parent)) == ["book.recalculated.xlsx", "book.xlsx"]


@every_command
def test_the_output_may_be_a_file_object(path, command):
    result = command(path, set={"D1": 7}, output=(stream := io.BytesIO()))
    assert stored(stream)["D1"].value == 7
    assert json.loads(json.dumps(result.to_dict()))["output"] == "<file object>"
    assert os.listdir(path.parent) == [path.name]


def test_a_regression_and_a_batch_of_one_write_to_a_file_object(path, data):
    sheetsolve.regress(data, "y", "x", output=(stream := io.BytesIO()))
    assert "Model" in openpyxl.load_workbook(stream)
    with open(path.with_name("out"), "w+b") as opened:
        assert sheetsolve.solve_many(path, output=opened, resume=True).files[0].file == path
        assert stored(opened)["B1"].value == 6


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (io.StringIO(), "opened as text"),
        (io.BufferedReader(io.BytesIO()), "not open for writing"),
        (7, "a path or a binary file object"),
    ],
)
def test_an_output_that_cannot_take_a_workbook_is_refused(path, output, message):
    with pytest.raises(SheetsolveError, match=message):
        sheetsolve.solve(path, output=output)


@posix_only
@pytest.mark.parametrize("stem", ["n" * 246, "é" * 125], ids=["plain", "accented"])
def test_the_longest_names_work(tmp_path, stem):
    path = write(tmp_path, CELLS, MODEL, stem + ".xlsx")
    outputs = [sheetsolve.solve(path).output for _ in range(2)]
    assert [output.name.partition(".")[2] for output in outputs] == ["solved.xlsx", "solved-2.xlsx"]
    assert stored(sheetsolve.solve(path, in_place=True).output)["B1"].value == 6


@pytest.mark.parametrize(
    ("command", "option", "ending"),
    [
        (sheetsolve.solve, "output", ".xlsx"),
        (sheetsolve.solve, "output", "/out.xlsx"),
        (sheetsolve.solve, "out_dir", ""),
        (COMMANDS["seek"], "table", ".csv"),
        (sheetsolve.show, "export", ".lp"),
        (sheetsolve.verify, "html", ".html"),
    ],
)
def test_a_name_that_is_too_long_is_a_clear_error(path, command, option, ending):
    with pytest.raises(SheetsolveError, match=r"cannot be written|does not exist"):
        command(path, **{option: path.parent / ("n" * 300 + ending)})


def test_a_table_never_replaces_an_output(path):
    table = path.with_name("book.solved.xlsx")
    for command in (COMMANDS["seek"], sheetsolve.solve_many):
        with pytest.raises(SheetsolveError, match="would replace"):
            command(path, table=table)
    assert stored(table)["B1"].value == 6


@pytest.mark.parametrize("ending", [".csv", ".json", ".xlsx"])
def test_no_control_character_reaches_a_table(path, ending):
    table, name = path.with_name("table" + ending), "a\x1b[2J\x07\x00\x9b\u202e\uffffz"
    sheetsolve.sweep(path, scenarios=[{"name": name, "C1": 1}], table=table, write=False)
    read = {
        ".csv": lambda: table.read_text("utf-8").splitlines()[1].split(","),
        ".json": lambda: json.loads(table.read_bytes())[0].values(),
        ".xlsx": lambda: [cell.value for cell in stored(table)[2]],
    }
    assert "a [2J    \ufffdz" in read[ending]()


class OtherSystem(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("pathlib"), "Windows has no PosixPath, nor Linux a WindowsPath"
        return super().find_class(module, name)


def travelled(item):
    return OtherSystem(io.BytesIO(pickle.dumps(item))).load()


def remotely(name, book, options):
    return getattr(sheetsolve, name)(book, **options)


@pytest.mark.parametrize(
    ("name", "word", "options"),
    [
        ("solve", "solved", {}),
        ("solve", "solved", {"set": {"C1": -1}}),
        ("solve_sheets", "solved", {"output": Path("out.xlsx")}),
        ("solve_each_row", "solved", {**ROW, "out_dir": Path("out"), "write": False}),
        ("recalc", "recalculated", {}),
        ("verify", None, {}),
    ],
)
def test_no_path_travels_to_or_from_a_cluster(path, monkeypatch, name, word, options):
    monkeypatch.chdir(path.parent)
    here = remotely(name, path, options)
    if output := getattr(here, "output", None):
        output.unlink()
    parcel = Parcel(path, options, word)
    job = travelled(parcel.job(partial(remotely, name)))
    assert parcel.receive(travelled(job())).to_dict() == here.to_dict()
    assert output is None or output.exists()


def test_a_file_edited_while_on_a_cluster_is_not_replaced(path):
    parcel = Parcel(path, {"in_place": True}, "solved")
    delivery = parcel.job(partial(remotely, "solve"))()
    path.write_bytes(b"edited")
    with pytest.raises(SheetsolveError, match="has changed"):
        parcel.receive(delivery)
    assert path.read_bytes() == b"edited"


def test_an_edit_is_kept_after_the_working_folder_changes(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    book = sheetsolve.Workbook(path.name)
    sheetsolve.recalc(path, set={"C2": 5}, in_place=True)
    monkeypatch.chdir(path.parent.parent)
    with pytest.raises(SheetsolveError, match="has changed"):
        book.save(path)
    assert stored(path)["C2"].value == 5


def test_a_file_object_that_takes_a_little_at_a_time_gets_it_all(path):
    class Narrow(io.BytesIO):
        def write(self, data):
            return super().write(data[:100])

    sheetsolve.solve(path, output=(stream := Narrow()))
    assert stored(stream)["B1"].value == 6
