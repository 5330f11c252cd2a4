"""Far origins, bounds and units: the fit is right, or it says why it is not."""

import json

import joint_data
import numpy as np
import pandas as pd
import pytest
from changes import numbers, on_data, rerun
from every_fit import classes, structural
from variants import BINARY, VARIANTS, grouped

import latentia as lt
from latentia.specs.latent import origins

QUIET = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")


@pytest.mark.parametrize("name", [name for name in VARIANTS if name.startswith("general")])
def test_moved_origins_give_the_intercepts_of_the_plain_fit(name, monkeypatch):
    change = on_data(lambda data: data.assign(**{own: data[own] + 3 for own in ("x", "y1") if own in data}))
    plain = rerun(VARIANTS[name], change)
    monkeypatch.setattr(origins, "FAR", 1)
    moved = rerun(VARIANTS[name], change)
    assert moved.layout.measures.by_name["x"].origin
    np.testing.assert_allclose(numbers(moved), numbers(plain), rtol=2e-4, atol=1e-4)
    np.testing.assert_allclose(moved.vcov(), plain.vcov(), atol=1e-4)
    if plain.layout.latent:
        np.testing.assert_allclose(moved.predict(), plain.predict(), atol=1e-3)


@QUIET
def test_a_far_covariate_that_cannot_be_moved_is_named():
    data = grouped().assign(year=2000 + np.arange(200) % 7)
    fit = lt.sem("f =~ y1 + y2 + y3\nbinary ~ f + year + f:year", data, family=BINARY)
    assert any("'year' is in a product and far from 0" in message for message in fit.warnings)
    people = classes.people()
    with pytest.raises(lt.DataError, match=r"'age'.*Centre it"):
        lt.sem("visits ~ age", people.assign(age=people["age"] + 2000), family="poisson", n_classes=2)


def test_the_summary_says_when_least_squares_depends_on_an_origin():
    def fit(shift, **options):
        data = grouped().assign(x=lambda rows: rows["x"] + shift)
        model, ordered = "f =~ y1 + y2 + binary + ordinal\nf ~ x", ["binary", "ordinal"]
        return lt.sem(model, data, ordered=ordered, group="g", parameterization="theta", **options)

    for equal, depends in [(["loadings"], False), (["loadings", "thresholds", "intercepts"], True)]:
        near, far = (fit(shift, group_equal=equal) for shift in (0, 30))
        assert ("depend on that origin" in " ".join(repr(near.summary()).split())) == depends
        assert (abs(near.est[3] - far.est[3]) > 1e-4) == depends


@QUIET
@pytest.mark.parametrize("link", ["log", "identity"])
def test_shares_by_a_factor_are_found_under_any_link_or_the_fit_warns(link):
    n_quiet = 0
    for rng in map(np.random.default_rng, range(40)):
        level = rng.integers(4, size=100)
        data = pd.DataFrame({"y": rng.random(100) < rng.random(4)[level], "g": np.array(list("abcd"))[level]})
        fit, shares = (
            lt.regression("y ~ g", data, family="binomial", link=link),
            data.groupby("g")["y"].transform("mean"),
        )
        assert fit.converged or shares.isin([0, 1]).any()
        if fit.converged:
            np.testing.assert_allclose(np.ravel(fit.predict()), shares, atol=1e-5)
        n_quiet += not fit.warnings
    assert n_quiet > 15


def test_a_hazard_under_which_nobody_reaches_entry_has_no_likelihood():
    """The nodes miss the few who would, and dividing by their chance once gave a log-likelihood of 1e220."""
    data = joint_data.visits().assign(entry=lambda rows: rows["end"] / 4)
    fit = lt.joint(joint_data.MODEL, "Surv(entry, end, dead) ~ x", data, time="time")
    params = fit.core_params.copy()
    params[json.loads(fit.spec)["model"]["joint"]["classes"][0]["baseline"]] += 50
    assert np.isnan(lt._core.likelihood_units(fit._problem(), params, fit.runtime)[0]).all()


def test_events_in_a_far_smaller_unit_than_the_measures_are_refused():
    data = joint_data.visits()
    with pytest.raises(lt.DataError, match="Are both in one unit"):
        lt.joint(joint_data.MODEL, joint_data.EVENT, data.assign(end=data["end"] + 1e14), time="time")


