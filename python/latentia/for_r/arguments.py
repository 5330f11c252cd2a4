"""From what R/arguments.R sends to the values that the public functions take."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from latentia.errors import DataError, ModelError
from latentia.for_r import results

_ERRORS = {"latentia_model_error": ModelError, "latentia_data_error": DataError}


class CallbackError(BaseException):
    """Carries the error of an R function back to R. No handler on the way takes it for a failed fit."""

    def __init__(self, condition: Any) -> None:
        self.condition = condition


def read(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, list):
        return [read(part) for part in value]
    if not isinstance(value, dict):
        return value
    if value["kind"] == "dict":
        return dict(zip(value["names"], read(value["values"]), strict=True))
    return _frame(value) if value["kind"] == "frame" else _callback(value["call"])


def _frame(sent: dict[str, Any]) -> pd.DataFrame:
    """Rows without names count from 1, so that messages and subsets agree with R's row numbers."""
    labels = sent["row_names"]
    index = pd.RangeIndex(1, sent["n_rows"] + 1) if labels is None else pd.Index(_column(labels))
    frame = pd.DataFrame(dict(enumerate(map(_column, sent["columns"]))), index=index, copy=False)
    frame.columns = pd.Index(sent["names"])
    return frame


def _column(sent: Any) -> Any:
    if not isinstance(sent, dict):
        return sent if sent.dtype.kind == "f" else _integers(sent)
    kind, values = sent["kind"], sent["values"]
    if kind == "factor":
        return pd.Categorical.from_codes(values - 1, sent["levels"], ordered=sent["ordered"])
    if kind == "text":
        return np.array([None, *sent["levels"]], dtype=object)[values]
    if kind == "logical":
        return pd.arrays.BooleanArray(values > 0, values < 0) if (values < 0).any() else values > 0
    return _integers(values.view(np.int64)) if kind == "integer64" else pd.to_datetime(values, unit="s")


def _integers(values: Any) -> Any:
    """R marks a missing integer with the lowest value of its type."""
    is_missing, values = values == np.iinfo(values.dtype).min, values.astype(np.int64)
    return pd.arrays.IntegerArray(values, is_missing) if is_missing.any() else values


def _callback(call: Callable[..., Any]) -> Callable[..., Any]:
    def r_function(*given: Any) -> Any:
        answer = call([results.write(value) for value in given])
        if "value" in answer:
            return read(answer["value"])
        if answer["class"] in _ERRORS:
            raise _ERRORS[answer["class"]](answer["message"])
        raise CallbackError(answer["condition"])

    return r_function
