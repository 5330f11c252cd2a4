"""Measures for comparing posteriors. All use the likelihood with the latent variables integrated out."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.errors import ModelError, warn
from latentia.results.findings import Finding, Skipped
from latentia.results.fit import flat_frame

if TYPE_CHECKING:
    from latentia.bayes.fit import BayesFit

T = TypeVar("T")

#: Above this Pareto shape, a unit's importance weights are not to be trusted.
MOST_SHAPE = 0.7
#: The draws at which the data's χ² is set against that of replicated data.
N_CHECKS = 1000
DEFAULT_PRIORS = (
    "a marginal likelihood or Bayes factor depends on the width of every prior, and some here are defaults, "
    "which are made wide for estimation. Give your own priors for the parameters that differ between models."
)


def loo(fit: "BayesFit") -> pd.DataFrame:
    """Each independent unit's predictive density, in the order in which the model holds them.

    Returns
    -------
    DataFrame
        ``elpd_loo`` and ``elpd_waic`` are log densities, ``pareto_k`` should be under 0.7, and ``count``
        is the unit's frequency. If the units are rows, it has their labels.
    """
    if (units := _units(fit)) is None:
        raise ModelError(
            "the model has no independent units of data, so it has no WAIC or leave-one-out check."
        )
    (density, variance, left_out, shape), counts = units[0].T, units[1]
    table = flat_frame(
        {"elpd_loo": left_out, "elpd_waic": density - variance, "pareto_k": shape, "count": counts}
    )
    return table.set_axis(fit.rows.select(fit.rows.index)) if len(table) == fit.rows.n_used else table


def log_marginal_likelihood(fit: "BayesFit") -> "pd.Series[float]":
    """The log marginal likelihood by bridge sampling (``est``), and its Monte Carlo error (``se``)."""
    if any(entry.is_default for entry in fit.stated):
        warn(DEFAULT_PRIORS)
    return pd.Series(list(fit._evidence().values()), index=["est", "se"])


def _once(fit: "BayesFit", name: str, compute: Callable[[], T]) -> T:
    """A slow result is held beside the fields, so that it is not saved."""
    if name not in vars(fit):
        vars(fit)[name] = compute()
    return vars(fit)[name]  # type: ignore[no-any-return]


def _units(fit: "BayesFit") -> tuple[Floats, Floats] | None:
    found = _once(fit, "_pointwise", lambda: fit._ask("pointwise"))
    return (found["units"], found["counts"][:, 0]) if found["counts"].size else None


def _quick_measures(fit: "BayesFit") -> dict[str, float]:
    """DIC and the posterior predictive p-value, whose cost does not exceed the sampler's."""
    deviance = -2 * float(fit.statistics[0].mean())
    effective = deviance + 2 * (fit.loglik or math.nan)
    measures = {"dic": deviance + effective, "p_dic": effective}
    pairs = discrepancies(fit)
    return measures | ({"ppp": float((pairs[1] >= pairs[0]).mean())} if pairs.size else {})


def discrepancies(fit: "BayesFit") -> Floats:
    """The observed and the replicated χ² at each of some draws; none unless the model has them."""
    draws = fit.core_draws[:, fit._spaced(N_CHECKS)]
    pairs = _once(fit, "_discrepancies", lambda: fit._ask("discrepancies", draws))["discrepancies"]
    return pairs[:, np.isfinite(pairs).all(axis=0)]


def _predictive_measures(fit: "BayesFit") -> dict[str, float]:
    if (units := _units(fit)) is None:
        return {}
    (density, variance, left_out, shape), counts = units[0].T, units[1]
    measures: dict[str, float] = {}
    for name, short, values in [("waic", "waic", density - variance), ("looic", "loo", left_out)]:
        total, error = total_and_error(values, counts)
        measures |= {name: -2 * total, f"{name}_se": 2 * error, f"p_{short}": float(counts @ density) - total}
    return measures | {
        "pareto_k_max": float(np.fmax.reduce(shape)),
        "n_high_k": float(counts @ (shape > MOST_SHAPE)),
    }


def total_and_error(values: Floats, counts: Floats) -> tuple[float, float]:
    """The sum over units, and its standard error as a sum of independent terms."""
    total, n = float(counts @ values), float(counts.sum())
    return total, math.sqrt(float(counts @ (values - total / n) ** 2) * n / max(n - 1, 1))


def _evidence(fit: "BayesFit") -> dict[str, float]:
    found = _once(fit, "_bridge", lambda: fit._ask("bridge"))["log_marginal"][:, 0]
    return {"log_marginal": float(found[0]), "log_marginal_se": float(found[1])}


def diagnoses(fit: "BayesFit") -> list[Finding | Skipped]:
    found: list[Finding | Skipped] = []
    if count := fit._predictive_measures().get("n_high_k"):
        message = f"{count:.0f} units have a Pareto k above {MOST_SHAPE}: each moves the posterior far."
        found.append(
            Finding("influential unit", message, "Find them in fit.loo(), and do not rely on looic.")
        )
    if (ppp := fit._quick_measures().get("ppp", 1.0)) < 0.05:
        message = f"The posterior predictive p-value is {ppp:.3f}: the model seldom gives such data."
        found.append(
            Finding("misfit", message, "Free cross-loadings or residual covariances under narrow priors.")
        )
    return found
