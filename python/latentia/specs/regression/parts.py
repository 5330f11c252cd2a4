"""One linear predictor of a regression."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Floats
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows
from latentia.parameters import Parameter


@dataclass
class Part(Equation):
    """In the user's units the predictor is ``centre + scale * (design @ params + offset)``."""

    #: The root mean square of each column of the design. A negative one turns the predictor round.
    unit: float = 1.0
    #: Whether thresholds stand in for the intercept, whose column is then left out.
    is_centred: bool = False

    @property
    def has_intercept(self) -> bool:
        return self.predictors.formula.intercept

    def finish(self, whitened: Floats) -> Floats:
        """The design, in the memory of `whitened`."""
        if self.unit != 1:
            whitened *= self.unit
        return whitened[:, int(self.is_centred) :]

    def design(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        return self.finish(self.matrix(frame, rows, codes))

    def offset(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats | None:
        """As the core takes it; None if it is 0."""
        shift = 0.0 if self.has_intercept else self.centre
        if not (self.predictors.formula.offsets or shift):
            return None
        return np.asarray(
            (self.predictors.offset(frame, rows, codes) - shift) * np.sign(self.unit) / self.scale
        )

    def coefficients(self, lhs: str | None = None) -> tuple[list[Parameter], Floats, Floats]:
        rows, matrix, shift = super().coefficients(lhs)
        return rows, matrix * abs(self.unit), shift * self.has_intercept
