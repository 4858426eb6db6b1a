"""Workers and LibreOffice die with the process that started them, however busy they are."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import linked_books
import psutil
import pytest

# The sum runs in compiled code that holds Python's lock, so no thread or handler gets a turn.
BUSY = "open({marker!r}, 'w').close(); sum(range(10**15))"
BATCH = """
import sys
from functools import partial
from sheetsolve.batch import pool
list(pool.run([partial(exec, sys.argv[1])], jobs=1))
"""
ways = pytest.mark.parametrize("way", ["terminate", "kill"])


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def survivors(words, marker, way, **options):
    """Run Python until the marker appears, and stop it."""
    with subprocess.Popen([sys.executable, *words], **options) as parent:
        started = eventually(marker.exists)
        family = psutil.Process(parent.pid).children(recursive=True)
        getattr(parent, way)()
    eventually(lambda: not any(map(is_alive, family)))
    left = list(filter(is_alive, family))
    for process in left:
        process.kill()
    assert started and family
    return left


@ways
def test_a_busy_worker_dies_with_its_parent(tmp_path, way):
    marker = tmp_path / "busy"
    assert survivors(["-c", BATCH, BUSY.format(marker=str(marker))], marker, way) == []


@ways
@pytest.mark.parametrize("more", [[], ["--file-time-limit", "600"]], ids=["alone", "in a worker"])
@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
def test_libreoffice_dies_too_and_its_copy_of_the_workbook_is_deleted(tmp_path, way, more):
    marker, program, scratch = tmp_path / "busy", tmp_path / "soffice", tmp_path / "scratch"
    # Like the real one, it only launches the process that does the work. That one never ends.
    busy = BUSY.format(marker=str(marker))
    program.write_text(f'#!/bin/sh\n"{sys.executable}" -c "{busy}"\nexit\n')
    program.chmod(0o755)
    scratch.mkdir()
    (book := tmp_path / "book.ods").write_bytes(linked_books.ods())
    environment = {**os.environ, "PATH": str(tmp_path), "TMPDIR": str(scratch)}
    words = ["-m", "sheetsolve", "recalc", book, *more]
    assert survivors(words, marker, way, env=environment) == []
    assert os.listdir(scratch) == []
