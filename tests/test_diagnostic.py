"""Diagnostic tests without a gold standard."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import latentia as lt

TESTS = ["pcr", "culture", "smear", "xray"]
PREVALENCE, SENSITIVITY, SPECIFICITY = 0.2, np.array([0.9, 0.8, 0.6, 0.7]), np.array([0.95, 0.9, 0.85, 0.7])
PATTERNS = np.array(list(itertools.product([0, 1], repeat=4)))


def cells(truth):
    """The probability of each pattern, from the prevalence, sensitivities and specificities."""
    ill = np.where(PATTERNS, truth[1:5], 1 - truth[1:5]).prod(axis=1)
    return truth[0] * ill + (1 - truth[0]) * np.where(PATTERNS, 1 - truth[5:], truth[5:]).prod(axis=1)


def measures(truth):
    hits, clears = truth[0] * truth[1:5], (1 - truth[0]) * truth[5:]
    ppv, npv = hits / (hits + 1 - truth[0] - clears), clears / (clears + truth[0] - hits)
    return np.r_[truth[0], np.column_stack([truth[1:5], truth[5:], ppv, npv]).ravel()]


TRUTH = np.r_[PREVALENCE, SENSITIVITY, SPECIFICITY]
TABLE = pd.DataFrame(np.where(PATTERNS, "pos", "neg"), columns=TESTS).assign(n=(1e7 * cells(TRUTH)).round())


@pytest.fixture(scope="module")
def fit():
    return lt.lca(TABLE, 2, frequency="n")


def test_the_population_table_gives_the_truth_and_its_fisher_information(fit):
    found = fit.diagnostic_accuracy(positive="pos")
    assert found["est"].tolist() == pytest.approx(measures(TRUTH), abs=1e-5)
    scores, slopes = optimize.approx_fprime(TRUTH, cells), optimize.approx_fprime(TRUTH, measures)
    covariance = np.linalg.inv(1e7 * scores.T @ (scores / cells(TRUTH)[:, None]))
    assert found["se"].tolist() == pytest.approx(np.sqrt(np.diag(slopes @ covariance @ slopes.T)), rel=1e-3)
    margin = 1.959964 * found["se"] / (found["est"] * (1 - found["est"]))
    assert found["ci_upper"].tolist() == pytest.approx(
        special.expit(special.logit(found["est"]) + margin).tolist()
    )
    assert found.loc[1, ["test", "measure", "positive", "diseased_class"]].tolist() == [
        "pcr",
        "sensitivity",
        "pos",
        2,
    ]


def test_bootstrap_intervals_agree(fit):
    found = lt.lca(TABLE, 2, frequency="n", se="bootstrap", bootstrap=600).diagnostic_accuracy(positive="pos")
    expected = fit.diagnostic_accuracy(positive="pos")
    assert found["se"].tolist() == pytest.approx(expected["se"].tolist(), rel=0.12)
    assert (np.abs(found["ci_lower"] - expected["ci_lower"]) < 0.5 * expected["se"]).all()


def test_nothing_is_guessed(fit):
    with pytest.raises(lt.ModelError, match="say which result is positive"):
        fit.diagnostic_accuracy()
    with pytest.raises(lt.ModelError, match="results of 'pcr'"):
        fit.diagnostic_accuracy(positive=1)
    opposed = {"pcr": "pos", "xray": "neg"}
    with pytest.raises(lt.ModelError, match="disagree"):
        fit.diagnostic_accuracy(positive=opposed)
    assert fit.diagnostic_accuracy(positive=opposed, diseased=2)["est"][5] == pytest.approx(0.3, abs=1e-5)
    with pytest.raises(lt.ModelError, match="two classes"):
        lt.lca(TABLE, 1, frequency="n").diagnostic_accuracy(positive="pos")
    with pytest.warns(lt.LatentiaWarning):
        two = lt.lca(TABLE, 2, items=TESTS[:2], frequency="n")
    with pytest.raises(lt.ModelError, match="three tests"):
        two.diagnostic_accuracy(positive="pos")


def test_a_measure_on_its_bound_has_no_interval():
    found = lt.lca(lt.datasets.carcinoma(), 2).diagnostic_accuracy(positive=1.0)
    assert (found["est"] == 1).sum() == 10
    assert found["ci_lower"].isna().equals(found["est"] == 1)


def test_two_tests_in_two_populations():
    """Hui and Walter's design, in which only the prevalence differs."""
    truths = {"clinic": np.r_[0.6, TRUTH[1:]], "survey": np.r_[0.1, TRUTH[1:]]}
    table = pd.concat(
        [TABLE.assign(n=(1e7 * cells(truth)).round(), place=place) for place, truth in truths.items()]
    )
    found = lt.lca(table, 2, items=TESTS[:2], frequency="n", group="place").diagnostic_accuracy(
        positive="pos"
    )
    for place, truth in truths.items():
        assert found.loc[found["group"] == place, "est"].tolist() == pytest.approx(
            measures(truth)[:9], abs=1e-4
        )
    assert (found["se"] > 0).all()
