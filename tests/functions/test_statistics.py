import numpy as np
import pytest
from numeric import assert_answers, assert_block_is_its_cells, assert_form_and_slope
from scipy import stats
from sheets import author, calculated, column, slots

from sheetsolve.functions.library import order_statistics
from sheetsolve.graph.nodes import Form
from sheetsolve.graph.squares import Core, sum_of_squares
from sheetsolve.graph.structure import Structure

X, Y = np.random.default_rng(3).uniform(1, 9, (2, 11)).round(3)
CELLS = {
    "A1": X,
    "B1": Y,
    "C1": [1, "2", True, None, "x", 5],
    "D1": [3, 2, 1, 2, 3, 7, 9, 5],
    "E1": [1, "=1/0", 3],
    "F1": [[1, 2], [1, 2], [4, 3]],
}


def test_moments():
    line = stats.linregress(X, Y)
    residuals = Y - line.intercept - line.slope * X
    cases = {
        "VAR(A:A)": X.var(ddof=1),
        "VAR.P(A1:A5,A6:A11)": X.var(),
        "STDEV.S(A1:A11)": X.std(ddof=1),
        "STDEVP(A1:A11)": X.std(),
        "DEVSQ(A1:A11)": 11 * X.var(),
        "AVEDEV(A1:A20)": abs(X - X.mean()).mean(),
        "SKEW(A1:A20)": stats.skew(X, bias=False),
        "SKEW.P(A1:A11)": stats.skew(X),
        "KURT(A1:A11)": stats.kurtosis(X, bias=False),
        "GEOMEAN(A1:A20)": stats.gmean(X),
        "HARMEAN(A1:A20)": stats.hmean(X),
        "STANDARDIZE(42,40,1.6)": 1.25,
        "COVAR(A:A,B:B)": np.cov(X, Y, ddof=0)[0, 1],
        "COVARIANCE.S(A1:A11,B1:B11)": np.cov(X, Y)[0, 1],
        "CORREL(A1:A20,B1:B20)": line.rvalue,
        "RSQ(B1:B11,A1:A11)": line.rvalue**2,
        "SLOPE(B1:B11,A1:A11)": line.slope,
        "INTERCEPT(B1:B11,A1:A11)": line.intercept,
        "STEYX(B1:B11,A1:A11)": np.sqrt(residuals @ residuals / 9),
        "FORECAST(3,B1:B11,A1:A11)": line.intercept + 3 * line.slope,
    }
    assert_answers(cases, CELLS)


def test_awkward_samples():
    cases = {
        "VAR(1E+12+1,1E+12+2,1E+12+3)": 1,
        "VAR(C1:C6)": 8,
        "VARA(C1:C6)": np.var([1, 0, 1, 0, 5], ddof=1),
        'VARP(1,"2",TRUE)': np.var([1, 2, 1]),
        'VAR(1,2,"x")': "#VALUE!",
        "VAR(1)": "#DIV/0!",
        "VARP(N1:N3)": "#DIV/0!",
        "AVEDEV(N1:N3)": "#NUM!",
        "STDEV(E1:E3)": "#DIV/0!",
        "SKEW(1,2)": "#DIV/0!",
        "KURT(1,1,1,1)": "#DIV/0!",
        "GEOMEAN(0,1)": "#NUM!",
        "GEOMEAN(1E+300,1E+300)": 1e300,
        "STANDARDIZE(1,2,0)": "#NUM!",
        "SLOPE(D1:D6,C1:C6)": 1,
        "SLOPE({1,2},{1,1})": "#DIV/0!",
        "CORREL(A1:A5,B1:B4)": "#N/A",
    }
    assert_answers(cases, CELLS)


