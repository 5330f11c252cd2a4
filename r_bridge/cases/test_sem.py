"""Every kind of single-group model and piece of syntax, against lavaan."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import difference_against_lavaan

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

SCHOOLS = lt.datasets.holzinger_swineford()
THREE = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9\n"
MIMIC = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nvisual + textual ~ x8 + sex\nx7 ~ visual + x9\n"
MIMIC += "visual ~~ textual\nx7 ~ x8\nvisual ~ x9\n"
DEMOCRACY = """
  # measurement
  ind60 =~ x1 + x2 + x3
  dem60 =~ y1 + a*y2 + b*y3 + c*y4   ! equal over time
  dem65 =~ y5 + a*y6 +
           b*y7 + c*y8
  dem60 ~ g*ind60; dem65 ~ d*ind60
     + e*dem60
  y1 ~~ y5
  y2 ~~ y4 + y6
  y3 ~~ y7
  y4 + y6 ~~ y8
  indirect := g*e
  total := d + indirect
"""
MODELS = {
    "three factors": THREE,
    "mimic": MIMIC,
    "path": "x4 ~ a*x1 + x2\nx5 ~ b*x4 + x3\nx6 ~ x4\nab := a*b\nshare := exp(a)/(1 + sqrt(b))^2",
    "saturated": "x4 ~ x1 + x2",
    "feedback": "x4 ~ x5 + x1 + ageyr\nx5 ~ x4 + x6 + x7\nx4 ~~ x5",
    "second order": THREE + "g =~ visual + textual + speed",
    "bifactor": "g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9\nt =~ x4 + x5 + x6\n"
    "s =~ x7 + x8 + x9\ng ~~ 0*t + 0*s\nt ~~ 0*s",
    "parallel": "f =~ 1*x4 + 1*x5 + 1*x6\nx4 ~~ v*x4\nx5 ~~ v*x5\nx6 ~~ v*x6",
    "tau-equivalent": "f =~ NA*x4 + l*x4 + l*x5 + l*x6\nf ~~ 1*f",
    "label on a marker": "f =~ a*x4 + a*x5 + x6",
    "errors in variables": "true =~ x4\nx4 ~~ 0.35*x4\nx1 ~ true + ageyr\ntrue ~~ ageyr",
    "single indicator": "f =~ x1\ng =~ x4 + x5 + x6\ng ~ f",
    "modifiers": "f =~ x1 + start(0.4)*x2 + 0.7?x3 + sqrt(0.25)*x9\n"
    'g =~ x4 + x5 + equal("g=~x5")*x6 + label("k")*x1\nh := 2*k',
    "intercepts": THREE + "x1 ~ 0*1\nvisual ~ 1\nx4 ~ i*1\nx6 ~ i*1",
    "random covariates": "x4 ~ x1 + x2 + x3\nx1 ~~ x2",
    "product": "x4 ~ x1 + x2 + x1:x2",
    "phantom": "p =~ 0\np ~~ 0*p\np ~ 1*x1\nx4 ~ p + x2",
    "effects coding": "f =~ NA*x4 + a*x4 + b*x5 + c*x6 + d*x1\na + b + c + d == 4",
    "nonlinear equality": "f =~ x1 + a*x2 + b*x3\ng =~ x4 + c*x5 + x6\na*b == c^2/2",
    "active inequality": "f =~ x1 + a*x2 + b*x3\ng =~ x4 + x5 + x6\na > b",
    "nonlinear inequality": "f =~ x1 + a*x2 + b*x3\ng =~ x4 + c*x5 + x6\na^2 + b^2 < 0.5\nc > a",
    "bound": "f =~ x1 + lower(0.1)*x2 + upper(0.6)*x3\ng =~ x4 + x5 + x6",
    "bound by label": "f =~ x1 + a*x2 + x3\ng =~ x4 + x5 + x6\na > 0.7",
    "row labels": "f =~ x1 + x2 + x3 + x9\n.p2. == .p3.",
}
OPTIONS = [
    {"std_lv": True},
    {"orthogonal": True},
    {"meanstructure": True},
    {"fixed_x": False},
    {"information": "observed"},
    {"information": "first_order"},
    {"likelihood": "wishart"},
    {"likelihood": "wishart", "meanstructure": True},
    {"estimator": "GLS"},
    {"estimator": "GLS", "meanstructure": True},
    {"estimator": "ULS"},
    {"estimator": "ULS", "meanstructure": True},
]


@pytest.mark.parametrize("name", MODELS)
def test_models(agrees, name):
    agrees(lt.sem(MODELS[name], SCHOOLS))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("model", [THREE, MIMIC], ids=["cfa", "mimic"])
def test_options(agrees, model, options):
    agrees(lt.sem(model, SCHOOLS, **options))


def test_political_democracy(agrees):
    agrees(lt.sem(DEMOCRACY, lt.datasets.political_democracy()))


@pytest.mark.parametrize("covariates", ["", "i + s ~ x1\nt2 ~ x2"])
def test_growth(agrees, covariates):
    rng = np.random.default_rng(1)
    x = rng.normal(1, 1, (400, 2))
    growth = rng.multivariate_normal([2, 0.5], [[1, 0.1], [0.1, 0.2]], 400) + 0.3 * x[:, :1]
    waves = growth @ [[1, 1, 1, 1], [0, 1, 2, 3]] + rng.normal(0, 0.7, (400, 4))
    data = pd.DataFrame(np.hstack([waves, x]), columns=["t1", "t2", "t3", "t4", "x1", "x2"])
    agrees(lt.growth("i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ 0*t1 + 1*t2 + 2*t3 + t4\n" + covariates, data))


@pytest.mark.parametrize("options", [{}, {"likelihood": "wishart"}, {"estimator": "GLS"}], ids=str)
@pytest.mark.parametrize("with_means", [False, True])
def test_sample_cov(agrees, options, with_means):
    numbers = SCHOOLS.drop(columns="school").iloc[:, ::-1]
    means = numbers.mean() if with_means else None
    agrees(lt.sem(MIMIC, sample_cov=numbers.cov(), sample_mean=means, sample_nobs=301, **options))


@pytest.mark.parametrize("estimator", ["ML", "GLS"])
def test_difference_test(agrees, estimator):
    fits = [
        lt.cfa(THREE, SCHOOLS, estimator=estimator, orthogonal=orthogonal) for orthogonal in (False, True)
    ]
    agrees(difference_against_lavaan(*fits))


def test_names_reach_r_as_values(agrees, tmp_path):
    marker = tmp_path / "ran"
    name = f'x"); file.create("{marker}"); ("'
    data = SCHOOLS.rename(columns={"x1": name, "x2": "größe", "x3": "if"})
    agrees(lt.cfa(f"`my factor` =~ `{name}` + `a b`*größe + `if` + x4\nd := 2*`a b`", data))
    assert not marker.exists()
