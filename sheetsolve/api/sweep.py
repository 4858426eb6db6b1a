"""Solving or recalculating one workbook for many values of its inputs."""

import os
import pickle
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from sheetsolve.api.options.declarations import SweepOptions
from sheetsolve.api.options.option import checked
from sheetsolve.api.recalc import output_target
from sheetsolve.api.solve import apply_settings, request
from sheetsolve.arrays import Ints
from sheetsolve.cells.values import BLANK, UNCOMPUTABLE, ErrorValue, Values, flushed, select
from sheetsolve.engine.spills import behind_resizing
from sheetsolve.errors import SheetsolveError
from sheetsolve.files import cases
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import SOLVED_TAG, naming
from sheetsolve.files.saving import save
from sheetsolve.files.tables import table_path, write_table
from sheetsolve.files.writing import is_same_file
from sheetsolve.model.choice import Request, choose
from sheetsolve.model.description import outline
from sheetsolve.model.labels import Labels
from sheetsolve.model.locate import one_cell
from sheetsolve.reports.sweep import MOST_WATCHED, sweep_sheet
from sheetsolve.results.base import SOLVED, Failure, Status
from sheetsolve.results.sweep import SweepPoint, SweepResult, Value
from sheetsolve.solvers.problem import Limits
from sheetsolve.solvers.strategy import Method
from sheetsolve.solving import pipeline

# A run of points is one job, and each starts from the solution before it. The runs are the same
# wherever they are solved, and so the results are too.
_RUN = 25
_MOST_VARIABLES_WATCHED = 200
_MOST_VALUES = 5_000_000

_Run = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class _Plan:
    """All that a worker needs besides the workbook's bytes."""

    wanted: Request
    settings: Mapping[str, Any] | None
    cells: Sequence[str]
    watch: str | None
    solve: bool
    method: Method
    seconds: float
    seed: int


class _Sweeper:
    def __init__(self, document: Document, plan: _Plan) -> None:
        self.document, self.plan = document, plan
        self.calculator = calculator = document.calculator
        self.store = calculator.store
        if plan.solve:
            apply_settings(document, plan.wanted, plan.settings)
        else:
            document.set(plan.settings or {})
        self.model = choose(calculator, plan.wanted) if plan.solve else None
        self.home = self.model.sheet if self.model else document.sheet
        self.inputs = np.array([one_cell(calculator, c, self.home).slots[0] for c in plan.cells])
        self.variables = self.model.variables.slots if self.model else self.inputs[:0]
        self.watched = self._watched()
        self._check_inputs()
        self.names = [self.store.addresses(slots) for slots in (self.inputs, self.watched)]
        slots = np.append(self.inputs, self.variables)
        self._as_saved = self._held(self.inputs)
        self.restore = partial(calculator.set, slots, self._held(slots))

    def _held(self, slots: Ints) -> Values:
        return Values(self.store.numbers[slots], self.store.tags[slots])

    def _watched(self) -> Ints:
        if self.plan.watch is None:
            if self.model is None:
                raise SheetsolveError("--no-solve needs --watch, to name the cells to record.")
            return self.variables[:_MOST_VARIABLES_WATCHED]
        slots = self.document.slots(self.plan.watch, self.home).ravel()
        if len(slots) > MOST_WATCHED:
            raise SheetsolveError(f"--watch names more than {MOST_WATCHED:,} cells. Name fewer.")
        return np.array(list(dict.fromkeys(slots.tolist())))

    def _check_inputs(self) -> None:
        for cell, slot in zip(self.plan.cells, self.inputs.tolist()):
            address = str(self.store.address(slot))
            if slot in self.variables:
                raise SheetsolveError(
                    f"{address} is one of the model's variables, so solving would overwrite it. "
                    "Vary an input, name it in --hold too, or use --no-solve.",
                    address,
                )
            if (self.inputs == slot).sum() > 1:
                raise SheetsolveError(f"{address} is given twice. Give it once.", address)
            # This refuses a cell that cannot be set, such as a formula.
            self.document.set({cell: self.store.value(slot)}, self.home)

    def idle_inputs(self) -> list[str]:
        """Those that nothing recorded depends on, which is likely a mistyped cell."""
        model = self.model
        sides = [s for c in model.constraints for s in (c.left, c.right)] if model else []
        read = [s.slots for s in (*sides, model and model.objective) if s]
        recorded = np.concatenate([self.watched, *read])
        return [
            name
            for name, slot in zip(self.names[0], self.inputs[:, None])
            if not np.isin(recorded, np.append(self.calculator.affected(slot), slot)).any()
        ]

    def _records(self, names: Sequence[str], held: Values) -> list[dict[str, Value]]:
        """One for each row."""
        rows, decode = held.numbers.tolist(), self.calculator.book.texts.decode
        for i, j in np.argwhere(held.kinds).tolist():
            value = decode(rows[i][j], int(held.kinds[i, j]))
            rows[i][j] = str(value) if isinstance(value, ErrorValue) else value
        return [dict(zip(names, row)) for row in rows]

    def _values(self, names: Sequence[str], slots: Ints) -> dict[str, Value]:
        return self._records(names, self._held(slots[None]))[0]

    def at_once(self, asked: _Run) -> dict[int, SweepPoint]:
        """Those of the points that the graph can give together, by their positions."""
        if self.model is not None:
            return {}
        given = self.document.encoded(chain.from_iterable(asked)).reshape(len(asked), -1)
        points = select(given.kinds == BLANK, self._as_saved, given)
        points = Values(flushed(points.numbers), points.tags)
        calculator, inputs, watched = self.calculator, self.inputs, self.watched
        self.enter(asked[0])
        calculator.calculate()
        if behind_resizing(calculator, inputs, watched, points.numbers[0]).any():
            return {}
        with calculator.trying(inputs, watched) as cone:
            found, left = cone.at_once(points)
        done = np.flatnonzero(~left)
        records = (
            self._records(self.names[0], points[done]),
            self._records(self.names[1], found[done]),
        )
        return {
            position: SweepPoint(entered, Status.DONE, None, recorded)
            for position, entered, recorded in zip(done.tolist(), *records)
        }

    def enter(self, values: Sequence[Any]) -> None:
        self.restore()
        given = {cell: value for cell, value in zip(self.plan.cells, values) if value is not None}
        self.document.set(given, self.home)

    def unanswered(self, status: Status, message: str) -> SweepPoint:
        inputs = self._values(self.names[0], self.inputs)
        return SweepPoint(inputs, status, None, dict.fromkeys(self.names[1]), message)

    def _recorded(self, status: Status, message: str = "") -> SweepPoint:
        uncomputed = self.watched[self.store.tags[self.watched] == UNCOMPUTABLE]
        if uncomputed.size:
            message = " ".join(self.document.gap(int(uncomputed[0])))
            status = status if self.model else Status.ERROR
        objective = self.model.objective if self.model else None
        return SweepPoint(
            self._values(self.names[0], self.inputs),
            status,
            float(self.store.numbers[objective.slots[0]]) if objective else None,
            self._values(self.names[1], self.watched),
            message,
        )

    def points(self, run: _Run) -> Iterator[SweepPoint]:
        plan, calculator = self.plan, self.calculator
        warm = pipeline.WarmStart()
        for values in run:
            self.enter(values)
            if self.model is None:
                calculator.calculate()
                yield self._recorded(Status.DONE)
                continue
            limits = Limits(plan.seconds, plan.seed)
            found = pipeline.answer(calculator, self.model, plan.method, limits, warm)
            found = pipeline.confirmed(calculator, self.model, found)
            record = self.unanswered if found.x is None else self._recorded
            yield record(found.status, found.wording.remark)


