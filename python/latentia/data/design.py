"""Survey options: sampling and frequency weights, clusters and strata."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentia.arrays import Floats, Labels, Positions
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen
from latentia.data.rows import Rows
from latentia.data.subjects import read_ids
from latentia.data.withheld import withheld
from latentia.errors import DataError, ModelError, listing, quoted

MAX_FREQUENCY = 1e12
#: With fewer degrees of freedom between clusters, a fit warns.
FEW_CLUSTERS = 10


@dataclass
class Design:
    """One entry for each row in use, as the core takes them."""

    #: Scaled to a mean of 1 in each group.
    sampling: Floats | None = None
    frequency: Floats | None = None
    cluster: Labels | None = None
    strata: Labels | None = None
    #: The rows' groups, unless a cluster lies in two of them.
    groups: Labels | None = None

    @property
    def is_complex(self) -> bool:
        """Whether standard errors need the sandwich."""
        return self.sampling is not None or self.cluster is not None or self.strata is not None

    def as_saved(self, with_rows: bool) -> "Design":
        """Without the rows, it still knows the total frequency and the numbers of clusters and strata."""
        if with_rows:
            return self
        weights = (
            None if own is None else withheld(total=own.sum()) for own in (self.sampling, self.frequency)
        )
        labels = (self.cluster, self.strata, self.groups)
        return Design(*weights, *(None if own is None else withheld(greatest=own.max()) for own in labels))

    def weights(self) -> Floats | None:
        """Each row's weight in the fit function."""
        if self.sampling is None or self.frequency is None:
            return self.frequency if self.sampling is None else self.sampling
        return self.sampling * self.frequency

    def warnings(self) -> list[str]:
        if self.cluster is None:
            return []
        n_clusters, n_strata = (
            int(self.cluster.max()) + 1,
            1 if self.strata is None else int(self.strata.max()) + 1,
        )
        if n_clusters - n_strata >= FEW_CLUSTERS:
            return []
        return [
            f"with only {n_clusters} clusters, the standard errors and tests are unreliable, and often too "
            "optimistic."
        ]

    def select(self, rows: Any) -> "Design":
        """The design of some of the rows, as one group."""
        weights = (None if own is None else own[rows] for own in (self.sampling, self.frequency))
        cluster, strata = (
            None if own is None else _renumbered(own[rows]) for own in (self.cluster, self.strata)
        )
        return Design(next(weights), next(weights), cluster, strata)

    def of_units(self, bounds: Labels | None, columns: dict[str, str]) -> "Design":
        """The design of subjects with the rows ``bounds[i]:bounds[i + 1]``. `columns` has each option's."""
        if bounds is None:
            return self
        design = replace(self, groups=per_unit(self.groups, bounds, "the group"))
        for option, name in columns.items():
            field = option.removesuffix("_weights")
            setattr(
                design, field, per_unit(getattr(design, field), bounds, f"{option} column {quoted(name)}")
            )
        if design.sampling is not None:
            design.sampling = design.sampling / np.average(design.sampling, weights=design.frequency)
        return design

    def degrees(self, residual: int) -> int:
        """Those of a t test: the `residual` ones, or the clusters less the strata."""
        if self.cluster is None:
            return residual
        return int(self.cluster.max()) - (0 if self.strata is None else int(self.strata.max()))

    def n_obs(self, n_rows: int) -> int:
        return n_rows if self.frequency is None else int(self.frequency.sum())


