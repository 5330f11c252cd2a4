"""A set of items, ordinal or continuous, without a model."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.data.design import Design, DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import count_observed, keep_rows, screen
from latentia.data.ordinal import OrdinalReader
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, listing, quoted


@dataclass
class Answers:
    names: list[str]
    #: Rows × items, with each category as its number from 0. None if only `cov` is known.
    values: Floats | None
    n_obs: int
    #: Of the ordinal items, lowest first.
    categories: dict[str, list[Any]] = field(default_factory=dict)
    design: Design = field(default_factory=Design)
    cov: Floats | None = None
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def has_gaps(self) -> bool:
        return self.values is not None and bool(np.isnan(self.values.min()))

    def select(self, names: list[str]) -> "Answers":
        """These items, and the rows that have any of them."""
        positions = [self.names.index(name) for name in names]
        categories = {name: self.categories[name] for name in names if name in self.categories}
        if self.values is None:
            assert self.cov is not None
            return replace(self, names=names, cov=self.cov[np.ix_(positions, positions)])
        values, design = np.asfortranarray(self.values[:, positions]), self.design
        if not (used := count_observed(self.values, positions) > 0).all():
            values, design = keep_rows(values, used), design.select(used)
        return Answers(names, values, design.n_obs(len(values)), categories, design)

    def scores(self) -> Floats:
        """`values`, but with a category that is a number as that number, if the numbers rise."""
        assert self.values is not None
        scores = self.values.copy(order="F") if self.categories else self.values
        for name, column in zip(self.names, scores.T, strict=True):
            levels = self.categories.get(name)
            if levels and not isinstance(levels[0], str) and levels == sorted(levels):
                column[:] = np.append(levels, np.nan)[np.nan_to_num(column, nan=-1).astype(np.intp)]
        return scores

    def pair_counts(self) -> Floats:
        """How many rows have each pair of items. A pair with fewer than three is refused."""
        counts = np.full((len(self.names), len(self.names)), float(self.n_obs))
        if self.values is not None and self.has_gaps:
            seen, frequency = (~np.isnan(self.values)).astype(float), self.design.frequency
            counts = seen.T @ (seen if frequency is None else seen * frequency[:, None])
        for i, j in np.argwhere(np.triu(counts < 3, 1))[:1]:
            raise DataError(
                f"{counts[i, j]:.0f} rows have both {quoted(self.names[i])} and {quoted(self.names[j])}; "
                "their correlation needs at least 3."
            )
        return counts


def ordinal_items(frame: Frame, names: list[str], ordered: bool | options.Names | None) -> list[str]:
    """Those of `names` that the option `ordered` means: by default the ordered categoricals."""
    frame.require(names)
    if ordered is None:
        return [name for name in names if getattr(frame.column(name).dtype, "ordered", False)]
    if isinstance(ordered, bool | np.bool_):
        return names if ordered else []
    named = options.names("ordered", ordered)
    frame.require(named)
    if strays := [name for name in named if name not in names]:
        raise ModelError(f"ordered names {listing(strays)}, which is not among the items.")
    return [name for name in names if name in named]


def read_answers(
    frame: Frame,
    rows: Rows,
    names: list[str],
    ordinal: list[str],
    codes: MissingCodes,
    listwise: bool,
    columns: DesignColumns | None = None,
) -> Answers:
    """Drops the `rows` without an answer or, if `listwise`, with a gap."""
    reader, n_read = OrdinalReader(ordinal, rows), -1
    while n_read != rows.n_used:
        n_read, values = rows.n_used, reader.read(frame, names, {}, codes)
        n_needed, reason = (len(names), "a missing value") if listwise else (1, "no answer")
        rows.drop(count_observed(values, range(len(names))) < n_needed, reason)
    values = values if rows.used is None else keep_rows(values, rows.used)
    screen(values, names, codes)
    design = Design() if columns is None else columns.design()
    return Answers(names, values, design.n_obs(len(values)), reader.categories, design, None, reader.warnings)
