"""Models with known parameters, for coverage.py. Every sample is drawn with numpy alone."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import latentia as lt

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import chain_data
import growth_data
import joint_data
import latent_data
import regression_data
import selection_data
import spatial_data


class Population(NamedTuple):
    description: str
    truth: dict[str, float]
    #: The fit to the sample with this seed.
    fit: Callable


POPULATIONS: dict[str, Population] = {}
#: Few starts, because these classes are far apart. A local maximum would count against the intervals.
STARTS = {"n_starts": 6, "n_jobs": 1, "progress": False}
ONE = {"n_jobs": 1, "progress": False}


def population(description: str, truth: dict[str, float]) -> Callable:
    def register(fit: Callable) -> Callable:
        POPULATIONS[fit.__name__] = Population(description, truth, fit)
        return fit

    return register


def named(pattern: str, values, keys=None) -> dict[str, float]:
    """`pattern` has ``{0}`` for each key, by default 1, 2, …"""
    return {pattern.format(key): value for key, value in zip(keys or range(1, 99), values, strict=False)}


# Two factors of variance 1 that correlate 0.4, and six items of variance 1.

LOADINGS = np.array([0.8, 0.7, 0.6, 0.8, 0.7, 0.6])
FACTORS = "f =~ y1 + y2 + y3\ng =~ y4 + y5 + y6\n"
RELATIVE = {"f=~y2": 0.875, "f=~y3": 0.75, "g=~y5": 0.875, "g=~y6": 0.75}
RESIDUALS = named("y{0}~~y{0}", 1 - LOADINGS**2)
STRUCTURE = RELATIVE | {"g~f": 0.4, "f~~f": 0.64, "g~~g": 0.64 * 0.84}


def items(rng: np.random.Generator, n: int, heavy: bool = False) -> pd.DataFrame:
    """With `heavy` they have a multivariate t distribution on 10 degrees of freedom."""
    factors = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], n)
    values = np.repeat(factors, 3, axis=1) * LOADINGS + rng.normal(size=(n, 6)) * np.sqrt(1 - LOADINGS**2)
    return pd.DataFrame(values * (np.sqrt(8 / rng.chisquare(10, (n, 1))) if heavy else 1)).rename(
        columns=lambda j: f"y{j + 1}"
    )


@population("SEM by ML, 500 rows", STRUCTURE | RESIDUALS)
def sem(seed):
    return lt.sem(FACTORS + "g ~ f", items(np.random.default_rng(seed), 500), **ONE)


@population("SEM by FIML with MLR, 1,000 rows with heavy tails and 15% gaps", STRUCTURE | RESIDUALS)
def robust(seed):
    rng = np.random.default_rng(seed)
    data = items(rng, 1000, heavy=True).mask(rng.random((1000, 6)) < 0.15)
    return lt.sem(FACTORS + "g ~ f", data, estimator="MLR", **ONE)


@population("WLSMV, 500 rows, 4 categories", STRUCTURE | named("y1|t{0}", [-1, 0, 0.8]))
def ordinal(seed):
    data = items(np.random.default_rng(seed), 500).apply(np.digitize, bins=[-1, 0, 0.8])
    return lt.sem(FACTORS + "g ~ f", data, ordered=True, **ONE)


@population(
    "Two-level CFA, 200 clusters of 4 to 12",
    {"w=~y2@1": 0.8, "w=~y3@1": 0.6, "w~~w@1": 1, "y1~~y1@1": 0.64, "y3~~y3@1": 0.64, "y1~1@2": 0}
    | {"b=~y2@2": 0.8, "b=~y3@2": 0.6, "b~~b@2": 0.49, "y1~~y1@2": 0.16, "y3~~y3@2": 0.16},
)
def two_level(seed):
    rng = np.random.default_rng(seed)
    school, loadings = np.repeat(np.arange(200), rng.integers(4, 13, 200)), [1, 0.8, 0.6]
    between = rng.normal(0, 0.7, (200, 1)) * loadings + rng.normal(0, 0.4, (200, 3))
    within = rng.normal(size=(len(school), 1)) * loadings + rng.normal(0, 0.8, (len(school), 3))
    data = pd.DataFrame(between[school] + within, columns=["y1", "y2", "y3"]).assign(school=school)
    return lt.sem("level: 1\nw =~ y1 + y2 + y3\nlevel: 2\nb =~ y1 + y2 + y3", data, cluster="school", **ONE)


@population(
    "EFA with quartimin, 500 rows",
    named("f1=~y{0}", [*LOADINGS[:3], 0, 0, 0])
    | named("f2=~y{0}", [0, 0, 0, *LOADINGS[3:]])
    | {"f1~~f2": 0.4},
)
def efa(seed):
    return lt.efa(items(np.random.default_rng(seed), 500), 2, rotation="quartimin", **ONE)


@population("The same, 2,000 rows", POPULATIONS["efa"].truth)
def efa_large(seed):
    return lt.efa(items(np.random.default_rng(seed), 2000), 2, rotation="quartimin", **ONE)


@population(
    "2PL, 1,000 rows, 8 items",
    named("f1=~u{0}", np.linspace(1, 2, 8)) | named("u{0}|t1", np.linspace(-0.8, 0.8, 8)),
)
def irt(seed):
    return lt.irt(latent_data.answers(1000, 8, seed=seed), "2PL", **ONE)


@population(
    "A factor behind normal, binary, ordinal and count items, 500 rows",
    named("f=~{0}", [0.8, 1, 1.2, 0.5], ["y2", "binary", "ordinal", "count"])
    | {"f~x": 0.5, "f~~f": 1, "y1~~y1": 0.49, "y1~1": 2, "binary~1": -0.3, "count~1": 0.5, "ordinal|t1": -1},
)
def general(seed):
    family = {name: latent_data.FAMILIES[name] for name in ("binary", "ordinal", "count")}
    model = "f =~ y1 + y2 + binary + ordinal + count\nf ~ x"
    return lt.sem(model, latent_data.mixed(500, seed), family=family, **ONE)


# Two classes, the second with a chance of logistic(−0.8 + 0.8 x).

MEMBERSHIP = {"class~1@2": -0.8, "class~x@2": 0.8}
ANSWERS = named("{0}|1@1", [0.2] * 5, "abcde") | named("{0}|1@2", [0.8] * 5, "abcde")


def people(seed: int, n: int = 500) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x, time = rng.normal(size=(2, n))
    second = rng.logistic(size=n) < -0.8 + 0.8 * x
    data = pd.DataFrame(rng.random((n, 5)) < np.where(second, 0.8, 0.2)[:, None], columns=list("abcde"))
    data = data.astype(int).assign(x=x, time=time)
    data[["u", "v", "w"]] = rng.normal(size=(n, 3)) + np.outer(second, [2, 1.5, 1])
    y = np.where(second, 3 + time, -0.5 * time) + np.where(second, 1.2, 1) * rng.normal(size=n)
    return data.assign(y=y, direct=data["v"] + 0.5 * x)


@population("Latent classes with a covariate, 500 rows", MEMBERSHIP | ANSWERS)
def lca(seed):
    return lt.lca(people(seed), 2, items=list("abcde"), membership="x", **STARTS)


@population(
    "The same, with a normal item that the covariate also affects",
    MEMBERSHIP | {"direct~x@1": 0.5, "direct~1@1": 0, "direct~1@2": 1.5, "direct~~direct@1": 1},
)
def lca_direct(seed):
    own = {"family": {"direct": "gaussian"}, "direct": {"direct": "x"}}
    return lt.lca(people(seed), 2, items=[*"abcde", "direct"], membership="x", **own, **STARTS)


@population("The same, with that effect free in each class", named("direct~x@{0}", [0.5, 0.5]))
def lca_direct_free(seed):
    own = {"family": {"direct": "gaussian"}, "direct": {"direct": "x"}, "class_varying": "regressions"}
    return lt.lca(people(seed), 2, items=[*"abcde", "direct"], membership="x", **own, **STARTS)


@population(
    "Latent profiles with a covariate, 500 rows",
    MEMBERSHIP
    | named("{0}~1@1", [0] * 3, "uvw")
    | named("{0}~1@2", [2, 1.5, 1], "uvw")
    | named("{0}~~{0}@1", [1] * 3, "uvw"),
)
def lpa(seed):
    return lt.lpa(people(seed), 2, items=list("uvw"), membership="x", **STARTS)


@population(
    "Mixture of regressions, 500 rows",
    MEMBERSHIP | named("y~1@{0}", [0, 3]) | named("y~time@{0}", [-0.5, 1]) | named("y~~y@{0}", [1, 1.44]),
)
def mixture(seed):
    return lt.mixture("y ~ time", people(seed), 2, membership="x", **STARTS)


@population(
    "Growth mixture, 500 people, 4 waves with gaps",
    named("i~1@{0}", [1, 4])
    | named("s~1@{0}", [-0.2, 1.2])
    | {"class~1@2": -0.7, "class~age@2": 1, "i~x@1": 0.5, "i~~i@1": 1, "s~~s@1": 0.09, "y1~~y1@1": 0.49},
)
def growth_mixture(seed):
    data = growth_data.wide(500, seed, gaps=0.1)
    return lt.growth(growth_data.LINEAR + "i ~ x", data, n_classes=2, membership="age", **STARTS)


# Two states that are left with chances of 0.1 and 0.2.


@population(
    "Latent transitions, 500 people, 3 waves",
    {"initial|2": 0.4}
    | named("transition_{0}|2@1", [0.1, 0.1], ["1_2", "2_3"])
    | named("transition_{0}|1@2", [0.2, 0.2], ["1_2", "2_3"])
    | named("a1|1@{0}", 1 / (1 + np.exp([1.5, -1.5]))),
)
def lta(seed):
    return lt.lta(chain_data.panel(500, seed=seed), 2, waves=chain_data.waves(), **STARTS)


@population(
    "Hidden Markov, 100 series of 15",
    {"initial|2": 0.4, "transition|2@1": 0.1, "transition|1@2": 0.2}
    | named("y~1@{0}", [0, 3])
    | named("y~~y@{0}", [1, 1.69])
    | named("mood|low@{0}", [0.2, 0.8]),
)
def hmm(seed):
    return lt.hmm(
        chain_data.diary(100, seed=seed), 2, items=["y", "mood"], subject="id", time="day", **STARTS
    )


@population(
    "Dynamic factor, 500 steps",
    named("f1=~{0}", [1, 0.8, -0.6, 0.2, 0.5], "abcde")
    | named("{0}~~{0}", [0.49] * 5, "abcde")
    | {"f1~f1.lag1": 0.7, "a~1": 2},
)
def dynamic_factor(seed):
    return lt.dynamic_factor(chain_data.economy(500, seed), 1, items=list("abcde"), **ONE)


# Formulas.


@population(
    "Zero-inflated negative binomial, 500 rows",
    {"count~1": 1.3, "count~x": 0.5, "count~gb": 0.4, "count~gc": 0, "count.zero~1": np.log(3 / 7)}
    | {"count.dispersion~1": 0.25},
)
def regression(seed, n=500):
    data = regression_data.outcomes(n, seed)
    return lt.regression(
        "count ~ x + g", data, family="negative_binomial", zero_inflation="1", na_values=[], **ONE
    )


@population("The same, 2,000 rows", POPULATIONS["regression"].truth)
def regression_large(seed):
    return regression(seed, 2000)


def visits(seed: int, n: int = 200) -> pd.DataFrame:
    rng, person, time = np.random.default_rng(seed), np.repeat(np.arange(n), 5), np.tile(np.arange(5.0), n)
    level, slope = rng.multivariate_normal([0, 0], [[1, 0.1], [0.1, 0.25]], n)[person].T
    predictor = -0.5 + 0.2 * time + 0.5 * (person % 2) + level
    data = pd.DataFrame({"id": person, "time": time, "arm": person % 2})
    data["y"] = predictor + slope * time + rng.normal(size=5 * n)
    return data.assign(b=rng.logistic(size=5 * n) < predictor)[rng.random(5 * n) > 0.1]


INTERCEPTS = {"id.(Intercept)~~id.(Intercept)": 1}


@population(
    "Linear mixed model, 200 people, 5 visits with gaps",
    named("y~{0}", [-0.5, 0.2, 0.5], ["1", "time", "arm"])
    | INTERCEPTS
    | {"id.(Intercept)~~id.time": 0.1, "id.time~~id.time": 0.25, "y~~y": 1},
)
def linear_mixed(seed):
    return lt.regression("y ~ time + arm + (time | id)", visits(seed), **ONE)


@population(
    "Logistic mixed model, the same design",
    named("b~{0}", [-0.5, 0.2, 0.5], ["1", "time", "arm"]) | INTERCEPTS,
)
def logistic_mixed(seed):
    return lt.regression("b ~ time + arm + (1 | id)", visits(seed), family="binomial", **ONE)


@population("Two-stage least squares, 500 rows", {"y~1": 2, "y~x": 1, "y~w": -1})
def iv(seed):
    return lt.iv("y ~ x + w | z1 + z2 + w", regression_data.endogenous(500, seed), **ONE)


SELECTION = {"d~1": 0.3, "d~x": 0.5, "d~z": 0.9, "rho:=": 0.5, "sigma:=": 2}


@population("Heckman by ML, 1,000 rows", SELECTION | {"log(wage)~1": 1, "log(wage)~x": 0.7})
def heckman(seed):
    return lt.heckman("d ~ x + z", "log(wage) ~ x", selection_data.workers(1000, seed), **ONE)


@population("Endogenous treatment, 1,000 rows", SELECTION | {"y~1": 1, "y~x": 0.7, "y~d": 0.8})
def treatment_effect(seed):
    return lt.treatment_effect("d ~ x + z", "y ~ d + x", selection_data.workers(1000, seed), **ONE)


@population(
    "Complier effect, 800 rows",
    named("y~{0}", [0, 0.5, -1.5, 1.2], ["1", "x", "never_taker", "always_taker"])
    | {"cace:=": 0.6, "never_taker~x": 0.8, "always_taker~x": -0.4, "y~~y": 0.49},
)
def cace(seed):
    data = selection_data.trial(800, seed)
    return lt.cace("y ~ x", data, assigned="z", received="d", membership="x", **STARTS)


@population(
    "Joint model, 300 people",
    {name.replace("shape", "shape:="): value for name, value in joint_data.TRUTH.items()},
)
def joint(seed):
    return lt.joint(joint_data.MODEL, joint_data.EVENT, joint_data.visits(300, seed), time="time", **ONE)


#: Symmetric neighbours of 400 areas, and the inverse of the spatial filter with ρ = 0.5.
MAP = spatial_data.adjacency(400)
SPREAD = np.linalg.inv(np.eye(400) - 0.5 * spatial_data.standardized(MAP))


@population(
    "Spatial lag, 400 areas",
    {
        "y~1": 2,
        "y~x": 1,
        "rho:=": 0.5,
        "y~~y": 1,
        "x.direct:=": SPREAD.trace() / 400,
        "x.total:=": SPREAD.sum() / 400,
    },
)
def spatial(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 400))
    return lt.spatial("y ~ x", pd.DataFrame({"x": x, "y": SPREAD @ (2 + x + noise)}), MAP, **ONE)
