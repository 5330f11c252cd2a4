"""Latent transition models: against a sum over all paths, simulated truth, and bad input."""

import itertools

import numpy as np
import pandas as pd
import pytest
from chain_data import ITEMS, MOVES, lengthened, panel, waves

import latentia as lt


def fit(data, n_classes=2, **options):
    return lt.lta(data, n_classes, **{"waves": waves(), "n_starts": 4} | options)


def with_gaps(data):
    data = data.astype(dict.fromkeys(np.ravel(waves()), float))
    data.loc[::7, waves()[1]] = data.loc[::9, waves()[0]] = data.loc[::5, "b3"] = np.nan
    return data


def test_wide_and_long_data_give_the_same_fit():
    data = with_gaps(panel())
    wide = fit(data, stationary=True)
    long = lt.hmm(lengthened(data), 2, subject="id", time="wave", family="nominal", n_starts=4)
    assert (long.loglik, long.bic, long.entropy) == pytest.approx((wide.loglik, wide.bic, wide.entropy))
    assert long.transitions(se=True).to_numpy() == pytest.approx(
        wide.transitions(se=True).to_numpy(), rel=1e-3
    )
    assert long.viterbi()["state"].to_numpy().reshape(3, -1).T.tolist() == wide.viterbi().to_numpy().tolist()
    outcome = lengthened(data).assign(z=np.tile(data["z"], 3))
    steps = long.three_step(outcome, distal="z", wave=2), wide.three_step(distal="z", wave=2)
    assert steps[0].se == pytest.approx(steps[1].se, rel=1e-3)


def test_a_random_intercept_has_the_likelihood_of_a_plain_integral():
    data = with_gaps(panel(1500, loading=1))
    found = fit(data, random_intercept=True)
    table = found.estimates().query("op == '=~' and latent_class == 1")
    assert ((table["est"] - 1).abs() < 3 * table["se"]).all()
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    shares = found.profiles().xs(1, level="level").to_numpy()
    logits = np.log(shares / (1 - shares)).T[:, None] + np.outer(nodes, table["est"])
    total = 0
    for path in itertools.product([0, 1], repeat=3):
        joint = weights / weights.sum() * found.initial_probabilities.iloc[path[0]]
        for wave, names in enumerate(waves()):
            signs = 2 * data[names].to_numpy()[:, None] - 1
            joint = joint * np.nanprod(1 / (1 + np.exp(-signs * logits[path[wave]])), axis=2)
            joint *= found.transitions(wave + 1).iloc[path[wave - 1], path[wave]] if wave else 1
        total += joint.sum(axis=1)
    assert found.loglik == pytest.approx(np.log(total).sum(), abs=2e-3)
    assert found.loglik > fit(data).loglik + 20


def test_shared_beginnings_and_added_nodes_change_no_estimate():
    """Series share their recursions only when the nodes are a multiple of 16."""
    data = with_gaps(panel(400, loading=2)).assign(x=lambda data: (data["x"] > 0) * 1.0)
    options = {"random_intercept": True, "transition": "x", "stationary": True, "n_starts": 1}
    found, plain = fit(data, **options), fit(data, n_quad=63, **options)
    assert found.chain.n_nodes > 16
    assert found.loglik == pytest.approx(plain.loglik, abs=2e-3)
    assert found.est == pytest.approx(plain.est, abs=5e-3)


def test_a_strong_random_intercept_of_numeric_items_gets_more_nodes():
    rng, data = np.random.default_rng(1), panel(150)
    trait = rng.normal(size=150)
    columns = [[f"y{wave}", f"v{wave}"] for wave in (1, 2, 3)]
    for wave, names in enumerate(columns, 1):
        data[names] = (3 * data[f"class{wave}"].to_numpy() + 3 * trait)[:, None] * [1, 0.5] + rng.normal(
            size=(150, 2)
        )
    options = {"waves": columns, "family": "gaussian", "random_intercept": True, "stationary": True}
    found = fit(data, n_starts=1, **options)
    assert found.chain.n_nodes > 32
    assert found.loglik == pytest.approx(fit(data, n_starts=1, n_quad=256, **options).loglik, abs=2e-3)


def test_nested_models_are_counted_and_tested():
    data = panel()
    fits = [fit(data, stationary=True), fit(data), fit(data, measurement="free")]
    assert [each.n_params for each in fits] == [11, 13, 29]
    assert (lt.compare(*fits)["pvalue"].dropna() > 0.01).sum() == 2
    profiles = fits[2].profiles().xs(1, level="level")
    assert (profiles["class_2"] > profiles["class_1"]).all()
    sizes = fits[1].wave_sizes.to_numpy()
    assert sizes[1] @ fits[1].transitions(3).to_numpy() == pytest.approx(sizes[2])
    assert fits[1].class_sizes.to_numpy() == pytest.approx(sizes.mean(axis=0))
    assert fits[1].predict(wave=2).mean().to_numpy() == pytest.approx(sizes[1], abs=1e-5)
    assert fit(data, 1).loglik == pytest.approx(lt.lca(lengthened(data), 1, items=ITEMS).loglik)


