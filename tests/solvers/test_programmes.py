"""Linear, integer and quadratic models, against hand-derived answers and SciPy's own solvers."""

import itertools
import math

import numpy as np
import pytest
from models import saved_model, solved, stored, values, write
from scipy.optimize import linprog

import sheetsolve
from sheetsolve import SheetsolveError

TEXTBOOK = {
    "A1": [[0, 0, 0], [1, 9, 1], [1, 2, 3], [3, 2, 2]],
    "D2:D4": "=SUMPRODUCT($A$1:$C$1,A{r}:C{r})",
    "E3": [9, 15],
}
TEXTBOOK_MODEL = saved_model("$D$2", "max", "$A$1:$C$1", [("$D$3:$D$4", "<=", "$E$3:$E$4")])


def test_textbook_prices_and_ranges(tmp_path):
    path = write(tmp_path, TEXTBOOK, TEXTBOOK_MODEL)
    result = sheetsolve.solve(path, reports=["answer", "sensitivity", "limits"])
    assert (result.status, result.objective, result.excel_code) == ("optimal", 40.5, 0)
    found = result.sensitivity
    assert [p.price for p in found.constraints] == [4.5, 0]
    assert [p.price for p in found.variables] == [-3.5, 0, -12.5]
    ranges = [
        (p.allowable_increase, p.allowable_decrease) for p in found.variables + found.constraints
    ]
    np.testing.assert_allclose(
        ranges, [(3.5, math.inf), (math.inf, 7), (12.5, math.inf), (6, 9), (math.inf, 6)]
    )
    assert not found.degenerate
    assert [(one.lower, one.upper) for one in result.limits] == [(0, 0), (0, 4.5), (0, 0)]
    sheet = stored(result.output, "Sensitivity Report 1")
    assert [cell.value for cell in sheet[9][3:]] == [0, -3.5, 1, 3.5, 1e30]
    assert [cell.value for cell in sheet[17][3:]] == [9, 0, 15, 1e30, 6]
    answer = stored(result.output, "Answer Report 1")
    assert (answer["A14"].value, answer["E16"].value, answer["A19"].value) == (
        "Objective Cell (Max)",
        40.5,
        "Variable Cells",
    )


def test_degeneracy_is_reported():
    cells = {"A1": [0, 0], "B1": "=A1+A2"}
    rules = ["A1<=1", "A2<=1", "B1<=2", "A1:A2>=0"]
    result = solved(cells, maximize="B1", by="A1:A2", subject_to=rules, reports=["sensitivity"])
    assert result.objective == 2
    assert result.sensitivity.degenerate


def random_programme(seed, unit=1.0, money=1.0):
    random = np.random.default_rng(seed)
    matrix, cost = random.uniform(0.1, 2, (6, 8)), random.uniform(1, 5, 8)
    limits = random.uniform(5, 20, 6)
    cells = {
        "A1": [[0] * 8, (cost * money).tolist(), *matrix.tolist()],
        "I2:I8": "=SUMPRODUCT($A$1:$H$1,A{r}:H{r})",
        "J3": limits * unit,
    }
    names = saved_model("$I$2", "max", "$A$1:$H$1", [("$I$3:$I$8", "<=", "$J$3:$J$8")])
    return cells, names, linprog(-cost, matrix, limits)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("unit", "money"), [(1, 1), (1e6, 1), (1e-6, 1), (1, 1e-9), (1e6, 1e6), (1e-9, 1e-6)]
)
def test_units_do_not_change_the_answer(seed, unit, money):
    cells, names, reference = random_programme(seed, unit, money)
    result = solved(cells, names, reports=["sensitivity"])
    assert result.status == "optimal"
    np.testing.assert_allclose(np.array(values(result)) / unit, reference.x, atol=1e-7)
    prices = [p.price / money for p in result.sensitivity.constraints]
    np.testing.assert_allclose(prices, -reference.ineqlin.marginals, atol=1e-7)


