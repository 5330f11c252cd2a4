"""Mixtures of structural equation models for continuous variables."""

import numpy as np
import pandas as pd
import pytest
from growth_data import LINEAR, WAVES, value, wide
from scipy.stats import multivariate_normal

import latentia as lt

SCHOOL = lt.datasets.holzinger_swineford()
TWO = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\n"


def growth(model=LINEAR, data=None, **options):
    return lt.growth(model, wide() if data is None else data, **{"n_classes": 2, "n_starts": 6} | options)


def test_a_factor_mixture_has_openmxs_maximum():
    # OpenMx 2.22, mxExpectationMixture, with variances bounded at 0.
    fit = lt.cfa("f =~ x4 + x5 + x6", SCHOOL, n_classes=2, class_varying="lv_variances", n_starts=150)
    assert fit.loglik == pytest.approx(-1179.7640, abs=1e-4)
    assert (value(fit, "f~1"), value(fit, "f~~f", 2)) == (0, 0)
    assert np.isnan(value(fit, "f~~f", 2, "se"))
    assert "Held on a bound, without a standard error: 'f~~f.c2'" in str(fit)


@pytest.mark.parametrize("estimator", ["ML", "MLR"])
def test_one_class_is_no_classes(estimator):
    model, data = LINEAR + "i ~ a*x\ns ~ b*x\nboth := a*b", wide(gaps=0.2)
    plain, one = (
        lt.growth(model, data, estimator=estimator),
        growth(model, data, n_classes=1, estimator=estimator),
    )
    assert (one.loglik, one.n_params) == (pytest.approx(plain.loglik, abs=1e-7), plain.n_params)
    columns = ["est", "se", "std_lv", "std_all", "std_nox"]
    np.testing.assert_allclose(one.estimates(True)[columns][:-1], plain.estimates(True)[columns], atol=2e-6)
    np.testing.assert_allclose(one.factor_scores(se=True), plain.predict(se=True), atol=1e-5)


def test_one_class_in_groups_is_the_multiple_group_model():
    one = lt.cfa(TWO, SCHOOL, group="school", n_classes=1, n_starts=2)
    plain = lt.cfa(TWO, SCHOOL, group="school")
    assert one.loglik == pytest.approx(plain.loglik, abs=1e-6)
    np.testing.assert_allclose(one.factor_scores(), plain.predict(), atol=1e-4)


@pytest.mark.parametrize(("code", "varying"), [("EEE", None), ("VVV", "all")])
def test_saturated_classes_are_latent_profiles(code, varying):
    data = wide(gaps=0.15)
    fit = lt.sem("y0 ~~ y1 + y3\ny1 ~~ y3", data, n_classes=2, class_varying=varying, n_starts=8)
    profiles = lt.lpa(data, 2, items=["y0", "y1", "y3"], covariance=code, n_starts=8)
    assert (fit.loglik, fit.n_params) == (pytest.approx(profiles.loglik, abs=1e-7), profiles.n_params)
    for name in ["y3~1", "y0~~y3", "y1~~y1"]:
        for column in ["est", "se"]:
            assert value(fit, name, 2, column) == pytest.approx(value(profiles, name, 2, column), rel=1e-4)
    with pytest.warns(lt.LatentiaWarning, match="same number of parameters"):
        lt.compare(fit, profiles)


def test_the_likelihood_is_conditional_on_covariates():
    data = wide(gaps=0.2)
    fit = growth(LINEAR + "i ~ x\ni ~~ s", data, membership="age", class_varying="regressions")
    loadings, total = np.vander(np.arange(4), 2, increasing=True), 0
    factors = [[value(fit, "i~~i"), value(fit, "i~~s")], [value(fit, "i~~s"), value(fit, "s~~s")]]
    covariance = loadings @ factors @ loadings.T + np.diag([value(fit, f"{y}~~{y}") for y in WAVES])
    for row in data.itertuples():
        y = np.array(row[1:5])
        seen, odds = ~np.isnan(y), np.exp(value(fit, "class~1", 2) + value(fit, "class~age", 2) * row.age)
        means = [loadings @ [value_of + slope * row.x, rate] for value_of, slope, rate in _lines(fit)]
        densities = [
            multivariate_normal.pdf(y[seen], mean[seen], covariance[seen][:, seen]) for mean in means
        ]
        total += np.log((densities[0] + odds * densities[1]) / (1 + odds))
    assert fit.loglik == pytest.approx(total, abs=1e-7)


