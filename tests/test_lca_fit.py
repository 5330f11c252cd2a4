"""Latent class fits: recorded results, optimality, invariance and inference."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt


def simulate(n_rows, seed=0, n_items=6):
    """Two classes whose log odds are -0.5 + x, and answers of 1 with probability 0.2 or 0.8."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    second = rng.logistic(size=n_rows) < x - 0.5
    answers = rng.random((n_rows, n_items)) < np.where(second, 0.8, 0.2)[:, None]
    return pd.DataFrame(answers.astype(int)).add_prefix("y").assign(x=x)


def plain_loglik(data, sizes, profiles):
    densities = np.prod(
        [profiles.loc[item].reindex(data[item]).fillna(1).to_numpy() for item in data], axis=0
    )
    return np.log(densities @ sizes).sum()


def assert_same(first, second, tolerance=1e-6):
    assert first.loglik == pytest.approx(second.loglik, abs=tolerance)
    np.testing.assert_allclose(first.est, second.est, atol=10 * tolerance)
    np.testing.assert_allclose(first.se, second.se, rtol=100 * tolerance)


@pytest.fixture(scope="module")
def carcinoma():
    return lt.lca(lt.datasets.carcinoma(), 3)


def test_carcinoma_as_in_polca(carcinoma):
    # Recorded from poLCA with nclass = 3; also Agresti (2002), tables 13.2 and 13.3.
    expected = {"logl": -293.705, "aic": 633.410, "bic": 697.136, "g2": 15.262, "chisq": 20.503, "npar": 23}
    assert carcinoma.fit_measures()[list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)
    assert carcinoma.class_sizes.tolist() == pytest.approx([0.4447, 0.3736, 0.1817], abs=1e-4)
    assert carcinoma.profiles().loc[("A", 1)].tolist() == pytest.approx([1, 0.0573, 0.5128], abs=1e-4)
    assert np.isnan(carcinoma.fit_measures()["pvalue"])


def test_boundary_estimates_are_held_and_named(carcinoma):
    table = carcinoma.estimates().query("op == '|' and rhs == '1'")
    assert table["se"].isna().tolist() == table["est"].isin([0, 1]).tolist()
    assert (table["se"].isna().sum(), carcinoma.converged, carcinoma.warnings) == (10, True, [])
    assert "'A|1.c1'" in carcinoma.summary()
    assert np.isnan(np.diag(carcinoma.vcov())).sum() == 10


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize("seed", range(6))
def test_no_probability_can_move_to_a_higher_likelihood(seed):
    rng = np.random.default_rng(seed)
    data = (
        pd.DataFrame(rng.integers(0, 3, (60, 4)).astype(float))
        .add_prefix("y")
        .mask(rng.random((60, 4)) < 0.05)
    )
    fit = lt.lca(data, 3, n_starts=1, seed=seed)
    sizes, profiles = fit.class_sizes.to_numpy(), fit.profiles()
    assert fit.converged
    assert (profiles == 0).any(axis=None)
    assert plain_loglik(data, sizes, profiles) == pytest.approx(fit.loglik, abs=1e-9)
    for (item, level), column in np.broadcast(
        *np.ix_(profiles.index.to_numpy(), profiles.columns.to_numpy())
    ):
        moved = profiles.copy()
        moved.loc[item, column] = (1 - 1e-5) * profiles.loc[item, column].to_numpy()
        moved.loc[(item, level), column] += 1e-5
        assert plain_loglik(data, sizes, moved) < fit.loglik + 1e-8


def test_one_class_gives_the_observed_shares():
    data = simulate(200).drop(columns="x")
    shares, table = data.mean(), lt.lca(data, 1).estimates().query("rhs == '1'")
    np.testing.assert_allclose(table["est"], shares, atol=1e-10)
    np.testing.assert_allclose(table["se"], np.sqrt(shares * (1 - shares) / 200), rtol=1e-8)


def test_intervals_cover_the_truth():
    truth = np.array([-0.5, 1, *[0.8, 0.2] * 6, *[0.2, 0.8] * 6])
    tables = [
        lt.lca(simulate(800, seed), 2, membership="x", n_starts=3).estimates()[:26] for seed in range(200)
    ]
    covered = np.array([(table["ci_lower"] < truth) & (truth < table["ci_upper"]) for table in tables])
    assert 0.93 < covered.mean() < 0.97
    assert covered.mean(axis=0).min() > 0.9


