"""`regress` with a typed equation or named curves, against NumPy and SciPy."""

import json
import math
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from scipy import stats
from scipy.optimize import curve_fit

import sheetsolve
from sheetsolve import SheetsolveError
from sheetsolve.cli.main import main
from sheetsolve.fitting.designs.curves import CURVES

S = np.geomspace(0.2, 20, 16)
V = 3 * S / (2 + S) + np.random.default_rng(1).normal(0, 0.05, 16)
DATA = {"S": S, "v": V}
MENTEN = "Vmax*S/(Km+S)"


def fitted(equation, data=DATA, y="v", **options):
    return sheetsolve.regress(data, y, equation=equation, write=False, **options)


def menten(s, vmax, km):
    return vmax * s / (km + s)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "rates.csv"
    np.savetxt(path, np.c_[S, V], delimiter=",", header="S,v", comments="")
    return path


@pytest.mark.parametrize("weighted", [False, True])
def test_the_fit_and_its_intervals_agree_with_scipy(weighted):
    sigma, new = (np.sqrt(S) if weighted else None), np.array([1.0, 50.0])
    best, covariance = curve_fit(menten, S, V, sigma=sigma, xtol=1e-14, ftol=1e-14)
    result = fitted(
        MENTEN, DATA | {"w": 1 / S}, weights="w" if weighted else None, predict={"S": new}
    )
    fit = result.fit
    assert fit.coefficients == pytest.approx(dict(zip(["Vmax", "Km"], best)), rel=1e-6)
    assert list(fit.standard_errors.values()) == pytest.approx(np.diag(covariance) ** 0.5, 1e-5)
    slopes = np.c_[menten(new, 1, best[1]), -menten(new, *best) / (best[1] + new)]
    variance, t = np.sum(slopes @ covariance * slopes, axis=1), stats.t.ppf(0.975, 14)
    for one, centre, own in zip(result.predictions, menten(new, *best), variance):
        reach = t * np.sqrt([own, own + fit.sse / 14])
        assert one.confidence_interval == pytest.approx((centre - reach[0], centre + reach[0]))
        single = None if weighted else pytest.approx((centre - reach[1], centre + reach[1]))
        assert one.prediction_interval == single
    assert [one.outside for one in result.predictions] == [(), ("S",)]


def test_the_workbook_is_live_and_holds_the_model(table, capsys):
    words = ["regress", str(table), "--y=v", "--equation", "v = Vmax*S/(Km+S)", "--json"]
    assert main([*words, "--subject-to", "km>=2.5", "--start", "Km=4"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["fit"]["coefficients"]["Km"] == 2.5
    sheet = openpyxl.load_workbook(report["output"])["Model"]
    assert sheet["C2"].value == "=$G$3*A2/($G$4+A2)"
    assert sheet.defined_names["solver_neg"].attr_text == "2"
    again = sheetsolve.solve(report["output"], set={"G3": 1, "G4": 9}, write=False)
    assert again.model.source == "saved"
    assert again.objective == pytest.approx(report["fit"]["sse"])


X = np.linspace(0.5, 2, 9)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("exp(-x^2)", np.exp(-(X**2))),
        ("-x**2", -(X**2)),
        ("2^-x*3", 3 * 2**-X),
        ("2^-x^2", 2 ** -(X**2)),
        ("2^x^3", 2 ** (X**3)),
        ("(-x)^2 - -x", X**2 + X),
        ("x/2/x^3", 0.5 / X**2),
        ("e^-x", np.exp(-X)),
        (
            "log(x) + LOG10(x) + log2(x) + log(x, 3)",
            np.log(X) * (1 / np.log([np.e, 10, 2, 3])).sum(),
        ),
        (
            "sin(pi*x) + cos(PI()*x) + arctan(π*x)",
            np.sin(np.pi * X) + np.cos(np.pi * X) + np.arctan(np.pi * X),
        ),
        ("1e-3*x + .5E+1", 0.001 * X + 5),
        ("[1 − x²] × x⁻¹", (1 - X**2) / X),
        ("if(x >= 1, x, 0) + max(x, 1) + (x != 2)", X * (X >= 1) + np.maximum(X, 1) + (X != 2)),
        ("norm.s.dist(x, true)", stats.norm.cdf(X)),
    ],
)
def test_algebra_has_its_mathematical_meaning(text, values):
    fit = fitted(f"k*({text})", {"x": X, "y": 7 * values}, "y").fit
    assert fit.coefficients == pytest.approx({"k": 7}, rel=1e-12)
    assert fit.sse < 1e-20


