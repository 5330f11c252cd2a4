"""Intraclass correlations and kappa."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import latentia as lt
from latentia import _core

# Shrout and Fleiss (1979), table 2.
JUDGES = pd.DataFrame(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]],
    columns=list("abcd"),
)


def test_the_six_published_correlations():
    found = lt.icc(JUDGES)
    assert_allclose(found.coefficients["est"], [0.17, 0.29, 0.71, 0.44, 0.62, 0.91], atol=0.005)
    assert_allclose(
        lt.icc(JUDGES * 1e-3 + 1e5).coefficients["ci_lower"], found.coefficients["ci_lower"], atol=1e-6
    )
    assert "ICC2k" in str(found)


@pytest.mark.parametrize("df", [(1, 1), (5, 2.5), (40, 900), (1e5, 3e5), (1e6, 1e6)])
def test_f_quantiles(df):
    for probability in (0.005, 0.025, 0.975):
        assert_allclose(_core.f_quantile(probability, *df), stats.f.ppf(probability, *df), rtol=1e-6)


def test_intervals_cover_with_gaps():
    covered = []
    for seed in range(400):
        random = np.random.default_rng(seed)
        plain = random.normal(size=(40, 1)) + random.normal(size=(40, 6))
        plain[random.random(plain.shape) < 0.3] = np.nan
        one, two = (lt.icc(pd.DataFrame(plain + sd * random.normal(size=6))).coefficients for sd in (0, 0.5))
        rows = [(one.loc["ICC1"], 0.5), (two.loc["ICC2"], 1 / 2.25), (two.loc["ICC3"], 0.5)]
        covered.append([row["ci_lower"] < truth < row["ci_upper"] for row, truth in rows])
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.03)


def test_perfect_consistency_is_not_agreement():
    same = lt.icc(JUDGES.assign(b=JUDGES["a"]), items=["a", "b"]).coefficients
    assert_allclose(same[["est", "ci_lower", "ci_upper"]], 1)
    shifted = lt.icc(JUDGES.assign(b=JUDGES["a"] + 2), items=["a", "b"]).coefficients
    assert shifted.loc["ICC3", "est"] == 1
    assert 0 < shifted.loc["ICC2", "ci_lower"] < shifted.loc["ICC2", "est"] < 0.6


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (JUDGES[["a"]], "two raters"),
        (JUDGES.head(1), "too few"),
        (JUDGES * 0 + [1, 2, 3, 4], "nothing to correlate"),
        (JUDGES.assign(d=np.nan), "'d' has no ratings"),
        (JUDGES.assign(d=np.inf), "'d' holds inf"),
        (pd.concat([JUDGES[["a", "b"]], JUDGES[["c", "d"]]]), "share no subject"),
    ],
)
def test_bad_ratings(data, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.icc(data)


def rated(seed, n=150, n_raters=2, gaps=0.0):
    """A rater gives the true one of three categories with probability 0.8, else guesses: kappa is 0.64."""
    random = np.random.default_rng(seed)
    truth, guesses = (random.choice(3, (n, k), p=[0.5, 0.3, 0.2]) for k in (1, n_raters))
    values = np.where(random.random(guesses.shape) < 0.8, truth, guesses).astype(float)
    values[random.random(values.shape) < gaps] = np.nan
    return pd.DataFrame(values).add_prefix("r")


def test_fleiss_kappa_matches_its_definition():
    data = rated(0, n_raters=4)
    counts = np.column_stack([(data == code).sum(axis=1) for code in range(3)])
    observed, expected = (
        (counts * (counts - 1)).sum(axis=1).mean() / 12,
        ((counts.mean(axis=0) / 4) ** 2).sum(),
    )
    assert_allclose(lt.kappa(data).est, (observed - expected) / (1 - expected))


@pytest.mark.parametrize(("n_raters", "weights"), [(2, None), (4, None), (4, "quadratic")])
def test_kappa_intervals_cover(n_raters, weights):
    found = [lt.kappa(rated(seed, n_raters=n_raters, gaps=0.15), weights=weights) for seed in range(300)]
    assert_allclose(np.mean([one.ci_lower < 0.64 < one.ci_upper for one in found]), 0.95, atol=0.035)


def test_categories_are_matched_by_label():
    data, words = rated(1, gaps=0.1), {0: "low", 1: "mid", 2: "high"}
    data["r1"] = data["r1"].replace(0, 1)
    text = data.apply(lambda column: column.map(words))
    assert_allclose(lt.kappa(pl.from_pandas(text)).est, lt.kappa(data).est)
    ordered = text.astype(pd.CategoricalDtype(words.values(), ordered=True))
    found = lt.kappa(ordered, weights="linear")
    assert_allclose(found.coefficients, lt.kappa(data, weights="linear").coefficients)
    assert "low < mid < high" in str(found)
    assert found.dropped == {"fewer than two ratings": data.isna().any(axis=1).sum()}
    with pytest.raises(lt.DataError, match="order is unknown"):
        lt.kappa(text, weights="linear")
    with pytest.raises(lt.DataError, match="one order"):
        lt.kappa(ordered.assign(r1=text["r1"].astype("category")), weights="linear")
    with pytest.raises(lt.DataError, match="several ways"):
        lt.kappa(text.assign(r1=text["r1"].str.upper()))


def test_degenerate_agreement():
    data = rated(2)
    with pytest.warns(lt.LatentiaWarning, match="always agree"):
        assert lt.kappa(data.assign(r1=data["r0"])).est == 1
    with pytest.raises(lt.DataError, match="constant"):
        lt.kappa(data * 0)
    with pytest.raises(lt.ModelError, match="two raters, not 3"):
        lt.kappa(data.assign(r2=1), method="cohen")
    coded = data.mask(data.index.to_series() == 0, -99, axis=0)
    with pytest.raises(lt.DataError, match="na_values"):
        lt.kappa(coded)
    assert lt.kappa(coded, na_values=[-99]).n_obs == 149
