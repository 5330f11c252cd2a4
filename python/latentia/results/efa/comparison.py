"""Exploratory models with different numbers of factors."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from latentia.results.comparison import CRITERIA, Candidate, Column, Comparison, by_factors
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
    candidates, first, warnings = by_factors(lambda size: _candidate(fit(size)), sizes)
    form = "_scaled" if first.scaled_test else ""
    columns = [
        Column(f"chisq{form}", "Chi-square", 2),
        Column("df", "df", 0),
        Column(f"pvalue{form}", "P-value"),
    ]
    columns += [Column(name + form, name.upper()) for name in ("cfi", "tli", "rmsea")]
    columns += [Column("srmr", "SRMR"), Column("explained", "Explained")]
    return FactorComparison(
        title=f"EFA ({first.recipe.method.name}): {first.n_obs} observations",
        keys=[Column("n_factors", "Factors")],
        candidates=candidates,
        tables={"Fit": columns, "Information Criteria": [Column(*item, 1) for item in CRITERIA.items()]},
        notes=["Tests and fit indices are scaled."] if form else [],
        warnings=warnings,
    )


def _candidate(fit: EfaFit) -> Candidate[EfaFit]:
    measures = fit._measures() | {"explained": float(fit.communalities.mean())}
    problem = "not converged" if not fit.converged else "" if fit.identified else "not identified"
    if not problem and fit.recipe.method.name != "PCA" and (fit.uniquenesses == 0).any():
        problem = "Heywood case"
    return Candidate(fit, measures, problem)
