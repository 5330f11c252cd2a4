"""S-X², infit, outfit, Q3 and M2 against sums over all response patterns, and the diagnoses from them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from item_data import MIXED, all_patterns, biased, chances, likelihoods, mixed_items, values_of
from latent_data import answers, simple_structure, two_groups
from numpy.testing import assert_allclose
from scipy import linalg

import latentia as lt


@pytest.fixture(scope="module", params=[1, 2])
def case(request):
    data = mixed_items(3000)
    model = None if request.param == 1 else "f1 =~ u1 + u2 + u3 + u4 + u5 + u6\nf2 =~ 0.8*u3 + u4\nf1 ~~ 0*f2"
    if model:
        data.loc[:600, "u4"] = data.loc[:600, "u3"]
    return data.to_numpy().astype(int), lt.irt(data, MIXED, model=model, guessing=0.15)


def probabilities(fit, est=None, group=0):
    """Of every pattern. Several factors must be standard and uncorrelated."""
    axis, size = np.linspace(-6, 6, 41), len(fit.layout.latent)
    nodes = np.stack(np.meshgrid(*[axis] * size), axis=-1).reshape(-1, size)
    weights, values = np.exp(-0.5 * (nodes**2).sum(axis=1)), values_of(fit, est, group)
    theta = values.get("f1~1", 0) + nodes * values["f1~~f1"] ** 0.5
    return weights / weights.sum() @ likelihoods(fit, all_patterns(fit), theta, values)


def defined_m2(fit, samples, kind):
    """The statistic and its degrees of freedom. `samples` has each group's answers."""
    table, residuals, slopes, covariances = moments(all_patterns(fit), kind), [], [], []
    for group, codes in enumerate(samples):
        expected = probabilities(fit, None, group)
        moved = [
            [probabilities(fit, fit.est + h * step, group) for step in fit.jacobian.T] for h in (1e-5, -1e-5)
        ]
        residuals.append(moments(codes, kind).mean(axis=1) - table @ expected)
        slopes.append(np.subtract(*moved) @ table.T / 2e-5)
        covariances.append(np.cov(table, aweights=expected, bias=True) / len(codes))
    rest = linalg.null_space(np.hstack(slopes), 1e-7)
    left = np.concatenate(residuals) @ rest
    return left @ np.linalg.solve(rest.T @ linalg.block_diag(*covariances) @ rest, left), rest.shape[1]


def moments(codes, kind):
    levels = [[column == level for level in range(1, column.max() + 1)] for column in codes.T]
    scores = [[column] for column in codes.T]
    pairs = [
        a * b
        for first, second in combinations(levels if kind == "M2" else scores, 2)
        for a in first
        for b in second
    ]
    return np.array(
        [own for item in (scores if kind == "M2*" else levels) for own in item] + pairs, dtype=float
    )


def test_m2_equals_its_definition(case):
    codes, fit = case
    for kind in ["M2", "C2", "M2*"] if len(fit.layout.latent) == 1 else ["C2"]:
        assert_allclose(fit.m2(kind)[["m2", "df"]], defined_m2(fit, [codes], kind), rtol=1e-4)
    assert fit.m2().equals(fit.m2("M2"))


@pytest.mark.parametrize(
    ("itemtype", "n_levels", "kind"),
    [("3PL", 2, "M2"), ("gpcm", 3, "M2*"), ("Rasch", 3, "M2*"), ("nominal", 3, "C2")],
)
def test_m2_of_linked_groups_equals_its_definition(itemtype, n_levels, kind):
    data = two_groups(800, n_levels)
    fit = lt.irt(
        data,
        itemtype,
        group="g",
        anchors=["u2", "u3", "u4", "u5"],
        guessing=0.05 if itemtype == "3PL" else None,
    )
    samples = [own.drop(columns="g").to_numpy(int) for _, own in data.groupby("g")]
    assert_allclose(fit.m2(kind)[["m2", "df"]], defined_m2(fit, samples, kind), rtol=1e-4)


def test_s_x2_equals_its_definition(case):
    codes, fit = case
    patterns, table = all_patterns(fit), fit.item_fit(min_expected=0)
    for item, top in enumerate(patterns.max(axis=0)):
        observed, expected = np.zeros((2, 10, top + 1))
        np.add.at(observed, (codes.sum(axis=1), codes[:, item]), 1)
        np.add.at(expected, (patterns.sum(axis=1), patterns[:, item]), probabilities(fit))
        expected *= (observed.sum(axis=1) / expected.sum(axis=1))[:, None]
        pooling = np.arange(1, 9).clip(top, 9 - top) == np.arange(top, 10 - top)[:, None]
        observed, expected = pooling @ observed[1:9], pooling @ expected[1:9]
        assert table["s_x2"].iloc[item] == pytest.approx(
            ((observed - expected) ** 2 / expected).sum(), rel=1e-4
        )
    assert list(table["df"].iloc[[0, 1, 2, 4]]) == [8 - 2, 8 - 2, 12 - 3, 12 - 4]


