"""The covariance of a subject's repeated measures."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, Positions
from latentia.data.categorical import match_labels, read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.source import Source
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.specs.compiled import Compiled

MAX_VISITS = 40
_ALIASES = {"us": "unstructured", "un": "unstructured", "ar(1)": "ar1"}


@dataclass
class Residual:
    #: "unstructured" or "ar1".
    kind: str
    subject: str
    #: None for the order of each subject's rows.
    time: str | None
    #: The visits in order; none for the numeric times of "ar1".
    visits: list[Any] = field(default_factory=list)
    #: The time between rows whose correlation is reported.
    step: float = 1.0
    #: Whether a negative correlation has a meaning, which needs whole steps and some odd lags.
    is_signed: bool = True
    #: The median number of steps between a subject's rows.
    lag: float = 1.0
    #: About the residual SD, in the core's units.
    unit: float = 1.0

    @classmethod
    def of(
        cls, kind: object, subject: object, time: object, groups: list[list[str]], frame: Frame
    ) -> "Residual":
        """`groups` has the columns of each grouping factor."""
        kind = options.choice("residual", kind, ["unstructured", "ar1"], _ALIASES)
        if subject is None and [len(columns) for columns in groups] == [1]:
            subject = groups[0][0]
        if not isinstance(subject, str) or not isinstance(time, str | None):
            raise ModelError(
                f"residual={kind!r} needs the columns that say whose row it is and from which visit, as in "
                "subject='id', time='visit'."
            )
        frame.require([subject] if time is None else [subject, time])
        return cls(kind, subject, time)

    def read(self, source: Source) -> Floats:
        """The time of each of the caller's rows. Those without one are dropped."""
        frame = source.frame
        if self.time is None:
            times = self._positions(frame, source.codes)
            self.visits = list(range(1, int(times.max()) + 2))
            return times
        column = frame.column(self.time)
        positions, levels = read_labels(self.time, column, source.codes)
        source.rows.drop(positions < 0, "a missing time")
        is_labelled = isinstance(column.dtype, pd.CategoricalDtype)
        if self.kind == "ar1" and isinstance(levels[0], str) and not is_labelled:
            raise DataError(
                f"residual='ar1' needs the order of the visits, but {quoted(self.time)} is text "
                f"({listing(levels, 4)}). Make it numbers, or a categorical with the visits in order."
            )
        if self.kind == "ar1" and not is_labelled:
            return np.array([*levels, np.nan], dtype=np.float64)[positions]
        self.visits = levels
        return positions.astype(np.float64)

    def _positions(self, frame: Frame, codes: MissingCodes) -> Floats:
        """Rows without an outcome count too, so that they are gaps."""
        subjects = read_labels(self.subject, frame.column(self.subject), codes.only_by_column())[0]
        counts = pd.Series(subjects).groupby(subjects).cumcount().to_numpy(dtype=np.float64)
        return np.where(subjects < 0, 0.0, counts)

    def times(self, frame: Frame, codes: MissingCodes) -> Floats:
        """Those of new rows, as the core has them; NaN where one is missing."""
        if self.time is None:
            times = self._positions(frame, codes)
            if self.kind == "unstructured" and times.max() >= len(self.visits):
                raise DataError(
                    f"a subject has more rows than the {len(self.visits)} visits that were fitted."
                )
            return times
        frame.require([self.time])
        if self.visits:
            positions = match_labels(frame, self.time, self.visits, codes)
            return np.where(positions < 0, np.nan, positions)
        positions, levels = read_labels(self.time, frame.column(self.time), codes)
        return np.array([*levels, np.nan], dtype=np.float64)[positions] / self.step

    def learn(self, subjects: Positions, times: Floats, labels: list[Any]) -> Floats:
        """Check the rows in use, and return their times for the core. `labels` are the subjects'."""
        order = np.lexsort([times, subjects])
        later = np.flatnonzero(np.diff(subjects[order]) == 0)
        gaps = np.diff(times[order])[later]
        if not len(gaps):
            raise DataError(
                f"{quoted(self.subject)} has one row per level, so there are no repeated measures."
            )
        for row in order[later[gaps == 0]][:1]:
            visit = self.visits[int(times[row])] if self.visits else float(times[row])
            raise DataError(
                f"{quoted(self.subject)} {quoted(labels[subjects[row]])} has two rows at {quoted(self.time)} "
                f"{quoted(visit)}. Each subject may have one row for each visit."
            )
        if self.kind == "unstructured":
            return self._learn_visits(subjects, times)
        whole = np.round(gaps / gaps.min())
        is_on_grid = bool(np.abs(gaps / gaps.min() - whole).max() < 1e-6)
        self.step = 1.0 if self.visits else float(gaps.min() if is_on_grid else np.median(gaps))
        self.is_signed = bool((gaps % 2).any()) if self.visits else is_on_grid
        self.lag = float(np.median(gaps)) / self.step
        firsts = np.full(len(labels), np.inf)
        np.minimum.at(firsts, subjects, times)
        steps: Floats = (times - firsts[subjects]) / self.step
        return np.round(steps) if is_on_grid and self.is_signed else steps

    def _learn_visits(self, subjects: Positions, times: Floats) -> Floats:
        used, positions = np.unique(times.astype(np.intp), return_inverse=True)
        self.visits = [self.visits[j] for j in used]
        if len(used) > MAX_VISITS:
            raise ModelError(
                "residual='unstructured' has a parameter for each pair of visits, and there are "
                f"{len(used):,} visits; the limit is {MAX_VISITS}. Use the planned visits as time, or "
                "residual='ar1'."
            )
        seen = np.zeros((subjects.max() + 1, len(used)))
        seen[subjects, positions] = 1.0
        for first, second in np.argwhere(np.einsum("ij,ik->jk", seen, seen) == 0)[:1]:
            raise DataError(
                f"no subject has both the visits {quoted(self.visits[first])} and "
                f"{quoted(self.visits[second])}, so their covariance cannot be estimated. Merge visits, or "
                "use residual='ar1'."
            )
        if len(seen) <= len(used):
            raise DataError(
                f"an unstructured covariance of {len(used)} visits needs more than {len(seen)} subjects."
            )
        return positions.astype(np.float64)

    def model(self) -> dict[str, Any]:
        """``mixed::repeated::Residual``."""
        fields = {"start": 0.4 ** (1 / self.lag)} if self.kind == "ar1" else {"n_visits": len(self.visits)}
        return {self.kind: fields}

    def add_to(self, table: Compiled, label: str, scale: float) -> None:
        """`scale` is that of the outcome in the core."""
        if self.kind == "ar1":
            param = table.add([Parameter(f"{label}.ar1", "~1")], "correlation")[0]
            table.bound(param, lower=None if self.is_signed else math.ulp(1.0))
            return
        names = [f"{label}.{visit}" for visit in self.visits]
        rows = [Parameter(first, "~~", second) for j, first in enumerate(names) for second in names[j:]]
        table.add(rows, {"covariance": {"matrix": (scale * self.unit * np.eye(len(names))).tolist()}})
