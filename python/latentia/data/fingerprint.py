"""Statistics that change when the values of one column are moved to other rows."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from latentia.arrays import Floats


def associations(columns: Mapping[str, Any], weights: Floats | None) -> Floats:
    """One for each column and the next by name, whatever the order of the rows and of the categories.

    A column is uint8 codes, or standardized numbers with NaN for gaps.
    """
    return np.array([_between(columns[a], columns[b], weights) for a, b in pairwise(sorted(columns))])


def _between(first: Any, second: Any, weights: Floats | None) -> float:
    """The length of the table of totals of the numbers, by the codes."""
    cells, totals = np.zeros(len(first), dtype=np.intp), np.ones(len(first)) if weights is None else weights
    total = float(totals.sum())
    for column in (first, second):
        if column.dtype == np.uint8:
            cells = cells * 256 + column
        else:
            totals = totals * np.nan_to_num(column)
    return float(np.sqrt(np.square(np.bincount(cells, totals)).sum())) / total
