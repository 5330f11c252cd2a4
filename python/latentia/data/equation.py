"""One linear index of a model: a right-hand side as whitened columns, and as rows of coefficients."""

from dataclasses import dataclass, field

import numpy as np

from latentia.arrays import Flags, Floats, product
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis, Predictors
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, quoted
from latentia.parameters import Parameter


@dataclass
class Equation:
    """Drop the rows in ``predictors.missing`` and call `learn`; then `matrix` serves new rows.

    ``Compiled.add_linear(*equation.coefficients())`` makes its parameters.
    """

    lhs: str
    predictors: Predictors
    basis: Basis = field(default_factory=lambda: Basis(np.eye(1)))
    #: The core's index is ``(index - centre) / scale``.
    centre: float = 0.0
    scale: float = 1.0

    @property
    def names(self) -> list[str]:
        return ["(Intercept)"] * self.predictors.formula.intercept + self.predictors.names

    def learn(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        """Take the coding from the rows in use, and return their whitened columns."""
        self.predictors.learn(frame, rows, codes)
        if not self.names:
            raise ModelError(f"{self.predictors.formula.source.what} has no terms. Keep its intercept.")
        if rows.n_used < len(self.names):
            raise DataError(
                f"the {len(self.names)} coefficients of {quoted(self.lhs)} need more than {rows.n_used} rows."
            )
        values = self._columns(frame, rows, codes)
        self.basis = Basis.whiten(values, self.names, centre=False)
        return values

    def learn_scale(self, outcome: Floats, columns: Floats) -> None:
        """Scale a continuous `outcome`, less any offsets, by its residuals on the whitened `columns`."""
        self.centre = float(outcome.mean()) if self.predictors.formula.intercept else 0.0
        net = outcome - self.centre
        gram, crossed = np.einsum("ij,ik->jk", columns, columns), np.einsum("ij,i->j", columns, net)
        left = net - np.einsum("ij,j->i", columns, np.linalg.lstsq(gram, crossed, rcond=None)[0])
        if not left.std() > 1e-7 * net.std():
            raise DataError(f"the terms fit {quoted(self.lhs)} exactly, so it has no residual variance.")
        self.scale = float(np.sqrt(np.mean(left**2)))

    def matrix(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        return self.basis.apply(self._columns(frame, rows, codes))

    def coefficients(self, lhs: str | None = None) -> tuple[list[Parameter], Floats, Floats]:
        """The rows of the table, and the matrix and shift that give their values from the parameters."""
        lhs, has_intercept = lhs or self.lhs, self.predictors.formula.intercept
        rows = [Parameter(lhs, "~1")] if has_intercept else []
        rows += [Parameter(lhs, "~", name) for name in self.predictors.names]
        return rows, self.scale * self.basis.to_original()[1:, 1:], self.centre * np.eye(len(rows))[0]

    def undetermined(self, informative: Floats) -> Flags:
        """The coefficients that these whitened rows leave open, as when the others are separated."""
        sizes, directions = np.linalg.eigh(np.einsum("ij,ik->jk", informative, informative))
        loose = directions[:, sizes < 1e-11 * max(len(informative), 1)]
        moves = np.abs(product(self.basis.to_original()[1:, 1:], loose)).sum(axis=1)
        return np.asarray(moves * np.linalg.norm(self.basis.triangle[1:, 1:], axis=0) > 1e-5)

    def _columns(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        values = np.ones((rows.n_used, len(self.names)), order="F")
        values[:, int(self.predictors.formula.intercept) :] = self.predictors.matrix(frame, rows, codes)
        return values
