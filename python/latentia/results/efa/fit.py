"""A fitted exploratory factor model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, warn
from latentia.results.document import Notes, Summary, Table
from latentia.results.efa import text
from latentia.results.fit import Fit
from latentia.results.prose.estimates import by_operator, interval_note
from latentia.results.sem import methods
from latentia.results.sem.fit import SemFit
from latentia.results.sem.ordinal import OrdinalFit
from latentia.syntax.tokens import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class EfaFit(SemFit):
    """The result of `efa`. `estimates` is in the items' units; the matrices are standardized."""

    #: Whether the estimator is one without standard errors and tests.
    descriptive: bool = False

    @property
    def n_factors(self) -> int:
        return len(self.table.blocks[0].roles.latent)

    @property
    def loadings(self) -> pd.DataFrame:
        """The standardized pattern, items × factors."""
        sd = np.sqrt(self.fitted[0]["cov"].diagonal()[: len(self._items)])
        return self._by_item(self.est).div(sd, axis=0)

    @property
    def loadings_se(self) -> pd.DataFrame:
        """The standard errors of `loadings`."""
        return self._by_item(self.standardized()["se"].to_numpy())

    @property
    def structure(self) -> pd.DataFrame:
        """The correlations of the items with the factors."""
        return self.loadings @ self.factor_correlations

    @property
    def communalities(self) -> "pd.Series[float]":
        """The share of each item's variance that the factors explain."""
        return 1 - self.uniquenesses

    @property
    def uniquenesses(self) -> "pd.Series[float]":
        """The share of each item's variance that the factors leave."""
        left = 1 - (self.loadings * self.structure).sum(axis=1)
        return left.where(left > 1e-9, 0.0)

    @property
    def eigenvalues(self) -> "pd.Series[float]":
        """Of the sample's correlation matrix, largest first."""
        cov = self.samples[0]["cov"]
        sd = np.sqrt(cov.diagonal())
        return pd.Series(np.linalg.eigvalsh(cov / sd / sd[:, None])[::-1], index=range(1, len(sd) + 1))

    @property
    def variance_explained(self) -> pd.DataFrame:
        """For each factor, the ``sum_of_squares`` diag(ΦΛᵀΛ), its ``proportion`` of the items' variance,
        and the ``cumulative`` proportion."""
        sums = (self.loadings * self.structure).sum()
        shares = sums / len(self._items)
        return pd.DataFrame({"sum_of_squares": sums, "proportion": shares, "cumulative": shares.cumsum()})

    def sorted_loadings(self, cutoff: float = 0.3, *, sort: bool = True) -> pd.DataFrame:
        """`loadings` with NaN under `cutoff`, and the items in order of their main factor."""
        loadings, cutoff = self.loadings, 0.0 if cutoff == 0 else options.proportion("cutoff", cutoff)
        if options.flag("sort", sort):
            sizes = self._specific(loadings).abs().to_numpy()
            loadings = loadings.iloc[np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1)))]
        return loadings.where(loadings.abs() >= cutoff)

    def to_cfa(self, cutoff: float = 0.3, *, cross_loadings: bool = False) -> str:
        """The syntax of a confirmatory model, in which each factor's largest positive loading comes first.

        Parameters
        ----------
        cutoff : float, default 0.3
            The least size of a loading to keep. Items and factors without one are left out, with a warning.
        cross_loadings : bool, default False
            Keep all such loadings of an item, not only its largest (and that on a general factor).
        """
        sizes = self.sorted_loadings(cutoff, sort=False).abs()
        specific = self._specific(sizes)
        if not options.flag("cross_loadings", cross_loadings):
            sizes[specific.columns] = specific.where(specific.eq(specific.max(axis=1), axis=0))
        # Reversed items go last: as a marker, one would turn its factor round.
        signed = sizes * np.sign(self.loadings)
        kept = {name: signed[name].dropna().sort_values(ascending=False).index for name in sizes}
        factors = [str(name) for name in kept if len(kept[name])]
        if not factors:
            raise ModelError(f"no loading reaches the cutoff of {cutoff:g}.")
        if lost := [*sizes.index[sizes.isna().all(axis=1)], *(name for name in kept if name not in factors)]:
            message = f"the syntax leaves out {listing(lost)}, for want of a loading of {cutoff:g} to keep."
            warn(message)
        lines = [f"{name} =~ {' + '.join(map(written, kept[name]))}" for name in factors]
        if specific.shape != sizes.shape:
            # A general factor is identified only if it is unrelated to the others.
            assert self.recipe.conventions.rotation is not None
            firsts = factors[:-1] if self.recipe.conventions.rotation.orthogonal else factors[:-1][:1]
            lines += [
                f"{name} ~~ {' + '.join(f'0*{other}' for other in factors[j + 1 :])}"
                for j, name in enumerate(firsts)
            ]
        return "\n".join(lines)

    def predict(self, data: Any = None, *, se: bool = False, method: str = "regression") -> pd.DataFrame:
        """Factor scores as in `SemFit.predict`; after "pca", standardized component scores."""
        if self.recipe.method.name != "PCA":
            return super().predict(data, se=se, method=method)
        if se or method != "regression":
            raise ModelError(
                "a component is a sum of the items, so it has no other method and no standard error."
            )
        cov, size = self.fitted[0]["cov"].copy(order="F"), len(self._items)
        cov[:size, :size] = self.samples[0]["cov"]
        return SemFit.predict(replace(self, fitted=[self.fitted[0] | {"cov": cov}]), data)

    def summary(self, standardized: bool = True, *, cutoff: float = 0.3, sort: bool = True) -> Summary:
        """The fit, the loadings as in `sorted_loadings`, the variance explained and the factor correlations.

        Parameters
        ----------
        standardized : bool, default True
            False gives every parameter in the items' units with its standard error, in place of the matrices.
        """
        if not options.flag("standardized", standardized):
            return super().summary(False)
        return text.summarize(self, cutoff, sort)

    @property
    def _items(self) -> list[str]:
        return self.table.blocks[0].roles.observed

    def _by_item(self, values: Floats) -> pd.DataFrame:
        """The table begins with the loadings, factor after factor."""
        matrix = values[: len(self._items) * self.n_factors].reshape(self.n_factors, -1).T
        return pd.DataFrame(matrix, self._items, self.table.blocks[0].roles.latent, copy=True)

    def _specific(self, loadings: pd.DataFrame) -> pd.DataFrame:
        """The columns but that of a general factor."""
        rotation = self.recipe.conventions.rotation
        return loadings.iloc[
            :, int(rotation is not None and rotation.name.startswith("bi") and self.n_factors > 1) :
        ]

    def _report_sections(self) -> list[Table | Notes]:
        sections = methods.with_fit_table(self.summary(cutoff=0).sections)
        if not (self.se > 0).any():
            return sections
        table = self.standardized()
        tests = by_operator(table[table["op"] == "=~"], interval_note(self))[0]
        return [*sections, replace(tests, title="Standardized Loadings With Their Intervals")]

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Standardized Loadings": self._plots()["loadings"]}

    def _kind(self) -> type:
        return SemFit

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.loadings import plot_loadings

        return {"loadings": lambda **style: plot_loadings(self, **style)} | super()._plots()

    def _require_inference(self, what: str) -> None:
        if self.descriptive:
            raise ModelError(f"estimator={self.recipe.method.name.lower()!r} gives no {what}. Use 'ML'.")
        super()._require_inference(what)

    def _measures(self) -> dict[str, float]:
        if not self.descriptive:
            return super()._measures()
        df = math.nan if self.recipe.method.name == "PCA" else self.test["df"]
        return Fit._measures(self) | {"df": df} | self._residual_measures()

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        if self.descriptive or getattr(restricted, "descriptive", False):
            return "minimum residual, principal axes and principal components have no test"
        return super()._difference_test(restricted)


@dataclass(kw_only=True, repr=False, eq=False)
class OrdinalEfaFit(EfaFit, OrdinalFit):
    """The result of `efa` with ordinal items."""

    def _kind(self) -> type:
        return OrdinalFit


def as_exploratory(fit: SemFit, extraction: str | None) -> EfaFit:
    """`extraction` names an estimator that has no likelihood."""
    if extraction:
        fit.recipe.method = replace(fit.recipe.method, name=extraction, test="standard")
    return (OrdinalEfaFit if isinstance(fit, OrdinalFit) else EfaFit)(
        **vars(fit), descriptive=extraction is not None
    )
