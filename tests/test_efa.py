"""Exploratory factor analysis: recorded results, and properties of its solutions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import latentia as lt

ITEMS = [f"x{number}" for number in range(1, 10)]
SCHOOLS = lt.datasets.holzinger_swineford()
DATA = SCHOOLS[ITEMS]
PATTERN = np.kron(np.eye(3), np.ones((3, 1)))
ROTATIONS = [
    "geomin",
    "oblimin",
    "varimax",
    "quartimax",
    "promax",
    "cf_equamax",
    "bifactor",
    "bigeomin",
    "none",
]


def by_name(table):
    return table.set_axis(table["lhs"] + table["op"] + table["rhs"])[["est", "se"]]


def simulated(rng, loadings, n_rows, correlation=0.3):
    size = loadings.shape[1]
    common = loadings @ (correlation + (1 - correlation) * np.eye(size)) @ loadings.T
    np.fill_diagonal(common, 1)
    return pd.DataFrame(rng.multivariate_normal(np.zeros(len(common)), common, n_rows)).add_prefix("y")


def test_recorded_geomin():
    """From lavaan 0.7-2: efa(HolzingerSwineford1939[, 7:15], 3).

    Its errors rest on another condition (docs/lavaan-differences.md), so these come from its information
    matrix, bordered in R with the derivatives of geomin's own condition.
    """
    fit = lt.efa(DATA, 3)
    expected = {
        "f1=~x1": [0.712, 0.09252],
        "f2=~x1": [0.198, 0.10355],
        "x2~~x2": [1.035, 0.102],
        "f1~~f3": [0.432, 0.09630],
    }
    assert_allclose(by_name(fit.estimates()).loc[list(expected)], list(expected.values()), atol=6e-4)
    assert_allclose(fit.loadings.loc["x1"], [0.611, 0.170, 0.012], atol=6e-4)
    assert (fit.n_params, fit.fit_measures()["df"]) == (33, 12)


def test_recorded_block():
    """From lavaan 0.7-2's sem()."""
    model = 'efa("a")*f1 + efa("a")*f2 =~ x1+x2+x3+x4+x5+x6\ng =~ x7+x8+x9\nf1 + f2 ~ ageyr\ng ~ f1 + f2'
    expected = {"f1=~x5": -0.146, "f2~ageyr": -0.225, "g~f1": 0.249, "f1~~f2": 0.310}
    assert_allclose(
        by_name(lt.sem(model, SCHOOLS).estimates()).loc[list(expected), "est"],
        list(expected.values()),
        atol=6e-4,
    )


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_labelled_matrices_reproduce_the_fit(rotation):
    fit, plain = lt.efa(DATA, 3, rotation=rotation), lt.efa(DATA, 3, rotation="none")
    implied = fit.loadings @ fit.factor_correlations @ fit.loadings.T + np.diag(fit.uniquenesses)
    assert_allclose(implied, DATA.corr() - plain.residuals("cor"), atol=1e-6)
    assert fit.variance_explained["sum_of_squares"].sum() == pytest.approx(plain.communalities.sum())


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_the_closed_form_equals_the_general_engine(rotation):
    fit = lt.efa(DATA, 3, rotation=rotation, meanstructure=True)
    general = lt.cfa(fit.recipe.syntax, DATA, rotation=rotation, meanstructure=True)
    assert_allclose(fit.est, general.est, atol=2e-5)
    assert_allclose(fit.vcov(), general.vcov(), atol=1e-6)
    assert_allclose(fit.fit_measures(), general.fit_measures(), atol=1e-6)


@pytest.mark.parametrize("rotation", ["geomin", "varimax", "none"])
def test_errors_are_those_of_the_delta_method(rotation):
    """Differentiates the whole analysis at a matrix that the model fits exactly."""
    cov = lt.efa(DATA[ITEMS[:6]], 2).matrices()["cov"].to_numpy()

    def fit(matrix):
        frame = pd.DataFrame(matrix * 301 / 300, ITEMS[:6], ITEMS[:6])
        return lt.efa(n_factors=2, sample_cov=frame, sample_nobs=301, rotation=rotation)

    root, variances = np.linalg.cholesky(cov), 0
    for i, j in zip(*np.tril_indices(6), strict=True):
        step = (
            1e-3
            * (np.outer(root[:, i], root[:, j]) + np.outer(root[:, j], root[:, i]))
            / np.sqrt(1 + (i == j))
        )
        variances += ((fit(cov + step).est - fit(cov - step).est) / 2e-3) ** 2 / 301
    assert_allclose(fit(cov).se, np.sqrt(variances), rtol=5e-3, atol=1e-8)


