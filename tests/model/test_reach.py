"""Every constant that can reach a fit's estimates is fitted, held with a notice, or asked about."""

import numpy as np
import pytest
from models import solved, values
from sheets import as_bytes, author

import sheetsolve
from sheetsolve import SheetsolveError

X = np.arange(2.0, 22)
NOISE = np.random.default_rng(0).normal(size=len(X)) / 10
BENT = np.where(X < 12, 2 + X, 30 - 0.5 * X) + NOISE
DECAY = 80 * 0.9 ** np.arange(20) + NOISE
PIECES = "IF({x}<{4},{0}+{1}*{x},{2}+{3}*{x})"


def sheet(estimate, start, y=BENT, names="abcdefg", **more):
    """The constants run down from H2."""
    cells = [f"$H${2 + i}" for i in range(len(start))]
    return {
        "A1": [["x", "y", "Model", "Error"], *np.c_[X, y].tolist()],
        "C2:C21": "=" + estimate.format(*cells, x="A{r}", y="B{r}"),
        "D2:D21": "=(B{r}-C{r})^2",
        "G2": [list(pair) for pair in zip(names, start)],
        "J1": "=SUM(D2:D21)",
        **more,
    }


def varied(cells):
    (shown,) = sheetsolve.show(as_bytes(author(cells))).models
    assert shown.problem is None
    return shown.model.variables.replace("Sheet1!", "")


@pytest.mark.parametrize(
    ("estimate", "start"),
    [
        (PIECES, [1] * 5),
        (PIECES, [None] * 5),
        (PIECES, [2, 1, 20, -0.5, 25 / 3]),
        ("IF({0}+{1}*{x}>{2},{2},{0}+{1}*{x})", [1, 1, 100]),
        ("IF({0}+{1}*{x}>{2},{2},{0}+{1}*{x})", [1] * 3),
        ("IF({0}+{1}*{x}>{2},{2},{0}+{1}*{x})", [None] * 3),
        ("{0}+{1}*({x}>={2})", [1] * 3),
        ("{0}+{1}*IF({x}>EXP({2}),1,0)", [0] * 3),
        ("IF(AND({x}>{2},{x}<{3}),{0},{1})", [1] * 4),
        ("_xlfn.IFS({x}<{3},{0},{x}<{4},{1},TRUE,{2})", [1] * 5),
        ("CHOOSE(1+({x}>{2}),{0},{1})", [1] * 3),
        ("IF({x}-{2}>{3},{0},{1}*({x}-{2}))", [1] * 4),
        ("IFERROR({0}*LN({x}-{1})+{2},0)", [1, 50, 1]),
        ("IFERROR({0}*EXP(-{x}/{1}),0)", [None] * 2),
        ("IF({1}>0,{0}*{x}/({1}+{x}),0)", [None] * 2),
    ],
)
def test_every_branch_and_test_counts(estimate, start):
    expected = f"H2:H{len(start) + 1}"
    assert varied(sheet(estimate, start)) == expected
    assert varied(sheet(estimate, start) | {"D2:D21": "=ABS(B{r}-C{r})"}) == expected


@pytest.mark.parametrize("loss", ["({})^2", "ABS({})"])
@pytest.mark.parametrize(("test", "expected"), [("A{r}<$H$6", "H2:H6"), ("$H$6=1", "H2:H3")])
def test_a_choice_between_the_errors_of_two_pieces(loss, test, expected):
    left, right = (loss.format(f"B{{r}}-$H${i}-$H${i + 1}*A{{r}}") for i in (2, 4))
    assert varied(sheet("0", [1] * 5) | {"D2:D21": f"=IF({test},{left},{right})"}) == expected


def test_both_pieces_are_fitted_from_ones():
    pieces = [np.polyfit(X[rows], BENT[rows], 1, full=True)[1][0] for rows in (X < 12, X >= 12)]
    assert solved(sheet(PIECES, [1] * 5)).objective == pytest.approx(sum(pieces))


@pytest.mark.parametrize(
    ("estimate", "start"),
    [
        ("IF({3}=1,{0}+{1}*{x},{2}*{x})", [1] * 4),
        ("IF({3}>0,{0}+{1}*{x},{2}*{x})", [1] * 4),
        ("IF({3},{0}+{1}*{x},{2}*{x})", [1] * 4),
        ("IF(AND({3}=1,{x}>0),{0}+{1}*{x},0)", [1] * 4),
        ("CHOOSE({3},{0}+{1}*{x},{2}*{x})", [1] * 4),
        ("_xlfn.SWITCH({3},1,{0}+{1}*{x},{2}*{x})", [1] * 4),
        ("{0}+{1}*{x}*INDEX($B$2:$B$21,{2})", [1] * 3),
        ("IF({x}={2},0,{0}+{1}*{x})", [1] * 3),
        ("IF({y}<{2},0,{0}+{1}*{x})", [1] * 3),
    ],
)
def test_switches_and_their_idle_branches_are_left(estimate, start):
    assert varied(sheet(estimate, start)) == "H2:H3"


