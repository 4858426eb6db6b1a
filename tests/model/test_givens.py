"""Detection keeps a sheet's given constants, or asks which they are."""

import numpy as np
import pytest
from models import solved, values, write
from scipy.optimize import curve_fit
from sheets import as_bytes, author

import sheetsolve
from sheetsolve import SheetsolveError

T = np.array([0.5, 1, 2, 4, 6, 8, 12, 24])
NOISE = np.random.default_rng(0).normal(size=len(T))
LEVELS = 500 / 35 * np.exp(-4.2 / 35 * T) * (1 + 0.02 * NOISE)
BEST = curve_fit(lambda t, v, cl: 500 / v * np.exp(-cl / v * t), T, LEVELS, (35, 4))[0]
BOLUS = "=$G$2/$G$5*EXP(-$G$6/$G$5*A{r})"


def sheet(estimate, constants, x=T, y=LEVELS):
    last = len(x) + 1
    return {
        "A1": [["t", "Level", "Model", "Error"], *np.c_[x, y].tolist()],
        f"C2:C{last}": estimate,
        f"D2:D{last}": "=(B{r}-C{r})^2",
        "J1": f"=SUM(D2:D{last})",
        **constants,
    }


def bolus(dose=("Dose", 500), v=("V", 30), cl=("CL", 4), **more):
    return sheet(BOLUS, {"F2": [list(dose)], "F5": [list(v), list(cl)], **more})


def varied(cells, **options):
    (shown,) = sheetsolve.show(as_bytes(author(cells)), **options).models
    assert shown.problem is None
    return shown.model.variables.replace("Sheet1!", "")


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (bolus(dose=("Dose (mg), given", 500)), "its label"),
        (bolus(dose=("Dose (fixed)", 500)), "its label"),
        (bolus(dose=("Dose", 500, "known")), "its label"),
        (bolus(dose=("Dose, constant", 500)), "an input"),
        (bolus(F1="Inputs"), 'the heading "Inputs"'),
        (bolus(F1="Fixed parameters", F4="Parameters"), 'the heading "Fixed parameters"'),
        (bolus(F4="Fitted by Solver"), "marked as fitted"),
        (bolus(v=("V (guess)", 30), cl=("CL (guess)", 4)), "marked as fitted"),
        (bolus(v=("V", 1), cl=("CL", 1)), "1, 0 or empty"),
        (bolus(v=("V", 1), cl=("CL", None)), "1, 0 or empty"),
        (bolus(v=("V", 10), cl=("CL", 10)), "not left at 10"),
        (bolus(v=("V", 100 / 3), cl=("CL", 30 / 7)), "was typed"),
    ],
)
def test_a_given_dose_is_held(cells, why):
    result = solved(cells)
    assert result.variables == pytest.approx(dict(zip(["Sheet1!G5", "Sheet1!G6"], BEST)), rel=1e-4)
    assert any("G2" in notice and why in notice and "--by" in notice for notice in result.notices)


def test_constants_in_a_row_are_read_too():
    constants = {"F1": [["Dose (given)", "V", "CL"], [500, 30, 4]]}
    assert varied(sheet("=$F$2/$G$2*EXP(-$H$2/$G$2*A{r})", constants)) == "G2:H2"


def test_inputs_that_the_data_could_determine_are_held_if_the_sheet_sets_them_apart():
    constants = {"F1": "Inputs", "F2": [["Room", 21]], "F5": [["Drop", 60], ["k", 1]]}
    cells = sheet("=$G$2+$G$5*EXP(-$G$6*A{r})", constants)
    assert varied(cells | {"F4": "To fit"}) == "G5:G6"
    assert varied(cells) == "G2,G5:G6"


def test_the_weights_of_a_small_net_are_all_fitted():
    net = "=$G$4*MAX(0,$G$2*A{r}+$G$3)+$H$4*MAX(0,$H$2*A{r}+$H$3)"
    weights = {"G2": [[0.3, -0.2], [-1.5, 1.1], [0.7, 0.4]]}
    assert varied(sheet(net, weights)) == "G2:H2,G3:H3,G4:H4"


def test_a_doubt_is_put_to_the_user_and_nothing_is_written(tmp_path):
    path = write(tmp_path, bolus())
    with pytest.raises(SheetsolveError) as caught:
        sheetsolve.solve(path)
    assert 'G2 ("Dose") = 500, G5 ("V") = 30, G6 ("CL") = 4' in caught.value.message
    assert '--by "Sheet1!G5:G6"' in caught.value.message
    assert list(tmp_path.iterdir()) == [path]
    assert "cannot tell" in sheetsolve.show(path).models[0].problem
    assert "cannot tell" in sheetsolve.verify(path).unchecked[0].reason
    for answer in ({"by": "G5:G6"}, {"hold": "G2"}):
        assert values(solved(bolus(), **answer)) == pytest.approx(BEST, rel=1e-4)


def test_by_overrides_and_the_output_keeps_its_model(tmp_path):
    cells = bolus(v=("V", 1), cl=("CL", 1))
    assert varied(cells, by="G2,G5:G6") == "G2,G5:G6"
    assert varied(cells, minimize="J1") == "G5:G6"
    output = sheetsolve.solve(write(tmp_path, cells)).output
    assert values(sheetsolve.solve(output, write=False)) == pytest.approx(BEST, rel=1e-4)


