"""Posteriors and marginal likelihoods that are known exactly."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import latentia as lt


def rows(n=25):
    rng = np.random.default_rng(3)
    x, shared = rng.normal(size=(2, n))
    return pd.DataFrame({"x": x + 2, "y": 1 + 0.5 * x + shared, "w": 0.6 * shared + rng.normal(size=n)})


def agree(fit, means, sds, log_marginal):
    """Within four Monte Carlo errors."""
    table = fit.estimates().set_index(pd.Index([row.name for row in fit.parameters])).loc[list(means)]
    error = np.array(sds) / np.sqrt(table["ess_bulk"])
    assert fit.converged
    assert (np.abs(table["est"] - list(means.values())) < 4 * error).all(), table
    np.testing.assert_allclose(table["se"], sds, rtol=0.1)
    found = fit.log_marginal_likelihood()
    assert found["se"] < 0.05
    assert found["est"] == pytest.approx(log_marginal, abs=4 * found["se"])


def test_a_regression_with_a_known_variance():
    data = rows()
    priors = {"y~1": "normal(3, 0.7)", "y ~ x": "normal(0, 0.2)"}
    fit = lt.sem("y ~ x; y ~~ 1*y", data, estimator="bayes", priors=priors)
    terms, mean, prior = np.column_stack([np.ones(25), data["x"]]), np.array([3, 0]), np.diag([0.49, 0.04])
    covariance = np.linalg.inv(terms.T @ terms + np.linalg.inv(prior))
    centre = covariance @ (terms.T @ data["y"] + np.linalg.solve(prior, mean))
    exact = stats.multivariate_normal(terms @ mean, np.eye(25) + terms @ prior @ terms.T).logpdf(data["y"])
    agree(fit, dict(zip(["y~1", "y~x"], centre, strict=True)), np.sqrt(covariance.diagonal()), exact)


@pytest.mark.parametrize("prior", ["inv_gamma(3, 2)", "gamma(3, 2)[prec]"])
def test_a_variance_with_a_known_mean(prior):
    data = rows()
    fit = lt.sem("y ~ 1*1; y ~~ y", data, estimator="bayes", priors={"y~~y": prior})
    law = stats.invgamma(3 + 12.5, scale=2 + ((data["y"] - 1) ** 2).sum() / 2)
    exact = stats.multivariate_t(np.ones(25), np.eye(25) * 2 / 3, df=6).logpdf(data["y"])
    agree(fit, {"y~~y": law.mean()}, [law.std()], exact)


def test_a_covariance_matrix_with_known_means():
    data = rows()
    priors = {"covariances": "inv_wishart(5, 2)"}
    fit = lt.sem("y ~ 1*1; w ~ 0*1; y ~~ w", data, estimator="bayes", priors=priors)
    centred = data[["y", "w"]].to_numpy() - [1, 0]
    scale = 2 * np.eye(2) + centred.T @ centred
    law = stats.invwishart(30, scale)
    exact = special.multigammaln(15, 2) - special.multigammaln(2.5, 2) - 25 * np.log(np.pi)
    exact += 2.5 * np.log(4) - 15 * np.linalg.slogdet(scale)[1]
    cells = {"y~~y": (0, 0), "y~~w": (0, 1), "w~~w": (1, 1)}
    means = {name: law.mean()[cell] for name, cell in cells.items()}
    agree(fit, means, [law.var()[cell] ** 0.5 for cell in cells.values()], exact)


@pytest.mark.parametrize("centre", [0, 0.3])
def test_both_signs_of_a_factor_count_in_the_marginal_likelihood(centre):
    data = rows(300)
    model = "f =~ a*y + a*w; y ~~ 0.5*y; w ~~ 1*w; y ~ 1*1; w ~ 0*1"
    fit = lt.cfa(model, data, std_lv=True, estimator="bayes", priors={"a": f"normal({centre}, 1)"})
    grid = np.linspace(0.0025, 2.9975, 600)
    logs = [
        stats.multivariate_normal([1, 0], a * a + np.diag([0.5, 1])).logpdf(data[["y", "w"]]).sum()
        for a in grid
    ]
    weights = special.softmax(logs + stats.norm.logpdf(grid, centre))
    logs += np.log((stats.norm.pdf(grid, centre) + stats.norm.pdf(-grid, centre)) / 2)
    mean = weights @ grid
    agree(
        fit,
        {"f=~y": mean},
        [(weights @ (grid - mean) ** 2) ** 0.5],
        special.logsumexp(logs) + np.log(2 * 0.005),
    )


def test_a_variance_near_zero_under_a_prior_on_its_root():
    data = rows(40)
    model = "f =~ 1*y; y ~~ 1.5*y; y ~ 1*1"
    fit = lt.cfa(model, data, estimator="bayes", priors={"f~~f": "half_t(3, 1)[sd]"})
    grid = np.linspace(0.001, 3.999, 2000)
    logs = stats.norm.logpdf(data["y"], 1, np.sqrt(1.5 + grid[:, None] ** 2)).sum(axis=1) + stats.t.logpdf(
        grid, 3
    )
    weights = special.softmax(logs)
    mean = weights @ grid**2
    agree(
        fit,
        {"f~~f": mean},
        [(weights @ (grid**2 - mean) ** 2) ** 0.5],
        special.logsumexp(logs) + np.log(2 * 0.002),
    )


def test_both_labellings_of_two_classes_count_in_the_marginal_likelihood():
    answers = np.array([[1, 1, 1, 1]] * 4 + [[1, 1, 0, 1], [1, 0, 1, 1], [0, 1, 0, 0]] + [[0, 0, 0, 0]] * 4)
    priors = {"class_sizes": "dirichlet(3)", "probabilities": "dirichlet(1)"}
    fit = lt.lca(pd.DataFrame(answers, columns=list("abcd")), 2, estimator="bayes", priors=priors)
    first = np.array(list(itertools.product([0, 1], repeat=11)))
    logs = special.betaln(3 + first.sum(axis=1), 14 - first.sum(axis=1)) - special.betaln(3, 3)
    for members in (first, 1 - first):
        logs += special.betaln(1 + members @ answers, 1 + members @ (1 - answers)).sum(axis=1)
    found = fit.log_marginal_likelihood()
    assert found["est"] == pytest.approx(special.logsumexp(logs), abs=4 * found["se"])
    assert found["se"] < 0.05
    assert fit.class_sizes.is_monotonic_decreasing
    assert fit.profiles().diff(axis=1).iloc[:, 1].abs().min() > 0.3


def test_leave_one_out_densities_of_a_mean():
    data = rows()
    fit = lt.sem("y ~ 1; y ~~ 1*y", data, estimator="bayes", priors={"y~1": "normal(0, 1)"})
    exact = stats.norm.logpdf(data["y"], (data["y"].sum() - data["y"]) / 25, np.sqrt(1 + 1 / 25))
    np.testing.assert_allclose(fit.loo()["elpd_loo"], exact, atol=0.05)
    logs = stats.norm.logpdf(data["y"].to_numpy()[:, None], fit.posterior()["y~1"].to_numpy())
    plain = special.logsumexp(logs, axis=1) - np.log(4000) - logs.var(axis=1, ddof=1)
    assert fit.fit_measures()["waic"] == pytest.approx(-2 * plain.sum(), abs=1e-8)
    at_mean = stats.norm.logpdf(data["y"], fit.est[0]).sum()
    assert fit.fit_measures()["dic"] == pytest.approx(-4 * logs.sum(axis=0).mean() + 2 * at_mean, abs=1e-8)
