"""Composites, and the structural-after-measurement estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia as lt

SCHOOLS = lt.datasets.holzinger_swineford()
CHAIN = "C <~ x1 + x2 + x3\nD <~ x4 + x5 + x6\nE <~ x9 + x8\nD ~ C + ageyr\nE ~ D + C"
THREE = """
visual =~ x1 + x2 + x3
textual =~ x4 + x5 + x6
speed =~ x7 + x8 + x9
textual ~ a*visual
speed ~ textual
"""


def test_two_composites_are_canonical_variates():
    fit = lt.sem("C <~ x1 + x2 + x3\nD <~ x4 + x5 + x6", SCHOOLS)
    left, right = (
        np.linalg.qr(part - part.mean())[0] for part in (SCHOOLS.loc[:, "x1":"x3"], SCHOOLS.loc[:, "x4":"x6"])
    )
    assert_allclose(fit.factor_correlations.loc["C", "D"], np.linalg.svd(left.T @ right)[1][0], rtol=1e-6)
    assert fit.fit_measures()["df"] == 4


@pytest.mark.parametrize(
    "options", [{"meanstructure": True}, {"estimator": "MLR"}, {"estimator": "GLS"}], ids=str
)
def test_a_composite_is_its_weighted_sum(options):
    fit = lt.sem(CHAIN, SCHOOLS, **options)
    parts = fit.matrices()
    weights = parts["wmat"][["C", "D", "E"]]
    assert_allclose(weights.T @ parts["cov"] @ weights, parts["cov_lv"])
    for method in ("regression", "bartlett"):
        assert_allclose(fit.predict(method=method), SCHOOLS[weights.index] @ weights)
    if "alpha" in parts:
        means = np.linalg.solve(np.eye(4) - parts["beta"], parts["alpha"])
        assert_allclose(means[:3], parts["mean"] @ weights)


def test_a_composite_with_a_reversed_marker_in_other_units():
    other = SCHOOLS.assign(x1=-1e3 * SCHOOLS["x1"], x5=1e-3 * SCHOOLS["x5"])
    first, second = (lt.sem(CHAIN, data).standardized()[["est", "se"]].abs() for data in (SCHOOLS, other))
    assert_allclose(first, second, atol=1e-4)


def test_composites_are_shown_and_resampled():
    fit = lt.sem(CHAIN, SCHOOLS, se="bootstrap", bootstrap=100)
    assert "C <~" in str(fit)
    assert fit.to_dot().count("->") >= 12
    assert fit.plot() is not None
    assert (fit.effects(True).query("effect == 'total'")["se"] > 0).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("C <~ x1 + x2\nC =~ x4 + x5", "both a composite and a factor"),
        ("C <~ x1 + x2\nD <~ x2 + x3", "two composites"),
        ("C <~ x1 + x2\nx4 ~ C + x1", "outside its composite"),
        ("C <~ x1 + x2\nx4 ~ C\nC ~~ 1*C", "follows from its weights"),
        ("f =~ x1 + x2 + x3\nC <~ f + x4", "must be observed"),
    ],
)
def test_composite_refusals(model, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.sem(model, SCHOOLS)


def test_sam_recorded():
    """From lavaan 0.7-2's sam()."""
    fit = lt.sam(THREE + "textual ~ ageyr", SCHOOLS)
    assert_allclose(fit.estimates().query("op == '~'")["est"], [0.526, 0.167, -0.218], atol=5e-4)
    assert "Measurement Blocks" in str(fit)


def test_the_structural_model_does_not_change_the_measurement():
    assert lt.sam(THREE, SCHOOLS).loadings.equals(lt.sam(THREE + "speed ~ visual", SCHOOLS).loadings)


def test_means_do_not_change_the_slopes_or_their_errors():
    model = THREE + "textual ~ ageyr"
    plain, with_means = (lt.sam(model, SCHOOLS, meanstructure=flag).estimates() for flag in (False, True))
    assert_allclose(plain[["est", "se"]], with_means[["est", "se"]].head(len(plain)), atol=1e-5)


def test_sam_from_moments_and_from_counts():
    rows, expected = SCHOOLS.loc[:, "x1":"x9"], lt.sam(THREE, SCHOOLS)
    assert_allclose(lt.sam(THREE, sample_cov=rows.cov(), sample_nobs=301).se, expected.se, rtol=1e-5)
    counted = lt.sam(THREE, rows.assign(n=2), frequency="n", se="robust")
    assert_allclose(counted.se, lt.sam(THREE, pd.concat([rows, rows]), se="robust").se, rtol=1e-5)


def simulated(rng, n):
    first = rng.normal(size=n)
    second = 0.5 * first + rng.normal(size=n)
    factors = np.column_stack([first, second, 0.4 * second + rng.normal(size=n)])
    items = np.repeat(factors, 3, axis=1) * np.tile([1, 0.8, 0.7], 3) + 0.8 * rng.normal(size=(n, 9))
    return pd.DataFrame(items, columns=[f"x{number}" for number in range(1, 10)])


def test_the_three_kinds_of_error_agree_on_normal_data():
    data = simulated(np.random.default_rng(0), 3000)
    twostep = lt.sam(THREE, data).se
    assert_allclose(lt.sam(THREE, data, se="robust").se, twostep, rtol=0.1)
    assert_allclose(lt.sam(THREE, data, se="bootstrap", bootstrap=400).se, twostep, rtol=0.15)


def test_sam_intervals_and_test_hold_their_level():
    rng, covered, rejected = np.random.default_rng(1), [], []
    for _ in range(300):
        fit = lt.sam(THREE, simulated(rng, 500))
        slope = fit.estimates().set_index("label").loc["a"]
        covered.append(slope["ci_lower"] < 0.5 < slope["ci_upper"])
        rejected.append(fit.fit_measures()["pvalue_scaled"] < 0.05)
    assert 0.91 < np.mean(covered) < 0.99
    assert 0.01 < np.mean(rejected) < 0.09


def test_a_factor_with_two_indicators_needs_company():
    model = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x6\ntextual ~ visual"
    with pytest.raises(lt.ModelError, match="'textual' is not identified on its own"):
        lt.sam(model, SCHOOLS)
    assert lt.sam(model, SCHOOLS, blocks=[["visual", "textual"]]).measurement_tests()["df"].tolist() == [4]


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("x1 ~ ageyr", {}, "ties an indicator"),
        ("g =~ visual + speed", {}, "observed indicators"),
        ("visual =~ a*x2", {}, "no label or constraint"),
        ("", {"std_lv": True}, "fixed loading"),
        ("", {"estimator": "MLR"}, "does not take estimator"),
        ("", {"cluster": "agemo", "se": "twostep"}, "would ignore cluster"),
        ("", {"blocks": [["visual", "sped"]]}, "Did you mean"),
    ],
)
def test_sam_refusals(extra, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.sam(THREE + extra, SCHOOLS, **options)


def test_sam_has_no_score_tests():
    fit = lt.sam(THREE, SCHOOLS)
    for ask in (
        fit.modification_indices,
        lambda: fit.score_test("x1 ~~ x2"),
        lambda: fit.residuals("standardized"),
    ):
        with pytest.raises(lt.ModelError, match="minimize one fit function"):
            ask()


def test_too_many_estimated_covariances_of_composites_are_refused():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 91))).add_prefix("v")
    with pytest.raises(lt.ModelError, match="4,095"):
        lt.sem(f"C <~ {' + '.join(data.columns[1:])}\nv0 ~ C", data, estimator="MLR")
