"""MIMIC screening and alignment."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from invariance_data import ITEMS, MODEL, cut, groups
from numpy.testing import assert_allclose

import latentia as lt
from latentia.results.invariance.multiplicity import adjusted

MEANS, SDS = np.array([0, 0.4, -0.3, 0.6, -0.5, 0.2]), np.array([1, 1.2, 0.9, 1.1, 0.8, 1.3])
BIAS = {"loadings": {(1, 0): 0.5}, "intercepts": {(2, 3): 0.6}}


def test_adjustments_are_those_of_p_adjust_in_r():
    pvalues = [0.04, 0.01, 0.03, 0.5]
    assert_allclose(adjusted(pvalues, "holm"), [0.09, 0.04, 0.09, 0.5])
    assert_allclose(adjusted(pvalues, "fdr"), [0.16 / 3, 0.04, 0.16 / 3, 0.5])
    assert_allclose(adjusted(pvalues, "bonferroni"), [0.16, 0.04, 0.12, 1])


def test_mimic_blames_the_biased_item_alone_and_reports_its_model():
    data = groups((0, 0.4), (1, 1), n=1000, intercepts={(1, 2): 0.6})
    data.loc[::50, "g"] = np.nan
    result = lt.mimic(MODEL, data, covariates=["g"], sampling_weights="w")
    assert result.biased == [("x3", "g")]
    fit = lt.sem(MODEL + "\nf + x3 ~ g", data, sampling_weights="w", std_lv=True)
    effect = fit.estimates().query("lhs == 'x3' and op == '~'").iloc[0]
    table = result.to_frame().set_index("item")
    assert_allclose(
        table.loc["x3", ["est", "se", "chisq"]].astype(float), [*effect[["est", "se"]], effect["z"] ** 2]
    )
    assert table.loc["x1", "chisq"] == pytest.approx(fit.score_test(add="x1 ~ g").joint["chisq_scaled"])
    assert (len(result.fit.predict()), result.fit.n_obs) == (2000, 1960)


@pytest.mark.parametrize("ordered", [False, True])
def test_mimic_tests_a_categorical_covariate_as_a_whole(ordered):
    data = groups(sds=(1, 1, 1), intercepts={(2, 4): 0.5})
    data = (cut(data, 4) if ordered else data).assign(g=data["g"].map({0: "a b", 1: "c", 2: "d"}))
    result = lt.mimic(MODEL, data, covariates="g + w", ordered=ordered)
    assert result.biased == [("x5", "g")]
    assert result.to_frame().groupby("covariate")["df"].max().to_dict() == {"g": 2, "w": 1}
    assert "biased" in result.summary()


def test_mimic_says_when_too_few_items_are_unbiased():
    data = groups((0, 0), (1, 1), intercepts={(1, 0): 0.8, (1, 1): -0.8})
    with pytest.warns(lt.LatentiaWarning, match="cannot be located"):
        lt.mimic("f =~ x1 + x2 + x3", data, covariates="g")


def test_alignment_agrees_with_sirt():
    recorded = json.loads((Path(__file__).parent / "recorded" / "sirt.json").read_text())
    loadings, intercepts = (np.reshape(recorded[name], (4, 5)).T for name in ("loadings", "intercepts"))
    names, sizes = ITEMS[:4], recorded["sizes"]
    covariances = [np.outer(row, row) + np.diag(1 - row**2) for row in loadings]
    result = lt.alignment(
        "f =~ x1 + x2 + x3 + x4",
        sample_cov=[
            pd.DataFrame(cov * n / (n - 1), names, names) for cov, n in zip(covariances, sizes, strict=True)
        ],
        sample_mean=[pd.Series(row, names) for row in intercepts],
        sample_nobs=sizes,
    )
    assert_allclose(result.means["f"], recorded["means"], atol=1e-4)
    assert_allclose(np.sqrt(result.variances["f"]), recorded["sds"], atol=1e-4)


@pytest.mark.parametrize("ordered", [False, True])
def test_alignment_recovers_the_truth_and_names_what_differs(ordered):
    data = groups(MEANS, SDS, n=1500, **BIAS)
    result = lt.alignment(MODEL, cut(data, 3) if ordered else data, group="g", ordered=ordered)
    table = result.estimates()
    later = table.query("lhs == 'f' and op != '=~' and group > 0")
    assert (np.abs(later["est"] - np.append(MEANS[1:], SDS[1:] ** 2)) < 3 * later["se"]).all()
    differing = {
        (row.rhs if row.op == "=~" else row.lhs, row.group) for row in table[table["differs"]].itertuples()
    }
    assert differing >= {("x1", 1), ("x4", 2)}
    assert len(differing) <= 3  # About 100 tests at 0.001 give one false alarm in ten samples.
    r2 = result.parameters().set_index("parameter")["r2"]
    assert r2.filter(regex="x4[~|]").max() < 0.6 < 0.9 < r2.filter(regex="x3[~|]").min()
    plt.close(result.plot())


def test_alignment_errors_match_the_spread_of_the_estimates():
    tables = [
        lt.alignment(MODEL, groups(MEANS[:4], SDS[:4], seed=seed), group="g", n_starts=3).estimates()
        for seed in range(60)
    ]
    est, se = (np.array([table[name] for table in tables]) for name in ("est", "se"))
    free = se.mean(axis=0) > 0
    assert 0.9 < np.mean(se.mean(axis=0)[free] / est.std(axis=0, ddof=1)[free]) < 1.12


def test_alignment_ignores_units_threads_and_which_group_is_first():
    data = groups(MEANS, SDS, **BIAS)
    result = lt.alignment(MODEL, data, group="g", n_jobs=1)
    pd.testing.assert_frame_equal(
        result.estimates(), lt.alignment(MODEL, data, group="g", n_jobs=3).estimates()
    )
    other = lt.alignment(MODEL, data.assign(x3=1e5 - 1e3 * data["x3"]), group="g")
    assert_allclose(other.means, result.means, atol=1e-5)
    moved = lt.alignment(MODEL, data, group="g", group_label=[3, 0, 1, 2, 4, 5]).variances.sort_index()
    assert_allclose(moved / moved.iloc[0], result.variances, rtol=0.02)


def test_alignment_turns_a_group_whose_factor_points_the_other_way():
    data = groups(MEANS, SDS, n=1500, loadings={(2, 0): -1.6})
    assert_allclose(lt.alignment(MODEL, data, group="g").means["f"], MEANS, atol=0.12)


@pytest.mark.parametrize(
    ("function", "model", "options", "message"),
    [
        (lt.alignment, MODEL, {}, "from 2 to 300 groups"),
        (lt.alignment, MODEL + "\nh =~ x1 + x2", {"group": "g"}, "several factors"),
        (lt.alignment, MODEL, {"group": "g", "epsilon": 0}, "epsilon must be"),
        (lt.alignment, MODEL, {"group": "g", "se": "none"}, "no standard errors"),
        (lt.mimic, MODEL, {"covariates": "x1"}, "cannot be a covariate too"),
        (lt.mimic, MODEL, {"covariates": []}, "at least one"),
        (lt.mimic, MODEL, {"covariates": "shool"}, "Did you mean 'school'"),
        (lt.mimic, MODEL, {"covariates": "w", "group": "g"}, "fits one group"),
    ],
)
def test_refusals(function, model, options, message):
    with pytest.raises(lt.ModelError, match=message):
        function(model, groups(n=100), **options)
