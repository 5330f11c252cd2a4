"""Reliability, agreement and parallel analysis against psych and semTools, on the bfi questionnaire."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import latentia as lt
from latentia_r import session

AGREE = ["A1", "A2", "A3", "A4", "A5"]
THREE = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
TWO = "agree =~ A2 + A3 + A4 + A5; neurotic =~ N1 + N2 + N3 + N4 + N5"


def r(function, **arguments):
    return session.call(Path(__file__).with_name("scale.R"), function, **arguments)


@pytest.fixture(scope="module")
def bfi():
    return r("bfi")


@pytest.fixture(scope="module")
def items(bfi):
    return bfi.iloc[:, :25]


@pytest.mark.parametrize("missing", ["pairwise", "listwise"])
def test_alpha_and_item_statistics(bfi, missing):
    found = lt.reliability(bfi, items=AGREE, keys="A1", missing=missing)
    expected = r("alpha", data=bfi[AGREE].dropna() if missing == "listwise" else bfi[AGREE], keys="A1")
    assert_allclose(found.alpha, expected["alpha"][0], rtol=1e-9)
    for ours, theirs in (
        ("alpha_if_dropped", "dropped"),
        ("item_total", "item_total"),
        ("sd", "sd"),
        ("n", "n"),
    ):
        assert_allclose(found.items[ours], expected[theirs], rtol=1e-9)
    if missing == "listwise":  # With gaps, psych standardizes each pair by its own rows.
        assert_allclose(found.table()["alpha_standardized"], expected["standardized"], rtol=1e-9)


def test_alpha_and_its_error_under_full_information(bfi):
    data = bfi[["N1", "N2", "N3", "N4"]].head(500).copy()
    data.loc[data["N1"] > 4, "N3"] = np.nan
    found = lt.reliability(data).coefficients.iloc[0]
    assert_allclose(found[["est", "se"]].astype(float), r("fiml_alpha", data=data), rtol=1e-4)


def test_ordinal_alpha(bfi):
    data = bfi[AGREE].dropna()
    expected = r("ordinal_alpha", data=data.assign(A1=7 - data["A1"]))
    assert_allclose(lt.reliability(data, keys="A1", ordered=True).ordinal_alpha, expected[0], atol=1e-4)


def test_omega_and_variance_extracted_with_gaps(bfi):
    found, options = lt.reliability(lt.cfa(TWO, bfi)), {"missing": "ml"}
    assert_allclose(
        found.omega_total, r("omega", model=TWO, data=bfi, options=options, arguments={}), atol=1e-5
    )
    assert_allclose(found.ave, r("ave", model=TWO, data=bfi, options=options), atol=1e-5)


@pytest.mark.parametrize("parameterization", ["delta", pytest.param("theta", marks=pytest.mark.full)])
def test_omega_of_ordinal_items(bfi, parameterization):
    data, options = bfi.dropna().head(600), {"ordered": True, "parameterization": parameterization}
    found = lt.reliability(lt.cfa(TWO, data, **options)).table()
    options["parameterization"] = "delta"  # The answers' reliability does not depend on it.
    for name, on_answers in (("omega_total", True), ("ordinal_omega_total", False)):
        expected = r("omega", model=TWO, data=data, options=options, arguments={"ord.scale": on_answers})
        assert_allclose(found[name], expected, atol=1e-4)
    assert_allclose(found["ave"], r("ave", model=TWO, data=data, options=options), atol=1e-4)


def test_omega_in_groups():
    data = lt.datasets.holzinger_swineford()
    options = {"group": "school", "group.label": ["Grant-White", "Pasteur"]}
    expected = r("omega", model=THREE, data=data, options=options, arguments={})
    found = lt.reliability(lt.cfa(THREE, data, group="school")).omega_total
    assert_allclose(found.to_numpy().reshape(2, 3).T.ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["second_order", "bifactor"])
def test_omega_hierarchical(kind):
    data, every = lt.datasets.holzinger_swineford(), " + ".join(f"x{number}" for number in range(1, 10))
    model = f"{THREE}; g =~ visual + textual + speed"
    if kind == "bifactor":
        model = f"g =~ {every}; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
    found = lt.reliability(lt.cfa(model, data, orthogonal=True)).table().loc["g"]
    arguments = {"return.total": True} | ({"higher": "g"} if kind == "second_order" else {})
    expected = r("omega", model=model, data=data, options={"orthogonal": True}, arguments=arguments)
    assert_allclose(found[["omega_hierarchical", "omega_total"]], expected[["g", "total"]], atol=1e-5)


def test_correlations_corrected_for_attenuation(items):
    scales = {"a": ["-A1", "A2", "A3"], "c": ["C1", "C2", "C3", "-C4"], "n": ["N1", "N2", "N3"]}
    expected = r("disattenuated", data=items.dropna(), scales=scales)
    found = lt.disattenuate(items.dropna(), scales)
    assert_allclose(found.correlations["est"], expected[np.triu_indices(3, 1)], rtol=1e-9)
    assert_allclose(found.correlations["observed"], expected.T[np.triu_indices(3, 1)], rtol=1e-9)


@pytest.mark.parametrize("n_rows", [8, 150])
def test_intraclass_correlations(bfi, n_rows):
    data = bfi[["N1", "N2", "N3", "N4"]].dropna().head(n_rows)
    columns = ["est", "f", "df1", "df2", "pvalue", "ci_lower", "ci_upper"]
    assert_allclose(lt.icc(data).coefficients[columns], r("icc", data=data), rtol=1e-7, atol=1e-12)


def test_the_f_test_with_gaps_is_that_of_least_squares(bfi):
    data = bfi[["N1", "N2", "N3"]].head(90).copy()
    data.loc[data.index % 4 == 0, "N2"] = np.nan
    assert_allclose(lt.icc(data).coefficients.loc["ICC3", "f"], r("mean_squares", data=data)[0], rtol=1e-9)


@pytest.mark.parametrize(("weights", "power"), [(None, 2), ("linear", 1), ("quadratic", 2)])
def test_cohens_kappa(bfi, weights, power):
    found = lt.kappa(bfi, items=["N1", "N2"], weights=weights)
    expected = r("kappa", data=bfi[["N1", "N2"]].dropna(), power=power)["weighted" if weights else "plain"]
    assert_allclose([found.est, found.se], expected, rtol=1e-7)


def test_sampling_adequacy_and_sphericity(items):
    found, expected = lt.factorability(items), r("factorability", data=items)
    assert_allclose(found.kmo, expected["kmo"][0], rtol=1e-9)
    assert_allclose(found.item_kmo, expected["items"], rtol=1e-9)
    complete = items.dropna()
    assert_allclose(
        lt.factorability(complete).bartlett["chisq"], r("factorability", data=complete)["chisq"][0]
    )


@pytest.mark.parametrize("communalities", ["one_factor", pytest.param("smc", marks=pytest.mark.full)])
def test_parallel_analysis(items, communalities):
    found = lt.parallel_analysis(items, communalities=communalities)
    expected, table = r("parallel", data=items, draws=20, smc=communalities == "smc"), found.eigenvalues
    assert_allclose(table["components"], expected["pc.values"], rtol=1e-9)
    assert_allclose(table["factors"], expected["fa.values"], atol=1e-4)
    # The means of 20 draws differ by chance. The first factor's eigenvalue varies far more than the others.
    assert_allclose(table["components_mean"], expected["pc.simr"], atol=0.015)
    assert_allclose(table["factors_mean"][1:], expected["fa.simr"][1:], atol=0.015)
    assert (found.n_factors, found.n_components) == (expected["nfact"][0], expected["ncomp"][0])


@pytest.mark.full
def test_polychoric_parallel_analysis(items):
    data = items.iloc[:, 10:20].dropna().head(800)
    found, expected = lt.parallel_analysis(data, ordered=True), r("parallel", data=data, draws=20, cor="poly")
    assert_allclose(found.eigenvalues["components"], expected["pc.values"], atol=1e-3)
    assert_allclose(found.eigenvalues["components_mean"], expected["pc.simr"], atol=0.03)
    assert found.n_components == expected["ncomp"][0]


@pytest.mark.full
@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_the_questionnaire_page(bfi, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "questionnaire.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    bfi.to_csv("bfi.csv", index=False)
    namespace = {}
    exec(page.split("```py\n")[1].split("```")[0], namespace)
    assert namespace["scored"]["neurotic"].corr(bfi[["N1", "N2", "N3", "N4", "N5"]].mean(axis=1)) > 0.9
