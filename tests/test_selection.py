"""Selection, endogenous treatment and the bivariate probit, against plain formulas and simulated truth."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from selection_data import workers

import latentia as lt

FIRST = "d ~ x + z"
MODELS = {
    "heckman": lambda data, **more: lt.heckman(FIRST, "log(wage) ~ x", data, **more),
    "two_step": lambda data, **more: lt.heckman(FIRST, "log(wage) ~ x", data, method="two_step", **more),
    "binary": lambda data, **more: lt.heckman(FIRST, "b ~ x", data, family="binomial", **more),
    "treatment": lambda data, **more: lt.treatment_effect(FIRST, "y ~ d + x", data, **more),
    "treatment_steps": lambda data, **more: lt.treatment_effect(
        FIRST, "y ~ d + x", data, method="two_step", **more
    ),
    "propensity": lambda data, **more: lt.treatment_effect(FIRST, "y ~ d + x", data, propensity=True, **more),
    "biprobit": lambda data, **more: lt.biprobit(FIRST, "b ~ x", data, **more),
    "recursive": lambda data, **more: lt.biprobit(FIRST, "cured ~ d + x", data, **more),
}
each = pytest.mark.parametrize("name", MODELS)


def table(fit, **more):
    return fit.estimates(**more).set_axis([row.name for row in fit.parameters])


def truth(name, data):
    values = {"d~z": 0.9, "log(wage)~x": 0.7, "log(wage)~1": 1, "b~x": 0.7, "y~d": 0.8, "cured~d": -0.6}
    values |= {"y~d.propensity": 0.4} | ({} if "step" in name else {"rho": 0.5, "sigma": 2})
    if name == "recursive":
        index = 0.2 + 0.7 * data["x"]
        values["ate"] = np.mean(stats.norm.cdf(index - 0.6) - stats.norm.cdf(index))
    return pd.Series(values)


def coverage(name, seeds):
    """Each value's share of 95% intervals that hold the truth."""
    hits = []
    for seed in seeds:
        data = workers(1000, seed, kappa=0.4 * (name == "propensity"))
        found = table(MODELS[name](data, n_starts=1)).join(truth(name, data).rename("true"), how="inner")
        hits.append(found["true"].between(found["ci_lower"], found["ci_upper"]))
    return pd.concat(hits, axis=1).mean(axis=1)


@pytest.mark.parametrize("name", ["binary", "treatment_steps", "propensity", "recursive"])
def test_intervals_cover_the_truth(name):
    """A right interval falls below this with a chance of 0.3%."""
    assert coverage(name, range(40)).min() >= 34 / 40


def test_the_likelihood_with_a_propensity_is_the_plain_one():
    data = workers(kappa=0.4)
    est = table(fit := MODELS["propensity"](data))["est"]
    index, kappa = est["d~1"] + est["d~x"] * data["x"] + est["d~z"] * data["z"], est["y~d.propensity"]
    residual = data["y"] - est["y~1"] - est["y~x"] * data["x"] - est["y~d"] * data["d"] - kappa * index
    variance = est["y~~y"] + 2 * kappa * est["d~~y"] + kappa**2
    slope = (kappa + est["d~~y"]) / variance
    given = (index + slope * residual) / np.sqrt(1 - slope**2 * variance)
    plain = stats.norm.logpdf(residual, 0, variance**0.5) + stats.norm.logcdf((2 * data["d"] - 1) * given)
    assert fit.loglik == pytest.approx(plain.sum(), abs=1e-8)


@pytest.mark.parametrize("name", ["two_step", "treatment_steps"])
def test_the_corrected_covariance_and_the_sandwich_agree_when_the_model_holds(name):
    data = workers(60_000, rho=0.85)
    plain, robust = (MODELS[name](data, se=se).vcov().to_numpy() for se in ("standard", "robust"))
    scales = np.outer(np.diag(plain), np.diag(plain)) ** 0.5
    assert np.abs(plain / scales)[:3, 3:].max() > 0.25
    assert_allclose(robust / scales, plain / scales, atol=0.04)


