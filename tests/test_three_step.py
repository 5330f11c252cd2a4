"""Covariates and distal outcomes of fitted classes."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, special, stats
from study_data import ITEMS, study

import latentia as lt

METHODS = ["ml", "bch", "two_step"]
# stepmix 3.0.0 on study(), with measurement="binary_nan", assignment="modal" and abs_tol=1e-13:
# n_steps=3 with correction="ML" or "BCH", or n_steps=2. The structural models are "covariate"
# (Newton-Raphson, with an intercept), "gaussian_diag" and "binary". Classes are largest first.
STEPMIX = {
    "ml": {
        "age": {
            "class~1.c2": -0.495939,
            "class~age.c2": 0.676821,
            "class~1.c3": -0.907428,
            "class~age.c3": -0.551834,
        },
        "score": [49.883727, 55.365128, 57.793597],
        "relapse": [0.236251, 0.444481, 0.692394],
    },
    "bch": {
        "age": {
            "class~1.c2": -0.493274,
            "class~age.c2": 0.686618,
            "class~1.c3": -0.921628,
            "class~age.c3": -0.568465,
        },
        "score": [50.036272, 55.229808, 57.774128],
        "relapse": [0.236251, 0.444481, 0.692394],
    },
    "two_step": {
        "age": {
            "class~1.c2": -0.501783,
            "class~age.c2": 0.698647,
            "class~1.c3": -0.906001,
            "class~age.c3": -0.550851,
        },
        "score": [49.880427, 55.410379, 57.702256],
        "relapse": [0.2363, 0.448256, 0.688891],
    },
}
EVERYTHING = {
    "covariates": "age + site",
    "distal": ["score", "relapse", "visits"],
    "adjust": "age",
    "family": {"visits": "poisson"},
}


@pytest.fixture(scope="module")
def data():
    return study()


@pytest.fixture(scope="module")
def fit(data):
    return lt.lca(data, 3, items=ITEMS)


def assert_same(first, second, tolerance=1e-6):
    assert first.est == pytest.approx(second.est, rel=tolerance, abs=tolerance)
    assert first.se == pytest.approx(second.se, rel=tolerance)


@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_stepmix(fit, method):
    expected, found = STEPMIX[method], fit.three_step(covariates="age", method=method)
    assert dict(zip(found.vcov().index, found.est, strict=True)) == pytest.approx(expected["age"], abs=1e-5)
    means = fit.three_step(distal=["score", "relapse"], method=method).means()
    # In the likelihood methods stepmix holds the class sizes at those of the first step.
    gaps = np.abs(means["est"] - (expected["score"] + expected["relapse"])) / means["se"]
    assert gaps.max() < (1e-4 if method == "bch" else 0.03)


@pytest.mark.parametrize("outcome", ["score", "relapse", "visits"])
def test_two_step_maximizes_the_written_likelihood(data, fit, outcome):
    profiles, age, y = fit.profiles(), data["age"].to_numpy()[:, None], data[outcome].to_numpy()[:, None]
    measured = sum(np.log(profiles.loc[item].loc[data[item]].to_numpy()) for item in ITEMS)

    def loglik(logits, est):
        predictor = est[:3] + est[3] * age
        density = {
            "score": lambda: stats.norm.logpdf(y, predictor, np.sqrt(est[4:])),
            "relapse": lambda: stats.bernoulli.logpmf(y, special.expit(predictor)),
            "visits": lambda: stats.poisson.logpmf(y, np.exp(predictor)),
        }[outcome]()
        priors = special.log_softmax(np.r_[0, logits[:2]] + np.r_[0, logits[2:]] * age, axis=1)
        return special.logsumexp(priors + measured + density, axis=1).sum()

    found = fit.three_step(
        distal=outcome, adjust="age", method="two_step", family="poisson" if outcome == "visits" else None
    )
    best = optimize.minimize(
        lambda x: -loglik(x[:4], found.est + x[4:] * found.se), np.zeros(4 + len(found.est))
    )
    assert np.abs(best.x[4:]).max() < 1e-3
    assert found.loglik == pytest.approx(-best.fun, abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore:with only 8 clusters")
def test_standard_errors_are_those_of_redoing_every_step(method):
    """The infinitesimal jackknife over clusters, with all steps refitted under perturbed weights."""
    data = study(600, seed=4).assign(school=lambda frame: frame.index % 8)
    data.loc[::9, "age"] = np.nan
    data.loc[::13, "u2"] = np.nan

    def run(weight):
        first = lt.lca(
            data.assign(weight=weight),
            2,
            items=ITEMS,
            sampling_weights="weight",
            cluster="school",
            n_starts=4,
        )
        return first.three_step(**EVERYTHING, method=method)

    moved = [
        [run(data["weight"] * (1 + step * (data["school"] == school))).est for step in (1e-3, -1e-3)]
        for school in range(8)
    ]
    influence = np.array([(above - below) / 2e-3 for above, below in moved])
    found = run(data["weight"])
    correlation = influence.T @ influence * 8 / 7 / np.outer(found.se, found.se)
    assert found.vcov().to_numpy() / np.outer(found.se, found.se) == pytest.approx(correlation, abs=2e-3)


def test_defaults_and_missing_covariates(data):
    gappy = data.assign(age=data["age"].mask(data.index % 4 == 0))
    first = lt.lca(gappy, 3, items=ITEMS)
    found = first.three_step(covariates="age", distal="score")
    assert_same(first.three_step(covariates="age"), first.three_step(covariates=["age"], method="ml"))
    assert found.est[4:] == pytest.approx(STEPMIX["bch"]["score"], abs=1e-5)
    assert (first.n_obs, first.three_step(covariates="age").n_obs) == (900, 675)
    assert "leaves out 225 with a missing covariate" in found.summary()
    assert found.predict().isna().any(axis=1).equals(gappy["age"].isna())
    assert found.classification.sum(axis=1).tolist() == pytest.approx([1, 1, 1])


def test_references_contrasts_and_tests_agree(fit):
    found, third = fit.three_step(**EVERYTHING), fit.three_step(**EVERYTHING, reference=3.0)
    pd.testing.assert_frame_equal(found.odds_ratios(3), third.odds_ratios())
    slopes = third.estimates().query("lhs == 'class' and rhs == 'age'")
    ratios = found.odds_ratios(3).query("rhs == 'age'")
    assert ratios[["odds_ratio", "ci_upper"]].to_numpy() == pytest.approx(
        np.exp(slopes[["est", "ci_upper"]].to_numpy())
    )
    names = [name for name in third.vcov().index if name.startswith("class~site")]
    est = pd.Series(third.est, third.vcov().index)[names]
    test = found.wald_tests().set_index("rhs").loc["site"]
    assert test["chisq"] == pytest.approx(est @ np.linalg.solve(third.vcov().loc[names, names], est))
    assert (test["df"], test["pvalue"]) == pytest.approx((4, stats.chi2.sf(test["chisq"], 4)))
    pairwise, contrasts = (
        found.wald_tests(pairwise=True).query("lhs == 'score'"),
        found.contrasts().query("lhs == 'score'"),
    )
    assert pairwise["chisq"].tolist() == pytest.approx((contrasts["z"] ** 2).tolist())
    assert contrasts["est"].iloc[0] == pytest.approx(np.diff(found.means()["est"])[0])


def test_predictions_follow_the_coefficients(fit):
    found = fit.three_step(covariates="age")

    def shares(est):
        return special.softmax([0, est[0] + 2 * est[1], est[2] + 2 * est[3]])

    slopes = optimize.approx_fprime(found.est, shares)
    expected = [*shares(found.est), *np.sqrt(np.diag(slopes @ found.vcov().to_numpy() @ slopes.T))]
    assert found.predict(pd.DataFrame({"age": [2.0]}), se=True).iloc[0].tolist() == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_frequencies_units_and_threads_change_nothing(data, method):
    counted = data.assign(count=1 + data.index % 3)
    first = lt.lca(counted, 3, items=ITEMS, frequency="count", n_jobs=1)
    listed = lt.lca(counted.loc[counted.index.repeat(counted["count"])], 3, items=ITEMS, n_jobs=3)
    found = first.three_step(**EVERYTHING, method=method)
    assert_same(found, listed.three_step(**EVERYTHING, method=method), 1e-5)
    rescaled = counted.assign(age=1e5 * data["age"] + 1e9, score=data["score"] * 1e-3 + 1e4)
    tests = first.three_step(rescaled, **EVERYTHING, method=method).wald_tests()
    assert tests["chisq"].tolist() == pytest.approx(found.wald_tests()["chisq"].tolist(), rel=1e-5)


def test_the_fitted_frame_is_safe_from_later_changes(data, fit):
    expected, mine = fit.three_step(covariates="age"), data.copy()
    first = lt.lca(mine, 3, items=ITEMS)
    assert np.shares_memory(first.snapshot.frame.column("score").to_numpy(), mine["score"].to_numpy())
    mine.loc[:, "age"] = mine["age"].to_numpy()[::-1].copy()
    mine["u1"] = mine["later"] = 0.0
    assert_same(first.three_step(covariates="age"), expected)
    assert_same(copy.deepcopy(first).three_step(covariates="age"), expected)
    with pytest.raises(lt.DataError, match="'later' was not a column"):
        first.three_step(covariates="later")
    restored = pickle.loads(pickle.dumps(first))
    with pytest.raises(lt.DataError, match="holds no frame"):
        restored.three_step(covariates="age")
    assert_same(restored.three_step(data, covariates="age"), expected)
    assert_same(lt.lca(pl.from_pandas(data), 3, items=ITEMS).three_step(covariates="age"), expected)


def test_given_data_are_aligned_or_refused(data, fit):
    expected, shuffled = fit.three_step(covariates="age"), data.sample(frac=1, random_state=0)
    longer = pd.concat([shuffled, data.set_axis(data.index + 5000)])
    for given in [shuffled, shuffled[["age"]], data[["age"]], longer, pl.from_pandas(data)]:
        assert_same(fit.three_step(given, covariates="age"), expected)
    for given, message in [
        (shuffled.reset_index(drop=True), "not in the fitted order"),
        (shuffled.reset_index(drop=True)[["age"]], "another order"),
        (data.iloc[5:], "lacks 5 of the fitted rows"),
        (pd.concat([data, data]), "do not identify rows"),
    ]:
        with pytest.raises(lt.DataError, match=message):
            fit.three_step(given, covariates="age")
    with pytest.raises(lt.DataError, match="nothing shows"):
        lt.lca(data[ITEMS], 3).three_step(data[["age"]], covariates="age")


@pytest.mark.parametrize("method", METHODS)
def test_a_class_without_events_is_named(data, fit, method):
    # Nobody who could well be in the third class has the event.
    rare = data.assign(event=data["relapse"] * (fit.predict()["class_3"] < 0.02))
    with pytest.warns(lt.LatentiaWarning, match=r"'event~1\.c3' would grow"):
        found = fit.three_step(rare, distal="event", method=method)
    assert np.isnan(found.se).tolist() == [False, False, True]
    assert found.means()["est"][2] < 1e-6
    assert found.wald_tests(pairwise=True)["pvalue"].isna().tolist() == [False, True, True]
    assert "event" in found.summary()


def test_no_solution_gives_no_numbers(data, fit):
    rare = data.assign(event=data["relapse"] * (fit.predict()["class_3"] < 0.02))
    with pytest.warns(lt.LatentiaWarning, match="'event' has no solution"):
        found = fit.three_step(rare, distal=["event", "score"], adjust="age")
    assert not found.converged
    assert np.isnan(found.est).tolist() == np.isnan(found.se).tolist() == [True] * 4 + [False] * 4
    assert "did NOT converge" in found.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs covariates"),
        ({"covariates": "agee"}, "Did you mean 'age'"),
        ({"covariate": "age"}, "Did you mean 'covariates'"),
        ({"covariates": "u1"}, "measures the classes"),
        ({"covariates": "age + I(2 * age)"}, "collinear"),
        ({"covariates": "age", "adjust": "site"}, "there are none"),
        ({"covariates": "age", "family": "poisson"}, "there are none"),
        ({"covariates": "age", "reference": 4}, "from 1 to 3"),
        ({"covariates": "age", "method": "naive"}, "not supported"),
        ({"distal": "score", "adjust": "score"}, "also be in adjust"),
        ({"distal": "score", "family": "poisson"}, "not a count"),
        ({"distal": "visits", "family": "binomial"}, "not binary"),
        ({"distal": "score", "family": {"visits": "poisson"}}, "not in distal"),
        ({"distal": "site"}, "must be numeric"),
        ({"distal": "status"}, "order is unknown"),
        ({"distal": "coded"}, "na_values"),
        ({"distal": "constant"}, "constant"),
        ({"distal": "empty"}, "no observed values"),
    ],
)
def test_bad_input_is_refused(data, fit, options, message):
    status, coded = np.where(data["relapse"], "dead", "alive"), data["score"].mask(data.index < 9, -999)
    with pytest.raises(lt.LatentiaError, match=message):
        fit.three_step(data.assign(status=status, coded=coded, constant=1.0, empty=np.nan), **options)


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_classes": 1}, "at least two"),
        ({"max_iter": 3}, "did not converge"),
        ({"items": ITEMS[:3]}, "not identified"),
        ({"membership": "age"}, "without membership"),
    ],
)
def test_unsound_first_steps_are_refused(data, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.lca(data, **{"n_classes": 3, "items": ITEMS} | options).three_step(distal="score")


def test_names_stay_text(data, fit):
    name = "<b>$cost_{</b> $"
    found = fit.three_step(
        data.assign(**{name: data["score"], "my age": data["age"]}), covariates="my age", distal=name
    )
    assert "<b>$" not in found._repr_html_()
    for kind, n_lines in [("odds_ratios", 3), ("means", 0)]:
        figure = found.plot(kind)
        figure.canvas.draw()
        assert len(figure.axes[0].lines) == n_lines
        plt.close(figure)
