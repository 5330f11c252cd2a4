"""The sampler against JAGS, and its diagnostics against the loo and posterior packages."""

import numpy as np
import pytest
from scipy import stats

import latentia as lt
from latentia_r import jags, session

pytestmark = pytest.mark.full


@pytest.mark.parametrize("name", jags.PAIRS)
def test_the_posterior_is_that_of_jags(name):
    pair = jags.PAIRS[name]()
    fit = pair.fit(pair.data)
    both = [fit.posterior()[list(pair.nodes)].to_numpy(), jags.sample(name, pair, 2000)[0]]
    sizes = [jags.mixing(draws)[:, 1:].min(axis=1) for draws in both]
    error = np.sqrt(1 / sizes[0] + 1 / sizes[1])
    assert fit.converged
    assert error.max() < 0.1
    assert (np.abs(both[0].mean(axis=0) - both[1].mean(axis=0)) < 4 * error * both[0].std(axis=0)).all()
    assert (np.abs(np.log(both[0].std(axis=0) / both[1].std(axis=0))) < 4 * error).all()


@pytest.fixture(scope="module")
def outlier():
    data = lt.datasets.holzinger_swineford().iloc[:40].copy()
    data.loc[data.index[0], ["x1", "x2"]] = [10.0, 0.5]
    return data, lt.sem("x1 ~ x2 + x3", data, estimator="bayes")


def test_diagnostics_are_those_of_the_posterior_package(outlier):
    fit = outlier[1]
    ours = fit.estimates().query("se > 0")[["rhat", "ess_bulk", "ess_tail"]]
    np.testing.assert_allclose(ours, jags.mixing(fit.posterior().iloc[:, 2:].to_numpy()), rtol=1e-3)


def test_waic_and_loo_are_those_of_the_loo_package(outlier):
    data, fit = outlier
    draws = fit.posterior()
    means = (
        draws[["x1~1"]].to_numpy() + draws[["x1~x2", "x1~x3"]].to_numpy() @ data[["x2", "x3"]].to_numpy().T
    )
    logs = stats.norm.logpdf(data["x1"].to_numpy(), means, np.sqrt(draws[["x1~~x1"]].to_numpy()))
    theirs, measures = session.call("jags", "predictive", logs=logs), fit.fit_measures()
    np.testing.assert_allclose(fit.loo()[["elpd_loo", "pareto_k"]], theirs["units"], atol=1e-6)
    np.testing.assert_allclose(measures[["looic", "looic_se"]], theirs["looic"], rtol=1e-7)
    np.testing.assert_allclose(measures[["waic", "waic_se"]], theirs["waic"], rtol=1e-7)
    assert measures["n_high_k"] == 1