class DesignColumns:
    """The columns that the survey options name. Reading them drops the rows with weight 0."""

    def __init__(self, frame: Frame, rows: Rows, codes: MissingCodes, **columns: object) -> None:
        """`columns` has any of ``sampling_weights``, ``frequency``, ``cluster`` and ``strata``."""
        #: The column that each given option names.
        self.names: dict[str, str] = {}
        self._frame, self._rows = frame, rows
        self._values: dict[str, Any] = {}
        self._strata: list[Any] = []
        for option, name in columns.items():
            if name is None:
                continue
            if not isinstance(name, str):
                raise ModelError(f"{option} must be the name of one column, not {quoted(name)}.")
            frame.require([name])
            self.names[option] = name
            if option in ("cluster", "strata"):
                self._values[option], levels = read_ids(name, frame, codes)
                self._strata = levels if option == "strata" else self._strata
            else:
                self._values[option] = read_numeric(frame, [name], codes.only_by_column())[:, 0]
                rows.drop(self._values[option] == 0, "a weight of 0")
        if "frequency" in self._values:
            # `design` refuses the counts that this hides.
            frame.counts = np.nan_to_num(self._values["frequency"]).clip(1, 1e15)

    def design(self, groups: Positions | None = None) -> Design:
        """The design of the rows now in use, which have these `groups`."""
        design = Design(groups=None if groups is None else groups.astype(np.uint32))
        if not self.names:
            return design
        design.frequency = self._weights("frequency")
        if (sampling := self._weights("sampling_weights")) is not None:
            # A power of 2 changes no digit, and keeps tiny weights from overflowing the ratio below.
            sampling = np.ldexp(sampling, -np.frexp(sampling.max())[1])
            counts = np.ones(len(sampling)) if design.frequency is None else design.frequency
            group = np.zeros(len(sampling), dtype=np.intp) if groups is None else groups
            sizes, totals = np.bincount(group, counts), np.bincount(group, counts * sampling)
            design.sampling = sampling * (sizes[group] / totals[group])
        strata, cluster = self._labels("strata"), self._labels("cluster")
        if cluster is not None:
            # Survey files number their clusters afresh in each stratum.
            design.cluster = _renumbered(
                cluster if strata is None else strata * (cluster.max() + 1) + cluster
            )
            n_clusters = int(design.cluster.max()) + 1
            if n_clusters < 2:
                raise DataError(f"cluster column {quoted(self.names['cluster'])} has a single cluster.")
            if groups is not None:
                pairs = np.unique(groups * n_clusters + design.cluster)
                for alone in np.flatnonzero(np.bincount(pairs // n_clusters) == 1)[:1]:
                    self._refuse(
                        "cluster", groups == alone, "has a single cluster for the whole group of the unit"
                    )
                if len(pairs) > n_clusters:
                    design.groups = None
        if strata is not None:
            self._check_strata(strata, design)
            design.strata = _renumbered(strata)
        return design

    def _refuse(self, option: str, bad: Any, problem: str) -> None:
        if bad.any():
            row = self._frame.row(int(self._rows.select(np.arange(self._frame.n_rows))[np.argmax(bad)]))
            raise DataError(f"{option} column {quoted(self.names[option])} {problem} in row {row}.")

    def _weights(self, option: str) -> Floats | None:
        if option not in self.names:
            return None
        weights: Floats = self._rows.select(self._values[option])
        self._refuse(option, np.isnan(weights), "is missing")
        self._refuse(option, weights < 0, "is negative")
        screen(weights[:, None], [self.names[option]], MissingCodes([]), varying=False)
        if option == "frequency":
            self._refuse(option, weights % 1 != 0, "is not a whole number (use sampling_weights for those)")
            self._refuse(option, weights > MAX_FREQUENCY, f"is above the limit of {MAX_FREQUENCY:g}")
        return weights

    def _labels(self, option: str) -> Positions | None:
        if option not in self.names:
            return None
        labels: Positions = self._rows.select(self._values[option])
        self._refuse(option, labels < 0, "is missing")
        return labels

    def _check_strata(self, strata: Positions, design: Design) -> None:
        if design.cluster is None:
            sizes, unit = np.bincount(strata, design.frequency), "row"
        else:
            sizes, unit = np.bincount(strata[np.unique(design.cluster, return_index=True)[1]]), "cluster"
        if lonely := [self._strata[code] for code in np.flatnonzero(sizes == 1)]:
            raise DataError(
                f"in strata column {quoted(self.names['strata'])}, {listing(lonely)} has a single {unit} "
                "among the rows used, so its variance is unknown. Merge it with a similar stratum."
            )


def per_unit(values: Any, bounds: Labels | None, what: str) -> Any:
    """From one entry for each row to one for each subject, within whom it must not change."""
    if bounds is None or values is None:
        return values
    firsts = values[bounds[:-1]]
    if (np.repeat(firsts, np.diff(bounds), axis=0) != values).any():
        raise DataError(f"{what} changes within a subject. It must have one value for each.")
    return firsts


def _renumbered(labels: Positions | Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1].astype(np.uint32)