def test_order_labels_and_threads_do_not_matter():
    data = simulate(20_000)
    fit = lt.lca(data, 2, membership="x", n_starts=3, n_jobs=1)
    threaded = lt.lca(data, 2, membership="x", n_starts=3, n_jobs=3)
    assert (fit.est.tobytes(), fit.se.tobytes()) == (threaded.est.tobytes(), threaded.se.tobytes())
    relabelled = data.assign(y0=data["y0"].map({0: "no", 1: "yes"}), y1=2 * data["y1"] + 1)
    assert_same(fit, lt.lca(relabelled.sample(frac=1, random_state=0), 2, membership="x", n_starts=3))
    reversed_columns = lt.lca(data.iloc[:, ::-1], 2, membership="x", n_starts=3)
    pd.testing.assert_frame_equal(fit.profiles(), reversed_columns.profiles().sort_index(), atol=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e8, 0), (1, 1e9)])
def test_the_units_of_a_covariate_do_not_matter(scale, shift):
    data = simulate(500)
    fit, moved = (lt.lca(data.assign(x=x), 2, membership="x") for x in (data["x"], scale * data["x"] + shift))
    assert moved.loglik == pytest.approx(fit.loglik, abs=1e-5)
    assert [scale * moved.est[1], scale * moved.se[1]] == pytest.approx([fit.est[1], fit.se[1]], rel=1e-6)
    np.testing.assert_allclose(
        moved.predict(data.assign(x=scale * data["x"] + shift)), fit.predict(), atol=1e-6
    )


def test_thousands_of_items_do_not_underflow():
    data = simulate(80, n_items=3000).drop(columns="x")
    with pytest.warns(lt.LatentiaWarning, match="limited to 2,000 parameters"):
        fit = lt.lca(data, 2, n_starts=4)
    assert fit.converged
    assert (fit.predict()["class_2"] > 0.5).tolist() == (data.mean(axis=1) > 0.5).tolist()


def test_more_parameters_than_rows_can_be_identified():
    fit = lt.lca(simulate(60, n_items=100).drop(columns="x"), 2, n_starts=4)
    assert (fit.se[~fit.table.held] > 0).all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("n_items", "n_classes", "rank"), [(4, 3, 13), (2, 2, 3)])
def test_too_many_classes_are_named(seed, n_items, n_classes, rank):
    with pytest.warns(lt.LatentiaWarning) as caught:
        fit = lt.lca(simulate(500, seed, n_items).drop(columns="x"), n_classes)
    assert any(
        f"determine only {rank} of" in str(one.message) and "y0|1.c1" in str(one.message) for one in caught
    )
    assert fit.converged
    assert np.isnan(fit.se).all()


