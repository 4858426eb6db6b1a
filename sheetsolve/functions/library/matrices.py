"""Matrix products, inverses and determinants."""

import numpy as np

from sheetsolve.arrays import Floats
from sheetsolve.cells.reference import allow
from sheetsolve.cells.values import NUM, VALUE, Values
from sheetsolve.functions.declare import function
from sheetsolve.functions.library.arguments import agreed, first_error, flat, only_numbers, unless
from sheetsolve.functions.library.operators import multiply
from sheetsolve.functions.site import Range, influence, read, switched, traced
from sheetsolve.functions.windows import total
from sheetsolve.graph.nodes import Form, Rule, one
from sheetsolve.limits import LARGEST_ARRAY


def transposed(values: Values) -> Values:
    return values.moved(lambda lane: lane.swapaxes(1, 2))


@function("TRANSPOSE", "array", expands=True)
def transpose(source: Range) -> Values:
    return transposed(read(source))


def _finite(numbers: Floats) -> Values:
    return Values(numbers).failing(~np.isfinite(numbers), NUM)


def product(left: Values, right: Values) -> Values:
    """Of two matrices of numbers."""
    cells, (_, height, inner), width = (
        max(left.shape[0], right.shape[0]),
        left.shape,
        right.shape[2],
    )
    terms = height * width * inner
    if (left.nodes is not None or right.nodes is not None) and terms <= LARGEST_ARRAY:
        allow(cells, terms)
        return total(multiply(left[:, :, None], transposed(right)[:, None]))
    allow(cells, height * width)
    # With too many terms for the graph, the slopes are left to finite differences.
    return switched(
        _finite(left.numbers @ right.numbers), influence(left, right), form=Form.UNKNOWN
    )


@function("MMULT", "array array")
def matrix_product(first: Range, second: Range) -> Values:
    (left, left_fault), (right, right_fault) = only_numbers(first), only_numbers(second)
    result = product(left, right) if left.shape[2] == right.shape[1] else Values.error(VALUE)
    return unless(result, left_fault, right_fault)


def _tangent(name: str, result: Values, linear: Values) -> Values:
    """A smooth result that has the slopes of some linear function of its arguments."""
    return traced(Rule(name=name, form=Form.SMOOTH, partials=(one,)), result, (linear,))


@function("MINVERSE", "array")
def inverse(source: Range) -> Values:
    matrix, fault = only_numbers(source)
    _, height, width = matrix.shape
    if height != width:
        return Values.error(VALUE).after(fault)
    singular = (np.linalg.slogdet(matrix.numbers).sign == 0).reshape(-1, 1, 1)
    result = _finite(np.linalg.inv(np.where(singular, np.eye(width), matrix.numbers)))
    fault = fault.failing(singular, NUM).after(fault, first_error(result))
    if matrix.nodes is not None:
        # The inverse X moves by -X dA X.
        change = product(product(Values(-result.numbers), matrix), Values(result.numbers))
        result = _tangent("MINVERSE", result, change)
    return unless(result, fault)


def _cofactors(matrix: Floats) -> Floats:
    """From the singular values, since a singular matrix has cofactors but no inverse."""
    left, scales, right = np.linalg.svd(matrix)
    others = np.where(np.eye(matrix.shape[1], dtype=bool), 1.0, scales[:, None]).prod(axis=2)
    sign = np.sign(np.linalg.det(left @ right))
    cofactors: Floats = (left * (sign[:, None] * others)[:, None]) @ right
    return cofactors


@function("MDETERM", "array")
def determinant(source: Range) -> Values:
    matrix, fault = only_numbers(source)
    if matrix.shape[1] != matrix.shape[2]:
        return Values.error(VALUE).after(fault)
    numbers = np.linalg.det(matrix.numbers)
    # That of whole numbers is whole, though elimination goes through fractions.
    whole = (matrix.numbers == np.rint(matrix.numbers)).all(axis=(1, 2))
    result = _finite(np.where(whole, np.rint(numbers) + 0.0, numbers).reshape(-1, 1, 1))
    if matrix.nodes is not None:
        change = total(flat(multiply(matrix, Values(_cofactors(matrix.numbers)))))
        result = _tangent("MDETERM", result, change)
    return result.after(fault)


@function("MUNIT", "integer")
def unit(size: Values) -> Values:
    length = agreed(size.numbers)
    if length < 1:
        return Values.error(VALUE)
    allow(1, length * length)
    return Values(np.eye(length)[None])
