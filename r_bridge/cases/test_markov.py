"""Hidden Markov and latent transition models against depmixS4 and Mplus."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, poisson

import latentia as lt
from latentia_r import session

pytestmark = pytest.mark.full
SCRIPT = Path(__file__).with_name("markov.R")
WAVES = [["ab39m", "ab39t", "ab39u", "ab39w", "ab39x"], ["ga33a", "ga33h", "ga33i", "ga33k", "ga33l"]]


def agree(fit, data, family, transition="~1", prior="~1"):
    options = {"transition": transition, "prior": prior, "n_states": fit.n_classes}
    theirs = session.call(
        SCRIPT, "maximum", data=data, items=list(family), families=list(family.values()), **options
    )
    assert (fit.loglik, fit.n_params) == pytest.approx((theirs["loglik"][0], theirs["n_params"][0]), abs=1e-4)
    smoothed = np.asarray(theirs["smoothed"])
    order = (fit.predict().to_numpy().T @ smoothed).argmax(axis=1)
    assert fit.predict().to_numpy() == pytest.approx(smoothed[:, order], abs=1e-3)
    # With covariates, the path of depmixS4 is not the most probable one: see the plain recursion below.
    if transition == "~1":
        assert order[fit.viterbi()["state"] - 1].tolist() == (np.asarray(theirs["viterbi"]) - 1).tolist()


@pytest.fixture(scope="module")
def diary():
    rng = np.random.default_rng(0)
    series = np.repeat(np.arange(60), rng.integers(2, 25, 60))
    x, z, state = rng.normal(size=len(series)), rng.normal(size=60)[series], np.zeros(len(series))
    for row, is_first in enumerate(np.diff(series, prepend=-1) > 0):
        state[row] = rng.logistic() < (z[row] if is_first else 3 * state[row - 1] - 1.5 + x[row])
    y = np.where(rng.random(len(x)) < 0.1, np.nan, rng.normal(3 * state))
    return pd.DataFrame({"series": series, "x": x, "z": z, "y": y, "events": rng.poisson(1 + 2 * state)})


def test_speed():
    data = session.call(SCRIPT, "speed")
    fit = lt.hmm(data, 2, items="rt", subject="series")
    assert fit.loglik == pytest.approx(-84.3417, abs=1e-4)
    agree(fit, data, {"rt": "gaussian"})
    agree(
        lt.hmm(data, 2, items=["rt", "corr"], subject="series"), data, {"rt": "gaussian", "corr": "nominal"}
    )


def test_counts_gaps_and_covariates(diary):
    family = {"y": "gaussian", "events": "poisson"}
    fit = lt.hmm(
        diary, 2, items=list(family), family=family, subject="series", transition="x", membership="z"
    )
    agree(fit, diary.assign(x=diary["x"].shift(-1, fill_value=0)), family, "~x", "~z")
    moves = np.log(np.stack([fit.predict_transitions(diary, k) for k in (1, 2)], axis=1))
    means, variances, rates = fit.profiles().to_numpy()
    logs = np.nan_to_num(norm.logpdf(diary[["y"]], means, variances**0.5)) + poisson.logpmf(
        diary[["events"]], rates
    )
    firsts, path = np.log(fit.predict_membership(diary).to_numpy()), fit.viterbi()["state"].to_numpy() - 1
    for rows in diary.groupby("series").indices.values():
        best = firsts[rows[0]] + logs[rows[0]]
        ours = best[path[rows[0]]]
        for row in rows[1:]:
            best = (best[:, None] + moves[row]).max(axis=0) + logs[row]
            ours += moves[row, path[row - 1], path[row]] + logs[row, path[row]]
        assert ours == pytest.approx(best.max())


def test_standard_errors(diary):
    fit = lt.hmm(diary, 2, items="y", subject="series")
    table = fit.estimates().set_axis([row.name for row in fit.parameters])
    table = table.loc[
        ["initial|2", "transition|2.c1", "transition|2.c2", "y~1.c1", "y~1.c2", "y~~y.c1", "y~~y.c2"]
    ]
    theirs = session.call(SCRIPT, "errors", data=diary, at=table["est"].to_numpy())
    assert table["se"].to_numpy() == pytest.approx(np.asarray(theirs), rel=1e-3)


def mplus_parts(case):
    """The first wave's sizes, the transitions, the items' logits and their loadings."""
    values = {name: pair[0] for name, pair in case["estimates"].items()}
    first = np.exp([values.get(f"c1#{k}~1", 0) for k in range(1, 5)])
    moves = np.exp(
        [
            [values.get(f"c2#{k}~1", 0) + values.get(f"c2#{k}~c1#{j}", 0) for k in range(1, 5)]
            for j in range(1, 5)
        ]
    )
    logits = -np.array([[values[f"c1#{k}:{item}|t1"] for item in WAVES[0]] for k in range(1, 5)])
    loadings = np.array([values.get(f"f=~{item}", 0) for item in WAVES[0]])
    return first / first.sum(), moves / moves.sum(axis=1, keepdims=True), logits, loadings


def plain_loglik(data, first, moves, logits, loadings):
    """By 80 Gauss–Hermite nodes and a sum over all pairs of classes."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    shares = 1 / (1 + np.exp(-logits[:, None] - np.outer(nodes, loadings)))
    answers = [data[names].to_numpy()[:, None, None] for names in WAVES]
    before, after = (np.nanprod(given * shares + (1 - given) * (1 - shares), axis=3) for given in answers)
    return np.log(
        np.einsum("q,j,ijq,jk,ikq->i", weights / weights.sum(), first, before, moves, after, optimize=True)
    ).sum()


