"""Mixed families, direct effects, dependent items and tied probabilities, against closed forms and truth."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt

FAMILY = {"b": "binomial", "o": "ordinal", "y": "gaussian", "c": "poisson", "d": "negative_binomial"}
ITEMS = ["b", "n", "o", "y", "c", "d"]


def mixed(n=1500, seed=0, gaps=0.05):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(10, 2, n), rng.random(n) < 0.35
    data = pd.DataFrame(
        {
            "b": 1.0 * (rng.logistic(size=n) < -6 + 2.5 * z + 0.5 * x),
            "n": 1.0
            * np.argmax(
                np.outer(z, [0, 2, -1]) + np.outer(x - 10, [0, 0.3, -0.2]) + rng.gumbel(size=(n, 3)), 1
            ),
            "o": 1.0 * np.digitize(2 * z - 0.4 * (x - 10) + rng.logistic(size=n), [-0.5, 1, 2.5]),
            "y": 50 + 20 * z + 3 * x + rng.normal(0, 10, n),
            "c": 1.0 * rng.poisson(np.exp(-1 + z + 0.1 * x)),
            "d": 1.0 * rng.poisson(np.exp(2 - z - 0.05 * x) * rng.gamma(2, 0.5, n)),
        }
    )
    return data.mask(rng.random(data.shape) < gaps).assign(x=x)


def binary(n=1500, seed=0, n_items=5):
    rng = np.random.default_rng(seed)
    z = rng.random(n) < 0.3
    return pd.DataFrame(
        1 * (rng.random((n, n_items)) < np.where(z, 0.85, 0.2)[:, None]), columns=list("abcdefgh"[:n_items])
    )


def named(fit, values):
    return pd.Series(values, index=[row.name for row in fit.parameters])


def test_the_truth_is_recovered():
    fit = lt.lca(mixed(20_000), 2, family=FAMILY, direct=dict.fromkeys(ITEMS, "x"), n_starts=4)
    truth = {
        "b~x.c1": 0.5,
        "n.1~x.c1": 0.3,
        "n.2~x.c2": -0.2,
        "o~x.c1": -0.4,
        "y~x.c1": 3,
        "y~1.c1": 50,
        "y~1.c2": 70,
    }
    truth |= {"y~~y.c1": 100, "c~1.c2": 0, "c~x.c1": 0.1, "d~1.c1": 2, "d.dispersion~1.c1": 0.5}
    est, se = named(fit, fit.est), named(fit, fit.se)
    assert not fit.warnings
    assert all(abs(est[name] - value) < 3.5 * se[name] for name, value in truth.items())
    assert fit.n_params == len(fit.vcov()) == 1 + 2 * (1 + 2 + 3 + 3) + 7 + 2


def test_units_column_order_and_new_rows_change_nothing():
    data, call = (
        mixed(),
        {"family": FAMILY, "direct": {"y": "x", "o": "x"}, "class_varying": ["residuals", "regressions"]},
    )
    fit = lt.lca(data, 2, **call)
    other = lt.lca(data.assign(y=1e9 + 1e4 * data.y, x=data.x / 1000).iloc[::-1, ::-1], 2, **call)
    assert other.loglik + data.y.count() * np.log(1e4) == pytest.approx(fit.loglik, abs=1e-6)
    np.testing.assert_allclose(other.predict(se=True).sort_index(), fit.predict(data, se=True), atol=1e-5)
    assert fit.predict(data.head(2).assign(x=[np.nan, 10])).iloc[:, 0].isna().tolist() == [True, False]
    assert "Direct effects" in fit.summary()
    assert len(fit.plot().axes) == 3


def test_categorical_families_are_the_plain_model():
    data = lt.datasets.carcinoma()
    plain, tied = lt.lca(data, 3), lt.lca(data, 3, family="ordinal")
    assert tied.loglik == plain.loglik


def test_a_class_without_events_and_counts_without_overdispersion_are_on_bounds():
    data, rng = binary(600, n_items=2), np.random.default_rng(1)
    z = rng.random(600) < 0.4
    data = data.assign(y=8 * z + rng.normal(size=600), c=z * rng.poisson(3, 600), d=rng.binomial(8, 0.5, 600))
    family = {"y": "gaussian", "c": "poisson"}
    fit, poisson = (lt.lca(data, 2, family=family | {"d": kind}) for kind in ("negative_binomial", "poisson"))
    assert fit.converged
    assert not fit.warnings
    assert fit.loglik == pytest.approx(poisson.loglik, abs=1e-5)
    profiles = fit.profiles(se=True)
    for row in [("c", "mean"), ("d", "dispersion")]:
        assert profiles.loc[row, "class_1"] == 0
        assert np.isnan(profiles.loc[row, "class_1_se"])
    assert "c~1.c1" in fit.summary()
    assert named(fit, fit.est)["c~1.c1"] == -np.inf


def test_an_answer_that_a_class_never_gives_is_a_bound_with_direct_effects_too():
    rng = np.random.default_rng(2)
    z, x = rng.random(800) < 0.4, rng.normal(size=800)
    data = pd.DataFrame({"y": 9 * z + rng.normal(size=800), "x": x, "b": z & (rng.logistic(size=800) < x)})
    fit = lt.lca(data, 2, family={"y": "gaussian"}, direct={"b": "x"})
    assert not fit.warnings
    assert fit.profiles().loc[("b", True), "class_1"] == 0
    assert 0.05 < named(fit, fit.se)["b~x.c1"] < 0.3


def test_separation_in_a_direct_effect_gets_no_standard_error():
    data = binary().assign(x=np.arange(1500) % 10 == 0)
    data.loc[data.x, "a"] = 1
    with pytest.warns(lt.LatentiaWarning):
        fit = lt.lca(data, 2, direct={"a": "x"})
    assert np.isnan(named(fit, fit.se)["a~x.c1"])


def test_a_dependent_pair_is_found_and_freed():
    data = binary(n_items=6)
    data["b"] = data.b.where(np.arange(1500) % 3 > 0, data.a)
    assert set(lt.lca(data, 2).bivariate_residuals().loc[0, ["lhs", "rhs"]]) == {"a", "b"}
    fit = lt.lca(data, 2, dependent=["a", "b"])
    joint = lt.lca(data.assign(a=2 * data.a + data.b).drop(columns="b"), 2)
    assert (fit.loglik, fit.n_params) == (pytest.approx(joint.loglik, abs=1e-8), joint.n_params)
    assert fit.fit_measures()["g2"] == pytest.approx(joint.fit_measures()["g2"])
    np.testing.assert_allclose(
        fit.profiles().loc[("a", 1)], joint.profiles().loc["a"].iloc[2:].sum(), atol=1e-6
    )
    residuals = fit.bivariate_residuals()
    assert len(residuals) == 14
    assert residuals.pvalue.min() > 0.001


def test_with_one_class_the_bivariate_residual_is_the_usual_chi_square():
    data = mixed(gaps=0)[["n", "o"]]
    counts = pd.crosstab(data.n, data.o).to_numpy()
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    row = lt.lca(data, 1).bivariate_residuals().loc[0]
    assert (row.df, row.bvr) == (6, pytest.approx(((counts - expected) ** 2 / expected).sum() / 6))


def test_fixed_and_equal_probabilities_keep_the_classes_in_the_given_order():
    fit = lt.lca(
        binary(),
        2,
        fixed={"a|1.c1": 0.85},
        equal=[["b|1.c1", "c|1.c1"], ["d|0.c1", "d|1.c2"], ["e.c2", "c.c2"]],
    )
    est, se = named(fit, fit.est), named(fit, fit.se)
    assert fit.n_params == len(fit.vcov()) == 7
    assert fit.class_sizes.iloc[0] < 0.4
    assert (est["a|0.c1"], se["a|1.c1"]) == (pytest.approx(0.15), 0)
    assert est["b|0.c1"] == est["c|0.c1"]
    assert est["d|1.c1"] == est["d|0.c2"]
    assert est["e|1.c2"] == est["c|1.c2"]
    swapped = fit.reorder([2, 1])
    np.testing.assert_allclose(
        swapped.profiles(se=True).iloc[:, [1, 0, 3, 2]], fit.profiles(se=True), atol=1e-9
    )
    np.testing.assert_allclose(swapped.predict().iloc[:, ::-1], fit.predict(), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"family": {"o": "binomial"}}, lt.DataError, "'o' is not binary"),
        ({"family": {"y": "poisson"}, "items": ["y"]}, lt.DataError, "whole numbers"),
        ({"family": {"less": "poisson"}, "items": ["less"]}, lt.DataError, "holds -1 in row"),
        ({"family": "ordinal", "items": ["text"]}, lt.DataError, "order is unknown"),
        ({"family": {"B": "binomial"}}, lt.ModelError, "Did you mean 'b'"),
        ({"family": "gamma"}, lt.ModelError, "not supported"),
        ({"direct": {"b": "n"}}, lt.ModelError, "cannot be an item and also a covariate"),
        ({"direct": "x"}, lt.ModelError, "must be a dict"),
        ({"class_varying": "residuals"}, lt.ModelError, "needs a Gaussian"),
        ({"dependent": [["b", "n"], ["n", "o"]]}, lt.ModelError, "twice"),
        ({"dependent": ["b", "o"], "family": {"o": "gaussian"}}, lt.ModelError, "for categorical items"),
        ({"fixed": {"b|1.c3": 0.5}}, lt.ModelError, "Did you mean"),
        ({"fixed": {"b|1.c1": 2}}, lt.ModelError, "must be a probability"),
        ({"fixed": {"n|0.c1": 0.7, "n|1.c1": 0.7}}, lt.ModelError, "add up to 1.4"),
        ({"fixed": {"b|1.c1": 0, "n|1.c2": 0}}, lt.DataError, "impossible in every class"),
        ({"equal": ["o|0.c1", "o|0.c2"]}, lt.ModelError, "only some"),
    ],
)
def test_bad_input_is_refused(options, error, message):
    data = mixed(300, gaps=0)
    data = data.assign(less=data.c - 1, text=np.where(data.b > 0, "dead", "alive"))
    with pytest.raises(error, match=message):
        lt.lca(data, 2, **{"items": ["b", "n", "o"]} | options)
