"""Moran's I of residuals, with its moments under independent normal errors (Cliff and Ord, 1981)."""

import math

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.data.neighbors import Neighbors

COLUMNS = ["moran", "expected", "se", "z", "pvalue"]


def moran(neighbors: Neighbors, residuals: Floats, columns: Floats | None = None) -> list[float]:
    """`COLUMNS`, for the residuals of least squares on whitened `columns`. Without them, there is no test.

    With ``U`` the symmetric part of the weights and ``M`` the projection off the k columns,
    ``E r = tr(MU)/(n − k)`` and ``E r² = (2 tr(MUMU) + tr(MU)²)/((n − k)(n − k + 2))`` for ``r = eᵀUe/eᵀe``.
    """
    weights, size = neighbors.standardized(), neighbors.size
    if not (len(weights.weights) and residuals.any()):
        return [math.nan] * len(COLUMNS)
    scale = size / weights.weights.sum()
    statistic = scale * float(np.sum(residuals * weights.apply(residuals)) / np.sum(residuals**2))
    if columns is None:
        return [statistic, *[math.nan] * 4]
    lags = np.column_stack([(weights.apply(column) + weights.t_apply(column)) / 2 for column in columns.T])
    within, left = np.einsum("ij,ik->jk", columns, lags) / size, size - columns.shape[1]
    squares = np.sum(weights.weights * (weights.weights + weights.reverse())) / 2
    first, second = -np.trace(within), squares - 2 * np.sum(lags**2) / size + np.sum(within**2)
    variance = (2 * second + first**2) / (left * (left + 2)) - (first / left) ** 2
    expected, se = scale * first / left, scale * math.sqrt(variance) if variance > 1e-14 else math.nan
    z = (statistic - expected) / se
    return [statistic, expected, se, z, 2 * float(_core.normal_cdf(np.array([-abs(z)]))[0])]
