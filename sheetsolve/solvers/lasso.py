"""Linear least squares with an L1 penalty, whatever the sizes of the terms."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.solvers.linear_fit import Factors, triangle_of
from sheetsolve.solvers.problem import Lasso
from sheetsolve.solvers.tolerances import DATA_NOISE

_BALANCED = 1e-7  # of its penalty: a pull that is left over gains only about its square


def _signs(design: Floats, target: Floats, limits: Floats) -> Floats:
    """Of the solution, with 0 for a term that is left out. Every term has a penalty.

    The residual is the nearest point to the target with |design'·r| <= limits. Lawson and Hanson
    turn that into non-negative least squares, whose unknowns have the coefficients' signs.
    """
    from scipy.optimize import nnls

    lengths, size = np.linalg.norm(design, axis=0), np.linalg.norm(target)
    possible = lengths * size > limits
    signs = np.zeros(len(limits))
    if possible.any():
        columns, reach = design[:, possible] / lengths[possible], (limits / size)[possible]
        pulls, reach = target @ columns / size, reach / lengths[possible]
        system = np.block([[-columns, columns], [pulls - reach, -pulls - reach]])
        found = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(limits))[0]
        signs[possible] = np.sign(np.subtract(*found.reshape(2, -1)))
    return signs


def is_minimum(
    lasso: Lasso, x: Floats, lower: Floats | float = -np.inf, upper: Floats | float = np.inf
) -> bool:
    """Each coefficient's pull must equal its penalty, or be less at 0, or press on a bound."""
    design, limits = lasso.design, lasso.penalties / 2
    pulls = (lasso.target - design @ x) @ design
    left = pulls - np.where(x == 0, np.clip(pulls, -limits, limits), limits * np.sign(x))
    left[np.where(left > 0, x >= upper, x <= lower)] = 0.0
    sizes = np.abs(design)
    rounding = DATA_NOISE * (np.abs(lasso.target) + sizes @ np.abs(x)) @ sizes
    return bool((np.abs(left) <= _BALANCED * limits + rounding).all())


def solve(lasso: Lasso) -> Floats | None:
    """None unless the point meets the conditions for a minimum."""
    limits, free = lasso.penalties / 2, lasso.penalties == 0
    # A triangle stands in for all the rows.
    triangle = triangle_of(np.column_stack([lasso.design, lasso.target]))
    design, target, rest = triangle[:, :-1], triangle[:, -1], triangle
    if free.any():
        basis = design[:, free] @ Factors.of(design[:, free]).root.T
        rest = triangle - basis @ (basis.T @ triangle)
    signs = np.zeros(len(limits))
    try:
        signs[~free] = _signs(rest[:, :-1][:, ~free], rest[:, -1], limits[~free])
    except RuntimeError:  # SciPy's limit on iterations
        return None
    x, used = np.zeros(len(limits)), free | (signs != 0)
    if used.any():
        factors = Factors.of(design[:, used], target)
        x[used] = factors.solution - (factors.root @ (limits * signs)[used]) @ factors.root
    return x if is_minimum(lasso, x) else None
