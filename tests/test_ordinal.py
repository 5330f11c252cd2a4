"""Models for ordinal variables: recorded results of lavaan 0.7-2, plain versions and invariances."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import latentia as lt

ORDERED = ["x1", "x2", "x4", "x7"]
MEDIATOR = "f =~ x1 + x2 + x3 + x4\nx7 ~ f\nx5 ~ x7"
MIMIC = "f =~ x1 + x2 + x3 + x4\nf ~ x8 + x9\nx7 ~ f + x9\nx5 ~ f"
FACTOR = "f =~ a + b + c + d + e"


def schools():
    data = lt.datasets.holzinger_swineford()
    for name in ("x1", "x2"):
        data[name] = np.searchsorted(data[name].quantile([0.3, 0.7]), data[name])
    return data.assign(**{name: data[name] > data[name].median() for name in ("x4", "x7")})


def items(seed=0, n_rows=400):
    rng = np.random.default_rng(seed)
    responses = 0.7 * rng.normal(size=(n_rows, 1)) + np.sqrt(0.51) * rng.normal(size=(n_rows, 5))
    data = pd.DataFrame(1 + np.searchsorted([-0.8, 0, 0.9], responses), columns=list("abcde"))
    return data.assign(group=np.arange(n_rows) % 2, x=responses[:, 0] + rng.normal(size=n_rows))


def by_name(fit, *columns):
    table = fit.estimates(standardized=True)
    return table.set_index(table["lhs"] + table["op"] + table["rhs"])[list(columns)]


def test_a_mediator_under_theta_agrees_with_lavaan():
    table = by_name(
        lt.sem(MEDIATOR, schools(), ordered=ORDERED, parameterization="theta"), "est", "se", "std_all"
    )
    expected = {
        "f=~x2": [0.49273, 0.16009, 0.43347],
        "x5~x7": [0.28915, 0.08441, 0.23016],
        "x1|t1": [-0.67079, 0.12093, -0.48000],
        "x3~~x3": [0.90413, 0.11306, 0.70920],
        "x1~*~x1": [0.71557, 0, 1],
    }
    np.testing.assert_allclose(table.loc[list(expected)], list(expected.values()), atol=2e-4)


def test_covariates_agree_with_lavaan():
    data = schools()
    measures = lt.sem(
        MIMIC, data.assign(x8=data["x8"] - 5, x9=data["x9"] - 5), ordered=ORDERED
    ).fit_measures()
    expected = {
        "chisq": 97.586,
        "df": 17,
        "chisq_scaled": 111.480,
        "baseline_chisq_scaled": 187.345,
        "srmr": 0.113,
        "rmr": 0.139,
    }
    np.testing.assert_allclose(measures[list(expected)], list(expected.values()), rtol=1e-5, atol=6e-4)


def test_delta_and_theta_are_one_model_even_with_a_mediator():
    delta, theta = (
        lt.sem(MEDIATOR, schools(), ordered=ORDERED, parameterization=name) for name in ("delta", "theta")
    )
    pd.testing.assert_frame_equal(by_name(delta, "std_all"), by_name(theta, "std_all"), atol=1e-5)
    pd.testing.assert_series_equal(delta.fit_measures(), theta.fit_measures(), atol=1e-6)


def test_units_and_origins_change_nothing():
    data = schools()
    moved = data.assign(
        x3=1e9 + 1e5 * data["x3"], x5=1e-3 * data["x5"], x8=1e5 * data["x8"], x9=1e9 + data["x9"]
    )
    plain, other = (lt.sem(MIMIC, frame, ordered=ORDERED) for frame in (data, moved))
    slopes = plain.estimates()["op"].isin(["=~", "~", "~~"]).to_numpy()
    assert other.converged
    np.testing.assert_allclose(
        by_name(other, "std_all")[slopes], by_name(plain, "std_all")[slopes], atol=1e-4
    )


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_scores_are_the_posterior_modes():
    data = items().assign(y=lambda data: data["a"] + data["b"] + np.sin(np.arange(400)) * 3)
    data = data.mask(
        (np.random.default_rng(1).random(data.shape) < 0.15) & data.columns.isin(["a", "c", "y"])
    )
    fit = lt.sem(FACTOR + " + y\nf ~ x\nb ~ x\nc ~ 1*1", data, ordered=list("abcde"))
    est = by_name(fit, "est")["est"]

    def loss(f, row):
        total = stats.norm.logpdf(f, est["f~x"] * row["x"], np.sqrt(est["f~~f"]))
        for name in row[list("abcdey")].dropna().index:
            mean = est[f"{name}~1"] + est[f"f=~{name}"] * f + est.get(f"{name}~x", 0) * row["x"]
            law = stats.norm(mean, np.sqrt(est[f"{name}~~{name}"]))
            cuts = [-np.inf, *est.filter(like=f"{name}|"), np.inf]
            total += (
                law.logpdf(row[name]) if name == "y" else np.log(np.diff(law.cdf(cuts))[int(row[name]) - 1])
            )
        return -total

    scores = fit.predict(data.iloc[:8], se=True)
    pd.testing.assert_frame_equal(scores, fit.predict(se=True).iloc[:8])
    for (_, row), (score, se) in zip(data.iloc[:8].iterrows(), scores.to_numpy(), strict=True):
        below, at, above = (loss(score + step, row) for step in (-1e-3, 0, 1e-3))
        assert (above - below) / 2e-3 == pytest.approx(0, abs=1e-4)
        assert (above - 2 * at + below) / 1e-6 == pytest.approx(se**-2, rel=1e-4)


def test_a_polychoric_correlation_maximizes_its_likelihood():
    data = items()
    found, table = lt.polychoric(data, items=["a", "b"]), pd.crosstab(data["a"], data["b"]).to_numpy()
    cuts = [[-9, *stats.norm.ppf(table.sum(axis=axis).cumsum()[:-1] / 400), 9] for axis in (1, 0)]

    def loss(rho):
        grid = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(
            np.dstack(np.meshgrid(*cuts, indexing="ij"))
        )
        return -(table * np.log(np.diff(np.diff(grid, axis=0)))).sum()

    assert found.loc["a", "b"] == pytest.approx(optimize.minimize_scalar(loss, bounds=(0, 0.9)).x, abs=1e-4)
    np.testing.assert_allclose(found.thresholds["est"], cuts[0][1:-1] + cuts[1][1:-1])
    assert (found.counts.loc["a", "b"], type(found.round(2))) == (400, pd.DataFrame)
    saturated = by_name(lt.sem("a ~~ b", data, ordered=True), "est", "se").loc["a~~b"]
    np.testing.assert_allclose([found.loc["a", "b"], found.se.loc["a", "b"]], saturated)


def test_frequencies_equal_repeated_rows():
    data = schools().assign(count=np.arange(301) % 3)
    counted = lt.sem(MIMIC, data, ordered=ORDERED, frequency="count")
    repeated = lt.sem(MIMIC, data.loc[data.index.repeat(data["count"])], ordered=ORDERED)
    pd.testing.assert_frame_equal(by_name(counted, "est", "se"), by_name(repeated, "est", "se"), atol=1e-6)
    pd.testing.assert_series_equal(counted.fit_measures(), repeated.fit_measures(), atol=1e-6)


def test_the_bootstrap_agrees_with_the_sandwich_on_any_number_of_threads():
    one, two = (
        lt.cfa(FACTOR, items(), ordered=True, se="bootstrap", bootstrap=400, n_jobs=n) for n in (1, 2)
    )
    assert np.array_equal(one.se, two.se)
    plain = lt.cfa(FACTOR, items(), ordered=True)
    free = plain.se > 0
    np.testing.assert_allclose(one.se[free], plain.se[free], rtol=0.15)
    table = one.estimates(interval="bca")[free]
    assert ((table["ci_lower"] < table["est"]) & (table["est"] < table["ci_upper"])).all()


def test_clusters_of_copies_add_nothing_even_with_gaps():
    data = items().mask(np.random.default_rng(2).random((400, 7)) < 0.1).assign(person=range(400))
    single = lt.cfa(FACTOR, data, ordered=True)
    copied = lt.cfa(FACTOR, pd.concat([data] * 3), ordered=True, cluster="person")
    np.testing.assert_allclose(copied.se, single.se, rtol=2e-3)
    assert copied.fit_measures()["chisq_scaled"] == pytest.approx(
        single.fit_measures()["chisq_scaled"], rel=2e-3
    )


def test_the_robust_indices_remove_the_bias_of_a_true_model_with_equal_groups():
    equal, found = ["loadings", "thresholds", "intercepts"], []
    for seed in range(60):
        fit = lt.cfa(FACTOR, items(seed, 2000), ordered=True, group="group", group_equal=equal)
        found.append(lt._core.ordinal_robust(fit.recipe, fit.sample, fit.params, fit.recipe.runtime))
    means = pd.DataFrame(found).mean()
    assert means["statistic"] == pytest.approx(means["expected"], rel=0.12)
    assert fit.fit_measures(robust=True)["cfi_robust"] > 0.99


def test_only_nested_models_with_a_valid_test_are_compared():
    def fits(*extras, **options):
        return [lt.cfa(f"{FACTOR}\n{extra}", items(), ordered=True, **options) for extra in extras]

    assert lt.compare(fits("a ~~ b", "")).iloc[1]["df_diff"] == 1
    with pytest.warns(lt.LatentiaWarning, match="not nested"):
        lt.compare(fits("a ~~ b + c", "d ~~ e"))
    with pytest.warns(lt.LatentiaWarning, match="DWLS is not χ²"):
        lt.compare(fits("a ~~ b", "", estimator="DWLS"))
    with pytest.raises(lt.ModelError, match="a as ordinal"):
        lt.compare(*fits(""), lt.cfa(FACTOR, items(), ordered=list("bcde")))


def test_the_summary_has_one_cfi_and_the_diagram_draws():
    fit = lt.sem(MIMIC, schools(), ordered=ORDERED)
    text = str(fit.summary())
    assert text.count("CFI") == 1
    assert "Fit Indices (from the scaled tests)" in text
    assert f"{fit.fit_measures()['cfi_scaled']:.3f}" in text
    assert "x1|t2" in text
    assert "x7" in fit.to_dot()
    assert list(fit.residuals()) == ["x1", "x2", "x3", "x4", "x7", "x5"]
    assert fit.residuals(means=True)["x7~x8"] == pytest.approx(0.541, abs=1e-3)


def test_standardized_errors_do_not_depend_on_the_parameterization():
    delta, theta = (
        lt.sem(MEDIATOR, schools(), ordered=ORDERED, parameterization=name) for name in ("delta", "theta")
    )
    np.testing.assert_allclose(delta.standardized()["se"], theta.standardized()["se"], atol=1e-5)
    np.testing.assert_allclose(delta.effects(True)["se"], theta.effects(True)["se"], atol=1e-5)


def test_a_score_test_is_the_modification_index_and_scales_like_the_difference_test():
    fit, wider = (lt.cfa(FACTOR + extra, items(n_rows=3000), ordered=True) for extra in ("", "\na ~~ b"))
    joint = fit.score_test(add="a ~~ b").joint
    assert joint["chisq"] == pytest.approx(
        fit.modification_indices().query("lhs == 'a' and rhs == 'b'")["mi"].item()
    )
    assert joint["chisq_scaled"] == pytest.approx(lt.compare(fit, wider)["chisq_diff"].iloc[1], rel=0.03)
    equal = lt.cfa(FACTOR, items(), ordered=True, group="group", group_equal=["loadings", "thresholds"])
    assert equal.score_test().joint["df"] == 9
