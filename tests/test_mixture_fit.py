"""Mixture regression: simulated truth, conventions, boundaries and bad input."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt

OUTCOMES = {
    "gaussian": "y",
    "binomial": "cbind(hits, 6 - hits)",
    "poisson": "count",
    "negative_binomial": "spread",
}


@pytest.fixture(scope="module")
def data():
    """300 subjects with 1 to 7 visits at their own times, in no order."""
    rng = np.random.default_rng(1)
    subject = rng.permutation(np.repeat(np.arange(300), rng.integers(1, 8, 300)))
    age, n = rng.normal(size=300), len(subject)
    second = (rng.random(300) < 1 / (1 + np.exp(0.8 - age)))[subject]
    time, arm, days = 2 * rng.random(n), rng.integers(2, size=n), rng.uniform(1, 2, n)
    predictor = np.where(second, 2 - 0.5 * time, -0.5 + 0.5 * time) + 0.3 * arm + np.log(days)
    columns = {
        "y": predictor + rng.normal(size=n) * 0.5**0.5,
        "hits": rng.binomial(6, 1 / (1 + np.exp(-predictor))),
        "count": rng.poisson(np.exp(predictor)),
        "spread": rng.poisson(np.exp(predictor) * rng.gamma(2, 0.5, n)),
    }
    return pd.DataFrame(columns).assign(
        id=subject, age=age[subject], time=time, days=days, arm=np.array(["a", "b"])[arm]
    )


@pytest.mark.parametrize("family", OUTCOMES)
def test_the_truth_is_recovered(data, family):
    formula = f"{OUTCOMES[family]} ~ time + offset(log(days))"
    fit = lt.mixture(
        formula, data, 2, family=family, subject="id", common="arm", membership="age", na_values=[]
    )
    last = [0.5] * (family in ("gaussian", "negative_binomial"))
    truth = [-0.8, 1, -0.5, 0.5, 0.3, *last, 2, -0.5, 0.3, *last]
    assert np.abs((fit.est[:-2] - truth) / fit.se[:-2]).max() < 3.3
    assert (fit.n_obs, fit.n_params) == (len(data), len(truth) - 1)
    assert fit.bic == pytest.approx(fit.n_params * np.log(300) - 2 * fit.loglik)
    posterior = fit.predict()
    assert (posterior.groupby(data["id"]).nunique() == 1).all(axis=None)
    pd.testing.assert_frame_equal(fit.predict(data[::-1])[::-1], posterior)
    assert len(fit.plot().axes[0].lines) == 2


def test_one_class_is_least_squares_in_any_units(data):
    moved = data.assign(y=1e5 * data["y"] + 1e9, time=data["time"] + 2000)
    fit = lt.mixture("y ~ time * arm", moved, 1)
    plain = lt.sem(
        "y ~ time + b + both",
        data.assign(b=1.0 * (data["arm"] == "b"), both=lambda d: d.b * d.time),
        meanstructure=True,
    )
    assert fit.loglik + len(data) * np.log(1e5) == pytest.approx(plain.loglik)
    np.testing.assert_allclose(
        [fit.est[[1, 3]] / 1e5, fit.se[[1, 3]] / 1e5], [plain.est[[0, 2]], plain.se[[0, 2]]], rtol=1e-5
    )


def test_ways_to_write_one_model(data):
    def loglik(formula, **options):
        return lt.mixture(formula, data, 2, subject="id", **options).loglik

    assert loglik("y ~ poly(time, 2)") == pytest.approx(loglik("y ~ time + I(time^2)"))
    assert loglik("y ~ time", class_equal="regressions") == pytest.approx(loglik("y ~ 1", common="time"))
    assert loglik("y ~ time", class_equal="intercepts") == pytest.approx(loglik("y ~ 0 + time", common="1"))
    assert loglik("y ~ 0 + arm") == pytest.approx(loglik("y ~ arm"))


def test_binary_codes_are_labels(data):
    high = data["hits"] > 3
    coded = data.assign(b=high, n=high + 1, t=np.where(high, "yes", "no"), s=np.where(high, "dead", "well"))
    fits = [
        lt.mixture(f"{left} ~ time", coded, 2, family="binomial", subject="id")
        for left in ["b", "n", "t", "s == 'dead'", "n == 2"]
    ]
    np.testing.assert_allclose([fit.est for fit in fits], [fits[0].est] * 5)
    assert "s is 'dead'" in fits[3].summary()
    with pytest.raises(lt.DataError, match="which value of 's'"):
        lt.mixture("s ~ time", coded, 2, family="binomial")


def test_weights_clusters_and_the_bootstrap_count_subjects(data):
    def fit(frame, **options):
        return lt.mixture("y ~ time", frame, 2, subject="id", **options)

    once = fit(data, se="robust")
    assert fit(data.assign(n=2), frequency="n").loglik == pytest.approx(2 * once.loglik)
    np.testing.assert_allclose(fit(data.assign(w=3.0), sampling_weights="w").se, once.se, rtol=0.01)
    doubled = pd.concat([data.assign(home=data["id"], id=data["id"] + shift) for shift in (0, 300)])
    np.testing.assert_allclose(fit(doubled.assign(s=1), cluster="home", strata="s").se, once.se, rtol=0.01)
    np.testing.assert_allclose(fit(data, se="bootstrap", bootstrap=300).se, once.se, rtol=0.2)


def test_a_comparison_finds_two_classes(data):
    table = lt.mixture("y ~ time", data, [1, 2], subject="id", bootstrap=19)
    assert table[2].bic < table[1].bic


def test_a_dispersion_of_zero_is_held(data):
    held, poisson = (
        lt.mixture("hits ~ time", data, 2, family=family, subject="id")
        for family in ("negative_binomial", "poisson")
    )
    assert held.converged
    assert held.loglik == pytest.approx(poisson.loglik, abs=1e-5)
    dispersions = held.estimates().query("lhs == 'hits.dispersion'")
    assert (dispersions["est"] == 0).all()
    assert dispersions["se"].isna().all()
    np.testing.assert_allclose(held.profiles(se=True), poisson.profiles(se=True), rtol=1e-4)


def test_a_class_of_zeros_is_named(data):
    zeros = data.assign(count=np.where(data["id"] < 100, 0, data["hits"] + 3))
    with pytest.warns(lt.LatentiaWarning, match="without limit"):
        fit = lt.mixture("count ~ time", zeros, 2, family="poisson", subject="id")
    assert fit.profiles(se=True).isna().sum().tolist() == [0, 0, 0, 2]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ time", {"random": "1"}, "random needs subject"),
        ("y ~ time + (1 | id)", {}, "random effect"),
        ("time + arm", {}, "no outcome"),
        ("y ~ tim", {}, "Did you mean 'time'"),
        ("y ~ 1", {"common": "tim"}, "common uses 'tim'"),
        ("y ~ time", {"common": "time"}, "in both"),
        ("y ~ time + I(2 * time)", {}, "collinear"),
        ("I(2 * time) ~ time", {}, "exactly"),
        ("y ~ time", {"family": "poisson"}, "whole numbers"),
        ("hits ~ time", {"family": "binomial"}, "two values"),
        ("cbind(hits, 3 - hits) ~ time", {"family": "binomial"}, "'3 - hits' is -"),
        ("cbind(hits, 6 - hits) ~ time", {}, "needs family='binomial'"),
        ("y ~ offset(log(hits))", {}, "-inf in row"),
        ("y ~ poly(hits, 7)", {}, "distinct values"),
        ("y ~ time", {"subject": "id", "membership": "days"}, "'days' changes within a subject"),
        ("y ~ time", {"subject": "id", "sampling_weights": "days"}, "'days' changes within a subject"),
        ("y ~ time", {"membership": "offset(age)"}, "cannot have an offset"),
        ("hits ~ time", {"family": "poisson", "class_equal": "residuals"}, "has no 'residuals'"),
        ("y ~ 1", {"class_equal": ["intercepts", "residuals"]}, "nothing differs"),
    ],
)
def test_bad_input_is_named(data, formula, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.mixture(formula, data, 2, **options)
