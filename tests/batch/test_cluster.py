"""A real Dask scheduler and two workers, all on loopback, in folders of their own."""

import json
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from models import saved_model, stored, write
from sheets import as_bytes, author

from sheetsolve import SheetsolveError, recalc_many, solve_many, sweep
from sheetsolve.batch import cluster
from sheetsolve.cli.main import main
from sheetsolve.results.base import Skipped

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

MODEL = saved_model("$B$1", "max", "$A$1", [("$A$1", "<=", "$C$1")])
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for one in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                one.kill()
    process.wait(10)


@contextmanager
def dask(folder, *words):
    words = [sys.executable, "-m", "dask", *words, *LOOPBACK]
    process = psutil.Popen(words, cwd=folder, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        kill(process)


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, []
        file, deadline = folder / "scheduler.json", time.monotonic() + 60
        words = ["--port", "0", "--scheduler-file", str(file), "--idle-timeout", "120s"]
        self.scheduler = stack.enter_context(dask(folder, "scheduler", *words))
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]

    def fill(self):
        words = ["worker", self.address, "--nthreads", "1", "--death-timeout", "30"]
        while len(self.workers) < 2:
            self.workers.append(self.stack.enter_context(dask(self.folder, *words)))
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        return self

    def killing_a_worker_at(self, moment):
        return lambda done, _: done == moment and kill(self.workers.pop())


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def books(tmp_path, monkeypatch):
    """By a relative path, which means nothing in a worker's folder."""
    monkeypatch.chdir(tmp_path)
    (folder := Path("books")).mkdir()
    for n in range(30):
        write(folder, {"A1": 0, "B1": "=2*A1", "C1": n - 1}, MODEL, f"{n:02}.xlsx")
    (folder / "bad.xlsx").write_text("not a workbook")
    return folder


def contents(folder):
    found = {}
    for path in folder.iterdir():
        with zipfile.ZipFile(path) as package:
            found[path.name] = {name: package.read(name) for name in package.namelist()}
    return found


def test_a_batch_equals_a_local_one_though_a_worker_is_killed(started, books):
    here = solve_many([books, "gone.xlsx"], out_dir="out", jobs=1)
    Path("out").rename("local")
    killing = started.fill().killing_a_worker_at(6)
    there = solve_many(
        [books, "gone.xlsx"], out_dir="out", scheduler=started.address, progress=killing
    )
    assert len(started.workers) == 1
    assert [one.objective for one in there.files[1:30]] == list(range(0, 58, 2))
    assert there.to_dict() == here.to_dict()
    assert contents(Path("out")) == contents(Path("local"))


def test_a_sweep_equals_a_local_one_though_a_worker_is_killed(started):
    book = as_bytes(author({"A1": 0, "B1": "=2*A1", "C1": 0}, MODEL))
    asked = {"vary": {"C1": "-5:194:1"}, "write": False}
    killing = started.fill().killing_a_worker_at(1)
    there = sweep(book, scheduler=started.address, progress=killing, **asked)
    assert len(started.workers) == 1
    assert [point.objective for point in there.points[5:]] == list(range(0, 390, 2))
    assert there == sweep(book, **asked)


def test_outputs_go_where_they_would_locally(started, books, capsys):
    address = started.address if started.workers else started.fill().address
    assert main(["solve", "books/05.xlsx", "--scheduler", address, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["output"] == str(books / "05.solved.xlsx")
    recalc_many("books/0[12].xlsx", set={"A1": 4}, in_place=True, scheduler=address)
    assert stored(books / "02.xlsx")["B1"].value == 8
    late = solve_many("books/07.xlsx", scheduler=address, file_time_limit=1e-4).files[0]
    assert (late.file, "took more than" in late.message) == (books / "07.xlsx", True)


def test_losing_the_scheduler_ends_the_batch_and_it_can_be_resumed(started, books):
    """The last to use the cluster."""
    address = started.address if started.workers else started.fill().address
    with pytest.raises(SheetsolveError, match="--resume"):
        recalc_many(
            books,
            scheduler=address,
            progress=lambda done, _: done == 3 and started.scheduler.terminate(),
        )
    result = recalc_many(books, resume=True, jobs=1)
    assert sum(isinstance(one, Skipped) for one in result.files) >= 3
    assert len(list(books.glob("*.recalculated*.xlsx"))) == 30


def test_no_scheduler_is_one_line(books, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        with pytest.raises(SheetsolveError, match="no Dask scheduler answers"):
            solve_many(books, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SheetsolveError, match="needs an address"):
        solve_many(books, scheduler="")
    with pytest.raises(SheetsolveError, match="pip install distributed"):
        solve_many(books, scheduler="tcp://127.0.0.1:0")
