"""Excel's Solver without Excel."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sheetsolve.api.each_row import solve_each_row
    from sheetsolve.api.many import recalc_many, solve_many
    from sheetsolve.api.recalc import recalc
    from sheetsolve.api.regress import regress
    from sheetsolve.api.seek import seek
    from sheetsolve.api.show import show
    from sheetsolve.api.solve import solve, solve_sheets
    from sheetsolve.api.sweep import sweep
    from sheetsolve.api.verify import verify, verify_many
    from sheetsolve.api.workbook import Workbook
    from sheetsolve.cells.values import ErrorValue
    from sheetsolve.errors import SheetsolveError
    from sheetsolve.results.base import BatchResult, Failure, Status
    from sheetsolve.results.each_row import EachRowResult
    from sheetsolve.results.fit import Fit
    from sheetsolve.results.recalc import RecalcResult
    from sheetsolve.results.regress import RegressResult
    from sheetsolve.results.seek import SeekResult
    from sheetsolve.results.show import ShowResult
    from sheetsolve.results.solve import SheetResults, SolveResult
    from sheetsolve.results.sweep import SweepResult
    from sheetsolve.results.verify import Finding, VerifyResult

__all__ = [
    "BatchResult",
    "EachRowResult",
    "ErrorValue",
    "Failure",
    "Finding",
    "Fit",
    "RecalcResult",
    "RegressResult",
    "SeekResult",
    "SheetResults",
    "SheetsolveError",
    "ShowResult",
    "SolveResult",
    "Status",
    "SweepResult",
    "VerifyResult",
    "Workbook",
    "recalc",
    "recalc_many",
    "regress",
    "seek",
    "show",
    "solve",
    "solve_each_row",
    "solve_many",
    "solve_sheets",
    "sweep",
    "verify",
    "verify_many",
]

# Each is imported when first used, so that `--help` does not wait for NumPy.
_HOMES = {
    "BatchResult": "results.base",
    "EachRowResult": "results.each_row",
    "ErrorValue": "cells.values",
    "Failure": "results.base",
    "Finding": "results.verify",
    "Fit": "results.fit",
    "RecalcResult": "results.recalc",
    "RegressResult": "results.regress",
    "SeekResult": "results.seek",
    "SheetResults": "results.solve",
    "SheetsolveError": "errors",
    "ShowResult": "results.show",
    "SolveResult": "results.solve",
    "Status": "results.base",
    "SweepResult": "results.sweep",
    "VerifyResult": "results.verify",
    "Workbook": "api.workbook",
    "recalc": "api.recalc",
    "recalc_many": "api.many",
    "regress": "api.regress",
    "seek": "api.seek",
    "show": "api.show",
    "solve": "api.solve",
    "solve_each_row": "api.each_row",
    "solve_many": "api.many",
    "solve_sheets": "api.solve",
    "sweep": "api.sweep",
    "verify": "api.verify",
    "verify_many": "api.verify",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