@pytest.mark.parametrize("name", ["heckman", "two_step", "recursive"])
def test_the_bootstrap_agrees_with_the_sandwich(name):
    data = workers(700)
    drawn, robust = MODELS[name](data, se="bootstrap", bootstrap=200), MODELS[name](data, se="robust")
    known = robust.se > 0
    assert_allclose(drawn.se[known], robust.se[known], rtol=0.2)
    assert (drawn.se > 0).all()
    assert (drawn.estimates(interval="bca")["ci_lower"] < drawn.est).all()


@each
def test_frequencies_are_repeated_rows_and_threads_do_not_matter(name):
    data = workers(400).assign(count=np.arange(400) % 3)
    counted = MODELS[name](data, frequency="count", n_jobs=1)
    repeated = MODELS[name](data.loc[data.index.repeat(data["count"])])
    assert_allclose([counted.est, counted.se], [repeated.est, repeated.se], atol=1e-5)
    assert_allclose(counted.effects()[["est", "se"]], repeated.effects()[["est", "se"]], atol=1e-5)
    assert (counted.est == MODELS[name](data, frequency="count", n_jobs=2).est).all()


@each
def test_simulated_rows_give_the_fit_back(name):
    fit = MODELS[name](workers(1500, kappa=0.4 * (name == "propensity")))
    again = MODELS[name](fit.simulate(10_000, seed=1))
    assert np.nanmax(np.abs(again.est - fit.est) / again.se) < 3.8


def test_units_and_offsets():
    data = workers()
    fit = MODELS["treatment"](data)
    scaled = MODELS["treatment"](data.assign(y=1e9 + 1e5 * data["y"], x=1e-3 * data["x"]))
    assert_allclose(
        table(scaled)["z"][["y~x", "ate", "rho"]], table(fit)["z"][["y~x", "ate", "rho"]], rtol=1e-5
    )
    moved = lt.treatment_effect("d ~ x + z + offset(z)", "y ~ d + x + offset(2 * x)", data)
    assert moved.loglik == pytest.approx(fit.loglik)
    assert_allclose((table(fit)[["est"]] - table(moved)[["est"]])["est"][["d~z", "y~x"]], [1, 2], atol=1e-5)
    assert_allclose(moved.predict(data), fit.predict(), atol=1e-5)


def test_predictions_and_effects_follow_their_formulas():
    data = workers()
    est = table(fit := lt.heckman("d ~ x + z + site", "log(wage) ~ x", data))["est"]
    index = est["d~1"] + est["d~x"] * data["x"] + est["d~z"] * data["z"]
    index += data["site"].map({"a": 0, "b": est["d~siteb"], "c": est["d~sitec"]})
    mills, mean = (
        stats.norm.pdf(index) / stats.norm.cdf(index),
        est["log(wage)~1"] + est["log(wage)~x"] * data["x"],
    )
    found, covariance = fit.predict(), est["d~~log(wage)"]
    assert_allclose(found["if_selected"], mean + covariance * mills)
    share = found["probability"]
    assert_allclose(share * found["if_selected"] + (1 - share) * found["if_unselected"], mean, atol=1e-10)
    assert est["selection_bias"] == pytest.approx(covariance * mills[data["d"] == 1].mean())
    effects = fit.effects().set_index(["lhs", "rhs"])
    assert effects["est"]["probability", "z"] == pytest.approx(est["d~z"] * stats.norm.pdf(index).mean())
    assert effects["se"]["outcome", "x"] == pytest.approx(table(fit)["se"]["log(wage)~x"], rel=1e-6)
    sites = [fit.predict(data.assign(site=site))["probability"].mean() for site in "ac"]
    assert effects["est"]["probability", "sitec"] == pytest.approx(sites[1] - sites[0])
    assert fit.predict(data.assign(x=0), se=True)["outcome_se"][0] == pytest.approx(
        table(fit)["se"]["log(wage)~1"]
    )