def test_the_unrotated_form():
    fit = lt.efa(DATA, 3, rotation="none")
    product = (fit.loadings.T / fit.uniquenesses @ fit.loadings).to_numpy()
    assert_allclose(product, np.diag(np.sort(product.diagonal())[::-1]), atol=1e-8)


def test_units_order_and_threads_do_not_matter():
    fit = lt.efa(DATA, 3)
    assert_allclose(lt.efa(DATA * np.logspace(-3, 5, 9), 3).loadings, fit.loadings, atol=1e-6)
    assert_allclose(lt.efa(DATA[ITEMS[::-1]], 3).loadings.iloc[::-1, ::-1], fit.loadings, atol=1e-6)
    assert_allclose(
        lt.efa(n_factors=3, sample_cov=DATA.corr(), sample_nobs=301).loadings, fit.loadings, atol=1e-6
    )
    assert_array_equal(lt.efa(DATA, 3, n_jobs=1).est, lt.efa(DATA, 3, n_jobs=3).est)


@pytest.mark.parametrize("options", [{}, {"estimator": "minres"}, {"estimator": "MLR"}, {"ordered": True}])
def test_simulated_truth_with_gaps(options):
    rng = np.random.default_rng(1)
    data = simulated(rng, 0.7 * PATTERN, 3000)
    data = (data.clip(-1, 1).round() if "ordered" in options else data).mask(rng.random(data.shape) < 0.1)
    fit = lt.efa(data, 3, **options)
    assert_allclose(fit.loadings, 0.7 * PATTERN, atol=0.08)
    assert fit.n_obs == len(fit.predict().dropna()) == 3000
    assert "Standardized Loadings" in fit.summary()


@pytest.mark.parametrize("options", [{}, {"estimator": "minres"}, {"estimator": "MLR"}, {"ordered": True}])
def test_a_heywood_case_is_bounded_and_named(options):
    cov = [[1, 0.7, 0.7, 0.6], [0.7, 1, 0.3, 0.3], [0.7, 0.3, 1, 0.3], [0.6, 0.3, 0.3, 1]]
    data = pd.DataFrame(
        np.random.default_rng(0).multivariate_normal(np.zeros(4), cov, 1000), columns=list("abcd")
    )
    with pytest.warns(lt.LatentiaWarning, match="uniqueness of 'a' is held at its bound of 0"):
        fit = lt.efa(data > 0 if "ordered" in options else data, 1, **options)
    assert fit.converged
    assert fit.uniquenesses["a"] == 0
    assert fit.loadings.loc["a", "f1"] == pytest.approx(1)


def test_components():
    fit = lt.efa(DATA, 3, estimator="pca", rotation="none")
    assert_allclose(fit.variance_explained["sum_of_squares"], fit.eigenvalues.iloc[:3])
    assert_allclose(fit.predict().cov(ddof=0), np.eye(3), atol=1e-9)
    assert_allclose(lt.efa(DATA, 9, estimator="pca", rotation="varimax").communalities, 1)


def test_bootstrap_draws_keep_their_factors():
    data = simulated(np.random.default_rng(2), 0.7 * PATTERN * [1, -1, 1] * np.resize([1, -1], (9, 1)), 1000)
    drawn = lt.efa(data, 3, rotation="promax", se="bootstrap", bootstrap=200)
    assert_allclose(drawn.se[:27], lt.efa(data, 3, rotation="oblimin").se[:27], rtol=0.5)


def test_the_comparison():
    with pytest.warns(lt.LatentiaWarning, match="n_factors=4: the uniqueness"):
        fits = lt.efa(DATA, range(1, 5))
    assert_array_equal(fits[3].est, lt.efa(DATA, 3).est)
    assert fits.best() is fits[3]
    assert fits.to_frame()["df"].tolist() == [27, 19, 12, 6]
    assert fits.sorted_loadings().shape == (9, 10)
    assert "3: f2" in fits.summary()
    assert lt.compare(fits[3], fits[2])["df_diff"].iloc[1] == 7


