"""Latent class models against poLCA and published Mplus output, and formulas against model.matrix."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia_r import compare_polca, session

SCRIPT = Path(__file__).with_name("lca.R")
TRAITS = [
    trait + candidate for candidate in "GB" for trait in ["MORAL", "CARES", "KNOW", "LEAD", "DISHON", "INTEL"]
]


@pytest.fixture(scope="module")
def election():
    return session.call(SCRIPT, "polca_data", name="election")


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_carcinoma(agrees, n_classes):
    data = session.call(SCRIPT, "polca_data", name="carcinoma")
    fit = lt.lca(data, n_classes, information="first_order")
    agrees(fit)
    assert fit.loglik == pytest.approx(lt.lca(lt.datasets.carcinoma(), n_classes).loglik, abs=1e-8)


def test_election_with_missing_answers(agrees, election):
    fit = lt.lca(election, 3, items=TRAITS, information="first_order")
    assert fit.n_obs == 1785
    agrees(fit)


@pytest.mark.parametrize(
    "membership", ["PARTY", pytest.param("PARTY * AGE + factor(GENDER)", marks=pytest.mark.full)]
)
@pytest.mark.parametrize("complete", [True, False])
def test_election_with_covariates(agrees, election, membership, complete):
    data = election.dropna(subset=TRAITS) if complete else election
    agrees(compare_polca(lt.lca(data, 3, items=TRAITS, membership=membership, information="first_order"), 0))


@pytest.mark.full
@pytest.mark.parametrize("n_classes", [4, 5])
@pytest.mark.parametrize("complete", [True, False])
def test_default_starts_reach_the_best_maximum_of_election(agrees, election, n_classes, complete):
    data = election.dropna(subset=TRAITS) if complete else election
    best = lt.lca(data, n_classes, items=TRAITS, n_starts=2000, seed=1000)
    agrees(best)
    found = [lt.lca(data, n_classes, items=TRAITS, seed=seed).loglik for seed in range(100)]
    assert sum(loglik > best.loglik - 1e-4 for loglik in found) >= 99


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(4, 24))]
)
def test_random_models(agrees, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_classes = 600, 2 + seed // 4 % 2
    data = pd.DataFrame({"x": rng.normal(3, 2, n_rows), "g": rng.choice(["a", "b", "c"], n_rows)})
    classes = (
        np.outer(data["x"] - 3, rng.normal(0, 0.3, n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    ).argmax(1)
    items = [f"y{j}" for j in range(rng.integers(7, 11))]
    for item in items:
        shares = rng.dirichlet(np.ones(rng.integers(2, 5)), n_classes)
        answers = (rng.random((n_rows, 1)) > shares.cumsum(1)[classes]).sum(1)
        data[item] = np.where(rng.random(n_rows) < 0.1 * (seed % 2), np.nan, answers)
    membership = "x + g" if seed % 4 > 1 else None
    agrees(lt.lca(data, n_classes, items=items, membership=membership, information="first_order"))


@pytest.mark.parametrize(("name", "n_classes", "n_items"), [("mplus_ex7_3", 2, 4), ("lsay_step1", 4, 5)])
def test_published(published, name, n_classes, n_items):
    case, data = published(name)
    fit = lt.lca(data.iloc[:, :n_items], n_classes, se="robust")
    measures, expected = fit.fit_measures(), case["fit"]
    assert (fit.n_params, fit.n_obs) == (case["n_params"], expected["n"])
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-3)
    for measure in ["aic", "bic", "sabic", "entropy"]:
        assert measures[measure] == pytest.approx(expected[measure], abs=2e-3)
    if name == "mplus_ex7_3":
        assert measures[["chisq", "g2"]].tolist() == pytest.approx(
            [expected["pearson_chisq"], expected["g2"]], abs=1e-3
        )
    order, profiles = np.argsort(expected["class_proportions"])[::-1], fit.profiles(se=True)
    assert fit.class_sizes.tolist() == pytest.approx(np.array(expected["class_proportions"])[order], abs=1e-4)
    for ours, theirs in enumerate(order + 1, 1):
        for item in data.columns[:n_items]:
            # Mplus's threshold is the logit of the lower answer.
            threshold, error = case["estimates"][f"class{theirs}:{item}|t1"]
            share, se = profiles.loc[(item, 0), [f"class_{ours}", f"class_{ours}_se"]]
            if error is None:
                assert share == (threshold > 0)
                assert np.isnan(se)
            else:
                found = [np.log(share / (1 - share)), se / (share * (1 - share))]
                assert found == pytest.approx([threshold, error], abs=2e-3)


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize(
    "formula",
    [
        "x * g + I(z^2) + log(z)",
        "g:x + z",
        "g + g:h",
        "(x + z) * factor(k) - z:factor(k)",
        "x * g * h",
        "h:x + x + I(-x/2 + z * x^2) + sqrt(abs(x))",
    ],
)
def test_design_matrices_are_those_of_r(formula):
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame(
        {"x": rng.normal(size=200), "z": rng.uniform(1, 3, 200), "k": rng.integers(1, 4, 200)}
    )
    covariates["g"], covariates["h"] = rng.choice(["a", "b", "c"], 200), rng.choice(["u", "v", "w"], 200)
    fit = lt.lca(covariates.assign(y=rng.integers(0, 2, 200)), 1, items="y", membership=formula)
    theirs, coding = (
        session.call(SCRIPT, "design_matrix", formula=formula, data=covariates),
        fit.layout.coding,
    )
    assert coding.covariates == list(theirs["names"])
    np.testing.assert_allclose(coding.basis.original(fit.responses.covariates), theirs["values"], atol=1e-12)
