"""Running one command on many files, with their outputs, their table and their journal."""

import os
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sheetsolve.batch import pool
from sheetsolve.batch.journal import Journal
from sheetsolve.batch.parcels import Delivery, Parcel
from sheetsolve.batch.spool import Spool
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import PathLike, gather, outputs_in
from sheetsolve.files.tables import table_path, write_table
from sheetsolve.results.base import BatchResult, Failure, Result, Status

_Task = tuple[Path, dict[str, Any]]


@dataclass(frozen=True)
class Job:
    """What is done to each file."""

    name: str
    call: Callable[[Path | bytes, dict[str, Any]], Result]  # with the workbook and the options
    tag: str | None  # the word in its output's default name, if it writes one


def _to_file_object(options: dict[str, Any]) -> bool:
    return not isinstance(options.get("output"), str | os.PathLike | None)


def _tasks(paths: list[Path], options: dict[str, Any]) -> list[_Task]:
    """Each file with its own options, in which a folder for the output has become a file."""
    if options.get("output") is not None and len(paths) > 1:
        raise SheetsolveError("--output names one file, but there are several. Use --out-dir.")
    if options.get("out_dir") is None or not options["write"]:
        return [(path, options) for path in paths]
    outputs = outputs_in(options["out_dir"], paths)
    return [(p, {**options, "out_dir": None, "output": str(o)}) for p, o in zip(paths, outputs)]


def _results(
    job: Job, tasks: list[_Task], jobs: int | None, seconds: float, scheduler: str | None
) -> Generator[tuple[int, Result], None, None]:
    parcels = {}

    def prepared(position: int) -> Callable[[], Any]:
        path, options = tasks[position]
        # Only this process can write to our disk from a cluster, or to a file object at all.
        if scheduler is None and not _to_file_object(options):
            return partial(job.call, path, options)
        parcel = pool.attempt(partial(Parcel, path, options, job.tag))
        if isinstance(parcel, Failure):
            return partial(replace, parcel)
        parcels[position] = parcel
        return parcel.job(job.call)

    work = map(prepared, range(len(tasks)))
    with closing(pool.run(work, jobs, seconds, scheduler)) as finished:
        for position, made in finished:
            parcel = parcels.pop(position, None)
            if parcel and isinstance(made, Delivery):
                made = pool.attempt(partial(parcel.receive, made))
            if isinstance(made, Failure):
                made = replace(made, file=tasks[position][0])
            yield position, made


def run(
    job: Job,
    books: PathLike | Iterable[PathLike],
    options: dict[str, Any],
    *,
    jobs: int | None,
    seconds: float,
    scheduler: str | None,
    table: PathLike | None,
    resume: bool,
    progress: Callable[[int, int], None] | None,
) -> BatchResult:
    """`options` are the job's, already checked."""
    paths = gather([books] if isinstance(books, str | os.PathLike) else books)
    tasks = _tasks(paths, options)
    table = table_path(table, [*paths, *(own.get("output") for _, own in tasks)])
    journal, files, waiting = Journal(job.name), Spool(len(paths)), []
    journaled = not _to_file_object(options)  # which could not be checked again later
    for position, task in enumerate(tasks):
        if resume and journaled and (earlier := journal.finished(*task)):
            files.put(position, earlier)
        else:
            waiting.append(position)
    tasks, status = [tasks[position] for position in waiting], Status.DONE
    # Taken before the work, so that a file edited meanwhile cannot pass for done.
    keys = [journal.key(*task) for task in tasks if journaled]
    with closing(_results(job, tasks, jobs, seconds, scheduler)) as finished:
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
