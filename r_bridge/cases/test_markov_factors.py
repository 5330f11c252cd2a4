"""Dynamic factor models against statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import session

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:::statsmodels")]


@pytest.fixture(scope="module")
def sm():
    import statsmodels.api

    return statsmodels.api


def growth(sm, names):
    changes = np.log(sm.datasets.macrodata.load_pandas().data[names]).diff().dropna().reset_index(drop=True)
    return (changes - changes.mean()) / changes.std()


def agree(fit, model, params, names):
    """At our estimates, in their order, they find our likelihood, a maximum, and our scores and forecasts."""
    theirs = model.smooth(params, cov_type="approx")
    assert fit.loglik == pytest.approx(theirs.llf, abs=1e-6)
    assert model.fit(disp=False, maxiter=500, cov_type="none").llf < fit.loglik + 1e-4
    ahead, ours = theirs.get_forecast(5), fit.forecast(5)
    assert ours[names].to_numpy().ravel() == pytest.approx(np.ravel(ahead.predicted_mean), abs=1e-6)
    assert ours[[f"{name}_se" for name in names]].to_numpy().ravel() == pytest.approx(
        np.ravel(ahead.se_mean), rel=1e-6
    )
    return theirs


def agree_in_factors(sm, data, n_factors, order):
    fit = lt.dynamic_factor(data, n_factors, order=order, intercepts=False, n_starts=12)
    variances = fit.estimates().query("op == '~~'")["est"].to_numpy()[n_factors:]
    params = np.concatenate(
        [fit.loadings.to_numpy().ravel(), variances, fit.autoregression.to_numpy().ravel()]
    )
    # With its default tolerance, statsmodels takes the filter to be steady too early for these checks.
    model = sm.tsa.DynamicFactor(data, k_factors=n_factors, factor_order=order, tolerance=0)
    theirs, scores = agree(fit, model, params, list(data)), fit.predict(se=True).to_numpy()
    assert scores[:, :n_factors] == pytest.approx(theirs.smoothed_state[:n_factors].T, abs=1e-6)
    assert scores[:, n_factors:] ** 2 == pytest.approx(
        np.diagonal(theirs.smoothed_state_cov)[:, :n_factors], abs=1e-6
    )
    return fit, theirs


def test_one_factor(sm):
    fit, theirs = agree_in_factors(sm, growth(sm, ["realcons", "realinv", "realdpi"]), 1, 1)
    assert fit.loglik == pytest.approx(-803.3611, abs=1e-4)
    assert fit.se[[0, 1, 2, 5, 6, 7, 3]] == pytest.approx(theirs.bse.to_numpy(), rel=1e-3)


def test_two_factors_with_two_lags_and_gaps(sm):
    data = growth(sm, ["realcons", "realinv", "realdpi", "realgovt", "cpi", "m1", "unemp"])
    agree_in_factors(sm, data.mask(np.random.default_rng(0).random(data.shape) < 0.1), 2, 2)


def test_the_nile(sm):
    data = pd.DataFrame({"flow": session.call(Path(__file__).with_name("markov.R"), "nile")})
    fit = lt.dynamic_factor(data, 1, local_level=True)
    assert fit.loglik == pytest.approx(-633.4646, abs=1e-4)
    model = sm.tsa.UnobservedComponents(data["flow"], "llevel", use_exact_diffuse=True, tolerance=0)
    theirs = agree(fit, model, fit.est[[3, 2]], ["flow"])
    assert fit.se[[3, 2]] == pytest.approx(theirs.bse.to_numpy(), rel=1e-3)
    assert fit.predict()["level"].to_numpy() == pytest.approx(theirs.smoothed_state[0])
    assert fit.predict(se=True)["level_se"].to_numpy() ** 2 == pytest.approx(theirs.smoothed_state_cov[0, 0])
