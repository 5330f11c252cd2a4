"""More calls for test_properties.py, of options that change how a model is parameterized."""

import numpy as np
import pandas as pd
from every_fit import Case, classes, structural
from latent_data import answers, mixed
from mixed_data import visits
from regression_data import outcomes

import latentia as lt

VARIANTS = {}
BINARY = {"binary": "binomial"}
FACTOR = "f =~ y1 + y2 + y3 + binary\nf ~ x"
GROWTH = "i =~ 1*{0} + 1*{1} + 1*{2}\ns =~ 0*{0} + 1*{1} + 2*{2}\ni + s ~ x\ns ~~ 0*s + 0*i"


def add(name, make_data, function, *before, **options):
    """`before` are the arguments that come before the data."""

    def run(data):
        return getattr(lt, function)(*before, data, **options)

    VARIANTS[name] = Case(name, make_data, run, kind="fit", refuses=(), inputs=lambda data: {})


def grouped():
    return mixed(200).assign(g=np.arange(200) % 2)


def waves():
    rng = np.random.default_rng(3)
    x = rng.normal(size=200)
    predictors = rng.normal(0.3, 0.7, (200, 1)) + 0.4 * x[:, None] + 0.2 * np.arange(3)
    grades = np.digitize(2 * predictors + rng.logistic(size=(200, 3)), [0, 1, 2.5])
    values = np.hstack([rng.poisson(np.exp(predictors)), grades])
    return pd.DataFrame(values, columns=["k1", "k2", "k3", "u1", "u2", "u3"]).assign(
        x=x, g=np.arange(200) % 2
    )


SCALAR, COUNTS, GRADES = (
    ["loadings", "intercepts"],
    GROWTH.format("k1", "k2", "k3"),
    GROWTH.format("u1", "u2", "u3"),
)
add("general_scalar", grouped, "sem", FACTOR, family=BINARY, group="g", group_equal=SCALAR)
add("general_tied", grouped, "sem", FACTOR, family=BINARY, group="g", group_equal=[*SCALAR, "regressions"])
add("general_marker", grouped, "sem", FACTOR + " + 1\ny1 ~ 0*1", family=BINARY)
add("general_path", grouped, "sem", "y1 ~ x\nbinary ~ y1 + x", family=BINARY)
add("general_counts", waves, "growth", COUNTS, family="poisson", group="g")
add("general_grades", waves, "growth", GRADES, family="ordinal", group="g")
add(
    "ordinal_covariate",
    grouped,
    "sem",
    "f =~ y1 + y2 + binary + ordinal\nf ~ x",
    ordered=["binary", "ordinal"],
)
add("efa_fiml", structural.gaps, "efa", n_factors=2, items=structural.ITEMS)
add("irt_nominal", lambda: answers(400, 4, 3), "irt", itemtype="nominal", se="robust")
add(
    "lpa_free",
    classes.people,
    "lpa",
    n_classes=2,
    items=["u", "v"],
    covariance="VVV",
    membership="age",
    n_starts=6,
)
add(
    "lca_direct",
    classes.people,
    "lca",
    n_classes=2,
    items=["a", "b", "c", "u"],
    family={"u": "gaussian"},
    direct={"u": "age", "a": "age"},
    n_starts=6,
)
add(
    "regression_hurdle", outcomes, "regression", "count ~ x + g", family="poisson", hurdle="x", cluster="site"
)
add("regression_dispersion", outcomes, "regression", "y ~ poly(x, 2)", dispersion="z", se="robust")
add("mixed_logistic", visits, "regression", "binary ~ x + (1 | id)", family="binomial")
add("mixed_serial", visits, "regression", "y ~ x + (1 | id)", residual="ar1", time="week")
