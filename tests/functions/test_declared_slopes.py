"""Every elementwise function in the registry has the slopes that it declares."""

from types import SimpleNamespace

import numpy as np
import pytest
from sheets import calculated

from sheetsolve.functions.declare import Elementwise
from sheetsolve.functions.signature import Kind
from sheetsolve.functions.site import SITE
from sheetsolve.functions.table import everything

POINTS = 400
DECLARED = {
    function.kernel.name: function
    for function in everything().values()
    if isinstance(function.kernel, Elementwise)
}


@pytest.fixture(scope="module", autouse=True)
def site():
    """The date functions ask which date system the workbook has."""
    token = SITE.set(SimpleNamespace(book=calculated({}).book))
    yield
    SITE.reset(token)


def arguments_for(function):
    random = np.random.default_rng(7)
    scales = [1, 1, 1, 5, 5, -1, -5]
    draws = {
        Kind.NUMBER: lambda: random.uniform(0.05, 0.95, POINTS) * random.choice(scales, POINTS),
        Kind.INTEGER: lambda: random.integers(0, 5, POINTS).astype(float),
        Kind.LOGICAL: lambda: random.integers(0, 2, POINTS).astype(float),
    }
    return [draws[parameter.kind]() for parameter in function.signature.fixed]


def evaluated(declared, arguments, position, shift):
    moved = [a + shift * (i == position) for i, a in enumerate(arguments)]
    result = declared.kernel(*moved)
    for failing in declared.errors.values():
        result = np.where(failing(*moved), np.nan, result)
    return result


@pytest.mark.parametrize("name", sorted(DECLARED))
def test_partials_agree_with_differences(name):
    """A partial left out says that the slope is zero, so those are checked too."""
    function = DECLARED[name]
    declared, arguments, step = function.kernel, arguments_for(function), 1e-6
    for position, parameter in enumerate(function.signature.fixed):
        if parameter.kind is not Kind.NUMBER:
            continue
        with np.errstate(all="ignore"):
            low, result, high = (
                evaluated(declared, arguments, position, shift) for shift in (-step, 0, step)
            )
            partial = declared.partials[position]
            exact = np.broadcast_to(partial(result, *arguments) if partial else 0.0, POINTS)
            # Away from errors, jumps and poles.
            smooth = abs(high - 2 * result + low) <= 1e-3 * abs(high - low) + 1e-13
            differences = (high - low) / (2 * step)
            tolerance = 1e-5 * abs(differences) + 1e-8 * (1 + abs(result))
            wrong = smooth & ~(abs(exact - differences) <= tolerance)
        assert smooth.sum() >= 20 or not partial
        assert not wrong.any(), (position, [a[wrong][0] for a in arguments])
