"""Long data as series: the order of each subject's rows, and the steps between them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats, Positions
from latentia.data.codes import COMMON_CODES
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import distinct_values, mostly_numbers, read_numeric
from latentia.data.rows import Rows
from latentia.data.subjects import read_subjects
from latentia.errors import DataError, ModelError, quoted

#: Of all series together, with their gaps.
MAX_STEPS = 50_000_000
#: Times are not on a grid if the typical distance between two rows is more steps than this.
MOST_TYPICAL_STEPS = 10
#: With a smaller share of rows one step after the last, the step may come from a few inexact times.
FEWEST_SINGLE_STEPS = 0.1
#: In steps: how far a time may lie from the grid, as when months are written as 2001.083.
TOLERANCE = 0.02


@dataclass
class Clock:
    """How rows become steps. It holds no rows."""

    subject: str | None
    time: str | None
    #: What times are counted in: "number", "seconds", "months", "periods" or "levels".
    unit: str = "number"
    #: The length of a step; 0 if each row is one.
    step: float = 0.0
    #: Why the steps may not be those that the user means.
    doubt: str = ""

    @classmethod
    def learn(cls, subject: object, time: object, frame: Frame, rows: Rows, codes: MissingCodes) -> "Clock":
        """Find the step. Drops the rows without a subject or a time."""
        names = [_one_name(option, name) for option, name in (("subject", subject), ("time", time))]
        if names[0] is not None and names[0] == names[1]:
            raise ModelError(f"{quoted(time)} cannot be both the subject and the time.")
        frame.require([name for name in names if name is not None])
        clock = cls(names[0], names[1], "number" if names[1] is None else _unit(frame.column(names[1])))
        subjects, times = clock._read(frame, codes)
        rows.drop(subjects < 0, "a missing subject")
        rows.drop(np.isnan(times), "a missing time")
        if clock.time is not None:
            if clock.unit == "number":
                _refuse_codes(clock.time, times, codes)
            order, is_later = clock._sorted(subjects, times, frame)
            clock.step = _step(distances := np.diff(times[order])[is_later[1:]])
            clock.doubt = clock._doubt(times[order], distances)
        elif clock.subject is None and _is_shuffled(frame.index):
            clock.doubt = (
                "the rows are taken as consecutive steps, but the dates in their index do not rise. Sort "
                "them, or make the index a column and name it in time."
            )
        return clock

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.subject, self.time) if name is not None]

    def warnings(self) -> list[str]:
        return [self.doubt] * bool(self.doubt)

    def _doubt(self, times: Floats, distances: Floats) -> str:
        start = f"the times in {quoted(self.time)}"
        if not self.step:
            return (
                f"{start} are not evenly spaced, so they give only the order: each row is one step. To allow "
                "for the distances, round the times to a grid."
            )
        if self.unit == "number" and _are_date_codes(times) and (distances > 60).any():
            return (
                f"{start} look like dates written as numbers, such as {times[0]:.0f}, so the end of a month "
                "or year counts as a long gap. If they are, convert them with pandas.to_datetime."
            )
        if len(distances) and np.mean(distances < 1.5 * self.step) < FEWEST_SINGLE_STEPS:
            return (
                f"{start} make one step {self.facts()[0][1]}, but rows are typically "
                f"{np.median(distances) / self.step:.0f} steps apart. The estimates are for one step, not "
                "for the change from row to row. If a time is mistyped or inexact, round the times to a grid."
            )
        return ""

    def facts(self) -> list[list[str]]:
        if not self.step:
            return [["One step", "a row"]]
        length = f"{self.step:g}" + ("" if self.unit == "number" else f" {self.unit[:-1]}(s)")
        if self.unit == "seconds":
            length = str(pd.Timedelta(seconds=self.step)).removesuffix(" 00:00:00").removeprefix("0 days ")
        return [[f"One step of {self.time}", length]]

    def arrange(self, frame: Frame, rows: Rows, codes: MissingCodes) -> tuple[Positions, Floats]:
        """Sort `rows` by subject and time. Returns the subject and the step of each of the frame's rows.

        Steps are counted over all rows, so that one that is not in use leaves a gap.
        """
        frame.require(self.columns)
        subjects, times = self._read(frame, codes)
        order, is_later = self._sorted(subjects, times, frame)
        distances = np.diff(times[order], prepend=np.nan) / self.step if self.step else np.ones(len(order))
        whole = np.where(is_later, np.round(distances), 0)
        if (off := is_later & ((np.abs(distances - whole) > TOLERANCE) | (whole < 1))).any():
            raise DataError(
                f"time {self._value(frame, self.time, order[off][0])} is not a whole number of steps after "
                f"the time before it. In the fitted data, one step is {self.facts()[0][1]}."
            )
        if whole.sum() > MAX_STEPS:
            raise DataError(
                f"with their gaps the series have {whole.sum():,.0f} steps; the limit is {MAX_STEPS:,}. The "
                f"longest gap ends in row {frame.row(int(order[whole.argmax()]))}."
            )
        steps = np.zeros(frame.n_rows)
        steps[order] = whole.cumsum()
        mask = rows.mask()
        order = order if mask is None else order[mask[order]]
        bounds = bounds_of(subjects[order])
        steps[order] -= np.repeat(steps[order[bounds[:-1]]], np.diff(bounds))
        rows.used = None if np.array_equal(order, np.arange(frame.n_rows)) else order
        return subjects, steps

    def _read(self, frame: Frame, codes: MissingCodes) -> tuple[Positions, Floats]:
        subjects = read_subjects(self.subject, frame, codes)
        subjects = np.zeros(frame.n_rows, dtype=np.intp) if subjects is None else subjects
        if self.time is None:
            return subjects, np.arange(frame.n_rows, dtype=np.float64)
        column = frame.column(self.time)
        if (unit := _unit(column)) != self.unit and {unit, self.unit} != {"seconds", "months"}:
            raise DataError(f"time column {quoted(self.time)} is of another type than in the fitted data.")
        if self.unit != "number":
            return subjects, np.where(column.isna(), np.nan, _counted(column, self.unit))
        try:
            times = read_numeric(frame, [self.time], codes.only_by_column())[:, 0]
        except DataError:
            if mostly_numbers(distinct_values(self.time, column)[1][:1000]):
                raise
            raise DataError(
                f"time column {quoted(self.time)} holds text, whose order is unknown. Make it numbers, dates "
                "(pandas.to_datetime) or an ordered categorical."
            ) from None
        if (endless := np.isinf(times)).any():
            raise DataError(
                f"time column {quoted(self.time)} is infinite in row {frame.row(int(endless.argmax()))}."
            )
        return subjects, times

    def _sorted(self, subjects: Positions, times: Floats, frame: Frame) -> tuple[Positions, Flags]:
        """The rows that have a place, in order, and whether each follows one of its own subject."""
        order = np.flatnonzero((subjects >= 0) & ~np.isnan(times))
        changes = np.diff(subjects[order])
        if ((changes < 0) | ((changes == 0) & (np.diff(times[order]) < 0))).any():
            order = order[np.lexsort((times[order], subjects[order]))]
        is_later = np.diff(subjects[order], prepend=-1) == 0
        for second in np.flatnonzero(is_later & (np.diff(times[order], prepend=np.nan) == 0))[:1]:
            row = order[second]
            whose = f"subject {self._value(frame, self.subject, row)}" if self.subject else "the series"
            remedy = "" if self.subject else " If the data hold several series, they need a subject."
            raise DataError(
                f"{whose} has time {self._value(frame, self.time, row)} twice, in rows "
                f"{frame.row(int(order[second - 1]))} and {frame.row(int(row))}. Keep one of them.{remedy}"
            )
        return order, is_later

    @staticmethod
    def _value(frame: Frame, name: str | None, row: int) -> str:
        value = frame.column(str(name)).iloc[[row]].tolist()[0]
        return quoted(value) if isinstance(value, str) else str(value)


def _refuse_codes(name: str, times: Floats, codes: MissingCodes) -> None:
    """A time of -99 or 999, far from all others, would pass for a long gap."""
    if (COMMON_CODES - {9, -9}) & {np.nanmin(times), np.nanmax(times)}:
        found = codes.undeclared(name, *np.unique(times, return_counts=True))
        if found := [code for code in found if abs(code) != 9]:
            raise DataError(codes.question(name, found, by_column=True))


def bounds_of(subjects: Positions) -> Positions:
    """Where each run of equal subjects begins, and the last ends."""
    return np.append(np.flatnonzero(np.diff(subjects, prepend=-1)), len(subjects))


def _is_shuffled(index: "pd.Index[Any]") -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and not index.is_monotonic_increasing


def _are_date_codes(times: Floats) -> bool:
    """Whether all are like 202012, or like 20201231."""
    if not len(times) or not 1e5 < times[0] < 1e8 or (times % 1).any():
        return False
    months, days = np.divmod(times, 100) if times[0] > 1e7 else (times, np.ones(1))
    ranges = [(months // 100, 1700, 2200), (months % 100, 1, 12), (days, 1, 31)]
    return all(low <= part.min() and part.max() <= high for part, low, high in ranges)


def _one_name(option: str, name: object) -> str | None:
    if not isinstance(name, str | None):
        raise ModelError(f"{option} must be the name of one column, not {quoted(name)}.")
    return name


def _dates(column: "pd.Series[Any]") -> "pd.Series[Any]":
    column = column.infer_objects()
    return pd.to_datetime(column, utc=True) if column.dtype == object else column


def _unit(column: "pd.Series[Any]") -> str:
    if isinstance(column.dtype, pd.PeriodDtype):
        return "periods"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return (
            "levels" if column.dtype.ordered and column.dtype.categories.dtype.kind not in "fiu" else "number"
        )
    if column.dtype.kind == "m":
        return "seconds"
    if column.dtype.kind != "M" and pd.api.types.infer_dtype(column) not in ("date", "datetime"):
        return "number"
    dates = _dates(column).dropna().dt
    is_monthly = (dates.is_month_end.all() or dates.day.nunique() == 1) and dates.hour.nunique() == 1
    return "months" if is_monthly and dates.date.nunique() == column.nunique() else "seconds"


def _counted(column: "pd.Series[Any]", unit: str) -> Any:
    if unit in ("levels", "periods"):
        return column.cat.codes if unit == "levels" else column.array.asi8
    if column.dtype.kind != "m":
        column = _dates(column)
        if unit == "months":
            return (12 * column.dt.year + column.dt.month).to_numpy(np.float64, na_value=np.nan)
        # A day with a change of the clocks is one day.
        if column.dt.tz is not None and column.dt.hour.nunique() == 1:
            column = column.dt.tz_localize(None)
        column = column - column.min()
    return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def _step(distances: Floats) -> float:
    """The longest step of which all distances are multiples, or 0 if they are on no grid."""
    if not len(distances):
        return 1.0
    least = distances.min()
    if least >= 1 and distances.max() < 2**53 and not (distances % 1).any():
        step = float(np.gcd.reduce(distances.astype(np.int64)))
    else:
        step = float(distances[distances < 1.5 * least].mean())
    counts = distances / step
    is_even = (np.abs(counts - np.round(counts)) <= TOLERANCE).all()
    return step if is_even and np.median(counts) <= MOST_TYPICAL_STEPS else 0.0
