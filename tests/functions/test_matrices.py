import numpy as np
import pytest
from numeric import assert_answers, assert_block_is_its_cells, assert_form_and_slope
from scipy import stats
from sheets import calculated, column, grid, traced

from sheetsolve.functions.library import matrices
from sheetsolve.graph.nodes import Form

DATA = np.random.default_rng(5).uniform(1, 9, (10, 4)).round(2)
Y, X, SQUARE = DATA[:, 0], DATA[:, 1:], DATA[:3, :3]
CELLS = {"A1": DATA}


def array(formula, area, cells=CELLS):
    return grid(calculated({**cells, area: f"{{={formula}}}"}), area)


def test_products_and_inverses():
    np.testing.assert_allclose(array("MMULT(TRANSPOSE(B1:D10),A1:B10)", "J1:K3"), X.T @ DATA[:, :2])
    np.testing.assert_allclose(array("MINVERSE(A1:C3)", "J1:L3") @ SQUARE, np.eye(3), atol=1e-13)
    assert array("MUNIT(2)", "J1:K2") == [[1, 0], [0, 1]]
    assert array('TRANSPOSE({1,"a";TRUE,#N/A})', "J1:K2") == [[1, True], ["a", "#N/A"]]


def test_awkward_matrices():
    cases = {
        "MDETERM({1,2;3,4})": -2,
        "MDETERM({1,2,3;4,5,6;7,8,9})": 0,
        "MDETERM(A1:B3)": "#VALUE!",
        "MDETERM(A10:B11)": "#VALUE!",
        "SUM(MINVERSE({1,2;2,4}))": "#NUM!",
        "SUM(MINVERSE({2,0;0,4}*2^-70))": 0.75 * 2**70,
        "SUM(MMULT(A1:B2,A1:B3))": "#VALUE!",
        "SUM(MMULT({1,TRUE},{1;2}))": "#VALUE!",
        "SUM(MMULT({1,#N/A},{1;2}))": "#N/A",
        "MMULT(1E+200,1E+200)": "#NUM!",
        "MUNIT(0)": "#VALUE!",
        "SUM(LINEST(A1:A10,B1:B9))": "#REF!",
        "SUM(LINEST(A1:A11,B1:B11))": "#VALUE!",
        "SUM(LOGEST({1,-2,3}))": "#NUM!",
        "SUM(TREND(A1:A10,B1:D10,B1:C1))": "#REF!",
        "INDEX(LINEST({1,3},{1,2},TRUE,TRUE),2,1)": 0,
    }
    assert_answers(cases, CELLS, rel=0)


@pytest.mark.parametrize("constant", [True, False])
def test_the_table_of_linest(constant):
    design = np.column_stack([np.ones(10), X]) if constant else X
    coefficients, (unexplained,), *_ = np.linalg.lstsq(design, Y)
    freedom = 10 - design.shape[1]
    variance = unexplained / freedom
    errors = np.sqrt(variance * np.diag(np.linalg.inv(design.T @ design)))
    explained = ((Y - constant * Y.mean()) ** 2).sum() - unexplained
    expected = [
        [*coefficients[::-1], 0][:4],
        [*errors[::-1], "#N/A"][:4],
        [explained / (explained + unexplained), variance**0.5, "#N/A", "#N/A"],
        [explained / 3 / variance, freedom, "#N/A", "#N/A"],
        [explained, unexplained, "#N/A", "#N/A"],
    ]
    for ranges in ("A1:A10,B1:D10", "TRANSPOSE(A1:A10),TRANSPOSE(B1:D10)"):
        found = array(f"LINEST({ranges},{constant},TRUE)", "J1:M5")
        assert found == [pytest.approx(row) for row in expected]


def test_a_collinear_column_is_dropped_and_frees_a_degree_of_freedom():
    cells = {**CELLS, "C1:C10": "=0.3*B{r}+7"}
    found = array("LINEST(A1:A10,B1:C10,TRUE,TRUE)", "J1:L5", cells)
    line = stats.linregress(X[:, 0], Y)
    assert found[0] == pytest.approx([0, line.slope, line.intercept])
    assert found[1] == pytest.approx([0, line.stderr, line.intercept_stderr])
    assert found[3][1] == 8


def test_a_polynomial_that_defeats_the_normal_equations():
    cells = {"A1": np.arange(21.0), "B1": np.polyval(np.ones(6), np.arange(21.0))}
    found = array("LINEST(B1:B21,A1:A21^{1,2,3,4,5})", "J1:O1", cells)
    np.testing.assert_allclose(found, 1, rtol=1e-8)


def test_predictions():
    design = np.column_stack([np.ones(10), X])
    fitted = design @ np.linalg.lstsq(design, Y)[0]
    np.testing.assert_allclose(np.ravel(array("TREND(A1:A10,B1:D10)", "J1:J10")), fitted)
    np.testing.assert_allclose(array("GROWTH({6,12,24},,{4,5;0,1})", "J1:K2"), [[48, 96], [3, 6]])
    np.testing.assert_allclose(array("LOGEST({6,12,24})", "J1:K1"), [[2, 3]])


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("SUM(MMULT(B1:D3,A1:A3))+INDEX(TREND(A1:A10,B1:D10),2)", Form.LINEAR),
        ("MMULT(MMULT(TRANSPOSE(A1:A3),B1:D3),A1:A3)", Form.QUADRATIC),
        ("INDEX(MINVERSE(A1:C3),1,2)", Form.SMOOTH),
        ("MDETERM(A1:C3)", Form.SMOOTH),
        ("SUM(INDEX(LINEST(D1:D10,A1:C10,TRUE,TRUE),0,1))", Form.SMOOTH),
        ("GROWTH(A1:A10,B1:B10,A1)", Form.SMOOTH),
    ],
)
def test_form_and_slope(formula, form):
    assert_form_and_slope(formula, form, CELLS, "A1:A3")


def test_a_singular_determinant_has_a_slope():
    _, exact, _ = traced({"A1": [[1, 2], [3, 6]], "D1": "=MDETERM(A1:B2)"}, "A1:B2", "D1")
    np.testing.assert_allclose(exact, [[6, -3, -2, 1]])


def test_a_product_too_large_to_trace_is_left_to_differences(monkeypatch):
    monkeypatch.setattr(matrices, "LARGEST_ARRAY", 8)
    cells = {**CELLS, "J1": "=SUM(MMULT(B1:D3,A1:A3))"}
    assert traced(cells, "A1:A3", "J1")[0] == Form.UNKNOWN


def test_a_markov_chain():
    steps = {f"A{r}:B{r}": f"{{=MMULT(A{r - 1}:B{r - 1},$D$1:$E$2)}}" for r in range(2, 7)}
    chances = np.array([[0.9, 0.1], [0.4, 0.6]])
    found = column(calculated({"A1": [[1, 0]], "D1": chances, **steps}), "A6:B6")
    np.testing.assert_allclose(found, np.linalg.matrix_power(chances, 5)[0])


@pytest.mark.parametrize(
    "formula",
    [
        "SUM(MINVERSE(A{r}:D{s}))",
        "MDETERM(A{r}:D{s})",
        "MMULT(A{r}:C{r},D$1:D$3)",
        "INDEX(LINEST(A{r}:A{s},B{r}:C{s},TRUE,TRUE),2,1)",
        "TREND(A$1:A{s},B$1:B{s},C{r})",
        "GROWTH(A$1:A$10,B$1:C$10,C{r}:D{r})",
    ],
)
def test_a_block_is_its_cells(formula):
    assert_block_is_its_cells(formula, CELLS, 9)
