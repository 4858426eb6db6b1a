"""The options of each command. A field is a keyword with its type, and the Option says the rest.

A command's options are the fields of one TypedDict, so that type checkers and editors see them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_args

from sheetsolve.api.options import checks, parsing
from sheetsolve.api.options.checks import USUAL_CAP, USUAL_REPORTS, Choice, Report
from sheetsolve.api.options.option import Option, Section
from sheetsolve.files.paths import OutputLike, PathLike

if TYPE_CHECKING:
    from sheetsolve.files.data import DataLike
    from sheetsolve.files.document import BookLike
    from sheetsolve.solvers.problem import Progress

RepeatMethod = Literal["auto", "simplex", "grg", "evolutionary"]
Method = Literal[RepeatMethod, "descent"]
EngineName = Literal["compiled", "formulas"]
FailOn = Literal["error", "warning", "note", "never"]
# Called with how many files, rows or points are done, and how many there are.
OnCount = Callable[[int, int], None]

FILE_SECONDS = 600.0


def _switch(section: Section, help: str, default: bool = False, **more: Any) -> Option:
    return Option(section, "", help, checks.switch, default, **more)


def _text(section: Section, metavar: str, help: str, **more: Any) -> Option:
    return Option(section, metavar, help, checks.text, **more)


def _texts(section: Section, metavar: str, help: str) -> Option:
    return Option(section, metavar, help, checks.texts, (), gather=list)


def _choice(section: Section, names: object, help: str, default: str) -> Option:
    return Option(section, "", help, Choice(get_args(names)), default)


# Options that several commands have, with help or a default of their own.

SHEET = _text(Section.GENERAL, "NAME", "the sheet to work on")
SET = Option(
    Section.GENERAL,
    "CELL=VALUE",
    "change an input first",
    checks.settings,
    parse=parsing.setting,
    gather=parsing.mapping,
)
SEED = Option(Section.GENERAL, "N", "for RAND and for searches", checks.seed, 0, parse=int)
BY = _text(Section.MODEL, "CELLS", "the cells to change, as H3:H4,K2", gather=",".join)
TIME_LIMIT = Option(
    Section.SOLVING, "SECONDS", "then keep the best point found", checks.seconds, 60.0, parse=float
)
METHOD = _choice(Section.SOLVING, RepeatMethod, "auto follows the model's structure", "auto")
REPORTS = Option(
    Section.OUTPUT,
    "NAME",
    "also add: residuals (every row), answer, sensitivity, limits, feasibility or all; none adds "
    "no sheet",
    checks.reports,
    USUAL_REPORTS,
    gather=parsing.further_reports,
    flags=("--report",),
)
ENCODING = _text(
    Section.GENERAL,
    "NAME",
    "of CSV files, as cp1250 (default: UTF-8, UTF-16 or Windows-1252, as each shows)",
)
JOBS = Option(Section.FILES, "N", "processes (default: one for each core)", checks.count, parse=int)
SCHEDULER = Option(
    Section.FILES, "ADDRESS", "run on a Dask cluster, as tcp://HOST:8786", checks.address
)
PROGRESS = Option(None, "", "is told how far the work has come", checks.function)


def _table(section: Section, each: str) -> Option:
    return Option(
        section, "FILE", f"also write one row a {each}, as .xlsx, .csv or .json", checks.table
    )


# Groups that several commands have.


class InputOptions(TypedDict, total=False):
    sheet: Annotated[str | None, SHEET]
    set: Annotated[Mapping[str, Any] | None, SET]


class SeedOption(TypedDict, total=False):
    seed: Annotated[int, SEED]


class EngineOptions(SeedOption, total=False):
    engine: Annotated[
        EngineName, _choice(Section.GENERAL, EngineName, "what evaluates the formulas", "compiled")
    ]


class ModelOptions(InputOptions, total=False):
    minimize: Annotated[
        str | None, _text(Section.MODEL, "CELL", "the cell to make least", one_of="goal")
    ]
    maximize: Annotated[
        str | None, _text(Section.MODEL, "CELL", "the cell to make greatest", one_of="goal")
    ]
    target: Annotated[
        tuple[str, float] | None,
        Option(
            Section.MODEL,
            "CELL=VALUE",
            "the cell to bring to a value",
            checks.target,
            parse=parsing.target,
            one_of="goal",
        ),
    ]
    by: Annotated[str | None, BY]
    hold: Annotated[
        str | Sequence[str], _texts(Section.MODEL, "CELLS", "cells that keep their values")
    ]
    subject_to: Annotated[
        str | Sequence[str],
        _texts(Section.MODEL, "RULE", 'a constraint, as "B2:B9<=C2:C9" or "B2:B9 integer"'),
    ]
    allow_negative: Annotated[
        bool, _switch(Section.MODEL, "lift a saved model's non-negative option")
    ]
    keep_integers: Annotated[
        bool, _switch(Section.MODEL, "enforce integers that a saved model ignores")
    ]


class FitOptions(TypedDict, total=False):
    confidence: Annotated[
        float,
        Option(Section.FIT, "SHARE", "of the intervals", checks.share, 0.95, parse=parsing.share),
    ]
    stability: Annotated[bool, _switch(Section.FIT, "refit 100 times on random halves of the rows")]
    holdout: Annotated[
        float | None,
        Option(
            Section.FIT,
            "SHARE",
            "the RMSE on this share of the rows, as 0.3, when it is left out of the fit",
            checks.share,
            parse=parsing.share,
        ),
    ]


class NewFileOptions(TypedDict, total=False):
    output: Annotated[
        OutputLike | None,
        Option(
            Section.OUTPUT,
            "FILE",
            "write to this file",
            checks.output,
            flags=("-o", "--output"),
            one_of="place",
        ),
    ]
    out_dir: Annotated[
        PathLike | None,
        Option(Section.OUTPUT, "FOLDER", "write into this folder", checks.path, one_of="place"),
    ]
    write: Annotated[
        bool, _switch(Section.OUTPUT, "write nothing", True, flags=("--dry-run",), one_of="place")
    ]


class OutputOptions(NewFileOptions, total=False):
    in_place: Annotated[bool, _switch(Section.OUTPUT, "replace the input", one_of="place")]


class BatchOptions(TypedDict, total=False):
    jobs: Annotated[int | None, JOBS]
    file_time_limit: Annotated[
        float | None,
        Option(
            Section.FILES,
            "SECONDS",
            f"give up on a file after this (default: {FILE_SECONDS:g} plus any time limit)",
            checks.file_seconds,
            parse=float,
        ),
    ]
    table: Annotated[PathLike | None, _table(Section.FILES, "file")]
    scheduler: Annotated[str | None, SCHEDULER]
    progress: Annotated[OnCount | None, PROGRESS]


class ResumableOptions(BatchOptions, total=False):
    resume: Annotated[
        bool, _switch(Section.FILES, "skip the files that an interrupted run finished")
    ]


# recalc, show and Workbook


class RecalcOptions(InputOptions, EngineOptions, OutputOptions):
    pass


class RecalcManyOptions(RecalcOptions, ResumableOptions):
    pass


class ShowOptions(ModelOptions, total=False):
    export: Annotated[
        PathLike | None,
        Option(Section.GENERAL, "FILE", "write a linear model as .lp or .mps", checks.path),
    ]


class WorkbookOptions(SeedOption, total=False):
    sheet: Annotated[str | None, SHEET]


# solve


class SolveFileOptions(ModelOptions, FitOptions, EngineOptions, OutputOptions, total=False):
    """What applies to a file alike alone and in a batch."""

    method: Annotated[
        Method,
        replace(
            METHOD,
            check=Choice(get_args(Method)),
            help=f"{METHOD.help}; descent nudges each variable by 1%",
        ),
    ]
    time_limit: Annotated[float, TIME_LIMIT]
    reports: Annotated[str | Sequence[Report], REPORTS]
    rmse_cell: Annotated[
        str | None, _text(Section.FIT, "CELL", "an empty cell for a fit's RMSE formula")
    ]
    at: Annotated[
        Mapping[str, Any] | None,
        Option(
            Section.PREDICTIONS,
            "COLUMN=VALUE",
            "predict from a fit at this value of a column, named by its heading or a cell",
            checks.new_rows,
            parse=parsing.input_value,
            gather=parsing.columns,
        ),
    ]
    log_likelihood: Annotated[
        bool,
        _switch(Section.FIT, "the objective is one (or its negative), so give standard errors"),
    ]


class SolveOptions(SolveFileOptions, total=False):
    progress: Annotated["Callable[[Progress], None] | None", PROGRESS]


class RepeatOptions(ModelOptions, SeedOption, OutputOptions, total=False):
    """Of the commands that solve one model many times."""

    method: Annotated[RepeatMethod, METHOD]
    time_limit: Annotated[float, replace(TIME_LIMIT, help="for each solve")]
    progress: Annotated[OnCount | None, PROGRESS]
    table: Annotated[PathLike | None, _table(Section.OUTPUT, "point")]


class LastRowOption(TypedDict, total=False):
    last_row: Annotated[
        int | None, Option(Section.SOLVING, "N", "where --each-row stops", checks.count, parse=int)
    ]


class EachRowOptions(RepeatOptions, LastRowOption):
    pass


class SolveModeOptions(TypedDict, total=False):
    all_sheets: Annotated[
        bool, _switch(Section.SOLVING, "solve every sheet's saved model", one_of="mode")
    ]
    each_row: Annotated[
        bool,
        _switch(Section.SOLVING, "solve the first row's model for every row below", one_of="mode"),
    ]


class SolveManyOptions(SolveModeOptions, LastRowOption, SolveFileOptions, ResumableOptions):
    pass


# sweep


class SweepOptions(RepeatOptions, total=False):
    vary: Annotated[
        Mapping[str, str | Iterable[Any]] | None,
        Option(
            Section.POINTS,
            "CELL=FROM:TO:STEP",
            "an input and its values, which may also be a list: CELL=1,2.5,4",
            checks.varied,
            parse=parsing.varied,
            gather=parsing.mapping,
        ),
    ]
    scenarios: Annotated[
        PathLike | Iterable[Mapping[str, Any]] | None,
        Option(
            Section.POINTS,
            "FILE",
            "a CSV or a workbook: a cell heads each column",
            checks.scenarios,
        ),
    ]
    scenario_sheet: Annotated[
        str | None, _text(Section.POINTS, "NAME", "their sheet, in that file or else in BOOK")
    ]
    encoding: Annotated[str | None, replace(ENCODING, section=Section.POINTS)]
    watch: Annotated[
        str | Sequence[str] | None,
        _texts(Section.POINTS, "CELLS", "what to record (default: the variables)"),
    ]
    solve: Annotated[bool, _switch(Section.POINTS, "only recalculate", True, flags=("--no-solve",))]
    jobs: Annotated[
        int | None, replace(JOBS, section=Section.SOLVING, help="processes (default: 1)")
    ]
    scheduler: Annotated[str | None, replace(SCHEDULER, section=Section.SOLVING)]


# seek


class SeekGoal(TypedDict):
    cell: Annotated[str, _text(Section.GOAL, "CELLS", "the formulas to set")]
    to: Annotated[
        float | str,
        Option(
            Section.GOAL,
            "VALUE",
            "a number, a cell or a range",
            checks.number_or_cells,
            parse=parsing.number_or_cells,
        ),
    ]
    by: Annotated[str, replace(BY, section=Section.GOAL, help="a changing cell for each")]


class SeekOptions(SeekGoal, InputOptions, OutputOptions, total=False):
    between: Annotated[
        tuple[float, float] | None,
        Option(
            Section.GOAL,
            "LOW HIGH",
            "look only here",
            checks.interval,
            parse=parsing.number,
            words=2,
        ),
    ]
    time_limit: Annotated[
        float,
        replace(
            TIME_LIMIT,
            section=Section.GOAL,
            help="for rows that must be solved one at a time",
            default=600.0,
        ),
    ]
    seed: Annotated[int, replace(SEED, help="for RAND")]
    table: Annotated[PathLike | None, _table(Section.OUTPUT, "changing cell")]


# regress


class RegressResponse(TypedDict):
    y: Annotated[str, _text(Section.TERMS, "COLUMN", 'as Weight or "log(Weight)"')]


class RegressTerms(RegressResponse, total=False):
    x: Annotated[
        str | Sequence[str],
        Option(
            Section.TERMS,
            "TERM",
            'as Age, "Age^2", "log(Age)" or "Age*Region"; a column of texts gives categories',
            checks.texts,
            (),
            words="+",
            gather=list,
        ),
    ]


class RegressSolving(FitOptions, total=False):
    """What `regress` hands on to `solve`."""

    seed: Annotated[
        int, replace(SEED, section=Section.FIT, help="for the random rows and for searches")
    ]
    time_limit: Annotated[float, replace(TIME_LIMIT, section=Section.EQUATION, help="for each fit")]
    reports: Annotated[
        str | Sequence[Report],
        replace(REPORTS, help="also add: residuals (every row); none adds no sheet"),
    ]
    progress: Annotated["Callable[[Progress], None] | None", PROGRESS]


class RegressOptions(NewFileOptions, RegressSolving, total=False):
    sheet: Annotated[str | None, replace(SHEET, help="the sheet that holds the data")]
    encoding: Annotated[str | None, ENCODING]
    equation: Annotated[
        str | None,
        _text(
            Section.EQUATION,
            "TEXT",
            'as "Vmax*S/(Km+S)"; a name that is no column is a coefficient',
            one_of="equation",
        ),
    ]
    curve: Annotated[
        str | Sequence[str],
        Option(
            Section.EQUATION,
            "NAME",
            "of those below, in the column --x; several, or all, are ranked by AICc",
            checks.curves,
            (),
            words="+",
            gather=list,
            one_of="equation",
        ),
    ]
    start: Annotated[
        Mapping[str, float] | None,
        Option(
            Section.EQUATION,
            "NAME=VALUE",
            "a coefficient's first value; none is needed",
            checks.starts,
            parse=parsing.start,
            gather=parsing.mapping,
        ),
    ]
    subject_to: Annotated[
        str | Sequence[str], _texts(Section.EQUATION, "RULE", 'a constraint, as "Km>=0"')
    ]
    category: Annotated[
        str | Sequence[str], _texts(Section.TERMS, "COLUMN", "take its numbers as categories")
    ]
    intercept: Annotated[
        bool, _switch(Section.TERMS, "leave out the constant", True, flags=("--no-intercept",))
    ]
    standardize: Annotated[
        bool, _switch(Section.TERMS, "give each term mean 0 and standard deviation 1")
    ]
    segments: Annotated[
        Mapping[str, Sequence[float]] | None,
        Option(
            Section.TERMS,
            "COLUMN=CUTS",
            "a slope for each segment, as Age=4,8",
            checks.cuts,
            parse=parsing.cuts,
            gather=parsing.mapping,
        ),
    ]
    cap: Annotated[
        str | Sequence[str] | Mapping[str, float | None] | None,
        Option(
            Section.TERMS,
            "COLUMN[=PERCENTILE]",
            f"lower the values above a percentile to it (default: {USUAL_CAP:g})",
            checks.caps,
            parse=parsing.cap,
            gather=parsing.mapping,
        ),
    ]
    cap_flag: Annotated[bool, _switch(Section.TERMS, "add a term that marks capped rows")]
    weights: Annotated[str | None, _text(Section.TERMS, "COLUMN", "of each row's squared error")]
    l1: Annotated[
        float, Option(Section.TERMS, "SIZE", "a lasso penalty", checks.penalty, 0.0, parse=float)
    ]
    l2: Annotated[
        float, Option(Section.TERMS, "SIZE", "a ridge penalty", checks.penalty, 0.0, parse=float)
    ]
    predict: Annotated[
        "DataLike | None",
        Option(Section.PREDICTIONS, "FILE", "a table of new rows", checks.data, one_of="new rows"),
    ]


class RegressFlags(RegressTerms, RegressOptions, total=False):
    """On the command line, where --at is a way to write `predict`."""

    at: Annotated[
        Mapping[str, Sequence[str]] | None,
        Option(
            Section.PREDICTIONS,
            "COLUMN=VALUE",
            "a value of one new row",
            checks.data,
            parse=parsing.column_value,
            gather=parsing.one_row,
            one_of="new rows",
        ),
    ]


# verify


class AuditOptions(TypedDict, total=False):
    """What applies to a file alike alone and in a batch."""

    expect: Annotated[
        str | Sequence[str], _texts(Section.CHECKS, "TEST", 'an assertion, as "G7<1" or "B2:B9>=0"')
    ]
    set: Annotated[
        Mapping[str, Any] | None,
        replace(
            SET, section=Section.CHECKS, help="change an input before the assertions are tested"
        ),
    ]
    sheet: Annotated[
        str | None, replace(SHEET, section=Section.CHECKS, help="the sheet that those two refer to")
    ]
    against: Annotated[
        "BookLike | None",
        Option(Section.CHECKS, "BOOK", "list what differs from another version", checks.workbook),
    ]
    second_opinion: Annotated[
        bool, _switch(Section.CHECKS, "also calculate with the formulas package")
    ]
    ignore: Annotated[
        str | Sequence[str],
        Option(
            Section.JUDGING,
            "RULES",
            "switch off rules, joined by commas",
            checks.rules,
            (),
            gather=list,
        ),
    ]
    fail_on: Annotated[
        FailOn,
        _choice(Section.JUDGING, FailOn, "the least severity that gives exit status 1", "warning"),
    ]
    time_limit: Annotated[
        float,
        replace(TIME_LIMIT, section=Section.JUDGING, help="for solving each model", default=10.0),
    ]


class VerifyOptions(AuditOptions, total=False):
    html: Annotated[
        PathLike | None,
        Option(
            Section.REPORTS,
            "FILE",
            "write one page for all the workbooks",
            checks.path_ending(".html", ".htm"),
        ),
    ]
    junit: Annotated[
        PathLike | None,
        Option(Section.REPORTS, "FILE", "write JUnit XML, for CI", checks.path_ending(".xml")),
    ]


class VerifyManyOptions(VerifyOptions, BatchOptions):
    pass
