"""Scores, plausible values and reliability, against plain computations on a grid."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from item_data import MIXED, biased, chances, likelihoods, mixed_items
from latent_data import answers, mixed, simple_structure
from numpy.testing import assert_allclose
from scipy import optimize, stats

import latentia as lt

GRID = np.linspace(-7, 7, 1401)[:, None]
METHODS = ["EAP", "MAP", "WLE", "Jeffreys"]
PERSONS = pd.DataFrame(
    [[0, 0, 0, 0, 0, 0], [1, 1, 2, 2, 2, 1], [1, 0, 2, 0, 1, 1], [np.nan, 1, 0, np.nan, 2, 0]],
    columns=list(MIXED),
)


@pytest.fixture(scope="module")
def fit():
    return lt.irt(mixed_items(), MIXED, guessing=0.15)


@pytest.fixture(scope="module")
def two():
    return lt.irt(answers(500, 3, 3, n_factors=2), model=simple_structure(2, 3) + "\nf1 =~ u4")


def slopes(function, theta, step=1e-4):
    return np.array(
        [
            (function(theta + step * axis) - function(theta - step * axis)) / (2 * step)
            for axis in np.eye(len(theta))
        ]
    )


def plain_score(fit, person, method):
    """The root of the method's equation, and its standard errors, all by differences."""
    precision, seen = np.linalg.inv(fit.factor_correlations), ~np.isnan(person)

    def loglik(theta):
        return np.log(likelihoods(fit, [person], theta[None])[0, 0])

    def table(theta):
        return np.concatenate(
            [own[0] for own, flag in zip(chances(fit, theta[None]), seen, strict=True) if flag]
        )

    def information(theta):
        return slopes(table, theta) / table(theta) @ slopes(table, theta).T

    def equation(theta):
        if method == "MAP":
            return slopes(loglik, theta) - precision @ theta
        if method == "Jeffreys":
            return slopes(lambda at: loglik(at) + np.linalg.slogdet(information(at))[1] / 2, theta)
        bends = slopes(lambda at: slopes(table, at), theta)
        warm = np.einsum(
            "ak,cdk,cd->a", slopes(table, theta) / table(theta), bends, np.linalg.inv(information(theta))
        )
        return slopes(loglik, theta) + warm / 2

    start = fit.predict(pd.DataFrame([person], columns=list(MIXED))).to_numpy()[0]
    root = optimize.root(equation, start, options={"eps": 1e-6}).x
    return [
        *root,
        *np.sqrt(np.diag(np.linalg.inv(-slopes(equation, root) if method == "MAP" else information(root)))),
    ]


@pytest.mark.parametrize("method", METHODS[1:])
def test_scores_solve_their_equations(fit, two, method):
    for model, persons in ((fit, PERSONS), (two, PERSONS.iloc[:3])):
        expected = [plain_score(model, person, method) for person in persons.to_numpy()]
        assert_allclose(model.predict(persons, se=True, method=method), expected, atol=2e-5)


