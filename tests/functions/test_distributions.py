import subprocess
import sys

import pytest
from numeric import assert_answers, assert_block_is_its_cells, assert_form_and_slope
from scipy import stats

from sheetsolve.graph.nodes import Form

CONTINUOUS = {
    "NORM": (",1,2", stats.norm(1, 2)),
    "NORM.S": ("", stats.norm()),
    "LOGNORM": (",0,0.7", stats.lognorm(0.7)),
    "T": (",4.9", stats.t(4)),
    "CHISQ": (",3", stats.chi2(3)),
    "F": (",3,7", stats.f(3, 7)),
    "BETA": (",2.5,4", stats.beta(2.5, 4)),
    "GAMMA": (",2.5,3", stats.gamma(2.5, scale=3)),
    "EXPON": (",2", stats.expon(scale=0.5)),
    "WEIBULL": (",1.5,2", stats.weibull_min(1.5, scale=2)),
}
DISCRETE = {
    "BINOM": (",12,0.3", stats.binom(12, 0.3)),
    "NEGBINOM": (",5,0.4", stats.nbinom(5, 0.4)),
    "POISSON": (",2.5", stats.poisson(2.5)),
    "HYPGEOM": (",12,8,30", stats.hypergeom(30, 8, 12)),
}


def test_each_law_against_scipy():
    cases = {}
    for name, (parameters, law) in CONTINUOUS.items():
        for x in (0.001, 0.3, 0.95):
            cases[f"{name}.DIST({x}{parameters},TRUE)"] = law.cdf(x)
            cases[f"{name}.DIST({x}{parameters},FALSE)"] = law.pdf(x)
            if name not in ("EXPON", "WEIBULL"):
                cases[f"{name}.INV({x}{parameters})"] = law.ppf(x)
    for name, (parameters, law) in DISCRETE.items():
        for k in (0, 3, 12):
            cases[f"{name}.DIST({k}.5{parameters},TRUE)"] = law.cdf(k)
            cases[f"{name}.DIST({k}{parameters},FALSE)"] = law.pmf(k)
    assert_answers(cases, rel=1e-10)


def test_old_names_and_far_tails():
    cases = {
        "NORMSDIST(-30)": stats.norm.cdf(-30),
        "NORMSINV(1E-300)": stats.norm.ppf(1e-300),
        "GAUSS(1E-20)": 1e-20 * stats.norm.pdf(0),
        "PHI(0.75)": stats.norm.pdf(0.75),
        "LOGNORMDIST(2,0,1)": stats.lognorm.cdf(2, 1),
        "TDIST(40,30,2)": 2 * stats.t.sf(40, 30),
        "T.DIST.RT(-1,3)": stats.t.sf(-1, 3),
        "T.DIST.2T(1,3)": 2 * stats.t.sf(1, 3),
        "TINV(0.05,5)": stats.t.isf(0.025, 5),
        "CHIDIST(300,2)": stats.chi2.sf(300, 2),
        "CHIDIST(CHIINV(1E-40,10),10)": 1e-40,
        "FDIST(900,6,40)": stats.f.sf(900, 6, 40),
        "FDIST(FINV(1E-30,6,40),6,40)": 1e-30,
        "BETADIST(2,8,10,1,3)": stats.beta.cdf(2, 8, 10, 1, 2),
        "BETA.DIST(2,8,10,FALSE,1,3)": stats.beta.pdf(2, 8, 10, 1, 2),
        "BETAINV(0.6,8,10,1,3)": stats.beta.ppf(0.6, 8, 10, 1, 2),
        "BINOM.DIST.RANGE(60,0.75,40,50)": stats.binom.pmf(range(40, 51), 60, 0.75).sum(),
        "BINOM.DIST.RANGE(60,0.25,45,50)": stats.binom.pmf(range(45, 51), 60, 0.25).sum(),
        "CRITBINOM(1E+9,0.3,0.9)": stats.binom.ppf(0.9, 10**9, 0.3),
        "NEGBINOMDIST(10,5,0.25)": stats.nbinom.pmf(10, 5, 0.25),
        "HYPGEOM.DIST(990,5000,4000,20000,TRUE)": stats.hypergeom.cdf(990, 20000, 4000, 5000),
        "CONFIDENCE(0.05,2.5,50)": stats.norm.isf(0.025) * 2.5 / 50**0.5,
        "CONFIDENCE.T(0.05,1,50)": stats.t.isf(0.025, 49) / 50**0.5,
    }
    assert_answers(cases, rel=1e-10)


