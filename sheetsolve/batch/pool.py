"""Running many jobs on an executor, so that no job and no worker can stop the rest.

The executor's threads, here or on a cluster, only wait. Each has a process of its own that does
the work, and that can crash or be ended with no harm to any other job.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from types import ModuleType
from typing import Any, TypeVar

from sheetsolve.batch.cluster import Workers, connected
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.keeper import Keeper
from sheetsolve.results.base import Failure

Made = TypeVar("Made")

_starting = threading.Lock()
_thread = threading.local()


def attempt(job: Callable[[], Made]) -> Made | Failure:
    try:
        return job()
    except SheetsolveError as error:
        return Failure.of(error.message, error.cell)
    except Exception as error:  # a fault of ours in one job must not cost the others
        return Failure.of(
            f"sheetsolve failed on it ({type(error).__name__}: {error}). Please report this."
        )


def _serve(pipe: Any) -> None:
    # Ctrl-C would otherwise cut a search short, and its file would pass for finished.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Unwinding removes a half-written scratch file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            pipe.send(attempt(pipe.recv()))


class _Worker:
    """A process that is started when it is needed, and again if it has died."""

    def __init__(self) -> None:
        self._process: Any = None
        self._dismissed = False

    def _start(self) -> None:
        context, parent = multiprocessing.get_context("spawn"), multiprocessing.current_process()
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with _starting, theirs:
            if self._dismissed:
                raise EOFError
            # A spawned process runs its parent's script again, unless it is shown none. And
            # Dask's workers are daemons, which may start no process.
            script, daemon = sys.modules["__main__"], parent.daemon
            sys.modules["__main__"], parent.daemon = ModuleType("__main__"), False
            try:
                process.start()
            finally:
                sys.modules["__main__"], parent.daemon = script, daemon
            assert process.pid
            self._process, self._keeper = process, Keeper(process.pid)

    def run(self, job: Callable[[], Any], seconds: float | None) -> Any:
        try:
            if self._process is None or not self._process.is_alive():
                self._end()
                self._start()
            self._pipe.send(job)
            if self._pipe.poll(seconds):
                return self._pipe.recv()
            message = f"it took more than {seconds:g} s. Allow it longer with --file-time-limit."
        except (EOFError, OSError):
            message = "the process working on it died, perhaps for lack of memory. Try it alone."
        self._end()
        return Failure.of(message)

    def _end(self) -> None:
        if self._process is not None:
            self._process.terminate()
            self._process.join(1.0)
            self._process.kill()  # it may be deep in compiled code
            self._process.join()
            self._keeper.dismiss()

    def dismiss(self) -> None:
        with _starting:
            self._dismissed = True
        self._end()


def _isolated(job: Callable[[], Any], seconds: float | None) -> Any:
    if not hasattr(_thread, "worker"):
        _thread.worker = _Worker()
    return _thread.worker.run(job, seconds)


@contextmanager
def _local(count: int) -> Iterator[Workers]:
    workers = [_Worker() for _ in range(count)]
    spare = list(workers)
    with ThreadPoolExecutor(
        count, initializer=lambda: setattr(_thread, "worker", spare.pop())
    ) as pool:
        try:
            yield Workers(pool, count)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.dismiss()


def _outcome(future: Future[Any]) -> Any:
    try:
        return future.result()
    except Exception as error:  # the job could not be sent, or its result fetched
        return Failure.of(
            f"it could not be run ({type(error).__name__}: {str(error)[:200]}). On a cluster, "
            "check that every worker has this version of sheetsolve."
        )


def _finished(
    place: Workers, waiting: Iterator[tuple[int, Any]], seconds: float | None
) -> Iterator[tuple[int, Any]]:
    running: dict[Future[Any], tuple[int, Any, bool]] = {}

    def submit(position: int, job: Any, again: bool = False) -> None:
        place.check()
        running[place.executor.submit(_isolated, job, seconds)] = position, job, again

    while True:
        # One job in hand for each thread, so that none waits for the next.
        for entry in islice(waiting, 2 * place.width - len(running)):
            submit(*entry)
        if not running:
            return
        done = wait(running, 1.0, FIRST_COMPLETED).done
        if not done:
            place.check()
        for future in done:
            position, job, again = running.pop(future)
            # Dask reruns a lost worker's jobs, but not one lost just as its result is fetched.
            if not again and (future.cancelled() or future.exception()):
                submit(position, job, True)
            else:
                yield position, _outcome(future)


def run(
    work: Iterable[Callable[[], Made]],
    jobs: int | None = None,
    seconds: float | None = None,
    scheduler: str | None = None,
) -> Generator[tuple[int, Made | Failure], None, None]:
    """Each job's position and what it made, as they finish. Jobs are drawn only as needed."""
    opening = (
        _local(jobs or os.cpu_count() or 1) if scheduler is None else connected(scheduler, jobs)
    )
    with opening as place:
        yield from _finished(place, enumerate(work), seconds)
