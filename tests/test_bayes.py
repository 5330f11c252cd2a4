"""Priors, alignment, diagnostics and predictions of Bayesian fits."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from every_fit import each

import latentia as lt

MODEL = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6"
ITEMS = [f"x{j}" for j in range(1, 7)]
QUICK = {"estimator": "bayes", "chains": 2, "draws": 100, "warmup": 100, "target_accept": 0.8}
short = pytest.mark.filterwarnings("ignore:the chains")


@pytest.fixture(scope="module")
def data():
    return lt.datasets.holzinger_swineford()


@pytest.fixture(scope="module")
def fit(data):
    return lt.cfa(MODEL + "; x4 ~~ x1; visual =~ a*x2; textual =~ b*x5; both := a*b", data, estimator="bayes")


def named(fit, column="est"):
    return pd.Series(fit.estimates()[column].to_numpy(), [row.name for row in fit.parameters])


@each("fit")
def test_the_units_add_up_and_the_defaults_stay_near_the_maximum(case):
    fit = case.result
    if hasattr(fit, "posterior"):
        if "loo" not in case.refuses:
            units = fit._ask("pointwise", np.repeat(fit.core_draws[:, :1], 30, axis=1))
            assert units["units"][:, 0] @ units["counts"][:, 0] == pytest.approx(
                fit.statistics[0, 0], abs=1e-6
            )
        assert -1e-6 < fit.point.loglik - fit.statistics[0].mean() < 1.2 * fit.n_params + 2


def test_the_table_sums_up_the_draws(fit):
    draws, table = fit.posterior(), fit.estimates(standardized=True)
    np.testing.assert_allclose(draws["both"], draws["visual=~x2"] * draws["textual=~x5"])
    row = table.iloc[-1]
    assert (row["est"], row["se"]) == pytest.approx((draws["both"].mean(), draws["both"].std()))
    assert (row["ci_lower"], row["ci_upper"]) == pytest.approx(
        draws["both"].quantile([0.025, 0.975]), abs=0.003
    )
    assert table["std_all"].to_numpy() == pytest.approx(fit.standardized()["est"].to_numpy())
    assert fit.vcov().loc["visual=~x2", "visual=~x2"] == pytest.approx(draws["visual=~x2"].var())
    assert len(fit.priors()) == fit.n_params
    assert "half_t(3, " in str(fit)
    with pytest.raises(AttributeError, match="Bayesian"):
        fit.modification_indices()


@short
def test_a_seed_repeats_on_any_number_of_threads_and_short_chains_are_named(data):
    first, second, other = (
        lt.cfa(MODEL, data, **QUICK, **more) for more in ({"n_jobs": 1}, {"n_jobs": 2}, {"seed": 1})
    )
    assert first.posterior().equals(second.posterior())
    assert not first.posterior().equals(other.posterior())
    assert not first.converged
    assert "effective sample size" in first.warnings[0]


@short
@pytest.mark.parametrize("model", ["x1 ~ x2 + x3", "x1 ~ x3 + x2", "x1 ~ x3; x1 ~ x2"])
def test_a_tight_prior_reaches_its_slope_alone(data, model):
    by_name = lt.sem(
        model, data, **QUICK, priors={"x1~x2": "normal(0.9, 0.001)", "regressions": "normal(0, 3)"}
    )
    in_syntax = lt.sem(model.replace("x2", 'prior("normal(0.9, 0.001)")*x2'), data, **QUICK)
    for fit in (by_name, in_syntax):
        assert named(fit)["x1~x2"] == pytest.approx(0.9, abs=0.002)
        assert named(fit, "se")["x1~x3"] > 0.03


@short
def test_a_name_covers_all_groups_unless_it_says_which(data):
    priors = {"x1~x2": "normal(0, 2)", "x1~x2.g2": "normal(1, 2)", "x1~x3.g1": "normal(0, 5)"}
    found = lt.sem("x1 ~ x2 + x3", data, group="school", **QUICK, priors=priors).priors().query("op == '~'")
    assert found["prior"].tolist()[:3] == ["normal(0, 2)", "normal(0, 5)", "normal(1, 2)"]
    assert found["default"].tolist() == [False, False, False, True]


def test_narrow_priors_identify_all_cross_loadings(data):
    crossed = {"visual": ITEMS[3:], "textual": ITEMS[:3]}
    model = MODEL + "".join(
        f'; {f} =~ prior("normal(0, 0.1)")*{x}' for f, items in crossed.items() for x in items
    )
    fit = lt.cfa(model, data, std_lv=True, estimator="bayes")
    assert fit.converged
    assert (fit.loadings.max(axis=1) > 0.5).all()
    assert (fit.loadings.min(axis=1).abs() < 0.2).all()


@short
def test_parameters_that_only_default_priors_identify_are_named(data):
    with pytest.warns(lt.LatentiaWarning, match="do not identify.*f=~x2"):
        lt.cfa("f =~ x1 + x2", data, **QUICK)


@short
def test_default_priors_follow_the_units(data, fit):
    scaled = data.assign(x1=data["x1"] * 1e4 + 1e9, x2=data["x2"] * 1e-3, x4=data["x4"] * 1e-3)
    other = lt.cfa(fit.call.arguments["model"], scaled, estimator="bayes")
    np.testing.assert_allclose(
        other.standardized().query("op in ('=~', '~~')")["est"],
        fit.standardized().query("op in ('=~', '~~')")["est"],
        atol=0.015,
    )


@short
def test_a_weak_factor_is_flipped_with_all_that_is_tied_to_it(data):
    fit = lt.cfa(MODEL, data.iloc[:25], std_lv=True, **QUICK | {"draws": 500})
    draws = fit.posterior()
    weights = fit.loadings["visual"].iloc[:3].to_numpy()
    assert (draws[[f"visual=~{x}" for x in ITEMS[:3]]] @ weights > 0).mean() > 0.95
    assert [own.est.tolist() for own in fit._fits(3)] == fit.draws.values[:, fit._spaced(3)].T.tolist()
    for place in np.argsort(draws["visual=~x1"].to_numpy())[:3]:
        units = fit._ask("pointwise", np.repeat(fit.core_draws[:, [place]], 30, axis=1))["units"]
        assert units[:, 0].sum() == pytest.approx(fit.statistics[0, place])


def test_scores_include_the_uncertainty_of_the_parameters(data, fit):
    scores, draws = fit.predict(se=True), fit.predict_draws(n=400)
    by_row = draws.groupby(level=0)[["visual", "textual"]]
    assert (by_row.mean() - scores[["visual", "textual"]]).abs().max().max() < 0.12
    assert by_row.std().mean().to_numpy() == pytest.approx(
        scores[["visual_se", "textual_se"]].mean(), rel=0.02
    )
    given = pd.DataFrame([own.predict(data.iloc[:1], se=True).iloc[0] for own in fit._fits()])
    assert scores["visual_se"].iloc[0] ** 2 == pytest.approx(
        given["visual"].var() + (given["visual_se"] ** 2).mean()
    )
    assert set(fit.predict_draws(data.iloc[:3], n=5, ranks=True)["visual"]) == {1, 2, 3}


@short
def test_class_draws_have_the_posterior_probabilities():
    fit = lt.lca(lt.datasets.carcinoma(), 3, **QUICK)
    shares = (fit.predict_draws()["latent_class"] == 2).groupby(level=0).mean()
    np.testing.assert_allclose(shares, fit.predict()["class_2"], atol=0.15)
    with pytest.raises(lt.ModelError, match="no ranks"):
        fit.predict_draws(ranks=True)


@short
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_the_predictive_p_value_tells_a_true_model_from_a_false_one(gaps):
    population = "f =~ 1*a + 1*b + 1*c; g =~ 1*d + 1*e + 1*h; f ~~ 0.3*g; f ~ 0.5*x"
    rows = lt.simulate(population, 150, seed=2)
    rows[["a", "e"]] = rows[["a", "e"]].mask(np.random.default_rng(0).random((150, 2)) < gaps)
    true = lt.sem("f =~ a + b + c; g =~ d + e + h; f ~~ g; f ~ x", rows, **QUICK)
    false = lt.sem("f =~ a + b + c + d + e + h; f ~ x", rows, **QUICK)
    with pytest.warns(lt.LatentiaWarning) as raised:
        table = lt.compare(true=true, false=false)
    assert "depends on the width of every prior" in str(raised[0].message)
    assert table.loc["true", "ppp"] > 0.1 > 0.01 > table.loc["false", "ppp"]
    assert table.loc["false", "log_bayes_factor"] < -10
    assert table.loc["false", "looic_diff"] > 2 * table.loc["false", "looic_diff_se"] > 0
    # At its own population, the χ² of 33 moments has a mean a little above 33.
    assert true._discrepancies["discrepancies"][1].mean() == pytest.approx(33.9, abs=2)


def test_a_check_sees_what_the_model_leaves_out(fit):
    table = fit.predictive_check(lambda rows: {"skew": rows["x6"].skew(), "mean": rows["x6"].mean()}, n=100)
    assert table.loc["skew", "pvalue"] < 0.02 < 0.2 < table.loc["mean", "pvalue"] < 0.8
    prior = fit.predictive_check(lambda rows: rows["x6"].mean(), n=50, prior=True)
    assert prior["upper"].iloc[0] - prior["lower"].iloc[0] > 6
    assert len(fit.simulate_prior(10).attrs["parameters"]) == len(fit.est)


def test_plots_and_a_saved_fit(fit):
    for kind in ("trace", "density", "predictive", "path"):
        assert fit.plot(kind).axes
    assert [ax.get_title() for ax in fit.plot("trace", parameters="both").axes] == ["both"]
    plt.close("all")
    fit.save(file := io.BytesIO())
    assert lt.load(io.BytesIO(file.getvalue())).posterior().equals(fit.posterior())


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_numbers_of_classes_are_compared():
    sizes = lt.lca(lt.datasets.carcinoma(), [1, 2], **QUICK)
    assert sizes.to_frame()["log_marginal"].diff().iloc[1] > 100
    assert "WAIC" in str(sizes)
    assert len(sizes[2].posterior()) == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"visual=~x22": "normal(0, 1)"}}, "not a parameter.*visual=~x2"),
        ({"priors": {"visual=~x1": "normal(0, 1)"}}, "is fixed"),
        ({"priors": {"x1~~x1": "normal(0, 1)"}}, "outside the support"),
        ({"priors": {"x1~~x1": "uniform(-2, -1)"}}, "outside the support"),
        ({"priors": {"loadings": "lkj(2)"}}, "outside the support"),
        ({"priors": {"loadings": "half_normal(1)[sd]"}}, "only for a variance"),
        ({"priors": {"loadings": "normal(0, -1)"}}, "sd > 0"),
        ({"priors": {"loadings": "normal(0, nan)"}}, "finite"),
        ({"priors": {"loadings": "normol(0, 1)"}}, "Did you mean 'normal'"),
        ({"priors": {"loadings": "__import__('os').getcwd()"}}, "must be text such as"),
        ({"priors": {"covariances": "inv_wishart(0.5, 1)"}}, "degrees of freedom"),
        ({"priors": "normal(0, 1)"}, "must be a dict"),
        ({"se": "bootstrap"}, "no use for se"),
        ({"cluster": "ageyr"}, "no use for cluster"),
        ({"missing": "pairwise"}, "pairwise"),
        ({"draws": 10**7}, "draws must be"),
        ({"chains": 0}, "chains must be"),
        ({"estimator": "ML", "priors": {}}, "option of estimator='bayes'"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.cfa(MODEL, data, **{"estimator": "bayes"} | options)


def test_what_cannot_be_sampled_is_refused(data):
    with pytest.raises(lt.ModelError, match="needs estimator='bayes'"):
        lt.sem('x1 ~ prior("normal(0, 1)")*x2', data)
    with pytest.raises(lt.ModelError, match="one parameter"):
        lt.sem(
            "x1 ~ a*x2 + a*x3",
            data,
            estimator="bayes",
            priors={"x1~x2": "normal(0, 1)", "x1~x3": "normal(0, 2)"},
        )
    with pytest.raises(lt.ModelError, match="constraint"):
        lt.sem("x1 ~ a*x2 + b*x3; a + b == 1", data, estimator="bayes")
    with pytest.raises(lt.ModelError, match="has no estimator='bayes'"):
        lt.sam(MODEL + "; textual ~ visual", data, estimator="bayes")
    with pytest.raises(lt.ModelError, match="does not rotate"):
        lt.efa(data, 2, items=ITEMS, rotation="varimax", estimator="bayes")
