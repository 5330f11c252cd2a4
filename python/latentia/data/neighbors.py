"""Which areas of a map are neighbours, from pairs of labels or from a matrix."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats, Positions
from latentia.data.frame import Frame
from latentia.errors import DataError, quoted

MAX_AREAS = 2_000_000
#: Weights that are not symmetric cost the sum of the squared numbers of neighbours.
MAX_PATHS = 2e9

_FORMS = "neighbors must be a frame with two columns of index labels, or a square matrix"


@dataclass
class Neighbors:
    """A sparse matrix with a row and a column for each area, sorted by row and then by column."""

    size: int
    sources: Positions
    targets: Positions
    weights: Floats
    is_symmetric: bool = True

    @classmethod
    def read(cls, neighbors: Any, frame: Frame) -> "Neighbors":
        """The areas are all rows of `frame`, in its order."""
        if frame.n_rows > MAX_AREAS:
            raise DataError(f"the data have {frame.n_rows:,} areas; the limit is {MAX_AREAS:,}.")
        if isinstance(neighbors, range):
            raise DataError(f"{_FORMS}.")
        if not hasattr(neighbors, "tocoo") and not hasattr(neighbors, "columns"):
            neighbors = np.asarray(neighbors, dtype=None if hasattr(neighbors, "shape") else object)
        if len(shape := tuple(neighbors.shape)) != 2:
            raise DataError(f"{_FORMS}.")
        if shape[1] == 2 and not hasattr(neighbors, "tocoo"):
            found = cls._of_pairs(neighbors, frame)
        elif shape == (frame.n_rows, frame.n_rows):
            found = cls._of_matrix(neighbors, frame)
        else:
            raise DataError(
                f"{_FORMS} with a row for each of the {frame.n_rows:,} rows of the data, but it is "
                f"{shape[0]:,} × {shape[1]:,}."
            )
        if (own := found.sources == found.targets).any():
            raise DataError(
                f"area {frame.row(found.sources[own.argmax()])} is its own neighbour. Leave out such pairs, "
                "or set the matrix's diagonal to 0."
            )
        return found

    @classmethod
    def _of_pairs(cls, pairs: Any, frame: Frame) -> "Neighbors":
        table = Frame(pd.DataFrame(pairs) if isinstance(pairs, np.ndarray) else pairs)
        if table.names[0] == table.names[1]:
            raise DataError(f"both columns of neighbors are named {quoted(table.names[0])}. Rename one.")
        first, second = (_positions(pd.Index(table.column(name)), frame) for name in table.names)
        size = frame.n_rows
        keys = np.sort(np.concatenate([first * size + second, second * size + first]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls(size, keys // size, keys % size, np.ones(len(keys)))

    @classmethod
    def _of_matrix(cls, matrix: Any, frame: Frame) -> "Neighbors":
        if hasattr(matrix, "tocoo"):
            entries = matrix.tocoo(copy=True)
            entries.sum_duplicates()
            sources, targets, weights = entries.row, entries.col, entries.data.astype(np.float64)
        else:
            try:
                dense = np.asarray(matrix, dtype=np.float64)
            except (TypeError, ValueError):
                raise DataError("the matrix of neighbors holds values that are not numbers.") from None
            sources, targets = np.nonzero(dense)
            weights = dense[sources, targets]
        if isinstance(matrix, pd.DataFrame):
            rows, columns = _matrix_positions(matrix, frame)
            sources, targets = rows[sources], columns[targets]
        if (is_bad := ~np.isfinite(weights) | (weights < 0)).any():
            at = int(is_bad.argmax())
            raise DataError(
                f"a weight in neighbors is finite and at least 0, but that of {frame.row(targets[at])} for "
                f"{frame.row(sources[at])} is {weights[at]:g}."
            )
        size, keys = frame.n_rows, (sources.astype(np.intp) * frame.n_rows + targets)[weights > 0]
        order = np.argsort(keys)
        found = cls(size, keys[order] // size, keys[order] % size, weights[weights > 0][order])
        found.is_symmetric = not found.lopsided().any()
        return found

    @property
    def n_islands(self) -> int:
        return int(np.count_nonzero(self.counts() == 0))

    def counts(self) -> Positions:
        return np.bincount(self.sources, minlength=self.size)

    def reverse(self) -> Floats:
        """For each entry, the weight in the other direction."""
        keys, wanted = self.sources * self.size + self.targets, self.targets * self.size + self.sources
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, self.weights[places], 0.0)

    def lopsided(self) -> Flags:
        return np.asarray(np.abs(self.weights - self.reverse()) > 1e-12 * self.weights)

    def among(self, used: Positions | None) -> "Neighbors":
        """The map of these areas alone, which are in ascending order. None is all."""
        if used is None:
            return self
        numbers = np.full(self.size, -1)
        numbers[used] = np.arange(len(used))
        sources, targets = numbers[self.sources], numbers[self.targets]
        keep = (sources >= 0) & (targets >= 0)
        return Neighbors(len(used), sources[keep], targets[keep], self.weights[keep], self.is_symmetric)

    def apply(self, values: Floats) -> Floats:
        """This matrix times a vector."""
        return np.asarray(
            np.bincount(self.sources, self.weights * values[self.targets], self.size), dtype=np.float64
        )

    def t_apply(self, values: Floats) -> Floats:
        return np.asarray(
            np.bincount(self.targets, self.weights * values[self.sources], self.size), dtype=np.float64
        )

    def binary(self) -> "Neighbors":
        return replace(self, weights=np.ones(len(self.weights)))

    def standardized(self) -> "Neighbors":
        """Each row sums to 1, unless it is an island's."""
        sums = np.bincount(self.sources, self.weights, self.size)
        return replace(self, weights=self.weights / sums[self.sources], is_symmetric=False)

    def tables(self, kind: str, scale: float = 1.0) -> dict[str, Any]:
        """The core's ``W`` for this `kind` of model. For "car" it is the matrix times `scale`."""
        links, roots = self, np.ones(self.size)
        if kind in ("lag", "error"):
            links, roots = self.standardized(), self._roots()
        elif kind == "leroux":
            own = np.arange(self.size)
            places = np.searchsorted(self.sources * self.size + self.targets, own * (self.size + 1))
            sources, targets = np.insert(self.sources, places, own), np.insert(self.targets, places, own)
            links = Neighbors(self.size, sources, targets, np.insert(self.weights, places, 1 - self.counts()))
        pairs = np.array([links.sources, links.targets], dtype=np.uint32).T
        return {"pairs": pairs, "weights": scale * links.weights[:, None], "roots": roots[:, None]}

    def _roots(self) -> Floats:
        """What makes the standardized matrix symmetric, or zeros."""
        sums, counts = self.apply(np.ones(self.size)), self.counts()
        if self.is_symmetric:
            return np.sqrt(np.where(counts > 0, sums / sums.max(initial=1e-300), 1.0))
        # A symmetric binary matrix that has been standardized already.
        shares = self.weights * counts[self.sources] / sums[self.sources]
        if np.abs(shares - 1).max(initial=0) < 1e-12 and self.reverse().all():
            return np.sqrt(np.maximum(counts, 1.0))
        if np.square(counts, dtype=np.float64).sum() > MAX_PATHS:
            raise DataError(
                f"the areas have {counts.mean():,.0f} neighbours each, too many for weights that are not "
                "symmetric. Give them before they are standardized, or set the small ones to 0."
            )
        return np.zeros(self.size)


