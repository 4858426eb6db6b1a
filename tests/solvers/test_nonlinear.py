"""Smooth, stepped and combinatorial models with known answers."""

import itertools
import math
import signal

import numpy as np
import pytest
from models import saved_model, solved, values

from sheetsolve.solvers import search, trials


def test_rosenbrock_written_so_that_it_is_no_sum_of_squares():
    cells = {"A1": [-1.2, 1], "B1": "=100*(A2-A1^2)^2+A1^2-2*A1+1"}
    result = solved(cells, minimize="B1", by="A1:A2")
    assert (result.status, values(result)) == ("local_optimum", pytest.approx([1, 1], abs=1e-7))


def test_a_step_onto_an_error_value_is_rejected():
    result = solved({"A1": 40, "B1": "=A1*LN(A1)+SQRT(A1)*0"}, minimize="B1", by="A1")
    assert values(result) == pytest.approx([1 / math.e])
    cells = {"A1": [30, 30], "B1": "=-LN(A1)-2*LN(A2)", "B2": "=A1+A2"}
    result = solved(cells, minimize="B1", by="A1:A2", subject_to="B2<=3")
    assert values(result) == pytest.approx([1, 2], abs=1e-6)


def test_a_saddle_is_not_taken_for_an_optimum():
    cells = {"A1": [0, 0], "B1": "=A1*A2"}
    assert solved(cells, maximize="B1", by="A1:A2", subject_to="-2<=A1:A2<=2").objective == 4
    cells["B2"] = "=A1^2+A2^2"
    assert solved(cells, maximize="B1", by="A1:A2", subject_to="B2<=2").objective == pytest.approx(
        1
    )


@pytest.mark.parametrize("unit", [1, 1e6, 1e-6])
def test_hock_schittkowski_71_in_any_units(unit):
    cells = {
        "A1": [unit * start for start in (1, 5, 5, 1)],
        "B1:B4": f"=A{{r}}/{unit}",
        "C1": [f"={unit}*(B1*B4*(B1+B2+B3)+B3)", "=PRODUCT(B1:B4)", "=SUMSQ(A1:A4)"],
    }
    rules = ["C2>=25", f"C3={40 * unit**2}", f"{unit}<=A1:A4<={5 * unit}"]
    result = solved(cells, minimize="C1", by="A1:A4", subject_to=rules, reports=["sensitivity"])
    assert result.status == "local_optimum"
    np.testing.assert_allclose(
        np.array(values(result)) / unit, [1, 4.7429996, 3.8211500, 1.3794083], rtol=1e-6
    )
    assert result.sensitivity.constraints[0].price / unit == pytest.approx(0.5522937, rel=1e-5)
    assert result.sensitivity.variables[0].price == pytest.approx(1.0878712, rel=1e-5)


def test_a_thousand_variables_under_nonlinear_constraints():
    # The most of w·x on a ball is along w, and each pair has a ball of its own.
    weights = np.random.default_rng(0).uniform(1, 2, (500, 2))
    cells = {
        "A1": np.c_[weights, np.zeros((500, 2))],
        "E1:E500": "=C{r}^2+D{r}^2",
        "G1": "=SUMPRODUCT(A1:B500,C1:D500)",
    }
    result = solved(cells, maximize="G1", by="C1:D500", subject_to="E1:E500<=1")
    assert result.status == "local_optimum"
    assert result.objective == pytest.approx(np.hypot(*weights.T).sum(), rel=1e-6)


def test_a_logistic_likelihood_agrees_with_statsmodels():
    import statsmodels.api as sm

    random = np.random.default_rng(2)
    x = random.normal(size=200) * 1000
    y = (random.random(200) < 1 / (1 + np.exp(-0.5 - x / 1000))) * 1.0
    cells = {
        "A1": np.c_[x, y],
        "C1:C200": "=1/(1+EXP(-$F$1-$F$2*A{r}))",
        "D1:D200": "=IF(B{r}=1,LN(C{r}),LN(1-C{r}))",
        "F1": [0, 0, "=SUM(D1:D200)"],
    }
    result = solved(cells)
    assert (result.status, result.model.goal) == ("local_optimum", "maximize")
    np.testing.assert_allclose(
        values(result), sm.Logit(y, sm.add_constant(x)).fit(disp=0).params, rtol=1e-8
    )


