"""Which of the caller's rows a fit uses, and why the others were left out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats, Positions
from latentia.data.withheld import withheld
from latentia.errors import DataError


@dataclass
class Rows:
    index: "pd.Index[Any]"
    #: The positions of the rows in use, in the fit's order; None for all, as they came.
    used: Positions | None = None
    #: Counts by reason, such as ``{"a missing covariate": 3}``.
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def n_used(self) -> int:
        return len(self.index if self.used is None else self.used)

    def as_saved(self, with_rows: bool) -> Any:
        return self if with_rows else withheld(n_used=self.n_used, dropped=self.dropped)

    def mask(self) -> Flags | None:
        """For each of the caller's rows, whether it is in use; None if all are."""
        if self.used is None:
            return None
        mask = np.zeros(len(self.index), dtype=bool)
        mask[self.used] = True
        return mask

    def select(self, values: Any) -> Any:
        """From one value for each of the caller's rows to one for each row in use."""
        return values if self.used is None else values[self.used]

    def in_order(self, masked: Any) -> Any:
        """From one value for each row of `mask`, in the caller's order, to the fit's order."""
        return masked if self.used is None else masked[np.argsort(np.argsort(self.used))]

    def drop(self, unusable: Flags, reason: str) -> None:
        """Leave out the rows flagged in `unusable`, which has one entry for each of the caller's rows."""
        unusable = self.select(unusable)
        if count := int(np.count_nonzero(unusable)):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.reorder(np.flatnonzero(~unusable))
            if not self.n_used:
                reasons = "; ".join(f"{count:,} with {reason}" for reason, count in self.dropped.items())
                raise DataError(f"no rows are left to fit ({reasons}).")

    def keep(self, usable: Flags) -> None:
        """Keep the flagged ones among the caller's rows, without a reason. None need be left."""
        if not (usable := self.select(usable)).all():
            self.reorder(np.flatnonzero(usable))

    def reorder(self, positions: Positions) -> None:
        """Keep these of the rows in use, in this order."""
        self.used = positions if self.used is None else self.used[positions]

    def frame(self, values: Floats, columns: list[str]) -> pd.DataFrame:
        """Results for the rows in use, laid out on all of the caller's rows with NaN for the rest."""
        if self.used is not None:
            spread = np.full((len(self.index), values.shape[1]), np.nan, order="F")
            spread[self.used] = values
            values = spread
        return pd.DataFrame(values, index=self.index, columns=columns, copy=False)
