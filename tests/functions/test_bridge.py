"""The functions that the `formulas` package computes, and the native ones that replace its own."""

import cmath
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sheets import calculated, column, value

from sheetsolve.functions.library.bridge import Borrowed
from sheetsolve.functions.library.long_tail import BRIDGED
from sheetsolve.functions.table import everything

ROOT = Path(__file__).parents[2]


def test_the_table_matches_the_package():
    assert set(BRIDGED) == {name for name, found in everything().items() if not found.native}
    assert all(callable(function.load()) for function in BRIDGED.values())


def test_every_bridged_function_is_audited():
    audited = {name for name, _ in runpy.run_path(ROOT / "benchmarks/audit_cases.py")["calls"]()}
    assert set(BRIDGED) - audited == set()


def test_declaring_functions_imports_no_heavy_package():
    formulas = (
        "import sys; from sheetsolve.functions.table import everything; everything();"
        "print([name for name in ('formulas', 'scipy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", formulas], text=True).strip() == "[]"


def _raises(*_):
    raise KeyError


@pytest.mark.parametrize(
    ("stand_in", "expected"),
    [(_raises, None), (lambda *_: 1j, "#NUM!"), (lambda *_: np.nan, "#NUM!")],
)
def test_a_failure_in_the_package_is_never_a_value(monkeypatch, stand_in, expected):
    monkeypatch.setattr(Borrowed, "load", lambda self: stand_in)
    assert value("ISPMT(1,2,3,4)") == expected


def test_an_exception_that_the_package_swallows_is_not_caught_by_iferror():
    # It overflows in a power, and answers #VALUE!.
    assert value("IFERROR(ODDFPRICE(39763,44256,39736,39873,0.07,1E300,100,2),0)") is None


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        # Microsoft's worked examples.
        ("DB(1000000,100000,6,7,7)", 15845.10),
        ("DDB(2400,300,10,10)", 22.1225),
        ("VDB(2400,300,120,6,18)", 396.306),
        ("VDB(2400,300,10,0,0.875,1.5)", 315),
        ("DOLLARDE(1.02,16)", 1.125),
        ("FVSCHEDULE(1,{0.09,0.11,0.1})", 1.33089),
        ("BESSELJ(1.9,2)", 0.329925829),
        ('CONVERT(68,"F","C")', 20),
        ('HEX2DEC("FFFFFFFF5B")', -165),
        ('DECIMAL("zap",36)', 45745),
        ("PROB({0,1,2,3},{0.2,0.3,0.1,0.4},1,3)", 0.8),
        ("CHISQ.TEST({58,35;11,25;10,23},{45.35,47.65;17.56,18.44;16.09,16.91})", 0.000308192),
        # Where the package alone is wrong.
        ("VDB(2400,300,10,0,10)", 2100),
        ("DDB(100,200,5,1)", 0),
        ("DOLLARFR(-1.125,16)", -1.02),
        ('CONVERT(1,"Mibyte","kibit")', 8192),
        ('CONVERT(1,"kpond","N")', 9.80665),
        ('ARABIC("-mcmxii")', -1912),
        ('IMARGUMENT("-2i")', -np.pi / 2),
        ("DELTA(1E-9,0)", 0),
        ("BITXOR(2^48-1,2^48-6)", 5),
        ("BITRSHIFT(13,2)+BITLSHIFT(4,2)", 19),
        ('BIN2DEC(A1)+GESTEP("2",1)', 1),
    ],
)
def test_number(formula, expected):
    assert value(formula) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("DEC2BIN(9,6)", "001001"),
        ("DEC2BIN(-100,4)", "1110011100"),
        ("DEC2BIN(9,3)", "#NUM!"),
        ("DEC2HEX(1,11)", "#NUM!"),
        ("BIN2HEX(1111111111)", "FFFFFFFFFF"),
        ('BIN2DEC("-1")', "#NUM!"),
        ('HEX2DEC("0x1")', "#NUM!"),
        ("BITLSHIFT(2^47,1)", "#NUM!"),
        ("ROMAN(499)&ROMAN(499,FALSE)", "CDXCIXID"),
        ("ROMAN(4000)", "#VALUE!"),
        ('COMPLEX(0,-1,"j")', "-j"),
        ('IMSUM("3","2i")', "3+2i"),
        ('IMSQRT("2")', "1.4142135623731"),
        ('IMDIV("-238+240i","10+24i")', "5+12i"),
        ('IMDIV("i",0)', "#NUM!"),
        ('IMSUB("i","j")', "#VALUE!"),
        ('IMREAL("1_0")', "#NUM!"),
        ('CONVERT(1,"ft","sec")', "#N/A"),
        ("DOLLARDE(1,0.5)", "#DIV/0!"),
        ('FVSCHEDULE(1,{0.1,"x"})', "#VALUE!"),
        ("PROB({1,2},{0.5,#N/A},1)", "#N/A"),
        ("CHISQ.TEST({1,2},{0,3})", "#DIV/0!"),
        ("T.TEST({1,2},{1,2,3},1,1)", "#N/A"),
        ("F.TEST({0.1,0.1,0.1},{1,2})", "#DIV/0!"),
    ],
)
def test_text_or_error(formula, expected):
    assert value(formula) == expected


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "sinh", "cosh", "exp", "sqrt", "log10"])
def test_complex_functions(name):
    found = complex(value(f'IM{name.upper()}("-1.5+0.25j")'))
    assert found == pytest.approx(getattr(cmath, name)(-1.5 + 0.25j), rel=1e-13)


@pytest.mark.parametrize("scale", [1, 1e-7])
def test_significance_agrees_with_scipy_at_any_scale(scale):
    x, y = scale * np.random.default_rng(1).normal([[0], [1]], [[1], [2]], (2, 12))
    ratio = stats.f(11, 7).cdf(x.var(ddof=1) / y[:8].var(ddof=1))
    expected = {
        "=T.TEST(A:A,B:B,2,1)": stats.ttest_rel(x, y).pvalue,
        "=T.TEST(A:A,B1:B8,1,2)": stats.ttest_ind(x, y[:8]).pvalue / 2,
        "=TTEST(A:A,B1:B8,2,3)": stats.ttest_ind(x, y[:8], equal_var=False).pvalue,
        "=F.TEST(A:A,B1:B8)": 2 * min(ratio, 1 - ratio),
        "=Z.TEST(A:A,0)": stats.norm.sf(x.mean() / stats.sem(x)),
    }
    found = column(calculated({"A1": x, "B1": y, "D1": list(expected)}), "D1:D5")
    assert found == pytest.approx(list(expected.values()), rel=1e-9)


def test_a_block_gives_what_its_cells_give():
    cells = {"A1": [1, 2.5, "x", None, 99, "=NA()", 1], "B1:B7": "=DB(900,70,6,A{r})"}
    alone = [value(f"DB(900,70,6,A{row})", cells) for row in range(1, 8)]
    assert column(calculated(cells), "B1:B7") == alone
