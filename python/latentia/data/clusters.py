"""Whether variables vary within clusters as their level requires."""

from collections.abc import Sequence

import numpy as np

from latentia.arrays import Flags, Floats, Labels, Positions
from latentia.data.frame import Frame
from latentia.errors import DataError, listing, quoted


class Clusters:
    """The cluster of some of a frame's rows, which are at these `positions`."""

    def __init__(self, labels: Labels | Positions, positions: Positions, frame: Frame) -> None:
        used = np.bincount(labels) > 0
        #: Numbered from 0 without gaps.
        self.codes: Labels = (np.cumsum(used) - 1).astype(np.uint32)[labels]
        self.count = int(used.sum())
        self._positions, self._frame = positions, frame

    def require_variation(self, values: Floats, names: Sequence[str], place: str) -> None:
        if flat := [
            name for name, column in zip(names, values.T, strict=True) if not self._differs(column).any()
        ]:
            raise DataError(
                f"{listing(flat)} does not vary within any cluster{place}, so it cannot be at level 1. Use "
                "it at level 2 only."
            )

    def require_constant(self, values: Floats, names: Sequence[str]) -> None:
        for name, column in zip(names, values.T, strict=True):
            for row in np.flatnonzero(self._differs(column))[:1]:
                other = np.flatnonzero((self.codes == self.codes[row]) & ~np.isnan(column))[-1]
                first, second = (
                    f"{column[at]:.10g} in row {self._frame.row(int(self._positions[at]))}"
                    for at in (row, other)
                )
                raise DataError(
                    f"{quoted(name)} is only at level 2, but it varies within a cluster: it is {first} and "
                    f"{second}. Use its cluster mean, or name it at level 1 too."
                )

    def _differs(self, column: Floats) -> Flags:
        """For each row, whether it differs from its cluster's last value by more than rounding."""
        last, seen = np.full(self.count, np.nan), column == column
        last[self.codes[seen]] = column[seen]
        high, low = (extreme.reduce(column, initial=np.nan) for extreme in (np.fmax, np.fmin))
        differs: Flags = np.abs(column - last[self.codes]) > 1e-12 * (high - low) + 1e-15 * abs(high)
        return differs
