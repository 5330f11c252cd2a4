"""What a model of moments is fitted to: rows sorted by group, or each group's moments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, Positions
from latentia.data.categorical import read_labels
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import LARGEST, read_numeric, rounded_range, usual_ranges
from latentia.data.rows import Rows
from latentia.data.withheld import withheld
from latentia.errors import DataError, ModelError, listing, quoted, suggestion

MAX_GROUPS = 1_000


@dataclass
class Sample:
    #: Rows × variables. The first columns of a group's rows are its observed variables, in order.
    values: Floats | None = None
    #: Group `g` has the rows from ``offsets[g]`` to ``offsets[g + 1]``.
    offsets: list[int] = field(default_factory=list)
    design: Design = field(default_factory=Design)
    #: Without rows: each group's count, means and covariance matrix with the divisor `count`.
    moments: list[tuple[float, Floats, Floats]] = field(default_factory=list)

    def as_saved(self, with_rows: bool) -> Any:
        return self if with_rows or self.values is None else withheld(offsets=self.offsets, moments=[])

    def of_group(self, group: int, width: int) -> Floats:
        assert self.values is not None
        return self.values[self.offsets[group] : self.offsets[group + 1], :width]

    def ranges(self, group: int, width: int) -> list[tuple[float, float]]:
        """The usual range of each of a group's first variables."""
        if self.values is None:
            _, means, cov = self.moments[group]
            return usual_ranges(means, np.sqrt(cov.diagonal()))
        return [rounded_range(column) for column in self.of_group(group, width).T]


@dataclass
class Grouping:
    """The labels of the groups, and the group of each of the caller's rows (-1 for none)."""

    labels: list[Any]
    codes: Positions
    #: Whether the groups first appear in another order, and nothing says which order is meant.
    ambiguous: bool


def read_groups(frame: Frame, rows: Rows, name: object, wanted: object, codes: MissingCodes) -> Grouping:
    """Read the column `name`, and drop the rows that are in none of the `wanted` groups."""
    if not isinstance(name, str):
        raise ModelError(f"group must be the name of one column, not {quoted(name)}.")
    frame.require([name])
    column = frame.column(name)
    positions, labels = read_labels(name, column, codes)
    if wanted is None and labels and not isinstance(labels[0], str):
        found = codes.undeclared(name, np.array(labels, dtype=float), np.bincount(positions[positions >= 0]))
        if found := [code for code in found if code != 9]:
            raise DataError(codes.question(name, found))
    rows.drop(positions < 0, "a missing group")
    if wanted is None:
        if len(labels) > MAX_GROUPS:
            raise DataError(
                f"group column {quoted(name)} has {len(labels):,} values; the limit is {MAX_GROUPS:,}."
            )
        as_met = pd.unique(positions[positions >= 0])
        return Grouping(
            labels,
            positions,
            bool((np.diff(as_met) < 0).any()) and not isinstance(column.dtype, pd.CategoricalDtype),
        )
    known = {str(label): code for code, label in enumerate(labels)} | {
        label: code for code, label in enumerate(labels)
    }
    chosen = []
    for label in options.several(wanted):
        code = known.get(label, known.get(str(label))) if np.isscalar(label) else None
        if code is None or code in chosen:
            problem = "twice" if code is not None else f"but column {quoted(name)} has only {listing(labels)}"
            raise DataError(
                f"group_label names {quoted(label)} "
                f"{problem}.{suggestion(str(label), map(str, labels)) * (code is None)}"
            )
        chosen.append(code)
    renumber = np.full(len(labels) + 1, -1, dtype=np.intp)
    renumber[chosen] = np.arange(len(chosen))
    rows.drop(renumber[positions] < 0, "a group that is not in group_label")
    return Grouping([labels[code] for code in chosen], renumber[positions], False)


