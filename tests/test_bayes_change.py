"""Bayesian fits of growth and factor mixtures, and of series."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from chain_data import diary, economy
from every_fit import CASES
from scipy import stats

import latentia as lt

QUICK = {"estimator": "bayes", "chains": 2, "draws": 100, "warmup": 100, "target_accept": 0.8}
FACTOR = "f =~ y0 + y1 + y2"
pytestmark = pytest.mark.filterwarnings("ignore:the chains", "ignore:only . of")


def scores(gap, n=120):
    rng = np.random.default_rng(0)
    factor = rng.normal(gap * (np.arange(n) % 3 == 0))
    return pd.DataFrame({f"y{j}": rng.normal(100 + factor, 0.5) for j in range(3)})


@pytest.fixture(scope="module")
def classes():
    return lt.cfa(FACTOR, scores(5), n_classes=2, n_starts=4, **QUICK)


@pytest.fixture(scope="module")
def series():
    data = economy(40).assign(b=lambda rows: -rows["b"])
    options = {"items": list("abc"), "time": "t", "markers": "b", "n_starts": 2}
    return lt.dynamic_factor(data, 1, **options), lt.dynamic_factor(data, 1, **options, **QUICK)


def test_the_prior_of_an_intercept_lies_at_the_data_even_without_a_maximum():
    fit = lt.cfa(FACTOR, scores(5), n_classes=2, n_starts=1, max_iter=1, **QUICK)
    assert fit.priors().query("lhs == 'y0' and op == '~1'")["prior"].str.startswith("normal(10").all()
    assert fit.estimates().query("lhs == 'y0' and op == '~1'")["est"].between(99.5, 100.5).all()


def test_a_mixtures_scores_and_bands_come_from_the_draws(classes):
    found, known = classes.factor_scores(se=True), classes.point.factor_scores(se=True)
    assert found["f"].to_numpy() == pytest.approx(known["f"].to_numpy(), abs=0.1)
    assert found["f_se"].mean() > 1.02 * known["f_se"].mean()
    assert classes.point.core_covariance == pytest.approx(np.cov(classes.core_draws))
    plt.close(classes.plot("profiles"))
    with pytest.raises(lt.ModelError, match="has no forecast"):
        classes.forecast()


def test_a_marker_of_a_series_loads_positively(series):
    assert np.sign(series[1].loadings["f1"]).tolist() == np.sign(series[0].loadings["f1"]).tolist()
    assert series[1].loadings.loc["b", "f1"] > 0


def test_forecasts_include_the_uncertainty_of_the_parameters(series):
    known, found = series[1].point.forecast(3), series[1].forecast(3, level=0.5)
    assert (found["a_se"] > known["a_se"]).all()
    assert ((found["a_upper"] - found["a"]) / found["a_se"]).to_numpy() == pytest.approx(0.67449, abs=1e-5)
    assert series[1].smoothed()[["f1", "f1_se"]].equals(series[1].predict(se=True))


def trajectories(n=80):
    rng = np.random.default_rng(1)
    level, slope = rng.normal(2 + 5 * (np.arange(n) % 3 == 0), 1), rng.normal(0.05, 0.4, n)
    values = level[:, None] + slope[:, None] * (np.arange(4) - 1.5) + rng.normal(0, 0.5, (n, 4))
    return pd.DataFrame(values).add_prefix("y")


def curves(form, origin, **options):
    """The fit, with the names of the mean and the variance of its slope."""
    wide, options = trajectories(), QUICK | options
    if "wide" in form:
        model = "i =~ 1*y0 + 1*y1 + 1*y2 + 1*y3\ns =~ " + " + ".join(f"{origin + t}*y{t}" for t in range(4))
        options |= {"n_classes": 2, "n_starts": 4} if "classes" in form else {}
        return lt.growth(model, wide, **options), ["s~1", "s~~s"]
    long = wide.reset_index(names="id").melt("id").assign(t=origin + np.repeat(np.arange(4), len(wide)))
    if "classes" in form:
        fit = lt.mixture("value ~ t", long, 2, subject="id", random="1 + t", n_starts=4, **options)
    else:
        fit = lt.regression("value ~ t + (1 + t | id)", long, **options)
    return fit, ["value~t", "id.t~~id.t"]


@pytest.mark.parametrize("form", ["long", "wide", "long classes", "wide classes"])
def test_the_origin_of_time_does_not_move_the_slope(form):
    (near, names), (far, _) = (curves(form, origin, draws=500) for origin in (0, 2010))
    for name in names:
        one, other = (fit.posterior().filter(like=name).iloc[:, 0] for fit in (near, far))
        assert abs(other.mean() - one.mean()) < 0.25 * one.std()
        assert other.std() == pytest.approx(one.std(), rel=0.15)
    assert far.mixing.least_effective > 150
    assert far.priors()["prior"].str.endswith("for orthogonal terms").any()


@pytest.mark.parametrize("form", ["long", "wide"])
def test_a_prior_of_the_user_on_the_intercept_stays_at_the_origin(form):
    with pytest.warns(lt.LatentiaWarning, match="lies far from 0"):
        fit, _ = curves(form, 70, priors={"covariances": "lkj(2)"}, chains=1, draws=20, warmup=20)
    assert not fit.priors().query("op == '~~'")["prior"].str.contains("orthogonal").any()


def line(origin, prefix="y", suffix=""):
    items = [f"{prefix}{t}" for t in range(4)]
    slopes = " + ".join(f"{origin + t}*{item}" for t, item in enumerate(items))
    return f"i{suffix} =~ 1*{' + 1*'.join(items)}\ns{suffix} =~ {slopes}\n"


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (line(0) + line(0, "z", "2"), {}),
        (line(70) + "x ~~ i + s", {"fixed_x": False}),
        (line(1), {"group": "g", "group_equal": "lv_variances"}),
        (line(70) + "s ~ c(a, a)*1", {"group": "g"}),
        (line(70) + "s ~~ c(a, a)*s", {"group": "g"}),
        (line(70) + "q =~ 0*y0 + 1*y1 + 4*y2 + 9*y3; q ~ 0*1; q ~~ 0*q + 0*i + 0*s", {}),
        (line(70) + "i + s ~ x", {}),
    ],
    ids=["parallel", "covariate", "variances", "one mean", "one variance", "fixed", "regression"],
)
def test_much_data_outweigh_the_priors_of_any_growth_model(model, options):
    rng, n = np.random.default_rng(2), 1500
    x, level, slope = rng.multivariate_normal(
        [0, 2, 0.3], [[1, 0.5, -0.2], [0.5, 2, -0.2], [-0.2, -0.2, 0.2]], n
    ).T
    data = pd.DataFrame({"x": x, "g": np.arange(n) % 2})
    for prefix, own in (
        ("y", (level, slope)),
        ("z", (x + rng.normal(size=n), slope + rng.normal(0, 0.3, n))),
    ):
        data[[f"{prefix}{t}" for t in range(4)]] = rng.normal(own[0] + np.arange(4)[:, None] * own[1], 0.6).T
    fit, posterior = (
        lt.growth(model, data, **options),
        lt.growth(model, data, **options, **QUICK | {"draws": 400}),
    )
    free = fit.se > 0
    assert np.abs((posterior.est - fit.est)[free] / fit.se[free]).max() < 0.45
    assert posterior.se[free] == pytest.approx(fit.se[free], rel=0.2)
    assert len(pd.concat(posterior.simulate_prior(5, seed) for seed in range(10))) == 50


@pytest.mark.filterwarnings("ignore:a marginal likelihood")
def test_classes_with_one_slope_have_one_prior_for_their_levels():
    near, far = (curves("wide classes", origin, class_equal="s~1", draws=400)[0] for origin in (0, 2010))
    assert far.priors().query("lhs == 'i' and op == '~1'")["prior"].nunique() == 1
    one, other = (fit.posterior().filter(like="s~1").iloc[:, 0] for fit in (near, far))
    assert other.std() == pytest.approx(one.std(), rel=0.15)
    assert far.log_marginal_likelihood().iloc[0] == pytest.approx(
        near.log_marginal_likelihood().iloc[0], abs=0.7
    )


@pytest.mark.parametrize("n_levels", [1, 2])
def test_a_far_covariate_of_a_factor_mixes_as_a_near_one_does(n_levels):
    data, model = lt.datasets.holzinger_swineford(), "f =~ x4 + x5 + x6\nf ~ ageyr"
    options = QUICK | {"draws": 500, "meanstructure": True}
    if n_levels == 2:
        model, options["cluster"] = f"level: 1\n{model}\nlevel: 2\nx4 ~~ x4; x5 ~~ x5; x6 ~~ x6", "site"
        data["site"] = np.arange(len(data)) // 6
        data[["x4", "x5", "x6"]] += np.random.default_rng(0).normal(size=(51, 3))[data["site"]]
    near, far = (lt.sem(model, rows, **options) for rows in (data, data.assign(ageyr=data["ageyr"] + 2000)))
    kept = np.array([row.op != "~1" and row.free is not None for row in near.parameters])
    assert (np.abs(far.est - near.est) < 0.2 * near.se)[kept].all()
    assert far.mixing.least_effective > 300
    assert far.statistics[3].mean() < 16
    assert far._quick_measures()["dic"] == pytest.approx(near._quick_measures()["dic"], abs=1)


@pytest.mark.parametrize("family", ["binomial", "ordinal"])
def test_a_far_covariate_of_a_factor_with_categorical_items(family):
    data = lt.datasets.holzinger_swineford().iloc[::2]
    items = {
        name: pd.qcut(data[name], 2 + (family == "ordinal"), labels=False) for name in ("x1", "x2", "x3")
    }
    data = data.assign(**items, year=2000 + (data["x4"] > 3))
    call = partial(lt.sem, "f =~ 1*x1 + 1*x2 + 1*x3\nf ~ year", data, family=family)
    fit, posterior = call(), call(**QUICK)
    assert np.abs((posterior.est - fit.est)[fit.se > 0] / fit.se[fit.se > 0]).max() < 0.5
    assert posterior.se == pytest.approx(fit.se, rel=0.3)
    key = "x1~1" if family == "binomial" else "x1|t1"
    held = call(**QUICK | {"draws": 20, "warmup": 20, "chains": 1}, priors={key: "normal(3, 0.01)"})
    assert held.posterior()[key].mean() == pytest.approx(3, abs=0.03)


def test_the_sampler_has_the_likelihood_of_a_mixed_model():
    fit, _ = curves("long", 0, draws=20, warmup=20)
    wide, time = trajectories(), np.column_stack([np.ones(4), np.arange(4)])
    draw = fit.posterior().iloc[0]
    names = ["id.(Intercept)", "id.t"]
    effects = [[draw[f"{names[min(i, j)]}~~{names[max(i, j)]}"] for j in (0, 1)] for i in (0, 1)]
    covariance = time @ effects @ time.T + draw["value~~value"] * np.eye(4)
    expected = stats.multivariate_normal(time @ draw[["value~1", "value~t"]], covariance).logpdf(wide)
    assert fit.statistics[0, 0] == pytest.approx(expected.sum(), rel=1e-10)
    units = fit._ask("pointwise", np.repeat(fit.core_draws[:, :1], 30, axis=1))["units"]
    np.testing.assert_allclose(units[:, 0], expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["hmm", "lta_intercept"])
def test_drawn_paths_have_the_smoothed_probabilities(name):
    fit, rng = CASES[name].result, np.random.default_rng(0)
    drawn = np.array([fit._draw_latent(None, rng).to_numpy() for _ in range(300)])
    expected = fit.predict().to_numpy()[:, 1::2]
    errors = ((drawn == 2).mean(axis=0) - expected) / np.sqrt((expected * (1 - expected) + 0.01) / 300)
    assert np.nanmax(np.abs(errors)) < 4.5
    assert abs(np.nanmean(errors)) < 0.15


def test_drawn_paths_keep_the_dependence_between_steps():
    """Given the answers, the moves of the drawn paths have the fitted probabilities at the maximum."""
    fit, rng = lt.hmm(diary(1, 300), 2, items="mood", n_starts=4), np.random.default_rng(0)
    paths = np.array([fit._draw_latent(None, rng)["state"] for _ in range(300)])
    moves = pd.crosstab(paths[:, :-1].ravel(), paths[:, 1:].ravel(), normalize="index")
    np.testing.assert_allclose(moves, fit.transitions(), atol=0.015)


@pytest.mark.parametrize("name", ["dynamic_factor", "local_level", "cace"])
def test_drawn_factors_and_strata_have_the_moments_of_the_predictions(name):
    fit, rng = CASES[name].result, np.random.default_rng(0)
    drawn, found = (
        np.array([fit._draw_latent(None, rng).iloc[:, 0] for _ in range(300)]),
        fit.predict(se=True),
    )
    mean, sd = found.iloc[:, 0], found.iloc[:, 1]
    if name == "cace":
        drawn, sd = drawn == 1, np.sqrt(mean * (1 - mean)) + 1e-9
    assert np.abs((drawn.mean(axis=0) - mean) / sd).max() < 0.3
    assert drawn.std(axis=0).mean() == pytest.approx(sd.mean(), rel=0.03)


@pytest.mark.parametrize("formula", ["value ~ t + (1 + t | id)", "value ~ 1 + (1 | id) + (1 | t)"])
def test_drawn_random_effects_have_their_posterior_moments(formula):
    long = trajectories(12).reset_index(names="id").melt("id").assign(t=np.repeat(np.arange(4), 12))
    long = long.assign(value=10 * long["value"], w=1 + long.index % 3)
    fit = lt.regression(formula, long, weights="w", **QUICK | {"draws": 300})
    drawn = fit.predict_draws(n=600).groupby(level=0)["id.(Intercept)"]
    table = fit.random_effects().query("factor == 'id' and term == '(Intercept)'")
    assert np.abs((drawn.mean().iloc[:12] - table["est"].to_numpy()) / table["se"].to_numpy()).max() < 0.25
    assert drawn.std().iloc[:12].to_numpy() == pytest.approx(table["se"].to_numpy(), rel=0.15)
    assert fit.predict_draws(n=2, ranks=True)["id.(Intercept)"].max() == 12


def test_drawn_factors_at_two_levels_have_the_means_and_errors_of_the_scores():
    case, rng = CASES["sem_two_level"], np.random.default_rng(0)
    rows = case.data.iloc[:30].assign(y1=lambda rows: rows["y1"].mask(rows.index % 4 == 0))
    drawn = pd.concat(case.result._draw_latent(rows, rng) for _ in range(400))
    scores, by_row = case.result.predict(rows, se=True), drawn.groupby(level=0)
    errors = scores[["w_se", "b_se"]].to_numpy()
    assert np.abs((by_row.mean() - scores[["w", "b"]]) / errors).max(axis=None) < 0.2
    np.testing.assert_allclose(by_row.std(), errors, rtol=0.13)
    # A cluster's factor is drawn once, and competes with those of its rows.
    assert (drawn.loc[0, "b"].to_numpy() == drawn.loc[1, "b"].to_numpy()).all()
    assert np.corrcoef(drawn.loc[1].T)[0, 1] < -0.2


def test_the_labels_of_a_factor_mixture_are_aligned():
    fit = lt.cfa(FACTOR, scores(2), n_classes=2, n_starts=4, **QUICK | {"draws": 200})
    # The classes overlap, so the chains swap them. Draws that are not aligned give sizes near a half.
    assert fit.class_sizes.to_numpy() == pytest.approx([2 / 3, 1 / 3], abs=0.08)


def test_series_from_the_prior_are_stationary(series):
    assert all(np.isfinite(series[1].simulate_prior(20, seed)["a"]).all() for seed in range(12))


def test_one_states_transitions_and_a_mean_count_have_their_own_priors():
    priors = {"transition.c2": "dirichlet(3000, 7000)", "events.mean.c1": "gamma(10000, 10000)"}
    options = {"items": "events", "family": "poisson", "subject": "id", "n_starts": 4}
    fit = lt.hmm(diary(), 2, priors=priors, **options, **QUICK)
    assert fit.transitions().to_numpy()[1] == pytest.approx([0.3, 0.7], abs=0.01)
    assert fit.transitions(se=True).iloc[0, 2] > 0.015
    assert fit.estimates().query("lhs == 'events.mean'")["est"].iloc[0] == pytest.approx(1, abs=0.02)


def test_the_error_of_an_intraclass_correlation_follows_the_priors():
    data = scores(0, 45).reset_index().melt("index")
    fit = lt.regression("value ~ (1 | index)", data, priors={"variances": "inv_gamma(1000, 1000)"}, **QUICK)
    draws = fit.posterior().iloc[:, -2:]
    shares = draws.iloc[:, 1] / draws.sum(axis=1)
    assert fit.icc()["se"].iloc[0] == pytest.approx(shares.std(), rel=0.05)
