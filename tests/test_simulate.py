"""Simulated data have the moments that their model implies, and refit to its parameters."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from every_fit import CASES, each
from every_fit.classes import ITEMS, people
from pandas.testing import assert_frame_equal
from scipy.stats import norm

import latentia as lt
from latentia.errors import quietly
from latentia.studies import refits

N = 100_000
FACTOR = "f =~ 0.8*x1 + 0.7*x2 + -0.6*x3"
LOADINGS = np.array([0.8, 0.7, -0.6])


def test_the_moments_are_those_of_the_syntax():
    data = lt.simulate(FACTOR + "\nf ~ 0.5*z\nz ~~ 4*z\nx1 ~~ 0.2*x2\nx3 ~~ 0.5*x3\nz ~ 2*1\nx1 ~ 3*1", N)
    cov = 2 * np.outer(LOADINGS, LOADINGS) + [[1, 0.2, 0], [0.2, 1, 0], [0, 0, 0.5]]
    assert list(data) == ["x1", "x2", "x3", "z"]
    np.testing.assert_allclose(data.cov().iloc[:3, :3], cov, atol=0.04)
    np.testing.assert_allclose(data.cov()["z"], [*(2 * LOADINGS), 4], atol=0.06)
    np.testing.assert_allclose(data.mean(), [3.8, 0.7, -0.6, 2], atol=0.025)


def test_standardized_values_are_the_standardized_solution():
    model = FACTOR + "\ng =~ 0.5*y1 + 0.6*y2 + 0.7*y3\ng ~ 0.4*f + 0.3*z\nf ~ 0.2*z\nx1 ~~ 0.3*y1"
    data = lt.simulate(model, N, standardized=True)
    np.testing.assert_allclose(data.var(), 1, atol=0.02)
    fit = lt.sem("f =~ x1 + x2 + x3\ng =~ y1 + y2 + y3\ng ~ f + z\nf ~ z\nx1 ~~ y1", data)
    found = fit.estimates(standardized=True)["std_all"][:10]
    np.testing.assert_allclose(found, [*LOADINGS, 0.5, 0.6, 0.7, 0.4, 0.3, 0.2, 0.3], atol=0.02)


def test_ordinal_items_are_cut_at_their_thresholds():
    data = lt.simulate(FACTOR + "\nx1 | 0.5*t1", N, thresholds=[-1, 0, 1.5])
    assert data["x2"].dtype == pd.CategoricalDtype([1, 2, 3, 4], ordered=True)
    shares = data["x2"].value_counts(normalize=True, sort=False).cumsum()[:3]
    np.testing.assert_allclose(shares, norm.cdf([-1, 0, 1.5]), atol=0.005)
    assert (data["x1"] == 1).mean() == pytest.approx(norm.cdf(0.5), abs=0.005)
    np.testing.assert_allclose(lt.cfa("f =~ x1 + x2 + x3", data, std_lv=True).est[:3], LOADINGS, atol=0.02)


def test_gaps_are_completely_at_random_or_depend_on_a_variable():
    model = "y ~ 0.6*x + 5*1\nw ~ 0.5*y\nx ~ 10*1\nx ~~ 4*x"
    random, caused = (lt.simulate(model, N, missing_rate=0.3, missing_by=by) for by in (None, "x"))
    for data in (random, caused):
        np.testing.assert_allclose(data.isna().mean()[["y", "w", "x"]], [0.3, 0.3, 0], atol=0.006)
    assert random["y"].mean() == pytest.approx(11, abs=0.03)
    # E[x | observed] = μ − ρ σ φ(c) / Φ(c)
    shift = 0.7 * 2 * norm.pdf(norm.ppf(0.7)) / 0.7
    assert caused["y"].mean() == pytest.approx(11 - 0.6 * shift, abs=0.03)
    assert lt.sem("y ~ x\nw ~ y", caused[:20_000]).est[0] == pytest.approx(0.6, abs=0.02)


def test_groups_have_their_own_values_sizes_and_order():
    data = lt.simulate("y ~ c(0.2, 0.8)*x", {"treated": 30_000, "control": 10_000}, group="arm")
    assert data["arm"].value_counts(sort=False).to_dict() == {"treated": 30_000, "control": 10_000}
    slopes = lt.sem("y ~ x", data, group="arm").estimates().query("op == '~'")
    assert slopes.set_index("group")["est"].to_dict() == pytest.approx(
        {"treated": 0.2, "control": 0.8}, abs=0.03
    )
    blocks = lt.simulate("group: b\ny ~ 0.2*x\ngroup: a\ny ~ 0.8*x", 40_000, groups=[3, 1])
    np.testing.assert_array_equal(blocks["y"], data["y"])


def test_a_product_is_that_of_its_factors():
    data = lt.simulate("m ~ 0.5*x + 1*1\ny ~ 0.3*m + 0.2*w + 0.4*m:w", N)
    assert sorted(data) == ["m", "w", "x", "y"]
    fit = lt.sem("m ~ x\ny ~ m + w + m:w", data)
    np.testing.assert_allclose(fit.est[:4], [0.5, 0.3, 0.2, 0.4], atol=0.015)
    np.testing.assert_allclose(
        lt.sem("y ~ m + w + m:w", data).simulate().cov(), data[["y", "m", "w"]].cov(), atol=0.03
    )


def test_frequencies_decide_how_often_covariates_are_drawn():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "count": [6000, 3000, 300, 700]})
    data = lt.regression("y ~ x", table, family="binomial", frequency="count").simulate()
    assert len(data) == 10_000
    np.testing.assert_allclose(data.value_counts(["x", "y"]).sort_index(), table["count"], atol=150)


def test_the_seed_decides_the_rows():
    assert_frame_equal(lt.simulate(FACTOR, 50, seed=3), lt.simulate(FACTOR, 50.0, seed=3.0))
    assert not lt.simulate(FACTOR, 50, seed=3).equals(lt.simulate(FACTOR, 50))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("f =~ x1 + x2", {}, "'f=~x2' no population value"),
        ("y ~ b*x", {}, r"0.5\*b\*x"),
        ("x ~~ 1.2*y", {}, "covariances among 'x' and 'y' are impossible"),
        ("x ~~ -1*x", {}, "variance of 'x' is negative"),
        ("y ~ 0.9*x + 0.9*z", {"standardized": True}, "paths to 'y' explain more"),
        ("y ~ 0.5*x\ny ~~ 2*y", {"standardized": True}, "needs variances of 1"),
        ("y ~ 1*x\nx ~ 1*y", {}, "feedback"),
        ("y ~ 0.5*x + 0.5*x:y", {}, "its own factors"),
        (FACTOR, {"thresholds": [1, 0]}, "increasing"),
        (FACTOR, {"thresholds": {"X1": [0]}}, "Did you mean 'x1'"),
        (FACTOR, {"missing_rate": 1.5}, "missing_rate must be"),
        (FACTOR, {"missing_by": "x1"}, "missing_rate"),
        (FACTOR, {"missing_rate": {"x1": 0.1, "x2": 0.1}, "missing_by": "x1"}, "complete"),
        (FACTOR, {"n": 10**8 * 2}, "limit"),
        (FACTOR, {"n": 0}, "n must be"),
        (FACTOR, {"group": "g"}, "needs a population that has them"),
        (FACTOR, {"executor": object()}, "no draws or starts"),
        ("y ~ c(0.1, 0.2)*x", {"n": [5, 5, 5]}, "2 values, but there are 3 groups"),
        ("level: 1\ny ~~ 1*y\nlevel: 2\ny ~~ 1*y", {}, "two-level fit"),
    ],
)
def test_an_unusable_population_is_refused(model, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.simulate(model, **options)


def refitted(fit, data, **changes):
    with quietly():
        return refits.same_call(fit, None, changes)(data)


def assert_recovers(fit, again):
    """Within 4.5 standard errors of the new fit, and a little more for estimates on a bound."""
    again = refits.Plan(None, None, [], fit, 0.05, 0)._matched(again)
    truth, free = refits.values_in(fit, again, True)[0], again.se > 0
    assert free.any()
    assert (np.abs(again.est - truth)[free] < 4.5 * again.se[free] + 1e-3).all()


@each("fit")
def test_every_fit_simulates_rows_like_its_data(case):
    if "simulate" in case.refuses:
        with pytest.raises(lt.ModelError):
            case.result.simulate()
        return
    data = case.result.simulate(seed=1)
    assert_frame_equal(data, case.result.simulate(seed=1))
    assert not data.equals(case.result.simulate(seed=2))
    sent = pickle.loads(pickle.dumps(refits.Sampler.of(case.result, list(data))))
    assert_frame_equal(sent(None, 1), data)
    if isinstance(case.data, pd.DataFrame):
        for name in data:
            is_text = not pd.api.types.is_numeric_dtype(case.data[name].dtype)
            assert not is_text or set(data[name].dropna()) <= set(case.data[name])


@pytest.mark.parametrize(
    "name",
    [
        *(
            "cfa",
            "cfa_fiml",
            "cfa_groups",
            "cfa_survey",
            "cfa_ordinal",
            "cfa_moments",
            "sem",
            "sem_two_level",
        ),
        *(
            "growth",
            "sam",
            "efa",
            "efa_ordinal",
            "lca",
            "lca_membership",
            "lca_groups",
            "lca_mixed",
            "lpa",
            "mixture",
        ),
    ],
)
def test_simulated_rows_refit_to_the_same_parameters(name):
    fit = CASES[name].result
    assert_recovers(fit, refitted(fit, fit.simulate(10_000, seed=2)))


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: lt.lca(data, 2, items=ITEMS, direct={"a": "age"}, dependent=[["b", "c"]], n_starts=8),
        lambda data: lt.lca(
            data, 2, items=["a", "b", "c", "rating", "word"], family={"rating": "ordinal"}, n_starts=8
        ),
        lambda data: lt.lca(data, 2, items=ITEMS, membership="age", frequency="k", n_starts=8),
        lambda data: lt.lpa(data, 2, items=["u", "v"], covariance="VVV", group="sex", n_starts=8),
        lambda data: lt.mixture("visits ~ sex + offset(log(k))", data, 2, family="poisson", n_starts=8),
        lambda data: lt.mixture("log(z) ~ age", data, 2, subject="id", n_starts=8),
        lambda data: lt.mixture("cbind(total, five - total) ~ age", data, 2, family="binomial", n_starts=8),
        lambda data: lt.mixture("word == 'yes' ~ age", data, 1, family="binomial"),
        lambda data: lt.sem(
            "f =~ a + b + rating + u\nf ~ age + e", data, ordered=["a", "b", "rating"], group="sex"
        ),
        lambda data: lt.sem("level: 1\nu ~ age\nlevel: 2\nu ~ site", data, cluster="id"),
    ],
)
def test_every_kind_of_outcome_comes_back_in_its_own_codes(fit):
    data = people().sort_values("u").reset_index(drop=True)
    data = data.assign(
        rating=(data["v"] // 1.5).clip(0, 2) * 2 + 1,
        word=np.where(data["d"] == 1, "yes", "no"),
        k=1 + np.arange(400) % 2,
        id=np.arange(400) // 4,
        site=np.arange(400) // 4 % 3,
        z=np.exp(data["y"]),
        total=data[ITEMS].sum(axis=1),
        five=5,
    )
    data["u"] += np.random.default_rng(0).normal(size=400)
    with quietly():
        fit = fit(data)
    simulated = fit.simulate(4000, seed=3)
    for name in {"rating", "word", "e", "site", "sex"} & set(simulated):
        assert set(simulated[name]) == set(data[name])
    assert_recovers(fit, refitted(fit, simulated))


@pytest.mark.parametrize(
    ("name", "column"), [("sem", "ageyr"), ("lca_membership", "age"), ("mixture", "age")]
)
def test_covariates_are_the_fitted_ones_or_those_of_data(name, column):
    fit, data = CASES[name].result, CASES[name].data
    np.testing.assert_array_equal(fit.simulate()[column], data[column])
    np.testing.assert_array_equal(fit.simulate(data=data[5:9])[column], data[column][5:9])
    assert len(fit.simulate(1000, data=data[5:9])) == 1000
    fit.save(file := io.BytesIO())
    loaded = lt.load(io.BytesIO(file.getvalue()))
    assert_frame_equal(loaded.simulate(data=data), fit.simulate(data=data))
    with pytest.raises(lt.DataError, match="simulate\\(data=rows\\)"):
        loaded.simulate()
    with pytest.raises(lt.DataError, match="missing"):
        fit.simulate(data=data.assign(**{column: np.nan}))


@pytest.mark.parametrize("name", ["cfa_groups", "cfa_ordinal", "sem_two_level", "lca_groups", "lpa", "pool"])
def test_a_loaded_fit_without_covariates_simulates_the_same_rows(name):
    CASES[name].result.save(file := io.BytesIO())
    loaded = lt.load(io.BytesIO(file.getvalue()))
    assert_frame_equal(loaded.simulate(), CASES[name].result.simulate())
    assert len(loaded.simulate(1)) == (6 if name == "sem_two_level" else 1)
