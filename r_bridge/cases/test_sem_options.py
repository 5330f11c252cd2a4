"""Missing values, robust estimators, groups and survey designs, alone and together, against lavaan."""

import numpy as np
import pytest

import latentia as lt
from latentia_r import difference_against_lavaan

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

TWO = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\n"
MIMIC = TWO + "visual + textual ~ x8 + x9\nx7 ~ visual + x8\nvisual ~~ textual\nx7 ~~ 0*textual"
SCALAR = ["loadings", "intercepts"]


def schools(gaps=False):
    rng = np.random.default_rng(2)
    data = lt.datasets.holzinger_swineford()
    data["weight"], data["count"] = rng.uniform(0.4, 2.5, 301), rng.integers(1, 4, 301)
    data["room"] = np.arange(301) // 6  # The schools meet between two rooms.
    for name in ["x1", "x2", "x4", "x6", "x7"] if gaps else []:
        data.loc[rng.random(301) < 0.05 + 0.2 * (data["x3"] > 2.5), name] = np.nan
    return data


COMPLETE = [
    *({"estimator": name} for name in ["MLM", "MLMV", "MLR", "MLF", "WLS", "ULSM", "ULSMV"]),
    *({"estimator": name, "meanstructure": True} for name in ["MLM", "MLMV", "MLR", "WLS"]),
    {"estimator": "MLM", "fixed_x": False},
    {"estimator": "WLS", "fixed_x": True},
    {"estimator": "MLR", "information": "expected"},
    {"se": "robust"},
    {"missing": "fiml"},
    {"frequency": "count"},
    {"frequency": "count", "estimator": "MLR"},
    {"frequency": "count", "estimator": "MLMV"},
    {"sampling_weights": "weight"},
    {"sampling_weights": "weight", "estimator": "MLM"},
    {"sampling_weights": "weight", "estimator": "WLS"},
    {"cluster": "room"},
    {"cluster": "room", "estimator": "MLM"},
    {"cluster": "room", "sampling_weights": "weight"},
    {"group": "school"},
    {"group": "school", "group_equal": "loadings", "std_lv": True},
    {"group": "school", "group_equal": SCALAR, "group_partial": ["visual =~ x2", "x3~1"]},
    {
        "group": "school",
        "group_equal": [*SCALAR, "residuals", "means", "lv.variances", "lv_covariances", "regressions"],
    },
    *(
        {"group": "school", "group_equal": SCALAR, "estimator": name}
        for name in ["MLM", "MLMV", "MLR", "GLS", "ULS", "WLS"]
    ),
    {"group": "school", "group_equal": SCALAR, "likelihood": "wishart"},
    {"group": "school", "group_equal": SCALAR, "cluster": "room"},
]
INCOMPLETE = [
    {},
    {"fixed_x": False},
    {"information": "expected"},
    {"information": "first_order"},
    {"missing": "listwise"},
    {"missing": "pairwise"},
    {"estimator": "MLM"},
    {"estimator": "MLR"},
    {"group": "school", "group_equal": SCALAR},
    # lavaan stops with an error when FIML has both weights and fixed covariates.
    {"cluster": "room", "sampling_weights": "weight", "fixed_x": False},
    {
        "group": "school",
        "group_equal": SCALAR,
        "estimator": "MLR",
        "sampling_weights": "weight",
        "fixed_x": False,
    },
]


@pytest.mark.parametrize("options", COMPLETE, ids=str)
@pytest.mark.parametrize("model", [TWO, MIMIC], ids=["cfa", "mimic"])
def test_complete(agrees, model, options):
    agrees(lt.sem(model, schools(), **options))


@pytest.mark.parametrize("options", INCOMPLETE, ids=str)
@pytest.mark.parametrize("model", [TWO, MIMIC], ids=["cfa", "mimic"])
def test_incomplete(agrees, model, options):
    agrees(lt.sem(model, schools(gaps=True), **options))


@pytest.mark.parametrize(
    "model",
    [
        "f =~ x1 + c(0.5, NA)*x2 + c(a, b)*x3 + c(d, d)*x4\ngap := a - b",
        "f =~ x1 + a*x2 + start(c(0.4, 0.9))*x3 + x4\nf ~ c(0, NA)*1\nx1 ~ c(i, i)*1",
        "group: 1\nf =~ x1 + a*x2 + x3 + x4\ngroup: 2\nf =~ x1 + x3 + a*x2 + x4\nx1 ~~ x4",
        "group: Pasteur\nf =~ x1 + x2 + x3 + x9\ngroup: Grant-White\nf =~ x4 + x5 + x6 + x1 + x2",
    ],
)
def test_group_syntax(agrees, model):
    agrees(lt.cfa(model, schools(), group="school", group_label=["Grant-White", "Pasteur"]))


def test_groups_from_moments(agrees):
    groups = {name: rows.loc[:, "x1":"x9"] for name, rows in schools().groupby("school")}
    moments = {
        f"sample_{name}": {label: function(rows) for label, rows in groups.items()}
        for name, function in [
            ("cov", lambda rows: rows.cov()),
            ("mean", lambda rows: rows.mean()),
            ("nobs", len),
        ]
    }
    agrees(lt.cfa(TWO, **moments, group_equal=SCALAR))


@pytest.mark.parametrize(
    "options",
    [{"estimator": "MLM"}, {"estimator": "MLMV"}, {"estimator": "MLR"}, {"sampling_weights": "weight"}],
    ids=str,
)
def test_scaled_difference(agrees, options):
    fits = [
        lt.cfa(TWO, schools(), group="school", group_equal=equal, **options) for equal in ("loadings", SCALAR)
    ]
    agrees(difference_against_lavaan(*fits))


@pytest.mark.parametrize(
    "options", [{}, {"estimator": "MLR"}, {"group": "school", "group_equal": "loadings"}], ids=str
)
def test_auxiliary(agrees, options):
    agrees(lt.sem("f =~ x1 + x2 + x4 + x6\nf ~ x9", schools(gaps=True), aux=["x3", "x7"], **options))
