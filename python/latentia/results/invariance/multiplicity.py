"""P-values adjusted for the number of tests."""

import numpy as np
from numpy.typing import ArrayLike

from latentia.arrays import Floats

METHODS = ["holm", "fdr", "bonferroni", "none"]


def adjusted(pvalues: ArrayLike, method: str) -> Floats:
    values = np.array(pvalues, dtype=float)
    count, order = len(values), np.argsort(values, kind="stable")
    if method == "holm":
        values[order] = np.maximum.accumulate(values[order] * np.arange(count, 0, -1))
    elif method == "fdr":
        values[order] = np.minimum.accumulate((values[order] * count / np.arange(1, count + 1))[::-1])[::-1]
    elif method == "bonferroni":
        values *= count
    return values.clip(max=1.0)
