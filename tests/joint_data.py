"""Visits that end with an event, whose Weibull hazard follows the current value of the trajectory."""

import numpy as np
import pandas as pd

MODEL, EVENT = "y ~ time + x + (time | id)", "Surv(end, dead) ~ x"
TRUTH = {
    "y~1": 1,
    "y~time": 0.4,
    "y~x": 0.5,
    "event~1": -3,
    "event~x": -0.4,
    "event~value(y)": 0.7,
    "shape": 1.3,
}
TRUTH |= {"id.(Intercept)~~id.(Intercept)": 0.64, "id.time~~id.time": 0.09, "y~~y": 0.25}


def visits(n=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(2, size=n)
    level, slope = 1 + 0.5 * x + rng.normal(0, 0.8, n), 0.4 + rng.normal(0, 0.3, n)
    edges = np.linspace(0, 6, 1201)
    middles = (edges[1:] + edges[:-1]) / 2
    hazards = np.diff(edges**1.3) * np.exp(
        (-3 - 0.4 * x + 0.7 * level)[:, None] + 0.7 * slope[:, None] * middles
    )
    passed = (hazards.cumsum(axis=1) < rng.exponential(size=(n, 1))).sum(axis=1)
    happens, leaves = np.append(middles, np.inf)[passed], rng.uniform(3, 6, n)
    rows = pd.DataFrame(
        {"id": np.arange(n) + 1, "x": x, "end": np.minimum(happens, leaves), "dead": (happens < leaves) + 0}
    )
    rows = rows.assign(level=level, slope=slope).merge(pd.DataFrame({"time": np.arange(6.0)}), how="cross")
    rows = rows[rows["time"] < rows["end"]].reset_index(drop=True)
    rows["y"] = rows.pop("level") + rows.pop("slope") * rows["time"] + rng.normal(0, 0.5, len(rows))
    return rows


def two_classes(n=150):
    """The second class lies higher, and has its events sooner."""
    second = visits(n // 3, 2).assign(id=lambda rows: rows["id"] + n, y=lambda rows: rows["y"] + 5)
    return pd.concat(
        [visits(n - n // 3, 1).assign(end=lambda rows: rows["end"] * 2), second], ignore_index=True
    )
