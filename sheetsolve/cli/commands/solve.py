"""`sheetsolve solve`."""

import argparse
from functools import partial
from typing import Any

import sheetsolve
from sheetsolve.cli import options as shared
from sheetsolve.cli.progress import ProgressLine
from sheetsolve.cli.solving import add_solving_options, choose_reports
from sheetsolve.errors import SheetsolveError
from sheetsolve.results.base import BatchResult, Result

SUMMARY = "find the optimum and write it back, with a Summary sheet"


def add_options(command: argparse.ArgumentParser) -> None:
    shared.add_input_options(command)
    shared.add_model_options(command)
    group = command.add_argument_group("solving")
    repeat = group.add_mutually_exclusive_group()
    repeat.add_argument("--all-sheets", action="store_true", help="solve every sheet's saved model")
    repeat.add_argument(
        "--each-row", action="store_true", help="solve the first row's model for every row below"
    )
    group.add_argument("--last-row", metavar="N", type=int, help="where --each-row stops")
    add_solving_options(group)
    shared.add_engine_options(command)
    shared.add_output_options(command, "solved")
    shared.add_batch_options(command, resumable=True)


def _many(books: list[str], **options: Any) -> BatchResult:
    """Looked up only here, as that imports it."""
    return sheetsolve.solve_many(books, **options)


def _each_row(options: dict[str, Any], progress: ProgressLine) -> Result:
    from sheetsolve.api.each_row import RepeatOptions, solve_each_row

    known = {"books", "last_row", *shared.BATCH_OPTIONS, *RepeatOptions.__annotations__}
    for name in sorted(options.keys() - known):
        option = "--" + name.replace("_", "-").replace("reports", "report")
        raise SheetsolveError(f"{option} does not apply to --each-row. Leave it out.")
    # For one workbook that is solved here, the table lists its rows rather than files.
    here = not shared.needs_batch({key: options[key] for key in options.keys() - {"table"}})
    own = {"table": options.pop("table", None)} if here else {}
    one = partial(solve_each_row, progress=partial(progress.counting, "rows"), **own)
    return shared.one_or_many(options, one, partial(_many, each_row=True), progress)


def run(options: dict[str, Any], progress: ProgressLine) -> Result:
    if options.pop("each_row", False):
        return _each_row(options, progress)
    if "last_row" in options:
        raise SheetsolveError("--last-row applies only to --each-row. Add that, or leave it out.")
    choose_reports(options)

    def one(book: str, all_sheets: bool = False, **rest: Any) -> Result:
        solve = sheetsolve.solve_sheets if all_sheets else sheetsolve.solve
        return solve(book, progress=progress.solving, **rest)

    return shared.one_or_many(options, one, _many, progress)
