"""Small irregular maps with simulated outcomes, and each spatial likelihood in dense algebra."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats


@cache
def places(size):
    return np.random.default_rng(size).random((size, 2))


def distances(size):
    return np.linalg.norm(places(size)[:, None] - places(size), axis=2)


def nearest(size, count=3):
    """Each area's nearest ones, which is not symmetric."""
    return (distances(size).argsort(axis=1).argsort(axis=1) <= count) - np.eye(size)


def adjacency(size):
    """Symmetric and binary. The last area is an island."""
    matrix = np.maximum(nearest(size), nearest(size).T)
    matrix[-1] = matrix[:, -1] = 0
    return matrix


def pairs(data):
    first, second = np.nonzero(np.triu(adjacency(len(data))))
    return pd.DataFrame({"a": data.index[first], "b": data.index[second]})


def standardized(matrix):
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)


def precision(kind, matrix, rho):
    if kind == "leroux":
        return (1 - rho) * np.eye(len(matrix)) + rho * (np.diag(matrix.sum(axis=1)) - matrix)
    if kind == "car":
        return np.eye(len(matrix)) - rho * matrix
    filtered = np.eye(len(matrix)) - rho * standardized(matrix)
    return filtered.T @ filtered


def areas(size=120, seed=1):
    rng, matrix = np.random.default_rng(seed), adjacency(size)
    x, z, noise = rng.normal(size=(3, size))
    root = np.linalg.cholesky(precision("car", matrix, 0.9 / np.linalg.eigvalsh(matrix)[-1]))
    index, people = np.linalg.solve(root.T, rng.normal(size=size)), rng.integers(20, 400, size)
    columns = {"x": x, "z": z, "index": index, "people": people, "east": places(size)[:, 0]}
    data = pd.DataFrame(columns | {"north": places(size)[:, 1]}, [f"area {j}" for j in range(size)])
    data["y"] = np.linalg.solve(np.eye(size) - 0.5 * standardized(matrix), 2 + x - 0.5 * z + noise)
    data["cases"] = rng.poisson(people * np.exp(-2.5 + 0.3 * x + 0.4 * index))
    data["visits"] = rng.poisson(np.exp(2 + 0.3 * x + 0.5 * index) * rng.gamma(4, 0.25, size))
    data["yes"] = rng.binomial(people, special.expit(-1 + 0.3 * x + 0.5 * index))
    data["no"] = people - data["yes"]
    covariance = 0.8 * np.exp(-distances(size) / 0.2) + 0.2 * np.eye(size)
    data["ore"] = 1 + x + np.linalg.cholesky(covariance) @ rng.normal(size=size)
    for name, loading in {"a": 2.0, "b": -1.0, "c": 3.0}.items():
        data[name] = 5 + loading * index + np.sqrt(200 / people) * rng.normal(size=size)
    return data


def normal_loglik(residuals, covariance):
    squares = residuals @ np.linalg.solve(covariance, residuals)
    return -0.5 * (np.linalg.slogdet(2 * np.pi * covariance)[1] + squares)


def design(data):
    return np.column_stack([np.ones(len(data)), data["x"], data["z"]])


def gaussian_loglik(values, kind, data, matrix):
    """Of ``y ~ x + z``."""
    mean, (rho, variance) = design(data) @ values[:3], values[3:]
    if kind == "lag":
        mean = np.linalg.solve(np.eye(len(data)) - rho * standardized(matrix), mean)
    return normal_loglik(data["y"].to_numpy() - mean, variance * np.linalg.inv(precision(kind, matrix, rho)))


def laplace(values, family, kind, data, outcome, offset):
    """The log-likelihood of ``outcome ~ x + z``, and the effects. An area may lack its count."""
    prior = precision(kind, adjacency(len(data)), values[3]) / values[4]
    seen, counts, trials = (
        data[outcome].notna().to_numpy(),
        data[outcome].fillna(0).to_numpy(),
        data["people"],
    )
    fixed, effects = design(data) @ values[:3] + np.asarray(offset), np.zeros(len(data))
    for _ in range(25):
        mean = np.exp(fixed + effects)
        if family == "binomial":
            share = mean / (1 + mean)
            score, weight = counts - trials * share, trials * share * (1 - share)
        else:
            extra = values[5] if family == "negative_binomial" else 0.0
            score = (counts - mean) / (1 + extra * mean)
            weight = mean * (1 + extra * counts) / (1 + extra * mean) ** 2
        curvature = prior + np.diag(weight * seen)
        step = np.linalg.solve(curvature, score * seen - prior @ effects)
        effects += step.clip(-1, 1)
        if np.abs(step).max() < 1e-12:
            break
    if family == "binomial":
        densities = stats.binom.logpmf(counts, trials, share)
    elif family == "poisson":
        densities = stats.poisson.logpmf(counts, mean)
    else:
        densities = stats.nbinom.logpmf(counts, 1 / extra, 1 / (1 + extra * mean))
    determinants = np.linalg.slogdet(prior)[1] - np.linalg.slogdet(curvature)[1]
    return densities[seen].sum() + 0.5 * (determinants - effects @ prior @ effects), effects


def factor_model(values, kind, data):
    """From the loadings, variance, error variances, means and rho: the log-likelihood of a, b and c, and the
    mean and covariance of the factor given them."""
    loadings, variance, errors, means, (rho,) = np.split(values, [3, 4, 7, 10])
    prior = variance * np.linalg.inv(precision(kind, adjacency(len(data)), rho))
    left = (data[["a", "b", "c"]] - means).to_numpy().ravel()
    seen, crossed = ~np.isnan(left), np.kron(prior, loadings)
    covariance = np.kron(prior, np.outer(loadings, loadings)) + np.diag(np.kron(1 / data["people"], errors))
    covariance, crossed, left = covariance[np.ix_(seen, seen)], crossed[:, seen], left[seen]
    gain = np.linalg.solve(covariance, crossed.T).T
    return normal_loglik(left, covariance), gain @ left, prior - gain @ crossed.T


KERNELS = {
    "exponential": lambda t: np.exp(-t),
    "gaussian": lambda t: np.exp(-t * t),
    "spherical": lambda t: (1 - 1.5 * t + 0.5 * t**3) * (t < 1),
    "matern": lambda t: (1 + t) * np.exp(-t),
}


def points_covariance(values, kernel, size):
    variance, reach, nugget = values[3:]
    return variance * ((1 - nugget) * KERNELS[kernel](distances(size) / reach) + nugget * np.eye(size))
