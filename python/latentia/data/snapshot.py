"""The frame that was fitted, kept for analyses that need more of its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Positions
from latentia.data.frame import Frame
from latentia.data.missing import NaValues
from latentia.data.rows import Rows
from latentia.errors import DataError, listing, quoted

_REMEDY = "Pass the frame that was fitted, with the new columns added and its index kept."


@dataclass
class Snapshot:
    """A view of the caller's frame as it was. It shares the columns' memory, and is never saved."""

    frame: Frame | None = None
    na_values: NaValues = None

    @classmethod
    def of(cls, data: Any, na_values: NaValues) -> "Snapshot":
        if isinstance(data, pd.DataFrame):
            data = data.copy(deep=False)
        elif hasattr(data, "clone"):
            data = data.clone()
        return cls(Frame(data), na_values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (None, self.na_values)

    def as_saved(self, with_rows: bool) -> "Snapshot":
        return Snapshot(None, self.na_values)

    def __deepcopy__(self, memo: object) -> "Snapshot":
        return self

    def read(
        self,
        data: Any,
        names: Sequence[str],
        rows: Rows,
        columns: Sequence[str],
        is_fitted: Callable[[pd.DataFrame], bool],
    ) -> pd.DataFrame:
        """The columns `names` of `data`, or of the fitted frame, for each of the fit's `rows` in use.

        `is_fitted` says whether the model's `columns`, in those rows, hold what was fitted.
        """
        frame = self._own(names) if data is None else Frame(data)
        frame.require(names)
        positions = _match(rows, frame)
        if all(name in frame for name in columns):
            if not is_fitted(_take(frame, columns, positions)):
                what = (
                    "the fitted frame was changed in place"
                    if data is None
                    else "data is not in the fitted order"
                )
                raise DataError(
                    f"{what}, or its values of {listing(columns, 4)} differ from those fitted. {_REMEDY}"
                )
        else:
            self._check_shared(frame, positions, rows)
        return _take(frame, names, positions)

    def _own(self, names: Sequence[str]) -> Frame:
        if self.frame is None:
            raise DataError("a fit that was saved or sent elsewhere holds no frame. Pass it as data.")
        for name in names:
            if name not in self.frame:
                raise DataError(
                    f"{quoted(name)} was not a column of the frame when it was "
                    f"fitted.{self.frame.hint(name)} If it is in another frame, or was added since, pass "
                    "that frame as data."
                )
        return self.frame

    def _check_shared(self, frame: Frame, positions: Positions, rows: Rows) -> None:
        """Labels of their own identify rows. Mere row numbers need a column that confirms them."""
        is_numbered = any(frame.index.equals(pd.RangeIndex(first, first + frame.n_rows)) for first in (0, 1))
        is_confirmed = not is_numbered and frame.index.is_unique
        fitted = rows.select(np.arange(len(rows.index)))
        for name in frame.names:
            if self.frame is not None and name in self.frame:
                new, old = _values(frame, name, positions), _values(self.frame, name, fitted)
                if not new.equals(old):
                    raise DataError(
                        f"column {quoted(name)} of data differs from the fitted frame's, so its rows may be "
                        f"in another order. {_REMEDY}"
                    )
                is_confirmed |= not old.equals(_values(self.frame, name, np.roll(fitted, 1)))
        if not is_confirmed:
            raise DataError(
                "data has neither the fitted columns nor unique row labels, so nothing shows that its rows "
                f"are the fitted ones. {_REMEDY}"
            )


def _match(rows: Rows, frame: Frame) -> Positions:
    """Where each row in use is in `frame`."""
    if frame.index.equals(rows.index):
        return np.arange(frame.n_rows) if rows.used is None else rows.used
    labels = rows.select(rows.index)
    if not (frame.index.is_unique and labels.is_unique) or frame.index.nlevels != labels.nlevels:
        raise DataError(
            f"the index of data is not the fitted one, and their labels do not identify rows. {_REMEDY}"
        )
    positions: Positions = frame.index.get_indexer(labels)
    if (absent := positions < 0).any():
        raise DataError(
            f"data lacks {absent.sum():,} of the fitted rows, such as {quoted(labels[absent].tolist()[0])}. "
            f"{_REMEDY} To leave a row out, make its values missing."
        )
    return positions


def _values(frame: Frame, name: str, positions: Positions) -> "pd.Series[Any]":
    """Equal for equal values, whatever their type."""
    return pd.Series(
        _take(frame, [name], positions)[name].to_numpy(dtype=object, na_value=np.nan), dtype=object
    )


def _take(frame: Frame, names: Sequence[str], positions: Positions) -> pd.DataFrame:
    frame.require(names, len(names))
    columns = {name: frame.column(name).iloc[positions].reset_index(drop=True) for name in names}
    return pd.DataFrame(columns, copy=False).set_axis(frame.index[positions])


def by_unit(columns: pd.DataFrame, units: Positions) -> pd.DataFrame:
    """One row for each subject, numbered by `units`. A value may stand in any of the subject's rows."""
    groups = columns.groupby(units, sort=True)
    labels = columns.index[np.unique(units, return_index=True)[1]]
    for name, counts in groups.nunique().items():
        if counts.max() > 1:
            raise DataError(
                f"column {quoted(name)} varies within the subject of row "
                f"{quoted(labels.tolist()[int(np.argmax(counts > 1))])}. A subject has one class, so it "
                "needs one value: use its baseline value or its mean."
            )
    return groups.first().set_axis(labels)
