"""Categorical items: the user's values are only labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from latentia import DataError
from latentia.data.categorical import MISSING, match_items, read_items, read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes


def read(values, na_values=None, **options):
    library = pl if isinstance(values, pl.Series) else pd
    return read_items(Frame(library.DataFrame({"x": values})), ["x"], MissingCodes(na_values), **options)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1, 0, None, 1], [0, 1]),
        ([2.5, 1, np.nan, 2.5], [1, 2.5]),
        ([True, False, None, True], [False, True]),
        (["10", "2", "", "10"], [2, 10]),
        ([5, "3", None, "5"], [3, 5]),
        (["Yes", "no", "", "Yes"], ["no", "Yes"]),
        (np.int32([2, 1, -(2**31), 2]), [1, 2]),
        (pd.array([2, 1, None, 2], dtype="Int8"), [1, 2]),
        (pd.array([True, False, None, True], dtype="boolean"), [False, True]),
        (pd.array(["b", "a", None, "b"], dtype="string"), ["a", "b"]),
        (pd.Categorical(["high", "low", None, "high"], ["low", "unused", "high"]), ["low", "high"]),
        (pd.Categorical([1, 2, None, 1], [2, 1]), [2, 1]),
        (pd.cut([3, 1, np.nan, 3], [0, 2, 4]), ["(0, 2]", "(2, 4]"]),
        (pl.Series([2, 1, None, 2]), [1, 2]),
        (pl.Series([2, 1, float("nan"), 2], dtype=pl.Float32), [1, 2]),
        (pl.Series([True, False, None, True]), [False, True]),
        (pl.Series(["b", "a", None, "b"], dtype=pl.Categorical), ["a", "b"]),
        (pl.Series(["hi", "lo", None, "hi"], dtype=pl.Enum(["lo", "unused", "hi"])), ["lo", "hi"]),
    ],
)
def test_every_coding_gives_the_same_codes(values, levels):
    items = read(values)
    assert items.codes[:, 0].tolist() == [1, 0, MISSING, 1]
    assert items.levels == [levels]
    assert not items.warnings


@pytest.mark.parametrize("dtype", ["int8[pyarrow]", "double[pyarrow]", "string[pyarrow]"])
def test_arrow_columns(dtype):
    pytest.importorskip("pyarrow")
    items = read(pd.Series([2, 1, None, 2], dtype="Int8").astype(dtype))
    assert (items.codes[:, 0].tolist(), items.levels) == ([1, 0, MISSING, 1], [[1, 2]])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["Yes", "yes ", "YES", "no"], "'x' spells.*'YES', 'Yes' and 'yes '"),
        (pd.Categorical(["Yes", "yes", "no"]), "'x' spells.*'Yes' and 'yes'"),
        (pl.Series(["Yes", "yes", "no"]), "'x' spells.*'Yes' and 'yes'"),
        (["s\u00ed", "si\u0301", "no"], "'x' spells"),
        (["1.1", "1.10", "2"], "'x' spells.*'1.1' and '1.10'"),
        (["a", "b", " "], r"blank.*na_values=\[' '\]"),
        ([1, 1, None], "'x' is constant at 1"),
        ([None, None], "'x' has no observed values"),
        ([1, 2, np.inf], "'x' holds an infinite"),
        (np.arange(100_000), "'x' has 100,000 different values.*ID"),
        ([f"id{number}" for number in range(30)], "'x' has 30 different values"),
        (np.tile(np.arange(40) / 7, 10), "'x' has 40 different values.*continuous"),
        ([1, 2, 3, -99], r"'x' holds -99.*na_values=\[-99\]"),
        (["yes", "no", "-99"], r"'x' holds -99.*na_values=\[-99\]"),
        ([[1], [2]], "'x' holds lists"),
    ],
)
def test_unusable_items_are_named(values, message):
    with pytest.raises(DataError, match=message):
        read(values)


@pytest.mark.parametrize(
    ("values", "code"), [([1, 2, 3, 4, 5, 9], 9), ([1, 2, 3, 4, 5, -9], -9), (["1", "2", "."], ".")]
)
def test_a_doubtful_category_is_a_warning_if_nominal_and_an_error_if_ordinal(values, code):
    assert f"na_values=[{code!r}]" in read(values).warnings[0]
    with pytest.raises(DataError, match=f"holds {code!r}"):
        read(values, ordinal=True)
    assert read(values, [code], ordinal=True).codes[-1, 0] == MISSING
    assert not read(values, []).warnings


def test_spaced_codes_are_kept():
    items = read([9, 1, 3, 5], ordinal=True)
    assert (items.levels, items.warnings) == ([[1, 3, 5, 9]], [])


def test_a_numeric_code_applies_to_text():
    assert read(["yes", "no", "999999999"], [999999999]).levels == [["no", "yes"]]


def test_text_gets_no_direction_by_guess():
    assert read(["YES", "No"], ordinal=True).levels == [["No", "YES"]]
    with pytest.raises(DataError, match="order is unknown"):
        read(["low", "high"], ordinal=True)


def test_only_the_chosen_rows_count():
    items = read([1, 2, 3, -99], rows=np.array([True, False, True, False]))
    assert (items.codes[:, 0].tolist(), items.levels) == ([0, 1], [[1, 3]])


def test_new_rows_take_the_fitted_levels():
    def match(values, levels):
        return match_items(Frame(pd.DataFrame({"x": values})), ["x"], [levels], MissingCodes(None))[:, 0]

    assert match([5.0, None], [1, 3, 5]).tolist() == [2, MISSING]
    assert match(["2"], ["1", "2", "3+"]).tolist() == [1]
    with pytest.raises(DataError, match="holds 4, which the fitted model has not seen"):
        match([4], [1, 3, 5])


def test_long_ids_keep_their_digits():
    ids = [2**60, 2**60 + 1, None]
    for data in (pl.DataFrame({"x": ids}), pd.DataFrame({"x": [str(ids[0]), str(ids[1]), None]})):
        assert read_labels("x", Frame(data).column("x"), MissingCodes(None))[1] == ids[:2]


@pytest.mark.parametrize(("usual", "stray"), [(["no", "yes"], "yes."), (["1", "2"], "#DIV/0!"), ([0, 1], 20)])
def test_a_stray_value_is_named_with_its_row(usual, stray):
    values = [*usual * 20, stray]
    [warning] = read(values, rows=np.arange(41) > 2).warnings
    assert f"column 'x', only row 40 holds {stray!r}" in warning


def test_a_rare_answer_on_a_scale_is_not_a_stray():
    assert not read([1, 2] * 20 + [5]).warnings


def test_a_file_read_with_the_wrong_separator_is_not_one_item():
    with pytest.raises(DataError, match="separator"):
        Frame(pd.DataFrame({"a;b": ["0;1", "1;1"]})).items(None, [])
