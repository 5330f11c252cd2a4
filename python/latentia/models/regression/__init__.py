"""Regression from an R formula, for every family."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from latentia import options
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError
from latentia.models.common import refuse_others
from latentia.models.likelihood import fit_likelihood
from latentia.models.regression.starts import with_enough_starts
from latentia.results.fit import announce
from latentia.results.regression.fit import RegressionFit
from latentia.results.regression.formula_fit import FormulaFit
from latentia.specs.regression.errors import Errors
from latentia.specs.regression.reading import Reading, usable
from latentia.specs.regression.request import Request
from latentia.specs.regression.table import compiled


def regression(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    dispersion: str | None = None,
    zero_inflation: str | None = None,
    hurdle: str | None = None,
    censored: float | str | Sequence[float | None] | Mapping[str, float] | None = None,
    residual: str | None = None,
    subject: str | None = None,
    time: str | None = None,
    between: str | None = None,
    reml: bool = False,
    n_quad: int | None = None,
    **common: Unpack[FitOptions],
) -> FormulaFit:
    """Fit a regression, with or without random effects, by maximum likelihood.

    Parameters
    ----------
    formula : str
        As in R and lme4: ``"y ~ x * g + offset(log(t)) + (1 + time | id)"``.
    data : DataFrame
        One row per observation. Rows without the outcome or a covariate are left out and counted.
    family : str, default "gaussian"
        "gaussian", "binomial", "ordinal", "nominal", "poisson", "negative_binomial", "gamma",
        "lognormal" or "beta".
    link : str, optional
        "identity", "log", "inverse", "logit", "probit" or "cloglog". By default identity for a
        Gaussian outcome, log for a positive one, and logit for the rest.
    weights : str, optional
        A column. For a Gaussian, lognormal or gamma outcome it divides the variance (weighted least
        squares). For a binomial share it holds the trials. Otherwise, and with censoring or excess
        zeros, it multiplies each row's log-likelihood. Survey weights go in `sampling_weights`.
    dispersion : str, optional
        Terms for the log of the residual SD or of the dispersion, such as ``"group + age"``. The term
        ``log(.mean)``, or "power" alone, makes the SD of a Gaussian outcome a power of its mean.
    zero_inflation : str, optional
        Terms for the logit of a structural zero; ``"1"`` for a constant.
    hurdle : str, optional
        Terms for the logit of a positive value. With "lognormal" or "gamma" this is the two-part model.
    censored : pair of float, optional
        The floor and the ceiling of a Gaussian or lognormal outcome (Tobit), as ``(0, None)`` or
        ``{"left": 0}``. "left", "right" or "both" takes the limits from the observed extremes.
    residual : str, optional
        The covariance of a subject's repeated measures: "unstructured" or "ar1". Visits may be missed.
    subject, time : str, optional
        For `residual`, the columns that say whose row it is and from which visit. By default the
        formula's only grouping factor, and the order of each subject's rows.
    between : str, optional
        Terms for the log SD of the random intercept. Any random slopes are scaled with it.
    reml : bool, default False
        Fit a linear mixed model by restricted maximum likelihood.
    n_quad : int, optional
        Quadrature nodes for each random effect; 1 is Laplace's approximation. By default nodes are
        added until the likelihood settles.
    **common
        Starts, standard errors and the sampling design, as in `latentia.lca`. Without random effects,
        `se` may also be "HC0", "HC1", "HC2" or "HC3", and `information` may be "expected".

    Returns
    -------
    FormulaFit
        Estimates, with `predict`, `marginal_effects`, `slopes`, `marginal_means` and `contrasts`.
        A mixed model adds `random_effects`, `variance_components` and `icc`.

    Examples
    --------
    >>> people = datasets.rand_health()
    >>> fit = regression("mdvis ~ lncoins + disea", people, family="poisson", zero_inflation="lncoins")
    >>> fit.marginal_effects("disea")["est"].round(1).tolist()
    [0.1]
    """
    refuse_others(regression, common)
    source = Source.of(data, common)
    request = Request.of(
        formula,
        source.frame,
        source.taken,
        family=family,
        link=link,
        weights=weights,
        dispersion=dispersion,
        zero_inflation=zero_inflation,
        hurdle=hurdle,
        censored=censored,
    )
    snapshot, reml = Snapshot.of(data, common.get("na_values")), options.flag("reml", reml)
    if reml and "estimator" in common:
        raise ModelError("estimator='ML' and reml=True ask for different fits. Leave one out.")
    if residual is None and (subject is not None or time is not None):
        raise ModelError(
            "subject and time go with residual. For a random intercept, add (1 | id) to the formula."
        )
    if request.has_bars or residual is not None or between is not None:
        from latentia.models.mixed.fitting import fit_mixed

        series = {"residual": residual, "subject": subject, "time": time}
        return announce(
            fit_mixed(request, source, snapshot, common, **series, between=between, reml=reml, n_quad=n_quad)
        )
    if reml or n_quad is not None:
        raise ModelError(
            f"{'reml' if reml else 'n_quad'} applies to random effects, and the formula has none."
        )
    return announce(_fit_fixed(request, source, snapshot, common))


def _fit_fixed(request: Request, source: Source, snapshot: Snapshot, common: FitOptions) -> RegressionFit:
    reading, arrays = Reading.learn(request, *usable(request, source), source)
    errors, table = Errors.of(common, reading.is_glm), compiled(reading)

    def fit_with(given: FitOptions) -> RegressionFit:
        shared = errors.shared(given)
        fit = fit_likelihood(RegressionFit, table, arrays, source, shared, reading=reading, snapshot=snapshot)
        fit._finish(errors)
        return fit

    return with_enough_starts(fit_with, request, source, common)
