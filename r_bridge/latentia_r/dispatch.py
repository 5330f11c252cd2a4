"""The one entry point. Each family of models registers its own comparison."""

from functools import singledispatch

import pandas as pd

from latentia import ModelError


@singledispatch
def cross_check(fit: object) -> pd.DataFrame:
    """Refit a model in R, tightly converged, and compare the two fits.

    Returns
    -------
    DataFrame
        One row per number, with the columns ``quantity``, ``name``, ``latentia``, ``r``,
        ``difference``, ``tolerance`` and ``agrees``.
    """
    raise ModelError(f"cross_check has no R counterpart for {type(fit).__name__}.")
