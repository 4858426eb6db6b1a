"""The types of arrays. Importing them loads no SciPy."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]  # positions, counts and type tags
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = "csr_array"
