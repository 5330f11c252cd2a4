"""Conditional maximum likelihood, against a sum over all response patterns."""

import itertools

import numpy as np
import pytest
from latent_data import answers
from numpy.testing import assert_allclose
from scipy import optimize

import latentia as lt


def enumerated(data):
    """The log-likelihood as a function of all thresholds."""
    tops, codes = data.max().astype(int).to_numpy(), data.to_numpy()
    patterns = np.array(list(itertools.product(*(range(top + 1) for top in tops))))
    is_rival = (patterns.sum(axis=1) == np.nansum(codes, axis=1)[:, None]) & ~(
        np.isnan(codes) @ (patterns.T > 0)
    )
    own, passed = (
        np.column_stack([rows[:, j] > k for j, top in enumerate(tops) for k in range(top)])
        for rows in (codes, patterns)
    )
    return lambda thresholds: (
        -(own @ thresholds).sum() - np.log(is_rival @ np.exp(-(passed @ thresholds))).sum()
    )


@pytest.mark.parametrize(("n_levels", "gaps"), [(2, 0), (2, 0.2), (4, 0.15)])
def test_it_maximizes_the_enumerated_likelihood(n_levels, gaps):
    data = answers(200, 4, n_levels, gaps=gaps)
    data["u2"] = data["u2"].clip(upper=1)
    fit, loglik = lt.irt(data, "Rasch", estimator="CML"), enumerated(data)
    assert fit.loglik == pytest.approx(loglik(fit.est), abs=1e-8)
    assert fit.estimates().groupby("lhs")["est"].mean().mean() == pytest.approx(0, abs=1e-12)
    assert fit.n_params == len(fit.est) - 1
    assert_allclose(optimize.approx_fprime(fit.est, loglik, 1e-7), 0, atol=1e-3)
    steps = 1e-3 * fit.jacobian.T
    bends = [
        [
            loglik(fit.est + a + b)
            - loglik(fit.est + a - b)
            - loglik(fit.est - a + b)
            + loglik(fit.est - a - b)
            for a in steps
        ]
        for b in steps
    ]
    assert_allclose(
        fit.se**2, np.diag(fit.jacobian @ np.linalg.inv(np.array(bends) / -4e-6) @ fit.jacobian.T), rtol=1e-4
    )
    table = fit.item_parameters("difficulty", se=True).filter(regex="^difficulty").to_numpy().ravel()
    assert_allclose(table[~np.isnan(table)], np.column_stack([fit.est, fit.se]).ravel())


def test_it_recovers_a_long_test_under_a_skewed_trait():
    random, places = np.random.default_rng(1), np.linspace(-3, 3, 150)
    values = 2 * random.exponential(size=(1000, 1)) - 2 - places + random.logistic(size=(1000, 150)) > 0
    fit = lt.irt(answers(1000, 150).mul(0).add(values), "Rasch", estimator="CML")
    errors = (fit.est - places) / fit.se
    assert abs(errors).max() < 4
    assert errors.std() == pytest.approx(1, abs=0.15)


def test_scores_depend_on_the_sum_alone_and_the_rest_of_the_tools_work():
    data = answers(300)
    fit = lt.irt(data, "Rasch", estimator="CML")
    scores = fit.predict(se=True).groupby(data.sum(axis=1))
    assert_allclose(scores.min(), scores.max(), atol=1e-6)
    assert (np.diff(scores.min()["f1"]) > 0).all()
    assert list(fit.item_fit()["df"]) == [4] * 6
    assert fit.n_informative == data.sum(axis=1).between(1, 5).sum()
    assert_allclose(fit.simulate(5000).mean(), data.mean(), atol=0.04)
    with pytest.raises(lt.ModelError, match="different kinds"):
        lt.compare(fit, lt.irt(data, "Rasch"))


def test_weights_the_sandwich_and_the_bootstrap():
    data = answers(600)
    fit = lt.irt(data, "Rasch", estimator="CML")
    counted = lt.irt(data.value_counts().reset_index(), "Rasch", estimator="CML", frequency="count")
    assert_allclose([counted.est, counted.se], [fit.est, fit.se], atol=1e-6)
    for options in ({"se": "robust"}, {"se": "bootstrap", "bootstrap": 300}):
        other = lt.irt(data, "Rasch", estimator="CML", **options)
        assert_allclose(other.item_parameters(se=True)["difficulty_se"], fit.se, rtol=0.2)


def test_refusals():
    data = answers(200).assign(g=np.arange(200) % 2)
    items = list(data)[:6]
    for options, reason in [
        ({"itemtype": "2PL"}, "sufficient"),
        ({"itemtype": "Rasch", "link": "probit"}, "sufficient"),
        ({"itemtype": "Rasch", "group": "g"}, "no use for group"),
        ({"itemtype": "Rasch", "n_factors": 2}, "no use for n_factors"),
    ]:
        with pytest.raises(lt.ModelError, match=reason):
            lt.irt(data, items=items, estimator="CML", **options)
    with pytest.raises(lt.DataError, match="no finite maximum: the answers to 'u1' "):
        lt.irt(data.assign(u1=data[items[1:]].min(axis=1)), "Rasch", items=items, estimator="CML")
    data.loc[:99, items[:2]], data.loc[100:, items[2:]] = np.nan, np.nan
    with pytest.raises(lt.DataError, match=r"'u1'.*'u2'"):
        lt.irt(data, "Rasch", items=items, estimator="CML")
