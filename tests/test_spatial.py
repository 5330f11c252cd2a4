"""Spatial models against dense algebra and simulated truth."""

import numpy as np
import pandas as pd
import pytest
import spatial_data as dense
from numpy.testing import assert_allclose
from scipy import sparse
from spatial_data import adjacency, areas, design, nearest, pairs, standardized

import latentia as lt

MODEL = "f =~ a + b + c"


def check_maximum(fit, loglik, length=0.003):
    """`loglik` of the table's first values equals the fit's, and has there its maximum and curvature.

    Along a column of the covariance over its standard error, the second derivative is -1.
    """
    rows = [j for j, row in enumerate(fit.parameters) if row.free is not None]
    est, covariance = fit.est[: rows[-1] + 1], fit.vcov().to_numpy()
    assert fit.converged
    assert fit.loglik == pytest.approx(loglik(est), abs=1e-7)
    for column, se in zip(covariance, fit.se[rows], strict=True):
        step = np.zeros(len(est))
        step[rows] = length * column / se
        up, down = loglik(est + step), loglik(est - step)
        assert abs(up - down) / (2 * length) < 1e-3
        assert (up + down - 2 * loglik(est)) / length**2 == pytest.approx(-1, abs=1e-3)


def grid(side):
    cells = np.arange(side * side).reshape(side, side)
    ends = [np.r_[cells[:-1].ravel(), cells[:, :-1].ravel()], np.r_[cells[1:].ravel(), cells[:, 1:].ravel()]]
    return pd.DataFrame(np.column_stack(ends))


@pytest.mark.parametrize(
    ("kind", "weights"),
    [
        *((kind, adjacency(60)) for kind in ("lag", "error", "car", "leroux")),
        *((kind, nearest(60)) for kind in ("lag", "error")),
        ("lag", adjacency(60) * np.exp(-5 * dense.distances(60))),
        ("lag", nearest(60) * (np.arange(60) > 3)[:, None]),
        ("error", standardized(adjacency(60))),
    ],
)
def test_a_continuous_outcome_equals_dense_algebra(kind, weights):
    data = areas(60)
    fit = lt.spatial("y ~ x + z", data, weights, kind=kind)
    check_maximum(fit, lambda values: dense.gaussian_loglik(values, kind, data, weights))

    def spread(values):
        return np.linalg.inv(np.eye(60) - (kind == "lag") * values[3] * standardized(weights))

    def impacts(values):
        direct, total = np.trace(spread(values)) / 60, spread(values).sum() / 60
        return np.outer(values[1:3], [direct, total - direct, total]).ravel()

    found = [fit.impacts()[["est", "se"]], fit.predict(se=True), fit.predict(data, se=True)]
    for table, rule in zip(
        found, [impacts, *[lambda at: spread(at) @ design(data) @ at[:3]] * 2], strict=True
    ):
        slopes = np.array([rule(fit.est[:5] + h) - rule(fit.est[:5] - h) for h in 1e-5 * np.eye(5)]).T / 2e-5
        errors = np.sqrt(np.diag(slopes @ fit.vcov().to_numpy() @ slopes.T))
        assert_allclose(table, np.column_stack([rule(fit.est[:5]), errors]), rtol=1e-6, atol=1e-9)


def test_a_map_large_enough_for_supernodes_and_a_dense_block():
    data = areas(400).assign(y=lambda data: data["y"] + data["index"])
    weights = nearest(400, 12)
    fit = lt.spatial("y ~ x + z", data, weights)
    assert fit.loglik == pytest.approx(dense.gaussian_loglik(fit.est[:5], "lag", data, weights), abs=1e-6)
    links = np.maximum(weights, weights.T)
    factor = lt.spatial_factor(MODEL, data, links)
    loadings, variance, errors, _, (rho,) = np.split(factor.est, [3, 4, 7, 10])
    inner = dense.precision("car", links, rho) / variance + np.sum(loadings**2 / errors) * np.eye(400)
    assert_allclose(factor.predict(se=True)["f_se"], np.sqrt(np.diag(np.linalg.inv(inner))), rtol=1e-9)


