"""Growth mixtures on long data, and trajectory classes in every family."""

import numpy as np
import pandas as pd
import pytest
from growth_data import HOMOGENEOUS, long, outcomes, value, wide
from scipy import stats
from scipy.special import expit, logsumexp

import latentia as lt

NAMES = {
    "i~1": "y~1",
    "s~1": "y~time",
    "y0~~y0": "y~~y",
    "i~~i": "id.(Intercept)~~id.(Intercept)",
    "i~~s": "id.(Intercept)~~id.time",
    "s~~s": "id.time~~id.time",
}
FAMILIES = {
    "inflated": {"family": "poisson", "zero_inflation": "1"},
    "count": {"family": "poisson", "hurdle": "time"},
    "cost": {"family": "gamma"},
    "spent": {"family": "lognormal", "hurdle": "1"},
    "floor": {"censored": (9, None)},
    "share": {"family": "beta"},
    "grade": {"family": "ordinal"},
    "choice": {"family": "nominal"},
}


def mixture(data, n_classes=2, formula="y ~ time", **options):
    return lt.mixture(formula, data, n_classes, **{"subject": "id", "n_starts": 6} | options)


@pytest.mark.parametrize(
    ("in_wide", "in_long", "slope_sd"),
    [(None, None, 0.3), (["lv_variances", "lv_covariances"], "random", 0.3), (None, None, 0.0)],
)
def test_wide_and_long_forms_agree(in_wide, in_long, slope_sd):
    data = wide(200, gaps=0.2 * (slope_sd > 0), slope_sd=slope_sd)
    shared = {"membership": "age", "sampling_weights": "w" if slope_sd else None, "n_starts": 6}
    first = lt.growth(HOMOGENEOUS, data, n_classes=2, class_varying=in_wide, **shared)
    second = mixture(
        long(data).sample(frac=1, random_state=0), random="time", class_varying=in_long, **shared
    )
    assert (second.loglik, second.bic) == pytest.approx((first.loglik, first.bic), abs=1e-6)
    for name, other in NAMES.items():
        for column in ("est", "se"):
            expected = value(first, name, 2, column)
            assert value(second, other, 2, column) == pytest.approx(expected, abs=2e-5, nan_ok=True)
    effects = second.factor_scores(se=True, latent_class=2).sort_index()[:200].to_numpy()
    factors = first.factor_scores(se=True, latent_class=2).to_numpy()
    np.testing.assert_allclose(
        effects + np.append(first.profiles()["class_2"].loc[["i~1", "s~1"]], [0, 0]), factors, atol=1e-4
    )


