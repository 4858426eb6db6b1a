"""Whether a detected total is maximised or minimised follows from its formulas."""

import numpy as np
import pytest
from models import solved, values
from scipy import stats
from sheets import as_bytes, author

import sheetsolve
from sheetsolve import SheetsolveError

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=30)
SIZES = RANDOM.weibull(2, 30)
COUNTS = RANDOM.poisson(np.exp(2 + X / 2))
CLASSES = 1.0 * (X + RANDOM.logistic(size=30) > 0)
ETA = "($G$1+$G$2*A{r})"
CHANCE = f"(1/(1+EXP(-{ETA})))"
NORMAL = "-0.5*LN(2*PI()*$G$2^2)-(B{r}-$G$1)^2/(2*$G$2^2)"
# The data, a row's log-likelihood and the start. Small sizes have densities above 1.
LIKELIHOODS = {
    "normal": (50 + 8 * X, NORMAL, [1, 1]),
    "narrow normal": (X / 100, NORMAL, [0, 0.01]),
    "normal by its function": (X / 100, "LN(NORM.DIST(B{r},$G$1,$G$2,FALSE))", [0, 0.02]),
    "far normal by its function": (500 + X, "LN(NORM.DIST(B{r},$G$1,$G$2,FALSE))", [1, 1]),
    "regression": (2 * X + SIZES, f"-LN($G$3)-((B{{r}}-{ETA})/$G$3)^2/2", [1, 1, 1]),
    "normal with a log of its spread": (X, "-$G$2-(B{r}-$G$1)^2/(2*EXP(2*$G$2))", [0, 0]),
    "normal density": (X / 100, "LN(EXP(-((B{r}-$G$1)^2)/(2*$G$2^2))/$G$2/2.5066)", [0, 0.02]),
    "laplace": (X / 100, "-LN(2*$G$2)-ABS(B{r}-$G$1)/$G$2", [0, 0.01]),
    "student": (X / 100, "-LN($G$2)-3*LN(1+((B{r}-$G$1)/$G$2)^2/5)", [0, 0.01]),
    "exponential rate": (SIZES / 100, "LN($G$1)-$G$1*B{r}", [50]),
    "exponential mean": (SIZES / 100, "-LN($G$1)-B{r}/$G$1", [0.02]),
    "weibull": (SIZES, "LN($G$1/$G$2)+($G$1-1)*LN(B{r}/$G$2)-(B{r}/$G$2)^$G$1", [1, 1]),
    "gamma": (SIZES, "$G$1*LN($G$2)-GAMMALN($G$1)+($G$1-1)*LN(B{r})-$G$2*B{r}", [0, 0]),
    "poisson kernel": (COUNTS, "B{r}*LN($G$1)-$G$1", [8]),
    "poisson regression": (COUNTS, f"B{{r}}*{ETA}-EXP({ETA})-LN(FACT(B{{r}}))", [1, 1]),
    "poisson by its function": (COUNTS, f"LN(POISSON.DIST(B{{r}},EXP({ETA}),FALSE))", [1, 1]),
    "logistic": (CLASSES, f"B{{r}}*LN({CHANCE})+(1-B{{r}})*LN(1-{CHANCE})", [0, 0]),
    "logistic by a choice": (CLASSES, f"LN(IF(B{{r}}=1,{CHANCE},1-{CHANCE}))", [1, 1]),
    "logistic by its odds": (CLASSES, f"B{{r}}*{ETA}-LN(1+EXP({ETA}))", [0, 0]),
    "guarded": (X / 100, f'IFERROR({NORMAL},"")', [0, 0]),
}
TOTALS = {
    "=SUM(C1:C30)": "maximize",
    "=-2*SUM(C1:C30)": "minimize",
    "=-AVERAGE(C1:C30)": "minimize",
}


def sheet(name, total="=SUM(C1:C30)"):
    y, each, start = LIKELIHOODS[name]
    return {"A1": np.c_[X, y], "C1:C30": f"={each}", "G1": start, "J1": total}


def detected(cells):
    (shown,) = sheetsolve.show(as_bytes(author(cells))).models
    return shown.model.goal, len(shown.variables)


