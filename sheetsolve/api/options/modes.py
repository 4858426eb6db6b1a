"""Which options go with `solve`, with its --all-sheets and with its --each-row."""

from collections.abc import Mapping
from typing import Any

from sheetsolve.api.options.declarations import (
    EachRowOptions,
    ResumableOptions,
    SolveManyOptions,
    SolveModeOptions,
    SolveOptions,
)
from sheetsolve.api.options.option import checked, declared, only
from sheetsolve.errors import SheetsolveError


def refuse_a_model(options: Mapping[str, Any]) -> None:
    if any(options.get(name) for name in ("sheet", "minimize", "maximize", "target", "by")):
        raise SheetsolveError(
            "--all-sheets solves the saved models. Give no sheet, objective or variables."
        )
    if options.get("hold"):
        raise SheetsolveError("--hold is for one model. Use --sheet in place of --all-sheets.")


def solving_function(given: Mapping[str, Any]) -> tuple[str, type]:
    """The name of the function that solves each file, and its options. Any others are refused."""
    mode = checked(SolveModeOptions, only(SolveModeOptions, given))
    if mode["each_row"]:
        allowed = declared(EachRowOptions).keys() | declared(ResumableOptions).keys() | mode.keys()
        for keyword, option in declared(SolveManyOptions).items():
            if keyword in given and keyword not in allowed:
                flag = option.flag(keyword)
                raise SheetsolveError(f"{flag} does not apply to --each-row. Leave it out.")
        return "solve_each_row", EachRowOptions
    if given.get("last_row") is not None:
        raise SheetsolveError("--last-row applies only to --each-row. Add that, or leave it out.")
    if mode["all_sheets"]:
        refuse_a_model(given)
        return "solve_sheets", SolveOptions
    return "solve", SolveOptions
