"""`solve --at`: predictions from the user's own sheet, against statsmodels and SciPy."""

import json
from datetime import datetime

import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from fits import curve_cells, solved_curve
from models import solved, stored, write
from scipy import stats
from scipy.optimize import curve_fit

from sheetsolve import SheetsolveError
from sheetsolve.cli.main import main

AGE = np.linspace(1, 12, 12)
NOISE = np.random.default_rng(3).normal(0, 0.2, 12)
WEIGHT = 2 * np.exp(0.15 * AGE) + NOISE
GROWTH = "$G$2*EXP($G$3*A{r})"
DATA = {"A1": [["Age (years)", "Weight"], *np.c_[AGE, WEIGHT].tolist()], "G2": [2, 0.1]}
SQUARES = {"D2:D13": "=(B{r}-C{r})^2", "G8": "=SUM(D2:D13)"}


def growth(age):
    """The estimate, and how far its two intervals reach."""
    (a, b), covariance = curve_fit(lambda t, a, b: a * np.exp(b * t), AGE, WEIGHT, (2, 0.1))
    slopes = np.exp(b * age) * np.array([1, a * age])
    variance, scatter = slopes @ covariance @ slopes, np.sum((a * np.exp(b * AGE) - WEIGHT) ** 2)
    return a * slopes[0], *stats.t.ppf(0.975, 10) * np.sqrt([variance, variance + scatter / 10])


def reaches(one):
    ends = one.confidence_interval[1], one.prediction_interval[1]
    return one.prediction, *(end - one.prediction for end in ends)


@pytest.mark.parametrize(
    ("formulas", "name"),
    [
        ({"C2:C13": f"={GROWTH}", **SQUARES}, "age"),
        ({"C2:C13": "=$G$2*E{r}^$G$3", "E2:E13": "=EXP(A{r})", **SQUARES}, "Age (years)"),
        ({"C2:C13": "{=G2*EXP(G3*A2:A13)}", **SQUARES}, "A"),
        ({"D2:D13": f"=({GROWTH}-B{{r}})^2", "G8": "=SUM(D2:D13)"}, "A5"),
        ({"D2:D13": f"=B{{r}}-{GROWTH}", "G8": "=SUMSQ(D2:D13)"}, "Sheet1!A2:A13"),
        ({"G8": "{=SUMXMY2(B2:B13,G2*EXP(G3*A2:A13))}"}, "Age"),
        ({"G8": "=SUMPRODUCT((B2:B13-G2*EXP(G3*A2:A13/MAX(A2:A13)))^2)"}, "Age"),
        ({"D2:D13": "=(B{r}-$G$2*EXP($G$3*(A{r}-AVERAGE(A:A))))^2", "G8": "=SUM(D2:D13)"}, "Age"),
        ({"C2:C13": "=$G$2*EXP($G$3*E{r})", "E2:E13": "=A{r}/MAX(A$2:A$13)", **SQUARES}, "Age"),
        ({"G8": "=SUMPRODUCT((B2:B13-G2*EXP(G3*A2:A13))^2)"}, "Age"),
    ],
)
def test_a_curve_in_any_layout(formulas, name):
    result = solved(DATA | formulas, minimize="G8", by="G2:G3", at={name: [4.5, 15]})
    for one, age in zip(result.predictions, (4.5, 15), strict=True):
        assert reaches(one) == pytest.approx(growth(age), rel=1e-5)
    assert [one.outside for one in result.predictions] == [(), ("Age (years)",)]


def test_data_in_rows():
    cells = {"A1": [["Age", *AGE], ["Weight", *WEIGHT]], "B6": [2, 0.1]}
    cells |= {"B3:M3": "{=B6*EXP(B7*B1:M1)}", "B9": "=SUMXMY2(B2:M2,B3:M3)"}
    (one,) = solved(cells, minimize="B9", by="B6:B7", at={"Age": 4.5}).predictions
    assert reaches(one) == pytest.approx(growth(4.5), rel=1e-5)


def test_each_data_set_has_its_prediction():
    cells = DATA | {"C1": ["Girth", *(3 * WEIGHT)], "G4": 1, "G8": "=SUMXMY2(B2:B13,D2:D13)+G9"}
    cells |= {"D2:D13": f"={GROWTH}", "E2:E13": "=$G$4*EXP($G$3*A{r})"}
    cells["G9"] = "=SUMXMY2(C2:C13,E2:E13)"
    found = solved(cells, minimize="G8", by="G2:G4", at={"Age": 4.5}).predictions
    centre = growth(4.5)[0]
    assert {one.inputs["Data set"]: one.prediction for one in found} == pytest.approx(
        {"Weight": centre, "Girth": 3 * centre}, rel=1e-5
    )


