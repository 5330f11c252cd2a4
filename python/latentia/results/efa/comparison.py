"""Exploratory models with different numbers of factors."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from latentia.errors import ModelError
from latentia.results.comparison import CRITERIA, Candidate, Column, Comparison
from latentia.results.document import Summary
from latentia.results.efa.fit import EfaFit
from latentia.results.efa.text import hidden, table_of

#: More columns of loadings than this do not fit side by side.
MAX_PRINTED = 15


@dataclass(kw_only=True, repr=False, eq=False)
class FactorComparison(Comparison[EfaFit]):
    """The result of `efa` for several numbers of factors."""

    def sorted_loadings(self, cutoff: float = 0.3, *, sort: bool = True) -> pd.DataFrame:
        """Each fit's `sorted_loadings` side by side, in the order of the fit with the most factors."""
        parts = {size: fit.sorted_loadings(cutoff, sort=sort) for size, fit in self.fits.items()}
        joined: pd.DataFrame = pd.concat(parts, axis=1, names=["n_factors", "factor"])
        return joined.reindex(parts[max(parts)].index)

    def summary(self, *, cutoff: float = 0.3, sort: bool = True) -> Summary:
        """The measures of fit and, if there are at most 15 columns of them, the loadings."""
        summary, loadings = super().summary(), self.sorted_loadings(cutoff, sort=sort)
        if loadings.shape[1] <= MAX_PRINTED:
            headings = [": ".join(map(str, column)) for column in loadings.columns]
            title = f"Standardized Loadings by Number of Factors{hidden(cutoff)}"
            summary.sections.insert(-1, table_of(title, loadings.set_axis(headings, axis=1), 2))
        return summary


def compare_sizes(fit: Callable[[int], EfaFit], sizes: list[int]) -> FactorComparison:
    """A size that cannot be fitted becomes a row that says why, unless none can."""
    candidates: dict[int, Candidate[EfaFit]] = {}
    for size in sizes:
        try:
            candidates[size] = _candidate(fit(size))
        except ModelError as error:
            candidates[size] = Candidate(None, problem="not fitted", error=str(error))
    fits = [row.fit for row in candidates.values() if row.fit]
    if not fits:
        raise ModelError(candidates[sizes[0]].error)
    form = "_scaled" if fits[0].scaled_test else ""
    columns = [
        Column(f"chisq{form}", "Chi-square", 2),
        Column("df", "df", 0),
        Column(f"pvalue{form}", "P-value"),
    ]
    columns += [Column(name + form, name.upper()) for name in ("cfi", "tli", "rmsea")]
    columns += [Column("srmr", "SRMR"), Column("explained", "Explained")]
    messages = {size: row.fit.warnings if row.fit else [row.error] for size, row in candidates.items()}
    return FactorComparison(
        title=f"EFA ({fits[0].recipe.method.name}): {fits[0].n_obs} observations",
        keys=[Column("n_factors", "Factors")],
        candidates=candidates,
        tables={"Fit": columns, "Information Criteria": [Column(*item, 1) for item in CRITERIA.items()]},
        notes=["Tests and fit indices are scaled."] if form else [],
        warnings=[f"n_factors={size}: {message}" for size in sizes for message in messages[size]],
    )


def _candidate(fit: EfaFit) -> Candidate[EfaFit]:
    measures = fit._measures() | {"explained": float(fit.communalities.mean())}
    problem = "not converged" if not fit.converged else "" if fit.identified else "not identified"
    if not problem and fit.recipe.method.name != "PCA" and (fit.uniquenesses == 0).any():
        problem = "Heywood case"
    return Candidate(fit, measures, problem)
