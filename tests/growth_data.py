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
