"""Grouping factors: their levels, the order of the rows, and the independent units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats, Labels, Positions
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.data.subjects import read_ids
from latentia.errors import DataError, listing, quoted


@dataclass
class Factor:
    """The groups are the combinations of some columns, numbered as they appear in the sorted rows."""

    columns: list[str]
    #: For each column, its values in order.
    levels: list[list[Any]] = field(default_factory=list)
    #: Groups × columns: positions in `levels`.
    members: Positions = field(default_factory=lambda: np.zeros((0, 0), dtype=np.intp))

    @property
    def label(self) -> str:
        return ":".join(self.columns)

    @property
    def size(self) -> int:
        return len(self.members)

    def read(self, frame: Frame, codes: MissingCodes) -> tuple[list[Positions], list[list[Any]]]:
        """For each column, each row's position among its values or -1, and those values."""
        found = [read_ids(name, frame, codes) for name in self.columns]
        return [positions for positions, _ in found], [levels for _, levels in found]

    def match(self, frame: Frame, codes: MissingCodes) -> Positions:
        """Each row's group; -1 if it is new or missing."""
        keys: list[Positions] = []
        for positions, levels, known in zip(*self.read(frame, codes), self.levels, strict=True):
            found = pd.Index(list(map(str, known)), dtype=object).get_indexer(
                pd.Index(map(str, levels), dtype=object)
            )
            keys.append(np.concatenate([self.members[:, len(keys)], np.append(found, -1)[positions]]) + 1)
        groups = combined(keys)[self.size :]
        return np.where(groups < self.size, groups, -1)

    def labels(self) -> list[Any]:
        """Each group's value; as in lme4, "a:b" if there are several columns."""
        values = [
            np.array(own, dtype=object)[at] for own, at in zip(self.levels, self.members.T, strict=True)
        ]
        return (
            list(values[0])
            if len(values) == 1
            else [":".join(map(str, own)) for own in zip(*values, strict=True)]
        )


def combined(keys: list[Positions]) -> Positions:
    """Numbers the combinations of codes as they first appear."""
    numbers = pd.factorize(keys[0])[0]
    for key in keys[1:]:
        numbers = pd.factorize(numbers * (int(key.max(initial=0)) + 1) + key)[0]
    return numbers


def is_within(inner: Positions, outer: Positions) -> bool:
    """Whether each group of `inner` lies in one group of `outer`."""
    homes = np.zeros(int(inner.max()) + 1, dtype=outer.dtype)
    homes[inner] = outer
    return bool((homes[inner] == outer).all())


def arrange(
    factors: list[Factor], source: Source, times: Floats | None = None
) -> tuple[list[Positions], int | None]:
    """Drop the rows without a group, sort the rest from the widest factor inwards, and learn the groups.

    Returns each factor's group in the rows in use, and which factor holds all others, if one does.
    `times` has a value for each of the caller's rows, and orders those of a group.
    """
    rows, columns = source.rows, []
    for factor in factors:
        positions, factor.levels = factor.read(source.frame, source.codes)
        columns.append(positions)
        rows.drop(np.logical_or.reduce([own < 0 for own in positions]), "a missing group")
    keys = [_ranks([rows.select(own) for own in positions]) for positions in columns]
    order = sorted(range(len(factors)), key=lambda j: np.count_nonzero(np.bincount(keys[j])))
    is_nested = all(is_within(keys[j], keys[order[0]]) for j in order[1:])
    ranks = [keys[j] for j in (order if is_nested else order[::-1])]
    _sort(rows, ranks + ([] if times is None else [rows.select(times)]))
    codes = []
    for factor, positions in zip(factors, columns, strict=True):
        used = [rows.select(own) for own in positions]
        codes.append(combined(used))
        factor.members = np.empty((codes[-1].max() + 1, len(used)), dtype=np.intp)
        factor.members[codes[-1]] = np.column_stack(used)
        if factor.size < 2:
            raise DataError(
                f"the grouping factor {quoted(factor.label)} has one level in the rows used "
                f"({listing(factor.labels())}), so there is no variance between groups. Leave it out."
            )
    return codes, order[0] if is_nested else None


def bounds_of(groups: Positions) -> Labels:
    """Where each of the sorted groups begins, and the last ends."""
    return np.append(0, np.bincount(groups).cumsum()).astype(np.uint32)


def _ranks(keys: list[Positions]) -> Positions:
    """Numbers for the combinations that do not depend on the order of the rows."""
    ranks = keys[0]
    for key in keys[1:]:
        ranks = pd.factorize(ranks * (int(key.max()) + 1) + key, sort=True)[0]
    return ranks


def _sort(rows: Rows, keys: list[Any]) -> None:
    if any((key[1:] < key[:-1]).any() for key in keys):
        rows.reorder(np.lexsort(keys[::-1]))