@pytest.mark.parametrize("method", ["simplex", "grg"])
def test_a_forced_method_finds_the_same_optimum(method):
    cells, names, reference = random_programme(0)
    result = solved(cells, names, method=method)
    assert result.objective == pytest.approx(-reference.fun, rel=1e-8)
    assert ("HiGHS" in result.method) == (method == "simplex")


def test_the_integer_gap_is_closed_whatever_was_saved():
    random = np.random.default_rng(3)
    sizes = random.integers(100, 200, 14)
    worth = 1000 * sizes + random.integers(0, 50, 14)
    cells = {
        "A1": [[0] * 14, worth.tolist(), sizes.tolist()],
        "O2:O3": "=SUMPRODUCT($A$1:$N$1,A{r}:N{r})",
    }
    rules = [("$O$3", "<=", 1000), ("$A$1:$N$1", "bin", '"binario"')]
    result = solved(cells, saved_model("$O$2", "max", "$A$1:$N$1", rules, tol=0.05))
    picks = np.array(list(itertools.product((0, 1), repeat=14)))
    assert (result.status, result.objective) == (
        "optimal",
        (picks @ worth)[picks @ sizes <= 1000].max(),
    )


def test_a_big_m_lets_nothing_through():
    cells = {"A1": [0, 0], "B1": "=1000*A2+A1", "B2": "=A1-1E+9*A2"}
    result = solved(cells, minimize="B1", by="A1:A2", subject_to=["A1>=5", "B2<=0", "A2 binary"])
    assert (result.status, values(result)) == ("optimal", [5, 1])


LINE = np.random.default_rng(5).normal(size=(30, 2))


@pytest.mark.parametrize("total", ["SUM", "MAX"])
def test_least_absolute_and_minimax_fits_are_proven(total):
    cells = {
        "A1": LINE,
        "C1:C30": "=ABS(B{r}-$F$1-$F$2*A{r})",
        "E1": f"={total}(C1:C30)",
        "F1": [0, 0],
    }
    result = solved(cells, minimize="E1", by="F1:F2")
    design, y = np.c_[np.ones(30), LINE[:, 0]], LINE[:, 1]
    room = np.eye(30) if total == "SUM" else np.ones((30, 1))
    cost = np.r_[0, 0, np.ones(room.shape[1])]
    reference = linprog(
        cost, np.block([[design, -room], [-design, -room]]), np.r_[y, -y], bounds=(None, None)
    )
    assert result.status == "optimal"
    assert result.objective == pytest.approx(reference.fun, rel=1e-9)


def test_a_square_with_an_absolute_penalty_is_proven():
    # Each coordinate is soft-thresholded by half the penalty.
    cells = {
        "A1": [[0, 3], [0, -0.2], [0, -2]],
        "C1": "=SUMXMY2(A1:A3,B1:B3)+SUMPRODUCT(ABS(A1:A3))",
    }
    result = solved(cells, minimize="C1", by="A1:A3")
    assert result.status == "optimal"
    assert values(result) == pytest.approx([2.5, 0, -1.5], abs=1e-8)


@pytest.mark.parametrize(
    ("formula", "goal", "best", "proven"),
    [
        ("=MIN(A1,6-2*A1)", "maximize", 2, True),
        ("=-2*MAX(A1,6-2*A1,0)", "maximize", -4, True),
        ("=ABS(MAX(A1,1)-3)", "minimize", 0, False),
        ("=ABS(A1-1)", "maximize", 4, False),
        ("=MIN(A1+1,6-2*A1)", "minimize", -4, False),
        ("=MAX(A1^2,1)-A1", "minimize", 0, False),
    ],
)
def test_a_kink_is_rewritten_only_where_that_is_exact(formula, goal, best, proven):
    result = solved({"A1": 0.5, "B1": formula}, by="A1", subject_to="0<=A1<=5", **{goal: "B1"})
    assert result.objective == pytest.approx(best, abs=1e-6)
    assert (result.status == "optimal") == proven


