"""The likelihood ratio of two fits to clustered rows."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt


def test_clusters_of_copies_give_the_test_of_the_distinct_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["x", "z"]).assign(id=range(2000))
    rows["y"] = rng.poisson(np.exp(0.3 * rows["x"] + 0.05 * rows["z"]))

    def statistic(data, **options):
        fits = [
            lt.regression(formula, data, family="poisson", **options) for formula in ("y ~ x", "y ~ x + z")
        ]
        return lt.compare(fits)["chisq_diff"].iloc[1]

    scaled = statistic(pd.concat([rows] * 4), cluster="id")
    assert scaled == pytest.approx(statistic(rows, cluster="id"), rel=0.005)
    assert scaled == pytest.approx(statistic(rows), rel=0.15)
