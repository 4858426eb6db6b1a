"""Dask Distributed as an executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from sheetsolve.errors import SheetsolveError

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


@dataclass(frozen=True)
class Workers:
    """Where jobs run."""

    executor: Executor
    width: int  # how many at once
    check: Callable[[], object] = bool  # raises if they can no longer finish


@contextmanager
def connected(address: str, jobs: int | None) -> Iterator[Workers]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise SheetsolveError(
            "--scheduler needs Dask. Install it with: pip install distributed"
        ) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise SheetsolveError(
            f"no Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "printed, as tcp://HOST:8786."
        ) from None

    def check() -> None:
        if client.status != "running":  # its futures would then wait for ever
            raise SheetsolveError(
                f"the scheduler at {address} has gone. Start it, and run again. A batch of files "
                "can go on from here with --resume."
            )

    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise SheetsolveError(
                f"the scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        # The margin keeps busy any workers that join later.
        width = jobs or sum(client.nthreads().values()) + 4
        yield Workers(client.get_executor(pure=False), width, check)