@pytest.mark.parametrize("outcome", FAMILIES)
def test_one_class_is_a_regression(outcome):
    data, options = outcomes(), FAMILIES[outcome]
    one, plain = (
        mixture(data, 1, f"{outcome} ~ time", n_starts=2, **options),
        lt.regression(f"{outcome} ~ time", data, **options),
    )
    assert (one.loglik, one.n_params) == (pytest.approx(plain.loglik, abs=1e-7), plain.n_params)
    both = plain.estimates().merge(one.estimates(), on=["lhs", "op", "rhs"])
    assert len(both) >= plain.n_params
    np.testing.assert_allclose(both[["est_x", "se_x"]], both[["est_y", "se_y"]], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [("floor", {}), ("count", {"family": "poisson"}), *[(x, FAMILIES[x]) for x in ("floor", "grade")]],
)
def test_one_class_is_a_mixed_model(outcome, options):
    data = outcomes(80, spread=0.5)
    one = mixture(data, 1, f"{outcome} ~ time", random="1", n_starts=1, **options)
    plain = lt.regression(f"{outcome} ~ time + (1 | id)", data, **options)
    assert one.loglik == pytest.approx(plain.loglik, abs=3e-3)
    both = plain.estimates().merge(one.estimates(), on=["lhs", "op", "rhs"])
    assert len(both) >= plain.n_params
    np.testing.assert_allclose(both[["est_x", "se_x"]], both[["est_y", "se_y"]], rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize("outcome", FAMILIES)
def test_classes_are_found_and_can_be_drawn_again(outcome):
    options = {"formula": f"{outcome} ~ time", **FAMILIES[outcome]}
    fit = mixture(outcomes(), **options)
    assert fit.class_sizes["class_2"] == pytest.approx(0.35, abs=0.1)
    again = mixture(fit.simulate(1500, seed=1), n_starts=3, **options)
    assert (np.abs(again.est - fit.est) <= 4.5 * again.se + 1e-9).all()
    assert len(fit.plot().axes[0].lines) == 2
    np.testing.assert_allclose(fit.reorder([2, 1]).predict().to_numpy()[:, ::-1], fit.predict(), atol=1e-10)


def test_inflated_counts_with_a_random_intercept_have_their_integral():
    data = outcomes(100, spread=0.4)
    fit = mixture(data, formula="inflated ~ time", random="1", n_starts=3, **FAMILIES["inflated"])
    nodes, parts = np.linspace(-7, 7, 281), []
    counts, times = data["inflated"].to_numpy()[:, None], data["time"].to_numpy()[:, None]
    for k in (1, 2):
        effects = nodes * value(fit, "id.(Intercept)~~id.(Intercept)", k) ** 0.5
        means = np.exp(value(fit, "inflated~1", k) + value(fit, "inflated~time", k) * times + effects)
        zero = expit(value(fit, "inflated.zero~1", k))
        rows = np.log(zero * (counts == 0) + (1 - zero) * stats.poisson.pmf(counts, means) + 1e-300)
        weights = stats.norm.pdf(nodes) * 0.05 * fit.class_sizes.iloc[k - 1]
        parts.append(rows.reshape(100, 5, -1).sum(axis=1) + np.log(weights))
    assert fit.converged
    assert fit.loglik == pytest.approx(logsumexp(parts, axis=(0, 2)).sum(), abs=3e-3)
    curve = fit.plot().axes[0].lines[1].get_ydata()
    assert curve[0] == pytest.approx((1 - zero) * (means[0] * stats.norm.pdf(nodes)).sum() * 0.05, rel=1e-6)


def test_thresholds_can_vary():
    shared, own = (
        mixture(outcomes(), formula="grade ~ time", family="ordinal", class_varying=varying)
        for varying in (None, "thresholds")
    )
    assert own.n_params == shared.n_params + 2 == len(own.vcov())
    assert 0 < own.loglik - shared.loglik < 5
    assert value(own, "grade~1", 2) == value(shared, "grade~1") == 0


def test_own_times_splines_and_single_visits():
    data = long(wide(200)).sample(frac=0.6, random_state=0)
    data["time"] += np.random.default_rng(0).uniform(-0.3, 0.3, len(data))
    fit = mixture(data, formula="y ~ ns(time, 3)", random="time", common="x")
    assert (data["id"].value_counts() == 1).any()
    assert (fit.n_obs, fit.n_units) == (len(data), data["id"].nunique())
    assert len(fit.plot().axes[0].collections) == 3
    moved = mixture(
        data.assign(y=1e9 + 1e3 * data["y"], time=data["time"] + 2000),
        formula="y ~ ns(time, 3)",
        random="time",
        common="x",
    )
    pd.testing.assert_frame_equal(moved.predict(), fit.predict(), atol=1e-4)
    pd.testing.assert_frame_equal(fit.factor_scores(data), fit.factor_scores())


@pytest.mark.filterwarnings("ignore:n_classes=3")
def test_classes_are_counted_and_explained():
    sizes = mixture(long(wide(200)), [1, 2, 3], random="time", bootstrap=19, n_starts=4)
    tests = sizes.to_frame()["blrt_pvalue"].tolist()
    assert tests[1] == 0.05 < tests[2]
    slope = sizes[2].three_step(covariates="age").estimates().query("rhs == 'age'").iloc[0]
    assert slope["est"] == pytest.approx(1, abs=3 * slope["se"])


def test_a_class_on_a_few_exact_subjects_never_wins():
    data = long(wide(100))
    exact = data.assign(y=np.where(data["id"] < 2, 9 - data["time"], data["y"]))
    fit = mixture(exact, random="1", class_varying=["residuals", "random"], n_starts=40)
    assert min(value(fit, "y~~y", k) for k in (1, 2)) > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random": "1", "subject": None}, "random needs subject"),
        ({"formula": "y ~ time + (1 | id)"}, "not as bars"),
        ({"class_varying": "random"}, "has no 'random'"),
        ({"random": "1", "n_quad": 5}, "n_quad is for"),
        ({"random": "1 + wek"}, "wek"),
        ({"random": "1", "subject": "row"}, "every subject has one row"),
        ({"random": "y"}, "cannot be the outcome"),
        ({"link": "log"}, "can only be 'identity'"),
        ({"hurdle": "1"}, "two-part"),
        ({"censored": (100, None)}, "at or beyond the limits"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        mixture(long(wide(40)).reset_index(names="row"), **options)
