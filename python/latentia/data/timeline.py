"""The time axis of a hazard: its baseline's columns, and the points at which it is integrated."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from latentia import options
from latentia.arrays import Floats, Labels, Positions
from latentia.data.splines import Spline, quantiles
from latentia.errors import DataError, ModelError, quoted
from latentia.syntax.formula import Variable

MAX_KNOTS = 30
#: Gauss–Legendre points over a Weibull span, and between two knots.
N_WHOLE, N_PIECE = 20, 7
#: Default knots leave at least this many events between them.
EVENTS_PER_PIECE = 15


class Points(NamedTuple):
    """Each span begins with its end, at a weight of 1."""

    spans: Positions
    times: Floats
    weights: Floats
    bounds: Labels


@dataclass
class Timeline:
    #: "weibull", "piecewise" or "spline".
    baseline: str
    #: The core's unit of time.
    unit: float
    knots: Floats
    spline: Spline | None = None
    #: The hazard is 0 before this time. The data say nothing of a flexible baseline before the first entry.
    start: float = 0.0

    @classmethod
    def of(
        cls, baseline: str, knots: Any, ends: Floats, happened: Floats, frequency: Floats, variable: Variable
    ) -> "Timeline":
        """`happened` has the times of the events, each with its `frequency`."""
        if baseline == "weibull":
            if knots is not None:
                raise ModelError("knots are for baseline='piecewise' or 'spline'.")
            return cls(baseline, float(ends.mean()), np.empty(0))
        if knots is None:
            count = min(max(int(frequency.sum()) // EVENTS_PER_PIECE, 1), 7 if baseline == "piecewise" else 4)
            cuts = np.unique(quantiles(happened, frequency, np.arange(1, count) / count))
            # Among tied times, two quantiles can have no event between them.
            cuts = cuts[np.diff(np.searchsorted(np.sort(happened), cuts, "right"), prepend=0) > 0]
            cuts = cuts[(cuts < happened.max()) & ((cuts > happened.min()) | (baseline == "piecewise"))]
        else:
            given = options.several(knots)
            if len(given) > MAX_KNOTS or not all(
                isinstance(knot, int | float) and 0 < knot < np.inf for knot in given
            ):
                raise ModelError(f"knots must be at most {MAX_KNOTS} positive numbers, not {quoted(knots)}.")
            cuts = np.unique(np.array(given, dtype=float))
        counts, edges = (
            np.bincount(np.searchsorted(cuts, happened), minlength=len(cuts) + 1),
            [0, *cuts, np.inf],
        )
        for piece in np.flatnonzero(counts == 0):
            raise DataError(
                f"no event has a time {quoted(variable.label)} above {edges[piece]:g} and up to "
                f"{edges[piece + 1]:g}, so the hazard there is unknown. Leave out a knot."
            )
        if baseline == "piecewise":
            return cls(baseline, float(ends.mean()), cuts)
        spline = Spline.of(happened, frequency, variable._replace(degree=len(cuts) + 1, knots=tuple(cuts)))
        return cls(baseline, float(ends.mean()), spline.knots, spline)

    @property
    def n_columns(self) -> int:
        return len(self.knots) + (self.spline is None)

    def columns(self, times: Floats) -> Floats:
        """Those of the log baseline hazard. An interval includes its upper knot."""
        if self.spline is None:
            return np.eye(self.n_columns)[np.searchsorted(self.knots, times)]
        return np.column_stack(
            [np.ones(len(times)), *(self.spline.column(times, j) for j in range(1, self.n_columns))]
        )

    def points(self, ends: Floats, is_moving: bool, fineness: int = 1) -> Points:
        """For spans up to `ends`. Unless the rest of the hazard `is_moving`, one point may be exact."""
        count = 1 if not (is_moving or self.spline) else N_WHOLE if self.baseline == "weibull" else N_PIECE
        nodes, weights = leggauss(count * fineness)
        nodes, weights = (nodes + 1) / 2, weights / 2
        if self.baseline == "weibull":
            # In the root of time, a hazard that is infinite at 0 is much smoother.
            nodes, weights = nodes**2, 2 * nodes * weights
        return self._spread(ends, nodes, weights)

    def cells(self, ends: Floats, count: int) -> Points:
        """The middles of cells, `count` between any two knots, which are shorter at the start."""
        edges = np.linspace(0, 1, count + 1) ** (2 if self.baseline == "weibull" else 1)
        return self._spread(ends, (edges[1:] + edges[:-1]) / 2, np.diff(edges))

    def _spread(self, ends: Floats, nodes: Floats, weights: Floats) -> Points:
        lows = np.append(self.start, self.knots)
        lengths = (np.minimum(ends[:, None], np.append(self.knots, np.inf)) - lows)[:, :, None]
        times = np.column_stack([ends, (lows[:, None] + lengths * nodes).reshape(len(ends), -1)])
        sizes = np.column_stack([ends > 0, (lengths * weights).reshape(len(ends), -1)])
        kept = sizes > 0
        bounds = np.append(0, kept.sum(axis=1).cumsum()).astype(np.uint32)
        return Points(np.nonzero(kept)[0], times[kept], sizes[kept], bounds)
