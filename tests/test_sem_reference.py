"""Structural equation models against recorded results of lavaan 0.7-2 and mitml 0.4-5."""

import json
from pathlib import Path

import numpy as np
import pytest

import latentia as lt

#: Written by the R script beside it.
RECORDED = json.loads((Path(__file__).parent / "recorded" / "lavaan.json").read_text())
THREE = RECORDED["cfa"]["model"]


def frame(name):
    if name == "democracy":
        return lt.datasets.political_democracy()
    data = lt.datasets.holzinger_swineford()
    if name == "gaps":
        data.loc[::7, "x1"] = data.loc[data["x4"] > 4.5, "x5"] = np.nan
    return data.assign(weight=1 + data["agemo"] / 6)


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize("name", RECORDED)
def test_agrees_with_lavaan(name):
    case = RECORDED[name]
    fit = getattr(lt, case["kind"])(case["model"], frame(case["data"]), **dict(case["options"]))
    table = fit.estimates(standardized=True).set_axis([row.name for row in fit.parameters])
    assert set(table.index[table["se"] > 0]) == set(case["estimates"])
    for parameter, (est, se, standardized) in case["estimates"].items():
        assert table.loc[parameter, "est"] == pytest.approx(est, abs=1e-3 * se), parameter
        assert table.loc[parameter, "se"] == pytest.approx(se, rel=1e-3), parameter
        assert table.loc[parameter, "std_all"] == pytest.approx(
            np.nan if standardized == "NA" else float(standardized), abs=1e-4, rel=1e-3, nan_ok=True
        ), parameter
    measures = fit.fit_measures(robust="cfi.robust" in case["measures"])
    for measure, value in case["measures"].items():
        tolerance = {"abs": 1e-4} if measure == "logl" else {"rel": 1e-3}
        assert measures[measure.replace(".", "_")] == pytest.approx(value, **tolerance), measure


def test_results_of_the_three_factor_model():
    fit = lt.cfa(THREE, frame("schools"))
    indices = fit.modification_indices()
    assert len(indices) == 54
    assert indices.iloc[0].tolist() == [
        "visual",
        "=~",
        "x9",
        pytest.approx(36.411, abs=1e-3),
        pytest.approx(0.577, abs=1e-3),
    ]
    assert fit.predict().iloc[0].tolist() == pytest.approx([-0.8177, -0.1375, 0.0615], abs=1e-4)
    assert fit.residuals().loc["x1", "x9"] == pytest.approx(0.175, abs=1e-3)
    assert fit.r_squared()["x1"] == pytest.approx(0.596, abs=1e-3) == 1 - fit.uniquenesses["x1"]
    assert fit.factor_correlations.loc["visual", "textual"] == pytest.approx(0.459, abs=1e-3)
    assert fit.loadings.loc["x2"].tolist() == pytest.approx([0.554, 0, 0], abs=1e-3)
    test = lt.compare(lt.cfa(THREE, frame("schools"), orthogonal=True), fit).iloc[1]
    assert (test["chisq_diff"], test["df_diff"]) == (pytest.approx(68.222, abs=1e-3), 3)


def imputations():
    data, rng = frame("schools").loc[:, "x1":"x6"], np.random.default_rng(5)
    gaps = rng.random(data.shape) < 0.15
    return [data + gaps * rng.normal(0, 0.8, data.shape) for _ in range(5)]


def test_pooling_agrees_with_mitml():
    models = ["f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6", "f =~ x1 + a*x2 + x3\ng =~ x4 + a*x5 + a*x6"]
    full, restricted = (lt.pool([lt.cfa(model, data) for data in imputations()]) for model in models)
    row = full.estimates().iloc[1][["est", "se", "df", "pvalue", "fmi"]].to_numpy(dtype=float)
    assert row == pytest.approx([0.52651915, 0.13345546, 31.58797, 4.15111e-4, 0.39309873], rel=1e-4)
    assert full.estimates()["ci_upper"][1] == pytest.approx(0.52651915 + 2.037976 * 0.13345546, abs=1e-5)
    test = lt.compare(full, restricted).iloc[1]
    assert [test["chisq_diff"] / 2, test["pvalue"]] == pytest.approx([5.7254993, 0.0038321593], rel=1e-5)
    assert np.sqrt(full.vcov().iloc[0, 0]) == pytest.approx(0.13345546, rel=1e-4)
    assert "Pooled Model Test (D4)" in full.summary()

    # Fits that cannot be stacked are pooled by D2.
    full._can_stack = restricted._can_stack = lambda: False
    test = lt.compare(full, restricted).iloc[1]
    assert [test["chisq_diff"] / 2, test["pvalue"]] == pytest.approx([4.4858196, 0.021525131], rel=1e-5)


def test_pooling_refuses_fits_of_different_models():
    first, second = imputations()[:2]
    with pytest.raises(lt.ModelError, match="number 2 differs"):
        lt.pool([lt.cfa("f =~ x1 + x2 + x3", first), lt.cfa("f =~ x1 + x2 + x4", second)])