def digest(index: "pd.Index[Any]") -> str:
    """Equal for the same labels in the same order."""
    return hashlib.sha256(pd.util.hash_pandas_object(index).to_numpy().tobytes()).hexdigest()[:16]


def _positions(labels: "pd.Index[Any]", frame: Frame) -> Positions:
    index = frame.index
    if not index.is_unique:
        raise DataError(
            f"neighbors names areas by the index of the data, but {frame.row(index.duplicated().argmax())} "
            "is in it more than once. Give each area one row."
        )
    positions: Positions = index.get_indexer(labels)
    if len(labels) and (positions < 0).all():
        # R's row names are text, even where they look like numbers.
        texts = [each.map(lambda label: str(label).removesuffix(".0")) for each in (index, labels)]
        positions = texts[0].get_indexer(texts[1]) if texts[0].is_unique else positions
    if (absent := positions < 0).any():
        label = labels[absent].tolist()[0]
        remedy = "To leave an area out, drop its pairs too, or keep its row with missing values."
        if isinstance(index, pd.RangeIndex):
            remedy += f" The data's rows are only numbered, from {index.start}: name them in its index."
        raise DataError(f"neighbors has {quoted(label)}, which is not in the index of the data. {remedy}")
    return positions


def _matrix_positions(matrix: pd.DataFrame, frame: Frame) -> tuple[Positions, Positions]:
    """Where the rows and the columns of a labelled matrix are in the data. One labelled side serves both."""
    plain = pd.RangeIndex(frame.n_rows)
    sides = [side for side in (matrix.index, matrix.columns) if not isinstance(side, pd.RangeIndex)]
    # Row numbers from 1 are labels too, whichever type of index holds them.
    sides = sides or [side for side in (matrix.index, matrix.columns) if not side.equals(plain)]
    if not sides and not frame.index.sort_values().equals(plain):
        return np.arange(frame.n_rows), np.arange(frame.n_rows)
    rows, columns = (_positions(side, frame) for side in ((sides or [matrix.index]) * 2)[:2])
    if max(np.bincount(rows).max(), np.bincount(columns).max()) > 1:
        raise DataError("the matrix of neighbors has an area's label more than once.")
    return rows, columns
