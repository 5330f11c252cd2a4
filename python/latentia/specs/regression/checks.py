"""Terms and outcomes for which a regression is not defined."""

from typing import Any

import numpy as np

from latentia.arrays import Floats, unexplained
from latentia.errors import DataError, ModelError, quoted
from latentia.families import POSITIVE
from latentia.specs.regression.request import Request


def check_terms(request: Request) -> None:
    mean, outcome = request.formulas["mean"], request.response.parts[0]
    if request.family == "ordinal" and not mean.intercept:
        raise ModelError(
            "the thresholds of an ordinal outcome are its intercepts, so they cannot be removed."
        )
    if request.family == "nominal" and mean.offsets:
        raise ModelError("a nominal outcome has a predictor for each level, so it cannot have one offset().")
    if request.has_power and not (mean.terms or mean.offsets):
        raise ModelError("a power of the mean needs a mean that varies. Add a term to the formula.")
    for formula in request.formulas.values():
        for position in {position for term in formula.terms for position in term}:
            if (variable := formula.variables[position]).label == outcome.label:
                raise formula.source.error(variable.node.token, "uses the outcome as a term.")


def check_outcome(request: Request, values: Floats, trials: Floats, limits: list[float | None]) -> list[str]:
    """Raise, or return warnings."""
    label, warnings = quoted(request.response.label), []
    beyond = [
        np.zeros(0, dtype=bool) if x is None else sign * values <= sign * x
        for sign, x in zip((1, -1), limits, strict=True)
    ]
    if sum(flags.sum() for flags in beyond) >= len(values):
        raise DataError(f"every value of {label} is at or beyond the limits of censored.")
    for side, limit, flags in zip(("below", "above"), limits, beyond, strict=True):
        if limit is not None and not flags.any():
            warnings.append(f"no value of {label} is at or {side} {limit:g}, so none is censored there.")
        elif count := int(np.count_nonzero(values[np.flatnonzero(flags)] != limit)):
            warnings.append(
                f"{count:,} values of {label} are {side} {limit:g}. They count as censored at it."
            )
    if request.zeros != "plain":
        if not (values <= (limits[0] or 0)).any():
            raise DataError(f"{label} has no zeros in the rows used, so there is no excess of them to model.")
        if request.family in ("binomial", "poisson", "negative_binomial") and (
            trials.max() <= 1 if request.family == "binomial" else values.max() <= 1
        ):
            raise DataError(
                f"{label} is only ever 0 or 1, so two parts cannot be told apart. Use a plain binomial model."
            )
    return warnings


def check_residuals(request: Request, arrays: dict[str, Any]) -> None:
    """Refuse an outcome that the terms reproduce, whose likelihood has no maximum."""
    is_logged = request.link == "log" and request.family in ("gaussian", *POSITIVE)
    values, terms = arrays["outcome"][:, 0], arrays["mean"]
    if "dispersion" not in arrays or request.family == "negative_binomial" or request.zeros != "plain":
        return
    if len(values) <= terms.shape[1]:
        raise DataError(f"{terms.shape[1]} coefficients and a dispersion need more than {len(values)} rows.")
    if (is_logged and values.min() > 0) or (request.family, request.link) == ("gaussian", "identity"):
        net = (np.log(values) if is_logged else values) - (
            arrays["mean_offset"][:, 0] if "mean_offset" in arrays else 0
        )
        left = unexplained(net, terms)
        if not np.abs(left).max() > 1e-9 * np.abs(net).max():
            raise DataError(
                f"the terms fit {quoted(request.response.label)} exactly, so it has no residual variance."
            )
