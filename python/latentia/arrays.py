"""Names for the array types that pass between the layers. Matrices are column-major."""

import numpy as np
from numpy.typing import NDArray

from latentia import _core

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.uint8]
Labels = NDArray[np.uint32]
Positions = NDArray[np.intp]


def unexplained(values: Floats, terms: Floats) -> Floats:
    """The residuals of least squares on whitened `terms`."""
    return np.asarray(values - np.einsum("ij,j->i", terms, np.einsum("ij,i->j", terms, values) / len(values)))


def product(left: Floats, right: Floats) -> Floats:
    """``left @ right``, with the same rounding for any number of threads."""
    return _core.matrix_product(np.asfortranarray(left), np.asfortranarray(right))
