"""Tables of the random effects, their variances, and their shares of the whole variance."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from latentia import _core
from latentia.arrays import product
from latentia.errors import ModelError
from latentia.results.fit import flat_frame

if TYPE_CHECKING:
    from latentia.results.mixed.fit import MixedFit

#: The variance of the latent response behind a binary or ordinal outcome.
_LATENT = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


def _require_effects(fit: "MixedFit") -> None:
    if not fit.effects.bars:
        raise ModelError("the model has no random effects. variance_components() has its covariances.")


def random_effects(fit: "MixedFit", level: float) -> pd.DataFrame:
    _require_effects(fit)
    slots, table, parts = fit.effects.slots, fit.facts["effects"], []
    margin = _core.normal_quantile(0.5 + level / 2)
    for slot, (bar, term) in enumerate(slots):
        factor = fit.effects.factors[bar.factor]
        order, stretch = (
            np.lexsort(factor.members.T[::-1]),
            fit.facts.get("stretches") if bar.part == "mean" else None,
        )
        scale = 1.0 if stretch is None else stretch[order]
        est, se = scale * table[order, slot], scale * np.sqrt(np.maximum(table[order, len(slots) + slot], 0))
        groups = np.array(factor.labels(), dtype=object)[order]
        numbers = {"est": est, "se": se, "ci_lower": est - margin * se, "ci_upper": est + margin * se}
        parts.append(pd.DataFrame({"factor": factor.label, "term": term, "group": groups} | numbers))
    columns = {str(name): column.tolist() for name, column in pd.concat(parts).items()}
    if len({isinstance(group, str) for group in columns["group"]}) > 1:
        columns["group"] = list(map(str, columns["group"]))
    return flat_frame(columns)


def variance_components(fit: "MixedFit") -> pd.DataFrame:
    """The random effects come first."""
    places = [j for j, row in enumerate(fit.parameters) if row.op == "~~"]
    places.sort(key=lambda j: j < len(fit.parameters) - len(fit.effects.entries))
    rows = [fit.parameters[j] for j in places]
    sds = {row.lhs: math.sqrt(fit.est[j]) for j, row in zip(places, rows, strict=True) if row.lhs == row.rhs}
    scaled = [
        sds[row.lhs] if row.lhs == row.rhs else fit.est[j] / (sds[row.lhs] * sds[row.rhs] or math.nan)
        for j, row in zip(places, rows, strict=True)
    ]
    names = {"lhs": [row.lhs for row in rows], "rhs": [row.rhs for row in rows]}
    return flat_frame(names | {"est": fit.est[places], "se": fit.se[places], "sd_cor": np.array(scaled)})


def icc(fit: "MixedFit", level: float) -> pd.DataFrame:
    """Whitened columns have a mean square of 1 and no products, so a factor's mean variance over the
    rows (Johnson, 2014) is the sum of squares of its parameters.
    """
    _require_effects(fit)
    effects, params = fit.effects, fit.core_params
    squares = np.zeros((len(effects.factors), len(params)))
    for param, (row, _) in enumerate(effects.entries, len(params) - len(effects.entries)):
        bar = effects.slots[row][0]
        squares[bar.factor, param] = bar.unit**2
    squares = np.vstack([squares, squares.sum(axis=0)])
    residual, slope = _residual_variance(fit)
    variances, slopes = np.einsum("fp,p->f", squares, params**2), 2 * squares * params
    est, whole = variances / (variances[-1] + residual), slopes[-1].copy()
    whole[fit._n_fixed() - 1] += slope
    gradients, se = (slopes - np.outer(est, whole)) / (variances[-1] + residual), np.full(len(est), np.nan)
    if fit.core_covariance is not None:
        se = np.where(
            est > 0, np.sqrt((product(gradients, fit.core_covariance) * gradients).sum(axis=1)), np.nan
        )
    factor = np.exp(np.minimum(_core.normal_quantile(0.5 + level / 2) * se / (est * (1 - est)), 500))
    table = {"factor": [factor.label for factor in effects.factors] + ["total"], "est": est, "se": se}
    table |= {"ci_lower": est / (est + (1 - est) * factor), "ci_upper": est / (est + (1 - est) / factor)}
    return flat_frame(table)[: 1 if len(effects.factors) == 1 else None]


def _residual_variance(fit: "MixedFit") -> tuple[float, float]:
    """On the scale of the link, with its derivative in the log dispersion.

    A log link has the lognormal approximation of Nakagawa, Johnson and Schielzeth (2017).
    """
    reading, request = fit.reading, fit.reading.request
    is_weighted = request.weights is not None and reading.precision_power
    if request.models_dispersion or fit.effects.between or is_weighted or fit._is_unstructured:
        raise ModelError("the variances of this model differ between rows, so it has no single ICC.")
    log = fit.core_params[fit._n_fixed() - 1]
    if request.zeros == "plain":
        if (request.family, request.link) in (("gaussian", "identity"), ("lognormal", "log")):
            return math.exp(2 * log), 2 * math.exp(2 * log)
        if request.family in ("binomial", "ordinal") and request.link in _LATENT:
            return _LATENT[request.link], 0.0
        if request.family in ("poisson", "negative_binomial", "gamma") and request.link == "log":
            extra = 0.0 if request.family == "poisson" else math.exp(log)
            relative = extra + (request.family != "gamma") / reading.mean
            return math.log1p(relative), extra / (1 + relative)
    raise ModelError(
        "this family, link or model for zeros has no residual variance on the link's scale, so no ICC."
    )
