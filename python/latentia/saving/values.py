"""Values of Python, NumPy and pandas that JSON lacks, each as a tag and a list of simpler parts."""

import datetime
import decimal
import importlib
import re
import sys
import uuid
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_DTYPES = re.compile(r"object|str|string|boolean|U?Int(8|16|32|64)|Float(32|64)")


class Form(NamedTuple):
    kind: Any
    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]


def _key(value: Any) -> Any:
    """A key holds no shared records, whose hash could take time out of all proportion to the file."""
    if isinstance(value, tuple | frozenset):
        for part in value:
            _key(part)
    elif hasattr(value, "__dataclass_fields__"):
        raise ValueError("a record is used as a key")
    return value


def _objects(shape: tuple[int, ...], values: list[Any]) -> Any:
    return np.fromiter(values, dtype=object, count=len(values)).reshape(shape)


def _column(column: Any) -> Any:
    """The values of an index or series."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _split_extension(array: Any) -> tuple[str, list[Any]]:
    """Types that need another library, such as Arrow's, are kept as objects."""
    return str(array.dtype) if _DTYPES.fullmatch(str(array.dtype)) else "object", list(array)


def _join_extension(dtype: str, values: list[Any]) -> Any:
    if not _DTYPES.fullmatch(dtype):
        raise ValueError("an unknown type of column")
    if dtype == "object" or (dtype == "str" and int(pd.__version__.split(".")[0]) < 3):
        return _objects((len(values),), values)
    return pd.array(values, dtype=dtype)  # type: ignore[call-overload]


def _series(values: Any, index: Any = None, name: Any = None) -> Any:
    if index is not None and len(index) != len(values):
        raise ValueError("an index does not fit its values")
    return pd.Series(values, index, values.dtype, name)


def _join_frame(index: Any, names: Any, *columns: Any) -> pd.DataFrame:
    parts = {
        position: _series(values, index).reset_index(drop=True) for position, values in enumerate(columns)
    }
    return pd.DataFrame(parts, pd.RangeIndex(len(index))).set_axis(index).set_axis(names, axis=1)


def _split_time(time: pd.Timestamp) -> tuple[Any, str | None]:
    """A zone is kept by its name or, without one, by its offset."""
    zone = getattr(time.tz, "key", None) or getattr(time.tz, "zone", None) or time.strftime("%z") or None
    return time.to_datetime64(), zone


def _join_time(time: Any, zone: str | None) -> Any:
    if zone is not None and not re.fullmatch(r"(?!dateutil)[\w/+-]+", zone):
        raise ValueError("an unknown time zone")
    return pd.Timestamp(time) if zone is None else pd.Timestamp(time, tz="UTC").tz_convert(zone)


def _join_sparse(layout: str, shape: tuple[int, int], *parts: Any) -> Any:
    csr_array = importlib.import_module("scipy.sparse").csr_array

    matrix = csr_array(parts, shape=shape)
    matrix.check_format(full_check=True)
    if layout != "csr" and shape[1] > 100 * (len(parts[0]) + len(parts[2])):
        raise ValueError("a sparse matrix is too wide")
    return matrix.tocsc() if layout == "csc" else matrix


def _text(kind: Any, parse: Callable[[str], Any]) -> Form:
    return Form(kind, lambda value: [str(value)], parse)


def _limits(value: Any) -> tuple[Any, ...]:
    return value.start, value.stop, value.step


#: The first form whose type fits is used.
FORMS: dict[str, Form] = {
    "float": _text(float, float),
    "tuple": Form(tuple, iter, lambda *parts: parts),
    "dict": Form(
        dict,
        lambda value: [list(value), list(value.values())],
        lambda keys, values: dict(zip(map(_key, keys), values, strict=True)),
    ),
    "set": Form(set, lambda value: sorted(value, key=repr), lambda *parts: set(_key(parts))),
    "frozenset": Form(
        frozenset, lambda value: sorted(value, key=repr), lambda *parts: frozenset(_key(parts))
    ),
    "range": Form(range, _limits, range),
    "slice": Form(slice, _limits, slice),
    "bytes": Form(bytes, lambda value: [value.hex()], bytes.fromhex),
    "objects": Form(np.ndarray, lambda value: [value.shape, value.ravel().tolist()], _objects),
    "scalar": Form(np.generic, lambda value: [np.array([value])], lambda array: array[0]),
    "na": Form(type(pd.NA), lambda _: [], lambda: pd.NA),
    "nat": Form(type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "timestamp": Form(pd.Timestamp, _split_time, _join_time),
    "datetime": _text(datetime.datetime, datetime.datetime.fromisoformat),
    "date": _text(datetime.date, datetime.date.fromisoformat),
    "time": _text(datetime.time, datetime.time.fromisoformat),
    "timedelta": Form(datetime.timedelta, lambda value: [pd.Timedelta(value).to_timedelta64()], pd.Timedelta),
    "period": Form(
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": Form(pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "decimal": _text(decimal.Decimal, decimal.Decimal),
    "uuid": _text(uuid.UUID, uuid.UUID),
    "range_index": Form(
        pd.RangeIndex,
        lambda value: [*_limits(value), value.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi_index": Form(
        pd.MultiIndex,
        lambda value: [list(value.names), list(value.codes), *map(_column, value.levels)],
        lambda names, codes, *levels: pd.MultiIndex(
            [pd.Index(level, dtype=level.dtype) for level in levels], codes, names=names
        ),
    ),
    "index": Form(
        pd.Index,
        lambda value: [_column(value), value.name],
        lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    ),
    "categorical": Form(
        pd.Categorical,
        lambda value: [value.codes, _column(value.categories), value.ordered],
        lambda codes, levels, ordered: pd.Categorical.from_codes(codes, pd.Index(_series(levels)), ordered),
    ),
    "extension": Form(pd.api.extensions.ExtensionArray, _split_extension, _join_extension),
    "series": Form(pd.Series, lambda value: [_column(value), value.index, value.name], _series),
    "frame": Form(
        pd.DataFrame,
        lambda value: [value.index, value.columns, *(_column(column) for _, column in value.items())],
        _join_frame,
    ),
    "sparse": Form(
        (),
        lambda value: [value.format, value.shape, (rows := value.tocsr()).data, rows.indices, rows.indptr],
        _join_sparse,
    ),
}


def check_parts(tag: str, parts: list[Any]) -> None:
    """A range is short in a file and long once it is listed, so it may not stand where values are listed."""
    if tag in ("tuple", "set", "frozenset"):
        return
    indexes = {"frame": (0, 1), "series": (1,)}.get(tag, ())
    for position, part in enumerate(parts):
        if isinstance(part, range) or (isinstance(part, pd.RangeIndex) and position not in indexes):
            raise ValueError("a range stands in place of values")


def tag_of(value: Any) -> str | None:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return "sparse"
    return next((tag for tag, form in FORMS.items() if isinstance(value, form.kind)), None)
