"""Dynamic factor models: against the joint normal distribution, simulated truth, and bad input."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from chain_data import economy
from scipy.signal import lfilter

import latentia as lt

ITEMS = list("abcde")


def fit(data, n_factors=1, **options):
    return lt.dynamic_factor(data, n_factors, **{"items": ITEMS, "time": "t"} | options)


def named(found):
    return dict(zip((row.name for row in found.parameters), found.est, strict=True))


def test_the_likelihood_scores_and_forecasts_are_those_of_the_joint_distribution():
    data = economy(60).drop([10, 11])
    data.loc[::7, "b"] = np.nan
    found = fit(data.sample(frac=1, random_state=0))
    values, loadings, slope = named(found), found.loadings.to_numpy(), found.autoregression.iloc[0, 0]
    factor = slope ** np.abs(np.subtract.outer(range(62), range(62))) / (1 - slope**2)
    whole = np.kron(factor, loadings @ loadings.T) + np.diag(
        [values[f"{name}~~{name}"] for name in ITEMS] * 62
    )
    y = (data[ITEMS].reindex(range(62)) - [values[f"{name}~1"] for name in ITEMS]).to_numpy().ravel()
    seen = ~np.isnan(y)
    inverse = np.linalg.inv(whole[np.ix_(seen, seen)])
    deviance = seen.sum() * np.log(2 * np.pi) - np.linalg.slogdet(inverse)[1] + y[seen] @ inverse @ y[seen]
    assert found.loglik == pytest.approx(-deviance / 2, abs=1e-8)
    cross, scores = np.kron(factor, loadings.T)[:, seen], found.predict(se=True).sort_index()
    assert scores["f1"].to_numpy() == pytest.approx((cross @ inverse @ y[seen])[data.index])
    assert scores["f1_se"].to_numpy() ** 2 == pytest.approx(
        np.diag(factor - cross @ inverse @ cross.T)[data.index]
    )
    last, ahead = whole[-1, seen], found.forecast(2).loc[2]
    assert ahead["e"] == pytest.approx(values["e~1"] + last @ inverse @ y[seen])
    assert ahead["e_upper"] - ahead["e"] == pytest.approx(
        1.959964 * np.sqrt(whole[-1, -1] - last @ inverse @ last)
    )


def test_a_local_level_has_the_likelihood_of_its_changes():
    rng = np.random.default_rng(2)
    y = 1e6 + 30 * rng.normal(size=80).cumsum() + 50 * rng.normal(size=80)
    found = lt.dynamic_factor(pd.DataFrame({"y": [np.nan, *y]}), 1, local_level=True)
    step, noise = named(found)["level~~level"], named(found)["y~~y"]
    covariance = (step + 2 * noise) * np.eye(79) - noise * (np.eye(79, k=1) + np.eye(79, k=-1))
    deviance = (
        80 * np.log(2 * np.pi)
        + np.linalg.slogdet(covariance)[1]
        + np.diff(y) @ np.linalg.solve(covariance, np.diff(y))
    )
    assert found.loglik == pytest.approx(-deviance / 2, abs=1e-7)
    changes = np.diff(np.eye(81), axis=0)
    spread = np.linalg.inv(changes.T @ changes / step + np.diag([0, *[1 / noise] * 80]))
    level = found.predict(se=True)
    assert level["level"].to_numpy() == pytest.approx(spread[:, 1:] @ y / noise, abs=1e-4)
    assert level["level_se"].to_numpy() ** 2 == pytest.approx(np.diag(spread))


def test_intervals_cover_the_truth():
    truth, hits, inside = {"f1=~a": 1, "f1=~c": -0.6, "f1~f1.lag1": 0.7, "b~~b": 0.49}, [], []
    for seed in range(50):
        data = economy(300, seed)
        found = fit(data, markers="a", n_starts=1)
        table = found.estimates().set_axis([row.name for row in found.parameters]).loc[list(truth)]
        hits.append(table["ci_lower"].lt(list(truth.values())) & table["ci_upper"].gt(list(truth.values())))
        scores = found.smoothed()
        inside.append(data["truth"].between(scores["f1_lower"], scores["f1_upper"]).mean())
    assert 0.92 < np.mean(hits) < 0.98
    # These take the estimates as known, the intercepts among them.
    assert 0.88 < np.mean(inside) < 0.96


def test_two_factors_are_found_whatever_the_markers_the_order_and_the_units():
    data = economy(500, n_factors=2)
    found = fit(data, [1, 2]).best()
    assert (found.n_params, found.n_replicated) == (23, 6)
    marked = fit(data, 2, markers=["a", "d"])
    assert marked.loglik == pytest.approx(found.loglik, abs=1e-7)
    assert marked.autoregression.to_numpy() == pytest.approx(np.array([[0.7, 0.2], [-0.1, 0.4]]), abs=0.12)
    other = fit(data.assign(b=1e9 + 1e5 * data["b"]), 2, items=ITEMS[::-1])
    assert other.predict(se=True).to_numpy() == pytest.approx(found.predict(se=True).to_numpy(), abs=1e-4)
    assert lt.compare(found, fit(data, 2, order=2))["df_diff"].dropna().tolist() == [4]
    again = fit(marked.simulate(20_000), 2, markers=["a", "d"], n_starts=1)
    assert again.est == pytest.approx(marked.est, abs=0.08)


def test_a_variance_of_zero_is_held_and_named():
    data = economy()
    found = fit(data.assign(a=data["truth"].rolling(2, min_periods=1).mean()), items="a")
    assert found.converged
    assert [found.parameters[j].name for j in np.flatnonzero(found.held)] == ["a~~a"]
    assert np.isfinite(found.se[~found.held]).all()


def test_a_trend_gets_a_warning():
    data = economy()
    with pytest.warns(lt.LatentiaWarning, match="may not be stationary"):
        fit(data.assign(a=data["a"] + data["t"] / 5), items="a")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data.replace({"t": {4: 3}}), {}, "has time 3 twice"),
        (lambda data: data.assign(b=1.0), {}, "'b'"),
        (lambda data: data.assign(b=2 * data["a"] + 1), {}, "'a' and 'b' are collinear"),
        (lambda data: data.head(3), {}, "too short"),
        (None, {"n_factors": 5}, "need more than 5"),
        (None, {"local_level": True}, "one item"),
        (None, {"markers": ["a", "b"]}, "one item for each"),
        (None, {"se": "bootstrap"}, "independent units"),
        (None, {"order": -1}, "order"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        fit(change(economy()) if change else economy(), **options)


def test_plots():
    found = fit(economy())
    for figure in (found.plot(), found.plot("factors"), found.plot("forecast", items=["a", "c"])):
        plt.close(figure)
        assert figure.axes[0].has_data()


def test_an_item_without_residual_variance_leaves_the_other_errors():
    """The errors are from statsmodels' complex-step Hessian at these estimates, with that variance held."""
    rng = np.random.default_rng(2)
    factors = np.transpose([lfilter([1], [1, -slope], rng.normal(size=200)) for slope in (0.7, 0.3)])
    values = factors @ rng.normal(0.5, 0.6, (2, 5)) + rng.normal(size=(200, 5)) * [0, 0.6, 0.6, 0.6, 0.6]
    found = lt.dynamic_factor(pd.DataFrame(values, columns=ITEMS), 2, intercepts=False, markers=["b", "c"])
    assert named(found)["a~~a"] < 1e-6
    theirs = [0.0393, 0.0957, 0.0719, 0.0595, 0.0778, 0.0253, 0, 0.0561, 0.0487, 0.0594]
    assert found.se[:10] == pytest.approx(theirs, abs=1e-4)