def _lines(fit):
    return fit.profiles().loc[["i~1", "i~x", "s~1"]].to_numpy().T


@pytest.mark.parametrize("std_lv", [False, True])
def test_the_largest_class_gives_the_origin_in_any_order(std_lv):
    model = "f =~ y0 + y1 + y2 + y3"
    fits = [
        lt.cfa(model, wide(), n_classes=2, class_varying="lv_variances", std_lv=std_lv, n_starts=2, seed=seed)
        for seed in range(4)
    ]
    for fit in fits:
        assert fit.class_sizes.is_monotonic_decreasing
        np.testing.assert_allclose(fit.est, fits[0].est, atol=1e-4)
    turned = fits[0].reorder([2, 1])
    assert value(turned, "f~1") == 0 > value(turned, "f~1", 2)
    np.testing.assert_allclose(turned.predict().to_numpy()[:, ::-1], fits[0].predict(), atol=1e-9)


def test_modifiers_set_one_parameter_for_each_class():
    fit = growth(LINEAR + "s ~ c(flat, 1.2)*1\ni ~ c(a, b)*1\ngap := b - a")
    assert value(fit, "s~1", 2) == 1.2
    gap = fit.estimates().query("lhs == 'gap'").iloc[0]
    covariance = fit.vcov().loc[["i~1.c1", "i~1.c2"], ["i~1.c1", "i~1.c2"]].to_numpy()
    assert gap["se"] == pytest.approx(np.sqrt([1, -1] @ covariance @ [1, -1]))
    assert gap["est"] == pytest.approx(3, abs=3 * gap["se"])
    turned = fit.reorder([2, 1])
    assert value(turned, "s~1") == 1.2
    assert turned.estimates().query("lhs == 'gap'")["est"].item() == pytest.approx(gap["est"])


def test_constraints_hold():
    model = LINEAR + "i ~ c(a, b)*1\n"
    tied, written = growth(model + "b == a + 2.5\ngap := b - a"), growth(model + "b - a < 2.5\nb > a")
    assert value(tied, "i~1", 2) - value(tied, "i~1") == pytest.approx(2.5)
    assert (tied.n_params, tied.converged) == (written.n_params - 1, True)
    assert tied.loglik == pytest.approx(written.loglik, abs=1e-6)
    assert value(tied, "i~1", 1, "se") == pytest.approx(value(tied, "i~1", 2, "se"))


@pytest.mark.parametrize(
    "varying", [None, "lv_variances", "lv_covariances", ["lv_variances", "lv_covariances"]]
)
def test_variances_stay_admissible(varying):
    fit = growth(data=wide(200, seed=0, slope_sd=0.0), class_varying=varying)
    assert fit.converged
    correlations = fit.estimates(True).query("lhs == 'i' and rhs == 's'")["std_all"].abs()
    assert correlations.max() == pytest.approx(1, abs=1e-6)
    assert np.isnan(value(fit, "i~~s", 1 + correlations.argmax(), "se"))
    assert value(fit, "s~1", 1, "se") > 0


