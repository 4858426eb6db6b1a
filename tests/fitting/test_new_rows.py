"""Estimates and bands at new inputs, against the formula written out by hand."""

from contextlib import contextmanager

import numpy as np
import pytest
from sheets import calculated, slots

from sheetsolve.fitting.intervals import Uncertainty
from sheetsolve.fitting.new_rows import Curve
from sheetsolve.model.choice import Request, choose
from sheetsolve.model.compilation import compiled

X = np.linspace(1, 9, 12)
A, B = SOLUTION = np.array([2.0, 0.3])
NEW = np.linspace(0.5, 12, 150)
ROOT = np.array([[0.2, -0.01], [0.0, 0.02]])
LOGS = np.log(X).mean()


@contextmanager
def curve_of(formulas):
    cells = {"A2": X, "B2": 2 * X, "D2:D13": "=(B{r}-C{r})^2", "G2": [1, 1], "G8": "=SUM(D2:D13)"}
    calculator = calculated(cells | formulas)
    fitted, inputs = (slots(calculator, place).ravel() for place in ("C2:C13", "A2:A13"))
    model = choose(calculator, Request(objective="G8", by="G2:G3"))
    with compiled(calculator, model) as problem:
        problem.cone.evaluate(SOLUTION)
        before = calculator.store.numbers.copy(), calculator.store.tags.copy()
        yield Curve.of(problem, SOLUTION, fitted, [inputs])
        assert np.array_equal(calculator.store.numbers, before[0])
        assert np.array_equal(calculator.store.tags, before[1])


@pytest.mark.parametrize(
    ("formulas", "exponent"),
    [
        ({"C2:C13": "=$G$2*EXP($G$3*A{r})"}, NEW),
        ({"C2:C13": '=IFERROR($G$2*EXP($G$3*A{r}),"")'}, NEW),
        ({"C2:C13": "{=G2*EXP(G3*A2:A13)}"}, NEW),
        ({"C2:C13": "{=G2*EXP(G3*E2:E13)}", "E2:E13": "=LN(A{r})"}, np.log(NEW)),
        ({"C2:C13": "=$G$2*EXP($G$3*(A{r}-$A$2))"}, NEW - 1),
        ({"C2:C13": "=$G$2*EXP($G$3*(A{r}-$A$8))"}, NEW - X[6]),
        ({"C2:C13": "=$G$2*EXP($G$3*(A{r}-MIN(A:A)))"}, NEW - 1),
        ({"C2:C13": "=$G$2*EXP($G$3*A{r}/MAX($A$2:$A$13))"}, NEW / 9),
        ({"C2:C13": '=$G$2*EXP($G$3*A{r}/AVERAGEIF($A$2:$A$13,">0"))'}, NEW / 5),
        ({"C2:C13": "=$G$2*EXP($G$3*E{r})", "E2:E13": "=A{r}-AVERAGE(A$2:A$13)"}, NEW - 5),
        ({"C2:C13": "=$G$2*EXP(E{r}-AVERAGE(E$2:E$13))", "E2:E13": "=$G$3*A{r}"}, NEW - 5),
        ({"C2:C13": "{=G2*EXP(G3*(A2:A13-AVERAGE(A2:A13)))}"}, NEW - 5),
        ({"C2:C13": "{=G2*EXP(G3*A2:A13/MAX(ABS(A2:A13)))}"}, NEW / 9),
        ({"C2:C13": "=$G$2*EXP(A{r}/$G$5)", "G5": "=1/G4", "G4": "=G3"}, NEW),
        ({"C2:C13": "=$G$2*EXP($G$3*A{r})", "A3:A13": "=A{p}+0.5"}, NEW),
        ({"C2:C13": "=$G$2*EXP(E{r})", "E2:E13": "=$G$3*IF(A{r}>7,7,A{r})"}, np.minimum(NEW, 7)),
        (
            {
                "C2:C13": "=$G$2*EXP($G$3*E{r}-$G$5)",
                "E2:E13": "=LN(A{r})",
                "G5": "=G3*AVERAGE(E2:E13)",
            },
            np.log(NEW) - LOGS,
        ),
    ],
)
@pytest.mark.parametrize("singly", [False, True])
def test_bands_follow_the_sheets_formulas(formulas, exponent, singly):
    with curve_of(formulas) as curve:
        if singly:
            curve._at_once, curve._singly = None, 1e-9
        bands = curve.at(NEW[:, None], Uncertainty(ROOT, 2.0, 0.5))
    estimates = A * np.exp(B * exponent)
    slopes = np.c_[estimates / A, estimates * exponent]
    variance = np.einsum("ij,jk,ik->i", slopes, ROOT.T @ ROOT, slopes)
    assert bands.estimates == pytest.approx(estimates, rel=1e-12)
    assert bands.confidence[:, 1] - estimates == pytest.approx(2 * np.sqrt(variance), rel=1e-6)
    assert estimates - bands.prediction[:, 0] == pytest.approx(2 * np.sqrt(variance + 0.25))


@pytest.mark.parametrize(
    "formulas",
    [
        {"C2": "=G2", "C3:C13": "=C{p}*(1+$G$3*(A{r}-A{p}))"},
        {"C2:C13": "=$G$2+$G$3*SUM($A$2:A{r})"},
        {"C2:C13": "=$G$2*A{r}+$G$3*B{r}"},
        {"C2:C9": "=$G$2*A{r}", "C10:C13": "=$G$3*A{r}"},
        {"C2:C13": "=$G$2*A{r}+OFFSET($G$2,1,0)*A{r}"},
    ],
)
def test_no_curve_where_more_than_a_rows_inputs_decide(formulas):
    with curve_of(formulas) as curve:
        assert curve is None


def test_an_input_with_no_estimate_gives_nan():
    with curve_of({"C2:C13": "=$G$2+$G$3*LN(A{r})"}) as curve:
        estimates = curve.at(np.array([[-1.0], [np.e]])).estimates
    assert estimates == pytest.approx([np.nan, A + B], nan_ok=True)
