"""Seeded rows with an outcome of every family."""

import numpy as np
import pandas as pd


def outcomes(n=400, seed=0):
    """Each outcome has the predictor 0.3 + 0.5 x + 0.4 (g == "b")."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(size=n), "z": random.uniform(1, 3, n)})
    data["g"], data["b"] = random.choice(list("abc"), n), random.integers(2, size=n)
    data["w"], data["site"] = random.uniform(0.5, 2, n), random.integers(30, size=n)
    predictor = 0.3 + 0.5 * data["x"] + 0.4 * (data["g"] == "b")
    data["y"] = 10 + predictor + random.normal(size=n)
    data["floored"] = data["y"].clip(10)
    data["event"] = (predictor + random.logistic(size=n) > 0).astype(int)
    data["grade"] = np.digitize(predictor + random.logistic(size=n), [-1, 0, 1.5])
    data["count"] = random.poisson(np.exp(predictor + 1) * random.gamma(4, 0.25, n)) * (
        random.random(n) < 0.7
    )
    data["cost"] = np.exp(predictor) * random.gamma(2, 0.5, n)
    data["spent"] = data["cost"] * (random.random(n) < 0.6)
    data["share"] = random.beta(3 * np.exp(predictor), 3)
    return data


def endogenous(n=300, seed=0, strength=0.6):
    """The slope of x is 1, and that of x2 is 0. Both share a cause with y."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(n, 4)), columns=["z1", "z2", "z3", "w"])
    data["site"], data["precision"] = random.integers(40, size=n), random.uniform(0.5, 2, n)
    shared = random.normal(size=n)
    data["x"] = strength * (data["z1"] + data["z2"]) + data["w"] + shared + 0.5 * random.normal(size=n)
    data["x2"] = data["z3"] - data["z2"] + shared + random.normal(size=n)
    data["y"] = 2 + data["x"] - data["w"] + shared + 0.5 * random.normal(size=n)
    return data
