"""Strata against the survey package, and the bootstrap against boot and lavaan."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import differences, session

SCRIPT = Path(__file__).with_name("surveys.R")
DESIGN = {"sampling_weights": "weight", "cluster": "room", "strata": "stratum"}


def sampled():
    data, rng = lt.datasets.holzinger_swineford(), np.random.default_rng(3)
    rows = np.arange(301)
    return data.assign(weight=rng.uniform(1, 5, 301), stratum=rows // 38, room=rows % 38 // 7)


@pytest.mark.parametrize("estimator", ["ML", "MLM"])
def test_regression_with_strata(agrees, estimator):
    theirs = session.call(SCRIPT, "regression", data=sampled())
    table = lt.sem("x4 ~ 1 + x1 + x2", sampled(), estimator=estimator, **DESIGN).estimates().iloc[:3]
    agrees(differences.estimates(theirs["est"].index, table["est"], theirs["est"], table["se"]))
    if estimator == "ML":
        agrees(differences.statistics("se", theirs["est"].index, table["se"], theirs["se"]))
    else:
        # MLM takes the covariates' weighted moments as given, so only its slopes have the same variance.
        agrees(differences.statistics("se", ["x1", "x2"], table["se"][1:], np.asarray(theirs["se"])[1:]))


def test_fiml_with_strata(agrees):
    model, data = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6", sampled()
    data.loc[::7, "x2"] = data.loc[::9, "x5"] = np.nan
    theirs, fit = session.call(SCRIPT, "linearized", model=model, data=data), lt.cfa(model, data, **DESIGN)
    ours = pd.Series(np.sqrt(np.diag(fit.vcov())), fit.vcov().index)[theirs["est"].index]
    agrees(differences.statistics("se", ours.index, ours, theirs["se"]))


def test_bootstrap_intervals():
    rng = np.random.default_rng(4)
    x = rng.exponential(size=80)
    m = 0.4 * x + rng.exponential(size=80)
    data = pd.DataFrame({"x": x, "m": m, "y": 0.4 * m + rng.standard_normal(80)})
    theirs = session.call(SCRIPT, "mediation", data=data, draws=20_000)
    fit = lt.sem("m ~ a*x\ny ~ b*m + x\nab := a*b", data, se="bootstrap", bootstrap=200_000)
    # With 20,000 draws in R, the Monte Carlo error of a limit is about 0.03 standard errors.
    assert fit.se[-1] == pytest.approx(theirs["se"][0], rel=0.02)
    for kind in ("percentile", "bca"):
        ours = fit.estimates(interval=kind).iloc[-1][["ci_lower", "ci_upper"]].to_numpy(dtype=float)
        assert ours == pytest.approx(theirs[kind], abs=0.1 * fit.se[-1])


@pytest.mark.full
def test_bollen_stine():
    model, data = "f =~ x1 + x2 + x3 + x9", lt.datasets.holzinger_swineford().iloc[:150]
    theirs = session.call(SCRIPT, "bollen_stine", model=model, data=data, draws=1000)[0]
    ours = lt.cfa(model, data, test="bollen_stine", bootstrap=20_000).fit_measures()["pvalue_bollen_stine"]
    assert ours == pytest.approx(theirs, abs=3 * np.sqrt(ours * (1 - ours) / 1000))
