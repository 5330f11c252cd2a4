"""Agreement on categories beyond chance: ``κ = (observed − expected) / (1 − expected)``.

The standard error is that of the rows' influence values. For Cohen's kappa it is that of Fleiss, Cohen
and Everitt (1969). For Fleiss' it is Gwet's (2008), which holds whatever the true value is.
"""

from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.categorical import MISSING, Items, read_items, read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, listing
from latentia.models.scale.icc import raters_of
from latentia.options import Names
from latentia.results.fit import announce
from latentia.results.scale.agreement import Kappa

_POWERS = {"linear": 1, "quadratic": 2}


def kappa(
    data: Any,
    *,
    items: Names | None = None,
    weights: str | None = None,
    method: str | None = None,
    level: float = 0.95,
    na_values: NaValues = None,
    **unknown: object,
) -> Kappa:
    """Cohen's or Fleiss' kappa, plain or weighted, with its interval.

    Parameters
    ----------
    data : DataFrame
        A row for each subject, and a column for each rater. Rows with two ratings or more are used.
    items : list of str, optional
        The columns of ratings; by default all.
    weights : {"linear", "quadratic"}, optional
        Give part credit to near misses, by the ranks of the categories that occur.
    method : {"cohen", "fleiss"}, optional
        Cohen's chance agreement comes from each rater's own shares of the categories, Fleiss' from the
        pooled shares. By default Cohen's for two raters, and Fleiss' for more.
    level : float, default 0.95
        The coverage of the interval.
    na_values : list or dict, optional
        Codes that mean missing, for all columns or by column.

    Returns
    -------
    Kappa
        With `est`, `se`, `ci_lower` and `ci_upper`.
    """
    options.refuse_unknown("kappa", unknown, kappa.__annotations__)
    level, frame = options.proportion("level", level), Frame(data)
    names, rows = raters_of(frame, items), Rows(frame.index)
    weights = None if weights is None else options.choice("weights", weights, list(_POWERS))
    method = options.choice(
        "method", method or ("cohen" if len(names) == 2 else "fleiss"), ["cohen", "fleiss"]
    )
    if method == "cohen" and len(names) > 2:
        raise ModelError(
            f"Cohen's kappa is for two raters, not {len(names)}. Name two in items, or use 'fleiss'."
        )
    pooled = _pooled(frame, names, MissingCodes(na_values, frame), rows, ordinal=weights is not None)
    ratings, ranks = pooled.codes.reshape(len(names), -1).T, np.arange(len(pooled.levels[0]))
    distances = np.abs(ranks - ranks[:, None]) / ranks[-1]
    credit = 1.0 * (distances == 0) if weights is None else 1 - distances ** _POWERS[weights]
    agreement, chance = (_cohen if method == "cohen" else _fleiss)(ratings, credit)
    observed, expected, n = float(agreement.mean()), float(chance.mean()), len(ratings)
    est = (observed - expected) / (1 - expected)
    influence = (agreement - observed - 2 * (1 - est) * (chance - expected)) / (1 - expected)
    se = float(np.sqrt(influence @ influence / (n * (n - (method == "fleiss")))))
    margin, warnings = _core.normal_quantile(0.5 + level / 2) * se, pooled.warnings
    if se < 1e-12:
        se = margin = np.nan
        cause = (
            "the raters always agree"
            if observed > 1 - 1e-12
            else "a rater or the pattern of ratings never varies"
        )
        warnings.append(f"kappa has no standard error or interval, because {cause}.")
    return announce(
        Kappa(
            method=method,
            weights=weights,
            est=est,
            se=se,
            ci_lower=float(np.maximum(est - margin, min(est, -1))),
            ci_upper=float(np.minimum(est + margin, 1)),
            observed=observed,
            expected=expected,
            categories=pooled.levels[0],
            n_raters=len(names),
            level=level,
            n_obs=n,
            dropped=rows.dropped,
            warnings=warnings,
        )
    )


def _pooled(frame: Frame, names: list[str], codes: MissingCodes, rows: Rows, ordinal: bool) -> Items:
    """All ratings as one item, rater after rater, so that they share their categories."""
    columns = [frame.column(name) for name in names]
    labelled = [
        read_labels(name, column, codes, as_item=True) for name, column in zip(names, columns, strict=True)
    ]
    rows.drop(np.sum([positions >= 0 for positions, _ in labelled], axis=0) < 2, "fewer than two ratings")
    if rows.n_used < 2:
        raise DataError("kappa needs at least two subjects with two ratings.")
    values = [
        np.array([*levels, None], dtype=object)[rows.select(positions)] for positions, levels in labelled
    ]
    index = rows.select(frame.index)
    stacked = pd.Series(np.concatenate(values), index.append([index] * (len(names) - 1)), dtype=object)
    orders = [
        levels
        for column, (_, levels) in zip(columns, labelled, strict=True)
        if isinstance(column.dtype, pd.CategoricalDtype)
    ]
    if orders and ordinal:
        stacked = stacked.astype(pd.CategoricalDtype(_common_order(names, columns, orders, stacked)))
    label = " / ".join(names[:3]) + " / ..." * (len(names) > 3)
    asked = MissingCodes(None if all(map(codes.is_checked, names)) else [])
    return read_items(Frame(stacked.to_frame(label)), [label], asked, ordinal=ordinal)


def _common_order(names: list[str], columns: list[Any], orders: list[list[Any]], stacked: Any) -> list[Any]:
    """The order of a categorical column that has all the ratings, and that the others do not contradict."""
    met = set(stacked.dropna().unique())
    for column in (column for column in columns if isinstance(column.dtype, pd.CategoricalDtype)):
        whole = pd.Series(pd.Categorical(column.dtype.categories, dtype=column.dtype))
        order = read_labels(names[0], whole, MissingCodes([]))[1]
        if met <= set(order) and all([level for level in order if level in own] == own for own in orders):
            return order
    raise DataError(f"weights need one order of categories, but those of {listing(names)} differ.")


def _cohen(ratings: Any, credit: Floats) -> tuple[Floats, Floats]:
    """Each row's agreement, and its ratings' mean agreement with those of a random row."""
    first, second = ratings.T
    shares = [np.bincount(own, minlength=len(credit)) / len(own) for own in (first, second)]
    return credit[first, second], ((credit @ shares[1])[first] + (credit @ shares[0])[second]) / 2


def _fleiss(ratings: Any, credit: Floats) -> tuple[Floats, Floats]:
    """The same over all pairs of a row's ratings."""
    counts = np.column_stack([(ratings == code).sum(axis=1) for code in range(len(credit))])
    totals = (ratings != MISSING).sum(axis=1)
    agreement = (((counts @ credit) * counts).sum(axis=1) - totals) / (totals * (totals - 1))
    shares = counts / totals[:, None]
    return agreement, shares @ credit @ shares.mean(axis=0)
