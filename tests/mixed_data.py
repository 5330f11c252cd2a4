"""Seeded long data with an outcome of every kind."""

import numpy as np
import pandas as pd


def visits(n_subjects=60, seed=0):
    """Five visits a subject, a tenth of them missed. Six subjects make a site. Raters are crossed."""
    rng, subject = np.random.default_rng(seed), np.repeat(np.arange(n_subjects), 5)
    n, week, site = len(subject), np.tile(np.arange(5), n_subjects), subject // 6
    level, slope, other = rng.normal(size=(3, n_subjects))[:, subject]
    x, arm, rater = rng.normal(size=n), subject % 2, rng.integers(0, 8, n)
    shared = rng.normal(size=n_subjects)[site] + rng.normal(size=8)[rater]
    index, positive = 0.5 * x + level, rng.logistic(size=n) < 0.7 + level + other
    columns = {
        "y": 20 + 2 * level + (0.8 * slope - arm) * week + x + 1.5 * shared + rng.normal(size=n),
        "scaled": 5 + x + level * np.exp(0.5 * arm) + np.exp(0.3 * level + 0.4 * other) * rng.normal(size=n),
        "binary": (rng.logistic(size=n) < 1.3 * index).astype(int),
        "count": rng.poisson(np.exp(1 + 0.6 * index)) * (rng.random(n) < 0.75),
        "grade": np.digitize(1.3 * index + rng.logistic(size=n), [-1, 0.5, 2]),
        "choice": np.array(list("abc"))[
            np.argmax(np.c_[0 * x, 1.5 * index, 1.5 * other] + rng.gumbel(size=(n, 3)), 1)
        ],
        "cost": np.exp(2 + 0.6 * index + 0.5 * rng.normal(size=n)) * positive,
    }
    design = {"id": subject + 1, "site": site, "rater": rater, "week": week, "x": x}
    data = pd.DataFrame(columns | design | {"arm": np.array(["control", "drug"])[arm]})
    return data[rng.random(n) > 0.1]
