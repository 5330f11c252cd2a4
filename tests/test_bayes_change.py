"""Bayesian fits of growth and factor mixtures, and of series."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from chain_data import diary, economy

import latentia as lt

QUICK = {"estimator": "bayes", "chains": 2, "draws": 100, "warmup": 100, "target_accept": 0.8}
FACTOR = "f =~ y0 + y1 + y2"
pytestmark = pytest.mark.filterwarnings("ignore:the chains", "ignore:only . of")


def scores(gap, n=120):
    rng = np.random.default_rng(0)
    factor = rng.normal(gap * (np.arange(n) % 3 == 0))
    return pd.DataFrame({f"y{j}": rng.normal(100 + factor, 0.5) for j in range(3)})


@pytest.fixture(scope="module")
def classes():
    return lt.cfa(FACTOR, scores(5), n_classes=2, n_starts=4, **QUICK)


@pytest.fixture(scope="module")
def series():
    data = economy(40).assign(b=lambda rows: -rows["b"])
    options = {"items": list("abc"), "time": "t", "markers": "b", "n_starts": 2}
    return lt.dynamic_factor(data, 1, **options), lt.dynamic_factor(data, 1, **options, **QUICK)


def test_the_prior_of_an_intercept_lies_at_the_data_even_without_a_maximum():
    fit = lt.cfa(FACTOR, scores(5), n_classes=2, n_starts=1, max_iter=1, **QUICK)
    assert fit.priors().query("lhs == 'y0' and op == '~1'")["prior"].str.startswith("normal(10").all()
    assert fit.estimates().query("lhs == 'y0' and op == '~1'")["est"].between(99.5, 100.5).all()


def test_a_mixtures_scores_and_bands_come_from_the_draws(classes):
    found, known = classes.factor_scores(se=True), classes.point.factor_scores(se=True)
    assert found["f"].to_numpy() == pytest.approx(known["f"].to_numpy(), abs=0.1)
    assert found["f_se"].mean() > 1.02 * known["f_se"].mean()
    assert classes.point.core_covariance == pytest.approx(np.cov(classes.core_draws))
    plt.close(classes.plot("profiles"))
    with pytest.raises(lt.ModelError, match="has no forecast"):
        classes.forecast()


def test_a_marker_of_a_series_loads_positively(series):
    assert np.sign(series[1].loadings["f1"]).tolist() == np.sign(series[0].loadings["f1"]).tolist()
    assert series[1].loadings.loc["b", "f1"] > 0


def test_forecasts_include_the_uncertainty_of_the_parameters(series):
    known, found = series[1].point.forecast(3), series[1].forecast(3, level=0.5)
    assert (found["a_se"] > known["a_se"]).all()
    assert ((found["a_upper"] - found["a"]) / found["a_se"]).to_numpy() == pytest.approx(0.67449, abs=1e-5)
    assert series[1].smoothed()[["f1", "f1_se"]].equals(series[1].predict(se=True))


@pytest.mark.parametrize("n_classes", [None, 2])
def test_a_random_slope_far_from_its_origin_gets_a_warning(n_classes):
    data = scores(5, 45).reset_index().melt("index").assign(age=np.repeat([70, 71, 72], 45))
    options = QUICK | {"chains": 1, "draws": 20, "warmup": 20}
    formula = "value ~ age" if n_classes else "value ~ age + (1 + age | index)"
    options |= {"n_classes": 2, "subject": "index", "random": "1 + age", "n_starts": 4} if n_classes else {}
    with pytest.warns(lt.LatentiaWarning, match=r"covariate of 'index\.age' lies far from 0"):
        (lt.mixture if n_classes else lt.regression)(formula, data, **options)


def test_the_labels_of_a_factor_mixture_are_aligned():
    fit = lt.cfa(FACTOR, scores(2), n_classes=2, n_starts=4, **QUICK | {"draws": 200})
    # The classes overlap, so the chains swap them. Draws that are not aligned give sizes near a half.
    assert fit.class_sizes.to_numpy() == pytest.approx([2 / 3, 1 / 3], abs=0.08)


def test_series_from_the_prior_are_stationary(series):
    assert all(np.isfinite(series[1].simulate_prior(20, seed)["a"]).all() for seed in range(12))


def test_one_states_transitions_and_a_mean_count_have_their_own_priors():
    priors = {"transition.c2": "dirichlet(3000, 7000)", "events.mean.c1": "gamma(10000, 10000)"}
    options = {"items": "events", "family": "poisson", "subject": "id", "n_starts": 4}
    fit = lt.hmm(diary(), 2, priors=priors, **options, **QUICK)
    assert fit.transitions().to_numpy()[1] == pytest.approx([0.3, 0.7], abs=0.01)
    assert fit.transitions(se=True).iloc[0, 2] > 0.015
    assert fit.estimates().query("lhs == 'events.mean'")["est"].iloc[0] == pytest.approx(1, abs=0.02)


def test_the_error_of_an_intraclass_correlation_follows_the_priors():
    data = scores(0, 45).reset_index().melt("index")
    fit = lt.regression("value ~ (1 | index)", data, priors={"variances": "inv_gamma(1000, 1000)"}, **QUICK)
    draws = fit.posterior().iloc[:, -2:]
    shares = draws.iloc[:, 1] / draws.sum(axis=1)
    assert fit.icc()["se"].iloc[0] == pytest.approx(shares.std(), rel=0.05)
