"""The covariance of a regression's parameters, where it is not that of the shared likelihood layer."""

from typing import TYPE_CHECKING

import numpy as np

from latentia import _core
from latentia.arrays import Floats, product
from latentia.errors import DataError
from latentia.specs.regression.errors import Errors

if TYPE_CHECKING:
    from latentia.results.regression.fit import RegressionFit


def adjusted_covariance(fit: "RegressionFit", errors: Errors, covariance: Floats, bread: Floats) -> Floats:
    """With `h` the leverage, HC2 divides a row's squared score by ``1 − h`` and HC3 by its square."""
    design, size = fit.arrays["mean"], fit.arrays["mean"].shape[1]
    if errors.is_expected or errors.uses_leverage:
        working = fit._ask({"quantity": "working"})["values"][:, 0]
        working *= fit.arrays["weights"][:, 0] if "weights" in fit.arrays else 1.0
        counts = fit.design.weights()
        weighted = design * (working if counts is None else working * counts)[:, None]
        expected = _inverse(product(weighted.T, design))
    if errors.uses_leverage:
        sampling = 1.0 if fit.design.sampling is None else fit.design.sampling
        rest = 1 - working * sampling * (product(design, expected) * design).sum(axis=1)
        covariance = _with_leverage(fit, rest, 1 + (errors.consistent == "HC3"), bread)
    if errors.is_expected:
        own = np.zeros_like(bread)
        own[:size, :size], own[size:, size:] = expected, bread[size:, size:]
        change = product(own, _inverse(bread))
        covariance = (
            product(product(change, covariance), change.T) if fit.standard_errors == "sandwich" else own
        )
    n_coefficients = sum(row.op in ("~", "~1", "|") for row in fit.parameters) - fit._has_plain_dispersion()
    return covariance * fit._inflation(n_coefficients)


def _with_leverage(fit: "RegressionFit", rest: Floats, power: int, bread: Floats) -> Floats:
    if rest.min() < 1e-9:
        row = fit.rows.select(fit.rows.index)[[int(rest.argmin())]].tolist()[0]
        raise DataError(
            f"row {row!r} alone determines a coefficient, so HC2 and HC3 are undefined. Use se='HC1'."
        )
    scores = _core.likelihood_units(fit._problem(), fit.core_params, fit.runtime)[1]
    factors = rest**-power
    factors *= 1.0 if fit.design.sampling is None else fit.design.sampling**2
    factors *= 1.0 if fit.design.frequency is None else fit.design.frequency
    return product(product(bread, product((scores * factors[:, None]).T, scores)), bread)


def _inverse(matrix: Floats) -> Floats:
    """Under separation the matrix is singular."""
    return np.linalg.pinv(matrix, rcond=1e-15, hermitian=True).astype(np.float64)