@pytest.mark.parametrize("method", METHODS)
def test_one_new_person_scores_as_in_the_data_even_after_saving(fit, method, tmp_path):
    fit.save(tmp_path / "fit")
    alone = lt.load(tmp_path / "fit").predict(mixed_items().iloc[[70]], se=True, method=method)
    assert_allclose(alone, fit.predict(se=True, method=method).iloc[[70]], atol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_every_pattern_of_a_three_parameter_test_has_a_score(link):
    fit = lt.irt(biased(1500).drop(columns="g"), "3PL", guessing=0.1, link=link)
    patterns = pd.DataFrame(
        np.arange(1024)[:, None] >> np.arange(10) & 1, columns=list(fit.instrument.itemtypes)
    )
    for method in METHODS:
        assert np.isfinite(fit.predict(patterns, se=True, method=method)).all(axis=None)


def test_without_answers_the_mode_is_the_prior_and_weighted_likelihood_says_so(two):
    person = PERSONS.iloc[[2]].assign(u4=np.nan, u5=np.nan, u6=np.nan)
    assert_allclose(two.predict(person * np.nan, se=True, method="MAP"), [[0, 0, 1, 1]], atol=1e-9)
    with pytest.warns(lt.LatentiaWarning, match="no WLE score on 'f2'"):
        assert two.predict(person, method="WLE").isna().to_numpy().tolist() == [[False, True]]


def test_modes_follow_groups_covariates_and_higher_factors():
    data = answers(600, 4, 4, n_factors=3).assign(x=1e4 + np.arange(600) % 7, g=np.arange(600) % 2)
    for options in (
        {"model": simple_structure(3, 4) + "\nh =~ a*f1 + a*f2 + a*f3"},
        {"model": "f =~ u1 + u2 + u3 + u4\nf ~ x"},
        {"items": ["u1", "u2", "u3", "u4"], "group": "g", "anchors": ["u1"]},
    ):
        fit = lt.irt(data, se="none", **options)
        assert_allclose(fit.predict(se=True, method="MAP"), fit.predict(se=True), atol=0.2)
        assert list(fit.predict(method="WLE")) == [name for name in fit.layout.latent if name != "h"]
        drawn = fit.plausible_values(n=4).to_numpy().reshape(600, 4, -1)
        means, errors = np.split(fit.predict(se=True).to_numpy()[:, None], 2, axis=2)
        assert_allclose(((drawn - means) / errors).mean(axis=(0, 1)), 0, atol=0.08)
        assert_allclose(((drawn - means) / errors).std(axis=(0, 1)), 1, atol=0.06)


def test_plausible_values_have_the_posterior_distribution(fit):
    drawn = fit.plausible_values(PERSONS, n=4000, seed=2).to_numpy()
    posterior = likelihoods(fit, PERSONS, GRID) * stats.norm.pdf(GRID)
    for own, density in zip(drawn, posterior.T, strict=True):
        uniform = np.interp(own, GRID[:, 0], (density.cumsum() - density / 2) / density.sum())
        assert stats.kstest(uniform, "uniform").pvalue > 0.005
        assert abs(np.corrcoef(own[1:], own[:-1])[0, 1]) < 0.06


def test_plausible_values_keep_the_factors_correlation(two):
    drawn = two.plausible_values(n=20)
    assert list(drawn)[:3] == ["f1_pv1", "f2_pv1", "f1_pv2"]
    assert_allclose(np.cov(drawn.to_numpy().reshape(-1, 2).T), two.factor_correlations, atol=0.05)
    assert drawn.equals(two.plausible_values(n=20))
    assert not drawn.equals(two.plausible_values(n=20, seed=1))


def test_the_general_model_has_posterior_draws_too():
    for model in ("f =~ y1 + y2 + binary\nf ~ x", "f =~ y1 + y2 + y3\nbinary ~ x"):
        fit = lt.sem(model, mixed(), family={"binary": "binomial"})
        drawn, scores = fit._draw_latent(None, np.random.default_rng(1)), fit.predict(se=True)
        assert stats.kstest((drawn["f"] - scores["f"]) / scores["f_se"], "norm").pvalue > 0.005


def test_reliability(fit):
    tables = np.hstack(chances(fit, GRID))
    information = (np.gradient(tables, GRID[:, 0], axis=0) ** 2 / tables).sum(axis=1)
    found, scores = fit.reliability().iloc[0], fit.predict(se=True)
    assert found["marginal"] == pytest.approx(
        np.average(information / (1 + information), weights=stats.norm.pdf(GRID[:, 0])), abs=1e-4
    )
    assert found["empirical"] == pytest.approx(
        scores["f1"].var() / (scores["f1"].var() + (scores["f1_se"] ** 2).mean())
    )
    assert list(lt.irt(biased(400), group="g").reliability()["group"]) == ["a", "b"]


def test_plots_draw_the_model(fit, two):
    lines = fit.plot("curves", items="u3").axes[0].lines
    points = lines[0].get_xdata()[:, None]
    assert_allclose(np.transpose([line.get_ydata() for line in lines]), chances(fit, points)[2], atol=1e-9)
    each = [line.get_ydata() for line in fit.plot("item_information").axes[0].lines]
    assert_allclose(fit.plot("test_information").axes[0].lines[0].get_ydata(), np.sum(each, axis=0))
    ax = fit.plot("persons", items=["u1"]).axes[1]
    assert_allclose(ax.lines[0].get_xdata(), fit.item_parameters().loc["u1", "difficulty_1"], atol=1e-6)
    assert len(two.plot("curves", factor="f2").axes) == 3
    plt.close("all")
    with pytest.raises(lt.ModelError, match="'u1', which is not among the items of 'f2'"):
        two.plot("curves", factor="f2", items="u1")


def test_bad_requests(fit):
    with pytest.raises(lt.ModelError, match="'EAP', 'MAP', 'WLE'"):
        fit.predict(method="ML")
    with pytest.raises(lt.ModelError, match="n must be"):
        fit.plausible_values(n=0)
    with pytest.raises(lt.DataError, match="u1"):
        fit.predict(PERSONS.assign(u1=7), method="WLE")
