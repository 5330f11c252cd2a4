"""Regressions against lm, glm, MASS, ordinal, nnet, betareg, AER, pscl and glmmTMB."""

from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.results.regression.fit import RegressionFit
from latentia.results.regression.iv import IvFit
from latentia.results.regression.student import StudentFit
from latentia.specs.regression.reading import Reading
from latentia.specs.regression.weights import read_weights
from latentia_r import differences, session
from latentia_r.dispatch import cross_check

#: With these links, the observed information about the mean is the expected one, which glm uses.
_CANONICAL = [("binomial", "logit"), ("poisson", "log"), ("gamma", "inverse")]


@cross_check.register
def _regression(fit: RegressionFit) -> pd.DataFrame:
    """Standard errors are compared where R has the same kind."""
    request, function = fit.reading.request, _counterpart(fit.reading)
    kind, cluster = _sandwich(fit)
    left, right = fit.reading.limits
    theirs = session.call(
        "regression",
        function,
        **_data(fit),
        family=request.family,
        link=request.link,
        zeros=request.zeros,
        is_constant=not request.models_dispersion,
        left=-np.inf if left is None else left,
        right=np.inf if right is None else right,
        kind=kind,
        cluster=cluster,
        start=fit.est * 0.99,
    )
    is_expected = fit.errors.is_expected or (request.family, request.link) in _CANONICAL
    uses_expected = function in ("generalized", "negative_binomial")
    is_alike = function == "linear" or is_expected >= uses_expected >= fit.errors.is_expected
    is_alike &= not kind or function in ("linear", "generalized")
    table = _compared(fit, theirs, is_alike)
    return pd.concat([differences.loglik(fit.loglik or 0.0, theirs["loglik"][0]), table], ignore_index=True)


@cross_check.register
def _instrumented(fit: IvFit) -> pd.DataFrame:
    if fit.method != "2sls":
        raise ModelError("AER has only two-stage least squares.")
    kind, cluster = _sandwich(fit)
    equation, columns = fit.equation, fit._unweighted()
    roots = fit.arrays.get("roots", np.ones((len(columns), 1)))
    theirs = session.call(
        "regression",
        "instrumented",
        y=columns[:, -1] * equation.scale + equation.centre,
        regressors=equation.basis.original(columns[:, :-1]),
        instruments=fit.arrays["instruments"] / roots,
        weights=roots[:, 0] ** 2,
        kind=kind,
        cluster=cluster,
    )
    return _compared(fit, theirs, True)


def _compared(fit: StudentFit, theirs: dict[str, Any], has_errors: bool) -> pd.DataFrame:
    names = np.array([row.name for row in fit.parameters])
    both = np.isfinite(theirs["se"]) & (has_errors and fit.standard_errors in ("observed", "sandwich"))
    errors = differences.statistics("se", names[both], fit.se[both], theirs["se"][both], floor=0.0)
    estimates = differences.estimates(names, fit.est, theirs["est"], fit.se)
    return pd.concat([estimates, errors] if both.any() else [estimates], ignore_index=True)


def _sandwich(fit: StudentFit) -> tuple[str, Any]:
    """The type of R's sandwich package, and any clusters."""
    if fit.design.weights() is not None or fit.design.strata is not None:
        raise ModelError("R's regression functions have no sampling weights, frequencies or strata.")
    return (fit.errors.consistent or "HC0") * (fit.standard_errors == "sandwich"), fit.design.cluster


def _counterpart(reading: Reading) -> str:
    request = reading.request
    family, is_single = request.family, request.zeros == "plain" and not request.models_dispersion
    if reading.is_linear:
        return "linear"
    if request.is_censored and is_single and request.link == ("identity" if family == "gaussian" else "log"):
        return "censored"
    is_plain = not (request.is_censored or request.has_power)
    is_plain &= not any(own.offsets for name, own in request.formulas.items() if name != "mean")
    if is_plain and (is_single or (family == "beta" and request.zeros == "plain")):
        return family if family in ("ordinal", "nominal", "negative_binomial", "beta") else "generalized"
    if (
        is_plain
        and family in ("poisson", "negative_binomial")
        and not request.models_dispersion
        and request.link == "log"
    ):
        return "excess_counts"
    has_precisions = request.weights is not None and reading.precision_power
    if is_plain and family in ("gaussian", "gamma", "beta", "negative_binomial") and not has_precisions:
        return "several_parts"
    raise ModelError("cross_check knows no R function that fits this regression.")


def _data(fit: RegressionFit) -> dict[str, Any]:
    """The rows in the user's units."""
    reading, frame, rows = fit.reading, fit.snapshot.frame, fit.rows
    if frame is None:
        raise ModelError("cross_check needs the fitted frame, which a saved fit does not hold.")
    values, trials = reading.outcome.read(frame, rows, reading.codes)
    name = None if reading.outcome.trials else reading.request.weights
    designs = {name: part._columns(frame, rows, reading.codes) for name, part in reading.parts.items()}
    return {"dispersion": None, "zero": None, **designs} | {
        "y": values,
        "trials": trials,
        "mean_offset": reading.parts["mean"].predictors.offset(frame, rows, reading.codes),
        "weights": np.ones(len(values)) if name is None else read_weights(name, frame, rows, reading.codes),
    }