def test_the_range_of_rho_is_that_of_the_eigenvalues():
    values = np.linalg.eigvalsh(adjacency(120))
    assert_allclose(
        lt.spatial("y ~ x", areas(), adjacency(120), kind="car").rho_range, 1 / values[[0, -1]], 1e-7
    )


def test_morans_i_has_its_exact_moments():
    data, weights = areas(60), standardized(adjacency(60))
    found = lt.spatial("y ~ x + z", data, pairs(data)).moran().iloc[0]
    maker = np.eye(60) - design(data) @ np.linalg.pinv(design(data))
    left = np.column_stack([maker @ data["y"], maker @ np.random.default_rng(0).normal(size=(60, 40_000))])
    statistics = 60 / weights.sum() * (left * (weights @ left)).sum(axis=0) / (left**2).sum(axis=0)
    assert found["moran"] == pytest.approx(statistics[0])
    assert [found["expected"], found["se"]] == pytest.approx(
        [statistics[1:].mean(), statistics[1:].std()], abs=1.5e-3
    )


@pytest.mark.parametrize(
    ("family", "kind", "formula", "outcome"),
    [
        ("poisson", "car", "cases ~ x + z + offset(log(people))", "cases"),
        ("poisson", "leroux", "cases ~ x + z + offset(log(people))", "cases"),
        ("negative_binomial", "car", "visits ~ x + z", "visits"),
        ("binomial", "car", "cbind(yes, no) ~ x + z", "yes"),
    ],
)
def test_counts_equal_a_dense_laplace_approximation(family, kind, formula, outcome):
    data = areas()
    data[outcome] = data[outcome].mask(np.arange(120) % 40 == 7)
    fit, offset = lt.spatial(formula, data, pairs(data), family=family, kind=kind), 0.0
    if "offset" in formula:
        offset = np.log(data["people"])
    check_maximum(fit, lambda values: dense.laplace(values, family, kind, data, outcome, offset)[0])
    own, given = fit.predict(se=True), fit.predict(data, se=True)
    assert_allclose(own["effect"], dense.laplace(fit.est, family, kind, data, outcome, offset)[1], atol=1e-8)
    assert given.notna().all(axis=None)
    assert_allclose(own.dropna(), given[data[outcome].notna()])
    assert_allclose(fit.predict(data.drop(columns=outcome), se=True), given)
    assert lt.spatial(formula, fit.simulate(), pairs(data), family=family, se="none").converged


@pytest.mark.parametrize("kernel", dense.KERNELS)
def test_points_equal_dense_algebra(kernel):
    data = areas()
    fit = lt.spatial("ore ~ x + z", data, coordinates=["east", "north"], kind=kernel)
    columns, outcome = design(data), data["ore"].to_numpy()

    def loglik(at):
        return dense.normal_loglik(outcome - columns @ at[:3], dense.points_covariance(at, kernel, 120))

    # The spherical kernel's second derivative jumps wherever the range passes a distance.
    check_maximum(fit, loglik, 1e-4 if kernel == "spherical" else 0.003)
    covariance = dense.points_covariance(fit.est, kernel, 120)
    smooth = covariance - fit.est[3] * fit.est[5] * np.eye(120)
    gain = smooth @ np.linalg.inv(covariance)
    left = columns - gain @ columns
    variances = np.diag(smooth - gain @ smooth + left @ fit.vcov().to_numpy()[:3, :3] @ left.T)
    expected = np.column_stack([left @ fit.est[:3] + gain @ outcome, np.sqrt(variances)])
    assert_allclose(fit.krige(), expected, rtol=1e-7)
    assert_allclose(fit.krige(data[:5]), expected[:5], rtol=1e-7)


@pytest.mark.parametrize(("kind", "std_lv"), [("car", False), ("car", True), ("leroux", False)])
def test_the_factor_model_equals_dense_algebra(kind, std_lv):
    data = areas(60)
    data.loc["area 3", ["a", "b", "c"]] = data.loc["area 5", "b"] = np.nan
    fit = lt.spatial_factor(MODEL, data, pairs(data), size="people", kind=kind, std_lv=std_lv)
    check_maximum(fit, lambda values: dense.factor_model(values, kind, data)[0])
    _, means, covariance = dense.factor_model(fit.est, kind, data)
    assert_allclose(fit.predict(se=True), np.column_stack([means, np.sqrt(np.diag(covariance))]), atol=1e-8)
    assert fit.n_obs == 59


