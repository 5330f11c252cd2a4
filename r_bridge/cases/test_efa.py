"""Exploratory factors against lavaan, psych, GPArotation and the Mplus User's Guide."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_sem_options import schools

import latentia as lt
from latentia_r import session

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

SCRIPT = Path(__file__).with_name("efa.R")
ITEMS = [f"x{number}" for number in range(1, 10)]
PATTERN = np.kron(np.eye(3), np.ones((3, 1)))
BLOCK = 'efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6\n'


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def graded():
    data = schools(False)
    return data.assign(**{item: pd.qcut(data[item], 3, labels=False) for item in ITEMS})


def matched(theirs, ours):
    """Their columns in our order and with our signs."""
    congruence = np.asarray(ours).T @ (theirs / np.linalg.norm(theirs, axis=0))
    order = np.abs(congruence).argmax(axis=1)
    return theirs[:, order] * np.sign(congruence[range(len(order)), order])


@pytest.mark.parametrize(
    ("rotation", "arguments"),
    [
        ("geomin", None),
        ("varimax", None),
        full("geomin", {"orthogonal": True, "geomin_epsilon": 0.01}),
        full("quartimax", None),
        full("oblimin", {"oblimin_gamma": 0.2}),
        full("quartimin", {"row_weights": "kaiser"}),
        full("cf", {"cf_gamma": 0.3}),
        full("cf_varimax", None),
        full("cf_equamax", {"orthogonal": True}),
        full("cf_parsimax", None),
        full("cf_facparsim", None),
        full("target", {"target": PATTERN}),
        full("pst", {"target": 0.7 * PATTERN}),
    ],
)
def test_rotations_against_lavaan(agrees, rotation, arguments):
    agrees(lt.efa(schools(False), 3, items=ITEMS, rotation=rotation, rotation_args=arguments))


@pytest.mark.parametrize(
    ("gaps", "options"),
    [
        (True, {}),
        full(False, {"estimator": "MLR"}),
        full(False, {"estimator": "MLM"}),
        full(False, {"estimator": "GLS"}),
        full(False, {"meanstructure": True}),
        full(False, {"sampling_weights": "weight"}),
        full(False, {"cluster": "room"}),
    ],
)
def test_estimators_against_lavaan(agrees, gaps, options):
    agrees(lt.efa(schools(gaps), 3, items=ITEMS, **options))


@pytest.mark.parametrize("parameterization", ["delta", full("theta")])
def test_ordinal_items_against_lavaan(agrees, parameterization):
    agrees(lt.efa(graded(), 2, items=ITEMS[:6], ordered=True, parameterization=parameterization))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (BLOCK + "g =~ x7 + x8 + x9\nf1 + f2 ~ ageyr\ng ~ f1 + f2", {}),
        full(BLOCK + 'efa("b")*g =~ x7 + x8 + x9\nx1 ~~ x4', {"rotation": "oblimin"}),
        full(BLOCK, {"group": "school"}),
        full(BLOCK, {"group": "school", "group_equal": ["loadings", "intercepts"]}),
    ],
)
def test_blocks_against_lavaan(agrees, model, options):
    agrees(lt.sem(model, schools(False), **options))


@pytest.mark.parametrize(
    ("estimator", "method"), [("ML", "factanal"), full("minres", "uls"), full("pa", "pa"), full("pca", "pca")]
)
def test_extractions(estimator, method):
    data = schools(False)[ITEMS]
    fit = lt.efa(data, 3, estimator=estimator, rotation="none")
    theirs = session.call(SCRIPT, "extract", data=data, n_factors=3, method=method)
    assert_allclose(fit.loadings, theirs["loadings"], atol=1e-4)
    if method == "pca":
        assert_allclose(fit.predict() * np.sqrt(300 / 301), theirs["scores"], atol=1e-6)


@pytest.mark.parametrize(
    ("rotation", "name", "arguments"),
    [
        ("oblimin", "oblimin", {"gam": 0}),
        full("geomin", "geominQ", {"delta": 0.001}),
        full("varimax", "Varimax", {"normalize": True}),
        full("bifactor", "bifactorT", {"normalize": False}),
        full("biquartimin", "bifactorQ", {"normalize": False}),
        full("bigeomin", "bigeominQ", {"delta": 0.001}),
    ],
)
def test_rotations_against_gparotation(rotation, name, arguments):
    data = schools(False)[ITEMS]
    ours, unrotated = (lt.efa(data, 3, rotation=kind).loadings.to_numpy() for kind in (rotation, "none"))
    theirs = session.call(SCRIPT, "rotate", loadings=unrotated, name=name, arguments=arguments)
    assert_allclose(ours, matched(theirs, ours), atol=1e-4)


def test_promax():
    data = schools(False)[ITEMS]
    ours, unrotated = (lt.efa(data, 3, rotation=kind).loadings.to_numpy() for kind in ("promax", "none"))
    assert_allclose(ours, matched(session.call(SCRIPT, "promax", loadings=unrotated), ours), atol=1e-4)


@pytest.mark.parametrize(
    ("rotation", "name", "arguments", "options"),
    [
        ("quartimin", "quartimin", {"normalize": False}, {"estimator": "ML"}),
        full("geomin", "geominQ", {"delta": 0.001}, {"estimator": "MLR"}),
        full("cf_varimax", "cfQ", {"kappa": 1 / 6}, {"ordered": True}),
    ],
)
def test_oblique_errors_against_the_delta_method(rotation, name, arguments, options):
    data = (graded() if "ordered" in options else schools(False))[ITEMS[:6]]
    fit = lt.efa(data, 2, rotation=rotation, **options)
    theirs = session.call(SCRIPT, "delta_errors", data=data, name=name, arguments=arguments, options=options)
    ours = fit.standardized().query("lhs == 'f1' and rhs == 'f2'")["se"]
    assert_allclose([*fit.loadings_se.to_numpy().ravel(order="F"), *ours], theirs, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mplus_ex4_1a", {"meanstructure": True, "information": "observed"}),
        ("mplus_ex4_2", {"ordered": True}),
    ],
)
def test_published(agrees, published, name, options):
    case, data = published(name)
    fits = lt.efa(data, range(1, 5), rotation_args={"geomin_epsilon": 0.01}, **options)
    ours = {row.lhs + row.op + row.rhs: [row.est, row.se] for row in fits[4].standardized().itertuples()}
    for parameter, printed in case["estimates"].items():
        assert ours[parameter] == pytest.approx(printed, abs=0.0015), parameter
    assert_allclose(fits[4].eigenvalues, case["fit"]["eigenvalues"], atol=0.001)
    for size, printed in case["fit"]["by_number_of_factors"].items():
        fit = fits[int(size)]
        measures = fit.fit_measures()
        chisq = measures["chisq"]
        if "ordered" in options:
            # Mplus multiplies the fit function by n, and lavaan by n - 1.
            chisq = measures["chisq_scaled"] + chisq / measures["chisq_scaling_factor"] / (fit.n_obs - 1)
        elif size == "1":
            # One factor can settle on any of the four clusters of items, and Mplus's is not the best.
            confirmed = lt.cfa(fit.to_cfa(0), data, **options)
            assert confirmed.fit_measures()["chisq"] == pytest.approx(chisq)
            assert chisq < printed["chisq"]
            agrees(confirmed)
            continue
        assert (chisq, measures["df"]) == (pytest.approx(printed["chisq"], rel=1e-3), printed["df"]), size
        assert fit.loglik == pytest.approx(printed.get("loglik"), abs=0.001)
