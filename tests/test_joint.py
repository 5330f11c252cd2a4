"""Joint models against a plain integration of their formulas, and against simulated truth."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from joint_data import EVENT, MODEL, TRUTH, two_classes, visits
from scipy import special, stats

import latentia as lt
from latentia.data.timeline import Timeline


@pytest.fixture(scope="module")
def data():
    return visits()


@pytest.fixture(scope="module")
def fit(data):
    return lt.joint(MODEL, EVENT, data, time="time")


def named(fit, column="est"):
    return pd.Series(fit.estimates()[column].to_numpy(), [row.name for row in fit.parameters])


def plain(fit, rows, end, dead):
    """One subject's log density, on fine even grids of its effects and of time."""
    est, x, knots = named(fit), rows["x"].iloc[0], fit.cohort.timeline.knots
    covariance = est.filter(like="~~id").to_numpy()[[[0, 1], [1, 2]]]
    grid = np.stack(np.meshgrid(*[np.linspace(-6, 6, 61)] * 2), axis=-1).reshape(-1, 2)
    effects = grid @ np.linalg.cholesky(covariance).T
    level, slope = est["y~1"] + est["y~x"] * x + effects[:, :1], est["y~time"] + effects[:, 1:]
    edges = np.union1d(np.linspace(0, 1, 151) ** 2 * end, knots[knots < end])
    times = np.append((edges[1:] + edges[:-1]) / 2, end)
    logs = (
        est["event~x"] * x
        + est.get("event~value(y)", 0) * (level + slope * times)
        + est.get("event~slope(y)", 0) * slope
    )
    logs += effects @ [[est.get("event~id.(Intercept)", 0)], [est.get("event~id.time", 0)]] + est.get(
        "event~1", 0
    )
    shape, columns = est.get("shape", 1), est.filter(regex="log_hazard|spline").to_numpy()
    if len(columns):
        logs += fit.cohort.timeline.columns(times)[:, -len(columns) :] @ columns
    total = dead * (logs[:, -1] + np.log(shape * end ** (shape - 1))) - np.exp(logs[:, :-1]) @ np.diff(
        edges**shape
    )
    seen = rows.dropna()
    total += stats.norm.logpdf(
        seen["y"].to_numpy(), level + slope * seen["time"].to_numpy(), est["y~~y"] ** 0.5
    ).sum(axis=1)
    return special.logsumexp(total + stats.norm.logpdf(grid).sum(axis=1)) + 2 * np.log(0.2)


@pytest.mark.parametrize(
    ("baseline", "association", "is_delayed"),
    [
        ("weibull", "value", True),
        ("piecewise", ["value", "slope"], False),
        ("spline", "shared", True),
        ("weibull", "none", False),
    ],
)
def test_the_likelihood_is_that_of_the_formulas(data, baseline, association, is_delayed):
    rows = data.assign(
        entry=np.where(data["id"] % 2, data["end"] / 4, 0) * is_delayed, y=data["y"].mask(data["id"] == 3)
    )
    fit = lt.joint(
        MODEL, "Surv(entry, end, dead) ~ x", rows, time="time", baseline=baseline, association=association
    )
    units = lt._core.likelihood_units(fit._problem(), fit.core_params, fit.runtime)[0]
    assert fit.converged
    assert (fit.n_units, units.sum()) == pytest.approx((120, fit.loglik))
    for subject in range(1, 7):
        own = rows[rows["id"] == subject]
        entry, end, dead = own[["entry", "end", "dead"]].iloc[0]
        expected = plain(fit, own, end, dead) - (plain(fit, own.assign(y=np.nan), entry, 0) if entry else 0)
        assert units[subject - 1] == pytest.approx(expected, abs=1e-3)


def test_without_an_association_the_measures_are_a_mixed_model(data):
    fit, mixed = lt.joint(MODEL, EVENT, data, association="none"), lt.regression(MODEL, data)
    np.testing.assert_allclose(
        named(fit)[["y~1", "y~time", "y~~y"]], named(mixed)[["y~1", "y~time", "y~~y"]], atol=1e-5
    )
    assert lt.compare(fit, lt.joint(MODEL, EVENT, data, time="time"))["pvalue"].iloc[1] < 1e-6


