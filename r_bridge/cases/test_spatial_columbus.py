"""Spatial regression on Columbus's neighbourhoods, against spatialreg, spdep and nlme."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia as lt
from latentia_r import differences, session

SCRIPT = Path(__file__).with_name("spatial.R")

pytestmark = pytest.mark.full


def frame(name):
    return pd.DataFrame(dict(session.call(SCRIPT, name)))


def compared(fit, theirs):
    size = len(theirs["est"])
    names = pd.Index([row.name for row in fit.parameters[:size]])
    estimates = differences.estimates(names, fit.est[:size], theirs["est"], fit.se[:size])
    return pd.concat([differences.loglik(fit.loglik, theirs["loglik"]), estimates])


@pytest.mark.parametrize("kind", ["lag", "error", "car"])
def test_areas(kind, agrees):
    fit = lt.spatial("CRIME ~ INC + HOVAL", frame("columns"), frame("pairs"), kind=kind)
    theirs, moran = session.call(SCRIPT, "areas", kind=kind), fit.moran()
    agrees(compared(fit, theirs))
    assert_allclose(fit.se[:4], theirs["se"], rtol=1e-3)
    assert_allclose(fit.residuals(), theirs["residuals"], atol=1e-3)
    ours = np.column_stack([moran["moran"], moran["expected"], moran["se"] ** 2]).ravel()
    assert_allclose(
        ours[: 4 if kind == "car" else 6], theirs["moran"][: 4 if kind == "car" else 6], atol=1e-5
    )
    if kind == "lag":
        assert_allclose(fit.impacts()["est"], theirs["impacts"], rtol=1e-5)


@pytest.mark.parametrize("kind", ["exponential", "gaussian"])
def test_points(kind, agrees):
    fit = lt.spatial("HOVAL ~ INC", frame("columns"), coordinates=["X", "Y"], kind=kind)
    agrees(compared(fit, session.call(SCRIPT, "points", kind=kind)))
