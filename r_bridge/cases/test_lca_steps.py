"""Three-step estimates and the VLMR test against published results."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt


def test_mplus_covariate(published):
    case, data = published("lsay_step3_covariate")
    first = lt.lca(data, 4, items=list(data.columns[:5]))
    # Mplus's class for each of ours, and ours for each of its. It compares with its last.
    theirs = np.argsort(case["fit"]["class_proportions"])[::-1]
    ours = np.argsort(theirs)
    centred = data.assign(mothed=data["mothed"] - data["mothed"].mean())
    fit = first.three_step(centred, covariates="mothed", reference=ours[3] + 1)
    assert (fit.n_params, fit.n_obs) == (case["n_params"], case["fit"]["n"])
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-3)
    errors = fit.classification.to_numpy()[np.ix_(ours, ours)]
    odds = np.exp(case["fit"]["classification_logits"])
    assert errors == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=2e-4)
    for row in fit.estimates().itertuples():
        est, se = case["estimates"][f"c#{theirs[row.latent_class - 1] + 1}~{row.rhs or 1}"]
        assert row.est == pytest.approx(est, abs=1e-3)
        assert row.se > se  # Mplus takes the first step as known.


def test_stepmix_distal_means(published):
    # stepmix 3.0.0 with two classes, modal assignment and the ML correction, on the rows with a score.
    data = published("lsay_step1")[1].dropna(subset="math_irt")
    fit = lt.lca(data, 2, items=list(data.columns[:5])).three_step(distal="math_irt", method="ml")
    assert fit.means()["est"].tolist() == pytest.approx([60.541147, 54.427553], abs=2e-3)


@pytest.mark.usefixtures("published")
def test_mplus_vlmr():
    # TECH11 of Mplus in enum/c2_bully.out of the GitHub repository immerse-ucsb/lca-bookdown.
    data = pd.read_csv(Path(os.environ["LATENTIA_REFERENCE"]) / "data" / "crdc_schools.csv")
    row = lt.lca(data, [2], bootstrap=0).to_frame().loc[2]
    assert row[["lr", "vlmr_mean", "vlmr_sd"]].tolist() == pytest.approx([498.546, 13.822, 13.632], rel=1e-3)