def test_order_statistics():
    cases = {
        "MEDIAN(A:A)": np.median(X),
        "MEDIAN(C1:C6)": 3,
        "MEDIAN(N1:N3)": "#NUM!",
        "MEDIAN(E1:E3)": "#DIV/0!",
        "LARGE(A1:B11,2)": np.sort([*X, *Y])[-2],
        "SUM(SMALL(A1:A11,{1,2,3}))": np.sort(X)[:3].sum(),
        "SMALL(A1:A11,12)": "#NUM!",
        "PERCENTILE(A1:A11,0.33)": np.quantile(X, 0.33),
        "PERCENTILE(A1:A11,1)": X.max(),
        "PERCENTILE(A1,1.1)": "#NUM!",
        "PERCENTILE.EXC(A1:A11,0.33)": np.quantile(X, 0.33, method="weibull"),
        "PERCENTILE.EXC(A1:A11,11/12)": X.max(),
        "PERCENTILE.EXC(A1:A11,0.05)": "#NUM!",
        "QUARTILE(A1:A11,3.9)": np.quantile(X, 0.75),
        "QUARTILE.EXC(A1:A11,4)": "#NUM!",
        "RANK(2,D1:D8)": 6,
        "RANK(2,D1:D8,1)": 2,
        "RANK.AVG(2,D1:D8)": 6.5,
        "RANK(2.5,D1:D8)": "#N/A",
        "PERCENTRANK(D1:D8,2)": 0.142,
        "PERCENTRANK(D1:D8,4,5)": 0.64285,
        "PERCENTRANK.EXC(D1:D8,3)": 0.444,
        "PERCENTRANK(D1:D8,0)": "#N/A",
        "TRIMMEAN(A1:A11,0.4)": stats.trim_mean(X, 0.2),
        "TRIMMEAN(A1:A11,1)": "#NUM!",
        "MODE(D1:D8)": 3,
        "MODE(A1:A11)": "#N/A",
        "MODE(F2:G3,3,2)": 2,
    }
    assert_answers(cases, CELLS)


def test_modes_and_frequencies_keep_the_order_given():
    arrays = {"J1:J2": "{=MODE.MULT(D1:D8)}", "J3:J7": "{=FREQUENCY(D1:D8,{3,1,7,3})}"}
    assert column(calculated({**CELLS, **arrays}), "J1:J7") == [3, 2, 4, 1, 2, 0, 1]


def test_ranks_down_a_column_sort_once(monkeypatch):
    shapes, make = [], order_statistics.Sorted.__init__

    def recording(data, *sources):
        make(data, *sources)
        shapes.append(data.keys.shape)

    monkeypatch.setattr(order_statistics.Sorted, "__init__", recording)
    numbers = np.random.default_rng(0).integers(0, 200, 500)
    cells = {"A1": numbers, "B1:B500": "=RANK(A{r},A$1:A$500,1)", "C1:C500": "=SMALL(A:A,B{r})"}
    calculator = calculated(cells)
    assert column(calculator, "B1:B500") == stats.rankdata(numbers, "min").tolist()
    assert column(calculator, "C1:C500") == numbers.tolist()
    assert shapes == [(1, 500)] * 2


def test_subtotals_skip_each_other_and_aggregate_skips_errors():
    cases = {
        "SUBTOTAL(9,H1:H4)": 1001,
        "SUBTOTAL(2,H2)": 0,
        "SUBTOTAL(107,A1:A11)": X.std(ddof=1),
        "SUBTOTAL(11,A1:A11)": X.var(),
        "SUBTOTAL(9,E1:E3)": "#DIV/0!",
        "SUBTOTAL(12,A1:A11)": "#VALUE!",
        "AGGREGATE(9,0,H1:H4)": 1001,
        "AGGREGATE(9,4,H1:H4)": 1111,
        "AGGREGATE(3,6,E1:E3)": 2,
        "AGGREGATE(12,6,E1:E3)": 2,
        "AGGREGATE(14,6,D1:D8/(D1:D8<7),1)": 5,
        "SUM(AGGREGATE(15,6,E1:E3,{1,2}))": 4,
        "AGGREGATE(14,6,D1:D8)": "#VALUE!",
    }
    nested = [1, "=SUBTOTAL(9,H1)*10", "=AGGREGATE(9,0,H1)*100", 1000]
    assert_answers(cases, {**CELLS, "H1": nested})


