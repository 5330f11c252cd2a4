"""From a call of `regression` with bars or `residual` to its fit."""

import math
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Positions, unexplained
from latentia.data.equation import Equation
from latentia.data.predictors import Predictors
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError, quoted
from latentia.models.likelihood import fit_likelihood
from latentia.models.mixed.checks import check_groups
from latentia.models.regression.starts import with_enough_starts
from latentia.results.mixed.fit import MixedFit
from latentia.specs.compiled import Compiled
from latentia.specs.mixed.effects import Effects
from latentia.specs.mixed.groups import Factor, arrange, bounds_of
from latentia.specs.mixed.residual import Residual
from latentia.specs.regression.errors import Errors
from latentia.specs.regression.reading import Reading, usable
from latentia.specs.regression.request import Request
from latentia.specs.regression.table import add_dispersion, add_mean, add_zero
from latentia.syntax.formula import parse_formula

MAX_NODES, MAX_GRID = 200, 100_000
#: A cluster with a form for its residuals has a dense covariance matrix.
MAX_CLUSTER = 1000
_NORMAL = (("gaussian", "identity"), ("lognormal", "log"))


def fit_mixed(
    request: Request,
    source: Source,
    snapshot: Snapshot,
    common: FitOptions,
    *,
    residual: object,
    subject: object,
    time: object,
    between: object,
    reml: bool,
    n_quad: object,
) -> MixedFit:
    outcome, predictors = usable(request, source)
    effects, form = Effects.of(request, source), None
    if residual is not None:
        form = Residual.of(
            residual, subject, time, [factor.columns for factor in effects.factors], source.frame
        )
        effects = _beside(form, effects, request, source)
    if between is not None:
        effects.between = _between(between, effects, request, source)
    is_normal = _is_normal(request, effects, form, reml)
    factors = effects.factors + ([] if form is None else [Factor([form.subject])])
    times = None if form is None else form.read(source)
    groups, outermost = arrange(factors, source, times)
    reading, arrays = Reading.learn(request, outcome, predictors, source)
    spread = _residual_sd(reading, arrays)
    arrays |= effects.learn(reading, source, spread)
    arrays["levels"] = (
        np.array(groups[: len(effects.factors)], dtype=np.uint32).reshape(-1, source.rows.n_used).T
    )
    source.warnings += check_groups(reading, effects, arrays)
    covariates = [name for equation in effects.equations for name in equation.predictors.columns]
    reading.codes = source.codes.settled([*outcome.columns, *reading.columns, *covariates])
    bounds = None if outermost is None else bounds_of(groups[outermost])
    arrays |= {} if bounds is None else {"bounds": bounds[:, None]}
    nodes = _nodes(n_quad, reading, effects)
    engine: dict[str, Any] = {"general": {"n_quad": nodes}}
    # Weights divide the variance, so their units are those of the residuals too.
    spread *= math.exp(-arrays["dispersion_offset"].mean()) if "dispersion_offset" in arrays else 1.0
    if is_normal:
        engine = {"normal": _normal(reading, form, spread, reml, common)}
        if engine["normal"]["residual"] is not None:
            _check_sizes(groups, outermost, factors)
            subjects, series = groups[-1], np.zeros(source.rows.n_used)
            if form is not None:
                series = form.learn(subjects, source.rows.select(times), factors[-1].labels())
                engine["normal"]["residual"] = form.model()
            arrays["series"] = np.column_stack([subjects, series])
    table = _compiled(reading, effects, form, engine, spread)

    def fit_with(given: FitOptions) -> MixedFit:
        fit = fit_likelihood(
            MixedFit,
            table,
            arrays,
            source,
            given,
            bounds=bounds,
            dependence="crossed random effects make all rows dependent" * (bounds is None),
            reading=reading,
            snapshot=snapshot,
            effects=effects,
            residual=form,
            reml=reml,
            is_exact=_is_marginally_normal(request, effects),
            unit_columns=[] if outermost is None else factors[outermost].columns,
        )
        fit._finish(Errors())
        return fit

    return with_enough_starts(fit_with, request, source, common)


def _beside(form: Residual, effects: Effects, request: Request, source: Source) -> Effects:
    """The effects that can go with this form. An unstructured covariance holds a subject's intercept."""
    own = [bar for bar in effects.bars if effects.factors[bar.factor].columns == [form.subject]]
    if form.kind != "unstructured":
        return effects
    if request.models_dispersion:
        raise ModelError(
            "residual='unstructured' has a variance for each visit already. Leave out dispersion."
        )
    if own and (len(effects.bars) > 1 or own[0].equation.predictors.formula.terms):
        raise ModelError(
            f"residual='unstructured' is the whole covariance of a subject's rows, so random effects of "
            f"{quoted(form.subject)} cannot be told apart from it. Leave them out, and give subject."
        )
    if own:
        source.warnings.append(
            f"the random intercept of {quoted(form.subject)} is a part of the unstructured covariance, and "
            f"has no variance of its own. Write subject={quoted(form.subject)} in its place."
        )
    return Effects() if own else effects


