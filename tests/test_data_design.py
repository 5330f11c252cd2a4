"""The rows that a fit uses, and their weights, clusters and strata."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from latentia import DataError
from latentia.data.design import DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows


def read(groups=None, na_values=None, **columns):
    frame = Frame(pd.DataFrame(columns).rename(index=lambda position: f"r{position}"))
    rows = Rows(frame.index)
    found = DesignColumns(frame, rows, MissingCodes(na_values), **{option: option for option in columns})
    return found.design(groups), rows


def test_results_return_to_the_callers_rows():
    rows = Rows(pd.Index(["a", "a", "b", "c"]))
    rows.drop(np.array([False, True, False, False]), "no answers")
    rows.drop(np.array([False, True, True, False]), "a missing covariate")
    rows.reorder(np.array([1, 0]))
    assert rows.dropped == {"no answers": 1, "a missing covariate": 1}
    assert rows.mask().tolist() == [True, False, False, True]
    result = rows.frame(np.array([[1.0], [2.0]]), ["score"])
    assert result.index.tolist() == ["a", "a", "b", "c"]
    assert_array_equal(result["score"], [2, np.nan, np.nan, 1])
    with pytest.raises(DataError, match=r"no rows are left.*2 with luck"):
        rows.drop(np.ones(4, dtype=bool), "luck")


def test_sampling_weights_average_one_in_each_group():
    design, rows = read(np.array([0, 0, 2, 2]), sampling_weights=[1, 3, 0, 10, 10])
    assert_allclose(design.weights(), [0.5, 1.5, 1, 1])
    assert rows.dropped == {"a weight of 0": 1}
    assert design.is_complex


def test_frequencies_count_as_rows():
    design, _ = read(frequency=[999, 1], sampling_weights=[1, 2])
    assert design.n_obs(2) == 1000
    assert design.weights().sum() == pytest.approx(1000)


def test_clusters_are_nested_in_strata_and_may_be_numbered_99():
    design, _ = read(na_values=[99], cluster=[1, 99, 99, 1, 99], strata=list("aaabb"))
    assert design.cluster.tolist() == [0, 1, 1, 2, 3]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sampling_weights": [1, None]}, "is missing in row 'r1'"),
        ({"sampling_weights": [0, 1, -1]}, "is negative in row 'r2'"),
        ({"sampling_weights": [1, np.inf]}, "holds inf"),
        ({"frequency": [1, 1.5]}, "not a whole number"),
        ({"frequency": [1, 1e13]}, "above the limit"),
        ({"cluster": ["a", None]}, "is missing in row 'r1'"),
        ({"cluster": [1, 1]}, "single cluster"),
        ({"cluster": [1, 2, 3, 3], "strata": list("aabb")}, "'b' has a single cluster"),
    ],
)
def test_bad_designs_are_named(columns, message):
    with pytest.raises(DataError, match=message):
        read(**columns)
