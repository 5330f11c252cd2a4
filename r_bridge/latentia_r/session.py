"""Calls into R. The R code is fixed, in the files beside this one; users' values travel as values."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rpy2 import robjects
from rpy2.rinterface_lib.embedded import RRuntimeError

from latentia import LatentiaError


class RError(LatentiaError):
    """R could not fit the model."""


@cache
def _script(path: Path) -> Any:
    environment = robjects.r["new.env"]()
    robjects.r["sys.source"](str(path), envir=environment)
    return environment


def call(script: str | Path, function: str, **arguments: Any) -> Any:
    """Call a function of an R script: one of this package's by name, or any other by its path."""
    path = script if isinstance(script, Path) else Path(__file__).with_name(f"{script}.R")
    try:
        return from_r(_script(path)[function](**{name: to_r(value) for name, value in arguments.items()}))
    except RRuntimeError as error:
        raise RError(str(error).strip()) from None


def to_r(value: Any) -> Any:
    """Frames, dicts, arrays, lists and scalars as their R counterparts."""
    if value is None:
        return robjects.NULL
    if isinstance(value, pd.DataFrame):
        columns = {str(name): value[name] for name in value}
        return robjects.r["list2DF"](to_r(columns))
    if isinstance(value, Mapping):
        return _list(list(value.values()), [str(name) for name in value])
    if isinstance(value, list | tuple) and any(np.ndim(item) or isinstance(item, Mapping) for item in value):
        return _list(list(value), None)
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.CategoricalDtype):
        codes = to_r(value.cat.codes.to_numpy(dtype=float))
        labels = [str(level) for level in value.cat.categories]
        return robjects.r["factor"](
            codes, levels=to_r(np.arange(len(labels))), labels=to_r(labels), ordered=value.cat.ordered
        )
    array = np.asarray(value)
    flat = array.ravel(order="F")
    if array.dtype.kind == "b":
        vector = robjects.BoolVector(flat.tolist())
    elif array.dtype.kind in "fiu":
        numbers = flat.astype(np.float64)
        numbers.view(np.uint64)[np.isnan(numbers)] = 0x7FF80000000007A2  # R's NA is one particular NaN.
        vector = robjects.FloatVector(robjects.rinterface.FloatSexpVector.from_memoryview(numbers.data))
    else:
        vector = robjects.StrVector([robjects.NA_Character if pd.isna(item) else str(item) for item in flat])
    return robjects.r["matrix"](vector, nrow=array.shape[0]) if array.ndim == 2 else vector


def _list(values: list[Any], names: list[str] | None) -> Any:
    result = robjects.r["list"](*map(to_r, values))
    return result if names is None else robjects.r["setNames"](result, robjects.StrVector(names))


def from_r(value: Any) -> Any:
    """Data frames as frames, named lists as dicts, named vectors as Series, the rest as arrays."""
    if value is robjects.NULL or isinstance(value, type(robjects.NULL)):
        return None
    attributes = set(value.list_attrs())
    names = list(value.do_slot("names")) if "names" in attributes else None
    if isinstance(value, robjects.rinterface.ListSexpVector):
        items = [from_r(item) for item in value]
        named = items if names is None else dict(zip(names, items, strict=True))
        return pd.DataFrame(named) if "data.frame" in value.rclass else named
    if "levels" in attributes or isinstance(value, robjects.rinterface.StrSexpVector):
        texts = robjects.r["as.character"](value)
        array = np.array([None if text is robjects.NA_Character else text for text in texts], dtype=object)
    else:
        array = np.array(robjects.r["as.double"](value).memoryview())
    if "dim" in attributes:
        return array.reshape(tuple(value.do_slot("dim")), order="F")
    return array if names is None else pd.Series(array, index=names)