@pytest.mark.parametrize("stock", ["=D{p}+B{r}-A{r}", "=SUM(B$2:B{r})-SUM(A$2:A{r})"])
def test_an_inventory_model_with_a_running_balance(stock):
    random, periods = np.random.default_rng(2), 400
    demand, cost = random.integers(5, 15, periods), random.uniform(1, 3, periods)
    last = periods + 1
    cells = {"A2": np.c_[demand, np.zeros(periods), cost], "D1": 0, f"D2:D{last}": stock}
    cells["F1"] = f"=SUMPRODUCT(B2:B{last},C2:C{last})+0.1*SUM(D2:D{last})"
    result = solved(
        cells, minimize="F1", by=f"B2:B{last}", subject_to=[f"B2:B{last}>=0", f"D2:D{last}>=0"]
    )
    # With no capacity, each demand is made in whichever earlier period is cheapest.
    cheapest = np.minimum.accumulate(cost - 0.1 * np.arange(periods)) + 0.1 * np.arange(periods)
    assert (result.status, result.objective) == ("optimal", pytest.approx(demand @ cheapest))


def test_a_minimum_variance_portfolio_is_proven():
    spread = np.random.default_rng(1).normal(size=(5, 5))
    covariance = (spread @ spread.T + np.eye(5)) * 1e-4
    cells = {
        "A1": covariance,
        "G1": [0.2] * 5,
        "H1": "=SUM(G1:G5)",
        "H2": "{=SQRT(MMULT(MMULT(TRANSPOSE(G1:G5),A1:E5),G1:G5))}",
    }
    result = solved(cells, minimize="H2", by="G1:G5", subject_to="H1=1", reports=["sensitivity"])
    weights = np.linalg.solve(covariance, np.ones(5))
    assert result.status == "optimal"
    np.testing.assert_allclose(values(result), weights / weights.sum(), atol=1e-7)
    # The risk is proportional to the budget, so its price is the risk itself.
    assert result.sensitivity.constraints[0].price == pytest.approx(result.objective, rel=1e-6)


def test_a_convex_quadratic_with_integers_is_proven():
    cells = {"A1": [0, 0], "B1": "=(A1-2.6)^2+(A2+1.2)^2+1.8*(A1-2.6)*(A2+1.2)"}
    result = solved(cells, minimize="B1", by="A1:A2", subject_to="A1:A2 integer")
    a, b = np.mgrid[-20:20, -20:20] - np.array([2.6, -1.2])[:, None, None]
    assert (result.status, result.objective) == (
        "optimal",
        pytest.approx((a * a + b * b + 1.8 * a * b).min()),
    )


def test_infeasible_names_a_minimal_conflict_and_its_remedy(tmp_path):
    cells = {"A1": [["x", 1], ["y", 1], ["z", 1], ["both", "=B1+B2"], ["all", "=SUM(B1:B3)"]]}
    rules = [("$B$4", ">=", 10), ("$B$1:$B$2", "<=", 4), ("$B$5", "<=", 50)]
    path = write(tmp_path, cells, saved_model("$B$5", "max", "$B$1:$B$3", rules))
    result = sheetsolve.solve(path)
    assert (result.status, result.excel_code, result.objective, result.output) == (
        "infeasible",
        5,
        None,
        None,
    )
    assert values(result) == [1, 1, 1]
    assert {row.formula for row in result.diagnosis.conflict} == {"B4 >= 10", "B1 <= 4", "B2 <= 4"}
    assert [(e.label, e.limit, e.new_limit) for e in result.diagnosis.easing] == [("both", 10, 8)]
    reported = sheetsolve.solve(path, reports=["feasibility"])
    assert stored(reported.output)["B1"].value == 1
    assert stored(reported.output, "Feasibility Report 1")["E8"].value == "$B$4>=10"


def test_infeasible_only_for_integers():
    result = solved(
        {"A1": [0, 0], "B1": "=2*A1+2*A2"},
        minimize="B1",
        by="A1:A2",
        subject_to=["B1=3", "0<=A1:A2<=9", "A1:A2 int"],
    )
    assert result.status == "infeasible"
    assert result.diagnosis.needs_integers
    assert [row.formula for row in result.diagnosis.conflict] == ["B1 = 3"]