def test_thresholds_outside_the_curve_are_left():
    guarded = sheet('IF({x}>{2},{0}+{1}*{x},"")', [1] * 3)
    assert varied(guarded | {"D2:D21": '=IF(C{r}="","",(B{r}-C{r})^2)'}) == "H2:H3"
    chances = sheet("1/(1+EXP(-{0}-{1}*{x}/20))", [1, 1, 0], y=NOISE)
    chances |= {"D2:D21": "=LN(IF(B{r}>$H$4,C{r},1-C{r}))", "J2": "=SUM(E2:E21)"}
    assert varied(chances | {"E2:E21": "=((B{r}>0)-IF(C{r}>$H$5,1,0))^2", "H5": 0.5}) == "H2:H3"


@pytest.mark.parametrize(
    ("estimate", "start"),
    [
        (PIECES, [1, 1, 1, 1, 12]),
        (PIECES, [2, 1, 20, -0.5, 12]),
        (PIECES, [7 / 3, 8 / 7, 61 / 3, -1 / 3, 12]),
        ("IF({0}+{1}*{x}<{2},0,{0}+{1}*{x})", [2, 0.5, 0.05]),
    ],
)
def test_a_typed_threshold_is_held_with_a_notice(estimate, start):
    result = solved(sheet(estimate, start))
    assert len(result.variables) == len(start) - 1
    assert any(f"H{len(start) + 1}" in notice and "test" in notice for notice in result.notices)


def test_a_floor_that_is_called_a_limit_is_held():
    names = ["a", "b", "Detection limit"]
    result = solved(sheet("IF({0}+{1}*{x}<{2},{2},{0}+{1}*{x})", [1, 1, 2], names=names))
    assert list(result.variables) == ["Sheet1!H2", "Sheet1!H3"]
    assert any("H4" in notice and "limit" in notice for notice in result.notices)


@pytest.mark.parametrize("first", [1, 12])
@pytest.mark.parametrize(
    ("estimate", "error"),
    [
        ("{0}+{1}*{x}", "=IF(A{r}>=$H$4,B{r}-C{r},0)^2"),
        ("{0}+{1}*{x}", "=IF(A{r}<$H$4,0,C{r}-B{r})^2"),
        ("IF({x}>={2},{0}+{1}*{x},{y})", "=(B{r}-C{r})^2"),
        ("IF({x}>={2},{0}+{1}*{x},0)", "=IF(A{r}>=$H$4,(B{r}-C{r})^2,0)"),
    ],
)
def test_the_threshold_of_a_guard_is_never_fitted(estimate, error, first):
    cells = sheet(estimate, [8, 1.5, first], names=["a", "b", "Fit from"]) | {"D2:D21": error}
    best = np.polyfit(X[first <= X], BENT[first <= X], 1)[::-1]
    assert values(solved(cells)) == pytest.approx(best)


def decay(start, **more):
    cells = sheet("0", start, DECAY, **more)
    del cells["C2:C21"]
    return {"C2": "=H2", "C3:C21": "=C{p}*$H$3"} | cells


@pytest.mark.parametrize(
    "cells",
    [
        decay([1, 1]),
        decay([None, None]),
        decay([None, 1]),
        decay([0, 0]),
        decay([100, 1], names=["Start (guess)", "k"]),
        decay([1, 1]) | {"E2:E21": "=C{r}*($H$3-1)", "C3:C21": "=C{p}+E{p}"},
    ],
)
def test_the_start_of_a_recurrence_is_fitted(cells):
    assert values(solved(cells)) == pytest.approx([80, 0.9], rel=1e-2)


@pytest.mark.parametrize("first", [100, 0])
def test_a_given_start_is_held_with_a_notice(first):
    result = solved(decay([first, 1]) | {"C3:C21": "=C{p}+$H$3"})
    assert list(result.variables) == ["Sheet1!H3"]
    assert any("H2" in notice and "start from" in notice for notice in result.notices)