@pytest.mark.parametrize(
    ("column", "text", "names"),
    [
        ("S", "b1 + EC50*S", ["b1", "EC50"]),
        ("S", "K + k*S", ["K", "k"]),
        ("S", "s + V*S", ["s", "V"]),
        ("S", "=e + τ_½*s", ["e", "τ_½"]),
        ("S", "f(S) = m + h*S", ["m", "h"]),
        ("Dose", "y ~ Dose0 + bDose*dose", ["Dose0", "bDose"]),
        ("x", "Imax + x*bx", ["Imax", "bx"]),
        ("x", "x0 + Vmax*x", ["x0", "Vmax"]),
        ("s", "Ks + b*s", ["Ks", "b"]),
        ("t", "cost + bt*abs(t)", ["cost", "bt"]),
        ("Dose (mg/l)", "a + b*Dose (mg/l)", ["a", "b"]),
        ("Dose (mg/l)", "a + b*Dose", ["a", "b"]),
        ("[S]", "a + b*[S]", ["a", "b"]),
        ("half-life {h}", 'a + b*"Half-life {h}"', ["a", "b"]),
        ("2024", "a + b*`2024`", ["a", "b"]),
    ],
)
def test_names(column, text, names):
    fit = fitted(text, {column: S, "v": V}).fit
    assert fit.coefficients == pytest.approx(dict(zip(names, np.polyfit(S, V, 1)[::-1])))


def test_a_letter_is_not_lost_to_a_column_in_the_other_case():
    result = fitted("a + b*S", DATA | {"A": S**2})
    assert list(result.fit.coefficients) == ["a", "b"]
    assert "not as the column A" in result.notices[0]


