"""``estimator="bayes"``: any fitting function compiles its model and finds a start, and the core samples."""

import json
import warnings
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.arrays import Floats
from latentia.bayes import choice, plan, terms
from latentia.bayes.comparison import compare_sizes
from latentia.bayes.engine import Engine
from latentia.bayes.fit import BayesFit, engine_of
from latentia.bayes.mixing import LEAST_EFFECTIVE, Mixing
from latentia.data.snapshot import Snapshot
from latentia.errors import LatentiaWarning, ModelError, listing
from latentia.models.sem.origin import is_far
from latentia.results.comparison import Comparison
from latentia.results.dynamic_factor import DynamicFactorFit
from latentia.results.fit import Fit, announce
from latentia.results.intervals import MAX_DRAWN_VALUES, Draws
from latentia.results.likelihood import LikelihoodFit
from latentia.results.mixture import MixtureFit

MODELS = (
    *("cfa", "sem", "growth", "efa", "irt", "lca", "lpa", "mixture", "lta", "hmm", "dynamic_factor"),
    *("regression", "heckman", "treatment_effect", "biprobit", "cace", "joint", "spatial", "spatial_factor"),
)
MAX_CHAINS = 64
#: Each step of the sampler multiplies by a dense matrix of this order.
MAX_PARAMETERS = 2000
#: After divergences, the next of these is tried.
ACCEPTANCE = (0.8, 0.95, 0.99)

_REFUSED = {
    **dict.fromkeys(["se", "bootstrap", "information", "test"], "its uncertainty is that of the posterior"),
    **dict.fromkeys(["sampling_weights", "strata"], "a survey design has no likelihood"),
    "reml": "the posterior integrates over the coefficients already",
    "guessing_prior": "give it as priors={'guessing': 'beta(5, 17)'}",
    "executor": "its chains run on the threads of one machine",
}


def estimate(
    function: Callable[..., Any], positional: tuple[Any, ...], keywords: dict[str, Any], data: Any
) -> Any:
    """The result of a call with ``estimator="bayes"``."""
    if function.__name__ not in MODELS:
        raise ModelError(f"{function.__name__}() has no estimator='bayes'. These do: {listing(MODELS, 30)}.")
    keywords = {name.replace(".", "_"): value for name, value in keywords.items() if name != "estimator"}
    own = {name: value for name in options.SAMPLING if (value := keywords.pop(name, None)) is not None}
    for name, reason in _REFUSED.items():
        if keywords.get(name) not in (None, False):
            raise ModelError(f"estimator='bayes' has no use for {name}: {reason}.")
    settings = _settings(own)
    call = partial(function, *positional, **keywords)
    start = _start(call, options.FOR_SAMPLER)
    if isinstance(start, LikelihoodFit) and _names_moved(start, own.get("priors", {})):
        unmoved, stale = _start(call, options.FOR_SAMPLER, options.KEEPS_ORIGINS), start._problems()
        kept = [message for message in start.warnings if message not in stale]
        start = replace(unmoved, est=start.est, se=start.se, converged=start.converged, warnings=kept)

    def sample(fit: Fit) -> BayesFit:
        result = _sample(engine_of(fit), own, dict(settings), keywords)
        result.snapshot = Snapshot() if data is None else Snapshot.of(data, keywords.get("na_values"))
        result.is_exploratory = function.__name__ == "efa"
        return result

    return announce(compare_sizes(start, sample) if isinstance(start, Comparison) else sample(start))


def _start(call: Callable[[], Any], *flags: ContextVar[bool]) -> Any:
    """The maximum of the likelihood, compiled with these flags set."""
    context = copy_context()
    for flag in flags:
        context.run(flag.set, True)
    with warnings.catch_warnings(action="ignore", category=LatentiaWarning):
        return context.run(call)


def _names_moved(fit: LikelihoodFit, priors: Any) -> bool:
    """Whether a prior of the user's is on an intercept that the model has moved to the covariates' means."""
    slots = engine_of(fit).slots()
    return any(slots.all[position].is_restated for position in choice.chosen(priors, slots, fit.parameters))


def _settings(own: dict[str, Any]) -> dict[str, Any]:
    """``bayes::Sampling``."""
    return {
        "chains": options.whole("chains", own.get("chains", 4), 1, MAX_CHAINS),
        "draws": options.whole("draws", own.get("draws", 1000), 20, MAX_DRAWN_VALUES),
        "warmup": options.whole("warmup", own.get("warmup", 300), 20, MAX_DRAWN_VALUES),
        "target_accept": options.proportion("target_accept", own.get("target_accept", ACCEPTANCE[0])),
    }


