"""`sheetsolve regress`."""

import argparse
from typing import Any

import sheetsolve
from sheetsolve.cli.options import add_encoding_option, mapping
from sheetsolve.cli.progress import ProgressLine
from sheetsolve.cli.solving import add_fit_options, add_report_option, choose_reports
from sheetsolve.errors import SheetsolveError
from sheetsolve.results.base import Result

SUMMARY = "fit a regression to a table of data, and write it as a live workbook"
USAGE = "DATA --y COLUMN --x TERM"


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not value.strip():
        raise argparse.ArgumentTypeError(f"write {text!r} as COLUMN=VALUE")
    return name, value


def _numbers(text: str) -> list[float]:
    try:
        return [float(piece) for piece in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"write {text!r} as numbers, like 4,8.5") from None


def _cuts(text: str) -> tuple[str, list[float]]:
    name, points = _pair(text)
    return name, _numbers(points)


def _cap(text: str) -> tuple[str, float | None]:
    if "=" not in text:
        return text, None
    name, (percentile, *more) = _cuts(text.removesuffix("%"))
    if more:
        raise argparse.ArgumentTypeError(f"give one percentile in {text!r}, like 97.5")
    return name, percentile


def _add_term_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--y", metavar="COLUMN", required=True, help='as Weight or "log(Weight)"')
    group.add_argument(
        "--x",
        metavar="TERM",
        action="extend",
        nargs="+",
        required=True,
        help='as Age, "Age^2", "log(Age)" or "Age*Region"; a column of texts gives categories',
    )
    group.add_argument(
        "--category", metavar="COLUMN", action="append", help="take its numbers as categories"
    )
    group.add_argument("--no-intercept", dest="intercept", action="store_false")
    group.add_argument(
        "--standardize", action="store_true", help="give each term mean 0 and standard deviation 1"
    )
    group.add_argument(
        "--segments",
        metavar="COLUMN=CUTS",
        action="append",
        type=_cuts,
        help="a slope for each segment, as Age=4,8",
    )
    group.add_argument(
        "--cap",
        metavar="COLUMN[=PERCENTILE]",
        action="append",
        type=_cap,
        help="lower the values above a percentile to it (default: 99)",
    )
    group.add_argument("--cap-flag", action="store_true", help="add a term that marks capped rows")
    group.add_argument("--weights", metavar="COLUMN", help="of each row's squared error")
    group.add_argument("--l1", metavar="SIZE", type=float, help="a lasso penalty")
    group.add_argument("--l2", metavar="SIZE", type=float, help="a ridge penalty")


def add_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA", help="a CSV file or a workbook")
    command.add_argument("--sheet", metavar="NAME", help="the sheet that holds the data")
    add_encoding_option(command)
    _add_term_options(command.add_argument_group("the model"))
    group = command.add_argument_group("predictions and checks")
    rows = group.add_mutually_exclusive_group()
    rows.add_argument("--predict", metavar="FILE", help="a table of new rows")
    rows.add_argument(
        "--at", metavar="COLUMN=VALUE", action="append", type=_pair, help="a value of one new row"
    )
    add_fit_options(group)
    group.add_argument("--seed", metavar="N", type=int, help="for the random rows (default: 0)")
    add_report_option(group, "residuals (every row)")
    group = command.add_argument_group("output (default: NAME.solved.xlsx beside the data)")
    where = group.add_mutually_exclusive_group()
    where.add_argument("-o", "--output", metavar="FILE")
    where.add_argument("--out-dir", metavar="FOLDER")
    where.add_argument("--dry-run", dest="write", action="store_false", help="write nothing")


def run(options: dict[str, Any], progress: ProgressLine) -> Result:
    choose_reports(options)
    for name in options.keys() & {"segments", "cap"}:
        options[name] = mapping(f"--{name}", options[name])
    if pairs := options.pop("at", None):
        options["predict"] = {name: [value] for name, value in pairs}
        if len(options["predict"]) < len(pairs):
            raise SheetsolveError("--at gives one new row. For several, use --predict FILE.")
    return sheetsolve.regress(progress=progress.solving, **options)
