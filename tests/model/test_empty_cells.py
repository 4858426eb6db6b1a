"""An empty cell of a fit's data is never taken for 0 in silence."""

import numpy as np
import pytest
from fits import curve_cells
from models import saved_model, solved, values
from sheets import as_bytes, author

import sheetsolve
from sheetsolve import SheetsolveError

X, Y = np.arange(1.0, 9), np.array([3.1, 4.9, 7.2, 8.8, 11.1, 13.2, 14.7, 17.3])
WITHOUT = np.polyfit(np.delete(X, 3), np.delete(Y, 3), 1)[::-1]
GUARDED = '=IF(B{r}="","",(B{r}-C{r})^2)'


def emptied(cells, *places):
    book = author(cells)
    for place in places:
        sheet, _, cell = place.rpartition("!")
        book[sheet or "Sheet1"][cell] = None
    return as_bytes(book)


def solve(cells, *places, **options):
    return sheetsolve.solve(emptied(cells, *places), write=False, **options)


LINE = curve_cells(X, Y)
ACROSS = [[f"=({c}12-$G$2-$G$3*{c}11)^2" for c in "ABCDEFGH"]]
CHANCE, LOSS = "=1/(1+EXP(-$G$2-$G$3*A{r}))", "=B{r}*LN(C{r})+(1-B{r})*LN(1-C{r})"
COUNTED = {
    "an observation": (LINE, "B5"),
    "an x": (LINE, "A5"),
    "an x from a start of 0": (curve_cells(X, Y, start=(0, 0)), "A5"),
    "an x where only y is guarded": (curve_cells(X, Y, error=GUARDED), "A5"),
    "behind IFERROR": (curve_cells(X, Y, error='=IFERROR((B{r}-C{r})^2,"")'), "B5"),
    "absolute errors": (curve_cells(X, Y, error="=ABS(B{r}-C{r})"), "B5"),
    "a product": (curve_cells(X, Y, error="=E{r}*E{r}") | {"E2:E9": "=B{r}-C{r}"}, "B5"),
    "one formula": (LINE | {"G8": "=SUMPRODUCT((B2:B9-G2-G3*A2:A9)^2)"}, "B5"),
    "a row of x": (
        curve_cells(X, Y, "=SUMPRODUCT($M$1:$N$1,M{r}:N{r})")
        | {"M1": [[1, 1], *np.c_[X, X**2].tolist()]},
        "N5",
    ),
    "data in rows": (
        {"A11": np.array([X, Y]), "A13": ACROSS, "G2": [1, 1, "=SUM(A13:H13)"]},
        "D12",
    ),
    "a link": (LINE | {"Data!B2": Y, "B2:B9": "=Data!B{r}"}, "Data!B5"),
    "a class": (curve_cells(X, [0, 1, 0, 1, 0, 1, 1, 1], CHANCE, (0, 0), LOSS), "B5"),
    "a likelihood": (curve_cells(X, Y, error="=LN($G$2)-$G$2*B{r}"), "B5"),
}


@pytest.mark.parametrize("case", COUNTED)
def test_a_detected_fit_stops(case):
    cells, place = COUNTED[case]
    with pytest.raises(SheetsolveError, match=f"{place} is empty") as caught:
        solve(cells, place)
    assert caught.value.cell.endswith(place)


def test_a_stated_or_saved_model_is_solved_as_it_stands():
    zero = np.polyfit(X, np.where(X == 4, 0, Y), 1)[::-1]
    book = author(LINE, saved_model("$G$8", "min", "$G$2:$G$3", neg=2))
    book.active["B5"] = None
    stated = solve(LINE, "B5", minimize="G8", by="G2:G3")
    for result in (stated, sheetsolve.solve(as_bytes(book), write=False)):
        assert values(result) == pytest.approx(zero)
        assert any("Sheet1!B5 is empty" in notice for notice in result.notices)
    for content in (as_bytes(book), emptied(LINE, "B5")):
        found = {f.rule: f.cell for f in sheetsolve.verify(content).findings}
        assert found["empty-observation"] == "Sheet1!B5"


@pytest.mark.parametrize(
    "cells",
    [
        curve_cells(X, Y, error=GUARDED),
        curve_cells(X, Y, error="=IF(ISBLANK(B{r}),0,(B{r}-C{r})^2)"),
        curve_cells(X, Y, error="=IF(B{r}>0,B{r}-C{r},0)^2"),
        curve_cells(X, Y, error="=ISNUMBER(B{r})*(B{r}-C{r})^2"),
        curve_cells(X, Y, error="=E{r}*(B{r}-C{r})^2") | {"E2": 1.0 * (X != 4)},
        curve_cells(X, Y, error=GUARDED) | {"G8": "=1-SUM(D2:D9)/DEVSQ(B2:B9)"},
        LINE | {"G8": "=SUMXMY2(B2:B9,C2:C9)"},
    ],
)
def test_a_row_that_is_left_out_is_fine(cells):
    for places in (["B5"], ["A5", "B5"]):
        result = solve(cells, *places)
        assert values(result) == pytest.approx(WITHOUT)
        assert not any("empty" in notice for notice in result.notices)


def test_guarded_absolute_errors_an_average_and_a_range_past_the_data_are_fine():
    cells = curve_cells(X, Y, error="=ISNUMBER(B{r})*ABS(B{r}-C{r})")
    assert solve(cells, "B5").status == "optimal"
    cells = curve_cells(X, Y, "=$G$2+$G$3*(A{r}-AVERAGE($A$2:$A$9))", error=GUARDED)
    assert values(solve(cells, "A5", "B5"))[1] == pytest.approx(WITHOUT[1])
    cells = LINE | {"G8": "=SUMPRODUCT((B2:B30-C2:C30)^2)", "A40": "Notes"}
    assert values(solve(cells)) == pytest.approx(np.polyfit(X, Y, 1)[::-1])


@pytest.mark.parametrize("column", [[1, 1, None, 1, 1, 1, None, 1], [None] * 5 + [20, None, 35]])
def test_an_empty_indicator_means_zero(column):
    cells = curve_cells(X, Y, "=$G$2+$G$3*A{r}+$G$4*E{r}", (1, 1, 1)) | {"E2": column}
    design = np.c_[np.ones(8), X, [item or 0 for item in column]]
    assert values(solved(cells)) == pytest.approx(np.linalg.lstsq(design, Y)[0])


def test_a_model_that_is_no_fit_may_have_empty_cells():
    cells = {
        "A1": [2, None, 3, 4],
        "B1": [1, 1, 1, 1],
        "C1": "=SUMPRODUCT(A1:A4,B1:B4)+SUMSQ(B1:B4)",
    }
    assert solved(cells, minimize="C1", by="B1:B4").notices == ()
