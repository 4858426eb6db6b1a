"""Solve the saved Solver models of real workbooks from a reset start, and judge the written files.

    pip install ".[bench]"
    python benchmarks/public_models.py FOLDER [--only REGEX]

A model passes if the written variables, recalculated by another engine, are feasible and as good as
the best known objective. FOLDER has the workbooks, and may have cases.jsonl, which lists the models
and those objectives (see docs/performance.md). Without it, each saved model must do as well as the
point that it was saved at, and is left out if that point is not feasible.
"""

import io
import json

import accuracy
import numpy as np
from saved_model import SavedModel
from stored_book import StoredBook

import sheetsolve


def cases(folder):
    if (listing := folder / "cases.jsonl").exists():
        found = map(json.loads, listing.read_text("utf-8").splitlines())
    else:
        found = (
            {"file": path.name, "sheet": sheet}
            for path in sorted(folder.glob("*.xls[xm]"))
            for sheet, name in StoredBook(path).names
            if sheet and name == "solver_adj"
        )
    return [(f"{c['file']} {c['sheet']}", {**c, "file": folder / c["file"]}) for c in found]


def saved_objective(book, sheet):
    """None if the saved point is not feasible, or the other engine cannot tell."""
    try:
        model = SavedModel(book, sheet, "formualizer")
        objective, wrong = model.check(model.saved_point)
    except Exception:  # a broken model, or anything that the engine raises
        return None
    return None if wrong else objective


def fault(_, case):
    book, sheet = StoredBook(case["file"]), case["sheet"]
    best = case["best"] if "best" in case else saved_objective(book, sheet)
    if best is None:
        return accuracy.LEFT_OUT
    model = SavedModel(book, sheet, case.get("engine", "formualizer"))
    start = case.get("start") or [0] * len(model.variables)
    for cell, value in zip(model.variables, start, strict=True):
        book.set_number(*cell, value)
    result = sheetsolve.solve(book.to_bytes(), sheet=sheet, output=(written := io.BytesIO()))
    if isinstance(best, str):
        return None if result.status == best else f"{result.status}, but the model is {best}"
    if result.status == "unbounded" and "best" not in case:
        return accuracy.LEFT_OUT  # the saved point neither bears that out nor refutes it
    if not result.ok:
        return f"{result.status}, but {best:.10g} can be reached"
    solved = StoredBook(written)
    objective, wrong = model.check(
        np.array([solved.value(*c) or 0 for c in model.variables], float)
    )
    if wrong:
        return f"{result.status}, with {wrong}"
    if not model.reaches(objective, best):
        return f"{result.status} at {objective:.10g}, and the best known is {best:.10g}"
    return None


if __name__ == "__main__":
    accuracy.main(__doc__, cases, fault, "models reach the best known objective")
