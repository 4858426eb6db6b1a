"""The types of arrays. Importing them loads no SciPy."""

from typing import TYPE_CHECKING, TypeAlias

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