def test_mean_squares_and_q3_with_gaps():
    data = answers(300, n_levels=3, gaps=0.1)
    fit = lt.irt(data)
    tables, levels = np.array(chances(fit, fit.predict(method="WLE").to_numpy())), np.arange(3)
    residuals = data - (tables @ levels).T
    variances = ((tables @ levels**2) - (tables @ levels) ** 2).T + 0 * data
    with pytest.warns(lt.LatentiaWarning, match="S-X² uses only the"):
        items = fit.item_fit()
    for axis, found in enumerate([items, fit.person_fit()]):
        assert_allclose(found["infit"], (residuals**2).sum(axis=axis) / variances.sum(axis=axis))
        assert_allclose(found["outfit"], (residuals**2 / variances).mean(axis=axis))
    assert_allclose(fit.q3(), residuals.corr(), atol=1e-10)
    assert fit.q3(centered=True).to_numpy()[np.triu_indices(6, 1)].mean() == pytest.approx(0, abs=1e-12)


def test_frequencies_count_as_rows():
    data = answers(400, 5)
    whole, short = lt.irt(data), lt.irt(data.value_counts().reset_index(), frequency="count")
    for method in ("item_fit", "q3", "m2"):
        assert_allclose(getattr(short, method)(), getattr(whole, method)(), rtol=1e-4, atol=1e-5)
    assert_allclose(short.reliability()["empirical"], whole.reliability()["empirical"], rtol=1e-5)


def test_unlinked_groups_add_up():
    data = biased(800, 6)
    both, each = (
        lt.irt(data, group="g", anchors=[]),
        [lt.irt(own.drop(columns="g")) for _, own in data.groupby("g")],
    )
    assert_allclose(both.m2()[["m2", "df"]], sum(fit.m2()[["m2", "df"]] for fit in each), rtol=1e-4)
    assert_allclose(
        both.item_fit()[["s_x2", "df"]], sum(fit.item_fit()[["s_x2", "df"]] for fit in each), rtol=1e-4
    )


def test_a_constraint_counts_as_a_shared_label_does():
    data, model = answers(), "f =~ a*u1 + {}*u2 + u3 + u4 + u5 + u6"
    assert_allclose(
        lt.irt(data, model=model.format("b") + "\na == b").m2(),
        lt.irt(data, model=model.format("a")).m2(),
        atol=1e-3,
    )


def test_the_tests_hold_their_level():
    fits = [lt.irt(biased(600, 12, seed=seed, impact=0).drop(columns="g"), se="none") for seed in range(30)]
    assert 0.025 < np.mean([fit.item_fit()["pvalue"] < 0.05 for fit in fits]) < 0.085
    assert np.mean([fit.m2()["m2"] for fit in fits]) == pytest.approx(54, abs=5)


def test_m2_finds_a_second_factor():
    data = answers(600, 4, n_factors=2)
    assert (
        lt.irt(data).m2()["pvalue"] < 1e-6 < 0.01 < lt.irt(data, model=simple_structure(2, 4)).m2()["pvalue"]
    )


def test_what_is_undefined_is_refused_with_a_reason(tmp_path):
    data = answers(200).assign(x=np.linspace(1, 2, 200))
    for fit, reason in [
        (lt.irt(data, sampling_weights="x"), "sampling weights"),
        (lt.irt(data, model="f =~ u1 + u2 + u3 + u4\nf ~ x"), "depends on 'x'"),
        (lt.irt(answers(200, gaps=0.4)), "rows that answer every item"),
    ]:
        with pytest.raises(lt.LatentiaError, match=reason):
            fit.m2()
        with pytest.warns(lt.LatentiaWarning, match=reason):
            assert {"infit", "s_x2"} & set(fit.item_fit()) == {"infit"}
    with pytest.raises(lt.ModelError, match="no degrees of freedom"):
        lt.irt(answers(n_items=3)).m2()
    with pytest.raises(lt.ModelError, match="Use kind='C2'"):
        lt.irt(answers(200, 45, 5), se="none").m2("M2")
    fit.save(tmp_path / "fit")
    with pytest.raises(lt.DataError, match="saved without"):
        lt.load(tmp_path / "fit").q3()


def found(fit, kind):
    return [list(finding.names) for finding in fit.diagnose() if finding.kind == kind]


def test_diagnose_names_each_planted_fault():
    data, random = answers(1500, 12), np.random.default_rng(5)
    assert not list(lt.irt(data).diagnose())
    copied = data.assign(u2=data["u2"].where(random.random(1500) < 0.5, data["u1"]))
    assert found(lt.irt(copied), "local dependence") == [["u1", "u2"]]
    folded = data.assign(u3=(data.sum(axis=1).between(5, 9) ^ (random.random(1500) < 0.1)).astype(int))
    assert found(lt.irt(folded), "misfitting item")[0][0] == "u3"
    for itemtype in ("Rasch", "2PL", "gpcm"):
        assert found(lt.irt(data.assign(u4=1 - data["u4"]), itemtype), "reversed item") == [["u4"]]
    noisy = pd.concat(
        [answers(1500, 12, gaps=0.2), pd.Series(random.integers(2, size=1500), name="coin")], axis=1
    )
    assert found(lt.irt(noisy, "Rasch"), "misfitting item") == [["coin"]]