def test_a_start_from_the_data_is_no_coefficient():
    cells = decay([1, 1]) | {"B2": 1, "B3": 0, "C2": None, "C3": None, "D2": None, "D3": None}
    cells |= {"C4": "=(B2+B3)/2", "J1": "=SUM(D5:D21)"}
    assert varied(cells) == "H3"
    assert not any("held" in notice for notice in solved(cells).notices)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Cost (fixed)", "Cost (per unit)"], "H2:H3"),
        (["Costs: fixed", "Costs: learning"], "H2:H3"),
        (["Response given treatment", "Slope"], "H2:H3"),
        (["Offset (fixed)", "Slope"], "H3"),
        (["Offset, known", "Slope"], "H3"),
    ],
)
def test_words_hold_a_placeholder_only_if_they_are_plain(names, expected):
    assert varied(sheet("{0}+{1}*{x}", [1, 1], names=names)) == expected


@pytest.mark.parametrize(
    "cells",
    [
        sheet("{0}+{1}*{x}", [1, 1], names=["Known cases at start", "Slope"]),
        sheet("{0}+{1}*{x}", [0, 0], names=["Intercept", "Slope"], I2=["fixed", "variable"]),
        sheet("{0}/{1}*EXP(-{2}*{x})", [1, 10, 0.1], DECAY, names=["Dose", "V", "k"]),
    ],
)
def test_weak_signs_are_put_to_the_user(cells):
    with pytest.raises(SheetsolveError, match="keeps H2"):
        solved(cells)
    assert "Sheet1!H2" not in solved(cells, hold="H2").variables


@pytest.mark.parametrize(
    "cells",
    [
        {"J1": "=_xlfn.AGGREGATE(9,6,D2:D21)"},
        {"J1": '=SUMIF(D2:D21,">=0")'},
        {"J1": '=SUMIFS(D2:D21,A2:A21,">0")'},
        {"J1": '=AVERAGEIF(D2:D21,">=0")'},
        {"D2:D21": "=LN(B{r}/C{r})^2"},
        {"D2:D21": "=(1-C{r}/B{r})^2"},
    ],
)
def test_other_totals_and_misses(cells):
    found = solved(sheet("{0}*{1}^({x}-2)", [1, 1], DECAY) | cells)
    assert values(found) == pytest.approx([80, 0.9], rel=1e-2)


@pytest.mark.parametrize("sign", ["", "-"])
def test_a_poisson_likelihood_that_is_written_out(sign):
    counts = DECAY.round()
    cells = sheet("{0}+{1}*{x}", [0, 0], counts, J1=f"={sign}SUM(D2:D21)")
    a, b = values(solved(cells | {"D2:D21": "=B{r}*C{r}-EXP(C{r})"}))
    means = np.exp(a + b * X)
    assert [means.sum(), means @ X] == pytest.approx([counts.sum(), counts @ X], rel=1e-5)


def test_equal_observations_drop_no_coefficient():
    assert varied(sheet("{0}*{x}/({1}+{x})", [1, 1], np.full(20, 5.0))) == "H2:H3"


@pytest.mark.parametrize(
    ("observation", "counts"),
    [
        ("=AVERAGE(L{r}:M{r})", False),
        ("=AVERAGE(L{r},M{r})", False),
        ("=MEDIAN(L{r}:M{r})", False),
        ("=MAX(L{r}:M{r})", False),
        ("=SUM(L{r}:M{r})/2", True),
        ("=AVERAGE(L{r},M{r}*1)", True),
        ("=MAX(M{r},0.01)", True),
    ],
)
def test_an_empty_replicate_is_named_only_if_it_counts_as_zero(observation, counts):
    cells = sheet("{0}+{1}*{x}", [1, 1]) | {"L2": np.c_[BENT, BENT].tolist(), "B2:B21": observation}
    book = author(cells)
    book["Sheet1"]["M9"] = None
    if counts:
        with pytest.raises(SheetsolveError, match="M9 is empty"):
            sheetsolve.solve(as_bytes(book), write=False)
    else:
        found = sheetsolve.solve(as_bytes(book), write=False)
        assert values(found) == pytest.approx(np.polyfit(X, BENT, 1)[::-1])


def test_layers_with_one_formula_are_no_recurrence():
    cells = sheet("{0}*O{{r}}", [1, 1, 1]) | {"A22": 1, "P22": 1}
    cells |= {"L2:L22": "=$H$3*A{r}+P{r}", "M2:M22": "=TANH(L{r})"}
    assert varied(cells | {"N2:N22": "=$H$4*M{r}", "O2:O22": "=TANH(N{r})", "P2": 0 * X}) == "H2:H4"
