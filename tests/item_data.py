"""Seeded tests with known faults, and a plain version of the item curves."""

import itertools

import numpy as np
import pandas as pd
from latent_data import answers

MIXED = {"u1": "2PL", "u2": "3PL", "u3": "graded", "u4": "gpcm", "u5": "nominal", "u6": "2PL"}


def mixed_items(n=800, seed=1):
    data = answers(n, n_levels=3, seed=seed)
    data[["u1", "u2", "u6"]] = data[["u1", "u2", "u6"]].clip(upper=1)
    data.loc[np.random.default_rng(seed).random(n) < 0.15, "u2"] = 1
    return data


def biased(n=1000, n_items=10, shifts=None, slopes=None, seed=1, impact=-0.5):
    """Binary answers of two groups. In "b", items by position are harder by `shifts`, or have `slopes`."""
    random, is_focal = np.random.default_rng(seed), np.arange(n) % 2 == 1
    ability = random.standard_normal(n) * (1 + 0.1 * is_focal) + impact * is_focal
    predictors = np.zeros((n, n_items))
    for j, (slope, place) in enumerate(
        zip(np.resize([1, 1.3, 1.7], n_items), np.linspace(-1.2, 1.2, n_items), strict=True)
    ):
        own = np.where(is_focal, (slopes or {}).get(j, slope), slope)
        predictors[:, j] = own * (ability - place - (shifts or {}).get(j, 0) * is_focal)
    values = (predictors + random.logistic(size=predictors.shape) > 0).astype(int)
    return pd.DataFrame(values, columns=[f"u{j + 1}" for j in range(n_items)]).assign(
        g=np.where(is_focal, "b", "a")
    )


def values_of(fit, est=None, group=0):
    rows = zip(fit.parameters, fit.est if est is None else est, strict=True)
    return {row.lhs + row.op + row.rhs: value for row, value in rows if (row.group or 0) == group}


def chances(fit, theta, values=None):
    """For each logistic item, points × levels. `theta` is points × factors."""
    values = values or values_of(fit)

    def predictor(name):
        return theta @ [values.get(f"{factor}=~{name}", 0) for factor in fit.layout.latent] + values.get(
            f"{name}~1", 0
        )

    def item(measure):
        cuts = np.array([values.get(f"{measure.name}|t{k}", 0) for k in range(1, len(measure.levels))])
        if measure.family in ("ordinal", "guessing"):
            guess = values.get(f"{measure.name}|guess", 0)
            above = guess + (1 - guess) / (1 + np.exp(cuts - predictor(measure.name)[:, None]))
            return -np.diff(above, axis=1, prepend=1, append=0)
        logits = np.column_stack([predictor(name) for name in measure.predictors])
        odds = np.exp(
            np.pad(
                logits if measure.family == "nominal" else (logits - cuts).cumsum(axis=1), [(0, 0), (1, 0)]
            )
        )
        return odds / odds.sum(axis=1, keepdims=True)

    return [item(measure) for measure in fit.layout.measures.coded]


def all_patterns(fit):
    return np.array(
        list(itertools.product(*(range(len(measure.levels)) for measure in fit.layout.measures.coded)))
    )


def likelihoods(fit, patterns, theta, values=None):
    """Points × patterns. An answer of NaN is missing."""
    own = zip(chances(fit, theta, values), np.asarray(patterns, dtype=float).T, strict=True)
    return np.prod(
        [np.where(np.isnan(codes), 1, table[:, np.nan_to_num(codes).astype(int)]) for table, codes in own],
        axis=0,
    )
