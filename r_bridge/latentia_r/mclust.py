"""Latent profile fits against mclust."""

import numpy as np
import pandas as pd

from latentia import ModelError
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
    theirs = session.call("mclust", "fit_mclust", values=values, code=model.covariance, start=classes.nudged(posterior))
    size = len(model.items)
    covariances = theirs["covariances"].reshape(-1, size, size)[:, model.pairs[0], model.pairs[1]]
    within = np.hstack([theirs["means"].reshape(-1, size), covariances])
    assert fit.loglik is not None
    tables = [
        differences.loglik(fit.loglik, theirs["loglik"][0]),
        differences.rows("loglik", ["best of its own start"], fit.loglik, theirs["searched"], differences.ABSOLUTE),
        differences.statistics("fit", ["npar"], fit.n_params, theirs["npar"]),
        classes.estimates(fit, fit.layout.within, within),
        classes.estimates(fit, fit.layout.sizes, theirs["sizes"]),
        classes.largest_gap(posterior, theirs["posterior"]),
    ]
    return pd.concat(tables, ignore_index=True)