def per_group(cov: Any, mean: Any, nobs: Any) -> tuple[list[Any], list[tuple[Any, Any, Any]]]:
    """The labels of the groups (none for a single matrix), and each one's three arguments."""
    if nobs is None:
        raise ModelError("sample_cov needs sample_nobs, the number of observations behind it.")
    several = isinstance(cov, Mapping) or (
        isinstance(cov, list | tuple) and all(np.ndim(part) == 2 for part in cov)
    )
    if not several:
        return [], [(cov, mean, nobs)]
    labels = list(cov) if isinstance(cov, Mapping) else [f"Group {number + 1}" for number in range(len(cov))]

    def spread(name: str, given: Any) -> list[Any]:
        if given is None:
            return [None] * len(labels)
        parts = (
            [given.get(label) for label in labels] if isinstance(given, Mapping) else options.several(given)
        )
        if len(parts) != len(labels) or not parts or any(part is None for part in parts):
            raise ModelError(f"{name} needs one entry for each of the groups {listing(labels)}.")
        return parts

    return labels, list(
        zip(spread("sample_cov", cov), spread("sample_mean", mean), spread("sample_nobs", nobs), strict=True)
    )


def labelled_matrix(cov: Any) -> Frame:
    if not isinstance(cov, pd.DataFrame) and not hasattr(cov, "columns"):
        raise DataError(
            "sample_cov must be a labelled frame, such as DataFrame(matrix, index=names, columns=names)."
        )
    frame = Frame(cov)
    if all(isinstance(label, int) for label in cov.columns):
        raise DataError(
            "sample_cov has no variable names. Label it: DataFrame(matrix, index=names, columns=names)."
        )
    return frame


def read_moments(frame: Frame, mean: Any, nobs: Any, names: Sequence[str]) -> tuple[float, Floats, Floats]:
    """The moments of `names`. The matrix has the divisor n − 1, and may be just one triangle."""
    count = options.whole("sample_nobs", nobs, len(names) + 1, 10**12)
    labels = [str(label) for label in frame.index]
    if not set(names) <= set(labels):
        # Rows without names are in the order of the columns.
        if frame.n_rows != len(frame.names) or not all(label.isdecimal() for label in labels):
            raise DataError("sample_cov must be square, with the same names on its rows as on its columns.")
        labels = frame.names
    if (
        repeated := [name for name in names if labels.count(name) > 1]
        if len(set(labels)) < len(labels)
        else []
    ):
        raise DataError(f"sample_cov has more than one row named {listing(repeated)}.")
    positions = {label: position for position, label in enumerate(labels)}
    cov = read_numeric(frame, names, MissingCodes([]))[[positions[name] for name in names]]
    cov = np.where(np.isnan(cov), cov.T, cov)
    for i, j in np.argwhere(~(np.abs(cov) < LARGEST**2))[:1]:
        raise DataError(f"sample_cov has no usable value for {quoted(names[i])} and {quoted(names[j])}.")
    for i in np.flatnonzero(np.diag(cov) <= LARGEST**-2)[:1]:
        raise DataError(
            f"sample_cov gives {quoted(names[i])} a variance of {cov[i, i]:g}; it must be positive."
        )
    sd = np.sqrt(np.diag(cov))
    for i, j in np.argwhere(np.abs(cov - cov.T) > 1e-6 * np.outer(sd, sd))[:1]:
        raise DataError(
            f"sample_cov is not symmetric: it gives {quoted(names[i])} and {quoted(names[j])} both "
            f"{cov[i, j]:g} and {cov[j, i]:g}. To give one triangle, leave the other as NaN."
        )
    return (
        float(count),
        _read_means(mean, frame.names, names),
        np.asfortranarray((cov + cov.T) * (count - 1) / (2 * count)),
    )


def _read_means(mean: Any, columns: list[str], names: Sequence[str]) -> Floats:
    if mean is None:
        return np.zeros(len(names))
    if isinstance(mean, Mapping) or (
        isinstance(mean, pd.Series) and not isinstance(mean.index, pd.RangeIndex)
    ):
        given = {str(name): value for name, value in mean.items()}
    elif len(values := options.several(mean)) == len(columns):
        given = dict(zip(columns, values, strict=True))
    else:
        raise DataError(
            f"sample_mean must be labelled, or have one value for each of the {len(columns)} columns of "
            "sample_cov."
        )
    means = pd.to_numeric(
        pd.Series([given.get(name) for name in names], dtype=object), errors="coerce"
    ).to_numpy(dtype=float)
    if bad := [name for name, value in zip(names, means, strict=True) if not abs(value) < LARGEST]:
        raise DataError(f"sample_mean has no usable value for {listing(bad)}.")
    return means