@pytest.mark.parametrize("baseline", ["weibull", "piecewise", "spline"])
def test_age_can_be_the_clock(baseline):
    """People enter between 55 and 75, if they live so long."""
    rng, n, edges = np.random.default_rng(2), 250, np.linspace(0, 100, 1001)
    level, slope, entry = rng.normal(1, 0.8, n), rng.normal(0.06, 0.05, n), rng.uniform(55, 75, n)
    hazards = np.diff((edges / 85) ** 7) * np.exp(
        0.7 * (level[:, None] + slope[:, None] * (edges[1:] - 65) - 1)
    )
    death = edges[(hazards.cumsum(axis=1) < rng.exponential(size=(n, 1))).sum(axis=1)] + 0.05
    people = pd.DataFrame(
        {"id": range(n), "entry": entry, "end": np.minimum(death, entry + 10), "dead": death < entry + 10}
    )
    rows = (
        people.merge(pd.DataFrame({"years": np.arange(0, 10, 2)}), how="cross")
        .eval("age = entry + years")
        .query("age < end")
    )
    rows = rows.assign(
        y=level[rows["id"]] + slope[rows["id"]] * (rows["age"] - 65) + rng.normal(0, 0.4, len(rows))
    )
    fit = lt.joint("y ~ age + (age | id)", "Surv(entry, end, dead) ~ 1", rows, time="age", baseline=baseline)
    est, se = numbers(fit).loc["event ~ value(y)"]
    assert est == pytest.approx(0.7, abs=3 * se)
    again = fit.simulate()
    assert (again["end"] > again["entry"]).all()
    assert again.groupby("id")["dead"].first().mean() == pytest.approx(
        rows.groupby("id")["dead"].first().mean(), abs=0.15
    )


def test_a_variance_of_zero_is_held_on_its_bound():
    rng = np.random.default_rng(0)
    answers, counts = (
        pd.DataFrame(own).add_prefix("u")
        for own in (rng.integers(2, size=(300, 6)), rng.poisson(2, (200, 4)))
    )
    with pytest.warns(lt.LatentiaWarning, match="is on its bound") as caught:
        fits = lt.irt(answers, "Rasch"), lt.cfa("f =~ 1*u0 + 1*u1 + 1*u2 + 1*u3", counts, family="poisson")
    assert len(caught) == 2
    assert all(fit.converged and fit.held.sum() == 1 for fit in fits)


@QUIET
def test_unweighted_least_squares_names_units_that_it_cannot_resolve():
    data = structural.scores()
    fit = lt.efa(data.assign(x1=1e5 * data["x1"]), 2, items=structural.ITEMS, estimator="ULS")
    assert "the standard deviation of 'x1' is" in fit.warnings[0]


def test_a_cluster_bootstrap_with_a_dummy_for_each_cluster_keeps_the_slope():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.repeat([f"s{j}" for j in range(25)], 20), "x": rng.normal(size=500)})
    data["y"] = data["x"] + rng.normal(size=500)
    robust = lt.regression("y ~ x + site", data, cluster="site")
    with pytest.warns(lt.LatentiaWarning, match="most bootstrap draws lack some level"):
        fit = lt.regression("y ~ x + site", data, cluster="site", se="bootstrap", bootstrap=400)
    assert fit.se[1] == pytest.approx(robust.se[1], rel=0.15)
    assert fit.vcov().iloc[1, 1] == pytest.approx(fit.se[1] ** 2)
    assert np.isfinite(fit.draws.values[1]).all()
    assert np.isnan(fit.draws.values[2]).mean() > 0.3


def test_covariates_of_different_equations_may_be_collinear():
    rng = np.random.default_rng(0)
    age, level = rng.normal(size=300), rng.normal(0, 0.5, 300)
    data = pd.DataFrame({f"age{j}": age + j for j in range(3)})
    data[["k0", "k1", "k2"]] = rng.poisson(np.exp(level[:, None] + 0.3 * data.to_numpy()))
    fit = lt.sem("i =~ 1*k0 + 1*k1 + 1*k2; k0 ~ b*age0; k1 ~ b*age1; k2 ~ b*age2", data, family="poisson")
    assert fit.estimates().query("op == '~'")["est"].iloc[0] == pytest.approx(0.3, abs=0.1)


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_no_survival_is_predicted_from_before_the_first_entry():
    data = joint_data.visits().assign(
        entry=2.0, end=lambda rows: rows["end"] + 2, time=lambda rows: rows["time"] + 2
    )
    fit = lt.joint(
        "y ~ time + (1 | id)", "Surv(entry, end, dead) ~ x", data, time="time", baseline="piecewise"
    )
    with pytest.raises(lt.ModelError, match="before the earliest entry, 2"):
        fit.predict_survival(data.iloc[:3], [1, 5], at=0)
    assert fit.predict_survival(data.iloc[:1], [5], at=2)["survival"].between(0.05, 0.95).all()
