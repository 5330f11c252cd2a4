"""Numeric columns as one float64 matrix, which is the only copy that a fit makes."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.codes import COMMON_CODES, R_INTEGER_NA
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.errors import DataError, quoted

#: Squares of values beyond this overflow or underflow in products of covariances.
LARGEST = 1e50

_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\s*")


def read_numeric(frame: Frame, names: Sequence[str], codes: MissingCodes) -> Floats:
    """Rows × `names`, with NaN for missing values. Drop rows, then call `screen`."""
    frame.require(names)
    values = np.empty((frame.n_rows, len(names)), order="F")
    for position, name in enumerate(names):
        if (floats := frame.floats(name)) is not None and not codes.of(name):
            values[:, position] = floats
        else:
            read_column(frame, name, frame.column(name), codes, values[:, position])
    return values


def read_column(
    frame: Frame, name: str, column: "pd.Series[Any]", codes: MissingCodes, target: Floats
) -> None:
    """Write one column into `target`."""
    dtype, declared = column.dtype, codes.of(name)
    kind = dtype.kind
    if kind in "mMc":
        raise DataError(f"column {quoted(name)} has type {dtype}. Convert it to real numbers.")
    if kind not in "fiub":
        target[:] = _from_objects(frame, name, column, declared)
    elif isinstance(dtype, np.dtype):
        target[:] = np.asarray(column.values)
    else:
        target[:] = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if kind != "f":
        target[target == R_INTEGER_NA] = np.nan
    if declared:
        _erase_codes(name, target, codes)


def _erase_codes(name: str, values: Floats, codes: MissingCodes) -> None:
    numbers = [code for code in codes.of(name) if not isinstance(code, str)]
    # A float32 column holds -99.9 only to its own precision.
    for code in numbers:
        if code % 1:
            values[values == np.float32(code)] = code
    coded = np.isin(values, numbers)
    if coded.any():
        codes.check_declared(name, np.unique(values))
        values[coded] = np.nan


def distinct_values(name: str, column: "pd.Series[Any]") -> tuple[Any, list[Any]]:
    """Each row's position among the column's distinct values (-1 if missing), and those values.

    A categorical's values come in its own order.
    """
    dtype = column.dtype
    values: Any = column.values if isinstance(dtype, np.dtype) and dtype.kind not in "mM" else column.array
    if isinstance(dtype, np.dtype) and dtype.kind == "i" and len(values) > 500:
        low, high = int(values.min()), int(values.max())
        if high == low + 1:
            # Both ends occur and nothing lies between, so right and wrong answers need no hashing.
            return np.subtract(values, low, dtype=np.intp), [low, high]
    try:
        positions, distinct = pd.factorize(values, sort=isinstance(dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError):
        raise DataError(
            f"column {quoted(name)} holds lists or other containers, not single values."
        ) from None
    return positions, distinct.tolist()


def _from_objects(frame: Frame, name: str, column: "pd.Series[Any]", declared: list[Any]) -> Floats:
    positions, distinct = distinct_values(name, column)
    objects = pd.Series(distinct, dtype=object)
    objects[objects.isin(["", *(code for code in declared if isinstance(code, str))])] = np.nan
    parsed = pd.to_numeric(objects, errors="coerce")
    if parsed.dtype.kind == "c":
        raise DataError(f"column {quoted(name)} holds complex numbers.")
    numbers = parsed.to_numpy(dtype=np.float64, na_value=np.nan)
    for bad in np.flatnonzero(np.isnan(numbers) & objects.notna().to_numpy())[:1]:
        row = frame.row(int(np.argmax(positions == bad)))
        remedy = _remedy(name, str(distinct[bad]), has_numbers=not np.isnan(numbers).all())
        raise DataError(
            f"column {quoted(name)} must be numeric, but row {row} holds {quoted(distinct[bad])}. {remedy}"
        )
    result: Floats = np.append(numbers, np.nan)[positions]
    return result


def _remedy(name: str, text: str, has_numbers: bool) -> str:
    if re.fullmatch(r"\s*[-+]?\d{1,3}(,\d{3})+(\.\d*)?\s*", text):
        return "Read the file with thousands=',' or, if the comma is a decimal mark, with decimal=','."
    if re.fullmatch(r"\s*[-+]?[\d.]*,\d+\s*", text):
        return "Read the file with decimal=','."
    if text == name:
        return "The header seems to be repeated inside the data: drop that row."
    if re.search(r"\d", text) and not text.startswith("#"):
        return "Write such values as plain numbers, like -1.5, without units or other marks."
    if has_numbers or not text.strip():
        return f"If that means missing, pass na_values=[{quoted(text)}] here or to the reader."
    return "Recode it as numbers, such as 0/1 dummies from pandas.get_dummies."


def mostly_numbers(values: Sequence[Any]) -> bool:
    """Whether at least half of a column's distinct values are numbers, however they are written."""
    return 2 * sum(isinstance(value, str) and not _NUMBER.fullmatch(value) for value in values) <= len(values)


def are_measurements(values: Sequence[Any], most: int) -> bool:
    """Whether distinct values are mostly fractions, and more than the `most` that categories have."""
    if len(values) <= most:
        return False
    numbers = pd.to_numeric(pd.Series(values[:1000], dtype=object), errors="coerce")
    return numbers.dtype.kind == "f" and bool((numbers % 1 > 0).mean() > 0.25)


def refuse_stray_text(frame: Frame, name: str, levels: Sequence[Any], codes: MissingCodes) -> None:
    """If the `levels` of a column are text only because of a few cells, name the first of those."""
    if levels and isinstance(levels[0], str) and mostly_numbers(levels):
        read_numeric(frame, [name], codes)


