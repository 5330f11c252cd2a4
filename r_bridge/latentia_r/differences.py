"""The table of differences between a fit and its counterpart in R, with the tolerances."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

#: Absolute, for log-likelihoods and for estimates that have no standard error.
ABSOLUTE = 1e-4
#: In standard errors, for estimates.
STANDARD_ERRORS = 1e-3
#: Relative, for standard errors and fit statistics.
RELATIVE = 1e-3
#: The relative tolerance of a statistic that is 0 but for rounding.
FLOOR = 1e-6


def rows(quantity: str, names: Iterable[str], ours: Any, theirs: Any, tolerance: Any) -> pd.DataFrame:
    """One row per name. A value that only one program has is a disagreement."""
    ours, theirs = (np.asarray(values, dtype=float).ravel() for values in (ours, theirs))
    table = pd.DataFrame({"quantity": quantity, "name": list(names), "latentia": ours, "r": theirs})
    with np.errstate(invalid="ignore"):
        table["difference"] = np.where(ours == theirs, 0.0, ours - theirs)
    table["tolerance"] = tolerance
    table["agrees"] = (table["difference"].abs() <= table["tolerance"]) | (np.isnan(ours) & np.isnan(theirs))
    return table


def loglik(ours: float, theirs: float) -> pd.DataFrame:
    return rows("loglik", ["logl"], ours, theirs, ABSOLUTE)


def estimates(names: Iterable[str], ours: Any, theirs: Any, se: Any) -> pd.DataFrame:
    se = np.asarray(se, dtype=float).ravel()
    return rows("est", names, ours, theirs, np.where(se > 0, STANDARD_ERRORS * se, ABSOLUTE))


def statistics(
    quantity: str, names: Iterable[str], ours: Any, theirs: Any, floor: Any = FLOOR
) -> pd.DataFrame:
    size = np.abs(np.asarray(theirs, dtype=float).ravel())
    return rows(
        quantity, names, ours, theirs, np.fmax(RELATIVE * np.where(np.isfinite(size), size, 0.0), floor)
    )