def test_covariates_act_on_the_first_class_and_on_transitions():
    data = panel(3000, effect=0.8)
    found = fit(data, membership="x", transition=["x", None])
    slopes = found.estimates().query("op == '~'")
    assert slopes["lhs"].tolist() == ["initial.2", "transition_1_2.2", "transition_1_2.2"]
    found = fit(data, membership="x", transition="x", stationary=True)
    slopes = found.estimates().query("op == '~'")
    assert ((slopes["est"] - [0, 0.8, 0.8]).abs() < 3 * slopes["se"]).all()
    assert found.transitions().to_numpy() == pytest.approx(MOVES, abs=0.04)
    assert found.predict_membership(data).mean().to_numpy() == pytest.approx(
        found.wave_sizes.iloc[0].to_numpy()
    )


@pytest.mark.parametrize("method", ["bch", "two_step"])
def test_three_step_means_are_those_of_the_true_classes_at_that_wave(method):
    """The outcome depends on the other waves' classes too, which must not bias it."""
    data = with_gaps(panel(20_000))
    means = fit(data).three_step(distal="z", wave=2, method=method).means()
    assert means["est"].to_numpy() == pytest.approx(data.groupby("class2")["z"].mean().to_numpy(), abs=0.05)


@pytest.mark.parametrize("method", ["ml", "two_step"])
def test_three_step_errors_agree_with_the_bootstrap(method):
    found = fit(with_gaps(panel(700)), waves=waves(2))
    plain = found.three_step(covariates="z", wave=2, method=method)
    assert plain.n_obs == 600
    drawn = found.three_step(covariates="z", wave=2, method=method, se="bootstrap", bootstrap=100)
    assert plain.se == pytest.approx(drawn.se, rel=0.2)


def test_enumeration_and_weights():
    data = panel().assign(count=lambda data: 1 + data.index % 3)
    table = fit(data, [1, 2], bootstrap=9).to_frame()
    assert table["blrt_pvalue"].iloc[1] == pytest.approx(0.1)
    assert table["vlmr_pvalue"].iloc[1] < 0.001
    copies = fit(data.loc[data.index.repeat(data["count"])])
    assert fit(data, frequency="count").se == pytest.approx(copies.se, rel=1e-3)
    assert fit(data, sampling_weights="count").est == pytest.approx(copies.est, abs=1e-5)


def test_a_model_that_no_data_could_identify_is_named():
    with pytest.warns(lt.LatentiaWarning, match="not identified"):
        assert not fit(panel(), waves=[["a1"], ["a2"]]).is_identified


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"waves": [["a1", "b1"]]}, "two or more waves"),
        ({"waves": [["a1", "b1"], ["a2"]]}, "the same items"),
        ({"waves": [["a1", "b1"], ["a1", "b2"]]}, "'a1'"),
        ({"waves": [["a1", "b1"], ["a2", "class2"]]}, "code them alike"),
        ({"family": {"a1": "binomial", "a2": "poisson"}}, "one family"),
        ({"transition": ["x", "x", "x"]}, "one for each of the 2 waves"),
        ({"n_quad": 9}, "random_intercept"),
        ({"measurement": "same"}, "measurement"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        fit(panel(), **options)


def test_questions_that_need_a_wave_ask_for_it():
    found = fit(panel())
    for question in (found.transitions, lambda: found.three_step(distal="z")):
        with pytest.raises(lt.ModelError, match="wave"):
            question()
    blank = pd.DataFrame(np.nan, index=[0], columns=np.ravel(waves()))
    assert found.predict(blank).isna().all(axis=None)


@pytest.mark.parametrize("family", ["nominal", "ordinal", "poisson"])
def test_an_item_may_be_constant_or_unasked_at_a_wave(family):
    data = with_gaps(panel(200)).assign(a1=0.0, c2=np.nan)
    columns = list(np.ravel(waves()))
    data.loc[3, columns[1:]] = data.loc[4, columns] = np.nan
    found = fit(data, stationary=True, family={"a1": family, "c3": family})
    steps = [data[wave].set_axis(ITEMS, axis=1).assign(id=data.index, t=t) for t, wave in enumerate(waves())]
    families = dict.fromkeys(ITEMS, "nominal") | dict.fromkeys("ac", family)
    long = lt.hmm(pd.concat(steps), 2, subject="id", time="t", family=families, n_starts=4)
    assert (found.n_obs, found.loglik) == (199, pytest.approx(long.loglik, abs=1e-5))
    assert lt.compare(found, fit(data, family={"a1": family, "c3": family})) is not None
    with pytest.raises(lt.DataError, match="'a1' is constant"):
        fit(data, measurement="free")
