"""Names for the types of NumPy arrays, for annotations throughout the package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Indices = NDArray[np.intp]
Positions = NDArray[np.integer]  # These are indices of any width.
Values = NDArray[Any]  # These may be of any dtype, text and objects included.


def for_kernel(array: Floats) -> Floats:
    """Return the array, or a copy if it is strided or read-only, for either of which numba would compile afresh."""
    return array if array.flags.c_contiguous and array.flags.writeable else np.array(array, order="C")
