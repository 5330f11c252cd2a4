"""Checks of the variance that a regression assumes."""

from typing import TYPE_CHECKING

import numpy as np

from latentia import _core
from latentia.arrays import product
from latentia.errors import DataError
from latentia.results.findings import Finding, Skipped

if TYPE_CHECKING:
    from latentia.results.regression.fit import RegressionFit

#: Both tests must be this clear.
ALPHA = 0.001
#: A smaller ratio of variances changes standard errors by less than a tenth.
OVERDISPERSED = 1.2


def variance_findings(fit: "RegressionFit") -> list[Finding | Skipped]:
    """They matter only where the standard errors rest on the model's variance."""
    reading = fit.reading
    is_count = reading.request.family in ("poisson", "binomial") and not reading.outcome.levels
    if not (is_count or reading.is_linear) or fit.standard_errors not in ("observed", "first_order"):
        return []
    if not fit.has_rows:
        return [Skipped("residual variance", "the fit was saved without its rows")]
    if not fit.converged or fit.diverging.any():
        return []
    try:
        return _overdispersion(fit) if is_count else _heteroscedasticity(fit)
    except DataError:
        return [Skipped("residual variance", "the fitted mean of some row overflows")]


def _overdispersion(fit: "RegressionFit") -> list[Finding | Skipped]:
    """Pearson's χ² over its degrees of freedom."""
    residuals, weights = fit.rows.select(fit.residuals("pearson").to_numpy()[:, 0]), fit._case_weights()
    size = len(residuals) if weights is None else weights.sum()
    statistic, df = float(np.average(residuals**2, weights=weights) * size), size - fit.n_params
    if not (statistic > OVERDISPERSED * df > 0 and _core.chisq_sf(statistic, df) < ALPHA):
        return []
    if fit.reading.request.family == "binomial" and "trials" not in fit.arrays:
        return []
    message = (
        f"{fit.reading.label} varies {statistic / df:.1f} times as much as the {fit.reading.request.family} "
        "family allows, so the standard errors are too small."
    )
    is_poisson = fit.reading.request.family == "poisson"
    cure = {"family": "negative_binomial"} if is_poisson else {"se": "robust"}
    remedy = "Use family='negative_binomial' or se='robust'." if is_poisson else "Use se='robust'."
    return [Finding("overdispersion", message, remedy, "problem", [fit.reading.label], options=cure)]


def _heteroscedasticity(fit: "RegressionFit") -> list[Finding | Skipped]:
    """Koenker's (1981) test: ``nR²`` of the squared residuals on the terms."""
    terms, values = fit.arrays["mean"], fit.arrays["outcome"]
    if not fit.reading.parts["mean"].has_intercept or terms.shape[1] < 2 or fit.design.frequency is not None:
        return []
    values = np.log(values) if fit.reading.request.family == "lognormal" else values
    squares = (values - fit._ask({"quantity": "link"})["values"]) ** 2
    squares *= np.exp(-2 * fit.arrays.get("dispersion_offset", 0.0))
    # The columns after the intercept are centred and uncorrelated, with a variance of 1.
    statistic = float((product(squares.T, terms[:, 1:]) ** 2).sum() / (len(terms) * squares.var() or np.inf))
    if not _core.chisq_sf(statistic, terms.shape[1] - 1) < ALPHA:
        return []
    message = (
        f"The residual variance of {fit.reading.label} changes with the terms (χ² = {statistic:.1f} on "
        f"{terms.shape[1] - 1} df), so the standard errors may be wrong."
    )
    remedy = "Use se='HC3', or model the variance with dispersion."
    return [Finding("heteroscedasticity", message, remedy, names=[fit.reading.label], options={"se": "HC3"})]
