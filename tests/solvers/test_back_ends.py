"""Every back end, alone, on each of one set of problems that it takes."""

import math
from dataclasses import dataclass, field

import pytest
from models import solved

from sheetsolve.solvers import local, search, strategy
from sheetsolve.solvers.back_ends import BACK_ENDS

NO_POINT, NO_FLOOR = math.inf, -math.inf


@dataclass(frozen=True)
class Case:
    """A minimisation by A1:A3, which start at 1, 2 and 3."""

    objective: str
    rules: list[str]
    least: float
    status: str  # that the whole table owes it
    other_minima: tuple[float, ...] = ()
    cells: dict = field(default_factory=dict)

    def solve(self, method="auto"):
        cells = {"A1": [1, 2, 3], "B1": self.objective} | self.cells
        return solved(cells, minimize="B1", by="A1:A3", subject_to=self.rules, method=method)


WHOLE = ["A1:A3 integer", "0<=A1:A3<=4"]
ERRORS = {"C1": ["=A1-4", "=A2+3", "=A3-0.25"]}
DOUBLING = {"C1": [[x, 2 + 3 * 2**x] for x in range(1, 6)]}
KNEE = {
    "C1": [[x, 2 + 3 * max(0, x - 2.5)] for x in range(1, 6)],
    "E1:E5": "=$A$1+$A$2*MAX(0,C{r}-$A$3)",
}
CASES = {
    # The cheapest is filled first: 4 at 1, then 3 at 2.
    "linear": Case("=A1+2*A2+3*A3", ["SUM(A1:A3)>=7", "0<=A1:A3<=4"], 10, "optimal"),
    "clashing": Case("=A1", ["SUM(A1:A3)>=13", "0<=A1:A3<=4"], NO_POINT, "infeasible"),
    "endless": Case("=A3-A1", ["A1-A2<=1", "A1:A3>=0"], NO_FLOOR, "unbounded"),
    # 2, 1, 0. With fractions it would be 7/3 of the first, at -35/3.
    "knapsack": Case("=-5*A1-A2-2*A3", ["3*A1+A2+2*A3<=7", *WHOLE], -11, "optimal"),
    "odd": Case("=A1", ["2*A1+2*A2+2*A3=7", *WHOLE], NO_POINT, "infeasible"),
    # Only the second error cannot be removed.
    "fit": Case("=SUMSQ(C1:C3)", ["A1:A3>=0"], 9, "optimal", cells=ERRORS),
    # The data are 2 + 3 x 2^x, and then 2 + 3 x MAX(0, x - 2.5).
    "curve": Case("=SUMPRODUCT((D1:D5-A1-A2*A3^C1:C5)^2)", [], 0, "local_optimum", cells=DOUBLING),
    "knee": Case("=SUMXMY2(D1:D5,E1:E5)", [], 0, "local_optimum", cells=KNEE),
    # Each moves 0.5 towards 0, or stops there: 3.75 + 2.75 + 0.0625.
    "lasso": Case("=SUMSQ(C1:C3)+ABS(A1)+ABS(A2)+ABS(A3)", [], 6.5625, "optimal", cells=ERRORS),
    # Equal shares, or the nearest that are whole: 2, 2, 3.
    "quadratic": Case("=SUMSQ(A1:A3)", ["SUM(A1:A3)>=7"], 49 / 3, "optimal"),
    "whole quadratic": Case("=SUMSQ(A1:A3)", ["SUM(A1:A3)>=7", *WHOLE], 17, "optimal"),
    "smooth": Case("=EXP(A1)+EXP(A2)+EXP(A3)", ["SUM(A1:A3)=3"], 3 * math.e, "local_optimum"),
    "smooth clashing": Case("=EXP(A1)", ["A1+A2>=9", "A1+A2+0*A3<=8"], NO_POINT, "infeasible"),
    # The first variable's slope is 12x(x-1)(x+2), so there are minima at 1 and -2.
    "two wells": Case(
        "=3*A1^4+4*A1^3-12*A1^2+COSH(A2)+COSH(A3)", [], -30, "local_optimum", other_minima=(-3,)
    ),
    "whole product": Case("=-A1*A2*A3", ["SUM(A1:A3)<=7", *WHOLE], -12, "optimal"),
    # One fixed charge of 5 covers 4 of the 6. The other 2 cost 2 each, which is less than another.
    "charges": Case("=IF(A1>0,5,0)+IF(A2>0,6,0)+2*A3", ["SUM(A1:A3)>=6", *WHOLE], 9, "optimal"),
    # The largest goes with the least weight.
    "order": Case("=A1+2*A2+3*A3", ["A1:A3 alldifferent"], 10, "optimal"),
}


def assert_true(case, result, name):
    if result.status == "infeasible":
        assert case.least == NO_POINT, name
    elif result.status == "unbounded":
        assert case.least == NO_FLOOR, name
    elif result.status == "optimal":
        assert result.objective == pytest.approx(case.least), name
    elif result.status == "local_optimum":
        assert result.objective in map(pytest.approx, (case.least, *case.other_minima)), name
    elif result.status == "feasible":
        assert result.objective >= case.least - 1e-4, name  # constraints hold only to a tolerance


@pytest.mark.parametrize("name", CASES)
def test_the_whole_table_solves_each_problem(name):
    result = CASES[name].solve()
    assert result.status == CASES[name].status
    assert_true(CASES[name], result, name)


@pytest.mark.parametrize("back_end", BACK_ENDS, ids=lambda back_end: back_end.name)
def test_a_back_end_solves_some_problem_and_claims_nothing_false(monkeypatch, back_end):
    monkeypatch.setattr(strategy, "BACK_ENDS", [back_end])
    monkeypatch.setattr(search, "_WORK", 0.2)
    monkeypatch.setattr(local, "_WORK_WHEN_STALLED", 0.2)
    answered = []
    for name, case in CASES.items():
        result = case.solve(back_end.methods[0])
        assert_true(case, result, name)
        # No start is a minimum of all, so only the back end can have found one.
        if result.status == "infeasible" or result.objective == pytest.approx(case.least):
            answered.append(name)
    assert answered


def test_a_search_that_runs_away_to_the_largest_numbers_keeps_its_point():
    result = solved({"A1": 1e307, "B1": "=-A1"}, minimize="B1", by="A1", method="evolutionary")
    assert result.status == "feasible"
    assert result.objective <= -1e307
