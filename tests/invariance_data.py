"""Answers to a one-factor scale, with known differences between groups or waves."""

import numpy as np
import pandas as pd

LOADINGS = np.array([0.8, 0.7, 0.9, 0.6, 0.8, 0.7])
ITEMS = [f"x{number}" for number in range(1, 7)]
MODEL = "f =~ " + " + ".join(ITEMS)
WAVES = [[f"{item}_{wave}" for item in ITEMS] for wave in (1, 2, 3)]


def groups(means=(0, 0.4, -0.3), sds=(1, 1.2, 0.9), n=400, loadings=None, intercepts=None, seed=0):
    """`loadings` and `intercepts` map (group, item position) to a shift."""
    rng, frames = np.random.default_rng(seed), []
    for group, (mean, sd) in enumerate(zip(means, sds, strict=True)):
        slopes, origins = (
            [(given or {}).get((group, j), 0) for j in range(6)] for given in (loadings, intercepts)
        )
        values = np.outer(rng.normal(mean, sd, n), LOADINGS + slopes) + origins + rng.normal(0, 0.7, (n, 6))
        frames.append(pd.DataFrame(values, columns=ITEMS).assign(g=group))
    data = pd.concat(frames, ignore_index=True)
    return data.assign(w=rng.uniform(0.5, 2, len(data)), school=data.index // 10)


def waves(n=500, shift=0.0, seed=0):
    """The intercept of the third item rises by `shift` in the last wave."""
    rng = np.random.default_rng(seed)
    trait, lasting = rng.normal(0, 0.8, n), rng.normal(0, 0.35, (n, 6))
    values = [
        np.outer(trait + rng.normal(0.2 * wave, 0.6, n), LOADINGS) + lasting + rng.normal(0, 0.6, (n, 6))
        for wave in range(3)
    ]
    values[2][:, 2] += shift
    return pd.DataFrame(np.hstack(values), columns=np.ravel(WAVES)).assign(g=np.arange(n) % 2)


def cut(data, n_categories):
    """`n_categories` is one number, or one for each of the six items."""
    data, counts = data.copy(), np.broadcast_to(n_categories, 6)
    for name in data.filter(regex="^x"):
        position = int(name[1]) - 1
        cuts = np.linspace(-1.6, 1.6, counts[position] + 1)[1:-1] + 0.25 * (position - 2.5)
        data[name] = np.digitize(data[name], cuts)
    return data
