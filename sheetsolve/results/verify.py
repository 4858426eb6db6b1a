"""The result of verifying a workbook, and the rules that it is held to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sheetsolve.results.base import FOR_REPORTS, BatchResult, Record, Result
from sheetsolve.results.parts import Headline, Item, Lines, Note, Part, Table, counted, written

_MOST_OF_A_RULE = 8
_MOST_DETAILS = 12


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    @property
    def rank(self) -> int:
        """0 for the gravest."""
        return list(Severity).index(self)


class VerifyRule(NamedTuple):
    severity: Severity  # the gravest that it gives
    summary: str


ERROR, WARNING, NOTE = Severity
RULES = {
    "expectation": VerifyRule(ERROR, "an assertion given with --expect is false"),
    "circular-reference": VerifyRule(ERROR, "a cell depends on itself"),
    "error-value": VerifyRule(ERROR, "an error value starts in this cell"),
    "stale-value": VerifyRule(ERROR, "a saved value does not follow from its formula"),
    "no-saved-values": VerifyRule(NOTE, "formulas were saved without their values"),
    "broken-model": VerifyRule(ERROR, "the saved Solver model cannot be run"),
    "infeasible-model": VerifyRule(ERROR, "no values meet all the constraints"),
    "unbounded-model": VerifyRule(ERROR, "the objective improves without limit"),
    "infeasible-point": VerifyRule(ERROR, "the saved values break the model's constraints"),
    "not-optimal": VerifyRule(ERROR, "other values give a better objective"),
    "idle-variable": VerifyRule(WARNING, "a variable affects neither objective nor constraints"),
    "integers-ignored": VerifyRule(WARNING, "Solver is set to ignore the integer constraints"),
    "simplex-nonlinear": VerifyRule(WARNING, "Simplex LP is chosen for a model that is not linear"),
    "held-at-zero": VerifyRule(WARNING, "the non-negative option holds a fitted coefficient at 0"),
    "unsolved-fit": VerifyRule(ERROR, "a fit's coefficients are not the best ones"),
    "fit-misses-rows": VerifyRule(ERROR, "a fit's error total leaves out rows"),
    "empty-observation": VerifyRule(ERROR, "a fit counts an empty cell of its data as 0"),
    "rmse-count": VerifyRule(ERROR, "an RMSE divides by the wrong count"),
    "odd-formula": VerifyRule(WARNING, "a formula differs from the run that it sits in"),
    "overwritten-formula": VerifyRule(WARNING, "a number is typed over a run of formulas"),
    "short-range": VerifyRule(WARNING, "a range stops short of its data"),
    "slid-reference": VerifyRule(WARNING, "a copied reference slid because a $ is missing"),
    "number-as-text": VerifyRule(WARNING, "a totalled range holds numbers stored as text"),
    "negated-power": VerifyRule(WARNING, "Excel reads -x^2 as (-x)^2"),
    "changed-formula": VerifyRule(WARNING, "formulas, names or sheets differ from --against"),
    "changed-input": VerifyRule(WARNING, "constants differ from --against"),
    "changed-result": VerifyRule(NOTE, "the same formulas give other values than in --against"),
    "second-opinion": VerifyRule(WARNING, "the file, sheetsolve and the formulas package disagree"),
}


@dataclass(frozen=True)
class Excerpt:
    """The cells around a finding, as text."""

    top: int
    columns: tuple[str, ...]  # their letters
    rows: tuple[tuple[str, ...], ...]
    numeric: frozenset[tuple[int, int]]  # these three count from the corner
    marked: frozenset[tuple[int, int]]
    focus: tuple[int, int]


@dataclass(frozen=True)
class Finding(Record):
    rule: str
    severity: Severity
    cell: str | None  # None where no cell is to blame
    label: str
    message: str  # the evidence
    next_step: str
    formula: str | None = None
    count: int = 1  # of the cells with this fault
    extent: str | None = None  # the smallest range that holds those on the cell's sheet
    details: tuple[Mapping[str, Item], ...] = ()  # rows of a table, such as the better point
    details_left_out: int = 0
    excerpt: Excerpt | None = field(default=None, repr=False, metadata=FOR_REPORTS)

    @property
    def place(self) -> str:
        text = self.cell or ""
        if self.label:
            text += f" ({self.label})"
        if self.count > 1:
            text += f", {self.count:,} cells in {self.extent}"
        return text

    def table(self, most: int) -> Table:
        keys = list(self.details[0])
        headers = [key.replace("_", " ").capitalize() for key in keys]
        rows = [[row[key] for key in keys] for row in self.details[:most]]
        left_out = len(self.details) - len(rows) + self.details_left_out
        return Table("", headers, rows, left_out).without_empty_columns()


@dataclass(frozen=True)
class Unchecked(Record):
    """What a rule could neither pass nor fail."""

    rule: str
    cell: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.cell} {self.reason}" if self.cell else self.reason


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[kind], kind) for kind in Severity if counts[kind])


@dataclass(frozen=True)
class VerifyResult(Result):
    """Its status is findings if there is an error, a warning, or anything that fails it."""

    findings: tuple[Finding, ...]  # the gravest first
    unchecked: tuple[Unchecked, ...]
    passed: tuple[str, ...]  # the rules that applied, checked everything and found nothing
    confirmed: tuple[str, ...]  # what was established of each model and assertion
    formulas: int  # cells
    fail_on: Severity | None
    file: Path | None
    reports: tuple[Path, ...] = ()

    def fails(self, finding: Finding) -> bool:
        return self.fail_on is not None and finding.severity.rank <= self.fail_on.rank

    @property
    def ok(self) -> bool:
        return not any(map(self.fails, self.findings))

    @property
    def summary(self) -> str:
        text = f"{tally(self.findings) or 'No findings'} in {counted(self.formulas, 'formula')}"
        if self.unchecked:
            text += f"; {len(self.unchecked):,} not checked"
        return text

    @property
    def brief(self) -> str:
        if not self.findings:
            return self.summary
        gravest = self.findings[0]
        return f"{self.summary}; {gravest.rule} {gravest.cell or ''}".rstrip()

    def record(self) -> dict[str, Any]:
        counts = Counter(finding.severity for finding in self.findings)
        figures = {f"{severity}s": counts[severity] for severity in Severity}
        return super().record() | figures | {"unchecked": len(self.unchecked)}

    def parts(self) -> Iterator[Part]:
        yield Headline(self.status, self.summary)
        for (severity, rule), group in groupby(self.findings, lambda f: (f.severity, f.rule)):
            alike = list(group)
            for finding in alike[:_MOST_OF_A_RULE]:
                title = f"{severity}  {rule}  {finding.place}"
                yield Lines(title, [finding.message, f"Next: {finding.next_step}"])
                if finding.details:
                    yield finding.table(_MOST_DETAILS)
            if (more := len(alike) - _MOST_OF_A_RULE) > 0:
                yield Note(f"… and {more:,} more of {rule}, which --json and --html list.")
        if self.unchecked:
            yield Lines("Not checked", list(map(str, self.unchecked)))
        if self.confirmed:
            yield Lines("Confirmed", self.confirmed)
        yield from map(written, self.reports)


@dataclass(frozen=True)
class VerifyBatch(BatchResult):
    reports: tuple[Path, ...] = ()

    def parts(self) -> Iterator[Part]:
        yield from super().parts()
        yield from map(written, self.reports)
