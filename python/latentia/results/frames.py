"""Small tables, made without the work that pandas does for input of any kind."""

import functools
from typing import Any

import numpy as np
import pandas as pd

try:
    from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]
except ImportError:  # It came with pandas 3.
    create_dataframe_from_blocks = None


@functools.lru_cache(maxsize=256)
def _index(names: tuple[str, ...]) -> "pd.Index[str]":
    return pd.Index(list(names))


def named_numbers(numbers: dict[str, float]) -> "pd.Series[float]":
    values = np.array(list(numbers.values()), dtype=np.float64)
    return pd.Series(values, index=_index(tuple(numbers)).view(), copy=False)


def flat_frame(columns: dict[str, Any]) -> pd.DataFrame:
    """A table that R can read: reticulate converts text held as objects, but not pandas 3's ``str``."""
    texts = {
        name: np.fromiter(values.tolist() if isinstance(values, np.ndarray) else values, object, len(values))
        for name, values in columns.items()
        if isinstance(values, list | np.ndarray) and len(values) and isinstance(values[0], str)
    }
    numbers = {
        name: values.copy()
        for name, values in columns.items()
        if type(values) is np.ndarray and values.dtype.kind in "fiub" and values.ndim == 1
    }
    arrays = texts | numbers
    lengths = {len(values) for values in arrays.values()}
    is_plain = (
        len(arrays) == len(columns) and len(lengths) == 1 and all(type(name) is str for name in columns)
    )
    if is_plain and create_dataframe_from_blocks:
        blocks = [(arrays[name][None], np.array([place])) for place, name in enumerate(columns)]
        table: pd.DataFrame = create_dataframe_from_blocks(
            blocks, pd.RangeIndex(lengths.pop()), _index(tuple(columns)).view()
        )
        return table
    # Copying each array is quicker than letting pandas merge them into blocks.
    copies = {name: values.copy() for name, values in columns.items() if isinstance(values, np.ndarray)}
    objects = {name: pd.Index(values, dtype=object) for name, values in texts.items()}
    return pd.DataFrame(columns | copies | objects, copy=False)