def test_units_and_row_order_do_not_matter():
    data = wide(gaps=0.1)
    fit = lt.cfa("f =~ y0 + y1 + y2 + y3\nf ~ x", data, n_classes=2, n_starts=6)
    other = data.assign(y0=data["y0"] * 1e-3, y1=data["y1"] * 1e5, y2=data["y2"] + 1e9, x=data["x"] + 2000)
    moved = lt.cfa(
        "f =~ y0 + y1 + y2 + y3\nf ~ x", other.sample(frac=1, random_state=1), n_classes=2, n_starts=6
    )
    assert moved.converged
    pd.testing.assert_frame_equal(moved.predict().sort_index(), fit.predict(), atol=1e-4)
    assert value(moved, "f~x", 1, "z") == pytest.approx(value(fit, "f~x", 1, "z"), rel=1e-3)


def test_frequencies_are_repeated_rows():
    data = wide(gaps=0.1)
    counted, repeated = growth(data=data, frequency="w"), growth(data=data.loc[data.index.repeat(data["w"])])
    assert counted.bic == pytest.approx(repeated.bic)
    np.testing.assert_allclose(counted.se, repeated.se, atol=1e-6)


@pytest.mark.filterwarnings("ignore:n_classes=3")
def test_classes_are_counted_and_explained():
    sizes = growth(n_classes=[1, 2, 3], bootstrap=19, n_starts=4)
    tests = sizes.to_frame()["blrt_pvalue"].tolist()
    assert sizes.best().n_classes == 2
    assert tests[1] == 0.05 < tests[2]
    slope = sizes[2].three_step(covariates="age").estimates().query("rhs == 'age'").iloc[0]
    assert slope["est"] == pytest.approx(1, abs=3 * slope["se"])


def test_simulated_rows_return_the_estimates():
    fit = growth(LINEAR + "i ~ x", membership="age")
    again = growth(LINEAR + "i ~ x", fit.simulate(4000, seed=1), membership="age", n_starts=2)
    assert (np.abs(again.est - fit.est) <= 4 * again.se + 0.05).all()


def test_parallel_processes_get_a_panel_each():
    data = wide().join(wide(seed=1)[WAVES].rename(columns=lambda name: name.replace("y", "z")))
    second = LINEAR.replace("y", "z").replace("i =~", "j =~").replace("s =~", "t =~")
    fit = growth(LINEAR + second, data, n_starts=3)
    first, other = fit.plot().axes
    expected = value(fit, "j~1", 2) + value(fit, "t~1", 2) * np.arange(4)
    np.testing.assert_allclose(other.lines[1].get_ydata(), expected)
    band = first.collections[1].get_paths()[0].vertices
    assert np.ptp(band[band[:, 0] == 0, 1]) == pytest.approx(2 * 1.959964 * value(fit, "i~1", 1, "se"))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("", {"n_classes": None, "membership": "age"}, "membership needs n_classes"),
        ("", {"estimator": "WLSMV"}, "with n_classes, estimator"),
        ("", {"test": "standard"}, "no χ² test"),
        ("", {"aux": "age"}, "aux cannot go with n_classes"),
        ("", {"meanstructure": False}, "meanstructure=False"),
        ("", {"group_equal": "loadings"}, "use class_equal"),
        ("", {"class_varying": "residual"}, "residuals"),
        ("", {"class_varying": "intercepts"}, "fixes or labels 'y0~1'"),
        ("", {"class_varying": "i ~~ q"}, "does not have"),
        ("", {"class_equal": "means"}, "nothing differs"),
        ("", {"class_equal": "means", "class_varying": "means"}, "both"),
        ("", {"membership": "y0"}, "'y0' cannot be an outcome"),
        ("i ~ c(a, b, c)*1", {}, "gives 3 values, but n_classes is 2"),
        ("c <~ age + x\ni ~ c", {}, "composite"),
    ],
)
def test_what_cannot_be_honoured_is_refused(model, options, message):
    with pytest.raises(lt.ModelError, match=message):
        growth(LINEAR + model, **options)


def test_other_functions_do_not_take_classes():
    with pytest.raises(lt.ModelError, match="n_classes"):
        lt.invariance(TWO, SCHOOL, group="school", n_classes=2)
