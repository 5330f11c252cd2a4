"""Latent classes, profiles and mixtures of regressions."""

import numpy as np
import pandas as pd

import latentia as lt
from every_fit import add

ITEMS = ["a", "b", "c", "d", "e"]


def people():
    rng = np.random.default_rng(6)
    age = rng.normal(size=400)
    high = rng.random(400) < 1 / (1 + np.exp(0.5 - age))
    answers = rng.random((400, 5)) < np.where(high, 0.8, 0.2)[:, None]
    data = pd.DataFrame(answers.astype(int), columns=ITEMS).assign(age=age, sex=rng.choice(["f", "m"], 400))
    data[["u", "v"]] = rng.normal(size=(400, 2)) + 3 * high[:, None]
    return data.assign(
        visits=rng.poisson(np.where(high, 4, 1)), y=np.where(high, 4 + age, -age) + rng.normal(size=400)
    )


def classes(data, n_classes=2, **options):
    return lt.lca(data, n_classes, **{"items": ITEMS, "n_starts": 8} | options)


add("lca", people, classes)
add("lca_boundary", lt.datasets.carcinoma, lambda data: lt.lca(data, 3, n_starts=20, seed=3))
add("lca_membership", people, lambda data: classes(data, membership="age + sex"))
add("lca_groups", people, lambda data: classes(data, group="sex"))
add("lca_groups_free", people, lambda data: classes(data, group="sex", measurement="free"))
add("lca_bootstrap", people, lambda data: classes(data, se="bootstrap", bootstrap=40))
add("lca_renamed", people, lambda data: classes(data).rename(["low", "high"]))
add(
    "lca_mixed",
    people,
    lambda data: classes(data, items=[*ITEMS, "u", "visits"], family={"u": "gaussian", "visits": "poisson"}),
)
add("lca_sizes", people, lambda data: classes(data, [1, 2]), kind="comparison")
add("lca_chosen", people, lambda data: classes(data, [1, 2]).best())
add("lpa", people, lambda data: lt.lpa(data, 2, items=["u", "v"], n_starts=8))
add("mixture", people, lambda data: lt.mixture("y ~ age", data, 2, n_starts=8))
add("three_step", people, lambda data: classes(data).three_step(covariates="age"), refuses=["simulate"])
add(
    "three_step_distal",
    people,
    lambda data: classes(data).three_step(distal="u"),
    refuses=["predict", "simulate"],
)