def test_separable_classes_have_no_optimum():
    cells = {
        "A1": [[1, 0], [2, 0], [3, 0], [5, 1], [6, 1], [8, 1]],
        "C1:C6": "=1/(1+EXP(-$F$1-$F$2*A{r}))",
        "D1:D6": "=-(B{r}*LN(C{r})+(1-B{r})*LN(1-C{r}))",
        "F1": [1, 1, "=SUM(D1:D6)"],
    }
    result = solved(cells, minimize="F3", by="F1:F2")
    assert result.status == "feasible"
    assert result.objective < 1e-2


def test_an_objective_that_runs_away_is_not_called_an_optimum():
    result = solved({"A1": 1, "B1": "=A1^3"}, maximize="B1", by="A1")
    assert (result.status, result.excel_code) == ("feasible", 4)


def test_no_solution_leaves_the_variables_and_shows_what_is_broken():
    result = solved({"A1": 3, "B1": "=EXP(A1)+A1^2"}, target=("B1", 0.1), by="A1")
    assert (result.status, values(result)) == ("no_solution", [3])
    assert result.diagnosis.broken[0].cell == "Sheet1!B1"


def test_integers_in_a_smooth_model():
    cells = {"A1": [1, 1, 1], "B1": "=3*SQRT(A1)+2*LN(A2)+A3^0.7", "B2": "=7*A1+3*A2+5*A3"}
    result = solved(
        cells, maximize="B1", by="A1:A3", subject_to=["B2<=101", "A1:A3>=1", "A1:A3 integer"]
    )
    a, b, c = np.mgrid[1:15, 1:34, 1:21]
    best = (3 * np.sqrt(a) + 2 * np.log(b) + c**0.7)[7 * a + 3 * b + 5 * c <= 101].max()
    assert (result.status, result.objective) == ("feasible", pytest.approx(best))


def tour(count, seed=0):
    sites = np.random.default_rng(seed).uniform(0, 100, (count, 2))
    distances = np.linalg.norm(sites[:, None] - sites, axis=2)
    cells = {
        "E1": distances,
        "A2": list(range(1, count + 1)),
        "A1": f"=A{count + 1}",
        "C1": "=SUM(B:B)",
    }
    cells[f"B2:B{count + 1}"] = "=INDEX($E$1:$Z$30,A{p},A{r})"
    order = f"$A$2:$A${count + 1}"
    return cells, saved_model("$C$1", "min", order, [(order, "dif", "alldiff")]), distances


@pytest.mark.parametrize(
    ("count", "method", "status"),
    [(5, "auto", "optimal"), (9, "auto", "optimal"), (9, "evolutionary", "feasible")],
)
def test_a_tour_against_every_order(count, method, status):
    cells, names, distances = tour(count)
    result = solved(cells, names, method=method)
    orders = np.array([(0, *rest, 0) for rest in itertools.permutations(range(1, count))])
    assert sorted(values(result)) == list(range(1, count + 1))
    assert (result.status, result.objective) == (
        status,
        pytest.approx(distances[orders[:, :-1], orders[:, 1:]].sum(axis=1).min()),
    )


STEPPED = {"A1": [0, 0], "B1": "=ROUND(ABS(A1-37),0)+IF(A2<-12,0,5)"}


def test_steps_with_no_bounds_and_the_same_answer_each_time():
    first, second = (solved(STEPPED, minimize="B1", by="A1:A2") for _ in range(2))
    assert (first.status, first.objective) == ("feasible", 0)
    assert first.variables == second.variables


def test_a_variable_address_is_followed():
    cells = {"A1": 0, "C1:C30": "=(ROW()-22)^2+$A$2", "A2": 1, "B1": "=OFFSET(C1,A1,0)"}
    result = solved(
        cells, minimize="B1", by="A1:A2", subject_to=["0<=A1<=29", "1<=A2<=3", "A1:A2 int"]
    )
    assert (result.status, values(result)) == ("optimal", [21, 1])


