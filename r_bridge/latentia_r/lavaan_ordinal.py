"""Where lavaan's numbers for ordinal variables are no reference. docs/ordinal.md gives the reasons."""

import pandas as pd

from latentia.results.sem.fit import SemFit


def has_robust(fit: SemFit) -> bool:
    """lavaan has none with constraints on thresholds, and ignores those between groups."""
    categories, free = (
        fit.recipe.conventions.categories,
        [row for row in fit.parameters if row.free is not None],
    )
    thresholds = [row.free for row in fit.parameters if row.op == "|"]
    return (
        all(name in categories for block in fit.table.blocks for name in block.roles.observed)
        and len({(row.free, row.group) for row in free}) == fit.table.n_free
        and len(set(thresholds) - {None}) == len(thresholds)
        and bool(fit.scaled_test and fit.converged and fit.identified and fit.test["df"] > 0)
    )


def has_scores(fit: SemFit) -> bool:
    """lavaan's scores are right only where every response has a mean of 0."""
    return not any(
        block.roles.covariates or (mean and name in fit.recipe.conventions.categories)
        for block, fitted in zip(fit.table.blocks, fit.fitted, strict=True)
        for name, mean in zip(block.roles.observed, fitted["mean"], strict=False)
    )


def shared_indices(
    fit: SemFit, ours: pd.DataFrame, theirs: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """lavaan tests scale factors under theta, where they are not parameters, and no loading of an outcome."""
    outcomes = ours["rhs"].isin([row.lhs for row in fit.parameters if row.op == "~"])
    derived = (theirs["op"] == "~*~") & (fit.recipe.conventions.parameterization == "theta")
    return ours[(ours["op"] != "=~") | ~outcomes | ours.index.isin(theirs.index)], theirs[~derived]