def test_verify_advises_only_the_coefficients():
    found = sheetsolve.verify(as_bytes(author(bolus(dose=("Dose, given", 500))))).findings
    assert any('--by "Sheet1!G5:G6"' in finding.next_step for finding in found)


def test_two_givens_and_an_offset():
    constants = {"F2": [["Dose", 500], ["Share", 0.8], ["V", 1], ["CL", 1]]}
    assert varied(sheet("=$G$2*$G$3/$G$4*EXP(-$G$5/$G$4*A{r})", constants)) == "G4:G5"
    constants = {"F2": [["Tare", 2.5], ["a", 1], ["b", 1]]}
    assert varied(sheet("=$G$2+$G$3+$G$4*A{r}", constants)) == "G3:G4"


def test_a_constant_that_adjusts_the_observations():
    cells = sheet("=$G$3+$G$4*A{r}", {"F2": [["Tare", 2.5], ["a", 9], ["b", -0.5]]})
    assert varied(cells | {"E2:E9": "=B{r}-$G$2", "D2:D9": "=(E{r}-C{r})^2"}) == "G3:G4"


def epidemic(beta, gamma):
    return {
        "A1": [["Day", "S", "I", "Cases", "Error"], [0, "=H4-H6", "=H6", 2]],
        "A3:A22": "=A{p}+$H$5",
        "B3:B22": "=B{p}-$H$5*$H$2*B{p}*C{p}/$H$4",
        "C3:C22": "=C{p}+$H$5*($H$2*B{p}*C{p}/$H$4-$H$3*C{p})",
        "D3": 2 * 1.15 ** np.arange(1, 21),
        "E2:E22": "=(D{r}-C{r})^2",
        "G2": [["beta", beta], ["gamma", gamma], ["N", 1000], ["dt", 0.5], ["I0", 2]],
        "H8": "=SUM(E2:E22)",
    }


@pytest.mark.parametrize("start", [(1, 1), (None, None), (0.4, 0.1)])
def test_a_step_and_a_population_are_held(start):
    assert varied(epidemic(*start)) == varied(epidemic(*start) | {"G1": "Parameters"}) == "H2:H3"


def test_a_placeholder_is_not_held_for_a_word_in_another_label():
    constants = {"F2": [["Extinction coefficient", 6220], ["Amount", 1], ["k", 1]]}
    with pytest.raises(SheetsolveError, match="cannot tell"):
        solved(sheet("=$G$2*$G$3*EXP(-$G$4*A{r})", constants))


@pytest.mark.parametrize("times", ["=A{p}+$G$4", "=(ROW()-2)*$G$4"])
def test_a_step_that_the_estimates_read_through_x(times):
    cells = sheet("=$G$2*EXP(-$G$3*A{r})", {"F2": [["a", 1], ["k", 1], ["step", 1]]})
    assert varied(cells | {"A2": 0, "A3:A9": times}) == "G2:G3"


@pytest.mark.parametrize(
    ("estimate", "constants"),
    [
        ("=$G$2/(1+($G$3/A{r})^$G$4)", [["Top", 1], ["EC50", 3e-2], ["Hill", 1]]),
        ("=$G$2+$G$3*A{r}", [["Fixed cost", 100], ["Unit cost", 1]]),
        ("=$G$2+$G$3*A{r}", [["Constant", 100], ["Slope", 1]]),
        ("=$G$2+$G$3*A{r}", [["Fixed", 100], ["Variable", 1]]),
        ("=$G$2*EXP(-$G$3*A{r})", [["Size", 1], ["Rate constant", 0.1]]),
        ("=$G$2*EXP(-$G$3*A{r})+$G$4*EXP(-$G$5*A{r})", [["a", 5], ["k", 1], ["b", 5], ["m", 1]]),
        ("=$G$2/(1+EXP(-$G$3*(A{r}+2000-$G$4)))", [["Cap", 14], ["Rate", 1], ["Middle", 1]]),
        ("=$G$2*EXP($G$3*A{r}+$G$4)", [["a", 1], ["b", 1], ["c", 0]]),
        ("=$G$2*$G$3*A{r}+$G$4", [["w1", 0.3], ["w2", -0.7], ["b1", 0.2]]),
        ("=$G$2+$G$3*(A{r}>3)+$G$4*(A{r}<=3)", [["Base", 9], ["Late", 0], ["Early", 0]]),
        ("=EXP($G$2+$G$3*(A{r}>3)+$G$4*(A{r}<=3))", [["Base", 2], ["Late", -1], ["Early", 0.5]]),
    ],
)
def test_guesses_and_cells_of_a_kind_are_all_fitted(estimate, constants):
    assert varied(sheet(estimate, {"F2": constants})) == f"G2:G{len(constants) + 1}"


def test_a_column_that_shows_a_term_is_no_axis():
    cells = sheet("=$G$2+E{r}", {"F2": [["a", 3], ["b", 2]]}, x=np.arange(8.0))
    assert varied(cells | {"E1": "Trend", "E2:E9": "=$G$3*A{r}"}) == "G2:G3"


def test_the_total_of_several_data_sets_stands_for_theirs():
    cells = sheet("=$G$2+$G$3*A{r}", {"G2": [1, 1], "K2": LEVELS + 1})
    cells |= {"L2:L9": "=(K{r}-C{r})^2", "J2": ["=SUM(L2:L9)", "=J1+J2"]}
    assert values(solved(cells)) == pytest.approx(np.polyfit(T, LEVELS + 0.5, 1)[::-1])
