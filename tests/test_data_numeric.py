"""Frames and their numeric columns, as people bring them."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from latentia import DataError
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import count_observed, keep_rows, read_numeric, screen

R_NA = -(2**31)


def read(data, names=("x",), na_values=None):
    frame = Frame(data)
    codes = MissingCodes(na_values, frame)
    values = read_numeric(frame, names, codes)
    screen(values, names, codes)
    return values


@pytest.mark.parametrize(
    "dtype",
    [
        *["float64", "float32", "Float64", "Int8", "UInt16", "Int64", "boolean", "category", "object"],
        *["Sparse[float]", "int32[pyarrow]", "double[pyarrow]", "bool[pyarrow]"],
    ],
)
def test_pandas_types_read_as_float64(dtype):
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")
    data = pd.DataFrame({"x": pd.Series([1, 0, None, 1], dtype="float64").astype(dtype)})
    data.index = ["b", "a", "a", "c"]
    before = data.copy()
    values = read(data)
    assert_array_equal(values[:, 0], [1, 0, np.nan, 1])
    values[:] = 7
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize(
    "dtype",
    [pl.Float32, pl.Float64, pl.Int8, pl.UInt64, pl.Int128, pl.Boolean, pl.Decimal(5, 2), pl.String],
    ids=str,
)
@pytest.mark.parametrize("third", [None, 0])
def test_polars_types_read_as_float64(dtype, third):
    data = pl.DataFrame({"x": pl.Series([1, 0, third, 1]).cast(dtype)})
    assert_array_equal(read(data)[:, 0], np.array([1, 0, third, 1], dtype=float))


@pytest.mark.parametrize(
    "values",
    [
        [True, False, None, True],
        [Decimal(1), 0.0, pd.NA, np.int8(1)],
        ["1", " 0 ", "", "1.0"],
        pd.array(["1", "0", None, "1e0"], dtype="string"),
        pd.Categorical(["1", "0", None, "1"], categories=["unused", "1", "0"]),
        np.array([1, 0, R_NA, 1], dtype=np.int32),
        pd.array([1, 0, R_NA, 1], dtype="Int32"),
    ],
)
def test_numbers_in_other_forms(values):
    assert_array_equal(read(pd.DataFrame({"x": values}))[:, 0], [1, 0, np.nan, 1])


def test_r_na_beside_a_polars_null():
    data = pl.DataFrame({"x": pl.Series([1, None, R_NA, 2], dtype=pl.Int32)})
    assert_array_equal(read(data)[:, 0], [1, np.nan, np.nan, 2])


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl
from latentia.data.categorical import read_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric

text = pl.Series(["0", "1", None, "1"])
columns = [text.cast(kind) for kind in (pl.String, pl.Categorical, pl.Enum(["0", "1"]), pl.Int8, pl.Float64)]
frame = Frame(pl.DataFrame(dict(zip("abcdef", [*columns, columns[-1].cast(pl.Boolean)]))))
assert read_items(frame, frame.names, MissingCodes(None)).codes.T.tolist() == [[0, 1, 255, 1]] * 6
values = read_numeric(frame, frame.names, MissingCodes(None))
assert str(values.T.tolist()) == str([[0.0, 1.0, float("nan"), 1.0]] * 6)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("3,5", "decimal=','"),
        ("1,200", "thousands=','"),
        ("n/a", r"na_values=\['n/a'\]"),
        (" ", r"na_values=\[' '\]"),
        ("12 kg", "plain numbers"),
        ("#DIV/0!", "na_values"),
        ("x", "header"),
    ],
)
def test_text_among_numbers_is_named_with_its_remedy(library, text, remedy):
    with pytest.raises(DataError, match=f"column 'x'.*row 1 holds '{text}'.*{remedy}"):
        read(library.DataFrame({"x": ["1", text, "2", "worse"]}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"x": [1, np.inf]}), "'x' holds inf"),
        (pd.DataFrame({"x": ["1", "-inf"]}), "'x' holds -inf"),
        (pd.DataFrame({"x": [1, 1e200]}), "rescale"),
        (pd.DataFrame({"x": [2, 2, None]}), "'x' is constant at 2"),
        (pd.DataFrame({"x": [0.1 + 0.2, 0.3]}), "'x' is constant at 0.3"),
        (pd.DataFrame({"x": [None, None]}), "'x' has no observed values"),
        (pl.DataFrame({"x": [None, None]}), "'x' has no observed values"),
        (pd.DataFrame({"x": ["m", "f"]}), "dummies"),
        (pd.DataFrame({"x": pd.to_datetime(["2020-01-01", "2021-01-01"])}), "'x' has type datetime"),
        (pl.DataFrame({"x": pl.Series([1, 2]).cast(pl.Date)}), "'x' has type datetime"),
        (pd.DataFrame({"x": [1j, 2]}), "'x' has type complex"),
        (pd.DataFrame({"x": [[1], [2]]}), "'x' holds lists"),
        (pl.DataFrame({"x": [{"a": 1}, {"a": 2}]}), "'x' holds lists"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["x", "x"]), "2 columns named 'x'"),
        (pd.DataFrame({"x": []}), "no rows"),
        (pd.DataFrame({"X ": [1, 2]}), "Did you mean 'X '"),
        (pd.DataFrame({"x;y": ["1;2"]}), "separator"),
        (pl.LazyFrame({"x": [1, 2]}), "collect"),
        (np.ones((3, 2)), "not ndarray"),
    ],
)
def test_unusable_data_are_named(data, message):
    with pytest.raises(DataError, match=message):
        read(data)


def test_any_name_is_usable_and_unused_columns_hold_anything():
    names = ["my item", "q.1", "größe", "年齢", 7]
    data = pd.DataFrame(np.arange(10.0).reshape(2, 5) / 7, columns=names)
    junk = pd.DataFrame([[[1], np.inf, -99], [{}, "a", 1]], columns=["junk", "junk", "more"])
    assert_array_equal(read(pd.concat([junk, data], axis=1), [str(name) for name in names]), data)


def test_extreme_scales_pass_unchanged():
    data = pd.DataFrame(np.random.default_rng(0).normal([0, 0, 1e9], [1e-3, 1e5, 1e-3], (50, 3)))
    assert_array_equal(read(data, ["0", "1", "2"]), data)


def test_a_constant_in_one_group_is_named():
    with pytest.raises(DataError, match="'x' is constant at 1 in group 'a'"):
        screen(np.ones((3, 1)), ["x"], MissingCodes(None), where=" in group 'a'")


def test_a_row_of_totals_is_refused():
    data = pd.DataFrame(np.random.default_rng(0).normal([3, 0], size=(50, 2)), columns=["x", "y"])
    data.loc[3, "x"] = np.nan
    data.loc["Total"] = data.sum().round(3)
    with pytest.raises(DataError, match="last row holds the totals"):
        read(data, ["x", "y"])
    assert len(read(pd.DataFrame(np.eye(12)[[*range(12), 0]]), ["0", "1"])) == 13


def test_too_many_columns_are_refused():
    with pytest.raises(DataError, match="limit is 2,000"):
        read(pd.DataFrame({"x": [1, 2]}), ["x"] * 2001)


@pytest.mark.parametrize("keep", [np.array([True, False, True, True]), np.array([3, 0, 2])])
def test_rows_are_kept_in_place(keep):
    values = np.asfortranarray(np.arange(12.0).reshape(4, 3))
    expected = values[keep]
    kept = keep_rows(values, keep)
    assert_array_equal(kept, expected)
    assert np.shares_memory(kept, values)
    assert kept.flags.f_contiguous


def test_observed_values_are_counted():
    values = np.array([[1, np.nan, 1], [np.nan, np.nan, 1], [1, 1, 1]])
    assert count_observed(values, [0, 1]).tolist() == [1, 0, 2]
