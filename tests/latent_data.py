"""Seeded data for item response and general latent variable models."""

import numpy as np
import pandas as pd


def answers(n=400, n_items=6, n_levels=2, seed=1, gaps=0.0, n_factors=1, correlation=0.4):
    """Graded answers, with `n_items` on each factor."""
    random = np.random.default_rng(seed)
    shared = np.sqrt(correlation) * random.standard_normal((n, 1))
    ability = shared + np.sqrt(1 - correlation) * random.standard_normal((n, n_factors))
    slopes, places = np.linspace(1.0, 2.0, n_items), np.linspace(-0.8, 0.8, n_items)
    latent = (ability[:, :, None] * slopes - places).reshape(n, -1)
    latent += random.logistic(size=latent.shape)
    cuts = np.linspace(-1.3, 1.3, n_levels - 1) if n_levels > 2 else [0.0]
    values = np.searchsorted(cuts, latent).astype(float)
    values[random.random(values.shape) < gaps] = np.nan
    return pd.DataFrame(values, columns=[f"u{j + 1}" for j in range(values.shape[1])])


def simple_structure(n_factors, n_items):
    lines = [" + ".join(f"u{k * n_items + j + 1}" for j in range(n_items)) for k in range(n_factors)]
    return "\n".join(f"f{k + 1} =~ {line}" for k, line in enumerate(lines))


def two_groups(n=500, n_levels=2):
    data = answers(n, n_levels=n_levels)
    chance = 1 / (1 + np.exp(-0.5 * (data.sum(axis=1) - 3 * (n_levels - 1))))
    return data.assign(g=np.where(np.random.default_rng(2).random(n) < chance, "b", "a"))


def mixed(n=300, seed=1):
    """One factor that depends on `x`, behind an outcome of each family."""
    random = np.random.default_rng(seed)
    x = random.standard_normal(n)
    factor = 0.5 * x + random.standard_normal(n)
    share, utilities = (
        1 / (1 + np.exp(-0.6 * factor)),
        np.outer(factor, [0, 0.8, -0.6]) + random.gumbel(size=(n, 3)),
    )
    return pd.DataFrame(
        {
            "x": x,
            "y1": 2 + factor + 0.7 * random.standard_normal(n),
            "y2": 0.8 * factor + 0.7 * random.standard_normal(n),
            "y3": -0.9 * factor + 0.7 * random.standard_normal(n),
            "binary": (factor - 0.3 + random.logistic(size=n) > 0).astype(int),
            "ordinal": np.searchsorted([-1, 0, 1.2], 1.2 * factor + random.logistic(size=n)) + 1,
            "nominal": np.array(["a", "b", "c"])[utilities.argmax(axis=1)],
            "count": random.poisson(np.exp(0.5 + 0.5 * factor)),
            "spread": random.poisson(np.exp(1 + 0.5 * factor) * random.gamma(2, 0.5, n)),
            "cost": np.exp(0.4 * factor) * random.gamma(4, 0.25, n),
            "time": np.exp(1 + 0.5 * factor + 0.6 * random.standard_normal(n)),
            "share": random.beta(8 * share, 8 * (1 - share)),
            "floor": np.maximum(0.3 + factor + random.standard_normal(n), 0),
        }
    )


FAMILIES = {
    "binary": "binomial",
    "ordinal": "ordinal",
    "nominal": "nominal",
    "count": "poisson",
    "spread": "negative_binomial",
    "cost": "gamma",
    "time": "lognormal",
    "share": "beta",
}
