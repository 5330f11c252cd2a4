"""Mixture regression, latent class growth analysis and growth mixtures on long data."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

from latentia import options
from latentia.data.responses import Responses
from latentia.data.source import Source
from latentia.errors import DataError, ModelError
from latentia.models.classes import CommonOptions, refuse_unknown
from latentia.models.enumeration import fit_or_compare
from latentia.models.mixture.reading import Reading
from latentia.models.mixture.regression import Regression
from latentia.models.mixture.request import Plan
from latentia.results.comparison import Comparison
from latentia.results.fit import announce
from latentia.results.mixture import MixtureFit

#: The most coefficients of all classes together.
MAX_COEFFICIENTS = 1000
#: The most random effects with an exact likelihood, and with quadrature, whose nodes have their own limit.
MAX_EFFECTS, MAX_INTEGRATED, MAX_NODES = 12, 4, 20_000


def mixture(
    formula: str,
    data: Any,
    n_classes: int | Sequence[int],
    *,
    family: str = "gaussian",
    link: str | None = None,
    subject: str | None = None,
    random: str | None = None,
    common: str | None = None,
    class_varying: options.Names | None = None,
    class_equal: options.Names | None = None,
    zero_inflation: str | None = None,
    hurdle: str | None = None,
    censored: Any = None,
    n_quad: int | None = None,
    **others: Unpack[CommonOptions],
) -> MixtureFit | Comparison[MixtureFit]:
    """Fit a regression whose coefficients differ between latent classes.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"y ~ poly(time, 2) + offset(log(days))"``. Its terms vary by class.
        A binomial outcome is a column with two values, ``status == 'dead'`` or
        ``cbind(successes, failures)``.
    data : DataFrame
        One row per observation, from pandas or polars.
    n_classes : int or list of int
        The number of classes. A list or range fits each, and returns a comparison.
    family : str, default "gaussian"
        The distribution of the outcome: "gaussian", "binomial", "ordinal", "nominal", "poisson",
        "negative_binomial", "gamma", "lognormal" or "beta".
    link : {"logit", "probit", "cloglog"}, optional
        For a binomial, ordinal or beta outcome. The others have the identity or the log.
    subject : str, optional
        The column that joins repeated measures: all rows of a subject are in one class.
    random : str, optional
        The terms whose coefficients vary between the subjects of a class, as a right-hand side:
        ``"1 + time"``. They are normal, and correlated.
    common : str, optional
        Further terms, whose coefficients all classes share, as a right-hand side: ``"age + sex"``.
    class_varying, class_equal : list of str, optional
        Any of "intercepts", "regressions" (the formula's slopes), "zeros", "residuals" (the residual
        variance or the dispersion), "random" (the covariance matrix of the random effects) and
        "thresholds". By default the first three vary by class, and so do "residuals" without `random`.
    zero_inflation, hurdle : str, optional
        Terms for the logit of a structural zero, or of a positive value, as a right-hand side. A
        hurdle on a gamma, lognormal or beta outcome is the two-part model.
    censored : pair of float, optional
        The floor and the ceiling of a Gaussian or lognormal outcome, as in `latentia.regression`.
    n_quad : int, optional
        Quadrature nodes for each random effect of an outcome that is not plainly Gaussian. By default
        nodes are added until the likelihood settles.
    **others
        ``membership``, ``group``, and the options for starts, standard errors and the sampling
        design, as in `latentia.lca`. With `subject`, their columns have one value per subject.

    Returns
    -------
    MixtureFit or Comparison
        The fit, with classes in order from largest to smallest.

    Examples
    --------
    >>> fit = mixture("x5 ~ x4", datasets.holzinger_swineford(), 2)
    >>> fit.profiles().index.tolist()
    ['(Intercept)', 'x4']
    """
    refuse_unknown(mixture, others)
    plan = Plan.of(
        formula,
        {
            "family": family,
            "link": link,
            "zero_inflation": zero_inflation,
            "hurdle": hurdle,
            "censored": censored,
        },
        common=common,
        subject=subject,
        random=random,
        n_quad=n_quad,
        class_varying=class_varying,
        class_equal=class_equal,
    )
    return announce(fit_or_compare(data, n_classes, partial(_read, plan), others))


def _read(plan: Plan, source: Source, n_classes: int) -> tuple[Regression, Responses]:
    reading, responses = Reading.learn(plan, source)
    if n_classes > 1 and not plan.varying:
        raise ModelError(
            "nothing differs between the classes. Move a term from common to the formula, or shorten "
            "class_equal."
        )
    if reading.random is not None:
        _check_effects(plan, len(reading.random.names), responses)
    n_predictors = len(reading.outcome.levels) - 1 if plan.request.family == "nominal" else 1
    if (
        count := n_predictors * ((n_classes - 1) * reading.n_varying + len(reading.names))
    ) > MAX_COEFFICIENTS:
        raise ModelError(f"the classes have {count:,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")
    is_binary = plan.request.family == "binomial" and responses.values[:, 1].max() == 1
    if n_classes > 1 and responses.bounds is None and (is_binary or reading.outcome.is_categorical):
        source.warnings.append(
            f"with one {'binary' if is_binary else plan.request.family} outcome per unit, only the shape of "
            "the logistic curve tells the classes apart. If rows belong together, pass subject."
        )
    return Regression(reading, n_classes), responses


def _check_effects(plan: Plan, count: int, responses: Responses) -> None:
    if count > (most := MAX_INTEGRATED if plan.is_integrated else MAX_EFFECTS):
        raise ModelError(f"random has {count} terms; for this outcome the limit is {most}.")
    if (n_nodes := (plan.n_quad or 1) ** count) > MAX_NODES:
        raise ModelError(f"n_quad makes {n_nodes:,} nodes for {count} effects; the limit is {MAX_NODES:,}.")
    n_subjects = len(responses.covariates)
    if plan.request.family in ("gaussian", "lognormal") and len(responses.values) == n_subjects:
        raise DataError("every subject has one row, so random effects cannot be told from residuals.")
    if n_subjects <= count:
        raise DataError(f"{count} random effect(s) need more than {n_subjects} subject(s).")