@lru_cache(1)
def _workers_own(content: bytes, pickled_plan: bytes) -> _Sweeper:
    """Opened once for all the runs that come to this process."""
    plan = pickle.loads(pickled_plan)
    return _Sweeper(Document(content, plan.wanted.sheet, plan.seed), plan)


def _on_worker(content: bytes, pickled_plan: bytes, run: _Run) -> list[SweepPoint]:
    return list(_workers_own(content, pickled_plan).points(run))


def _points(
    sweeper: _Sweeper, content: bytes, runs: list[_Run], jobs: int | None, scheduler: str | None
) -> Generator[tuple[int, SweepPoint], None, None]:
    """Each point with the number of its run."""
    if jobs in (None, 1) and scheduler is None:
        yield from ((i, point) for i, run in enumerate(runs) for point in sweeper.points(run))
        return
    from sheetsolve.batch import pool

    plan = pickle.dumps(sweeper.plan)
    work = (partial(_on_worker, content, plan, run) for run in runs)
    with closing(pool.run(work, jobs, None, scheduler)) as finished:
        for i, made in finished:
            if not isinstance(made, Failure):
                yield from ((i, point) for point in made)
                continue
            for values in runs[i]:
                sweeper.enter(values)
                yield i, sweeper.unanswered(Status.ERROR, made.message)


def _all_points(
    sweeper: _Sweeper,
    asked: _Run,
    jobs: int | None,
    scheduler: str | None,
    progress: Callable[[int, int], None] | None,
) -> list[SweepPoint]:
    found = sweeper.at_once(asked)
    if found and progress:
        progress(len(found), len(asked))
    left = [position for position in range(len(asked)) if position not in found]
    positions = [left[i : i + _RUN] for i in range(0, len(left), _RUN)]
    runs: list[_Run] = [[asked[position] for position in run] for run in positions]
    waiting = list(map(iter, positions))
    if runs:
        with closing(_points(sweeper, sweeper.document.content, runs, jobs, scheduler)) as finished:
            for run, point in finished:
                found[next(waiting[run])] = point
                if progress:
                    progress(len(found), len(asked))
    return [found[position] for position in range(len(asked))]


