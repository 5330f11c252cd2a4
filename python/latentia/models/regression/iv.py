"""Instrumental variables."""

from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.data.equation import Equation
from latentia.data.outcome import Outcome
from latentia.data.predictors import Predictors
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.common import refuse_others
from latentia.models.likelihood import fit_likelihood
from latentia.results.fit import announce
from latentia.results.regression.iv import IvFit
from latentia.specs.compiled import Compiled
from latentia.specs.regression.errors import Errors
from latentia.specs.regression.instruments import Stages
from latentia.specs.regression.weights import drop_unweighted, read_weights
from latentia.syntax.formula import parse_instruments


def iv(
    formula: str,
    data: Any,
    *,
    method: str | None = None,
    weights: str | None = None,
    **common: Unpack[FitOptions],
) -> IvFit:
    """Fit a linear regression with endogenous regressors, by instrumental variables.

    Parameters
    ----------
    formula : str
        ``"y ~ x + w | z + w"``: the regressors, a bar, and all exogenous variables. A regressor that is
        not repeated after the bar is endogenous. ``"y ~ x + w | . - x + z"`` says the same.
    data : DataFrame
        Rows that lack any of these variables are left out and counted.
    method : {"2sls", "liml"}, default "2sls"
        Two-stage least squares, or limited-information maximum likelihood, which is less biased with
        many or weak instruments.
    estimator : str, optional
        Another name for `method`.
    weights : str, optional
        A column that divides the residual variance. Survey weights go in `sampling_weights`.
    **common
        Standard errors and the sampling design, as in `latentia.lca`. `se` may also be "HC0" or "HC1".
        The tests of the instruments are robust whenever the standard errors are.

    Returns
    -------
    IvFit
        Estimates, with `diagnostics` and `anderson_rubin`.

    Examples
    --------
    >>> fit = iv("survived ~ received | assigned", datasets.vitamin_a(), se="robust")
    >>> fit.estimates().query("rhs == 'received'")["est"].round(4).tolist()
    [0.0032]
    """
    estimator = common.pop("estimator", None)
    refuse_others(iv, common)
    if method is not None and estimator is not None:
        raise ModelError("method and estimator are one option here. Give one.")
    name, given = ("method", method) if estimator is None else ("estimator", estimator)
    method = options.choice(name, "2sls" if given is None else given, ["2sls", "liml"], {"tsls": "2sls"})
    for option in (key for key in ("n_starts", "max_iter", "information") if common.get(key) is not None):
        raise ModelError(f"{option} does not apply to iv(), which has no likelihood and no iterations.")
    errors, source = Errors.of(common, is_glm=False), Source.of(data, common)
    outcome, first, second, arrays = _read(formula, weights, source)
    endogenous, excluded = _roles(first, second)
    table = Compiled("instrumented", {"is_liml": method == "liml"})
    table.add_linear(*second.coefficients())
    design = source.survey.design()
    stages = Stages.of(first, second, endogenous, excluded, arrays, design)
    codes = source.codes.settled(second.predictors.columns + first.predictors.columns)
    fit = fit_likelihood(
        IvFit,
        table,
        arrays,
        source,
        errors.shared(common),
        design=design,
        equation=second,
        codes=codes,
        method=method,
        outcome=outcome,
        instruments=first,
        weights=weights,
        snapshot=Snapshot.of(data, common.get("na_values")),
    )
    fit._finish(stages, errors)
    return announce(fit)


def _read(
    formula: str, weights: str | None, source: Source
) -> tuple[Outcome, Equation, Equation, dict[str, Floats]]:
    """The outcome, the equations of the instruments and of the regressors, and the core's arrays."""
    frame, rows, codes = source.frame, source.rows, source.codes
    response, regressors, instruments = parse_instruments(formula)
    after, before = ({own.variables[j].label for j in own.offsets} for own in (instruments, regressors))
    if stray := sorted(after - before):
        raise ModelError(f"{listing(stray)} belongs before the bar.")
    if response.label in [variable.label for own in (regressors, instruments) for variable in own.variables]:
        raise ModelError(f"the outcome {quoted(response.label)} cannot also be a regressor or an instrument.")
    outcome = Outcome(response, "gaussian")
    first, second = (
        Equation(response.label, Predictors.of(own, frame, codes)) for own in (instruments, regressors)
    )
    rows.drop(outcome.missing(frame, codes), "no outcome")
    rows.drop(second.predictors.missing(frame, codes), "a missing covariate")
    rows.drop(first.predictors.missing(frame, codes), "a missing instrument")
    drop_unweighted(weights, source)
    outcome.learn(frame, rows, codes)
    terms, given = second.learn(frame, rows, codes), first.learn(frame, rows, codes)
    if rows.n_used <= len(first.names):
        raise DataError(f"{len(first.names)} instruments need more than {rows.n_used} rows.")
    offset = second.predictors.offset(frame, rows, codes)
    values = outcome.read(frame, rows, codes)[0] - offset
    second.learn_scale(values, terms)
    columns = np.empty((rows.n_used, terms.shape[1] + 1), order="F")
    columns[:, :-1], columns[:, -1] = terms, (values - second.centre) / second.scale
    arrays = {"columns": columns, "instruments": given, "offset": offset[:, None]}
    if weights is not None:
        arrays["roots"] = np.sqrt(read_weights(weights, frame, rows, codes))[:, None]
        columns *= arrays["roots"]
        given *= arrays["roots"]
    return outcome, first, second, arrays


def _roles(first: Equation, second: Equation) -> tuple[list[str], list[str]]:
    """The endogenous regressors and the excluded instruments."""
    instruments, regressors = ({frozenset(name.split(":")) for name in own.names} for own in (first, second))
    endogenous = [name for name in second.names if frozenset(name.split(":")) not in instruments]
    excluded = [name for name in first.names if frozenset(name.split(":")) not in regressors]
    if not endogenous:
        raise ModelError(
            "every regressor is also after the bar, so none is endogenous. Leave the endogenous ones out "
            "there, or use regression()."
        )
    if len(excluded) < len(endogenous):
        raise ModelError(
            f"too few instruments: {listing(endogenous)} need {len(endogenous)} that are not regressors, and "
            f"there are {len(excluded)}. Repeat each exogenous regressor after the bar, as in 'y ~ x + w | z "
            "+ w'."
        )
    return endogenous, excluded