def test_average_treatment_effects():
    data = workers()
    est = table(lt.treatment_effect(FIRST, "y ~ d * x", data))["est"]
    means = data["x"].mean(), data["x"][data["d"] == 1].mean()
    assert_allclose(est[["ate", "att"]], est["y~d"] + est["y~d:x"] * np.array(means))
    words = data.assign(d=data["d"].map({0: "no", 1: "yes"}))
    est = table(lt.biprobit(FIRST, "cured ~ d + x", words))["est"]
    treated = data[data["d"] == 1]
    first, second = (
        est["d~1"] + est["d~x"] * treated["x"] + est["d~z"] * treated["z"],
        est["cured~1"] + est["cured~x"] * treated["x"],
    )
    pair = stats.multivariate_normal(cov=[[1, est["rho"]], [est["rho"], 1]])
    low, high = (pair.cdf(np.column_stack([first, second + shift])) for shift in (0, est["cured~dyes"]))
    assert est["att"] == pytest.approx(np.mean((high - low) / stats.norm.cdf(first)), abs=1e-4)


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_the_search_finds_the_highest_of_several_maxima():
    gains = []
    for seed, n in [*((seed, 150) for seed in range(12)), (0, 4500)]:
        data = workers(n, seed, rho=0.8)
        fit = lt.treatment_effect("d ~ x", "y ~ d + x", data)
        assert fit.loglik > fit.profile(np.linspace(-0.95, 0.95, 12).tolist())["logl"].max() - 1e-6, seed
        gains.append(fit.loglik - lt.treatment_effect("d ~ x", "y ~ d + x", data, n_starts=1).loglik)
    assert max(gains) > 0.1


def test_only_values_in_the_likelihood_are_checked():
    data = workers().assign(w=lambda rows: np.exp(rows["x"]))
    fit = lt.heckman(FIRST, "log(wage) ~ log(w)", data)
    for filler in (np.nan, np.inf, -99.0, 0.0):
        other = data.assign(**{name: data[name].where(data["d"] == 1, filler) for name in ("wage", "w")})
        found = lt.heckman(FIRST, "log(wage) ~ log(w)", other)
        assert (found.n_obs, found.loglik) == (600, pytest.approx(fit.loglik))
        assert found.predict()["outcome"].isna().equals(data["d"] == 0)
    with pytest.raises(lt.DataError, match=r"log\(wage\).* is -inf in row"):
        MODELS["heckman"](data.assign(wage=data["wage"].mask(data.index == data["d"].idxmax(), 0)))


def test_a_row_with_one_outcome_is_used():
    data = workers()
    gaps = data.assign(d=data["d"].mask(data.index < 30), b=data["b"].mask(data.index.isin(range(20, 60))))
    fit, whole = MODELS["biprobit"](gaps), MODELS["biprobit"](data)
    cells = fit.predict(data)
    fits = [gaps[name].fillna(value) == value for name in "db" for value in (0, 1)]
    plain = sum(cells[f"p{d}{b}"] * (fits[d] & fits[2 + b]) for d in (0, 1) for b in (0, 1))
    assert (fit.n_obs, fit.loglik) == (590, pytest.approx(np.log(plain).sum()))
    with pytest.raises(lt.DataError):
        lt.compare(fit, whole)
    assert lt.compare(whole, lt.biprobit(FIRST, "b ~ 1", data))["pvalue"].iloc[1] < 1e-6


@pytest.mark.parametrize("name", ["heckman", "treatment", "biprobit"])
@pytest.mark.parametrize("rho", [-1, 1])
def test_a_correlation_at_its_bound_is_named(name, rho):
    with pytest.warns(lt.LatentiaWarning, match=f"correlation of the errors is at \\{rho:+}"):
        fit = MODELS[name](workers(200, rho=rho))
    assert fit.converged
    assert np.isnan(table(fit)["se"]["rho"])