def test_edges_of_the_domains():
    wrong = """NORMDIST(1,0,0,TRUE) NORMINV(0,0,1) NORMINV(0.5,0,-1) LOGNORMDIST(0,0,1) TDIST(1,5,3)
        T.DIST(1,0.5,TRUE) T.DIST.2T(-1,3) CHIDIST(-1,2) CHIINV(0,3) CHISQ.DIST(0,1,FALSE)
        BETADIST(4,8,10,1,3) BETAINV(1,8,10) EXPONDIST(-1,1,TRUE) BINOMDIST(6,5,0.5,TRUE)
        POISSON(-1,1,TRUE) HYPGEOMDIST(1,30,8,20) CONFIDENCE(1,2.5,50) CRITBINOM(6,0.5,2)"""
    cases = {
        "CHISQ.DIST(0,2,FALSE)": 0.5,
        "CHIINV(1,3)": 0,
        "FINV(1,6,4)": 0,
        "GAMMAINV(0,2,3)": 0,
        "BINOMDIST(5,5,1,FALSE)": 1,
        "BINOMDIST(0,0,0,FALSE)": 1,
        "POISSON(0,0,FALSE)": 1,
        "CRITBINOM(2,0.5,0.75)": 1,
        "CONFIDENCE.T(0.05,1,1)": "#DIV/0!",
        'NORMDIST("x",0,1,TRUE)': "#VALUE!",
    }
    assert_answers(cases | dict.fromkeys(wrong.split(), "#NUM!"))


@pytest.mark.parametrize(
    ("formula", "form"),
    [
        ("NORMINV(0.95,A2,3)", Form.LINEAR),
        ("NORMINV(0.95,1,A3)", Form.SMOOTH),  # an error below zero
        ("CONFIDENCE(0.05,A2,30)", Form.SMOOTH),
        ("NORMINV(A1,A2,A3)+CONFIDENCE.T(A1,A2,9)+TDIST(A2,5,2)", Form.SMOOTH),
        ("BETA.DIST(A2,A2,A3,FALSE,A1,A3)+BETADIST(A2,A2,A3,A1,A3)", Form.SMOOTH),
        ("BETAINV(A1,A2,A3,A1,A3)", Form.SMOOTH),
        ("BINOM.DIST.RANGE(9,A1,4,6)+BINOM.DIST.RANGE(9,A1,1,2)", Form.SMOOTH),
        ("POISSON(A2,A3,TRUE)+T.DIST(A1,A3,TRUE)", Form.STEPPED),
    ],
)
def test_form_and_slope(formula, form):
    assert_form_and_slope(formula, form, {"A1": [0.3, 1.9, 3.4]}, "A1:A3")


@pytest.mark.parametrize(
    "formula",
    ["GAMMADIST(A{r},2,A{s},B{r})", "CRITBINOM(A{r},0.4,0.7)", "HYPGEOM.DIST(2,A{r},8,30,B{r})"],
)
def test_a_block_is_its_cells(formula):
    cells = {"A1": [3, 20, -1, "x", 7, None, 12, 2, 5], "B1": [True, False] * 3}
    assert_block_is_its_cells(formula, cells, 6)


def test_declaring_them_does_not_import_scipy():
    script = (
        "import sys, sheetsolve.functions.library.distributions,"
        " sheetsolve.functions.library.discrete_distributions; sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