@pytest.mark.filterwarnings("ignore:::statsmodels")
@pytest.mark.parametrize(
    ("n_factors", "order"), [(1, 2), (1, 3), (1, 4), (2, 1), (2, 2), (2, 3), (3, 1), (4, 1)]
)
def test_each_size_of_state_has_the_likelihood_of_statsmodels(n_factors, order):
    """Each small size is compiled apart, and the core's own tests never see the release build."""
    from statsmodels.tsa.statespace.dynamic_factor import DynamicFactor

    rng = np.random.default_rng(0)
    factors = rng.normal(size=(200, n_factors))
    for step in range(1, 200):
        factors[step] += 0.6 * factors[step - 1]
    values = factors @ rng.normal(size=(n_factors, 12)) + rng.normal(size=(200, 12))
    data = pd.DataFrame(values).add_prefix("y").mask(rng.random(values.shape) < 0.05)
    fit = lt.dynamic_factor(data, n_factors, order=order, intercepts=False, n_starts=1, se="none")
    variances = fit.estimates().query("op == '~~'")["est"].to_numpy()[n_factors:]
    params = np.r_[fit.loadings.to_numpy().ravel(), variances, fit.autoregression.to_numpy().ravel()]
    theirs = DynamicFactor(data, k_factors=n_factors, factor_order=order, tolerance=0)
    assert fit.converged
    assert fit.loglik == pytest.approx(theirs.loglike(params), abs=1e-6)
