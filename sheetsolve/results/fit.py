"""The statistics of a least-squares fit, and of a maximum likelihood."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sheetsolve.results.base import FOR_REPORTS, Record
from sheetsolve.results.diagnostics import Diagnostics, check_table
from sheetsolve.results.parts import Facts, Item, Note, Part, Table
from sheetsolve.results.validation import Holdout, Stability, validation_parts


@dataclass(frozen=True)
class Plot(Record):
    """At most a few hundred of a fit's rows, in the order of x."""

    x_label: str | None  # None if there are several predictors; x is then the estimate
    y_label: str
    x: tuple[float, ...]
    observed: tuple[float, ...]
    fitted: tuple[float, ...]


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
    equation: str | None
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


def tests(estimates: Estimates, key: str) -> list[Item]:
    """A coefficient's standard error, t, p and interval, with the reason for the first missing."""
    figures: list[Item] = [
        estimates.standard_errors[key],
        estimates.t_statistics[key],
        estimates.p_values[key],
        *(estimates.confidence_intervals[key] or (None, None)),
    ]
    if None in figures:
        figures[figures.index(None)] = estimates.reasons[key]
    return figures


def coefficient_table(estimates: Estimates, names: Sequence[str], most: int) -> Table:
    level = percent(estimates.confidence)
    ratio = "z" if isinstance(estimates, Likelihood) else "t"
    headers = ["Term", "Estimate", "Standard error", ratio, "p-value"]
    pairs = list(zip(names, estimates.coefficients.items()))[:most]
    rows: list[list[Item]] = [[name, value, *tests(estimates, key)] for name, (key, value) in pairs]
    table = Table(
        "Coefficients", [*headers, f"Lower {level}", f"Upper {level}"], rows, len(names) - len(rows)
    )
    return table.without_empty_columns()


def fit_facts(fit: Fit) -> Facts:
    weighted = "Weighted " if fit.weighted else ""
    figures: list[tuple[str, Item]] = [
        ("Equation", fit.equation),
        ("Observations", fit.n),
        (weighted + "SSE", fit.sse),
        (weighted + "RMSE", fit.rmse),
        ("Standard error of estimate", fit.standard_error_of_estimate),
        ("R²", fit.r_squared),
        ("Adjusted R²", fit.adjusted_r_squared),
        ("F", fit.f_statistic),
    ]
    return Facts("Fit", [(name, figure) for name, figure in figures if figure is not None])


def fit_parts(fit: Fit) -> Iterator[Part]:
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
