"""One view of a pandas or polars frame: its columns by name, and its rows by label."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.errors import DataError, ModelError, listing, quoted, suggestion

MAX_VARIABLES = 2_000
_FLOAT = np.dtype(float)
_ONE_COLUMN = "The data have a single column: read the file with the right separator, such as sep=';'."


class Frame:
    """Reads columns on demand, so those that a model does not use can hold anything."""

    def __init__(self, data: Any) -> None:
        self._is_pandas = isinstance(data, pd.DataFrame)
        if self._is_pandas:
            self._table, self.index = data, data.index
            self._keys = data.columns.tolist()
        else:
            import narwhals as nw

            self._table = nw.from_native(data, eager_only=True, pass_through=True)
            if not isinstance(self._table, nw.DataFrame):
                remedy = " Call its collect() first." if hasattr(data, "collect") else ""
                raise DataError(
                    f"data must be a pandas or polars DataFrame, not {type(data).__name__}.{remedy}"
                )
            self._keys, self.index = self._table.columns, pd.RangeIndex(len(self._table))
        self.names = [str(key) for key in self._keys]
        self.n_rows = len(self.index)
        #: How many rows each stands for, once a `frequency` column has been read.
        self.counts: Any = None
        #: Views, which take pandas longer to make than a small column takes to read.
        self._columns: dict[str, pd.Series[Any]] = {}
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def hint(self, name: str) -> str:
        """Why `name` may be absent, as a sentence to append."""
        if len(self.names) == 1 and name in self.names[0] and set(self.names[0]) & set(";\t|, "):
            return f" {_ONE_COLUMN}"
        if sum(column.startswith("Unnamed: ") for column in self.names) > max(1, len(self.names) / 2):
            return (
                " Most columns have no name: if the file has a title above its header, read it with skiprows."
            )
        return suggestion(name, self.names)

    def require(self, names: Sequence[str], most: int = MAX_VARIABLES) -> None:
        """Check that there are rows, and that each name is that of exactly one column."""
        if len(names) > most:
            raise DataError(f"the model uses {len(names):,} columns; the limit is {most:,}.")
        for name in names:
            if name not in self._positions:
                raise DataError(f"{quoted(name)} is not a column of the data.{self.hint(name)}")
            if len(self._positions) < len(self.names) and self.names.count(name) > 1:
                raise DataError(
                    f"the data have {self.names.count(name)} columns named {quoted(name)}. Rename or drop "
                    "all but one."
                )
        if not self.n_rows:
            raise DataError("the data have no rows.")

    def items(self, items: options.Names | None, taken: Collection[str]) -> list[str]:
        """The named columns, by default all that are not `taken` for another role."""
        rest = [name for name in self.names if name not in taken]
        names = rest if items is None else options.names("items", items)
        if both := [name for name in names if name in taken]:
            raise ModelError(f"{listing(both)} cannot be an item and also a covariate or part of the design.")
        if items is None and len(self.names) == 1 and set(self.names[0]) & set(";\t|"):
            raise DataError(f"{quoted(self.names[0])} looks like several names. {_ONE_COLUMN}")
        if not names:
            raise ModelError("there are no items to fit.")
        return names

    def column(self, name: str) -> "pd.Series[Any]":
        key = self._keys[self._positions[name]]
        if self._is_pandas:
            if name not in self._columns:
                self._columns[name] = self._table[key]
            return self._columns[name]
        return _from_narwhals(self._table.get_column(key))

    def floats(self, name: str) -> Any:
        """The column as an array, if the frame is a small one of plain floats."""
        return None if self._floats is None else self._floats[:, self._positions[name]]

    @cached_property
    def _floats(self) -> Any:
        """Making a Series of each column would take a sixth of a small fit."""
        is_small = self._is_pandas and self.n_rows * len(self.names) <= 100_000
        return self._table.to_numpy() if is_small and all(dtype is _FLOAT for dtype in self._dtypes) else None

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self._table.dtypes.to_numpy())

    def ordered(self) -> set[str]:
        """The names of the ordered categoricals, without reading any column."""
        if self._is_pandas:
            flags = [getattr(dtype, "ordered", False) for dtype in self._dtypes]
        else:
            import narwhals as nw

            flags = [dtype == nw.Enum for dtype in self._table.schema.dtypes()]
        return set(compress(self.names, flags))

    def row(self, position: int) -> str:
        """A row's label, for a message."""
        return quoted(self.index[position : position + 1].tolist()[0])


def _from_narwhals(column: Any) -> "pd.Series[Any]":
    """The same column for pandas, made without pyarrow."""
    import narwhals as nw

    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.cast(nw.String).to_numpy(), dtype.categories, ordered=True))
    if dtype.is_nested() or dtype == nw.Int128:
        return pd.Series(np.fromiter(column.to_list(), object))
    if dtype.is_integer() and column.null_count():
        # As floats, long IDs would lose digits.
        return pd.Series(pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy()))
    values = column.to_numpy()
    return pd.Series(values, dtype=object if values.dtype == object else None, copy=False)
