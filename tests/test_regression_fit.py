"""Regressions without random effects: identities, simulated truth, and invariances."""

import numpy as np
import pandas as pd
import pytest
from regression_data import outcomes

import latentia as lt

DATA = outcomes()
MODELS = {
    "linear": ("y", {}),
    "log_link": ("y", {"link": "log"}),
    "log_sd": ("y", {"dispersion": "z"}),
    "tobit": ("floored", {"censored": 10}),
    "probit": ("event", {"family": "binomial", "link": "probit"}),
    "ordinal": ("grade", {"family": "ordinal", "link": "cloglog"}),
    "nominal": ("grade", {"family": "nominal"}),
    "inflated": ("count", {"family": "poisson", "zero_inflation": "z"}),
    "hurdle": ("count", {"family": "negative_binomial", "hurdle": "x"}),
    "gamma": ("cost", {"family": "gamma", "weights": "w"}),
    "two_part": ("spent", {"family": "lognormal", "hurdle": "x"}),
    "beta": ("share", {"family": "beta", "dispersion": "x"}),
}


def fitted(name, data=DATA, **more):
    outcome, options = MODELS[name]
    return lt.regression(f"{outcome} ~ x + g", data, **options, **more)


def design(data=DATA):
    return np.column_stack([np.ones(len(data)), data["x"], data["g"] == "b", data["g"] == "c"])


@pytest.mark.parametrize("name", MODELS)
def test_simulated_outcomes_give_back_the_estimates(name):
    fit = fitted(name)
    again = fitted(name, fit.simulate(20_000, seed=1))
    assert again.converged
    assert (np.abs(again.est - fit.est) < 4 * again.se).all()


@pytest.mark.parametrize("name", MODELS)
def test_frequencies_order_and_threads_change_nothing(name):
    counted = DATA.assign(n=DATA["b"] + 1)
    repeated = counted.loc[counted.index.repeat(counted["n"])].sample(frac=1, random_state=0)
    short, long = fitted(name, counted, frequency="n", se="HC1"), fitted(name, repeated, se="HC1", n_jobs=1)
    assert short.loglik == pytest.approx(long.loglik)
    assert np.r_[short.est, short.se] == pytest.approx(np.r_[long.est, long.se], abs=1e-5)
    assert short.reading.moments["x"] == pytest.approx(long.reading.moments["x"])
    assert (fitted(name, repeated, se="HC1", n_jobs=3).se == long.se).all()


