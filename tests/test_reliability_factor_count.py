"""Parallel analysis, the KMO and Bartlett's test."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia as lt

TESTS = lt.datasets.holzinger_swineford().filter(regex=r"^x\d")


def gapped(data, share=0.2, seed=0):
    return data.mask(np.random.default_rng(seed).random(data.shape) < share)


def test_three_abilities_are_found():
    found = lt.parallel_analysis(TESTS)
    assert (found.n_factors, found.n_components) == (3, 3)
    assert_allclose(found.eigenvalues["components"], np.linalg.eigvalsh(TESTS.corr())[::-1])
    assert "Above chance" in str(found)
    assert "Factors: 3 above chance" in [
        text.get_text() for text in found.plot().axes[0].get_legend().get_texts()
    ]
    plt.close("all")


def test_correlations_are_pairwise_or_polychoric():
    data = gapped(TESTS)
    assert_allclose(lt.parallel_analysis(data * 1e3 + 1e9, draws=10).correlations, data.corr(), atol=1e-8)
    cut = (data - data.mean()).round().clip(-1, 1)
    found = lt.parallel_analysis(cut, items=["x1", "x4", "x5", "x6"], ordered=True, draws=100)
    assert_allclose(found.correlations, lt.polychoric(cut, items=["x1", "x4", "x5", "x6"]))
    assert found.n_components == 1


@pytest.mark.parametrize("simulate", ["permutation", "normal"])
@pytest.mark.parametrize(("n_rows", "share"), [(60, 0), (60, 0.2), (7, 0)])
@pytest.mark.filterwarnings("ignore:some eigenvalues")
def test_simulated_eigenvalues_match_a_plain_simulation(simulate, n_rows, share):
    random = np.random.default_rng(0)
    data = gapped(pd.DataFrame(random.normal(size=(n_rows, 9))), share)
    plain = [np.linalg.eigvalsh((data * 0 + random.normal(size=data.shape)).corr())[::-1] for _ in range(400)]
    found = lt.parallel_analysis(data, simulate=simulate, draws=1000)
    assert_allclose(found.eigenvalues["components_mean"], np.mean(plain, axis=0), rtol=0.025, atol=0.01)


def test_noise_seldom_has_a_factor_or_fails_the_test():
    random = np.random.default_rng(0)
    samples = [gapped(pd.DataFrame(random.normal(size=(150, 6))), seed=seed) for seed in range(300)]
    assert_allclose(
        np.mean([lt.parallel_analysis(data, draws=60).n_components > 0 for data in samples]), 0.05, atol=0.04
    )
    assert_allclose(
        np.mean([lt.factorability(data).bartlett["pvalue"] < 0.05 for data in samples]), 0.05, atol=0.04
    )


def test_the_seed_decides_and_threads_do_not():
    one, two, other = (
        lt.parallel_analysis(TESTS, **how).eigenvalues for how in ({"n_jobs": 1}, {"n_jobs": 3}, {"seed": 1})
    )
    assert one.equals(two)
    assert not one.equals(other)


def test_a_matrix_serves_as_data():
    matrix = {"sample_cov": TESTS.cov(), "sample_nobs": len(TESTS)}
    expected = lt.parallel_analysis(TESTS, simulate="normal", communalities="smc").eigenvalues
    assert_allclose(lt.parallel_analysis(**matrix, communalities="smc").eigenvalues, expected)
    assert_allclose(lt.factorability(**matrix).bartlett, lt.factorability(TESTS).bartlett)


def test_adequacy_and_sphericity():
    # psych's KMO and cortest.bartlett.
    found = lt.factorability(TESTS)
    assert_allclose(
        [found.kmo, found.bartlett["chisq"], found.bartlett["df"]], [0.7522, 904.097, 36], rtol=1e-4
    )
    assert "sphericity" in str(found)


def test_a_total_among_the_items_is_named():
    data = TESTS.assign(total=TESTS["x1"] + TESTS["x2"])
    with pytest.warns(lt.LatentiaWarning, match="'x1', 'x2' and 'total' are collinear"):
        lt.parallel_analysis(data)
    with pytest.raises(lt.DataError, match="'x1', 'x2' and 'total' are collinear"):
        lt.factorability(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TESTS[["x1", "x2"]], {}, "three items"),
        (TESTS.assign(x2=TESTS["x1"] * 2), {}, "'x1' and 'x2' are collinear"),
        (TESTS.assign(x2=3), {}, "constant"),
        (TESTS.assign(x1=TESTS["x1"][:100], x2=TESTS["x2"][100:]), {}, "0 rows have both"),
        (TESTS, {"draws": 0}, "draws"),
        (TESTS, {"ordered": True}, "continuous"),
        (TESTS // 4, {"ordered": True, "simulate": "normal"}, "need 'permutation'"),
        (None, {"sample_cov": TESTS.cov()}, "sample_nobs"),
        (None, {"sample_cov": TESTS.cov(), "sample_nobs": 301, "simulate": "permutation"}, "rows of data"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.parallel_analysis(data, **options)
