"""A request for simulated rows, with the steps that every model's simulation shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, Positions
from latentia.data.frame import Frame
from latentia.errors import DataError, ModelError, listing

#: Rows × columns.
MAX_VALUES = 500_000_000


@dataclass
class Draw:
    """What `Fit.simulate` hands to a model's ``_simulate``."""

    #: The number of rows, or of subjects or clusters in a model that has them. None is as fitted.
    n: int | None
    random: np.random.Generator
    #: The rows whose covariates the user wants, if any.
    data: Frame | None = None

    @classmethod
    def of(cls, n: object, seed: object, data: Any = None) -> "Draw":
        count = None if n is None else options.whole("n", n, 1, MAX_VALUES)
        return cls(count, np.random.default_rng(options.seed(seed)), None if data is None else Frame(data))

    def size(self, fitted: int, width: int) -> int:
        """`n`, by default the `fitted` number, if that many times `width` values are within the limit."""
        n = fitted if self.n is None else self.n
        if n * width > MAX_VALUES:
            raise ModelError(f"n={n:,} would make {n * width:,} values; the limit is {MAX_VALUES:,}.")
        return n

    def given(
        self, names: Sequence[str], fitted: Frame | None, used: Any = None, subject: str | None = None
    ) -> pd.DataFrame:
        """The columns that a model takes as given, from `data` or else from the `fitted` frame.

        `used` has the positions of the fitted rows in use, or is None for all. Without `n` the rows
        stay as they are. With it, `n` rows are drawn with replacement, or `n` whole subjects, who
        are numbered from 1. Rows of `data` with a gap in these columns are refused.
        """
        names = list(dict.fromkeys([*([subject] if subject else []), *names]))
        if (frame := fitted if self.data is None else self.data) is None:
            raise DataError(
                f"the model takes {listing(names)} as given, and a saved fit holds no frame. Pass rows with "
                "those columns: fit.simulate(data=rows)."
            )
        frame.require(names)
        given = pd.DataFrame({name: frame.column(name).array for name in names}, pd.RangeIndex(frame.n_rows))
        if self.data is None and used is not None:
            given = given.iloc[np.sort(used)]
        if self.data is not None and (gaps := given.columns[given.isna().any()].tolist()):
            raise DataError(f"data has missing values in {listing(gaps)}. Leave out those rows.")
        if self.n is not None and subject is None:
            given = given.iloc[self.random.integers(len(given), size=self.size(0, len(names) + 1))]
        elif self.n is not None:
            rows, numbers = self.whole_units(pd.factorize(given[subject])[0], len(names) + 1)
            given = given.iloc[rows].assign(**{str(subject): numbers + 1})
        return given.reset_index(drop=True)

    def whole_units(self, units: Positions, width: int) -> tuple[Positions, Positions]:
        """The rows of `n` units drawn with replacement, and each row's new unit. `units` has the old ones."""
        order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
        chosen = self.random.integers(len(sizes), size=self.size(len(sizes), width * int(sizes.mean() + 1)))
        numbers = np.repeat(np.arange(len(chosen)), sizes[chosen])
        shifts = (sizes.cumsum() - sizes)[chosen] - (sizes[chosen].cumsum() - sizes[chosen])
        return order[np.arange(len(numbers)) + shifts[numbers]], numbers

    def categories(self, probabilities: Floats) -> Positions:
        """One position for each row of rows × categories."""
        limits = probabilities.cumsum(axis=1)
        uniform = self.random.random(len(limits)) * limits[:, -1]
        return np.asarray((uniform[:, None] >= limits[:, :-1]).sum(axis=1), dtype=np.intp)


def labelled(codes: Positions, levels: Sequence[Any], ordered: bool = False) -> Any:
    """A column in the user's codes, which is read back with its levels in this order. -1 is missing."""
    column = pd.Categorical.from_codes(codes, pd.Index(list(levels), tupleize_cols=False), ordered=ordered)
    is_plain = not ordered and column.categories.is_monotonic_increasing and not isinstance(levels[0], str)
    return np.asarray(column) if is_plain else column
