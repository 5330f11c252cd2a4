"""Simulated people for the selection and noncompliance models, with known parameters."""

import numpy as np
import pandas as pd


def workers(n=600, seed=0, rho=0.5, kappa=0.0):
    """d ~ 0.3 + 0.5 x + 0.9 z. The outcomes have an intercept of 1 or 0.2, and a slope of 0.7 on x."""
    rng = np.random.default_rng(seed)
    x, z, u, own = rng.normal(size=(4, n))
    error, latent = rho * u + np.sqrt(1 - rho**2) * own, 0.3 + 0.5 * x + 0.9 * z + u
    d = (latent > 0).astype(int)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "site": rng.choice(["a", "b", "c"], n),
            "d": d,
            "wage": d * np.exp(1 + 0.7 * x + 2 * error),
            "y": 1 + 0.7 * x + 0.8 * d + kappa * latent + 2 * error,
            "b": (0.2 + 0.7 * x + error > 0).astype(int),
            "cured": (0.2 + 0.7 * x - 0.6 * d + error > 0).astype(int),
        }
    )


def trial(n=800, seed=0, two_sided=True, direct=0.0):
    """The compliers' effect is 0.6 on y, and 0.8 on the logit of b."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.integers(2, size=n)
    logits = np.column_stack([0 * x, -0.7 + 0.8 * x, -1 - 0.4 * x if two_sided else x - np.inf])
    stratum = (logits + rng.gumbel(size=(n, 3))).argmax(axis=1)
    shift = np.choose(stratum, [0, -1.5 + direct * z, 1.2]) + 0.5 * x
    is_moved = z * (stratum == 0)
    y, b = (
        shift + 0.6 * is_moved + 0.7 * rng.normal(size=n),
        shift + 0.8 * is_moved + rng.logistic(size=n) > 0,
    )
    return pd.DataFrame({"x": x, "z": z, "d": np.choose(stratum, [z, 0, 1]), "y": y, "b": b.astype(int)})
