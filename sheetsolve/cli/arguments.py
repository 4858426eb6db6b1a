"""Building a command's arguments from the declarations of its options, and reading them back."""

import argparse
from collections.abc import Callable
from functools import wraps
from typing import Any

from sheetsolve.api.options.checks import Choice
from sheetsolve.api.options.option import Option, Section, Unfit, declared, required
from sheetsolve.errors import SheetsolveError


def _for_argparse(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    @wraps(parse, updated=())  # argparse names it, in "invalid float value"
    def read(text: str) -> Any:
        try:
            return parse(text)
        except Unfit as advice:
            raise argparse.ArgumentTypeError(str(advice)) from None

    return read


def _help(option: Option) -> str:
    text = option.help
    if isinstance(option.default, str):
        text += f" (default: {option.default})"
    elif type(option.default) in (int, float):
        text += f" (default: {option.default:g})"
    return text.replace("%", "%%")


def _settings(option: Option) -> dict[str, Any]:
    if isinstance(option.default, bool):
        return {"action": "store_false" if option.default else "store_true"}
    if isinstance(option.check, Choice):
        return {"choices": option.check.names}
    settings = {"type": _for_argparse(option.parse), "nargs": option.words}
    if option.gather:
        settings["action"] = "extend" if option.words else "append"
    names = tuple(option.metavar.split())
    return {**settings, "metavar": names if len(names) > 1 else option.metavar}


def add_options(parser: argparse.ArgumentParser, options: type, usual_output: str) -> None:
    for section in Section:
        group: argparse._ActionsContainer = parser
        if section is Section.OUTPUT:
            group = parser.add_argument_group(f"{section} (default: {usual_output})")
        elif section is not Section.GENERAL:
            group = parser.add_argument_group(section)
        rivals: dict[str, argparse._ActionsContainer] = {}
        for keyword, option in declared(options).items():
            if option.section is not section:
                continue
            if option.one_of and option.one_of not in rivals:
                rivals[option.one_of] = group.add_mutually_exclusive_group()
            rivals.get(option.one_of, group).add_argument(
                *(option.flags or [option.flag(keyword)]),
                dest=keyword,
                help=_help(option),
                required=keyword in required(options),
                **_settings(option),
            )


def keywords(options: type, parsed: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as Python takes them. An error here names the flag."""
    found = {}
    for keyword, value in parsed.items():
        option = declared(options)[keyword]
        flag = option.flag(keyword)
        try:
            gathered = option.gather(value) if option.gather else value
        except Unfit as fault:
            raise SheetsolveError(f"{flag} {fault}") from None
        found[keyword] = option.checked(gathered, flag)
    return found
