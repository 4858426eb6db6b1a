import math
from decimal import ROUND_DOWN, ROUND_HALF_UP, ROUND_UP, Decimal

import numpy as np
import pytest
from numeric import assert_answers, assert_block_is_its_cells, assert_form_and_slope
from sheets import calculated, column, grid

from sheetsolve.engine.recurrence import Recurrence
from sheetsolve.graph.nodes import Form


@pytest.mark.parametrize(
    ("name", "rule"), [("ROUND", ROUND_HALF_UP), ("ROUNDUP", ROUND_UP), ("TRUNC", ROUND_DOWN)]
)
def test_rounding_is_that_of_the_decimal_digits(name, rule):
    random = np.random.default_rng(0)
    numbers = [Decimal(int(n) * 5).scaleb(-3) for n in random.integers(-(10**5), 10**5, 400)]
    digits = random.choice([2, 2, 2, 3, 1, 0, -1], 400).tolist()
    cells = {"A1": list(map(float, numbers)), "B1": digits, "C1:C400": f"={name}(A{{r}},B{{r}})"}
    expected = [float(x.quantize(Decimal(1).scaleb(-d), rule)) for x, d in zip(numbers, digits)]
    assert column(calculated(cells), "C1:C400") == expected


def test_whole_parts_and_multiples():
    cases = {
        "ROUND(2.675,2)": 2.68,
        "ROUND(-2.5,0)": -3,
        "ROUND(2.567,1.9)": 2.6,
        "ROUND(1E+300,20)": 1e300,
        "ROUND(15,-400)": 0,
        "ROUNDUP(0.1+0.2,1)": 0.3,
        "ROUNDDOWN(4.35*100,0)": 435,
        "INT(-0.5)": -1,
        "INT(123456789-0.0000004)": 123456789,
        "INT(123456789-0.0000005)": 123456788,
        "MOD(-3,2)": 1,
        "MOD(3,-2)": -1,
        "MOD(1,0)": "#DIV/0!",
        "MOD(1E+15,7)": "#NUM!",
        "QUOTIENT(-10,3)": -3,
        "MROUND(1.3,0.2)": 1.4,
        "MROUND(6.05,0.1)": 6,
        "MROUND(7.05,0.1)": 7.1,
        "MROUND(-10,-3)": -9,
        "MROUND(5,-2)": "#NUM!",
        "MROUND(5,0)": 0,
        "EVEN(-1)": -2,
        "EVEN(2.1)": 4,
        "ODD(0)": 1,
        "ODD(-2)": -3,
        "ODD(3)": 3,
        "ISEVEN(-2.5)": True,
        'ISODD("3")': True,
        "ISODD(TRUE)": "#VALUE!",
        "FLOOR(0.3,0.1)": 0.3,
        "FLOOR(-2.5,2)": -4,
        "FLOOR(-2.5,-2)": -2,
        "FLOOR(2,0)": "#DIV/0!",
        "CEILING(0.07,0.01)": 0.07,
        "CEILING(-2.5,2)": -2,
        "CEILING(-2.5,-2)": -4,
        "CEILING(2.5,-2)": "#NUM!",
        "CEILING(2,0)": 0,
        "CEILING.MATH(-5.5,2,-1)": -6,
        "FLOOR.MATH(-5.5,2,1)": -4,
        "FLOOR.MATH(5.5,-2)": 4,
        "FLOOR.PRECISE(-3.2,-1)": -4,
        "ISO.CEILING(4.3)": 5,
    }
    assert_answers(cases, rel=0)


