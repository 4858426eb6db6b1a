"""Tests of significance. The `formulas` package takes any variance below 1e-8 for 0."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import ErrorValue
from sheetsolve.functions.declare import Grid, each
from sheetsolve.functions.library.checks import flattened, require
from sheetsolve.graph.nodes import Form

_DIV0 = ErrorValue.DIV0


def _sample(grid: Grid) -> Floats:
    return np.array([item for item in flattened(grid) if isinstance(item, float)])


def _variance(sample: Floats) -> np.float64:
    require(len(sample) > 1, _DIV0)
    # From the first item, so that equal items give exactly 0.
    variance: np.float64 = (sample - sample[0]).var(ddof=1)
    return variance


def _differences(first: Grid, second: Grid) -> Floats:
    xs, ys = flattened(first), flattened(second)
    require(len(xs) == len(ys), ErrorValue.NA)
    return np.array(
        [x - y for x, y in zip(xs, ys) if isinstance(x, float) and isinstance(y, float)]
    )


@each("T.TEST TTEST", "array array integer integer", Form.UNKNOWN)
def t_test(first: Grid, second: Grid, tails: int, kind: int) -> float:
    from scipy.special import stdtr

    require(tails in (1, 2) and kind in (1, 2, 3))
    samples = [_differences(first, second)] if kind == 1 else [_sample(first), _sample(second)]
    variances, counts = np.array([(_variance(sample), len(sample)) for sample in samples]).T
    require(variances.any(), _DIV0)
    freedom = (counts - 1).sum()
    if kind == 2:
        variances = variances @ (counts - 1) / freedom
    squared_errors = variances / counts
    if kind == 3:
        freedom = 1 / ((squared_errors / squared_errors.sum()) ** 2 / (counts - 1)).sum()
    gap = samples[0].mean() - (0 if kind == 1 else samples[1].mean())
    return float(tails * stdtr(freedom, -abs(gap) / np.sqrt(squared_errors.sum())))


@each("F.TEST FTEST", "array array", Form.UNKNOWN)
def f_test(first: Grid, second: Grid) -> float:
    from scipy.special import fdtr, fdtrc

    x, y = _sample(first), _sample(second)
    require(_variance(x) and _variance(y), _DIV0)
    terms = len(x) - 1, len(y) - 1, _variance(x) / _variance(y)
    return float(2 * min(fdtr(*terms), fdtrc(*terms)))


@each("Z.TEST ZTEST", "array number number?", Form.UNKNOWN)
def z_test(grid: Grid, mean: float, deviation: float | None) -> float:
    from scipy.special import ndtr

    sample = _sample(grid)
    require(len(sample), ErrorValue.NA)
    require(deviation is None or deviation > 0)
    spread = deviation or np.sqrt(_variance(sample))
    require(spread, _DIV0)
    return float(ndtr((mean - sample.mean()) / spread * np.sqrt(len(sample))))