def _status(points: Sequence[SweepPoint]) -> Status:
    statuses = {point.status for point in points}
    if statuses.isdisjoint({*SOLVED, Status.DONE}):
        return Status.NO_SOLUTION
    unsettled = statuses & {Status.ERROR, Status.NO_SOLUTION}
    return Status.INCOMPLETE if unsettled else Status.DONE


def _result(
    sweeper: _Sweeper, asked: cases.Cases, points: list[SweepPoint], notices: list[str]
) -> SweepResult:
    if all(point.status is Status.ERROR for point in points):
        raise SheetsolveError(points[0].message)
    sweeper.restore()
    calculator, model, store = sweeper.calculator, sweeper.model, sweeper.store
    calculator.calculate()
    labels = Labels(store)
    names: dict[str, str] = {}
    objective = [model.objective.slots] if model and model.objective else []
    for slots in (sweeper.watched, *sweeper.inputs[:, None], *objective):
        names |= zip(store.addresses(slots), labels.short(slots))
    notices += [
        f"Nothing recorded depends on {cell}. Check that cell." for cell in sweeper.idle_inputs()
    ]
    if sweeper.plan.watch is None and len(sweeper.variables) > len(sweeper.watched):
        notices.append(
            f"Only the first {len(sweeper.watched)} variables are recorded. Choose with --watch."
        )
    if asked.names:
        points = [replace(point, name=name) for point, name in zip(points, asked.names)]
    return SweepResult(
        _status(points),
        tuple(points),
        outline(calculator, model, labels, "") if model else None,
        calculator.book.sheets[sweeper.home].name,
        names,
        asked.shape,
        (
            *notices,
            *asked.notices,
            *(model.notices if model else ()),
            *sweeper.document.uncomputed()[1],
        ),
        sweeper.document.path,
    )


def sweep(book: BookLike, **options: Unpack[SweepOptions]) -> SweepResult:
    """Solve the model for each value of one or two inputs, or for each scenario.

    `vary` gives each cell its values, as a list or as "FROM:TO:STEP". `scenarios` is a CSV file,
    a workbook or a list of mappings, with a cell at the head of each column; `scenario_sheet`
    alone means a sheet of `book`. `watch` names the cells to record (default: the variables).
    With `solve=False` the workbook is only recalculated. `encoding` is the CSV file's.

    The output is the workbook as it was, with a Sweep sheet. The points are solved in this
    process, in `jobs` processes, or on the Dask cluster at the address `scheduler`. The other
    options are those of `solve`.
    """
    options = checked(SweepOptions, options)
    wanted, solve = request(options), options["solve"]
    vary, jobs, scheduler = options["vary"], options["jobs"], options["scheduler"]
    scenarios, scenario_sheet = options["scenarios"], options["scenario_sheet"]
    document = Document(book, wanted.sheet, options["seed"])
    with naming(document.path):
        scenarios = document.path if scenarios is None and scenario_sheet else scenarios
        if bool(vary) == (scenarios is not None):
            raise SheetsolveError("give either --vary CELL=FROM:TO:STEP or --scenarios FILE.")
        stated = replace(wanted, subject_to=tuple(wanted.subject_to), hold=tuple(wanted.hold))
        if not solve and stated != Request(wanted.sheet):
            raise SheetsolveError("--no-solve takes no objective, variables or constraints.")
        asked = (
            cases.grid(vary or {})
            if scenarios is None
            else cases.scenarios(scenarios, scenario_sheet, options["encoding"])
        )
        target = output_target(document, SOLVED_TAG, options)
        read = scenarios if isinstance(scenarios, str | os.PathLike) else None
        replaced = target and read and is_same_file(target, Path(read))
        if target and replaced and not is_same_file(target, document.path):
            raise SheetsolveError(f"the output would replace {read}. Name another file.")
        table = table_path(options["table"], [document.path, target, read])
        notices = document.stale_notices()
        plan = _Plan(
            wanted,
            options["set"],
            asked.cells,
            ",".join(options["watch"]) if options["watch"] else None,
            solve,
            options["method"],
            options["time_limit"],
            options["seed"],
        )
        sweeper, count = _Sweeper(document, plan), len(asked.values)
        if count * len(sweeper.watched) > _MOST_VALUES:
            raise SheetsolveError(
                f"the sweep would record more than {_MOST_VALUES:,} values. Watch fewer cells."
            )
        found = _all_points(sweeper, asked.values, jobs, scheduler, options["progress"])
        result = _result(sweeper, asked, found, notices)
        if target:
            patch = document.patch()
            added = patch.add_sheet(sweep_sheet(result))
            result = replace(result, output=save(document, patch, target), reports=(added,))
        write_table(table, result, document.path)
    return result
