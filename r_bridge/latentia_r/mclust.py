"""Latent profile fits against mclust."""

from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.arrays import Floats
from latentia.models.lpa.profiles import Profiles
from latentia.results.mixture import MixtureFit
from latentia_r import classes, differences, session


@classes.compare_classes.register
def _compare(model: Profiles, fit: MixtureFit) -> pd.DataFrame:
    """Refit from near the posterior probabilities, and from mclust's own start, which must do no better."""
    if fit.layout.n_terms > 1 or np.isnan(fit.responses.values).any():
        raise ModelError("mclust cannot check missing values, groups or membership covariates.")
    posterior = classes.posterior(fit)
    values = fit.responses.values * model.scales + model.centres
    theirs = session.call(
        "mclust", "fit_mclust", values=values, code=model.covariance, start=classes.nudged(posterior)
    )
    assert fit.loglik is not None
    best = max(fit.loglik, theirs["searched"][0])
    tables = [
        differences.rows("loglik", ["best with mclust's"], fit.loglik, best, differences.ABSOLUTE),
        differences.statistics("fit", ["npar"], fit.n_params, theirs["npar"]),
    ]
    if model.covariance == "VVE":
        theirs = _evaluate(model, fit, values)
    else:
        size = len(model.items)
        covariances = theirs["covariances"].reshape(-1, size, size)[:, model.pairs[0], model.pairs[1]]
        within = np.hstack([theirs["means"].reshape(-1, size), covariances])
        tables.append(classes.estimates(fit, fit.layout.within, within))
        tables.append(classes.estimates(fit, fit.layout.sizes, theirs["sizes"]))
    tables += [
        differences.loglik(fit.loglik, theirs["loglik"][0]),
        classes.largest_gap(posterior, theirs["posterior"]),
    ]
    return pd.concat(tables, ignore_index=True)


def _evaluate(model: Profiles, fit: MixtureFit, values: Floats) -> Any:
    """mclust's EM for VVE stops short of the maximum, so it confirms our likelihood instead."""
    size, (first, second) = len(model.items), model.pairs
    rows, covariances = (
        fit.est[fit.layout.within].reshape(fit.n_classes, -1),
        np.empty((fit.n_classes, size, size)),
    )
    covariances[:, first, second] = covariances[:, second, first] = rows[:, size:]
    return session.call(
        "mclust",
        "evaluate_vve",
        values=values,
        sizes=fit.class_sizes.to_numpy(),
        means=rows[:, :size].T,
        covariances=list(covariances),
    )
