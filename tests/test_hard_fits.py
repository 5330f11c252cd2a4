"""Far origins, bounds and units: the fit is right, or it says why it is not."""

import json

import joint_data
import numpy as np
import pandas as pd
import pytest
from changes import numbers, on_data, rerun
from every_fit import classes
from variants import BINARY, VARIANTS, grouped

import latentia as lt
from latentia.models.latent import origins

QUIET = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")


@pytest.mark.parametrize("name", [name for name in VARIANTS if name.startswith("general")])
def test_moved_origins_give_the_intercepts_of_the_plain_fit(name, monkeypatch):
    change = on_data(lambda data: data.assign(**{own: data[own] + 3 for own in ("x", "y1") if own in data}))
    plain = rerun(VARIANTS[name], change)
    monkeypatch.setattr(origins, "FAR", 1)
    moved = rerun(VARIANTS[name], change)
    assert moved.layout.measures.by_name["x"].origin
    np.testing.assert_allclose(numbers(moved), numbers(plain), rtol=2e-4, atol=1e-4)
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
