"""Solving a workbook's model and writing the answer back."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, cast, get_args

import numpy as np

from sheetsolve.api.recalc import EngineName, check_choice, usable_seed
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import SOLVED_TAG, OutputLike, PathLike, Target, destination, naming
from sheetsolve.files.saving import save
from sheetsolve.fitting import rmse
from sheetsolve.fitting.statistics import Statistics
from sheetsolve.model import saved
from sheetsolve.model.choice import Request, choose, home_sheet
from sheetsolve.model.compilation import Engine
from sheetsolve.model.model import Goal, Model
from sheetsolve.reports import sheets
from sheetsolve.results.base import SOLVED, Failure, Status
from sheetsolve.results.solve import SheetResults, SolveResult
from sheetsolve.solvers.problem import Limits, Progress
from sheetsolve.solving import solution
from sheetsolve.solving.solution import Method
from sheetsolve.xlsx.new_sheet import NewSheet

Report = Literal[
    "summary",
    "regression",
    "diagnostics",
    "residuals",
    "answer",
    "sensitivity",
    "limits",
    "feasibility",
    "all",
    "none",
]


class ModelOptions(TypedDict, total=False):
    sheet: str | None
    minimize: str | None
    maximize: str | None
    target: tuple[str, float] | None
    by: str | None
    subject_to: str | Sequence[str]
    allow_negative: bool
    keep_integers: bool
    set: Mapping[str, Any] | None


class FitOptions(TypedDict, total=False):
    confidence: float
    stability: bool
    holdout: float | None


class SolveOptions(ModelOptions, FitOptions, total=False):
    log_likelihood: bool
    method: Method
    engine: EngineName
    time_limit: float
    seed: int
    reports: str | Sequence[Report]
    rmse_cell: str | None
    progress: Callable[[Progress], None] | None
    output: OutputLike | None
    out_dir: PathLike | None
    in_place: bool
    write: bool


def request(options: ModelOptions, known: type) -> Request:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    target = options.get("target")
    if target is not None and not (isinstance(target, tuple | list) and len(target) == 2):
        raise SheetsolveError(f'target takes a cell and a value, as ("B5", 100), not {target!r}.')
    goals = {
        Goal.MINIMIZE: options.get("minimize"),
        Goal.MAXIMIZE: options.get("maximize"),
        Goal.TARGET: target[0] if target else None,
    }
    given = [goal for goal, cell in goals.items() if cell is not None]
    if len(given) > 1:
        raise SheetsolveError("give only one of --minimize, --maximize and --target.")
    goal, constraints = (given or [Goal.MINIMIZE])[0], options.get("subject_to", ())
    return Request(
        options.get("sheet"),
        goals[goal],
        goal,
        float(target[1]) if target else 0.0,
        options.get("by"),
        [constraints] if isinstance(constraints, str) else constraints,
        options.get("allow_negative", False),
        options.get("keep_integers", False),
    )


def apply_settings(document: Document, wanted: Request, settings: Mapping[str, Any] | None) -> None:
    """An address with no sheet is on the model's sheet."""
    if settings:
        modelled = saved.sheets_with_models(document.calculator.book)
        home = home_sheet(document.calculator, wanted)
        document.set(settings, modelled[0] if home is None and len(modelled) == 1 else home)


def _share(name: str, given: float) -> float:
    """People give 0.95 or 95."""
    if not 0 < given < 100 or given == 1:
        raise SheetsolveError(f"the {name} is {given:g}. Give a share between 0 and 1.")
    return given / 100 if given > 1 else given


def _reports(given: str | Sequence[str]) -> list[Report]:
    """Spelled as on the command line: with commas, in any case, and with "all" and "none"."""
    names = ",".join([given] if isinstance(given, str) else given).lower().replace(",", " ").split()
    for name in names:
        check_choice("report", name, (*sheets.REPORTS, "all", "none"))
    return [cast(Report, name) for name in sheets.REPORTS if name in names or "all" in names]


def statistics(options: SolveOptions) -> Statistics:
    holdout = options.get("holdout")
    return Statistics(
        confidence=_share("confidence", options.get("confidence", 0.95)),
        all_residuals="residuals" in options.get("reports", ()),
        stability=options.get("stability", False),
        holdout=None if holdout is None else _share("hold-out", holdout),
        log_likelihood=options.get("log_likelihood", False),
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
        wanted = request(options, SolveOptions)
        check_choice("method", options.get("method", "auto"), get_args(Method))
        check_choice("engine", options.get("engine", "compiled"), ("compiled", "formulas"))
        options = {**options, "seed": usable_seed(options.get("seed", 0))}
        options["reports"] = _reports(options.get("reports", sheets.USUAL))
        if not options.get("time_limit", 1) > 0:
            raise SheetsolveError("the time limit must be more than 0 seconds.")
        document = Document(book, wanted.sheet, options.get("seed", 0))
        with naming(document.path):
            where = options.get("output"), options.get("out_dir"), options.get("in_place", False)
            target = (
                destination(document.path, SOLVED_TAG, *where)
                if options.get("write", True)
                else None
            )
            notices = document.stale_notices()
            apply_settings(document, wanted, options.get("set"))
        return cls(document, options, target, notices, statistics(options)), wanted

    @property
    def reports(self) -> Sequence[str]:
        return self.options.get("reports", sheets.USUAL)

    def _engine(self) -> Engine | None:
        if self.options.get("engine") != "formulas":
            return None
        from sheetsolve.api import formulas_engine

        return partial(formulas_engine.evaluator, self.document)

    def solve(self, model: Model) -> solution.Solution:
        document, options = self.document, self.options
        given = options.get("rmse_cell")
        slot = rmse.named(document, model, given) if given else None
        with _interruptible() as interrupted:
            limits = Limits(
                options.get("time_limit", 60.0),
                options.get("seed", 0),
                interrupted,
                options.get("progress"),
            )
            found = solution.solve(
                document.calculator,
                model,
                options.get("method", "auto"),
                limits,
                self.reports,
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
        return replace(
            found, result=replace(result, rmse_cell=cell, notices=(*result.notices, *notices))
        )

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
        pages = [sheets.report_sheets(result, self.reports) for result in results]
        if more:
            pages[-1] += more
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

    An infeasible model is a result with that status. A request that cannot be carried out raises
    SheetsolveError.
    """
    run, wanted = Run.begin(book, options)
    with naming(run.document.path):
        return run.finish([run.solve(choose(run.document.calculator, wanted)).result])[0]


def solve_sheets(book: BookLike, **options: Unpack[SolveOptions]) -> SheetResults:
    """Solve the saved model of every sheet, in order, into one file."""
    run, wanted = Run.begin(book, options)
    calculator, path = run.document.calculator, run.document.path
    with naming(path):
        if wanted.sheet or wanted.objective or wanted.by:
            raise SheetsolveError(
                "--all-sheets solves the saved models. Give no sheet, objective or variables."
            )
        titles = [calculator.book.sheets[i].name for i in saved.sheets_with_models(calculator.book)]
        found: list[solution.Solution | Failure] = []
        for title in titles or [None]:  # type: ignore[list-item]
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
    return replace(result, status=Status.NO_SOLUTION, excel_code=5, message=message, objective=None)
