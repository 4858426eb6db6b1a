"""Solving a workbook's model and writing the answer back."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Unpack

import numpy as np

from sheetsolve.api.options.declarations import ModelOptions, SolveOptions
from sheetsolve.api.options.modes import refuse_a_model
from sheetsolve.api.options.option import checked
from sheetsolve.api.recalc import output_target
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import SOLVED_TAG, Target, naming
from sheetsolve.files.saving import save
from sheetsolve.fitting import rmse
from sheetsolve.fitting.statistics import Statistics
from sheetsolve.model import saved
from sheetsolve.model.choice import Request, choose, home_sheet
from sheetsolve.model.compilation import Engine
from sheetsolve.model.model import Goal, Model
from sheetsolve.reports import sheets
from sheetsolve.reports.predictions import predictions_sheet
from sheetsolve.results.base import SOLVED, Failure, Status
from sheetsolve.results.predictions import Prediction
from sheetsolve.results.solve import SheetResults, SolveResult
from sheetsolve.solvers.problem import Limits
from sheetsolve.solving import solution
from sheetsolve.solving.pipeline import ExcelCode
from sheetsolve.xlsx.new_sheet import NewSheet


def request(options: ModelOptions) -> Request:
    objective, goal, value = options["minimize"], Goal.MINIMIZE, 0.0
    if options["maximize"] is not None:
        objective, goal = options["maximize"], Goal.MAXIMIZE
    elif options["target"] is not None:
        (objective, value), goal = options["target"], Goal.TARGET
    return Request(
        options["sheet"],
        objective,
        goal,
        value,
        options["by"],
        options["subject_to"],
        options["allow_negative"],
        options["keep_integers"],
        options["hold"],
    )


def apply_settings(document: Document, wanted: Request, settings: Mapping[str, Any] | None) -> None:
    """An address with no sheet is on the model's sheet."""
    if settings:
        modelled = saved.sheets_with_models(document.calculator.book)
        home = home_sheet(document.calculator, wanted)
        document.set(settings, modelled[0] if home is None and len(modelled) == 1 else home)


def _statistics(document: Document, options: SolveOptions) -> Statistics:
    return Statistics(
        confidence=options["confidence"],
        all_residuals="residuals" in options["reports"],
        stability=options["stability"],
        holdout=options["holdout"],
        log_likelihood=options["log_likelihood"],
        at={name: document.encoded(items) for name, items in (options["at"] or {}).items()},
    )


