"""Options for how a model is solved and reported."""

import argparse
from typing import Any

_USUAL_REPORTS = ["summary", "regression", "diagnostics"]


def add_solving_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--method",
        choices=["auto", "simplex", "grg", "evolutionary", "descent"],
        help="auto follows the model's structure; descent nudges each variable by 1%%",
    )
    group.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        help="then keep the best point found (default: 60)",
    )
    add_report_option(
        group, "residuals (every row), answer, sensitivity, limits, feasibility or all"
    )
    group.add_argument("--rmse-cell", metavar="CELL", help="an empty cell for a fit's RMSE formula")
    add_fit_options(group)
    group.add_argument(
        "--log-likelihood",
        action="store_true",
        help="the objective is one (or its negative), so give standard errors",
    )


def add_report_option(group: argparse._ArgumentGroup, choices: str) -> None:
    group.add_argument(
        "--report",
        metavar="NAME",
        dest="reports",
        action="extend",
        type=lambda text: text.lower().split(","),
        help=f"also add: {choices}; none adds no sheet",
    )


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add_fit_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--confidence", metavar="SHARE", type=share, help="of the intervals (default: 0.95)"
    )
    group.add_argument(
        "--stability", action="store_true", help="refit 100 times on random halves of the rows"
    )
    group.add_argument(
        "--holdout",
        metavar="SHARE",
        type=share,
        help="the RMSE on this share of the rows, as 0.3, when it is left out of the fit",
    )


def choose_reports(options: dict[str, Any]) -> None:
    """--report adds to the usual sheets, where the Python keyword lists every sheet."""
    if (reports := options.get("reports")) and "none" not in reports:
        options["reports"] = [*reports, *_USUAL_REPORTS]
