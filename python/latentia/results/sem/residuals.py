"""Sample moments less implied moments, and their summaries."""

import math
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Floats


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

    def root_mean_square(self) -> float:
        """Over the distinct moments."""
        known, diagonal = self.cov[self.cov == self.cov], self.cov.diagonal()
        squares = (known.dot(known) + diagonal.dot(diagonal)) / 2 + self.mean.dot(self.mean)
        return math.sqrt(squares / ((len(known) + len(diagonal)) / 2 + len(self.mean)))
