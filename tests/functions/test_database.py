import statistics

import numpy as np
import pytest
from sheets import calculated, column, traced, value

from sheetsolve.graph.nodes import Form

ORCHARD = {
    "A1": [
        ["Tree", "Height", "Yield"],
        ["Apple", 18, 14],
        ["Pear", 12, 10],
        ["Cherry", 13, 9],
        ["Apple", 14, 10],
        ["Pear", 9, 8],
        ["Apple", 8, 6],
        ["Pearmain", 20, "none"],
    ]
}
YIELDS = [14, 10, 10, 8, 6]
APPLES_OR_PEARS = [["Tree"], ["Apple"], ["Pear"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("DSUM", sum(YIELDS)),
        ("DAVERAGE", statistics.mean(YIELDS)),
        ("DCOUNT", 5),
        ("DCOUNTA", 6),
        ("DMAX", 14),
        ("DMIN", 6),
        ("DPRODUCT", np.prod(YIELDS)),
        ("DSTDEV", statistics.stdev(YIELDS)),
        ("DSTDEVP", statistics.pstdev(YIELDS)),
        ("DVAR", statistics.variance(YIELDS)),
        ("DVARP", statistics.pvariance(YIELDS)),
    ],
)
def test_totals(name, expected):
    cells = {**ORCHARD, "E1": APPLES_OR_PEARS}
    assert value(f'{name}(A:C,"yield",E1:E3)', cells) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "criteria", "expected"),
    [
        ("DSUM(A1:C8,3", [["Tree", "Height", "Height"], ["Apple", ">10", "<16"]], 10),
        ("DSUM(A1:C8,3", [["Tree", "Height"], ["Cherry", None], [None, 8]], 15),
        ("DSUM(A1:C8,2", [["Tree"], ["pea"]], 41),
        ("DSUM(A1:C8,2", [["Tree"], ['="=Pear"']], 21),
        ("DSUM(A1:C8,2", [["Tree"], ["?h"]], 13),
        ("DSUM(A1:C8,2", [["Tree"], ["<>Apple"]], 54),
        ("DSUM(A1:C8,2", [["Tree"], ["Cherry"], [None]], 94),
        ("DSUM(A1:C8,3", [["Height"], [20]], 0),
        ("DSUM(A1:C8,4", [["Height"], [20]], "#VALUE!"),
        ('DSUM(A1:C8,"Age"', [["Height"], [20]], "#VALUE!"),
        ("DSUM(A1:C8,3", [["Tall"], ["=B2>10"]], None),
        ("DCOUNT(A1:C8,", [["Height"], [">12"]], 4),
        ("DAVERAGE(A1:C8,3", [["Tree"], ["Fig"]], "#DIV/0!"),
        ("DGET(A1:C8,1", [["Height"], [13]], "Cherry"),
        ("DGET(A1:C8,1", [["Height"], [">1"]], "#NUM!"),
        ("DGET(A1:C8,1", [["Height"], [1]], "#VALUE!"),
    ],
)
def test_criteria(call, criteria, expected):
    area = f"E1:{'EFG'[len(criteria[0]) - 1]}{len(criteria)}"
    assert value(f"{call},{area})", {**ORCHARD, "E1": criteria}) == expected


@pytest.mark.parametrize(("variables", "form"), [("C2:C7", Form.LINEAR), ("B2:C7", Form.STEPPED)])
def test_a_sum_is_linear_unless_the_variables_are_tested(variables, form):
    cells = {**ORCHARD, "E1": ["Height", ">10.5"], "G1": "=DSUM(A1:C8,3,E1:E2)"}
    found, exact, differences = traced(cells, variables, "G1")
    assert found == form
    assert exact.sum() == 4
    np.testing.assert_allclose(exact, differences, atol=1e-6)


def test_copied_down():
    cells = {**ORCHARD, "E1": APPLES_OR_PEARS, "G2:G3": "=DSUM($A$1:$C$8,3,E$1:E{r})"}
    assert column(calculated(cells), "G2:G3") == [30, 48]
