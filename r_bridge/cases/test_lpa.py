"""Latent profiles against mclust."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import latentia as lt
from latentia.models.lpa.profiles import STRUCTURES
from latentia_r import session

SCRIPT = Path(__file__).with_name("mixtures.R")
#: The package, the columns and the number of classes.
SETS = {
    "faithful": ("datasets", slice(None), 2),
    "iris": ("datasets", slice(4), 3),
    "thyroid": ("mclust", slice(1, None), 3),
}


@cache
def load(name):
    package, columns, n_classes = SETS[name]
    return session.call(SCRIPT, "package_data", name=name, package=package).iloc[:, columns], n_classes


pytestmark = pytest.mark.filterwarnings("ignore:fewer than 5 observations")


@pytest.mark.parametrize("covariance", STRUCTURES[:14])
@pytest.mark.parametrize("name", ["faithful", "iris", pytest.param("thyroid", marks=pytest.mark.full)])
def test_every_structure(agrees, name, covariance):
    agrees(lt.lpa(*load(name), covariance=covariance))


@pytest.mark.parametrize("covariance", ["E", "V"])
def test_one_variable(agrees, covariance):
    agrees(lt.lpa(*load("faithful"), items="waiting", covariance=covariance))


def test_the_spurious_maximum_of_iris_never_wins():
    fit = lt.lpa(*load("iris"), covariance="VVV", n_starts=2000)
    assert fit.loglik == pytest.approx(-180.1855, abs=1e-3)


@pytest.mark.full
@pytest.mark.parametrize("covariance", STRUCTURES[:14])
@pytest.mark.parametrize("name", SETS)
def test_default_starts_reach_the_best_maximum(name, covariance):
    found = np.array(
        [lt.lpa(*load(name), covariance=covariance, seed=seed, se="none").loglik for seed in range(100)]
    )
    assert (found > found.max() - 1e-4).sum() >= 99
