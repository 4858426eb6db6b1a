"""Detection tells the rows' own data from the constants that they share, all or in groups."""

import numpy as np
import pytest
from models import solved, values
from openpyxl.worksheet.formula import ArrayFormula
from scipy.optimize import curve_fit
from sheets import as_bytes, author

import sheetsolve

T = np.tile(np.arange(1.0, 9), 2)
NOISE = np.random.default_rng(0).normal(0, 0.1, 16)
Y = 10 * np.exp(-np.repeat([0.3, 0.1], 8) * T) + NOISE


def table(first, second=None, constants=(1, 1, 1), x=T, **more):
    return {
        "A1": [["t", "Level", "Model", "Error", "Group"], *np.c_[x, Y].tolist()],
        "C2:C9": first,
        "C10:C17": second or first,
        "D2:D17": "=(B{r}-C{r})^2",
        "E2": [[1]] * 8 + [[2]] * 8,
        "G1": "=SUM(D2:D17)",
        "K2": [[value] for value in constants],
        **more,
    }


def shown(cells):
    (model,) = sheetsolve.show(as_bytes(author(cells))).models
    return model


def varied(cells):
    model = shown(cells)
    assert model.problem is None
    return model.model.variables.replace("Sheet1!", "")


@pytest.mark.parametrize(
    ("estimate", "more"),
    [
        ("=$K$2*EXP(-$K$3*(A{r}-$A$2))", {}),
        ("=$K$2*EXP(-$K$3*(A{r}-$A$17))", {}),
        ("=$K$2+$B$2*EXP(-$K$3*A{r})", {}),
        ("=$K$2+$K$3*A{r}/$A$7", {}),
        ("=$K$2+$K$3*(A{r}-AVERAGE($A$2:$A$13))", {}),
        ("=$K$2+$K$3*A{r}/MAX($A$2:$A$17)", {"G1": "=SUM(D:D)"}),
        ("=$K$2+$K$3*INDEX($A:$A,ROW())", {"G1": "=SUM(D:D)"}),
        ("=$K$2*EXP(-$K$3*(A{r}-$K$9))", {"K9": "=A2"}),
        ("=$K$2*EXP(-$K$3*(A{r}-$K$9))", {"K9": "=AVERAGE(A2:A13)"}),
        ("=$K$2*EXP(-$K$3*(A{r}-$A$2))", {"A3:A17": "=A{p}+1"}),
        ("=$K$2*EXP(-$K$3*(A{r}-$A$17))", {"A3:A17": "=A{p}+1"}),
        ("=$K$2*EXP(-$K$3*(A{r}-$A$2))", {"A3:A17": "=A{p}+$K$9", "K9": 0.5}),
        ("=$K$2+$B$2*EXP(-$K$3*(A{r}-$A$2))", {"G1": "=SUM(D3:D17)"}),
        ("=0", {"G1": "=SUMPRODUCT((B2:B17-K2*EXP(-K3*(A2:A17-A2)))^2)"}),
    ],
)
def test_a_cell_of_the_data_is_no_coefficient(estimate, more):
    if "A3:A17" in more:
        step = more["A3:A17"]
        more = {"K9": more.get("K9"), "A3": [[step.format(p=row)] for row in range(2, 17)]}
    assert varied(table(estimate, x=np.arange(2.0, 18), **more)) == "K2:K3"


def test_a_seed_that_every_row_reads_is_still_fitted():
    rows = [[f"=C{row}+$K$2*($K$3*$C$2-C{row})"] for row in range(2, 17)]
    assert varied(table("=0", constants=(0.5, 0.3), C2=[[8], *rows])) == "C2,K2:K3"


def test_coefficients_may_be_listed_by_other_formulas():
    penalty = {"L2:L4": "=0.01*K{r}^2", "G1": "=SUM(D2:D17)+SUM(L2:L4)"}
    assert varied(table("=$K$2+$K$3*A{r}+$K$4*E{r}", **penalty)) == "K2:K4"
    logs = {"L2:L4": "=K{r}/10", "M2:M4": "=EXP(L{r})"}
    assert varied(table("=$M$2+$M$3*A{r}+$M$4*E{r}", **logs)) == "K2:K4"


