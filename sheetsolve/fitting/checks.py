"""A fit's diagnostics, each with a verdict in plain words and a remedy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from sheetsolve.arrays import Floats, Ints
from sheetsolve.fitting import diagnostics
from sheetsolve.fitting.diagnostics import Influence, Test
from sheetsolve.fitting.inference import Regression
from sheetsolve.fitting.words import figure
from sheetsolve.results.diagnostics import Check, Points, Residual, listed
from sheetsolve.results.fit import Fit, holds_zero
from sheetsolve.results.parts import counted

LEVEL = 0.05
MOST_PLOTTED = 400
_HIGH_VIF = 10.0
_AMPLE_ROWS = 10  # for each predictor
_FEWEST_SPARE_ROWS = 3
_MOST_SHRINKAGE = 0.2  # of R², when each row is predicted from the others
_ALL_LISTED = 100
_MOST_NOTABLE = 25
_MOST_CORRELATED = 40

# For each: the test, the verdict if it passes, the verdict if not, and the remedy.
_WORDS = {
    "linearity": (
        "RESET",
        "The residuals show no curve.",
        "The residuals follow a curve that the model misses.",
        "Add a power, a logarithm or an interaction, or fit a slope for each segment.",
    ),
    "independence": (
        "Durbin-Watson",
        "Neighbouring rows have unrelated residuals.",
        "Neighbouring rows have related residuals.",
        "If the rows are in time order, add a trend or the previous row's value, as the standard "
        "errors are unreliable. If they are sorted by a predictor, look for a curve.",
    ),
    "normality": (
        "D'Agostino-Pearson",
        "The residuals look normal.",
        "The residuals are skewed, or their tails are not normal.",
        "Look for outliers, or fit the logarithm of the response. With many rows the p-values "
        "still hold, but intervals for single predictions do not.",
    ),
    "equal_variance": (
        "Breusch-Pagan",
        "The residuals are evenly spread.",
        "The spread of the residuals changes with the predictors.",
        "Fit the logarithm of the response, or weight the rows. Until then the standard errors "
        "are unreliable.",
    ),
    "outliers": (
        "Studentised, Bonferroni",
        "No row is further from the fit than chance allows.",
        "{} is further from the fit than chance allows.",
        "Check that row for a mistake. If it is right, cap the value and flag it, or fit with "
        "and without it.",
    ),
}


def _judged(name: str, test: Test | None, subject: str = "") -> Check:
    method, fine, fault, remedy = _WORDS[name]
    if test is None:
        return Check(name, method, None, "Too few rows, or too few distinct values, to test.")
    if test.p_value < LEVEL:
        return Check(name, method, True, fault.format(subject), remedy, *test)
    return Check(name, method, False, fine, None, *test)


def assumptions(fit: Regression, rows: Influence, place: Callable[[int], str]) -> list[Check]:
    worst = int(np.nan_to_num(np.abs(rows.standardized)).argmax())
    return [
        _judged("linearity", diagnostics.reset(fit)),
        _judged("independence", diagnostics.durbin_watson(fit)),
        _judged("normality", diagnostics.normality(fit)),
        _judged("equal_variance", diagnostics.breusch_pagan(fit)),
        _judged(
            "outliers", diagnostics.outlier(fit, float(rows.standardized[worst])), place(worst)
        ),
    ]


def collinearity(names: Sequence[str], inflation: Floats) -> Check:
    name, test, largest = "multicollinearity", "Largest VIF", float(np.nanmax(inflation))
    if high := [names[i] for i in np.flatnonzero(inflation > _HIGH_VIF).tolist()]:
        verdict = f"The data can hardly tell these terms from the others: {listed(high)}."
        remedy = (
            "Drop or combine terms, centre a predictor before taking its powers, or add an L2 "
            "penalty. Predictions inside the range of the data are not harmed."
        )
        return Check(name, test, True, verdict, remedy, largest)
    return Check(name, test, False, f"No term's VIF is above {_HIGH_VIF:g}.", None, largest)


def _significance(fit: Fit) -> Check:
    """A profile interval overrules the p-value, which rests on the plain one."""
    name, test, profiles = "significance", "Largest p-value", fit.profile_intervals
    plain = {key: p for key, p in fit.p_values.items() if p is not None and key not in profiles}
    doubts = {key: f"p = {figure(p, 2)}" for key, p in plain.items() if p > LEVEL}
    doubts |= {key: "by its interval" for key, ends in profiles.items() if holds_zero(ends)}
    tested = fit.diagnostics.tested
    largest = max((plain[key] for key in tested if key in plain), default=None)
    loose = [fit.terms[key] for key, why in fit.reasons.items() if why == "undetermined"]
    verdicts = [f"The data do not determine {listed(loose)}."] * bool(loose)
    if weak := [f"{fit.terms[key]} ({doubts[key]})" for key in tested if key in doubts]:
        verdicts.append(f"Could be zero: {listed(weak)}.")
    if verdicts:
        remedy = "Drop or fix such terms one at a time, and compare the RMSE on held-out rows."
        return Check(name, test, True, " ".join(verdicts), remedy, None, largest)
    which = "term that is not on a bound" if "on a bound" in fit.reasons.values() else "term"
    sign = f"p ≤ {LEVEL}" + " or a profile interval that excludes zero" * bool(profiles)
    verdict = f"Every {which} has {sign}{', apart from the intercept' * bool(doubts)}."
    return Check(name, test, False, verdict, None, None, largest)


def with_significance(fit: Fit) -> Fit:
    """With that check made, or made again. It stands before the last, of the sample's size."""
    if not fit.diagnostics.tested:
        return fit
    *others, last = (one for one in fit.diagnostics.checks if one.name != "significance")
    found = (*others, _significance(fit), last)
    return replace(fit, diagnostics=replace(fit.diagnostics, checks=found))


