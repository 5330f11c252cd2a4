"""Bootstrap draws of all three steps, and first steps with groups or mixed indicators."""

import numpy as np
import pandas as pd
import pytest
from study_data import ITEMS, study

import latentia as lt

METHODS = ["ml", "bch", "two_step"]
VARIABLES = {"covariates": "age", "distal": ["score", "relapse"]}


@pytest.fixture(scope="module")
def data():
    return study()


def classes(data, **options):
    return lt.lca(data, 3, **{"items": ITEMS, "n_starts": 10} | options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "design", [{}, {"cluster": "school", "sampling_weights": "weight"}, {"group": "site"}]
)
def test_draws_agree_with_the_sandwich(data, method, design):
    """With 200 draws, a standard error has a Monte Carlo error of 5%."""
    fit = classes(data, **design)
    plain = fit.three_step(**VARIABLES, method=method)
    drawn = fit.three_step(**VARIABLES, method=method, se="bootstrap", bootstrap=200)
    np.testing.assert_array_equal(drawn.est, plain.est)
    np.testing.assert_allclose(drawn.se, plain.se, rtol=0.25)
    np.testing.assert_allclose(drawn.means()["se"], plain.means()["se"], rtol=0.25)


def test_the_first_steps_bootstrap_carries_over_to_every_table(data):
    fit = classes(data, se="bootstrap", bootstrap=39)
    steps = fit.three_step(**VARIABLES)
    draws, table = steps.draws.values, steps.estimates()
    assert draws.shape[1] == 39
    assert "39 bootstrap draws" in str(steps)
    # Of 39 draws, the least and the greatest are the 2.5% and 97.5% points.
    ends, limits = np.column_stack([draws.min(axis=1), draws.max(axis=1)]), ["ci_lower", "ci_upper"]
    slopes, scores = (table["rhs"] == "age").to_numpy(), (table["lhs"] == "score").to_numpy()
    np.testing.assert_allclose(table[limits], ends)
    np.testing.assert_allclose(steps.odds_ratios()[limits][:2], np.exp(ends[slopes]))
    np.testing.assert_allclose(steps.means()[limits][:3], ends[scores])
    np.testing.assert_allclose(steps.vcov(), np.cov(draws), atol=1e-12)
    chisq = steps.est[slopes] @ np.linalg.solve(np.cov(draws[slopes]), steps.est[slopes])
    assert steps.wald_tests()["chisq"][0] == pytest.approx(chisq)
    assert fit.three_step(**VARIABLES, se="robust").draws is None


def test_draws_follow_the_order_of_the_classes_and_not_the_threads(data):
    options = {"distal": "score", "se": "bootstrap", "bootstrap": 10}
    one = classes(data, n_jobs=1).three_step(**options).draws.values
    fit = classes(data, n_jobs=2)
    np.testing.assert_array_equal(fit.three_step(**options).draws.values, one)
    np.testing.assert_allclose(
        fit.reorder([3, 1, 2]).three_step(**options).draws.values, one[[2, 0, 1]], 1e-4
    )
    with pytest.raises(lt.ModelError, match="se='bootstrap'"):
        fit.three_step(distal="score", bootstrap=10)


def test_draws_without_events_are_counted(data):
    fit = classes(data)
    rare = data.assign(rare=data.index.isin(fit.predict().idxmax()).astype(int))
    with pytest.warns(lt.LatentiaWarning, match="grew without limit in .* bootstrap draws"):
        fit.three_step(rare, distal="rare", method="two_step", se="bootstrap", bootstrap=20)


def test_draws_without_a_rare_covariate_fail(data):
    rare = data.assign(rare=data.index.isin([3, 4]).astype(int))
    with pytest.warns(lt.LatentiaWarning, match="failed"):
        steps = classes(data).three_step(rare, distal="score", adjust="rare", se="bootstrap", bootstrap=100)
    # Both rows are absent from a share of exp(-2) of the draws.
    assert 5 < 100 - steps.draws.values.shape[1] < 25


def test_frequencies_count_in_the_basis_of_a_term(data):
    counted = data.assign(n=1 + 3 * (data["age"] > data["age"].median()))
    repeated = counted.loc[counted.index.repeat(counted["n"])].reset_index(drop=True)
    one, other = (
        fit.three_step(covariates="scale(age)")
        for fit in (classes(counted, frequency="n"), classes(repeated))
    )
    np.testing.assert_allclose(one.est, other.est, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_groups_with_very_different_class_sizes(method):
    """The log odds of class 2 against class 1 rise by 0.8 with age, and the score by 4."""
    data = study(20_000).assign(old=lambda frame: frame["age"] > 0)
    fit = classes(data, group="old")
    steps = fit.three_step(covariates="age + site", distal="score", adjust="age", method=method)
    table = steps.contrasts(1).query("rhs in ['age', 'class']")
    assert (np.abs(table["est"] - [0.8, -0.5, 4, 8]) < 3 * table["se"]).all()


def test_free_measurement_is_refused(data):
    fit = lt.lca(data, 2, items=ITEMS, group="site", measurement="free")
    with pytest.raises(lt.ModelError, match="measurement='free'"):
        fit.three_step(distal="score")


def test_mixed_indicators(data):
    options = {"items": [*ITEMS, "score", "visits"], "family": {"score": "gaussian", "visits": "poisson"}}
    data = data.assign(score=data["score"] - 2 * data["age"])
    table = lt.lca(data, [2, 3], **options, bootstrap=4)
    assert table.best() is table[3]
    assert table.to_frame()["blrt_pvalue"].tolist() == [0.2, 0.2]
    found = pd.concat([table[3].three_step(distal="relapse", method=method).means() for method in METHODS])
    assert (np.abs(found["est"] - [0.25, 0.45, 0.65] * 3) < 3 * found["se"]).all()


@pytest.mark.filterwarnings("ignore:with only 6 clusters")
@pytest.mark.parametrize("method", METHODS)
def test_the_sandwich_with_groups_is_that_of_redoing_every_step(data, method):
    data = data.assign(old=data["age"] > 0, school=data["school"] % 6)

    def run(weight):
        fit = classes(data.assign(w=weight), group="old", sampling_weights="w", cluster="school")
        return fit.three_step(**VARIABLES, method=method)

    moved = np.array(
        [[run(1 + step * (data["school"] == k)).est for step in (1e-3, -1e-3)] for k in range(6)]
    )
    influence = (moved[:, 0] - moved[:, 1]) / 2e-3
    np.testing.assert_allclose(run(1.0).se, np.sqrt(6 / 5 * (influence**2).sum(axis=0)), rtol=1e-3)