GROUPS = "=$K$2*EXP(-$K$3*A{r})", "=$K$2*EXP(-$K$4*A{r})"


@pytest.mark.parametrize("start", [(1, 1, 1), (1, None, None), (9, 0.4, 0.2)])
def test_each_group_has_its_own_coefficient(start):
    best = curve_fit(lambda t, a, *k: a * np.exp(-np.repeat(k, 8) * t), T, Y, (9, 0.3, 0.1))[0]
    assert values(solved(table(*GROUPS, start))) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    "cells",
    [
        table("=$K$2*A{r}+$K$3", "=$K$2*8+$K$3+$K$4*(A{r}-8)"),
        table(GROUPS[0], "=$K$2+$K$4*(A{r}-AVERAGE($A$10:$A$17))"),
        table(*GROUPS[:1], **{"C16:C17": GROUPS[1]}),
        table("=$K$2*EXP(-$L$3*A{r})", "=$K$2*EXP(-$L$4*A{r})", **{"L3:L4": "=LN(2)/K{r}"}),
        table("=$K$2+$B$2*EXP(-$K$3*A{r})", "=$K$2+$B$10*EXP(-$K$4*A{r})"),
        table("=$K$2*EXP(-INDEX($K$3:$K$4,E{r})*A{r})"),
        table("=$K$2*EXP(-INDEX($K$3:$K$40,E{r})*A{r})"),
        table("=$K$2*EXP(-VLOOKUP(E{r},$J$3:$K$4,2,0)*A{r})", J3=[[1], [2]]),
        table("=$K$2*EXP(-VLOOKUP(E{r},$J:$K,2,0)*A{r})", J3=[[1], [2]]),
    ],
)
def test_no_coefficient_of_a_group_is_left_out(cells):
    assert varied(cells) == "K2:K4"


@pytest.mark.parametrize("start", [(1, 1), (9, 0.2), (28 / 3, 1 / 7)])
@pytest.mark.parametrize(
    "estimate",
    [
        "=$K$2*EXP(-$K$3*(1+LEVEL)*A{r})",
        "=LEVEL+$K$2*EXP(-$K$3*A{r})",
        "=(1+LEVEL)/$K$2*EXP(-$K$3*A{r})",
    ],
)
def test_typed_numbers_of_groups_are_held(estimate, start):
    pair = (estimate.replace("LEVEL", cell) for cell in ("$M$2", "$M$3"))
    result = solved(table(*pair, start, M2=[[0], [2.5]]))
    assert list(result.variables) == ["Sheet1!K2", "Sheet1!K3"]
    assert any("M2:M3" in notice and "--by" in notice for notice in result.notices)


def test_typed_numbers_in_the_list_are_held_unless_all_are_guesses():
    assert varied(table(*GROUPS, (1, 0.3, 0.1))) == "K2"
    doses = (f"=$K${row}/$K$2*EXP(-$K$3*A{{r}})" for row in (4, 5))
    assert varied(table(*doses, (9, 0.2, 100, 200))) == "K2:K3"


def test_a_lookup_table_that_the_data_cannot_determine():
    estimate = "=($K$2+$K$3*A{r})*INDEX(TABLE,E{r})"
    apart = table(estimate.replace("TABLE", "$M$2:$M$3"), None, (1, 1), M2=[[0.9], [1.2]])
    assert varied(apart) == "K2:K3"
    assert varied(table(estimate.replace("TABLE", "$K$4:$K$5"), None, (1, 1, 0.9, 1.2))) == "K2:K5"


def test_a_table_with_a_dose_and_a_guess_for_each_group_is_asked_about():
    pair = (f"=$K${row}/$L${row}*EXP(-A{{r}}/5)" for row in (2, 3))
    assert "--hold" in shown(table(*pair, (100, 200), L2=[[9], [12]])).problem


