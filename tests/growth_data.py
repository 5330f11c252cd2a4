"""Simulated trajectories in two classes, in wide and in long form."""

import numpy as np
import pandas as pd

WAVES = [f"y{t}" for t in range(4)]
LINEAR = "i =~ 1*y0 + 1*y1 + 1*y2 + 1*y3\ns =~ 0*y0 + 1*y1 + 2*y2 + 3*y3\n"
#: With one residual variance, as the long form has.
HOMOGENEOUS = LINEAR + "".join(f"{name} ~~ e*{name}\n" for name in WAVES)


def wide(n=300, seed=0, gaps=0.0, slope_sd=0.3):
    rng = np.random.default_rng(seed)
    age, x = rng.normal(size=(2, n))
    rising = rng.random(n) < 1 / (1 + np.exp(0.7 - age))
    level = np.where(rising, 4.0, 1.0) + 0.5 * x + rng.normal(size=n)
    slope = np.where(rising, 1.2, -0.2) + slope_sd * rng.normal(size=n)
    values = level[:, None] + slope[:, None] * np.arange(4) + 0.7 * rng.normal(size=(n, 4))
    values[:, 1:][rng.random((n, 3)) < gaps] = np.nan
    others = {"age": age, "x": x, "w": rng.integers(1, 4, n), "site": rng.choice(["a", "b"], n)}
    return pd.DataFrame(values, columns=WAVES).assign(id=np.arange(n), rising=rising, **others)


def long(data):
    rows = data.melt([name for name in data if name not in WAVES], WAVES, "wave", "y")
    return rows.assign(time=rows["wave"].str[1].astype(float)).drop(columns="wave")


def value(fit, name, latent_class=1, column="est"):
    table = fit.estimates()
    is_named = table["lhs"] + table["op"] + table["rhs"] == name
    return table.loc[is_named & (table["latent_class"] == latent_class), column].item()


def outcomes(n=150, seed=0, spread=0.0):
    """Long data with an outcome of every family. `spread` is that of a random intercept."""
    rng = np.random.default_rng(seed)
    person, time = np.repeat(np.arange(n), 5), np.tile(np.arange(5.0), n)
    rising = (rng.random(n) < 0.35)[person]
    eta = np.where(rising, 0.8 + 0.3 * time, 0.2 - 0.2 * time) + spread * rng.normal(size=n)[person]
    mean, size = np.exp(eta), len(eta)
    kept = rng.random(size) < np.where(rising, 0.85, 0.6)
    share = 1 / (1 + np.exp(1 - eta))
    return pd.DataFrame(
        {
            "id": person,
            "time": time,
            "count": rng.poisson(mean),
            "inflated": rng.poisson(2 * mean) * kept,
            "cost": mean * rng.gamma(4, 0.25, size),
            "spent": mean * np.exp(0.4 * rng.normal(size=size)) * kept,
            "floor": np.maximum(10 + 5 * (eta + 0.6 * rng.normal(size=size)), 9.0),
            "share": rng.beta(12 * share, 12 * (1 - share)),
            "grade": np.digitize(2 * eta + rng.logistic(size=size), [-1.0, 1.0, 3.0]) + 1,
            "choice": np.array(list("abc"))[
                (np.outer(eta, [0, 1, 2]) + rng.gumbel(size=(size, 3))).argmax(1)
            ],
        }
    )


def items(n=500, seed=0):
    """Five ordinal items and five counts, on a factor whose mean differs between two classes."""
    rng = np.random.default_rng(seed)
    factor = 3.0 * (rng.random(n) < 0.35) + 0.7 * rng.normal(size=n)
    answers = np.digitize(np.outer(factor, [1, 0.8, 1.2, 0.9, 1.1]) + rng.normal(size=(n, 5)), [0, 1.5, 3])
    counts = rng.poisson(np.exp(0.5 + np.outer(factor, [0.5, 0.4, 0.6, 0.5, 0.4])))
    return pd.DataFrame(np.hstack([answers, counts]), columns=[f"{x}{j}" for x in "uk" for j in range(1, 6)])
