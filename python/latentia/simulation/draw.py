"""A request for simulated rows, with the steps that every model's simulation shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        self,
        names: Sequence[str],
        fitted: Frame | None,
        used: Any = None,
        subject: str | None = None,
        weights: Floats | None = None,
        n_units: int = 0,
    ) -> pd.DataFrame:
        """The columns that a model takes as given, from `data` or else from the `fitted` frame.

        `used` has the positions of the fitted rows in use, or is None for all. Without `n` the rows
        stay as they are. With it, `n` rows are drawn with replacement, or `n` whole subjects, who
        are numbered from 1. Fitted rows with `weights` are always drawn, by default `n_units` of them.
        """
        names = list(dict.fromkeys([*([subject] if subject else []), *names]))
        if self.data is not None and not names:
            raise ModelError("the model takes no column as given, so data has no use. Give n.")
        if (frame := fitted if self.data is None else self.data) is None:
            raise DataError(
                f"the model takes {listing(names)} as given, and a saved fit does not have them. Pass rows "
                "with those columns: fit.simulate(data=rows)."
            )
        frame.require(names)
        given = pd.DataFrame({name: frame.column(name).array for name in names}, pd.RangeIndex(frame.n_rows))
        if self.data is not None:
            weights, n_units = None, 0
            if gaps := given.columns[given.isna().any()].tolist():
                raise DataError(f"data has missing values in {listing(gaps)}. Leave out those rows.")
        elif used is not None:
            given = given.iloc[np.sort(used)]
            weights = None if weights is None else weights[np.argsort(used)]
        if self.n is not None or weights is not None:
            units = np.arange(len(given)) if subject is None else pd.factorize(given[subject])[0]
            draw = replace(self, n=self.size(n_units or int(units.max()) + 1, 1))
            rows, numbers = draw.whole_units(units, len(names) + 1, weights)
            given = given.iloc[rows].assign(**({subject: numbers + 1} if subject else {}))
        return given.reset_index(drop=True)

    def whole_units(
        self, units: Positions, width: int, weights: Floats | None = None
    ) -> tuple[Positions, Positions]:
        """The rows of `n` units drawn with replacement, and each row's new unit. `units` has the old ones."""
        order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
        shares = None if weights is None else np.bincount(units, weights) / sizes
        count = self.size(len(sizes), width * round(sizes.mean()))
        chosen = self.random.choice(len(sizes), count, p=None if shares is None else shares / shares.sum())
        numbers = np.repeat(np.arange(len(chosen)), sizes[chosen])
        shifts = (sizes.cumsum() - sizes)[chosen] - (sizes[chosen].cumsum() - sizes[chosen])
        return order[np.arange(len(numbers)) + shifts[numbers]], numbers

    def categories(self, probabilities: Floats) -> Positions:
        """One position for each row of rows × categories."""
        limits = probabilities.cumsum(axis=1)
        uniform = self.random.random(len(limits)) * limits[:, -1]
        return np.asarray((uniform[:, None] >= limits[:, :-1]).sum(axis=1), dtype=np.intp)


def apportioned(total: int, shares: Sequence[float]) -> list[int]:
    """Whole numbers in these proportions, with this sum."""
    ends = np.round(np.cumsum(shares) / sum(shares) * total)
    return [int(size) for size in np.diff(ends, prepend=0)]


def labelled(codes: Any, levels: Sequence[Any], ordered: bool = False) -> Any:
    """A column in the user's codes, which is read back with its levels in this order. -1 is missing."""
    column = pd.Categorical.from_codes(
        codes.astype(np.intp), pd.Index(list(levels), tupleize_cols=False), ordered=ordered
    )
    is_plain = not ordered and column.categories.is_monotonic_increasing and not isinstance(levels[0], str)
    return np.asarray(column) if is_plain else column
