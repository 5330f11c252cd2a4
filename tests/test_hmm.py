"""Hidden Markov models: against a plain forward algorithm, simulated truth, and bad input."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from chain_data import MOVES, diary

import latentia as lt


def fit(data, n_states=2, **options):
    return lt.hmm(data, n_states, **{"items": "y", "subject": "id", "time": "day", "n_starts": 4} | options)


def densities(found, y):
    means, variances = found.profiles().loc["y"].to_numpy()
    values = np.exp(-0.5 * (np.asarray(y)[:, None] - means) ** 2 / variances) / np.sqrt(2 * np.pi * variances)
    return np.where(np.isnan(values), 1.0, values)


def plain_loglik(found, data):
    total, moves = 0.0, found.transitions().to_numpy()
    for _, own in data.groupby("id"):
        y = own.set_index("day")["y"].reindex(range(own["day"].min(), own["day"].max() + 1))
        prior = found.initial_probabilities.to_numpy()
        for density in densities(found, y):
            total += np.log(prior @ density)
            prior = (prior * density / (prior @ density)) @ moves
    return total


def test_series_of_unequal_length_with_gaps_have_the_plain_likelihood():
    data = pd.concat(
        [diary(), diary(1, 400, seed=1).assign(id=98), diary(1, 1).assign(id=99)], ignore_index=True
    )
    data = data.drop(data.index[5:900:7])
    data.loc[data.index[3:800:11], "y"] = np.nan
    found = fit(data.sample(frac=1, random_state=0))
    assert found.loglik == pytest.approx(plain_loglik(found, data), abs=1e-8)
    assert found.loglik == pytest.approx(fit(data).loglik, abs=1e-8)
    assert (found.n_obs, found.n_units, found.n_params) == (data["y"].count(), 42, 7)
    assert found.class_sizes.is_monotonic_decreasing
    assert found.predict().sum(axis=1).to_numpy() == pytest.approx(1)


def test_smoothed_probabilities_and_the_viterbi_path_equal_a_search_of_all_paths():
    found, y = fit(diary()), [0.2, 1.9, np.nan, 1.2, 3.5, 1.4, -0.3]
    paths, moves = np.array(list(itertools.product([0, 1], repeat=7))), found.transitions().to_numpy()
    joint = found.initial_probabilities.to_numpy()[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(
        axis=1
    )
    joint *= densities(found, y)[range(7), paths].prod(axis=1)
    new = pd.DataFrame({"id": "new", "day": range(7), "y": y}).iloc[::-1]
    assert found.predict(new)["state_2"].sort_index().to_numpy() == pytest.approx(joint @ paths / joint.sum())
    assert found.viterbi(new)["state"].sort_index().tolist() == (paths[joint.argmax()] + 1).tolist()


def test_mixed_items_and_covariates_recover_the_truth():
    data = diary(300, 20, effect=0.8)
    data.loc[data["day"] == 0, "x"] = np.nan
    found = fit(data, items=["y", "mood", "events"], family={"events": "poisson"}, transition="x")
    table = found.estimates().set_index(["lhs", "op", "rhs", "latent_class"]).sort_index()
    truth = {("transition.2", "~", "x", 1): 0.8, ("transition.2", "~", "x", 2): 0.8, ("y", "~1", "", 2): 3}
    truth |= {("mood", "|", "low", 2): 0.8, ("events.mean", ":=", "", 2): 4, ("transition", "|", "2", 1): 0.1}
    for name, value in truth.items():
        assert abs(table.loc[name, "est"] - value) < 3 * table.loc[name, "se"] < 0.4
    assert found.n_obs == len(data)
    assert (found.viterbi()["state"] == data["state"]).mean() > 0.95
    at_mean = found.predict_transitions(pd.DataFrame({"x": [data["x"].mean()]}), 2, se=True)
    assert at_mean.iloc[0].to_numpy() == pytest.approx(found.transitions(se=True).iloc[1].to_numpy())


def test_intervals_cover_the_truth():
    hits = []
    for seed in range(60):
        table = fit(diary(30, 30, seed), n_starts=1).estimates().query("lhs == 'transition' and rhs == '2'")
        hits.append((table["ci_lower"] < MOVES[:, 1]) & (table["ci_upper"] > MOVES[:, 1]))
    assert 0.9 < np.mean(hits) < 0.99


def test_all_kinds_of_standard_errors_agree():
    data = diary(200, 10)
    found, drawn = fit(data), fit(data, se="bootstrap", bootstrap=200)
    assert fit(data, se="robust").se == pytest.approx(found.se, rel=0.2)
    assert drawn.se == pytest.approx(found.se, rel=0.25)
    assert drawn.predict(se=True)["state_1_se"].mean() == pytest.approx(
        found.predict(se=True)["state_1_se"].mean(), rel=0.2
    )
    swapped = drawn.reorder([2, 1])
    assert swapped.transitions(se=True).to_numpy() == pytest.approx(
        drawn.transitions(se=True).to_numpy()[::-1][:, [1, 0, 3, 2]]
    )


def test_frequencies_are_copies_of_subjects():
    data = diary().assign(count=lambda data: 1 + data["id"] % 2)
    copies = pd.concat([data, data.query("count == 2").assign(id=lambda data: data["id"] + 100)])
    weighted, plain = fit(data, frequency="count"), fit(copies)
    assert (weighted.loglik, weighted.bic, weighted.n_obs) == pytest.approx(
        (plain.loglik, plain.bic, plain.n_obs)
    )
    assert weighted.se == pytest.approx(plain.se, rel=1e-3)
    assert fit(data, sampling_weights="count").est == pytest.approx(plain.est, abs=1e-5)


def test_one_long_series_does_not_underflow_and_holds_its_first_state():
    rng = np.random.default_rng(0)
    state = (rng.random(1_000_000) < 0.05).cumsum() % 2
    data = pd.DataFrame({"y": rng.normal(6 * state)})
    found = lt.hmm(data.head(20_000), 2, n_starts=2)
    assert found.converged
    assert not found.warnings
    assert sorted(found.initial_probabilities) == [0, 1]
    assert np.diag(found.transitions()) == pytest.approx(0.95, abs=0.01)
    high = found.profiles().iloc[0].idxmax()
    assert (found.predict(data)[high] - state).abs().mean() < 0.002


def test_the_bootstrap_test_finds_the_number_of_states():
    found = fit(diary(), [1, 2, 3], bootstrap=9)
    assert found.best().n_classes == 2
    assert found.to_frame()["blrt_pvalue"].iloc[1] == pytest.approx(0.1)
    assert found.to_frame()["blrt_pvalue"].iloc[2] > 0.1


def test_a_state_that_collapses_on_tied_values_never_wins():
    data = diary(10, 20)
    data.loc[50:52, "y"] = 9.0
    assert fit(data, 3, n_starts=30).profiles().loc[("y", "variance")].min() > 1e-3


def test_units_and_threads_change_nothing():
    data = diary()
    found = fit(data, n_jobs=1)
    assert np.array_equal(fit(data, n_jobs=2).se, found.se)
    scaled = fit(data.assign(y=1e9 + 1e4 * data["y"]))
    assert scaled.transitions(se=True).to_numpy() == pytest.approx(
        found.transitions(se=True).to_numpy(), rel=1e-4
    )


@pytest.mark.parametrize(
    "recode",
    [
        lambda day: 2000 + 2 * day,
        lambda day: (2000 + day / 12).round(3),
        lambda day: (
            pd.Timestamp("2020-03-25", tz="Europe/Paris") + day.map(lambda count: pd.DateOffset(days=count))
        ),
        lambda day: pd.date_range("2020-01-31", periods=15, freq="ME")[day],
        lambda day: pd.period_range("2020Q1", periods=15, freq="Q")[day],
        lambda day: pd.Categorical.from_codes(day, [f"visit {j}" for j in range(15)], ordered=True),
    ],
)
@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
def test_times_of_any_type_give_the_same_steps(recode):
    data = diary(10).drop([4, 20, 21])
    assert fit(data.assign(day=recode(data["day"]))).loglik == pytest.approx(fit(data).loglik)


def test_uneven_times_give_only_the_order():
    data = diary()
    with pytest.warns(lt.LatentiaWarning, match="not evenly spaced"):
        found = fit(data.assign(day=np.sqrt(data["day"])))
    assert found.loglik == pytest.approx(fit(data, time=None).loglik)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data.replace({"day": {4: 3}}), {}, "subject 0 has time 3 twice, in rows 3 and 4"),
        (None, {"subject": None}, "the series has time 0 twice"),
        (None, {"items": "events"}, "'events' holds whole numbers"),
        (None, {"time": "mood"}, "order is unknown"),
        (None, {"time": "Day"}, "Did you mean 'day'"),
        (None, {"items": ["y", "day"]}, "cannot be an item"),
        (None, {"membership": "x"}, "changes within a subject"),
        (None, {"group": "mood"}, "has no group"),
        (None, {"n_states": 0}, "n_states must"),
        (None, {"items": "mood", "class_equal": "residuals"}, "needs a Gaussian"),
        (lambda data: data.query("day == 0"), {}, "no transitions"),
        (lambda data: data.query("id == 0"), {"se": "robust"}, "the data are one series"),
        (lambda data: data.replace({"day": {14: 10**9}}), {}, "the limit is"),
        (lambda data: data.assign(y=data["y"].mask(data.index == 7, -999)), {}, "-999"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        fit(change(diary()) if change else diary(), **options)


def test_plots_and_simulation():
    found, alone = fit(diary()), fit(diary(1, 100), subject=None)
    for figure in (found.plot(), found.plot("states"), found.plot("states", subject=3), alone.plot("states")):
        plt.close(figure)
        assert figure.axes[0].has_data()
    assert len(alone.simulate(30)) == 30
    again = fit(found.simulate(1000))
    assert again.transitions().to_numpy() == pytest.approx(found.transitions().to_numpy(), abs=0.03)


def test_the_means_of_covariates_count_each_subject_by_its_frequency():
    data = diary(effect=1.0).assign(w=lambda rows: 1 + rows["id"] % 2, z=lambda rows: rows["id"] % 2)
    data["x"] += data["z"]
    repeated = pd.concat([data, data[data["w"] == 2].assign(id=lambda rows: rows["id"] + 100)])
    options = {"transition": "x", "membership": "z"}
    weighted, plain = fit(data, frequency="w", **options), fit(repeated, **options)
    assert weighted.est == pytest.approx(plain.est, abs=1e-5)
    assert weighted.se == pytest.approx(plain.se, rel=1e-3)


def test_steps_that_the_user_may_not_mean_get_a_warning():
    data = diary(n=10)
    with pytest.warns(lt.LatentiaWarning) as caught:
        fit(data.assign(day=7 * data["day"] + (data.index == 20)))
    assert "typically 7 steps apart" in str(caught[0].message)
    with pytest.warns(lt.LatentiaWarning, match="dates written as numbers, such as 202001"):
        fit(data.assign(day=202001 + data["day"] + 88 * (data["day"] >= 12)))
    dated = data[["y"]].set_axis(pd.date_range("2020", periods=len(data)))
    with pytest.warns(lt.LatentiaWarning, match="dates in their index do not rise"):
        lt.hmm(dated[::-1], 2, n_starts=4)


def test_a_covariate_of_membership_in_the_first_rows_alone_is_named():
    data = diary(n=10)
    with pytest.raises(lt.DataError, match="repeat those of membership"):
        fit(data.assign(z=data["x"].where(data["day"] == 0)), membership="z")


def test_a_move_that_one_group_never_makes_is_named():
    rng = np.random.default_rng(1)
    group, state = rng.random(200) < 0.3, np.zeros((200, 5), dtype=int)
    state[:, 0] = rng.random(200) < 0.4
    for step in range(1, 5):
        state[:, step] = rng.random(200) < np.where(state[:, step - 1], 0.8, 0.15 * ~group)
    data = pd.DataFrame({"id": np.repeat(range(200), 5), "g": np.repeat(group * 1, 5)})
    with pytest.warns(lt.LatentiaWarning, match=r"'transition\.2~g\.c1' would grow without"):
        found = fit(data.assign(y=rng.normal(3 * state.ravel())), time=None, transition="g", n_starts=6)
    assert found.estimates().query("rhs == 'g'")["se"].isna().tolist() == [True, False]
