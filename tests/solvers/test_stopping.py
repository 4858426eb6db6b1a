"""The time limit and Ctrl-C reach into every long step. The clock is moved, never waited for."""

import signal
import threading

import numpy as np
import pytest
from models import solved, values
from openpyxl.utils import get_column_letter
from sheets import as_bytes, author

import sheetsolve
from sheetsolve.solvers import highs, trials

CODES = {"time": 10, "ctrl-c": 6}


def stop_at(monkeypatch, how, look):
    """Run out of time, or press Ctrl-C, at some look at the clock. Gives a list of the looks."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    reason, looks = trials.Trials.reason_to_stop, []

    def looking(self, *given):
        looks.append(self.evaluations)
        if len(looks) == look and how == "time":
            self._began -= 1000
        elif len(looks) == look:
            signal.raise_signal(signal.SIGINT)
        return reason(self, *given)

    monkeypatch.setattr(trials.Trials, "reason_to_stop", looking)
    return looks


def highs_endings(monkeypatch, **options):
    run, endings = highs.Highs.run, []

    def running(self, given):
        self.set(**options)
        word = run(self, given)
        endings.append(self.solver.getModelStatus().name)
        return word

    monkeypatch.setattr(highs.Highs, "run", running)
    return endings


def packing(count, rows):
    """Fill some knapsacks at once. Row 1 holds the amounts and row 2 their worth."""
    random, last = np.random.default_rng(0), get_column_letter(count + 2)
    weights = random.integers(100, 1000, (rows, count))
    cells = {"C1": np.vstack([np.zeros(count), weights.mean(0) + random.random(count), weights])}
    cells[f"A2:A{rows + 2}"] = f"=SUMPRODUCT($C$1:${last}$1,C{{r}}:{last}{{r}})"
    cells["B3"] = weights.sum(axis=1) // 2
    rules = [f"A3:A{rows + 2}<=B3:B{rows + 2}", f"0<=C1:{last}1<=1"]
    return cells, {"maximize": "A2", "by": f"C1:{last}1", "subject_to": rules}


@pytest.mark.parametrize("how", CODES)
@pytest.mark.parametrize("solver", ["simplex", "ipm"])
def test_a_linear_programme_stops_in_the_middle(monkeypatch, how, solver):
    stop_at(monkeypatch, how, 1)
    endings = highs_endings(monkeypatch, solver=solver)
    cells, model = packing(70, 60)
    result = solved(cells, **model)
    assert (result.status, result.excel_code) == ("feasible", CODES[how])
    assert endings == ["kInterrupt"]


@pytest.mark.parametrize("how", CODES)
def test_an_integer_programme_keeps_its_best_point(monkeypatch, how):
    stop_at(monkeypatch, how, 30)
    cells, model = packing(60, 10)
    # A fraction among the variables means that the point must be finished after the stop.
    model["subject_to"].append("D1:BJ1 integer")
    result = solved(cells, **model)
    assert (result.status, result.excel_code) == ("feasible", CODES[how])
    assert result.objective > 0.9 * np.mean(cells["B3"])


@pytest.mark.parametrize("how", CODES)
def test_a_circle_stops_between_its_iterations(monkeypatch, how):
    looks = stop_at(monkeypatch, how, 40)
    book = author({"A1": 1, "B1": "=A1+0.9*B2", "B2": "=B1", "C1": "=(B1-30)^4"})
    book.calculation.iterate, book.calculation.iterateCount = True, 1000
    book.calculation.iterateDelta = 1e-9
    result = sheetsolve.solve(as_bytes(book), minimize="C1", by="A1", write=False)
    assert (result.status, result.excel_code) == ("feasible", CODES[how])
    assert looks[38] == looks[39] < 10  # the stop came within one of the first evaluations


def test_a_target_model_stops_when_it_is_met(monkeypatch):
    looks = stop_at(monkeypatch, "time", 0)
    cells = {"A1": 1, "B1": "=IF(A1>2,A1^2,MAX(A1,0))"}
    result = solved(cells, target=("B1", 49), by="A1")
    assert (result.status, values(result)) == ("optimal", pytest.approx([7]))
    assert max(looks) < 200


def test_a_solver_that_never_asks_is_left_behind(monkeypatch):
    stop_at(monkeypatch, "ctrl-c", 1)
    monkeypatch.setattr(trials, "_TO_STOP", 0.0)
    released, wait_for = threading.Event(), trials.Trials.wait_for
    monkeypatch.setattr(trials.Trials, "wait_for", lambda self, _: wait_for(self, released.wait))
    cells, model = packing(100, 60)
    try:
        result = solved(cells, **model)
    finally:
        released.set()
    assert (result.status, result.excel_code) == ("feasible", CODES["ctrl-c"])
