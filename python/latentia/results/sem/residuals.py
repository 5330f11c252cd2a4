"""Sample moments less implied moments, and their summaries."""

import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.errors import ModelError
from latentia.syntax.compiled import place, positions_in

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit

#: With gaps in the rows, the covariance matrix of the sample moments is formed and inverted.
MAX_INCOMPLETE_MOMENTS = 8_000
#: Moments × parameters.
MAX_JACOBIAN = 100_000_000


class Residuals(NamedTuple):
    """Of one block. A covariance that the data say nothing about is NaN."""

    cov: Floats
    #: Empty without a mean structure.
    mean: Floats
    #: The sample standard deviations.
    sd: Floats

    @classmethod
    def of(
        cls, sample: dict[str, Any], fitted: dict[str, Any], has_means: bool, coverage: Floats | None = None
    ) -> "Residuals":
        size = len(sample["cov"])
        cov = sample["cov"] - fitted["cov"][:size, :size]
        if coverage is not None:
            cov[coverage == 0] = np.nan
        n_means = size if has_means else 0
        return cls(
            cov, sample["mean"][:n_means] - fitted["mean"][:n_means], np.sqrt(sample["cov"].diagonal())
        )

    def scaled(self) -> "Residuals":
        """In units of the sample standard deviations (Bentler, 1995)."""
        return Residuals(
            self.cov / self.sd / self.sd[:, None], self.mean / self.sd[: len(self.mean)], self.sd
        )

    def divided(self, variances: Floats) -> "Residuals":
        """By the roots of the stacked `variances`. A moment that is fitted exactly gets 0."""
        se, cov = np.sqrt(np.where(variances > 0, variances, np.inf)), np.empty_like(self.cov)
        upper = np.triu_indices(len(cov))
        cov[upper] = cov.T[upper] = self.cov[upper] / se[len(self.mean) :]
        return Residuals(cov, self.mean / se[: len(self.mean)], self.sd)

    def root_mean_square(self) -> float:
        """Over the distinct moments."""
        known, diagonal = self.cov[self.cov == self.cov], self.cov.diagonal()
        squares = (known.dot(known) + diagonal.dot(diagonal)) / 2 + self.mean.dot(self.mean)
        return math.sqrt(squares / ((len(known) + len(diagonal)) / 2 + len(self.mean)))


def residuals_of(fit: "SemFit", kind: str) -> list[Residuals]:
    """Each block's residuals of this `kind`."""
    parts = fit._residuals()
    if kind in ("raw", "cor"):
        return [part.scaled() if kind == "cor" else part for part in parts]
    fit._require_inference(f"{kind} residuals")
    variances = fit._moment_variances()["residual" if kind == "standardized" else "sample"]
    ends = np.cumsum([len(part.mean) + len(part.cov) * (len(part.cov) + 1) // 2 for part in parts])
    return [part.divided(own) for part, own in zip(parts, np.split(variances, ends[:-1]), strict=True)]


def moment_variances(fit: "SemFit") -> dict[str, Floats]:
    """The variances of the stacked `sample` moments of continuous variables, and of their `residual`."""
    recipe, count = fit.recipe, len(fit._moment_names())
    if recipe.method.missing == "pairwise":
        raise ModelError("pairwise covariances have no valid standard errors. Fit with missing='fiml'.")
    if (fit.coverage and count > MAX_INCOMPLETE_MOMENTS) or count * fit.table.n_free > MAX_JACOBIAN:
        raise ModelError(
            f"the model has {count:,} moments and {fit.table.n_free:,} parameters. Standard errors of "
            f"residuals are limited to a product of {MAX_JACOBIAN:,}, and with gaps to "
            f"{MAX_INCOMPLETE_MOMENTS:,} moments."
        )
    estimated = [
        (number, *place(row, positions))
        for number, block in enumerate(fit.table.blocks)
        for positions in [positions_in(block)]
        for row in fit.parameters[block.rows.start : block.rows.stop]
        if row.exogenous and row.lhs not in block.roles.covariates
    ]
    return _core.sem_residual_variances(
        recipe.model, recipe.options, fit.sample, fit.params, json.dumps(estimated), recipe.runtime
    )