@pytest.mark.parametrize("name", ["ml", "two_step"])
def test_separation_is_named(name):
    data = workers().assign(sure=lambda rows: rows["d"] * (rows.index < 40))
    with pytest.warns(lt.LatentiaWarning) as caught:
        fit = lt.heckman("d ~ x + z + sure", "y ~ x", data, method=name)
    assert any("separation" in str(each.message) and "'d~sure'" in str(each.message) for each in caught)
    assert table(fit)["se"][["d~sure", "d~z"]].isna().tolist() == [True, False]


def test_identification_by_normality_is_named():
    with pytest.warns(lt.LatentiaWarning, match="normality alone"):
        lt.heckman(FIRST, "y ~ x + z", workers())
    with pytest.warns(lt.LatentiaWarning, match="mostly on normality"):
        lt.heckman("d ~ x + z + site", "y ~ x + z", workers())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: lt.treatment_effect(FIRST, "y ~ x", data), "lacks the treatment 'd'"),
        (lambda data: lt.treatment_effect("d ~ x", "y ~ d + x", data, propensity=True), "not identified"),
        (lambda data: lt.biprobit("d ~ b", "b ~ x", data), "the outcome of second"),
        (lambda data: lt.biprobit(FIRST, "d ~ x", data), "both model"),
        (lambda data: lt.heckman("site ~ x", "y ~ x", data), "two values"),
        (lambda data: lt.heckman(FIRST, "y ~ d", data), "constant"),
        (lambda data: lt.heckman(FIRST, "y ~ x", data.assign(y=2 * data["x"])), "exactly"),
        (lambda data: lt.heckman(FIRST, "y ~ x", data.assign(y=np.nan)), "none of the rows"),
        (lambda data: lt.heckman(FIRST, "y ~ xx", data), "outcome uses 'xx'"),
        (lambda data: lt.heckman("d ~ site", "y ~ site", data, method="two_step"), "collinear"),
        (lambda data: MODELS["binary"](data, method="two_step"), "needs method='ml'"),
        (lambda data: MODELS["two_step"](data, n_starts=3), "needs method='ml'"),
        (lambda data: MODELS["heckman"](data).profile(1), "within"),
    ],
)
def test_what_cannot_be_fitted_is_refused(call, message):
    with pytest.raises(lt.LatentiaError, match=message):
        call(workers())


@pytest.mark.parametrize("kind", ["effects", "profile"])
def test_the_other_plots(kind):
    figure = MODELS["recursive"](workers()).plot(kind)
    plt.close(figure)
    assert figure.axes[0].has_data()


@pytest.mark.parametrize("name", ["binary", "biprobit"])
def test_a_correlation_just_short_of_its_bound_is_named(name):
    with pytest.warns(lt.LatentiaWarning, match="can hardly be told from -1"):
        fit = MODELS[name](workers(rho=-1))
    assert not fit.held.any()


def test_a_treatment_effect_has_the_errors_of_the_plain_likelihood():
    """Exact, where a count of covering intervals only finds gross faults."""
    data = workers(1000)
    found = table(MODELS["treatment"](data)).set_index(["lhs", "rhs"]).sort_index()
    keys = [("d", ""), ("d", "x"), ("d", "z"), ("y", ""), ("y", "d"), ("y", "x"), ("sigma", ""), ("rho", "")]
    est, se = found.loc[keys, ["est", "se"]].to_numpy().T
    x, z, d, y = data[["x", "z", "d", "y"]].to_numpy().T

    def loglik(p):
        standard = (y - p[3] - p[4] * d - p[5] * x) / p[6]
        given = (p[0] + p[1] * x + p[2] * z + p[7] * standard) / np.sqrt(1 - p[7] ** 2)
        return np.sum(stats.norm.logpdf(standard) - np.log(p[6]) + stats.norm.logcdf((2 * d - 1) * given))

    steps = 1e-4 * np.eye(len(est))
    hessian = [
        [loglik(est + a + b) - loglik(est + a - b) - loglik(est - a + b) + loglik(est - a - b) for a in steps]
        for b in steps
    ]
    np.testing.assert_allclose(se, np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / -4e-8))), rtol=1e-4)