@pytest.mark.parametrize("name", MODELS)
def test_units_do_not_matter(name):
    fit, moved = fitted(name), fitted(name, DATA.assign(x=1e9 + 1e5 * DATA["x"], z=DATA["z"] / 1000))
    assert moved.loglik == pytest.approx(fit.loglik, abs=1e-6)
    effects = [own.marginal_effects("x")[["est", "se"]].to_numpy() for own in (fit, moved)]
    assert 1e5 * effects[1] == pytest.approx(effects[0], rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("options", [{}, {"dispersion": "0 + g"}, {"censored": "left"}])
def test_a_huge_outcome_fits_as_a_small_one(options):
    fit, moved = (
        lt.regression("y ~ x", DATA.assign(y=y), **options)
        for y in (DATA["floored"], 1e9 + DATA["floored"] * 64)
    )
    assert [moved.est[1] / 64, moved.se[1] / 64] == pytest.approx([fit.est[1], fit.se[1]], rel=1e-5)


def test_weighted_least_squares_and_its_sandwiches():
    terms, values = (
        design() * DATA[["w"]].to_numpy() ** 0.5,
        DATA["y"].to_numpy() * DATA["w"].to_numpy() ** 0.5,
    )
    bread = np.linalg.inv(terms.T @ terms)
    residuals, rest = values - terms @ bread @ terms.T @ values, 1 - (terms @ bread * terms).sum(axis=1)
    variance = residuals @ residuals / 396
    squares = {None: variance, "HC0": residuals**2, "HC1": residuals**2 * 400 / 396}
    for se, own in (squares | {"HC2": residuals**2 / rest, "HC3": (residuals / rest) ** 2}).items():
        fit = fitted("linear", weights="w", se=se)
        assert fit.est == pytest.approx([*bread @ terms.T @ values, variance])
        assert fit.vcov().to_numpy()[:4, :4] == pytest.approx(
            bread @ (terms.T * own) @ terms @ bread, rel=1e-5
        )
    assert fit.loglik == pytest.approx(
        np.log(DATA["w"]).sum() / 2 - 200 * (np.log(2 * np.pi * variance * 0.99) + 1)
    )


def test_the_marginal_effect_of_a_logit_is_the_textbook_one():
    fit, terms = lt.regression("event ~ x + g", DATA, family="binomial"), design()
    chance = 1 / (1 + np.exp(-terms @ fit.est))
    slope = chance * (1 - chance)
    gradient = fit.est[1] * (slope * (1 - 2 * chance)) @ terms / 400 + slope.mean() * np.eye(4)[1]
    effects = fit.marginal_effects().set_index("contrast")
    assert effects.loc["slope", "est"] == pytest.approx(fit.est[1] * slope.mean())
    assert effects.loc["slope", "se"] == pytest.approx((gradient @ fit.vcov() @ gradient) ** 0.5, rel=1e-5)
    levels = [fit.predict(DATA.assign(g=level))["event"].mean() for level in "ab"]
    assert effects.loc["b - a", "est"] == pytest.approx(levels[1] - levels[0])
    groups = fit.marginal_effects("x", by="b")
    assert groups["est"].to_numpy() == pytest.approx(fit.est[1] * pd.Series(slope).groupby(DATA["b"]).mean())


def test_slopes_and_contrasts_are_sums_of_coefficients():
    fit = lt.regression("y ~ x * z + g * b", DATA)
    rows = fit.estimates().set_index("rhs")
    slopes = fit.slopes("x", at={"z": [0, 2]})
    assert slopes["est"].tolist() == pytest.approx(
        [rows["est"]["x"], rows["est"]["x"] + 2 * rows["est"]["x:z"]]
    )
    contrasts = fit.contrasts("g", by="b")
    assert contrasts[["contrast", "b"]].to_numpy().tolist() == [
        ["b - a", 0],
        ["c - a", 0],
        ["b - a", 1],
        ["c - a", 1],
    ]
    columns = ["est", "se", "pvalue", "ci_lower"]
    assert contrasts[columns].to_numpy()[:2] == pytest.approx(rows.loc[["gb", "gc"], columns].to_numpy())
    assert len(fit.contrasts("g", method="pairwise", adjust="holm")) == 3
    assert fit.contrasts("g", reference="c")["contrast"].tolist() == ["a - c", "b - c"]
    assert len(fit.plot("means", x="x", by="g").axes[0].lines) == 3


def test_prediction_quantiles_cover_under_a_power_of_the_mean():
    random = np.random.default_rng(2)
    data = pd.DataFrame({"dose": random.uniform(1, 20, 6000)})
    data["y"] = (mean := 5 + 3 * data["dose"]) + 0.2 * mean**0.8 * random.normal(size=6000)
    fit = lt.regression("y ~ dose", data[:3000], dispersion="power")
    assert (np.abs(fit.est - [5, 3, np.log(0.2), 0.8]) < 3 * fit.se).all()
    for held in (data[3000:].query("dose < 7"), data[3000:].query("dose > 14")):
        limits = fit.predict(held[["dose"]], quantiles=[0.05, 0.95])
        assert held["y"].between(limits["q0.05"], limits["q0.95"]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_two_part_model_is_the_sum_of_its_parts():
    whole = fitted("two_part")
    positive = lt.regression("spent ~ x + g", DATA.query("spent > 0"), family="lognormal")
    any_spent = lt.regression("I(spent > 0) ~ x", DATA, family="binomial")
    assert whole.loglik == pytest.approx(positive.loglik + any_spent.loglik)
    assert whole.est[-2:] == pytest.approx(any_spent.est, abs=1e-6)
    turned = lt.regression("spent ~ x + g", DATA, family="lognormal", zero_inflation="x")
    assert turned.est[-2:] == pytest.approx(-any_spent.est, abs=1e-6)
    assert turned.predict(DATA).to_numpy() == pytest.approx(whole.predict().to_numpy(), rel=1e-6)


def test_likelihood_ratios_respect_nesting_and_the_boundary():
    data = DATA.assign(count=np.random.default_rng(5).poisson(np.exp(1 + 0.1 * DATA["x"] + 0.25 * DATA["b"])))
    poisson, spread = (
        lt.regression("count ~ x", data, family=own) for own in ("poisson", "negative_binomial")
    )
    test = lt.compare(poisson, spread).iloc[1]
    assert test["pvalue"] == pytest.approx(lt._core.chisq_sf(test["chisq_diff"], 1) / 2)
    assert lt.compare(fitted("linear"), fitted("log_sd"))["df_diff"].iloc[1] == 1
    with pytest.warns(lt.LatentiaWarning, match="not tested"):
        lt.compare(fitted("inflated"), lt.regression("count ~ x", DATA, family="poisson"))
    with pytest.raises(lt.ModelError, match="densities"):
        lt.compare(poisson, lt.regression("count ~ x", data))


def test_underdispersed_counts_hold_the_dispersion_at_zero():
    data = DATA.assign(count=np.random.default_rng(0).binomial(6, 0.5, 400))
    poisson, spread = (
        lt.regression("count ~ x", data, family=own) for own in ("poisson", "negative_binomial")
    )
    assert spread.converged
    assert spread.held.tolist() == [False, False, True]
    assert not spread.warnings
    assert [spread.loglik, *spread.se[:2]] == pytest.approx([poisson.loglik, *poisson.se], abs=1e-5)


def test_rows_with_gaps_are_counted_and_predicted_where_they_can_be():
    data = DATA.assign(y=DATA["y"].mask(DATA.index < 3), x=DATA["x"].mask(DATA.index == 5))
    fit = fitted("linear", data)
    assert fit.rows.dropped == {"no outcome": 3, "a missing covariate": 1}
    assert fit.predict(data)["y"].isna().sum() == 1
    assert fit.predict(data[5:6], se=True).isna().all(axis=None)
    assert fit.residuals()["y"].to_numpy() == pytest.approx(
        (data["y"] - fit.predict()["y"]).to_numpy(), nan_ok=True
    )


def sparse_counts(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([40, 80, 150, 400])
    x, z = rng.normal(size=(2, n))
    counts = rng.poisson(np.exp(rng.uniform(-0.3, 1) + 0.5 * x) * rng.gamma(2, 0.5, n))
    return pd.DataFrame({"x": x, "z": z, "y": counts * (rng.logistic(size=n) > rng.uniform(-2, 0) + 0.5 * z)})


def inflated(seed, **more):
    model = {"family": "negative_binomial", "zero_inflation": "x + z"}
    return lt.regression("y ~ x + z", sparse_counts(seed), **model, **more)


def test_zero_inflation_in_a_small_sample_finds_the_maximum_that_three_starts_miss():
    assert inflated(33).loglik == pytest.approx(inflated(33, n_starts=40).loglik)
    assert inflated(33).loglik > inflated(33, n_starts=3).loglik + 1


def test_a_separated_zero_part_does_not_displace_a_finite_one():
    with pytest.warns(lt.LatentiaWarning, match="this is a local maximum"):
        fit = inflated(73)
    with pytest.warns(lt.LatentiaWarning, match="go to infinity"):
        assert inflated(73, n_starts=12).loglik > fit.loglik
    assert np.isfinite(fit.se).all()


@pytest.mark.parametrize(
    ("smaller", "larger", "family", "df"),
    [
        ("y ~ x", "y ~ ns(x, 3)", "gaussian", 2),
        ("y ~ poly(x, 2)", "y ~ poly(x, 3)", "poisson", 1),
        ("y ~ week", "y ~ 0 + factor(week) + (1 | id)", "gaussian", 3),
        ("level ~ week", "level ~ factor(week)", "ordinal", 2),
        ("level ~ week", "level ~ factor(week)", "nominal", 4),
        ("y ~ week", "y ~ poly(x, 3)", "gaussian", None),
    ],
)
def test_nesting_goes_by_the_span_of_the_columns(smaller, larger, family, df):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "week": rng.integers(4, size=200)})
    data = data.assign(id=rng.integers(20, size=200), level=rng.integers(3, size=200))
    data["y"] = rng.poisson(1 + data["id"] % 5)
    fits = [lt.regression(formula, data, family=family) for formula in (smaller, larger)]
    if df is None:
        with pytest.warns(lt.LatentiaWarning, match="not nested"):
            lt.compare(*fits)
    else:
        test = lt.compare(*fits).iloc[1]
        assert test["df_diff"] == df
        assert test["chisq_diff"] == pytest.approx(2 * (fits[1].loglik - fits[0].loglik))
