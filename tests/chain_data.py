"""Series and panels from known Markov chains."""

import numpy as np
import pandas as pd

MOVES = np.array([[0.9, 0.1], [0.2, 0.8]])
ITEMS = ["a", "b", "c", "d"]


def states(rng, n, steps, push=0.0):
    """`push` is added to the log odds of moving to the second state: subjects × steps."""
    found, push = np.empty((n, steps), dtype=int), np.zeros((n, steps)) + push
    found[:, 0] = rng.random(n) < 0.4
    for step in range(1, steps):
        odds = (MOVES[:, 1] / MOVES[:, 0])[found[:, step - 1]] * np.exp(push[:, step])
        found[:, step] = rng.random(n) < odds / (1 + odds)
    return found


def diary(n=40, steps=15, seed=0, effect=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, steps))
    state = states(rng, n, steps, effect * x).ravel()
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(n), steps),
            "day": np.tile(np.arange(steps), n),
            "x": x.ravel(),
            "y": rng.normal(3 * state, 1 + 0.3 * state),
            "mood": np.where(rng.random(n * steps) < 0.2 + 0.6 * state, "low", "high"),
            "events": rng.poisson(1 + 3 * state),
            "state": state + 1,
        }
    )


def waves(count=3):
    return [[f"{item}{wave}" for item in ITEMS] for wave in range(1, count + 1)]


def panel(n=500, count=3, seed=0, loading=0.0, effect=0.0):
    """`z` depends on the class at every wave, most of all at the second."""
    rng = np.random.default_rng(seed)
    x, trait = rng.normal(size=(2, n))
    state = states(rng, n, count, effect * x[:, None])
    logits = np.repeat(3.0 * state - 1.5 + loading * trait[:, None], len(ITEMS), axis=1)
    data = pd.DataFrame(
        (rng.logistic(size=logits.shape) < logits).astype(int), columns=np.ravel(waves(count))
    )
    z = rng.normal(state[:, 1] + 0.5 * state.sum(axis=1))
    return data.assign(x=x, z=z, **{f"class{wave + 1}": state[:, wave] + 1 for wave in range(count)})


def lengthened(data, count=3):
    parts = [data[names].set_axis(ITEMS, axis=1).assign(wave=wave) for wave, names in enumerate(waves(count))]
    return pd.concat(parts).rename_axis("id").reset_index()


def economy(steps=200, seed=0, n_factors=1):
    rng = np.random.default_rng(seed)
    lags = np.array([[0.7, 0.2], [-0.1, 0.4]])[:n_factors, :n_factors]
    factors = rng.normal(size=(steps + 50, n_factors))
    for step in range(1, len(factors)):
        factors[step] += lags @ factors[step - 1]
    loadings = np.array([[1, 0], [0.8, 0.3], [-0.6, 0.5], [0.2, 1], [0.5, -0.8]])[:, :n_factors]
    values = 2 + factors[50:] @ loadings.T + 0.7 * rng.normal(size=(steps, 5))
    return pd.DataFrame(values, columns=list("abcde")).assign(t=np.arange(steps), truth=factors[50:, 0])
