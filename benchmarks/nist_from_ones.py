"""NIST's 27 nonlinear problems, with every coefficient starting at 1.

A run passes if its sum of squares is as low as at the certified values. The coefficients are not
compared, since two peaks or two exponentials may change places.
"""

import accuracy
import nist

import sheetsolve


def runs(folder):
    return ((name[:-2], run) for name, run in nist.runs(folder) if name.endswith("/1"))


def fault(name, run):
    least, found = (
        sheetsolve.solve(nist.workbook(run._replace(start=start)), write=False)
        for start in (run.values, [1] * len(run.values))
    )
    # Lanczos1 fits to rounding error.
    if found.ok and found.objective <= least.objective * (1 + 1e-6) + 1e-22:
        return None
    return f"{found.status} with {found.objective}, where {least.objective} can be reached"


if __name__ == "__main__":
    accuracy.main(__doc__, runs, fault, "problems reach the certified fit from ones")
