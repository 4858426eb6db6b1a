"""Every statistic against statsmodels or SciPy, and how often each check fires."""

from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from fits import curve_cells, figures, fitted, sample, solved_curve
from models import solved
from scipy import optimize, stats
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, omni_normtest

from sheetsolve.fitting import diagnostics, tails
from sheetsolve.fitting.checks import assumptions
from sheetsolve.fitting.inference import Regression


def close(found, expected, rtol=1e-8):
    np.testing.assert_allclose(np.array(found, float), expected, rtol=rtol)


def both(check):
    return check.statistic, check.p_value


@pytest.mark.parametrize("df", [1, 2, 7, 59, 61, 1000, 100_000])
def test_tails(df):
    t = np.array([1e-3, 0.5, 1.7, 2.0, 6.0, 30.0])
    close([tails.t_beyond(one, df) for one in t], 2 * stats.t.sf(t, df), 1e-10)
    close([tails.f_above(one, 5, df) for one in t], stats.f.sf(t, 5, df), 1e-10)
    close(tails.t_critical(0.99, df), stats.t.isf(0.005, df), 1e-10)
    k = min(df, 200)
    close([tails.chi_square_above(k * one, k) for one in t[:5]], stats.chi2.sf(k * t[:5], k), 1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_inference_agrees_with_statsmodels(seed, intercept, weighted):
    x, y, data = sample(seed, 25 + 40 * seed, 1 + seed)
    weights = np.random.default_rng(seed).uniform(0.2, 5, len(y)) if weighted else np.ones(len(y))
    options = {"intercept": intercept, "weights": "w" if weighted else None, "confidence": 0.9}
    fit = fitted(data | {"w": weights}, "y", list(data)[:-1], reports=["residuals"], **options).fit
    design = sm.add_constant(x) if intercept else x
    peer = sm.WLS(y, design, weights).fit()
    close(figures(fit.coefficients), peer.params)
    close(figures(fit.standard_errors), peer.bse)
    close(figures(fit.t_statistics), peer.tvalues)
    close(figures(fit.p_values), peer.pvalues)
    close(figures(fit.confidence_intervals), peer.conf_int(0.1))
    close([fit.sse, fit.ssr, fit.sst], [peer.ssr, peer.ess, peer.ssr + peer.ess])
    close([fit.r_squared, fit.adjusted_r_squared], [peer.rsquared, peer.rsquared_adj])
    close([fit.f_statistic, fit.f_p_value], [peer.fvalue, peer.f_pvalue])
    close([fit.aic, fit.bic], [peer.aic, peer.bic])
    close([fit.df_regression, fit.df_residual], [peer.df_model, peer.df_resid])
    close([fit.rmse**2, fit.standard_error_of_estimate**2], [peer.ssr / len(y), peer.scale])
    close(fit.residual_quartiles, np.percentile(peer.wresid, [0, 25, 50, 75, 100]))

    whitened = sm.OLS(peer.model.wendog, peer.model.wexog).fit()
    influence, rows, check = (
        whitened.get_influence(),
        fit.diagnostics.residuals,
        fit.diagnostics.check,
    )
    close([row.residual for row in rows], peer.resid)
    close([row.leverage for row in rows], influence.hat_matrix_diag)
    close([row.standardized for row in rows], influence.resid_studentized_internal)
    close([row.cooks_distance for row in rows], influence.cooks_distance[0])
    close(check("independence").statistic, durbin_watson(peer.wresid))
    close(both(check("normality")), omni_normtest(peer.wresid))
    close(both(check("equal_variance")), het_breuschpagan(peer.wresid, sm.add_constant(x))[:2])
    outliers = whitened.outlier_test()
    close(both(check("outliers")), outliers[np.abs(outliers[:, 0]).argmax(), [0, 2]])
    powers = np.c_[design, peer.fittedvalues**2, peer.fittedvalues**3]
    close(both(check("linearity")), sm.WLS(y, powers, weights).fit().compare_f_test(peer)[:2])


def test_collinearity_and_reset_agree_with_statsmodels():
    x, y, data = sample(7)
    found, design = fitted(data, "y", ["x0", "x1", "x2"]).fit.diagnostics, sm.add_constant(x)
    close(figures(found.vif), [variance_inflation_factor(design, i) for i in (1, 2, 3)])
    close([figures(row) for row in found.correlations.values()], np.corrcoef(np.c_[x, y].T))
    peer = linear_reset(sm.OLS(y, design).fit(), use_f=True)
    close(both(found.check("linearity")), [peer.fvalue, peer.pvalue])


def test_the_figures_printed_in_the_book():
    """Of Pro Machine Learning Algorithms, in its chapter on linear regression."""
    folder = Path(__file__).parents[2] / "workbooks"
    fit = fitted(folder / "linear_multi_reg_example.xlsx", "Weight", "Age").fit
    slope = [fit.coefficients["Age"], fit.standard_errors["Age"], fit.t_statistics["Age"]]
    close([*slope, fit.df_residual], [0.47473, 0.01435, 33.09, 20], 3e-4)
    close(
        [fit.null_deviance, fit.r_squared, fit.f_statistic], [50.486182, 0.9820611, 1094.897], 1e-7
    )
    close(fit.diagnostics.check("independence").statistic, 2.03314, 1e-6)
    fit = fitted(folder / "linear_multi_reg_example.xlsx", "Weight", "Age,New").fit
    assert "New (p = 0.14)" in fit.diagnostics.check("significance").verdict


def test_the_line_worked_by_hand():
    fit = solved_curve(curve_cells([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])).fit
    line = fit.line
    close([line.ss_xy, line.ss_x, line.b1, line.b0], [6, 10, 0.6, 2.2])
    close([fit.null_deviance, fit.residual_deviance, fit.ssr], [6, 2.4, 3.6])
    assert fit.equation == "Weight = 2.2 + 0.6 × Age"
    assert "0.6 higher for each 1 more of Age" in fit.meanings["Sheet1!G3"]


@pytest.mark.parametrize(
    "objective",
    [
        "=SUMXMY2(B2:B31,C2:C31)",
        "=SUMXMY2(C2:C31,B2:B31)/2",
        "=SQRT(AVERAGE(D2:D31))",
        "=SUMPRODUCT((B2:B31-G2-G3*A2:A31)^2)",
        "=SUM(D17:D31)+SUM(D2:D16)",
    ],
)
def test_the_spelling_of_the_objective_changes_nothing(objective):
    x, y, _ = sample(1, 30, 1)
    cells = curve_cells(x, y) | {"G8": objective, "D9": "=(B9-C9)*(B9-C9)", "D5": "=(C5-B5)^2"}
    fit, peer = solved_curve(cells).fit, sm.OLS(y, sm.add_constant(x)).fit()
    close([*figures(fit.standard_errors), fit.sse], [*peer.bse, peer.ssr])
    close(fit.diagnostics.check("independence").statistic, durbin_watson(peer.resid))


def test_a_curve_gets_errors_from_its_jacobian():
    x = np.linspace(0, 5, 40)
    y = 5 * np.exp(-0.7 * x) + np.random.default_rng(0).normal(0, 0.1, 40)
    fit = solved_curve(curve_cells(x, y, "=$G$2*EXP(-$G$3*A{r})"), stability=True).fit
    (a, b), covariance = optimize.curve_fit(
        lambda x, a, b: a * np.exp(-b * x), x, y, xtol=1e-13, ftol=1e-13
    )
    close(figures(fit.standard_errors), np.sqrt(np.diag(covariance)), 1e-5)
    assert fit.equation == f"Weight = {a:.5g} × EXP(-{b:.5g} × Age)"
    assert (fit.f_statistic, fit.ssr, fit.why_missing) == (None, None, "not linear")
    spread = [one.standard_deviation for one in fit.stability.spreads.values()]
    close(spread, figures(fit.standard_errors), 0.6)


@pytest.mark.parametrize(
    ("changes", "options", "reasons"),
    [
        ({}, {"subject_to": "G3<=0.1"}, [None, "on a bound"]),
        ({}, {"subject_to": "G2+G3<=1"}, ["constrained"] * 2),
        ({}, {"subject_to": "G2 integer"}, ["integer"] * 2),
        ({"C2:C6": "=($G$2+$G$3)*A{r}"}, {}, ["undetermined"] * 2),
        ({"G8": "=SUM(D2:D6)+G3^2"}, {}, ["penalised"] * 2),
        ({"G8": "=SUM(D2:D6)+ABS(G3)"}, {}, ["penalised"] * 2),
        ({"B2": [0.4, 0.7, 1.0, 1.3, 1.6]}, {}, ["exact fit"] * 2),
    ],
)
def test_a_figure_that_is_not_valid_has_a_reason(changes, options, reasons):
    fit = solved_curve(curve_cells([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]) | changes, **options).fit
    assert [fit.reasons.get(cell) for cell in fit.coefficients] == reasons
    assert [p is None for p in fit.p_values.values()] == list(map(bool, reasons))
    assert fit.notes


def test_a_fixed_offset_has_no_anova():
    cells = curve_cells([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], "=$G$2+$G$3*A{r}+A{r}^2")
    fit = solved_curve(cells).fit
    assert (fit.f_statistic, fit.line, fit.why_missing) == (None, None, "fixed offset")
    assert fit.equation.endswith("+ a fixed part")


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_a_log_likelihood_gets_errors_from_its_hessian(goal):
    random = np.random.default_rng(3)
    x = random.normal(50, 10, 200)
    y = (random.random(200) < 1 / (1 + np.exp(5 - 0.1 * x))).astype(float)
    chance, term = "=1/(1+EXP(-$G$2-$G$3*A{r}))", "=IF(B{r}=1,LN(C{r}),LN(1-C{r}))"
    cells = curve_cells(x, y, chance, (0, 0), term) | {"G9": "=-G8"}
    objective = {goal: "G8" if goal == "maximize" else "G9"}
    found = solved(cells, by="G2:G3", log_likelihood=True, **objective).likelihood
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=0, tol=1e-14)
    close(figures(found.standard_errors), peer.bse)
    close(figures(found.p_values), peer.pvalues, 1e-6)
    close([found.log_likelihood, found.aic], [peer.llf, peer.aic])