def test_several_predictors_a_logarithm_of_the_response_and_refits():
    z = np.cos(S)
    data = {"S": S, "z": z, "v": np.exp(V + z)}
    result = fitted(f"{MENTEN}+c*z", data, "log(v)", holdout=0.25, stability=True, predict=data)
    best, _ = curve_fit(lambda s, a, b, c: menten(s, a, b) + c * z, S, V + z)
    assert list(result.fit.coefficients.values()) == pytest.approx(best, rel=1e-5)
    assert result.predictions[3].prediction == pytest.approx(data["v"][3], rel=0.1)
    assert list(result.fit.stability.spreads) == ["Vmax", "Km", "c"]
    assert result.fit.holdout


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        ("2S+a", {}, r"write 2\*S"),
        ("a(S+1)", {}, "a, which is no function"),
        ("a*__import__(S)", {}, "no function"),
        ("a*indirect(S)", {}, "not a function of one row"),
        ("a*S*rand()", {}, "not a function of one row"),
        ("a*S/sum(S)", {}, "not a function of one row"),
        ("a*S/max(S)", {}, "its value in one row"),
        ("a*exp(S,2)", {}, "gives exp 2 values"),
        ("a*S+[b.xlsx]Sheet1!A1", {}, "refers to cells"),
        ("$B$1*S", {}, "refers to cells"),
        ("a*(S+1", {}, "no partner"),
        ("a*S)", {}, "no partner"),
        ("a*S+", {}, "ends too soon"),
        ("", {}, "ends too soon"),
        ("0,5*a*S", {}, "',' where it cannot stand"),
        ("(" * 900 + "a*S" + ")" * 900, {}, "nested too deeply"),
        ("+".join(["a*S"] * 900), {}, "too long"),
        ("1e999*a*S", {}, "too large"),
        ("a*t+b", {}, "names no column. Use one of S, v, Price"),
        ("2*S", {}, "no coefficient"),
        ("a*S+v", {}, "which it is to predict"),
        ("log(v) = a*S", {}, "does not have v on its left"),
        ("a*S > 1", {}, "is a comparison"),
        ("a*S+b*Pirce", {}, "nearly the column Price"),
        ("a*S/(b+SS)", {}, r"looks like S\*S"),
        ("a*S+bS^2", {}, r"has bS, which looks like b\*S. Write that, or .* --start bS=1"),
        ("a*x*exp(-kx)", {"x": "S"}, r"looks like k\*x"),
        ("Ax+B", {"x": "S"}, r"looks like A\*x"),
        ("a*S+b2Price", {}, r"looks like b2\*Price"),
        ("a*S+b*lnS", {}, r"looks like ln\(S\)"),
        ("a*ln S", {}, r"no brackets after ln. Write ln\(S\)"),
        ("a*exp(b*S)", {"subject_to": "a<=0"}, r"say nothing of b\. .* with --start\.$"),
        ('a*"Cost"', {}, "^there is no column named 'Cost'"),
        ("e+a*e^S", {}, "uses e both"),
        ("a*S", {"x": "Price"}, "neither x nor Price"),
        ("a*S", {"start": {"S": 1}}, "S, which is not a coefficient"),
        ("a*S", {"subject_to": "b>=0"}, "b, which is not a coefficient"),
        ("a*S", {"subject_to": "a>0"}, "needs <=, = or >="),
        ("a*S", {"subject_to": ["a>=2", "a<=1"]}, "infeasible"),
        ("a*S", {"l2": 1}, "--l2 does not apply"),
        ("a*S", {"intercept": False}, "--no-intercept does not apply"),
        ("a*S", {"curve": "line"}, "only one of"),
        ("a*ln(S-0.2)", {}, "row 1 of column 'S' holds 0.2, for which the equation has no value"),
        ("a*ln(S)", {"predict": {"S": [1, -1]}}, "row 2 of column 'S' holds -1, for which"),
        (None, {}, "say what predicts it"),
        (None, {"x": "S", "start": {"a": 1}}, "--start applies only"),
        (None, {"x": "S", "curve": "all", "subject_to": "a>=0"}, "--subject-to applies only"),
        (None, {"x": ["S", "Price"], "curve": "line"}, "Give one"),
    ],
    ids=lambda item: str(item)[:20],
)
def test_refusals(text, options, complaint):
    with pytest.raises(SheetsolveError, match=complaint):
        fitted(text, DATA | {"Price": S**2}, **options)


def test_a_start_makes_a_name_a_coefficient():
    fit = fitted("Prize + b*Price", {"Price": S, "v": V}, start={"Prize": 0}).fit
    assert list(fit.coefficients) == ["Prize", "b"]


@pytest.mark.parametrize("name", CURVES)
def test_each_curve_is_the_algebra_that_it_shows(name):
    x, text = np.linspace(0.2, 6, 40), CURVES[name].replace("^", "**")
    known = {"x": x, "exp": np.exp, "ln": np.log, "sin": np.sin, "pi": np.pi}
    names = [n for n in compile(text, name, "eval").co_names if n not in known]
    truth = {n: 0.5 + 0.6 * i for i, n in enumerate(names)}
    data = {"a": x, "y": eval(text, known | truth)}
    start = {n: 1.02 * value for n, value in truth.items()}
    fit = sheetsolve.regress(data, "y", "a", curve=name, start=start, write=False).fit
    assert fit.coefficients == pytest.approx(truth, rel=1e-6)


