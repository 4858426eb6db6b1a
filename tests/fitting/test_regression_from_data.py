"""`regress`: its terms against statsmodels' formulas, its workbook, and what it refuses."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fits import figures, fitted, sample
from models import stored, write
from package_checks import assert_no_new_faults

import sheetsolve
from sheetsolve import SheetsolveError, regress
from sheetsolve.cli.main import main


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.uniform(1, 10, 80), "b": random.normal(size=80)})
    frame["g"], frame["year"] = random.choice(["p", "q", "r"], 80), random.choice([7, 8], 80)
    frame["y"] = 10 + frame.a + frame.b + (frame.g == "q") + random.normal(size=80)
    return frame


CAP = "np.percentile(a, 90)"


@pytest.mark.parametrize(
    ("y", "x", "options", "formula"),
    [
        ("y", ["a", "A ^ 2", "a**3"], {}, "y ~ a + I(a**2) + I(a**3)"),
        ("y", "a, b, a*b", {}, "y ~ a * b"),
        ("log(y)", ["log10(a)", "sqrt(a)"], {}, "np.log(y) ~ np.log10(a) + np.sqrt(a)"),
        ("y", ["g", "a", "a*g"], {}, "y ~ g * a"),
        ("y", ["a*g"], {}, "y ~ a:g"),
        ("y", ["g", "year"], {"intercept": False, "category": "year"}, "y ~ 0 + g + C(year)"),
        ("y", ["g", "a"], {"standardize": True}, "y ~ g + I((a - a.mean()) / a.std())"),
        (
            "y",
            "a",
            {"segments": {"a": [7, 4]}},
            "y ~ a.clip(upper=4) + I(a.clip(4, 7) - 4) + I(a.clip(7) - 7)",
        ),
        ("y", "a", {"cap": "a"}, "y ~ a.clip(upper=np.percentile(a, 99))"),
        (
            "y",
            "a",
            {"cap": {"a": 90}, "cap_flag": True},
            f"y ~ a.clip(upper={CAP}) + I(1 * (a > {CAP}))",
        ),
    ],
)
def test_terms(table, y, x, options, formula):
    fit, peer = fitted(table, y, x, **options).fit, smf.ols(formula, table).fit()
    for ours, theirs in ((fit.coefficients, peer.params), (fit.standard_errors, peer.bse)):
        np.testing.assert_allclose(np.sort(figures(ours)), np.sort(theirs), rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("l1", "l2"), [(0, 7), (40, 0), (40, 7), (1e5, 0)])
@pytest.mark.parametrize("standardize", [True, False])
def test_penalties_meet_the_conditions_for_a_minimum(seed, l1, l2, standardize):
    x, y, data = sample(seed, 50, 6)
    result = fitted(data, "y", list(data)[:-1], l1=l1, l2=l2, standardize=standardize)
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1) if standardize else x
    intercept, *slopes = figures(result.fit.coefficients)
    residuals, slopes = y - intercept - x @ slopes, np.array(slopes)
    pull = 2 * x.T @ residuals - 2 * l2 * slopes
    allowed = np.where(slopes == 0, np.clip(pull, -l1, l1), l1 * np.sign(slopes))
    assert (np.abs(pull - allowed) < 1e-7 * np.abs(x).T @ np.abs(y)).all()
    assert abs(residuals.mean()) < 1e-7
    assert "Proven optimal" in result.message


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_penalty_does_not_rescale_the_weights(table, penalty):
    fit = fitted(table, "y", "b", weights="a", **{penalty: 9}).fit
    intercept, slope = figures(fit.coefficients)
    assert fit.sse == pytest.approx(table.a @ (table.y - intercept - slope * table.b) ** 2)


def test_a_lasso_on_raw_powers_is_still_the_minimum():
    random = np.random.default_rng(0)
    area = random.uniform(500, 3000, 200)
    price = 1e5 + 200 * area + random.normal(0, 3e4, 200)
    fit = fitted({"a": area, "y": price}, "y", "a,a^2,a^3", l1=1e5).fit
    intercept, *slopes = figures(fit.coefficients)
    powers = area[:, None] ** [1, 2, 3]
    pull = 2 * powers.T @ (price - intercept - powers @ slopes)
    np.testing.assert_allclose(pull, 1e5 * np.sign(slopes), rtol=0.01)


@pytest.mark.parametrize("logged", [False, True])
def test_predictions(table, logged):
    new = pd.DataFrame({"a": [5.0, 12.0, None], "g": ["Q ", "p", "p"]})
    result = fitted(table, "log(y)" if logged else "y", ["log(a)", "g"], predict=new)
    peer = smf.ols(f"{'np.log(y)' if logged else 'y'} ~ np.log(a) + g", table).fit()
    expected = (
        peer.get_prediction(new[:2].assign(g=["q", "p"])).summary_frame().drop(columns="mean_se")
    )
    found = [
        [p.prediction, *p.confidence_interval, *p.prediction_interval] for p in result.predictions
    ]
    np.testing.assert_allclose(found, np.exp(expected) if logged else expected, rtol=1e-8)
    assert [p.outside for p in result.predictions] == [(), ("a",)]
    assert any("New rows: Left out 1 row of 3" in notice for notice in result.notices)


def test_the_workbook_is_live_and_holds_its_model(table, tmp_path):
    table.to_csv(tmp_path / "data.csv", index=False)
    result = regress(tmp_path / "data.csv", "y", ["a", "g"], predict={"a": 3, "g": "r"})
    assert result.output == tmp_path / "data.solved.xlsx"
    assert_no_new_faults(write(tmp_path, {"A1": 1}), result.output)
    sheet, values = openpyxl.load_workbook(result.output)["Model"], stored(result.output)
    assert sheet["F2"].value == "=$J$3+$J$4*A2+$J$5*D2+$J$6*E2"
    assert [values[f"J{row}"].value for row in range(3, 7)] == list(
        result.fit.coefficients.values()
    )
    assert values["J9"].value == pytest.approx(result.fit.rmse)
    new = stored(result.output, "New rows")
    assert new["E2"].value == pytest.approx(result.predictions[0].prediction)

    again = sheetsolve.solve(result.output, set={"C2": 50}, write=False)
    peer = smf.ols("y ~ g + a", table.assign(y=[50, *table.y[1:]])).fit()
    assert again.model.source == "saved"
    assert again.objective == pytest.approx(peer.ssr)


def test_text_stays_text(tmp_path):
    names = ["=cmd|'/c calc'!A1", '{k0}"&<b>']
    data = {"=1+1": names * 4, "y": [1, 5, 2, 6, 1, 7, 2, 5]}
    result = regress(data, "y", "=1+1", output=tmp_path / "out.xlsx")
    np.testing.assert_allclose(figures(result.fit.coefficients), [1.5, 4.25])
    cells = [c for sheet in openpyxl.load_workbook(result.output) for row in sheet for c in row]
    assert {c.data_type for c in cells if "cmd" in str(c.value) or "1+1" in str(c.value)} == {"s"}


def test_the_command(tmp_path, capsys):
    path = tmp_path / "data.csv"
    path.write_text("Age;Weight\n1;2\n2;4\n3;5\n;9\n4;4\n5;5,0\n6;NA\n")
    assert (
        main(["regress", str(path), "--y", "weight", "--x", "AGE", "--at", "Age=10", "--json"]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert (report["status"], report["rows_left_out"], report["fit"]["n"]) == ("done", 2, 5)
    assert report["fit"]["coefficients"] == pytest.approx({"Intercept": 2.2, "Age": 0.6})
    assert report["predictions"][0]["prediction"] == pytest.approx(8.2)
    assert "rows 5, 8" in report["notices"][0]


def test_the_data_are_never_overwritten_or_laid_open(tmp_path):
    path = write(tmp_path, {"A1": [["x", "y"], [1, 2], [2, 5], [3, 5]]})
    path.chmod(0o600)
    before = path.read_bytes()
    with pytest.raises(SheetsolveError, match="would be lost"):
        regress(path, "y", "x", output=path)
    assert regress(path, "y", "x").output.stat().st_mode == path.stat().st_mode
    assert regress(path, "y", "x", out_dir=tmp_path / "new").output.parent.name == "new"
    assert path.read_bytes() == before


A, Y = [1, 2, 3, 4, 6], [2, 4, 5, 4, 7]


@pytest.mark.parametrize(
    ("data", "x", "options", "message"),
    [
        ({"a": [1, 2, "l3", 4, 5]}, "a", {}, "row 3 of column 'a' holds the text 'l3'"),
        ({"y": [1, "?!", 3, 4, 5]}, "a", {}, "row 2 of column 'y' holds the text"),
        ({"b": [7] * 5}, "a,b", {"standardize": True}, "b is 7 in every row"),
        ({"b": ["n"] * 5}, "a,b", {}, "b is 'n' in every row"),
        ({"y": [7] * 5}, "a", {}, "nothing to explain"),
        ({"b": A}, "a,b", {}, "b duplicates a"),
        ({"b": [2 * a + 1 for a in A]}, "a,b", {}, "b follows exactly from a"),
        ({}, "a,A", {}, "two terms named a"),
        ({}, "a,a^2,a^3,a^4", {}, "5 complete rows, and 5 coefficients need at least 6"),
        ({"a": [1, 2, 0, 4, 5]}, "log(a)", {}, r"row 3 of column 'a' holds 0, for which log\(a\)"),
        ({"b": list("vwxyz")}, "b", {}, "one of 5 different categories"),
        ({"b": list("vvwww")}, "b^2", {}, "no power"),
        (
            {"b": list("vvwww")},
            "b",
            {"predict": {"b": "x"}},
            "the new rows: row 1 .*'x', a category",
        ),
        ({"b": [1, 1, -1, 1, 1]}, "a", {"weights": "b"}, "row 3 of column 'b' holds a weight"),
        ({}, "a", {"segments": {"a": [9]}}, "a runs from 1 to 6"),
        ({}, "a", {"cap": {"a": 0.99}}, "Give a percentile"),
        ({}, "a", {"cap_flag": True}, "Add --cap"),
        ({}, "a", {"l1": -1}, "0 or more"),
        ({}, "a", {"holdout": 0}, "between 0 and 1"),
        ({}, "y", {}, "none that is the response"),
    ],
)
def test_refusals(data, x, options, message):
    with pytest.raises(SheetsolveError, match=message):
        fitted({"a": A, "y": Y} | data, "y", x, **options)
