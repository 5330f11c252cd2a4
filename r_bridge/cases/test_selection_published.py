"""Selection, treatment and noncompliance, against published fits and VGAM."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import differences, session

WORKS = "lfp ~ nwifeinc + educ + exper + I(exper^2) + age + kids5 + kids618"
WAGE = "log(wage) ~ educ + exper + I(exper^2)"


def table(fit):
    return fit.estimates().set_axis([row.name for row in fit.parameters])[["est", "se"]]


def two_equations(fit):
    """The table under the published names."""
    names = {f"{fit.pair.first.lhs}~": "selection:", f"{fit.pair.second.lhs}~": "outcome:"}
    found = table(fit)
    for old, new in (names | {"I(exper^2)": "exper^2", "outcome:inverse": "inverse"}).items():
        found.index = found.index.str.replace(old, new, regex=False)
    return found


def check(case, fit, found):
    """Within 0.001 standard errors, or 0.1% of one, beyond the rounding of the printed digits."""
    assert (fit.n_obs, fit.n_params) == (case["fit"]["n"], case["n_params"])
    assert fit.loglik == (case["loglik"] and pytest.approx(case["loglik"], abs=6e-4))
    for name, printed in case["estimates"].items():
        for ours, theirs in zip(found.loc[name], printed, strict=True):
            if theirs is not None:
                rounding = 0.5 * 10.0 ** -len(np.format_float_positional(theirs).partition(".")[2])
                assert ours == pytest.approx(theirs, abs=rounding + 1e-3 * (printed[1] or 0)), name


@pytest.mark.parametrize("method", ["ml", "two_step"])
def test_mroz(published, method):
    case, data = published(f"mroz_heckman_{method}")
    check(case, fit := lt.heckman(WORKS, WAGE, data, method=method), two_equations(fit))


def test_nsw(published):
    case, data = published("nsw_treatment")
    shared = "age_p1 + age_p2 + educ + black + hispanic"
    fit = lt.treatment_effect(
        f"treat ~ {shared} + u74 + u75", f"log(re78) ~ treat + {shared}", data.query("re78 > 0")
    )
    check(case, fit, two_equations(fit))


def test_vitamin_a(published):
    case, data = published("vitamin_a_cace")
    fit = lt.cace(
        "survived ~ 1", data, assigned="assigned", received="received", family="binomial", frequency="count"
    )
    names = {
        "complier.share": "p_complier",
        "never_taker.control": "survival_never_taker",
        "complier.control": "survival_complier_control",
    }
    check(case, fit, table(fit).rename(names))


def test_jobs(published):
    case, data = published("jobs2_cace")
    fit = lt.cace("depress2 ~ depress1", data, assigned="treat", received="comply")
    found, parts = table(fit), ["depress2~1", "depress2~never_taker"]
    found.loc["complier_logit"] = found.loc["never_taker~1"] * [-1, 1]
    found.loc["never_taker_intercept"] = (
        found["est"][parts].sum(),
        fit.vcov().loc[parts, parts].sum().sum() ** 0.5,
    )
    names = {
        "depress2~1": "complier_intercept",
        "depress2~depress1": "depress1_slope",
        "depress2~~depress2": "residual_variance",
    }
    check(case, fit, found.rename(names))


@pytest.mark.full
def test_the_bivariate_probit_agrees_with_vgam(published, agrees):
    data = published("mroz_heckman_ml")[1][["lfp", "city", "educ", "age"]]
    fit = lt.biprobit("lfp ~ educ + age", "city ~ educ + age", data)
    theirs = session.call(Path(__file__).with_name("selection.R"), "biprobit", data=data)
    ours = table(fit).loc[["lfp~1", "city~1", "rho", "lfp~educ", "city~educ", "lfp~age", "city~age"]]
    estimates = differences.estimates(ours.index, ours["est"], theirs["est"], ours["se"])
    agrees(pd.concat([differences.loglik(fit.loglik, theirs["loglik"]), estimates]))