def test_curves_are_ranked_by_aicc(table):
    table.write_text(table.read_text() + "0,0\n")
    s, v, names = (
        np.append(S, 0),
        np.append(V, 0),
        ["logarithm", "line", "hill", "michaelis-menten"],
    )
    result = sheetsolve.regress(table, "v", "S", curve=names)

    def aicc(function, k):
        sse = np.sum((function(s, *curve_fit(function, s, v, np.ones(k - 1))[0]) - v) ** 2)
        return 17 * math.log(sse / 17) + 2 * k + 2 * k * (k + 1) / (17 - k - 1)

    hill = aicc(lambda s, a, b, h: menten(s**h, a, b**h), 4)
    expected = np.array([aicc(menten, 3), hill, aicc(lambda s, a, b: a + b * s, 3)])
    *scored, failed = result.ranking
    assert [curve.name for curve in result.ranking] == names[::-1]
    assert [curve.aicc for curve in scored] == pytest.approx(expected)
    likelihoods = np.exp(-expected / 2)
    assert [curve.weight for curve in scored] == pytest.approx(likelihoods / likelihoods.sum())
    assert failed.aicc is None and "Row 18 of column 'S' holds 0" in failed.remark
    assert result.equation == "v = Vmax*S/(Km+S)"
    cells = {cell.value for row in openpyxl.load_workbook(result.output)["Curves"] for cell in row}
    assert {"hill", "Not ranked. " + failed.remark} <= cells


def test_a_curve_with_no_estimate_is_not_ranked():
    year = np.arange(1990.0, 2021)
    size = 2e6 * np.exp(0.03 * (year - 1990) + 1e-4 * (year - 2005) ** 2)
    size += np.random.default_rng(0).normal(0, 5e4, 31)
    curves = ["weibull", "saturation", "exponential", "line"]
    result = sheetsolve.regress({"t": year, "y": size}, "y", "t", curve=curves, write=False)
    assert [curve.name for curve in result.ranking] == [curves[i] for i in (2, 1, 3, 0)]
    assert [curve.weight for curve in result.ranking] == pytest.approx(
        [0.5, 0.5, 0, None], abs=1e-4
    )
    assert all(result.fit.confidence_intervals.values())


def test_a_curve_with_no_estimate_may_still_be_the_closest():
    def ranking(*curves):
        data = {"x": np.arange(1.0, 17), "y": (np.arange(16) - 7.5) ** 2 + np.tile([0.1, -0.1], 8)}
        return sheetsolve.regress(data, "y", "x", curve=curves, write=False).ranking

    line, gaussian = ranking("gaussian", "line")
    assert line.weight == 1 and "try it alone" in gaussian.remark
    assert all(curve.remark and curve.aicc for curve in ranking("gaussian", "lorentzian"))


def test_a_notice_names_a_coefficient_as_typed():
    result = fitted("a*exp(-S/tau)", {"S": S, "v": np.exp(S / 40)})
    assert '--subject-to "tau>=0"' in result.notices[0]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_dates_stay_dates(tmp_path, capsys, kind):
    rows = [(datetime(2020, 3, 1 + i), v) for i, v in enumerate(V.tolist())]
    path, output, book = tmp_path / f"cases.{kind}", tmp_path / "out.xlsx", openpyxl.Workbook()
    if kind == "csv":
        path.write_text("Day,v\n" + "".join(f"{day:%Y-%m-%d},{v}\n" for day, v in rows))
    else:
        for row in [("Day", "v"), *rows]:
            book.active.append(row)
        book.save(path)
    words = ["--y=v", "--x=Day", "--curve=line", "--at=Day=2020-06-01", "-o", str(output)]
    assert main(["regress", str(path), *words]) == 0
    assert " 2020-06-01 " in capsys.readouterr().out
    book = openpyxl.load_workbook(output)
    assert [cell.value for cell in book["Model"]["A"][1:]] == [day for day, _ in rows]
    for name in ("New rows", "Predictions"):
        assert datetime(2020, 6, 1) in [cell.value for row in book[name] for cell in row]


def test_a_curve_in_a_logarithm_says_so():
    data = {"Dose (mg)": S, "v": V}
    result = sheetsolve.regress(data, "v", "log10(Dose (mg))", curve="line", write=False)
    assert result.equation == 'v = a+b*log10("Dose (mg)")'
    assert result.fit.coefficients["b"] == pytest.approx(np.polyfit(np.log10(S), V, 1)[0])


def test_the_simplest_of_the_exact_curves_wins():
    curves = ["cubic", "line", "quadratic"]
    result = sheetsolve.regress({"x": X, "y": 1 + X / 3}, "y", "x", curve=curves, write=False)
    assert [curve.name for curve in result.ranking] == ["line", "quadratic", "cubic"]
