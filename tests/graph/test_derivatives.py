import numpy as np
import pytest
from sheets import calculated, slots, traced

from sheetsolve.graph.nodes import Form
from sheetsolve.graph.slopes import Slopes

DATA = {"A1": [0.7, 1.9, 0.4], "B1": [2.0, -1.0, 0.5, 4.0], "C1": ["x", "y", "x", "z"]}


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("=3*A1-A2/4+5%*A3", Form.LINEAR),
        ("=SUMPRODUCT(A1:A3,B1:B3)+AVERAGE(A1:A4)", Form.LINEAR),
        ("=PRODUCT(A1,B1:B2)+A2^1", Form.LINEAR),
        ("=IF(B1>0,A1,A1^3)+CHOOSE(2,EXP(A1),A2)", Form.LINEAR),
        ('=SUMIF(C1:C3,"x",A1:A3)+INDEX(A1:A3,MATCH("y",C1:C4,0))', Form.LINEAR),
        ("=SUM(OFFSET(A1,0,0,B1))+IFERROR(A3,0)", Form.LINEAR),
        ("=A1*A2+SUMSQ(A1:A3)+SUMXMY2(A1:A3,B1:B3)/COUNT(A1:A3)", Form.QUADRATIC),
        ("=A1*A2*A3", Form.SMOOTH),
        ("=A1^A2+1/A3+(-A1)^3", Form.SMOOTH),
        ("{=SUM(EXP(A1:A3*B1:B3))}", Form.SMOOTH),
        ("=MAX(A1:A3)-MIN(A1,A3)+ABS(A1-A2)", Form.KINKED),
        ("=IF(A1>A2,A1,A2*A3)", Form.STEPPED),
        ("=A3*VLOOKUP(A2+3,B3:B4,1)", Form.STEPPED),
        ("=A1*OFFSET(B1,A2,0)", Form.STEPPED),
        ('=SUMIF(A1:A3,">0.5")', Form.STEPPED),
        ("=IFERROR(LN(A1),0)", Form.STEPPED),
        ("{=SUM(IFERROR(IF(A1:A2>1,A1:A3,0),0))}", Form.STEPPED),
        ("=B1*2", Form.CONSTANT),
    ],
)
def test_form_and_slope(formula, form):
    found, exact, differences = traced({**DATA, "E1": formula}, "A1:A3", "E1")
    assert found == form
    np.testing.assert_allclose(exact, differences, rtol=1e-6, atol=1e-8)


HOLT = {
    "A1": np.random.default_rng(1).normal(10, 1, 60),
    "B1": [[10.0, 0.0]],
    "B2:B60": "=$G$1*A{r}+(1-$G$1)*(B{p}+C{p})",
    "C2:C60": "=$G$2*(B{r}-B{p})+(1-$G$2)*C{p}",
    "D2:D60": "=(A{r}-B{p}-C{p})^2",
    "E1": "=SUM(D2:D60)",
    "G1": [0.3, 0.2],
}


@pytest.mark.parametrize("outputs", ["E1", "B2:D60"])
def test_recurrence_backward_and_forward(outputs):
    form, exact, differences = traced(HOLT, "G1:G2", outputs)
    assert form == Form.SMOOTH
    np.testing.assert_allclose(exact, differences, rtol=1e-5, atol=1e-6)


def test_a_running_balance_is_linear():
    cells = {"A1": [1.0] * 40, "B1": "=A1", "B2:B40": "=B{p}*1.1+A{r}"}
    form, exact, _ = traced(cells, "A1:A40", "B1:B40")
    rows, columns = np.indices((40, 40))
    assert form == Form.LINEAR
    np.testing.assert_allclose(exact, np.tril(1.1 ** (rows - columns)))


def test_running_totals_of_variables():
    cells = {"A1": np.arange(1.0, 301), "B1:B300": "=SUM(A$1:A{r})"}
    form, exact, _ = traced(cells, "A1:A300", "B1:B300")
    assert form == Form.LINEAR
    np.testing.assert_array_equal(exact, np.tril(np.ones((300, 300))))


def test_an_infinite_slope_on_a_branch_not_taken_does_no_harm():
    cells = {"A1": 0.0, "B1": [0, 1], "C1:C2": "=IF(B{r}=0,3*$A$1,SQRT($A$1))"}
    calculator = calculated(cells)
    with calculator.trying(slots(calculator, "A1")[0], slots(calculator, "C1:C2").ravel()) as cone:
        values, graph = cone.trace(np.zeros(1))
    assert Slopes(graph).gradient(values.nodes[0]).tolist() == [3.0]
