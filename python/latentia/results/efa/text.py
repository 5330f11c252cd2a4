"""The summary of an exploratory factor model."""

from typing import TYPE_CHECKING

import pandas as pd

from latentia.results.document import Notes, Summary, Table, number

if TYPE_CHECKING:
    from latentia.results.efa.fit import EfaFit


def summarize(fit: "EfaFit", cutoff: float, sort: bool) -> Summary:
    summary = fit._overview()
    loadings = fit.sorted_loadings(cutoff, sort=sort).assign(
        Uniqueness=fit.uniquenesses, Communality=fit.communalities
    )
    explained = fit.variance_explained.set_axis(["Sum of squares", "Proportion", "Cumulative"], axis=1)
    summary.sections += [
        table_of(f"Standardized Loadings{hidden(cutoff)}", loadings),
        table_of("Variance Explained", explained.T),
    ]
    rotation = fit.recipe.conventions.rotation
    if fit.n_factors > 1 and rotation and not rotation.orthogonal:
        summary.sections.append(table_of("Factor Correlations", fit.factor_correlations))
    summary.sections.append(
        Notes("Largest Eigenvalues", ["  ".join(map(number, fit.eigenvalues.iloc[: fit.n_factors + 5]))])
    )
    return summary


def hidden(cutoff: float) -> str:
    return f" (blank under {cutoff:g})" if cutoff else ""


def table_of(title: str, frame: pd.DataFrame, digits: int = 3) -> Table:
    rows = [
        [str(name), *(number(value, digits) for value in row)]
        for name, row in zip(frame.index, frame.to_numpy(), strict=True)
    ]
    return Table(title, rows, ["", *map(str, frame.columns)])