@contextmanager
def _interruptible() -> Iterator[Callable[[], bool]]:
    """A first Ctrl-C ends the search and keeps its best point. A second one stops at once."""
    pressed: list[int] = []
    ours = threading.current_thread() is threading.main_thread() and (
        signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )

    def handle(number: int, _: object) -> None:
        pressed.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    if ours:
        signal.signal(signal.SIGINT, handle)
    try:
        yield lambda: bool(pressed)
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Run:
    document: Document
    options: SolveOptions
    target: Target | None
    notices: list[str]
    statistics: Statistics
    names: dict[int, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def begin(cls, book: BookLike, options: SolveOptions) -> tuple["Run", Request]:
        """`options` are already checked."""
        wanted = request(options)
        document = Document(book, wanted.sheet, options["seed"])
        with naming(document.path):
            target = output_target(document, SOLVED_TAG, options)
            notices = document.stale_notices()
            apply_settings(document, wanted, options["set"])
        return cls(document, options, target, notices, _statistics(document, options)), wanted

    def _engine(self) -> Engine | None:
        if self.options["engine"] != "formulas":
            return None
        from sheetsolve.files import formulas_engine

        return partial(formulas_engine.evaluator, self.document)

    def solve(self, model: Model) -> solution.Solution:
        document, options = self.document, self.options
        given = options["rmse_cell"]
        slot = rmse.named(document, model, given) if given else None
        with _interruptible() as interrupted:
            limits = Limits(
                options["time_limit"],
                options["seed"],
                interrupted,
                options["progress"],
            )
            found = solution.solve(
                document.calculator,
                model,
                options["method"],
                limits,
                options["reports"],
                self._engine(),
                self.statistics,
            )
        result = found.result
        if result.status not in SOLVED:
            return found
        cell = None
        notices: list[str] = []
        if slot := slot or (rmse.labelled(document, model) if result.fit else None):
            cell, notices = rmse.place(document, slot, found.rmse_formula, found.watched)
        names, remarks = saved.to_keep(document.calculator, model, found.engine)
        notices += remarks
        if names:
            self.names[model.sheet] = names
        result = replace(result, predictions=self.dated(result.predictions))
        return replace(
            found, result=replace(result, rmse_cell=cell, notices=(*result.notices, *notices))
        )

    def dated(self, found: tuple[Prediction, ...]) -> tuple[Prediction, ...]:
        """Only a cell's format tells that its number is a date."""
        cells = found[0].origins.inputs if found else {}
        formats = {name: self.document.formats.of(cell) for name, cell in cells.items()}
        if not (names := [name for name, own in formats.items() if own and own.is_moment]):
            return found
        zero = (
            datetime(1904, 1, 1)
            if self.document.calculator.book.date1904
            else datetime(1899, 12, 30)
        )
        days = dict.fromkeys(names, zero)
        return tuple(replace(one, origins=one.origins._replace(day_zero=days)) for one in found)

    def finish(
        self, results: Sequence[SolveResult], more: Sequence[NewSheet] = ()
    ) -> list[SolveResult]:
        """Write the file, unless there is neither a solution nor a report that explains why."""
        document = self.document
        document.calculator.calculate()
        uncomputed, gaps = document.uncomputed()
        results = [
            replace(
                r,
                file=document.path,
                uncomputed=uncomputed,
                notices=(*self.notices, *r.notices, *gaps),
            )
            for r in results
        ]
        pages = [sheets.report_sheets(result, self.options["reports"]) for result in results]
        if more:
            pages[-1] += more
        for own, result in zip(pages, results):
            if result.fit and result.predictions:
                own.append(predictions_sheet(result.fit, result.predictions))
        if self.target is None or not (any(pages) or any(r.status in SOLVED for r in results)):
            return results
        patch = document.patch()
        for sheet, names in self.names.items():
            patch.define(sheet, names)
        added = [tuple(map(patch.add_sheet, own)) for own in pages]
        output = save(document, patch, self.target)
        return [replace(r, output=output, reports=names) for r, names in zip(results, added)]


def solve(book: BookLike, **options: Unpack[SolveOptions]) -> SolveResult:
    """Solve a workbook's model, and write the answer with its reports.

    The model is the one given by `minimize`, `maximize` or `target` with `by` and `subject_to`;
    else the one that Solver saved; else the fit that the formulas show. The result goes to
    `output`, into `out_dir`, over the input with `in_place`, or else to a new file beside it.
    With `write=False`, or with no solution, nothing is written.

    A least-squares model gets its statistics in `fit`. `stability` adds refits on random halves of
    the rows, and `holdout` the RMSE on that share of them when it is left out of the fit.
    `log_likelihood` says that the objective is one, so that it gets standard errors too.
    `at` gives each column of a fit's data a new value, or a list of them, for `predictions`.

    An infeasible model is a result with that status. A request that cannot be carried out raises
    SheetsolveError.
    """
    run, wanted = Run.begin(book, checked(SolveOptions, options))
    with naming(run.document.path):
        return run.finish([run.solve(choose(run.document.calculator, wanted)).result])[0]


def solve_sheets(book: BookLike, **options: Unpack[SolveOptions]) -> SheetResults:
    """Solve the saved model of every sheet, in order, into one file."""
    options = checked(SolveOptions, options)
    refuse_a_model(options)
    run, wanted = Run.begin(book, options)
    calculator, path = run.document.calculator, run.document.path
    with naming(path):
        modelled = saved.sheets_with_models(calculator.book)
        titles: list[str | None] = [calculator.book.sheets[i].name for i in modelled]
        found: list[solution.Solution | Failure] = []
        for title in titles or [None]:
            try:
                found.append(run.solve(choose(calculator, replace(wanted, sheet=title))))
            except SheetsolveError as error:
                if len(titles) < 2:
                    raise
                found.append(Failure.of(error.message, error.cell, path))
        calculator.calculate()
        solved = [_still_true(run.document, one) for one in found if not isinstance(one, Failure)]
        finished = iter(run.finish(solved))
    results = tuple(one if isinstance(one, Failure) else next(finished) for one in found)
    status = max((result.status for result in results), key=list(Status).index)
    output = next((r.output for r in results if not isinstance(r, Failure)), None)
    return SheetResults(status, results, path, output)


def _still_true(document: Document, found: solution.Solution) -> SolveResult:
    """Solving a later sheet may have moved cells that an earlier model reads."""
    now, result = document.calculator.store.numbers[found.watched], found.result
    if result.status not in SOLVED or np.allclose(now, found.values, rtol=1e-12, atol=0):
        return result
    message = "It was solved, but solving a later sheet then changed its cells. Solve it again."
    code = int(ExcelCode.NO_FEASIBLE_POINT)
    return replace(
        result, status=Status.NO_SOLUTION, excel_code=code, message=message, objective=None
    )
