"""Scores of persons, plausible values and reliability."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.errors import ModelError, listing, warn
from latentia.results.fit import flat_frame
from latentia.results.latent.bank import ask, fitted_rows, items_by_factor, no_rows, require_plain

if TYPE_CHECKING:
    from latentia.results.latent.fit import LatentFit
    from latentia.results.latent.irt import IrtFit

METHODS = ["EAP", "MAP", "WLE", "Jeffreys"]
#: Rows × factors × draws.
MAX_PLAUSIBLE = 200_000_000


def read_method(method: object) -> str:
    return options.choice(
        "method", method, METHODS, {"wl": "WLE", "warm": "WLE", "weighted_likelihood": "WLE"}
    )


def moments_of(fit: "IrtFit", method: str, arrays: dict[str, Any]) -> Floats:
    """Each row's scores from the core's origins, then their error variances."""
    if method == "EAP":
        return fit._ask("moments", arrays)["moments"]
    require_plain(fit, f"method={method!r}")
    if "3PL" in fit.instrument.itemtypes.values():
        # Guessing can give the posterior a second mode, far from its mass.
        arrays = arrays | {"theta": moments_of(fit, "EAP", arrays)}
    return ask(fit, {"modes": method.lower()}, arrays)["moments"]


def predict(fit: "IrtFit", data: Any = None, *, se: bool = False, method: str = "EAP") -> pd.DataFrame:
    """Each row's score on each factor. A perfect score is finite by every method.

    Parameters
    ----------
    data : DataFrame, optional
        New rows, of which one is enough; by default the fitted ones. A row without a covariate or a
        group gets NaN.
    se : bool, default False
        Add each standard error, as ``name_se``.
    method : {"EAP", "MAP", "WLE", "Jeffreys"}, default "EAP"
        The posterior mean, the posterior mode, Warm's weighted likelihood, or the mode under
        Jeffreys's prior. The last two do not shrink toward the mean, and score only factors with items.
    """
    method, se, latent = read_method(method), options.flag("se", se), fit.layout.latent
    arrays, rows = (fitted_rows(fit), fit.rows) if data is None else fit.layout.measures.read(Frame(data))
    moments = moments_of(fit, method, arrays)
    names = latent if method in ("EAP", "MAP") else list(items_by_factor(fit))
    is_lacking = np.isnan(moments[:, [latent.index(name) for name in names]])
    if count := int(is_lacking.any(axis=1).sum()):
        lacking = [names[j] for j in np.flatnonzero(is_lacking.any(axis=0))]
        warn(
            f"{count:,} of {len(moments):,} rows have no {method} score on {listing(lacking)}: their answers "
            "alone do not locate them. method='EAP' scores every row."
        )
    scores = fit._score_frame(moments, arrays, rows, se)
    return scores if names == latent else scores[names + [f"{name}_se" for name in names if se]]


def plausible_values(fit: "LatentFit", data: Any = None, *, n: int = 5, seed: int = 0) -> pd.DataFrame:
    """Draws from each row's posterior, at the estimates, in the columns ``f1_pv1``, ``f1_pv2`` and so on.

    Unlike scores they have the population's spread. Their relation to another variable is right only if
    the model has that variable as a covariate or as its groups.

    Parameters
    ----------
    data : DataFrame, optional
        New rows; by default the fitted ones.
    n : int, default 5
        The number of draws for each row.
    seed : int, default 0
        The same seed gives the same draws.
    """
    n, latent = options.whole("n", n, 1, 10_000), fit.layout.latent
    if not latent:
        raise ModelError("the model has no latent variables to draw.")
    arrays, rows = (None, fit.rows) if data is None else fit.layout.measures.read(Frame(data))
    if (size := n * len(latent) * rows.n_used) > MAX_PLAUSIBLE:
        raise ModelError(f"n={n:,} would make {size:,} values; the limit is {MAX_PLAUSIBLE:,}.")
    drawn = fit._ask({"draws": [n, options.seed(seed)]}, arrays)["draws"]
    drawn += np.tile(fit._row_origins(arrays or fit.arrays), n)
    return rows.frame(drawn, [f"{name}_pv{number + 1}" for number in range(n) for name in latent])


def draw_latent(fit: "LatentFit", data: Any, random: np.random.Generator) -> pd.DataFrame:
    return plausible_values(fit, data, n=1, seed=int(random.integers(2**62))).set_axis(
        fit.layout.latent, axis=1
    )


def reliability(fit: "IrtFit", *, method: str = "EAP") -> pd.DataFrame:
    """The share of each factor's variance that the test recovers, in each group.

    ``marginal`` comes from the test information over the model's population, for a person who answers
    every item; a model with covariates has none. ``empirical`` comes from the fitted rows' scores and
    standard errors; a fit that was saved without its rows has none.

    Parameters
    ----------
    method : {"EAP", "MAP", "WLE", "Jeffreys"}, default "EAP"
        The scores behind ``empirical``. With "WLE" it is the person separation reliability.
    """
    method, latent, measures = read_method(method), fit.layout.latent, fit.layout.measures
    n_groups = len(fit.given.sizes)
    columns: dict[str, Any] = {"factor": latent * n_groups}
    if fit.group_labels:
        columns["group"] = [label for label in fit.group_labels for _ in latent]
    has_marginal = not (measures.numeric or fit.layout.products)
    if has_marginal:
        columns["marginal"] = ask(fit, "reliability", no_rows())["reliability"].ravel()
    if fit.has_rows or not has_marginal:
        columns["empirical"] = _empirical(fit, method)
    return flat_frame(columns)


def _empirical(fit: "IrtFit", method: str) -> Floats:
    arrays = fitted_rows(fit)
    moments = moments_of(fit, method, arrays)
    weights = arrays["weights"][:, 0] if "weights" in arrays else np.ones(len(moments))
    groups = arrays["groups"][:, 0] if "groups" in arrays else np.zeros(len(moments), dtype=np.intp)
    found = []
    for group in range(len(fit.given.sizes)):
        for scores, errors in zip(*np.split(moments.T, 2), strict=True):
            own = (groups == group) & np.isfinite(scores)
            if own.sum() < 2:
                found.append(np.nan)
                continue
            total, mean = weights[own].sum(), np.average(scores[own], weights=weights[own])
            spread = (weights[own] @ (scores[own] - mean) ** 2 / max(total - 1, 1)) or np.nan
            error = weights[own] @ errors[own] / total
            # A shrunken score lacks the error's variance, and an unbiased one has it on top.
            found.append(spread / (spread + error) if method in ("EAP", "MAP") else 1 - error / spread)
    return np.array(found)
