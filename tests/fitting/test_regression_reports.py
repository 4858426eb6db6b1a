"""A fit's sheets, its refits and the walk of --method descent."""

import zipfile
from itertools import pairwise

import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from fits import curve_cells, figures, fitted, sample, solved_curve
from models import stored, values, write
from package_checks import assert_no_new_faults

import sheetsolve
from sheetsolve import regress

LINE = curve_cells([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])


def test_the_regression_sheet_has_the_toolpaks_cells(tmp_path):
    path = write(tmp_path, LINE)
    result = sheetsolve.solve(path)
    assert result.reports == ("Summary", "Regression", "Diagnostics")
    sheet = stored(result.output, "Regression")
    expected = {"A1": "SUMMARY OUTPUT", "A3": "Regression Statistics", "A10": "ANOVA"}
    expected |= {"B5": 0.6, "B7": 0.8**0.5, "B8": 5, "C12": 3.6, "C13": 2.4, "C14": 6, "E12": 4.5}
    expected |= {"A17": "Intercept", "B17": 2.2, "A18": "Age", "B18": 0.6, "C18": 0.08**0.5}
    assert {cell: sheet[cell].value for cell in expected} == pytest.approx(expected)
    with zipfile.ZipFile(result.output) as package:
        assert sum(name.startswith("xl/charts/") for name in package.namelist()) == 3
    assert_no_new_faults(path, result.output)


def test_the_reason_stands_in_the_figures_place(tmp_path):
    result = sheetsolve.solve(write(tmp_path, LINE), subject_to="G3<=0.1")
    sheet = stored(result.output, "Regression")
    assert (sheet["C18"].value, sheet["E12"].value) == ("on a bound", "on a bound")


def test_a_long_table_is_thinned_but_keeps_its_outlier(tmp_path):
    _, y, data = sample(0, 3000, 1)
    y[1234] += 12
    result = regress(data, "y", "x0", output=tmp_path / "long.xlsx")
    found = result.fit.diagnostics
    assert len(found.residuals) <= 50 and 1235 in [row.observation for row in found.residuals]
    assert max(e for _, e in found.against_fitted) == max(e for _, e in found.against_normal) > 9
    book = openpyxl.load_workbook(result.output)
    assert all(book[name].max_row < 1000 for name in result.reports)
    whole = regress(data, "y", "x0", reports=["residuals"], output=tmp_path / "all.xlsx")
    assert stored(whole.output, "Residuals").max_row == 3002


def test_refits_on_halves():
    x, y, data = sample(2, 80, 2)
    found = fitted(data, "y", "x0,x1", stability=True, seed=4).fit.stability
    random, design = np.random.default_rng(4), sm.add_constant(x)
    halves = [random.permutation(80)[:40] for _ in range(100)]
    refits = np.array([sm.OLS(y[rows], design[rows]).fit().params for rows in halves])
    spreads = [(one.mean, one.standard_deviation) for one in found.spreads.values()]
    np.testing.assert_allclose(spreads, np.c_[refits.mean(0), refits.std(0, ddof=1)], rtol=1e-8)


def test_holdout_with_and_without_the_insignificant_terms():
    x, noise, y = np.random.default_rng(8).normal(size=(3, 100))
    y += 3 * x
    found = fitted({"x": x, "noise": noise, "y": y}, "y", "x,noise", holdout=0.3).fit.holdout
    training, held = np.split(np.random.default_rng(0).permutation(100), [70])

    def rmse(*columns):
        design = sm.add_constant(np.transpose(columns))
        errors = y[held] - sm.OLS(y[training], design[training]).fit().predict(design[held])
        return pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-8)

    assert found.insignificant == ("noise",)
    assert (found.rmse, found.rmse_without_insignificant) == (rmse(x, noise), rmse(x))


@pytest.mark.parametrize(("l1", "l2"), [(60, 0), (0, 60)])
def test_holdout_scales_a_penalty_to_the_training_rows(l1, l2):
    x, y = np.random.default_rng(8).normal(size=(2, 100))
    y += 3 * x
    found = fitted({"x": x, "y": y}, "y", "x", holdout=0.5, l1=l1, l2=l2).fit.holdout
    training, held = np.split(np.random.default_rng(0).permutation(100), 2)
    u, v = x - x[training].mean(), y - y[training].mean()
    slope = (u[training] @ v[training] - l1 / 4) / (u[training] @ u[training] + l2 / 2)
    assert found.rmse == pytest.approx(np.sqrt(np.mean((v - slope * u)[held] ** 2)))


def test_refits_that_cannot_be_made_say_why():
    fit = solved_curve(LINE, stability=True).fit
    assert fit.stability is None and "2 rows are too few" in fit.notes[-1]


def test_descent_walks_downhill_by_one_percent(tmp_path):
    result = sheetsolve.solve(write(tmp_path, LINE), method="descent")
    assert result.status == "feasible"
    np.testing.assert_allclose(values(result), [2.2, 0.6], rtol=1e-4)
    assert result.path[0].variables == (1, 1) and result.path[1].variables == (1, 0.99)
    assert all(a.objective > b.objective for a, b in pairwise(result.path))
    last = list(stored(result.output, "Descent").values)[-1]
    assert last[3:6] == pytest.approx((result.objective, *values(result)))


def test_descent_crosses_zero_and_keeps_bounds():
    cells = curve_cells([-2, -1, 0, 1, 2], [5, 4, 5, 4, 2], start=(0, 1))
    result = solved_curve(cells, method="descent", subject_to="G2<=3")
    np.testing.assert_allclose(values(result), [3, -0.6], rtol=1e-4)


def test_a_walk_that_stops_short_gets_no_standard_errors():
    fit = solved_curve(LINE, method="descent", time_limit=1e-9).fit
    assert set(fit.reasons.values()) == {"not optimal"}
    assert np.isnan(figures(fit.standard_errors)).all()
