"""The commands, and the Python function that each one calls.

A function is looked up in `sheetsolve` only when it is called, as that imports it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import sheetsolve
from sheetsolve.api.options import declarations
from sheetsolve.api.options.modes import solving_function
from sheetsolve.api.options.option import declared, only
from sheetsolve.cli.progress import ProgressLine
from sheetsolve.files.paths import RECALCULATED_TAG, SOLVED_TAG, is_one_file
from sheetsolve.fitting.designs.curves import CURVES
from sheetsolve.results.base import BatchResult, Result

Keywords = dict[str, Any]


@dataclass(frozen=True)
class Command:
    summary: str
    options: type
    run: Callable[[list[str], Keywords, ProgressLine], Result]
    usage: str = "BOOK"
    file: str = "BOOK"
    file_help: str = "a workbook"
    several_files: bool = False
    usual_output: str = f"NAME.{SOLVED_TAG}.xlsx beside the input"
    epilog: Callable[[], str] | None = None


def _is_batch(books: list[str], options: Keywords, its_options: type) -> bool:
    """One file runs in this process, unless an option that only a batch has calls for one."""
    of_a_batch = declared(declarations.ResumableOptions).keys() - declared(its_options).keys()
    return not is_one_file(books) or any(name in options for name in of_a_batch - {"jobs"})


def _batch(
    many: Callable[..., BatchResult], books: list[str], options: Keywords, line: ProgressLine
) -> Result:
    """A single file gives its own result."""
    result = many(books, progress=partial(line.counting, "files"), **options)
    return result.files[0] if is_one_file(books) else result


def _solve(books: list[str], options: Keywords, line: ProgressLine) -> Result:
    function, its_options = solving_function(options)
    if _is_batch(books, options, its_options):
        return _batch(sheetsolve.solve_many, books, options, line)
    progress = partial(line.counting, "rows") if "each_row" in options else line.solving
    solve: Callable[..., Result] = getattr(sheetsolve, function)
    return solve(books[0], progress=progress, **only(its_options, options))


def _recalc(books: list[str], options: Keywords, line: ProgressLine) -> Result:
    if _is_batch(books, options, declarations.RecalcOptions):
        return _batch(sheetsolve.recalc_many, books, options, line)
    return sheetsolve.recalc(books[0], **only(declarations.RecalcOptions, options))


def _verify(books: list[str], options: Keywords, line: ProgressLine) -> Result:
    if _is_batch(books, options, declarations.VerifyOptions):
        return _batch(sheetsolve.verify_many, books, options, line)
    return sheetsolve.verify(books[0], **only(declarations.VerifyOptions, options))


def _regress(files: list[str], options: Keywords, line: ProgressLine) -> Result:
    if "at" in options:
        options["predict"] = options.pop("at")
    return sheetsolve.regress(files[0], progress=line.solving, **options)


def _seek(books: list[str], options: Keywords, line: ProgressLine) -> Result:
    return sheetsolve.seek(books[0], **options)


def _show(books: list[str], options: Keywords, line: ProgressLine) -> Result:
    return sheetsolve.show(books[0], **options)


def _sweep(books: list[str], options: Keywords, line: ProgressLine) -> Result:
    return sheetsolve.sweep(books[0], progress=partial(line.counting, "points"), **options)


_ANY_BOOKS = "a workbook, a folder or a pattern"


def _rules() -> str:
    from sheetsolve.results.verify import RULES

    return "\n".join(["rules:", *(f"  {name:<21} {rule.summary}" for name, rule in RULES.items())])


def _curves() -> str:
    return "\n".join(["curves:", *(f"  {name:<21} {text}" for name, text in CURVES.items())])


COMMANDS = {
    "solve": Command(
        "find the optimum and write it back, with a Summary sheet",
        declarations.SolveManyOptions,
        _solve,
        file_help=_ANY_BOOKS,
        several_files=True,
    ),
    "recalc": Command(
        "calculate every formula and store its value",
        declarations.RecalcManyOptions,
        _recalc,
        file_help=_ANY_BOOKS,
        several_files=True,
        usual_output=f"NAME.{RECALCULATED_TAG}.xlsx beside the input",
    ),
    "regress": Command(
        "fit a regression to a table of data, and write it as a live workbook",
        declarations.RegressFlags,
        _regress,
        usage="DATA --y COLUMN (--x TERM... | --equation TEXT | --x COLUMN --curve NAME...)",
        file="DATA",
        file_help="a CSV file or a workbook",
        usual_output=f"NAME.{SOLVED_TAG}.xlsx beside the data",
        epilog=_curves,
    ),
    "seek": Command(
        "Goal Seek to full precision, for one cell or for every row",
        declarations.SeekOptions,
        _seek,
        usage="BOOK --cell CELLS --to VALUE --by CELLS",
    ),
    "show": Command(
        "describe the models in a workbook, changing nothing", declarations.ShowOptions, _show
    ),
    "sweep": Command(
        "solve for each value of one or two inputs, or for each scenario",
        declarations.SweepOptions,
        _sweep,
        usage="BOOK (--vary CELL=FROM:TO:STEP | --scenarios FILE)",
    ),
    "verify": Command(
        "look for faults in values, Solver models, fits and formulas",
        declarations.VerifyManyOptions,
        _verify,
        usage="BOOK...",
        file_help=_ANY_BOOKS,
        several_files=True,
        epilog=_rules,
    ),
}
