"""The complier effect, against closed forms, plain formulas and simulated truth."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from selection_data import trial

import latentia as lt


def cace(formula, data, **more):
    return lt.cace(formula, data, **{"assigned": "z", "received": "d"} | more)


def table(fit):
    return fit.estimates().set_axis([row.name for row in fit.parameters])


def cells(counts):
    rows = {"z": [0, 0, 1, 1, 1, 1], "d": [0, 0, 0, 0, 1, 1], "alive": [0, 1] * 3, "count": counts}
    return cace("alive ~ 1", pd.DataFrame(rows), family="binomial", frequency="count")


def test_the_saturated_model_is_the_ratio_of_the_two_contrasts():
    """The counts of the vitamin A trial (Sommer and Zeger, 1991)."""
    effects = cells([74, 11514, 34, 2385, 12, 9663]).effects()
    itt = 74 / 11588 - 46 / 12094
    assert_allclose(effects["est"], [itt * 12094 / 9675] * 2 + [itt], rtol=1e-6)
    assert effects["se"][0] == pytest.approx(effects["se"][1], rel=1e-5)


def test_the_likelihood_with_missing_outcomes_is_the_plain_one():
    data = trial().assign(y=lambda rows: rows["y"].mask(rows.index % 7 == 0))
    est = table(fit := cace("y ~ x", data, membership="x"))["est"]
    x, z, d, y = data[["x", "z", "d", "y"]].to_numpy().T
    others = ["never_taker", "always_taker"]
    shares = special.softmax([0 * x, *(est[f"{name}~1"] + est[f"{name}~x"] * x for name in others)], axis=0)
    means = (
        est["y~1"]
        + est["y~x"] * x
        + np.array([est["y~d"] * z, *(est[f"y~{name}"] + 0 * z for name in others)])
    )
    joint = (
        shares * np.nan_to_num(stats.norm.pdf(y, means, est["y~~y"] ** 0.5), nan=1) * [d == z, d == 0, d == 1]
    )
    assert (fit.n_obs, fit.loglik) == (800, pytest.approx(np.log(joint.sum(axis=0)).sum()))
    assert_allclose(fit.predict(), (joint / joint.sum(axis=0)).T, atol=1e-12)
    assert_allclose(fit.strata()["share"][::2], shares.mean(axis=1))
    seen = ~np.isnan(y)
    instruments, regressors = (np.column_stack([1 + 0 * x, x, last])[seen] for last in (z, d))
    for row, columns in [(1, regressors), (2, instruments)]:
        weights = np.linalg.solve(instruments.T @ columns, instruments.T)
        residuals = y[seen] - columns @ weights @ y[seen]
        expected = [weights[2] @ y[seen], np.linalg.norm(weights[2] * residuals)]
        assert_allclose(fit.effects()[["est", "se"]].iloc[row], expected, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:without the exclusion")
@pytest.mark.parametrize(
    ("outcome", "design", "options", "truth"),
    [
        ("y", {}, {}, {"cace": 0.6, "y~always_taker": 1.2, "never_taker~x": 0.8}),
        ("b", {}, {"family": "binomial"}, {"b~d": 0.8, "b~x": 0.5, "always_taker~x": -0.4}),
        (
            "y",
            {"two_sided": False, "direct": 0.4},
            {"exclusion": False, "n_starts": 6},
            {"cace": 0.6, "y~never_taker:z": 0.4},
        ),
    ],
)
def test_intervals_cover_the_truth(outcome, design, options, truth):
    hits = []
    for seed in range(40):
        data = trial(800, seed, **design)
        data[outcome] = data[outcome].mask((data["x"] > 0) & (data.index % 3 == 0))
        found = table(cace(f"{outcome} ~ x", data, membership="x", **{"n_starts": 1} | options)).loc[
            list(truth)
        ]
        hits.append(pd.Series(truth).between(found["ci_lower"], found["ci_upper"]))
    coverage = pd.concat(hits, axis=1).mean(axis=1)
    assert coverage.min() >= 34 / 40, "a right interval falls below this with a chance of 0.3%"


@pytest.mark.parametrize(("outcome", "family"), [("y", "gaussian"), ("b", "binomial")])
def test_simulated_rows_give_the_fit_back_and_the_bootstrap_agrees(outcome, family):
    fit = cace(f"{outcome} ~ x", data := trial(900), membership="x", family=family)
    again = cace(f"{outcome} ~ x", fit.simulate(10_000, seed=1), membership="x", family=family, n_starts=1)
    assert np.max(np.abs(again.est - fit.est) / again.se) < 3.8
    drawn = cace(f"{outcome} ~ x", data, membership="x", family=family, se="bootstrap", bootstrap=150)
    assert_allclose(drawn.effects()["se"], fit.effects()["se"], rtol=0.2)


def test_codes_are_labels_and_controls_need_no_record():
    data = trial(two_sided=False)
    words = data.assign(arm=data["z"].map({0: "waiting", 1: "course"}), d=data["d"].where(data["z"] == 1))
    fit, plain = cace("y ~ x", words, assigned="arm == 'course'"), cace("y ~ x", data)
    assert_allclose(fit.est, plain.est)
    assert_allclose(fit.predict(words), plain.predict())
    assert "all count as untreated" in repr(fit)
    plt.close(figure := fit.plot("strata"))
    assert len(figure.axes[0].lines) == 2


def test_the_exclusion_restriction_can_be_tested():
    data = trial(1500, direct=0.6)
    with pytest.warns(lt.LatentiaWarning, match="rests on normality alone"):
        free = cace("y ~ x", data, exclusion="always_taker")
    test = lt.compare(free, cace("y ~ x", data)).iloc[1]
    assert (test["df_diff"], test["pvalue"] < 1e-3) == (1, True)
    with pytest.warns(lt.LatentiaWarning) as caught:
        blind = cace("b ~ 1", data, family="binomial", exclusion=False)
    assert any("not identified" in str(each.message) for each in caught)
    assert np.isnan(table(blind)["se"]["cace"])


def test_a_probability_on_its_bound_is_named():
    with pytest.warns(lt.LatentiaWarning, match="'complier.control' are at 0 or 1"):
        fit = cells([10, 990, 30, 170, 12, 788])
    assert fit.converged
    assert table(fit)["se"][["complier.control", "cace"]].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ d", {}, {}, "'d' has two roles"),
        ("y ~ 0 + x", {}, {}, "needs its intercept"),
        ("y ~ x", {}, {"assigned": "zz"}, "not a column"),
        ("y ~ 1", {}, {"assigned": "x"}, "two values"),
        ("y ~ x", {}, {"exclusion": "complier"}, "exclusion"),
        ("y ~ x", {"d": lambda rows: rows["z"]}, {}, "everybody complies"),
        ("y ~ x", {"d": lambda rows: 1 - rows["d"]}, {}, "no compliers"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, change, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        cace(formula, trial().assign(**change), **options)
