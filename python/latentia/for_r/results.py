"""From a result to what R/results.R turns into ordinary R objects."""

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentia.results.comparison import Comparison
from latentia.results.document import Notes, Summary, Table
from latentia.results.fit import Fit
from latentia.saving.savable import Savable

#: These members are matrices in R, as is any table of numbers with the same names on both sides.
_MATRICES = {"loadings", "loadings_se", "structure", "matrices"}
_LARGEST = 2**31 - 1


def write(value: Any, member: str = "", is_whole: bool = False) -> Any:
    """`member` is the name that gave the value. `is_whole` is false for a part of a list."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, int | float):
        return float(value) if isinstance(value, int) and abs(value) > _LARGEST else value
    if isinstance(value, pd.DataFrame):
        return _frame(value, member in _MATRICES)
    if isinstance(value, pd.Series):
        return _column(value) | {"names": _names(value.index)}
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return value
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return _list(value.values(), member) | {"names": _names(value)}
    if isinstance(value, list | tuple | range | set | np.ndarray | pd.Index):
        is_flat = len(value) and all(np.isscalar(part) for part in value)
        return _column(pd.Series(list(value))) if is_flat else _list(value, member)
    return _object(value, is_whole)


def _object(value: Any, is_whole: bool) -> Any:
    if isinstance(value, bytearray):
        return value
    if isinstance(value, Summary):
        return _summary(value)
    if inspect.ismethod(value):
        return {"kind": "method", "help": inspect.getdoc(value) or "", "usage": _usage(value)}
    if "matplotlib.figure" in sys.modules and isinstance(value, sys.modules["matplotlib.figure"].Figure):
        return {"kind": "figure", "object": value}
    if dataclasses.is_dataclass(value) and not (is_whole or isinstance(value, Savable)):
        return write({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if not type(value).__module__.startswith("latentia."):
        return {"kind": "other", "object": value}
    kinds = ["fit"] * isinstance(value, Fit) + ["comparison"] * isinstance(value, Comparison)
    classes = [f"latentia_{kind}" for kind in [type(value).__name__, *kinds]] + ["latentia"]
    return {"kind": "result", "object": value, "class": classes, "saves": isinstance(value, Savable)}


def _usage(method: Any) -> list[str]:
    return list(inspect.signature(method).parameters)


def _list(values: Any, member: str) -> dict[str, Any]:
    return {"kind": "list", "values": [write(part, member) for part in values]}


def _names(labels: Any) -> list[str]:
    return [".".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels]


def _column(column: "pd.Series[Any]") -> dict[str, Any]:
    """Numbers travel as floats, with NaN for a gap, and text as codes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.cat.codes.to_numpy(np.int32) + 1, _names(column.cat.categories)
        return {"kind": "factor", "values": codes, "levels": levels, "ordered": bool(column.cat.ordered)}
    if column.dtype.kind == "M":
        seconds = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        return {"kind": "time", "values": seconds.to_numpy()}
    if column.dtype == object:
        column = column.convert_dtypes(convert_string=False)
    if column.dtype.kind not in "biuf":
        positions, texts = pd.factorize(column)
        return {"kind": "text", "values": positions.astype(np.int32) + 1, "levels": _names(texts)}
    values = column.to_numpy(np.float64, na_value=np.nan)
    is_integer = column.dtype.kind in "iu" and not (np.abs(values) > _LARGEST).any()
    kind = "logical" if column.dtype.kind == "b" else "integer" if is_integer else "double"
    return {"kind": kind, "values": values}


def _frame(frame: pd.DataFrame, is_matrix: bool) -> dict[str, Any]:
    index, names = frame.index, _names(frame.columns)
    is_square = len(index) == len(names) > 0 and index.equals(frame.columns)
    if (is_matrix or is_square) and all(dtype.kind == "f" for dtype in frame.dtypes):
        return {"kind": "matrix", "values": frame.to_numpy(), "names": names, "row_names": _names(index)}
    columns, row_names = [_column(column) for _, column in frame.items()], None
    if index.nlevels > 1 or not index.is_unique or index.hasnans:
        # R's row names are single and distinct, so these become the first columns.
        for level in reversed(range(index.nlevels)):
            if (name := str(index.names[level] or f"row{level or ''}")) not in names:
                names.insert(0, name)
                columns.insert(0, _column(pd.Series(index.get_level_values(level))))
    elif not (isinstance(index, pd.RangeIndex) and index.start in (0, 1) and index.step == 1):
        row_names = _column(pd.Series(index))
    return {"kind": "frame", "columns": columns, "names": names, "row_names": row_names, "n_rows": len(index)}


def _summary(summary: Summary) -> dict[str, Any]:
    parts = summary.sections
    tables = [part for part in parts if isinstance(part, Table) and part.rows]
    return {
        "kind": "summary",
        "title": summary.title,
        "text": repr(summary),
        "tables": _list(map(_table, tables), "") | {"names": [table.title for table in tables]},
        "notes": write({part.title: part.lines for part in parts if isinstance(part, Notes) and part.lines}),
    }


def _table(table: Table) -> pd.DataFrame:
    """The cells, as unrounded numbers where a column has only those. Headings become a column."""
    width = max(len(table.header), *map(len, table.rows))
    rows, headings, heading = [], [], ""
    for row in table.rows:
        if len(row) == 1 < width:
            heading = row[0]
        else:
            rows.append([getattr(cell, "value", cell) if cell else None for cell in row])
            headings.append(heading)
    frame = pd.DataFrame(rows).reindex(columns=range(width))
    for position in range(table.n_labels, width):
        numbers = pd.to_numeric(frame[position], errors="coerce")
        if numbers.count() == frame[position].count():
            frame[position] = numbers
    header = [*table.header, *[""] * width]
    frame.columns = pd.Index([header[j] or ("name" if j < table.n_labels else "value") for j in range(width)])
    if any(headings):
        frame.insert(0, "heading", headings, allow_duplicates=True)
    return frame