@pytest.mark.parametrize("total", TOTALS)
@pytest.mark.parametrize("name", LIKELIHOODS)
def test_a_likelihood_and_its_multiples(name, total):
    assert detected(sheet(name, total)) == (TOTALS[total], len(LIKELIHOODS[name][2]))


@pytest.mark.parametrize(
    ("total", "goal"),
    [
        ("=SUMPRODUCT(LN($G$1)-$G$1*B1:B30)", "maximize"),
        ("=G1*SUM(B1:B30)-COUNT(B1:B30)*LN(G1)", "minimize"),
        ("=SUM(C1:C30)/K1", "maximize"),
    ],
)
def test_other_ways_to_total(total, goal):
    cells = sheet("exponential rate", total) | {"K1": 30, "I1": "Likelihood"}
    assert detected(cells) == (goal, 1)


def test_the_estimates_are_the_likeliest():
    y = LIKELIHOODS["narrow normal"][0]
    both = sheet("narrow normal") | {"J2": "=-2*SUM(C1:C30)"}
    assert np.abs(values(solved(both))) == pytest.approx(np.abs(stats.norm.fit(y)), rel=1e-5)
    shape, _, scale = stats.weibull_min.fit(SIZES, floc=0)
    assert values(solved(sheet("weibull"))) == pytest.approx([shape, scale], rel=1e-3)


def test_a_variance_that_follows_the_last_one():
    cells = {
        "B1": X / 100,
        "C1": "=VAR(B1:B30)",
        "C2:C30": "=$G$1+$G$2*B{p}^2+$G$3*C{p}",
        "D2:D30": "=-0.5*(LN(2*PI()*C{r})+B{r}^2/C{r})",
        "G1": [0.1, 0.1, 0.1, "=SUM(D2:D30)"],
    }
    assert detected(cells) == detected(cells | {"G1": [1, 1, 1, "=SUM(D2:D30)"]}) == ("maximize", 3)


def test_verify_advises_the_same_way():
    found = sheetsolve.verify(as_bytes(author(sheet("narrow normal")))).findings
    assert any("--maximize" in finding.next_step for finding in found)


def test_absolute_errors_by_their_effect():
    cells = {"A1": np.c_[X, SIZES], "C1:C30": f"=ABS(B{{r}}-{ETA})", "G1": [1, 1]}
    assert detected(cells | {"J1": "=1000-SUM(C1:C30)"}) == ("maximize", 2)
    assert detected(cells | {"J1": "=SUM(C1:C30)-1000"}) == ("minimize", 2)


@pytest.mark.parametrize(
    "loss", ["LN(1+(E{r}/$G$3)^2)", "$G$3^2*(SQRT(1+(E{r}/$G$3)^2)-1)", f"E{{r}}^2/{ETA}^2"]
)
def test_the_scale_of_a_robust_loss_is_no_coefficient(loss):
    cells = {"A1": np.c_[X, SIZES], "E1:E30": f"=B{{r}}-{ETA}", "C1:C30": f"={loss}"}
    assert detected(cells | {"G1": [1, 1, 2, "=SUM(C1:C30)"]}) == ("minimize", 2)


def test_an_unsettled_direction_is_asked_for():
    cells = {"B1": SIZES + 1, "C1:C30": "=LN($G$1*B{r})", "G1": 2}
    cells |= {"I1": [["Log-likelihood", "=SUM(C1:C30)"]]}
    with pytest.raises(SheetsolveError, match='--maximize "Sheet1!J1" or --minimize'):
        solved(cells)
    assert values(solved(cells, maximize="J1", subject_to="1<=G1<=3")) == pytest.approx([3])


@pytest.mark.parametrize("each", ["=LN(B{r}*(1+$G$1)^ROW())", "=$G$2*B{r}*LN($G$1)-$G$1"])
def test_other_logarithms_are_no_fit(each):
    with pytest.raises(SheetsolveError, match="no cell that totals errors"):
        solved({"B1": SIZES + 1, "C1:C30": each, "G1": [0.2, 5], "J1": "=SUM(C1:C30)"})
