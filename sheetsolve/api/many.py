"""The commands for folders and patterns."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from sheetsolve.batch import pool
from sheetsolve.batch.journal import Journal
from sheetsolve.batch.parcels import Delivery, Parcel
from sheetsolve.batch.spool import Spool
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import RECALCULATED_TAG, SOLVED_TAG, PathLike, gather, outputs_in
from sheetsolve.files.tables import table_path, write_table
from sheetsolve.results.base import BatchResult, Failure, Result, Status

FILE_SECONDS = 600.0
# For each module of commands, the word in the default name of its output.
_WORDS = {"solve": SOLVED_TAG, "each_row": SOLVED_TAG, "recalc": RECALCULATED_TAG, "verify": None}

# Called with how many files are done, and how many there are.
OnFile = Callable[[int, int], None]
_Task = tuple[Path, dict[str, Any]]


def _job(command: str, book: Path | bytes, options: dict[str, Any]) -> Result:
    # By name, so that only the workers load the engine.
    module, _, name = command.partition(":")
    result: Result = getattr(import_module(f"sheetsolve.api.{module}"), name)(book, **options)
    return result


def _to_file_object(options: dict[str, Any]) -> bool:
    return not isinstance(options.get("output"), str | os.PathLike | None)


def _tasks(paths: list[Path], options: dict[str, Any]) -> list[_Task]:
    """Each file with its own options, in which a folder for the output has become a file."""
    where = [options.get("output"), options.get("out_dir"), options.get("in_place") or None]
    if sum(choice is not None for choice in where) > 1:
        raise SheetsolveError("give only one of --output, --out-dir and --in-place.")
    if options.get("output") is not None and len(paths) > 1:
        raise SheetsolveError("--output names one file, but there are several. Use --out-dir.")
    if options.get("out_dir") is None or not options.get("write", True):
        return [(path, options) for path in paths]
    outputs = outputs_in(options["out_dir"], paths)
    return [(p, {**options, "out_dir": None, "output": str(o)}) for p, o in zip(paths, outputs)]


def _results(
    command: str, tasks: list[_Task], jobs: int | None, seconds: float | None, scheduler: str | None
) -> Generator[tuple[int, Result], None, None]:
    job, parcels = partial(_job, command), {}

    def prepared(position: int) -> Callable[[], Any]:
        path, options = tasks[position]
        # Only this process can write to our disk from a cluster, or to a file object at all.
        if scheduler is None and not _to_file_object(options):
            return partial(job, path, options)
        parcel = pool.attempt(partial(Parcel, path, options, _WORDS[command.partition(":")[0]]))
        if isinstance(parcel, Failure):
            return partial(replace, parcel)
        parcels[position] = parcel
        return parcel.job(job)

    work = map(prepared, range(len(tasks)))
    with closing(pool.run(work, jobs, seconds, scheduler)) as finished:
        for position, made in finished:
            parcel = parcels.pop(position, None)
            if parcel and isinstance(made, Delivery):
                made = pool.attempt(partial(parcel.receive, made))
            if isinstance(made, Failure):
                made = replace(made, file=tasks[position][0])
            yield position, made


def on_files(
    command: str,
    books: PathLike | Iterable[PathLike],
    jobs: int | None,
    seconds: float | None,
    progress: OnFile | None,
    options: dict[str, Any],
) -> BatchResult:
    """`command` is a job's module and function, as "recalc:recalc".

    The options are the command's, and also the batch's own `scheduler`, `table` and `resume`.
    """
    options = dict(options)
    scheduler, table, resume = (options.pop(key, None) for key in ("scheduler", "table", "resume"))
    paths = gather([books] if isinstance(books, str | os.PathLike) else books)
    tasks = _tasks(paths, options)
    table = table_path(table, [*paths, *(own.get("output") for _, own in tasks)])
    if seconds is None:
        seconds = min(FILE_SECONDS + options.get("time_limit", 0), pool.MOST_SECONDS)
    journal, files, waiting = Journal(command), Spool(len(paths)), []
    journaled = not _to_file_object(options)  # which could not be checked again later
    for position, task in enumerate(tasks):
        if resume and journaled and (earlier := journal.finished(*task)):
            files.put(position, earlier)
        else:
            waiting.append(position)
    tasks, status = [tasks[position] for position in waiting], Status.DONE
    # Taken before the work, so that a file edited meanwhile cannot pass for done.
    keys = [journal.key(*task) for task in tasks if journaled]
    with closing(_results(command, tasks, jobs, seconds, scheduler)) as finished:
        for done, (i, result) in enumerate(finished, len(paths) - len(tasks) + 1):
            files.put(waiting[i], result)
            if not result.ok:
                status = Status.INCOMPLETE
            elif journaled and (output := getattr(result, "output", None)):
                replaced = output == tasks[i][0]
                journal.note(journal.key(*tasks[i]) if replaced else keys[i], result, output)
            if progress:
                progress(done, len(paths))
    whole = BatchResult(status, files, table)
    write_table(table, whole, *paths)
    if not resume:
        journal.discard()
    return whole


def recalc_many(
    books: PathLike | Iterable[PathLike],
    *,
    jobs: int | None = None,
    file_time_limit: float | None = None,
    progress: OnFile | None = None,
    **options: Any,
) -> BatchResult:
    """`recalc`, with its options, on files, folders and patterns. See `solve_many`."""
    return on_files("recalc:recalc", books, jobs, file_time_limit, progress, options)


def solve_many(
    books: PathLike | Iterable[PathLike],
    *,
    all_sheets: bool = False,
    each_row: bool = False,
    jobs: int | None = None,
    file_time_limit: float | None = None,
    progress: OnFile | None = None,
    **options: Any,
) -> BatchResult:
    """`solve`, with its options, on files, folders and patterns.

    The work is done in `jobs` processes, or on the Dask cluster at the address `scheduler`.
    `table` names an .xlsx, .csv or .json file for one row a workbook. `resume=True` skips the
    files that an interrupted run finished. A file that fails has a Failure among the results.
    """
    if all_sheets and each_row:
        raise SheetsolveError("give only one of --all-sheets and --each-row.")
    command = "solve:solve_sheets" if all_sheets else "solve:solve"
    command = "each_row:solve_each_row" if each_row else command
    return on_files(command, books, jobs, file_time_limit, progress, options)