def test_it_recovers_the_truth_and_refits_its_own_simulation():
    first = lt.joint(MODEL, EVENT, visits(1500, 1), time="time")
    assert ((named(first) - pd.Series(TRUTH)) / named(first, "se")).abs().max() < 3
    second = lt.joint(MODEL, EVENT, first.simulate(seed=1), time="time")
    assert ((named(second) - named(first)) / named(second, "se")).abs().max() < 3.3


def test_units_order_and_frequencies_change_nothing(data, fit):
    moved = data.assign(
        y=data["y"] * 1e-3 + 1e4, time=data["time"] * 365, end=data["end"] * 365, x=data["x"] + 1e6
    )
    other = lt.joint(
        MODEL,
        "Surv(end, state == 'died') ~ x",
        moved.assign(state=np.where(data["dead"], "died", "left")).sample(frac=1, random_state=0),
        time="time",
    )
    slopes = ["y~time", "y~x", "event~x", "event~value(y)"]
    np.testing.assert_allclose(named(other, "z")[slopes], named(fit, "z")[slopes], rtol=1e-4)
    assert other.loglik == pytest.approx(
        fit.loglik + len(data) * np.log(1e3) - data.groupby("id")["dead"].first().sum() * np.log(365),
        abs=1e-4,
    )
    twice = data[data["id"] % 2 == 0].assign(id=lambda rows: rows["id"] + 1000)
    counted = lt.joint(MODEL, EVENT, data.assign(n=2 - data["id"] % 2), time="time", frequency="n")
    repeated = lt.joint(MODEL, EVENT, pd.concat([data, twice]), time="time")
    assert (counted.bic, *counted.se) == pytest.approx((repeated.bic, *repeated.se), rel=1e-4)


def test_a_dynamic_prediction_is_a_ratio_of_densities(data, fit):
    rows = data[data["id"] == data.loc[data["time"] == 3, "id"].iloc[0]].drop(columns=["end", "dead"])
    table = fit.predict_survival(rows, [1, 3, 5], at=2)
    early = rows[rows["time"] <= 2]
    expected = [np.exp(plain(fit, early, end, 0) - plain(fit, early, 2, 0)) for end in (2, 3, 5)]
    np.testing.assert_allclose(table["survival"], expected, atol=1e-4)
    assert ((table["ci_lower"] <= table["survival"]) & (table["survival"] <= table["ci_upper"])).all()
    assert fit.plot("survival", data=rows, at=2).axes
    plt.close("all")


def test_fitted_values_follow_from_the_effects(data, fit):
    est, effects = named(fit), fit.random_effects()
    expected = (
        est["y~1"]
        + est["y~x"] * data["x"]
        + effects["id.(Intercept)"]
        + (est["y~time"] + effects["id.time"]) * data["time"]
    )
    np.testing.assert_allclose(fit.predict()["fitted"], expected, atol=1e-8)
    np.testing.assert_allclose(
        fit.predict(data.iloc[::-1], se=True).iloc[::-1], fit.predict(se=True), atol=1e-8
    )


