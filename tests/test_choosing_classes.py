"""Comparisons of numbers of classes, and the tests between them."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special
from study_data import ITEMS, study

import latentia as lt


@pytest.fixture(scope="module")
def data():
    return study()


@pytest.fixture(scope="module")
def comparison(data):
    return lt.lca(data, range(1, 5), items=ITEMS, bootstrap=39)


def test_each_row_is_the_single_fit(data, comparison):
    table, alone = comparison.to_frame(), lt.lca(data, 3, items=ITEMS)
    assert comparison[3].est.tolist() == alone.est.tolist()
    assert comparison[3.0] is comparison.best() is list(comparison)[2]
    measures = alone.fit_measures()
    assert table.loc[3, measures.index].tolist() == measures.tolist()
    assert table.loc[3, ["smallest_class", "n_replicated"]].tolist() == [
        alone.class_sizes.min(),
        alone.n_replicated,
    ]
    assert table["lr"][1:].tolist() == pytest.approx((2 * np.diff(table["logl"])).tolist())
    with pytest.raises(lt.ModelError, match="no row 0"):
        comparison[0]


def test_no_draw_reaches_the_gain_of_a_true_class(comparison):
    table = comparison.to_frame()
    assert table["blrt_pvalue"].loc[2:3].tolist() == [1 / 40, 1 / 40]
    assert table["vlmr_pvalue"].loc[2:3].max() < 1e-6
    assert table.loc[4, "blrt_pvalue"] > 1 / 40
    assert "weighted sum of chi-squares" in " ".join(comparison.notes)


def test_carcinoma_has_agrestis_deviances():
    # Agresti (2002), Categorical Data Analysis, table 13.2: G-square is 476.8, 62.4 and 15.3.
    comparison = lt.lca(lt.datasets.carcinoma(), [1, 2, 3], bootstrap=0)
    table = comparison.to_frame()
    assert table["lr"][1:].tolist() == pytest.approx([476.8 - 62.4, 62.4 - 15.3], abs=0.1)
    assert table[["g2", "blrt_pvalue"]].isna().all(axis=None)
    assert "too sparse" in comparison.summary()


def test_vlmr_agrees_with_numerical_derivatives(data, comparison):
    answers = data[ITEMS].to_numpy()

    def logliks(params, k):
        chances = special.expit(params[k - 1 :].reshape(k, -1))
        joint = answers @ np.log(chances.T) + (1 - answers) @ np.log(1 - chances.T)
        return special.logsumexp(joint + special.log_softmax(np.r_[0, params[: k - 1]]), axis=1)

    def slopes(function, at):
        return np.column_stack(
            [(function(at + step) - function(at - step)) / 2e-4 for step in 1e-4 * np.eye(len(at))]
        )

    def parts(k):
        fit = comparison[k]
        at = np.r_[fit.est[: k - 1], special.logit(fit.profiles().xs(1, level="level").to_numpy().T.ravel())]
        hessian = slopes(lambda at: slopes(lambda x: logliks(x, k), at).sum(axis=0), at)
        scores = slopes(lambda x: logliks(x, k), at)
        inverse = np.linalg.inv(-hessian)
        return scores, scores @ inverse @ scores.T @ scores @ inverse

    (larger, solved), (smaller, other) = parts(3), parts(2)
    weights = np.linalg.eigvals(np.hstack([larger, smaller]).T @ np.hstack([solved, -other])).real
    expected = [weights.sum(), np.sqrt(2 * (weights**2).sum())]
    assert comparison.to_frame().loc[3, ["vlmr_mean", "vlmr_sd"]].tolist() == pytest.approx(
        expected, rel=1e-4
    )


def test_bootstrap_p_values_are_uniform_under_the_null():
    rng = np.random.default_rng(0)
    samples = [pd.DataFrame(rng.random((200, 5)) < 0.4).add_prefix("u") for _ in range(60)]
    with pytest.warns(lt.LatentiaWarning):  # Some have a tiny class.
        found = [
            lt.lca(sample, [2], bootstrap=9, n_starts=5, seed=seed).to_frame()["blrt_pvalue"][2]
            for seed, sample in enumerate(samples)
        ]
    assert np.isfinite(found).sum() > 50
    assert np.nanmean(found) == pytest.approx(0.55, abs=3 * 0.29 / np.sqrt(60))


def test_the_seed_decides_and_neither_threads_nor_the_list_do(data, comparison):
    def last(**options):
        return lt.lca(data, [4], items=ITEMS, bootstrap=39, **options).to_frame().loc[4]

    pd.testing.assert_series_equal(last(n_jobs=1), comparison.to_frame().loc[4], check_exact=True)
    assert len({last(seed=seed)["blrt_pvalue"] for seed in range(3)}) > 1


def test_frequencies_are_drawn_as_rows(data):
    counted = data[ITEMS].value_counts().reset_index()
    listed = counted.loc[counted.index.repeat(counted["count"]), ITEMS]
    columns = ["bic", "ntotal", "blrt_pvalue", "vlmr_pvalue", "g2"]
    first = lt.lca(counted, [4], frequency="count", bootstrap=19).to_frame()[columns]
    pd.testing.assert_frame_equal(first, lt.lca(listed, [4], bootstrap=19).to_frame()[columns], rtol=1e-4)


def test_one_n_with_covariates_and_gaps(data):
    gappy = data.assign(age=data["age"].mask(data.index < 50), u1=data["u1"].mask(data.index % 5 == 0))
    table = lt.lca(gappy, [1, 2, 3], items=ITEMS, membership="age", bootstrap=9).to_frame()
    assert table["ntotal"].tolist() == [850] * 3
    assert table["blrt_pvalue"][1:].tolist() == [0.1, 0.1]


@pytest.mark.parametrize(
    "design", [{"sampling_weights": "weight"}, {"cluster": "school"}, {"strata": "site"}]
)
def test_survey_designs_get_no_bootstrap_test(data, comparison, design):
    found = lt.lca(data, [2, 3], items=ITEMS, **design)
    assert "no bootstrap test" in found.summary()
    assert found.to_frame()["blrt_pvalue"].isna().all()
    assert found.to_frame()["vlmr_sd"][3] != pytest.approx(comparison.to_frame()["vlmr_sd"][3], rel=1e-4)
    with pytest.raises(lt.ModelError, match="simple random samples"):
        lt.lca(data, [2, 3], items=ITEMS, bootstrap=20, **design)


def test_problems_stay_in_their_rows(data):
    with pytest.warns(lt.LatentiaWarning) as caught:
        found = lt.lca(data[ITEMS[:4]].head(90), [1, 2, 3, 95], bootstrap=5)
    assert found.to_frame()["problem"].tolist() == ["", "", "not identified", "cannot be fitted"]
    assert [str(warning.message) for warning in caught] == found.warnings
    assert (list(found.fits), 95 in found) == ([1, 2, 3], False)
    assert found.best("aic").n_classes < 3
    with pytest.raises(lt.ModelError, match="95 classes cannot be fitted to 90"):
        found[95]
    assert "not identified" in found._repr_html_()
    figure = found.plot()
    assert [text.get_text() for text in figure.axes[0].get_legend().texts] == [
        "AIC",
        "BIC",
        "SABIC",
        "Lowest",
        "Not identified",
    ]
    plt.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_classes": []}, "different numbers"),
        ({"n_classes": [2, 2]}, "different numbers"),
        ({"n_classes": range(3)}, "from 1 to 100"),
        ({"n_classes": range(1, 10**12)}, "from 1 to 100"),
        ({"bootstrap": -1}, "bootstrap must be"),
        ({"items": ["u1", "u22"]}, "Did you mean 'u2'"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.lca(data, **{"n_classes": [1, 2], "items": ITEMS} | options)


def test_the_progress_bar_counts_draws(data, capsys):
    lt.lca(data, [1, 2, 3], items=ITEMS, bootstrap=7, progress=True)
    assert "14/14" in capsys.readouterr().err
