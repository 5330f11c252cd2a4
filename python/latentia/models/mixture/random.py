"""The covariance matrix of a subject's random effects, which the core holds as a Cholesky factor."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Flags, Floats, Positions
from latentia.data.equation import Equation

#: On the scale of the whitened terms and the standardized outcome, a smaller variance is 0.
NOTHING = 1e-9


@dataclass
class RandomEffects(Equation):
    """``G = A Λ Λᵀ Aᵀ``, where A undoes the whitening of the terms. `lhs` is the subject."""

    @property
    def labels(self) -> list[str]:
        return [f"{self.lhs}.{name}" for name in self.names]

    @property
    def entries(self) -> tuple[Positions, Positions]:
        """The columns and the rows of a lower triangle, column by column."""
        columns, rows = np.triu_indices(len(self.names))
        return columns, rows

    def root(self, params: Floats) -> Floats:
        """``A Λ`` for each column of `params`, along the last axis."""
        columns, rows = self.entries
        factors = np.zeros((len(self.names), len(self.names), params.shape[1]))
        factors[rows, columns] = params
        return np.asarray(np.einsum("ab,bcj->acj", self.coefficients()[1], factors))

    def values(self, params: Floats) -> Floats:
        root = self.root(params)
        return np.asarray(np.einsum("acj,bcj->abj", root, root)[self.entries])

    def jacobian(self, params: Floats) -> Floats:
        half = np.einsum("acj,bc->abj", self.root(np.eye(len(params))), self.root(params[:, None])[..., 0])
        return np.asarray((half + half.swapaxes(0, 1))[self.entries])

    def held(self, values: Floats) -> Flags:
        """The covariances of a singular matrix, or all of a matrix of 0, which is written exactly."""
        (columns, rows), inverse = self.entries, np.linalg.inv(self.coefficients()[1])
        matrix = np.zeros_like(inverse)
        matrix[rows, columns] = matrix[columns, rows] = values
        sizes = np.linalg.eigvalsh(inverse @ matrix @ inverse.T)
        if sizes[-1] < NOTHING:
            values[:] = 0.0
            return np.ones(len(values), dtype=bool)
        return np.asarray((rows != columns) & (sizes[0] < NOTHING))