def test_a_ridge_is_found_when_the_table_looks_large_enough():
    # No row has more than two answers, and each pair of items is a model of its own.
    data = simulate(900, n_items=12).drop(columns="x")
    data = data.where(np.arange(900)[:, None] % 6 == np.arange(12) // 2)
    with pytest.warns(lt.LatentiaWarning, match="not identified"):
        assert lt.lca(data, 2).deficiency == 25 - 18


@pytest.mark.parametrize("complete", [False, True])
def test_separation_is_named(complete):
    data = simulate(400, n_items=20)
    second = data.iloc[:, :20].mean(axis=1) > 0.5
    data["flag"] = second if complete else (data.iloc[:, :20].mean(axis=1) > 0.9)
    with pytest.warns(lt.LatentiaWarning, match="separate the classes.*class~flag.c2"):
        fit = lt.lca(data, 2, membership="x + flag")
    assert fit.converged
    assert np.isnan(fit.se[:3]).tolist() == [complete, complete, True]
    assert (fit.se[3:] > 0).all()


def test_starts_and_iterations_are_exact():
    data = lt.datasets.carcinoma()
    assert [len(lt.lca(data, 2, n_starts=count).start_logliks) for count in (1, 73, None)] == [1, 73, 50]
    with pytest.warns(lt.LatentiaWarning, match="did not converge in 5 iterations"):
        fit = lt.lca(data, 3, max_iter=5)
    assert not fit.converged
    assert "did NOT converge" in fit.summary()


@pytest.mark.parametrize("se", ["standard", "robust"])
def test_frequencies_equal_repeated_rows(carcinoma, se):
    data = lt.datasets.carcinoma()
    counted = lt.lca(data.value_counts().reset_index(), 3, frequency="count", se=se)
    assert_same(counted, lt.lca(data, 3, se=se))
    pd.testing.assert_series_equal(counted.fit_measures(), carcinoma.fit_measures())


@pytest.mark.parametrize("membership", [None, "x"])
def test_survey_designs(membership):
    data = simulate(300).drop(columns=[] if membership else "x")
    robust = lt.lca(data, 2, membership=membership, se="robust")
    assert_same(robust, lt.lca(data.assign(w=7.0), 2, membership=membership, sampling_weights="w"))
    # Copies of a row within a cluster add nothing.
    clustered = lt.lca(pd.concat([data.reset_index()] * 3), 2, membership=membership, cluster="index")
    np.testing.assert_allclose(clustered.se, robust.se * np.sqrt(300 / 299), rtol=1e-5)
    weighted = data.assign(w=1 + np.arange(300) % 3, h=np.arange(300) % 2)
    sampled = lt.lca(weighted, 2, membership=membership, sampling_weights="w", strata="h")
    counted = lt.lca(weighted.drop(columns="h"), 2, membership=membership, frequency="w")
    np.testing.assert_allclose(sampled.est, counted.est, atol=1e-6)
    assert (sampled.se > 1.2 * counted.se).all()
    assert "chisq" not in sampled.fit_measures()


def test_errors_of_predictions_follow_the_delta_method():
    data = simulate(400)
    fit = lt.lca(data, 2, membership="x")
    answers, x = data.iloc[:, :6].to_numpy(), data["x"].to_numpy()

    def posterior(free):
        logs = [answers @ np.log(p) + (1 - answers) @ np.log(1 - p) for p in (free[2:8], free[8:])]
        return 1 / (1 + np.exp(logs[0] - logs[1] - free[0] - free[1] * x))

    free, found = fit.est[[row.free is not None for row in fit.parameters]], fit.predict(se=True)
    slopes = np.array([posterior(free + step) - posterior(free - step) for step in 1e-6 * np.eye(14)]) / 2e-6
    np.testing.assert_allclose(found["class_2"], posterior(free), atol=1e-12)
    np.testing.assert_allclose(
        found["class_2_se"], np.sqrt(np.diag(slopes.T @ fit.vcov().to_numpy() @ slopes)), rtol=1e-4
    )


@pytest.mark.parametrize("membership", [None, "x"])
def test_resampled_fits_keep_their_labels(membership):
    # The classes are of nearly one size, so sorting would swap them in many draws.
    data = simulate(1500).query("x > -0.5")
    data = data if membership else data.drop(columns="x")
    fit = lt.lca(data, 2, membership=membership, se="bootstrap", bootstrap=400)
    normal = lt.lca(data, 2, membership=membership)
    assert 0.05 < (fit.draws.values[-1] > fit.draws.values[-2]).mean() < 0.5
    np.testing.assert_allclose(fit.se, normal.se, rtol=0.15)
    np.testing.assert_allclose(np.diag(fit.vcov()), np.diag(normal.vcov()), rtol=0.35)
    assert (np.abs(fit.estimates()["ci_lower"] - normal.estimates()["ci_lower"]) < 0.6 * normal.se).all()


def test_the_bootstrap_on_a_boundary_and_in_clusters(carcinoma):
    data = pd.concat([lt.datasets.carcinoma().reset_index()] * 4)
    options = {"cluster": "index", "se": "bootstrap", "bootstrap": 200}
    fit = lt.lca(data, 3, n_jobs=1, **options)
    np.testing.assert_array_equal(fit.se, lt.lca(data, 3, n_jobs=2, **options).se)
    np.testing.assert_array_equal(np.isnan(fit.se), np.isnan(carcinoma.se))
    np.testing.assert_allclose(fit.se[-3:], carcinoma.se[-3:], rtol=0.25)
    assert "Bootstrap draws used" in fit.summary()
