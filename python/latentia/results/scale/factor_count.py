"""Whether items have common factors, and how many."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.scale.report import Report, table_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class ParallelAnalysis(Report):
    """The result of `parallel_analysis`."""

    #: Indexed from 1: the eigenvalues of ``components`` and ``factors``, each with the ``_mean`` and the
    #: ``_quantile`` of those of unrelated items.
    eigenvalues: pd.DataFrame
    correlations: pd.DataFrame
    quantile: float
    #: How the analysis was done, as labels and values.
    facts: list[list[str]]

    @property
    def n_components(self) -> int:
        """How many leading eigenvalues of the correlations exceed their simulated quantile."""
        return self._count("components")

    @property
    def n_factors(self) -> int:
        """The same with communalities on the diagonal."""
        return self._count("factors")

    def _count(self, kind: str) -> int:
        above = self.eigenvalues[kind] > np.maximum(self.eigenvalues[f"{kind}_quantile"], 1e-10)
        return int(np.cumprod(above.to_numpy()).sum())

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Scree Plot": self.plot}

    def plot(self, kind: str = "scree", *, ax: Any = None) -> "Figure":
        """The scree plot: "scree" for both kinds of eigenvalue, or "factors" or "components"."""
        from latentia.plots.scree import plot_parallel

        kind = options.choice("kind", kind, ["scree", "factors", "components"])
        return plot_parallel(self, ["components", "factors"] if kind == "scree" else [kind], ax)

    def summary(self) -> Summary:
        chance = f"Chance {100 * self.quantile:.4g}%"
        columns = {"number": "", "components": "Components", "components_quantile": chance}
        columns |= {"factors": "Factors", "factors_quantile": chance}
        shown = self.eigenvalues.head(max(self.n_factors, self.n_components) + 3).reset_index()
        counts = [["Factors", str(self.n_factors)], ["Components", str(self.n_components)]]
        return self._summary(
            "parallel analysis",
            self.facts,
            Table("Above chance", counts),
            table_of("Leading eigenvalues", shown, columns),
        )


@dataclass(kw_only=True, repr=False, eq=False)
class Factorability(Report):
    """The result of `factorability`."""

    #: Kaiser, Meyer and Olkin's measure of sampling adequacy, overall and for each item.
    kmo: float
    item_kmo: "pd.Series[float]"
    #: The ``chisq``, ``df`` and ``pvalue`` of Bartlett's test that the items are uncorrelated.
    bartlett: "pd.Series[float]"
    facts: list[list[str]]

    def summary(self) -> Summary:
        test = self.bartlett
        rows = [["Test statistic", number(test["chisq"])], ["Degrees of freedom", f"{test['df']:.0f}"]]
        adequacy = [["Overall", number(self.kmo)], *([str(k), number(v)] for k, v in self.item_kmo.items())]
        return self._summary(
            "factorability",
            self.facts,
            Table("Bartlett's test of sphericity", [*rows, ["P-value", number(test["pvalue"])]]),
            Table("Kaiser-Meyer-Olkin sampling adequacy", adequacy),
            Notes("Notes", ["A KMO below 0.5 means that the partial correlations outweigh the plain ones."]),
        )
