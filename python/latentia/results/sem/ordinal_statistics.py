"""The sample statistics of ordinal and mixed variables, by name."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.errors import listing
from latentia.syntax.automatic import Conventions
from latentia.syntax.ordinal import threshold_names
from latentia.syntax.roles import Roles

Name = tuple[str, str, str]


@dataclass
class Layout:
    """The core's order: each outcome's thresholds or intercept, slopes and variance, then the pairs."""

    outcomes: list[str]
    #: The covariates that everything is conditional on.
    given: list[str]
    categories: dict[str, list[Any]]

    @classmethod
    def of(cls, roles: Roles, conventions: Conventions) -> "Layout":
        given = [name for name in roles.covariates if conventions.fixed_x]
        return cls([name for name in roles.observed if name not in given], given, conventions.categories)

    @property
    def marginal(self) -> list[Name]:
        names: list[Name] = []
        for name in self.outcomes:
            cuts = [(name, "|", threshold) for threshold in threshold_names(self.categories.get(name, []))]
            slopes = [(name, "~", covariate) for covariate in self.given]
            names += cuts + slopes if cuts else [(name, "~1", ""), *slopes, (name, "~~", name)]
        return names

    @property
    def names(self) -> list[Name]:
        """They do not depend on the order of the variables."""
        return self.marginal + [(min(pair), "~~", max(pair)) for pair in combinations(self.outcomes, 2)]

    @property
    def n_marginal(self) -> int:
        return len(self.marginal)

    @property
    def n_statistics(self) -> int:
        return self.n_marginal + len(self.outcomes) * (len(self.outcomes) - 1) // 2

    @property
    def n_by_row(self) -> int:
        """About how many statistics keep an influence value per row, not per cell of a table."""
        n_ordinal = sum(name in self.categories for name in self.outcomes)
        return (
            self.n_statistics if self.given else (len(self.outcomes) - n_ordinal) * (len(self.outcomes) + 4)
        )

    def matrix(self, values: Floats, ordinal_variance: float) -> Floats:
        """The outcomes' covariance matrix, from one value per statistic."""
        variances = {
            lhs: value for (lhs, op, _), value in zip(self.marginal, values, strict=False) if op == "~~"
        }
        matrix = np.diag([variances.get(name, ordinal_variance) for name in self.outcomes]).astype(float)
        rows, cols = np.triu_indices(len(self.outcomes), 1)
        matrix[rows, cols] = matrix[cols, rows] = values[len(values) - len(rows) :]
        return matrix

    def problems(self, summary: dict[str, Any], place: str = "") -> list[str]:
        """What the user should know about the pairs, from the core's summary of a group."""
        rows, cols = np.triu_indices(len(self.outcomes), 1)
        messages = [
            (
                np.flatnonzero(summary["counts"] == 0),
                "some pairs are never observed together{}: {}. They have no correlation, and do not count "
                "towards the degrees of freedom or the SRMR.",
            ),
            (
                summary["adjusted"],
                "some 2 × 2 tables have an empty cell{}: {}. Half an observation was moved there, so their "
                "correlations are rough.",
            ),
            (
                summary["extreme"],
                "some correlations are at or near ±1{}: {}. Standard errors and tests that depend on them "
                "are not reliable. Leave out one variable of each pair, or merge sparse categories.",
            ),
        ]
        return [
            text.format(
                place,
                listing(f"{self.outcomes[rows[pair]]} with {self.outcomes[cols[pair]]}" for pair in pairs),
            )
            for pairs, text in messages
            if len(pairs)
        ]