def _sample(
    engine: Engine[Any], own: dict[str, Any], settings: dict[str, Any], keywords: dict[str, Any]
) -> BayesFit:
    fit, seed = engine.fit, options.seed(keywords.get("seed") or 0)
    if fit.design.is_complex and not any(row.level for row in fit.parameters):
        raise ModelError(
            "estimator='bayes' has no use for cluster: model the clusters, as a level or a random effect."
        )
    slots = engine.slots()
    most_draws = MAX_DRAWN_VALUES // (settings["chains"] * (len(fit.parameters) + len(slots.all)))
    if not 0 < len(slots.all) <= MAX_PARAMETERS:
        raise ModelError(
            f"the sampler takes 1 to {MAX_PARAMETERS:,} parameters, but the model has {len(slots.all):,}."
        )
    options.whole("draws", settings["draws"], 20, most_draws)
    given = choice.chosen(own.get("priors", {}), slots, fit.parameters)
    slants = terms.orthogonalize(slots, fit.parameters, fit.est, given)
    joint = plan.Joint(slots, fit.parameters, given, fit.est, np.where(fit.converged, fit.se, np.nan))
    model = {
        "prior": joint.build(),
        "links": slots.links,
        "reflections": plan.reflections(slots, fit.parameters, fit.est, isinstance(fit, DynamicFactorFit)),
        "relabels": plan.relabels(slots, fit.parameters, given),
        "estimate": slots.estimate.tolist(),
    }
    while True:
        text = json.dumps(model | {"sampling": settings})
        total = settings["chains"] * (settings["warmup"] + settings["draws"])
        may_rise = "target_accept" not in own and settings["target_accept"] < ACCEPTANCE[-1]
        task = "trial" if may_rise else "sample"
        with engine.runtime.tracked(keywords.get("progress"), total, "draw") as runtime:
            found = _core.bayes_run(
                engine.problem(), f'[{text}, "{task}", {seed}]', np.empty((0, 0)), runtime
            )
        if not found:
            settings["target_accept"] = ACCEPTANCE[ACCEPTANCE.index(settings["target_accept"]) + 1]
            continue
        values = engine.table(found["values"])
        mixing = Mixing.of(values, found["statistics"], settings["chains"], engine.runtime)
        if not (changes := _remedy(mixing, settings, own, most_draws)):
            break
        settings |= changes
    result = _result(
        engine,
        found,
        values,
        mixing,
        plan=text,
        seed=seed,
        stated=[joint.stated[j] for j in sorted(joint.stated)],
    )
    blind = [entry for entry in result.stated if engine.unidentified()[entry.rows].any()]
    # With time far from 0, the start's verdict may come from rounding alone.
    if blind and all(entry.is_default for entry in blind) and not is_far(fit.parameters):
        names = listing(fit.parameters[entry.rows[0]].name for entry in blind)
        result.warnings.append(
            f"the data do not identify {names}, so their posterior rests on the default priors."
        )
    result.warnings[:0] = slants
    return result


def _remedy(mixing: Mixing, settings: dict[str, Any], own: dict[str, Any], most_draws: int) -> dict[str, Any]:
    """The settings to try next, among those that the user left open."""
    is_near = mixing.least_effective > LEAST_EFFECTIVE / 6 and not mixing.has_mixed
    is_open = "draws" not in own and settings["draws"] == 1000 and most_draws >= 4000
    return {"draws": 4000} if is_near and is_open else {}


def _result(
    engine: Engine[Any], found: dict[str, Floats], values: Floats, mixing: Mixing, **fields: Any
) -> BayesFit:
    fit, draws, centre = engine.fit, Draws(values), found["centre"][:-1]
    se = draws.standard_errors()
    est = np.where(se == 0, values[:, 0], np.mean(values, axis=1))
    point = replace(engine.at(centre[:, 0], est, engine.facts(centre)[0]), se=se, converged=True, warnings=[])
    if isinstance(point, LikelihoodFit | MixtureFit):
        # The errors of its own members, and the bands of its plots, come from this matrix.
        point.core_covariance = np.atleast_2d(np.cov(found["params"]))
    stale = engine.estimator_warnings()
    return BayesFit(
        loglik=float(found["centre"][-1, 0]),
        n_params=fit.n_params,
        n_obs=fit.n_obs,
        converged=mixing.has_mixed and not mixing.n_divergent,
        warnings=[message for message in fit.warnings if message not in stale]
        + mixing.warnings(fit.parameters),
        parameters=fit.parameters,
        est=est,
        se=se,
        rows=fit.rows,
        design=fit.design,
        group_labels=fit.group_labels,
        draws=draws,
        point=point,
        core_draws=found["params"],
        statistics=found["statistics"],
        mixing=mixing,
        **fields,
    )
