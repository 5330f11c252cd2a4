"""Sparse counts, whose likelihood has maxima with the wrong signs of loadings."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import latentia as lt

NODES = np.linspace(-8, 8, 161)
LOG_WEIGHTS = stats.norm.logpdf(NODES) + np.log(0.1)


def counts_of(seed, n_rows, intercept, loadings):
    rng = np.random.default_rng(seed)
    rates = np.exp(intercept + rng.normal(size=(n_rows, 1)) * loadings) * rng.gamma(5, 0.2, (n_rows, 4))
    return pd.DataFrame(rng.poisson(rates)).add_prefix("y")


def loglik(patterns, intercepts, loadings):
    """By brute force, for a factor with unit variance."""
    rows, times = patterns
    logs = intercepts + NODES[:, None] * loadings
    joint = rows @ logs.T - np.exp(logs).sum(axis=1) + LOG_WEIGHTS
    return times @ (special.logsumexp(joint, axis=1) - special.gammaln(rows + 1).sum(axis=1))


def highest(patterns):
    """From every pattern of signs."""
    starts = [[-3] * 4 + [1, *(2 * np.array(signs) - 1)] for signs in np.ndindex(2, 2, 2)]
    bounds = [(-9, 2)] * 4 + [(-4, 4)] * 4
    found = [optimize.minimize(lambda x: -loglik(patterns, x[:4], x[4:]), at, bounds=bounds) for at in starts]
    return -min(own.fun for own in found)


@pytest.mark.parametrize(("seed", "size"), [(0, 1.5), (9, 1.0)])
def test_the_highest_maximum_in_each_group(seed, size):
    """A covariate whose effect is fixed at 0 leaves the model as it is, but needs nodes for each row."""
    counts = counts_of(seed, 800, -3, size * np.array([1, -0.8, 0.9, 1.1]))
    data = counts.assign(g=np.arange(800) % 2, x=np.arange(800) % 7)
    groups = [np.unique(counts[group::2], axis=0, return_counts=True) for group in (0, 1)]
    best = sum(map(highest, groups))
    for more, method in [("", "grid"), ("\ny0 ~ 0*x", "adaptive")]:
        fit = lt.sem("f =~ y0 + y1 + y2 + y3" + more, data, family="poisson", group="g")
        assert (fit.converged, fit.integration.method) == (True, method)
        assert fit.loglik == pytest.approx(best, abs=0.01)
        plain = 0
        for group, table in fit.estimates().groupby("group"):
            values = table.set_index(["op", "lhs"])["est"].sort_index(kind="stable")
            loadings = table["est"][table["op"] == "=~"].to_numpy() * values["~~"]["f"] ** 0.5
            plain += loglik(groups[group], values["~1"][list(counts)].to_numpy(), loadings)
        assert fit.loglik == pytest.approx(plain, abs=0.01)
