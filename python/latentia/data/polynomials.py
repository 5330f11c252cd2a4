"""Orthonormal polynomials of a variable, as from R's ``poly()``."""

from dataclasses import dataclass

import numpy as np

from latentia.arrays import Floats
from latentia.errors import DataError, quoted


@dataclass
class Polynomials:
    """The recurrence ``bₖ₊₁ pₖ₊₁ = (x − aₖ) pₖ − bₖ pₖ₋₁`` from ``p₀ = 1/b₀`` (Forsythe, 1957)."""

    #: `x` is measured from here.
    centre: float
    shifts: list[float]
    lengths: list[float]

    @classmethod
    def of(cls, values: Floats, counts: Floats, degree: int, label: str) -> "Polynomials":
        if (count := len(np.unique(values))) <= degree:
            raise DataError(
                f"{quoted(label)} needs more than {degree} distinct values, and the rows used have {count}."
            )
        found = cls(float(np.average(values, weights=counts)), [], [float(counts.sum()) ** 0.5])
        for k in range(degree):
            found.shifts.append(
                float((counts * (values - found.centre) * found.column(values, k) ** 2).sum())
            )
            found.lengths.append(1.0)
            found.lengths[-1] = float((counts * found.column(values, k + 1) ** 2).sum() ** 0.5)
        return found

    def column(self, values: Floats, degree: int) -> Floats:
        centred = values - self.centre
        before, current = np.zeros_like(centred), np.full_like(centred, 1 / self.lengths[0])
        for k in range(degree):
            before, current = (
                current,
                ((centred - self.shifts[k]) * current - self.lengths[k] * before) / self.lengths[k + 1],
            )
        return current
