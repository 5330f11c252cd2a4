"""Comparisons and three-step methods on profiles and on mixture regressions with subjects."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import latentia as lt


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(3)
    member = (rng.random(240) < 0.35).astype(int)
    scores = pd.DataFrame(rng.normal(size=(240, 3)) + 1.6 * member[:, None], columns=["y0", "y1", "y2"])
    return scores.assign(
        x=rng.normal(member), z=rng.normal(2 * member), site=np.arange(240) % 6, id=np.arange(240)
    )


def profiles(wide, n_classes=2, **options):
    return lt.lpa(wide, n_classes, items=["y0", "y1", "y2"], **options)


def trajectories(wide, n_classes=2, **options):
    long = wide.melt(wide.columns[3:], var_name="wave", value_name="y").sample(frac=1, random_state=0)
    long["time"] = long["wave"].str[1].astype(int)
    long["z"] = long["z"].where(long["time"] == 2)  # It is recorded once.
    return lt.mixture("y ~ time", long, n_classes, subject="id", **options)


@pytest.mark.parametrize("model", [profiles, trajectories])
@pytest.mark.parametrize("method", ["ml", "bch", "two_step"])
@pytest.mark.filterwarnings("ignore:with only 6 clusters")
def test_standard_errors_are_those_of_redoing_every_step(wide, model, method):
    def run(weight):
        first = model(wide.assign(w=weight), sampling_weights="w", cluster="site", n_starts=3)
        return first.three_step(covariates="x", distal="z", method=method)

    found = run(1.0)
    moved = np.array([[run(1 + step * (wide["site"] == j)).est for step in (2e-3, -2e-3)] for j in range(6)])
    influence = (moved[:, 0] - moved[:, 1]) / 4e-3
    assert found.se == pytest.approx(np.sqrt((influence**2).sum(axis=0) * 6 / 5), rel=2e-3)
    assert found.n_obs == 240
    assert (np.abs(found.means()["est"] - [0, 2]) < 0.3).all()


def test_a_subject_has_one_value(wide):
    fit = trajectories(wide, n_starts=3)
    assert fit.three_step(covariates="x").predict().index.equals(fit.predict().index)
    with pytest.raises(lt.DataError, match="varies within the subject"):
        fit.three_step(covariates="wave")
    with pytest.raises(lt.ModelError, match="method='two_step'"):
        fit.three_step(covariates="time")


@pytest.mark.parametrize("model", [profiles, trajectories])
def test_two_classes_beat_one(wide, model):
    comparison = model(wide, [1, 2], bootstrap=9, n_starts=5)
    row = comparison.to_frame().loc[2]
    assert (row["blrt_pvalue"], row["vlmr_pvalue"] < 0.01) == (0.1, True)
    assert row["bic"] == pytest.approx(row["npar"] * np.log(240) - 2 * row["logl"])


def test_a_grid_of_sizes_and_structures(wide):
    grid = profiles(wide, [1, 2], covariance=["EII", "VVV"])
    assert grid.best() is grid[2, "EII"]
    assert grid[2, "VVV"].loglik == profiles(wide, covariance="VVV").loglik
    assert grid.to_frame().loc[(2, "VVV"), "lr_npar"] == 10
    assert "on request" in grid.summary()
    structures = profiles(wide, covariance=["EII", "VVV"])
    assert structures["VVV"].loglik == grid[2, "VVV"].loglik
    for comparison, labels in [(grid, ["EII", "VVV"]), (structures, ["AIC", "BIC"])]:
        figure = comparison.plot()
        assert [text.get_text() for text in figure.axes[0].get_legend().texts][:2] == labels
        plt.close(figure)
