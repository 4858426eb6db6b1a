import math

import numpy as np
import pytest
from numeric import assert_answers, assert_block_is_its_cells, assert_form_and_slope
from scipy.optimize import brentq
from sheets import calculated, column

from sheetsolve.graph.nodes import Form

FLOWS, DAYS = np.array([-100.0, 30, 40, 50]), np.array([43831, 44197, 44562, 44927])
CELLS = {"A1": FLOWS, "B1": DAYS, "C1": [1, "2", True, None, 5], "D1": [[4, 7], [2, 6]]}


def worth(rate, times):
    return (FLOWS / (1 + rate) ** times).sum()


@pytest.mark.parametrize("due", [0, 1])
@pytest.mark.parametrize("rate", [0.07, 0, 1e-12, -0.02])
def test_a_loan_against_its_table(rate, due):
    """1,000 is borrowed for 8 periods, and 200 is still owed at the end."""

    def table(payment):
        owed, interest = 1000.0, []
        for period in range(8):
            interest.append(0.0 if due and not period else owed * rate)
            owed += interest[-1] + payment
        return owed * (1 + rate * due), interest

    payment = brentq(lambda p: table(p)[0] - 200, -500, 0, xtol=1e-13)
    cases = {
        f"PMT({rate},8,1000,-200,{due})": payment,
        f"FV({rate},8,{payment},1000,{due})": -200,
        f"PV({rate},8,{payment},-200,{due})": 1000,
        f"NPER({rate},{payment},1000,-200,{due})": 8,
        f"1+RATE(8,{payment},1000,-200,{due})": 1 + rate,
    }
    for period, interest in enumerate(table(payment)[1], 1):
        cases[f"IPMT({rate},{period},8,1000,-200,{due})"] = -interest
        cases[f"PPMT({rate},{period},8,1000,-200,{due})"] = payment + interest
    assert_answers(cases, rel=1e-10)


def test_cumulative_payments_add_up_the_periods():
    differences = [
        f"={total}(0.01,36,5000,{first},12,{due})"
        f"-SUMPRODUCT({part}(0.01,ROW({first}:12),36,5000,0,{due}))"
        for total, part in (("CUMIPMT", "IPMT"), ("CUMPRINC", "PPMT"))
        for first in (1, 4)
        for due in (0, 1)
    ]
    found = column(calculated({"A20": differences}), "A20:A27")
    assert found == pytest.approx([0] * 8, abs=1e-9)


def test_cash_flows():
    periods, years = np.arange(4), (DAYS - DAYS[0]) / 365
    cases = {
        "NPV(0.1,A:A)": worth(0.1, periods + 1),
        "NPV(1,C1:C5,8)": 1 / 2 + 5 / 4 + 8 / 8,
        "NPV(1,D1:E2)": 4 / 2 + 7 / 4 + 2 / 8 + 6 / 16,
        "XNPV(0.1,A1:A9,B1:B9)": worth(0.1, years),
        "IRR(A1:A9)": brentq(worth, 0, 1, periods, xtol=1e-15),
        "IRR(A1:A4,50)": brentq(worth, 0, 1, periods, xtol=1e-15),
        "XIRR(A1:A4,B1:B4)": brentq(worth, 0, 1, years, xtol=1e-15),
        "IRR({-100,230,-132},0.05)": 0.1,
        "IRR({-100,230,-132},0.25)": 0.2,
        "IRR({-100,1})": -0.99,
        "MIRR(A1:A9,0.1,0.12)": ((30 * 1.12**2 + 40 * 1.12 + 50) / 100) ** (1 / 3) - 1,
    }
    assert_answers(cases, CELLS)


