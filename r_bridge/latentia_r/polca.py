"""Latent class fits against poLCA."""

from typing import Any

import numpy as np
import pandas as pd

from latentia import ModelError
from latentia.data.categorical import MISSING
from latentia.models.lca.categorical import Categorical
from latentia.results.mixture import MixtureFit
from latentia_r import differences, session
from latentia_r.classes import compare_classes

#: poLCA starts this far from our estimates, towards equal probabilities, so it must converge by itself.
NUDGE = 0.02
MAX_ROWS = 1_000_000


@compare_classes.register
def _compare(model: Categorical, fit: MixtureFit) -> pd.DataFrame:
    return compare_polca(fit)


def compare_polca(fit: MixtureFit, n_starts: int = 2) -> pd.DataFrame:
    """Refit in poLCA from near the estimates, and from `n_starts` random starts that must do no better.

    Standard errors are compared if the fit has ``information="first_order"``, the only kind that poLCA has.
    """
    if fit.design.sampling is not None or fit.n_obs > MAX_ROWS:
        raise ModelError(f"poLCA cannot check sampling weights, or more than {MAX_ROWS:,} observations.")
    if fit.deficiency or fit.table.diverging.any() or not fit.converged:
        raise ModelError("only a converged and identified fit without separation has estimates to compare.")
    counts = (
        np.ones(fit.rows.n_used, int) if fit.design.frequency is None else fit.design.frequency.astype(int)
    )
    theirs = _refit(fit, counts, n_starts)
    layout, names = fit.layout, [f"{row.lhs}{row.op}{row.rhs}.c{row.latent_class}" for row in fit.parameters]
    parts = {"probabilities": layout.within}
    if layout.n_logits:
        parts["sizes"] = layout.sizes
    if layout.n_terms > 1 and layout.n_logits:
        parts["coefficients"] = slice(layout.n_logits)
    assert fit.loglik is not None
    tables = [
        differences.loglik(fit.loglik, theirs["loglik"][0]),
        differences.rows(
            "loglik", ["best of random starts"], fit.loglik, theirs["searched"], differences.ABSOLUTE
        ),
    ]
    for name, part in parts.items():
        tables.append(differences.estimates(names[part], fit.est[part], theirs[name], fit.se[part]))
        if fit.standard_errors == "first_order":
            known = fit.se[part] > 0
            errors = fit.se[part][known], theirs[f"{name}_se"].ravel()[known]
            tables.append(differences.statistics("se", np.array(names[part])[known], *errors))
    ours = fit.fit_measures()
    shared = [name for name in theirs["measures"].index if name in ours]
    tables.append(differences.statistics("fit", shared, ours[shared], theirs["measures"][shared]))
    posterior = np.repeat(fit.rows.select(fit.predict().to_numpy()), counts, axis=0)
    gap = np.abs(posterior - theirs["posterior"]).max()
    tables.append(differences.rows("posterior", ["largest difference"], gap, 0, differences.RELATIVE))
    return pd.concat(tables, ignore_index=True)


def _refit(fit: MixtureFit, counts: Any, n_starts: int) -> Any:
    coding, responses = fit.layout.coding, fit.responses
    items = pd.factorize(fit.profiles().index.get_level_values("item"))[0]
    profiles = np.split(fit.profiles().to_numpy(), np.unique(items, return_index=True)[1][1:])
    answers = np.where(responses.codes == MISSING, np.nan, responses.codes + 1.0)
    return session.call(
        "polca",
        "fit_polca",
        answers=np.repeat(answers, counts, axis=0),
        covariates=np.repeat(coding.basis.original(responses.covariates), counts, axis=0),
        start=[(1 - NUDGE) * profile.T + NUDGE / len(profile) for profile in profiles],
        n_starts=n_starts,
    )
