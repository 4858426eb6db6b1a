"""The shortest round trip through ten sites, proven by trying every order."""

from pathlib import Path

import sheetsolve

BOOK = Path(__file__).parent.parent / "workbooks" / "tour.xlsx"

result = sheetsolve.solve(BOOK, write=False)
print(f"{result.status}: {result.objective:.2f}, down from {result.start_objective:.2f}")
print(" → ".join(f"{site:.0f}" for site in result.variables.values()))
