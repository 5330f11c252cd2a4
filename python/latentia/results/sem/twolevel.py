"""A fitted two-level structural equation model."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.sample import Sample
from latentia.data.withheld import kept
from latentia.errors import LatentiaError, ModelError
from latentia.results.document import Summary, Table, number
from latentia.results.sem import nested, twolevel_scores
from latentia.results.sem.fit import SemFit
from latentia.results.sem.residuals import Residuals
from latentia.simulation.draw import Draw


@dataclass(kw_only=True, repr=False, eq=False)
class TwoLevelFit(SemFit):
    """The result of `cfa` and `sem` for a model with ``level:`` blocks."""

    #: The column that names the clusters.
    cluster: str
    #: Whether the unrestricted between covariance matrix is singular.
    on_boundary: bool

    @property
    def n_clusters(self) -> int:
        return int(sum(sample["count"] for sample in self.samples[1::2]))

    def icc(self) -> "pd.Series[float]":
        """The intraclass correlation of each variable at both levels, from the unrestricted model."""
        parts = [pd.Series(shares, dtype=float, name="icc") for shares in self._between_shares()]
        return (
            pd.concat(parts, keys=self.group_labels, names=["group", None]) if self.group_labels else parts[0]
        )

    def predict(
        self, data: Any = None, *, se: bool = False, method: str = "regression", level: int | None = None
    ) -> pd.DataFrame:
        """Factor scores at both levels: each factor's mean, given all rows of the cluster.

        A between factor's score is repeated on each row of its cluster. Factors that have the same
        name at both levels get the endings ``_within`` and ``_between``.

        Parameters
        ----------
        data : DataFrame, optional
            New rows with their cluster column; the fitted rows play no part in their scores.
            By default the fitted ones, with NaN for those that were left out.
        se : bool, default False
            Add a column such as ``visual_se`` for each factor: its standard deviation given the cluster.
        method : {"regression"}
            Bartlett's scores need each level's part of the items, which is not observed.
        level : {1, 2}, optional
            Only the factors of this level.
        """
        if options.choice("method", method, ["regression", "bartlett"], {"ebm": "regression"}) == "bartlett":
            raise ModelError("Bartlett's scores need each level's part of the items, which is not observed.")
        level = None if level is None else options.whole("level", level, 1, 2)
        return twolevel_scores.factor_scores(self, data, options.flag("se", se), level)

    def summary(self, standardized: bool = True) -> Summary:
        """The tests, fit indices, intraclass correlations and estimates, for a terminal or a notebook."""
        summary = super().summary(standardized)
        places = [f" [group {label}]" for label in self.group_labels] or [""]
        notes = [section.title for section in summary.sections].index("Notes")
        summary.sections[notes:notes] = [
            Table(
                f"Intraclass Correlations{place}", [[name, number(share)] for name, share in shares.items()]
            )
            for place, shares in zip(places, self._between_shares(), strict=True)
        ]
        return summary

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        from latentia.results.sem.simulated import simulate_sem

        return simulate_sem(self, draw, self.cluster)

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        return twolevel_scores.factor_scores(self, data, False, None, random)

    @kept
    def _cluster_sizes(self) -> list[Any]:
        """Those of each group, in ascending order."""
        assert self.design.cluster is not None
        spans = pairwise(self.sample.offsets)
        return [
            np.sort(np.unique(self.design.cluster[slice(*span)], return_counts=True)[1]) for span in spans
        ]

    def _between_shares(self) -> list[dict[str, float]]:
        variances = [
            dict(zip(block.roles.observed, sample["cov"].diagonal(), strict=True))
            for block, sample in zip(self.table.blocks, self.samples, strict=True)
        ]
        return [
            {name: between[name] / (between[name] + within[name]) for name in within if name in between}
            for within, between in zip(variances[::2], variances[1::2], strict=True)
        ]

    def _residuals(self) -> list[Residuals]:
        """A variable at both levels has one mean, whose residual is given at level 2."""
        parts = super()._residuals()
        for position in range(0, len(parts), 2):
            within, between = (block.roles.observed for block in self.table.blocks[position : position + 2])
            lower, upper = parts[position].mean, parts[position + 1].mean
            for own, name in enumerate(within):
                if name in between:
                    upper[between.index(name)] += lower[own]
                    lower[own] = 0.0
        return parts

    def _residual_measures(self) -> dict[str, float]:
        """The root mean square difference of the sample and implied correlations at each level."""
        totals = [0.0, 0.0]
        for position, residuals in enumerate(self._residuals()):
            sample = self.samples[position]["cov"]
            size = len(sample)
            gaps = _correlations(sample) - _correlations(self.fitted[position]["cov"][:size, :size])
            gaps[np.isnan(residuals.cov)] = np.nan
            np.fill_diagonal(gaps, 0.0)
            share = self.group_sizes[position // 2] / self.n_obs
            totals[position % 2] += share * Residuals(gaps, np.empty(0), residuals.sd).root_mean_square()
        return {"srmr": sum(totals), "srmr_within": totals[0], "srmr_between": totals[1]}

    def _robust_measures(self) -> dict[str, float]:
        if self.coverage:
            raise ModelError("there is no correction of CFI and RMSEA for missing values at two levels.")
        return super()._robust_measures()

    def _fixes_split_covariates(self) -> bool:
        """Whether a fixed covariate is at both levels."""
        blocks = self.table.blocks
        return self.recipe.conventions.fixed_x and any(
            set(block.roles.covariates) & set(blocks[position ^ 1].roles.observed)
            for position, block in enumerate(blocks)
        )

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.on_boundary:
            notes.append(
                "The unrestricted between covariance matrix is singular: some variables, or sums of them, "
                "vary no more between clusters than chance would have it. The χ² test is then conservative."
            )
        if self._fixes_split_covariates():
            notes.append(
                "The moments of covariates that are at both levels count as known. With fixed_x=False, the "
                "standard errors allow for their uncertainty."
            )
        equal, latent = self.recipe.conventions.group_equal, self.table.blocks[-1].roles.latent
        means = [row for row in self.parameters if row.op == "~1" and row.level == 2 and row.lhs in latent]
        if (
            "intercepts" in equal
            and "means" not in equal
            and means
            and all(row.free is None for row in means)
        ):
            values = ", ".join(["0"] + ["NA"] * (len(self.group_labels) - 1))
            notes.append(
                "With two levels, equal intercepts do not free the factors' means, as in lavaan. To let the "
                f"groups differ in them, write '{latent[0]} ~ c({values})*1' at level 2."
            )
        return notes

    def _moment_variances(self) -> dict[str, Floats]:
        raise ModelError("a two-level fit has no standard errors for its residuals. Use score_test(add=...).")

    def _contains(self, restricted: SemFit) -> bool:
        levels = Sample(moments=nested.implied_by(restricted, self))
        try:
            return _core.twolevel_reproduces(self.recipe.model, levels, self.recipe.runtime)
        except LatentiaError:
            return False

    def _fingerprint(self) -> tuple[list[str], Floats]:
        """Sums over the rows, and over the clusters so that fits to other clusters differ."""
        assert self.design.cluster is not None
        given = self.recipe.conventions.fixed_x
        roles = {
            f"{name}{' as a covariate' * (given and name in block.roles.covariates)} at level {block.level}"
            for block in self.table.blocks
            for name in block.roles.observed
        }
        names = sorted({name for block in self.table.blocks for name in block.roles.observed})
        total = np.zeros((3, len(names)))
        for group, span in enumerate(pairwise(self.sample.offsets)):
            columns, clusters = self.table.observed_in(group), self.design.cluster[slice(*span)]
            for name, column in zip(columns, self.sample.of_group(group, len(columns)).T, strict=True):
                sizes = np.nan_to_num(np.abs(column))
                total[:, names.index(name)] += [
                    sizes.sum(),
                    sizes @ sizes,
                    (np.bincount(clusters, sizes) ** 2).sum(),
                ]
        return sorted(roles), total


def _correlations(cov: Floats) -> Floats:
    """0 for a variable without variance."""
    sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), math.inf))
    correlations: Floats = cov / sd / sd[:, None]
    return correlations
