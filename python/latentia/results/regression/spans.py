"""Nesting that the names of coefficients do not show, as of a line within a spline."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from latentia.arrays import Floats, product

if TYPE_CHECKING:
    from latentia.results.regression.fit import RegressionFit


def without_spanned(fit: "RegressionFit", restricted: "RegressionFit") -> "RegressionFit":
    """`restricted`, less the coefficients of each part whose columns are combinations of those of `fit`."""
    if not (fit.has_rows and restricted.has_rows):
        return restricted
    spanned = {
        part.lhs
        for name, part in restricted.reading.parts.items()
        if name in fit.reading.parts
        and not set(part.names) <= set(fit.reading.parts[name].names)
        and _spans(_columns(fit, name), _columns(restricted, name))
    }
    # A nominal outcome has one part, with a left-hand side for each level.
    if spanned and restricted.reading.request.family == "nominal":
        spanned = {row.lhs for row in restricted.parameters}
    rest = copy(restricted)
    rest.parameters = [row for row in rest.parameters if not (row.op in ("~", "~1") and row.lhs in spanned)]
    return rest


def _columns(fit: "RegressionFit", part: str) -> Floats:
    """In the order of the data."""
    columns: Floats = fit.arrays[part]
    return columns if fit.rows.used is None else columns[np.argsort(fit.rows.used)]


def _spans(wide: Floats, narrow: Floats) -> bool:
    if len(wide) != len(narrow) or not wide.size:
        return False
    gram, crossed = np.einsum("ij,ik->jk", wide, wide), np.einsum("ij,ik->jk", wide, narrow)
    left = narrow - product(wide, np.linalg.lstsq(gram, crossed, rcond=None)[0])
    return bool(np.linalg.norm(left) <= 1e-7 * np.linalg.norm(narrow))
