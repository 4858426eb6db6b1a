"""`sheetsolve sweep`."""

import argparse
from functools import partial
from typing import Any

import sheetsolve
from sheetsolve.cli import options as shared
from sheetsolve.cli.progress import ProgressLine
from sheetsolve.results.base import Result

SUMMARY = "solve for each value of one or two inputs, or for each scenario"
USAGE = "BOOK (--vary CELL=FROM:TO:STEP | --scenarios FILE)"


def _varied(text: str) -> tuple[str, str]:
    cell, _, values = text.rpartition("=")
    if not cell.strip():
        raise argparse.ArgumentTypeError(f"write {text!r} as CELL=FROM:TO:STEP")
    return cell.strip(), values


def add_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("book", metavar="BOOK")
    group = command.add_argument_group("the points")
    group.add_argument(
        "--vary",
        metavar="CELL=FROM:TO:STEP",
        action="append",
        type=_varied,
        help="an input and its values, which may also be a list: CELL=1,2.5,4",
    )
    group.add_argument(
        "--scenarios", metavar="FILE", help="a CSV or a workbook: a cell heads each column"
    )
    group.add_argument(
        "--scenario-sheet", metavar="NAME", help="their sheet, in that file or else in BOOK"
    )
    shared.add_encoding_option(group)
    group.add_argument(
        "--watch", metavar="CELLS", action="append", help="what to record (default: the variables)"
    )
    group.add_argument("--no-solve", dest="solve", action="store_false", help="only recalculate")
    shared.add_input_options(command)
    shared.add_model_options(command)
    group = command.add_argument_group("solving")
    group.add_argument("--method", choices=["auto", "simplex", "grg", "evolutionary"])
    group.add_argument(
        "--time-limit", metavar="SECONDS", type=float, help="for each point (default: 60)"
    )
    group.add_argument("--seed", metavar="N", type=int, help="for RAND and searches (default: 0)")
    group.add_argument("--jobs", metavar="N", type=int, help="processes (default: 1)")
    shared.add_scheduler_option(group)
    shared.add_table_option(command, "point")
    shared.add_output_options(command, "solved")


def run(options: dict[str, Any], progress: ProgressLine) -> Result:
    vary = shared.mapping("--vary", options.pop("vary", []))
    return sheetsolve.sweep(vary=vary, progress=partial(progress.counting, "points"), **options)