def test_stacked_groups_with_their_own_coefficients():
    cells = {"A1": [["Herd", "Age", "Weight"]], "A2": ["Old"] * 12 + ["New"] * 12, "G2": [1, 1, 1]}
    cells |= {"B2": [*AGE, *AGE], "C2": [*WEIGHT, *(3 * WEIGHT)], "G8": "=SUMXMY2(C2:C25,D2:D25)"}
    cells |= {"D2:D13": "=$G$2*EXP($G$3*B{r})", "D14:D25": "=$G$4*EXP($G$3*B{r})"}
    found = solved(cells, minimize="G8", by="G2:G4", at={"Age": 4.5}).predictions
    centre = growth(4.5)[0]
    assert {one.inputs["Data set"]: one.prediction for one in found} == pytest.approx(
        {"Old": centre, "New": 3 * centre}, rel=1e-5
    )


def test_a_linear_sheet_with_a_column_of_texts(tmp_path, capsys):
    north = np.arange(12) % 3 == 0
    cells = curve_cells(AGE, WEIGHT, '=$G$2+$G$3*A{r}+IF(E{r}="North",$G$4,0)', (1, 1, 1))
    path = write(tmp_path, cells | {"E1": ["Region", *np.where(north, "North", "South").tolist()]})
    words = ["--at", "Age=3", "--at", "Age=5", "--at", "Region=north", "--json"]
    assert main(["solve", str(path), "--minimize=G8", "--by=G2:G4", *words]) == 0
    report = json.loads(capsys.readouterr().out)
    expected = sm.OLS(WEIGHT, np.c_[np.ones(12), AGE, north]).fit().get_prediction([[1, 5, 1]])
    one = report["predictions"][1]
    assert one["inputs"] == {"Age": 5, "Region": "North"}
    assert one["prediction_interval"] == pytest.approx(expected.conf_int(obs=True)[0])
    shown = [cell.value for row in stored(report["output"], "Predictions") for cell in row]
    assert pytest.approx(expected.predicted_mean[0]) in shown
    assert [row[0].value for row in stored(report["output"])["A2:A13"]] == AGE.tolist()


@pytest.mark.parametrize(
    ("first", "code", "typed", "value", "shown_as"),
    [
        (43_900, "d-mmm-yy", "2020-06-01", datetime(2020, 6, 1), "d-mmm-yy"),
        (2000, "General", "2030", 2030, "0"),
    ],
)
def test_predictions_look_like_the_data(tmp_path, capsys, first, code, typed, value, shown_as):
    path = write(tmp_path, curve_cells(first + AGE, WEIGHT / 10))
    book = openpyxl.load_workbook(path)
    for when, share in book.active["A2:B13"]:
        when.number_format, share.number_format = code, "0.0%"
    book.save(path)
    output = tmp_path / "out.xlsx"
    assert main(["solve", str(path), f"--at=Age={typed}", "-o", str(output)]) == 0
    assert f" {typed} " in capsys.readouterr().out
    when, *figures = list(stored(output, "Predictions").rows)[-1][1:7]
    assert (when.value, when.number_format) == (value, shown_as)
    assert [cell.number_format for cell in figures] == ["0.0%"] * 5


@pytest.mark.parametrize(
    ("changes", "at", "complaint"),
    [
        ({}, {"Height": 1}, "Height, which is not one column of the fit's data. Name Age"),
        ({}, {"Weight": 1}, "not one column"),
        ({}, {"Age": "old"}, "Give --at a number"),
        ({}, {"Age": 1, "A": 2}, "in two ways"),
        ({"C2:C13": "=$G$2+$G$3*LN(A{r})"}, {"Age": 0}, "no value where Age is 0"),
        ({"C2:C13": "=$G$2*E{r}+$G$3*A{r}", "E1": ["Diet", *NOISE]}, {"Age": 1}, "also reads Diet"),
        ({"C3:C13": "=C{p}+$G$3*A{r}"}, {"Age": 1}, "as in a recurrence"),
        ({"C8:C13": "=$G$2+$G$3*A{r}^2"}, {"Age": 1}, "which formula .*C2 and .*C8 differ"),
        ({"G8": "=(G2-1)^2+EXP(G3)-G3"}, {"Age": 1}, "use --set"),
    ],
)
def test_refusals(changes, at, complaint):
    with pytest.raises(SheetsolveError, match=complaint):
        solved_curve(curve_cells(AGE, WEIGHT) | changes, at=at)