def test_mplus_lta(published):
    case, data = published("lsay_lta")
    fit = lt.lta(data, 4, waves=WAVES, se="robust")
    assert (fit.n_params, fit.n_obs) == (case["n_params"], case["fit"]["n"])
    assert (fit.loglik, fit.bic) == pytest.approx((case["loglik"], case["fit"]["bic"]), abs=1e-3)
    first, moves, logits, _ = mplus_parts(case)
    shares, table = 1 / (1 + np.exp(-logits)), fit.profiles(se=True).xs(1, level="level").to_numpy().T
    order = list(
        min(itertools.permutations(range(4)), key=lambda order: np.abs(shares[list(order)] - table[:4]).sum())
    )
    assert table[:4] == pytest.approx(shares[order], abs=1e-3)
    assert fit.transitions().to_numpy() == pytest.approx(moves[np.ix_(order, order)], abs=1e-3)
    assert fit.initial_probabilities.to_numpy() == pytest.approx(first[order], abs=1e-3)
    errors = np.array([[case["estimates"][f"c1#{k + 1}:{item}|t1"][1] for item in WAVES[0]] for k in order])
    known = ~np.isnan(table[4:])
    assert (table[4:] / (shares * (1 - shares))[order])[known] == pytest.approx(errors[known], rel=0.01)


def test_mplus_random_intercept(published):
    """The published solution is a local maximum, 0.04 below the best. One plain integral confirms both."""
    case, data = published("lsay_ri_lta")
    fit = lt.lta(data, 4, waves=WAVES, random_intercept=True)
    assert (fit.n_params, fit.n_obs) == (case["n_params"], case["fit"]["n"])
    assert plain_loglik(data, *mplus_parts(case)) == pytest.approx(case["loglik"], abs=2e-3)
    assert np.nanmin(np.abs(fit.start_logliks - case["loglik"])) < 0.01
    shares = fit.profiles().xs(1, level="level").to_numpy().T.clip(1e-15, 1 - 1e-15)
    loadings = fit.estimates().query("op == '=~' and latent_class == 1")["est"].to_numpy()
    ours = (
        fit.initial_probabilities.to_numpy(),
        fit.transitions().to_numpy(),
        np.log(shares / (1 - shares)),
        loadings,
    )
    assert plain_loglik(data, *ours) == pytest.approx(fit.loglik, abs=1e-3)
    assert case["loglik"] < fit.loglik < case["loglik"] + 0.05
