"""Whether the rows of a table can be solved apart, judged by what their formulas name."""

import numpy as np

from sheetsolve.arrays import Bools, Ints
from sheetsolve.engine.calculator import Calculator


def reached(calculator: Calculator, inputs: Ints, outputs: Ints) -> Bools:
    """Which rows of the outputs may change with these inputs."""
    moved = np.zeros(len(calculator.store), bool)
    moved[calculator.affected(inputs.ravel())] = moved[inputs] = True
    rows: Bools = np.logical_or.reduce(moved[outputs], axis=1)
    return rows


def independent(calculator: Calculator, inputs: Ints, outputs: Ints) -> bool:
    """Whether no row's inputs reach another row's outputs.

    Any two rows differ in some bit of their numbers, so a few tests cover every pair.
    """
    numbers = np.arange(len(inputs))
    halves = (
        (numbers >> bit) % 2 == side
        for bit in range((len(numbers) - 1).bit_length())
        for side in (0, 1)
    )
    return not any(reached(calculator, inputs[half], outputs[~half]).any() for half in halves)
