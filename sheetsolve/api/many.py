"""The commands for folders and patterns."""

from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack

from sheetsolve.api.options.checks import MOST_FILE_SECONDS
from sheetsolve.api.options.declarations import (
    FILE_SECONDS,
    RecalcManyOptions,
    RecalcOptions,
    ResumableOptions,
    SolveManyOptions,
)
from sheetsolve.api.options.modes import solving_function
from sheetsolve.api.options.option import checked, only
from sheetsolve.batch import folders
from sheetsolve.files.paths import RECALCULATED_TAG, SOLVED_TAG, PathLike
from sheetsolve.results.base import BatchResult, Result


def _call(function: str, book: Path | bytes, options: dict[str, Any]) -> Result:
    # By name, so that only the workers load the engine.
    result: Result = getattr(import_module("sheetsolve"), function)(book, **options)
    return result


def on_files(
    function: str,
    its_options: type,
    tag: str | None,
    books: PathLike | Iterable[PathLike],
    options: Mapping[str, Any],
) -> BatchResult:
    """Call a public function on each file. `options` has its options and the batch's."""
    batch = checked(ResumableOptions, only(ResumableOptions, options))
    each = {name: value for name, value in only(its_options, options).items() if name not in batch}
    checked(its_options, each)  # it may take less than the batch did, as --each-row does
    seconds = batch["file_time_limit"]
    if seconds is None:
        seconds = min(FILE_SECONDS + each.get("time_limit", 0), MOST_FILE_SECONDS)
    return folders.run(
        folders.Job(function, partial(_call, function), tag),
        books,
        each,
        jobs=batch["jobs"],
        seconds=seconds,
        scheduler=batch["scheduler"],
        table=batch["table"],
        resume=batch["resume"],
        progress=batch["progress"],
    )


def recalc_many(
    books: PathLike | Iterable[PathLike], **options: Unpack[RecalcManyOptions]
) -> BatchResult:
    """`recalc`, with its options, on files, folders and patterns. See `solve_many`."""
    options = checked(RecalcManyOptions, options)
    return on_files("recalc", RecalcOptions, RECALCULATED_TAG, books, options)


def solve_many(
    books: PathLike | Iterable[PathLike], **options: Unpack[SolveManyOptions]
) -> BatchResult:
    """`solve`, with its options, on files, folders and patterns.

    The work is done in `jobs` processes, or on the Dask cluster at the address `scheduler`.
    `table` names an .xlsx, .csv or .json file for one row a workbook. `resume=True` skips the
    files that an interrupted run finished. A file that fails has a Failure among the results.
    """
    complete = checked(SolveManyOptions, options)
    function, its_options = solving_function(options)
    return on_files(function, its_options, SOLVED_TAG, books, complete)