def sample_size(fit: Regression, rows: Influence, predictors: int) -> Check:
    """Few rows are enough if the fit does about as well on each row without having seen it."""
    name, test, each = "sample_size", "Rows for each predictor", fit.n / predictors
    count = f"{fit.n:,} rows for {counted(fit.slopes.shape[1], 'coefficient')}"
    remedy = "Gather more rows or use fewer terms. Refits on random halves show the risk."
    if fit.n - fit.rank < _FEWEST_SPARE_ROWS:
        verdict = f"Only {count}, which leaves too few to judge the fit by."
        return Check(name, test, True, verdict, remedy, each)
    if each < _AMPLE_ROWS and fit.r_squared is not None:
        spare = ~np.isnan(rows.standardized)
        unseen = 1 - float(np.sum((fit.errors[spare] / (1 - rows.leverage[spare])) ** 2)) / fit.sst
        if fit.r_squared - unseen > _MOST_SHRINKAGE:
            after = f"{unseen:.2f}" if unseen > 0 else "nothing"
            verdict = (
                f"Only {count}: R² falls from {fit.r_squared:.2f} to {after} when each row is "
                "predicted from the others."
            )
            return Check(name, test, True, verdict, remedy, each)
    return Check(name, test, False, f"There are {count}.", None, each)


def correlations(
    fit: Regression, names: Sequence[str], response: str
) -> dict[str, dict[str, float]]:
    varying = np.flatnonzero(np.ptp(fit.slopes, axis=0) > 0).tolist()
    titles = [*(names[i] for i in varying), response]
    if not 0 < len(varying) <= _MOST_CORRELATED or len(set(titles)) < len(titles):
        return {}
    products = diagnostics.cross_products(fit, np.vstack([fit.slopes.T[varying], fit.observed]).T)
    lengths = np.sqrt(np.diag(products))
    matrix = np.clip(products / np.outer(lengths, lengths), -1, 1).tolist()
    return {title: dict(zip(titles, row)) for title, row in zip(titles, matrix)}


def _largest(sizes: Floats) -> Ints:
    return np.argpartition(-np.nan_to_num(np.abs(sizes)), _MOST_NOTABLE)[:_MOST_NOTABLE]


def notable(fit: Regression, rows: Influence | None) -> Ints:
    """Every row of a short table. Of a long one, the furthest and the most influential."""
    if fit.n <= _ALL_LISTED:
        return np.arange(fit.n)
    measures = [rows.standardized, rows.cooks_distance] if rows else [fit.errors]
    return np.array(sorted({int(row) for sizes in measures for row in _largest(sizes)}))


def residuals(
    fit: Regression, rows: Influence | None, chosen: Ints, cells: Sequence[str | None]
) -> tuple[Residual, ...]:
    lanes = [lane[chosen].tolist() for lane in (fit.observed, fit.fitted, fit.residuals)]
    for lane in rows or [np.full(fit.n, np.nan)] * 3:
        lanes.append([None if math.isnan(value) else value for value in lane[chosen].tolist()])
    return tuple(map(Residual, (chosen + 1).tolist(), cells, *lanes))


def evenly(count: int, most: int = MOST_PLOTTED) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def against_fitted(fit: Regression, shown: Ints) -> Points:
    return tuple(sorted(zip(fit.fitted[shown].tolist(), fit.errors[shown].tolist())))


def against_normal(ordered: Floats) -> Points:
    """Sorted residuals against normal scores. Thinning keeps both tails whole."""
    n = len(ordered)
    tail = range(min(n, _MOST_NOTABLE))
    ranks = sorted({*evenly(n, MOST_PLOTTED // 2).tolist(), *tail, *(n - 1 - i for i in tail)})
    score = NormalDist().inv_cdf
    return tuple((score((rank + 0.5) / n), float(ordered[rank])) for rank in ranks)
