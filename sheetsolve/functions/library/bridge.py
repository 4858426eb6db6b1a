"""Calling the `formulas` package's functions, with arguments that our runner has coerced."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from sheetsolve.cells.interruptions import Gap
from sheetsolve.cells.values import ErrorValue
from sheetsolve.functions.declare import GivesError, each
from sheetsolve.functions.library.checks import flattened
from sheetsolve.graph.nodes import Form


@dataclass(frozen=True)
class Borrowed:
    """One of the package's functions. Its submodule is imported at the first call."""

    module: str
    name: str

    def load(self) -> Any:
        return import_module(f"formulas.functions.{self.module}").FUNCTIONS[self.name]

    def doubt(self, arguments: str) -> Gap:
        return Gap(f"calls {self.name} with {arguments}, for which sheetsolve has no sure answer")

    def __call__(self, *arguments: Any) -> Any:
        """A number or a text. An error value is raised as a Failure."""
        from formulas import XlError

        function = self.load()
        given = [_exported(argument) for argument in arguments if argument is not None]
        try:
            result = np.asarray(function(*given), object).item()
        except Exception as error:
            raise self.doubt("these arguments") from error
        if isinstance(result, XlError):
            # The arguments have the right types, so its #VALUE! is an exception that it swallowed.
            if str(result) == ErrorValue.VALUE.value:
                raise self.doubt("these arguments")
            raise GivesError(ErrorValue(str(result)))
        if isinstance(result, str):
            return str(result)
        if isinstance(result, complex) or not np.isfinite(float(result)):
            raise GivesError(ErrorValue.NUM)
        return float(result)


def _exported(argument: Any) -> Any:
    """A range as the package wants it. An error in it is the result."""
    if not isinstance(argument, list):
        return argument
    from schedula import EMPTY

    flattened(argument)
    return np.array([[EMPTY if x is None else x for x in row] for row in argument], object)


def bridge(
    module: str, names: str, line: str, form: Form, guard: Callable[..., Any] = Borrowed.__call__
) -> dict[str, Borrowed]:
    """`guard` is given the package's function and then the arguments, and makes the call."""
    borrowed = {name: Borrowed(module, name) for name in names.split()}
    for name, function in borrowed.items():
        each(name, line, form, native=False)(partial(guard, function))
    return borrowed
