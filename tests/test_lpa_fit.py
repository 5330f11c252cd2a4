"""Latent profiles: estimates, standard errors, units, degenerate classes and bad input."""

import warnings

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia.models.lpa.profiles import STRUCTURES, UNIT_DEPENDENT

ITEMS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    second = rng.random(400) < 1 / (1 + np.exp(0.8 - x))
    first = rng.normal(size=(400, 3)) @ [[1, 0.5, 0.2], [0, 1, 0.4], [0, 0, 0.7]]
    other = rng.normal(size=(400, 3)) @ [[0.6, 0, 0], [-0.5, 1.5, 0], [0.3, 0, 1]] + [4, 3, -3]
    return pd.DataFrame(np.where(second[:, None], other, first), columns=ITEMS).assign(
        x=x, g=np.arange(400) % 2
    )


@pytest.fixture(scope="module")
def gaps(data):
    return data[ITEMS].mask(np.random.default_rng(2).random((400, 3)) < 0.15)


def test_one_class_is_the_saturated_model_with_missing_values(gaps):
    ours = lt.lpa(gaps, 1, covariance="VVV")
    theirs = lt.sem("a ~~ b + c\nb ~~ c", gaps)
    assert ours.loglik == pytest.approx(theirs.loglik, abs=1e-7)
    both = ours.estimates().merge(theirs.estimates(), on=["lhs", "op", "rhs"])
    assert len(both) == 9
    np.testing.assert_allclose(both[["est_x", "se_x"]], both[["est_y", "se_y"]], rtol=1e-4)


@pytest.mark.parametrize("covariance", ["VEE", "EVE", "VVE", "EEV", "VEV", "EVV"])
def test_with_one_class_every_full_structure_is_the_same(gaps, covariance):
    ours, plain = (lt.lpa(gaps, 1, covariance=code, n_starts=1) for code in (covariance, "EEE"))
    np.testing.assert_allclose([ours.est, ours.se], [plain.est, plain.se], rtol=1e-5)


@pytest.mark.parametrize("covariance", STRUCTURES[:14])
def test_units(gaps, covariance):
    depends = covariance in UNIT_DEPENDENT
    scales = np.array([1e5] * 3 if depends else [1e-3, 1, 1e5])
    fit = lt.lpa(gaps, 2, covariance=covariance)
    moved = lt.lpa(gaps * scales + [0, 1e9, 0], 2, covariance=covariance)
    assert fit.converged
    assert not fit.warnings
    assert ("depends on the units" in " ".join(str(fit).split())) == depends
    assert moved.loglik + gaps.count() @ np.log(scales) == pytest.approx(fit.loglik, abs=1e-4)
    errors = [found.profiles(se=True).to_numpy()[:, 2:] for found in (fit, moved)]
    np.testing.assert_allclose(errors[1] / scales[:, None], errors[0], rtol=1e-4)


@pytest.mark.parametrize("covariance", UNIT_DEPENDENT)
def test_very_different_scales_converge(data, covariance):
    fit = lt.lpa(data[ITEMS] * [1e-3, 1e5, 1], 2, covariance=covariance)
    assert fit.converged
    assert (fit.se > 0).all()


def test_membership_and_prediction(data):
    fit = lt.lpa(data, 2, items=ITEMS, covariance="VVV", membership="x")
    assert (np.abs(fit.est[:2] - [-0.8, 1]) < 3 * fit.se[:2]).all()
    pd.testing.assert_frame_equal(fit.predict(data[::-1])[::-1], fit.predict())
    assert fit.predict(data.head(1).assign(a=np.nan, b=np.nan, c=np.nan)).isna().all(axis=None)
    assert fit.predict(se=True).notna().all(axis=None)
    assert fit.vcov().shape == (fit.n_params,) * 2


def test_frequencies_clusters_and_the_bootstrap(data):
    once = lt.lpa(data[ITEMS], 2, covariance="VEV", se="robust")
    counted = lt.lpa(data[ITEMS].assign(n=2), 2, covariance="VEV", frequency="n")
    doubled = pd.concat([data[ITEMS].assign(id=range(400))] * 2)
    assert counted.loglik == pytest.approx(2 * once.loglik)
    np.testing.assert_allclose(lt.lpa(doubled, 2, covariance="VEV", cluster="id").se, once.se, rtol=0.01)
    drawn = lt.lpa(data[ITEMS], 2, covariance="VEV", se="bootstrap", bootstrap=300)
    np.testing.assert_allclose(drawn.se, once.se, rtol=0.2)


def test_a_comparison_finds_the_truth(data):
    table = lt.lpa(data[ITEMS], [1, 2], covariance=["EEI", "VVV"], bootstrap=19)
    assert min([(k, code) for k in (1, 2) for code in ("EEI", "VVV")], key=lambda key: table[key].bic) == (
        2,
        "VVV",
    )


def test_a_collapsed_class_never_wins():
    values = np.append(np.random.default_rng(3).normal(size=100), [4, 4.001, 4.002])
    with warnings.catch_warnings(action="ignore", category=lt.LatentiaWarning):
        fit = lt.lpa(pd.DataFrame({"y": values}), 2, covariance="V", n_starts=300)
    assert np.isnan(fit.start_logliks).any()
    assert fit.estimates().query("op == '~~'")["est"].min() > 1e-3
    with pytest.raises(lt.ModelError, match="collapsed"):
        lt.lpa(pd.DataFrame({"y": [0.0, 1.0] * 20}), 2, covariance="V")


def test_threads_change_nothing(gaps):
    one, two = (lt.lpa(gaps, 2, covariance="EVE", n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal([one.est, one.se], [two.est, two.se])


def test_plot(data):
    fit = lt.lpa(data[ITEMS], 2)
    lines = fit.plot(standardized=False).axes[0].lines
    np.testing.assert_allclose(np.transpose([line.get_ydata() for line in lines]), fit.profiles())


@pytest.mark.parametrize(
    ("change", "covariance", "message"),
    [
        (lambda d: d.assign(b=1.0), "EEI", "'b' is constant"),
        (lambda d: d.assign(b=d.b.mask(d.index == 3, np.inf)), "EEI", "'b' holds inf"),
        (lambda d: d.assign(b=d.b.mask(d.index < 5, -999)), "EEI", "-999"),
        (lambda d: d.assign(c=d.a - 2 * d.b), "VVV", "collinear"),
        (lambda d: d.assign(a=d.a[:200], b=d.b[200:]), "EEE", "never observed together"),
        (lambda d: d.head(3), "EEE", "more than 3 rows"),
        (lambda d: d, "V", "for one variable"),
        (lambda d: d, "VIV", "not supported"),
    ],
)
def test_bad_input_is_named(data, change, covariance, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.lpa(change(data[ITEMS]), 2, covariance=covariance)


def test_starts_on_a_sample_reach_the_same_maximum(data):
    many = lt.lpa(pd.concat([data[ITEMS]] * 10), 2, covariance="VVV", n_starts=2)
    assert many.loglik == pytest.approx(10 * lt.lpa(data[ITEMS], 2, covariance="VVV").loglik, abs=1e-6)
