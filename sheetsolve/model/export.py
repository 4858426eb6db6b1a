"""A linear model as an .lp or .mps file, for any other solver."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from sheetsolve.errors import SheetsolveError
from sheetsolve.model.compilation import Compiled
from sheetsolve.solvers.highs import Highs
from sheetsolve.solvers.scaling import Units


def _names(cells: list[str], prefix: str, count: int) -> list[str]:
    """As x_B2, with a number added where that would repeat. Helpers have only numbers."""
    plain = [re.sub(r"\W", "_", cell.rpartition("!")[2], flags=re.ASCII) for cell in cells]
    names = [f"{prefix}_{name}" for name in plain]
    if len(set(names)) < len(names):
        names = [f"{name}_{i}" for i, name in enumerate(names, 1)]
    return names + [f"{prefix}{i}" for i in range(1, count - len(names) + 1)]


def exported(compiled: Compiled, suffix: str) -> bytes:
    if suffix not in (".lp", ".mps"):
        raise SheetsolveError("the file to export to must end in .lp or .mps.")
    programme = compiled.linear_programme("Exporting")
    store = compiled.calculator.store
    maximise = compiled.layout.sign < 0
    if maximise:
        programme = replace(programme, cost=-programme.cost, offset=-programme.offset)
    highs = Highs(programme, Units.plain(programme), 1.0)
    highs.solver.changeObjectiveOffset(programme.offset)
    if maximise:
        highs.solver.changeObjectiveSense(highs.api.ObjSense.kMaximize)
    columns = store.addresses(compiled.model.variables.slots)
    for i, name in enumerate(_names(columns, "x", len(programme.cost))):
        highs.solver.passColName(i, name)
    rows = store.addresses(compiled.rows.left[compiled.layout.general])
    for i, name in enumerate(_names(rows, "c", len(programme.row_lower))):
        highs.solver.passRowName(i, name)
    with tempfile.TemporaryDirectory() as folder:
        highs.solver.writeModel(str(path := Path(folder, "model" + suffix)))
        return path.read_bytes()
