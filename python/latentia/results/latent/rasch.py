"""The result of conditional maximum likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.errors import ModelError
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table, number
from latentia.results.findings import Finding, Skipped
from latentia.results.latent.irt import IrtFit
from latentia.results.latent.writing import item_plots
from latentia.results.likelihood import LikelihoodFit
from latentia.results.prose import methods
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class RaschFit(LikelihoodFit):
    """Rasch or partial credit items by conditional maximum likelihood. Their mean thresholds average 0."""

    #: The persons whose sum scores leave their answers open. The others add nothing to the likelihood.
    n_informative: int
    #: A normal population, fitted afterwards with the items fixed. Weighted-likelihood scores, S-X², infit,
    #: outfit and Q3 do not depend on it.
    marginal: IrtFit = field(init=False)

    def item_parameters(self, form: str = "both", *, se: bool = False) -> pd.DataFrame:
        """A row for each item. The predictor is ``θ + intercept``, or ``θ - difficulty``.

        Parameters
        ----------
        form : {"both", "slope_intercept", "difficulty"}, default "both"
        se : bool, default False
            Add each standard error, as ``name_se``.
        """
        own = {row.name: j for j, row in enumerate(self.parameters)}
        places = [own.get(row.name, len(own)) for row in self.marginal.parameters]

        def moved(values: Floats) -> Floats:
            return np.concatenate([values, np.zeros_like(values[:1])])[places]

        draws = self.draws and replace(self.draws, values=moved(self.draws.values))
        shown = replace(
            self.marginal,
            se=moved(self.se),
            jacobian=moved(self.jacobian),
            core_covariance=self.core_covariance,
            draws=draws,
        )
        return shown.item_parameters(form, se=se)

    def predict(self, data: Any = None, *, se: bool = False, method: str = "WLE") -> pd.DataFrame:
        """Each row's score. A perfect score is finite by every method.

        Parameters
        ----------
        data : DataFrame, optional
            New rows; by default the fitted ones.
        se : bool, default False
            Add each standard error, as ``name_se``.
        method : {"WLE", "EAP", "MAP", "Jeffreys"}, default "WLE"
            "EAP" and "MAP" assume the normal population in `marginal`.
        """
        return self.marginal.predict(data, se=se, method=method)

    def plausible_values(self, data: Any = None, *, n: int = 5, seed: int = 0) -> pd.DataFrame:
        """As for a marginal fit, under the normal population in `marginal`."""
        return self.marginal.plausible_values(data, n=n, seed=seed)

    def reliability(self, *, method: str = "WLE") -> pd.DataFrame:
        """As for a marginal fit. By default ``empirical`` is the person separation reliability."""
        return self.marginal.reliability(method=method)

    def item_fit(
        self, *, method: str | None = None, adjust: str = "holm", min_expected: float = 1.0
    ) -> pd.DataFrame:
        """S-X², infit and outfit, as for a marginal fit."""
        return self._settled().item_fit(method=method, adjust=adjust, min_expected=min_expected)

    def person_fit(self, data: Any = None, *, method: str | None = None) -> pd.DataFrame:
        """Each row's infit and outfit, as for a marginal fit."""
        return self.marginal.person_fit(data, method=method)

    def q3(self, *, method: str | None = None, centered: bool = False) -> pd.DataFrame:
        """The correlations of the items' residuals, as for a marginal fit."""
        return self.marginal.q3(method=method, centered=centered)

    def m2(self, kind: str | None = None) -> "pd.Series[float]":
        """Refused: it tests a model of the population too."""
        raise ModelError(
            "M2 tests the items together with a normal population. Fit with estimator='MML', or use "
            "item_fit()."
        )

    def _settled(self) -> IrtFit:
        return replace(self.marginal, converged=self.converged)

    def _title(self) -> str:
        return "Rasch model by conditional maximum likelihood"

    def _facts(self) -> list[list[str]]:
        return [
            ["Items", str(len(self.marginal.instrument.itemtypes))],
            ["Persons without an extreme score", str(self.n_informative)],
            *super()._facts(),
        ]

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        return "Thresholds", "", f"{row.lhs} | {row.rhs}"

    def _sections(self) -> list[Table | Notes]:
        implied, factor = self.marginal._implied(0), self.marginal.layout.latent[0]
        moments = [
            ["Mean", number(implied.mean[implied.sources[factor]])],
            ["Standard deviation", number(implied.sd(factor))],
        ]
        return [*super()._sections(), Table("Normal population, given the thresholds", moments)]

    def _notes(self) -> list[str]:
        return [
            *super()._notes(),
            "The items' mean thresholds average 0. The log-likelihood is conditional on the sum scores.",
        ]

    def _methods(self) -> list[str]:
        measures = self.marginal.layout.measures.coded
        name = "partial credit" if any(len(measure.levels) > 2 for measure in measures) else "Rasch"
        return [
            f"The {name} model was fitted to {len(measures)} items by conditional maximum likelihood, with "
            "the items' mean thresholds averaging 0.",
            f"Of the persons, {self.n_informative:,} had no extreme score.",
            *methods.errors_sentences(self.standard_errors, self),
        ]

    def _diagnoses(self) -> list[Finding | Skipped]:
        return self._settled()._diagnoses()

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        return self.marginal._simulate(draw)

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        return self.marginal._draw_latent(data, random)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        return item_plots(self.marginal)

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return self.marginal._fingerprint()
