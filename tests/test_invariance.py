"""The steps of `lt.invariance`. r_bridge/cases/test_invariance.py compares them with semTools."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from invariance_data import ITEMS, MODEL, WAVES, cut, groups, waves
from numpy.testing import assert_allclose

import latentia as lt

FIRST_WAVE = "f =~ " + " + ".join(WAVES[0])
ALL_WAVES = "\n".join(f"t{number} =~ {' + '.join(items)}" for number, items in enumerate(WAVES))
EQUAL = {"metric": ["loadings"], "scalar": ["loadings", "intercepts"]}
EQUAL["strict"] = [*EQUAL["scalar"], "residuals"]


@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": "MLMV"}, {"sampling_weights": "w", "cluster": "school", "strata": "g"}, {"aux": "w"}],
    ids=str,
)
def test_the_steps_are_those_of_group_equal_under_the_same_options(options):
    data = groups()
    data.loc[::17, "x2"] = np.nan
    table = lt.invariance(MODEL, data, group="g", **options).to_frame()
    fits = [lt.cfa(MODEL, data, group="g", group_equal=equal, **options) for equal in [[], *EQUAL.values()]]
    expected = lt.compare(fits).rename(columns={"pvalue": "pvalue_diff"})
    assert list(table.index) == ["configural", *EQUAL]
    assert_allclose(table[expected.columns], expected, rtol=1e-4, atol=1e-6)
    assert_allclose(table["srmr_diff"], table["srmr"].diff())


def test_the_search_finds_what_differs_even_in_the_first_item_of_the_first_group():
    data = groups(loadings={(0, 0): 0.4}, intercepts={(2, 3): 0.4})
    result = lt.invariance(MODEL, data, group="g", search=True, alpha=0.01)
    assert result.freed == ["f=~x1", "x1~1", "x4~1"]
    assert [step for step, holds in result.holds.items() if not holds] == ["metric", "scalar"]
    assert list(result.parameters().groupby("step").first().loc[["metric", "scalar"], "item"]) == ["x1", "x4"]
    moves = result.differences().query("step == 'scalar' and parameter == 'x4~1'").set_index("group")
    assert abs(moves.loc[2, "epc"] - 0.4) < 2.5 * moves.loc[2, "se"]
    again = lt.invariance(MODEL, data, group="g", partial=result.freed)
    assert again["strict"].loglik == pytest.approx(result["strict"].loglik)
    assert "x4~1" in result.summary()


def test_a_score_test_is_close_to_the_gain_from_freeing_the_parameter():
    data = groups(intercepts={(1, 2): 0.2})
    full, partial = (lt.invariance(MODEL, data, group="g", partial=names) for names in ([], "x3 ~ 1"))
    test = full.parameters().set_index("parameter").loc["x3~1"]
    assert test["df"] == 2
    assert test["chisq"] == pytest.approx(2 * (partial["scalar"].loglik - full["scalar"].loglik), rel=0.05)


def test_the_search_keeps_two_anchors():
    data = groups((0, 0), (1, 1), intercepts={(1, 0): 0.6, (1, 1): -0.6})
    result = lt.invariance("f =~ x1 + x2 + x3", data, group="g", search=True, steps=["metric", "scalar"])
    assert len(result.freed) == 1
    assert result.holds["partial scalar"] is False
    assert "gave up" in result.summary()


def test_the_search_blames_no_parameter_for_diffuse_misfit():
    model = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
    result = lt.invariance(model, lt.datasets.holzinger_swineford(), group="school", search=True)
    assert (result.freed, result.holds["strict"]) == (["x3~1", "x7~1"], False)
    assert "no single parameter stands out" in result.summary()


def test_cfi_forgives_a_small_difference_in_a_large_sample():
    data = groups(n=5000, intercepts={(1, 2): 0.1})
    verdicts = [
        lt.invariance(MODEL, data, group="g", criterion=name).holds["scalar"] for name in ("chisq", "cfi")
    ]
    assert verdicts == [False, True]


def test_waves_can_be_given_in_three_ways():
    data = waves(shift=0.3)
    results = [
        lt.invariance(FIRST_WAVE, data, waves=dict(zip("abc", WAVES, strict=True)), search=True, alpha=0.01),
        lt.invariance(ALL_WAVES, data, waves=WAVES, search=True, alpha=0.01),
        lt.invariance(ALL_WAVES, data, waves=["t0", "t1", "t2"], search=True, alpha=0.01),
    ]
    for result in results:
        assert result.freed == ["x3_1~1"]
        assert_allclose(result.to_frame()["chisq"], results[0].to_frame()["chisq"], rtol=1e-6)
    assert list(results[0].to_frame()["df"]) == [114, 124, 134, 132, 144]
    mean = results[0]["strict"].estimates().query("lhs == 'f_c' and op == '~1'").iloc[0]
    assert abs(mean["est"] - 0.4) < 2.5 * mean["se"]


def test_a_copied_factor_does_not_take_the_name_of_an_item():
    result = lt.invariance(FIRST_WAVE.replace("f", "x1"), waves(), waves=WAVES, steps="metric")
    assert list(result["metric"].loadings) == ["x1_wave1", "x1_wave2", "x1_wave3"]


def test_a_factor_that_is_not_repeated_is_left_alone():
    model = "ind60 =~ x1 + x2 + x3\ndem60 =~ y1 + y2 + y3 + y4\ndem65 =~ y5 + y6 + y7 + y8"
    result = lt.invariance(model, lt.datasets.political_democracy(), waves=["dem60", "dem65"])
    assert list(result.to_frame()["df_diff"][1:]) == [3, 3, 4]


@pytest.mark.parametrize(
    ("n_categories", "df"),
    [
        (5, {"thresholds": 12, "metric": 5, "scalar": 5, "strict": 6}),
        (3, {"metric": 5, "scalar": 5, "strict": 6}),
        (2, {"scalar": 4, "strict": 6}),
        ([2, 2, 3, 3, 4, 5], {"thresholds": 3, "metric": 3, "scalar": 5, "strict": 6}),
    ],
    ids=str,
)
def test_ordinal_steps_of_an_invariant_scale_have_uniform_pvalues(n_categories, df):
    pvalues = []
    for seed in range(12):
        data = cut(groups((0, 0.4), (1, 1.2), n=1500, seed=seed), n_categories)
        result = lt.invariance(MODEL, data, group="g", ordered=True)
        pvalues += list(result.to_frame()["pvalue_diff"][1:])
    assert result.to_frame()["df_diff"][1:].to_dict() == df
    assert abs(np.mean(pvalues) - 0.5) < 3 / np.sqrt(12 * len(pvalues))
    mean = result["strict"].estimates().query("lhs == 'f' and op == '~1'").iloc[1]
    assert abs(mean["est"] - 0.4) < 2.5 * mean["se"]


@pytest.mark.parametrize("n_categories", [2, 3, 5])
def test_the_search_finds_a_biased_ordinal_item(n_categories):
    data = cut(groups((0, 0.4), (1, 1.2), n=2000, intercepts={(1, 2): 0.5}), n_categories)
    assert lt.invariance(MODEL, data, group="g", ordered=True, search=True, alpha=0.005).freed == ["x3~1"]


def test_the_search_finds_a_shifted_threshold():
    raw = groups((0, 0.4), (1, 1.2), n=2000)
    data = cut(raw, 6)
    data.loc[(data["g"] == 1) & (data["x2"] == 3) & (raw["x2"] < -0.1), "x2"] = 2
    assert lt.invariance(MODEL, data, group="g", ordered=True, search=True, alpha=0.005).freed == ["x2|t3"]


def test_delta_scaling_gives_the_same_tests_up_to_the_scalar_step():
    data = cut(groups(), 4)
    theta, delta = (
        lt.invariance(MODEL, data, group="g", ordered=ITEMS[:4], parameterization=name).to_frame()
        for name in ("theta", "delta")
    )
    assert_allclose(delta["chisq_diff"], theta["chisq_diff"][:-1], rtol=1e-4)


def test_matrices_stand_in_for_rows():
    data = groups()
    parts = {label: part[ITEMS] for label, part in data.groupby("g")}
    given = {"sample_cov": {label: part.cov() for label, part in parts.items()}, "sample_nobs": [400] * 3}
    expected = lt.invariance(MODEL, data, group="g").to_frame()["chisq"]
    assert_allclose(lt.invariance(MODEL, **given).to_frame()["chisq"], expected[:2], rtol=1e-6)
    means = {label: part.mean() for label, part in parts.items()}
    assert_allclose(lt.invariance(MODEL, **given, sample_mean=means).to_frame()["chisq"], expected, rtol=1e-6)


def test_names_units_and_order_do_not_matter():
    data = groups(intercepts={(2, 0): 0.4})
    odd = data.assign(x1=1e6 - 1e3 * data["x1"], g=data["g"].map({0: "z", 1: "<b>", 2: "$a$"}))
    odd = odd.rename(columns={"x1": "sleep $well$"})
    result = lt.invariance(MODEL.replace("x1", "`sleep $well$`"), odd, group="g", search=True, alpha=0.01)
    plain = lt.invariance(MODEL, data, group="g", partial="x1~1")
    assert result.freed == ["sleep $well$~1"]
    assert result["strict"].test["statistic"] == pytest.approx(plain["strict"].test["statistic"], rel=1e-6)
    figure = result.plot()
    figure.canvas.draw()
    assert [label.get_fontweight() for label in figure.axes[1].get_yticklabels()][:2] == ["bold", "normal"]
    plt.close(figure)
    plt.close(result.plot("cfi"))


def test_a_step_without_a_fit_has_no_verdict():
    with pytest.warns(lt.LatentiaWarning) as caught:
        result = lt.invariance("f =~ x1 + x2", groups(), group="g", search=True)
    assert result.holds["metric"] is None
    assert result.to_frame().loc["configural", "problem"] == "not identified"
    assert any("is not tested" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (MODEL, {"group": None}, "two or more groups"),
        (MODEL + "+ x7", {}, "line 1 uses 'x7'"),
        (MODEL + "\nf ~ w", {}, "line 2 has a regression"),
        ("f =~ x1 + a*x2 + x3", {}, "has a label"),
        ("f =~ x1 + x2 + x3\nh =~ f + x4", {}, "not measured by items"),
        ("f =~ x1 + x2 + x3\nh =~ x4", {}, "'h' has one item"),
        (MODEL, {"partial": "x7~1"}, "partial names 'x7~1'"),
        (MODEL, {"group_equal": "loadings"}, "takes no group_equal"),
        (MODEL, {"std_lv": False}, "needs std_lv=True"),
        (MODEL, {"steps": "thresholds"}, "no item is ordinal"),
        (MODEL, {"estimater": "MLR"}, "Did you mean 'estimator'"),
        (MODEL, {"waves": ITEMS[:1]}, "two or more lists"),
        (MODEL, {"waves": [ITEMS[:2], ITEMS[2:]]}, "2 and 4 items"),
        (MODEL, {"waves": [ITEMS[:3], ITEMS[2:5]]}, "'x3' twice"),
        (MODEL, {"waves": [ITEMS[:3], ITEMS[3:]]}, "several waves"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.invariance(model, groups(n=50), **{"group": "g"} | options)


def test_ordinal_waves_need_the_same_categories():
    data = cut(waves(), 4)
    data["x2_3"] = data["x2_3"].clip(upper=2)
    with pytest.raises(lt.DataError, match="'x2_3' has 0, 1 and 2"):
        lt.invariance(FIRST_WAVE, data, waves=WAVES, ordered=True)
    with pytest.raises(lt.ModelError, match="only one of them is ordinal"):
        lt.invariance(FIRST_WAVE, data, waves=WAVES, ordered=WAVES[0])
    data = data.astype({name: pd.CategoricalDtype(ordered=True) for name in np.ravel(WAVES)})
    with pytest.raises(lt.ModelError, match="fewer than two equal thresholds"):
        lt.invariance(FIRST_WAVE, data, waves=WAVES[:2], partial=["x1_1|t1", "x1_2|t2"])


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_an_item_reversed_in_one_group_is_found_in_any_order():
    data = lt.datasets.holzinger_swineford()
    data["x4"] = data["x4"].mask(data["school"] == "Pasteur", 6 - data["x4"])
    orders = [["Pasteur", "Grant-White"], ["Grant-White", "Pasteur"]]
    logliks = [
        lt.invariance(f"t =~ {items}", data, group="school", group_label=labels)["metric"].loglik
        for items in ("x4 + x5 + x6 + x1", "x5 + x6 + x1 + x4")
        for labels in orders
    ]
    assert logliks == pytest.approx([logliks[0]] * 4, abs=1e-5)


def test_mimic_refuses_an_interaction():
    with pytest.raises(lt.ModelError, match="ageyr:sex"):
        lt.mimic("t =~ x4 + x5 + x6 + x1", lt.datasets.holzinger_swineford(), covariates="ageyr*sex")
