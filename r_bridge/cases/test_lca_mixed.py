"""Mixed items against glm, MASS, nnet, flexmix, survey and a likelihood maximized by optim."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import session

SCRIPT = Path(__file__).with_name("lca_mixed.R")
FAMILY = {"o": "ordinal", "y": "gaussian", "c": "poisson", "d": "negative_binomial"}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 600
    x, v, g = rng.normal(1, 2, n), rng.normal(size=n), rng.integers(0, 2, n)
    z = rng.logistic(size=n) < -1 + v + g
    nominal = np.outer(z, [0, 1.5, -1]) + np.outer(x, [0, 0.3, -0.2]) + rng.gumbel(size=(n, 3))
    columns = {
        "b": rng.logistic(size=n) < -1.5 + 2 * z + 0.5 * x,
        "n": np.argmax(nominal, axis=1),
        "o": np.digitize(2 * z - 0.4 * x + rng.logistic(size=n), [-1, 0.5, 2]),
        "y": 50 + 20 * z + 3 * x + rng.normal(0, 10, n),
        "c": rng.poisson(np.exp(z + 0.1 * x)),
        "d": rng.poisson(np.exp(2 - z - 0.05 * x) * rng.gamma(2, 0.5, n)),
        "s": rng.random(n) < np.where(z, 0.8, 0.1),
        "t": rng.random(n) < np.where(z, 0.7, 0.2),
    }
    design = {"w": rng.uniform(0.5, 2, n), "school": np.arange(n) // 6, "region": np.arange(n) // 60}
    return pd.DataFrame(columns | design | {"x": x, "v": v, "g": g}, dtype=float)


def table(fit):
    return pd.DataFrame({"est": fit.est, "se": fit.se}, index=[row.name for row in fit.parameters])


def test_one_class_gives_the_ordinary_regressions(data):
    fit = lt.lca(data, 1, items=list("bnoycd"), family=FAMILY, direct=dict.fromkeys("bnoycd", "x"))
    theirs = session.call(SCRIPT, "regressions", data=data)
    assert fit.loglik == pytest.approx(theirs["loglik"][0], abs=1e-6)
    slopes = table(fit).loc[[f"{lhs}~x.c1" for lhs in ["b", "c", "o", "n.1", "n.2"]]]
    np.testing.assert_allclose(slopes, theirs["slopes"], rtol=1e-4)
    others = table(fit).est[[f"{name}.c1" for name in ["y~1", "y~x", "y~~y", "d~1", "d~x", "d.dispersion~1"]]]
    np.testing.assert_allclose(others, theirs["others"], rtol=1e-5)


def test_flexmix(data):
    family, direct = {"c": "poisson", "d": "poisson"}, {"c": "x", "b": "x"}
    fit = lt.lca(
        data, 2, items=list("cdb"), family=family, direct=direct, class_varying="regressions", membership="v"
    )
    theirs = session.call(SCRIPT, "with_flexmix", data=data, posterior=fit.predict().to_numpy())
    assert (fit.loglik, fit.n_params) == (pytest.approx(theirs["loglik"][0], abs=1e-4), theirs["n_params"][0])
    np.testing.assert_allclose(fit.predict(), theirs["posterior"], atol=1e-3)


@pytest.mark.parametrize("is_survey", [False, True])
def test_everything_at_once_against_optim(data, is_survey):
    gaps = np.random.default_rng(1).random((len(data), 6)) < 0.1
    data = data.assign(**data[list("bnoycd")].mask(gaps), w=data.w if is_survey else 1.0)
    fit = lt.lca(
        data,
        2,
        items=list("bnoycdst"),
        family=FAMILY,
        direct=dict.fromkeys("oyd", "x"),
        dependent=["b", "n"],
        fixed={"s|1.c1": 0.1},
        equal=["t|0.c1", "s|1.c2"],
        group="g",
        **({"sampling_weights": "w", "cluster": "school", "strata": "region"} if is_survey else {}),
    )
    ours = table(fit).loc[fit.vcov().index]
    theirs = session.call(
        SCRIPT,
        "with_optim",
        data=data,
        names=list(ours.index),
        start=ours.est.to_numpy(),
        scales=ours.se.to_numpy(),
    )
    assert fit.loglik == pytest.approx(theirs["loglik"][0], abs=1e-6)
    np.testing.assert_allclose((ours.est - theirs["est"]) / ours.se, 0, atol=1e-3)
    np.testing.assert_allclose(ours.se, theirs["robust" if is_survey else "se"], rtol=1e-3)
