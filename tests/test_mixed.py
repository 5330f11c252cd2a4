"""Mixed models against plain algebra, direct integration, closed forms and simulated truth."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from mixed_data import visits
from scipy import special, stats

import latentia as lt

DATA = visits()
SERIES = {"subject": "id", "time": "week"}


def values(fit):
    return pd.Series(fit.est, [row.name for row in fit.parameters])


def covariance(fit):
    """Of all the random effects of a row."""
    names, est = fit.effects.names, values(fit)
    return np.array([[est.get(f"{a}~~{b}", est.get(f"{b}~~{a}", 0.0)) for a in names] for b in names])


def same(column):
    return DATA[column].to_numpy()[:, None] == DATA[column].to_numpy()


def test_nested_and_crossed_effects_are_the_dense_normal_model():
    fit = lt.regression("y ~ x + (week | id) + (1 | site) + (1 | rater)", DATA, reml=True)
    effects, terms = covariance(fit), np.c_[np.ones(len(DATA)), DATA["x"]]
    design = np.c_[np.ones(len(DATA)), DATA["week"]]
    random = (
        design @ effects[:2, :2] @ design.T * same("id")
        + effects[2, 2] * same("site")
        + effects[3, 3] * same("rater")
    )
    whole = random + values(fit)["y~~y"] * np.eye(len(DATA))
    precision, left = terms.T @ np.linalg.solve(whole, terms), DATA["y"] - terms @ fit.est[:2]
    restriction = np.log(2 * np.pi) - np.linalg.slogdet(precision)[1] / 2
    assert fit.loglik == pytest.approx(
        stats.multivariate_normal(cov=whole).logpdf(left) + restriction, abs=1e-8
    )
    np.testing.assert_allclose(fit.vcov().iloc[:2, :2], np.linalg.inv(precision), rtol=1e-8)
    np.testing.assert_allclose(fit.residuals()["y"], left - random @ np.linalg.solve(whole, left), atol=1e-8)
    across = effects[3, 3] * (np.arange(8)[:, None] == DATA["rater"].to_numpy())
    raters = fit.random_effects().query("factor == 'rater'")
    np.testing.assert_allclose(raters["est"], across @ np.linalg.solve(whole, left), atol=1e-8)
    np.testing.assert_allclose(
        raters["se"] ** 2, effects[3, 3] - np.diag(across @ np.linalg.solve(whole, across.T))
    )
    assert fit.icc()["est"].iloc[-1] == pytest.approx(np.trace(random) / np.trace(whole))
    errors, plain = (
        fit.predict(se=True)["y_se"] ** 2,
        np.diag(random - random @ np.linalg.solve(whole, random)),
    )
    moved = terms - random @ np.linalg.solve(whole, terms)
    ratios = errors / (plain + (moved @ np.linalg.inv(precision) * moved).sum(axis=1))
    assert ratios.between(1, 1.2).all()


def test_two_large_crossed_factors_do_not_depend_on_the_order_of_elimination():
    rng, first = np.random.default_rng(1), np.repeat(np.arange(1700), 4)
    second = (first + rng.integers(0, 4, len(first))) % 1600
    outcome = rng.normal(size=1700)[first] + rng.normal(size=1600)[second] + rng.normal(size=len(first))
    data = pd.DataFrame({"y": outcome, "a": first, "b": second})
    shuffled = data.assign(a=rng.permutation(1700)[first], b=rng.permutation(1600)[second])
    fit, other = (lt.regression("y ~ (1 | a) + (1 | b)", rows) for rows in (data, shuffled))
    assert fit.loglik == pytest.approx(other.loglik, abs=1e-7)
    assert (np.abs(fit.est - [0, 1, 1, 1]) < 4 * fit.se).all()


def test_balanced_designs_have_their_exact_tests():
    data = DATA[DATA["week"] < 2].groupby("id").filter(lambda rows: len(rows) == 2)
    wide = data.pivot(index=["id", "arm"], columns="week", values="y")
    paired = lt.regression("y ~ week + (1 | id)", data, reml=True).estimates().iloc[1]
    expected = stats.ttest_rel(wide[1], wide[0])
    assert list(paired[["z", "df", "pvalue"]]) == pytest.approx(
        [expected.statistic, expected.df, expected.pvalue], rel=1e-5
    )
    fit = lt.regression("y ~ factor(week) * arm", data, residual="unstructured", reml=True, **SERIES)
    expected = stats.ttest_ind(wide.xs("drug", level="arm"), wide.xs("control", level="arm"))
    found = fit.contrasts("arm", by="week")[["z", "df", "pvalue"]].T
    np.testing.assert_allclose(found, [expected.statistic, expected.df, expected.pvalue], rtol=1e-5)


def test_ar1_counts_missed_visits_as_gaps():
    fit = lt.regression("y ~ x", DATA, residual="ar1", **SERIES)
    lags, est = np.abs(np.subtract.outer(*[DATA["week"].to_numpy()] * 2)), values(fit)
    whole = est["y~~y"] * est["y.ar1~1"] ** lags * same("id")
    assert fit.loglik == pytest.approx(
        stats.multivariate_normal(cov=whole).logpdf(DATA["y"] - fit.predict()["y"])
    )
    every = pd.MultiIndex.from_product([range(1, 61), range(5)], names=["id", "week"])
    padded = DATA.set_index(["id", "week"]).reindex(every).reset_index()
    labelled = DATA.assign(week=pd.Categorical.from_codes(DATA["week"], list("edcba")))
    for data, time in [
        (padded, None),
        (DATA.assign(week=0.7 * DATA["week"] + 3), "week"),
        (labelled, "week"),
    ]:
        np.testing.assert_allclose(
            lt.regression("y ~ x", data, residual="ar1", subject="id", time=time).est, fit.est, rtol=1e-6
        )


def integrated(fit, log_density):
    """The log-likelihood on a fine grid. `log_density` takes two effects, and gives rows × nodes."""
    nodes = np.array(np.meshgrid(*[np.linspace(-6, 6, 61)] * 2)).reshape(2, -1)
    logs = (
        pd.DataFrame(log_density(*np.linalg.cholesky(covariance(fit)) @ nodes))
        .groupby(DATA["id"].to_numpy())
        .sum()
    )
    return special.logsumexp(logs + stats.norm.logpdf(nodes).sum(axis=0) + 2 * np.log(0.2), axis=1).sum()


def column(name):
    return DATA[[name]].to_numpy()


def test_a_two_part_model_with_correlated_effects():
    fit = lt.regression("cost ~ x + (1 | p | id)", DATA, family="lognormal", hurdle="(1 | p | id)")
    est, cost = values(fit), column("cost")

    def log_density(level, use):
        median, logit = (
            np.exp(est["cost~1"] + est["cost~x"] * column("x") + level),
            est["cost.hurdle~1"] + use,
        )
        positive = stats.lognorm.logpdf(cost, np.sqrt(est["cost~~cost"]), scale=median) + special.log_expit(
            logit
        )
        return np.where(cost > 0, positive, special.log_expit(-logit))

    assert fit.loglik == pytest.approx(integrated(fit, log_density), abs=2e-3)
    assert (
        lt.regression("cost ~ x + (1 | id)", DATA, family="lognormal", hurdle="(1 | id)").n_params
        == fit.n_params - 1
    )


def test_a_location_scale_model():
    fit = lt.regression("scaled ~ x + (1 | id)", DATA, dispersion="(1 | id)", between="arm")
    est, drug = values(fit), column("arm") == "drug"

    def log_density(level, scale):
        sd = np.exp(est["scaled.between~1"] + est["scaled.between~armdrug"] * drug)
        mean = est["scaled~1"] + est["scaled~x"] * column("x") + sd * level / np.sqrt(covariance(fit)[0, 0])
        return stats.norm.logpdf(column("scaled"), mean, np.exp(est["scaled.log_sd~1"] + scale))

    assert fit.loglik == pytest.approx(integrated(fit, log_density), abs=0.01)


@pytest.mark.filterwarnings("ignore:singular fit")
def test_few_nodes_do_not_lead_to_a_false_maximum():
    smaller, larger = (
        lt.regression(f"scaled ~ x + ({terms} | id)", visits(200), dispersion="(1 | id)", n_quad=3)
        for terms in "1x"
    )
    assert larger.converged
    assert 0 < larger.loglik - smaller.loglik < 5


def test_a_nominal_outcome():
    fit = lt.regression("choice ~ x + (1 | id)", DATA, family="nominal")
    est = values(fit)

    def log_density(*effects):
        logits = [
            est[f"choice.{k}~1"] + est[f"choice.{k}~x"] * column("x") + own
            for k, own in zip("bc", effects, strict=True)
        ]
        chosen = (column("choice") == "b") * logits[0] + (column("choice") == "c") * logits[1]
        return chosen - np.log(1 + np.exp(logits[0]) + np.exp(logits[1]))

    assert fit.loglik == pytest.approx(integrated(fit, log_density), abs=2e-3)
    shares, effects = fit.predict(se=True).iloc[0], fit.random_effects().query("group == 1")["est"]
    expected = [est[f"choice.{k}~1"] + est[f"choice.{k}~x"] * DATA["x"].iloc[0] for k in "bc"] + effects
    np.testing.assert_allclose(np.log(shares[["b", "c"]] / shares["a"]), expected)


@pytest.mark.parametrize("n_quad", [1, 4, 25])
@pytest.mark.parametrize("se", ["standard", "robust"])
def test_the_quick_logistic_path_is_the_general_one(n_quad, se):
    """Weights of 1 take the general path. The last 20 subjects are merged into two long clusters."""
    data = DATA.assign(one=1.0, id=np.minimum(DATA["id"], 40 + DATA["id"] // 50))
    formula, options = (
        "binary ~ x + offset(week / 9) + (1 | id)",
        {"family": "binomial", "n_quad": n_quad, "se": se},
    )
    quick, general = (lt.regression(formula, data, weights=weights, **options) for weights in (None, "one"))
    assert quick.loglik == pytest.approx(general.loglik, abs=1e-7)
    np.testing.assert_allclose([quick.est, quick.se], [general.est, general.se], rtol=1e-5)


def test_the_engines_agree_on_one_model():
    formula, data = "y ~ x + (week | id)", DATA.assign(w=1 + DATA["week"] % 2, big=np.exp(DATA["y"] / 10))
    linear = lt.regression(formula, data, weights="w")
    assert lt.regression(formula, data, weights="w", dispersion="1").loglik == pytest.approx(linear.loglik)
    restricted = [
        lt.regression(formula, data, weights="w", reml=True, dispersion=own).loglik for own in (None, "1")
    ]
    assert restricted[0] == pytest.approx(restricted[1])
    logged = lt.regression("big ~ x + (week | id)", data, weights="w", family="lognormal")
    assert logged.loglik == pytest.approx(linear.loglik + len(data) * np.log(10) - data["y"].sum() / 10)


MODELS = [
    ("y ~ x + (week | id) + (1 | site)", {}),
    ("scaled ~ x + (1 | id)", {"residual": "ar1", "time": "week"}),
    ("y ~ x", {"residual": "unstructured", **SERIES}),
    ("y ~ x + (1 | id)", {"censored": (17, None)}),
    ("binary ~ x + (1 | id)", {"family": "binomial", "link": "cloglog"}),
    ("grade ~ x + (1 | id)", {"family": "ordinal"}),
    ("count ~ x + (1 | id)", {"family": "poisson", "hurdle": "x"}),
    ("cost ~ x + (1 | p | id)", {"family": "gamma", "zero_inflation": "(1 | p | id)", "n_quad": 5}),
]


@pytest.mark.filterwarnings("ignore:.*count as censored")
@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_a_fit_to_its_own_simulation_finds_the_truth(formula, options):
    fit = lt.regression(formula, DATA, **options)
    again = lt.regression(formula, fit.simulate(500, seed=1), **options)
    assert again.n_units == 500
    assert (np.abs(again.est - fit.est) < 4 * again.se).all()


@pytest.mark.parametrize(("formula", "options"), [MODELS[0], MODELS[1], MODELS[5]])
def test_order_units_threads_and_frequencies_change_nothing(formula, options):
    data = visits(240).assign(count=lambda rows: 1 + rows["site"] % 2)
    fit = lt.regression(formula, data, n_jobs=1, **options)
    np.testing.assert_array_equal(lt.regression(formula, data, n_jobs=2, **options).se, fit.se)
    changed = data.sample(frac=1, random_state=0).assign(
        x=lambda rows: 1e4 * rows["x"] + 1e9, id=lambda rows: "s" + rows["id"].astype(str)
    )
    other = lt.regression(formula, changed, **options)
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-6)
    np.testing.assert_allclose(other.predict().loc[data.index], fit.predict(), atol=1e-4)
    twice = data[data["count"] == 2]
    stacked = lt.regression(
        formula, pd.concat([data, twice.assign(id=-twice["id"], site=-twice["site"])]), **options
    )
    counted = lt.regression(formula, data, frequency="count", **options)
    np.testing.assert_allclose([counted.est, counted.se], [stacked.est, stacked.se], rtol=1e-3)


def test_robust_and_bootstrap_errors_take_clusters_as_units():
    fit = lt.regression("y ~ x + (1 | id)", DATA, se="robust")
    whole = values(fit)["y~~y"] * np.eye(len(DATA)) + covariance(fit)[0, 0] * same("id")
    terms = np.c_[np.ones(len(DATA)), DATA["x"]]
    solved = np.linalg.solve(whole, terms)
    scores = (
        pd.DataFrame(solved * (column("y") - terms @ fit.est[:2, None])).groupby(DATA["id"].to_numpy()).sum()
    )
    changes = scores.to_numpy() @ np.linalg.inv(terms.T @ solved)
    np.testing.assert_allclose(fit.se[:2], np.sqrt((changes**2).sum(axis=0)), rtol=1e-6)
    drawn = lt.regression("y ~ x + (1 | id)", DATA, se="bootstrap", bootstrap=300)
    np.testing.assert_allclose(drawn.se[:2], fit.se[:2], rtol=0.15)


def test_a_new_group_gets_the_population_mean():
    fit = lt.regression(
        "count ~ x + arm + (1 | site/id)",
        DATA.assign(count=DATA["count"] + DATA["site"]),
        family="poisson",
        n_quad=1,
    )
    rows = DATA.head(4).assign(id=[1, 999, np.nan, 1], site=[0, 0, 0, 77])
    found, fixed = (fit.predict(rows, kind="link", random=random)["count"] for random in (True, False))
    effects = fit.random_effects().set_index("group")["est"]
    np.testing.assert_allclose(
        found - fixed, [effects["0"] + effects["0:1"], effects["0"], effects["0"], 0], atol=1e-12
    )
    assert fit.predict(rows, se=True).iloc[3].to_numpy() == pytest.approx(
        fit.predict(rows, se=True, random=False).iloc[3]
    )
    np.testing.assert_allclose(fit.predict(DATA), fit.predict())
    with pytest.raises(lt.DataError, match="'placebo', which the fitted model has not seen"):
        fit.predict(rows.assign(arm="placebo"))


def test_likelihood_ratios_respect_the_boundary():
    formulas = ["y ~ x + (x | id)", "y ~ x + (1 | id)", "y ~ (1 | id)", "y ~ 1"]
    data = DATA.assign(
        y=DATA["scaled"] / 2 + DATA["x"] * (0.3 * (DATA["id"] % 3) - 0.75) + np.sin(np.arange(len(DATA)))
    )
    table = lt.compare([lt.regression(formula, data) for formula in formulas])
    ratio, tail = table["chisq_diff"].to_numpy(), stats.chi2.sf
    expected = [(tail(ratio[1], 1) + tail(ratio[1], 2)) / 2, tail(ratio[2], 1), tail(ratio[3], 1) / 2]
    np.testing.assert_allclose(table["pvalue"][1:], expected, rtol=1e-6)
    restricted = [lt.regression(formula, data, reml=True) for formula in formulas[:3]]
    assert lt.compare(restricted[:2])["df_diff"].iloc[1] == 2
    for pair in (restricted[1:], [restricted[0], lt.regression(formulas[1], data)]):
        with pytest.raises(lt.ModelError, match="REML likelihood compares only"):
            lt.compare(pair)


def test_an_unstructured_covariance_holds_the_simpler_ones():
    whole = lt.regression("y ~ week", DATA, residual="unstructured", **SERIES)
    for smaller in (
        lt.regression("y ~ week", DATA, residual="ar1", **SERIES),
        lt.regression("y ~ week + (week | id)", DATA),
    ):
        test = lt.compare(whole, smaller).iloc[1]
        assert test["pvalue"] == pytest.approx(
            stats.chi2.sf(test["chisq_diff"], whole.n_params - smaller.n_params)
        )
    with pytest.warns(lt.LatentiaWarning, match="not nested"):
        lt.compare(whole, lt.regression("y ~ week + (1 | site)", DATA))
    variances = whole.variance_components().query("lhs == rhs")["est"].to_numpy()
    np.testing.assert_allclose(whole.predict(DATA, kind="sd")["sd"] ** 2, variances[DATA["week"]])


def test_plots():
    fit = lt.regression("y ~ week + (week | id)", DATA)
    for kind, style, label in [
        ("effects", {"effect": "id.week"}, "id.week, with 95% interval"),
        ("residuals", {}, "Fitted y"),
    ]:
        figure = fit.plot(kind, **style)
        assert figure.axes[0].get_xlabel() == label
        plt.close(figure)
