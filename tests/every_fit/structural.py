"""Structural equation models, factor analyses and scales."""

import numpy as np
import pandas as pd

import latentia as lt
from every_fit import add

ITEMS = [f"x{j}" for j in range(1, 7)]
TWO = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6"
PATHS = "x4 ~ a*x1\nx5 ~ b*x4 + x1\nindirect := a*b"
scores = lt.datasets.holzinger_swineford


def gaps():
    data = scores()
    data[ITEMS] = data[ITEMS].mask(np.random.default_rng(1).random((len(data), 6)) < 0.08)
    data.loc[5, ITEMS] = np.nan
    return data


def ratings():
    return scores()[ITEMS].apply(lambda column: pd.qcut(column, 3, labels=False) + 1)


def survey():
    rng = np.random.default_rng(2)
    return scores().assign(w=rng.uniform(0.5, 2, 301), site=np.arange(301) // 5)


def pupils():
    rng = np.random.default_rng(3)
    school = np.repeat(np.arange(60), 6)
    between = rng.normal(size=(60, 1)) * 0.7 + rng.normal(size=(60, 3)) * 0.5
    values = between[school] + rng.normal(size=(360, 1)) + rng.normal(size=(360, 3)) * 0.8
    return pd.DataFrame(values, columns=["y1", "y2", "y3"]).assign(school=school)


def waves():
    rng = np.random.default_rng(4)
    values = rng.normal(2, 1, (200, 1)) + rng.normal(0.5, 0.4, (200, 1)) * np.arange(4)
    return pd.DataFrame(values + rng.normal(size=(200, 4)) * 0.7, columns=["t1", "t2", "t3", "t4"])


def imputations(data):
    rng = np.random.default_rng(5)
    return [data.assign(x1=data["x1"] + rng.normal(size=len(data)) * 0.2) for _ in range(3)]


add("cfa", scores, lambda data: lt.cfa(TWO, data))
add("cfa_fiml", gaps, lambda data: lt.cfa(TWO, data, estimator="MLR"))
add("cfa_groups", scores, lambda data: lt.cfa(TWO, data, group="school", group_equal=["loadings"]))
add("cfa_survey", survey, lambda data: lt.cfa(TWO, data, sampling_weights="w", cluster="site"))
add("cfa_ordinal", ratings, lambda data: lt.cfa(TWO, data, ordered=True))
add(
    "cfa_moments",
    scores,
    lambda data: lt.cfa(TWO, sample_cov=data[ITEMS].cov(), sample_nobs=301),
    refuses=["predict"],
    inputs=lambda data: {"sample_cov": data[ITEMS].cov()},
)
add("sem", scores, lambda data: lt.sem(TWO + "\ntextual ~ visual + ageyr", data))
add(
    "sem_bootstrap",
    scores,
    lambda data: lt.sem(PATHS, data, se="bootstrap", bootstrap=100, seed=7),
    refuses=["predict"],
)
add(
    "sem_two_level",
    pupils,
    lambda data: lt.sem("level: 1\nw =~ y1 + y2 + y3\nlevel: 2\nb =~ y1 + y2 + y3", data, cluster="school"),
)
add(
    "growth",
    waves,
    lambda data: lt.growth("i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ 0*t1 + 1*t2 + 2*t3 + 3*t4", data),
)
add("sam", scores, lambda data: lt.sam(TWO + "\ntextual ~ visual", data))
add("efa", scores, lambda data: lt.efa(data, 2, items=ITEMS))
add("efa_ordinal", ratings, lambda data: lt.efa(data, 2, ordered=True))
add("efa_sizes", scores, lambda data: lt.efa(data, [1, 2], items=ITEMS), kind="comparison")
add(
    "pool",
    scores,
    lambda data: lt.pool([lt.cfa(TWO, each) for each in imputations(data)]),
    inputs=lambda data: dict(zip(["data", "data_2", "data_3"], imputations(data), strict=True)),
)
add("invariance", scores, lambda data: lt.invariance(TWO, data, group="school"), kind="comparison")
add("alignment", scores, lambda data: lt.alignment(TWO, data, group="school", n_starts=5), kind="table")
add("mimic", scores, lambda data: lt.mimic(TWO, data, covariates=["ageyr"]), kind="table")
add(
    "power",
    scores,
    lambda _: lt.power("y ~ 0.3*b*x", [50, 100], replications=20),
    kind="table",
)
add("reliability", scores, lambda data: lt.reliability(data, items=ITEMS[3:]), kind="table")
add("reliability_of_fit", scores, lambda data: lt.reliability(lt.cfa(TWO, data)), kind="table")
add(
    "disattenuate",
    scores,
    lambda data: lt.disattenuate(data, {"visual": ITEMS[:3], "textual": ITEMS[3:]}),
    kind="table",
)
add("icc", scores, lambda data: lt.icc(data, items=ITEMS[3:]), kind="table")
add("kappa", ratings, lambda data: lt.kappa(data, items=["x4", "x5"]), kind="table")
add("factorability", scores, lambda data: lt.factorability(data, items=ITEMS), kind="table")
add("parallel_analysis", scores, lambda data: lt.parallel_analysis(data, items=ITEMS, draws=50), kind="table")