def test_joint_draws_have_the_covariance_of_the_posterior():
    data, random = areas(60), np.random.default_rng(0)
    fit = lt.spatial_factor(MODEL, data, pairs(data), size="people")
    _, means, covariance = dense.factor_model(fit.est, "car", data)
    noises = np.random.default_rng(0).standard_normal((60, 60))
    draws = np.array([fit._draw_latent(None, random)["f"] - means for _ in noises])
    root = np.linalg.solve(noises, draws)
    assert_allclose(root.T @ root, covariance, atol=1e-8)


def test_the_factor_model_recovers_the_truth():
    data = areas(900)
    fit = lt.spatial_factor(MODEL, data, pairs(data), size="people", std_lv=True)
    truth = [2, -1, 3, 1, 200, 200, 200, 5, 5, 5, 0.9 * fit.rho_range[1]]
    assert (np.abs(fit.est - truth) <= 3 * fit.se).all()


def test_the_intervals_of_ranks_cover_the_true_ones():
    covered = []
    for data in (areas(200, seed) for seed in range(12)):
        ranks = lt.spatial_factor(MODEL, data, pairs(data), size="people").ranks(level=0.9, draws=400)
        covered.append(data["index"].rank().between(ranks["rank_lower"], ranks["rank_upper"]).mean())
        assert ranks["rank"].equals(ranks["f"].rank().astype(int))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("kind", ["lag", "error", "car", "leroux"])
def test_a_fit_recovers_itself_from_its_simulation(kind):
    data = pd.DataFrame({"x": (rng := np.random.default_rng(0)).normal(size=2500)})
    data["y"] = (
        data["x"] + rng.normal(size=2500) + 0.3 * rng.normal(size=50).repeat(50) + np.sin(data.index / 3)
    )
    fit = lt.spatial("y ~ x", data, grid(50), kind=kind)
    again = lt.spatial("y ~ x", fit.simulate(seed=1), grid(50), kind=kind)
    assert (np.abs(again.est - fit.est) < 3.5 * fit.se).all()


def test_every_form_of_the_neighbours_gives_one_fit():
    data, matrix = areas(), adjacency(120)
    fit, mixed = lt.spatial("y ~ x", data, pairs(data)), data.sample(frac=1, random_state=0)
    both = pd.concat([pairs(data), pairs(data).set_axis(["b", "a"], axis=1), pairs(data)[:3]])
    forms = [(data, matrix), (data, sparse.csr_array(matrix)), (data, both), (mixed, pairs(data))]
    for rows, neighbors in [*forms, (mixed, pd.DataFrame(matrix, data.index, data.index))]:
        assert_allclose(lt.spatial("y ~ x", rows, neighbors).est, fit.est, rtol=1e-5)
    assert "Areas without neighbours" in repr(fit)


@pytest.mark.parametrize("kind", ["lag", "error", "car"])
def test_a_dropped_row_never_shifts_the_neighbours(kind):
    data, keep = areas(), np.arange(120) % 17 != 2
    fit = lt.spatial("y ~ x", data.assign(x=data["x"].where(keep)), adjacency(120), kind=kind)
    assert_allclose(fit.est, lt.spatial("y ~ x", data[keep], adjacency(120)[keep][:, keep], kind=kind).est)
    assert (fit.predict()["y"].notna() == keep).all()
    assert (fit.simulate()["y"].notna() == keep).all()


def test_units_and_threads_do_not_matter():
    data, links = areas(), nearest(120)
    fit = lt.spatial("y ~ x + z", data, links)
    moved = lt.spatial("y ~ x + z", data.assign(y=1e9 + 1e3 * data["y"], x=1e-3 * data["x"]), links)
    assert_allclose(
        [moved.est[3], moved.se[3], moved.est[1] / 1e6], [fit.est[3], fit.se[3], fit.est[1]], 1e-5
    )
    one, two = (lt.spatial("cases ~ x", data, pairs(data), family="poisson", n_jobs=n) for n in (1, 2))
    assert (one.est.tolist(), one.se.tolist()) == (two.est.tolist(), two.se.tolist())


