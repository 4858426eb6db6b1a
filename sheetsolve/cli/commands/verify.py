"""`sheetsolve verify`."""

import argparse
from typing import Any

from sheetsolve.cli import options as shared
from sheetsolve.cli.progress import ProgressLine
from sheetsolve.results.base import Result
from sheetsolve.results.verify import RULES, Severity

SUMMARY = "look for faults in values, Solver models, fits and formulas"
USAGE = "BOOK..."


def add_options(command: argparse.ArgumentParser) -> None:
    command.formatter_class = argparse.RawDescriptionHelpFormatter
    command.epilog = "rules:\n" + "\n".join(
        f"  {name:<21} {rule.summary}" for name, rule in RULES.items()
    )
    group = command.add_argument_group("further checks")
    group.add_argument(
        "--expect", metavar="TEST", action="append", help='an assertion, as "G7<1" or "B2:B9>=0"'
    )
    group.add_argument(
        "--set",
        metavar="CELL=VALUE",
        action="append",
        type=shared.setting,
        help="change an input before the assertions are tested",
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet that those two refer to")
    group.add_argument("--against", metavar="BOOK", help="list what differs from another version")
    group.add_argument(
        "--second-opinion", action="store_true", help="also calculate with the formulas package"
    )
    group = command.add_argument_group("judging")
    group.add_argument(
        "--ignore", metavar="RULES", action="append", help="switch off rules, joined by commas"
    )
    group.add_argument(
        "--fail-on",
        choices=[*map(str, Severity), "never"],
        help="the least severity that gives exit status 1 (default: warning)",
    )
    group.add_argument(
        "--time-limit", metavar="SECONDS", type=float, help="for solving each model (default: 10)"
    )
    group = command.add_argument_group("reports")
    group.add_argument("--html", metavar="FILE", help="write one page for all the workbooks")
    group.add_argument("--junit", metavar="FILE", help="write JUnit XML, for CI")
    shared.add_batch_options(command)


def run(options: dict[str, Any], progress: ProgressLine) -> Result:
    from sheetsolve.api.verify import verify, verify_many

    return shared.one_or_many(options, verify, verify_many, progress)
