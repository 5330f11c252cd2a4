"""The parameters of a regression, in the core's order: mean, thresholds, dispersion, power, zeros."""

import math

import numpy as np

from latentia.families import NORMAL
from latentia.parameters import Parameter
from latentia.specs.compiled import Compiled
from latentia.specs.regression.reading import Reading
from latentia.specs.regression.request import POWER

#: Below this log of ``dispersion × (1 + mean)``, a negative binomial is the Poisson distribution.
POISSON = -18.0


def compiled(reading: Reading) -> Compiled:
    table = Compiled("regression", reading.model())
    add_mean(table, reading)
    add_dispersion(table, reading)
    add_zero(table, reading)
    return table


def add_mean(table: Compiled, reading: Reading) -> None:
    """The coefficients of the mean, and any thresholds."""
    part, label, levels = reading.parts["mean"], reading.label, reading.levels
    rows, matrix, _ = part.coefficients()
    if reading.request.family == "ordinal":
        # The intercept of the centred columns moves into the thresholds.
        size, count = len(matrix) - 1, len(levels) - 1
        whole = np.eye(size + count)
        whole[:size, :size], whole[size:, :size] = matrix[1:, 1:], -matrix[0, 1:]
        thresholds = [Parameter(label, "|", f"t{k + 1}") for k in range(count)]
        table.add_linear(rows[1:] + thresholds, whole)
    else:
        for lhs in [f"{label}.{level}" for level in levels[1:]] or [label]:
            table.add_linear(*part.coefficients(lhs))


def add_dispersion(table: Compiled, reading: Reading) -> None:
    """A variance or a dispersion; the coefficients of its log if `dispersion` was given."""
    if (part := reading.parts.get("dispersion")) is None:
        return
    request, label, first = reading.request, reading.label, table.n_free
    is_normal = request.family in NORMAL
    if not request.models_dispersion:
        row = Parameter(label, "~~", label) if is_normal else Parameter(f"{label}.dispersion", "~1")
        table.add_positive(row, reading.scale**2, 1.0 + is_normal)
    else:
        rows, matrix, shift = part.coefficients()
        if request.has_power:
            rows, matrix, shift = (
                [*rows, Parameter(part.lhs, "~", POWER)],
                np.pad(matrix, (0, 1)),
                np.append(shift, 0),
            )
            matrix[0, -1], matrix[-1, -1] = -math.log(reading.power_reference), 1.0
        table.add_linear(rows, matrix, shift)
    if request.family == "negative_binomial" and part.has_intercept and len(part.names) == 1:
        table.bound(first, lower=POISSON - math.log1p(reading.mean))


def add_zero(table: Compiled, reading: Reading) -> None:
    if (part := reading.parts.get("zero")) is not None:
        table.add_linear(*part.coefficients())