def test_subtotals_of_hidden_and_filtered_rows():
    formulas = ["=SUBTOTAL(9,A2:A7)", "=SUBTOTAL(109,A2:A7)", "=AGGREGATE(9,5,A2:A7)"]
    cells = {"A1": ["n", 1, 2, 4, 8, 16, 32], "C10": formulas, "B2:B7": "=SUBTOTAL(103,A$2:A{r})"}
    book = author(cells)
    sheet = book.active
    sheet.auto_filter.ref = "A1:A4"
    sheet.auto_filter.add_filter_column(0, ["1", "4"])
    sheet.row_dimensions[3].hidden = sheet.row_dimensions[6].hidden = True
    calculator = calculated(book)
    assert column(calculator, "C10:C12") == [61, 45, 45]
    assert column(calculator, "B2:B7") == [1, 1, 2, 3, 3, 4]


def test_subtotal_of_an_array_of_references_is_a_gap_and_not_a_wrong_number():
    formula = "=SUMPRODUCT(SUBTOTAL(9,OFFSET(A1,ROW(A1:A3)-1,0,2)))"
    assert column(calculated({"A1": X, "C1": formula}), "C1") == [None]


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("COVAR(A1:A12,B1:B12)+FORECAST(2,A1:A11,B1:B11)+STANDARDIZE(A1,A2,3)", Form.LINEAR),
        ("SUBTOTAL(9,A1:A11)+SUBTOTAL(101,A:A)+AGGREGATE(9,6,A1:A11,E1:E3)", Form.LINEAR),
        ("VAR(A1:A12)+DEVSQ(A1:A3,C1:C6)+COVARIANCE.S(A1:A3,A2:A4)", Form.QUADRATIC),
        ("STDEV(A1:A12)+SKEW(A1:A12)+KURT(A1:A12)+SKEW.P(A1:A11)", Form.SMOOTH),
        ("GEOMEAN(A1:A12)+HARMEAN(A1:A12)", Form.SMOOTH),
        ("RSQ(A1:A11,B1:B11)+SLOPE(B1:B11,A1:A11)+STEYX(A1:A11,B1:B11)", Form.SMOOTH),
        ("AVEDEV(A1:A11)", Form.KINKED),
        ("MEDIAN(A1:A4)", Form.KINKED),
        ("LARGE(A1:A4,2)+TRIMMEAN(A1:A11,0.2)+QUARTILE.EXC(A1:A4,1)", Form.KINKED),
        ("PERCENTILE(B1:B11,A1/10)", Form.KINKED),
        ("LARGE(B1:B11,A1)", Form.STEPPED),
        ("RANK(A1,A1:A11)", Form.STEPPED),
        ("{=VAR(IF(A1:A11>3,B1:B11))}", Form.STEPPED),
        ("{=MEDIAN(IF(A1:A11>3,B1:B11))}", Form.STEPPED),
        ("AGGREGATE(15,6,B1:B11/(A1:A11>3),1)", Form.STEPPED),
    ],
)
def test_form_and_slope(formula, form):
    assert_form_and_slope(formula, form, CELLS, "A1:A4")


def test_a_standard_deviation_is_seen_as_a_sum_of_squares():
    calculator = calculated({**CELLS, "J1:J11": "=B{r}-$K$1*A{r}", "K1": [0.5, "=STDEV(J:J)"]})
    variable, objective = slots(calculator, "K1:K2")
    with calculator.trying(variable, objective) as cone:
        values, graph = cone.trace(np.array([0.5]), first=True)
    squares = sum_of_squares(Core.of(Structure(graph), int(values.nodes[0]), 1.0))
    residuals = Y - 0.5 * X
    np.testing.assert_allclose(graph.numbers()[squares.residuals], residuals - residuals.mean())


@pytest.mark.parametrize(
    "formula",
    [
        "STDEV(C{r}:D{s})",
        "KURT(A$1:A{r})",
        "MEDIAN(D{r}:E{s})",
        "CORREL(A$1:A{r},F$1:G$2)",
        "PERCENTILE(A{r}:A{s},D{r}/8)",
        "RANK.AVG(D{r},D$1:D{s})",
        "PERCENTRANK(A{r}:A{s},B{r})",
        "TRIMMEAN(A$1:A$11,D{r}/10)",
        "MODE(D{r}:D{s})",
        "INDEX(FREQUENCY(A$1:A$11,D{r}:D{s}),2)",
        "SUBTOTAL(D{r},A{r}:A{s})",
    ],
)
def test_a_block_is_its_cells(formula):
    assert_block_is_its_cells(formula, CELLS, 8)
