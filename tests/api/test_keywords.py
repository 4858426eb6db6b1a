"""Keywords in Python take what the command line's options take."""

from functools import partial

import pytest
from models import saved_model, write

import sheetsolve

CELLS = {"A1": [[0, "=2*A1", 3, "=RAND()"], [0, "=2*A2", 4]]}
MODEL = saved_model("$B$1", "max", "$A$1", [("$A$1", "<=", "$C$1")])
DATA = {"x": range(12), "y": [n * n % 7 for n in range(12)]}
SEEDED = {
    "solve": partial(sheetsolve.solve, method="evolutionary"),
    "recalc": sheetsolve.recalc,
    "seek": partial(sheetsolve.seek, cell="B1", to=5, by="A1"),
    "sweep": partial(sheetsolve.sweep, vary={"C1": [1]}),
    "each_row": partial(sheetsolve.solve_each_row, maximize="B1", by="A1", subject_to="A1<=C1"),
    "regress": lambda _, **options: sheetsolve.regress(DATA, "y", "x", holdout=0.3, **options),
}


@pytest.mark.parametrize(
    ("reports", "count"),
    [("all", 4), (["all"], 4), ("none", 0), (["none"], 0), ("Answer,limits", 2), ([], 0)],
)
def test_reports(tmp_path, reports, count):
    result = sheetsolve.solve(write(tmp_path, CELLS, MODEL), reports=reports)
    assert (len(result.reports), result.output.exists()) == (count, True)


@pytest.mark.parametrize("command", SEEDED.values(), ids=SEEDED)
def test_any_whole_number_is_a_seed(tmp_path, command):
    run = partial(command, write(tmp_path, CELLS, MODEL), write=False)
    assert all(run(seed=seed).ok for seed in (-1, 2**70, -(2**70)))
    with pytest.raises(sheetsolve.SheetsolveError, match="Give a whole number"):
        run(seed=1.5)
