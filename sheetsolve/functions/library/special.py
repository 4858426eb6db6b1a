"""The gamma and error functions, and SciPy's special functions without its import time."""

import math
from collections.abc import Callable
from importlib import import_module

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.values import NUM, Values
from sheetsolve.functions.declare import elementwise, function
from sheetsolve.functions.library.operators import subtract
from sheetsolve.graph.nodes import Form


class _Special:
    """scipy.special, imported when a kernel first uses it."""

    def __getattr__(self, name: str) -> Callable[..., Floats]:
        found: Callable[..., Floats] = getattr(import_module("scipy.special"), name)
        setattr(self, name, found)
        return found


special = _Special()


def differenced(kernel: Callable[..., Floats], position: int) -> Callable[..., Floats]:
    """The partial in a positive argument that has no closed form, good to about ten digits."""

    def partial(result: Floats, *arguments: Floats) -> Floats:
        before, x, after = arguments[:position], arguments[position], arguments[position + 1 :]
        # A distribution of shape x changes over a distance of x when small, of its root when large.
        step = 1e-5 * np.minimum(x, np.sqrt(x))
        return (kernel(*before, x + step, *after) - kernel(*before, x - step, *after)) / (2 * step)

    return partial


@elementwise("GAMMA", form=Form.SMOOTH, partials=[lambda r, x: r * special.psi(x)])
def gamma(x: Floats) -> Floats:
    return special.gamma(x)


@elementwise(
    "GAMMALN GAMMALN.PRECISE",
    form=Form.SMOOTH,
    partials=[lambda r, x: special.psi(x)],
    errors={NUM: lambda x: x <= 0},
)
def log_gamma(x: Floats) -> Floats:
    return special.gammaln(x)


def _bell(result: Floats, x: Floats) -> Floats:
    return 2 / math.sqrt(math.pi) * np.exp(-x * x)


@elementwise("ERF.PRECISE", form=Form.SMOOTH, partials=[_bell])
def erf(x: Floats) -> Floats:
    return special.erf(x)


@elementwise("ERFC ERFC.PRECISE", form=Form.SMOOTH, partials=[lambda r, x: -_bell(r, x)])
def erfc(x: Floats) -> Floats:
    return special.erfc(x)


@function("ERF", "number number?", pointwise=True)
def erf_between(lower: Values, upper: Values | None) -> Values:
    return erf(lower) if upper is None else subtract(erf(upper), erf(lower))