def test_classes_are_found_and_sorted():
    rows = two_classes()
    fits = lt.joint("y ~ time + (time | id)", EVENT, rows, n_classes=[1, 2], n_starts=6, membership="x")
    fit = fits.best()
    assert fit.class_sizes.to_numpy() == pytest.approx([2 / 3, 1 / 3], abs=0.03)
    shares = fit.predict(se=True)
    assert ((shares["class_2"] > 0.5) == (rows["id"] > 150)).mean() > 0.97
    assert 0 < shares["class_2_se"].max() < 0.5
    assert named(fit)["event~x.c1"] == named(fit)["event~x.c2"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.assign(end=rows["end"] + (rows.index == 1)), {}, "'end' varies within subject 1"),
        (lambda rows: rows.assign(x=rows["time"]), {}, "'x' varies within subject"),
        (lambda rows: rows.assign(time=rows["time"] * 12), {}, "after the event"),
        (lambda rows: rows.assign(dead=0), {}, "no events"),
        (lambda rows: rows.assign(dead=rows["id"] % 3), {}, "two values"),
        (lambda rows: rows.assign(end=rows["end"].mask(rows["id"] == 2, 0)), {}, "subject 2 enters at 0"),
        (lambda rows: rows, {"baseline": "piecewise", "knots": [2, 50]}, "above 50"),
        (lambda rows: rows, {"knots": [2]}, "knots are for"),
        (lambda rows: rows, {"time": None}, "time must name"),
        (lambda rows: rows, {"membership": "x"}, "needs n_classes"),
        (lambda rows: rows, {"event": "end ~ x"}, "Surv"),
        (lambda rows: rows, {"event": "Surv(ende, dead) ~ x"}, "Did you mean 'end'"),
        (lambda rows: rows, {"longitudinal": "y ~ time"}, "one bar"),
    ],
)
def test_bad_input_is_named(data, change, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.joint(**{"longitudinal": MODEL, "event": EVENT, "time": "time"} | options, data=change(data))


def test_a_level_without_events_is_named(data):
    with pytest.warns(lt.LatentiaWarning, match="event~safe"):
        lt.joint(
            MODEL,
            "Surv(end, dead) ~ safe",
            data.assign(safe=(data["id"] % 2) * (1 - data["dead"])),
            time="time",
        )


def test_default_knots_count_frequencies_as_subjects(data):
    counted = data.assign(count=1 + data["id"] % 2)
    repeated = pd.concat([data, data[data["id"] % 2 == 1].assign(id=lambda rows: -rows["id"])])
    first, second = (
        lt.joint(MODEL, EVENT, rows, baseline="piecewise", association="none", frequency=frequency)
        for rows, frequency in [(counted, "count"), (repeated, None)]
    )
    assert first.loglik == pytest.approx(second.loglik, abs=1e-4)


def test_a_jump_between_points_of_time_is_named_until_it_has_a_knot(data):
    model, rows = "y ~ time + I(time > 2) + (1 | id)", data.assign(y=data["y"] + 2 * (data["time"] > 2))
    with pytest.warns(lt.LatentiaWarning, match="a knot at each jump"):
        lt.joint(model, EVENT, rows, time="time")
    assert not lt.joint(model, EVENT, rows, time="time", baseline="piecewise", knots=[np.int64(2)]).warnings


def test_two_units_of_time_and_lost_rows_are_named(data, fit):
    with pytest.warns(lt.LatentiaWarning, match="both in one unit"):
        lt.joint("y ~ time + (1 | id)", EVENT, data.assign(end=12 * data["end"]), time="time")
    with pytest.raises(lt.DataError, match="repeat a subject's event"):
        lt.joint(MODEL, EVENT, data.assign(end=data["end"].mask(data["time"] > 0)), time="time")
    rows = data[data["id"] < 3].assign(x=lambda rows: rows["x"].mask(rows["id"] == 2))
    with pytest.warns(lt.LatentiaWarning, match="1 subject.* no prediction"):
        assert fit.predict_survival(rows, [6], level=None)["subject"].tolist() == [1]


def test_default_knots_suit_tied_times():
    happened = np.repeat([1.0, 2.0, 3.0, 4.0], [20, 20, 20, 60])
    for n in range(30, len(happened)):
        knots = Timeline.of("piecewise", None, happened[:n], happened[:n], np.ones(n), None).knots
        assert np.bincount(np.searchsorted(knots, happened[:n])).all()


def test_a_clock_that_starts_long_before_any_entry_is_named(data):
    aged = data.assign(entry=60.0, time=data["time"] + 60, end=data["end"] + 60)
    with pytest.warns(lt.LatentiaWarning) as caught:
        lt.joint(MODEL, "Surv(entry, end, dead) ~ x", aged[aged["id"] <= 40], time="time", max_iter=3)
    assert "Subtract 60 from 'time'" in str(caught[-1].message)


def test_a_weibull_hazard_on_the_scale_of_age_is_reached(data):
    aged = data.assign(entry=60.0, time=data["time"] + 60, end=data["end"] + 60)
    with warnings.catch_warnings(action="ignore", category=lt.LatentiaWarning):
        fit = lt.joint("y ~ time + x + (1 | id)", "Surv(entry, end, dead) ~ x", aged, time="time")
    assert fit.converged
    since_entry, name = lt.joint("y ~ time + x + (1 | id)", EVENT, data, time="time"), "event~value(y)"
    assert named(fit)[name] == pytest.approx(named(since_entry)[name], abs=named(since_entry, "se")[name])
