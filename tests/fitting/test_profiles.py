"""Profile intervals, against refits by SciPy at each end."""

import numpy as np
import pytest
from fits import curve_cells, solved_curve
from scipy import stats
from scipy.optimize import brentq, least_squares

import sheetsolve

S = np.linspace(5, 100, 10)
NOISE = np.random.default_rng(2).normal(size=10)
MENTEN = "Vmax*x/(Km+x)"


def menten(b, x):
    return b[0] * x / (b[1] + x)


def fitted(equation, x, y, more=None, **options):
    data = {"x": x, "y": y} | (more or {})
    return sheetsolve.regress(data, "y", equation=equation, write=False, **options).fit


def brute_force(misses, best, held, step, confidence=0.95):
    """Walk out in small steps, refitting at each, until the F test fails."""
    sse, df = np.sum(misses(best) ** 2), len(misses(best)) - len(best)
    limit, others = sse * (1 + stats.f.ppf(confidence, 1, df) / df), np.delete(best, held)

    def refit(value):
        return least_squares(lambda z: misses(np.insert(z, held, value)), others, x_scale="jac")

    value = best[held]
    while 2 * (found := refit(value * step)).cost < limit:
        value, others = value * step, found.x
    return brentq(lambda v: 2 * refit(v).cost - limit, value, value * step, rtol=1e-7)


def assert_agrees(fit, misses, names, confidence=0.95):
    best = np.array(list(fit.coefficients.values()))
    assert set(fit.profile_intervals) == set(names)
    for name, ends in fit.profile_intervals.items():
        held = list(fit.coefficients).index(name)
        expected = [brute_force(misses, best, held, step, confidence) for step in (0.8, 1.25)]
        assert ends == pytest.approx(sorted(expected), rel=2e-3)


@pytest.mark.parametrize("confidence", [0.95, 0.99])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_curve_that_barely_bends(confidence, weights):
    y, roots = menten([10, 150], S) + 0.15 * NOISE, (100 / S) ** 0.25 if weights else 1
    fit = fitted(MENTEN, S, y, {"w": (100 / S) ** 0.5}, confidence=confidence, weights=weights)
    assert_agrees(fit, lambda b: roots * (menten(b, S) - y), ["Vmax", "Km"], confidence)


@pytest.mark.parametrize("unit", [1, 30, 1000, 1e5])
def test_an_overflow_is_no_limit(unit):
    """As h grows the curve becomes a step, whose SSE is still within the limit."""
    x = np.linspace(0.5, 10, 8)
    y = 10 / (1 + (6 / x) ** 2) + np.random.default_rng(6).normal(0, 0.6, 8)
    fit = fitted("V*x^h/(K^h+x^h)", unit * x, y, confidence=0.99)
    step = np.sum(y[:3] ** 2) + 4 * np.var(y[4:])
    assert step < fit.sse * (1 + stats.f.ppf(0.99, 1, 5) / 5)
    assert fit.profile_intervals["h"][1] is None


def test_a_coefficient_that_is_fixed_stays_so():
    y = menten([10, 150], S) + 0.15 * NOISE
    fit = fitted("Vmax*x^h/(Km+x^h)", S, y, subject_to="h=1")
    free = fitted(MENTEN, S, y).profile_intervals
    assert fit.profile_intervals == {name: pytest.approx(ends, 1e-3) for name, ends in free.items()}
    assert len(free) == 2


def test_a_valley_that_is_straight_only_in_the_logarithm():
    t = np.linspace(290, 360, 10)
    y = 2e7 * np.exp(-6000 / t) + 0.04 * NOISE
    fit = fitted("A*exp(-B/x)", t, y, start={"A": 2e7, "B": 6000})
    assert fit.confidence_intervals["A"][0] < 0 < fit.profile_intervals["A"][0]
    assert_agrees(fit, lambda b: b[0] * np.exp(-b[1] / t) - y, ["A"])


def test_an_end_that_the_data_do_not_limit_is_none_or_the_bound():
    y = menten([40, 900], S) + 0.15 * NOISE
    fit = fitted(MENTEN, S, y)
    through_origin = np.linalg.lstsq(S[:, None], y)[1][0]
    assert through_origin < fit.sse * (1 + stats.f.ppf(0.95, 1, 8) / 8)
    best = np.array(list(fit.coefficients.values()))
    low = pytest.approx(brute_force(lambda b: menten(b, S) - y, best, 1, 0.8), rel=2e-3)
    assert fit.profile_intervals["Km"] == (low, None)
    assert fitted(MENTEN, S, y, subject_to="Km<=1e4").profile_intervals["Km"] == (low, 1e4)


@pytest.mark.parametrize(
    "changes",
    [
        {"G8": "=SQRT(AVERAGE(D2:D11))"},
        {"D2:D11": '=IFERROR((B{r}-C{r})^2,"")'},
        {"C3:C11": "=C{p}*A{r}/A{p}*($G$3+A{p})/($G$3+A{r})"},
    ],
)
def test_a_sheet_of_ones_own(changes):
    y = menten([10, 150], S) + 0.15 * NOISE
    cells = curve_cells(S, y, "=$G$2*A{r}/($G$3+A{r})") | changes
    assert_agrees(solved_curve(cells).fit, lambda b: menten(b, S) - y, ["Sheet1!G2", "Sheet1!G3"])


@pytest.mark.parametrize("equation", [MENTEN, "a+b*x"])
def test_none_where_the_plain_intervals_serve(equation):
    fit = fitted(equation, S, menten([10, 20], S) + 0.05 * NOISE)
    assert not fit.profile_intervals
    assert not any("profile" in note for note in fit.notes)
