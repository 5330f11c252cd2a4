"""The sample of a two-level model."""

from dataclasses import replace
from typing import Any

import numpy as np

from latentia.data.clusters import Clusters
from latentia.errors import DataError, ModelError, quoted
from latentia.models.sem.reading import Loaded, RowReader
from latentia.models.sem.request import Request
from latentia.specs.sem_layout import Part
from latentia.syntax.statements import Syntax

#: With fewer clusters, between-level standard errors are known to be too small (Maas and Hox, 2005).
FEW_CLUSTERS = 20


class ClusterReader(RowReader):
    """Reads a group's two levels as one table: the within variables, then the between-only ones."""

    def __init__(self, request: Request, syntax: Syntax, data: Any) -> None:
        super().__init__(request, syntax, data)
        if request.cluster in self.names:
            raise ModelError(
                f"{quoted(request.cluster)} is the cluster column, so it cannot be a variable of the model "
                "too."
            )
        self.levels = list(zip(self.loaded.parts[::2], self.loaded.parts[1::2], strict=True))
        self.loaded.parts = [_joined(*pair) for pair in self.levels]

    def finish(self, listwise: bool) -> Loaded:
        """Number the clusters group after group, and check that each variable suits its levels."""
        loaded = super().finish(listwise)
        sample, numbers, first = loaded.sample, [], 0
        assert sample.design.cluster is not None
        positions = loaded.rows.select(np.arange(self.frame.n_rows))
        for part, (within, between), place in zip(loaded.parts, self.levels, loaded.places, strict=True):
            span, names = slice(*sample.offsets[part.group : part.group + 2]), part.roles.observed
            clusters = Clusters(sample.design.cluster[span], positions[span], self.frame)
            values, size = sample.of_group(part.group, len(names)), len(within.roles.observed)
            loaded.warnings += _check_counts(clusters, within, between, place)
            clusters.require_variation(values[:, :size], names[:size], place)
            clusters.require_constant(values[:, size:], names[size:])
            numbers.append(clusters.codes + np.uint32(first))
            first += clusters.count
        if first > sample.design.cluster.max() + 1:
            loaded.warnings.append(
                f"some values of {quoted(self.request.cluster)} occur in several groups, and count as a "
                "separate cluster in each. If they are the same cluster, the groups are not independent, and "
                "the standard errors and tests are wrong."
            )
        sample.design.cluster = np.concatenate(numbers)
        loaded.parts = [part for pair in self.levels for part in pair]
        return loaded


def _joined(within: Part, between: Part) -> Part:
    """A variable is a covariate of both levels together if it is an outcome at neither."""
    observed = list(dict.fromkeys(within.roles.observed + between.roles.observed))
    outcomes = {*within.roles.outcomes, *between.roles.outcomes}
    covariates = [name for name in observed if name not in outcomes]
    return within._replace(roles=replace(within.roles, observed=observed, covariates=covariates))


def _check_counts(clusters: Clusters, within: Part, between: Part, place: str) -> list[str]:
    """Raise if there are too few clusters, or too few rows in them. Returns warnings."""
    count, n_rows, names = clusters.count, len(clusters.codes), between.roles.observed
    if count <= len(names):
        raise DataError(
            f"there are {count:,} clusters{place} for {len(names):,} variables at level 2. A covariance "
            "matrix needs more clusters than variables."
        )
    if n_rows - count < max(1, len(set(names) & set(within.roles.observed))):
        raise DataError(
            f"there are {n_rows:,} rows in {count:,} clusters{place}, so too few rows share a cluster to "
            "tell the levels apart. Check the cluster column."
        )
    few = f"there are only {count} clusters{place}, so standard errors at level 2 are likely to be too small."
    return [few] * (count < FEW_CLUSTERS)
