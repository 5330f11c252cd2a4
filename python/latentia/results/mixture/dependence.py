"""Bivariate residuals: the association that the classes leave in each pair of items."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.errors import ModelError, quoted, suggestion
from latentia.results.fit import flat_frame

if TYPE_CHECKING:
    from latentia.results.mixture.fit import MixtureFit

#: Of the two-way tables of all pairs together, and of one.
MAX_CELLS = 200_000
MAX_CELLS_OF_PAIR = 2_500


def bivariate_residuals(fit: "MixtureFit", items: options.Names | None = None) -> pd.DataFrame:
    """Check each pair of `items`, by default of all, for dependence within the classes.

    Returns
    -------
    DataFrame
        One row per pair, the strongest evidence first. ``bvr`` is Pearson's χ² for the two-way table
        of two categorical items, divided by its (rows − 1)(columns − 1). It has no known distribution.
        ``score``, ``df`` and ``pvalue`` are the score test of an association that is equal in all classes.
        It is conservative for items that nearly decide the class, and its smallest p-values are too
        small for a table with many sparse cells.
    """
    columns = fit.measurement.item_columns()
    if not columns:
        raise ModelError("bivariate_residuals() is for the items of lca().")
    if not (fit.converged and fit.is_identified and fit.n_params <= _core.MOST_FOR_NEWTON):
        raise ModelError(
            "bivariate_residuals() needs a converged and identified fit with at most "
            f"{_core.MOST_FOR_NEWTON:,} parameters."
        )
    names = list(columns) if items is None else options.names("items", items)
    for name in names:
        if name not in columns:
            raise ModelError(f"{quoted(name)} is not an item of this fit.{suggestion(name, columns)}")
    sizes = sorted(len(columns[name]) for name in names)
    if len(names) < 2 or sum(sizes) ** 2 > 2 * MAX_CELLS or sizes[-1] * sizes[-2] > MAX_CELLS_OF_PAIR:
        raise ModelError(
            "bivariate_residuals() needs two or more items, whose two-way tables have at most "
            f"{MAX_CELLS_OF_PAIR:,} cells each and {MAX_CELLS:,} in all. Choose them with items=[...]."
        )
    freed = {frozenset(pair) for part in fit.measurement.joined() for pair in combinations(part, 2)}
    pairs = [pair for pair in combinations(names, 2) if frozenset(pair) not in freed]
    ranges = [[(columns[name].start, columns[name].stop) for name in pair] for pair in pairs]
    pearson, score, df = _core.mixture_dependence(
        fit.spec, fit.responses, fit.design, fit.core_params, ranges, fit.runtime
    )
    cells = np.array([(len(columns[first]) - 1) * (len(columns[second]) - 1) for first, second in pairs])
    table = {
        "lhs": [pair[0] for pair in pairs],
        "rhs": [pair[1] for pair in pairs],
        "bvr": pearson / np.where(cells > 0, cells, np.nan),
        "score": np.where(df > 0, score, np.nan),
        "df": df.astype(int),
        "pvalue": [
            _core.chisq_sf(value, count) if count else np.nan for value, count in zip(score, df, strict=True)
        ],
    }
    return flat_frame(table).sort_values(["pvalue", "score"], ascending=[True, False], ignore_index=True)
