"""What a two-level model refuses, and how it says so."""

import numpy as np
import pytest
from test_twolevel_fit import CFA, FULL, fit_of, pupils

import latentia as lt

DATA = pupils()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (CFA, {"cluster": None}, "cluster= is not given"),
        (CFA + "level: 3\nz ~ w", {}, "third level"),
        ("level: 1\ny1 ~ x", {}, "only level"),
        ("level: between\ny1 ~ w\nlevel: within\ny1 ~ x", {}, "out of order"),
        ("level: 1\ny1 ~ rv('s')*x\nlevel: 2\ny1 ~ w", {}, "random slopes"),
        (CFA + "fb ~ school", {}, "cluster column"),
        (CFA, {"ordered": ["y1"]}, "'y1' is ordinal"),
        (CFA, {"estimator": "ULS"}, "no common sample moments"),
        (CFA, {"missing": "pairwise"}, "cannot be split"),
        (CFA, {"likelihood": "wishart"}, "Wishart|wishart"),
        (CFA, {"test": "bollen_stine"}, "independent rows"),
        (CFA, {"sampling_weights": "w"}, "sampling_weights is not possible"),
        (CFA, {"aux": ["x"]}, "aux is not possible"),
        (CFA, {"meanstructure": False}, "two-level model"),
    ],
)
def test_unsound_requests(model, options, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.sem(model, DATA, **({"cluster": "school"} | options))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": DATA["x"] ** 2}, "'w' is only at level 2, but it varies within a cluster: it is .* in row"),
        ({"x": DATA["w"] ** 2}, "'x' does not vary within any cluster"),
        ({"y2": DATA["y2"] - DATA.groupby("school")["y2"].transform("mean")}, "'y2' has the same mean"),
        ({"y2": DATA["y1"] + DATA["w"]}, "'y1', 'y2' are collinear within clusters"),
        ({"z": 2 * DATA["w"]}, "collinear between clusters"),
        ({"school": DATA["school"] % 5}, "5 clusters for 6 variables"),
        ({"school": np.arange(len(DATA))}, "too few rows share a cluster"),
        ({"school": DATA["school"].where(DATA.index != 7)}, "'school' is missing in row 7"),
    ],
)
def test_bad_data(change, message):
    with pytest.raises(lt.DataError, match=message):
        fit_of(FULL, DATA.assign(**change))


def test_doubtful_clusters_are_named():
    with pytest.warns(lt.LatentiaWarning, match="only 12 clusters"):
        fit_of("level: 1\ny1 ~ x\nlevel: 2\ny1 ~ w", DATA[DATA["school"] < 12])
    with pytest.warns(lt.LatentiaWarning, match="occur in several groups"):
        fit_of("level: 1\ny1 ~ x\nlevel: 2\ny1 ~ w", DATA.assign(sex=DATA.index % 2), group="sex")


def test_rows_that_are_left_out_keep_their_place():
    data = DATA.assign(x=DATA["x"].where(DATA.index != 4), w=DATA["w"].where(DATA["school"] != 9))
    fit = fit_of(FULL, data)
    lacking = data[["x", "w"]].isna().any(axis=1)
    assert fit.rows.dropped == {"a missing covariate": lacking.sum()}
    assert fit.n_clusters == 99
    assert fit.predict()["fb"].isna().equals(lacking)
    assert fit_of(FULL, data, fixed_x=False).n_obs == len(data)
    with pytest.raises(lt.DataError, match="varies within a cluster"):
        fit.predict(data.assign(z=data["x"]))
    with pytest.raises(lt.LatentiaError, match="school"):
        fit.predict(data.drop(columns="school"))