def test_rates_and_depreciation():
    cases = {
        "RATE(1200,PMT(0.004,1200,1E+5),1E+5)": 0.004,
        "RATE(10,0,-100,200)": 2**0.1 - 1,
        "EFFECT(0.05,4.9)": 1.0125**4 - 1,
        "NOMINAL(1.0125^4-1,4)": 0.05,
        "RRI(2,100,121)": 0.1,
        "PDURATION(0.025,2000,2200)": math.log(1.1) / math.log(1.025),
        "SLN(100,10,9)": 10,
        "SYD(100,10,5,2)": 24,
    }
    assert_answers(cases)


def test_what_has_no_answer():
    wrong = """PMT(0.1,0,100) PMT(-1,5,100) IPMT(0.1,6,5,100) NPER(0,0,100) NPER(0.1,-5,100)
        RATE(10,100,1000) CUMPRINC(0,9,100,1,2,0) CUMIPMT(0.1,9,100,3,10,0) EFFECT(0,4) RRI(2,0,1)
        CUMIPMT(0.1,9,100,3,4,2) SYD(3,1,10,11) IRR(A2:A4) IRR({-1,3,-3}) IRR(N1:N3)
        XNPV(0.1,A1:A4,B1:B3) XIRR({-1,2},{100,50})"""
    cases = {"NPV(-1,1,2)": "#DIV/0!", "MIRR(A2:A4,0.1,0.1)": "#DIV/0!", "IRR({-1,#N/A})": "#N/A"}
    assert_answers(cases | dict.fromkeys(wrong.split(), "#NUM!"), CELLS)


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("NPV(0.1,A1:A9)+XNPV(0.1,A1:A4,B1:B4)+SLN(A2,A3,5)+SYD(A2,A3,5,2)", Form.LINEAR),
        ("PMT(0.1,9,A1,A2)+FV(0,9,A1,A2,1)+PV(0.1,9,A3,A4)", Form.LINEAR),
        ("IPMT(0.1,3,9,A1,A2,1)+PPMT(0.1,3,9,A1)", Form.LINEAR),
        ("CUMIPMT(0.1,9,A2,1,4,1)", Form.SMOOTH),  # an error below zero
        ("NPV(A2/300,A1:A4)+XNPV(A2/300,A1:A4,B1:B4)", Form.SMOOTH),
        ("PMT(A2/300,A3/4,A1,A4,1)+NPER(A2/3000,A3,A1,A4)", Form.SMOOTH),
        ("PMT((A2-30)/100,A3,A1)+NPER((A2-30)/100,A3,A1)", Form.SMOOTH),
        ("IRR(A1:A4)", Form.SMOOTH),
        ("XIRR(A1:A4,B1:B4)", Form.SMOOTH),
        ("RATE(A3/10,A2,A1,A4,1)", Form.SMOOTH),
        ("EFFECT(A2/99,4)+NOMINAL(A3/99,4)+RRI(A2,A3,A4)+PDURATION(A2/99,A3,A4)", Form.SMOOTH),
        ("MIRR(A1:A4,A2/300,A3/300)", Form.KINKED),
    ],
)
def test_form_and_slope(formula, form):
    assert_form_and_slope(formula, form, CELLS, "A1:A4")


def test_a_loan_whose_payment_is_set_afresh_each_period_ends_at_zero():
    cells = {
        "A1": np.random.default_rng(0).uniform(0, 0.02, 61),
        "B1": 1000,
        "B2:B61": "=B{p}*(1+A{r})+PMT(A{r},62-ROW(),B{p})",
    }
    before, last = column(calculated(cells), "B60:B61")
    assert before > 10
    assert last == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "IRR(A$1:A{r})",
        "IRR(A$1:A$4,C{r})",
        "NPV(C{r}/10,C{r}:E{s})",
        "XIRR(A$1:A{r},B$1:B{r})",
        "MIRR(A$1:A{r},0.1,C{r})",
        "RATE(100*C{r},A{r},-500)",
        "IPMT(0.1,C{r},4,A{r},0,D{r})",
    ],
)
def test_a_block_is_its_cells(formula):
    assert_block_is_its_cells(formula, CELLS, 6)