def test_counts_are_exact():
    cases = {
        "FACT(25.9)": float(math.factorial(25)),
        "FACT(171)": "#NUM!",
        "FACT(-0.5)": "#NUM!",
        "FACTDOUBLE(7)": 105,
        "COMBIN(52,26)": 495918532948104,
        "COMBIN(1E+15,1E+14)": "#NUM!",
        "COMBIN(3,4)": "#NUM!",
        "COMBINA(4,3)": 20,
        "PERMUT(100,3)": 970200,
        "PERMUT(1E+9,1E+9)": "#NUM!",
        "PERMUTATIONA(3,2)": 9,
        "MULTINOMIAL(2,3,4)": 1260,
        "GCD(24,36.9)": 12,
        "GCD(-1,2)": "#NUM!",
        "GCD(A1:A4)": "#VALUE!",
        "LCM(A1:A3,10)": 60,
        "LCM(0,3)": 0,
        "LCM(2^40+1,2^40+3,7)": "#NUM!",
        "SERIESSUM(2,1,2,{1,2,3})": 2 + 2 * 8 + 3 * 32,
    }
    assert_answers(cases, {"A1": [4, 6, None, "x"]}, rel=0)


def test_gamma_and_error_functions():
    cases = {
        "GAMMA(-1.5)": math.gamma(-1.5),
        "GAMMA(-1)": "#NUM!",
        "GAMMALN(4.5)": math.lgamma(4.5),
        "GAMMALN(-0.5)": "#NUM!",
        "ERF(1,2)": math.erf(2) - math.erf(1),
        "ERF(-1)": math.erf(-1),
        "ERFC(20)": math.erfc(20),
    }
    assert_answers(cases)


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("ROUND(A1,1)+MOD(A2,A3)+CEILING(A2,A3)", Form.STEPPED),
        ("ISEVEN(A1)+GCD(A1:A3)+COMBIN(A2,1)", Form.STEPPED),
        ("SERIESSUM(2,0,1,A1:A3)+RAND()*A1+SUM(RANDARRAY(2,1,A1,A2))", Form.LINEAR),
        ("SERIESSUM(A1,A2,A3,{1,2,3})+ERF(A1,A2)", Form.SMOOTH),
    ],
)
def test_form_and_slope(formula, form):
    assert_form_and_slope(formula, form, {"A1": [0.72, 1.9, 0.41]}, "A1:A3")


@pytest.mark.parametrize("formula", ["LCM(A{r}:A{s})", "GCD(A$1:A{r})", "COMBIN(A{r},A{s})"])
def test_a_block_is_its_cells(formula):
    assert_block_is_its_cells(formula, {"A1": [12, 18, None, 6, 4, -1, 9, 3, 2, 8, 5]}, 8)


def test_a_rounded_loan_table_is_guessed_rather_than_run_cell_by_cell(monkeypatch):
    run, finished = Recurrence.run, []

    def without_falling_back(recurrence):
        recurrence.slowly = None
        run(recurrence)
        finished.append(recurrence)

    monkeypatch.setattr(Recurrence, "run", without_falling_back)
    formula = "=ROUND(A{p}+ROUND(A{p}*0.005,2)-MOD(INT(A{p}),7)-450,2)"
    balances = [Decimal(100_000)]
    for _ in range(299):
        interest = (balances[-1] * Decimal("0.005")).quantize(Decimal("0.01"), ROUND_HALF_UP)
        balances.append(balances[-1] + interest - int(balances[-1]) % 7 - 450)
    found = column(calculated({"A1": 100_000, "A2:A300": formula}), "A1:A300")
    assert finished
    assert found == list(map(float, balances))


def test_random_numbers_differ_by_cell_and_by_call_and_fill_their_range():
    cells = {
        "A1:A300": "=RAND()",
        "B1:B300": "=RAND()-RAND()",
        "C1:C300": "=RANDBETWEEN(-1.5,2.5)",
        "D1:E150": "{=RANDARRAY(150,2,3,5,TRUE)}",
    }
    calculator = calculated(cells)
    uniform, gaps, whole = np.array(grid(calculator, "A1:C300")).T
    assert len(set(uniform)) == 300
    assert 0 <= uniform.min() < 0.05 < 0.95 < uniform.max() < 1
    assert gaps.all()
    assert set(whole) == {-1, 0, 1, 2}
    assert set(column(calculator, "D1:E150")) == {3, 4, 5}
    assert_answers({"RANDBETWEEN(2,1)": "#NUM!", "RANDARRAY(1,1,2,1)": "#VALUE!"})
