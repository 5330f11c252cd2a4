"""`lt.dif` against separate fits, and on planted bias."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from item_data import biased
from latent_data import answers, simple_structure, two_groups
from numpy.testing import assert_allclose
from scipy import special, stats

import latentia as lt

ITEMS = [f"u{j}" for j in range(1, 7)]


def test_each_test_is_the_ratio_of_two_separate_fits():
    data = biased(600, 6, {0: 0.8})

    def loglik(*free):
        return lt.irt(data, group="g", anchors=[name for name in ITEMS if name not in free]).loglik

    table = lt.dif(data, group="g", purify=False).to_frame()
    assert_allclose(table["chisq"][:2], [2 * (loglik(name) - loglik()) for name in ITEMS[:2]], atol=1e-3)
    assert_allclose(table["pvalue"], stats.chi2.sf(table["chisq"], 2))
    table = lt.dif(data, group="g", anchors=ITEMS[2:], adjust="bonferroni").to_frame()
    assert_allclose(
        table["chisq"], [2 * (loglik("u1", "u2") - loglik(name)) for name in ("u2", "u1")], atol=1e-3
    )
    assert_allclose(table["pvalue_adjusted"], (2 * table["pvalue"]).clip(upper=1))


def test_purification_clears_the_items_that_biased_anchors_accuse():
    data = biased(6000, 8, {1: 1.0, 2: 1.0}, {4: 0.5})
    with pytest.warns(lt.LatentiaWarning, match="most items are flagged"):
        lt.dif(data, group="g", purify=False)
    result = lt.dif(data, group="g")
    assert result.biased == ["u2", "u3", "u5"]
    assert result.anchors == result.fit.instrument.anchors == ["u1", "u4", "u6", "u7", "u8"]
    assert result.fit.estimates().query("op == '~1' and lhs == 'f1'")["est"].iloc[1] == pytest.approx(
        -0.5, abs=0.1
    )

    implied, (first, second) = (
        result.fit._implied(1),
        result.fit.item_parameters().loc["u5", ["slope", "intercept"]].to_numpy(),
    )
    theta = implied.mean[1] + implied.sd("f1") * stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    own, other = (special.expit(slope * theta + intercept) for slope, intercept in (second, first))
    expected = [
        (own - other).mean(),
        abs(own - other).mean(),
        (own - other).mean() / np.sqrt((own.var() + other.var()) / 2),
    ]
    assert_allclose(
        result.to_frame().loc["u5", ["signed", "unsigned", "standardized"]].astype(float), expected, atol=3e-4
    )
    assert len(result.plot("curves").axes) == 3
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == "u1"
    plt.close("all")


@pytest.mark.parametrize(
    ("levels", "options", "df"),
    [
        (2, {"itemtype": "Rasch"}, 1),
        (2, {"itemtype": "1PL"}, 1),
        (2, {"parameters": "intercepts"}, 1),
        (2, {"itemtype": "3PL", "guessing_prior": (3, 30)}, 2),
        (3, {"itemtype": "graded"}, 3),
        (3, {"itemtype": "nominal"}, 4),
        (3, {"itemtype": "nominal", "parameters": "intercepts"}, 2),
    ],
    ids=str,
)
def test_what_may_differ(levels, options, df):
    table = lt.dif(two_groups(1000, levels), group="g", anchors=ITEMS[1:], **options).to_frame()
    assert table["df"].to_dict() == {"u1": df}


def test_three_groups_and_two_factors():
    data = answers(1500, 3, n_factors=2).assign(g=np.arange(1500) % 3)
    data.loc[(data["g"] == 2) & (np.arange(1500) % 2 == 0), "u4"] = 0
    result = lt.dif(data, "Rasch", model=simple_structure(2, 3), group="g", anchors=["u2", "u3", "u5", "u6"])
    assert result.to_frame().loc["u4", ["df", "biased", "group"]].tolist() == [2, True, 2]
    assert len(result.effects()) == 4


def test_a_survey_design_gets_wald_tests():
    data = biased(1500, 6, {0: 0.6})
    plain, doubled = (
        lt.dif(data, group="g"),
        lt.dif(data.loc[data.index.repeat(2)].reset_index(), group="g", cluster="index"),
    )
    assert "Wald" in doubled.summary()
    assert doubled.biased == plain.biased == ["u1"]
    assert_allclose(doubled.to_frame()["chisq"], plain.to_frame()["chisq"], rtol=0.25, atol=0.5)


def test_an_answer_that_a_group_never_gives_is_named():
    data = two_groups(n_levels=3)
    data.loc[data["g"] == "a", "u2"] = data["u2"].clip(upper=1)
    with pytest.warns(
        lt.LatentiaWarning, match="'u2' (was held equal and not tested|has no answer 2)"
    ) as raised:
        assert list(lt.dif(data, group="g", anchors=ITEMS[2:]).tests) == ["u1"]
    assert len(raised) == 2


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"anchors": ["x"]}, "not among the items"),
        ({"anchors": []}, "nothing links"),
        ({"anchors": ITEMS}, "no item is left"),
        ({"se": "bootstrap"}, "does not support the option 'se'"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"max_iter": 1}, "did not converge"),
    ],
    ids=str,
)
def test_refusals(options, reason):
    with pytest.raises(lt.LatentiaError, match=reason):
        lt.dif(biased(200, 6), group="g", **options)