def test_counts_without_area_effects_are_a_plain_regression():
    data = areas().assign(cases=lambda data: np.exp(2 + 0.3 * data["x"]).round())
    with pytest.warns(lt.LatentiaWarning, match="variance of the area effects is at its bound"):
        fit = lt.spatial("cases ~ x", data, pairs(data), family="poisson")
    plain = lt.regression("cases ~ x", data, family="poisson")
    assert_allclose([fit.est[:2], fit.se[:2]], [plain.est, plain.se], rtol=1e-5)
    assert np.isnan(fit.se[2:]).all()


def test_a_group_without_cases_is_named():
    data = areas().assign(
        high=lambda data: data["x"] > 1, cases=lambda data: data["cases"] * (data["x"] <= 1)
    )
    with pytest.warns(lt.LatentiaWarning, match="separation.*high"):
        lt.spatial("cases ~ high", data, pairs(data), family="poisson")


def test_posteriors_agree_with_the_maximum():
    data, short = areas(), {"estimator": "bayes", "chains": 2, "draws": 800, "warmup": 150}
    shifted = data.assign(y=data["y"] + 1e6)
    fit, posterior = (lt.spatial("y ~ x", shifted, nearest(120), **options) for options in ({}, short))
    assert (np.abs(posterior.est - fit.est) < 0.5 * fit.se).all()
    assert posterior.converged
    index = lt.spatial_factor(MODEL, data, pairs(data), size="people", **short)
    assert index.predict(se=True)["f"].corr(data["index"]) > 0.9
    assert index.predict_draws(n=3, ranks=True)["f"].max() == 120


def _with(matrix, row, column, value):
    matrix[row, column] = value
    return matrix


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"neighbors": pd.DataFrame([["area 1", "Atlantis"]])}, "'Atlantis', which is not in the index"),
        ({"neighbors": pd.DataFrame([["area 1", "area 1"]])}, "'area 1' is its own neighbour"),
        ({"neighbors": nearest(120), "kind": "car"}, "needs symmetric weights"),
        ({"neighbors": adjacency(60)}, "60 × 60"),
        ({"neighbors": np.zeros((120, 120))}, "none of the areas"),
        ({"neighbors": _with(adjacency(120), 1, 2, np.nan)}, "'area 2' for 'area 1' is nan"),
        ({"neighbors": 1 - np.eye(120)}, "neighbour of every other"),
        ({"neighbors": "queen"}, "two columns"),
        ({"data": areas().rename({"area 1": "area 0"})}, "more than once"),
        ({"neighbors": None}, "either neighbors"),
        ({"kind": "spherical"}, "needs coordinates"),
        ({"kind": "lag", "family": "poisson"}, "kind='car'"),
        ({"nugget": False}, "only to points"),
        ({"se": "robust"}, "not independent"),
        ({"cluster": "people"}, "not independent"),
        ({"neighbors": None, "coordinates": "people", "nugget": False}, "needs nugget=True"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.spatial(**{"formula": "y ~ x", "data": areas(), "neighbors": pairs(areas())} | change)


@pytest.mark.parametrize(
    ("model", "columns", "message"),
    [
        ("f =~ a + b; g =~ c + x", {}, "one factor"),
        ("f =~ a + 2*b + c", {}, "modifier"),
        ("f =~ a + b + cc", {}, "'cc', which is not a column"),
        (MODEL, {"people": np.arange(120)}, "'people' is 0 in row 'area 0'"),
        (MODEL, {"c": lambda data: 2 * data["a"]}, "collinear"),
    ],
)
def test_a_bad_factor_model_is_named(model, columns, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.spatial_factor(model, areas().assign(**columns), adjacency(120), size="people")


def test_other_rows_are_not_taken_for_the_map():
    fit = lt.spatial("y ~ x", areas(), adjacency(120))
    with pytest.raises(lt.DataError, match="whole map"):
        fit.predict(areas()[::-1])
    with pytest.raises(lt.ModelError, match="Leave out n"):
        fit.simulate(50)
