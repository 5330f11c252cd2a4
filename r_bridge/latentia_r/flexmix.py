"""Mixture regressions against flexmix."""

from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.models.mixture.reading import LEADING
from latentia.models.mixture.regression import Regression
from latentia.results.mixture import MixtureFit
from latentia_r import classes, differences, session

#: In standard errors. flexmix corrects residual variances for degrees of freedom, so with normal
#: classes it settles beside the maximum.
BESIDE = 0.25


@classes.compare_classes.register
def _compare(model: Regression, fit: MixtureFit) -> pd.DataFrame:
    """Refit from near the posterior probabilities."""
    plan = model.reading.plan
    is_usual = plan.is_plain and plan.random is None and plan.request.link in ("identity", "logit", "log")
    if not is_usual or model.family not in ("gaussian", "binomial", "poisson", "negative_binomial"):
        raise ModelError("flexmix is compared only for plain Gaussian, logistic and Poisson regressions.")
    if model.family == "negative_binomial":
        raise ModelError("flexmix has no negative binomial family with a free dispersion.")
    posterior, reading, data = classes.posterior(fit), model.reading, _data(model, fit)
    theirs = session.call(
        "flexmix",
        "fit_flexmix",
        **{name: data[name] for name in ("outcome", "offset", "unit")},
        trials=fit.responses.values[:, 1],
        varying=data["design"][:, : reading.n_varying],
        common=data["design"][:, reading.n_varying :],
        covariates=fit.responses.per_row(fit.responses.covariates),
        family=model.family,
        equal=not model.dispersion_varies,
        start=classes.nudged(posterior),
    )
    within = theirs["coefficients"][np.argsort(reading.order)]
    tables = [differences.statistics("fit", ["npar"], fit.n_params, theirs["npar"])]
    assert fit.loglik is not None
    if model.family == "gaussian":
        near = classes.estimates(fit, fit.layout.within, np.vstack([within, theirs["variances"]]).T)
        tables.append(
            differences.rows(
                "est", near["name"], near["latentia"], near["r"], BESIDE * fit.se[fit.layout.within]
            )
        )
        names, heights = ["logl", "after optim", "best with flexmix"], _polish(model, fit, data)
        tables.append(
            differences.rows(
                "loglik",
                names,
                [fit.loglik] * 3,
                [*heights, max(heights[0], theirs["loglik"][0])],
                differences.ABSOLUTE,
            )
        )
    else:
        tables.append(differences.loglik(fit.loglik, theirs["loglik"][0]))
        tables.append(classes.estimates(fit, fit.layout.within, within.T))
        tables.append(classes.largest_gap(posterior, theirs["posterior"]))
    return pd.concat(tables, ignore_index=True)


def _data(model: Regression, fit: MixtureFit) -> dict[str, Any]:
    """The rows in the user's units."""
    reading, values = model.reading, fit.responses.values
    return {
        "outcome": values[:, 0] * reading.scale + reading.centre,
        "offset": values[:, 2] * reading.scale,
        "design": reading.basis.original(values[:, LEADING:]),
        "unit": fit.responses.per_row(np.arange(len(fit.responses.covariates))),
    }


def _polish(model: Regression, fit: MixtureFit, data: dict[str, Any]) -> Any:
    """R's log-likelihood at the reported estimates, and after it has tried to raise it."""
    layout, order = fit.layout, [*model.reading.order, model.size]
    rows = fit.est[layout.within].reshape(fit.n_classes, -1)[:, order]
    rows[:, -1] = np.log(rows[:, -1])
    params = np.append(fit.core_params[layout.logits], np.zeros(model.n_core))
    params[layout.n_logits + model.places] = rows
    places = 1 + layout.n_logits + model.places.T
    logits = np.append(np.zeros(layout.n_terms), 1 + np.arange(layout.n_logits)).reshape(fit.n_classes, -1).T
    return session.call(
        "flexmix",
        "polish_normal",
        **data,
        covariates=fit.responses.covariates,
        params=params,
        coefficients=places[:-1],
        variances=places[-1:],
        logits=logits,
    )