def flagged(x, y):
    design = np.c_[np.ones(len(x)), x]
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    fit = Regression(y, residuals, np.ones(len(y)), design, True)
    return {c.name: c.flagged for c in assumptions(fit, diagnostics.influence(fit), str)}


@pytest.mark.parametrize("n", [22, 200])
def test_on_clean_data_each_check_fires_one_time_in_twenty(n):
    runs = [list(flagged(*sample(seed, n, 2)[:2]).values()) for seed in range(1000)]
    np.testing.assert_allclose(np.mean(runs, axis=0), 0.05, atol=0.02)


FAULTS = {
    "linearity": lambda x, noise: noise + 0.1 * x**2,
    "independence": lambda x, noise: noise + np.roll(noise, 1),
    "normality": lambda x, noise: np.exp(noise),
    "equal_variance": lambda x, noise: noise * x / 3,
    "outliers": lambda x, noise: noise + 9 * (np.arange(len(x)) == 17),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_broken_assumption_is_flagged(name):
    random = np.random.default_rng(5)
    for _ in range(20):
        x = random.uniform(0, 10, 200)
        y = 1 + 2 * x + FAULTS[name](x, random.normal(size=200))
        assert flagged(x, y)[name]
    check = fitted({"x": x, "y": y}, "y", "x").fit.diagnostics.check(name)
    assert check.flagged and check.remedy
    assert name != "outliers" or "Model!B19" in check.verdict


def test_weak_terms_and_twins_are_flagged():
    x, y, _ = sample(0, 150, 1)
    random = np.random.default_rng(1)
    twin = x[:, 0] + 0.01 * x.std() * random.normal(size=150)
    data = {"x": x, "twin": twin, "noise": random.normal(size=150), "y": y}
    sound, weak, alike = (
        fitted(data, "y", terms).fit.diagnostics.check for terms in ("x", "x,noise", "x,twin")
    )
    assert not sound("significance").flagged and not sound("sample_size").flagged
    assert "noise" in weak("significance").verdict
    assert alike("multicollinearity").flagged and not weak("multicollinearity").flagged
