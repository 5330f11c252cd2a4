"""Scores, fit statistics and DIF against mirt, and conditional maximum likelihood against survival."""

import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import latentia as lt
from latentia_r import session

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from item_data import MIXED, biased, mixed_items
from latent_data import answers, two_groups

full = pytest.mark.full
SCRIPT = Path(__file__).with_name("irt_scores.R")
NAMES = {"m2": "M2", "df": "df", "rmsea": "RMSEA", "rmsea_ci_upper": "RMSEA_95", "srmsr": "SRMSR"}


def check_m2(ours, theirs, is_exact=True):
    """mirt's derivatives of a 3PL item's curve, and in a partial credit item's slope, differ from finite
    differences of its own probabilities. Its statistic then departs from the definition, as it does for
    nominal items and, slightly, with free latent variances. tests/test_irt_fit_statistics.py checks all
    those by a sum over all patterns."""
    names = list(NAMES) if is_exact else ["df", "srmsr"]
    if "SRMSR" not in theirs:  # mirt gives none with nominal items.
        names.remove("srmsr")
    assert_allclose(ours[names], theirs[[NAMES[name] for name in names]], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("itemtype", "n_levels", "kinds"),
    [
        ("2PL", 2, ["M2"]),
        pytest.param("Rasch", 2, ["M2"], marks=full),
        pytest.param("3PL", 2, ["M2"], marks=full),
        pytest.param("graded", 3, ["C2", "M2*"], marks=full),
        pytest.param("Rasch", 3, ["C2", "M2*"], marks=full),
        pytest.param("gpcm", 3, ["C2", "M2*"], marks=full),
        pytest.param("nominal", 3, ["C2"], marks=full),
        pytest.param(list(MIXED.values()), 0, ["C2"], marks=full),
    ],
    ids=str,
)
def test_one_factor(itemtype, n_levels, kinds):
    data = answers(800, 7, n_levels) if n_levels else mixed_items()
    fit = lt.irt(data, itemtype, guessing=0.1 if "3PL" in itemtype else None)
    theirs = session.call(SCRIPT, "one_factor", data=data, itemtype=itemtype, guess=0.1, kinds=kinds)
    for method in ("EAP", "MAP"):
        assert_allclose(fit.predict(se=True, method=method), theirs["scores"][method], atol=1e-3)
    # mirt's weighted likelihood has Jeffreys's weight, which is Warm's but for graded and 3PL items.
    weighted = fit.predict(se=True, method="Jeffreys" if "3PL" in itemtype or "graded" in itemtype else "WLE")
    assert_allclose(weighted["f1"], theirs["scores"]["WLE"][:, 0], atol=1e-3)
    assert_allclose(weighted["f1_se"] ** -2, theirs["information"], rtol=1e-3)
    reliability = fit.reliability().iloc[0]
    assert reliability["empirical"] == pytest.approx(theirs["empirical"].iloc[0], abs=1e-4)
    assert theirs["marginal"] is None or reliability["marginal"] == pytest.approx(
        theirs["marginal"][0], abs=1e-4
    )
    items = fit.item_fit(method="Jeffreys", min_expected=0)
    squares = theirs["squares"].iloc[:, 1:].set_axis(["outfit", "outfit_z", "infit", "infit_z"], axis=1)
    # These data have answers whose squared variance is below 1e-5, which mirt's z value raises to that.
    squares = squares.drop(columns=["outfit_z"] * ("nominal" in itemtype))
    assert_allclose(items[list(squares)], squares.astype(float), atol=3e-3)
    assert_allclose(fit.q3(method="Jeffreys"), theirs["q3"], atol=1e-4)
    is_exact = itemtype in ("2PL", "graded")
    for kind in kinds:
        check_m2(fit.m2(kind), theirs["m2"][kind], is_exact)
        if is_exact and kind != "M2*":
            assert_allclose(fit.m2(kind)[["cfi", "tli"]], theirs["m2"][kind][["CFI", "TLI"]], atol=1e-4)
    for ours, name in ((items, "s_x2"), (fit.item_fit(), "merged")):
        assert_allclose(ours["s_x2"], theirs[name]["S_X2"], rtol=1e-3)
        # mirt gives a Rasch item one less, though its table does not depend on the latent variance.
        assert_allclose(ours["df"], theirs[name]["df.S_X2"] + (itemtype == "Rasch"))


@full
def test_two_factors():
    data = answers(400, 4, n_factors=2)
    fit = lt.irt(data, model="f1 =~ u1 + u2 + u3 + u4\nf2 =~ u4 + u5 + u6 + u7 + u8")
    theirs = session.call(SCRIPT, "two_factors", data=data)
    assert_allclose(fit.predict(se=True, method="MAP"), theirs["MAP"], atol=1e-3)
    assert_allclose(fit.predict(method="WLE"), theirs["WLE"][:, :2], atol=2e-3)
    assert_allclose(fit.item_fit(min_expected=0)["s_x2"], theirs["s_x2"], rtol=1e-3)
    check_m2(fit.m2(), theirs["m2"])


@full
@pytest.mark.parametrize("anchors", [None, ["u3", "u4", "u5", "u6"]])
@pytest.mark.parametrize(("itemtype", "parameters"), [("2PL", ["a1", "d"]), ("graded", ["a1", "d1", "d2"])])
def test_dif(itemtype, parameters, anchors):
    data = biased(1000, 6, {0: 0.6}) if itemtype == "2PL" else two_groups(1000, 3)
    ours = lt.dif(data, itemtype, group="g", anchors=anchors, purify=False).to_frame()[:2]
    theirs = session.call(
        SCRIPT,
        "dif",
        data=data.drop(columns="g"),
        group=data["g"],
        itemtype=itemtype,
        parameters=parameters,
        anchors=anchors,
        tested=[1, 2],
    )
    assert_allclose(ours[["chisq", "df"]].T, [theirs["chisq"], theirs["df"]], atol=0.01)
    names = {"df": "df"} if anchors else {"m2": "M2", "df": "df"}
    found = lt.irt(data, itemtype, group="g", anchors=anchors).m2()
    assert_allclose(found[list(names)], theirs["m2"][list(names.values())], rtol=1e-3)


@full
def test_conditional_likelihood():
    data = answers(500, 15, gaps=0.2)
    fit, (person, item) = lt.irt(data, "Rasch", estimator="CML"), np.nonzero(data.notna())
    theirs = session.call(
        SCRIPT, "conditional", person=person, item=item, answer=data.to_numpy()[person, item]
    )
    contrasts = fit.jacobian[0] - fit.jacobian[1:]
    assert fit.loglik == pytest.approx(theirs["loglik"][0], abs=1e-6)
    assert_allclose(fit.est[0] - fit.est[1:], theirs["est"], atol=1e-5)
    assert_allclose(contrasts @ fit.core_covariance @ contrasts.T, theirs["vcov"], rtol=1e-4)
