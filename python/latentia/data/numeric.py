"""Numeric columns as one float64 matrix, which is the only copy that a fit makes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.frame import Frame
from latentia.data.missing import COMMON_CODES, R_INTEGER_NA, MissingCodes
from latentia.errors import DataError, quoted

#: Squares of values beyond this overflow or underflow in products of covariances.
LARGEST = 1e50


def read_numeric(frame: Frame, names: Sequence[str], codes: MissingCodes) -> Floats:
    """Rows × `names`, with NaN for missing values. Drop rows, then call `screen`."""
    frame.require(names)
    values = np.empty((frame.n_rows, len(names)), order="F")
    for position, name in enumerate(names):
        read_column(frame, name, frame.column(name), codes, values[:, position])
    return values


def read_column(
    frame: Frame, name: str, column: "pd.Series[Any]", codes: MissingCodes, target: Floats
) -> None:
    """Write one column into `target`."""
    dtype, declared = column.dtype, codes.of(name)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        target[:] = column.to_numpy()
    elif dtype.kind in "fiub":
        target[:] = column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif dtype.kind in "mMc":
        raise DataError(f"column {quoted(name)} has type {dtype}. Convert it to real numbers.")
    else:
        target[:] = _from_objects(frame, name, column, declared)
    if dtype.kind == "i":
        target[target == R_INTEGER_NA] = np.nan
    if numeric_codes := [code for code in declared if not isinstance(code, str)]:
        coded = np.isin(target, numeric_codes)
        if coded.any():
            codes.check_declared(name, np.unique(target))
            target[coded] = np.nan


def distinct_values(name: str, column: "pd.Series[Any]") -> tuple[Any, list[Any]]:
    """Each row's position among the column's distinct values (-1 if missing), and those values."""
    values: Any = column.values if isinstance(column.dtype, np.dtype) else column.array
    try:
        positions, distinct = pd.factorize(values)
    except (TypeError, NotImplementedError):
        raise DataError(
            f"column {quoted(name)} holds lists or other containers, not single values."
        ) from None
    return positions, distinct.tolist()


def _from_objects(frame: Frame, name: str, column: "pd.Series[Any]", declared: list[Any]) -> Floats:
    positions, distinct = distinct_values(name, column)
    missing = {"", *(code for code in declared if isinstance(code, str))}
    objects = pd.Series([None if value in missing else value for value in distinct], dtype=object)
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
    if re.search(r"\d", text):
        return "Remove units and other marks from the numbers."
    if has_numbers or not text.strip():
        return f"If that means missing, pass na_values=[{quoted(text)}] here or to the reader."
    return "Recode it as numbers, such as 0/1 dummies from pandas.get_dummies."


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
    values: Floats, names: Sequence[str], codes: MissingCodes, *, varying: bool = True, where: str = ""
) -> None:
    """Refuse infinite values, undeclared missing-value codes and, if `varying`, constant columns.

    `where` says which rows these are, as in ``" in group 'a'"``.
    """
    lows = np.fmin.reduce(values, axis=0, initial=np.nan).tolist()
    highs = np.fmax.reduce(values, axis=0, initial=np.nan).tolist()
    for position, (name, low, high) in enumerate(zip(names, lows, highs, strict=True)):
        if low < -LARGEST or high > LARGEST:
            extreme = high if high > LARGEST else low
            remedy = "Recode it as missing" if np.isinf(extreme) else f"The limit is ±{LARGEST:g}: rescale it"
            raise DataError(f"column {quoted(name)} holds {extreme:g}{where}. {remedy}, or drop those rows.")
        suspect = low in COMMON_CODES or high in COMMON_CODES
        if suspect and (found := codes.undeclared(name, np.unique(values[:, position]))):
            raise DataError(found[1])
        if varying and not high - low > 1 / LARGEST:
            state = "has no observed values" if np.isnan(low) else f"is constant at {low:g}"
            raise DataError(f"column {quoted(name)} {state}{where}. Leave it out of the model.")
