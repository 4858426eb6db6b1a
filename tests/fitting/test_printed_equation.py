"""A fit's equation as it is printed: its names, its pieces and its digits."""

import numpy as np
import pytest
from fits import fitted
from models import solved

X = np.arange(1.0, 17)
U, V, NOISE = np.random.default_rng(4).uniform(1, 2, (3, 16))
Y = 3 * U + V + 0.1 * NOISE


def fit_of(headings, estimates, names="ab", columns=(U, V, Y), first=2):
    cells = {
        "A1": [headings, *np.transpose(columns).tolist()],
        "G2": [[name, 1] for name in names],
        "H8": f"=SUMXMY2(C{first}:C17,D{first}:D17)",
    }
    if isinstance(estimates, str):
        estimates = {f"D{first}:D17": estimates}
    return solved(cells | estimates, minimize="H8", by=f"H2:H{1 + len(names)}").fit


@pytest.mark.parametrize(
    ("headings", "names", "wanted"),
    [
        (["P (ours)", "P (rival)", "Q (kg)"], "ab", "Q = P (ours)^a × P (rival)^b"),
        (["T (in)", "F (l/s)", "T (out)"], "ab", "T (out) = T (in)^a × F^b"),
        (["u", "f(v)", "y"], ["e (own)", "e (cross)"], "y = u^e (own) × f(v)^e (cross)"),
        (["u", "v", "y"], "uv", "y = u^u coefficient × v^v coefficient"),
        (["u", "u", "y"], "ab", "y = u^a × u in column B^b"),
    ],
)
def test_names_stay_distinct(headings, names, wanted):
    assert fit_of(headings, "=A{r}^$H$2*B{r}^$H$3", names).named_equation == wanted


def test_a_name_with_an_operator_is_bracketed():
    fit = fit_of(["Cost-Rebate", "Flow (l/s)", "y"], "=$H$2*A{r}+$H$3*B{r}")
    assert " × (Cost-Rebate) + " in fit.equation and fit.equation.endswith(" × Flow (l/s)")


@pytest.mark.parametrize(
    ("estimate", "ending", "along"),
    [
        ("=$H$2*A{r}+$H$3*A{p}", " × previous Ads", None),
        ("=A{r}^$H$2+$H$3*A{p}", " × previous Ads", None),
        ("=$H$2+$H$3*A{p}", " × previous Ads", "previous Ads"),
        ("=$H$2+$H$3*C{p}", " × previous Sales", "previous Sales"),
    ],
)
def test_a_lagged_column_is_named_so(estimate, ending, along):
    fit = fit_of(["Ads", "v", "Sales"], estimate, first=3)
    assert fit.equation.endswith(ending) and fit.equation.count("previous") == 1
    assert fit.plot.x_label == along


def test_a_table_that_starts_higher_up_is_no_lag():
    cells = {
        "A1": ["Ads", *U],
        "C3": ["Sales", *Y],
        "D4": [f"=$H$2+$H$3*A{row}" for row in range(2, 18)],
        "H2": [1, 1, "=SUMXMY2(C4:C19,D4:D19)"],
    }
    assert solved(cells, minimize="H4", by="H2:H3").fit.equation.endswith(" × Ads")


@pytest.mark.parametrize(
    ("estimates", "x", "wanted"),
    [
        (
            {"D2:D9": "=$H$2*A{r}", "D10:D17": "=$H$2*8+$H$3*(A{r}-8)"},
            X,
            "y = a × x, where x is 1 to 8; a × 8 + b × (x − 8), where x is 9 to 16",
        ),
        (
            {"D2:D4": "=$H$2*A{r}^$H$3+1", "D5:D17": "=$H$2*A{r}^$H$3+2"},
            U,
            "y = a × x^b + 1, for C2:C4; a × x^b + 2, for C5:C17",
        ),
        (
            {"D2:D17": "=$H$2*E{r}", "E2:E16": "=A{r}^$H$3", "E17": "=$H$3"},
            X,
            "y = a × x^b, where x is 1 to 15; a × b, where x is 16",
        ),
        ({"D2:D17": "=$H$2*A{r}^$H$3", "D9": "=$H$2*A9^$H$3+1"}, X, None),
    ],
)
def test_each_piece_is_given_with_where_it_holds(estimates, x, wanted):
    fit = fit_of(["x", "v", "y"], estimates, columns=(x, V, Y))
    assert fit.named_equation == wanted and bool(fit.equation) == bool(wanted)


def test_each_data_set_has_its_own_formula():
    a = 10 * np.exp(-0.3 * X)
    estimates = {
        "D2:D17": "=$H$2*EXP(-$H$3*A{r})",
        "E2:E17": "=$H$2-D{r}",
        "H8": "=SUMXMY2(B2:C17,D2:E17)",
    }
    fit = fit_of(["t", "c (A)", "c (B)"], estimates, columns=(X, a + 0.1 * U, 10 - a))
    assert fit.named_equation == "c = a × EXP(-b × t), for c (A); a − a × EXP(-b × t), for c (B)"


@pytest.mark.parametrize(
    ("first", "options"),
    [
        (43_890, {"x": "t", "curve": "cubic"}),
        (1990, {"x": "t,t^2"}),
        (2_459_000, {"x": None, "equation": "a*exp(-(t-b)^2/50)"}),
    ],
)
def test_the_printed_equation_gives_the_estimates(first, options):
    t = first + X
    fit = fitted({"t": t, "y": 2400 * np.exp(-((X - 9.3) ** 2) / 50) + NOISE}, "y", **options).fit
    text = fit.equation.removeprefix("y = ").translate(str.maketrans("−×", "-*", ","))
    again = eval(text.replace("^", "**"), {"t": t, "EXP": np.exp})
    estimates = [row.fitted for row in fit.diagnostics.residuals]
    np.testing.assert_allclose(again, estimates, atol=0.05 * fit.rmse, rtol=0)


def test_typed_numbers_are_never_rounded():
    estimates = {"D2:D17": "=$H$2*(A{r}-2459000.5)^$H$3+1990-$J$1", "J1": 1989.123456}
    fit = fit_of(["JD", "v", "y"], estimates, columns=(2459001 + X, V, Y))
    assert "(JD − 2459000.5)" in fit.equation and fit.equation.endswith("+ 1990 − 1989.123456")


def test_a_column_with_no_heading_takes_no_other_name():
    carried = {"D2:D17": "=$H$2*E{r}", "E2": "=A2", "E3:E17": "=A{r}+$H$3*E{p}"}
    assert fit_of(["x", "v", "y"], carried).named_equation == "y = a × column E"
    assert fit_of([None, "v", "y"], carried).named_equation == "y = a × column E"
    assert fit_of(["x", None, "y"], "=$H$2*B{r}^$H$3").named_equation == "y = a × column B^b"
    assert fit_of(["u", None, "y"], "=$H$2*B{r}^$H$3").named_equation == "y = a × x^b"


@pytest.mark.parametrize(
    ("estimate", "ending"),
    [
        ("=IF(A{r}>=4,$H$2*A{r}^$H$3,C{r})", ", observed y)"),
        ("=$H$2*A{r}^$H$3/$A$17", " / 16"),
        ("=$H$2*A{r}^$H$3+$C$17", f" + {Y[-1]:.15g}"),
    ],
)
def test_a_cell_of_the_row_is_named_and_a_fixed_one_is_a_number(estimate, ending):
    fit = fit_of(["x", "v", "y"], estimate, columns=(X, V, Y))
    assert fit.equation.endswith(ending) and " × x^" in fit.equation