def test_syntax_and_plot_with_odd_names():
    data = DATA.rename(columns={"x1": "I'm $calm$", "x4": "2nd", "x5": "f1", "x7": "NA"})
    fit = lt.efa(data, 3)
    syntax = fit.to_cfa()
    assert [line.count("+") for line in syntax.splitlines()] == [2, 2, 2]
    assert lt.compare(fit, lt.cfa(syntax, data))["df_diff"].iloc[1] == 12
    assert len(fit.plot().axes[0].texts) == fit.sorted_loadings().count().sum()
    with pytest.warns(lt.LatentiaWarning, match="leaves out .*'x2'"):
        fit.to_cfa(0.6)


def test_equal_loadings_are_rotated_once():
    model = 'efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6'
    fits = [
        lt.cfa(model, SCHOOLS, group="school", group_equal=["loadings", "intercepts"], rotation=rotation)
        for rotation in ("geomin", "varimax")
    ]
    assert fits[0].n_params == fits[1].n_params == 34
    assert_allclose(fits[0].residuals(), fits[1].residuals(), atol=1e-5)
    assert_allclose(fits[0].residuals(means=True), fits[1].residuals(means=True), atol=1e-5)


def test_robust_indices_with_gaps_are_those_of_the_unrotated_model():
    data = DATA[ITEMS[:6]].mask(np.random.default_rng(3).random((301, 6)) < 0.1)
    model = "a =~ x1 + x2 + x3 + x4 + x5 + x6\nb =~ x1 + x2 + x3 + x5 + x6"
    fits = lt.efa(data, 2), lt.cfa(model, data, std_lv=True, orthogonal=True)
    assert_allclose(*(fit.fit_measures(robust=True) for fit in fits), atol=1e-4)


def test_errors_with_equal_loadings_are_those_of_the_delta_method():
    """Differentiates the whole analysis at matrices that the model fits exactly."""
    model, items = 'efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5', ITEMS[:5]
    loadings = np.array([[0.8, 0.2], [0.7, -0.1], [0.4, 0.4], [0.1, 0.8], [-0.2, 0.7]])
    covs = [loadings @ loadings.T + residual * np.eye(5) for residual in (0.3, 1.5)]

    def fit(group=0, step=0):
        frames = {g: pd.DataFrame((covs[g] + step * (g == group)) * 200 / 199, items, items) for g in (0, 1)}
        options = {"group_equal": "loadings", "rotation": "quartimin", "rotation_args": {"rstarts": 1}}
        return lt.cfa(model, sample_cov=frames, sample_nobs=[200, 200], **options)

    variances = 0
    for group, root in enumerate(map(np.linalg.cholesky, covs)):
        for i, j in zip(*np.tril_indices(5), strict=True):
            half = 1e-3 * np.outer(root[:, i], root[:, j]) / np.sqrt(1 + (i == j))
            up, down = (fit(group, sign * (half + half.T)).est for sign in (1, -1))
            variances += ((up - down) / 2e-3) ** 2 / 200
    assert_allclose(fit().se, np.sqrt(variances), rtol=1e-3, atol=1e-8)


def test_a_reversed_item_does_not_turn_a_factor_round_in_the_cfa():
    data = lt.datasets.holzinger_swineford().loc[:, "x1":"x9"]
    data["x5"] *= -1
    exploratory = lt.efa(data, 3)
    confirmatory = lt.cfa(exploratory.to_cfa(), data)
    assert (np.sign(confirmatory.factor_correlations) == np.sign(exploratory.factor_correlations)).all(
        axis=None
    )


def test_a_factor_that_correlates_with_another_source_has_no_omega_hierarchical():
    data = lt.datasets.holzinger_swineford()
    fit = lt.cfa("v =~ x1 + x2 + x3 + x7\ns =~ x7 + x8 + x9", data)
    assert "omega_hierarchical" not in set(lt.reliability(fit).coefficients["coefficient"])
    with pytest.raises(lt.ModelError, match="Name the scales"):
        lt.reliability(lt.sem('efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6', data))
