"""What an option is, and how keywords are checked against their declarations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any, TypeVar, cast

from sheetsolve.errors import SheetsolveError

Options = TypeVar("Options", bound=Mapping[str, object])


class Unfit(Exception):
    """A value that an option cannot take. The message says what to give instead."""


class Section(StrEnum):
    """The headings of `--help`, in order."""

    GENERAL = "options"
    GOAL = "what to seek"
    POINTS = "the points"
    TERMS = "the model"
    EQUATION = "an equation in place of terms"
    MODEL = "what to solve (default: the saved Solver model, else the fit that the formulas show)"
    SOLVING = "solving"
    PREDICTIONS = "predictions"
    FIT = "a fit's statistics"
    CHECKS = "further checks"
    JUDGING = "judging"
    REPORTS = "reports"
    OUTPUT = "output"
    FILES = "several files"


@dataclass(frozen=True, eq=False)
class Option:
    """It annotates a field of a TypedDict, which gives it its keyword and its type.

    A bool for the default makes it a switch on the command line.
    """

    section: Section | None  # None if only Python has it
    metavar: str
    help: str
    # Gives the value in the one form that the commands use, or raises Unfit. That form passes too.
    check: Callable[[Any], Any]
    default: Any = None
    parse: Callable[[str], Any] = str  # reads one word of the command line
    words: int | str | None = None  # how many follow the flag, if not one: 2, or "+" for any
    gather: Callable[[list[Any]], Any] | None = None  # lets the flag be repeated, and joins them
    flags: tuple[str, ...] = ()  # if not the keyword with hyphens
    one_of: str = ""  # options that share this word exclude each other

    def flag(self, keyword: str) -> str:
        return self.flags[-1] if self.flags else "--" + keyword.replace("_", "-")

    def checked(self, value: object, called: str) -> Any:
        if value is None and self.default in (None, ()):
            return self.default
        try:
            return self.check(value)
        except Unfit as advice:
            shown = " ".join(repr(value).split())
            if len(shown) > 60:
                shown = shown[:57] + "..."
            raise SheetsolveError(f"{called} is {shown}. {advice}") from None


@cache
def declared(options: type) -> Mapping[str, Option]:
    """The options of a TypedDict, by keyword."""
    return {keyword: field.__metadata__[0] for keyword, field in options.__annotations__.items()}


def required(options: type) -> frozenset[str]:
    keywords: frozenset[str] = vars(options)["__required_keys__"]
    return keywords


def _is_empty(value: object) -> bool:
    return isinstance(value, list) and not value


def checked(options: type[Options], given: Mapping[str, object]) -> Options:
    """Every one of the options: as given and checked, or else at its default."""
    known = declared(options)
    if unknown := given.keys() - known.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if missing := required(options) - given.keys():
        raise TypeError(f"missing keyword argument {min(missing)!r}")
    values = {keyword: option.default for keyword, option in known.items()}
    chosen: dict[str, str] = {}
    for keyword, value in given.items():
        option = known[keyword]
        if keyword in required(options) and value is None:
            raise SheetsolveError(f"{keyword} is None. It is needed, so give it a value.")
        values[keyword] = value = option.checked(value, keyword)
        # Python lets `write=False` overrule a place to write to.
        if option.one_of and not (value is option.default or value is False or _is_empty(value)):
            if option.one_of in chosen:
                raise SheetsolveError(f"give only one of {chosen[option.one_of]} and {keyword}.")
            chosen[option.one_of] = keyword
    return cast(Options, values)


def only(options: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given keywords that are among the options."""
    return {keyword: value for keyword, value in given.items() if keyword in declared(options)}
