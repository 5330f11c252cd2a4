"""Models, data and options that are wrong or doubtful, and what is said about each."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import latentia as lt

DATA = lt.datasets.holzinger_swineford()
TWO = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\n"
COV = DATA.loc[:, "x1":"x9"].cov()
GAPS = DATA.assign(x1=DATA["x1"].mask(DATA.index < 20))


def without_errors(fit):
    return {row.name for row, se in zip(fit.parameters, fit.se, strict=True) if np.isnan(se)}


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("f =~ x1 + x2", {"f=~x2", "x1~~x1", "x2~~x2", "f~~f"}),
        ("f =~ x1 + x2\ng =~ x4 + x5 + x6\nf ~~ 0*g", {"f=~x2", "x1~~x1", "x2~~x2", "f~~f"}),
        ("f =~ NA*x1 + a*x2 + b*x3\nratio := a/b\nsum := a + b", {"f=~x1", "f=~x2", "f=~x3", "f~~f", "sum"}),
        ("f =~ x1 + x2 + x3\nf ~ 1", {"f~1", "x1~1", "x2~1", "x3~1"}),
        ("x1 ~ x2\nx2 ~ x1", {"x1~x2", "x2~x1", "x1~~x1", "x2~~x2"}),
    ],
)
def test_unidentified_parameters_are_named_and_get_no_errors(model, names):
    with pytest.warns(lt.LatentiaWarning) as caught:
        fit = lt.sem(model, DATA)
    (message,) = [str(warning.message) for warning in caught if "not identified" in str(warning.message)]
    assert without_errors(fit) == names
    assert all(repr(name) in message for name in names)
    assert np.isnan(fit.fit_measures()[["pvalue", "cfi", "rmsea"]]).all()
    assert message in fit.warnings
    with pytest.raises(lt.ModelError, match="not identified"):
        fit.modification_indices()


def test_what_is_identified_keeps_its_standard_error():
    with pytest.warns(lt.LatentiaWarning):
        fit = lt.cfa("f =~ NA*x1 + a*x2 + b*x3\nratio := a/b", DATA)
    expected = lt.cfa("f =~ x1 + a*x2 + b*x3\nratio := a/b", DATA)
    assert fit.se[[3, 4, 5, -1]] == pytest.approx(expected.se[[3, 4, 5, -1]], rel=1e-4)


def correlations(rows):
    names = list("abcd")[: len(rows)]
    return pd.DataFrame(rows, names, names)


@pytest.mark.parametrize(
    ("model", "cov", "message"),
    [
        ("f =~ a + b + c", [[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]], "'a~~a' is negative"),
        (
            "f =~ a + b\ng =~ c + d",
            np.kron([[0.3, 0.4], [0.4, 0.3]], np.ones((2, 2))) + 0.7 * np.eye(4),
            "'f' and 'g' is not positive definite",
        ),
        ("a ~ 1.5*b\nb ~ 1.2*a", np.eye(2), "feedback loop is unstable"),
        ("a ~ s*b\nroot := sqrt(-s)", [[1, 0.5], [0.5, 1]], "'root' is undefined"),
    ],
)
def test_improper_solutions_are_named(model, cov, message):
    with pytest.warns(lt.LatentiaWarning, match=message):
        fit = lt.sem(model, sample_cov=correlations(cov), sample_nobs=200)
    assert fit.converged
    assert "Warnings" in fit.summary()


@pytest.mark.parametrize(
    ("model", "options"), [(TWO, {"max_iter": 1}), ("f =~ x1 + a*x2 + b*x3\na == b\na == b + 1", {})]
)
def test_a_fit_that_did_not_converge_has_no_inference(model, options):
    with pytest.warns(lt.LatentiaWarning, match="did not converge"):
        fit = lt.cfa(model, DATA, **options)
    assert not fit.converged
    assert not (fit.se > 0).any()
    assert np.isnan(fit.fit_measures()["chisq"])
    assert "did NOT converge" in fit.summary()


def test_a_pair_never_observed_together():
    apart = DATA.assign(x1=DATA["x1"].mask(DATA.index % 2 == 0), x4=DATA["x4"].mask(DATA.index % 2 == 1))
    with pytest.warns(lt.LatentiaWarning, match="'x1 with x4'"):
        fit = lt.cfa(TWO, apart, estimator="MLR")
    assert (fit.fit_measures()["df"], without_errors(fit)) == (7, set())
    assert np.isfinite(fit.fit_measures()[["chisq_scaled", "srmr"]]).all()
    with pytest.warns(lt.LatentiaWarning):
        assert without_errors(lt.cfa(TWO + "x1 ~~ x4", apart)) == {"x1~~x4"}
    with pytest.raises(lt.DataError, match="'x1' and 'x4' are observed together in fewer"):
        lt.cfa(TWO, apart, missing="pairwise")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": DATA.assign(x3=DATA["x1"] - 2 * DATA["x5"])}, "'x1', 'x3', 'x5' are collinear"),
        ({"data": GAPS.assign(x3=DATA["x2"] * 3)}, "'x2', 'x3' are collinear"),
        (
            {"data": DATA.assign(x2=DATA["x2"].mask(DATA["sex"] == 2, 4)), "group": "sex"},
            "'x2' is constant at 4 in group 2",
        ),
        ({"data": DATA.iloc[:6]}, "6 usable rows for 6 variables"),
        ({"data": DATA.iloc[:20], "estimator": "WLS"}, "WLS cannot weight the 21 sample moments"),
        (
            {"data": DATA, "group": "school", "group_label": ["Pasteur", "Grant White"]},
            "Did you mean 'Grant-White'",
        ),
        ({"data": DATA, "aux": "ager"}, "Did you mean 'ageyr'"),
        ({"sample_cov": COV.to_numpy(), "sample_nobs": 301}, "labelled"),
        ({"sample_cov": pd.DataFrame(COV.to_numpy()), "sample_nobs": 301}, "no variable names"),
        ({"sample_cov": COV * np.tri(9), "sample_nobs": 301}, "not symmetric"),
        ({"sample_cov": COV - 0.9 * np.eye(9), "sample_nobs": 301}, "not positive definite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data(arguments, message):
    with pytest.raises(lt.DataError, match=message):
        lt.cfa(TWO, **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either data or sample_cov"),
        ({"sample_cov": COV}, "needs sample_nobs"),
        ({"sample_cov": COV, "sample_nobs": 301, "meanstructure": True}, "needs sample_mean"),
        ({"sample_cov": COV, "sample_nobs": 301, "estimator": "MLR"}, "needs the rows"),
        ({"sample_cov": COV, "sample_nobs": 301, "group": "sex"}, "needs the rows"),
        ({"data": DATA, "stdlv": True}, "Did you mean 'std_lv'"),
        ({"data": DATA, "std_lv": "yes"}, "True or False"),
        ({"data": DATA, "estimator": "PML"}, "not supported"),
        ({"data": DATA, "bootstrap": 100}, "se='bootstrap'"),
        ({"data": DATA, "group_equal": "loadings"}, "at least two groups"),
        ({"data": DATA, "group": "sex", "group_equal": "loading"}, "Did you mean 'loadings'"),
        (
            {"data": DATA, "group": "sex", "group_equal": "loadings", "group_partial": "f=~x7"},
            "does not have",
        ),
        ({"data": DATA, "estimator": "ULS", "se": "standard"}, "not valid for ULS"),
        ({"data": DATA, "cluster": "agemo", "se": "standard"}, "would ignore cluster"),
        ({"data": DATA, "aux": "x1"}, "in the model already"),
        ({"data": GAPS, "estimator": "MLM", "missing": "fiml"}, "needs complete rows"),
        ({"data": GAPS, "estimator": "GLS", "missing": "fiml"}, "not possible"),
        ({"data": GAPS, "meanstructure": False}, "full-information ML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options(arguments, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.cfa(TWO, **arguments)


def test_values_by_position_need_a_definite_order_of_groups():
    model = "f =~ x1 + c(0.5, NA)*x2 + x3"
    with pytest.raises(lt.ModelError, match="group_label"):
        lt.cfa(model, DATA, group="school")
    table = lt.cfa(model, DATA, group="school", group_label=["Pasteur", "Grant-White"]).estimates()
    assert table.loc[table["est"] == 0.5, "group"].tolist() == ["Pasteur"]


def test_rows_that_must_go_are_counted():
    fit = lt.sem("x1 + x2 ~ grade", GAPS, estimator="GLS", fixed_x=True)
    assert fit.rows.dropped == {"a missing covariate": 1, "a missing value": 20}
    assert fit.n_obs == 280
    assert "Rows left out for a missing value" in fit.summary()


def test_comparisons_are_refused_or_left_untested():
    fit = lt.cfa(TWO, DATA.iloc[:300])
    with pytest.raises(lt.DataError, match="300 and 301 rows"):
        lt.compare(fit, lt.cfa(TWO, DATA))
    with pytest.raises(lt.DataError, match="different rows"):
        lt.compare(fit, lt.cfa(TWO, DATA.iloc[1:]))
    with pytest.raises(lt.ModelError, match="differ in 'x7'"):
        lt.compare(fit, lt.cfa(TWO + "g =~ x7", DATA.iloc[:300]))
    crossed = lt.cfa("f =~ x1 + x2 + x3 + x4\ng =~ 1*x5 + 1*x6", DATA.iloc[299::-1], orthogonal=True)
    with pytest.warns(lt.LatentiaWarning, match="not nested"):
        table = lt.compare(two=fit, crossed=crossed)
    assert table["pvalue"].isna().all()
    assert table["aic"].tolist() == [fit.aic, crossed.aic]


def test_names_stay_text():
    name = "<script>$x_1$ & \x1b[31m"
    fit = lt.cfa(f"`<b>` =~ `{name}` + x2 + x3", DATA.rename(columns={"x1": name}))
    assert "<script>" not in fit._repr_html_()
    assert "&lt;script&gt;" in fit._repr_html_()
    assert "\x1b" not in repr(fit)
    figure = fit.plot()
    assert any("<b>" in text.get_text() for text in figure.axes[0].texts)
    plt.close(figure)


def test_a_group_needs_two_clusters_and_few_clusters_are_named():
    with pytest.raises(lt.DataError, match="single cluster for the whole group"):
        lt.cfa(TWO, DATA.assign(room=(DATA["sex"] - 1) * DATA["id"]), group="sex", cluster="room")
    with pytest.warns(lt.LatentiaWarning, match="only 6 clusters"):
        lt.cfa(TWO, DATA, cluster="ageyr")


@pytest.mark.parametrize(
    ("larger", "smaller", "what"),
    [
        ({"group": "sex"}, {"group": "half", "group_equal": "loadings"}, "groups"),
        ({"estimator": "MLR"}, {"cluster": "agemo", "orthogonal": True}, "clusters"),
    ],
)
def test_fits_with_other_groups_or_clusters_are_not_tested(larger, smaller, what):
    data = DATA.assign(half=DATA["sex"].to_numpy()[::-1])
    with pytest.warns(lt.LatentiaWarning, match=f"different {what}"):
        lt.compare([lt.cfa(TWO, data, meanstructure=True, **options) for options in (larger, smaller)])


def test_a_mean_structure_in_one_fit_only_is_refused():
    with pytest.raises(lt.ModelError, match="a mean structure"):
        lt.compare(lt.cfa(TWO, DATA, meanstructure=True), lt.cfa(TWO, DATA, orthogonal=True))


@pytest.mark.parametrize("extra", [[99] * 5 + [96] * 2, [-99] * 5 + [-55] * 2, [99] * 5 + [55]], ids=str)
def test_a_stray_value_does_not_hide_a_code(extra):
    rated = DATA.assign(x1=np.r_[extra, np.arange(301 - len(extra)) % 5 + 1])
    with pytest.raises(lt.DataError, match="na_values"):
        lt.cfa(TWO, rated)


def test_a_code_is_not_a_group():
    coded = DATA.assign(sex=DATA["sex"].mask(DATA.index < 30, -99))
    with pytest.raises(lt.DataError, match="'sex' holds -99"):
        lt.cfa(TWO, coded, group="sex")
    fit = lt.cfa(TWO, coded, group="sex", na_values=[-99])
    assert fit.rows.dropped == {"a missing group": 30}
    assert fit.predict(coded)["f"].isna().sum() == 30


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_a_factor_keeps_its_direction_over_draws_and_imputations():
    data = DATA.iloc[:120].assign(noise=np.random.default_rng(2).normal(size=120))
    models = [f"f =~ {first} + x5 + x6\ng =~ x1 + x2 + x3\ng ~ f" for first in ("noise + x4", "x4 + noise")]
    weak, strong = (lt.cfa(model, data, std_lv=True, se="bootstrap", bootstrap=300) for model in models)
    assert weak.se[2] == pytest.approx(strong.se[2], rel=0.1)
    with pytest.raises(lt.ModelError, match="points the other way"):
        lt.pool([lt.cfa(models[0], data.assign(noise=sign * data["noise"]), std_lv=True) for sign in (1, -1)])
    assert np.isnan(lt.sem("x1 ~ a*x7 + x2\na > 0.2", DATA, se="bootstrap", bootstrap=50).se[0])


def test_sorted_text_is_not_taken_for_an_order():
    words = DATA[["x1", "x2"]].apply(pd.qcut, q=3, labels=["never", "sometimes", "often"])
    with pytest.raises(lt.DataError, match="order is unknown"):
        lt.polychoric(words.astype(str).astype("category"))
    with pytest.raises(lt.ModelError, match="'seed'"):
        lt.polychoric(words, seed=1)


def test_a_comparison_of_scaled_fits_shows_scaled_indices():
    fits = [lt.cfa(TWO, DATA, estimator="MLM", orthogonal=orthogonal) for orthogonal in (False, True)]
    assert lt.compare(fits)["cfi_scaled"].tolist() == [fit.fit_measures()["cfi_scaled"] for fit in fits]


SPLIT = DATA.assign(x2=1 * (DATA["x2"] > 6), x3=1 * (DATA["x3"] > 2), room=DATA.index // 10)
SCORERS = {
    "cfa": lambda: lt.cfa(TWO, SPLIT),
    "moments": lambda: lt.cfa(TWO, sample_cov=COV, sample_mean=DATA[COV.columns].mean(), sample_nobs=301),
    "ordinal": lambda: lt.cfa(TWO, SPLIT, ordered=["x2", "x3"]),
    "two levels": lambda: lt.sem("level: 1\nf =~ x1 + x4 + x5\nlevel: 2\nx4 ~~ x4", SPLIT, cluster="room"),
    "lpa": lambda: lt.lpa(DATA, 2, items=["x1", "x2", "x3"]),
    "mixed": lambda: lt.lca(SPLIT, 2, items=["x1", "x2", "x3"], family={"x1": "gaussian"}),
}


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize("name", SCORERS)
def test_a_code_in_a_single_new_row_is_not_scored(name):
    fit = SCORERS[name]()
    assert fit.predict(SPLIT.iloc[:1]).notna().all(axis=None)
    with pytest.raises(lt.DataError, match="'x1' holds -999"):
        fit.predict(SPLIT.iloc[:1].assign(x1=-999))
