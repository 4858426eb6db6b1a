"""The statistics of a least-squares fit, and of a maximum likelihood."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sheetsolve.results.base import FOR_REPORTS, Record
from sheetsolve.results.diagnostics import Diagnostics, check_table
from sheetsolve.results.figures import Chance, Figure
from sheetsolve.results.parts import Facts, Item, Note, Part, Table
from sheetsolve.results.plot import Plot
from sheetsolve.results.validation import Holdout, Stability, validation_parts

_LONGEST_REPEATED = 120


@dataclass(frozen=True)
class Estimates(Record):
    """A figure that is not valid is None. `reasons` says why briefly, and `notes` in full."""

    coefficients: Mapping[str, float]
    standard_errors: Mapping[str, float | None]
    t_statistics: Mapping[str, float | None]  # z, for a likelihood
    p_values: Mapping[str, float | None]
    confidence_intervals: Mapping[str, tuple[float, float] | None]
    confidence: float
    reasons: Mapping[str, str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Likelihood(Estimates):
    log_likelihood: float
    aic: float | None


@dataclass(frozen=True)
class Line(Record):
    """The working for one predictor: b1 = ss_xy / ss_x, and b0 = y_mean - b1 * x_mean."""

    x_mean: float
    y_mean: float
    ss_xy: float
    ss_x: float
    b1: float
    b0: float


@dataclass(frozen=True)
class Fit(Estimates):
    n: int
    sse: float  # also the residual deviance
    rmse: float  # sqrt(sse / n)
    r_squared: float | None
    adjusted_r_squared: float | None
    f_statistic: float | None
    f_p_value: float | None
    standard_error_of_estimate: float | None  # sqrt(sse / df_residual)
    ssr: float | None
    sst: float  # also the null deviance
    df_regression: int | None
    df_residual: int | None
    df_total: int
    aic: float | None
    bic: float | None
    residual_quartiles: tuple[float, ...]  # with the least and the greatest
    weighted: bool
    why_missing: str  # of the figures above that are None
    response: str
    terms: Mapping[str, str]  # what each coefficient multiplies, or else its label
    equation: str | None  # with the coefficients' values
    meanings: Mapping[str, str] = field(repr=False)
    line: Line | None
    diagnostics: Diagnostics = field(repr=False)
    stability: Stability | None
    holdout: Holdout | None
    plot: Plot = field(repr=False, metadata=FOR_REPORTS)
    # An array R such that R'R is the covariance of the coefficients, if all are determined.
    covariance_root: Any = field(repr=False, compare=False, metadata=FOR_REPORTS)
    # Only where the plain interval misleads. An end is None if the data set no limit on that side.
    profile_intervals: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    named_equation: str | None = None  # of a curve, with the coefficients' names

    @property
    def null_deviance(self) -> float:
        return self.sst

    @property
    def residual_deviance(self) -> float:
        return self.sse

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"null_deviance": self.sst, "residual_deviance": self.sse}


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def estimate(estimates: Estimates, key: str, value: float | None = None) -> float:
    """A coefficient, or a value of its kind, with the digits that its error calls for."""
    own, error = estimates.coefficients[key], estimates.standard_errors[key]
    if estimates.reasons.get(key) == "exact fit":
        return own if value is None else value
    return Figure.of(own if value is None else value, own, error)


def _ends(estimates: Estimates, key: str, ends: Sequence[float | None] | None) -> list[Item]:
    return ["no limit" if end is None else estimate(estimates, key, end) for end in ends or ()]


def tests(estimates: Estimates, key: str) -> list[Item]:
    """A coefficient's standard error, t, p and interval, with the reason for the first missing."""
    error, t, p = (
        lane[key]
        for lane in (estimates.standard_errors, estimates.t_statistics, estimates.p_values)
    )
    figures: list[Item] = [
        None if error is None else Figure.of(error),
        None if t is None else Figure.of(t, like=10),
        None if p is None else Chance(p),
        *(_ends(estimates, key, estimates.confidence_intervals[key]) or (None, None)),
    ]
    if None in figures:
        figures[figures.index(None)] = estimates.reasons[key]
    return figures


def holds_zero(ends: Sequence[float | None]) -> bool:
    low, high = ends
    return (low is None or low <= 0) and (high is None or high >= 0)


def _profiles(estimates: Estimates) -> Mapping[str, Sequence[float | None]]:
    return estimates.profile_intervals if isinstance(estimates, Fit) else {}


def coefficient_table(
    estimates: Estimates, names: Sequence[str], most: int, cells: Sequence[str] = ()
) -> Table:
    level, profiles = percent(estimates.confidence), _profiles(estimates)
    rows: list[list[Item]] = []
    for i, (name, key) in enumerate(zip(names[:most], estimates.coefficients)):
        error, t, p, *ends = tests(estimates, key)
        if key in profiles:
            name, ends = f"{name} *", _ends(estimates, key, profiles[key])
            plain = estimates.confidence_intervals[key]
            if plain and holds_zero(plain) != holds_zero(profiles[key]):
                t = p = None  # they go with the plain interval
        rows.append(
            [name, estimate(estimates, key), *ends, error, t, p, cells[i] if cells else None]
        )
    ratio = "z" if isinstance(estimates, Likelihood) else "t"
    headers = ["Name" if cells else "Term", "Estimate", f"Lower {level}", f"Upper {level}"]
    headers += ["Standard error", ratio, "p-value", "Cell"]
    return Table("Coefficients", headers, rows, len(names) - len(rows)).without_empty_columns()


def profile_notes(fit: Fit) -> list[Note]:
    words = (
        "* A profile interval, which refits the other coefficients. The usual symmetric one would "
        "mislead."
    )
    return [Note(words)] * bool(fit.profile_intervals)


def fit_facts(fit: Fit) -> Facts:
    weighted = "Weighted " if fit.weighted else ""
    figures = [
        ("Observations", fit.n),
        ("R²", fit.r_squared),
        ("Adjusted R²", fit.adjusted_r_squared),
        (weighted + "RMSE", fit.rmse),
        ("Standard error of estimate", fit.standard_error_of_estimate),
        (weighted + "SSE", fit.sse),
        ("F", fit.f_statistic),
    ]
    named = fit.named_equation or ""
    is_worth_repeating = named != fit.equation and 0 < len(named) <= _LONGEST_REPEATED
    rows: list[tuple[str, Item]] = [
        ("Equation", fit.named_equation or fit.equation),
        ("With its values", fit.equation if is_worth_repeating else None),
        *((name, None if value is None else Figure.of(value)) for name, value in figures),
    ]
    return Facts("Fit", [(name, item) for name, item in rows if item is not None])


def fit_parts(fit: Fit) -> Iterator[Part]:
    """What follows the table of coefficients."""
    yield from profile_notes(fit)
    yield fit_facts(fit)
    yield from map(Note, fit.notes)


def fit_findings(fit: Fit, most: int) -> Iterator[Part]:
    """The short form of the checks, and whatever was asked for besides."""
    if fit.diagnostics.checks:
        yield check_table(fit.diagnostics.checks)
    yield from validation_parts(fit.terms, fit.stability, fit.holdout, most)


def likelihood_parts(likelihood: Likelihood) -> Iterator[Part]:
    figures = [("Log-likelihood", likelihood.log_likelihood), ("AIC", likelihood.aic)]
    yield Facts("Likelihood", [(name, figure) for name, figure in figures if figure is not None])
    yield from map(Note, likelihood.notes)