def _between(text: object, effects: Effects, request: Request, source: Source) -> Equation:
    formula = parse_formula("1" if text == 1 else text, "between")
    if len(effects.factors) != 1 or effects.bars[0].part != "mean" or request.family == "nominal":
        raise ModelError(
            "between models the SD of a random effect in the formula, such as (1 | id). It needs one "
            "grouping factor, and an outcome that is not nominal."
        )
    if not formula.intercept:
        raise ModelError("between needs its intercept, which is the random effect's own log SD.")
    predictors = Predictors.of(formula, source.frame, source.codes)
    source.rows.drop(predictors.missing(source.frame, source.codes), "a missing covariate")
    return Equation(f"{request.response.label}.between", predictors)


def _is_marginally_normal(request: Request, effects: Effects) -> bool:
    is_whole = (
        (request.family, request.link) in _NORMAL and request.zeros == "plain" and not request.is_censored
    )
    return is_whole and all(bar.part == "mean" for bar in effects.bars)


def _is_normal(request: Request, effects: Effects, form: Residual | None, reml: bool) -> bool:
    """Whether the coefficients are profiled out. Raises for options that need that and cannot have it."""
    if request.has_power:
        raise ModelError(
            "a power of the mean cannot go with random effects or residual. Use covariates in dispersion."
        )
    is_linear = _is_marginally_normal(request, effects) and effects.between is None
    if not is_linear and (reml or form is not None):
        raise ModelError(
            f"{'reml' if form is None else 'residual'} is for linear mixed models: a Gaussian or lognormal "
            "outcome with its default link, and without censoring, excess zeros, between or a random scale."
        )
    return is_linear and (reml or form is not None or not request.models_dispersion)


def _residual_sd(reading: Reading, arrays: dict[str, Any]) -> float:
    """About the SD that the fixed terms leave on the scale of the link, in the core's units."""
    request = reading.request
    if (request.family, request.link) not in _NORMAL or request.zeros != "plain" or request.is_censored:
        return 1.0
    values, terms = arrays["outcome"][:, 0], arrays["mean"]
    net = np.log(values) if request.family == "lognormal" else values
    net = net - arrays["mean_offset"][:, 0] if "mean_offset" in arrays else net
    left = unexplained(net, terms)
    return math.sqrt(np.einsum("i,i", left, left) / len(left))


def _nodes(n_quad: object, reading: Reading, effects: Effects) -> int | None:
    """None to add nodes until the likelihood settles."""
    count = None if n_quad is None else options.whole("n_quad", n_quad, 1, MAX_NODES)
    if _is_marginally_normal(reading.request, effects):
        return 1  # Every rule is exact.
    if len(effects.factors) > 1 and (count or 1) > 1:
        raise ModelError(
            f"n_quad={count} needs a single grouping factor. Nested and crossed ones are fitted by Laplace's "
            "approximation, which is n_quad=1."
        )
    if (count or 1) ** len(effects.slots) > MAX_GRID:
        raise ModelError(
            f"n_quad={count} for each of {len(effects.slots)} random effects makes more than {MAX_GRID:,} "
            "nodes, which is the limit."
        )
    return 1 if len(effects.factors) > 1 else count


def _normal(
    reading: Reading, form: Residual | None, spread: float, reml: bool, common: FitOptions
) -> dict[str, Any]:
    """``mixed::Normal``."""
    sizes = np.diag(reading.parts["mean"].basis.triangle)[1:]
    return {
        "unit": spread,
        "reml": float(np.log(reading.scale / sizes).sum()) if reml else None,
        "residual": "independent" if form is not None or reading.request.models_dispersion else None,
        "satterthwaite": str(common.get("se")).lower() != "none" or common.get("se") is None,
    }


def _check_sizes(groups: list[Positions], outermost: int | None, factors: list[Factor]) -> None:
    what = "residual, and reml with dispersion,"
    if outermost is None:
        raise ModelError(f"{what} need subjects and groups that are nested, not crossed.")
    if (most := np.bincount(groups[outermost]).max()) > MAX_CLUSTER:
        raise ModelError(
            f"a level of {quoted(factors[outermost].label)} has {most:,} rows; {what} allow {MAX_CLUSTER:,}."
        )


def _compiled(
    reading: Reading, effects: Effects, form: Residual | None, engine: dict[str, Any], spread: float
) -> Compiled:
    table = Compiled("mixed", {"regression": reading.model(), "effects": effects.model(), "engine": engine})
    add_mean(table, reading)
    if form is None or form.kind != "unstructured":
        add_dispersion(table, reading)
    add_zero(table, reading)
    if form is not None:
        form.unit = spread
        form.add_to(table, reading.label, reading.scale)
    effects.add_to(table)
    return table
