"""Mixture regression and latent class growth analysis."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

from latentia import options
from latentia.data.outcome import Outcome
from latentia.data.predictors import Predictors
from latentia.data.responses import Responses
from latentia.errors import ModelError, listing
from latentia.models.classes import CommonOptions, Source, refuse_unknown
from latentia.models.enumeration import fit_or_compare
from latentia.models.mixture.reading import Reading
from latentia.models.mixture.regression import Regression
from latentia.results.comparison import Comparison
from latentia.results.fit import announce
from latentia.results.mixture import MixtureFit
from latentia.syntax.formula import Formula, Response, parse_regression

FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial"]
#: The most coefficients of all classes together.
MAX_COEFFICIENTS = 1000

_PARTS = ["intercepts", "regressions", "residuals"]
_UNSUPPORTED = ("random", "zero_inflation", "hurdle", "censored")


class _Request(NamedTuple):
    response: Response
    formula: Formula
    family: str
    subject: str | None
    equal: list[str]


def mixture(
    formula: str,
    data: Any,
    n_classes: int | Sequence[int],
    *,
    family: str = "gaussian",
    subject: str | None = None,
    common: str | None = None,
    class_varying: options.Names | None = None,
    class_equal: options.Names | None = None,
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
    family : {"gaussian", "binomial", "poisson", "negative_binomial"}
        The distribution of the outcome, with an identity, logit or log link.
    subject : str, optional
        The column that joins repeated measures: all rows of a subject are in one class.
    common : str, optional
        Further terms, whose coefficients all classes share, as a right-hand side: ``"age + sex"``.
    class_varying, class_equal : list of str, optional
        Any of "intercepts", "regressions" (the formula's slopes) and "residuals" (the residual
        variance or the dispersion). Each varies by class unless `class_equal` names it.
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
    given: Any = others
    for name in _UNSUPPORTED:
        if given.pop(name, None) is not None:
            raise ModelError(f"mixture() does not support {name} yet.")
    refuse_unknown(mixture, others)
    family = options.choice("family", family, FAMILIES, {"normal": "gaussian"})
    if subject is not None and not isinstance(subject, str):
        raise ModelError("subject must be the name of one column.")
    response, terms = parse_regression(formula, common)
    request = _Request(
        response, terms, family, subject, _equal_parts(class_varying, class_equal, family, terms)
    )
    return announce(fit_or_compare(data, n_classes, partial(_read, request), others))


def _equal_parts(class_varying: object, class_equal: object, family: str, formula: Formula) -> list[str]:
    varying = [options.choice("class_varying", part, _PARTS) for part in options.several(class_varying)]
    equal = [options.choice("class_equal", part, _PARTS) for part in options.several(class_equal)]
    if both := [part for part in varying if part in equal]:
        raise ModelError(f"{listing(both)} cannot be in both class_varying and class_equal.")
    present = {
        "intercepts": formula.intercept and () not in formula.common,
        "regressions": any(term not in formula.common for term in formula.terms),
        "residuals": family in ("gaussian", "negative_binomial"),
    }
    if absent := [part for part in varying + equal if not present[part]]:
        raise ModelError(f"this {family} formula has no {listing(absent)} to vary or to hold equal.")
    return equal


def _read(request: _Request, source: Source, n_classes: int) -> tuple[Regression, Responses]:
    frame, rows, codes = source.frame, source.rows, source.codes
    outcome, predictors = (
        Outcome(request.response, request.family),
        Predictors.of(request.formula, frame, codes),
    )
    others = [*predictors.columns, *source.taken, request.subject]
    if request.response.parts[0].node.is_name and outcome.columns[0] in others:
        raise ModelError(
            f"{listing(outcome.columns[:1])} cannot be the outcome and also a covariate or part of the "
            "design."
        )
    reading, responses = Reading.learn(
        outcome, predictors, request.subject, request.equal, frame, rows, codes
    )
    regression = Regression(reading, "residuals" not in request.equal, n_classes)
    if n_classes > 1 and not (
        reading.n_varying or (regression.has_dispersion and regression.dispersion_varies)
    ):
        raise ModelError(
            "nothing differs between the classes. Move a term from common to the formula, or shorten "
            "class_equal."
        )
    if regression.n_coefficients > MAX_COEFFICIENTS:
        raise ModelError(
            f"the classes have {regression.n_coefficients:,} coefficients; the limit is {MAX_COEFFICIENTS:,}."
        )
    if (
        n_classes > 1
        and request.family == "binomial"
        and responses.bounds is None
        and responses.values[:, 1].max() == 1
    ):
        source.warnings.append(
            "with one binary outcome per unit, only the shape of the logistic curve tells the classes apart. "
            "If rows belong together, pass subject."
        )
    return regression, responses
