"""What a mixed model refuses, and what it names."""

import numpy as np
import pandas as pd
import pytest
from mixed_data import visits

import latentia as lt

DATA = visits().assign(
    one="a",
    row=lambda rows: np.arange(len(rows)),
    twice=lambda rows: 2 * rows["x"],
    trait=lambda rows: rows["id"] % 2,
    visit=lambda rows: "week " + rows["week"].astype(str),
    phase=lambda rows: rows["week"] + 5 * (rows["id"] % 2),
    sign=lambda rows: rows["x"] > 0,
)
SERIES = {"subject": "id", "time": "week"}


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | one)", {}, "'one' has one level"),
        ("y ~ x + (1 | row)", {}, "'row' has one row per level"),
        ("binary ~ x + (1 | row)", {"family": "binomial"}, "'row' has one row per level"),
        ("trait ~ x + (1 | id)", {"family": "binomial"}, "'trait' never varies within a level of 'id'"),
        ("sign ~ x + (1 | id)", {"family": "binomial"}, "complete separation"),
        ("y ~ x + (0 + visit | id)", {}, "no more rows than random effects"),
        ("y ~ x + (1 | idd)", {}, "Did you mean 'id'"),
        ("y ~ x + twice + (1 | id)", {}, "'twice' is collinear with 'x'"),
        ("y ~ x + (x + twice | id)", {}, "'twice' is collinear with 'x'"),
        ("y ~ x + (1 | id) + (week | id)", {}, "is in two bars"),
        ("y ~ x + (factor(id) | site)", {}, "the limit is 50"),
        ("binary ~ x + (1 | id)", {"family": "binomial", "reml": True}, "reml is for linear mixed models"),
        (
            "binary ~ (1 | id) + (1 | rater)",
            {"family": "binomial", "n_quad": 5},
            "needs a single grouping factor",
        ),
        ("binary ~ (x + week | id)", {"family": "binomial", "n_quad": 50}, "more than 100,000 nodes"),
        ("y ~ x + (1 | id) + (1 | rater)", {"se": "robust"}, "needs independent units"),
        ("y ~ x + (1 | id)", {"cluster": "rater"}, "'rater'"),
        ("y ~ x + (1 | id)", {"dispersion": "power"}, "power of the mean cannot go with"),
        ("y ~ x", {"between": "arm"}, "between models the SD of a random effect"),
        ("y ~ x + (1 | id)", {"subject": "id"}, "subject and time go with residual"),
        ("y ~ x", {"residual": "ar1"}, "subject='id', time='visit'"),
        ("y ~ x", {"residual": "toeplitz", **SERIES}, "unstructured"),
        (
            "count ~ x",
            {"residual": "ar1", "family": "poisson", **SERIES},
            "residual is for linear mixed models",
        ),
        ("y ~ x", {"residual": "ar1", "subject": "id", "time": "visit"}, "needs the order of the visits"),
        ("y ~ x", {"residual": "ar1", "subject": "site", "time": "week"}, "has two rows at 'week'"),
        ("y ~ x + (1 | rater)", {"residual": "ar1", **SERIES}, "nested, not crossed"),
        (
            "y ~ x",
            {"residual": "unstructured", "subject": "id", "time": "phase"},
            "no subject has both the visits",
        ),
        ("y ~ x", {"residual": "unstructured", "subject": "id", "time": "x"}, "the limit is 40"),
        ("y ~ x + (week | id)", {"residual": "unstructured", "time": "week"}, "cannot be told apart"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.regression(formula, DATA, **options)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("count ~ x + (1 | row)", {"family": "poisson"}, "measures overdispersion"),
        ("y ~ x + (1 | arm)", {}, "only 2 levels"),
        ("y ~ x + (1 | id)", {"residual": "unstructured", "time": "visit"}, "is a part of the unstructured"),
        ("y ~ x + (arm | id)", {}, "not identified"),
        ("y ~ x + (1 | id) + (1 | site:id)", {}, "not identified"),
        ("count ~ x + (1 | id) + (1 | site:id)", {"family": "poisson"}, "not identified"),
        ("binary ~ x + (1 | id)", {"family": "binomial", "max_iter": 1}, "did not converge"),
    ],
)
def test_warnings(formula, options, message):
    with pytest.warns(lt.LatentiaWarning) as raised:
        lt.regression(formula, DATA, **options)
    assert any(message in str(warning.message) for warning in raised)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_variance_of_zero_is_held_and_named(family):
    data = pd.DataFrame({"y": np.tile([0, 1, 1, 0, 1], 20), "id": np.repeat(np.arange(20), 5)})
    with pytest.warns(lt.LatentiaWarning, match=r"singular fit: the variance of 'id.\(Intercept\)' is 0"):
        fit = lt.regression("y ~ (1 | id)", data, family=family)
    assert (fit.converged, len(fit.warnings)) == (True, 1)
    assert fit.loglik == pytest.approx(lt.regression("y ~ 1", data, family=family).loglik)
    assert (fit.est[-1], np.isnan(fit.se[-1]), fit.icc()["est"][0]) == (0, True, 0)
    assert lt.compare(fit, lt.regression("y ~ 1", data, family=family))["pvalue"].iloc[1] == pytest.approx(
        1, abs=1e-4
    )