@pytest.mark.parametrize("start", [1, 0, None])
def test_many_small_groups_have_their_own_coefficients(start):
    rows = [[f"=$K$2*A{row + 2}+$K${row // 2 + 3}"] for row in range(16)]
    cells = table("=0", None, [1] + [start] * 8, C2=rows)
    best = np.linalg.lstsq(np.c_[T, np.repeat(np.eye(8), 2, axis=0)], Y)[0]
    assert values(solved(cells)) == pytest.approx(best)


def test_the_rest_of_the_list_is_fitted_if_one_row_or_an_offset_reads_it():
    line, labels = "=$K$2+$K$3*A{r}", [[name] for name in "abcde"]
    rows = [[line.format(r=row) + "+$K$4" * (row == 7)] for row in range(2, 18)]
    found = solved(table("=0", None, [1] * 5, C2=rows, J2=labels))
    assert values(found) == pytest.approx(np.linalg.lstsq(np.c_[T**0, T, np.eye(16)[5]], Y)[0])
    slopes = table("=$K$2+OFFSET($K$2,E{r},0)*A{r}", None, [1] * 5, J2=labels)
    design = np.c_[T**0, np.repeat(np.eye(2), 8, axis=0) * T[:, None]]
    assert values(solved(slopes)) == pytest.approx(np.linalg.lstsq(design, Y)[0])


def sets(estimate, points=8, **more):
    x = np.arange(1.0, points + 1)
    y = 10 * np.exp(-np.outer(x, [0.1, 0.2, 0.4])) + NOISE[:points, None]
    last = points + 4
    columns = {
        f"{own}5:{own}{last}": estimate.format(own=own, data=data, side=side, r="{r}")
        for own, data, side in zip("EFG", "BCD", "JKL")
    }
    total = f"=SUMXMY2(B5:D{last},E5:G{last})"
    return {"A4": [["t", "P", "Q", "R"], *np.c_[x, y].tolist()], **columns, "N1": total, **more}


@pytest.mark.parametrize("points", [3, 8, 16])
@pytest.mark.parametrize("start", [[[1] * 3] * 2, [[9, 10, 11], [0.1, 0.2, 0.3]]])
@pytest.mark.parametrize(("place", "cells"), [("side", "JL"), ("own", "EG"), ("data", "BD")])
def test_sets_side_by_side_have_their_own_coefficients(place, cells, start, points):
    estimate = "={0}$1*EXP(-{0}$2*$A{{r}})".replace("{0}", f"{{{place}}}").replace("{{r}}", "{r}")
    found = varied(sets(estimate, points, **{f"{cells[0]}1": start}))
    assert found == "{0}1:{1}1,{0}2:{1}2".format(*cells)


def test_groups_may_run_along_rows():
    cells = {"A1": [T.tolist(), Y.tolist()], "A6": "=SUMXMY2(A2:P2,A3:P3)", "A8": [[1], [1], [1]]}
    columns = zip("ABCDEFGHIJKLMNOP", [9] * 8 + [10] * 8)
    cells["A3"] = [[f"=$A$8*EXP(-$A${rate}*({c}1-$A$1))" for c, rate in columns]]
    assert varied(cells) == "A8:A10"


def test_sets_may_be_array_formulas():
    cells = sets("=0", J1=[[1] * 3] * 2)
    book = author({place: cell for place, cell in cells.items() if ":" not in place})
    for own, side in zip("EFG", "JKL"):
        formula = f"={side}$1*EXP(-{side}$2*$A$5:$A$12)"
        book.active[f"{own}5"] = ArrayFormula(f"{own}5:{own}12", formula)
    fitted = sheetsolve.solve(as_bytes(book), write=False)
    assert values(fitted) == pytest.approx([10, 10, 10, 0.1, 0.2, 0.4], rel=0.05)


@pytest.mark.parametrize("start", [[1, 1], [9, 0.2]])
def test_the_level_that_heads_a_set_is_data(start):
    cells = sets("=$J$1*EXP(-$K$1*(1+{data}$3)*$A{r})", B3=[[0, 1, 3]], J1=[start])
    result = solved(cells)
    assert values(result) == pytest.approx([10, 0.1], rel=0.03)
    assert any("B3:D3" in notice for notice in result.notices)
