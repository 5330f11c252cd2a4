"""Mixture regression against flexmix and MASS, and its formulas against model.matrix."""

from pathlib import Path

import numpy as np
import pytest

import latentia as lt
from latentia_r import session

SCRIPT = Path(__file__).with_name("mixtures.R")
#: The data set, its package, the formula, the number of classes and the options.
CASES = {
    "normal": ("NPreg", "flexmix", "yn ~ poly(x, 2)", 2, {}),
    "growth": (
        "ChickWeight",
        "datasets",
        "weight ~ Time",
        2,
        {"subject": "Chick", "class_equal": "residuals"},
    ),
    "trials": (
        "betablocker",
        "flexmix",
        "cbind(Deaths, Total - Deaths) ~ 1",
        3,
        {"family": "binomial", "subject": "Center", "common": "Treatment"},
    ),
    "binary": (
        "epil",
        "MASS",
        "y == 0 ~ 1",
        2,
        {"family": "binomial", "subject": "subject", "common": "period"},
    ),
    "offset": (
        "seizure",
        "flexmix",
        "Seizures ~ Treatment * log(Day) + offset(log(Hours))",
        2,
        {"family": "poisson"},
    ),
    "membership": ("patent", "flexmix", "Patents ~ lgRD", 3, {"family": "poisson", "membership": "RDS"}),
}


def load(name, package):
    return session.call(SCRIPT, "package_data", name=name, package=package)


def arguments(case):
    name, package, formula, n_classes, options = CASES[case]
    return {
        "formula": formula,
        "data": load(name, package),
        "n_classes": n_classes,
        "na_values": [],
        **options,
    }


@pytest.mark.parametrize("case", CASES)
def test_real_data(agrees, case):
    agrees(lt.mixture(**arguments(case)))


def test_riesby(agrees, published):
    """The reference is OpenMx's maximum."""
    fit = lt.mixture(
        "hamdep ~ week", published("riesby_location_scale")[1], 2, subject="id", class_equal="residuals"
    )
    assert fit.loglik == pytest.approx(-1136.9591, abs=1e-4)
    agrees(fit)


def test_one_negative_binomial_class_is_glm_nb():
    data, formula = load("quine", "MASS"), "Days ~ Eth * Sex + Age"
    fit = lt.mixture(formula, data, 1, family="negative_binomial")
    theirs = session.call(SCRIPT, "negative_binomial", formula=formula, data=data)
    assert [fit.loglik, *fit.est[fit.layout.within]] == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("terms", ["poly(Time, 3) * Diet", "0 + Diet + poly(log(Time + 1), 2, raw = TRUE)"])
def test_polynomials_are_those_of_r(terms):
    data = load("ChickWeight", "datasets").astype({"Diet": "category"})
    theirs = session.call(SCRIPT, "design", formula=f"~ {terms}", data=data)
    ours = lt.mixture(f"weight ~ {terms}", data, 1, subject="Chick").profiles()
    assert list(ours.index) == list(theirs["names"])
    assert ours["class_1"].to_numpy() == pytest.approx(np.linalg.lstsq(theirs["values"], data["weight"])[0])


@pytest.mark.full
@pytest.mark.parametrize("case", CASES)
def test_default_starts_reach_the_best_maximum(case):
    given = arguments(case)
    found = np.array([lt.mixture(**given, seed=seed, se="none").loglik for seed in range(100)])
    assert (found > found.max() - 1e-4).sum() >= 99