def test_a_fixed_charge_under_equalities():
    cells = {
        "A1": [[0, 2, 90], [0, 3, 20], [0, 5, 0]],
        "D1:D3": "=A{r}*B{r}+IF(A{r}>0,C{r},0)",
        "E1": ["=SUM(D1:D3)", "=SUM(A1:A3)"],
    }
    result = solved(cells, saved_model("$E$1", "min", "$A$1:$A$3", [("$E$2", "=", 30)]))
    assert result.objective == pytest.approx(110, abs=1e-3)


def test_a_function_with_no_declared_slope_is_solved_by_differences():
    result = solved(
        {"A1": 1.5, "B1": "=BESSELJ(A1,1)"}, maximize="B1", by="A1", subject_to="0<=A1<=4"
    )
    assert values(result) == pytest.approx([1.8411838], abs=1e-5)
    assert "approximate" in result.notices[0]


@pytest.mark.parametrize("how", ["time", "ctrl-c"])
def test_an_early_stop_keeps_the_best_feasible_point(monkeypatch, how):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    count = trials.Trials.count

    def counting(self, slopes):
        count(self, slopes)
        if self.evaluations == 60 and how == "time":
            self._began -= 1000
        elif self.evaluations == 60:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(trials.Trials, "count", counting)
    cells, names, _ = tour(14)
    result = solved(cells, names)
    assert (result.status, result.excel_code) == ("feasible", 10 if how == "time" else 6)
    assert result.objective < result.start_objective
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_feasible_start_is_never_made_worse():
    cells = {"A1": 1234.5678, "B1": "=IF(A1=1234.5678,-1,A1^2)"}
    for method in ("auto", "grg", "evolutionary"):
        assert solved(cells, minimize="B1", by="A1", method=method).objective == -1


def test_a_step_far_from_the_minimum_does_not_stop_it_being_called_one():
    cells = {"A1": [0, 0], "B1": "=IF(A1>500,1E+9,EXP(A1)-2*A1+(A2-A1)^2)"}
    result = solved(cells, minimize="B1", by="A1:A2")
    assert (result.status, values(result)) == ("local_optimum", pytest.approx([math.log(2)] * 2))


def test_a_ridge_is_not_called_a_local_optimum_until_its_end():
    result = solved(
        {"A1": [0, 0], "B1": "=10*ABS(A1-A2)+EXP((A1-3)^2/9)"}, minimize="B1", by="A1:A2"
    )
    assert (result.status, result.objective) == ("feasible", pytest.approx(1, abs=1e-5))


def test_a_lower_step_beyond_a_smooth_minimum_is_found():
    result = solved({"A1": 0, "B1": "=(A1-1)^2+IF(A1>5,-100,0)"}, minimize="B1", by="A1")
    assert result.objective == pytest.approx(-84, abs=1e-3)


def test_hundreds_of_thousands_of_combinations_are_all_tried():
    random = np.random.default_rng(0)
    worth, weight = random.integers(1, 30, (2, 9))
    cells = {"A1:A9": 0, "B1": worth, "C1": weight, "D1:D9": "=IF(A{r}>0,B{r}*SQRT(A{r})-7,0)"}
    rules = ["A1:A9 integer", "0<=A1:A9<=3", "SUMPRODUCT(A1:A9,C1:C9)<=150"]
    result = solved(cells | {"E1": "=SUM(D1:D9)"}, maximize="E1", by="A1:A9", subject_to=rules)
    every = np.indices([4] * 9).reshape(9, -1).T
    gains = np.where(every > 0, worth * np.sqrt(every) - 7, 0).sum(axis=1)
    best = gains[every @ weight <= 150].max()
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))


def test_orders_are_numbered_as_in_a_dictionary():
    expected = list(map(list, itertools.permutations(range(1, 6))))
    assert search._orders(np.arange(120), 5).tolist() == expected
