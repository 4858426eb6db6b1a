"""Whether a fit's assumptions hold, and the rows that stand out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sheetsolve.results.base import FOR_REPORTS, Record
from sheetsolve.results.parts import Table

Points = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Check(Record):
    name: str
    test: str
    flagged: bool | None  # None if it could not be tested
    verdict: str
    remedy: str | None = None  # only where it is flagged
    statistic: float | None = None
    p_value: float | None = None

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def mark(self) -> str:
        return {True: "look", False: "ok", None: "untested"}[self.flagged]


@dataclass(frozen=True)
class Residual(Record):
    observation: int  # from 1
    cell: str | None
    observed: float
    fitted: float
    residual: float
    standardized: float | None
    leverage: float | None
    cooks_distance: float | None


@dataclass(frozen=True)
class Diagnostics(Record):
    checks: tuple[Check, ...]
    vif: Mapping[str, float]
    correlations: Mapping[str, Mapping[str, float]]  # by name: the predictors, then the response
    residuals: tuple[Residual, ...]  # of a long table, the notable ones unless all were asked for
    against_fitted: Points = field(repr=False, metadata=FOR_REPORTS)
    against_normal: Points = field(repr=False, metadata=FOR_REPORTS)
    # The coefficients that must differ from zero, which an intercept need not.
    tested: tuple[str, ...] = field(default=(), repr=False, metadata=FOR_REPORTS)

    def check(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]


def listed(names: Sequence[str], most: int = 6) -> str:
    text = ", ".join(names[:most])
    return f"{text}, …" if len(names) > most else text


def check_table(checks: Sequence[Check]) -> Table:
    rows = [[check.title, check.mark, check.verdict] for check in checks]
    return Table("Checks", ["Check", "Result", "Verdict"], rows)
