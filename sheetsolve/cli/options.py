"""Options that several commands share."""

import argparse
import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any

from sheetsolve.cli.progress import ProgressLine
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import is_one_file
from sheetsolve.results.base import BatchResult, Result

BATCH_OPTIONS = {"jobs", "file_time_limit", "scheduler", "table", "resume"}
_ASSIGNMENT = re.compile(r"((?:'[^']*'|[^='])+)=(.*)", re.DOTALL)


def setting(text: str) -> tuple[str, object]:
    """The value is read as Excel reads what is typed into a cell, but is never a formula."""
    from sheetsolve.functions.spelling import text_number

    match = _ASSIGNMENT.fullmatch(text)
    if not match:
        raise argparse.ArgumentTypeError(f"write {text!r} as CELL=VALUE")
    cell, value = match[1].strip(), match[2].strip()
    if len(value) > 1 and value[0] == value[-1] == '"':
        return cell, value[1:-1]
    if re.fullmatch(r"[-+]?[\d.]*\d,(\d{1,2}|\d{4,})|[-+]?0,\d+", value):
        raise argparse.ArgumentTypeError(
            f"write {value} with a decimal point, or in double quotes if it is text"
        )
    if value.upper() in ("TRUE", "FALSE", ""):
        return cell, value.upper() == "TRUE" if value else None
    number = text_number(value)
    if number is not None and number != text_number(value, True):
        if not re.search(r"^\d{4}-\d+-\d|[a-z]{3}.*\d{4}", value, re.IGNORECASE):
            raise argparse.ArgumentTypeError(
                f"{value} is ambiguous. Write a date as 2021-03-01, a fraction as 0.5, or text in "
                "double quotes"
            )
        return cell, datetime(1899, 12, 30) + timedelta(number + (number < 60))
    return cell, value if number is None else number


def number(text: str) -> float:
    """As Excel reads it, so 5% is 0.05."""
    _, value = setting(f"number={text}")
    if not isinstance(value, float):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number")
    return value


def _target(text: str) -> tuple[str, float]:
    cell, value = setting(text)
    if not isinstance(value, float):
        raise argparse.ArgumentTypeError(f"write {text!r} as CELL=NUMBER")
    return cell, value


def add_model_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "what to solve (default: the saved Solver model, else the fit that the formulas show)"
    )
    goal = group.add_mutually_exclusive_group()
    goal.add_argument("--minimize", metavar="CELL")
    goal.add_argument("--maximize", metavar="CELL")
    goal.add_argument("--target", metavar="CELL=VALUE", type=_target)
    group.add_argument(
        "--by", metavar="CELLS", action="append", help="the cells to change, as H3:H4,K2"
    )
    group.add_argument(
        "--subject-to",
        metavar="RULE",
        action="append",
        help='a constraint, as "B2:B9<=C2:C9" or "B2:B9 integer"',
    )
    group.add_argument(
        "--allow-negative", action="store_true", help="lift a saved model's non-negative option"
    )
    group.add_argument(
        "--keep-integers", action="store_true", help="enforce integers that a saved model ignores"
    )


def add_input_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--sheet", metavar="NAME", help="the sheet to work on")
    command.add_argument(
        "--set", metavar="CELL=VALUE", action="append", type=setting, help="change an input first"
    )


def add_output_options(command: argparse.ArgumentParser, word: str) -> None:
    group = command.add_argument_group(f"output (default: NAME.{word}.xlsx beside the input)")
    where = group.add_mutually_exclusive_group()
    where.add_argument("-o", "--output", metavar="FILE")
    where.add_argument("--out-dir", metavar="FOLDER")
    where.add_argument("--in-place", action="store_true")
    where.add_argument("--dry-run", dest="write", action="store_false", help="write nothing")


def add_engine_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--engine",
        choices=["compiled", "formulas"],
        help="what evaluates the formulas (default: compiled)",
    )
    command.add_argument(
        "--seed", metavar="N", type=int, help="for RAND and for searches (default: 0)"
    )


def add_encoding_option(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--encoding",
        metavar="NAME",
        help="of CSV files, as cp1250 (default: UTF-8, UTF-16 or Windows-1252, as each shows)",
    )


def add_table_option(group: argparse._ActionsContainer, each: str) -> None:
    group.add_argument(
        "--table", metavar="FILE", help=f"also write one row a {each}, as .xlsx, .csv or .json"
    )


def add_scheduler_option(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster, as tcp://HOST:8786"
    )


def add_batch_options(command: argparse.ArgumentParser, resumable: bool = False) -> None:
    command.add_argument(
        "books", metavar="BOOK", nargs="+", help="a workbook, a folder or a pattern"
    )
    group = command.add_argument_group("several files")
    group.add_argument(
        "--jobs", metavar="N", type=int, help="processes (default: one for each core)"
    )
    group.add_argument(
        "--file-time-limit",
        metavar="SECONDS",
        type=float,
        help="give up on a file after this (default: 600)",
    )
    add_table_option(group, "file")
    add_scheduler_option(group)
    if resumable:
        group.add_argument(
            "--resume", action="store_true", help="skip the files that an interrupted run finished"
        )


def mapping(option: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A repeatable option's names and values, in the order in which they take effect."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.pop(name, value) != value:
            raise SheetsolveError(f"{option} names {name} twice. Give it once.")
        found[name] = value
    return found


def keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The repeatable options as the Python functions take them."""
    if "set" in options:
        options["set"] = mapping("--set", options["set"])
    if "by" in options:
        options["by"] = ",".join(options["by"])
    return options


def needs_batch(options: dict[str, Any]) -> bool:
    return not is_one_file(options["books"]) or bool(options.keys() & (BATCH_OPTIONS - {"jobs"}))


def one_or_many(
    options: dict[str, Any],
    one: Callable[..., Result],
    many: Callable[..., BatchResult],
    progress: ProgressLine,
) -> Result:
    """A single file gives its own result, and runs in this process unless it needs a batch."""
    batch, books = needs_batch(options), options.pop("books")
    if not batch:
        options.pop("jobs", None)
        return one(books[0], **options)
    result = many(books, progress=progress.files, **options)
    return result.files[0] if is_one_file(books) else result