def test_bounds_that_clash():
    result = solved(
        {"A1": 1, "B1": "=A1^3"}, saved_model("$B$1", "min", "$A$1", [("$A$1", "<=", -5)])
    )
    assert (result.status, result.excel_code) == ("infeasible", 20)
    assert {row.formula for row in result.diagnosis.conflict} == {
        "A1 <= -5",
        "A1 >= 0 (non-negative)",
    }


def test_unbounded_names_the_variables_that_run_away():
    cells = {"A1": [0, 0, 0], "B1": "=A1-A2+A3"}
    result = solved(cells, maximize="B1", by="A1:A3", subject_to=["A1<=3", "A3<=1"])
    assert (result.status, result.excel_code) == ("unbounded", 4)
    assert result.diagnosis.runaway == {"Sheet1!A2": "down"}


def test_simplex_names_the_first_cell_that_is_not_linear():
    cells = {"A1": [1, 2], "B1": "=A1+A2", "B2": "=A1*A2", "B3": "=B1+EXP(B2)"}
    with pytest.raises(SheetsolveError, match=r"Sheet1!B2 \(=A1\*A2\) multiplies") as caught:
        solved(cells, minimize="B3", by="A1:A2", method="simplex")
    assert caught.value.cell == "Sheet1!B2"


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
def test_an_exported_model_has_the_same_optimum(tmp_path, suffix):
    import highspy

    path = write(tmp_path, TEXTBOOK, TEXTBOOK_MODEL)
    shown = sheetsolve.show(path, export=tmp_path / f"model{suffix}")
    assert shown.models[0].algebra[:2] == (
        "maximise A1 + 9 B1 + C1",
        "A1 + 2 B1 + 3 C1 <= 9    (D3)",
    )
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(shown.output))
    solver.run()
    assert solver.getInfo().objective_function_value == 40.5


@pytest.mark.parametrize("unit", [1, 1e-10])
def test_a_badly_scaled_quadratic_is_never_proven_at_the_wrong_point(unit):
    random = np.random.default_rng(0)
    x = random.uniform(500, 3000, 60)
    y = (1e5 + 200 * x + random.normal(0, 3e4, 60)) * unit
    cells = {"A1": np.c_[x, y], "C1:C60": "=(B{r}-$F$1-$F$2*A{r}-$F$3*A{r}^2-$F$4*A{r}^3)^2"}
    cells["G1"] = ["=SUM(C1:C60)", "=F2+F3"]
    result = solved(cells, minimize="G1", by="F1:F4", subject_to=f"G2>={-1e4 * unit}")
    reference = np.polynomial.Polynomial.fit(x, y, 3, full=True)[1][0][0]
    assert (result.status, result.objective / reference) == ("optimal", pytest.approx(1, rel=1e-8))


def test_what_is_under_a_root_is_not_unbounded():
    result = solved({"A1": 9, "B1": "=SQRT(A1-4)"}, minimize="B1", by="A1")
    assert result.objective == pytest.approx(0, abs=1e-3)


def test_no_proof_rests_on_a_line_that_an_error_value_breaks():
    cells = {"A1": 1, "B1": "=IFERROR(NORMINV(0.9,0,A1),50)"}
    result = solved(cells, minimize="B1", by="A1", subject_to="-2<=A1<=2")
    assert result.status != "optimal"
    assert result.objective < 0.01


def test_a_point_that_fails_the_recalculation_is_not_reported(monkeypatch):
    from sheetsolve.solvers import strategy
    from sheetsolve.solvers.claims import Claim
    from sheetsolve.solvers.problem import Outcome, Point, Stop

    claimed = Point(np.array([9.0, 9, 9]), -99.0, np.zeros(2), np.zeros(2))
    verdict = strategy.Verdict(Claim.OPTIMAL, Outcome(Stop.FINISHED, claimed, "a mistake"))
    monkeypatch.setattr(strategy, "solve", lambda *_: verdict)
    result = solved(TEXTBOOK, TEXTBOOK_MODEL)
    assert (result.status, values(result)) == ("no_solution", [0, 0, 0])