def count_observed(values: Floats, positions: Sequence[int]) -> Any:
    """For each row, how many of these columns are observed. It needs no rows × columns array."""
    counts = np.zeros(len(values), dtype=np.int32)
    for position in positions:
        counts += ~np.isnan(values[:, position])
    return counts


def keep_rows(values: Floats, keep: Flags | Any) -> Floats:
    """The rows chosen by a mask, or by distinct positions, in the memory of `values`, which is spent."""
    n_rows = int(np.count_nonzero(keep)) if keep.dtype == bool else len(keep)
    memory = values.reshape(-1, order="F")
    for position in range(values.shape[1]):
        memory[position * n_rows : (position + 1) * n_rows] = values[:, position][keep]
    return memory[: n_rows * values.shape[1]].reshape((n_rows, values.shape[1]), order="F")


def screen(
    values: Floats,
    names: Sequence[str],
    codes: MissingCodes,
    *,
    varying: bool = True,
    where: str = "",
    counts: Sequence[str] = (),
) -> None:
    """Refuse infinite values, undeclared missing-value codes and, if `varying`, constant columns.

    `where` says which rows these are, as in ``" in group 'a'"``. In the columns `counts`, 9 is a value.
    """
    lows = np.fmin.reduce(values, axis=0, initial=np.nan).tolist()
    highs = np.fmax.reduce(values, axis=0, initial=np.nan).tolist()
    for position, (name, low, high) in enumerate(zip(names, lows, highs, strict=True)):
        if low < -LARGEST or high > LARGEST:
            extreme = high if high > LARGEST else low
            remedy = "Recode it as missing" if np.isinf(extreme) else f"The limit is ±{LARGEST:g}: rescale it"
            raise DataError(f"column {quoted(name)} holds {extreme:g}{where}. {remedy}, or drop those rows.")
        if low in COMMON_CODES or high in COMMON_CODES:
            found = codes.undeclared(name, *np.unique(values[:, position], return_counts=True))
            if found := [code for code in found if code != 9 or name not in counts]:
                raise DataError(codes.question(name, found))
        # Values that differ only by rounding, as 0.1 + 0.2 and 0.3 do, are constant.
        if varying and 1e-15 * abs(high) < high - low <= 1 / LARGEST:
            raise DataError(
                f"column {quoted(name)} varies by only {high - low:g}{where}. The limit is {1 / LARGEST:g}: "
                "rescale it."
            )
        if varying and not high - low > 1e-15 * abs(high):
            state = "has no observed values" if np.isnan(low) else f"is constant at {low:g}"
            raise DataError(f"column {quoted(name)} {state}{where}. Leave it out of the model.")
    if len(names) > 1 and len(values) > 10 and _ends_in_totals(values, highs):
        raise DataError(f"the last row{where} holds the totals of the rows above it. Drop that row.")


def screen_rows(
    values: Floats,
    names: Sequence[str],
    usual: Sequence[tuple[float, float]],
    codes: MissingCodes,
    counts: Sequence[str] = (),
) -> None:
    """`screen` for new rows, which may be too few to show a code. `usual` has each column's range."""
    screen(values, names, codes, varying=False, counts=counts)
    for position, name in enumerate(names):
        screen_new(values[:, position], name, usual[position], codes, is_count=name in counts)


def rounded_range(column: Floats) -> tuple[float, float]:
    """The least and greatest value, rounded inward to three digits of their distance.

    A fit keeps these when it is saved without its rows, so they are not one person's exact values.
    """
    column = column.ravel()
    low, high = float(np.fmin.reduce(column, initial=np.inf)), float(np.fmax.reduce(column, initial=-np.inf))
    if not 1e-300 < high - low < math.inf:
        return low, high
    digits = 2 - math.floor(math.log10(high - low))
    first, last, step = round(low, digits), round(high, digits), 10.0**-digits
    return round(first + step * (first < low), digits), round(last - step * (last > high), digits)


def usual_ranges(means: Iterable[float], sds: Iterable[float]) -> list[tuple[float, float]]:
    """Stand-ins for the ranges of variables of which only the moments are kept."""
    return [(mean - 4 * sd, mean + 4 * sd) for mean, sd in zip(means, sds, strict=True)]


def screen_new(
    values: Floats, name: str, fitted: tuple[float, float], codes: MissingCodes, *, is_count: bool = False
) -> None:
    """Refuse undeclared codes in new rows, which lie beyond the least and greatest `fitted` value."""
    beyond = set(values[(values < fitted[0]) | (values > fitted[1])].tolist()) & COMMON_CODES
    if beyond := beyond - {9} if is_count else beyond:
        found = codes.undeclared(name, *np.unique(np.append(values, fitted), return_counts=True))
        if found := [code for code in found if code in beyond]:
            raise DataError(codes.question(name, found))


def _ends_in_totals(values: Floats, highs: list[float]) -> bool:
    """Whether the last row is the sum of the others, as in a spreadsheet."""
    last = values[-1].tolist()
    if not any(map(float.__eq__, last, highs)):
        return False
    above = values[:-1].T
    is_sum = (
        np.isclose(np.nansum(column), total, rtol=1e-3) for column, total in zip(above, last, strict=True)
    )
    # Sparse 0/1 columns can add up by chance, but then nothing in the last row stands out.
    return all(is_sum) and bool((last > 2 * np.abs(np.fmax.reduce(above, axis=1))).any())
