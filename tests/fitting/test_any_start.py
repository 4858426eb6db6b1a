"""A fit is found from any start, never gains by losing rows, and is never a collapsed one."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from fits import curve_cells, figures, solved_curve
from models import solved, write
from scipy import optimize, stats
from sheets import as_bytes, author

from sheetsolve import SheetsolveError, solve, verify

FUNCTIONS = {"EXP": np.exp, "LN": np.log, "SIN": np.sin, "MIN": np.minimum, "IF": np.where}
# The estimate, the true coefficients, and x.
CURVES = {
    "decay": ("a*EXP(b*x)", [3e4, -0.004], np.linspace(200, 1100, 12)),
    "tiny saturation": ("a*x/(b+x)", [6e-7, 4e-5], np.geomspace(1e-6, 1e-3, 12)),
    "adoption by year": ("a/(1+EXP((b-x)/c))", [0.8, 2004, 3], np.arange(1990.0, 2021)),
    "far peak": ("a*EXP(-(((x-b)/c)^2))", [40, 8150, 25], np.linspace(7800, 8600, 60)),
    "wave": ("a*SIN(b*x+c)", [2.5, 0.043, 2], np.linspace(0, 900, 70)),
    "shifted power": ("a*(x-b)^c", [3, 48, 1.5], np.linspace(50, 70, 25)),
    "plateau": ("MIN(a+b*x,c)", [900, 12, 2500], np.linspace(0, 260, 27)),
    "jump": ("IF(x<a,b,c*x)", [615, 40, 0.2], np.linspace(400, 800, 41)),
    "many rows": ("a+b*EXP(-x/c)", [20, 70, 4000], np.linspace(0, 20_000, 3000)),
}


def sampled(name, seed=0):
    """The sheet's estimate, x, y, and SciPy's fit from the true coefficients."""
    equation, truth, x = CURVES[name]

    def curve(values):
        return eval(equation.replace("^", "**"), FUNCTIONS | dict(zip("abc", values)) | {"x": x})

    y = curve(truth) + np.random.default_rng(seed).normal(0, 0.01 * np.ptp(curve(truth)), len(x))
    best = optimize.least_squares(lambda v: curve(v) - y, truth, x_scale=np.abs(truth), gtol=None)
    places = {"a": "$G$2", "b": "$G$3", "c": "$G$4", "x": "A{r}"}
    return "=" + re.sub(r"\b[abcx]\b", lambda m: places[m[0]], equation), x, y, best


@pytest.mark.parametrize("start", [1, 0, -300])
@pytest.mark.parametrize("name", CURVES)
def test_the_best_fit_is_found_from_any_start(name, start):
    estimate, x, y, best = sampled(name)
    result = solved_curve(curve_cells(x, y, estimate, [start] * len(best.x)))
    assert result.objective == pytest.approx(2 * best.cost, rel=1e-6)


@pytest.mark.parametrize("name", ["far peak", "wave"])
@pytest.mark.parametrize("seed", range(3))
def test_of_equal_fits_the_one_with_positive_sizes_and_the_slowest_wave_is_given(name, seed):
    estimate, x, y, best = sampled(name, seed)
    result = solved_curve(curve_cells(x, y, estimate, [1, 1, 1]), seed=seed)
    assert figures(result.variables) == pytest.approx(best.x, rel=1e-4)


@pytest.mark.parametrize("rates", [(2, 0.001), (0.001, 2)])
def test_of_equal_fits_the_one_nearest_the_start_is_given(rates):
    x = np.geomspace(0.1, 200, 20)
    y = 5 * np.exp(-0.4 * x) + 5 * np.exp(-0.02 * x)
    cells = curve_cells(x, y, "=$G$2*(EXP(-$G$3*A{r})+EXP(-$G$4*A{r}))", [1, *rates])
    wanted = [5, 0.4, 0.02] if rates[0] > rates[1] else [5, 0.02, 0.4]
    assert figures(solved_curve(cells).variables) == pytest.approx(wanted)


def test_bounds_hold_for_linear_and_other_coefficients_alike():
    estimate, x, y, _ = sampled("many rows")
    x, y = x[::100], y[::100]
    best = optimize.least_squares(
        lambda v: v[0] + v[1] * np.exp(-x / v[2]) - y, [30, 60, 3000], bounds=([25, 0, 0], np.inf)
    )
    result = solved_curve(curve_cells(x, y, estimate, [1, 1, 1]), subject_to=["G2>=25", "G3:G4>=0"])
    assert figures(result.variables) == pytest.approx(best.x, rel=1e-4)


def likelihood(data, term, count):
    last = len(data)
    cells = {"A1": data, f"C1:C{last}": term, "F1": f"=SUM(C1:C{last})", "G1": [1] * count}
    return solved(cells, maximize="F1", by=f"G1:G{count}")


def test_a_likelihood_is_found_from_ones():
    lives = np.random.default_rng(0).weibull(3, 80) * 40_000
    result = likelihood(lives, "=LN(WEIBULL.DIST(A{r},$G$1,$G$2,FALSE))", 2)
    shape, _, scale = stats.weibull_min.fit(lives, floc=0)
    assert figures(result.variables) == pytest.approx([shape, scale], rel=1e-4)


def test_a_mixture_gives_its_estimate_and_does_not_run_off_to_a_negative_weight():
    random = np.random.default_rng(0)
    low, high = random.normal(300, 5, 30), random.normal(400, 8, 70)
    term = "=LN($G$1*NORM.DIST(A{r},$G$2,$G$3,0)+(1-$G$1)*NORM.DIST(A{r},$G$4,$G$5,0))"
    result = likelihood(np.append(low, high), term, 5)
    wanted = [0.3, low.mean(), low.std(), high.mean(), high.std()]
    assert figures(result.variables) == pytest.approx(wanted, rel=1e-5)


def test_a_recurrence_that_overflows_at_its_start_is_fitted():
    sizes = [20.0]
    for _ in range(29):
        sizes.append(sizes[-1] * (1 + 0.4 * (1 - sizes[-1] / 9000)))
    cells = curve_cells(np.arange(30), sizes, "=C{p}*(1+$G$2*(1-C{p}/$G$3))") | {"C2": 20}
    result = solved_curve(cells)
    assert figures(result.variables) == pytest.approx([0.4, 9000])
    assert result.start_objective is None
    assert list(result.start.values()) == [1, 1]


def test_any_model_starts_elsewhere_after_an_error_value():
    """Each variable has its own valid range, so they must be found one by one."""
    floors = [3, -40, 700, 0.2, 55, 9000] * 2
    cells = {"A1": [0] * 12, "B1": floors, "C1:C12": "=A{r}-LN(A{r}-B{r})", "D1": "=SUM(C1:C12)"}
    result = solved(cells, minimize="D1", by="A1:A12")
    assert figures(result.variables) == pytest.approx(np.add(floors, 1), abs=1e-4)


def test_an_error_value_that_no_start_mends_is_refused_with_its_cell():
    with pytest.raises(SheetsolveError, match=r"starts in Sheet1!B1") as caught:
        solved({"A1": 1, "B1": "=SQRT(-1-A1^2)", "C1": "=B1+1"}, minimize="C1", by="A1")
    assert caught.value.cell == "Sheet1!B1"


SQUARE = "(B{r}-C{r})^2"
GUARDS = {
    "IFERROR": (f'=IFERROR({SQUARE},"")', "=SUM(D2:D26)"),
    "a mean of what is left": (f'=IFERROR({SQUARE},"")', "=AVERAGE(D2:D26)*25"),
    "ISERROR": (f"=IF(ISERROR(C{{r}}),0,{SQUARE})", "=SUM(D2:D26)"),
    "a comparison": (f"=IF(A{{r}}>$G$3,{SQUARE},0)", "=SUM(D2:D26)"),
    "before the square": ('=IFERROR(B{r}-C{r},"")', "=SUMSQ(D2:D26)"),
    "AGGREGATE": (f"={SQUARE}", "=AGGREGATE(9,6,D2:D26)"),
    "SUMIF": (f"={SQUARE}", '=SUMIF(D2:D26,">=0")'),
    "an array": ("=1", "{=SUM(IFERROR((B2:B26-C2:C26)^2,0))}"),
}


@pytest.mark.parametrize("start", [(1, 1, 1), (3, 60, 1.5), (3, 500, 1.5)])
@pytest.mark.parametrize("guard", GUARDS)
def test_a_fit_never_gains_by_losing_rows(guard, start):
    estimate, x, y, best = sampled("shifted power")
    error, total = GUARDS[guard]
    result = solved_curve(curve_cells(x, y, estimate, start, error) | {"G8": total})
    assert (result.status, result.fit.n) == ("local_optimum", 25)
    assert result.objective == pytest.approx(2 * best.cost, rel=1e-6)


def test_a_line_that_could_drop_its_rows_is_not_proven():
    x = np.arange(1.0, 9)
    y = 3 + 2 * x + np.sin(x)
    result = solved_curve(curve_cells(x, y, error=f"=IF(C{{r}}>0,{SQUARE},0)"))
    assert result.status == "local_optimum"
    assert figures(result.variables) == pytest.approx(np.polyfit(x, y, 1)[::-1])


def test_a_row_that_no_coefficients_can_mend_stays_out_with_a_notice():
    x = np.arange(0.0, 9)
    y = np.append(50, 4 + 6 / x[1:])
    cells = curve_cells(x, y, "=$G$2+$G$3/A{r}", error=f'=IFERROR({SQUARE},"")')
    result = solved_curve(cells | {"C2:C10": "=$G$2+EXP($G$3)/A{r}"})
    assert figures(result.variables) == pytest.approx([4, np.log(6)])
    assert any("leave 1 row out" in notice for notice in result.notices)


def test_a_loss_that_tests_the_miss_itself_is_no_guard():
    """Rows within the tolerance cost nothing, as the sheet says."""
    x = np.arange(1.0, 9)
    error = f"=IF(ABS(B{{r}}-C{{r}})<2,0,{SQUARE})"
    assert solved_curve(curve_cells(x, 30 + 2 * x + np.sin(x), error=error)).objective == 0


def test_a_collapsed_fit_is_no_solution():
    """The data are negative, and the curve cannot be."""
    x = np.arange(1.0, 11)
    cells = curve_cells(x, -50 * np.exp(-x / 4), "=$G$2*EXP($G$3*A{r})")
    result = solved_curve(cells, subject_to="G2>=0")
    assert (result.status, result.objective, result.fit) == ("no_solution", None, None)
    assert "collapsed" in result.message
    assert "Sheet1!G3" in result.message


def test_a_time_constant_that_comes_out_negative_is_pointed_out():
    x = np.arange(1.0, 11)
    result = solved_curve(curve_cells(x, 3 * np.exp(x / 4), "=$G$2*EXP(-A{r}/$G$3)"))
    assert figures(result.variables) == pytest.approx([3, -4])
    assert any('"Sheet1!G3>=0"' in notice for notice in result.notices)


@pytest.mark.parametrize("error", [f"={SQUARE}", f'=IFERROR({SQUARE},"")'])
def test_verify_does_not_take_a_total_without_its_rows_for_a_solved_fit(error):
    estimate, x, y, _ = sampled("shifted power")
    result = verify(as_bytes(author(curve_cells(x, y, estimate, (3, 60, 1.5), error))))
    (finding,) = (finding for finding in result.findings if finding.rule == "unsolved-fit")
    assert "leaves rows out" in finding.message
    assert not result.confirmed


def test_a_curve_is_fitted_to_absolute_errors():
    """The best such fit passes through as many rows as it has coefficients, so try every pair."""
    estimate, x, y, _ = sampled("decay")
    i, j = np.triu_indices(len(x), 1)
    rates = np.log(y[i] / y[j]) / (x[i] - x[j])
    totals = np.abs(y - y[i, None] * np.exp(rates[:, None] * (x - x[i, None]))).sum(axis=1)
    result = solved_curve(curve_cells(x, y, estimate, error="=ABS(B{r}-C{r})"))
    assert result.objective == pytest.approx(totals.min(), rel=1e-7)


@pytest.mark.filterwarnings("error")
def test_a_factor_whose_square_would_vanish_is_fitted_and_has_a_standard_error():
    years = np.arange(1990.0, 2021)
    y = 2e6 * (years / 2000) ** 60 * (1 + 0.01 * np.sin(years))
    (_, power), spread = optimize.curve_fit(
        lambda x, a, b: a * (x / 2000) ** b, years, y, [2e6, 60]
    )
    fit = solved_curve(curve_cells(years, y, "=$G$2*A{r}^$G$3")).fit
    assert figures(fit.coefficients)[1] == pytest.approx(power)
    assert figures(fit.standard_errors)[1] == pytest.approx(np.sqrt(spread[1, 1]), rel=1e-3)
    assert figures(fit.standard_errors)[0] > 0


def test_a_factor_is_significant_if_its_profile_interval_leaves_out_zero():
    years = np.arange(1990.0, 2021)
    y = 2e6 * np.exp(0.03 * (years - 2000)) * (1 + 0.02 * np.sin(years))
    fit = solved_curve(curve_cells(years, y, "=$G$2*EXP($G$3*A{r})")).fit
    assert fit.confidence_intervals["Sheet1!G2"][0] < 0 < fit.profile_intervals["Sheet1!G2"][0]
    assert not fit.diagnostics.check("significance").flagged


def test_a_penalty_above_a_limit_is_no_guard():
    """2.2 overloads only the last row, whose penalty (10v - 20)² then rises by 40 a unit."""
    cells = {"A1": list(range(1, 11)), "B1:B10": "=A{r}*$F$1", "F1": 30, "F2": "=SUM(C1:C10)-40*F1"}
    result = solved(cells | {"C1:C10": "=IF(B{r}>20,(B{r}-20)^2,0)"}, minimize="F2", by="F1")
    assert result.objective == pytest.approx(-84)
    assert not result.notices


def test_a_penalty_beside_real_misses_is_no_guard():
    """Each month over 100 costs four fifths of its excess squared."""
    cells = {"A1": [[150, d] for d in (80, 120, 150, 90)], "F2": "=SUM(C1:D4)"}
    cells |= {"C1:C4": "=(A{r}-B{r})^2", "D1:D4": "=IF(A{r}>100,4*(A{r}-100)^2,0)"}
    assert solved(cells, minimize="F2", by="A1:A4").objective == pytest.approx(0.8 * 2900)


def test_rows_may_pass_from_one_guarded_column_to_another():
    cells = {"A1": [1, 2, 3, 4, 20, 21, 22, 23, 24], "F1": [0, 5, 2], "G1": "=SUM(B1:C9)"}
    cells["B1:B9"] = "=IF(A{r}<=$F$3,(A{r}-$F$1)^2,0)"
    cells["C1:C9"] = "=IF(A{r}>$F$3,(A{r}-$F$2)^2,0)"
    assert solved(cells, minimize="G1", by="F1:F3").objective == pytest.approx(5 + 10)


def test_a_start_that_loses_a_row_to_a_zero_in_the_data_is_respected():
    x = np.arange(0.0, 12)
    y = np.append(500, 100 * x[1:] ** -0.7)
    cells = curve_cells(x, y, "=$G$2*A{r}^$G$3", (80, -0.5), f'=IFERROR({SQUARE},"")')
    assert figures(solved_curve(cells).variables) == pytest.approx([100, -0.7])


def test_a_guard_holds_where_x_and_y_share_their_values():
    x = np.arange(1.0, 13)
    y = x + np.tile([1, -1], 6)
    cells = curve_cells(x, y, error=f"=IF(C{{r}}>0,{SQUARE},0)")
    assert figures(solved_curve(cells).variables) == pytest.approx(np.polyfit(x, y, 1)[::-1])


def test_a_detected_fit_that_masks_every_row_is_no_solution():
    x = np.arange(1.0, 13)
    result = solved(curve_cells(x, 3 * x + np.sin(x), error=f"=(C{{r}}>0)*{SQUARE}"))
    assert (result.status, "every row" in result.message) == ("no_solution", True)


def test_factors_that_always_trade_off_are_no_collapse():
    x = np.arange(1.0, 11)
    assert solved_curve(curve_cells(x, x, "=$G$2*$G$3")).objective == pytest.approx(82.5)


def test_a_constraint_chooses_among_equal_fits():
    x = np.geomspace(0.1, 200, 20)
    y = 5 * np.exp(-0.4 * x) + 5 * np.exp(-0.02 * x)
    cells = curve_cells(x, y, "=$G$2*(EXP(-$G$3*A{r})+EXP(-$G$4*A{r}))", [1, 1, 1])
    result = solved_curve(cells, subject_to="G3>=G4")
    assert figures(result.variables) == pytest.approx([5, 0.4, 0.02], rel=1e-5)


def test_a_fit_that_had_no_time_is_not_blamed_on_its_formula():
    estimate, x, y, _ = sampled("far peak")
    result = solved_curve(curve_cells(x, y, estimate, [1, 1, 1]), time_limit=1e-9)
    assert (result.status, result.excel_code) == ("no_solution", 10)


def test_rows_that_the_start_turns_into_na_are_brought_back():
    estimate, x, y, best = sampled("shifted power")
    guarded = f"=IF(A{{r}}>$G$3,{estimate[1:]},NA())"
    cells = curve_cells(x, y, guarded, (3, 500, 1.5), f"=_xlfn.IFNA({SQUARE},0)")
    assert solved(cells).objective == pytest.approx(2 * best.cost, rel=1e-6)


def test_a_likelihood_of_many_rows_is_finished_on_them_all():
    waits = np.random.default_rng(0).lognormal(7, 0.4, 4000)
    result = likelihood(waits, "=-LN($G$2)-(LN(A{r})-$G$1)^2/(2*$G$2^2)", 2)
    assert result.status == "local_optimum"
    assert figures(result.variables) == pytest.approx([np.log(waits).mean(), np.log(waits).std()])


@pytest.mark.parametrize(
    "demand", ["=IF(A{r}>$F$1,LN(1+A{r}-$F$1),0)", "=IFERROR(LN(A{r}-$F$1),0)"]
)
def test_segments_may_drop_out_of_a_pricing_model(demand):
    limits, prices = np.array([2, 3, 5, 8, 9, 11, 14, 20.0]), np.linspace(0, 12, 120_001)[:, None]
    left = limits - prices
    with np.errstate(all="ignore"):
        sold = np.where(left > 0, np.log(left + demand.startswith("=IF(")), 0).sum(axis=1)
    cells = {"A1": limits, "B1:B8": demand, "F1": 5.5, "F2": "=F1*SUM(B1:B8)"}
    result = solved(cells, maximize="F2", by="F1", subject_to="0<=F1<=12")
    assert result.objective == pytest.approx((prices[:, 0] * sold).max(), rel=1e-3)


def test_a_stated_likelihood_of_chances_keeps_its_rows():
    x, wins = np.arange(100.0, 1300, 100), [0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1]
    chance = "=1/(1+EXP(-$F$1-$F$2*A{r}))"
    cells = {"A1": np.c_[x, wins], "C1:C12": chance, "F1": [1, 1], "G1": "=SUM(D1:D12)"}
    cells["D1:D12"] = "=IFERROR(B{r}*LN(C{r})+(1-B{r})*LN(1-C{r}),0)"
    best = sm.Logit(wins, sm.add_constant(x)).fit(disp=0)
    assert solved(cells, maximize="G1", by="F1:F2").objective == pytest.approx(best.llf)


def test_a_guarded_likelihood_keeps_its_rows_when_its_output_is_solved_again(tmp_path):
    lives = np.random.default_rng(0).weibull(3, 40) * 900
    term = "=IFERROR(LN($G$1/$G$2)+($G$1-1)*LN(A{r}/$G$2)-(A{r}/$G$2)^$G$1,0)"
    cells = {"A1": lives, "C1:C40": term, "F1": "=SUM(C1:C40)", "G1": [1, 1]}
    first = solve(write(tmp_path, cells))
    shape, _, scale = stats.weibull_min.fit(lives, floc=0)
    assert figures(first.variables) == pytest.approx([shape, scale], rel=1e-4)
    assert solve(first.output, write=False).objective == pytest.approx(first.objective)
