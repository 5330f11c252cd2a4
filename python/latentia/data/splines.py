"""Natural cubic splines of a variable, with the columns of R's ``ns()``."""

import math
from dataclasses import dataclass

import numpy as np

from latentia.arrays import Floats
from latentia.errors import DataError, quoted
from latentia.syntax.formula import Variable


@dataclass
class Spline:
    """Combinations of B-splines without curvature at the ends, continued as straight lines."""

    #: The interior knots between the two ends.
    knots: Floats
    #: Powers × pieces × columns: the piece below the first knot, then the one from each knot.
    pieces: Floats

    @classmethod
    def of(cls, values: Floats, counts: Floats, variable: Variable) -> "Spline":
        low, high = variable.boundary or (values.min(), values.max())
        inside = (low <= values) & (values <= high)
        shares = np.arange(1, variable.degree) / variable.degree
        inner = np.array(variable.knots)
        if not variable.knots and inside.any():
            inner = quantiles(values[inside], counts[inside], shares)
        knots = np.r_[low, inner, high]
        # Derivatives divide by the cube of a gap.
        if len(inner) != len(shares) or not (np.diff(knots) > max(1e-14 * (high - low), 1e-90)).all():
            raise DataError(
                f"{quoted(variable.label)} needs distinct knots between {low:g} and {high:g}. Ask for fewer "
                "columns, or give knots = c(...)."
            )
        # The first B-spline is left to the intercept.
        taylor = np.array([_at_knots(knots, k)[:, 1:] / math.factorial(k) for k in range(4)])
        straight = np.linalg.qr(taylor[2, [0, -1]].T + 0.0, mode="complete")[0][:, 2:]
        pieces = (taylor @ straight)[:, [0, *range(len(knots))]]
        pieces[2:, [0, -1]] = 0
        return cls(knots, pieces)

    def column(self, values: Floats, number: int) -> Floats:
        """Columns count from 1."""
        piece = np.searchsorted(self.knots, values, side="right")
        distance = values - self.knots[np.maximum(piece - 1, 0)]
        a, b, c, d = self.pieces[:, :, number - 1][:, piece]
        return np.asarray(a + distance * (b + distance * (c + distance * d)))


def quantiles(values: Floats, frequency: Floats, shares: Floats) -> Floats:
    """Those of the values, each repeated as often as its frequency says."""
    order = np.argsort(values)
    totals = frequency[order].cumsum()
    ranks = shares * (totals[-1] - 1)
    low, high = (values[order][np.searchsorted(totals, rank(ranks), "right")] for rank in (np.floor, np.ceil))
    return np.asarray(low + ranks % 1 * (high - low))


def _at_knots(knots: Floats, derivative: int) -> Floats:
    """Knots × cubic B-splines, by Cox and de Boor's recurrence. Derivatives look right, the last left."""
    padded, at = np.pad(knots, 3, mode="edge"), knots[:, None]
    basis = np.eye(len(padded) - 1)[3 + np.minimum(np.arange(len(knots)), len(knots) - 2)]
    for degree in (1, 2, 3):
        starts, ends = padded[:-degree], padded[degree:]
        scaled = basis / np.where(ends > starts, ends - starts, np.inf)
        rising, falling = (degree, -degree) if degree > 3 - derivative else (at - starts, ends - at)
        basis = (rising * scaled)[:, :-1] + (falling * scaled)[:, 1:]
    return np.asarray(basis)
