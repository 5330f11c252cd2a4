"""Seeded data for the benchmarks."""

import numpy as np
import pandas as pd


def _frame(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"y{column + 1}" for column in range(values.shape[1])])


def factor_syntax(n_factors: int, n_each: int, chained: bool = False) -> str:
    """Factors with `n_each` indicators; if `chained`, each is regressed on the one before."""
    lines = [
        f"f{factor + 1} =~ " + " + ".join(f"y{factor * n_each + item + 1}" for item in range(n_each))
        for factor in range(n_factors)
    ]
    return "\n".join(lines + [f"f{factor + 1} ~ f{factor}" for factor in range(1, n_factors) if chained])


def factors(n_rows: int, n_factors: int, n_each: int) -> pd.DataFrame:
    """Indicators of a chain of factors, in which neighbours correlate 0.6."""
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(n_rows, n_factors))
    for factor in range(1, n_factors):
        scores[:, factor] = 0.6 * scores[:, factor - 1] + 0.8 * scores[:, factor]
    common = np.repeat(scores, n_each, axis=1) * rng.uniform(0.7, 1.3, n_factors * n_each)
    return _frame(3 + common + rng.normal(size=common.shape))


def ratings(n_rows: int, n_factors: int, n_each: int) -> pd.DataFrame:
    """The indicators of `factors`, cut into five categories."""
    return _frame(1 + np.searchsorted([1.0, 2.3, 3.5, 4.7], factors(n_rows, n_factors, n_each)))


def growth_syntax(n_waves: int) -> str:
    intercept = " + ".join(f"1*y{wave + 1}" for wave in range(n_waves))
    slope = " + ".join(f"{wave}*y{wave + 1}" for wave in range(n_waves))
    return f"i =~ {intercept}\ns =~ {slope}"


def trajectories(n_rows: int, n_waves: int) -> pd.DataFrame:
    """Straight lines with random intercepts and slopes, measured with error."""
    rng = np.random.default_rng(2)
    lines = rng.normal(5, 1, (n_rows, 1)) + rng.normal(0.5, 0.4, (n_rows, 1)) * np.arange(n_waves)
    return _frame(lines + rng.normal(size=lines.shape))


def mixed_classes(n_rows: int, n_classes: int, n_each: int) -> pd.DataFrame:
    """`n_each` binary items, then as many Gaussian ones, then as many counts."""
    rng = np.random.default_rng(4)
    logits = rng.normal(0, 0.8, (3, n_classes, n_each))[:, rng.integers(n_classes, size=n_rows)]
    binary = rng.logistic(size=logits[0].shape) < logits[0]
    return _frame(np.hstack([binary, rng.normal(logits[1]), rng.poisson(np.exp(logits[2]))]))


def classes(n_rows: int, n_classes: int, n_items: int, n_options: int, n_covariates: int = 0) -> pd.DataFrame:
    """Items coded from 1, and covariates ``x1``, ``x2``, ... that predict the class."""
    rng = np.random.default_rng(3)
    chances = 0.1 / n_options + 0.9 * rng.dirichlet(np.ones(n_options), (n_classes, n_items))
    covariates = rng.normal(size=(n_rows, n_covariates))
    logits = covariates @ rng.normal(0, 0.5, (n_covariates, n_classes)) - 0.3 * np.arange(n_classes)
    members = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    answers = 1 + (rng.random((n_rows, n_items, 1)) > chances.cumsum(axis=2)[members, :, :-1]).sum(axis=2)
    return _frame(answers).assign(**{f"x{place + 1}": column for place, column in enumerate(covariates.T)})


def clustered(sizes: np.ndarray, n_factors: int, n_each: int) -> pd.DataFrame:
    """The same factors within and between clusters of these `sizes`."""
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    parts = factors(len(cluster) + len(sizes), n_factors, n_each).to_numpy()
    values = parts[: len(cluster)] + 0.5 * parts[len(cluster) :][cluster]
    return _frame(values).assign(cluster=cluster)


def profiles(n_rows: int, n_classes: int, n_items: int) -> pd.DataFrame:
    """Overlapping normal classes, each with its own covariance matrix."""
    rng = np.random.default_rng(4)
    roots = np.eye(n_items) + rng.normal(0, 0.15, (n_classes, n_items, n_items))
    members = rng.integers(n_classes, size=n_rows)
    noise = np.einsum("iab,ib->ia", roots[members], rng.normal(size=(n_rows, n_items)))
    return _frame(rng.normal(size=(n_classes, n_items))[members] + noise)


def visits(n_subjects: int) -> pd.DataFrame:
    """Five visits at each subject's own times, along one of three lines: a normal outcome and a count."""
    rng = np.random.default_rng(5)
    subject, time = np.repeat(np.arange(n_subjects), 5), rng.uniform(0, 2, 5 * n_subjects)
    intercept, slope = np.array([[0, 0], [0.5, 0.8], [2, -0.5]])[rng.integers(3, size=n_subjects)[subject]].T
    line = intercept + slope * time
    return pd.DataFrame(
        {"id": subject, "time": time, "y": rng.normal(line), "count": rng.poisson(np.exp(line))}
    )
