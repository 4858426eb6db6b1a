"""Arrays and their types. Importing them loads no SciPy."""

from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]  # positions, counts and type tags
Bools: TypeAlias = NDArray[np.bool_]

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    Sparse: TypeAlias = csr_array
else:
    Sparse = object  # a class, so that an annotation like `Sparse | None` can be evaluated

Element = TypeVar("Element", bound=np.generic)


def distinct(values: NDArray[Element]) -> NDArray[Element]:
    """In order. Asked for nothing more, np.unique would take 10 ms to import masked arrays."""
    return np.unique(values, return_counts=True)[0]
