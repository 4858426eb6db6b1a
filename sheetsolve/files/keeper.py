"""Seeing that a child process dies with us, even if we are killed.

A child cannot see to that itself: it may be another program, or deep in compiled code. So a small
third process, the keeper, waits on a pipe that the system closes when we die, however we die.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil

_GRACE = 1.0  # seconds in which a process may tidy up


def end(process: psutil.Process) -> None:
    """End it and all that it started, except keepers, which have tidying of their own to do."""
    family = [process]
    with suppress(psutil.Error):
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                if __file__ not in child.cmdline():
                    family.append(child)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for one in family:
            with suppress(psutil.Error):
                stop(one)
        family = psutil.wait_procs(family, _GRACE)[1]


class Keeper:
    """If we die before `dismiss`, it ends the process and deletes the folder."""

    def __init__(self, pid: int, folder: str = "") -> None:
        self._process = subprocess.Popen(
            # -P keeps the modules beside this one from hiding the standard library's.
            [sys.executable, "-P", __file__, str(pid), folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # So that it finds psutil wherever we did.
            env={**os.environ, "PYTHONPATH": os.path.dirname(psutil.__path__[0])},
            start_new_session=True,  # out of the reach of Ctrl-C
        )

    def dismiss(self) -> None:
        with self._process:
            self._process.kill()


def _keep(pid: int, folder: str) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)  # found now, as the number may later go to another
        sys.stdin.read()
        end(process)
    sys.stdin.read()
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _keep(int(sys.argv[1]), sys.argv[2])