def test_a_category_without_events_is_named():
    data = DATA.assign(binary=DATA["binary"] * (DATA["week"] < 4))
    with pytest.warns(lt.LatentiaWarning, match="quasi-complete separation.*'binary~visitweek 4'"):
        fit = lt.regression("binary ~ x + visit + (1 | id)", data, family="binomial")
    assert fit.loglik == pytest.approx(
        lt.regression("binary ~ x + visit + (1 | id)", data[data["week"] < 4], family="binomial").loglik,
        abs=1e-3,
    )
    assert np.isnan(fit.se).tolist() == [False] * 5 + [True, False]


def test_zero_inflation_that_vanishes_leaves_the_other_errors():
    data = DATA.assign(count=np.random.default_rng(0).binomial(6, 0.2 + 0.1 * (DATA["id"] % 5)))
    with pytest.warns(lt.LatentiaWarning, match="zero-inflation probability of 0"):
        fit = lt.regression("count ~ x + (1 | id)", data, family="poisson", zero_inflation="1", n_quad=5)
    plain = lt.regression("count ~ x + (1 | id)", data, family="poisson", n_quad=5)
    assert len(fit.warnings) == 1
    np.testing.assert_allclose(fit.se[[0, 1, 3]], plain.se, rtol=1e-4)


def test_terms_that_explain_nearly_everything():
    fit = lt.regression("y ~ x + (week | id)", DATA)
    close = lt.regression("y ~ x + (week | id)", DATA.assign(y=DATA["y"] + 1e6 * DATA["x"]))
    np.testing.assert_allclose(close.se, fit.se, rtol=1e-5)


def test_rows_without_a_group_or_a_slope_are_counted():
    data = DATA.assign(id=DATA["id"].mask(DATA["row"] < 3), week=DATA["week"].mask(DATA["row"] == 9))
    fit = lt.regression("y ~ x + (week | id)", data)
    assert fit.rows.dropped == {"a missing covariate": 1, "a missing group": 3}
    assert fit.predict()["y"].isna().sum() == 4


@pytest.mark.filterwarnings("ignore:singular fit")
def test_averages_comparisons_and_simulation_use_the_groups_weights():
    data = DATA.assign(times=1 + 4 * (DATA["id"] % 3 == 0)).sample(frac=1, random_state=0)
    repeated = data.loc[data.index.repeat(data["times"])]
    repeated["id"] = 10 * repeated["id"] + repeated.groupby(level=0).cumcount()
    formulas = ["y ~ x * week + (1 | id)", "y ~ x + (1 | id)"]
    weighted = [lt.regression(formula, data, frequency="times") for formula in formulas]
    plain = [lt.regression(formula, repeated) for formula in formulas]
    pd.testing.assert_frame_equal(weighted[0].marginal_effects(), plain[0].marginal_effects(), rtol=1e-3)
    np.testing.assert_allclose(lt.compare(*weighted)["chisq_diff"], lt.compare(*plain)["chisq_diff"], 1e-5)
    assert weighted[0].simulate()["id"].nunique() == repeated["id"].nunique()
    heavy = weighted[0].simulate(3000)["x"].isin(data.query("times == 5")["x"]).mean()
    assert heavy == pytest.approx((repeated["times"] == 5).mean(), abs=0.03)


def test_a_loaded_fit_says_which_errors_need_its_rows(tmp_path):
    lt.regression("y ~ x + (1 | id)", DATA).save(tmp_path / "fit")
    loaded = lt.load(tmp_path / "fit")
    with pytest.raises(lt.DataError, match="Use random=False"):
        loaded.predict(DATA, se=True)
    assert loaded.predict(DATA, se=True, random=False).notna().all(axis=None)


def test_a_code_for_a_missing_group_is_named():
    data = DATA.assign(id=DATA["id"].mask(DATA["row"] % 20 == 0, -999))
    with pytest.raises(lt.DataError, match="'id' holds -999"):
        lt.regression("y ~ x + (1 | id)", data)
    for na_values in ({"id": [-999]}, [-999]):
        assert lt.regression("y ~ x + (1 | id)", data, na_values=na_values).n_obs == (data["id"] >= 0).sum()
    assert lt.regression("y ~ x + (1 | id)", data, na_values={"id": []}).n_obs == len(data)


@pytest.mark.parametrize("is_spread", [False, True])
def test_overdispersion_within_groups_is_diagnosed(is_spread):
    rng, groups = np.random.default_rng(0), np.arange(400) // 8
    means = np.exp(1.5 + rng.normal(size=50)[groups]) * (rng.gamma(2, 0.5, 400) if is_spread else 1)
    data = pd.DataFrame({"count": rng.poisson(means), "id": groups})
    found = lt.regression("count ~ (1 | id)", data, family="poisson").diagnose()
    assert ("overdispersion" in [finding.kind for finding in found]) == is_spread
